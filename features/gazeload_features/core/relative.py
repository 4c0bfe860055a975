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

_NOT_ADDITIVE = tuple(f"__{statistic}" for statistic in STATISTICS if statistic != "sum")


@dataclass(frozen=True)
class RelativeForm:
    """A way to set a feature against the other rows of its trial.

    Attributes:
        suffix: What is appended to the feature's name.
        description: The text for the list of features.
        transform: Turns values of the shape (rows, features), and each row's trial number, into the form.
    """

    suffix: str
    description: str
    transform: Callable[[Floats, Ints], Floats]


@np.errstate(all="ignore")
def relative_features(
    table: pd.DataFrame, columns: Sequence[str], only: Collection[str] | None = None
) -> pd.DataFrame:
    """Compute every relative form of these numeric columns, or `only` the forms with those names."""
    values = table[list(columns)].to_numpy(dtype=float)
    trial = table.groupby(TRIAL_KEYS).ngroup().to_numpy()
    blocks = []
    names = []
    for form in RELATIVE_FORMS:
        form_names = [column + form.suffix for column in columns]
        positions = [position for position, name in enumerate(form_names) if only is None or name in only]
        block = values[:, positions]
        if positions:
            block = form.transform(block, trial)
        blocks.append(block)
        names += [form_names[position] for position in positions]
    return pd.DataFrame(np.hstack(blocks), index=table.index, columns=names)


def relative_names(column: str) -> list[str]:
    """Name all relative forms of a column."""
    return [column + form.suffix for form in RELATIVE_FORMS]


def modelled_names(column: str) -> list[str]:
    """Name the relative forms of a column that models get.

    A share of means or of extremes is no part of a whole, and mostly noise, so those get the z-score alone.
    """
    if column.endswith(_NOT_ADDITIVE):
        return [column + Z_SCORE]
    return relative_names(column)


def with_trial_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Add the number of rows that each row's trial has, unless the table says that already."""
    if TRIAL_ROWS in table:
        return table
    counts = table.groupby(TRIAL_KEYS)["task"].transform("size")
    return pd.concat([table, counts.rename(TRIAL_ROWS)], axis=1)


def _share(values: Floats, trial: Ints) -> Floats:
    total = _trial_statistic(np.abs(values), trial, "sum")
    return values / np.where(total > 0, total, np.inf)


def _z_score(values: Floats, trial: Ints) -> Floats:
    mean = _trial_statistic(values, trial, "mean")
    std = _trial_statistic(values, trial, "std")
    varies = std > 1e-9 * np.abs(mean)
    return (values - mean) / np.where(varies, std, np.inf)


def _rank(values: Floats, trial: Ints) -> Floats:
    # Single precision, so that values which differ by rounding alone are tied.
    rounded = values.clip(-1e38, 1e38).astype("float32")
    ranks = pd.DataFrame(rounded).groupby(trial).rank().to_numpy()
    return (ranks - 0.5) / _trial_statistic(values, trial, "count")


def _trial_statistic(values: Floats, trial: Ints, statistic: str) -> Floats:
    """Take a statistic of each column by trial, and repeat it on each of the trial's rows."""
    by_trial = pd.DataFrame(values).groupby(trial).agg(statistic)
    return by_trial.to_numpy()[trial]


RELATIVE_FORMS = (
    RelativeForm(
        "_trial_share", "The value over the trial's sum of absolute values; 0 where that is 0.", _share
    ),
    RelativeForm(
        Z_SCORE, "Sample standard deviations from the trial's mean; 0 where the values do not vary.", _z_score
    ),
    RelativeForm(
        "_trial_rank", "The share of the trial's rows that are lower, with ties counted half.", _rank
    ),
)
