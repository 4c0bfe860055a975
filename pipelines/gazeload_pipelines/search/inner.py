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

from gazeload_base.arrays import Cells, Floats, Ints, derive_seed
from gazeload_pipelines.data.dataset import PLACE_COLUMN, Dataset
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
# So many tested rows are enough to judge a trial by, if so many of them lack the commonest label.
_ENOUGH_ROWS = 150
_ENOUGH_MINORITY_ROWS = 30

# Gets the number of an inner fold, and the held-out scores up to and with that fold.
AfterFold = Callable[[int, Floats], None]


@dataclass(frozen=True)
class CrossValidated:
    """A configuration's scores for the inner held-out rows, and the calibration that gave them."""

    configuration: Configuration
    calibration: Calibration
    scores: Floats


class InnerValidation:
    """The inner folds of one training set, on which configurations are judged, calibrated and fitted.

    All that is learned from a training set goes through here. It never holds a test row.

    Attributes:
        folds: The inner folds.
        rows: The positions of the rows that they hold out, fold after fold. Scores come in this order.
        labels: The labels of those rows.
        units: The participants or task families of those rows.
    """

    def __init__(self, data: Dataset, scheme: type[Scheme], seed: int) -> None:
        self.scheme = scheme
        self.seed = seed
        self.folds = _judging_folds(data, scheme, seed)
        self.rows = _tested_rows(self.folds)
        self.labels = data.labels[self.rows]
        self.units = scheme.units(data.keys).iloc[self.rows]
        self._held_out_identities = identities(data.keys)[new_units(scheme.held_out)]
        self._set_data(data)

    def with_features(self, data: Dataset) -> Self:
        """Make a copy with the same folds, for the same rows and labels with other features."""
        other = copy(self)
        other._set_data(data)
        return other

    def cross_validate(
        self, configuration: Configuration, after_fold: AfterFold | None = None
    ) -> CrossValidated:
        """Fit a configuration on each inner fold, and calibrate its held-out outputs.

        `after_fold` is called after every fold but the last, and may raise to stop early.
        """
        outputs, histories = [], []
        for number, fold in enumerate(self.folds):
            model, test_matrix = self._fit_fold(configuration, number, fold)
            output = output_of(model.estimator, test_matrix)
            if not configuration.balances_classes:
                output = self._shift_to_overall_mean(output, fold)
            outputs.append(output)
            histories.append(self._test_history(model, fold))
            if after_fold and number < len(self.folds) - 1:
                so_far = self._calibrate(configuration, outputs, histories)
                after_fold(number, so_far.scores)
        return self._calibrate(configuration, outputs, histories)

    def refit(self, results: Sequence[CrossValidated]) -> list[CalibratedModel]:
        """Fit these configurations on the whole training set, each with its inner folds' calibration."""
        # The inner folds' matrices are no longer needed, and may be large.
        self._encoded_folds.clear()
        return [
            replace(self._fit_on_all(result.configuration), calibration=result.calibration)
            for result in results
        ]

    def average(
        self, models: Sequence[CalibratedModel], results: Sequence[CrossValidated], weights: Sequence[float]
    ) -> AveragingEnsemble:
        """Average refitted models. The decision comes from the inner held-out scores in their `results`."""
        weighted = [replace(model, weight=weight) for model, weight in zip(models, weights, strict=True)]
        scores = np.average([result.scores for result in results], axis=0, weights=weights)
        kind = self.data.kind
        decision = kind.decision.fit(scores, self.labels, kind.threshold)
        return AveragingEnsemble(weighted, decision)

    def fit(self, *configurations: Configuration, weights: Sequence[float] = ()) -> AveragingEnsemble:
        """Cross-validate, fit and average these configurations, without any search.

        A family with its own decision keeps that if it is alone, unless history or a threshold is asked for.
        """
        decision = configurations[0].family.own_decision
        needs_calibration = PLACE_COLUMN in self.data.features or self.data.kind.threshold != BALANCED
        if decision and len(configurations) == 1 and not needs_calibration:
            return AveragingEnsemble([self._fit_on_all(configurations[0])], decision)
        results = [self.cross_validate(configuration) for configuration in configurations]
        return self.average(self.refit(results), results, weights or [1.0] * len(results))

    def _set_data(self, data: Dataset) -> None:
        """Take these features, and number the units that are new under the scheme."""
        self.data = data
        self._encoded_folds: dict[object, _EncodedFold] = {}
        # A unit is left out if it groups the rows as a history column or an earlier unit does.
        history = data.features[list(data.history_columns)]
        held_out = self._held_out_identities
        distinct = distinct_units(pd.concat([history, held_out], axis=1))
        self._new_units = [pd.factorize(held_out[name])[0] for name in distinct if name in held_out]

    def _fit_on_all(self, configuration: Configuration) -> CalibratedModel:
        """Fit on the whole training set, which counts as the fold after the last."""
        all_rows = Fold(train=np.arange(len(self.data)), test=np.arange(0), held_out="")
        model, _ = self._fit_fold(configuration, len(self.folds), all_rows)
        return model

    def _fit_fold(
        self, configuration: Configuration, number: int, fold: Fold
    ) -> tuple[CalibratedModel, Cells]:
        """Fit a configuration's encoder, selector and estimator on a fold's training rows.

        The steps are fitted one by one, and not as a pipeline, so that all trials can share the first two.

        Returns:
            The model, which has no calibration yet, and the fold's test rows as its estimator takes them.
        """
        family = configuration.family
        seed = derive_seed(self.seed, number)
        labels = self.data.labels[fold.train]
        is_classifier = self.data.kind.estimator_type == "classifier"
        encoded = self._encode(family.encoder(self.data), number, fold)
        history = None
        if PLACE_COLUMN in self.data.features:
            history = History.fit(self.data.take(fold.train))

        has_nothing_to_learn = encoded.train.shape[1] == 0 or np.ptp(labels) == 0
        if has_nothing_to_learn:
            constant = constant_estimator(labels.mean(), is_classifier)
            return CalibratedModel(pipeline_of(encoded.encoder, None, constant), history), encoded.test

        train, test = encoded.train, encoded.test
        selector = encoded.fit_selector(family.selector(configuration), labels)
        if selector:
            train = np.asarray(train)[:, selector.columns_]
            test = test[:, selector.columns_]

        estimator = family.build(configuration, self.data, train.shape, seed)
        fit_params = family.fit_params(self._row_groups(number, fold, seed))
        if is_classifier:
            labels = labels.astype(int)
        # With routing on, which a user may have chosen, scikit-learn refuses weights for a pipeline's step.
        routing_off = config_context(enable_metadata_routing=False)
        with routing_off, warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            # The matrices are shared, and a user's estimator may work in place.
            estimator.fit(copy(train), labels, **fit_params)
        return CalibratedModel(pipeline_of(encoded.encoder, selector, estimator), history), test.copy()

    def _encode(self, encoder: TableEncoder, number: int, fold: Fold) -> "_EncodedFold":
        """Fit an encoder on a fold and encode its rows, unless an equal encoder has done so before."""
        key = number, type(encoder), *encoder.get_params().values()
        if key not in self._encoded_folds:
            train = encoder.fit_transform(self.data.take(fold.train).features)
            test = train[:0]
            if len(fold.test):
                test = encoder.transform(self.data.features.iloc[fold.test])
            self._encoded_folds[key] = _EncodedFold(encoder, train, np.asarray(test))
        return self._encoded_folds[key]

    def _row_groups(self, number: int, fold: Fold, seed: int) -> RowGroups:
        """Describe how a fold's training rows belong together."""

        def make_stopping_splits() -> list[Fold]:
            splits = stopping_splits(self.data.keys.iloc[fold.train], self.scheme, seed)
            # One split is enough to judge a trial by. The model that is kept learns from each of them.
            is_final_fit = number == len(self.folds)
            return splits if is_final_fit else splits[:1]

        return RowGroups(
            stopping_splits=make_stopping_splits,
            new_units=[codes[fold.train] for codes in self._new_units],
            code_is_new=FAMILY in self.scheme.held_out,
        )

    def _shift_to_overall_mean(self, output: Floats, fold: Fold) -> Floats:
        """Shift outputs from the fold's mean training label to the mean label of all rows.

        The former falls as that of the fold's test rows rises, and would pass for a bad model.
        """
        calibration = self.data.kind.calibration
        overall_level = calibration.link(self.data.labels.mean())
        fold_level = calibration.link(self.data.labels[fold.train].mean())
        shift = overall_level - fold_level
        return calibration.response(calibration.link(output) + shift)

    def _test_history(self, model: CalibratedModel, fold: Fold) -> Floats:
        if model.history is None:
            return np.zeros(len(fold.test))
        return model.history.of(self.data.features.iloc[fold.test])

    def _calibrate(
        self, configuration: Configuration, outputs: list[Floats], histories: list[Floats]
    ) -> CrossValidated:
        """Fit a calibration to the held-out outputs of the folds so far, and apply it to them."""
        output = np.concatenate(outputs)
        history = np.concatenate(histories)
        labels = self.labels[: len(output)]
        calibration = self.data.kind.calibration.fit(output, history, labels)
        return CrossValidated(configuration, calibration, calibration.apply(output, history))


