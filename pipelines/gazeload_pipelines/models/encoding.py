"""Encoders, which turn feature columns into a matrix by rules that they learn from the training rows."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

from gazeload_base.arrays import Cells, Floats
from gazeload_pipelines.models.normal_scores import normal_score_knots

MOST_CATEGORIES = 30
# Each reader or place is one more unknown to solve for. The rarer ones beyond these count as new.
_MOST_UNITS = 400
# Trees work in 32-bit floats.
_LARGEST_VALUE = 1e30
# Those keep 7 digits, and scikit-learn takes values within 1e-7 for equal. These limits leave 4 digits.
_SMALLEST_SPREAD = 1e-3
_LARGEST_SPREAD = 1e9
_MOST_SPREADS_FROM_ZERO = 1e3
# A spread that is so small beside the values is the rounding of a constant.
_ROUNDING = 1e-13


# On the ICPC table, a ColumnTransformer with a SimpleImputer takes twice as long to fit, and ten times as
# long to transform one trial.
class TableEncoder(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """An encoder of the `columns` of a DataFrame. It passes the `series` on as they are, in front of them.

    Constant and repeated columns are dropped. A missing number becomes the median and sets an indicator, and
    text becomes a dummy variable for each of its commonest values. Numbers in a tiny or a huge unit, or far
    from 0 as dates are, are standardised. All others stay as they are.

    Attributes:
        fills_: The numeric columns that are kept, each with the value that fills its gaps.
        flagged_: The numeric columns that get an indicator of missing values.
        scales_: The center and the unit of each column that is standardised.
        categories_: The values of each text column that get a dummy variable.
    """

    def __init__(self, columns: Sequence[str] = (), series: Sequence[str] = ()) -> None:
        self.columns = columns
        self.series = series

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn which columns to keep, and how to fill, scale and code them."""
        table = self._with_names(X)[list(self.columns)]
        numbers = table.select_dtypes(["number", "bool"])
        names = numbers.columns.tolist()
        values = numbers.to_numpy(dtype=float)
        sorted_values = np.sort(values, axis=0)
        medians = _quantile(sorted_values, 0.5)

        self.fills_ = self._choose_fills(names, values, medians)
        self.flagged_ = self._choose_flagged(names, values)
        scales = _awkward_scales(names, sorted_values, medians)
        self.scales_ = {name: scale for name, scale in scales.items() if name in self.fills_}
        text_names = [name for name in self.columns if name not in numbers]
        self.categories_ = {name: common_values(table[name].astype("str")) for name in text_names}
        return self

    def transform(self, X: Any) -> Cells:
        """Make the matrix: the series, the numbers, the indicators and then the dummy variables."""
        X = self._with_names(X)
        # By position, as pandas takes milliseconds to look up hundreds of names.
        position_of = {name: position for position, name in enumerate(X.columns.tolist())}
        numbers = X.take([position_of[name] for name in self.fills_], axis=1)
        flagged = X.take([position_of[name] for name in self.flagged_], axis=1)

        parts = [numbers.to_numpy(dtype=float), np.isnan(flagged.to_numpy(dtype=float))]
        for name, categories in self.categories_.items():
            texts = X[name].astype("str").to_numpy(dtype=object)
            parts.append(texts[:, None] == np.array(categories, dtype=object))
        # Rounding in the estimators depends on the layout, which must not depend on how the table was made.
        matrix = np.asfortranarray(np.hstack(parts, dtype=float))
        self._fill_and_scale(matrix[:, : len(self.fills_)])

        if self.series:
            return np.hstack([X[list(self.series)].to_numpy(), matrix])
        return matrix

    @property
    def sources(self) -> list[str]:
        """The feature behind each column of the matrix."""
        categorical = [name for name, categories in self.categories_.items() for _ in categories]
        return [*self.series, *self.fills_, *self.flagged_, *categorical]

    def get_feature_names_out(self, input_features: Any = None) -> Cells:
        """Name each column of the matrix."""
        names = [*self.series, *self.fills_]
        names += [f"{name} is missing" for name in self.flagged_]
        for name, categories in self.categories_.items():
            names += [f"{name} is {category}" for category in categories]
        return np.array(names, dtype=object)

    def save(self) -> dict[str, Any]:
        """Return the fitted encoder as data for a manifest."""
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
        """Rebuild a fitted encoder from what `save` returned."""
        encoder = cls(tuple(stored["columns"]), tuple(stored["series"]))
        encoder.fills_ = stored["fills"]
        encoder.flagged_ = stored["flagged"]
        encoder.categories_ = stored["categories"]
        encoder.scales_ = stored["scales"]
        return encoder

    def _with_names(self, X: Any) -> pd.DataFrame:
        """Take a table without column names to have the `columns`, in their order."""
        if has_names(X):
            return X
        return pd.DataFrame(X).set_axis(list(self.columns), axis=1)

    def _choose_fills(self, names: list[str], values: Floats, medians: Floats) -> dict[str, float]:
        filled = np.where(np.isnan(values), medians, values)
        return {names[column]: float(medians[column]) for column in _informative_columns(filled)}

    def _choose_flagged(self, names: list[str], values: Floats) -> list[str]:
        return [names[column] for column in _informative_columns(np.isnan(values))]

    def _fill_and_scale(self, numbers: Floats) -> None:
        """Fill the gaps of the numeric columns, standardise the awkward ones and clip all, in place."""
        np.copyto(numbers, list(self.fills_.values()), where=np.isnan(numbers))
        for column, name in enumerate(self.fills_):
            if name in self.scales_:
                center, unit = self.scales_[name]
                numbers[:, column] = (numbers[:, column] - center) / unit
        numbers.clip(-_LARGEST_VALUE, _LARGEST_VALUE, out=numbers)


