"""A fitted model: the mean of calibrated components, and a decision."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from gazeload_base.arrays import Floats, Ints
from gazeload_pipelines.data.dataset import PLACE_COLUMN
from gazeload_pipelines.data.series import Cells
from gazeload_pipelines.models.credit import gaps, stretched
from gazeload_pipelines.models.encoding import TableEncoder
from gazeload_pipelines.models.history import History
from gazeload_pipelines.models.learners.learner import Learner
from gazeload_pipelines.models.selection import MostCorrelated
from gazeload_pipelines.targets.calibration import Calibration
from gazeload_pipelines.targets.metrics import Predictions, as_shares_of_one
from gazeload_pipelines.targets.target_kind import Decision, TargetKind


@dataclass(frozen=True)
class Component:
    """One fitted recipe. The learner reads those of the encoder's columns that any selector keeps.

    History bypasses the learner, which would overfit it, and joins its output in the calibration. For a
    nominal target, `of_class` is the position of the class that it scores. A search gives all components one
    `weight`, but a stored model may have others.
    """

    encoder: TableEncoder
    selector: MostCorrelated | None
    learner: Learner
    history: History | None = None
    calibration: Calibration | None = None
    weight: float = 1.0
    of_class: int | None = None

    @cached_property
    def selected(self) -> Ints:
        """The encoder's columns that reach the learner."""
        return self.selector.columns_ if self.selector else np.arange(len(self.encoder.sources))

    @cached_property
    def sources(self) -> list[str]:
        """For each column of what `encoded` gives, the feature that it comes from."""
        sources = self.encoder.sources
        return [sources[at] for at in self.selected] + [PLACE_COLUMN] * (self.history is not None)

    def encoded(self, features: pd.DataFrame) -> Cells:
        """The learner's columns, and after them any history. Explanations reuse this many times."""
        matrix = self.encoder.transform(features).take(self.selected, axis=1)
        return np.column_stack([matrix, self.history.of(features)]) if self.history else matrix

    def split(self, encoded: Cells) -> tuple[Cells, Floats]:
        """The learner's columns, and history."""
        if self.history:
            return encoded[:, :-1], encoded[:, -1].astype(float)
        return encoded, np.zeros(len(encoded))

    def uncalibrated(self, encoded: Cells) -> tuple[Floats, Floats]:
        """The learner's output, and history."""
        matrix, history = self.split(encoded)
        return self.learner.score_samples(matrix), history

    def score(self, encoded: Cells) -> Floats:
        raw, history = self.uncalibrated(encoded)
        return self.calibration.apply(raw, history) if self.calibration else raw

    def shortened(self, encoded: Cells) -> tuple["Component", Cells]:
        """The same scores in fewer steps, for whoever mixes these rows' columns many times."""
        encoded, own = encoded.copy(), slice(len(self.selected))
        rest, encoded[:, own] = self.learner.shortened(encoded[:, own])
        return replace(self, learner=rest), encoded

    def credit(self, encoded: Floats, references: Floats) -> Floats:
        """Each encoded column's part in the gap between each row's score and each reference's."""
        credit, at = np.zeros((len(references), *encoded.shape)), slice(len(self.selected))
        credit[..., at] = self.learner.credit(encoded[:, at], references[:, at])
        if not (curve := self.calibration):
            return credit
        (raw, history), (their_raw, their_history) = map(self.uncalibrated, (encoded, references))
        credit = stretched(credit, curve.slope * gaps(curve.evidence(raw), curve.evidence(their_raw)))
        if self.history:
            credit[..., -1] = curve.history_weight * gaps(history, their_history)
        return stretched(credit, gaps(curve.apply(raw, history), curve.apply(their_raw, their_history)))


@dataclass(frozen=True)
class Predictor:
    components: list[Component]
    decision: Decision

    @classmethod
    def joined(cls, parts: Sequence["Predictor"], kind: TargetKind) -> "Predictor":
        """The model of a target, from those of its parts."""
        if len(parts) == 1:
            return parts[0]
        return cls(_numbered(parts), kind.decision())

    def of_classes(self, order: Ints) -> "Predictor":
        """The same model with its classes in another order."""
        parts = [
            replace(self, components=[one for one in self.components if one.of_class == at]) for at in order
        ]
        return replace(self, components=_numbered(parts))

    @property
    def libraries(self) -> list[str]:
        """The packages that it needs beyond gazeload's own."""
        return [name for part in self.components for name in part.learner.libraries]

    def score(self, features: pd.DataFrame) -> Floats:
        return self.average([part.score(part.encoded(features)) for part in self.components])

    def average(self, per_component: Sequence[Floats]) -> Floats:
        """The weighted mean. With classes, it has one for each along a new last axis."""
        by_class: dict[int | None, list[tuple[Floats, float]]] = {}
        for part, scores in zip(self.components, per_component, strict=True):
            by_class.setdefault(part.of_class, []).append((scores, part.weight))
        means = [np.average([one for one, _ in own], 0, [one for _, one in own]) for own in by_class.values()]
        return means[0] if None in by_class else as_shares_of_one(means)

    def reported(self, per_component: Sequence[Floats], own: Floats) -> Floats:
        """The mean of variants of rows whose scores are `own`. With classes, it is the predicted one's."""
        means = self.average(per_component)
        return means if own.ndim == 1 else means[np.arange(len(own)), :, own.argmax(axis=1)]

    def predict(self, features: pd.DataFrame, base: Floats | None = None) -> Predictions:
        """`base` is what chance gives these rows. Only calibrated scores start from it."""
        scores, is_calibrated = self.score(features), self.components[0].calibration is not None
        return Predictions(scores, self.decision.apply(scores), base if is_calibrated else None)


def _numbered(per_class: Sequence[Predictor]) -> list[Component]:
    return [replace(one, of_class=at) for at, part in enumerate(per_class) for one in part.components]