@dataclass(frozen=True)
class _EncodedFold:
    """One fold under one fitted encoder. All trials share it, and the rankings of its columns."""

    encoder: TableEncoder
    train: Cells | pd.DataFrame
    test: Cells
    selectors: dict[object, MostCorrelated] = field(default_factory=dict)

    def fit_selector(self, selector: MostCorrelated | None, labels: Floats) -> MostCorrelated | None:
        """Return the fitted selector, or None where it would change nothing."""
        if selector is None:
            return None
        keeps_all = selector.k >= self.train.shape[1]
        # A selector also takes away the names, which scikit-learn refuses where some columns share one.
        has_names = isinstance(self.train, pd.DataFrame)
        if keeps_all and not has_names:
            return None
        key = type(selector), selector.pairs
        if key not in self.selectors:
            self.selectors[key] = selector.fit(self.train, labels)
        return copy(self.selectors[key]).set_params(k=selector.k)


def inner_folds(keys: pd.DataFrame, scheme: type[Scheme], seed: int, most: int = _INNER_GROUPS) -> list[Fold]:
    """Split rows under the outer scheme, into at most `most` groups. Too few units give no folds."""
    groups = min(most, *scheme.units(keys).nunique())
    if groups < 2:
        return []
    folds = scheme(groups, random_state=seed).folds(keys)
    return [fold for fold in folds if len(fold.train)]


