"""`tune` with test data. All data are simulated."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import gazeload
from gazeload.api.tune_preparing import Preparer
from gazeload.api.tune_request import TuneRequest
from gazeload_pipelines.execution.parallel import Runner
from support import QUICK, feature_table

OPTIONS = QUICK | {"validation": None}


def prepared(data, test, target="hard", **options):
    request = TuneRequest(data, gazeload.Target(target), search=QUICK["search"], test=test, **options)
    return Preparer(Runner(1)).prepare(request)


def test_a_model_of_one_study_scores_another(store):
    training = feature_table().assign(cluster__size__mean=range(144))
    test = feature_table(participants=5, seed=1).assign(scanpath__turns__mean=1.5)
    test["saccade__amplitude__mean"] += 4
    rated = test.assign(rating=test["hard"].map({0: "easy", 1: "tough"})).drop(columns="hard")
    matching = {"test_target": "rating", "test_map": {"easy": 0, "tough": 1}}
    options = OPTIONS | {"report": True}
    result = gazeload.tune(training, "hard", test=rated, store=store, out="out", **matching, **options)

    predictions = pd.read_csv("out/predictions.csv")
    assert predictions["label"].tolist() == test["hard"].tolist()
    assert result.metrics["auc"] == pytest.approx(roc_auc_score(test["hard"], predictions["score"]))
    assert result.metrics["intervals"]["auc"][0] > result.metrics["baselines"]["reading_time"]["auc"]
    assert result.metrics["study"]["test"]["only_in_training"] == ["cluster__size__mean"]
    assert result.metrics["study"]["test"]["only_in_test"] == ["scanpath__turns__mean"]
    assert "were trained on 144 rows" in Path("out/report.html").read_text(encoding="utf-8")

    scores = result.model.predict(test, whole_trials=True)
    assert scores["score"].tolist() == pytest.approx(predictions["score"].tolist())
    for warnings in (result.metrics["warnings"], scores.attrs["warnings"]):
        assert any("Unlike the training data" in text and "saccade__amp" in text for text in warnings)

    groups = gazeload.importance(result, jobs=1).groups.set_index("group")
    assert groups["loss_when_dropped"].idxmax() == "pupil"

    # The test's labels reach nothing that is learned.
    flipped = test.assign(hard=1 - test["hard"])
    reversed_result = gazeload.tune(training, "hard", test=flipped, store=store, **OPTIONS)
    assert reversed_result.predictions["score"].equals(result.predictions["score"])
    assert any("wrong way round" in text for text in reversed_result.metrics["warnings"])


def test_rows_that_were_trained_on_are_refused():
    training = feature_table()
    test = pd.concat(
        [feature_table(seed=1).query("participant != 'p0'"), training.query("participant == 'p0'")]
    )
    with pytest.raises(gazeload.InputError, match="24 of the 144 test rows are in the training data"):
        prepared(training, test)


def test_the_baselines_do_not_take_another_studys_readers_for_their_own():
    plan = prepared(feature_table(), feature_table(seed=1)).plan.for_baselines
    assert set(plan.source.keys["participant"]).isdisjoint(plan.data.keys["participant"])


def test_the_test_study_is_measured_with_the_training_settings(simulated):
    other = gazeload.simulate("other", participants=3, tasks=2, seed=1)
    settings = {"fixation": {"long_ms": 120}}
    study = prepared(simulated, other, "demanding", settings=settings)
    assert study.scored.made_with.fixation.long_ms == 120
    assert study.plan.data.keys["participant"].nunique() == 3


def test_whole_participants_are_pooled_by_the_training_norms():
    training, test = (
        feature_table(participants=8, lines=1, seed=seed).drop(columns="line") for seed in (0, 1)
    )
    for table in (training, test):
        table["hard"] = table["participant"].str[1].astype(int) % 2
    test = test.drop(index=[0, 5])
    whole = prepared(training, test, level="participant").plan.data.features
    fewer = prepared(training, test.query("participant < 'p6'"), level="participant").plan.data.features
    pd.testing.assert_frame_equal(fewer, whole[:6])


def test_options_that_need_one_study_are_refused():
    request = TuneRequest(feature_table(), gazeload.Target("hard"), test=feature_table(seed=1))
    with pytest.raises(gazeload.InputError, match="history"):
        replace(request, search=gazeload.Search(history=True))
    with pytest.raises(gazeload.InputError, match="about other data"):
        replace(request, test=None, test_map={1: 0})
