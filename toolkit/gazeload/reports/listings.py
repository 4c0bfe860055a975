"""Lay out scores and their reasons beside each task's code, or as a table."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Keyword, Number, String

from gazeload.io.display import Table
from gazeload.reports.page import GAP, shown_lines
from gazeload.reports.reasons import CONTRIBUTION, Reasons
from gazeload_base.wording import label_text, natural_key, number
from gazeload_features.core.levels import PARTICIPANT, ROW
from gazeload_pipelines.targets.nominal import CLASS_SCORE, Nominal
from gazeload_pipelines.targets.target_kind import TargetKind

_Record = dict[str, Any]
# The pieces of a line, each as its style and its text.
_Tokens = list[tuple[str, str]]
# For each task, file and line: the readers who highlighted it.
_Marks = dict[tuple[str, str, int], set[int]]

_MOST_TABLE_ROWS = 2000
_SCORE_COLUMNS = ["score", "predicted", "label", "threshold"]
_TOKEN_STYLES = {Comment: "comment", Keyword: "keyword", String: "literal", Number: "literal"}


def score_table(scores: pd.DataFrame, kind: TargetKind, reasons: Reasons | None) -> Table:
    """Tabulate the scores, of which people get to read the first rows."""
    shown = scores.head(_MOST_TABLE_ROWS)
    if isinstance(kind, Nominal):
        # Each class has its own column of scores.
        shown = shown.drop(columns="score")
    texts = {name.replace("__", ": ", 1): _score_cells(name, values, kind) for name, values in shown.items()}
    cells = pd.DataFrame(texts).rename(columns={"predicted": "decision"})
    if reasons:
        cells["why"] = [reasons.in_words([row]) for row in shown.index]
    return Table(scores, cells)


def _score_cells(name: str, values: pd.Series, kind: TargetKind) -> pd.Series:
    if name in ("label", "predicted"):
        return values.map(lambda label: label_text(label, kind.marks_rows))
    if name in ("score", "base", "threshold") or name.startswith((CLASS_SCORE, CONTRIBUTION)):
        return values.map(lambda value: number(value, 2))
    return values.map(str)


def has_listing(level: str, kind: TargetKind) -> bool:
    """Tell whether scores can be shown beside code.

    A participant or a row has no code, and no one colour can show a score for each class.
    """
    return level not in (PARTICIPANT, ROW) and not isinstance(kind, Nominal)


def listings(
    scores: pd.DataFrame,
    level: str,
    lines: pd.DataFrame,
    highlights: pd.DataFrame | None = None,
    reasons: Reasons | None = None,
) -> _Record:
    """Lay out each task's code and scores, for the page's script.

    `scores` has the keys, `score` and `predicted`, and where known `label` and `threshold`. A unit is what
    gets a score: a line, a fragment or a whole trial. Whatever differs between participants goes by `reader`,
    their position in `participants`.
    """
    participants = sorted(scores[PARTICIPANT].unique(), key=natural_key)
    reader_of = {name: position for position, name in enumerate(participants)}
    unit_keys = ["file"] if level == "trial" else ["file", level]
    unit_keys += [
        name for name in scores if name not in (PARTICIPANT, "task", "file", level, *_SCORE_COLUMNS)
    ]
    is_whole_trial = unit_keys == ["file"]
    marks = None
    if highlights is not None and len(highlights):
        marked = _with_reader_and_file(highlights, reader_of).dropna(subset="_reader")
        marks = marked.groupby(["task", "file", "line"])["_reader"].agg(set).to_dict()

    tasks = []
    by_task = _with_reader_and_file(scores, reader_of).groupby("task")
    for task, task_scores in sorted(by_task, key=lambda pair: natural_key(pair[0])):
        units = {key: _unit(unit_keys, key, rows, reasons) for key, rows in task_scores.groupby(unit_keys)}
        rows = list(_code_rows(list(units), level, lines[lines["task"] == task], marks))
        if not is_whole_trial:
            rows += _rows_without_code(list(units.values()), rows)
        tasks.append(
            {
                "name": task,
                "readers": sorted(set(task_scores["_reader"])),
                "whole": is_whole_trial,
                "units": list(units.values()),
                "rows": rows,
            }
        )
    return {
        "participants": participants,
        "tasks": tasks,
        "level": level,
        "has_lines": len(lines) > 0,
        "has_labels": "label" in scores,
        "has_marks": marks is not None and level == "fragment",
        "has_reasons": reasons is not None,
        "has_contributions": reasons is not None and reasons.has_both_kinds,
    }


def _with_reader_and_file(table: pd.DataFrame, reader_of: dict[str, int]) -> pd.DataFrame:
    # The underscore keeps the column apart from a key of the user's own.
    return table.assign(_reader=table[PARTICIPANT].map(reader_of), file=table.get("file", ""))


def unit_name(keys: Mapping[str, Any]) -> str:
    """Name what got a score within its trial, such as "a.py line 3". A whole trial has no name."""
    names = sorted(keys, key=lambda name: name != "file")
    parts = [f"line {keys[name]}" if name == "line" else str(keys[name]) for name in names]
    return " ".join(parts).strip()


def _unit(key_names: list[str], key: tuple[Any, ...], rows: pd.DataFrame, reasons: Reasons | None) -> _Record:
    """Gather one unit's name, and each reader's figures and reasons."""
    unit: _Record = {"name": unit_name(dict(zip(key_names, key, strict=True)))}
    by_reader = rows.set_index("_reader").reindex(columns=_SCORE_COLUMNS).astype(float).round(4)
    for name, values in by_reader.items():
        unit[name] = values.dropna().to_dict()
    if reasons:
        unit["why"] = {reader: reasons.of([row]) for row, reader in rows["_reader"].items()}
        unit["pooled_why"] = reasons.of(rows.index)
    return unit


def _code_rows(
    unit_keys: list[tuple[Any, ...]], level: str, lines: pd.DataFrame, marks: _Marks | None
) -> Iterator[_Record]:
    """Make a row for each file's name, shown line and gap. A line's `unit` is a place in `unit_keys`."""
    is_trial = level == "trial"
    unit_of_key = {} if is_trial else {key: unit for unit, key in enumerate(unit_keys)}
    named_units = set()
    for file, file_lines in lines.groupby("file"):
        if file:
            yield {"heading": file}
        keys = file_lines[level] if level in file_lines else file_lines["line"]
        units = [
            None if is_ignored else unit_of_key.get((file, key))
            for key, is_ignored in zip(keys, file_lines["ignored"], strict=True)
        ]
        is_scored = pd.Series([unit is not None for unit in units], file_lines.index)
        is_shown = shown_lines(is_scored) | is_trial
        for line, unit, tokens in zip(file_lines.itertuples(), units, _styled_lines(file_lines), strict=True):
            if not is_shown[line.Index]:
                if is_shown.get(line.Index - 1, True):
                    yield {"heading": GAP}
                continue
            counts = not line.ignored and not is_trial
            row = {"number": line.line, "tokens": tokens, "counts": counts, "note": "", "unit": unit}
            # A fragment's name stands beside its first line.
            if level == "fragment" and unit is not None and unit not in named_units:
                row["note"] = line.fragment
                named_units.add(unit)
            if marks is not None and not line.ignored:
                row["marked"] = sorted(map(int, marks.get((line.task, file, line.line), ())))
            yield row


def _rows_without_code(units: list[_Record], code_rows: list[_Record]) -> list[_Record]:
    """Make a row with only its name for each unit that has no line among the rows."""
    shown_units = {row.get("unit") for row in code_rows}
    return [
        {"number": "", "tokens": [("", unit["name"])], "counts": True, "note": "", "unit": position}
        for position, unit in enumerate(units)
        if position not in shown_units
    ]


def _styled_lines(lines: pd.DataFrame) -> list[_Tokens]:
    """Split one file's lines into pieces for syntax highlighting. A string or a comment may span lines."""
    language = lines["language"].iloc[0].replace("_", "") or "text"
    source = "\n".join(lines["text"]) + "\n"
    styled: list[_Tokens] = [[]]
    for _, kind, text in get_lexer_by_name(language).get_tokens_unprocessed(source):
        style = next((name for general_kind, name in _TOKEN_STYLES.items() if kind in general_kind), "")
        rest_of_line, *next_lines = text.split("\n")
        _append_piece(styled[-1], style, rest_of_line)
        for piece in next_lines:
            styled.append([])
            _append_piece(styled[-1], style, piece)
    return styled[: len(lines)]


def _append_piece(tokens: _Tokens, style: str, piece: str) -> None:
    """Add a piece to a line, joined with the last one if that has the same style."""
    if tokens and tokens[-1][0] == style:
        tokens[-1] = (style, tokens[-1][1] + piece)
    elif piece:
        tokens.append((style, piece))
