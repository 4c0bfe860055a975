"""Test each measure for each factor. All tests of a measure come from one fit of its mixed model."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from gazeload.analysis.describe.answers import QUESTION_KEYS, Row, with_answers
from gazeload.analysis.describe.factors import ComparisonDesign, Factor, term_name
from gazeload.analysis.describe.measures import ComparedMeasure
from gazeload_base.arrays import Floats, holm_adjusted, number_rows
from gazeload_base.findings import notice, warn
from gazeload_base.wording import SIGNIFICANCE_LEVEL, listed, some
from gazeload_pipelines.data.identities import FAMILY, READER, TASK
from gazeload_pipelines.independence.adjustment import orthonormal
from gazeload_pipelines.independence.contrast import CodedFactor, Term, TermModel, mostly_varies
from gazeload_pipelines.independence.mixed_model import Estimates, WaldTest, detectable, residuals

_COLUMNS = [
    "measure",
    "first",
    "second",
    "difference",
    "difference_low",
    "difference_high",
    "effect_size",
    "effect_size_low",
    "effect_size_high",
    "freedom",
    "p",
    "p_adjusted",
    "differs",
    "factor",
    "test",
    "within",
    "ratio",
    "ratio_low",
    "ratio_high",
    "added",
    "slope",
    "f",
    "contrasts",
    "detectable",
    "these_tasks_low",
    "these_tasks_high",
    "these_tasks_p",
    "title",
    "unit",
    "answer",
    "these_tasks_effect",
    "follows_order",
    "trials",
    "participants",
    "tasks",
    "model",
]
_PLURALS = {READER: "participants", TASK: "tasks", FAMILY: "task families"}
# The places of two groups among a factor's levels, or None for the whole term.
_Pair = tuple[int, int] | None
# A value of `within`, or None for the whole study.
_Part = str | None


def group_means(measures: Sequence[ComparedMeasure], design: ComparisonDesign) -> pd.DataFrame:
    """Describe each measure in each group and part of the study. An interaction has a group for each cell."""
    values = pd.DataFrame({measure.name: measure.values for measure in measures})
    tables = []
    for term in design.terms:
        groups = pd.DataFrame({f"group {place}": factor.shown_groups for place, factor in enumerate(term)})
        for part, trials in design.parts.items():
            for names, members in groups.loc[trials].groupby(list(groups)):
                table = _describe_group(", ".join(names), values.loc[members.index], design.units)
                tables.append(table.assign(factor=term_name(term), within=part)[table["trials"] > 0])
    table = pd.concat(tables).rename_axis("measure").reset_index()
    return _by_measure(table, measures).astype({"within": "str"})


def _describe_group(name: str, values: pd.DataFrame, units: pd.DataFrame) -> pd.DataFrame:
    """Make a row for each measure. `values` has a row for each of the group's trials."""
    is_known = values.notna()
    return pd.DataFrame(
        {
            "group": name,
            "participants": is_known.groupby(units["participant"]).any().sum(),
            "tasks": is_known.groupby(units["task"]).any().sum(),
            "trials": is_known.sum(),
            "mean": values.mean(),
            "sd": values.std(),
            "median": values.median(),
        }
    )


def group_differences(measures: Sequence[ComparedMeasure], design: ComparisonDesign) -> pd.DataFrame:
    """Make a row for each test. The pairs of a factor with several groups follow its omnibus test."""
    # Measures that are known for the same trials share their model.
    by_known_trials = defaultdict(list)
    for measure in measures:
        by_known_trials[measure.values.notna().to_numpy().tobytes()].append(measure)
    rows: list[Row] = []
    for term in design.terms:
        for sharing_measures in by_known_trials.values():
            rows.extend(_test_term(sharing_measures, term, design))
    table = _by_measure(pd.DataFrame(rows), measures)
    table = table.reindex(columns=list(dict.fromkeys([*table, *_COLUMNS, "from", "to"])))
    table = table.astype(dict.fromkeys(["first", "second", "within", "model"], "str"))

    table["p_adjusted"], multipliers = _adjust_p_values(table, table["p"])
    table["these_tasks_p"], _ = _adjust_p_values(table, table["these_tasks_raw_p"])
    table["differs"] = table["p_adjusted"] < SIGNIFICANCE_LEVEL
    table["detectable"] = _detectable_sizes(table, SIGNIFICANCE_LEVEL / multipliers, measures)
    _tell_limits(table)
    return with_answers(table, design)[_COLUMNS]


def _by_measure(table: pd.DataFrame, measures: Sequence[ComparedMeasure]) -> pd.DataFrame:
    """Sort the rows in the order of the measures, and add their titles and units."""
    rows = [(measure.name, measure.title, measure.unit) for measure in measures]
    names = pd.DataFrame(rows, columns=["measure", "title", "unit"])
    return names.merge(table)[[*table, "title", "unit"]]


