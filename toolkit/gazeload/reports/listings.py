"""Lay out scores beside each task's code or as a table, and put the reasons for each score into words."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Keyword, Number, String

from gazeload.io.display import Table
from gazeload.reports.page import GAP, shown_lines
from gazeload.tables.feature_titles import base_feature, statistic_title, unit_of
from gazeload_base.wording import NO_VALUE, figure_text, label_text, natural_key, number
from gazeload_features.core.levels import PARTICIPANT, ROW
from gazeload_features.core.relative import Z_SCORE
from gazeload_pipelines.targets.nominal import CLASS_SCORE, Nominal
from gazeload_pipelines.targets.target_kind import TargetKind

if TYPE_CHECKING:
    from gazeload_pipelines.explain.feature_shap import ShapValues

_Record = dict[str, Any]
# The pieces of a line, each as its style and its text.
_Tokens = list[tuple[str, str]]
# For each task, file and line: the readers who highlighted it.
_Marks = dict[tuple[str, str, int], set[int]]

_MOST_TABLE_ROWS = 2000
_SCORE_COLUMNS = ["score", "predicted", "label", "threshold"]
_TOKEN_STYLES = {Comment: "comment", Keyword: "keyword", String: "literal", Number: "literal"}

_MOST_PARTS = 6
_MOST_PARTS_IN_WORDS = 3
# A value is usual in the middle fifth: this far from the median in rank, or in SDs of a normal distribution.
_USUAL_RANK = 0.1
_USUAL_Z_SCORE = 0.25
_FEWEST_ROWS_TO_RANK = 10
_COMPARATIVES = {"ms": ("longer", "shorter"), "count": ("more", "fewer")}
_NAMED_UNITS = ("ms", "characters", "bits")


class Reasons:
    """The SHAP values of scores, pooled by measure and put into words.

    `measures` gives each feature's measure in plain words. Rows go by their position among the scores.
    """

    def __init__(self, shap: "ShapValues", measures: Mapping[str, str]) -> None:
        shap = shap.reported()
        self._features = shap.features.columns
        self._column_of = {feature: column for column, feature in enumerate(self._features)}
        self._position_of = {row: position for position, row in enumerate(shap.features.index)}
        self._measure_of_column, self._measures = pd.factorize(self._features.map(measures))
        self._base = shap.base[:, 0]
        # These three have the shape (explained rows, features).
        self._shap = shap.values[..., 0]
        self._cells = shap.features.to_numpy(dtype=object)
        numbers = shap.numbers()
        self._ranks = ((numbers.rank() - 0.5) / numbers.count()).to_numpy()

    def of(self, rows: Iterable[int]) -> _Record | None:
        """Explain the mean score of those of the rows that have SHAP values.

        `base`, `parts` and `rest` add up to that score. A part is a measure, its sum of SHAP values, and a
        description of its leading feature.
        """
        positions = [self._position_of[row] for row in rows if row in self._position_of]
        if not positions:
            return None
        by_feature = self._shap[positions].mean(axis=0)
        by_measure = np.bincount(self._measure_of_column, by_feature)
        largest = np.argsort(-np.abs(by_measure), kind="stable")[:_MOST_PARTS]
        leaders = [measure for measure in largest if by_measure[measure]]
        parts = []
        for measure in leaders:
            # The feature that is named must push the way that its measure does.
            pushes = np.sign(by_measure[measure]) * by_feature * (self._measure_of_column == measure)
            description = self._describe(positions, self._features[np.argmax(pushes)])
            parts.append([self._measures[measure], round(by_measure[measure], 4), description])
        return {
            "base": round(self._base[positions].mean(), 4),
            "parts": parts,
            "rest": round(np.delete(by_measure, leaders).sum(), 4),
            "rows": len(positions),
        }

    def in_words(self, row: int) -> str:
        """Give the leading reasons for one row's score, for a cell of a table."""
        reason = self.of([row])
        parts = reason["parts"][:_MOST_PARTS_IN_WORDS] if reason else []
        texts = [f"{description or measure} ({value:+z.2f})" for measure, value, description in parts]
        return "; ".join(texts) or NO_VALUE

    def _describe(self, positions: list[int], feature: str) -> str:
        """Give a feature's mean value in these rows. A form relative to the trial gives its plain value."""
        plain = base_feature(feature) if base_feature(feature) in self._column_of else feature
        title, unit = statistic_title(plain), unit_of(plain)
        cells = self._cells[positions, self._column_of[plain]]
        if any(isinstance(cell, str) for cell in cells):
            has_one_name = len(set(cells)) == 1 and cells[0].isprintable()
            return f"{title} is {cells[0]}" if has_one_name else ""
        values = cells[~pd.isna(cells)].astype(float)
        if not len(values):
            return f"{title} is missing"

        mean = values.mean()
        text = f"{title} {mean:,.0f}" if mean % 1 == 0 else f"{title} {figure_text(mean)}"
        if unit in _NAMED_UNITS:
            text += f" {unit}"
        if plain != feature and plain + Z_SCORE in self._column_of:
            z_scores = self._cells[positions, self._column_of[plain + Z_SCORE]].astype(float)
            distance = np.nan_to_num(z_scores).mean() / _USUAL_Z_SCORE
            readers = "this reader" if len(positions) == 1 else "these readers"
            return f"{text}, {_beside_usual(distance, unit)} for {readers} on this task"
        if len(self._cells) >= _FEWEST_ROWS_TO_RANK:
            rank = np.nanmean(self._ranks[positions, self._column_of[plain]])
            distance = (rank - 0.5) / _USUAL_RANK
            return f"{text}, {_beside_usual(distance, unit)} in these data"
        return text


def _beside_usual(distance: float, unit: str) -> str:
    """Compare a value with the usual ones, which have a `distance` between -1 and 1."""
    if abs(distance) < 1:
        return "about as usual"
    more, less = _COMPARATIVES.get(unit, ("higher", "lower"))
    return f"{more if distance > 0 else less} than usual"


def score_table(scores: pd.DataFrame, kind: TargetKind, reasons: Reasons | None) -> Table:
    """Tabulate the scores, of which people get to read the first rows."""
    shown = scores.head(_MOST_TABLE_ROWS)
    if isinstance(kind, Nominal):
        # Each class has its own column of scores.
        shown = shown.drop(columns="score")
    texts = {name.replace("__", ": ", 1): _score_cells(name, values, kind) for name, values in shown.items()}
    cells = pd.DataFrame(texts).rename(columns={"predicted": "decision"})
    if reasons:
        cells["why"] = shown.index.map(reasons.in_words)
    return Table(scores, cells)


def _score_cells(name: str, values: pd.Series, kind: TargetKind) -> pd.Series:
    if name in ("label", "predicted"):
        return values.map(lambda label: label_text(label, kind.marks_rows))
    if name in ("score", "base", "threshold") or name.startswith((CLASS_SCORE, "contribution__")):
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
    }


def _with_reader_and_file(table: pd.DataFrame, reader_of: dict[str, int]) -> pd.DataFrame:
    # The underscore keeps the column apart from a key of the user's own.
    return table.assign(_reader=table[PARTICIPANT].map(reader_of), file=table.get("file", ""))


def _unit(key_names: list[str], key: tuple[Any, ...], rows: pd.DataFrame, reasons: Reasons | None) -> _Record:
    """Gather one unit's name, and each reader's figures and reasons."""
    parts = [
        f"line {part}" if name == "line" else str(part) for name, part in zip(key_names, key, strict=True)
    ]
    unit: _Record = {"name": " ".join(parts).strip()}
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
