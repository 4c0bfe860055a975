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

from gazeload.analysis.describe.answers import overall_answer, question_rows, shown_answers
from gazeload.analysis.describe.description import DescribedStudy
from gazeload.analysis.describe.factors import ComparisonDesign
from gazeload.analysis.describe.reading import READING_ORDER, placed_fixations
from gazeload.analysis.describe.shown_tables import TABLES, comparison_names, description_tables
from gazeload.analysis.treatment import finding_facts, study_facts
from gazeload.io.writing import write_table
from gazeload.reports.dwell_views import FIGURE_NAMES, ShownCode, dwell_figures, reading_view
from gazeload.reports.methods_text import METHODS_FILES, Methods, Sentence, cited
from gazeload.reports.page import Picture, exhibit_files, write_page
from gazeload.reports.plotting import BLUE, COLOURS, MARKERS, mark_zero, name_rows, picture, row_offsets
from gazeload.reports.treatment_text import data_sentences, treatment_of
from gazeload.study.code import code_lines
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
_MOST_SERIES = 6
_MOST_DRAWN_MEASURES = 40
_MOST_NAMED_MEASURES = 6


def write_description(described: DescribedStudy, folder: Path) -> None:
    """Write the page with its figures and tables, and for a comparison the methods text."""
    result, study, design = described.result, described.study, described.design
    tables = vars(result)
    facts = study_facts(study) | finding_facts(described.findings)
    fixations = placed_fixations(study).merge(result.trials[TRIAL_KEYS])
    lines = code_lines(sources=described.sources)
    code_by_task = {task: ShownCode.of(study, task, lines) for task in fixations["task"].unique()}

    figures = {**_token_kinds_figure(result.token_kinds), **_differences_figure(result.differences)}
    tasks_by_figure = {}
    groups = result.trials[TRIAL_KEYS].set_index(TRIAL_KEYS)
    answers = methods = view = None
    if design:
        for factor in design.factors:
            groups[factor.name] = factor.shown_groups.array
        answers = _answers(result.differences)
        methods = Methods.of(_methods_sentences(design, result.differences, facts, result.left_out))
    if design and code_by_task:
        drawn = dwell_figures(design.factors[0], design.units, result.lines, code_by_task)
        for name, (tasks, figure) in zip(FIGURE_NAMES, drawn, strict=False):
            figures[name] = figure
            tasks_by_figure[name] = tasks
    if code_by_task:
        view = reading_view(fixations, code_by_task, described.tokens, result.tokens, groups)

    write_page(
        PAGE_FILE,
        folder,
        figures,
        description_tables(tables),
        methods,
        treatment=treatment_of(facts, result.left_out),
        design=design,
        answers=answers,
        view=view,
        dwell_figures=tasks_by_figure,
        counts=result.summary.set_index("figure")["value"],
        title=study.config.title or Path(study.name).name,
        simulated=study.config.simulated,
        warnings=result.warnings,
        left_out=result.left_out,
    )
    for name in _LONG_TABLES:
        if len(tables[name]):
            write_table(tables[name], folder / "tables" / f"{name}.csv")


def _answers(tests: pd.DataFrame) -> dict[str, Any]:
    """Gather the sentences that open the page of a comparison."""
    shown = shown_answers(tests)
    return {
        "overall": overall_answer(tests),
        "shown": shown,
        "others": [answer for answer in question_rows(tests)["answer"] if answer not in shown],
        "counts": _counts_used(tests),
    }


def _counts_used(tests: pd.DataFrame, is_simulated: bool = False) -> str:
    """Count the trials, participants and tasks that the tests used. Where tests differ, give the range."""

    def count(column: str, noun: str) -> str:
        fewest, most = tests[column].min(), tests[column].max()
        return counted(most, noun) if fewest == most else f"{fewest:,} to {counted(most, noun)}"

    trials = count("trials", "simulated trial" if is_simulated else "trial")
    text = f"{trials} of {count('participants', 'participant')} on {count('tasks', 'task')}"
    return f"{text} each" if tests["within"].notna().any() else text


def _token_kinds_figure(kinds: pd.DataFrame) -> dict[str, Picture]:
    if kinds.empty:
        return {}
    shares = ", ".join(f"{row.kind} {row.dwell_share:.0%}" for row in kinds.itertuples())
    text = f"Each kind of token's share of the dwell, beside its share of the characters: {shares}."
    return {"token_kinds": picture(partial(_draw_token_kinds, kinds), 5.4, 1.2 + 0.36 * len(kinds), text)}


def _draw_token_kinds(kinds: pd.DataFrame, figure: Figure) -> None:
    axes = figure.subplots()
    rows = np.arange(len(kinds))
    axes.barh(rows - 0.2, kinds["dwell_share"], 0.4, color=BLUE, label="of the dwell")
    axes.barh(rows + 0.2, kinds["character_share"], 0.4, color="0.75", label="of the characters")
    name_rows(axes, list(kinds["kind"]))
    axes.set_xlabel("share, as a mean over the trials")
    axes.legend(loc="lower right")


