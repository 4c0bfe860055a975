"""Each task's code with its readers' dwell: laid out for the page's script, and drawn by group."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from gazeload.analysis.describe.factors import Factor
from gazeload.reports.page import GAP, Picture, shown_lines
from gazeload.reports.plotting import COLOURS, mark_zero, picture
from gazeload.study.folder import Study
from gazeload.study.screenshots import Box, Screenshot, screenshot_of
from gazeload_base.arrays import starts_run
from gazeload_base.findings import notice
from gazeload_base.wording import natural
from gazeload_features.core.levels import TRIAL_KEYS

_MOST_VISITS, _MOST_SPOTS, _MOST_UNKNOWN_LINES = 400_000, 300_000, 5000
# No saccade or blink takes this long, so the gaze was lost, or was not recorded.
_LOST_MS = 500
MOST_FIGURES = 40
FIGURE_NAMES = tuple(f"dwell_{number:02}" for number in range(1, MOST_FIGURES + 1))
_MOST_LINES, _MOST_CHARACTERS, _MOST_VARIANTS = 120, 90, 4
_LINE_INCHES, _CHARACTER_INCHES, _BAR_INCHES, _TEXT_POINTS = 0.16, 0.0635, 1.4, 7.5
_LEFT_INCHES, _EDGE_INCHES, _GAP_INCHES = 0.45, 0.45, 0.2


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


@dataclass(frozen=True)
class _Panel:
    """One task. `seconds` has a row for each line and a column for each group, of `readers` each."""

    task: str
    code: ShownCode
    texts: dict[int, str]
    seconds: pd.DataFrame
    readers: pd.Series

    @property
    def width(self) -> float:
        """That of the code, in inches."""
        if self.texts or self.code.screenshot is None:
            return _CHARACTER_INCHES * max([8, *map(len, self.texts.values())])
        left, top, right, bottom = self.code.extent
        return min(7, self.height * (right - left) / (bottom - top))

    @property
    def height(self) -> float:
        # A screenshot's lines are often set far apart, so its letters need more room.
        return _LINE_INCHES * max((len(self.seconds) + 1) * (1 if self.texts else 1.5), 9)


def dwell_figures(
    factor: Factor, units: pd.DataFrame, by_line: pd.DataFrame, codes: dict[str, ShownCode]
) -> Iterator[tuple[list[str], Picture]]:
    """A figure for each task that several groups read, or for the variants of a task, with those tasks."""
    trials = units.assign(group=factor.shown).dropna(subset="group")
    trials = trials.merge(by_line[TRIAL_KEYS].drop_duplicates())
    stands_alone = trials.groupby("task")["group"].transform("nunique") > 1
    sets = [own for _, own in trials[stands_alone].groupby("task")]
    sets += [
        own
        for _, own in trials[~stands_alone].groupby("family")
        if own["group"].nunique() > 1 and own["task"].nunique() <= _MOST_VARIANTS
    ]
    if len(sets) > MOST_FIGURES:
        notice(f"The groups' dwell is drawn for the first {MOST_FIGURES} tasks. tables/lines.csv has all.")
    for own in sets[:MOST_FIGURES]:
        panels = [_panel(task, rows, by_line, codes[task]) for task, rows in own.groupby("task")]
        width = max(one.width for one in panels) + _BAR_INCHES * (len(panels[0].readers) + 1) + _LEFT_INCHES
        tasks, height = [one.task for one in panels], sum(one.height + 2 * _EDGE_INCHES for one in panels)
        text = f"The mean dwell on each line of {' and '.join(tasks)}, for each group of {factor.name}."
        yield (
            tasks,
            picture(partial(_draw_dwell, panels, list(factor.shown.cat.categories)), width, height, text),
        )


def _panel(task: str, trials: pd.DataFrame, by_line: pd.DataFrame, code: ShownCode) -> _Panel:
    """Of a long task, the file and the lines that were read most."""
    rows = by_line.merge(trials)
    file = rows.groupby("file")["dwell_ms"].sum().idxmax()
    readers = trials.groupby("group").size()
    sums = rows[rows["file"] == file].groupby(["line", "group"])["dwell_ms"].sum().unstack()
    texts = code.texts.get(file, {})
    lines = pd.Index(sorted({*sums.index, *texts, *code.bands.index}))
    if len(lines) > _MOST_LINES:
        lines = sums.sum(axis=1).nlargest(_MOST_LINES).index.sort_values()
    seconds = sums.reindex(index=lines, columns=readers.index).fillna(0) / readers / 1000
    shown = {line: texts[line].expandtabs(4).rstrip()[:_MOST_CHARACTERS] for line in lines if line in texts}
    return _Panel(task, code, shown, seconds, readers)


def _draw_dwell(panels: Sequence[_Panel], groups: list[str], figure: Figure) -> None:
    longest, compared = max(one.seconds.max(axis=None) for one in panels), _compared(panels)
    # The places are known, and to search for a layout would take most of the time.
    figure.set_layout_engine(None)
    size, top, wide = (
        np.tile(figure.get_size_inches(), 2),
        figure.get_figheight(),
        max(one.width for one in panels),
    )
    for panel in panels:
        top -= panel.height + 2 * _EDGE_INCHES
        starts = _LEFT_INCHES + wide + _GAP_INCHES / 2 + _BAR_INCHES * np.arange(len(panel.readers) + 1)
        code, *bars, last = (
            figure.add_axes(
                tuple(np.divide([left, top + _EDGE_INCHES, width, panel.height], size)), yticks=[]
            )
            for left, width in [
                (_LEFT_INCHES, panel.width),
                *((one, _BAR_INCHES - _GAP_INCHES) for one in starts),
            ]
        )
        places, height = _draw_code(code, panel)
        for axes, (group, readers) in zip(bars, panel.readers.items(), strict=True):
            axes.barh(places, panel.seconds[group], height, color=_colour(groups, group))
            axes.set(xlim=(0, 1.05 * longest), xlabel="seconds a reader")
            axes.set_title(f"{group[:18]}\n{readers} reader{'s' * (readers > 1)}", size=9)
        if compared is not None and panel is panels[-1]:
            low, *_, high = sorted(compared, key=groups.index)
            gap = compared[high] - compared[low]
            last.barh(places, gap, height, color=[_colour(groups, high if one > 0 else low) for one in gap])
            mark_zero(last)
            last.set(xlim=np.array([-1.1, 1.1]) * (gap.abs().max() or 1), xlabel="seconds")
            last.set_title(f"{high[:18]} minus\n{low[:18]}", size=9)
        else:
            last.set_axis_off()
        for axes in (*bars, last):
            axes.set_ylim(code.get_ylim())
            axes.locator_params("x", nbins=3)
            axes.grid(axis="x", color="0.9")
            axes.set_axisbelow(True)
            axes.tick_params(labelsize=8)
            axes.xaxis.label.set_fontsize(8)


def _compared(panels: Sequence[_Panel]) -> pd.DataFrame | None:
    """Each group's seconds by line. The lines of variants only match where they have as many."""
    both = pd.concat([one.seconds.rename(columns=str) for one in panels], axis=1)
    return both if both.columns.is_unique and all(len(one.seconds) == len(both) for one in panels) else None


