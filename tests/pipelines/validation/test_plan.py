"""The outer folds, and the studies that are refused before any fit."""

import pandas as pd
import pytest

from gazeload import InputError, Validation
from gazeload_pipelines.validation.plan import check_label_is_held_out, make_plan, with_settled_folds
from support import dataset, feature_table


@pytest.mark.parametrize(
    ("readers", "tasks", "options", "is_pooled", "expected"),
    [
        (40, 3, {}, False, None),
        (41, 3, {}, False, 10),
        (21, 3, {}, True, 10),
        (200, 3, {"folds": "all"}, False, None),
        (200, 3, {"folds": 4}, False, 4),
        (200, 3, {"scheme": "task"}, False, None),
        (200, 3, {"scheme": "participant-task"}, False, 3),
        (200, 9, {"scheme": "participant-task"}, False, 5),
    ],
)
def test_only_a_large_study_is_dealt_into_groups_unasked(
    readers, tasks, options, is_pooled, expected, caplog
):
    keys = pd.MultiIndex.from_product(
        [range(readers), range(tasks)], names=["participant", "task"]
    ).to_frame()
    with caplog.at_level("INFO", "gazeload"):
        assert with_settled_folds(Validation(**options), keys, is_pooled).folds == expected
    assert ("are dealt into" in caplog.text) == (expected is not None and "folds" not in options)


@pytest.mark.parametrize(
    ("unit", "scheme", "advice"), [("participant", "task", "participant"), ("task", "participant", "task")]
)
def test_a_label_of_a_unit_that_is_not_held_out_is_refused(unit, scheme, advice):
    table = feature_table()
    keys = table[["participant", "task"]]
    labels = (table[unit].str[1:].astype(int) % 2).to_numpy(float)
    with pytest.raises(InputError, match=f"the {unit}.*scheme='{advice}'"):
        check_label_is_held_out(keys, labels, Validation(scheme=scheme))
    for safe_scheme in (advice, "participant-task"):
        check_label_is_held_out(keys, labels, Validation(scheme=safe_scheme))
    unshared_tasks = keys.assign(task=table["participant"] + table["task"])
    check_label_is_held_out(unshared_tasks, labels, Validation())


def test_grouped_folds_share_out_the_classes_whichever_is_positive():
    table = feature_table(participants=16, tasks=2, lines=1)
    table["hard"] = (table["participant"].str[1:].astype(int) < 4).astype(int)
    validation = Validation(folds=4, repeats=10)
    plan = make_plan(dataset(table), validation)
    flipped = make_plan(dataset(table.assign(hard=1 - table["hard"])), validation)
    assert {table["hard"][fold.test].mean() for fold in plan.folds} == {0.25}
    assert len({fold.held_out for fold in plan.folds}) > 30
    assert plan.fingerprint() == flipped.fingerprint()