def _adjust_p_values(table: pd.DataFrame, p: pd.Series) -> tuple[pd.Series, Floats]:
    """Return the adjusted p-values, and by how much each is multiplied at the most.

    Holm's correction is over the questions. A pair of groups can only differ once its omnibus test has.
    """
    question = table.groupby(QUESTION_KEYS).ngroup()
    is_omnibus = table["test"] == "omnibus"
    omnibus_p = p.where(is_omnibus).groupby(question).transform("first")
    follows_omnibus = omnibus_p.notna() & ~is_omnibus

    question_p = p[~follows_omnibus].dropna()
    holm_p = pd.Series(holm_adjusted(question_p.to_numpy()), question_p.index).reindex(table.index)

    # Once k groups are known to differ, only the pairs among k - 1 of them can be alike (Shaffer 1986).
    pair_count = follows_omnibus.groupby(question).transform("sum")
    other_group_count = (np.sqrt(8 * pair_count + 1) - 1) / 2
    most_true_nulls = (pair_count - other_group_count).where(follows_omnibus, 1)
    multipliers = max(1, len(question_p)) * most_true_nulls
    pair_p = np.maximum(p * multipliers, holm_p.groupby(question).transform("first"))
    return holm_p.mask(follows_omnibus, pair_p).clip(upper=1), multipliers.to_numpy()


def _detectable_sizes(table: pd.DataFrame, levels: Floats, measures: Sequence[ComparedMeasure]) -> Floats:
    """Compute the difference or ratio that each test finds 4 times in 5, if the measure reaches that far."""
    error, contrasts, degrees_of_freedom = table[["error", "contrasts", "freedom"]].to_numpy(dtype=float).T
    sizes = detectable(error, contrasts, degrees_of_freedom, levels)
    ranges = {measure.name: measure.tested.max() - measure.tested.min() for measure in measures}
    sizes[sizes > table["measure"].map(ranges).to_numpy()] = np.nan
    is_ratio = table["added"].notna().to_numpy()
    sizes[is_ratio] = np.exp(sizes[is_ratio])
    return sizes


def _tell_limits(table: pd.DataFrame) -> None:
    """Tell of each comparison that has no test, and of each factor that goes with the order of the trials."""
    is_tested = table.groupby("comparison", sort=False)[["p", "these_tasks_raw_p"]].count().any(axis=1)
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


def _test_term(
    measures: Sequence[ComparedMeasure], term: Sequence[Factor], design: ComparisonDesign
) -> Iterator[Row]:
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
        of_part = {
            "factor": term_name(term),
            "within": part,
            "part": number,
            "follows_order": follows_order,
            "participants": design.units.loc[trials, READER].nunique(),
            "tasks": design.units.loc[trials, TASK].nunique(),
            "trials": len(trials),
            "model": adjusted.in_words(part) or as_shown.in_words(part),
        }
        for measure in measures:
            values = measure.tested[trials].to_numpy(dtype=float)
            pooled_sd = _pooled_sd(values, as_shown.terms.get(part))
            for pair in _pairs(factors):
                row = {"measure": measure.name, **of_part, **_test_names(factors, pair)}
                row |= _test_figures(measure, part, pair, adjusted, as_shown, pooled_sd)
                if row["test"] == "trend":
                    row["slope"] = row["difference"] / factors[0].span
                yield row


class _Fits:
    """A term's model in each part that allows one, and each measure's fit once it has been asked for."""

    def __init__(
        self, term: Sequence[Factor], design: ComparisonDesign, parts: Mapping[_Part, pd.Index]
    ) -> None:
        self._trials = parts
        self._has_variants = design.units[TASK].nunique() > design.units[FAMILY].nunique()
        self.terms: dict[_Part, Term] = {}
        for part, trials in parts.items():
            factors = [factor.among(trials) for factor in term]
            if all(len(factor.levels) > 1 for factor in factors):
                coded_factors = [_coded(factor) for factor in factors]
                coded_term = Term(coded_factors, design.units.loc[trials], design.adjusters(trials, term))
                if coded_term.fixed is not None:
                    self.terms[part] = coded_term

        # Parts with tasks of their own share one model, so that all tasks tell how much tasks vary.
        if design.parts_divide_tasks and self.terms:
            part_sets = [list(self.terms)]
        else:
            part_sets = [[part] for part in self.terms]
        self._models: dict[_Part, tuple[TermModel, list[_Part]]] = {}
        for joint_parts in part_sets:
            model = TermModel.of([self.terms[part] for part in joint_parts])
            for part in joint_parts:
                self._models[part] = model, joint_parts
        self._estimates: dict[tuple[str, bool, _Part], Estimates] = {}

    def tests(
        self, measure: ComparedMeasure, part: _Part, pair: _Pair, *, as_logarithm: bool
    ) -> tuple[WaldTest, WaldTest]:
        """Return the test for tasks in general, and that for these very tasks."""
        if part not in self._models:
            return WaldTest(), WaldTest()
        model, joint_parts = self._models[part]
        if (measure.name, as_logarithm, part) not in self._estimates:
            values = measure.tested if as_logarithm else measure.values
            outcomes = [values[self._trials[name]].to_numpy(dtype=float) for name in joint_parts]
            for name, estimates in zip(joint_parts, model.fit(outcomes), strict=True):
                self._estimates[measure.name, as_logarithm, name] = estimates
        return model.tests(joint_parts.index(part), self._estimates[measure.name, as_logarithm, part], pair)

    def in_words(self, part: _Part) -> str | None:
        """Name the effects of participants and tasks that the part's model has."""
        if part not in self._models:
            return None
        model, joint_parts = self._models[part]
        place = joint_parts.index(part)
        components = model.components(place)
        units_by_effect = {
            "fixed effects of": model.fixed_units(place),
            "random intercepts of": [component.unit for component in components if not component.slopes],
            "random slopes of": [component.unit for component in components if component.slopes],
            "a variance for each group of": [
                component.unit for component in components if component.group is not None
            ],
        }
        phrases = [f"{effect} {self._plurals(units)}" for effect, units in units_by_effect.items() if units]
        if len(joint_parts) > 1:
            phrases.append("the same variances of tasks in all parts")
        return "; ".join(phrases) or "no effects of participants or tasks"

    def _plurals(self, units: Sequence[str]) -> str:
        if not self._has_variants:
            units = [TASK if unit == FAMILY else unit for unit in units]
        return listed(dict.fromkeys(_PLURALS[unit] for unit in units))