def _draw_code(axes: Axes, panel: _Panel) -> tuple[np.ndarray, float]:
    """Returns where each line stands, and the height of its bar."""
    lines, code = panel.seconds.index, panel.code
    places, pitch = np.arange(len(lines), dtype=float), 1.0
    if code.screenshot and not panel.texts and len(code.bands):
        left, top, right, bottom = code.extent
        axes.imshow(code.cut_out, extent=(left, right, bottom, top), aspect="auto")
        places = code.bands.mean(axis=1).reindex(lines).to_numpy()
        pitch = (code.bands["bottom"] - code.bands["top"]).median()
        axes.set_ylim(bottom, top)
    else:
        for place, line in zip(places, lines, strict=True):
            # A page's renderer would drop ordinary spaces at the start.
            text = panel.texts.get(line, "").replace(" ", "\N{NO-BREAK SPACE}")
            axes.text(0.01, place, text, family="monospace", size=_TEXT_POINTS, va="center")
        axes.set_ylim(len(lines) - 0.5, -0.5)
    at_left = axes.get_yaxis_transform()
    for place, line in zip(places, lines, strict=True):
        if not np.isnan(place):
            axes.text(
                0,
                place,
                f"{line} ",
                transform=at_left,
                size=_TEXT_POINTS,
                ha="right",
                va="center",
                color="0.4",
            )
    axes.set_axis_off()
    axes.set_title(panel.task[:60], size=9, loc="left")
    return places, 0.75 * pitch


def _colour(groups: list[str], group: str) -> str:
    return (*COLOURS, "0.5")[groups.index(group)]
