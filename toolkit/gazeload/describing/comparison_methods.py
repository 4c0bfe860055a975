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
from gazeload_base.wording import counted, listed

_MOST_NAMED = 6


def comparison_methods(
    design: Conditions, tests: pd.DataFrame, facts: Mapping[str, Any], left_out: list[dict[str, str]]
) -> Iterator[Sentence]:
    titles, names = tests["title"].unique(), set(tests["measure"])
    measures = f"the {listed(titles)}" if len(titles) <= _MOST_NAMED else f"{len(titles)} measures of reading"
    factors = [
        f"{one.name} ({listed(one.levels) if one.scores is None else 'as a linear trend'})"
        for one in design.factors
    ]
    yield (
        f"We compared {measures} by {listed(factors)}"
        f"{' and by the interaction of the first two' * design.interaction}"
        f"{f', separately for each {design.within.name}' if design.within else ''}, in "
        f"{counts_used(tests, facts['simulated'])}."
    )
    yield from data_sentences(facts, left_out)
    if names & set(READING_ORDER):
        sources = cited("busjahn2015", *["peitek2020"] * any(one.startswith("down_to") for one in names))
        yield "Reading order was measured by the direction of moves and by alignment.", sources
    yield (
        "Each measure was fitted by a linear mixed model with restricted maximum likelihood"
        f"{f', adjusted for {listed(design.held_constant)}' if design.held_constant else ''}."
    )
    for (factor, model), _ in tests.groupby(["factor", "model"], sort=False):
        yield f"The model of {factor} had {model}."
    if tests["follows_order"].any():
        factors_in_order = listed(tests.loc[tests["follows_order"], "factor"].unique())
        yield (
            f"The values of {factors_in_order} came in the same order for most participants, so their test "
            "for the study's own tasks was not adjusted for the order."
        )
    if tests["added"].notna().any():
        zeros = ", after adding half the smallest positive value where some were 0" * bool(
            (tests["added"] > 0).any()
        )
        yield f"Times and counts were compared as logarithms{zeros}."
    yield "Contrasts were tested with Satterthwaite's degrees of freedom.", cited("kuznetsova2017")
    if (tests["test"] == "omnibus").any():
        yield "A factor of several groups had one F test, which the tests of its pairs had to follow."
    if (count := leading(tests)["p"].count()) > 1:
        yield f"The p-values were adjusted for the {count} tests by Holm's method.", cited("holm1979")
    yield f"The software was gazeload {version('gazeload')}."


def counts_used(tests: pd.DataFrame, is_simulated: bool = False) -> str:
    """Count the trials, participants and tasks that the tests used. Where tests differ, give the range."""
    names = {"trials": "simulated trial" if is_simulated else "trial", "participants": "participant"}
    phrases = []
    for column, name in (names | {"tasks": "task"}).items():
        fewest, most = tests[column].min(), tests[column].max()
        phrases.append(counted(most, name) if fewest == most else f"{fewest:,} to {counted(most, name)}")
    each = " each" if tests["within"].notna().any() else ""
    return "{} of {} on {}".format(*phrases) + each