def _coded(factor: Factor) -> CodedFactor:
    return CodedFactor(
        factor.groups.cat.codes.to_numpy(dtype=np.intp), factor.coding, factor.scores is not None
    )


def _follows_order(term: Sequence[Factor], design: ComparisonDesign, is_known: pd.Series) -> bool:
    """Tell whether the participants met the term's groups at the same places of their order."""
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


def _test_names(factors: Sequence[Factor], pair: _Pair) -> Row:
    """Name a test. An interaction compares the first factor's step `from`-`to` at two ends of the second."""
    names = {"test": "pair" if pair else _kind_of_test(factors), "comparison": f"'{term_name(factors)}'"}
    if pair or all(map(_is_one_contrast, factors)):
        low, high = pair or (0, -1)
        names["from"], names["to"] = factors[0].levels[low], factors[0].levels[high]
        names["first"], names["second"] = factors[-1].levels[low], factors[-1].levels[high]
        if names["test"] == "pair":
            names["comparison"] = f"{names['second']} against {names['first']}"
    return names


def _is_one_contrast(factor: Factor) -> bool:
    """Tell whether a factor has two groups or a trend."""
    return len(factor.levels) > 1 and factor.coding.shape[1] == 1


def _pooled_sd(values: Floats, term: Term | None) -> float:
    """Compute the standard deviation within the term's groups, which is the unit of the effect size."""
    if term is None:
        return np.nan
    basis = orthonormal(np.column_stack([np.ones(len(values)), term.columns]))
    sum_of_squares = np.square(residuals(basis, values[:, None] - values.mean())).sum()
    degrees_of_freedom = max(1, len(values) - basis.shape[1])
    return np.sqrt(sum_of_squares / degrees_of_freedom) or np.nan


def _test_figures(
    measure: ComparedMeasure, part: _Part, pair: _Pair, adjusted: _Fits, as_shown: _Fits, pooled_sd: float
) -> Row:
    """Collect a test's numbers. Those of a time or a count go by its logarithm, but for the difference."""

    def test_in_general(as_logarithm: bool) -> WaldTest:
        if part in adjusted.terms:
            return adjusted.tests(measure, part, pair, as_logarithm=as_logarithm)[0]
        # The order leaves nothing of the term, so it has an estimate and no test.
        unadjusted, _ = as_shown.tests(measure, part, pair, as_logarithm=as_logarithm)
        return WaldTest(unadjusted.value)

    general = test_in_general(as_logarithm=measure.is_ratio)
    _, on_these_tasks = as_shown.tests(measure, part, pair, as_logarithm=measure.is_ratio)
    effect = _with_interval(general)
    these_tasks_effect = _with_interval(on_these_tasks)
    if measure.is_ratio:
        difference = _with_interval(test_in_general(as_logarithm=False))
        with np.errstate(over="ignore"):
            ratio = np.exp(effect)
            these_tasks_effect = np.exp(these_tasks_effect)
    else:
        difference = effect
        ratio = np.full(3, np.nan)

    row = {
        "p": general.p,
        "f": general.f,
        "freedom": general.degrees_of_freedom,
        "contrasts": general.contrasts,
        "error": general.error,
        "added": measure.added,
        "these_tasks_raw_p": on_these_tasks.p,
    }
    for name, estimate in (("difference", difference), ("ratio", ratio), ("effect_size", effect / pooled_sd)):
        row[name], row[f"{name}_low"], row[f"{name}_high"] = estimate
    row["these_tasks_effect"], row["these_tasks_low"], row["these_tasks_high"] = these_tasks_effect
    return row


def _with_interval(test: WaldTest) -> Floats:
    """Return the estimate, and the low and the high end of its interval."""
    return np.array([test.value, *test.interval(SIGNIFICANCE_LEVEL)])
