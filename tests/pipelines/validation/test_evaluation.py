"""Held-out scores: baselines, the ladder, one-class folds, repeats and the p-value."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score, roc_auc_score

from gazeload import Search, Validation
from gazeload.analysis.three_answers import with_answers
from gazeload_pipelines.execution.parallel import Runner
from gazeload_pipelines.search.options import families_for
from gazeload_pipelines.validation.evaluation import evaluate
from gazeload_pipelines.validation.outer_folds import gather_predictions, predict_fold
from gazeload_pipelines.validation.plan import make_plan
from support import BINARY, dataset, feature_table

SEARCH = Search(models=["logistic"], trials=1)


def evaluated(table, **validation):
    plan = make_plan(dataset(table), Validation(**validation))
    return evaluate(plan, SEARCH, Runner(1))


@pytest.fixture(scope="module")
def real_effect():
    return evaluated(feature_table(), folds=3, permutations=9)


def test_a_real_effect_beats_every_baseline(real_effect):
    metrics = real_effect.metrics
    assert all(baseline["beaten"] for baseline in metrics["baselines"].values())
    assert metrics["ladder"][-1]["low"] > metrics["ladder"][-2]["high"]


def test_a_real_effect_beats_its_permutations(real_effect):
    permutation = real_effect.metrics["permutation"]
    assert permutation["p_value"] == 0.1
    assert max(permutation["null_scores"]) < 0.7


def test_the_metrics_are_those_of_the_held_out_predictions(real_effect):
    rows = real_effect.predictions
    expected = average_precision_score(rows["label"], rows["score"])
    assert real_effect.metrics["average_precision"] == pytest.approx(expected)


def test_chance_knows_the_base_rate_and_ranks_nothing(real_effect):
    chance = real_effect.metrics["baselines"]["chance"]
    rate = real_effect.predictions["label"].mean()
    assert chance["average_precision"] == pytest.approx(rate)
    assert chance["brier"] == pytest.approx(rate * (1 - rate), abs=0.01)
    assert chance["auc"] == chance["balanced_accuracy"] == 0.5


def test_the_code_is_not_beaten_where_it_explains_the_label():
    table = feature_table(effect=0)
    table["code__nesting__max"] = table["hard"] * 2 + np.random.default_rng(1).normal(size=len(table))
    metrics = evaluated(table, folds=2).metrics
    assert metrics["baselines"]["reading_time"]["beaten"]
    assert not metrics["baselines"]["no_gaze"]["beaten"]


def with_signatures(table, unit):
    """Let the labels lean on the unit, and a noisy gaze feature give that lean away."""
    rng = np.random.default_rng(0)
    codes = table.groupby(unit).ngroup()
    lean = rng.normal(0, 2, codes.max() + 1)[codes]
    labels = rng.random(len(table)) < expit(lean)
    return table.assign(hard=labels.astype(int), pupil__size__mean=lean + rng.normal(0, 1.5, len(table)))


@pytest.mark.parametrize(
    ("unit", "scheme", "participants"), [(["participant"], "task", 8), (["task", "line"], "participant", 24)]
)
def test_the_context_knows_the_reader_or_the_code_that_gaze_gives_away(unit, scheme, participants):
    table = with_signatures(feature_table(participants, tasks=8, lines=4), unit)
    metrics = evaluated(table, scheme=scheme, folds=2).metrics
    assert metrics["baselines"]["chance"]["beaten"]
    assert metrics["baselines"]["reading_time"]["beaten"]
    assert not metrics["baselines"]["context"]["beaten"]


def test_the_context_knows_time_and_code_together():
    table = feature_table(participants=12, tasks=6, effect=0)
    place = table.groupby(["task", "line"]).ngroup()
    table["code__nesting__value"] = np.random.default_rng(2).normal(size=36)[place]
    difficulty = 2 * np.log(table["fixation__duration__sum"]) + table["code__nesting__value"]
    table["hard"] = (difficulty > 12).astype(int)
    baselines = evaluated(table, folds=2).metrics["baselines"]
    assert [name for name in baselines if not baselines[name]["beaten"]] == ["context"]


def test_the_ladder_does_not_depend_on_which_class_is_positive():
    table = feature_table(effect=1)
    metrics = evaluated(table, folds=2).metrics
    flipped = evaluated(table.assign(hard=1 - table["hard"]), folds=2).metrics
    rungs = [rung["rung"] for rung in metrics["ladder"]]
    assert rungs == ["chance", "reading_time", "context", "context_with_gaze"]
    for rung, flipped_rung in zip(metrics["ladder"], flipped["ladder"], strict=True):
        assert rung["value"] == pytest.approx(flipped_rung["value"], abs=1e-3)
    assert metrics["recall"] == flipped["specificity"]


def test_reading_time_is_not_beaten_where_it_explains_the_label_even_in_a_u():
    table = feature_table(participants=10, effect=0)
    table["hard"] = (np.abs(np.log(table["fixation__duration__sum"]) - 6) > 0.4).astype(int)
    metrics = evaluated(table, folds=2).metrics
    assert metrics["baselines"]["reading_time"]["auc"] > 0.95
    assert not metrics["baselines"]["reading_time"]["beaten"]
    answer = with_answers(metrics, "hard", {"tells": False, "sentence": ""}, "new participants")["answers"]
    assert answer["beats_reading_time"]["answer"] == "not shown"
    assert "below reading time" in answer["beats_reading_time"]["sentence"]


def test_noise_scores_the_base_rate_and_ranks_at_chance_though_each_reader_has_one_label():
    """Leaving out a positive reader lowers the base rate, so plain pooling gives an AUC far below 0.5."""
    our_aucs, pooled_aucs = [], []
    for seed in range(12):
        table = feature_table(participants=15, tasks=2, lines=2, effect=0, seed=seed)
        table["hard"] = (table["participant"].str[1:].astype(int) < 6).astype(int)
        plan = make_plan(dataset(table), Validation())
        families = families_for(SEARCH, plan.data)
        per_fold = [predict_fold(plan, fold, families, SEARCH)[1] for fold in plan.folds]
        (predictions,) = gather_predictions(plan, per_fold)
        assert np.abs(predictions.scores - 0.4).mean() < 0.12
        our_aucs.append(BINARY.metrics(plan.data.labels, predictions)["auc"])
        pooled_aucs.append(roc_auc_score(plan.data.labels, predictions.scores))
    assert np.mean(pooled_aucs) < 0.4
    assert 0.44 < np.mean(our_aucs) < 0.56


def test_folds_with_one_class_are_scored_and_named():
    table = feature_table(participants=3)
    table["hard"] *= table["participant"] == "p0"
    evaluation = evaluated(table)
    assert evaluation.metrics["one_class_folds"] == {"train": ["p0"], "test": ["p1", "p2"]}
    assert evaluation.predictions["score"].between(0, 1).all()
    assert not evaluation.predictions.query("participant == 'p0'")["predicted"].any()
    assert evaluation.folds["auc"].isna().tolist() == [False, True, True]


def test_repeats_use_other_groupings_and_are_averaged():
    evaluation = evaluated(feature_table(), folds=2, repeats=2)
    first, second = (rows["fold"].tolist() for _, rows in evaluation.predictions.groupby("repeat"))
    assert first != second
    aucs = [repeat["auc"] for repeat in evaluation.metrics["repeats"]]
    assert evaluation.metrics["auc"] == pytest.approx(np.mean(aucs))
