"""The outer folds of a study, checked before anything is fitted."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gazeload_base.arrays import Floats, Ints, derive_seed
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import notice
from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.data.identities import FAMILY, READER, TASK, identities, is_constant_within
from gazeload_pipelines.data.schemes import PLURALS, Scheme, scheme_named
from gazeload_pipelines.search.inner import inner_folds
from gazeload_pipelines.search.options import Validation

_FEWEST_UNITS = 3
# Beyond so many, a fold for each would take long and tell no more. Where a row is a participant, half do.
_MOST_LEFT_OUT_ALONE = 40
# The groups that they are then dealt into, by the number of kinds of unit that are held out.
_GROUPS = {1: 10, 2: 5}


@dataclass(frozen=True)
class OuterFold:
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
    data: Dataset
    validation: Validation
    scheme: type[Scheme]
    folds: list[OuterFold]

    def fold_numbers(self) -> Ints:
        """For each repeat and row, the fold that tests it."""
        numbers = np.zeros((self.validation.repeats, len(self.data)), dtype=np.intp)
        for fold in self.folds:
            numbers[fold.repeat, fold.test] = fold.number
        return numbers

    def is_paired_with(self, other: "Plan") -> bool:
        """Whether both have the same rows and were dealt alike. Other labels may give other folds."""
        settings = [replace(plan.validation, permutations=0) for plan in (self, other)]
        is_dealt_alike = settings[0] == settings[1] or self.fingerprint() == other.fingerprint()
        return is_dealt_alike and self.data.keys.equals(other.data.keys)

    def fingerprint(self) -> str:
        """A digest of the rows and their folds."""
        text = self.data.keys.to_json(orient="values") + str(self.fold_numbers().tolist())
        return hashlib.sha256((self.validation.scheme + text).encode()).hexdigest()[:16]


def with_settled_folds(validation: Validation, keys: pd.DataFrame, is_pooled: bool) -> Validation:
    """The same with a number of groups, or with None where each unit is left out alone."""
    counts = scheme_named(validation.scheme).units(keys).nunique()
    if validation.folds is not None or counts.max() <= _MOST_LEFT_OUT_ALONE // (2 if is_pooled else 1):
        return replace(validation, folds=validation.groups)
    groups = int(max(2, min(_GROUPS[len(counts)], counts.min())))
    notice(
        f"The {counts.max():,} {PLURALS[str(counts.idxmax())]} are dealt into {groups} groups. "
        f"{argument('Validation.folds', 'all')} leaves each one out alone, which takes longer."
    )
    return replace(validation, folds=groups)


def make_plan(data: Dataset, validation: Validation) -> Plan:
    return Plan(
        data, validation, scheme_named(validation.scheme), planned_folds(data.stratified_keys, validation)
    )


def planned_folds(keys: pd.DataFrame, validation: Validation) -> list[OuterFold]:
    scheme = scheme_named(validation.scheme)
    _check_enough_units(keys, scheme)
    folds = []
    for repeat in range(validation.repeats):
        splitter = scheme(validation.groups, random_state=derive_seed(validation.seed, repeat))
        for number, fold in enumerate(splitter.folds(keys)):
            seed = derive_seed(validation.seed, repeat, number)
            if not inner_folds(keys.iloc[fold.train], scheme, seed):
                raise InputError(
                    f"With {fold.held_out} held out, too few "
                    f"{' and '.join(PLURALS[column] for column in scheme.held_out)} are left to tune on. "
                    f"Use more {argument('Validation.folds')}, another {argument('Validation.scheme')}, or "
                    "more data."
                )
            folds.append(OuterFold(repeat, number, fold.train, fold.test, fold.held_out, seed))
    return folds


def check_label_is_held_out(keys: pd.DataFrame, labels: Floats, validation: Validation) -> None:
    """Gaze gives away who reads and what, so a label that either one fixes could be recalled."""
    units, held_out = identities(keys), scheme_named(validation.scheme).held_out
    for unit, column, own_scheme in ((READER, READER, "participant"), (TASK, FAMILY, "task")):
        # Where each task has one reader, or each reader one task, to hold out the one holds out the other.
        is_shared = all(
            (units.groupby(unit)[other].transform("nunique") > 1).mean() > 0.5 for other in held_out
        )
        if column not in held_out and is_shared and is_constant_within(labels, units[unit]):
            both = any(is_constant_within(labels, units[other]) for other in held_out)
            raise InputError(
                f"All rows of a {unit} have the same label, and the scheme '{validation.scheme}' has each "
                f"{unit} among both the training and the test rows. A model could score by recognising the "
                f"{unit}. Use {argument('Validation.scheme', 'participant-task' if both else own_scheme)}."
            )


def _check_enough_units(keys: pd.DataFrame, scheme: type[Scheme]) -> None:
    for column, count in scheme.units(keys).nunique().items():
        if count < _FEWEST_UNITS:
            raise InputError(
                f"Too few {PLURALS[column]}: the labelled rows have {count}, and this scheme needs at least "
                f"{_FEWEST_UNITS}, so that some can be held out from tuning and testing. "
                f"Add more, or use another {argument('Validation.scheme')}."
            )
