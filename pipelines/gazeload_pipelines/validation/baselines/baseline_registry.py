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

CHANCE = "chance"
READING_TIME = "reading_time"
CONTEXT = "context"
WITH_GAZE = "context_with_gaze"

# A user's function, which makes a baseline's inputs from a table of rows.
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
        """Name what the baseline reads. None means that the data lack it, and the baseline is left out."""
        return []

    def features(self, data: Dataset) -> pd.DataFrame:
        """Make the table that the baseline learns from. It gets the training and the test rows apart."""
        return data.features[self.inputs(data)]

    def named_for(self, data: Dataset) -> "Baseline":
        """Return the baseline with the title and the phrase that suit these data."""
        return self

    def predict(self, train: Dataset, test: Dataset, scheme: type[Scheme], seed: int) -> Predictions:
        """Fit the baseline on the training rows, and predict the test rows."""
        if not self.inputs(train):
            return train.kind.chance(train.labels, len(test))
        train_features = self.features(train)
        test_features = self.features(test).reindex(columns=train_features.columns, fill_value=0.0)
        # A column that the baseline has made itself is learned as the code is: along a line and a curve.
        groups = dict.fromkeys(train_features, CODE_GROUP)
        groups.update(dict.fromkeys(train.code_vectors(), CODE_VECTORS_GROUP))
        groups.update(train.groups)
        train = replace(train, features=train_features, groups=groups)
        return predict_by_gaussian_process(train, test_features, scheme, seed)


@dataclass(frozen=True, kw_only=True)
class DerivedBaseline(Baseline):
    """A baseline whose inputs a user's function makes from the keys and the features, without any label."""

    derive: Derive

    def inputs(self, data: Dataset) -> list[str] | None:
        return list(self.features(data)) or None

    def features(self, data: Dataset) -> pd.DataFrame:
        """Call the user's function, and put what it returns into the order of the rows."""
        rows = data.keys.join(data.features[list(data.table_columns)]).reset_index(drop=True)
        table = pd.DataFrame(self.derive(rows)).rename(columns=str)
        if len(table.columns) and not table.index.sort_values().equals(rows.index.sort_values()):
            raise InputError(
                f"The baseline '{self.name}' must return a table with the index of the rows that it is given."
            )
        return table.reindex(rows.index).set_axis(data.keys.index)


def predict_by_gaussian_process(
    train: Dataset, test_features: pd.DataFrame, scheme: type[Scheme], seed: int
) -> Predictions:
    """Fit the Gaussian process and predict with it.

    Every baseline uses this one learner, so that their scores differ by their inputs alone.
    """
    units = distinct_units(train.features[list(train.history_columns)])
    train = train.select([*train.table_columns, *units])
    predictions = []
    for part in train.parts().values():
        (family,) = families_named([GAUSSIAN_PROCESS], part.kind)
        ensemble = InnerValidation(part, scheme, seed).fit(Configuration(family))
        base = part.kind.chance(part.labels, len(test_features)).base
        predictions.append(ensemble.predict(test_features, base))
    return train.kind.joined(predictions)


BASELINES: dict[str, Baseline] = {CHANCE: Baseline(CHANCE, "chance", "chance", place=0)}


def register_baseline(entry: Baseline) -> None:
    """Add a baseline to the registry. Its name and its title must both be new."""
    if not re.fullmatch(r"[a-z][a-z0-9_]*", entry.name):
        raise InputError(f"'{entry.name}' can't name a baseline. Use lower-case letters, digits and '_'.")
    # The tables of scores have these columns beside the baselines'.
    taken = {"model", "metric", WITH_GAZE}
    for registered in BASELINES.values():
        taken.update([registered.name, registered.title])
    clashes = taken & {entry.name, entry.title}
    if clashes:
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
    """List the baselines in the order in which they are shown."""
    return sorted(BASELINES.values(), key=lambda entry: entry.place)


def tested_baselines(scores: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Drop the scores of baselines without inputs, but for those of chance.

    Such a baseline is chance again, and naming it would claim a test that was not made.
    """
    return {name: metrics for name, metrics in scores.items() if metrics["inputs"] or name == CHANCE}
