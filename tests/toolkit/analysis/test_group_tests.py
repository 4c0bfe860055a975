"""The designs of `describe --by`, against textbook tests where those apply."""

import re
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from gazeload import InputError, describe
from gazeload.analysis.describe.factors import design_of
from gazeload.analysis.describe.group_tests import group_differences
from gazeload.analysis.describe.measures import ComparedMeasure
from support import fixations


def crossed(participants, tasks, **formulas):
    """Let each participant read each task, and compute further columns from their numbers."""
    table = pd.DataFrame(product(range(participants), range(tasks)), columns=["participant", "task"])
    table["family"] = table["task"]
    return table.assign(**{name: table.eval(formula) for name, formula in formulas.items()})


def compare(table, values, by="a", unit="ratio", **options):
    """Test each column of `values`. Each letter of `by` names a factor."""
    defaults = {"covariates": (), "interaction": False, "within": None, "order": (), "nominal": ()}
    units = table[["participant", "task", "family"]]
    design = design_of(units, lambda name, _: table[name], list(by), **defaults | options)
    measures = [
        ComparedMeasure(f"m{name}", "time", unit, column) for name, column in pd.DataFrame(values).items()
    ]
    return group_differences(measures, design)


def test_with_one_task_it_is_a_t_test_and_holms_correction():
    values = np.random.default_rng(0).normal(size=(20, 3))
    values[10:, 0] += 2
    tests = compare(crossed(20, 1, a="participant // 10"), values)
    expected = stats.ttest_ind(values[10:], values[:10])
    np.testing.assert_allclose(tests["p"], expected.pvalue)
    np.testing.assert_allclose(tests["difference_low"], expected.confidence_interval().low)
    np.testing.assert_allclose(tests["effect_size"], expected.statistic / np.sqrt(5))
    assert tests["p_adjusted"][0] == pytest.approx(3 * tests["p"][0])


def test_times_are_compared_as_ratios_and_not_shown_comes_with_what_would_be_found():
    logs = np.random.default_rng(1).normal(size=20)
    test = compare(crossed(20, 1, a="participant // 10"), np.exp(logs), unit="ms").iloc[0]
    expected = stats.ttest_ind(logs[10:], logs[:10])
    assert [test["ratio_low"], test["ratio_high"]] == pytest.approx(np.exp(expected.confidence_interval()))
    assert test["difference"] == pytest.approx(np.exp(logs[10:]).mean() - np.exp(logs[:10]).mean())
    error = np.log(test["ratio"]) / expected.statistic
    power = stats.nct.sf(stats.t.isf(0.025, 18), 18, np.log(test["detectable"]) / error)
    assert power == pytest.approx(0.8, abs=1e-3)
    assert f"is not shown (ratio {test['ratio']:.2f}" in test["answer"]
    assert f"A ratio of {test['detectable']:.2f} would be found" in test["answer"]


def test_several_groups_get_an_omnibus_test_which_their_pairs_follow():
    table = crossed(60, 1, a="participant % 3")
    values = np.random.default_rng(2).normal(size=(60, 2))
    values[:, 0] += 2 * (table["a"] == 2)
    tests = compare(table, values, nominal=["a"])
    assert tests["test"].tolist() == ["omnibus", "pair", "pair", "pair"] * 2
    assert tests["differs"].tolist() == [True, False, True, True] + [False] * 4
    anova = stats.f_oneway(values[0::3], values[1::3], values[2::3])
    np.testing.assert_allclose(tests["f"][::4], anova.statistic)
    assert tests["p_adjusted"][0] == pytest.approx(2 * tests["p"][0])
    assert (tests["p_adjusted"][5:] >= tests["p_adjusted"][4]).all()


def test_a_trend_is_one_test_with_the_slope_of_a_regression():
    table = crossed(40, 1, a="10 * (participant % 5)")
    values = 0.05 * table["a"] + np.random.default_rng(3).normal(size=40)
    (trend,) = compare(table, values).to_dict("records")
    slope = stats.linregress(table["a"], values).slope
    assert [trend["slope"], trend["difference"]] == pytest.approx([slope, 40 * slope])
    assert "rises with a (from 0 to 40" in trend["answer"]
    words = table.assign(a=table["a"].map({0: "e", 10: "d", 20: "c", 30: "b", 40: "a"}))
    assert compare(words, values, order=list("EDCBA"))["p"].tolist() == pytest.approx([trend["p"]])


