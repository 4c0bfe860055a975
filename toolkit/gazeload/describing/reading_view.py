"""Each task's code with its readers' dwell, gaze and scan paths, laid out for the page's script."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from gazeload.pages.long_files import GAP, shown_lines
from gazeload.study.folder import Study
from gazeload.study.screenshots import Box, Screenshot, screenshot_of
from gazeload_base.arrays import starts_run
from gazeload_base.wording import natural

_MOST_VISITS, _MOST_SPOTS, _MOST_UNKNOWN_LINES = 400_000, 300_000, 5000
# No saccade or blink takes this long, so the gaze was lost, or was not recorded.
_LOST_MS = 500


@dataclass(frozen=True)
class ShownCode:
    """What a task showed: the `texts` of its lines by file, its screenshot, and its boxes on the screen."""

    texts: dict[str, dict[int, str]]
    screenshot: Screenshot | None
    boxes: pd.DataFrame

    @classmethod
    def of(cls, study: Study, task: str, lines: pd.DataFrame) -> "ShownCode":
        files = lines[lines["task"] == task].groupby("file")
        boxes = (
            pd.DataFrame(columns=["task", "line", "top", "bottom"]) if study.boxes is None else study.boxes
        )
        texts = {file: own.set_index("line")["text"].to_dict() for file, own in files}
        return cls(texts, screenshot_of(study, task), boxes[boxes["task"] == task])

    @cached_property
    def bands(self) -> pd.DataFrame:
        """The top and the bottom of each line."""
        return self.boxes.astype({"line": int}).groupby("line")[["top", "bottom"]].median()

    @cached_property
    def extent(self) -> Box:
        """The edges of the code on the screenshot, with a margin."""
        assert self.screenshot is not None
        if self.boxes.empty:
            return self.screenshot.edges
        margin = (self.bands["bottom"] - self.bands["top"]).median() / 2
        left, top = self.boxes[["left", "top"]].min() - margin
        right, bottom = self.boxes[["right", "bottom"]].max() + margin
        return left, top, right, bottom

    @cached_property
    def cut_out(self) -> Image.Image:
        """The screenshot within the `extent`."""
        assert self.screenshot is not None
        start, end = np.reshape(self.screenshot.edges, (2, 2))
        corners = (np.reshape(self.extent, (2, 2)) - start) / (end - start) * self.screenshot.image.size
        pixels = np.asarray(self.screenshot.image)
        # The margin may reach beyond the picture, and is then filled as its edge is.
        columns, rows = (
            np.arange(round(low), round(high) + 1).clip(0, size - 1)
            for (low, high), size in zip(corners.T, self.screenshot.image.size, strict=True)
        )
        return Image.fromarray(pixels[rows][:, columns])


def reading_view(
    fixations: pd.DataFrame,
    codes: dict[str, ShownCode],
    tokens: pd.DataFrame,
    by_token: pd.DataFrame,
    groups: pd.DataFrame,
) -> dict[str, Any]:
    """Whatever differs between participants goes by their position in `participants`.

    A `path` has, for each visit, its start and its length in hundredths of a second and its row, which is -1
    off the code and -2 where the gaze was lost. `groups` has each trial's group in a column for each factor.
    """
    participants = sorted(fixations["participant"].unique(), key=natural)
    position = {name: at for at, name in enumerate(participants)}
    fixations = fixations.assign(who=fixations["participant"].map(position)).sort_values(["who", "onset_ms"])
    dwell: dict[int, dict[int, int]] = {}
    numbered = by_token.merge(tokens.reset_index(names="at"))
    for token, who, ms in zip(
        numbered["at"], numbered["participant"].map(position), numbered["dwell_ms"], strict=True
    ):
        dwell.setdefault(token, {})[who] = round(ms)
    trials, tasks = fixations.groupby(["who", "task"]).ngroups, []
    for task, own in sorted(fixations.groupby("task"), key=lambda pair: natural(pair[0])):
        screen = _screen(codes[task], own, _MOST_SPOTS // trials + 1)
        if own["line"].notna().any() or screen:
            rows = list(_rows(own, codes[task], tokens[tokens["task"] == task], dwell))
            row_of = {(row.pop("file"), row["number"]): at for at, row in enumerate(rows) if "number" in row}
            own = own.assign(
                row=[row_of.get(place, -1) for place in zip(own["file"], own["line"], strict=True)]
            )
            paths = {who: _path(trial, _MOST_VISITS // trials + 1) for who, trial in own.groupby("who")}
            named = list(_groups(groups[groups.index.get_level_values("task") == task], position))
            tasks.append(
                {"name": task, "readers": list(paths), "groups": named}
                | {"rows": rows, "paths": paths, "screen": screen}
            )
    return {"participants": participants, "tasks": tasks}


def _groups(groups: pd.DataFrame, position: dict[str, int]) -> Iterator[tuple[str, list[int]]]:
    for factor, cells in groups.items():
        for name, own in cells.groupby(cells) if cells.nunique() > 1 else ():
            yield (
                f"{factor}: {name}",
                sorted(position[one] for one in own.index.get_level_values("participant")),
            )


def _screen(code: ShownCode, fixations: pd.DataFrame, most: int) -> dict[str, Any] | None:
    """The screenshot, and each reader's `spots` on it as x, y and ms. Many are merged on a grid."""
    if code.screenshot is None:
        return None
    spots = {}
    for who, own in fixations.dropna(subset=["x", "y"]).groupby("who"):
        cell = 1
        while (
            len(
                merged := own["duration_ms"].groupby([(own[one] / cell).round() * cell for one in "xy"]).sum()
            )
            > most
        ):
            cell *= 2
        spots[who] = merged.reset_index().to_numpy().round().astype(int).ravel().tolist()
    heights = code.bands["bottom"] - code.bands["top"]
    return {
        "picture": code.screenshot.webp,
        "edges": list(map(float, code.screenshot.edges)),
        "extent": list(map(float, code.extent)),
        "line": float(heights.median()) if len(heights) else None,
        "spots": spots,
    }


