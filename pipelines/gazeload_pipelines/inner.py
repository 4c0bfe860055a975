"""Judging recipes on inner folds of one training set, and fitting the chosen ones on all of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gazeload_pipelines.arrays import Floats, Ints, derive_seed
from gazeload_pipelines.calibration import Calibration, choose_threshold
from gazeload_pipelines.dataset import PLACE_COLUMN, Dataset
from gazeload_pipelines.encoding import Encoder
from gazeload_pipelines.predictor import Component, Predictor
from gazeload_pipelines.recipe import Recipe
from gazeload_pipelines.schemes import Fold, Scheme

_INNER_GROUPS = 3


@dataclass(frozen=True)
class Attempt:
    """A recipe's calibrated inner held-out scores, and each one's loss: log loss, or squared error."""

    recipe: Recipe
    calibration: Calibration
    scores: Floats
    losses: Floats
    ranks_rows: bool

    @property
    def loss(self) -> float:
        return float(self.losses.mean())


def inner_folds(keys: pd.DataFrame, scheme: type[Scheme], seed: int) -> list[Fold]:
    """Folds of the outer scheme's kind. There are none where the rows can't be split again."""
    count = min(_INNER_GROUPS, *scheme.units(keys).nunique())
    folds = scheme(count, random_state=seed).folds(keys) if count > 1 else []
    return [fold for fold in folds if len(fold.train)]


class InnerValidation:
    """All that is learned from a training set goes through here. It never holds a test row."""

    def __init__(self, data: Dataset, scheme: type[Scheme], seed: int) -> None:
        self.data, self.seed = data, seed
        self.folds = inner_folds(data.keys, scheme, seed)
        self.rows: Ints = np.concatenate([fold.test for fold in self.folds] or [np.empty(0, dtype=int)])
        self.units = scheme.units(data.keys).iloc[self.rows]
        self._encoded: dict[tuple[int, bool], tuple[Encoder, Floats]] = {}

    def attempt(self, recipe: Recipe, after_fold: Callable[[int, float], None] | None = None) -> Attempt:
        """`after_fold` hears the loss so far after every fold but the last, and may raise to stop early."""
        outputs = []
        for step, fold in enumerate(self.folds):
            component, matrix = self._fit(recipe, step, fold.train)
            outputs.append(component.uncalibrated(matrix[fold.test]))
            if after_fold and step < len(self.folds) - 1:
                after_fold(step, self._calibrated(recipe, outputs).loss)
        return self._calibrated(recipe, outputs)

    def finish(self, attempts: Sequence[Attempt]) -> Predictor:
        """The average of these attempts, refitted on the whole training set."""
        parts = [replace(self._fit_on_all(one.recipe), calibration=one.calibration) for one in attempts]
        if self.data.kind == "binary":
            scores = np.mean([one.scores for one in attempts], axis=0)
            return Predictor(parts, threshold=choose_threshold(scores, self.data.labels[self.rows]))
        levels = np.unique(self.data.labels).tolist() if self.data.kind == "ordinal" else None
        return Predictor(parts, levels=levels)

    def fit(self, recipe: Recipe) -> Predictor:
        """One given recipe. The published one keeps its plain majority vote."""
        if recipe.family.published and PLACE_COLUMN not in self.data.features:
            return Predictor([self._fit_on_all(recipe)], threshold=0.5)
        return self.finish([self.attempt(recipe)])

    def _fit_on_all(self, recipe: Recipe) -> Component:
        return self._fit(recipe, len(self.folds), np.arange(len(self.data)))[0]

    def _fit(self, recipe: Recipe, step: int, rows: Ints) -> tuple[Component, Floats]:
        key = step, recipe.family.published
        if key not in self._encoded:
            encoder = Encoder.fit(self.data.take(rows), recipe.family.published)
            self._encoded[key] = encoder, encoder.transform(self.data.features)
        encoder, matrix = self._encoded[key]
        return recipe.fit(encoder, matrix[rows], self.data.labels[rows], derive_seed(self.seed, step)), matrix

    def _calibrated(self, recipe: Recipe, outputs: list[tuple[Floats, Floats]]) -> Attempt:
        raw, history = np.hstack(outputs)
        labels, binary = self.data.labels[self.rows[: len(raw)]], self.data.kind == "binary"
        calibration = Calibration.fit(raw, history, labels, binary)
        scores = calibration.apply(raw, history)
        losses = _log_losses(labels, scores) if binary else np.square(scores - labels)
        ranks_rows = any(np.ptp(output, axis=1).any() for output in outputs)
        return Attempt(recipe, calibration, scores, losses, ranks_rows)


def _log_losses(labels: Floats, scores: Floats) -> Floats:
    return -np.log(np.where(labels == 1, scores, 1 - scores).clip(1e-9))
