"""What all trials on one inner fold share: its encoded rows, its history, and the rankings of its columns."""

from copy import copy

import numpy as np

from gazeload_base.arrays import Floats
from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.data.schemes import Fold
from gazeload_pipelines.data.series import Cells
from gazeload_pipelines.models.encoding import TableEncoder
from gazeload_pipelines.models.history import History
from gazeload_pipelines.models.predictor import Component
from gazeload_pipelines.models.selection import MostCorrelated


class EncodedFold:
    """All of it is learned from the fold's training rows."""

    def __init__(self, encoder: TableEncoder, data: Dataset, fold: Fold) -> None:
        train, test = data.take(fold.train), data.features.iloc[fold.test]
        self.encoder, self.history = encoder.fit(train.features), History.fit(train)
        self.train, self.labels = encoder.transform(train.features), train.labels
        self._test = encoder.transform(test) if len(test) else self.train[:0]
        self._leads = self.history.of(test) if self.history and len(test) else np.zeros(len(test))
        self._selectors: dict[object, MostCorrelated] = {}

    def fitted(self, selector: MostCorrelated | None) -> MostCorrelated | None:
        """The selector with its ranking, or None where it would keep every column."""
        if selector is None or selector.k >= self.train.shape[1]:
            return None
        if (key := (type(selector), selector.pairs)) not in self._selectors:
            self._selectors[key] = selector.fit(self.train, self.labels)
        return copy(self._selectors[key]).set_params(k=selector.k)

    def held_out(self, component: Component) -> tuple[Floats, Floats]:
        """The learner's output for the test rows, and their history."""
        return component.learner.score_samples(selected(self._test, component.selector)), self._leads


def selected(matrix: Cells, selector: MostCorrelated | None) -> Cells:
    return matrix[:, selector.columns_] if selector else matrix
