"""The page of `describe`, with its figures and its methods text."""

from collections.abc import Iterator, Mapping
from functools import partial
from importlib.metadata import version
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gazeload.analysis.describe.answers import leading, overall_answer, shown_answers
from gazeload.analysis.describe.factors import Conditions
from gazeload.analysis.describe.reading import READING_ORDER, placed_fixations, study_tokens
from gazeload.analysis.describe.shown_tables import TABLES, comparison_names, description_tables
from gazeload.analysis.treatment import study_facts
from gazeload.io.writing import write_table
from gazeload.reports.dwell_views import FIGURE_NAMES, ShownCode, dwell_figures, reading_view
from gazeload.reports.methods_text import METHODS_FILES, Methods, Sentence, cited
from gazeload.reports.page import Picture, exhibit_files, write_page
from gazeload.reports.plotting import BLUE, COLOURS, MARKERS, mark_zero, name_rows, picture
from gazeload.reports.treatment_text import data_sentences, treatment_of
from gazeload.study.code import code_lines
from gazeload.study.folder import Study
from gazeload.study.sources import Place, Source
from gazeload_base.wording import counted, listed
from gazeload_features.core.levels import TRIAL_KEYS

PAGE_FILE = "describe.html"
# These are too long for the page.
_LONG_TABLES = ("participants", "trials", "lines", "tokens", "areas", "transitions")
FILES = (
    PAGE_FILE,
    *METHODS_FILES,
    *exhibit_files(("token_kinds", "differences", *FIGURE_NAMES), TABLES),
    *(f"tables/{name}.csv" for name in _LONG_TABLES),
)
_MOST_SERIES, _MOST_ROWS = 6, 40
_MOST_NAMED = 6


def write_description(
    folder: Path,
    study: Study,
    sources: Mapping[Place, Source],
    found: Mapping[str, pd.DataFrame],
    design: Conditions | None,
    told: Mapping[str, Any],
) -> None:
    fixations = placed_fixations(study).merge(found["trials"][TRIAL_KEYS])
    lines, tests, facts = code_lines(sources=sources), found["differences"], study_facts(study)
    codes = {task: ShownCode.of(study, task, lines) for task in fixations["task"].unique()}
    groups = found["trials"][TRIAL_KEYS].set_index(TRIAL_KEYS)
    figures, of_tasks, answers = _figures(found), {}, None
    if design:
        groups = groups.assign(**{one.name: one.shown.array for one in design.factors})
        drawn = dwell_figures(design.factors[0], design.units, found["lines"], codes) if codes else ()
        for name, (tasks, figure) in zip(FIGURE_NAMES, drawn, strict=False):
            figures[name], of_tasks[name] = figure, tasks
        shown = shown_answers(tests)
        others = [one for one in leading(tests)["answer"] if one not in shown]
        answers = {"overall": overall_answer(tests), "shown": shown, "others": others}
        answers["counts"] = counts_used(tests)
    view = reading_view(fixations, codes, study_tokens(sources), found["tokens"], groups) if codes else {}
    write_page(
        PAGE_FILE,
        folder,
        figures,
        description_tables(found),
        Methods.of(comparison_methods(design, tests, facts, told["left_out"])) if design else None,
        treatment=treatment_of(facts, told["left_out"]),
        design=design,
        answers=answers,
        view=view if view.get("tasks") else None,
        dwell_figures=of_tasks,
        counts=found["summary"].set_index("figure")["value"],
        title=study.config.title or Path(study.name).name,
        simulated=study.config.simulated,
        **told,
    )
    for name in _LONG_TABLES:
        if len(found[name]):
            write_table(found[name], folder / "tables" / f"{name}.csv")


def _figures(found: Mapping[str, pd.DataFrame]) -> dict[str, Picture]:
    figures, kinds, tests = {}, found["token_kinds"], found["differences"]
    if len(kinds):
        shares = ", ".join(f"{row.kind} {row.dwell_share:.0%}" for row in kinds.itertuples())
        text = f"Each kind of token's share of the dwell, beside its share of the characters: {shares}."
        figures["token_kinds"] = picture(partial(_draw_kinds, kinds), 5.4, 1.2 + 0.36 * len(kinds), text)
    if len(tests) and len(tests := tests.dropna(subset="effect_size_low")):
        tests = tests.assign(series=(tests["within"] + ", ").fillna("") + comparison_names(tests))
        for column, most in (("series", _MOST_SERIES), ("measure", _MOST_ROWS)):
            first = tests.sort_values("differs", ascending=False, kind="stable")[column].unique()[:most]
            tests = tests[tests[column].isin(first)]
        series = tests["series"].nunique()
        height = 0.9 + 0.22 * series + tests["measure"].nunique() * (0.26 + 0.08 * series)
        shown = ", ".join(tests.loc[tests["differs"], "title"].unique()) or "none"
        text = f"Each measure's effect size, with its 95% interval. Those that differ are: {shown}."
        figures["differences"] = picture(partial(_draw_differences, tests), 5.6, height, text)
    return figures


def _draw_kinds(kinds: pd.DataFrame, figure: Figure) -> None:
    axes, places = figure.subplots(), np.arange(len(kinds))
    axes.barh(places - 0.2, kinds["dwell_share"], 0.4, color=BLUE, label="of the dwell")
    axes.barh(places + 0.2, kinds["character_share"], 0.4, color="0.75", label="of the characters")
    name_rows(axes, list(kinds["kind"]))
    axes.set_xlabel("share, as a mean over the trials")
    axes.legend(loc="lower right")


def _draw_differences(tests: pd.DataFrame, figure: Figure) -> None:
    axes, titles = figure.subplots(), tests.groupby("measure", sort=False)["title"].first()
    series = list(tests.groupby("series", sort=False))
    for at, ((name, rows), colour, marker) in enumerate(zip(series, COLOURS, cycle(MARKERS))):
        places = titles.index.get_indexer(rows["measure"]) + (at - (len(series) - 1) / 2) * 0.7 / len(series)
        axes.hlines(places, rows["effect_size_low"], rows["effect_size_high"], colour, linewidth=1.2)
        faces = np.where(rows["differs"], colour, "white")
        axes.scatter(rows["effect_size"], places, 24, faces, marker=marker, edgecolors=colour, zorder=3)
        axes.plot([], [], marker, color=colour, label=f" {name[:60]}")
    mark_zero(axes)
    reach = 1 + 1.5 * tests["effect_size"].abs().max()
    axes.set_xlim(*np.clip(axes.get_xlim(), -reach, reach))
    name_rows(axes, list(titles))
    axes.set_xlabel("effect size and 95% interval (filled: differs)")
    figure.legend(loc="outside upper center")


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