def _rows(
    fixations: pd.DataFrame, code: ShownCode, tokens: pd.DataFrame, dwell: dict[int, dict[int, int]]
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
        texts, bands = code.texts.get(file, {}), code.bands.astype(float).T.to_dict("list")
        others = texts or bands or range(1, min(max(by_line), _MOST_UNKNOWN_LINES))
        numbers = pd.Series(sorted({*by_line, *others}))
        is_shown = shown_lines(numbers.isin(list(by_line)))
        for at, number in numbers.items():
            if is_shown[at]:
                known = {"text": texts.get(number, ""), "tokens": on_line.get(number, [])}
                known |= {"band": bands[number]} if code.screenshot and not texts and number in bands else {}
                yield {"file": file, "number": number, "dwell": by_line.get(number, {}), **known}
            elif is_shown.get(at - 1, True):
                yield {"heading": GAP}


def _path(trial: pd.DataFrame, most: int) -> list[int]:
    rows, onsets = trial["row"].to_numpy(), trial["onset_ms"].to_numpy() - trial["onset_ms"].min()
    ends = np.maximum.accumulate(onsets + trial["duration_ms"].to_numpy())
    lost = np.flatnonzero(onsets[1:] - ends[:-1] > _LOST_MS) + 1
    rows, onsets, ends = (
        np.insert(one, lost, gap) for one, gap in ((rows, -2), (onsets, ends[lost - 1]), (ends, onsets[lost]))
    )
    starts = np.flatnonzero(starts_run(rows))
    lengths = np.maximum.reduceat(ends, starts) - onsets[starts]
    visits = np.column_stack([onsets[starts] / 10, lengths / 10, rows[starts]])
    return visits[:: len(visits) // most + 1].round().astype(int).ravel().tolist()
