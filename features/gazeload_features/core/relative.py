"""Features relative to their trial. They need only a feature table, so ready-made ones get them too."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gazeload_base.arrays import Floats, Ints
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.core.statistics import STATISTICS

Z_SCORE = "_trial_z"
# The column by which a row tells whether all of its trial came with it.
TRIAL_ROWS = "trial_rows"
Transform = Callable[[Floats, Ints], Floats]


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
def _share(values: Floats, trial: Ints) -> Floats:
    """The value over the trial's sum of absolute values; 0 where that is 0."""
    whole = _of_trial(np.abs(values), trial, "sum")
    return values / np.where(whole > 0, whole, np.inf)


@_form(Z_SCORE)
def _z_score(values: Floats, trial: Ints) -> Floats:
    """Sample standard deviations from the trial's mean; 0 where the values do not vary."""
    mean, spread = _of_trial(values, trial, "mean"), _of_trial(values, trial, "std")
    return (values - mean) / np.where(spread > 1e-9 * np.abs(mean), spread, np.inf)


@_form("_trial_rank")
def _rank(values: Floats, trial: Ints) -> Floats:
    """The share of the trial's rows that are lower, with ties counted half."""
    # Single precision, so that values which differ by rounding alone are tied.
    ranks = pd.DataFrame(values.clip(-1e38, 1e38).astype("float32")).groupby(trial).rank().to_numpy()
    return (ranks - 0.5) / _of_trial(values, trial, "count")


def _of_trial(values: Floats, trial: Ints, statistic: str) -> Floats:
    return pd.DataFrame(values).groupby(trial).agg(statistic).to_numpy()[trial]


@np.errstate(all="ignore")
def relative_features(
    table: pd.DataFrame, columns: Sequence[str], only: Collection[str] | None = None
) -> pd.DataFrame:
    """Every form of these numeric columns, or `only` those named. Each depends on its trial alone."""
    numbers, trial = table[list(columns)].to_numpy(dtype=float), table.groupby(TRIAL_KEYS).ngroup().to_numpy()
    parts, names = [], []
    for form in RELATIVE_FORMS:
        wanted = [at for at, name in enumerate(columns) if only is None or name + form.suffix in only]
        values = numbers[:, wanted]
        parts.append(form.transform(values, trial) if wanted else values)
        names += [columns[at] + form.suffix for at in wanted]
    return pd.DataFrame(np.hstack(parts), table.index, names)


def with_trial_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Add the number of rows that each row's trial has, unless the table says that already."""
    if TRIAL_ROWS in table:
        return table
    counts = table.groupby(TRIAL_KEYS)["task"].transform("size")
    return pd.concat([table, counts.rename(TRIAL_ROWS)], axis=1)


def modelled_names(column: str) -> list[str]:
    """The forms that models get. A share of means or of extremes is no part of a whole, and mostly noise."""
    is_additive = not column.endswith(tuple(f"__{name}" for name in STATISTICS if name != "sum"))
    return relative_names(column) if is_additive else [column + Z_SCORE]


def relative_names(column: str) -> list[str]:
    return [column + form.suffix for form in RELATIVE_FORMS]
