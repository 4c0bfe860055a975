"""Which columns are gaze, which group each is in, and what may be said of them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gazeload
from gazeload import Columns, Search, Validation
from gazeload_pipelines.validation.baselines.baseline_registry import BASELINES, CONTEXT
from gazeload_pipelines.validation.baselines.built_in import Context
from support import QUICK, feature_table


def trials(**columns):
    """Make simulated trials with a reading time, a rating, and a noisy copy of it under each given name."""
    rng = np.random.default_rng(0)
    table = feature_table(participants=12, tasks=6, lines=1)[["participant", "task"]]
    table["time"] = rng.lognormal(3, 0.3, len(table))
    table["rating"] = rng.integers(1, 8, len(table))
    for name, weight in columns.items():
        table[name] = (weight * table["rating"] + rng.normal(size=len(table))).round()
    return table


def evidence(table, **groups):
    return gazeload.evidence(table, "rating", columns=Columns(dwell="time", groups=groups))


def test_other_scales_of_a_questionnaire_change_nothing_in_the_test():
    table = trials(pupil_mean=0, tlx_effort=1, tlx_frustration=1)
    without = evidence(table.drop(columns=["tlx_effort", "tlx_frustration"]))
    for found in (evidence(table), evidence(table, tlx="tlx_*")):
        assert (found.tells, found.p, list(found.groups)) == (False, without.p, ["pupil"])
        assert found.not_gaze == ["tlx_effort", "tlx_frustration"]
        assert "tlx_effort" in found.sentence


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
    assert evidence(trials(**{column: 1}), **groups).tells is is_gaze


def test_the_group_of_a_registered_measure_is_gaze():
    gazeload.measure(group="drift", name="speed")(lambda gaze: gaze["duration_ms"])
    assert evidence(trials(drift__speed__mean=1)).tells


def test_a_table_without_gaze_is_modelled_and_says_how_to_name_gaze(run, store):
    trials(complaints=1).to_csv("table.csv", index=False)
    words = ["--dwell", "time", "--folds", 3, "--model", "ridge", "--trials", 1, "--jobs", 1]
    status, _, told = run("tune", "table.csv", "--target", "rating", *words, "--store", store, "--out", "out")
    assert status == 0, told
    answers = json.loads(Path("out/metrics.json").read_text())["answers"]
    assert [answer["answer"] for answer in answers.values()] == ["yes", "yes", "not shown"]
    assert "complaints" in answers["gaze_tells"]["sentence"]
    assert "--group gaze=" in " ".join(told.split())


def test_every_column_that_is_left_out_is_named(caplog):
    table = feature_table().assign(fragment="a", notes=1, pupil__size__mean_trial_z=0.0)
    gazeload.evidence(table, "hard")
    assert all(name in caplog.text for name in ("fragment", "notes", "pupil__size__mean_trial_z"))


def test_only_a_statistic_that_is_shown_to_tell_has_a_direction():
    found = gazeload.evidence(feature_table(10), "hard", out="out")
    assert found.groups["pupil"] <= 0.05 < found.groups["saccade"]
    written = json.loads(Path("out/evidence.json").read_text())
    assert list(found.directions) == list(written["directions"]) == ["pupil"]
    for measures in (
        found.measures,
        pd.DataFrame(written["measures"]),
        pd.read_csv("out/evidence_measures.csv"),
    ):
        assert measures.set_index("group")["direction"].notna().to_dict() == {"pupil": True, "saccade": False}


def test_a_feature_has_one_group_whatever_the_model(store):
    table = feature_table(8).assign(saccade__horizontal__sum=lambda rows: rows["fixation__duration__sum"])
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


def test_on_icpc_the_papers_model_leans_on_time_which_the_paper_calls_saccades(icpc, store):
    search, validation = Search(models="paper"), Validation(folds=2)
    result = gazeload.tune(icpc, "revised", search=search, validation=validation, store=store, jobs=1)
    shares = result.importance.set_index("group")["share"]
    assert shares["time"] > 0.9 > 0.05 > shares["saccade"]
    assert result.metrics["paper_groups"]["saccade"] > 0.5
    assert set(result.metrics["paper_groups"]) == {"fixation", "saccade", "pupil", "scanpath", "cluster"}


def test_a_model_that_loses_to_the_context_says_so(store, monkeypatch):
    """The label goes with the line, which only the context is told."""
    monkeypatch.setitem(BASELINES, CONTEXT, Context(CONTEXT, "context", "context"))
    table = feature_table(10).assign(hard=lambda rows: rows["hard"] | (rows["line"] > 3))
    metrics = gazeload.tune(table, "hard", store=store, **QUICK).metrics
    lead = metrics["baselines"]["context"]["difference"]
    assert lead["high"] < 0
    assert "scores below the context" in metrics["verdict"]
    assert f"{lead['value']:+.3f}" in metrics["verdict"]
