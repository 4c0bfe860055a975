"""The outer folds of a study, checked before anything is fitted."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gazeload_base.arrays import Floats, Ints, derive_seed
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import notice
from gazeload_pipelines.data.dataset import Dataset, FeatureChoice
from gazeload_pipelines.data.identities import FAMILY, READER, TASK, identities, is_constant_within
from gazeload_pipelines.data.schemes import PLURALS, Scheme, scheme_named
from gazeload_pipelines.search.inner import inner_folds
from gazeload_pipelines.search.options import Validation

# One unit to test, one to hold out in the inner folds, and one to train on.
_FEWEST_UNITS = 3
# Beyond so many units, a fold for each would take long and tell no more.
_MOST_LEFT_OUT_ALONE = 40
# The same where a row is a whole participant.
_MOST_POOLED_LEFT_OUT_ALONE = 20
# The groups that they are then dealt into, by the number of kinds of unit that are held out.
_DEFAULT_GROUPS = {1: 10, 2: 5}


@dataclass(frozen=True)
class OuterFold:
    """The positions of one fold's training and test rows, the names of what it holds out, and its seed."""

    repeat: int
    number: int
    train: Ints
    test: Ints
    held_out: str
    seed: int

    @property
    def name(self) -> str:
        return f"repeat-{self.repeat}-fold-{self.number}"


@dataclass(frozen=True)
class Plan:
    """A study's rows, and the outer folds of all its repeats.

    Attributes:
        data: The rows that are scored.
        source: The rows of another study, on which the only fold is trained. Its own `train` is then empty.
        baseline_plan: The same folds over what the baselines read, where the model reads something else.
    """

    data: Dataset
    validation: Validation
    scheme: type[Scheme]
    folds: list[OuterFold]
    source: Dataset | None = None
    baseline_plan: "Plan | None" = None

    @property
    def for_baselines(self) -> "Plan":
        return self.baseline_plan or self

    def split(self, fold: OuterFold, choice: FeatureChoice | None = None) -> tuple[Dataset, Dataset]:
        """Make a fold's training and test rows, with the features measured under any `choice` of settings."""
        if self.source is not None:
            return self.source.remeasured(choice or {}), self.data.remeasured(choice or {})
        data = self.data.normed_on(fold.train).remeasured(choice or {})
        return data.take(fold.train), data.take(fold.test)

    def training_labels(self, fold: OuterFold) -> Floats:
        return self.data.labels[fold.train] if self.source is None else self.source.labels

    def fold_numbers(self) -> Ints:
        """Give the number of the fold that tests each row, in the shape (repeats, rows)."""
        numbers = np.zeros((self.validation.repeats, len(self.data)), dtype=np.intp)
        for fold in self.folds:
            numbers[fold.repeat, fold.test] = fold.number
        return numbers

    def is_paired_with(self, other: "Plan") -> bool:
        """Tell whether both plans have the same rows, and either the same settings or the same folds.

        Under the same settings, other labels may give other folds.
        """
        if not self.data.keys.equals(other.data.keys):
            return False
        same_settings = replace(self.validation, permutations=0) == replace(other.validation, permutations=0)
        return same_settings or self.fingerprint() == other.fingerprint()

    def fingerprint(self) -> str:
        """Digest the scheme, the rows and their folds."""
        rows = self.data.keys.to_json(orient="values")
        folds = str(self.fold_numbers().tolist())
        return hashlib.sha256((self.validation.scheme + rows + folds).encode()).hexdigest()[:16]


def make_plan(data: Dataset, validation: Validation) -> Plan:
    """Deal the rows into outer folds. Where those are groups of units, they get like labels."""
    folds = planned_folds(data.stratified_keys, validation)
    return Plan(data, validation, scheme_named(validation.scheme), folds)


def make_test_plan(source: Dataset, data: Dataset, validation: Validation) -> Plan:
    """Plan one fold, which is trained on all of `source` and tests all of `data`.

    It has the seed of a final search, so its model is the one that the study gives without test data.
    """
    fold = OuterFold(0, 0, np.arange(0), np.arange(len(data)), "the test data", derive_seed(validation.seed))
    return Plan(data, validation, scheme_named(validation.scheme), [fold], source)


