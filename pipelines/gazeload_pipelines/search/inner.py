"""Cross-validating configurations within one training set, and fitting the chosen ones on all of it."""

import warnings
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning

from gazeload_base.arrays import Floats, Ints, derive_seed
from gazeload_pipelines.data.dataset import PLACE_COLUMN, Cells, Dataset
from gazeload_pipelines.data.identities import FAMILY, distinct_units, identities, new_units
from gazeload_pipelines.data.schemes import Fold, Scheme
from gazeload_pipelines.families.family import Configuration, RowGroups
from gazeload_pipelines.models.averaging import AveragingEnsemble, CalibratedModel, History, pipeline_of
from gazeload_pipelines.models.encoding import TableEncoder
from gazeload_pipelines.models.estimators import constant_estimator, output_of
from gazeload_pipelines.models.selection import MostCorrelated
from gazeload_pipelines.models.sequence.estimators import random_halves
from gazeload_pipelines.targets.calibration import Calibration
from gazeload_pipelines.targets.target_kind import BALANCED

_INNER_GROUPS = 3
_STOPPING_GROUPS = 4
# Trials are judged on at most so many rows. The chosen ones are then fitted on all.
_MOST_ROWS = 10_000
# To judge a trial by, this many rows are enough, if this many of them have another label than the commonest.
_ENOUGH_ROWS, _ENOUGH_OTHERS = 150, 30


def inner_folds(keys: pd.DataFrame, scheme: type[Scheme], seed: int, most: int = _INNER_GROUPS) -> list[Fold]:
    """Split the rows under the outer scheme. There are no folds where they can't be split again."""
    count = min(most, *scheme.units(keys).nunique())
    folds = scheme(count, random_state=seed).folds(keys) if count > 1 else []
    return [fold for fold in folds if len(fold.train)]


def judging_folds(data: Dataset, scheme: type[Scheme], seed: int) -> list[Fold]:
    """Make the folds on which trials are judged. Those of a large training set keep a part of their rows."""
    is_kept = np.random.default_rng(seed).permutation(len(data)) < _MOST_ROWS
    folds = []
    for fold in inner_folds(data.stratified_keys, scheme, seed):
        train, test = fold.train[is_kept[fold.train]], fold.test[is_kept[fold.test]]
        if len(train) and len(test):
            folds.append(Fold(train, test, fold.held_out))
    return _enough_rounds(folds, data, scheme)


def stopping_splits(keys: pd.DataFrame, scheme: type[Scheme], seed: int) -> list[Fold]:
    """Hold out groups for early stopping, the largest first. Rows of a single group can only be halved."""
    folds = sorted(inner_folds(keys, scheme, seed, _STOPPING_GROUPS), key=lambda fold: -len(fold.test))
    return folds[:_STOPPING_GROUPS] or [random_halves(len(keys), seed)]


def _enough_rounds(folds: list[Fold], data: Dataset, scheme: type[Scheme]) -> list[Fold]:
    """Take the folds in rounds that each test every unit once, until enough rows are tested.

    Where readers and tasks are both new, three of the nine folds make a round. Any other scheme has one.
    """
    units = [pd.factorize(column)[0] for _, column in scheme.units(data.keys).items()]
    left, kept = list(range(len(folds))), list[int]()
    while left:
        tested = np.empty(0, dtype=int)
        for number in list(left):
            rows = folds[number].test
            if not any(np.isin(codes[rows], codes[tested]).any() for codes in units):
                tested = np.concatenate([tested, rows])
                left.remove(number)
                kept.append(number)
        labels = data.labels[np.concatenate([folds[number].test for number in kept])]
        _, counts = np.unique(labels, return_counts=True)
        if len(labels) >= _ENOUGH_ROWS and len(labels) - counts.max() >= _ENOUGH_OTHERS:
            break
    return [folds[number] for number in sorted(kept)]