@pytest.mark.parametrize("options", [{"covariates": ["b"]}, {"by": "ab"}])
def test_what_is_held_constant_takes_its_part_of_a_difference(options):
    table = crossed(40, 4, a="participant % 2")
    rng = np.random.default_rng(4)
    table["b"] = 2 * table["a"] + rng.normal(size=40)[table["participant"]]
    values = table["b"] + 0.3 * rng.normal(size=160)
    assert compare(table, values)["differs"][0]
    assert abs(compare(table, values, **options)["difference"][0]) < 0.2


def test_an_interaction_is_the_difference_of_the_differences_within_each_value():
    table = crossed(24, 8, a="(participant + task) % 2", b="participant // 12")
    values = table.eval("a * (1 + b)") + 0.3 * np.random.default_rng(5).normal(size=len(table))
    test = compare(table, values, "ab", interaction=True).iloc[2]
    parts = compare(table, values, within="b")
    assert parts["within"].tolist() == ["0", "1"]
    assert parts["difference"].tolist() == pytest.approx([1, 2], abs=0.15)
    assert test["difference"] == pytest.approx(parts["difference"].diff()[1])
    assert "depends on b" in test["answer"]


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"a": "participant % 2"}, {}),
        ({"a": "task % 2"}, {}),
        ({"a": "(participant + task) % 2"}, {}),
        ({"a": "participant % 5"}, {}),
        ({"a": "task % 3"}, {"nominal": ["a"]}),
        ({"a": "participant % 2", "b": "task % 2"}, {"by": "ab", "interaction": True}),
        ({"a": "task % 2", "family": "task // 2", "b": "task // 4"}, {"within": "b"}),
    ],
)
def test_tests_hold_their_level_though_readers_and_tasks_differ_much(columns, options):
    table = crossed(20, 16, **columns)
    rng = np.random.default_rng(1)
    values = rng.normal(size=(len(table), 400))
    for codes in (table["participant"], table["task"]):
        intercepts = 2 * rng.normal(size=(20, 400))[codes]
        slopes = 0.5 * rng.normal(size=(100, 400))[5 * codes + table["a"]]
        values += intercepts + slopes
    tests = compare(table, values, **options)
    kind = "interaction" if options.get("interaction") else tests["test"][0]
    p_values = tests.loc[tests["test"] == kind, "p"]
    assert 0.015 < (p_values < 0.05).mean() < 0.085


def test_variants_that_differ_in_both_directions_show_nothing_beyond_themselves():
    table = crossed(30, 4, a="task % 2", family="task // 2")
    values = table["task"].map({0: 0, 1: 3, 2: 1, 3: 0}) + np.random.default_rng(6).normal(size=120)
    test = compare(table, values).iloc[0]
    assert not test["differs"]
    assert test["these_tasks_high"] - test["difference"] == pytest.approx(2 / np.sqrt(30), rel=0.25)
    assert re.search("very tasks.* higher", test["answer"])


@pytest.fixture(scope="module")
def levels():
    """Simulated fixations that lengthen with the level of the task."""
    rng = np.random.default_rng(7)
    trials = crossed(8, 10, level="task // 2 + 1")
    gaze = []
    for participant, task, _, level in trials.to_numpy():
        lines = rng.integers(1, 7, 10)
        durations = rng.normal(150 + 40 * level, 30, 10)
        pupil = rng.normal(3, 0.1, 10)
        gaze.append(fixations(lines, durations, participant=participant, task=task, pupil=pupil))
    tasks = trials[["task", "level"]].drop_duplicates()
    tasks["size"] = tasks["level"].map(dict(enumerate("abcde", 1)))
    rated = trials[["participant", "task"]].assign(rating=rng.integers(1, 6, 80))
    return {"fixations": pd.concat(gaze), "tasks": tasks, "trials": rated}


