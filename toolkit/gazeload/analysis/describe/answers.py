"""Each test of a comparison as a sentence that could stand in a paper."""

from typing import Any

import numpy as np
import pandas as pd

from gazeload.analysis.describe.factors import Conditions
from gazeload_base.wording import NO_VALUE, SIGNIFICANCE_LEVEL, figure_text, p_text

# A ratio above this is not a size that anybody would look for.
_LARGEST_RATIO = 100
Row = dict[str, Any]


def with_answers(table: pd.DataFrame, design: Conditions) -> pd.DataFrame:
    pairs = table[table["test"] == "pair"].dropna(subset="effect_size")
    widest = pairs.loc[
        pairs["effect_size"].abs().groupby([pairs[key] for key in ("part", "factor", "measure")]).idxmax()
    ]
    of_question = {(row["part"], row["factor"], row["measure"]): row for row in widest.to_dict("records")}
    answers = [
        _answer(row, of_question.get((row["part"], row["factor"], row["measure"])), design)
        for row in table.to_dict("records")
    ]
    return table.assign(answer=answers)


def overall_answer(tests: pd.DataFrame) -> str:
    """`tests` is the table of differences."""
    own = leading(tests)
    count, here = own["differs"].sum(), (~own["differs"] & (own["these_tasks_p"] < SIGNIFICANCE_LEVEL)).sum()
    text = f"{count} of {own['p'].count()} tests show{'s' * int(count == 1)} a difference"
    text += ", after Holm's correction for their number" * int(own["p"].count() > 1)
    text = f"{text}." if own["p"].count() else "Nothing could be tested for readers and tasks in general."
    return text + f" {here} show{'s' * int(here == 1)} one for the study's own tasks only." * bool(here)


def shown_answers(tests: pd.DataFrame) -> list[str]:
    """The sentences that claim something: first in general, and then for the study's own tasks."""
    here = ~tests["differs"] & (tests["these_tasks_p"] < SIGNIFICANCE_LEVEL)
    return [*tests.loc[tests["differs"], "answer"], *tests.loc[here, "answer"]]


def leading(tests: pd.DataFrame) -> pd.DataFrame:
    """The rows without the pairs that follow an omnibus test."""
    return tests[_omnibus_p(tests).isna() | (tests["test"] != "pair")]


def worth_showing(tests: pd.DataFrame) -> pd.DataFrame:
    """The rows without the pairs whose omnibus test has shown nothing."""
    return tests[~(_omnibus_p(tests) >= SIGNIFICANCE_LEVEL) | (tests["test"] != "pair")]


def _omnibus_p(tests: pd.DataFrame) -> pd.Series:
    questions = [tests[key] for key in ("measure", "factor", "within")]
    return (
        tests["p_adjusted"]
        .where(tests["test"] == "omnibus")
        .groupby(questions, dropna=False)
        .transform("first")
    )


def _answer(row: Row, widest: Row | None, design: Conditions) -> str:
    if row["differs"]:
        text = f"{_finding(row, design)} ({_details(row, widest)})."
    elif row["these_tasks_p"] < SIGNIFICANCE_LEVEL or (np.isnan(row["p"]) and pd.notna(row["these_tasks_p"])):
        text = f"{_answer_on_these_tasks(row, design)} For others of their kind, "
        text += "there is no test." if np.isnan(row["p"]) else f"that {_not_shown(row, widest)}"
    elif np.isnan(row["p"]):
        text = f"there is no test of {_subject(row, design)}."
    else:
        text = f"{_subject(row, design)} {_not_shown(row, widest)}"
    text = f"where {design.within.name} is {row['within']}, {text}" if design.within else text
    return text[0].upper() + text[1:]


def _answer_on_these_tasks(row: Row, design: Conditions) -> str:
    name, neutral = ("ratio", 1) if pd.notna(row["added"]) else ("difference", 0)
    own = row | {
        name: row["these_tasks_effect"],
        f"{name}_low": row["these_tasks_low"],
        f"{name}_high": row["these_tasks_high"],
        "effect_size": row["these_tasks_effect"] - neutral,
    }
    figures = f"adjusted {p_text(row['these_tasks_p'])}"
    if pd.notna(row["first"]):
        figures = f"{_estimate(own)}; {figures}"
    scope = "on these very tasks in this very order" if row["follows_order"] else "on these very tasks"
    if row["these_tasks_p"] < SIGNIFICANCE_LEVEL:
        return f"{scope}, {_finding(own, design)} ({figures})."
    return f"{scope}, {_subject(own, design)} is not shown ({figures})."


def _not_shown(row: Row, widest: Row | None) -> str:
    """An interval that misses "no difference" would else seem to contradict it."""
    why = " once the number of tests is allowed for" * (row["p"] < SIGNIFICANCE_LEVEL)
    return f"is not shown{why} ({_details(row, widest)}). {_would_be_found(row)}"


def _details(row: Row, widest: Row | None) -> str:
    statistic = f"F({row['contrasts']:.1f}, {row['freedom']:.1f}) = {row['f']:.2f}"
    parts = [_estimate(row) if pd.notna(row["first"]) else statistic, f"adjusted {p_text(row['p_adjusted'])}"]
    if row["test"] == "omnibus" and widest:
        parts.append(f"the widest pair is {widest['second']} against {widest['first']}, {_estimate(widest)}")
    return "; ".join(parts)


def _subject(row: Row, design: Conditions) -> str:
    title, factor = row["title"], row["factor"]
    if row["test"] == "interaction":
        first, second = (one.name for one in design.factors[:2])
        return f"an interaction of {first} and {second} in the {title}"
    if row["test"] == "trend":
        return f"a trend of the {title} with {factor}"
    if pd.isna(row["first"]):
        return f"a difference in the {title} between the groups of {factor}"
    return f"a difference in the {title} between {factor} {row['second']} and {row['first']}"


def _finding(row: Row, design: Conditions) -> str:
    title, factor, rises = row["title"], row["factor"], row["effect_size"] > 0
    way = "higher" if rises else "lower"
    if row["test"] == "interaction":
        first, second = (one.name for one in design.factors[:2])
        step = f": the step from {row['from']} to {row['to']} is {way} "
        step += f"at {row['second']} than at {row['first']}"
        return f"the effect of {first} on the {title} depends on {second}{step * pd.notna(row['first'])}"
    if row["test"] == "trend":
        return f"the {title} {'rises' if rises else 'falls'} with {factor}"
    if row["test"] == "omnibus":
        return f"the {title} differs between the groups of {factor}"
    return f"the {title} is {way} where {factor} is {row['second']} than where it is {row['first']}"


def _estimate(row: Row) -> str:
    name = "ratio" if pd.notna(row["added"]) else "difference"
    value, low, high = (figure_text(row[f"{name}{end}"]) for end in ("", "_low", "_high"))
    words = f"{name} of the {name}s" if row["test"] == "interaction" else name
    words = f"from {row['first']} to {row['second']}, {words}" if row["test"] == "trend" else words
    shifted = f", with {row['added']:.3g} added as some values are 0" * (row["added"] > 0)
    return f"{words} {value}" + f", 95% interval {low} to {high}" * (low != NO_VALUE) + shifted


def _would_be_found(row: Row) -> str:
    is_ratio, size = pd.notna(row["added"]), row["detectable"]
    if not size < (_LARGEST_RATIO if is_ratio else np.inf):
        return "The study is too small to tell."
    return f"A {'ratio' if is_ratio else 'difference'} of {figure_text(size)} would be found 4 times in 5."
