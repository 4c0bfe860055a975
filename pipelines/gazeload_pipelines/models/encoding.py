"""From feature columns to a matrix of numbers, by rules that are learned from the training rows alone."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri
from sklearn.base import BaseEstimator, TransformerMixin

from gazeload_base.arrays import Floats
from gazeload_pipelines.data.dataset import Cells

MOST_CATEGORIES = 30
# Trees work in 32-bit floats.
_LARGEST = 1e30
# They keep 7 digits, and scikit-learn takes values within 1e-7 for equal. These limits leave 4 digits.
_SMALLEST_SPREAD, _LARGEST_SPREAD, _MOST_SPREADS_FROM_ZERO = 1e-3, 1e9, 1e3
# A spread that is so small beside the values is the rounding of a constant.
_ROUNDING = 1e-13


# On the ICPC table, a ColumnTransformer with a SimpleImputer takes twice as long to fit, and ten times as
# long to transform one trial.
class TableEncoder(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Encodes the `columns` of a DataFrame, and passes its `series` on as they are, in front of them.

    Constant and repeated columns are dropped. A missing number becomes the median and sets a flag, and text
    becomes a flag for each of its commonest values. Numbers in a tiny or a huge unit, or far from 0 as dates
    are, are standardised. All others stay as they are.
    """

    def __init__(self, columns: Sequence[str] = (), series: Sequence[str] = ()) -> None:
        self.columns = columns
        self.series = series

    def fit(self, X: Any, y: Any = None) -> Self:
        table = self._named(X)[list(self.columns)]
        numbers = table.select_dtypes(["number", "bool"])
        # Missing values sort last.
        ordered = np.sort(numbers.to_numpy(dtype=float), axis=0)
        self.fills_, self.flagged_ = self._fills_and_flags(numbers, ordered)
        self.scales_ = {
            name: scale for name, scale in _scales(ordered, numbers.columns).items() if name in self.fills_
        }
        text = [name for name in self.columns if name not in numbers]
        self.categories_ = {name: common_values(table[name].astype("str")) for name in text}
        return self

    def _named(self, X: Any) -> pd.DataFrame:
        """Take a table without column names to have the `columns`, in their order."""
        if has_names(X):
            return X
        return pd.DataFrame(X).set_axis(list(self.columns), axis=1)

    def _fills_and_flags(self, numbers: pd.DataFrame, ordered: Floats) -> tuple[dict[str, float], list[str]]:
        values = numbers.to_numpy(dtype=float)
        missing = np.isnan(values)
        medians = _quantiles(ordered, 0.5)
        kept = _informative(np.where(missing, medians, values))
        fills = {numbers.columns[index]: float(medians[index]) for index in kept}
        return fills, list(numbers.columns[_informative(missing)])

    def transform(self, X: Any) -> Cells:
        X = self._named(X)
        # By position, as pandas takes milliseconds to look up hundreds of names.
        position = {name: at for at, name in enumerate(X.columns.tolist())}
        values, flagged = (
            X.take([position[name] for name in names], axis=1).to_numpy(dtype=float)
            for names in (self.fills_, self.flagged_)
        )
        flags = [np.isnan(flagged)]
        for name, known in self.categories_.items():
            flags.append(
                X[name].astype("str").to_numpy(dtype=object)[:, None] == np.array(known, dtype=object)
            )
        # Rounding in the learners depends on the layout, which must not depend on how the table was made.
        numbers = np.asfortranarray(np.hstack([values, *flags], dtype=float))
        own = numbers[:, : len(self.fills_)]
        np.copyto(own, list(self.fills_.values()), where=np.isnan(own))
        for at, name in enumerate(self.fills_ if self.scales_ else ()):
            if name in self.scales_:
                centre, unit = self.scales_[name]
                own[:, at] = (own[:, at] - centre) / unit
        own.clip(-_LARGEST, _LARGEST, out=own)
        return np.hstack([X[list(self.series)].to_numpy(), numbers]) if self.series else numbers

    @property
    def sources(self) -> list[str]:
        """For each column of the matrix, the feature that it comes from."""
        categorical = [name for name, values in self.categories_.items() for _ in values]
        return [*self.series, *self.fills_, *self.flagged_, *categorical]

    def get_feature_names_out(self, input_features: Any = None) -> Cells:
        flags = [f"{name} is missing" for name in self.flagged_]
        flags += [f"{name} is {value}" for name, values in self.categories_.items() for value in values]
        return np.array([*self.series, *self.fills_, *flags], dtype=object)

    def save(self) -> dict[str, Any]:
        return {
            "columns": list(self.columns),
            "series": list(self.series),
            "fills": self.fills_,
            "flagged": self.flagged_,
            "categories": self.categories_,
            "scales": self.scales_,
        }

    @classmethod
    def load(cls, stored: dict[str, Any]) -> Self:
        encoder = cls(tuple(stored["columns"]), tuple(stored["series"]))
        encoder.fills_ = stored["fills"]
        encoder.flagged_ = stored["flagged"]
        encoder.categories_ = stored["categories"]
        encoder.scales_ = stored["scales"]
        return encoder


