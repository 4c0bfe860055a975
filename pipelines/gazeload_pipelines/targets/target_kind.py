"""What a kind of target has to say for itself, and the registry of kinds."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from gazeload_base.arrays import Floats, Ints
from gazeload_base.errors import InputError
from gazeload_pipelines.targets.calibration import Calibration
from gazeload_pipelines.targets.metrics import Predictions

BALANCED = "balanced"
THRESHOLD_RULES = (BALANCED, "f1", "accuracy")
# Folds' base rates that vary by less than this share of the scores' spread move an AUC by under 0.01.
_NEGLIGIBLE_DRIFT = 0.05


@dataclass(frozen=True)
class Decision:
    """Turns scores into predicted labels. This plain one predicts the score itself."""

    @classmethod
    def fit(cls, scores: Floats, labels: Floats, rule: str | float) -> Self:
        """Choose it from a training set's inner held-out scores. `rule` is the search's threshold."""
        return cls()

    def apply(self, scores: Floats) -> Floats:
        return scores


@dataclass(frozen=True)
class TargetKind(ABC):
    """A subclass is registered by being defined in this folder."""

    name: ClassVar[str]
    # Where the user names no kind, the labels get the first one, by this number, that suits them.
    precedence: ClassVar[int]
    # The scikit-learn estimators that can learn it: "classifier" or "regressor".
    estimator_type: ClassVar[str]
    label_type: ClassVar[type]
    calibration: ClassVar[type[Calibration]]
    decision: ClassVar[type[Decision]]
    # The metric that models are ranked by, and the one that the verdict goes by. Higher is better.
    primary_metric: ClassVar[str]
    verdict_metric: ClassVar[str]
    # For reports: the name of `losses`, the metrics shown for each participant and task, and the plots.
    loss_title: ClassVar[str]
    brief_metrics: ClassVar[tuple[str, ...]]
    figures: ClassVar[tuple[str, ...]]
    # Whether a prediction marks some rows, as positive, and leaves the others.
    marks_rows: ClassVar[bool] = False

    threshold: str | float = BALANCED
    # The names of the labels 1, 2, 3 and so on, where they have any.
    classes: tuple[str, ...] = ()

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            KINDS[cls.name] = cls()

    @abstractmethod
    def suits(self, values: Sequence[float]) -> bool:
        """Whether a target with these distinct values is of this kind."""

    def coded(self, labels: pd.Series, target: str) -> pd.Series:
        """The labels as models learn them."""
        return labels

    @property
    def outputs(self) -> tuple[str, ...]:
        """The classes that have a score each. Most kinds have one score, and so none."""
        return ()

    def as_given(self, labels: Floats) -> np.ndarray:
        """The labels as the user wrote them."""
        if not self.classes:
            return labels.astype(self.label_type)
        names = pd.Series(self.classes)
        if names.str.fullmatch(r"-?(0|[1-9][0-9]{0,15})").all():
            names = names.astype(int)
        return names.to_numpy()[labels.astype(int) - 1]

    def as_learned(self, cells: pd.Series) -> Floats:
        """The inverse of `as_given`."""
        if not self.classes:
            return cells.to_numpy(dtype=float)
        return pd.Index(self.classes).get_indexer(cells.astype(str)) + 1.0

    def columns(self, given: Predictions) -> dict[str, np.ndarray]:
        """Predictions as the columns of a result."""
        return {"score": given.scores, "predicted": self.as_given(given.predicted)}

    def scores_in(self, table: pd.DataFrame) -> Floats:
        """The scores that `columns` put into a table."""
        return table["score"].to_numpy(dtype=float)

    def parts(self, labels: Floats) -> dict[str | None, tuple["TargetKind", Floats]]:
        """The targets that get a model each, by the class that they stand for. Most kinds are one part."""
        return {None: (self, labels)}

    def joined(self, parts: Sequence[Predictions]) -> Predictions:
        """The predictions that those of its parts add up to."""
        return parts[0]

    def predictions_in(self, table: pd.DataFrame, chance: pd.DataFrame | None) -> Predictions:
        """The inverse of `columns`. `chance` has that baseline's scores for the same rows, as their base."""
        base = None if chance is None else self.scores_in(chance)
        return Predictions(self.scores_in(table), self.as_learned(table["predicted"]), base)

    @abstractmethod
    def weighted_metrics(self, labels: Floats, given: Predictions, weights: Floats) -> dict[str, Floats]:
        """Every metric, once per row of `weights`. A metric is NaN where it is undefined."""

    def metrics(self, labels: Floats, given: Predictions) -> dict[str, float]:
        values = self.weighted_metrics(labels, given, np.ones((1, len(labels))))
        return {name: float(value[0]) for name, value in values.items()}

    def published_metrics(
        self, labels: Floats, given: Predictions, fold: Ints, seed: int
    ) -> dict[str, float]:
        """Figures that follow a paper's protocol. They have no interval."""
        return {}

    @abstractmethod
    def losses(self, labels: Floats, scores: Floats) -> Floats:
        """Each row's loss, by which the search judges a trial."""

    @abstractmethod
    def best_guess(self, labels: Floats) -> float:
        """The label that is predicted from these training labels alone."""

    def chance(self, labels: Floats, count: int) -> Predictions:
        base = np.full(count, labels.mean())
        return Predictions(base, np.full(count, self.best_guess(labels)), base)

    def ranking(self, given: Predictions) -> Floats:
        """What ranks rows of different folds: their scores, less their base where that could matter.

        The more positive a fold's test rows are, the less so are its training rows, and the lower its base.
        Weak scores would so rank below chance. Clear ones are left as they are, for anyone to check.
        """
        if given.base is None:
            return given.scores
        linear, base = self.calibration.link(given.scores), self.calibration.link(given.base)
        # Rounding errors must not break ties, and they grow with the target's unit.
        size = np.abs(linear).max(initial=0) or 1.0
        evidence = size * ((linear - base) / size).round(12)
        return evidence if base.std() > _NEGLIGIBLE_DRIFT * evidence.std() and np.ptp(base) else given.scores


KINDS: dict[str, TargetKind] = {}


def kind_named(name: str, classes: Sequence[str] = ()) -> TargetKind:
    if name not in KINDS:
        raise InputError(f"Unknown kind of target '{name}'. Use one of: {', '.join(KINDS)}.")
    return replace(KINDS[name], classes=tuple(classes))


def kind_suiting(values: Sequence[float]) -> TargetKind:
    return min((kind for kind in KINDS.values() if kind.suits(values)), key=lambda kind: kind.precedence)
