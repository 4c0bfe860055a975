"""Word each test of a comparison as a sentence that could stand in a paper, and sum them up in one."""

from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from gazeload.analysis.describe.factors import ComparisonDesign
from gazeload_base.wording import NO_VALUE, SIGNIFICANCE_LEVEL, counted, figure_text, listed, p_text, some

# A row of the table of differences.
Row = dict[str, Any]
# The rows of one measure, one factor and one part of the study answer one question.
QUESTION_KEYS = ["part", "factor", "measure"]
# A ratio above this is not a size that anybody would look for.
_LARGEST_RATIO = 100
_MOST_NAMED_MEASURES = 3


def with_answers(tests: pd.DataFrame, design: ComparisonDesign) -> pd.DataFrame:
    """Add each test's `answer` to the table of differences."""
    pairs = tests[tests["test"] == "pair"].dropna(subset="effect_size")
    widest = pairs["effect_size"].abs().groupby([pairs[key] for key in QUESTION_KEYS]).idxmax()
    question_of = itemgetter(*QUESTION_KEYS)
    widest_pairs = {question_of(row): row for row in pairs.loc[widest].to_dict("records")}
    answers = [_answer(row, widest_pairs.get(question_of(row)), design) for row in tests.to_dict("records")]
    return tests.assign(answer=answers)


def overall_answer(tests: pd.DataFrame, leading: pd.DataFrame) -> str:
    """Say in one sentence how many questions show a difference: in the leading measures, and in the rest."""
    questions = question_rows(tests)
    is_leading = questions["measure"].isin(leading["measure"])
    opening = f"By {listed(questions['factor'].unique())}"
    if is_leading.all():
        return f"{opening}, {_count_of_differences(questions)}."
    titles = some(questions.loc[is_leading, "title"].unique(), _MOST_NAMED_MEASURES)
    first = _count_of_differences(questions[is_leading], with_names=False)
    others = _count_of_differences(questions[~is_leading], with_names=False)
    return f"{opening}, in the {titles}, {first}; in other measures, {others}."


def _count_of_differences(questions: pd.DataFrame, with_names: bool = True) -> str:
    """Count the tests that show a difference, and those that do so for the study's own tasks only."""

    def names(rows: pd.DataFrame) -> str:
        return f" ({some(rows['title'].unique(), _MOST_NAMED_MEASURES)})" if with_names and len(rows) else ""

    def share(rows: pd.DataFrame, total: int) -> str:
        return f"{len(rows)} of {counted(total, 'test')} {'shows' if len(rows) == 1 else 'show'} a difference"

    differing = questions[questions["differs"]]
    on_these_tasks = questions[differs_on_these_tasks_only(questions)]
    if questions["p"].count():
        text = share(differing, questions["p"].count()) + names(differing)
        if len(on_these_tasks):
            text += f", and {len(on_these_tasks)} on these very tasks only{names(on_these_tasks)}"
        return text
    if questions["these_tasks_p"].count():
        count = share(on_these_tasks, questions["these_tasks_p"].count())
        return f"{count} on these very tasks{names(on_these_tasks)}"
    return "nothing could be tested"


def differs_on_these_tasks_only(tests: pd.DataFrame) -> pd.Series:
    return ~tests["differs"] & (tests["these_tasks_p"] < SIGNIFICANCE_LEVEL)


def question_rows(tests: pd.DataFrame) -> pd.DataFrame:
    """Drop the pairs that follow an omnibus test."""
    has_omnibus = _omnibus_p(tests).notna()
    return tests[~(has_omnibus & (tests["test"] == "pair"))]


def _omnibus_p(tests: pd.DataFrame) -> pd.Series:
    """Give each row the adjusted p of its question's omnibus test, where there is one."""
    omnibus_p = tests["p_adjusted"].where(tests["test"] == "omnibus")
    questions = [tests["measure"], tests["factor"], tests["within"]]
    return omnibus_p.groupby(questions, dropna=False).transform("first")


def _answer(row: Row, widest_pair: Row | None, design: ComparisonDesign) -> str:
    """Word one test. `widest_pair` is the pair of its question that has the largest effect."""
    has_test = not np.isnan(row["p"])
    if row["differs"]:
        text = f"{_claim(row, design)} ({_details(row, widest_pair)})."
    elif has_test and row["these_tasks_p"] < SIGNIFICANCE_LEVEL:
        in_general = _not_shown(row, widest_pair)
        text = f"{_answer_on_these_tasks(row, design)} For others of their kind, that {in_general}"
    elif has_test:
        text = f"{_subject(row, design)} {_not_shown(row, widest_pair)}"
    elif pd.notna(row["these_tasks_p"]):
        text = f"{_answer_on_these_tasks(row, design)} That says nothing of others of their kind."
    else:
        text = f"there is no test of {_subject(row, design)}."
    if design.within:
        text = f"where {design.within.name} is {row['within']}, {text}"
    return text[0].upper() + text[1:]


