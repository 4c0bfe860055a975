"""Each task's code with its scores, and the reasons for each score in words."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Keyword, Number, String

from gazeload.io.display import Table
from gazeload.reports.page import GAP, shown_lines
from gazeload.tables.feature_titles import base_feature, statistic_title, unit_of
from gazeload_base.wording import NO_VALUE, figure_text, label_text, natural, number
from gazeload_features.core.relative import Z_SCORE
from gazeload_pipelines.targets.nominal import CLASS_SCORE, Nominal
from gazeload_pipelines.targets.target_kind import TargetKind

if TYPE_CHECKING:
    from gazeload_pipelines.explain.feature_shap import ShapValues

_MOST_PARTS, _MOST_IN_WORDS = 6, 3
# A value is usual if it lies in the middle fifth, which in a normal distribution is this many SDs wide.
_USUAL_RANK, _USUAL_Z, _FEWEST_ROWS = 0.1, 0.25, 10
_COMPARATIVES = {"ms": ("longer", "shorter"), "count": ("more", "fewer")}
_MOST_TABLE_ROWS = 2000
_STYLES = {Comment: "comment", Keyword: "keyword", String: "literal", Number: "literal"}
_OF_A_UNIT = ("score", "predicted", "label", "threshold")
Tokens = list[tuple[str, str]]


class Reasons:
    """`measures` gives each feature's measure in plain words. Rows go by their position among the scores."""

    def __init__(self, shap: "ShapValues", measures: Mapping[str, str]) -> None:
        shap = shap.reported()
        self._place = {row: at for at, row in enumerate(shap.features.index)}
        self._features, self._values, self._base = shap.features, shap.values[..., 0], shap.base[:, 0]
        self._cells = shap.features.to_numpy(dtype=object)
        numbers = shap.numbers()
        self._ranks = ((numbers.rank() - 0.5) / numbers.count()).to_numpy()
        self._column = {name: at for at, name in enumerate(shap.features.columns)}
        self._measure_of, self._names = pd.factorize(shap.features.columns.map(measures))

    def of(self, rows: Iterable[int]) -> dict[str, Any] | None:
        """The mean over those rows that are explained. `base`, `parts` and `rest` add up to the score."""
        if not (places := [self._place[row] for row in rows if row in self._place]):
            return None
        values = self._values[places].mean(axis=0)
        pooled = np.bincount(self._measure_of, values)
        leaders = [at for at in np.argsort(-np.abs(pooled), kind="stable")[:_MOST_PARTS] if pooled[at]]
        parts = []
        for at in leaders:
            # The feature that is named must push the way that its measure does.
            feature = np.argmax(np.sign(pooled[at]) * values * (self._measure_of == at))
            parts.append([self._names[at], round(pooled[at], 4), self._described(places, int(feature))])
        rest = round(np.delete(pooled, leaders).sum(), 4)
        return {
            "base": round(self._base[places].mean(), 4),
            "parts": parts,
            "rest": rest,
            "rows": len(places),
        }

    def in_words(self, row: int) -> str:
        parts = (self.of([row]) or {"parts": []})["parts"][:_MOST_IN_WORDS]
        return "; ".join(f"{detail or name} ({value:+z.2f})" for name, value, detail in parts) or NO_VALUE

    def _described(self, places: list[int], feature: int) -> str:
        """A form relative to the trial is told by its plain value, beside the rest of that trial."""
        name = self._features.columns[feature]
        base = base_feature(name) if base_feature(name) in self._column else name
        cells, title = self._cells[places, self._column[base]], statistic_title(base)
        if any(isinstance(cell, str) for cell in cells):
            return f"{title} is {cells[0]}" if len(set(cells)) == 1 and cells[0].isprintable() else ""
        if not len(known := cells[~pd.isna(cells)].astype(float)):
            return f"{title} is missing"
        value, unit = known.mean(), unit_of(base)
        text = f"{title} {f'{value:,.0f}' if value % 1 == 0 else figure_text(value)}"
        text += f" {unit}" * (unit in ("ms", "characters", "bits"))
        if base != name and base + Z_SCORE in self._column:
            z_scores = self._cells[places, self._column[base + Z_SCORE]].astype(float)
            distance = np.nan_to_num(z_scores).mean() / _USUAL_Z
            among = f"for {'this reader' if len(places) == 1 else 'these readers'} on this task"
        elif len(self._cells) >= _FEWEST_ROWS:
            distance, among = (
                (np.nanmean(self._ranks[places, self._column[base]]) - 0.5) / _USUAL_RANK,
                "in these data",
            )
        else:
            return text
        more, less = _COMPARATIVES.get(unit, ("higher", "lower"))
        how = "about as" if abs(distance) < 1 else f"{more if distance > 0 else less} than"
        return f"{text}, {how} usual {among}"


def has_listing(level: str, kind: TargetKind) -> bool:
    """A participant or a row has no code to show, and no one colour can show a score for each class."""
    return level not in ("participant", "row") and not isinstance(kind, Nominal)


