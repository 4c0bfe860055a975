"""Features relative to their trial. They need only a feature table, so ready-made ones get them too."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy

from gazeload_features.levels import TRIAL_KEYS
from gazeload_features.statistics import STATISTICS

_Z_SCORE = "_trial_z"
Transform = Callable[[pd.DataFrame, DataFrameGroupBy], pd.DataFrame]


@dataclass(frozen=True)
class RelativeForm:
    suffix: str
    description: str
    transform: Transform


RELATIVE_FORMS: list[RelativeForm] = []


def _form(suffix: str) -> Callable[[Transform], Transform]:
    def register(transform: Transform) -> Transform:
        RELATIVE_FORMS.append(RelativeForm(suffix, transform.__doc__ or "", transform))
        return transform

    return register


@_form("_trial_share")
def _share(values: pd.DataFrame, trials: DataFrameGroupBy) -> pd.DataFrame:
    """The value over the trial's sum of absolute values; 0 where that is 0."""
    whole = values.abs().groupby(trials.ngroup()).transform("sum")
    return values / whole.where(whole > 0, float("inf"))


@_form(_Z_SCORE)
def _z_score(values: pd.DataFrame, trials: DataFrameGroupBy) -> pd.DataFrame:
    """Sample standard deviations from the trial's mean; 0 where the values do not vary."""
    mean, spread = trials.transform("mean"), trials.transform("std")
    return (values - mean) / spread.where(spread > 1e-9 * mean.abs(), float("inf"))


@_form("_trial_rank")
def _rank(values: pd.DataFrame, trials: DataFrameGroupBy) -> pd.DataFrame:
    """The share of the trial's rows that are lower, with ties counted half."""
    # Single precision, so that values which differ by rounding alone are tied.
    ranks = values.clip(-1e38, 1e38).astype("float32").groupby(trials.ngroup()).rank()
    return (ranks - 0.5) / trials.transform("count")


def relative_features(
    table: pd.DataFrame, columns: Sequence[str], only: Collection[str] | None = None
) -> pd.DataFrame:
    """Every form of these numeric columns, or `only` those named. Each depends on its trial alone."""
    numbers, trial = table[list(columns)].to_numpy(dtype=float), table.groupby(TRIAL_KEYS).ngroup().to_numpy()
    parts, names = [], []
    for form in RELATIVE_FORMS:
        wanted = [at for at, name in enumerate(columns) if only is None or name + form.suffix in only]
        values = pd.DataFrame(numbers[:, wanted])
        parts.append(
            form.transform(values, values.groupby(trial)).to_numpy(dtype=float) if wanted else values
        )
        names += [columns[at] + form.suffix for at in wanted]
    return pd.DataFrame(np.hstack(parts), table.index, names)


def modelled_names(column: str) -> list[str]:
    """The forms that models get. A share of means or of extremes is no part of a whole, and mostly noise."""
    is_additive = not column.endswith(tuple(f"__{name}" for name in STATISTICS if name != "sum"))
    return relative_names(column) if is_additive else [column + _Z_SCORE]


def relative_names(column: str) -> list[str]:
    return [column + form.suffix for form in RELATIVE_FORMS]
