"""Which columns are gaze, which group each is in, and what may be said of them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gazeload
from gazeload import Columns, Search
from support import QUICK, feature_table

# Five readers allow no smaller p. With so few, `evidence` simulates no studies for its power, and is quick.
LEAST_P = 1 / 16


def trials(participants=5, **weights):
    """Make simulated trials with a reading time, a rating, and a noisy multiple of it under each name."""
    rng = np.random.default_rng(0)
    table = feature_table(participants, tasks=6, lines=1)[["participant", "task"]]
    table["time"] = rng.lognormal(3, 0.3, len(table))
    table["rating"] = rng.integers(1, 8, len(table))
    for name, weight in weights.items():
        table[name] = (weight * table["rating"] + rng.normal(size=len(table))).round()
    return table


def evidence(table, **groups):
    return gazeload.evidence(table, "rating", columns=Columns(dwell="time", groups=groups))


def test_other_scales_of_a_questionnaire_change_nothing_in_the_test():
    table = trials(pupil_mean=0, tlx_effort=1, tlx_frustration=1)
    without = evidence(table.drop(columns=["tlx_effort", "tlx_frustration"]))
    assert without.p > LEAST_P
    for result in (evidence(table), evidence(table, tlx="tlx_*")):
        assert result.p == without.p
        assert list(result.groups) == ["pupil"]
        assert result.not_gaze == ["tlx_effort", "tlx_frustration"]
        assert "tlx_effort" in result.sentence


@pytest.mark.parametrize(
    ("column", "group", "is_gaze"),
    [
        ("pupil__size__mean", None, True),
        ("pupil__size__mean", "mine", True),
        ("Pupil size", None, True),
        ("cluster__size__mean", None, True),
        ("cluster_id", None, False),
        ("eda__level__mean", None, False),
        ("fix_count", None, False),
        ("fix_count", "gaze", True),
        ("fix_count", "Gaze returns", True),
        ("fix_count", "scan", True),
        ("fix_count", "skin", False),
    ],
)
def test_a_column_is_gaze_by_its_name_or_by_its_group(column, group, is_gaze):
    groups = {group: column} if group else {}
    result = evidence(trials(**{column: 1}), **groups)
    if is_gaze:
        assert (result.p, result.not_gaze) == (LEAST_P, [])
    else:
        assert (result.p, result.not_gaze) == (1, [column])


def test_the_group_of_a_registered_measure_is_gaze():
    gazeload.measure(group="drift", name="speed")(lambda gaze: gaze["duration_ms"])
    assert evidence(trials(drift__speed__mean=1)).groups == {"drift": LEAST_P}


def test_a_table_without_gaze_is_modelled_and_says_how_to_name_gaze(run, store):
    trials(participants=12, complaints=1).to_csv("table.csv", index=False)
    options = ["--dwell", "time", "--folds", 3, "--model", "ridge", "--trials", 1, "--jobs", 1, "--no-report"]
    status, _, errors = run(
        "tune", "table.csv", "--target", "rating", *options, "--store", store, "--out", "out"
    )
    assert status == 0, errors
    answers = json.loads(Path("out/metrics.json").read_text())["answers"]
    assert [answer["answer"] for answer in answers.values()] == ["yes", "yes", "not shown"]
    assert "complaints" in answers["gaze_tells"]["sentence"]
    assert "--group gaze=" in " ".join(errors.split())


def test_every_column_that_is_left_out_is_named(caplog):
    table = feature_table(5).assign(fragment="a", notes=1, pupil__size__mean_trial_z=0.0)
    gazeload.evidence(table, "hard")
    assert all(name in caplog.text for name in ("fragment", "notes", "pupil__size__mean_trial_z"))


def test_a_feature_has_one_group_whatever_the_model(store):
    table = feature_table(5)
    table["saccade__horizontal__sum"] = table["fixation__duration__sum"]
    table["pupil__size__sum"] = 4 * table["pupil__size__mean"]
    paper = QUICK | {"search": Search(models="paper")}
    runs = [
        gazeload.tune(table, "hard", store=store, **QUICK),
        gazeload.tune(table, "hard", store=store, **paper),
    ]
    first, second = (run.feature_importance.set_index("feature")["group"].to_dict() for run in runs)
    assert first == second
    assert (first["saccade__horizontal__sum"], first["pupil__size__sum"]) == ("time", "pupil")
    tested = pd.DataFrame(runs[1].metrics["evidence"]["measures"]).set_index("feature")["group"]
    assert tested.to_dict().items() <= first.items()


def test_a_model_that_loses_to_the_context_says_so(store):
    """The label goes with the line, which only the context is told."""
    table = feature_table(10)
    table.loc[table["line"] > 3, "hard"] = 1
    metrics = gazeload.tune(table, "hard", store=store, **QUICK).metrics
    lead = metrics["baselines"]["context"]["difference"]
    assert lead["high"] < 0
    assert "scores below the context" in metrics["verdict"]
    assert f"{lead['value']:+.3f}" in metrics["verdict"]
