"""The methods paragraph of a comparison."""

from collections.abc import Iterator, Mapping
from importlib.metadata import version
from typing import Any

import pandas as pd

from gazeload.checking.treatment import data_sentences
from gazeload.describing.answers import leading
from gazeload.describing.factors import Conditions
from gazeload.describing.trial_figures import READING_ORDER
from gazeload.pages.methods_text import Sentence
from gazeload.pages.references import cited
from gazeload.pages.wording import counted, listed

_MOST_NAMED = 6


def comparison_methods(
    design: Conditions, tests: pd.DataFrame, facts: Mapping[str, Any], left_out: list[dict[str, str]]
) -> Iterator[Sentence]:
    units, titles, names = design.units, tests["title"].unique(), set(tests["measure"])
    measures = f"the {listed(titles)}" if len(titles) <= _MOST_NAMED else f"{len(titles)} measures of reading"
    factors = [
        f"{one.name} ({listed(one.levels) if one.scores is None else 'as a linear trend'})"
        for one in design.factors
    ]
    yield (
        f"We compared {measures} by {listed(factors)}"
        f"{' and by the interaction of the first two' * design.interaction}"
        f"{f', separately for each {design.within.name}' if design.within else ''}, in "
        f"{counted(len(units), 'simulated trial' if facts['simulated'] else 'trial')} of "
        f"{counted(units['participant'].nunique(), 'participant')} on "
        f"{counted(units['task'].nunique(), 'task')}."
    )
    yield from data_sentences(facts, left_out)
    if names & set(READING_ORDER):
        sources = cited("busjahn2015", *["peitek2020"] * any(one.startswith("down_to") for one in names))
        yield "Reading order was measured by the direction of moves and by alignment.", sources
    held = [*design.covariates, *["the other factors"] * (len(design.factors) > 1)]
    yield (
        "Effects were estimated by least squares, within participants and within tasks or their families "
        f"wherever the factor varied in those{f', and adjusted for {listed(held)}' if held else ''}."
    )
    if tests["added"].notna().any():
        zeros = ", after adding half the smallest positive value where some were 0" * bool(
            (tests["added"] > 0).any()
        )
        yield f"Times and counts were compared as logarithms{zeros}."
    yield (
        "Variances were robust to clusters of participants and of task families, with a small-sample "
        "correction, and were joined as in a quasi F ratio.",
        cited("bell2002", "clark1973"),
    )
    if tests["first"].isna().any():
        yield (
            "Terms of several contrasts had one F test with corrected degrees of freedom, which any test "
            "of pairs had to follow.",
            cited("greenhouse1959"),
        )
    if (count := leading(tests)["p"].count()) > 1:
        yield f"The p-values were adjusted for the {count} tests by Holm's method.", cited("holm1979")
    yield f"The software was gazeload {version('gazeload')}."