def score_table(scores: pd.DataFrame, kind: TargetKind, reasons: Reasons | None) -> Table:
    """A table of scores, of which people get to read the first rows."""
    shown = scores.head(_MOST_TABLE_ROWS).drop(columns=["score"] * isinstance(kind, Nominal))

    def text(name: str) -> pd.Series:
        if name in ("label", "predicted"):
            return shown[name].map(lambda label: label_text(label, kind.marks_rows))
        is_score = name in ("score", "base", "threshold") or name.startswith((CLASS_SCORE, "contribution__"))
        return shown[name].map(lambda value: number(value, 2) if is_score else str(value))

    cells = pd.DataFrame({name.replace("__", ": ", 1): text(name) for name in shown})
    cells = cells.rename(columns={"predicted": "decision"})
    return Table(scores, cells.assign(why=shown.index.map(reasons.in_words)) if reasons else cells)


def listings(
    scores: pd.DataFrame,
    level: str,
    lines: pd.DataFrame,
    highlights: pd.DataFrame | None = None,
    reasons: Reasons | None = None,
) -> dict[str, Any]:
    """Lay out each task's code and scores, for the page's script.

    `scores` has the keys, `score` and `predicted`, and where known `label` and `threshold`. Whatever differs
    between participants goes by their position in `participants`.
    """
    participants = sorted(scores["participant"].unique(), key=natural)
    position = {name: at for at, name in enumerate(participants)}
    others = [name for name in scores if name not in ("participant", "task", "file", level, *_OF_A_UNIT)]
    keys = ["file", *[level] * (level != "trial"), *others]
    scores = scores.assign(who=scores["participant"].map(position), file=scores.get("file", ""))
    marks: dict[tuple[str, str, int], set[int]] | None = None
    if highlights is not None and len(highlights):
        marked = highlights.assign(
            who=highlights["participant"].map(position), file=highlights.get("file", "")
        )
        marks = marked.dropna(subset="who").groupby(["task", "file", "line"])["who"].agg(set).to_dict()
    tasks = []
    for task, own in sorted(scores.groupby("task"), key=lambda pair: natural(pair[0])):
        units = {key: _unit(keys, key, rows, reasons) for key, rows in own.groupby(keys)}
        rows = list(_rows(list(units), level, lines[lines["task"] == task], marks))
        listed = {row.get("unit") for row in rows}
        is_whole = keys == ["file"]
        rows += [
            {"number": "", "tokens": [("", unit["name"])], "counts": True, "note": "", "unit": at}
            for at, unit in enumerate(units.values())
            if at not in listed and not is_whole
        ]
        readers = sorted(set(own["who"]))
        tasks.append(
            {"name": task, "readers": readers, "whole": is_whole, "units": [*units.values()], "rows": rows}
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


def _unit(
    columns: list[str], key: tuple[Any, ...], rows: pd.DataFrame, reasons: Reasons | None
) -> dict[str, Any]:
    """One line, fragment or trial, with each reader's figures."""
    parts = (f"line {part}" if name == "line" else str(part) for name, part in zip(columns, key, strict=True))
    by_reader = rows.set_index("who").reindex(columns=list(_OF_A_UNIT)).astype(float).round(4)
    unit = {
        "name": " ".join(parts).strip(),
        **{name: cells.dropna().to_dict() for name, cells in by_reader.items()},
    }
    if reasons:
        unit["why"] = {who: reasons.of([row]) for row, who in rows["who"].items()}
        unit["pooled_why"] = reasons.of(rows.index)
    return unit


def _rows(
    units: list[tuple[Any, ...]],
    level: str,
    lines: pd.DataFrame,
    marks: dict[tuple[str, str, int], set[int]] | None,
) -> Iterator[dict[str, Any]]:
    position, opened = {} if level == "trial" else {key: at for at, key in enumerate(units)}, set()
    for file, own in lines.groupby("file"):
        yield from [{"heading": file}] if file else []
        found = [position.get((file, key)) for key in own.get(level, own["line"])]
        scored = pd.Series([at is not None for at in found], own.index) & ~own["ignored"]
        is_shown = shown_lines(scored) | (level == "trial")
        for row, at, tokens in zip(own.itertuples(), found, _tokens(own), strict=True):
            if not is_shown[row.Index]:
                yield from [{"heading": GAP}] if is_shown.get(row.Index - 1, True) else []
                continue
            unit = at if scored[row.Index] else None
            note = row.fragment if level == "fragment" and unit is not None and unit not in opened else ""
            opened.add(unit)
            counts = not row.ignored and level != "trial"
            entry = {"number": row.line, "tokens": tokens, "counts": counts, "note": note, "unit": unit}
            if marks is not None and not row.ignored:
                entry["marked"] = sorted(map(int, marks.get((row.task, file, row.line), ())))
            yield entry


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
