"""How the permutation test shuffles the labels."""

import pytest

from gazeload import Validation
from gazeload_pipelines.validation.permutation import shuffle_labels
from gazeload_pipelines.validation.plan import make_plan
from support import dataset, feature_table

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
