"""The registry of baselines. Each is fitted on the same training rows as the model."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from gazeload_base.errors import InputError
from gazeload_pipelines.data.dataset import CODE_GROUP, CODE_VECTORS_GROUP, Dataset
from gazeload_pipelines.data.identities import distinct_units
from gazeload_pipelines.data.schemes import Scheme
from gazeload_pipelines.families.family import Configuration
from gazeload_pipelines.families.family_registry import families_named
from gazeload_pipelines.families.gaussian_processes import GAUSSIAN_PROCESS
from gazeload_pipelines.search.inner import InnerValidation
from gazeload_pipelines.targets.metrics import Predictions

CHANCE, READING_TIME, CONTEXT, WITH_GAZE = "chance", "reading_time", "context", "context_with_gaze"
Derive = Callable[[pd.DataFrame], Any]


@dataclass(frozen=True)
class Baseline:
    """A model that is given only some inputs. This plain one has none, and so scores by chance.

    `title` heads its column in a table, `phrase` names it in a sentence, and `place` orders the baselines.
    """

    name: str
    title: str
    phrase: str
    place: int = 100

    def inputs(self, data: Dataset) -> list[str] | None:
        """The names of what it reads. None means that the data lack them."""
        return []

    def features(self, data: Dataset) -> pd.DataFrame:
        """What it is fitted on. The training rows and the test rows are given to this apart."""
        return data.features[self.inputs(data)]

    def named_for(self, data: Dataset) -> "Baseline":
        """Itself, under the names that suit these data."""
        return self

    def predict(self, train: Dataset, test: Dataset, scheme: type[Scheme], seed: int) -> Predictions:
        if not self.inputs(train):
            return train.kind.chance(train.labels, len(test))
        features = self.features(train)
        # What a baseline makes for itself is learned as the code is: along a line, and along a curve.
        groups = dict.fromkeys(features, CODE_GROUP) | dict.fromkeys(train.code_vectors(), CODE_VECTORS_GROUP)
        seen = replace(train, features=features, groups=groups | dict(train.groups))
        return predict_with_one_learner(
            seen, self.features(test).reindex(columns=features.columns, fill_value=0.0), scheme, seed
        )


def predict_with_one_learner(
    train: Dataset, test: pd.DataFrame, scheme: type[Scheme], seed: int
) -> Predictions:
    """By the Gaussian process, so that scores from different inputs differ by those inputs alone."""
    units = distinct_units(train.features[list(train.history_columns)])
    train = train.select([*train.table_columns, *units])
    parts = []
    for part in train.parts().values():
        (family,) = families_named([GAUSSIAN_PROCESS], part.kind)
        base = part.kind.chance(part.labels, len(test)).base
        parts.append(InnerValidation(part, scheme, seed).fit(Configuration(family)).predict(test, base))
    return train.kind.joined(parts)


@dataclass(frozen=True, kw_only=True)
class DerivedBaseline(Baseline):
    """A user's function makes its inputs from the keys and the features. It never sees a label."""

    derive: Derive

    def inputs(self, data: Dataset) -> list[str] | None:
        return list(self.features(data)) or None

    def features(self, data: Dataset) -> pd.DataFrame:
        rows = data.keys.join(data.features[list(data.table_columns)]).reset_index(drop=True)
        table = pd.DataFrame(self.derive(rows)).rename(columns=str)
        if len(table.columns) and not table.index.sort_values().equals(rows.index.sort_values()):
            raise InputError(
                f"The baseline '{self.name}' must return a table with the index of the rows that it is given."
            )
        return table.reindex(rows.index).set_axis(data.keys.index)


BASELINES: dict[str, Baseline] = {CHANCE: Baseline(CHANCE, "chance", "chance", place=0)}


def register_baseline(entry: Baseline) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9_]*", entry.name):
        raise InputError(f"'{entry.name}' can't name a baseline. Use lower-case letters, digits and '_'.")
    taken = {"model", "metric", WITH_GAZE, *BASELINES, *(one.title for one in BASELINES.values())}
    if clashes := taken & {entry.name, entry.title}:
        raise InputError(f"The baseline '{min(clashes)}' is already registered. Choose another name.")
    BASELINES[entry.name] = entry


def baseline(name: str, *, title: str | None = None) -> Callable[[Derive], Derive]:
    """Register a baseline that every later study is compared with. Use it as a decorator.

    The function gets a table of rows, with their keys and features but no labels. It returns a table with the
    same index, whose numbers or text are the baseline's inputs. It may return None for data that lack what it
    needs, and the baseline is then left out. gazeload fits it on the same folds as the model.

    Args:
        name: A new name, of lower-case letters, digits and "_". The baseline's scores stand under it in the
            metrics.
        title: What the report calls it. By default, that is its name.

    Examples:
        >>> @gazeload.baseline("position", title="the line's number")
        ... def position(rows):
        ...     return rows.filter(["line"])
    """

    def register(derive: Derive) -> Derive:
        shown = title or name.replace("_", " ")
        register_baseline(DerivedBaseline(name, shown, shown, derive=derive))
        return derive

    return register


def registered_baselines() -> list[Baseline]:
    return sorted(BASELINES.values(), key=lambda one: one.place)


def tested_baselines(scores: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """A baseline without inputs is chance again, and naming it would claim a test that was not made."""
    return {name: one for name, one in scores.items() if one["inputs"] or name == CHANCE}
