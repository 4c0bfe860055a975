"""Validation schemes, as scikit-learn splitters that hold out participants, task families or both."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator

from gazeload_base.arrays import Bools, Floats, Ints, derive_seed
from gazeload_base.errors import InputError

PLURALS = {"participant": "participants", "family": "task families"}
# The columns of `groups` that begin so hold labels, which are shared out evenly between the folds.
_LABEL_PREFIX = "to balance "
# Swaps that gain less are not made, or every seed would end in the same few groupings.
_LEAST_GAIN = 0.5
# Each turn looks at all units, and the folds are even long before so many have had one.
_MOST_TURNS = 1000


@dataclass(frozen=True)
class Fold:
    """The positions of the training and the test rows, and the names of the units that are held out."""

    train: Ints
    test: Ints
    held_out: str


class _Block(NamedTuple):
    """Participants or task families that are held out together."""

    names: str
    has_row: Bools


class Scheme(BaseCrossValidator):
    """A splitter that tests blocks of the `held_out` columns, and trains on rows that share none of them.

    `groups` is a DataFrame with `participant`, `task` and optionally `family`; a task without a family is
    its own. A scheme that holds out one column also takes that column alone. With `n_groups`, values are
    dealt into that many seeded groups; without it, each is left out alone.
    """

    held_out: ClassVar[tuple[str, ...]]
    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(self, n_groups: int | None = None, *, random_state: int = 0) -> None:
        self.n_groups = n_groups
        self.random_state = random_state

    def split(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        """Yield the training and test positions of each fold. Every row is tested exactly once."""
        if X is not None and groups is not None and np.shape(X)[0] != len(groups):
            raise InputError(f"`groups` has {len(groups)} rows but X has {np.shape(X)[0]}.")
        for fold in self.folds(groups):
            yield fold.train, fold.test

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return len(self.folds(groups))

    def folds(self, groups: Any) -> list[Fold]:
        """Make the folds, each with the names of what it holds out."""
        units = self.units(groups)
        labels = _labels_to_balance(groups)
        blocks_by_column = [self._blocks(units[column], column, labels) for column in self.held_out]
        folds = []
        for blocks in product(*blocks_by_column):
            in_block = np.array([block.has_row for block in blocks])
            test = np.flatnonzero(in_block.all(axis=0))
            if len(test):
                train = np.flatnonzero(~in_block.any(axis=0))
                folds.append(Fold(train, test, " / ".join(block.names for block in blocks)))
        return folds

    @classmethod
    def units(cls, groups: Any) -> pd.DataFrame:
        """Take the columns that this scheme holds out from `groups`."""
        if groups is not None and np.ndim(groups) == 1 and len(cls.held_out) == 1:
            groups = pd.DataFrame({cls.held_out[0]: np.asarray(groups)})
        if isinstance(groups, pd.DataFrame):
            if "task" in groups and "family" in cls.held_out:
                tasks = groups["task"]
                families = groups["family"].fillna(tasks) if "family" in groups else tasks
                groups = groups.assign(family=families)
            if all(column in groups and groups[column].notna().all() for column in cls.held_out):
                return groups[list(cls.held_out)]
        needed = " and ".join(column.replace("family", "task") for column in cls.held_out)
        raise InputError(f"{cls.__name__} needs `groups`: a DataFrame that gives every row's {needed}.")

    def _blocks(self, units: pd.Series, column: str, labels: pd.DataFrame) -> list[_Block]:
        """Deal the units of one column into blocks, with like shares of any `labels`."""
        unit_of_row, names = pd.factorize(units, sort=True)
        count = len(names) if self.n_groups is None else self.n_groups
        if not 2 <= count <= len(names):
            raise InputError(
                f"Can't split {len(names)} {PLURALS[column]} into {count} folds. "
                "Use at least 2 folds, and no more than there are to hold out."
            )

        block_of_unit = np.arange(len(names))
        if self.n_groups is not None:
            seed = derive_seed(self.random_state, list(PLURALS).index(column))
            rng = np.random.default_rng(seed)
            block_of_unit = rng.permutation(block_of_unit) % count
            if not labels.empty:
                surplus = (labels - labels.mean()).groupby(unit_of_row).sum().to_numpy()
                _balance_blocks(block_of_unit, surplus, rng.permutation(len(names)))

        blocks = []
        for number in range(count):
            members = names[block_of_unit == number]
            blocks.append(_Block(", ".join(map(str, members)), block_of_unit[unit_of_row] == number))
        return blocks


class ParticipantSplit(Scheme):
    """A scikit-learn splitter for new participants: nobody is on both sides of a fold.

    Its `groups` is a table with the column `participant`, or that column alone.

    Args:
        n_groups: The number of groups into which the participants are dealt. By default, each is left out
            alone.
        random_state: The seed of that dealing.

    Examples:
        >>> [test.tolist() for _, test in gazeload.ParticipantSplit().split(groups=["a", "a", "b"])]
        [[0, 1], [2]]
    """

    held_out = ("participant",)


class TaskSplit(Scheme):
    """A scikit-learn splitter for new tasks: no family of tasks is on both sides of a fold.

    Its `groups` is a table with the column `task` and optionally `family`, or a column of families alone.

    Args:
        n_groups: The number of groups into which the families are dealt. By default, each is left out alone.
        random_state: The seed of that dealing.
    """

    held_out = ("family",)


class ParticipantTaskSplit(Scheme):
    """A scikit-learn splitter whose training rows share neither participant nor task family with its test
    rows.

    Its `groups` is a table with the columns `participant`, `task` and optionally `family`.

    Args:
        n_groups: The number of groups into which both are dealt, which gives up to its square in folds. By
            default, each pair is tested alone.
        random_state: The seed of that dealing.
    """

    held_out = ("participant", "family")


SCHEMES: dict[str, type[Scheme]] = {
    "participant": ParticipantSplit,
    "task": TaskSplit,
    "participant-task": ParticipantTaskSplit,
}


def scheme_named(name: str) -> type[Scheme]:
    """Look up a built-in or a registered scheme."""
    if name not in SCHEMES:
        raise InputError(f"Unknown scheme '{name}'. Use one of: {', '.join(SCHEMES)}.")
    return SCHEMES[name]


def register_scheme(name: str, splitter: type[Scheme]) -> None:
    """Offer your own way to make folds, as a `scheme` of `Validation`.

    Args:
        name: A name that no scheme has yet.
        splitter: A subclass of `ParticipantSplit`, `TaskSplit` or `ParticipantTaskSplit`.

    Examples:
        >>> class Halves(gazeload.ParticipantSplit):
        ...     def __init__(self, n_groups=None, *, random_state=0):
        ...         super().__init__(2, random_state=random_state)
        >>> gazeload.register_scheme("halves", Halves)
        >>> gazeload.Validation(scheme="halves").scheme
        'halves'
    """
    if name in SCHEMES:
        raise InputError(f"The scheme '{name}' is already registered. Choose another name.")
    if not (isinstance(splitter, type) and issubclass(splitter, Scheme)):
        raise InputError("A scheme must subclass ParticipantSplit, TaskSplit or ParticipantTaskSplit.")
    SCHEMES[name] = splitter


def with_labels_to_balance(keys: pd.DataFrame, labels: Floats) -> pd.DataFrame:
    """Add labels to the keys, so that a scheme shares them out evenly between its folds.

    `labels` has the shape (rows, 1), or (rows, classes) for a nominal target.
    """
    return keys.join(pd.DataFrame(labels, keys.index).add_prefix(_LABEL_PREFIX))


def _labels_to_balance(groups: Any) -> pd.DataFrame:
    if isinstance(groups, pd.DataFrame):
        return groups.filter(regex=f"^{_LABEL_PREFIX}")
    return pd.DataFrame()


def _balance_blocks(block_of_unit: Ints, surplus: Floats, order: Ints) -> None:
    """Let each unit in turn swap blocks with the unit that best evens out the blocks' labels.

    scikit-learn's StratifiedGroupKFold takes only classes, and gives nearly one grouping for all seeds.

    Args:
        block_of_unit: Each unit's block. It is changed in place.
        surplus: Each unit's sums of centred labels, of the shape (units, label columns).
        order: The order in which the units take their turns.
    """
    typical_square = np.square(surplus).sum(axis=1).mean() or 1
    for unit in order[:_MOST_TURNS]:
        block_sums = np.column_stack([np.bincount(block_of_unit, column) for column in surplus.T])
        totals = block_sums[block_of_unit]
        # For a swap with each other unit: half the change in the sum of the blocks' squared totals.
        moved = surplus - surplus[unit]
        change = (moved * (moved + totals[unit] - totals)).sum(axis=1)
        change[block_of_unit == block_of_unit[unit]] = 0
        # Rounded, so that a tie is broken alike whichever class is called positive.
        change = (change / typical_square).round(9)
        if change.min() < -_LEAST_GAIN:
            other = change.argmin()
            block_of_unit[[unit, other]] = block_of_unit[[other, unit]]
