"""Test each measure for each factor. All tests of a measure come from one fit of its mixed model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from gazeload.analysis.describe.answers import with_answers
from gazeload.analysis.describe.factors import Conditions, Factor, term_name
from gazeload.analysis.describe.measures import Compared
from gazeload_base.arrays import Floats, number_rows
from gazeload_base.findings import notice, warn
from gazeload_base.wording import SIGNIFICANCE_LEVEL, listed, some
from gazeload_pipelines.data.identities import FAMILY, READER, TASK
from gazeload_pipelines.independence.adjustment import orthonormal
from gazeload_pipelines.independence.contrast import Coded, Term, TermModel, mostly_varies
from gazeload_pipelines.independence.mixed_model import Estimates, WaldTest, detectable, residuals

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
Row = dict[str, Any]
# The places of two groups among a factor's levels, or None for the whole term.
_Pair = tuple[int, int] | None
_Parts = Mapping[str | None, pd.Index]
_PLURALS = {READER: "participants", TASK: "tasks", FAMILY: "task families"}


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
    table["differs"] = table["p_adjusted"] < SIGNIFICANCE_LEVEL
    table["detectable"] = _detectable_sizes(table, SIGNIFICANCE_LEVEL / multipliers, measures)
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


def term_tests(measures: Sequence[Compared], term: Sequence[Factor], design: Conditions) -> Iterator[Row]:
    """Test the term in each part of the study. The measures must be known for the same trials."""
    is_known = measures[0].values.notna()
    for factor in term:
        is_known &= factor.groups.notna()
    parts = {part: trials[is_known[trials]] for part, trials in design.parts.items()}

    follows_order = _follows_order(term, design, is_known)
    adjusted = _Fits(term, design, parts)
    # These very tasks came in this very order, so that is part of them.
    as_shown = _Fits(term, replace(design, trial_order=None), parts) if follows_order else adjusted

    for number, (part, trials) in enumerate(parts.items()):
        factors = [factor.among(trials) for factor in term]
        shared = {"factor": term_name(term), "within": part, "part": number, "follows_order": follows_order}
        shared |= {_PLURALS[unit]: design.units.loc[trials, unit].nunique() for unit in (READER, TASK)}
        shared |= {"trials": len(trials), "model": adjusted.in_words(part) or as_shown.in_words(part)}
        for measure in measures:
            spread = _spread_within_groups(
                measure.tested[trials].to_numpy(dtype=float), as_shown.terms.get(part)
            )
            for pair in _pairs(factors):
                row = {"measure": measure.name, **shared, **_labels(factors, pair)}
                row |= _figures(measure, part, pair, adjusted, as_shown, spread)
                if row["test"] == "trend":
                    row["slope"] = row["difference"] / factors[0].span
                yield row


class _Fits:
    """A term's model in each part that allows one, and each measure's fit once it has been asked for."""

    def __init__(self, term: Sequence[Factor], design: Conditions, parts: _Parts) -> None:
        self._trials = parts
        self._has_variants = design.units[TASK].nunique() > design.units[FAMILY].nunique()
        self.terms: dict[str | None, Term] = {}
        for part, trials in parts.items():
            factors = [factor.among(trials) for factor in term]
            if all(len(factor.levels) > 1 for factor in factors):
                coded = Term(
                    list(map(_coded, factors)), design.units.loc[trials], design.adjusters(trials, term)
                )
                if coded.fixed is not None:
                    self.terms[part] = coded

        self._models: dict[str | None, tuple[TermModel, list[str | None]]] = {}
        sets = [list(self.terms)] if design.parts_divide_tasks else [[part] for part in self.terms]
        for together in filter(None, sets):
            model = TermModel.of([self.terms[part] for part in together])
            self._models |= dict.fromkeys(together, (model, together))
        self._estimates: dict[tuple[str, bool, str | None], Estimates] = {}

    def tests(
        self, measure: Compared, part: str | None, pair: _Pair, *, as_logarithm: bool
    ) -> tuple[WaldTest, WaldTest]:
        """Return the test for tasks in general, and that for these very tasks."""
        if part not in self._models:
            return WaldTest(), WaldTest()
        model, together = self._models[part]
        if (measure.name, as_logarithm, part) not in self._estimates:
            values = measure.tested if as_logarithm else measure.values
            fitted = model.fit([values[self._trials[own]].to_numpy(dtype=float) for own in together])
            for own, estimates in zip(together, fitted, strict=True):
                self._estimates[measure.name, as_logarithm, own] = estimates
        return model.tests(together.index(part), self._estimates[measure.name, as_logarithm, part], pair)

    def in_words(self, part: str | None) -> str | None:
        """Tell the effects of participants and tasks that the part's model has."""
        if part not in self._models:
            return None
        model, together = self._models[part]
        components = model.components(together.index(part))
        kinds = {
            "fixed effects of": model.fixed_units(together.index(part)),
            "random intercepts of": [component.unit for component in components if not component.slopes],
            "random slopes of": [component.unit for component in components if component.slopes],
            "a variance for each group of": [
                component.unit for component in components if component.group is not None
            ],
        }
        phrases = [f"{kind} {self._plurals(units)}" for kind, units in kinds.items() if units]
        if len(together) > 1:
            phrases.append("the same variances of tasks in all parts")
        return "; ".join(phrases) or "no effects of participants or tasks"

    def _plurals(self, units: Sequence[str]) -> str:
        if not self._has_variants:
            units = [TASK if unit == FAMILY else unit for unit in units]
        return listed(dict.fromkeys(_PLURALS[unit] for unit in units))


