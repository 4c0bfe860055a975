"""The encoder of the Gaussian process: normal scores for numbers, and a number for each known unit."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from gazeload_pipelines.data.series import Cells
from gazeload_pipelines.models.encoding import TableEncoder

_KNOTS = ndtr(np.linspace(-3, 3, 25))
# Each unit is one more unknown to solve for. The rarer ones beyond these count as new.
MOST_UNITS = 400


# QuantileTransformer sends a column's lowest and highest value to -5 and 5, also where most rows have it.
class NormalScoreEncoder(TableEncoder, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turns each number into the normal score of its rank, so that long tails lose their pull.

    Each of the `identities` is a text column that becomes one last column: the unit's number, or -1 for a new
    one. Each column of the result has the name of the feature that it comes from.
    """

    def __init__(
        self,
        columns: Sequence[str] = (),
        series: Sequence[str] = (),
        identities: Sequence[str] = (),
    ) -> None:
        super().__init__(columns, series)
        self.identities = identities

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        super().fit(X)
        ordered = np.sort(super().transform(X)[:, : len(self.fills_)], axis=0)
        places = np.r_[0, (_KNOTS * len(X)).astype(int), len(X) - 1]
        self.knots_ = _knots(ordered, places)
        self.units_ = {name: commonest_units(X[name]) for name in self.identities if X[name].nunique() > 1}
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        matrix = super().transform(X)
        for at, (values, scores) in enumerate(self.knots_):
            matrix[:, at] = np.interp(matrix[:, at], values, scores)
        codes = [pd.Index(known).get_indexer(X[name]) for name, known in self.units_.items()]
        if codes:
            matrix = np.asfortranarray(np.column_stack([matrix, *codes]))
        return pd.DataFrame(matrix, columns=pd.Index(self.sources, dtype=object), copy=False)

    @property
    def sources(self) -> list[str]:
        return [*super().sources, *self.units_]

    def get_feature_names_out(self, input_features: Any = None) -> Cells:
        return np.array([*super().get_feature_names_out(), *self.units_], dtype=object)

    def save(self) -> dict[str, Any]:
        return super().save() | {"knots": [one.tolist() for one in self.knots_], "units": self.units_}

    @classmethod
    def load(cls, stored: dict[str, Any]) -> Self:
        encoder = super().load(stored)
        encoder.knots_, encoder.units_ = list(map(np.array, stored["knots"])), stored["units"]
        encoder.identities = tuple(encoder.units_)
        return encoder


def commonest_units(column: pd.Series) -> list[Any]:
    counts = Counter(sorted(column.dropna().tolist()))
    return [unit for unit, _ in counts.most_common(MOST_UNITS)]


def _knots(ordered: Cells, places: Cells) -> list[Cells]:
    """Give each sorted column's distinct values at these places, and below them their normal scores."""
    values = ordered[places].T
    ranks = [
        column.searchsorted(own, "left") + column.searchsorted(own, "right")
        for column, own in zip(ordered.T, values, strict=True)
    ]
    scores = ndtri((np.reshape(ranks, values.shape) + 1) / 2 / (len(ordered) + 1))
    is_new = np.diff(values, prepend=-np.inf) > 0
    return [knots[:, kept] for knots, kept in zip(np.stack([values, scores], axis=1), is_new, strict=True)]