class RepeatKeepingEncoder(TableEncoder, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """An encoder that keeps constant and repeated numeric columns, so each has its place in every fold."""

    def _choose_fills(self, names: list[str], values: Floats, medians: Floats) -> dict[str, float]:
        return dict(zip(names, medians.tolist(), strict=True))


class ZeroFillingEncoder(TableEncoder, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """An encoder that keeps every numeric column, and fills its gaps with 0 without an indicator."""

    def _choose_fills(self, names: list[str], values: Floats, medians: Floats) -> dict[str, float]:
        return dict.fromkeys(names, 0.0)

    def _choose_flagged(self, names: list[str], values: Floats) -> list[str]:
        return []


# QuantileTransformer sends a column's lowest and highest value to -5 and 5, also where most rows have it.
class NormalScoreEncoder(TableEncoder, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """An encoder that turns each number into the normal score of its rank among the training rows.

    The `identities` are text columns that name units, such as readers. Each becomes one last column, with the
    unit's number or with -1 for a new unit.

    Attributes:
        knots_: Some values of each numeric column above their normal scores, of shape (2, knots).
        units_: The known units of each identity.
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
        """Learn the plain encoding, and then the knots and the units."""
        super().fit(X)
        numbers = super().transform(X)[:, : len(self.fills_)]
        self.knots_ = normal_score_knots(numbers)
        varying = [name for name in self.identities if X[name].nunique() > 1]
        self.units_ = {name: commonest_units(X[name]) for name in varying}
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        """Make the matrix, as a table in which each column has the name of the feature behind it."""
        matrix = super().transform(X)
        for column, (values, scores) in enumerate(self.knots_):
            matrix[:, column] = np.interp(matrix[:, column], values, scores)
        unit_numbers = [pd.Index(units).get_indexer(X[name]) for name, units in self.units_.items()]
        if unit_numbers:
            matrix = np.asfortranarray(np.column_stack([matrix, *unit_numbers]))
        return pd.DataFrame(matrix, columns=pd.Index(self.sources, dtype=object), copy=False)

    @property
    def sources(self) -> list[str]:
        return [*super().sources, *self.units_]

    def get_feature_names_out(self, input_features: Any = None) -> Cells:
        return np.array([*super().get_feature_names_out(), *self.units_], dtype=object)

    def save(self) -> dict[str, Any]:
        """Add the knots and the units to the plain encoder's data."""
        stored = super().save()
        stored["knots"] = [knots.tolist() for knots in self.knots_]
        stored["units"] = self.units_
        return stored

    @classmethod
    def load(cls, stored: dict[str, Any]) -> Self:
        """Rebuild a fitted encoder from what `save` returned."""
        encoder = super().load(stored)
        encoder.knots_ = [np.array(knots) for knots in stored["knots"]]
        encoder.units_ = stored["units"]
        encoder.identities = tuple(encoder.units_)
        return encoder


def has_names(X: Any) -> bool:
    """Tell whether these rows are a DataFrame with named columns, by scikit-learn's rule."""
    return isinstance(X, pd.DataFrame) and any(isinstance(name, str) for name in X.columns)


def common_values(column: pd.Series) -> list[str]:
    """List the values of a text column that get a dummy variable: the commonest of those that recur."""
    counts = column.value_counts().sort_index()
    counts = counts.sort_values(ascending=False, kind="stable")
    is_informative = (counts > 1) & (counts < len(column))
    return list(counts.index[is_informative][:MOST_CATEGORIES])


def commonest_units(column: pd.Series) -> list[Any]:
    """List the readers or places that get an effect of their own. Ties go by name."""
    counts = Counter(sorted(column.dropna().tolist()))
    return [unit for unit, _ in counts.most_common(_MOST_UNITS)]


def _informative_columns(matrix: Cells) -> list[int]:
    """List the positions of the columns that vary and do not repeat an earlier one."""
    varies = (matrix != matrix[:1]).any(axis=0)
    first_with_content: dict[bytes, int] = {}
    for column in np.flatnonzero(varies).tolist():
        first_with_content.setdefault(matrix[:, column].tobytes(), column)
    return list(first_with_content.values())


def _awkward_scales(
    names: list[str], sorted_values: Floats, medians: Floats
) -> dict[str, tuple[float, float]]:
    """Find a center and a unit for each column whose size would cost the estimators precision."""
    # Nine values in ten tell the unit, whatever the outliers. Where those are all equal, the rest have to.
    middle_range = _quantile(sorted_values, 0.95) - _quantile(sorted_values, 0.05)
    whole_range = _quantile(sorted_values, 1) - _quantile(sorted_values, 0)
    rounding = _ROUNDING * np.abs(medians)
    spreads = np.where(middle_range > rounding, middle_range, whole_range)

    is_far_from_zero = np.abs(medians) > _MOST_SPREADS_FROM_ZERO * spreads
    is_awkward = is_far_from_zero | (spreads < _SMALLEST_SPREAD) | (spreads > _LARGEST_SPREAD)
    centers = np.where(is_far_from_zero, medians, 0)
    columns = np.flatnonzero(is_awkward & (spreads > rounding))
    return {names[column]: (float(centers[column]), float(spreads[column])) for column in columns}


# On the ICPC table, a fit's five quantiles take 1 ms, and the whole fit 7 ms. np.nanquantile takes 10 ms for
# them, and np.nanmedian 4 ms for the medians alone.
def _quantile(sorted_values: Floats, share: float) -> Floats:
    """Take a quantile of each sorted column, midway between the two nearest values.

    Missing values, which sort last, are left out. A column that has no others gets 0.
    """
    counts = len(sorted_values) - np.isnan(sorted_values).sum(axis=0)
    positions = (counts - 1).clip(0) * share
    nearest_rows = np.array([np.floor(positions), np.ceil(positions)], dtype=int)
    midpoints = np.take_along_axis(sorted_values, nearest_rows, axis=0).mean(axis=0)
    return np.where(counts > 0, midpoints, 0)
