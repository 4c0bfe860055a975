"""The page of `describe`, with its figures and its methods text."""

from collections.abc import Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from gazeload.analysis.describe.answers import overall_answer, question_rows
from gazeload.analysis.describe.description import DescribedStudy, Description
from gazeload.analysis.describe.factors import ComparisonDesign
from gazeload.analysis.describe.reading import READING_ORDER, placed_fixations
from gazeload.analysis.describe.shown_tables import TABLES, description_tables, leading_table, leading_tests
from gazeload.analysis.treatment import finding_facts, study_facts
from gazeload.io.writing import write_table
from gazeload.reports.describe_figures import (
    MOST_DRAWN_TASKS,
    MOST_DRAWN_TESTS,
    forest_picture,
    tasks_picture,
    token_kinds_picture,
)
from gazeload.reports.dwell_views import FIGURE_NAMES, ShownCode, dwell_figures, reading_view
from gazeload.reports.methods_text import METHODS_FILES, Methods, Sentence, cited
from gazeload.reports.page import Picture, exhibit_files, write_page
from gazeload.reports.treatment_text import data_sentences, treatment_of
from gazeload.study.code import code_lines
from gazeload_base.wording import counted, listed
from gazeload_features.core.levels import TRIAL_KEYS

PAGE_FILE = "describe.html"
# These are too long for the page.
_LONG_TABLES = ("trials", "lines", "tokens", "areas", "transitions")
FILES = (
    PAGE_FILE,
    *METHODS_FILES,
    *exhibit_files(
        ("tasks", "token_kinds", "differences", "all_differences", *FIGURE_NAMES), (*TABLES, "leading")
    ),
    *(f"tables/{name}.csv" for name in _LONG_TABLES),
)
_MOST_CONDITIONS = 3
_MOST_NAMED_MEASURES = 6


def write_description(described: DescribedStudy, folder: Path) -> None:
    """Write the page with its figures and tables, and for a comparison the methods text."""
    result, study, design = described.result, described.study, described.design
    tables = vars(result)
    facts = study_facts(study) | finding_facts(described.findings)
    fixations = placed_fixations(study).merge(result.trials[TRIAL_KEYS])
    lines = code_lines(sources=described.sources)
    code_by_task = {task: ShownCode.of(study, task, lines) for task in fixations["task"].unique()}

    title = study.config.title or Path(study.name).name
    if study.config.simulated and "imulated" not in title:
        title += " (simulated data)"
    figures = _figures(result, design, title)
    shown_tables = description_tables(tables)
    conditions = _conditions_by_task(result.trials, design)
    tasks_by_figure = {}
    groups = result.trials[TRIAL_KEYS].set_index(TRIAL_KEYS)
    comparison = methods = view = None
    if design:
        for factor in design.factors:
            groups[factor.name] = factor.shown_groups.array
        tests = result.differences
        leading = leading_tests(tests, result.areas)
        shown_tables["leading"] = leading_table(leading)
        comparison = {
            "answer": overall_answer(tests, leading),
            "counts": _counts_used(tests),
            "sentences": list(tests["answer"]),
            "leading": len(leading),
            "is_all_drawn": tests["effect_size"].count() <= MOST_DRAWN_TESTS,
            "has_untested": tests[["p", "these_tasks_p"]].isna().all(axis=1).any(),
        }
        methods = Methods.of(_methods_sentences(design, result.differences, facts, result.left_out))
    if design and code_by_task:
        drawn = dwell_figures(design.factors[0], design.units, result.lines, code_by_task, title)
        for name, (tasks, figure) in zip(FIGURE_NAMES, drawn, strict=False):
            figures[name] = figure
            tasks_by_figure[name] = tasks
    if code_by_task:
        view = reading_view(fixations, code_by_task, described.tokens, result.tokens, groups, conditions)

    write_page(
        PAGE_FILE,
        folder,
        figures,
        shown_tables,
        methods,
        treatment=treatment_of(facts, result.left_out),
        design=design,
        comparison=comparison,
        view=view,
        dwell_figures=tasks_by_figure,
        counts=result.summary.set_index("figure")["value"],
        subject=title,
        most_drawn_tasks=MOST_DRAWN_TASKS,
        most_drawn_tests=MOST_DRAWN_TESTS,
        warnings=result.warnings,
        left_out=result.left_out,
    )
    for name in _LONG_TABLES:
        if len(tables[name]):
            write_table(tables[name], folder / "tables" / f"{name}.csv")


def _figures(result: Description, design: ComparisonDesign | None, title: str) -> dict[str, Picture]:
    """Draw each figure that the description has the data for. All tests get one if not all of them lead."""
    figures = {
        "tasks": tasks_picture(result.trials, result.tasks["task"], title),
        "token_kinds": token_kinds_picture(result.token_kinds, title),
    }
    if design:
        leading = leading_tests(result.differences, result.areas)
        figures["differences"] = forest_picture(leading, title)
        if len(leading) < len(result.differences):
            figures["all_differences"] = forest_picture(result.differences, title)
    return {name: figure for name, figure in figures.items() if figure}


def _conditions_by_task(trials: pd.DataFrame, design: ComparisonDesign | None) -> dict[str, str]:
    """Say what sets each task apart: its groups in the comparison, and then its text in the sheets."""
    columns = {}
    if design:
        factors = [*design.factors, *filter(None, [design.within])]
        columns = {factor.name: factor.groups.astype("str") for factor in factors}
    for name, cells in trials.drop(columns=TRIAL_KEYS).select_dtypes(exclude=["number", "bool"]).items():
        if name != "family" and name.casefold() not in map(str.casefold, columns):
            columns[name] = cells
    by_task = pd.DataFrame(columns, trials.index).groupby(trials["task"])
    values = by_task.first()
    # A column with another value for each task names a file or the task, and is no condition.
    is_condition = (by_task.nunique().max() == 1) & values.nunique().between(2, max(2, len(values) - 1))
    values = values.loc[:, is_condition].iloc[:, :_MOST_CONDITIONS]
    return {
        task: ", ".join(f"{name}: {str(value)[:40]}" for name, value in row.dropna().items())
        for task, row in values.iterrows()
    }


def _counts_used(tests: pd.DataFrame, is_simulated: bool = False) -> str:
    """Count the trials, participants and tasks that the tests used. Where tests differ, give the range."""

    def count(column: str, noun: str) -> str:
        fewest, most = tests[column].min(), tests[column].max()
        return counted(most, noun) if fewest == most else f"{fewest:,} to {counted(most, noun)}"

    trials = count("trials", "simulated trial" if is_simulated else "trial")
    text = f"{trials} of {count('participants', 'participant')} on {count('tasks', 'task')}"
    return f"{text} each" if tests["within"].notna().any() else text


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
