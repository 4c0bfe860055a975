"""Held-out scores: baselines, the ladder, one-class folds, repeats and permutations."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score, roc_auc_score

from gazeload import InputError, Search, Validation
from gazeload.analysis.three_answers import with_answers
from gazeload_pipelines.execution.parallel import Runner
from gazeload_pipelines.search.options import families_for
from gazeload_pipelines.validation.evaluation import evaluate
from gazeload_pipelines.validation.outer_folds import gather_predictions, predict_fold
from gazeload_pipelines.validation.permutation import shuffle_labels
from gazeload_pipelines.validation.plan import check_label_is_held_out, make_plan
from support import BINARY, dataset, feature_table

SEARCH = Search(models=["logistic"], trials=1)


def evaluated(table, **validation):
    plan = make_plan(dataset(table), Validation(**validation))
    return evaluate(plan, SEARCH, Runner(1))


def test_a_real_effect_beats_every_baseline_and_its_permutations():
    evaluation = evaluated(feature_table(), folds=3, permutations=9)
    metrics, rows = evaluation.metrics, evaluation.predictions
    assert all(one["beaten"] for one in metrics["baselines"].values())
    assert metrics["ladder"][-1]["low"] > metrics["ladder"][-2]["high"]
    assert metrics["average_precision"] == pytest.approx(
        average_precision_score(rows["label"], rows["score"])
    )
    assert metrics["baselines"]["chance"]["average_precision"] == pytest.approx(rows["label"].mean())
    assert metrics["permutation"]["p_value"] == 0.1
    assert max(metrics["permutation"]["null_scores"]) < 0.7


def test_reading_time_is_not_beaten_where_it_explains_the_label():
    table = feature_table(effect=0)
    table["fixation__duration__sum"] *= 1 + 2 * table["hard"]
    metrics = evaluated(table).metrics
    assert metrics["baselines"]["chance"]["beaten"]
    assert not metrics["baselines"]["reading_time"]["beaten"]


def test_the_code_is_not_beaten_where_it_explains_the_label():
    table = feature_table(effect=0)
    table["code__nesting__max"] = table["hard"] * 2 + np.random.default_rng(1).normal(size=len(table))
    metrics = evaluated(table).metrics
    assert metrics["baselines"]["reading_time"]["beaten"]
    assert not metrics["baselines"]["no_gaze"]["beaten"]


def with_signatures(table, unit, seed=0):
    """Gaze features that give away the unit, and labels that lean on it."""
    rng, codes = np.random.default_rng(seed), table.groupby(unit).ngroup()
    lean = rng.normal(0, 2, codes.max() + 1)[codes]
    return table.assign(
        hard=(rng.random(len(table)) < expit(lean)).astype(int),
        pupil__size__mean=lean + rng.normal(0, 0.1, len(table)),
    )


@pytest.mark.parametrize(("unit", "scheme"), [(["participant"], "task"), (["task", "line"], "participant")])
def test_the_context_knows_the_reader_or_the_code_that_gaze_gives_away(unit, scheme):
    table = with_signatures(feature_table(participants=24 if "task" in unit else 8, tasks=8, lines=4), unit)
    table["pupil__size__mean"] += np.random.default_rng(1).normal(0, 1.5, len(table))
    metrics = evaluated(table, scheme=scheme, folds=4).metrics
    assert metrics["baselines"]["chance"]["beaten"]
    assert metrics["baselines"]["reading_time"]["beaten"]
    assert not metrics["baselines"]["context"]["beaten"]


def test_the_context_knows_time_and_code_together():
    table, rng = feature_table(participants=12, tasks=6, effect=0), np.random.default_rng(2)
    table["code__nesting__value"] = rng.normal(size=36)[table.groupby(["task", "line"]).ngroup()]
    table["hard"] = (2 * np.log(table["fixation__duration__sum"]) + table["code__nesting__value"] > 12) * 1
    metrics = evaluated(table, folds=4).metrics
    assert [name for name, one in metrics["baselines"].items() if not one["beaten"]] == ["context"]


def test_the_ladder_does_not_depend_on_which_class_is_positive():
    table = feature_table(effect=1)
    one, other = (evaluated(rows, folds=3).metrics for rows in (table, table.assign(hard=1 - table["hard"])))
    assert [rung["rung"] for rung in one["ladder"]] == [
        "chance",
        "reading_time",
        "context",
        "context_with_gaze",
    ]
    assert one["ladder"][-1]["value"] == pytest.approx(other["ladder"][-1]["value"], abs=1e-3)
    assert one["recall"] == other["specificity"]


def test_the_baseline_learns_reading_time_in_a_u():
    table = feature_table(participants=10, effect=0)
    table["hard"] = (np.abs(np.log(table["fixation__duration__sum"]) - 6) > 0.4) * 1
    metrics = evaluated(table, folds=3).metrics
    assert metrics["baselines"]["reading_time"]["auc"] > 0.95
    answer = with_answers(metrics, "hard", {"tells": False, "sentence": ""}, "new participants")["answers"]
    assert answer["beats_reading_time"]["answer"] == "not shown"
    assert "scores below reading time alone" in answer["beats_reading_time"]["sentence"]


def test_noise_scores_the_base_rate_and_ranks_at_chance_though_each_reader_has_one_label():
    """Leaving out a positive reader lowers the base rate, so plain pooling gives an AUC far below 0.5."""
    ours, plain = [], []
    for seed in range(12):
        table = feature_table(participants=15, tasks=2, lines=2, effect=0, seed=seed)
        table["hard"] = (table["participant"].str[1:].astype(int) < 6).astype(int)
        plan = make_plan(dataset(table), Validation())
        folds = [predict_fold(plan, fold, families_for(SEARCH, plan.data), SEARCH)[1] for fold in plan.folds]
        (given,) = gather_predictions(plan, folds)
        assert np.abs(given.scores - 0.4).mean() < 0.12
        ours.append(BINARY.metrics(plan.data.labels, given)["auc"])
        plain.append(roc_auc_score(plan.data.labels, given.scores))
    assert np.mean(plain) < 0.4 < 0.44 < np.mean(ours) < 0.56


def test_chance_knows_the_base_rate_and_ranks_nothing():
    table = feature_table()
    chance, rate = evaluated(table).metrics["baselines"]["chance"], table["hard"].mean()
    assert chance["brier"] == pytest.approx(rate * (1 - rate), abs=0.01)
    assert chance["auc"] == chance["balanced_accuracy"] == 0.5


def test_folds_with_one_class_are_scored_and_named():
    table = feature_table()
    table["hard"] *= table["participant"] == "p0"
    evaluation = evaluated(table)
    assert evaluation.metrics["one_class_folds"] == {"train": ["p0"], "test": ["p1", "p2", "p3", "p4", "p5"]}
    assert evaluation.predictions["score"].between(0, 1).all()
    assert not evaluation.predictions.query("participant == 'p0'")["predicted"].any()
    assert evaluation.folds["auc"].isna().sum() == 5


def test_repeats_use_other_groupings_and_are_averaged():
    evaluation = evaluated(feature_table(), folds=3, repeats=2)
    first, second = (rows["fold"].tolist() for _, rows in evaluation.predictions.groupby("repeat"))
    assert first != second
    assert evaluation.metrics["auc"] == pytest.approx(
        np.mean([one["auc"] for one in evaluation.metrics["repeats"]])
    )


TRIAL = ["participant", "task"]


@pytest.mark.parametrize(
    ("scheme", "unit", "block"),
    [
        ("participant", [*TRIAL, "line"], TRIAL),
        ("participant", TRIAL, ["participant"]),
        ("task", TRIAL, ["family"]),
        ("participant", ["participant"], ["study"]),
        ("task", ["family"], ["study"]),
        ("task", ["task"], ["family"]),
        ("task", ["task", "line"], ["task"]),
    ],
)
def test_labels_are_shuffled_as_the_units_that_they_belong_to(scheme, unit, block):
    table = feature_table(participants=12, tasks=24, lines=3).assign(study=0)
    table["family"] = table["task"].str[1:].astype(int) // 2
    table["hard"] = table.groupby(unit)["hard"].transform("first")
    shuffled = table.assign(hard=shuffle_labels(make_plan(dataset(table), Validation(scheme=scheme)), 0))
    assert (shuffled["hard"] != table["hard"]).any()
    assert (shuffled.groupby(unit)["hard"].nunique() == 1).all()
    assert (shuffled.groupby(block)["hard"].sum() == table.groupby(block)["hard"].sum()).all()


@pytest.mark.parametrize(
    ("unit", "scheme", "advice"), [("participant", "task", "participant"), ("task", "participant", "task")]
)
def test_a_label_of_a_unit_that_is_not_held_out_is_refused(unit, scheme, advice):
    table = feature_table()
    labels = (table[unit].str[1:].astype(int) % 2).to_numpy(float)
    with pytest.raises(InputError, match=f"recognising the {unit}. Use `Validation.scheme='{advice}'"):
        check_label_is_held_out(table[TRIAL], labels, Validation(scheme=scheme))
    for sound in (advice, "participant-task"):
        check_label_is_held_out(table[TRIAL], labels, Validation(scheme=sound))
    own_tasks = table[TRIAL].assign(task=table["participant"] + table["task"])
    check_label_is_held_out(own_tasks, labels, Validation())


def test_grouped_folds_share_out_the_classes_whichever_is_positive():
    table = feature_table(participants=16, tasks=2, lines=1)
    table["hard"] = (table["participant"].str[1:].astype(int) < 4).astype(int)
    plan, flipped = (
        make_plan(dataset(one), Validation(folds=4, repeats=10))
        for one in (table, table.assign(hard=1 - table["hard"]))
    )
    assert {table["hard"][fold.test].mean() for fold in plan.folds} == {0.25}
    assert len({fold.held_out for fold in plan.folds}) > 30
    assert plan.fingerprint() == flipped.fingerprint()
