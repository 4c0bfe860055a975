"""Groups or conditions side by side, with a test of each measure for each two of them."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from gazeload_base.arrays import Floats, ratio
from gazeload_base.listing import some
from gazeload_base.policy import notice
from gazeload_pipelines.independence.contrast import difference

_LEVEL = 0.05


def group_means(measures: pd.DataFrame, groups: pd.Series, units: pd.DataFrame) -> pd.DataFrame:
    """A row for each measure and group."""
    long = measures.join(units).assign(group=groups).melt([*units, "group"], var_name="measure").dropna()
    table = long.groupby(["measure", "group"], sort=False).agg(
        participants=("participant", "nunique"),
        tasks=("task", "nunique"),
        trials=("value", "size"),
        mean=("value", "mean"),
        sd=("value", "std"),
    )
    order = pd.MultiIndex.from_product([measures.columns, groups.cat.categories], names=table.index.names)
    return table.loc[order[order.isin(table.index)]].reset_index()


def group_differences(measures: pd.DataFrame, groups: pd.Series, units: pd.DataFrame) -> pd.DataFrame:
    """A row for each measure and each two groups. Holm's correction is over all rows that have a test."""
    table = pd.concat(
        [
            part
            for pair in combinations(groups.cat.categories, 2)
            for part in _of_pair(measures, groups, units, *pair)
        ]
    )
    table = table.iloc[np.argsort(measures.columns.get_indexer(table["measure"]), kind="stable")]
    table = table.reset_index(drop=True)
    ordered = table["p"].dropna().sort_values()
    table["p_adjusted"] = (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1)
    untested = table.groupby(["first", "second"], sort=False)["p"].count().loc[lambda count: count == 0]
    if len(untested):
        notice(
            f"There is no test of {some(f'{second} against {first}' for first, second in untested.index)}: a "
            "group needs trials with these measures, and one that is a single participant or task can't be "
            "told from that participant or task."
        )
    return table.assign(differs=table["p_adjusted"] < _LEVEL)


def _of_pair(
    measures: pd.DataFrame, groups: pd.Series, units: pd.DataFrame, first: str, second: str
) -> Iterator[pd.DataFrame]:
    # Measures that are known for the same trials share one design.
    by_trials: dict[bytes, list[str]] = {}
    is_known = measures.notna().mul(groups.isin([first, second]), axis=0)
    for name in measures:
        by_trials.setdefault(is_known[name].to_numpy().tobytes(), []).append(name)
    for names in by_trials.values():
        rows = is_known[names[0]]
        values, is_second = measures.loc[rows, names].astype(float), groups[rows] == second
        table = pd.DataFrame({"measure": names, "first": first, "second": second})
        figures = _tested(values, is_second, units[rows]) if is_second.nunique() == 2 else {"p": np.nan}
        yield table.assign(**figures)


def _tested(values: pd.DataFrame, is_second: pd.Series, units: pd.DataFrame) -> dict[str, Floats]:
    found = difference(values.to_numpy(), is_second, units)
    squares = np.square(values - values.groupby(is_second).transform("mean")).sum().to_numpy()
    spread = np.sqrt(squares / max(1, len(values) - 2))
    # What rounding leaves of a measure that does not vary must not pass for a precise difference.
    varies = np.minimum(spread, found.error) > 1e-9 * values.abs().max().to_numpy()
    error = np.where(varies, found.error, np.nan)
    reach = stats.t.ppf(1 - _LEVEL / 2, found.freedom) * error
    ends = {"": found.value, "_low": found.value - reach, "_high": found.value + reach}
    return {
        **{f"difference{end}": one for end, one in ends.items()},
        **{f"effect_size{end}": ratio(one, spread) for end, one in ends.items()},
        "freedom": found.freedom,
        "p": 2 * stats.t.sf(np.abs(found.value) / error, found.freedom),
    }
