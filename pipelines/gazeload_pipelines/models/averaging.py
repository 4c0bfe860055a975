"""A fitted model: the weighted average of calibrated pipelines, and a decision.

The parts nest as `AveragingEnsemble > CalibratedModel > Pipeline`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from gazeload_base.arrays import Cells, Floats, Ints
from gazeload_pipelines.data.dataset import PLACE_COLUMN, READER_COLUMN, Dataset
from gazeload_pipelines.models.encoding import TableEncoder
from gazeload_pipelines.models.estimators import output_of
from gazeload_pipelines.models.selection import MostCorrelated
from gazeload_pipelines.models.sequence.estimators import NETWORK_LIBRARIES, NetworkEstimator
from gazeload_pipelines.targets.calibration import Calibration
from gazeload_pipelines.targets.metrics import Predictions, as_shares_of_one
from gazeload_pipelines.targets.target_kind import Decision, TargetKind

# Every place or reader starts with this many imaginary rows that have the average label.
_PRIOR_ROWS = 1.0


@dataclass(frozen=True)
class AveragingEnsemble:
    """The weighted average of some `models`, and the `decision` that turns its scores into labels.

    A nominal target has an average for each class, and its `models` are listed class by class.
    """

    models: list["CalibratedModel"]
    decision: Decision

    @classmethod
    def join(cls, parts: Sequence["AveragingEnsemble"], kind: TargetKind) -> "AveragingEnsemble":
        """Make the ensemble of a target from those of its classes, or from its only one."""
        if len(parts) == 1:
            return parts[0]
        models = _number_classes([part.models for part in parts])
        return cls(models, kind.decision())

    @property
    def by_class(self) -> list[list["CalibratedModel"]]:
        """The models of each class. A target that is not nominal has one such list."""
        models_of_class: dict[int | None, list[CalibratedModel]] = {}
        for model in self.models:
            models_of_class.setdefault(model.of_class, []).append(model)
        return list(models_of_class.values())

    @property
    def libraries(self) -> tuple[str, ...]:
        """The packages that it needs beyond gazeload's own."""
        if any(isinstance(model.estimator, NetworkEstimator) for model in self.models):
            return NETWORK_LIBRARIES
        return ()

    def predict(self, features: pd.DataFrame, base: Floats | None = None) -> Predictions:
        """Score the rows, and decide on their labels.

        `base` is the score that chance gives these rows. Only calibrated scores start from it.
        """
        scores = self.score(features)
        if self.models[0].calibration is None:
            base = None
        return Predictions(scores, self.decision.apply(scores), base)

    def score(self, features: pd.DataFrame) -> Floats:
        """Score the rows. The result has the shape (rows,), or (rows, classes) for a nominal target."""
        model_scores = [model.score(model.encode(features)) for model in self.models]
        return self.average(model_scores)

    def average(self, model_scores: Sequence[Floats]) -> Floats:
        """Average an array of scores for each model. Any classes go along a new last axis."""
        remaining = iter(model_scores)
        class_means = []
        for models in self.by_class:
            scores = list(islice(remaining, len(models)))
            weights = [model.weight for model in models]
            class_means.append(np.average(scores, axis=0, weights=weights))
        if len(class_means) == 1:
            return class_means[0]
        return as_shares_of_one(class_means)

    def average_reported(self, variant_scores: Sequence[Floats], row_scores: Floats) -> Floats:
        """Average the models' scores for variants of some rows, each of the shape (rows, variants).

        Of several classes, take the one that is highest in `row_scores`, as that is what a row reports.
        """
        means = self.average(variant_scores)
        if row_scores.ndim == 1:
            return means
        predicted_class = row_scores.argmax(axis=1)
        return means[np.arange(len(row_scores)), :, predicted_class]

    def reorder_classes(self, order: Ints) -> "AveragingEnsemble":
        """Make a copy whose classes are those at these positions."""
        reordered = [self.by_class[position] for position in order]
        return replace(self, models=_number_classes(reordered))


def _number_classes(by_class: Sequence[Sequence["CalibratedModel"]]) -> list["CalibratedModel"]:
    """Join the classes' models into one list, and give each the position of its class."""
    return [replace(model, of_class=number) for number, models in enumerate(by_class) for model in models]


