"""Targets with classes in no order. Each class gets a binary model against all the others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gazeload_base.arrays import Floats, ratio
from gazeload_base.errors import InputError
from gazeload_base.wording import some
from gazeload_pipelines.targets.binary import Binary, PlattScaling
from gazeload_pipelines.targets.metrics import (
    Predictions,
    as_shares_of_one,
    decision_metrics,
    ranking_metrics,
)
from gazeload_pipelines.targets.target_kind import Decision, TargetKind

CLASS_SCORE = "score__"
_MOST_CLASSES = 12
_FEWEST_ROWS = 3


@dataclass(frozen=True)
class LikeliestClass(Decision):
    """The decision for the class with the highest score."""

    def apply(self, scores: Floats) -> Floats:
        return scores.argmax(axis=1) + 1.0


class Nominal(TargetKind):
    """A target whose labels 1, 2, 3 and so on stand for its `classes`.

    Its scores have the shape (rows, classes), and add up to 1 in each row.
    """

    name = "nominal"
    precedence = 3
    estimator_type = "classifier"
    label_type = int
    calibration = PlattScaling
    decision = LikeliestClass
    primary_metric = "auc"
    verdict_metric = "auc"
    loss_title = "log loss"
    brief_metrics = ("accuracy",)
    figures = ("confusion",)

    def suits(self, values: Sequence[float]) -> bool:
        """Say no, as numbers are taken for names only when the user says so."""
        return False

    def coded(self, labels: pd.Series, target: str) -> pd.Series:
        """Refuse too many classes, and classes with too few rows. The labels are coded already."""
        if len(self.classes) > _MOST_CLASSES:
            raise InputError(
                f"The target '{target}' has {len(self.classes):,} classes, and the limit is {_MOST_CLASSES}: "
                f"{some(map(repr, self.classes))}. Merge some of them."
            )
        counts = {name: int((labels == code).sum()) for code, name in enumerate(self.classes, 1)}
        rare = [f"'{name}' ({count})" for name, count in counts.items() if count < _FEWEST_ROWS]
        if rare:
            raise InputError(
                f"The target '{target}' has classes with fewer than {_FEWEST_ROWS} rows: {some(rare)}. "
                "Correct their spelling, merge them with another class, or leave those cells empty."
            )
        return labels

    def parts(self, labels: Floats) -> dict[str | None, tuple[TargetKind, Floats]]:
        return {name: (Binary(), (labels == code).astype(float)) for code, name in enumerate(self.classes, 1)}

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.classes

    def joined(self, parts: Sequence[Predictions]) -> Predictions:
        """Scale the classes' scores to add up to 1, and predict the likeliest class."""
        scores = as_shares_of_one([part.scores for part in parts])
        class_bases = [part.base for part in parts if part.base is not None]
        base = as_shares_of_one(class_bases) if class_bases else None
        return Predictions(scores, self.decision().apply(scores), base)

    def best_guess(self, labels: Floats) -> float:
        return float(np.bincount(labels.astype(int)).argmax())

    def chance(self, labels: Floats, count: int) -> Predictions:
        parts = self.parts(labels).values()
        return self.joined([kind.chance(class_labels, count) for kind, class_labels in parts])

    def columns(self, predictions: Predictions) -> dict[str, np.ndarray]:
        """Give the predicted class with its score, and then the score of each class."""
        columns = {
            "score": predictions.scores.max(axis=1),
            "predicted": self.decode_labels(predictions.predicted),
        }
        for position, name in enumerate(self.classes):
            columns[CLASS_SCORE + name] = predictions.scores[:, position]
        return columns

    def scores_in(self, table: pd.DataFrame) -> Floats:
        return table[[CLASS_SCORE + name for name in self.classes]].to_numpy(dtype=float)

    def losses(self, labels: Floats, scores: Floats) -> Floats:
        likelihoods = scores[np.arange(len(labels)), labels.astype(int) - 1]
        return -np.log(likelihoods)

    def weighted_metrics(
        self, labels: Floats, predictions: Predictions, weights: Floats
    ) -> dict[str, Floats]:
        """Compute the Brier score, the accuracy, and the macro averages of the classes' metrics."""
        by_class = self.class_metrics(labels, predictions, weights)
        one_hot = labels[:, None] == np.arange(1, len(self.classes) + 1)
        squared_errors = np.square(predictions.scores - one_hot).sum(axis=1)
        total_weights = weights.sum(axis=1)
        return {
            "auc": _macro_average(by_class, "auc"),
            "average_precision": _macro_average(by_class, "average_precision"),
            "brier": ratio(weights @ squared_errors, total_weights),
            "f1": _macro_average(by_class, "f1"),
            "balanced_accuracy": _macro_average(by_class, "recall"),
            "accuracy": ratio(weights @ (labels == predictions.predicted), total_weights),
        }

    def class_metrics(
        self, labels: Floats, predictions: Predictions, weights: Floats
    ) -> list[dict[str, Floats]]:
        """Compute the binary metrics of each class against the others."""
        by_class = []
        for code, class_ranking in enumerate(self.ranking(predictions).T, 1):
            class_labels = (labels == code).astype(float)
            class_predicted = (predictions.predicted == code).astype(float)
            metrics = ranking_metrics(class_labels, class_ranking, weights)
            # A class that a resample lacks has no figures there, and so no say in an average.
            is_present = weights @ class_labels > 0
            for name, values in decision_metrics(class_labels, class_predicted, weights).items():
                metrics[name] = np.where(is_present, values, np.nan)
            by_class.append(metrics)
        return by_class

    def ranking(self, predictions: Predictions) -> Floats:
        """Rank each class's scores as those of a binary target."""
        if predictions.base is None:
            return predictions.scores
        rankings = []
        for scores, base in zip(predictions.scores.T, predictions.base.T, strict=True):
            rankings.append(Binary().ranking(Predictions(scores, predictions.predicted, base)))
        return np.column_stack(rankings)


def _macro_average(by_class: list[dict[str, Floats]], name: str) -> Floats:
    """Average one metric over the classes for which it is defined."""
    return pd.DataFrame([metrics[name] for metrics in by_class]).mean().to_numpy()
