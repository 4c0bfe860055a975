"""Validation schemes, as scikit-learn splitters that hold out participants, task families or both."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator

from gazeload_base.arrays import Floats, Ints, derive_seed
from gazeload_base.errors import InputError

PLURALS = {"participant": "participants", "family": "task families"}
_BALANCED = "to balance "
_LEAST_GAIN = 0.5
# Each turn looks at all units, and the folds are even long before so many have had one.
_MOST_TURNS = 1000


@dataclass(frozen=True)
class Fold:
    train: Ints
    test: Ints
    held_out: str


class Scheme(BaseCrossValidator):
    """Tests each block of the `held_out` columns, and trains on the rows that share none of its values.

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
        """The folds, each with the names of what it holds out."""
        units = self.units(groups)
        balanced = groups.filter(regex=f"^{_BALANCED}") if isinstance(groups, pd.DataFrame) else units[[]]
        blocks = [self._blocks(units[column], column, balanced) for column in self.held_out]
        folds = []
        for combination in product(*blocks):
            inside = np.array([flags for _, flags in combination])
            if inside.all(axis=0).any():
                name = " / ".join(name for name, _ in combination)
                folds.append(
                    Fold(np.flatnonzero(~inside.any(axis=0)), np.flatnonzero(inside.all(axis=0)), name)
                )
        return folds

    @classmethod
    def units(cls, groups: Any) -> pd.DataFrame:
        """The columns that this scheme holds out, one row per row of `groups`."""
        if groups is not None and np.ndim(groups) == 1 and len(cls.held_out) == 1:
            groups = pd.DataFrame({cls.held_out[0]: np.asarray(groups)})
        if isinstance(groups, pd.DataFrame):
            if "task" in groups and "family" in cls.held_out:
                family = groups["family"].fillna(groups["task"]) if "family" in groups else groups["task"]
                groups = groups.assign(family=family)
            if all(column in groups and groups[column].notna().all() for column in cls.held_out):
                return groups[list(cls.held_out)]
        needed = " and ".join(column.replace("family", "task") for column in cls.held_out)
        raise InputError(f"{cls.__name__} needs `groups`: a DataFrame that gives every row's {needed}.")

    def _blocks(self, values: pd.Series, column: str, balanced: pd.DataFrame) -> list[tuple[str, np.ndarray]]:
        codes, names = pd.factorize(values, sort=True)
        count = len(names) if self.n_groups is None else self.n_groups
        if not 2 <= count <= len(names):
            raise InputError(
                f"Can't split {len(names)} {PLURALS[column]} into {count} folds. "
                "Use at least 2 folds, and no more than there are to hold out."
            )
        block = np.arange(len(names))
        if self.n_groups is not None:
            seed = derive_seed(self.random_state, list(PLURALS).index(column))
            rng = np.random.default_rng(seed)
            block = rng.permutation(block) % count
            if not balanced.empty:
                surplus = (balanced - balanced.mean()).groupby(codes).sum().to_numpy()
                _even_out(block, surplus, rng.permutation(len(block)))
        return [(", ".join(map(str, names[block == index])), block[codes] == index) for index in range(count)]


def stratified(keys: pd.DataFrame, labels: Floats) -> pd.DataFrame:
    """These keys as `groups` whose folds get like labels. `labels` is one column, or one for each class."""
    return keys.join(pd.DataFrame(labels, keys.index).add_prefix(_BALANCED))


# scikit-learn's StratifiedGroupKFold takes only classes, and gives nearly one grouping for all seeds.
def _even_out(block: Ints, surplus: Floats, order: Ints) -> None:
    """Each unit in turn swaps blocks with the unit that best evens out their sums of centred labels.

    Swaps that gain little are not made, or every seed would end in the same few groupings.
    """
    for unit in order[:_MOST_TURNS]:
        totals = np.column_stack([np.bincount(block, column)[block] for column in surplus.T])
        moved = surplus - surplus[unit]
        change = np.where(block == block[unit], 0, (moved * (moved + totals[unit] - totals)).sum(axis=1))
        # Rounded, so that a tie is broken alike whichever class is called positive.
        change = (change / (np.square(surplus).sum(axis=1).mean() or 1)).round(9)
        if change.min() < -_LEAST_GAIN:
            other = change.argmin()
            block[[unit, other]] = block[[other, unit]]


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
