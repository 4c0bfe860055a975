"""Each task's code with its readers' dwell and scan paths, laid out for the page's script."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from gazeload.pages.listings import GAP, shown_lines
from gazeload_base.arrays import starts_run

_MOST_VISITS, _MOST_UNKNOWN_LINES = 400_000, 5000


def reading_view(
    fixations: pd.DataFrame, lines: pd.DataFrame, tokens: pd.DataFrame, by_token: pd.DataFrame
) -> dict[str, Any]:
    """Whatever differs between participants goes by their position in `participants`.

    A `path` has, for each visit, its start and its length in hundredths of a second and its row, or -1 off
    the code.
    """
    participants = sorted(fixations["participant"].unique())
    position = {name: at for at, name in enumerate(participants)}
    fixations = fixations.assign(who=fixations["participant"].map(position)).sort_values(["who", "onset_ms"])
    dwell: dict[int, dict[int, int]] = {}
    for token, who, ms in zip(
        by_token.index, by_token["participant"].map(position), by_token["dwell_ms"], strict=True
    ):
        dwell.setdefault(token, {})[who] = round(ms)
    most, tasks = _MOST_VISITS // fixations.groupby(["who", "task"]).ngroups + 1, []
    for task, own in fixations.groupby("task"):
        if own["line"].notna().any():
            rows = list(_rows(own, lines[lines["task"] == task], tokens[tokens["task"] == task], dwell))
            row_of = {(row.pop("file"), row["number"]): at for at, row in enumerate(rows) if "number" in row}
            own = own.assign(
                row=[row_of.get(place, -1) for place in zip(own["file"], own["line"], strict=True)]
            )
            paths = {who: _path(trial, most) for who, trial in own.groupby("who")}
            tasks.append({"name": task, "readers": list(paths), "rows": rows, "paths": paths})
    return {"participants": participants, "tasks": tasks}


def _rows(
    fixations: pd.DataFrame, lines: pd.DataFrame, tokens: pd.DataFrame, dwell: dict[int, dict[int, int]]
) -> Iterator[dict[str, Any]]:
    for file, own in fixations.dropna(subset="line").groupby("file"):
        yield from [{"heading": file}] if file else []
        by_line: dict[int, dict[int, int]] = {}
        for (line, who), ms in own.groupby(["line", "who"])["duration_ms"].sum().items():
            by_line.setdefault(int(line), {})[who] = round(ms)
        on_line: dict[int, list[Any]] = {}
        for token in tokens[tokens["file"] == file].itertuples():
            piece = [token.column - 1, len(token.token), token.kind, dwell.get(token.Index, {})]
            on_line.setdefault(token.line, []).append(piece)
        texts = lines[lines["file"] == file].set_index("line")["text"].to_dict()
        numbers = pd.Series(sorted({*by_line, *(texts or range(1, min(max(by_line), _MOST_UNKNOWN_LINES)))}))
        is_shown = shown_lines(numbers.isin(list(by_line)))
        for at, number in numbers.items():
            if is_shown[at]:
                known = {"text": texts.get(number, ""), "tokens": on_line.get(number, [])}
                yield {"file": file, "number": number, "dwell": by_line.get(number, {}), **known}
            elif is_shown.get(at - 1, True):
                yield {"heading": GAP}


def _path(trial: pd.DataFrame, most: int) -> list[int]:
    rows, onsets = trial["row"].to_numpy(), trial["onset_ms"].to_numpy() - trial["onset_ms"].min()
    starts = np.flatnonzero(starts_run(rows))
    ends = np.maximum.reduceat(onsets + trial["duration_ms"].to_numpy(), starts)
    visits = np.column_stack([onsets[starts] / 10, (ends - onsets[starts]) / 10, rows[starts]])
    return visits[:: len(visits) // most + 1].round().astype(int).ravel().tolist()