@dataclass(frozen=True)
class CalibratedModel:
    """A fitted pipeline, and the calibration that maps its output to a score.

    History bypasses the pipeline, which would overfit it, and joins its output in the calibration. For a
    nominal target, `of_class` is the position of the class that this model scores.
    """

    pipeline: Pipeline
    history: "History | None" = None
    calibration: Calibration | None = None
    weight: float = 1.0
    of_class: int | None = None

    @property
    def encoder(self) -> TableEncoder:
        return self.pipeline["encode"]

    @property
    def selector(self) -> MostCorrelated | None:
        return self.pipeline.named_steps.get("select")

    @property
    def estimator(self) -> Any:
        return self.pipeline["learn"]

    @cached_property
    def selected(self) -> Ints:
        """The positions of the encoder's columns that reach the estimator."""
        if self.selector:
            return self.selector.columns_
        return np.arange(len(self.encoder.sources))

    @cached_property
    def sources(self) -> list[str]:
        """The feature behind each column that `encode` makes."""
        encoder_sources = self.encoder.sources
        sources = [encoder_sources[column] for column in self.selected]
        if self.history:
            sources.append(PLACE_COLUMN)
        return sources

    def encode(self, features: pd.DataFrame) -> Cells:
        """Make the estimator's columns, and a last column for any history.

        This is a step apart from `score`, because explanations score many mixtures of the same encoded rows.
        """
        matrix = np.asarray(self.encoder.transform(features))
        matrix = matrix.take(self.selected, axis=1)
        if self.history:
            return np.column_stack([matrix, self.history.of(features)])
        return matrix

    def score(self, encoded: Cells) -> Floats:
        """Score rows that `encode` has made."""
        outputs, history = self.outputs(encoded)
        if self.calibration is None:
            return outputs
        return self.calibration.apply(outputs, history)

    def outputs(self, encoded: Cells) -> tuple[Floats, Floats]:
        """Compute the calibration's inputs: the estimator's output, and the history or else 0."""
        if self.history:
            return output_of(self.estimator, encoded[:, :-1]), encoded[:, -1].astype(float)
        return output_of(self.estimator, encoded), np.zeros(len(encoded))


def pipeline_of(encoder: TableEncoder, selector: MostCorrelated | None, estimator: Any) -> Pipeline:
    """Join the steps under the names that every model has."""
    steps = {"encode": encoder, "select": selector, "learn": estimator}
    return Pipeline([(name, step) for name, step in steps.items() if step is not None])


@dataclass(frozen=True)
class History:
    """A target encoding of the places in the code, and of the readers.

    `leads` has each place's lead over the average training label, and `readers` each reader's. They are in
    log-odds, or in the label's own unit.
    """

    leads: dict[str, float]
    readers: dict[str, float] | None = None

    @classmethod
    def fit(cls, data: Dataset) -> "History | None":
        """Learn the leads. Return None unless the data name each row's place in the code."""
        if PLACE_COLUMN not in data.features:
            return None
        return cls(_smoothed_leads(data, PLACE_COLUMN), _smoothed_leads(data, READER_COLUMN))

    def of(self, features: pd.DataFrame) -> Floats:
        """Add up the leads of each row's place and reader. One that was not in training adds 0."""
        leads = np.array([self.leads.get(place, 0.0) for place in features[PLACE_COLUMN]])
        if self.readers:
            leads += [self.readers.get(reader, 0.0) for reader in features[READER_COLUMN]]
        return leads


def _smoothed_leads(data: Dataset, column: str) -> dict[str, float]:
    """Compute how far the mean label of each value in the column lies above the average label."""
    if column not in data.features or np.ptp(data.labels) == 0:
        return {}
    average = data.labels.mean()
    codes, names = pd.factorize(data.features[column].to_numpy(), sort=True)
    totals = np.bincount(codes, data.labels) + _PRIOR_ROWS * average
    counts = np.bincount(codes) + _PRIOR_ROWS
    link = data.kind.calibration.link
    leads = link(totals / counts) - link(average)
    return dict(zip(names, leads.tolist(), strict=True))
