"""The designs of `describe --by`, against textbook tests where those apply."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from gazeload import InputError, describe
from gazeload.analysis.describe.factors import design_of
from gazeload.analysis.describe.group_tests import group_differences
from gazeload.analysis.describe.measures import Compared
from support import fixations


def crossed(participants, tasks, **columns):
    table = pd.MultiIndex.from_product([range(participants), range(tasks)]).to_frame(
        False, ["participant", "task"]
    )
    table = table.assign(family=table["task"])
    return table.assign(**{name: table.eval(formula) for name, formula in columns.items()})


def compare(table, values, by="a", unit="ratio", **options):
    given = {"covariates": (), "interaction": False, "within": None, "order": (), "nominal": ()} | options
    design = design_of(
        table[["participant", "task", "family"]], lambda name, _: table[name], list(by), **given
    )
    columns = pd.DataFrame(values).items()
    return group_differences([Compared(f"m{at}", "time", unit, own) for at, own in columns], design)


def test_with_one_task_it_is_a_t_test_and_holms_correction():
    values = np.random.default_rng(0).normal(size=(20, 3))
    values[10:, 0] += 2
    found, expected = (
        compare(crossed(20, 1, a="participant // 10"), values),
        stats.ttest_ind(values[10:], values[:10]),
    )
    np.testing.assert_allclose(found["p"], expected.pvalue)
    np.testing.assert_allclose(found["difference_low"], expected.confidence_interval().low)
    np.testing.assert_allclose(found["effect_size"], expected.statistic / np.sqrt(5))
    assert found["p_adjusted"][0] == pytest.approx(3 * found["p"][0])


def test_times_are_compared_as_ratios_and_not_shown_comes_with_what_would_be_found():
    logs = np.random.default_rng(1).normal(size=20)
    found = compare(crossed(20, 1, a="participant // 10"), np.exp(logs), unit="ms").iloc[0]
    expected = stats.ttest_ind(logs[10:], logs[:10])
    assert [found["ratio_low"], found["ratio_high"]] == pytest.approx(np.exp(expected.confidence_interval()))
    assert found["difference"] == pytest.approx(np.exp(logs[10:]).mean() - np.exp(logs[:10]).mean())
    error = np.log(found["ratio"]) / expected.statistic
    assert stats.nct.sf(stats.t.isf(0.025, 18), 18, np.log(found["detectable"]) / error) == pytest.approx(
        0.8, abs=1e-3
    )
    assert f"is not shown (ratio {found['ratio']:.2f}" in found["answer"]
    assert f"A ratio of {found['detectable']:.2f} would be found" in found["answer"]


def test_several_groups_get_an_omnibus_test_which_their_pairs_follow():
    table, values = crossed(60, 1, a="participant % 3"), np.random.default_rng(2).normal(size=(60, 2))
    values[:, 0] += 2 * (table["a"] == 2)
    found = compare(table, values, nominal=["a"])
    assert found["test"].tolist() == ["omnibus", "pair", "pair", "pair"] * 2
    assert found["differs"].tolist() == [True, False, True, True] + [False] * 4
    np.testing.assert_allclose(found["f"][::4], stats.f_oneway(*(values[at::3] for at in range(3))).statistic)
    assert found["p_adjusted"][0] == pytest.approx(2 * found["p"][0])
    assert (found["p_adjusted"][5:] >= found["p_adjusted"][4]).all()


def test_a_trend_is_one_test_with_the_slope_of_a_regression():
    table = crossed(40, 1, a="10 * (participant % 5)")
    values = 0.05 * table["a"] + np.random.default_rng(3).normal(size=40)
    (found,), slope = compare(table, values).to_dict("records"), stats.linregress(table["a"], values).slope
    assert [found["slope"], found["difference"]] == pytest.approx([slope, 40 * slope])
    assert found["answer"].startswith("The time rises with a (from 0 to 40, difference")
    words = table.assign(a=table["a"].map(dict(zip(range(0, 50, 10), "edcba", strict=True))))
    assert compare(words, values, order=list("EDCBA"))["p"].tolist() == pytest.approx([found["p"]])


@pytest.mark.parametrize("options", [{"covariates": ["b"]}, {"by": "ab"}])
def test_what_is_held_constant_takes_its_part_of_a_difference(options):
    table, rng = crossed(40, 4, a="participant % 2"), np.random.default_rng(4)
    table["b"] = 2 * table["a"] + rng.normal(size=40)[table["participant"]]
    values = table["b"] + 0.3 * rng.normal(size=160)
    assert compare(table, values)["differs"][0]
    assert abs(compare(table, values, **options)["difference"][0]) < 0.2


def test_an_interaction_is_the_difference_of_the_differences_within_each_value():
    table = crossed(24, 8, a="(participant + task) % 2", b="participant // 12")
    values = table.eval("a * (1 + b)") + 0.3 * np.random.default_rng(5).normal(size=len(table))
    found, parts = compare(table, values, "ab", interaction=True).iloc[2], compare(table, values, within="b")
    assert parts["within"].tolist() == ["0", "1"]
    assert parts["difference"].tolist() == pytest.approx([1, 2], abs=0.15)
    assert found["difference"] == pytest.approx(parts["difference"].diff()[1])
    assert found["answer"].startswith("The effect of a on the time depends on b")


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
    table, rng = crossed(20, 16, **columns), np.random.default_rng(1)
    values = rng.normal(size=(len(table), 400))
    for codes in (table["participant"], table["task"]):
        values += (
            2 * rng.normal(size=(20, 400))[codes] + 0.5 * rng.normal(size=(100, 400))[5 * codes + table["a"]]
        )
    found = compare(table, values, **options)
    kind = found["test"].iloc[-1 if "by" in options else 0]
    assert 0.015 < (found.loc[found["test"] == kind, "p"] < 0.05).mean() < 0.085


def test_variants_that_differ_in_both_directions_show_nothing_beyond_themselves():
    table = crossed(30, 4, a="task % 2", family="task // 2")
    values = table["task"].map({0: 0, 1: 3, 2: 1, 3: 0}) + np.random.default_rng(6).normal(size=120)
    found = compare(table, values).iloc[0]
    assert not found["differs"]
    assert found["these_tasks_high"] - found["difference"] == pytest.approx(2 / np.sqrt(30), rel=0.25)
    assert found["answer"].startswith("On these very tasks, the time is higher")


@pytest.fixture(scope="module")
def levels():
    """Simulated fixations that lengthen with the level of the task."""
    rng, trials = np.random.default_rng(7), crossed(8, 10, level="task // 2 + 1")
    gaze = [
        fixations(
            rng.integers(1, 7, 10), rng.normal(150 + 40 * level, 30, 10), pupil=rng.normal(3, 0.1, 10)
        ).assign(participant=who, task=task)
        for who, task, _, level in trials.to_numpy()
    ]
    tasks = (
        trials[["task", "level"]]
        .drop_duplicates()
        .assign(size=lambda table: table["level"].map(" abcde".__getitem__))
    )
    rated = trials[["participant", "task"]].assign(rating=rng.integers(1, 6, 80))
    return {"fixations": pd.concat(gaze), "tasks": tasks, "trials": rated}


def test_a_study_gives_its_trend_among_the_usual_measures_or_the_named_ones(levels):
    usual = describe(levels, by="level").differences
    assert set(usual.loc[usual["differs"], "measure"]) == {"reading_seconds", "mean_fixation_ms"}
    names = ["fixation__duration__max", "Rating", "linearity", "*story_order"]
    found = describe(levels, by="size", order=list("abcde"), measures=names)
    assert found.differences["measure"].tolist() == [
        *(
            "fixation__duration__max",
            "rating",
            "scanpath__linearity__mean",
            "story_order",
            "repeated_story_order",
        )
    ]
    assert found.differences["p_adjusted"][0] == pytest.approx(5 * found.differences["p"][0])
    assert set(found.differences["measure"]) < set(found.trials)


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
    found = describe(levels, by=["level", "size"], measures="reading_seconds").differences
    assert found["p"].isna().all()
    assert "follow from what is held constant" in caplog.text


def test_the_pairs_of_a_factor_add_up_and_nothing_detectable_exceeds_the_scale():
    rng = np.random.default_rng(1)
    table = crossed(22, 4).assign(a=np.concatenate([rng.permutation(4) for _ in range(22)]))
    found = compare(table, (rng.random(88) < 0.68).astype(float), nominal=["a"])
    pairs = found.dropna(subset="first").set_index(["first", "second"])["difference"]
    assert pairs["0", "1"] + pairs["1", "3"] == pytest.approx(pairs["0", "3"])
    assert not (found["detectable"] > 1).any()


def test_counterbalanced_tasks_give_no_more_degrees_of_freedom_than_the_anova_has():
    table, rng = crossed(24, 8, a="(participant + task) % 2"), np.random.default_rng(2)
    slopes = rng.normal(size=(16, 20))[2 * table["task"] + table["a"]]
    assert compare(table, slopes + rng.normal(size=(192, 20)))["freedom"].max() < 9


def test_a_factor_of_the_tasks_is_also_tested_for_these_very_tasks():
    table, rng = crossed(20, 4, a="task"), np.random.default_rng(3)
    values = table["task"].map({0: 0, 1: 2, 2: -1, 3: 2}) + 0.3 * rng.normal(size=80)
    found = compare(table, values).iloc[0]
    assert (found["differs"], found["these_tasks_p"] < 0.001) == (False, True)
    assert found["answer"].startswith("On these very tasks, the time rises with a")


def test_the_methods_count_only_the_trials_that_were_compared(levels):
    groups = pd.DataFrame({"participant": range(6), "group": list("aaabbb")})
    describe(levels | {"participants": groups}, by="group", measures="reading_seconds", out="out")
    assert "in 60 trials of 6 participants on 10 tasks" in Path("out/methods.md").read_text()


def test_fatigue_is_no_effect_of_a_rating_that_grows_with_it():
    rng, trials = np.random.default_rng(8), crossed(16, 6)[["participant", "task"]]
    trials["order"] = np.concatenate([rng.permutation(6) + 1 for _ in range(16)])
    gaze = [
        fixations(rng.integers(1, 7, 10), rng.normal(200 + 15 * place, 30, 10)).assign(
            participant=who, task=task
        )
        for who, task, place in trials.to_numpy()
    ]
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
