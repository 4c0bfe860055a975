"""The tests of one factor or interaction. All tests of a measure come from one fit of its mixed model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from gazeload.describing.factors import Conditions, Factor, term_name
from gazeload.describing.measures import Compared
from gazeload_base.arrays import Floats, number_rows
from gazeload_base.wording import LEVEL, listed
from gazeload_pipelines.data.identities import FAMILY, READER, TASK
from gazeload_pipelines.independence.adjustment import orthonormal
from gazeload_pipelines.independence.contrast import Coded, Term, TermModel, mostly_varies
from gazeload_pipelines.independence.mixed_model import Estimates, WaldTest, residuals

Row = dict[str, Any]
# The places of two groups among a factor's levels, or None for the whole term.
_Pair = tuple[int, int] | None
_Parts = Mapping[str | None, pd.Index]
_PLURALS = {READER: "participants", TASK: "tasks", FAMILY: "task families"}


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
    return np.array([test.value, *test.interval(LEVEL)])
