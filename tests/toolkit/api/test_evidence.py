"""`evidence`, from a user's rows to its answer: what it claims, what it adjusts for, and how it says so."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gazeload
from gazeload import InputError, Target
from gazeload.tracking.store import Store
from support import QUICK, feature_table, real_data


def confounded(column, unit):
    """Simulate trials in which a column of this unit moves both the pupil and the label."""
    table = feature_table(participants=24, tasks=8, lines=1, effect=0).drop(columns="line")
    rng = np.random.default_rng(1)
    codes = table.groupby(unit).ngroup()
    table[column] = rng.normal(size=codes.max() + 1)[codes]
    table["pupil__size__mean"] += 2 * table[column]
    table["hard"] = (3 * table[column] > rng.logistic(size=len(table))).astype(int)
    return table


def test_a_true_effect_is_named_with_its_group_statistic_and_direction(run):
    feature_table(10, effect=-1.5).to_csv("table.csv", index=False)
    result = gazeload.evidence("table.csv", "hard")
    assert result.tells is True
    assert result.groups["pupil"] <= 0.05 < result.groups["saccade"]
    assert result.adjusted_for == ["reading time", "task", "line", "reader"]
    assert "tells 'hard' beyond reading time, task, line and reader" in result.sentence
    assert "lower where 'hard' is positive" in result.sentence

    status, output, _ = run("evidence", "table.csv", "--target", "hard", "--out", "out")
    assert status == 0
    assert result.sentence in " ".join(output.split())
    written = json.loads(Path("out/evidence.json").read_text())
    for name in ("tells", "p", "groups", "adjusted_for", "detectable", "directions"):
        assert written[name] == getattr(result, name)

    # Only a statistic that is shown to tell has a direction, in each form of the result.
    assert list(result.directions) == ["pupil"]
    forms = [result.measures, pd.DataFrame(written["measures"]), pd.read_csv("out/evidence_measures.csv")]
    for measures in forms:
        assert measures["feature"].tolist() == ["pupil__size__mean", "saccade__amplitude__mean"]
        assert measures["direction"].notna().tolist() == [True, False]


def test_what_is_not_shown_comes_with_what_would_have_been_found():
    small = gazeload.evidence(feature_table(10, effect=0), "hard")
    large = gazeload.evidence(feature_table(40, effect=0), "hard")
    assert (small.tells, large.tells) == (False, False)
    assert 1.5 < small.detectable / large.detectable < 3
    assert "not shown" in large.sentence
    assert f"{large.detectable:.2g} log-odds" in large.sentence


def test_five_readers_are_too_few_to_tell():
    result = gazeload.evidence(feature_table(5, effect=5), "hard")
    assert (result.tells, result.p, result.detectable) == (False, 1 / 16, None)
    assert "too small to tell" in result.sentence


def test_the_answer_does_not_depend_on_the_rows_order_the_units_or_the_positive_class():
    table = feature_table(10, effect=0.4)
    changed = table.sample(frac=1, random_state=0)
    changed["hard"] = 1 - changed["hard"]
    changed["pupil__size__mean"] = 5 - 1000 * changed["pupil__size__mean"]
    changed["fixation__duration__sum"] /= 1000
    expected = gazeload.evidence(table, "hard").groups
    assert 0.002 < expected["pupil"] < 0.9
    assert gazeload.evidence(changed, "hard").groups == expected


@pytest.mark.parametrize("kind", ["ordinal", "continuous", "nominal"])
def test_every_kind_of_target_is_tested(kind):
    table = feature_table(12, effect=0)
    latent = table["pupil__size__mean"] + np.random.default_rng(1).normal(size=len(table))
    steps = np.digitize(latent, [-1, 1])
    labels = {"ordinal": steps, "continuous": latent, "nominal": np.array(["b", "c", "a"])[steps]}
    table["hard"] = labels[kind]
    result = gazeload.evidence(table, Target("hard", kind=kind))
    assert [name for name, p in result.groups.items() if p <= 0.05] == ["pupil"]
    assert 0 < result.detectable < (3 if kind == "nominal" else 1)


def test_no_group_is_flagged_for_repeating_reading_time():
    table = feature_table(12, effect=0)
    rng = np.random.default_rng(1)
    time = table["fixation__duration__sum"]
    table["fixation__count__sum"] = rng.poisson(time / 50)
    for group in ("pupil", "saccade"):
        table[f"{group}__size__sum"] = table["fixation__count__sum"] * rng.lognormal(0, 0.1, len(table))
    table["hard"] = (6 * np.log(time / 400) > rng.logistic(size=len(table))).astype(int)
    assert min(gazeload.evidence(table, "hard").groups.values()) > 0.05


def test_a_measure_whose_statistics_disagree_says_so():
    table = feature_table(12)
    table["pupil__size__std"] = np.random.default_rng(1).normal(size=len(table)) - 3 * table["hard"]
    result = gazeload.evidence(table, "hard")
    assert "variability of pupil size is lower" in result.sentence
    assert "other statistics of pupil size" in result.sentence
    assert not result.measures["agrees"][0]


@pytest.mark.parametrize("unit", ["participant", "task"])
def test_what_goes_with_the_reader_or_the_task_needs_no_covariate(unit):
    assert not gazeload.evidence(confounded("light", unit).drop(columns="light"), "hard").tells


def test_a_covariate_is_adjusted_for_and_is_no_feature(store):
    table = confounded("light", ["participant", "task"])
    assert gazeload.evidence(table.drop(columns="light"), "hard").tells
    tested = gazeload.evidence(table, "hard", covariates=["light"])
    assert not tested.tells
    assert tested.adjusted_for[-1] == "light"

    result = gazeload.tune(table, "hard", covariates=["light"], store=store, **QUICK)
    answers = [answer["answer"] for answer in result.metrics["answers"].values()]
    assert answers == ["yes", "yes", "not shown"]
    assert not result.metrics["beats_baselines"]
    assert result.metrics["evidence"]["p"] == tested.p
    assert result.metrics["baselines"]["context"]["auc"] > 0.85
    assert len(result.model.predict(table.drop(columns="light"))) == len(table)
    with Store.at(store).client() as client:
        logged = client.get_run(result.run_id).data
    assert logged.metrics["evidence.p"] == tested.p
    assert "light" in logged.params["evidence.adjusted_for"]


def test_the_order_of_trials_is_adjusted_for_without_asking():
    table = confounded("Order", ["participant", "task"])
    table["Order"] = table.groupby("participant")["Order"].rank()
    result = gazeload.evidence(table, "hard")
    assert (result.tells, result.adjusted_for[-1]) == (False, "trial order")


def test_a_site_is_declared_for_a_label_of_participants():
    table = feature_table(60, lines=1, effect=0).drop(columns="line")
    rng = np.random.default_rng(1)
    reader = table["participant"].str[1:].astype(int)
    table["hard"] = (rng.random(60)[reader] < 0.1 + 0.4 * (reader % 3)).astype(int)
    table["pupil__size__mean"] += 2 * (reader % 3)
    assert gazeload.evidence(table, "hard").p < 0.001
    names = np.array(["Lab A", "Lab B", "Lab C", "lab a", "lab b", "lab c"])
    p_values = [
        gazeload.evidence(table.assign(site=site), "hard", ["site"]).p
        for site in (names[reader % 6], reader % 3)
    ]
    assert p_values[0] == p_values[1] > 0.01


@pytest.mark.parametrize(
    ("covariate", "message"),
    [("hard", "is the target"), ("room", "no column of the table"), ("age", "No row has a value")],
)
def test_a_covariate_that_cannot_be_used_is_refused(covariate, message):
    table = feature_table().assign(age=np.nan)
    with pytest.raises(InputError, match=message):
        gazeload.evidence(table, "hard", [covariate])


def test_a_studys_covariates_come_from_its_participants_trials_and_tasks(simulated):
    shutil.copytree(simulated, "study", ignore=shutil.ignore_patterns("samples.*"))
    participants = pd.DataFrame(
        {"participant": [f"P0{number}" for number in range(1, 7)], "site": [1, 0] * 3}
    )
    participants.to_csv("study/participants.csv", index=False)
    for name, column in (("tasks", "theme"), ("trials", "light")):
        table = pd.read_csv(f"study/{name}.csv")
        table.assign(**{column: np.arange(len(table)) % 2}).to_csv(f"study/{name}.csv", index=False)
    result = gazeload.evidence("study", "demanding", ["site", "theme", "light"])
    assert result.adjusted_for[-3:] == ["site", "theme", "light"]
    assert result.simulated
    with pytest.raises(InputError, match="site"):
        gazeload.evidence("study", "demanding", ["sight"])


def test_an_import_keeps_the_order_of_trials_unless_it_is_unknown():
    rows = [
        (reader, task, 10_000 * place + 300 * step, 200, step + 1)
        for reader, tasks in (("a", "yzx"), ("b", "xzy"))
        for place, task in enumerate(tasks)
        for step in range(3)
    ]
    table = pd.DataFrame(rows, columns=["participant", "task", "onset_ms", "duration_ms", "line"])
    table.sort_values(["participant", "task"]).to_csv("sorted.csv", index=False)
    table.assign(onset_ms=table["onset_ms"] % 10_000).to_csv("restarted.csv", index=False)
    for name in ("sorted", "restarted"):
        gazeload.import_study(f"{name}.csv", name)
    order = gazeload.read_study("sorted").trial_order.sort_values(["participant", "order"])
    assert "".join(order["task"]) == "yzxxzy"
    assert gazeload.read_study("restarted").trial_order is None


def test_a_users_own_file_named_trial_order_does_not_keep_a_study_from_opening(simulated):
    shutil.copytree(simulated, "study")
    Path("study/trial_order.csv").write_text("group,first,second\nA,T01,T02\n")
    assert gazeload.read_study("study").trial_order is None


def test_gaze_tells_the_risk_of_dyslexia_in_a_real_study():
    result = gazeload.evidence(real_data("benfatto"), "risk")
    assert result.tells
    assert "reading time" in result.adjusted_for
