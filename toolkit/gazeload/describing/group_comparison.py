"""Groups or conditions side by side, with one test of each measure for each factor."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from gazeload.describing.answers import with_answers
from gazeload.describing.factors import Conditions, Factor
from gazeload.describing.measures import Compared
from gazeload.pages.wording import LEVEL
from gazeload_base.arrays import Floats, ratio
from gazeload_base.listing import some
from gazeload_base.policy import notice
from gazeload_pipelines.independence.adjustment import flags, orthonormal
from gazeload_pipelines.independence.contrast import Effect, TaskSpread, Term, detectable, effect_of

_ENDS = ("", "_low", "_high")
_COLUMNS = [
    *("measure", "first", "second"),
    *(f"{name}{end}" for name in ("difference", "effect_size") for end in _ENDS),
    *("freedom", "p", "p_adjusted", "differs", "factor", "test", "within"),
    *(f"ratio{end}" for end in _ENDS),
    *("added", "slope", "f", "contrasts", "detectable"),
    *("these_tasks_low", "these_tasks_high", "these_tasks_p", "title", "unit", "answer"),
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
                tables.append(table.assign(factor=_name(term), within=part)[table["trials"] > 0])
    table = pd.concat(tables).rename_axis("measure").reset_index()
    return _by_measure(table, measures).astype({"within": "str"})


def group_differences(measures: Sequence[Compared], design: Conditions) -> pd.DataFrame:
    """A row for each test. The pairs of a factor with several groups follow its omnibus test."""
    # Measures that are known for the same trials share their design.
    alike: dict[bytes, list[Compared]] = {}
    for one in measures:
        alike.setdefault(one.values.notna().to_numpy().tobytes(), []).append(one)
    parts = [rows for term in design.terms for own in alike.values() for rows in _of_term(own, term, design)]
    table = _by_measure(pd.concat(parts), measures)
    table = _adjusted(table.reindex(columns=list(dict.fromkeys([*table, *_COLUMNS, "error", "these_p"]))))
    tested = table.groupby("comparison", sort=False)[["p", "these_p"]].count().any(axis=1)
    if not tested.all():
        notice(
            f"There is no test of {some(tested.index[~tested])}: a group needs trials with these measures, "
            "and must not be a single participant or task, or follow from what is held constant."
        )
    return with_answers(table, design)[_COLUMNS].astype(dict.fromkeys(["first", "second", "within"], "str"))


def _of_term(
    measures: list[Compared], term: tuple[Factor, ...], design: Conditions
) -> Iterator[pd.DataFrame]:
    is_known = pd.concat([measures[0].values, *(one.groups for one in term)], axis=1).notna().all(axis=1)
    # Each measure is estimated as it is, and then on the scale of its test.
    values = pd.concat([one.values for one in measures] + [one.tested for one in measures], axis=1)
    parts = {part: rows[is_known[rows]] for part, rows in design.parts.items()}
    spread = _pooled_spread(values, term, design, list(parts.values()))
    for at, (part, rows) in enumerate(parts.items()):
        for tested, own in _tests(tuple(one.among(rows) for one in term)):
            labels = _labels(tested) | {"factor": _name(term), "within": part, "part": at}
            table = pd.DataFrame({"measure": [one.name for one in measures], **labels})
            if all(len(one.levels) > 1 for one in tested):
                made, numbers = _term(tested, design, own), values.loc[own].to_numpy(dtype=float)
                table = table.assign(**_figures(measures, numbers, made, effect_of(numbers, made, spread)))
                if labels["test"] == "trend":
                    table["slope"] = table["difference"] / tested[0].span
            yield table


def _tests(term: tuple[Factor, ...]) -> Iterator[tuple[tuple[Factor, ...], pd.Index]]:
    """The term itself, and then each two groups of a factor that has several."""
    groups = term[0].groups
    yield term, groups.index
    if _labels(term)["test"] == "omnibus":
        for pair in combinations(term[0].levels, 2):
            yield (term[0].among(rows := groups.index[groups.isin(pair)]),), rows


def _labels(term: tuple[Factor, ...]) -> dict[str, Any]:
    """An interaction of one contrast compares the first factor's effect at the two ends of the second."""
    is_single = all(one.coding.shape[1] == 1 and len(one.levels) > 1 for one in term)
    ends = [(one.levels[0], one.levels[-1]) if is_single else (None, None) for one in term]
    test = "trend" if term[0].scores is not None else "omnibus" if len(term[0].levels) > 2 else "pair"
    test = "interaction" if len(term) > 1 else test
    comparison = f"{ends[0][1]} against {ends[0][0]}" if test == "pair" and is_single else f"'{_name(term)}'"
    return {"first": ends[-1][0], "second": ends[-1][1], "test": test, "comparison": comparison} | {
        "from": ends[0][0],
        "to": ends[0][1],
    }


