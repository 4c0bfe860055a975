"""A fitted model: the weighted average of calibrated pipelines, and a decision."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from gazeload_base.arrays import Floats, Ints
from gazeload_pipelines.data.dataset import PLACE_COLUMN, READER_COLUMN, Cells, Dataset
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
class History:
    """Each place's and each reader's lead over the average label, in log-odds or in the label's own unit."""

    leads: dict[str, float]
    readers: dict[str, float] | None = None

    @classmethod
    def fit(cls, data: Dataset) -> "History | None":
        """Learn the leads. This gives None unless the data name each row's place in the code."""
        if PLACE_COLUMN not in data.features:
            return None
        return cls(_leads(data, PLACE_COLUMN), _leads(data, READER_COLUMN))

    def of(self, features: pd.DataFrame) -> Floats:
        """0 for code and readers that were not in the training rows."""
        found = np.array([self.leads.get(place, 0.0) for place in features[PLACE_COLUMN]])
        if self.readers:
            found += [self.readers.get(reader, 0.0) for reader in features[READER_COLUMN]]
        return found


def _leads(data: Dataset, column: str) -> dict[str, float]:
    if column not in data.features or np.ptp(data.labels) == 0:
        return {}
    average, link = data.labels.mean(), data.kind.calibration.link
    codes, names = pd.factorize(data.features[column].to_numpy(), sort=True)
    mean = (np.bincount(codes, data.labels) + _PRIOR_ROWS * average) / (np.bincount(codes) + _PRIOR_ROWS)
    return dict(zip(names, (link(mean) - link(average)).tolist(), strict=True))


def pipeline_of(encoder: TableEncoder, selector: MostCorrelated | None, estimator: Any) -> Pipeline:
    """Join the steps under the names that every model has."""
    steps = {"encode": encoder, "select": selector, "learn": estimator}
    return Pipeline([(name, step) for name, step in steps.items() if step is not None])


@dataclass(frozen=True)
class CalibratedModel:
    """A fitted pipeline, and the map from its output to a score.

    History bypasses the pipeline, which would overfit it, and joins its output in the calibration. For a
    nominal target, `of_class` is the position of the class that it scores.
    """

    pipeline: Pipeline
    history: History | None = None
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
        """The encoder's columns that reach the estimator."""
        return self.selector.columns_ if self.selector else np.arange(len(self.encoder.sources))

    @cached_property
    def sources(self) -> list[str]:
        """For each column of what `encode` gives, the feature that it comes from."""
        encoded = self.encoder.sources
        sources = [encoded[column] for column in self.selected]
        if self.history:
            sources.append(PLACE_COLUMN)
        return sources

    def encode(self, features: pd.DataFrame) -> Cells:
        """Make the estimator's columns, and after them any history. Explanations reuse these many times."""
        matrix = np.asarray(self.encoder.transform(features)).take(self.selected, axis=1)
        return np.column_stack([matrix, self.history.of(features)]) if self.history else matrix

    def outputs(self, encoded: Cells) -> tuple[Floats, Floats]:
        """Give the estimator's output and the history, which is 0 without any."""
        if self.history:
            return output_of(self.estimator, encoded[:, :-1]), encoded[:, -1].astype(float)
        return output_of(self.estimator, encoded), np.zeros(len(encoded))

    def score(self, encoded: Cells) -> Floats:
        output, history = self.outputs(encoded)
        return self.calibration.apply(output, history) if self.calibration else output


@dataclass(frozen=True)
class AveragingEnsemble:
    """Averages the `models` of each class by their weights."""

    models: list[CalibratedModel]
    decision: Decision

    @classmethod
    def join(cls, parts: Sequence["AveragingEnsemble"], kind: TargetKind) -> "AveragingEnsemble":
        """Make the model of a target from those of its classes, or from its only one."""
        if len(parts) == 1:
            return parts[0]
        return cls(_number_classes([part.models for part in parts]), kind.decision())

    @property
    def by_class(self) -> list[list[CalibratedModel]]:
        """The models of each class. Any other target has one such list."""
        classes: dict[int | None, list[CalibratedModel]] = {}
        for model in self.models:
            classes.setdefault(model.of_class, []).append(model)
        return list(classes.values())

    @property
    def libraries(self) -> tuple[str, ...]:
        """The packages that it needs beyond gazeload's own."""
        has_network = any(isinstance(model.estimator, NetworkEstimator) for model in self.models)
        return NETWORK_LIBRARIES if has_network else ()

    def reorder_classes(self, order: Ints) -> "AveragingEnsemble":
        return replace(self, models=_number_classes([self.by_class[position] for position in order]))

    def score(self, features: pd.DataFrame) -> Floats:
        return self.average([model.score(model.encode(features)) for model in self.models])

    def average(self, scores: Sequence[Floats]) -> Floats:
        """Average the models' scores. With classes, the result has one for each along a new last axis."""
        remaining = iter(scores)
        means = []
        for models in self.by_class:
            own = [next(remaining) for _ in models]
            means.append(np.average(own, axis=0, weights=[model.weight for model in models]))
        return means[0] if len(means) == 1 else as_shares_of_one(means)

    def average_reported(self, variant_scores: Sequence[Floats], row_scores: Floats) -> Floats:
        """Average the scores of variants of some rows. With classes, take each row's predicted one."""
        means = self.average(variant_scores)
        if row_scores.ndim == 1:
            return means
        return means[np.arange(len(row_scores)), :, row_scores.argmax(axis=1)]

    def predict(self, features: pd.DataFrame, base: Floats | None = None) -> Predictions:
        """Score and decide. `base` is what chance gives these rows, from which calibrated scores start."""
        scores = self.score(features)
        is_calibrated = self.models[0].calibration is not None
        return Predictions(scores, self.decision.apply(scores), base if is_calibrated else None)


def _number_classes(by_class: Sequence[Sequence[CalibratedModel]]) -> list[CalibratedModel]:
    return [replace(model, of_class=number) for number, models in enumerate(by_class) for model in models]
