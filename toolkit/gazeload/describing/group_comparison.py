"""Groups or conditions side by side, with one test of each measure for each factor."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gazeload.describing.answers import with_answers
from gazeload.describing.factors import Conditions, term_name
from gazeload.describing.measures import Compared
from gazeload.describing.term_tests import Row, term_tests
from gazeload_base.arrays import Floats
from gazeload_base.findings import notice, warn
from gazeload_base.wording import LEVEL, some
from gazeload_pipelines.independence.mixed_model import detectable

_ENDS = ("", "_low", "_high")
_COLUMNS = [
    *("measure", "first", "second"),
    *(f"{name}{end}" for name in ("difference", "effect_size") for end in _ENDS),
    *("freedom", "p", "p_adjusted", "differs", "factor", "test", "within"),
    *(f"ratio{end}" for end in _ENDS),
    *("added", "slope", "f", "contrasts", "detectable"),
    *("these_tasks_low", "these_tasks_high", "these_tasks_p", "title", "unit", "answer"),
    *("these_tasks_effect", "follows_order", "trials", "participants", "tasks", "model"),
]
# The rows of one measure, one factor and one part of the study answer one question.
_QUESTION = ["part", "factor", "measure"]


def group_means(measures: Sequence[Compared], design: Conditions) -> pd.DataFrame:
    """A row for each measure and group, in each part of the study. An interaction has one for each cell."""
    values, tables = pd.DataFrame({one.name: one.values for one in measures}), []
    for term in design.terms:
        cells = pd.DataFrame({f"group {at}": one.shown for at, one in enumerate(term)})
        for part, rows in design.parts.items():
            for names, own in cells.loc[rows].groupby(list(cells)):
                figures, known = values.loc[own.index], values.loc[own.index].notna()
                counts = {
                    f"{unit}s": known.groupby(design.units[unit]).any().sum()
                    for unit in ("participant", "task")
                }
                table = pd.DataFrame(
                    {"group": ", ".join(names), **counts, "trials": known.sum()}
                    | {"mean": figures.mean(), "sd": figures.std(), "median": figures.median()}
                )
                tables.append(table.assign(factor=term_name(term), within=part)[table["trials"] > 0])
    table = pd.concat(tables).rename_axis("measure").reset_index()
    return _by_measure(table, measures).astype({"within": "str"})


def group_differences(measures: Sequence[Compared], design: Conditions) -> pd.DataFrame:
    """Make a row for each test. The pairs of a factor with several groups follow its omnibus test."""
    # Measures that are known for the same trials share their model.
    by_trials: dict[bytes, list[Compared]] = {}
    for measure in measures:
        by_trials.setdefault(measure.values.notna().to_numpy().tobytes(), []).append(measure)
    rows: list[Row] = []
    for term in design.terms:
        for alike in by_trials.values():
            rows.extend(term_tests(alike, term, design))
    table = _by_measure(pd.DataFrame(rows), measures)
    table = table.reindex(columns=list(dict.fromkeys([*table, *_COLUMNS, "from", "to"])))
    table = table.astype(dict.fromkeys(["first", "second", "within", "model"], "str"))

    # Holm's correction is over the questions. A pair can only differ once its omnibus test has.
    table["p_adjusted"], multipliers = _gated(table, table["p"])
    table["these_tasks_p"], _ = _gated(table, table["these_p"])
    table["differs"] = table["p_adjusted"] < LEVEL
    table["detectable"] = _detectable_sizes(table, LEVEL / multipliers, measures)
    _tell_limits(table)
    return with_answers(table, design)[_COLUMNS]


def _detectable_sizes(table: pd.DataFrame, levels: Floats, measures: Sequence[Compared]) -> Floats:
    """Compute the difference or ratio that each test finds 4 times in 5, if the measure reaches that far."""
    error, contrasts, degrees_of_freedom = table[["error", "contrasts", "freedom"]].to_numpy(dtype=float).T
    sizes = detectable(error, contrasts, degrees_of_freedom, levels)
    ranges = {measure.name: measure.tested.max() - measure.tested.min() for measure in measures}
    sizes[sizes > table["measure"].map(ranges).to_numpy()] = np.nan
    is_ratio = table["added"].notna().to_numpy()
    sizes[is_ratio] = np.exp(sizes[is_ratio])
    return sizes


def _tell_limits(table: pd.DataFrame) -> None:
    is_tested = table.groupby("comparison", sort=False)[["p", "these_p"]].count().any(axis=1)
    if not is_tested.all():
        notice(
            f"There is no test of {some(is_tested.index[~is_tested])}: a group needs trials with these "
            "measures, and must not be a single participant or task, or follow from what is held constant."
        )
    for factor in table.loc[table["follows_order"], "factor"].unique():
        warn(
            "order",
            f"The participants met the values of '{factor}' in the same order, so its effect can hardly be "
            "told from fatigue or practice. The test for these very tasks takes them in that order.",
        )


def _gated(table: pd.DataFrame, p: pd.Series) -> tuple[pd.Series, Floats]:
    """The adjusted p-values, and by how much each is multiplied at the most."""
    questions, is_omnibus = table.groupby(_QUESTION).ngroup(), table["test"] == "omnibus"
    follows = p.where(is_omnibus).groupby(questions).transform("first").notna() & ~is_omnibus
    ordered = p[~follows].dropna().sort_values()
    adjusted = (ordered * np.arange(len(ordered), 0, -1)).cummax().reindex(table.index)
    # Once the groups are known to differ, only the pairs among all but one can be alike (Shaffer 1986).
    pairs = follows.groupby(questions).transform("sum")
    alike = (pairs - (np.sqrt(8 * pairs + 1) - 1) / 2).where(follows, 1)
    factors = max(1, len(ordered)) * alike
    of_pairs = np.maximum(p * factors, adjusted.groupby(questions).transform("first"))
    return adjusted.mask(follows, of_pairs).clip(upper=1), factors.to_numpy()


def _by_measure(table: pd.DataFrame, measures: Sequence[Compared]) -> pd.DataFrame:
    """The rows in the order of the measures, and with their titles and units."""
    known = pd.DataFrame(
        [(one.name, one.title, one.unit) for one in measures], columns=["measure", "title", "unit"]
    )
    return known.merge(table)[[*table, "title", "unit"]]