class RepeatKeepingEncoder(TableEncoder, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Keeps constant and repeated columns of numbers too, so that each has its place in every fold."""

    def _fills_and_flags(self, numbers: pd.DataFrame, ordered: Floats) -> tuple[dict[str, float], list[str]]:
        _, flagged = super()._fills_and_flags(numbers, ordered)
        return dict(zip(numbers, _quantiles(ordered, 0.5).tolist(), strict=True)), flagged


class ZeroFillingEncoder(TableEncoder, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Keeps every column of numbers, and a missing value becomes 0."""

    def _fills_and_flags(self, numbers: pd.DataFrame, ordered: Floats) -> tuple[dict[str, float], list[str]]:
        return dict.fromkeys(numbers, 0.0), []


def has_names(X: Any) -> bool:
    """Tell whether these rows are a DataFrame with named columns, by scikit-learn's rule."""
    return isinstance(X, pd.DataFrame) and any(isinstance(name, str) for name in X.columns)


def common_values(column: pd.Series) -> list[str]:
    """List the values of a column of text that get a flag: the commonest of those that occur repeatedly."""
    counts = column.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    return list(counts.index[(counts > 1) & (counts < len(column))][:MOST_CATEGORIES])


def _quantiles(ordered: Floats, share: float) -> Floats:
    """Give a quantile of each sorted column's known values, midway between the two nearest, or else 0.

    pandas and NumPy go column by column, and take five times as long.
    """
    known = len(ordered) - np.isnan(ordered).sum(axis=0)
    place = (known - 1).clip(0) * share
    nearest = np.array([np.floor(place), np.ceil(place)], dtype=int)
    return np.where(known > 0, np.take_along_axis(ordered, nearest, axis=0).mean(axis=0), 0)


def _scales(ordered: Floats, names: pd.Index) -> dict[str, tuple[float, float]]:
    """Give the centre and the unit of each sorted column whose size would cost the learners precision."""
    median = _quantiles(ordered, 0.5)
    # Nine values in ten tell the unit, whatever the outliers. Where those are all equal, the rest have to.
    middle = _quantiles(ordered, 0.95) - _quantiles(ordered, 0.05)
    whole = _quantiles(ordered, 1) - _quantiles(ordered, 0)
    rounding = _ROUNDING * np.abs(median)
    spread = np.where(middle > rounding, middle, whole)
    is_far = np.abs(median) > _MOST_SPREADS_FROM_ZERO * spread
    is_awkward = is_far | (spread < _SMALLEST_SPREAD) | (spread > _LARGEST_SPREAD)
    centre = np.where(is_far, median, 0)
    return {
        names[at]: (float(centre[at]), float(spread[at]))
        for at in np.flatnonzero(is_awkward & (spread > rounding))
    }


def _informative(matrix: np.ndarray) -> list[int]:
    """The positions of the columns that vary, less those that repeat an earlier one."""
    first: dict[bytes, int] = {}
    for index in np.flatnonzero((matrix != matrix[:1]).any(axis=0)).tolist():
        first.setdefault(matrix[:, index].tobytes(), index)
    return list(first.values())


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
