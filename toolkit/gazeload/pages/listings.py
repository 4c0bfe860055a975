"""Each task's code with its scores, laid out for the coloured page."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Keyword, Number, String

from gazeload.pages.wording import label_text, number
from gazeload_pipelines.targets.nominal import CLASS_SCORE, Nominal
from gazeload_pipelines.targets.target_kind import TargetKind

_MOST_TABLE_ROWS = 2000
_STYLES = {Comment: "comment", Keyword: "keyword", String: "literal", Number: "literal"}
_LONGEST_WHOLE_LINES, _CONTEXT_LINES = 150, 2
Tokens = list[tuple[str, str]]


def has_listing(level: str, kind: TargetKind) -> bool:
    """A participant's score belongs to no code, and no one colour can show a score for each class."""
    return level != "participant" and not isinstance(kind, Nominal)


def score_cells(scores: pd.DataFrame, kind: TargetKind) -> pd.DataFrame:
    """The first rows of a table of scores, as people read them."""
    shown = scores.head(_MOST_TABLE_ROWS).drop(columns=["score"] * isinstance(kind, Nominal))

    def text(name: str) -> pd.Series:
        if name in ("label", "predicted"):
            return shown[name].map(lambda label: label_text(label, kind.marks_rows))
        is_score = name in ("score", "base") or name.startswith((CLASS_SCORE, "contribution__"))
        return shown[name].map(lambda value: number(value, 2) if is_score else str(value))

    return pd.DataFrame({name.replace("__", ": ", 1): text(name) for name in shown})


def listings(
    scores: pd.DataFrame, level: str, lines: pd.DataFrame, highlights: pd.DataFrame | None = None
) -> dict[str, Any]:
    """Lay out each task's code and scores.

    For the page's script. `scores` has the keys, `score`, and where known `label`. A row's `scores` and
    `truths` go by a participant's position in `participants`.
    """
    participants = sorted(scores["participant"].unique())
    position = {name: at for at, name in enumerate(participants)}
    scores = scores.assign(who=scores["participant"].map(position), file=scores.get("file", ""))
    if "label" not in scores:
        scores["label"] = float("nan")
    marked = None
    if highlights is not None and len(highlights):
        marked = highlights.assign(
            who=highlights["participant"].map(position), file=highlights.get("file", "")
        )
    tasks = [
        {
            "name": task,
            "readers": sorted(set(own["who"])),
            "whole": _values(own) if level == "trial" and own["who"].is_unique else None,
            "rows": list(
                _rows(
                    own,
                    level,
                    lines[lines["task"] == task],
                    None if marked is None else marked[marked["task"] == task],
                )
            ),
        }
        for task, own in scores.groupby("task")
    ]
    return {"participants": participants, "tasks": tasks, "level": level}


def _rows(
    scores: pd.DataFrame, level: str, lines: pd.DataFrame, marked: pd.DataFrame | None
) -> Iterator[dict[str, Any]]:
    unit = [] if level == "trial" else [level]
    others = [
        name for name in scores if name not in ("participant", "task", "who", "file", "score", "label", *unit)
    ]
    units = {key: _values(own) for key, own in scores.groupby(["file", *unit, *others])}
    listed = set()
    for file, own in lines.groupby("file"):
        yield from [{"heading": file}] if file else []
        keys = [(file, *row) for row in own[unit].to_numpy()]
        scored = pd.Series([key in units for key in keys], own.index) & ~own["ignored"] & (level != "trial")
        is_shown = scored.rolling(2 * _CONTEXT_LINES + 1, 1, center=True).max() > 0
        is_shown |= len(own) <= _LONGEST_WHOLE_LINES or level == "trial"
        readers = set(scores["who"])
        for row, key, tokens in zip(own.itertuples(), keys, _tokens(own), strict=True):
            if not is_shown[row.Index]:
                yield from (
                    [{"heading": "\N{HORIZONTAL ELLIPSIS}"}] if is_shown.get(row.Index - 1, True) else []
                )
                continue
            values = units[key] if scored[row.Index] else {"scores": {}, "truths": {}}
            if marked is not None and not row.ignored:
                who = set(marked.loc[(marked["file"] == file) & (marked["line"] == row.line), "who"])
                values = {**values, "truths": {reader: int(reader in who) for reader in readers}}
            opens = level == "fragment" and scored[row.Index] and key not in listed
            listed |= {key} if scored[row.Index] else set()
            counts = not row.ignored and level != "trial"
            yield {
                "number": row.line,
                "tokens": tokens,
                "counts": counts,
                "note": row.fragment if opens else "",
                **values,
            }
    if level == "trial" and not others:
        return
    for key in (key for key in units if key not in listed):
        name = " ".join(
            f"line {part}" if column == "line" else str(part)
            for column, part in zip(["file", *unit, *others], key, strict=True)
        )
        yield {"number": "", "tokens": [("", name.strip())], "counts": True, "note": "", **units[key]}


def _values(rows: pd.DataFrame) -> dict[str, dict[int, float]]:
    by_reader = rows.set_index("who")
    return {"scores": by_reader["score"].round(4).to_dict(), "truths": by_reader["label"].dropna().to_dict()}


def _tokens(lines: pd.DataFrame) -> list[Tokens]:
    """Each line's pieces, with the style of each."""
    language = lines["language"].iloc[0].replace("_", "") or "text"
    found: list[Tokens] = [[]]
    for _, kind, text in get_lexer_by_name(language).get_tokens_unprocessed("\n".join(lines["text"]) + "\n"):
        style = next((name for general, name in _STYLES.items() if kind in general), "")
        for at, piece in enumerate(text.split("\n")):
            found += [[]] if at else []
            if found[-1] and found[-1][-1][0] == style:
                found[-1][-1] = (style, found[-1][-1][1] + piece)
            elif piece:
                found[-1].append((style, piece))
    return found[: len(lines)]