def stopping_splits(keys: pd.DataFrame, scheme: type[Scheme], seed: int) -> list[Fold]:
    """Hold out groups for early stopping, the largest first. Rows of a single group can only be halved."""
    folds = inner_folds(keys, scheme, seed, _STOPPING_GROUPS)
    if not folds:
        return [random_halves(len(keys), seed)]
    folds.sort(key=lambda fold: len(fold.test), reverse=True)
    return folds[:_STOPPING_GROUPS]


def _judging_folds(data: Dataset, scheme: type[Scheme], seed: int) -> list[Fold]:
    """Make the folds on which trials are judged. Those of a large training set keep a part of their rows."""
    is_kept = np.random.default_rng(seed).permutation(len(data)) < _MOST_ROWS
    folds = []
    for fold in inner_folds(data.stratified_keys, scheme, seed):
        train = fold.train[is_kept[fold.train]]
        test = fold.test[is_kept[fold.test]]
        if len(train) and len(test):
            folds.append(Fold(train, test, fold.held_out))
    return _enough_rounds(folds, data, scheme)


def _enough_rounds(folds: list[Fold], data: Dataset, scheme: type[Scheme]) -> list[Fold]:
    """Take the folds in rounds that each test every unit once, until enough rows are tested.

    Where readers and tasks are both new, three of the nine folds make a round. Any other scheme has one.
    """
    units = scheme.units(data.keys)
    unit_codes = [pd.factorize(units[column])[0] for column in units]
    remaining = dict(enumerate(folds))
    taken: list[Fold] = []
    while remaining:
        for number in _next_round(remaining, unit_codes):
            del remaining[number]
        taken = [fold for number, fold in enumerate(folds) if number not in remaining]
        if _are_enough(data.labels[_tested_rows(taken)]):
            break
    return taken


def _next_round(folds: dict[int, Fold], unit_codes: list[Ints]) -> list[int]:
    """Pick, by their numbers, each fold whose test rows share no unit with those picked before it."""
    picked = []
    tested = np.empty(0, dtype=int)
    for number, fold in folds.items():
        repeats_a_unit = any(np.isin(codes[fold.test], codes[tested]).any() for codes in unit_codes)
        if not repeats_a_unit:
            picked.append(number)
            tested = np.concatenate([tested, fold.test])
    return picked


def _are_enough(labels: Floats) -> bool:
    _, counts = np.unique(labels, return_counts=True)
    minority_rows = len(labels) - counts.max()
    return bool(len(labels) >= _ENOUGH_ROWS and minority_rows >= _ENOUGH_MINORITY_ROWS)


def _tested_rows(folds: Sequence[Fold]) -> Ints:
    if not folds:
        return np.empty(0, dtype=int)
    return np.concatenate([fold.test for fold in folds])