def _coded(factor: Factor) -> Coded:
    return Coded(factor.groups.cat.codes.to_numpy(dtype=np.intp), factor.coding, factor.scores is not None)


def _follows_order(term: Sequence[Factor], design: Conditions, is_known: pd.Series) -> bool:
    """Whether the participants met the term's groups at the same places of their order."""
    if design.trial_order is None or not is_known.any():
        return False
    cells = number_rows(*(factor.groups.cat.codes[is_known].to_numpy() for factor in term))
    places, _ = pd.factorize(design.trial_order[is_known], use_na_sentinel=False)
    return not mostly_varies(cells, places)


def _pairs(factors: Sequence[Factor]) -> list[_Pair]:
    """List the term itself, and then each two groups of a factor that has several."""
    if _kind_of_test(factors) != "omnibus":
        return [None]
    return [None, *combinations(range(len(factors[0].levels)), 2)]


def _kind_of_test(factors: Sequence[Factor]) -> str:
    if len(factors) > 1:
        return "interaction"
    if factors[0].scores is not None:
        return "trend"
    return "omnibus" if len(factors[0].levels) > 2 else "pair"


def _labels(factors: Sequence[Factor], pair: _Pair) -> Row:
    """Name a test. An interaction compares the first factor's step `from`-`to` at two ends of the second."""
    labels: Row = {
        "test": "pair" if pair else _kind_of_test(factors),
        "comparison": f"'{term_name(factors)}'",
    }
    is_single = all(len(factor.levels) > 1 and factor.coding.shape[1] == 1 for factor in factors)
    if pair or is_single:
        low, high = pair or (0, -1)
        labels["from"], labels["to"] = factors[0].levels[low], factors[0].levels[high]
        labels["first"], labels["second"] = factors[-1].levels[low], factors[-1].levels[high]
        if labels["test"] == "pair":
            labels["comparison"] = f"{labels['second']} against {labels['first']}"
    return labels


def _spread_within_groups(values: Floats, term: Term | None) -> float:
    if term is None:
        return np.nan
    groups = orthonormal(np.column_stack([np.ones(len(values)), term.columns]))
    squares = np.square(residuals(groups, values[:, None] - values.mean())).sum()
    return np.sqrt(squares / max(1, len(values) - groups.shape[1])) or np.nan


def _figures(
    measure: Compared, part: str | None, pair: _Pair, adjusted: _Fits, as_shown: _Fits, spread: float
) -> Row:
    """Collect a test's numbers. Those of a time or a count go by its logarithm, but for the difference."""

    def in_general(as_logarithm: bool) -> WaldTest:
        if part in adjusted.terms:
            return adjusted.tests(measure, part, pair, as_logarithm=as_logarithm)[0]
        return WaldTest(as_shown.tests(measure, part, pair, as_logarithm=as_logarithm)[0].value)

    general = in_general(measure.is_ratio)
    _, on_these_tasks = as_shown.tests(measure, part, pair, as_logarithm=measure.is_ratio)
    effect, effect_here = _with_interval(general), _with_interval(on_these_tasks)
    difference, ratio = effect, np.full(3, np.nan)
    if measure.is_ratio:
        difference = _with_interval(in_general(as_logarithm=False))
        with np.errstate(over="ignore"):
            ratio, effect_here = np.exp(effect), np.exp(effect_here)

    row = {"p": general.p, "f": general.f, "freedom": general.degrees_of_freedom}
    row |= {"contrasts": general.contrasts, "error": general.error, "added": measure.added}
    for name, ends in (("difference", difference), ("ratio", ratio), ("effect_size", effect / spread)):
        row[name], row[f"{name}_low"], row[f"{name}_high"] = ends
    row["these_tasks_effect"], row["these_tasks_low"], row["these_tasks_high"] = effect_here
    return row | {"these_p": on_these_tasks.p}


def _with_interval(test: WaldTest) -> Floats:
    return np.array([test.value, *test.interval(SIGNIFICANCE_LEVEL)])