def _differences_figure(tests: pd.DataFrame) -> dict[str, Picture]:
    """Plot the effect sizes that have an interval. Of too many, those that differ are kept first."""
    if tests.empty or tests["effect_size_low"].isna().all():
        return {}
    tests = tests.dropna(subset="effect_size_low")
    tests = tests.assign(series=(tests["within"] + ", ").fillna("") + comparison_names(tests))
    for column, most in (("series", _MOST_SERIES), ("measure", _MOST_DRAWN_MEASURES)):
        differing_first = tests.sort_values("differs", ascending=False, kind="stable")
        tests = tests[tests[column].isin(differing_first[column].unique()[:most])]
    series_count = tests["series"].nunique()
    height = 0.9 + 0.22 * series_count + tests["measure"].nunique() * (0.26 + 0.08 * series_count)
    differing = ", ".join(tests.loc[tests["differs"], "title"].unique()) or "none"
    text = f"Each measure's effect size, with its 95% interval. Those that differ are: {differing}."
    return {"differences": picture(partial(_draw_differences, tests), 5.6, height, text)}


def _draw_differences(tests: pd.DataFrame, figure: Figure) -> None:
    """Draw a forest plot, with a row for each measure and a marker for each series."""
    axes = figure.subplots()
    titles = tests.groupby("measure", sort=False)["title"].first()
    series = tests.groupby("series", sort=False)
    offsets = row_offsets(series.ngroups)
    for (name, rows), offset, colour, marker in zip(series, offsets, COLOURS, cycle(MARKERS)):
        places = titles.index.get_indexer(rows["measure"]) + offset
        axes.hlines(places, rows["effect_size_low"], rows["effect_size_high"], colour, linewidth=1.2)
        faces = np.where(rows["differs"], colour, "white")
        axes.scatter(rows["effect_size"], places, s=24, c=faces, marker=marker, edgecolors=colour, zorder=3)
        # The legend would skip a label that starts with an underscore.
        axes.plot([], [], marker, color=colour, label=f" {name[:60]}")
    mark_zero(axes)
    # One very wide interval must not squeeze all others.
    reach = 1 + 1.5 * tests["effect_size"].abs().max()
    axes.set_xlim(*np.clip(axes.get_xlim(), -reach, reach))
    name_rows(axes, list(titles))
    axes.set_xlabel("effect size and 95% interval (filled: differs)")
    figure.legend(loc="outside upper center")


def _methods_sentences(
    design: ComparisonDesign, tests: pd.DataFrame, facts: Mapping[str, Any], left_out: list[dict[str, str]]
) -> Iterator[Sentence]:
    """Say what was compared, in which data, and by which models and tests."""
    yield _what_was_compared(design, tests, facts["simulated"])
    yield from data_sentences(facts, left_out)
    if tests["measure"].isin(READING_ORDER).any():
        references = cited("busjahn2015")
        if tests["measure"].str.startswith("down_to").any():
            references += cited("peitek2020")
        yield "Reading order was measured by the direction of moves and by alignment.", references

    adjustment = f", adjusted for {listed(design.held_constant)}" if design.held_constant else ""
    yield f"Each measure was fitted by a linear mixed model with restricted maximum likelihood{adjustment}."
    for (factor, model), _ in tests.groupby(["factor", "model"], sort=False):
        yield f"The model of {factor} had {model}."
    if tests["follows_order"].any():
        factors_in_order = listed(tests.loc[tests["follows_order"], "factor"].unique())
        yield (
            f"The values of {factors_in_order} came in the same order for most participants, so their test "
            "for the study's own tasks was not adjusted for the order."
        )
    if tests["added"].notna().any():
        sentence = "Times and counts were compared as logarithms"
        if (tests["added"] > 0).any():
            sentence += ", after adding half the smallest positive value where some were 0"
        yield f"{sentence}."

    yield "Contrasts were tested with Satterthwaite's degrees of freedom.", cited("kuznetsova2017")
    if (tests["test"] == "omnibus").any():
        yield "A factor of several groups had one F test, which the tests of its pairs had to follow."
    test_count = question_rows(tests)["p"].count()
    if test_count > 1:
        yield f"The p-values were adjusted for the {test_count} tests by Holm's method.", cited("holm1979")
    yield f"The software was gazeload {version('gazeload')}."


def _what_was_compared(design: ComparisonDesign, tests: pd.DataFrame, is_simulated: bool) -> str:
    """Name the measures, the factors with their groups, and the trials."""
    titles = tests["title"].unique()
    measures = f"the {listed(titles)}"
    if len(titles) > _MOST_NAMED_MEASURES:
        measures = f"{len(titles)} measures of reading"
    factors = []
    for factor in design.factors:
        coding = listed(factor.levels) if factor.scores is None else "as a linear trend"
        factors.append(f"{factor.name} ({coding})")
    sentence = f"We compared {measures} by {listed(factors)}"
    if design.interaction:
        sentence += " and by the interaction of the first two"
    if design.within:
        sentence += f", separately for each {design.within.name}"
    return f"{sentence}, in {_counts_used(tests, is_simulated)}."
