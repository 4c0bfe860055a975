"""Judging recipes on inner folds of one training set, and fitting the chosen ones on all of it."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from sklearn import config_context

from gazeload_base.arrays import Floats, Ints, derive_seed
from gazeload_pipelines.data.dataset import PLACE_COLUMN, Dataset
from gazeload_pipelines.data.identities import FAMILY, distinct_units, identities, new_units
from gazeload_pipelines.data.schemes import Fold, Scheme
from gazeload_pipelines.families.recipe import Recipe
from gazeload_pipelines.models.learners.constant import ConstantLearner
from gazeload_pipelines.models.learners.learner import Grouping
from gazeload_pipelines.models.predictor import Component, Predictor
from gazeload_pipelines.search.encoded_fold import EncodedFold, selected
from gazeload_pipelines.targets.calibration import Calibration
from gazeload_pipelines.targets.target_kind import BALANCED

# In standard errors.
CLEAR_LEAD = 2
_INNER_GROUPS = 3
_STOPPING_GROUPS = 4
# Trials are judged on at most so many rows. The chosen ones are then fitted on all.
_MOST_ROWS = 10_000
# To judge a trial by, this many rows are enough, if this many of them have another label than the commonest.
_ENOUGH_ROWS, _ENOUGH_OTHERS = 150, 30


@dataclass(frozen=True)
class Attempt:
    """A recipe's calibrated inner held-out scores, and each one's loss: log loss, or squared error."""

    recipe: Recipe
    calibration: Calibration
    scores: Floats
    losses: Floats

    @property
    def loss(self) -> float:
        return float(self.losses.mean())

    def lead_over(self, other: "Attempt", units: pd.DataFrame) -> float:
        """By how much this attempt's loss is lower than another's.

        In standard errors, taken between participants or families, whose rows are not independent.
        """
        return in_standard_errors(other.losses - self.losses, units)


def in_standard_errors(gains: Floats, units: pd.DataFrame) -> float:
    centred = pd.Series(gains - gains.mean())
    error = max(np.linalg.norm(centred.groupby(units[column].to_numpy()).sum()) for column in units)
    return float(gains.sum() / error) if error else 0.0


def inner_folds(keys: pd.DataFrame, scheme: type[Scheme], seed: int, most: int = _INNER_GROUPS) -> list[Fold]:
    """Folds of the outer scheme's kind. There are none where the rows can't be split again."""
    count = min(most, *scheme.units(keys).nunique())
    folds = scheme(count, random_state=seed).folds(keys) if count > 1 else []
    return [fold for fold in folds if len(fold.train)]


def _judging_folds(data: Dataset, scheme: type[Scheme], seed: int) -> list[Fold]:
    """The inner folds. Those of a large training set keep a random part of their rows."""
    folds, rng = inner_folds(data.stratified_keys, scheme, seed), np.random.default_rng(seed)
    is_kept = rng.permutation(len(data)) < _MOST_ROWS
    kept = [Fold(one.train[is_kept[one.train]], one.test[is_kept[one.test]], one.held_out) for one in folds]
    return [fold for fold in kept if len(fold.train) and len(fold.test)]


def _thinned(folds: list[Fold], data: Dataset, scheme: type[Scheme]) -> list[Fold]:
    """Where readers and tasks are both new, three of the nine folds already test each reader and each task.

    Further such rounds are taken only until enough rows are tested. Any other scheme has one round.
    """
    codes = [pd.factorize(column)[0] for _, column in scheme.units(data.keys).items()]
    left, kept = list(range(len(folds))), list[int]()
    while left:
        tested = np.empty(0, dtype=int)
        for at in list(left):
            if not any(np.isin(one[folds[at].test], one[tested]).any() for one in codes):
                tested = np.r_[tested, folds[at].test]
                left.remove(at)
                kept.append(at)
        counts = np.unique(data.labels[np.concatenate([folds[at].test for at in kept])], return_counts=True)[
            1
        ]
        if counts.sum() >= _ENOUGH_ROWS and counts.sum() - counts.max() >= _ENOUGH_OTHERS:
            break
    return [folds[at] for at in sorted(kept)]


def stopping_splits(keys: pd.DataFrame, scheme: type[Scheme], seed: int) -> list[Fold]:
    """Held-out groups for early stopping, the largest first. Rows of a single group can only be halved."""
    folds = sorted(inner_folds(keys, scheme, seed, _STOPPING_GROUPS), key=lambda fold: -len(fold.test))
    order = np.random.default_rng(seed).permutation(len(keys))
    return folds[:_STOPPING_GROUPS] or [Fold(order[::2], order[1::2], "")]


class InnerValidation:
    """All that is learned from a training set goes through here. It never holds a test row."""

    def __init__(self, data: Dataset, scheme: type[Scheme], seed: int) -> None:
        self.scheme, self.seed = scheme, seed
        self.folds = _thinned(_judging_folds(data, scheme, seed), data, scheme)
        self.rows: Ints = np.concatenate([fold.test for fold in self.folds] or [np.empty(0, dtype=int)])
        self.units = scheme.units(data.keys).iloc[self.rows]
        self._held_out = identities(data.keys)[new_units(scheme.held_out)]
        self._take_features(data)

    def with_features(self, data: Dataset) -> Self:
        """The same folds, for the same rows and labels with other features."""
        other = copy(self)
        other._take_features(data)
        return other

    def _take_features(self, data: Dataset) -> None:
        self.data, known = data, data.features[list(data.history_columns)]
        distinct = distinct_units(pd.concat([known, self._held_out], axis=1))
        self._new_units = [
            pd.factorize(self._held_out[name])[0] for name in distinct if name in self._held_out
        ]
        self._encoded: dict[object, EncodedFold] = {}

    def attempt(self, recipe: Recipe, after_fold: Callable[[int, float], None] | None = None) -> Attempt:
        """Fit a recipe on each inner fold, and calibrate and judge its held-out outputs.

        `after_fold` hears the loss so far after every fold but the last, and may raise to stop early.
        """
        outputs = []
        for step, fold in enumerate(self.folds):
            component, encoded = self._fit(recipe, step, fold)
            raw, history = encoded.held_out(component)
            # A fold's own mean label falls as that of its test rows rises, and would pass for a bad model.
            uninformed, labels = self.data.kind.uninformed_output, self.data.labels
            outputs.append((raw - uninformed(labels[fold.train]) + uninformed(labels), history))
            if after_fold and step < len(self.folds) - 1:
                after_fold(step, self._calibrated(recipe, outputs).loss)
        return self._calibrated(recipe, outputs)

    def judged(self, recipe: Recipe, calibration: Calibration, scores: Floats) -> Attempt:
        losses = self.data.kind.losses(self.data.labels[self.rows[: len(scores)]], scores)
        return Attempt(recipe, calibration, scores, losses)

    def finish(self, attempts: Sequence[Attempt]) -> Predictor:
        """The average of these attempts, refitted on the whole training set."""
        self._encoded.clear()
        parts = [replace(self._fit_on_all(one.recipe), calibration=one.calibration) for one in attempts]
        kind, averaged = self.data.kind, np.mean([one.scores for one in attempts], axis=0)
        return Predictor(parts, kind.decision.fit(averaged, self.data.labels[self.rows], kind.threshold))

    def fit(self, *recipes: Recipe) -> Predictor:
        """The average of given recipes. A family with its own decision keeps that if it is alone."""
        decision = recipes[0].family.own_decision
        keeps_it = PLACE_COLUMN not in self.data.features and self.data.kind.threshold == BALANCED
        if decision and len(recipes) == 1 and keeps_it:
            return Predictor([self._fit_on_all(recipes[0])], decision)
        return self.finish([self.attempt(recipe) for recipe in recipes])

    def _fit_on_all(self, recipe: Recipe) -> Component:
        return self._fit(recipe, len(self.folds), Fold(np.arange(len(self.data)), np.arange(0), ""))[0]

    def _fit(self, recipe: Recipe, step: int, fold: Fold) -> tuple[Component, EncodedFold]:
        """The recipe fitted on the fold's training rows."""
        data, family, rows, seed = self.data, recipe.family, fold.train, derive_seed(self.seed, step)
        encoder = family.encoder(data)
        if (key := (step, type(encoder), encoder.columns, encoder.series)) not in self._encoded:
            self._encoded[key] = EncodedFold(encoder, data, fold)
        encoded = self._encoded[key]
        if not (encoded.train.shape[1] and np.ptp(encoded.labels)):
            constant = ConstantLearner(data.kind.uninformed_output(encoded.labels))
            return Component(encoded.encoder, None, constant, encoded.history), encoded

        def stopping() -> list[Fold]:
            # One split is enough to judge a trial by. The model that is kept learns from each of them.
            splits = stopping_splits(data.keys.iloc[rows], self.scheme, seed)
            return splits if step == len(self.folds) else splits[:1]

        selector = encoded.fitted(family.selector(recipe.choices))
        matrix = selected(encoded.train, selector)
        grouping = Grouping(
            stopping, [codes[rows] for codes in self._new_units], FAMILY in self.scheme.held_out
        )
        learner = family.learner(recipe.choices, encoded.encoder, matrix.shape, seed)
        # With routing on, which a user may have chosen, scikit-learn refuses weights for a pipeline's step.
        with config_context(enable_metadata_routing=False):
            learner.fit(matrix, encoded.labels, grouping)
        return Component(encoded.encoder, selector, learner, encoded.history), encoded

    def _calibrated(self, recipe: Recipe, outputs: list[tuple[Floats, Floats]]) -> Attempt:
        raw, history = np.hstack(outputs)
        calibration = self.data.kind.calibration.fit(raw, history, self.data.labels[self.rows[: len(raw)]])
        return self.judged(recipe, calibration, calibration.apply(raw, history))