def _term(tested: Sequence[Factor], design: Conditions, rows: pd.Index) -> Term:
    factors = [one.among(rows) for one in tested]
    coding = factors[0].coding
    for other in factors[1:]:
        coding = _products(coding, other.coding)
    cells = pd.DataFrame({at: one.groups.cat.codes for at, one in enumerate(factors)}).add_prefix("factor ")
    return Term(coding, cells, design.units.loc[rows], design.adjusters(rows, tested))


def _pooled_spread(
    values: pd.DataFrame, term: tuple[Factor, ...], design: Conditions, parts: list[pd.Index]
) -> TaskSpread | None:
    """Where the parts divide the tasks among them, each has few, and all tell how much tasks differ."""
    if design.within is None or design.within.groups.groupby(design.units["task"]).nunique().max() > 1:
        return None
    if not len(rows := parts[0].append(parts[1:])):
        return None
    whole, of_parts = _term(term, design, rows), flags(design.within.groups[rows])
    others = [design.factors[at].among(rows).coding for at in range(len(design.factors))]
    each = _products(of_parts, np.column_stack([np.ones(len(rows)), whole.coding, *others]))
    return TaskSpread.of(
        values.loc[rows].to_numpy(dtype=float), Term(each, whole.factors, whole.units, whole.adjusters)
    )


def _figures(measures: list[Compared], values: Floats, term: Term, effect: Effect) -> dict[str, Floats]:
    count, are_ratios = len(measures), np.array([one.is_ratio for one in measures])
    groups = orthonormal(np.column_stack([np.ones(len(values)), term.coding]))
    squares = np.square(values - groups @ (groups.T @ values)).sum(axis=0)
    spread = np.sqrt(squares / max(1, len(values) - groups.shape[1]))

    def known(one: Effect, figure: Floats) -> Floats:
        """What rounding leaves of a measure that does not vary must not pass for a precise difference."""
        return np.where(np.minimum(spread, one.error) > 1e-9 * np.abs(values).max(axis=0), figure, np.nan)

    ends = dict(
        zip(_ENDS, [effect.value, *(known(effect, one) for one in effect.interval(LEVEL))], strict=True)
    )
    figures = {
        **{f"difference{end}": one[:count] for end, one in ends.items()},
        **{f"effect_size{end}": ratio(one, spread)[count:] for end, one in ends.items()},
        **{f"ratio{end}": _as_ratio(one[count:], are_ratios, np.nan) for end, one in ends.items()},
        **{"freedom": effect.freedom[count:], "contrasts": effect.contrasts[count:]},
        **{name: known(effect, one)[count:] for name, one in (("p", effect.p), ("f", effect.statistic))},
        **{"error": known(effect, effect.error)[count:], "added": np.array([one.added for one in measures])},
    }
    if fixed := effect.on_these_tasks:
        for end, one in zip(_ENDS[1:], fixed.interval(LEVEL), strict=True):
            figures[f"these_tasks{end}"] = _as_ratio(own := known(fixed, one)[count:], are_ratios, own)
        figures["these_p"] = known(fixed, fixed.p)[count:]
    return figures


def _adjusted(table: pd.DataFrame) -> pd.DataFrame:
    """Holm's correction is over the questions. A pair can only differ once its omnibus test has."""
    table["p_adjusted"], factors = _gated(table, table["p"])
    table["these_tasks_p"] = _gated(table, table["these_p"])[0]
    error, contrasts, freedom = table[["error", "contrasts", "freedom"]].to_numpy(dtype=float).T
    size = detectable(error, contrasts, freedom, LEVEL / factors)
    table["detectable"] = _as_ratio(size, table["added"].notna().to_numpy(), size)
    return table.assign(differs=table["p_adjusted"] < LEVEL)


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


def _as_ratio(logarithm: Floats, are_ratios: Any, otherwise: Floats | float) -> Floats:
    with np.errstate(over="ignore"):
        return np.where(are_ratios, np.exp(logarithm), otherwise)


def _products(first: Floats, second: Floats) -> Floats:
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)


def _name(term: Sequence[Factor]) -> str:
    return " by ".join(one.name for one in term)


def _by_measure(table: pd.DataFrame, measures: Sequence[Compared]) -> pd.DataFrame:
    """The rows in the order of the measures, and with their titles and units."""
    known = pd.DataFrame(
        [(one.name, one.title, one.unit) for one in measures], columns=["measure", "title", "unit"]
    )
    return known.merge(table)[[*table, "title", "unit"]]
