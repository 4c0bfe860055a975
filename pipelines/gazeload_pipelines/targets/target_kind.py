"""The base class of the kinds of target, and their registry."""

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
KINDS: dict[str, "TargetKind"] = {}
# Folds' base rates that vary by less than this share of the scores' spread move an AUC by under 0.01.
_NEGLIGIBLE_DRIFT = 0.05
_WHOLE_NUMBER = r"-?(0|[1-9][0-9]{0,15})"


def kind_named(name: str, classes: Sequence[str] = ()) -> "TargetKind":
    """Look up a kind of target, and give it these classes."""
    if name not in KINDS:
        raise InputError(f"Unknown kind of target '{name}'. Use one of: {', '.join(KINDS)}.")
    return replace(KINDS[name], classes=tuple(classes))


def kind_suiting(values: Sequence[float]) -> "TargetKind":
    """Choose the kind of a target that has these distinct values."""
    suitable = [kind for kind in KINDS.values() if kind.suits(values)]
    return min(suitable, key=lambda kind: kind.precedence)


@dataclass(frozen=True)
class Decision:
    """A rule that turns scores into predicted labels. This plain one predicts the score itself."""

    @classmethod
    def fit(cls, scores: Floats, labels: Floats, rule: str | float) -> Self:
        """Choose it from a training set's inner held-out scores. `rule` is the kind's `threshold`."""
        return cls()

    def apply(self, scores: Floats) -> Floats:
        """Predict a label for each row's score."""
        return scores


@dataclass(frozen=True)
class TargetKind(ABC):
    """A kind of target, with its labels, metrics, calibration and decision.

    A subclass is registered by being defined in this folder.
    """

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

    # One of `THRESHOLD_RULES`, or a fixed threshold.
    threshold: str | float = BALANCED
    # The names of the labels 1, 2, 3 and so on, where they have any.
    classes: tuple[str, ...] = ()

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            KINDS[cls.name] = cls()

    # Labels

    @abstractmethod
    def suits(self, values: Sequence[float]) -> bool:
        """Tell whether a target with these distinct values is of this kind."""

    def coded(self, labels: pd.Series, target: str) -> pd.Series:
        """Check the labels of the named target, and code them as models learn them."""
        return labels

    def decode_labels(self, labels: Floats) -> np.ndarray:
        """Turn coded labels back into those that the user wrote."""
        if not self.classes:
            return labels.astype(self.label_type)
        names = pd.Series(self.classes)
        if names.str.fullmatch(_WHOLE_NUMBER).all():
            names = names.astype(int)
        return names.to_numpy()[labels.astype(int) - 1]

    def encode_labels(self, cells: pd.Series) -> Floats:
        """Code labels that `decode_labels` has made."""
        if not self.classes:
            return cells.to_numpy(dtype=float)
        return pd.Index(self.classes).get_indexer(cells.astype(str)) + 1.0

    def parts(self, labels: Floats) -> dict[str | None, tuple["TargetKind", Floats]]:
        """Split the target into those that get a model each, by their class. Most kinds are one part."""
        return {None: (self, labels)}

    # Predictions

    @property
    def outputs(self) -> tuple[str, ...]:
        """The classes that have a score each. Most kinds have one score, and so none."""
        return ()

    def joined(self, parts: Sequence[Predictions]) -> Predictions:
        """Join the predictions for the target's `parts`."""
        return parts[0]

    @abstractmethod
    def best_guess(self, labels: Floats) -> float:
        """Choose the label to predict from these training labels alone."""

    def chance(self, labels: Floats, count: int) -> Predictions:
        """Predict `count` rows from these training labels alone."""
        base = np.full(count, labels.mean())
        predicted = np.full(count, self.best_guess(labels))
        return Predictions(scores=base, predicted=predicted, base=base)

    def columns(self, predictions: Predictions) -> dict[str, np.ndarray]:
        """Turn predictions into the columns of a result."""
        return {"score": predictions.scores, "predicted": self.decode_labels(predictions.predicted)}

    def scores_in(self, table: pd.DataFrame) -> Floats:
        """Read the scores that `columns` has put into a table."""
        return table["score"].to_numpy(dtype=float)

    def predictions_in(self, table: pd.DataFrame, chance: pd.DataFrame | None) -> Predictions:
        """Read predictions from a table. Their base is the chance baseline's scores for the same rows."""
        base = None if chance is None else self.scores_in(chance)
        return Predictions(self.scores_in(table), self.encode_labels(table["predicted"]), base)

    # Metrics

    @abstractmethod
    def losses(self, labels: Floats, scores: Floats) -> Floats:
        """Compute each row's loss, by which the search judges a trial."""

    @abstractmethod
    def weighted_metrics(
        self, labels: Floats, predictions: Predictions, weights: Floats
    ) -> dict[str, Floats]:
        """Compute every metric for each resample, or NaN where it is undefined.

        `weights` has the shape (resamples, rows), and each metric (resamples,).
        """

    def metrics(self, labels: Floats, predictions: Predictions) -> dict[str, float]:
        """Compute every metric, with all rows weighted alike."""
        metrics = self.weighted_metrics(labels, predictions, np.ones((1, len(labels))))
        return {name: float(values[0]) for name, values in metrics.items()}

    def published_metrics(
        self, labels: Floats, predictions: Predictions, fold: Ints, seed: int
    ) -> dict[str, float]:
        """Compute the figures that follow a paper's protocol. They have no interval."""
        return {}

    def ranking(self, predictions: Predictions) -> Floats:
        """Give the values by which rows of different folds are ranked: their scores, less their base.

        The more positive a fold's test rows are, the less so are its training rows, and the lower its base.
        Weak scores would so rank below chance. Clear ones are left as they are, for anyone to check.
        """
        if predictions.base is None:
            return predictions.scores
        linear_scores = self.calibration.link(predictions.scores)
        linear_base = self.calibration.link(predictions.base)
        # Rounding errors must not break ties, and they grow with the target's unit.
        size = np.abs(linear_scores).max(initial=0) or 1.0
        evidence = size * ((linear_scores - linear_base) / size).round(12)
        base_matters = linear_base.std() > _NEGLIGIBLE_DRIFT * evidence.std() and np.ptp(linear_base)
        return evidence if base_matters else predictions.scores