def planned_folds(keys: pd.DataFrame, validation: Validation) -> list[OuterFold]:
    """Make the outer folds of every repeat. Refuse them if the training rows of any can't be split again."""
    scheme = scheme_named(validation.scheme)
    check_enough_units(keys, scheme)
    folds = []
    for repeat in range(validation.repeats):
        splitter = scheme(validation.groups, random_state=derive_seed(validation.seed, repeat))
        for number, fold in enumerate(splitter.folds(keys)):
            seed = derive_seed(validation.seed, repeat, number)
            if not inner_folds(keys.iloc[fold.train], scheme, seed):
                units = " and ".join(PLURALS[column] for column in scheme.held_out)
                raise InputError(
                    f"With {fold.held_out} held out, too few {units} are left to tune on. "
                    f"Use more {argument('Validation.folds')}, another {argument('Validation.scheme')}, or "
                    "more data."
                )
            folds.append(OuterFold(repeat, number, fold.train, fold.test, fold.held_out, seed))
    return folds


def with_settled_folds(validation: Validation, keys: pd.DataFrame, is_pooled: bool) -> Validation:
    """Set `folds` to a number of groups, or to None where each unit is left out alone.

    Unless the user has chosen, a large study is dealt into groups. `is_pooled` says whether a row is a whole
    participant.
    """
    counts = scheme_named(validation.scheme).units(keys).nunique()
    most_alone = _MOST_POOLED_LEFT_OUT_ALONE if is_pooled else _MOST_LEFT_OUT_ALONE
    if validation.folds is not None or counts.max() <= most_alone:
        return replace(validation, folds=validation.groups)
    groups = min(_DEFAULT_GROUPS[len(counts)], int(counts.min()))
    groups = max(2, groups)
    notice(
        f"The {counts.max():,} {PLURALS[str(counts.idxmax())]} are dealt into {groups} groups. "
        f"{argument('Validation.folds', 'all')} leaves each one out alone, which takes longer."
    )
    return replace(validation, folds=groups)


def check_label_is_held_out(keys: pd.DataFrame, labels: Floats, validation: Validation) -> None:
    """Refuse a label that is fixed by a reader or a task that training and test rows share.

    Gaze gives away who reads and what, so a model could recall such a label.
    """
    units = identities(keys)
    held_out = scheme_named(validation.scheme).held_out
    for unit, column, safe_scheme in ((READER, READER, "participant"), (TASK, FAMILY, "task")):
        if column in held_out or not is_constant_within(labels, units[unit]):
            continue
        # Where each task has one reader, or each reader one task, to hold out the one holds out the other.
        if not all(_spans_several(units, unit, other) for other in held_out):
            continue
        both_fix_it = any(is_constant_within(labels, units[other]) for other in held_out)
        advice = "participant-task" if both_fix_it else safe_scheme
        raise InputError(
            f"All rows of a {unit} have the same label, and the scheme '{validation.scheme}' has each "
            f"{unit} among both the training and the test rows. A model could score by recognising the "
            f"{unit}. Use {argument('Validation.scheme', advice)}."
        )


def _spans_several(units: pd.DataFrame, unit: str, other: str) -> bool:
    """Tell whether, for most rows, their `unit` occurs with more than one unit of the `other` kind."""
    others_in_unit = units.groupby(unit)[other].transform("nunique")
    return bool((others_in_unit > 1).mean() > 0.5)


def check_enough_units(keys: pd.DataFrame, scheme: type[Scheme]) -> None:
    """Refuse rows that have too few of the units which the scheme holds out."""
    for column, count in scheme.units(keys).nunique().items():
        if count < _FEWEST_UNITS:
            raise InputError(
                f"Too few {PLURALS[column]}: the labelled rows have {count}, and this scheme needs at least "
                f"{_FEWEST_UNITS}, so that some can be held out from tuning and testing. "
                f"Add more, or use another {argument('Validation.scheme')}."
            )
