"""The whole job on simulated studies and on any table."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import gazeload
from gazeload import Columns, InputError, Search, Target, Validation
from gazeload.tables.training_table import load_training_table
from gazeload.tracking.store import Store
from gazeload_pipelines.execution.parallel import Runner
from gazeload_pipelines.validation.evaluation import evaluate
from gazeload_pipelines.validation.plan import make_plan
from support import QUICK, feature_table


@pytest.fixture
def tune(store):
    def tune(data, target="hard", **options):
        return gazeload.tune(data, target, **QUICK | {"store": store} | options)

    return tune


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("out")


@pytest.fixture(scope="module")
def result(store, out):
    return gazeload.tune(feature_table(), "hard", store=store, out=out, **QUICK)


def held_out_scores(signal, model, seed=0):
    """Simulate a study, and evaluate it as `tune` does, without storing it."""
    study = gazeload.simulate(f"study{seed}", participants=9, tasks=4, signal=signal, seed=seed)
    search = Search(models=[model], trials=1)
    training = load_training_table(study, Target("demanding"), None, Columns(), search, None)
    return evaluate(make_plan(training.dataset(), QUICK["validation"]), search, Runner(1))


@pytest.mark.parametrize("group", ["fixation", "saccade", "pupil", "scanpath", "cluster"])
def test_a_planted_group_ranks_first(group):
    scores = held_out_scores(group, "lasso")
    assert scores.importance["group"][0] == group
    assert scores.importance["share_low"][0] > scores.importance["share_high"][1]
    assert scores.importance["share"].sum() == pytest.approx(1)
    assert scores.metrics["auc"] > 0.75


def test_without_a_signal_auc_is_near_one_half():
    studies = [held_out_scores("none", "logistic", seed).metrics for seed in range(3)]
    assert np.mean([metrics["auc"] for metrics in studies]) == pytest.approx(0.5, abs=0.07)
    assert not any(metrics["baselines"]["chance"]["beaten"] for metrics in studies)


def test_the_result_files(result, out):
    predictions = pd.read_csv(out / "predictions.csv")
    assert list(predictions) == ["participant", "task", "line", "fold", "label", "score", "predicted"]
    assert predictions["label"].tolist() == feature_table()["hard"].tolist()
    assert (predictions.groupby("participant")["fold"].nunique() == 1).all()
    assert list(pd.read_csv(out / "importance.csv"))[:4] == ["group", "gain", "gain_low", "gain_high"]
    metrics = json.loads((out / "metrics.json").read_text())
    assert metrics["beats_baselines"] is True
    assert set(metrics["baselines"]) == {"chance", "reading_time", "no_gaze", "context"}
    assert metrics["balanced_f1"] == result.metrics["balanced_f1"] != metrics["f1"]


def test_a_report_that_was_left_out_is_written_later(result, out, store):
    def artifacts():
        with Store.at(store).client() as client:
            return {artifact.path for artifact in client.list_artifacts(result.run_id)}

    report_files = {"report.html", "figures", "tables"}
    assert not report_files & {path.name for path in out.iterdir()}
    assert not report_files & artifacts()

    page = gazeload.report(result, "paper")
    assert page == Path("paper/report.html")
    assert f"{result.metrics['auc']:.2f}" in page.read_text(encoding="utf-8")
    assert Path("paper/figures/roc.svg").exists()
    assert report_files <= artifacts()


def test_neither_row_order_nor_file_type_change_a_result(tune, result):
    """The store is another one, whose journal has no fold of the first run."""
    feature_table().sample(frac=1, random_state=0).to_parquet("table.parquet")
    shuffled = tune("table.parquet", store="other")
    assert_frame_equal(shuffled.predictions, result.predictions, check_exact=True)
    assert shuffled.metrics["study"]["data_fingerprint"] == result.metrics["study"]["data_fingerprint"]


def test_a_study_and_its_exported_table_give_the_same_result(tune, tuned, simulated):
    table = gazeload.extract_features(simulated, "fragment", relative=True)
    from_table = tune(table, "demanding", validation=Validation(folds=len(tuned.folds)))
    assert from_table.metrics["study"]["journal"] != tuned.metrics["study"]["journal"]
    assert_frame_equal(from_table.predictions, tuned.predictions)


def test_a_table_with_its_own_names_text_gaps_and_constants(tune):
    source = feature_table()
    table = pd.DataFrame(
        {
            "Subject": source["participant"],
            "Snippet": source["task"],
            "AOI": "a" + source["line"].astype(str),
            "Hard?": source["hard"].map({1: "Yes", 0: "no"}),
            "eda_peaks": source["pupil__size__mean"].mask(source.index % 9 == 0),
            "gsr": source["saccade__amplitude__mean"],
            "time_total": source["fixation__duration__sum"],
            "site_name": np.where(source.index % 2, "north", "south"),
            "site_rate": 60,
            "site_blank": np.nan,
            "notes": "=1+1",
        }
    )
    table.to_csv("table.csv", sep=";", decimal=",", index=False)
    columns = Columns(
        participant="Subject",
        task="Snippet",
        keys=["AOI"],
        groups={"skin": ["eda_*", "gsr"]},
        exclude=["notes"],
        dwell="time_total",
    )
    result = tune("table.csv", "hard?", columns=columns)
    assert result.importance["group"][0] == "skin"
    assert set(result.importance["group"]) == {"skin", "time", "site"}
    assert result.metrics["answers"]["predicts"]["answer"] == "yes"
    assert not result.metrics["beats_baselines"], "nobody has called the skin gaze"
    new = result.model.predict(table.assign(site_name="east"))
    assert list(new)[:5] == ["participant", "task", "AOI", "score", "predicted"]
    assert new["score"][table["eda_peaks"].notna()].between(0, 1).all()


@pytest.mark.parametrize(
    ("target", "kind", "metric"),
    [
        ("effort", "continuous", "r2"),
        ("rating", "ordinal", "spearman"),
        (Target("rating", cut=3), "binary", "average_precision"),
    ],
)
def test_each_kind_of_target_has_its_own_metrics(tune, target, kind, metric):
    table = feature_table()
    table["effort"] = table["pupil__size__mean"] + np.random.default_rng(1).normal(0, 0.4, len(table))
    table["rating"] = (table["effort"] + 2).round().clip(1, 5).mask(table.index == 0)
    result = tune(table, target, search=Search(models=["lasso"], trials=1))
    assert (result.metrics["study"]["kind"], result.metrics["primary_metric"]) == (kind, metric)
    assert result.metrics[metric] > 0.8
    assert result.metrics["beats_baselines"]
    if kind == "ordinal":
        assert len(result.predictions) == len(table) - 1
        assert set(result.predictions["predicted"]) <= {1, 2, 3, 4, 5}


def table_with_labels_of_the_code():
    """The gaze tells nothing, and a line has the same label for all readers."""
    table = feature_table(effect=0)
    table["hard"] = table.groupby(["task", "line"])["hard"].transform("first")
    return table


def test_neither_another_target_nor_the_history_is_a_feature_unasked(tune, caplog):
    table = table_with_labels_of_the_code()
    result = tune(table.assign(revised=table["hard"]))
    assert result.metrics["auc"] < 0.7
    assert "history" not in set(result.importance["group"])
    assert "Not used as features" in caplog.text


def test_history_is_used_when_asked_and_joins_the_no_gaze_baseline(tune):
    table = table_with_labels_of_the_code()
    informed = tune(table, search=Search(models=["logistic"], trials=1, history=True))
    assert informed.importance["group"][0] == "history"
    assert informed.metrics["auc"] > 0.99
    assert informed.metrics["baselines"]["no_gaze"]["auc"] > 0.99
    assert not informed.metrics["beats_baselines"]
    assert informed.model.predict(table)["predicted"].tolist() == table["hard"].tolist()


def test_a_family_is_never_split(tune):
    table = feature_table(tasks=6)
    table["family"] = table["task"].map({"t0": "a", "t1": "a", "t2": "b", "t3": "b"})
    folds = tune(table, validation=Validation(scheme="task")).folds
    assert folds["held_out"].tolist() == ["a", "b", "t4", "t5"]


def test_a_trial_level_target_finds_its_level(tune, simulated):
    result = tune(simulated, "understood", search=Search(models=["logistic"], trials=1, relative=False))
    assert list(result.predictions)[:3] == ["participant", "task", "fold"]
    assert len(result.predictions) == 18


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"hard": "maybe"}, {}, r"Target\(positive="),
        ({"hard": np.nan}, {}, "No row has a label"),
        ({}, {"columns": Columns(groups={"skin": ["eda_*"]})}, "matches no feature column"),
        ({}, {"level": "trial"}, "is at the line level"),
        ({}, {"register": "a@b"}, "can't name a model"),
        ({}, {"search": Search(models=["svm"])}, "no model 'svm'"),
        ({}, {"validation": Validation(folds=7)}, "6 participants into 7 folds"),
        ({"fold": 1}, {"columns": Columns(keys=["fold"])}, "'fold' is also a column of the results"),
        ({}, {"jobs": 0}, "`jobs` must be"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(change, options, message):
    with pytest.raises(InputError, match=message):
        gazeload.tune(feature_table().assign(**change), "hard", out="out", **options)
    assert not list(Path().iterdir())