@dataclass(frozen=True)
class CrossValidated:
    """A configuration's scores for the inner held-out rows, and the calibration that gave them."""

    configuration: Configuration
    calibration: Calibration
    scores: Floats


@dataclass(frozen=True)
class _Encoded:
    """One fold under one fitted encoder. All trials share it, and the rankings of its columns."""

    encoder: TableEncoder
    train: Cells | pd.DataFrame
    test: Cells
    selectors: dict[object, MostCorrelated] = field(default_factory=dict)

    def fit_selector(self, selector: MostCorrelated | None, labels: Floats) -> MostCorrelated | None:
        """Return the fitted selector, or None where it would change nothing."""
        # A selector also takes away the names, which scikit-learn refuses where some columns share one.
        has_names = isinstance(self.train, pd.DataFrame)
        if selector is None or (selector.k >= self.train.shape[1] and not has_names):
            return None
        key = type(selector), selector.pairs
        if key not in self.selectors:
            self.selectors[key] = selector.fit(self.train, labels)
        return copy(self.selectors[key]).set_params(k=selector.k)


class InnerValidation:
    """All that is learned from a training set goes through here. It never holds a test row."""

    def __init__(self, data: Dataset, scheme: type[Scheme], seed: int) -> None:
        self.scheme = scheme
        self.seed = seed
        self.folds = judging_folds(data, scheme, seed)
        self.rows: Ints = np.concatenate([fold.test for fold in self.folds] or [np.empty(0, dtype=int)])
        self.labels = data.labels[self.rows]
        self.units = scheme.units(data.keys).iloc[self.rows]
        self._held_out = identities(data.keys)[new_units(scheme.held_out)]
        self._take_features(data)

    def with_features(self, data: Dataset) -> Self:
        """Keep the folds, for the same rows and labels with other features."""
        other = copy(self)
        other._take_features(data)
        return other

    def cross_validate(
        self, configuration: Configuration, after_fold: Callable[[int, Floats], None] | None = None
    ) -> CrossValidated:
        """Fit a configuration on each inner fold, and calibrate its held-out outputs.

        `after_fold` gets the scores so far after every fold but the last, and may raise to stop early.
        """
        outputs, histories = [], []
        for step, fold in enumerate(self.folds):
            model, test = self._fit(configuration, step, fold)
            output = output_of(model.estimator, test)
            outputs.append(output if configuration.balances_classes else self._at_overall_level(output, fold))
            histories.append(self._history_of(model, fold))
            if after_fold and step < len(self.folds) - 1:
                after_fold(step, self._calibrate(configuration, outputs, histories).scores)
        return self._calibrate(configuration, outputs, histories)

    def refit(self, chosen: Sequence[CrossValidated], weights: Sequence[float]) -> AveragingEnsemble:
        """Fit the chosen configurations on the whole training set, and average them."""
        self._encoded.clear()
        models = [
            replace(self._fit_on_all(result.configuration), calibration=result.calibration, weight=weight)
            for result, weight in zip(chosen, weights, strict=True)
        ]
        scores = np.average([result.scores for result in chosen], axis=0, weights=weights)
        kind = self.data.kind
        return AveragingEnsemble(models, kind.decision.fit(scores, self.labels, kind.threshold))

    def fit(self, *configurations: Configuration, weights: Sequence[float] = ()) -> AveragingEnsemble:
        """Average given configurations. A family with its own decision keeps that if it is alone."""
        decision = configurations[0].family.own_decision
        is_plain = PLACE_COLUMN not in self.data.features and self.data.kind.threshold == BALANCED
        if decision and len(configurations) == 1 and is_plain:
            return AveragingEnsemble([self._fit_on_all(configurations[0])], decision)
        results = [self.cross_validate(configuration) for configuration in configurations]
        return self.refit(results, weights or [1.0] * len(results))

    def _take_features(self, data: Dataset) -> None:
        self.data = data
        known = data.features[list(data.history_columns)]
        distinct = distinct_units(pd.concat([known, self._held_out], axis=1))
        self._new_units = [
            pd.factorize(self._held_out[name])[0] for name in distinct if name in self._held_out
        ]
        self._encoded: dict[object, _Encoded] = {}

    def _fit_on_all(self, configuration: Configuration) -> CalibratedModel:
        all_rows = Fold(np.arange(len(self.data)), np.arange(0), "")
        return self._fit(configuration, len(self.folds), all_rows)[0]

    def _fit(self, configuration: Configuration, step: int, fold: Fold) -> tuple[CalibratedModel, Cells]:
        """Fit a pipeline's steps on the fold's training rows. Also return the estimator's test matrix."""
        family = configuration.family
        seed = derive_seed(self.seed, step)
        labels = self.data.labels[fold.train]
        is_classifier = self.data.kind.estimator_type == "classifier"
        encoded = self._encode(family.encoder(self.data), step, fold)
        history = History.fit(self.data.take(fold.train)) if PLACE_COLUMN in self.data.features else None
        if not (encoded.train.shape[1] and np.ptp(labels)):
            constant = constant_estimator(labels.mean(), is_classifier)
            return CalibratedModel(pipeline_of(encoded.encoder, None, constant), history), encoded.test

        selector = encoded.fit_selector(family.selector(configuration), labels)
        train, test = encoded.train, encoded.test
        if selector:
            train, test = np.asarray(train)[:, selector.columns_], test[:, selector.columns_]
        estimator = family.build(configuration, self.data, train.shape, seed)
        fit_params = family.fit_params(self._row_groups(step, fold, seed))
        # With routing on, which a user may have chosen, scikit-learn refuses weights for a pipeline's step.
        routing_off = config_context(enable_metadata_routing=False)
        with routing_off, warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            # The matrix is shared, and a user's estimator may work in place.
            estimator.fit(copy(train), labels.astype(int) if is_classifier else labels, **fit_params)
        return CalibratedModel(pipeline_of(encoded.encoder, selector, estimator), history), test.copy()

    def _encode(self, encoder: TableEncoder, step: int, fold: Fold) -> _Encoded:
        key = step, type(encoder), *encoder.get_params().values()
        if key not in self._encoded:
            train = encoder.fit_transform(self.data.take(fold.train).features)
            test = encoder.transform(self.data.features.iloc[fold.test]) if len(fold.test) else train[:0]
            self._encoded[key] = _Encoded(encoder, train, np.asarray(test))
        return self._encoded[key]

    def _row_groups(self, step: int, fold: Fold, seed: int) -> RowGroups:
        def splits() -> list[Fold]:
            # One split is enough to judge a trial by. The model that is kept learns from each of them.
            found = stopping_splits(self.data.keys.iloc[fold.train], self.scheme, seed)
            return found if step == len(self.folds) else found[:1]

        return RowGroups(
            splits, [codes[fold.train] for codes in self._new_units], FAMILY in self.scheme.held_out
        )

    def _at_overall_level(self, output: Floats, fold: Fold) -> Floats:
        """Shift outputs from the fold's mean training label to that of all rows.

        The former falls as that of the fold's test rows rises, and would pass for a bad model.
        """
        curve, labels = self.data.kind.calibration, self.data.labels
        shift = curve.link(labels.mean()) - curve.link(labels[fold.train].mean())
        return curve.response(curve.link(output) + shift)

    def _history_of(self, model: CalibratedModel, fold: Fold) -> Floats:
        if model.history is None:
            return np.zeros(len(fold.test))
        return model.history.of(self.data.features.iloc[fold.test])

    def _calibrate(
        self, configuration: Configuration, outputs: list[Floats], histories: list[Floats]
    ) -> CrossValidated:
        output, history = np.concatenate(outputs), np.concatenate(histories)
        calibration = self.data.kind.calibration.fit(output, history, self.labels[: len(output)])
        return CrossValidated(configuration, calibration, calibration.apply(output, history))
