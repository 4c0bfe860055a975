"""A fitted model: the weighted mean of calibrated pipelines, and a decision."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from gazeload_base.arrays import Floats, Ints
from gazeload_pipelines.data.dataset import PLACE_COLUMN
from gazeload_pipelines.data.series import Cells
from gazeload_pipelines.models.encoding import TableEncoder
from gazeload_pipelines.models.history import History
from gazeload_pipelines.models.learners.learner import Learner
from gazeload_pipelines.targets.calibration import Calibration
from gazeload_pipelines.targets.metrics import Predictions
from gazeload_pipelines.targets.target_kind import Decision


@dataclass(frozen=True)
class Component:
    """One recipe's fitted pipeline, whose steps are an encoder, perhaps a selector, and a learner.

    History bypasses the pipeline, which would overfit it, and joins its output in the calibration.
    """

    pipeline: Pipeline
    history: History | None = None
    calibration: Calibration | None = None
    weight: float = 1.0

    @property
    def encoder(self) -> TableEncoder:
        return self.pipeline[0]

    @property
    def learner(self) -> Learner:
        return self.pipeline[-1]

    @property
    def selected(self) -> Ints:
        """The encoder's columns that reach the learner."""
        selector = self.pipeline.named_steps.get("select")
        return selector.get_support(indices=True) if selector else np.arange(len(self.encoder.sources))

    @property
    def sources(self) -> list[str]:
        """For each column of what `encoded` gives, the feature that it comes from."""
        return self.encoder.sources + [PLACE_COLUMN] * (self.history is not None)

    def encoded(self, features: pd.DataFrame) -> Cells:
        """The encoder's matrix, and after it any history. Searches and explanations reuse it many times."""
        matrix = self.encoder.transform(features)
        return np.column_stack([matrix, self.history.of(features)]) if self.history else matrix

    def split(self, encoded: Cells) -> tuple[Cells, Floats]:
        """The pipeline's columns, and history."""
        if self.history:
            return encoded[:, :-1], encoded[:, -1].astype(float)
        return encoded, np.zeros(len(encoded))

    def uncalibrated(self, encoded: Cells) -> tuple[Floats, Floats]:
        """The learner's output, and history."""
        matrix, history = self.split(encoded)
        return self.pipeline[1:].score_samples(matrix), history

    def score(self, encoded: Cells) -> Floats:
        raw, history = self.uncalibrated(encoded)
        return self.calibration.apply(raw, history) if self.calibration else raw


@dataclass(frozen=True)
class Predictor:
    components: list[Component]
    decision: Decision

    @property
    def libraries(self) -> list[str]:
        """The packages that it needs beyond gazeload's own."""
        return [name for part in self.components for name in part.learner.libraries]

    def score(self, features: pd.DataFrame) -> Floats:
        return self.average([part.score(part.encoded(features)) for part in self.components])

    def average(self, per_component: Sequence[Floats]) -> Floats:
        return np.average(per_component, axis=0, weights=[part.weight for part in self.components])

    def predict(self, features: pd.DataFrame, base: Floats | None = None) -> Predictions:
        """`base` is what chance gives these rows. Only calibrated scores start from it."""
        scores, is_calibrated = self.score(features), self.components[0].calibration is not None
        return Predictions(scores, self.decision.apply(scores), base if is_calibrated else None)
