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
_MOST_CLASSES, _FEWEST_ROWS = 12, 3


@dataclass(frozen=True)
class LikeliestClass(Decision):
    def apply(self, scores: Floats) -> Floats:
        return scores.argmax(axis=1) + 1.0


class Nominal(TargetKind):
    """Its scores have a column for each class, and add up to 1. A metric is the mean over the classes."""

    name = "nominal"
    precedence = 3
    estimator_type = "classifier"
    label_type = int
    calibration = PlattScaling
    decision = LikeliestClass
    primary_metric = verdict_metric = "auc"
    loss_title = "log loss"
    brief_metrics = ("accuracy",)
    figures = ("confusion",)

    def suits(self, values: Sequence[float]) -> bool:
        """Numbers are taken as names only when the user says so."""
        return False

    def coded(self, labels: pd.Series, target: str) -> pd.Series:
        if len(self.classes) > _MOST_CLASSES:
            raise InputError(
                f"The target '{target}' has {len(self.classes):,} classes, and the limit is {_MOST_CLASSES}: "
                f"{some(map(repr, self.classes))}. Merge some of them."
            )
        counts = {name: int(flags.sum()) for name, (_, flags) in self.parts(labels.to_numpy()).items()}
        if rare := [f"'{name}' ({count})" for name, count in counts.items() if count < _FEWEST_ROWS]:
            raise InputError(
                f"The target '{target}' has classes with fewer than {_FEWEST_ROWS} rows: {some(rare)}. "
                "Correct their spelling, merge them with another class, or leave those cells empty."
            )
        return labels

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.classes

    def columns(self, given: Predictions) -> dict[str, np.ndarray]:
        return {
            "score": given.scores.max(axis=1),
            "predicted": self.as_given(given.predicted),
            **{CLASS_SCORE + name: given.scores[:, at] for at, name in enumerate(self.classes)},
        }

    def scores_in(self, table: pd.DataFrame) -> Floats:
        return table[[CLASS_SCORE + name for name in self.classes]].to_numpy(dtype=float)

    def parts(self, labels: Floats) -> dict[str | None, tuple[TargetKind, Floats]]:
        return {name: (Binary(), (labels == code) * 1.0) for code, name in enumerate(self.classes, 1)}

    def joined(self, parts: Sequence[Predictions]) -> Predictions:
        scores = as_shares_of_one([part.scores for part in parts])
        bases = [part.base for part in parts if part.base is not None]
        return Predictions(scores, self.decision().apply(scores), as_shares_of_one(bases) if bases else None)

    def class_metrics(self, labels: Floats, given: Predictions, weights: Floats) -> list[dict[str, Floats]]:
        """The binary metrics of each class against the others."""
        ranking, found = self.ranking(given), []
        for at, (_, flags) in enumerate(self.parts(labels).values()):
            decided = decision_metrics(flags, (given.predicted == at + 1) * 1.0, weights)
            # A class that these rows lack has no figures, and so no say in a mean.
            known = {name: np.where(weights @ flags > 0, value, np.nan) for name, value in decided.items()}
            found.append(ranking_metrics(flags, ranking[:, at], weights) | known)
        return found

    def weighted_metrics(self, labels: Floats, given: Predictions, weights: Floats) -> dict[str, Floats]:
        each, total = self.class_metrics(labels, given, weights), weights.sum(axis=1)
        errors = given.scores - (labels[:, None] == np.arange(1, len(self.classes) + 1))

        def mean(name: str) -> Floats:
            return pd.DataFrame([one[name] for one in each]).mean().to_numpy()

        return {
            "auc": mean("auc"),
            "average_precision": mean("average_precision"),
            "brier": ratio(weights @ np.square(errors).sum(axis=1), total),
            "f1": mean("f1"),
            "balanced_accuracy": mean("recall"),
            "accuracy": ratio(weights @ (labels == given.predicted), total),
        }

    def ranking(self, given: Predictions) -> Floats:
        if given.base is None:
            return given.scores
        columns = zip(given.scores.T, given.base.T, strict=True)
        return np.column_stack([Binary().ranking(Predictions(one, one, base)) for one, base in columns])

    def losses(self, labels: Floats, scores: Floats) -> Floats:
        return -np.log(scores[np.arange(len(labels)), labels.astype(int) - 1])

    def chance(self, labels: Floats, count: int) -> Predictions:
        return self.joined([kind.chance(flags, count) for kind, flags in self.parts(labels).values()])

    def best_guess(self, labels: Floats) -> float:
        return float(np.bincount(labels.astype(int)).argmax())