def test_a_study_gives_its_trend_among_the_usual_measures_or_the_named_ones(levels):
    usual = describe(levels, by="level").differences
    assert set(usual.loc[usual["differs"], "measure"]) == {"reading_seconds", "mean_fixation_ms"}
    names = ["fixation__duration__max", "Rating", "linearity", "*story_order"]
    description = describe(levels, by="size", order=list("abcde"), measures=names)
    tests = description.differences
    assert tests["measure"].tolist() == [
        "fixation__duration__max",
        "rating",
        "scanpath__linearity__mean",
        "story_order",
        "repeated_story_order",
    ]
    assert tests["p_adjusted"][0] == pytest.approx(5 * tests["p"][0])
    assert set(tests["measure"]) < set(description.trials)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"within": "level"}, "Name its factor with"),
        ({"by": "level", "interaction": True}, "crosses two factors"),
        ({"by": "level", "covariates": ["Level"]}, "named twice"),
        ({"by": "size", "order": ["a", "b"]}, "lacks: 'c'"),
        ({"by": "size", "order": {"level": ["1", "2"]}}, "names 'level', which"),
        ({"by": "level", "measures": ["dwel"]}, "names 'dwel'.*reading_seconds"),
    ],
)
def test_a_design_that_cannot_be_is_refused(levels, options, message):
    with pytest.raises(InputError, match=message):
        describe(levels, **options)


def test_two_factors_that_are_one_get_no_test(levels, caplog):
    tests = describe(levels, by=["level", "size"], measures="reading_seconds").differences
    assert tests["p"].isna().all()
    assert "follow from what is held constant" in caplog.text


def test_the_pairs_of_a_factor_add_up_and_nothing_detectable_exceeds_the_scale():
    rng = np.random.default_rng(1)
    table = crossed(22, 4).assign(a=np.concatenate([rng.permutation(4) for _ in range(22)]))
    tests = compare(table, (rng.random(88) < 0.68).astype(float), nominal=["a"])
    pairs = tests.dropna(subset="first").set_index(["first", "second"])["difference"]
    assert pairs["0", "1"] + pairs["1", "3"] == pytest.approx(pairs["0", "3"])
    assert not (tests["detectable"] > 1).any()


def test_counterbalanced_tasks_give_no_more_degrees_of_freedom_than_the_anova_has():
    table = crossed(24, 8, a="(participant + task) % 2")
    rng = np.random.default_rng(2)
    slopes = rng.normal(size=(16, 20))[2 * table["task"] + table["a"]]
    assert compare(table, slopes + rng.normal(size=(192, 20)))["freedom"].max() < 9


def test_a_factor_of_the_tasks_is_also_tested_for_these_very_tasks():
    table = crossed(20, 4, a="task")
    rng = np.random.default_rng(3)
    values = table["task"].map({0: 0, 1: 2, 2: -1, 3: 2}) + 0.3 * rng.normal(size=80)
    test = compare(table, values).iloc[0]
    assert not test["differs"]
    assert test["these_tasks_p"] < 0.001
    assert re.search("very tasks.* rises with a", test["answer"])


def test_the_methods_count_only_the_trials_that_were_compared(levels):
    groups = pd.DataFrame({"participant": range(6), "group": list("aaabbb")})
    # Without lines, no figures of the dwell are drawn.
    study = levels | {
        "participants": groups,
        "fixations": levels["fixations"].drop(columns=["line", "column"]),
    }
    describe(study, by="group", measures="reading_seconds", out="out")
    assert "in 60 trials of 6 participants on 10 tasks" in Path("out/methods.md").read_text()


def test_fatigue_is_no_effect_of_a_rating_that_grows_with_it():
    rng = np.random.default_rng(8)
    trials = crossed(16, 6)[["participant", "task"]]
    trials["order"] = np.concatenate([rng.permutation(6) + 1 for _ in range(16)])
    gaze = []
    for participant, task, place in trials.to_numpy():
        lines = rng.integers(1, 7, 10)
        durations = rng.normal(200 + 15 * place, 30, 10)
        gaze.append(fixations(lines, durations, participant=participant, task=task))
    rated = trials.assign(effort=trials["order"] + rng.normal(0, 0.7, 96))

    def compared(sheet, by="effort"):
        study = {"fixations": pd.concat(gaze), "trials": sheet}
        return describe(study, by=by, measures="mean_fixation_ms").differences.iloc[0]

    assert compared(rated.drop(columns="order"))["differs"]
    assert compared(rated)["p"] > 0.05
    assert compared(rated, by="order")["differs"]
    with pytest.raises(InputError, match="known for only 12 of 96"):
        compared(rated.assign(order=rated["order"].where(rated["participant"] < 2)))


def test_a_named_measure_with_a_code_for_no_answer_stops_the_comparison(levels):
    trials = levels["trials"].assign(rating=[-99, *levels["trials"]["rating"][1:]])
    with pytest.raises(InputError, match="-99 in 1 row"):
        describe(levels | {"trials": trials}, by="level", measures="rating")