def _answer_on_these_tasks(row: Row, design: ComparisonDesign) -> str:
    """Word the test that allows for the sampling of participants only."""
    scale = _scale(row)
    no_effect = 1 if scale == "ratio" else 0
    row = row | {
        scale: row["these_tasks_effect"],
        f"{scale}_low": row["these_tasks_low"],
        f"{scale}_high": row["these_tasks_high"],
        # Only its sign is used.
        "effect_size": row["these_tasks_effect"] - no_effect,
    }
    figures = f"adjusted {p_text(row['these_tasks_p'])}"
    if _is_one_contrast(row):
        figures = f"{_estimate(row)}; {figures}"
    scope = "on these very tasks in this very order" if row["follows_order"] else "on these very tasks"
    if row["these_tasks_p"] < SIGNIFICANCE_LEVEL:
        return f"{scope}, {_claim(row, design)} ({figures})."
    return f"{scope}, {_subject(row, design)} is not shown ({figures})."


def _not_shown(row: Row, widest_pair: Row | None) -> str:
    # Without the reason, an interval that misses "no difference" would seem to contradict the answer.
    reason = " once the number of tests is allowed for" if row["p"] < SIGNIFICANCE_LEVEL else ""
    return f"is not shown{reason} ({_details(row, widest_pair)}). {_what_would_be_found(row)}"


def _details(row: Row, widest_pair: Row | None) -> str:
    """Give a test's estimate or its F, its adjusted p, and for an omnibus test its widest pair."""
    if _is_one_contrast(row):
        parts = [_estimate(row)]
    else:
        parts = [f"F({row['contrasts']:.1f}, {row['freedom']:.1f}) = {row['f']:.2f}"]
    parts.append(f"adjusted {p_text(row['p_adjusted'])}")
    if row["test"] == "omnibus" and widest_pair:
        groups = f"{widest_pair['second']} against {widest_pair['first']}"
        parts.append(f"the widest pair is {groups}, {_estimate(widest_pair)}")
    return "; ".join(parts)


def _subject(row: Row, design: ComparisonDesign) -> str:
    """Name what a test looks for, as in "a trend of the reading time with age"."""
    title, factor = row["title"], row["factor"]
    if row["test"] == "interaction":
        return f"an interaction of {design.factors[0].name} and {design.factors[1].name} in the {title}"
    if row["test"] == "trend":
        return f"a trend of the {title} with {factor}"
    if _is_one_contrast(row):
        return f"a difference in the {title} between {factor} {row['second']} and {row['first']}"
    return f"a difference in the {title} between the groups of {factor}"


def _claim(row: Row, design: ComparisonDesign) -> str:
    """State what a test has shown, as in "the reading time rises with age"."""
    title, factor = row["title"], row["factor"]
    rises = row["effect_size"] > 0
    comparative = "higher" if rises else "lower"
    if row["test"] == "interaction":
        claim = f"the effect of {design.factors[0].name} on the {title} depends on {design.factors[1].name}"
        if _is_one_contrast(row):
            step = f"the step from {row['from']} to {row['to']}"
            claim += f": {step} is {comparative} at {row['second']} than at {row['first']}"
        return claim
    if row["test"] == "trend":
        return f"the {title} {'rises' if rises else 'falls'} with {factor}"
    if row["test"] == "omnibus":
        return f"the {title} differs between the groups of {factor}"
    return f"the {title} is {comparative} where {factor} is {row['second']} than where it is {row['first']}"


def _estimate(row: Row) -> str:
    """Give the ratio or the difference, with its interval."""
    scale = _scale(row)
    value, low, high = (figure_text(row[name]) for name in (scale, f"{scale}_low", f"{scale}_high"))
    if row["test"] == "interaction":
        text = f"{scale} of the {scale}s {value}"
    elif row["test"] == "trend":
        text = f"from {row['first']} to {row['second']}, {scale} {value}"
    else:
        text = f"{scale} {value}"
    if low != NO_VALUE:
        text += f", 95% interval {low} to {high}"
    if row["added"] > 0:
        text += f", with {row['added']:.3g} added as some values are 0"
    return text


def _what_would_be_found(row: Row) -> str:
    scale = _scale(row)
    largest = _LARGEST_RATIO if scale == "ratio" else np.inf
    if row["detectable"] < largest:
        return f"A {scale} of {figure_text(row['detectable'])} would be found 4 times in 5."
    return "The study is too small to tell."


def _scale(row: Row) -> str:
    """Tell whether the test's effect is a "ratio" or a "difference"."""
    return "ratio" if pd.notna(row["added"]) else "difference"


def _is_one_contrast(row: Row) -> bool:
    """Tell whether the test compares two things, and so has an estimate."""
    return pd.notna(row["first"])
