"""Each task's code with its readers' dwell: laid out for the page's script, and drawn by group."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image
from scipy import stats

from gazeload.analysis.describe.factors import Factor
from gazeload.reports.page import GAP, Picture, shown_lines
from gazeload.reports.plotting import COLOURS, mark_zero, picture
from gazeload.study.folder import Study
from gazeload.study.screenshots import Box, Screenshot, screenshot_of
from gazeload_base.arrays import starts_run
from gazeload_base.findings import notice
from gazeload_base.wording import natural_key
from gazeload_features.core.levels import AREA, TRIAL_KEYS

# Milliseconds of dwell, by the reader's position among the participants.
_Dwell = dict[int, int]

# These two are for all trials together, and keep the page small.
_MOST_VISITS = 400_000
_MOST_SPOTS = 300_000
_MOST_UNKNOWN_LINES = 5000
# No saccade or blink takes this long, so the gaze was lost, or was not recorded.
_LOST_MS = 500
# The rows of a scan path that are no row of the code, as the page's script knows them.
_OFF_CODE = -1
_LOST = -2

_MOST_FIGURES = 40
FIGURE_NAMES = tuple(f"dwell_{number:02}" for number in range(1, _MOST_FIGURES + 1))
_MOST_DRAWN_LINES = 120
_MOST_CHARACTERS = 90
_MOST_VARIANTS = 4
_TEXT_POINTS = 7.5
_LINE_INCHES = 0.16
_CHARACTER_INCHES = 0.0635
_CHART_INCHES = 1.4
_GAP_INCHES = 0.2
_MARGIN_INCHES = 0.55
_FEWEST_READERS_TO_COMPARE = 5
_BAR_SHARE = 0.75
_AREA_COLOUR = "#009E73"


@dataclass(frozen=True)
class ShownCode:
    """What a task showed: the `texts` of its lines by file, its screenshot, its boxes and its areas."""

    texts: dict[str, dict[int, str]]
    screenshot: Screenshot | None
    boxes: pd.DataFrame
    areas: pd.DataFrame

    @classmethod
    def of(cls, study: Study, task: str, lines: pd.DataFrame) -> "ShownCode":
        """Pick out one task's code. `lines` has the lines of all tasks."""
        files = lines[lines["task"] == task].groupby("file")
        texts = {file: rows.set_index("line")["text"].to_dict() for file, rows in files}
        boxes = study.boxes
        if boxes is None:
            boxes = pd.DataFrame(columns=["task", "line", "top", "bottom"])
        areas = pd.DataFrame() if study.areas is None else study.areas
        areas = areas.reindex(columns=["task", AREA, "file", "first_line", "last_line"])
        return cls(
            texts, screenshot_of(study, task), boxes[boxes["task"] == task], areas[areas["task"] == task]
        )

    def areas_on(self, file: str, line: int) -> str:
        """Name the user's areas that cover a line, or a part of it."""
        names = [
            area.area
            for area in self.areas.itertuples()
            if area.first_line <= line <= np.fmax(area.last_line, area.first_line)
            and (not file or pd.isna(area.file) or PurePosixPath(area.file).name == PurePosixPath(file).name)
        ]
        return ", ".join(dict.fromkeys(names))

    @cached_property
    def bands(self) -> pd.DataFrame:
        """The top and the bottom of each line."""
        return self.boxes.astype({"line": int}).groupby("line")[["top", "bottom"]].median()

    @property
    def line_height(self) -> float:
        return (self.bands["bottom"] - self.bands["top"]).median()

    @cached_property
    def extent(self) -> Box:
        """The edges of the code on the screenshot, with a margin."""
        assert self.screenshot is not None
        if self.boxes.empty:
            return self.screenshot.edges
        margin = self.line_height / 2
        left, top = self.boxes[["left", "top"]].min() - margin
        right, bottom = self.boxes[["right", "bottom"]].max() + margin
        return left, top, right, bottom

    @cached_property
    def cut_out(self) -> Image.Image:
        """The screenshot within the `extent`."""
        assert self.screenshot is not None
        image = self.screenshot.image
        start, end = np.reshape(self.screenshot.edges, (2, 2))
        corners = (np.reshape(self.extent, (2, 2)) - start) / (end - start) * image.size
        (left, top), (right, bottom) = corners
        # The margin may reach beyond the picture, and is then filled as its edge is.
        columns = np.arange(round(left), round(right) + 1).clip(0, image.width - 1)
        rows = np.arange(round(top), round(bottom) + 1).clip(0, image.height - 1)
        return Image.fromarray(np.asarray(image)[rows][:, columns])


def reading_view(
    fixations: pd.DataFrame,
    code_by_task: dict[str, ShownCode],
    tokens: pd.DataFrame,
    token_dwell: pd.DataFrame,
    groups: pd.DataFrame,
    conditions: dict[str, str],
) -> dict[str, Any] | None:
    """Lay out each task's code, dwell and scan paths for the page's script, or None if nothing can be shown.

    Whatever differs between participants goes by `reader`, their position in `participants`. `groups` has
    each trial's group, in a column for each factor. `conditions` has each task's, in words.
    """
    participants = sorted(fixations["participant"].unique(), key=natural_key)
    reader_of = {name: position for position, name in enumerate(participants)}
    fixations = fixations.assign(reader=fixations["participant"].map(reader_of))
    fixations = fixations.sort_values(["reader", "onset_ms"])
    dwell_by_token = _dwell_by_token(token_dwell, tokens, reader_of)
    trial_count = fixations.groupby(["reader", "task"]).ngroups

    tasks = []
    for task, of_task in sorted(fixations.groupby("task"), key=lambda pair: natural_key(pair[0])):
        code = code_by_task[task]
        screen = _screen(code, of_task, _MOST_SPOTS // trial_count + 1)
        if screen is None and of_task["line"].isna().all():
            continue
        rows, row_of_line = _code_rows(of_task, code, tokens[tokens["task"] == task], dwell_by_token)
        places = zip(of_task["file"], of_task["line"], strict=True)
        of_task = of_task.assign(row=[row_of_line.get(place, _OFF_CODE) for place in places])
        most_visits = _MOST_VISITS // trial_count + 1
        paths = {reader: _scan_path(trial, most_visits) for reader, trial in of_task.groupby("reader")}
        task_groups = groups[groups.index.get_level_values("task") == task]
        tasks.append(
            {
                "name": task,
                "conditions": conditions.get(task, ""),
                "readers": list(paths),
                "groups": list(_readers_by_group(task_groups, reader_of)),
                "rows": rows,
                "paths": paths,
                "screen": screen,
            }
        )
    return {"participants": participants, "tasks": tasks} if tasks else None


def _dwell_by_token(
    token_dwell: pd.DataFrame, tokens: pd.DataFrame, reader_of: dict[str, int]
) -> dict[int, _Dwell]:
    """Key the dwell by each token's index in `tokens`."""
    table = token_dwell.merge(tokens.reset_index(names="token_index"))
    table["reader"] = table["participant"].map(reader_of)
    dwell: dict[int, _Dwell] = defaultdict(dict)
    for token, reader, milliseconds in table[["token_index", "reader", "dwell_ms"]].itertuples(index=False):
        dwell[token][reader] = round(milliseconds)
    return dwell


def _readers_by_group(groups: pd.DataFrame, reader_of: dict[str, int]) -> Iterator[tuple[str, list[int]]]:
    """List the readers of each group, for the factors that vary among a task's trials."""
    for factor, cells in groups.items():
        if cells.nunique() > 1:
            for group, members in cells.groupby(cells):
                participants = members.index.get_level_values("participant")
                yield f"{factor}: {group}", sorted(reader_of[name] for name in participants)


def _screen(code: ShownCode, fixations: pd.DataFrame, most_spots: int) -> dict[str, Any] | None:
    """Gather what the heat map needs: the screenshot, and each reader's spots on it."""
    if code.screenshot is None:
        return None
    trials = fixations.dropna(subset=["x", "y"]).groupby("reader")
    return {
        "picture": code.screenshot.webp,
        "edges": list(map(float, code.screenshot.edges)),
        "extent": list(map(float, code.extent)),
        "line": float(code.line_height) if len(code.bands) else None,
        "spots": {reader: _spots(trial, most_spots) for reader, trial in trials},
    }


def _spots(trial: pd.DataFrame, most_spots: int) -> list[int]:
    """List x, y and milliseconds of each fixation in turn. Too many are merged on an ever coarser grid."""
    cell_size = 1
    while True:
        cells = [(trial[axis] / cell_size).round() * cell_size for axis in ("x", "y")]
        dwell = trial["duration_ms"].groupby(cells).sum()
        if len(dwell) <= most_spots:
            return dwell.reset_index().to_numpy().round().astype(int).ravel().tolist()
        cell_size *= 2


def _code_rows(
    fixations: pd.DataFrame, code: ShownCode, tokens: pd.DataFrame, dwell_by_token: dict[int, _Dwell]
) -> tuple[list[dict[str, Any]], dict[tuple[str, int], int]]:
    """Lay out a task's fixated files as rows, and tell the row of each file and line."""
    rows: list[dict[str, Any]] = []
    row_of_line = {}
    for file, in_file in fixations.dropna(subset="line").groupby("file"):
        if file:
            rows.append({"heading": file})
        file_tokens = tokens[tokens["file"] == file]
        for row in _file_rows(in_file, code, file, file_tokens, dwell_by_token):
            if "number" in row:
                row_of_line[file, row["number"]] = len(rows)
            rows.append(row)
    return rows, row_of_line


def _file_rows(
    fixations: pd.DataFrame,
    code: ShownCode,
    file: str,
    tokens: pd.DataFrame,
    dwell_by_token: dict[int, _Dwell],
) -> Iterator[dict[str, Any]]:
    """Make a row for each shown line of a file, and one for each gap between those."""
    dwell_by_line: dict[int, _Dwell] = defaultdict(dict)
    for (line, reader), milliseconds in fixations.groupby(["line", "reader"])["duration_ms"].sum().items():
        dwell_by_line[int(line)][reader] = round(milliseconds)
    tokens_by_line = defaultdict(list)
    for token in tokens.itertuples():
        dwell = dwell_by_token.get(token.Index, {})
        tokens_by_line[token.line].append([token.column - 1, len(token.token), token.kind, dwell])

    texts = code.texts.get(file, {})
    bands = code.bands.astype(float).T.to_dict("list")
    known_lines = texts or bands or range(1, min(max(dwell_by_line), _MOST_UNKNOWN_LINES))
    numbers = pd.Series(sorted({*dwell_by_line, *known_lines}))
    is_shown = shown_lines(numbers.isin(list(dwell_by_line)))
    for position, number in numbers.items():
        if is_shown[position]:
            row = {
                "number": number,
                "dwell": dwell_by_line.get(number, {}),
                "text": texts.get(number, ""),
                "tokens": tokens_by_line.get(number, []),
            }
            if len(code.areas):
                row["areas"] = code.areas_on(file, number)
            # Without the text, the script shows that band of the screenshot.
            if code.screenshot and not texts and number in bands:
                row["band"] = bands[number]
            yield row
        elif is_shown.get(position - 1, True):
            yield {"heading": GAP}


def _scan_path(trial: pd.DataFrame, most_visits: int) -> list[int]:
    """List the start, the length and the row of each visit in turn. Times are in hundredths of a second."""
    rows = trial["row"].to_numpy()
    onsets = trial["onset_ms"].to_numpy() - trial["onset_ms"].min()
    ends = np.maximum.accumulate(onsets + trial["duration_ms"].to_numpy())

    # Each long pause becomes a visit of its own.
    after_pause = np.flatnonzero(onsets[1:] - ends[:-1] > _LOST_MS) + 1
    pause_onsets, pause_ends = ends[after_pause - 1], onsets[after_pause]
    rows = np.insert(rows, after_pause, _LOST)
    onsets = np.insert(onsets, after_pause, pause_onsets)
    ends = np.insert(ends, after_pause, pause_ends)

    firsts = np.flatnonzero(starts_run(rows))
    lengths = np.maximum.reduceat(ends, firsts) - onsets[firsts]
    visits = np.column_stack([onsets[firsts] / 10, lengths / 10, rows[firsts]])
    step = len(visits) // most_visits + 1
    return visits[::step].round().astype(int).ravel().tolist()


@dataclass(frozen=True)
class _Panel:
    """One task in a figure. `seconds` has a row for each line and a column for each group.

    `shares` has each group's percentages of their dwell, of the shape (lines, trials).
    `areas` names the areas on each line.
    """

    task: str
    code: ShownCode
    texts: dict[int, str]
    seconds: pd.DataFrame
    group_sizes: pd.Series
    shares: dict[str, pd.DataFrame]
    areas: list[str]

    @property
    def width(self) -> float:
        """The width of the code, in inches."""
        if self.texts or self.code.screenshot is None:
            return _CHARACTER_INCHES * max([8, *map(len, self.texts.values())])
        left, top, right, bottom = self.code.extent
        return min(7, self.height * (right - left) / (bottom - top))

    @property
    def height(self) -> float:
        """The height of the code, in inches."""
        # A screenshot's lines are often set far apart, so its letters need more room.
        spacing = 1 if self.texts else 1.5
        return _LINE_INCHES * max((len(self.seconds) + 1) * spacing, 9)


def dwell_figures(
    factor: Factor,
    units: pd.DataFrame,
    line_dwell: pd.DataFrame,
    code_by_task: dict[str, ShownCode],
    title: str,
) -> Iterator[tuple[list[str], Picture]]:
    """Draw each group's mean dwell beside the lines of code, and yield each figure with its tasks."""
    trials = units.assign(group=factor.shown_groups).dropna(subset="group")
    trials = trials.merge(line_dwell[TRIAL_KEYS].drop_duplicates())
    trial_sets = _comparable_trials(trials)
    if len(trial_sets) > _MOST_FIGURES:
        notice(f"The groups' dwell is drawn for the first {_MOST_FIGURES} tasks. tables/lines.csv has all.")
    groups = list(factor.shown_groups.cat.categories)
    for trial_set in trial_sets[:_MOST_FIGURES]:
        panels = [
            _panel(task, rows, line_dwell, code_by_task[task]) for task, rows in trial_set.groupby("task")
        ]
        tasks = [panel.task for panel in panels]
        chart_count = len(panels[0].group_sizes) + 1
        width = max(panel.width for panel in panels) + _CHART_INCHES * chart_count + _MARGIN_INCHES
        height = sum(panel.height + 2 * _MARGIN_INCHES for panel in panels)
        text = f"The mean dwell on each line of {' and '.join(tasks)}, for each group of {factor.name}."
        draw = partial(_draw_panels, panels, factor.name, groups)
        yield tasks, picture(draw, width, height, text, f"{title}: dwell by {factor.name}")


def _comparable_trials(trials: pd.DataFrame) -> list[pd.DataFrame]:
    """Split off the trials of each task that several groups read, or else of its family's variants."""
    has_several_groups = trials.groupby("task")["group"].transform("nunique") > 1
    trial_sets = [rows for _, rows in trials[has_several_groups].groupby("task")]
    for _, rows in trials[~has_several_groups].groupby("family"):
        if rows["group"].nunique() > 1 and rows["task"].nunique() <= _MOST_VARIANTS:
            trial_sets.append(rows)
    return trial_sets


def _panel(task: str, trials: pd.DataFrame, line_dwell: pd.DataFrame, code: ShownCode) -> _Panel:
    """Average each group's dwell on each line. Of a long task, take the most read file and lines."""
    dwell = line_dwell.merge(trials)
    file = dwell.groupby("file")["dwell_ms"].sum().idxmax()
    sums = dwell[dwell["file"] == file].groupby(["line", "group"])["dwell_ms"].sum().unstack()
    texts = code.texts.get(file, {})
    lines = pd.Index(sorted({*sums.index, *texts, *code.bands.index}))
    if len(lines) > _MOST_DRAWN_LINES:
        lines = sums.sum(axis=1).nlargest(_MOST_DRAWN_LINES).index.sort_values()
    group_sizes = trials.groupby("group").size()
    seconds = sums.reindex(index=lines, columns=group_sizes.index).fillna(0) / group_sizes / 1000
    texts = {line: texts[line].expandtabs(4).rstrip()[:_MOST_CHARACTERS] for line in lines if line in texts}
    by_trial = dwell[dwell["file"] == file].set_index(["line", "participant"])["dwell_ms"].unstack()
    shares = 100 * by_trial / dwell.groupby("participant")["dwell_ms"].sum()
    shares_by_group = {
        group: shares.reindex(index=lines, columns=members["participant"]).fillna(0)
        for group, members in trials.groupby("group")
    }
    areas = [code.areas_on(file, line) for line in lines]
    return _Panel(task, code, texts, seconds, group_sizes, shares_by_group, areas)


def _draw_panels(panels: Sequence[_Panel], factor: str, groups: list[str], figure: Figure) -> None:
    """Draw the panels from the top down: the code, a chart for each group, and their difference."""
    # The places are known, and to search for a layout would take most of the time.
    figure.set_layout_engine(None)
    longest_dwell = max(panel.seconds.max(axis=None) for panel in panels)
    code_width = max(panel.width for panel in panels)
    shares = _comparable_shares(panels)
    bottom = sum(panel.height + 2 * _MARGIN_INCHES for panel in panels)
    for panel in panels:
        bottom -= panel.height + 2 * _MARGIN_INCHES
        code_axes, *group_axes, difference_axes = _add_axes(
            figure, panel, bottom + _MARGIN_INCHES, code_width
        )
        places, bar_height = _draw_code(code_axes, panel)
        for axes, (group, size) in zip(group_axes, panel.group_sizes.items(), strict=True):
            axes.barh(places, panel.seconds[group], bar_height, color=_colour(groups, group))
            axes.set(xlim=(0, 1.05 * longest_dwell), xlabel="seconds a reader")
            readers = "readers" if size > 1 else "reader"
            axes.set_title(f"{factor[:18]}:\n{group[:18]}\n{size} {readers}", size=8.5)
        if len(shares) > 1 and panel is panels[-1]:
            first, *_, last = sorted(shares, key=groups.index)
            _draw_difference(difference_axes, shares[first], shares[last], places)
            difference_axes.set_title(f"{factor[:18]}:\n{last[:12]} minus\n{first[:18]}", size=8.5)
        else:
            difference_axes.set_axis_off()
        _mark_areas(code_axes, group_axes, panel.areas, places, bar_height / _BAR_SHARE)
        for axes in (*group_axes, difference_axes):
            axes.set_ylim(code_axes.get_ylim())
            axes.locator_params("x", nbins=3)
            axes.grid(axis="x", color="0.9")
            axes.set_axisbelow(True)
            axes.tick_params(labelsize=8)
            axes.xaxis.label.set_fontsize(8)


def _comparable_shares(panels: Sequence[_Panel]) -> dict[str, pd.DataFrame]:
    """Gather the shares of each group with enough readers, if the panels can be compared line by line."""
    shares = {group: table for panel in panels for group, table in panel.shares.items()}
    have_same_lines = all(panel.seconds.index.equals(panels[0].seconds.index) for panel in panels)
    if not have_same_lines or len(shares) < sum(len(panel.shares) for panel in panels):
        return {}
    return {group: table for group, table in shares.items() if table.shape[1] >= _FEWEST_READERS_TO_COMPARE}


def _mark_areas(
    code_axes: Axes, charts: Sequence[Axes], areas: list[str], places: np.ndarray, line_height: float
) -> None:
    """Shade the lines of the areas, in the code and in the charts, and name each area at its first line."""
    for names, before, place in zip(areas, ["", *areas], places, strict=False):
        if not names or np.isnan(place):
            continue
        for axes in (code_axes, *charts):
            axes.axhspan(
                place - line_height / 2, place + line_height / 2, color=_AREA_COLOUR, alpha=0.15, lw=0
            )
        if names != before:
            style: dict[str, Any] = {"size": 8, "ha": "right", "va": "center", "color": "#00664a"}
            style["bbox"] = {"facecolor": "w", "edgecolor": "none", "pad": 1}
            charts[0].text(0.98, place, names[:20], transform=charts[0].get_yaxis_transform(), **style)


def _add_axes(figure: Figure, panel: _Panel, bottom: float, code_width: float) -> list[Axes]:
    """Add a panel's axes: for the code, for each group and for the difference. Lengths are in inches."""
    figure_width, figure_height = figure.get_size_inches()

    def add(left: float, width: float) -> Axes:
        place = (
            left / figure_width,
            bottom / figure_height,
            width / figure_width,
            panel.height / figure_height,
        )
        return figure.add_axes(place, yticks=[])

    axes = [add(_MARGIN_INCHES, panel.width)]
    first_left = _MARGIN_INCHES + code_width + _GAP_INCHES / 2
    for number in range(len(panel.group_sizes) + 1):
        axes.append(add(first_left + _CHART_INCHES * number, _CHART_INCHES - _GAP_INCHES))
    return axes


def _draw_code(axes: Axes, panel: _Panel) -> tuple[np.ndarray, float]:
    """Draw the numbered code or its screenshot. Return where each line stands, and the height of its bar."""
    lines, code = panel.seconds.index, panel.code
    if code.screenshot and not panel.texts and len(code.bands):
        places = code.bands.mean(axis=1).reindex(lines).to_numpy()
        line_height = code.line_height
        left, top, right, bottom = code.extent
        axes.imshow(code.cut_out, extent=(left, right, bottom, top), aspect="auto")
        axes.set_ylim(bottom, top)
    else:
        places = np.arange(len(lines), dtype=float)
        line_height = 1.0
        for place, line in zip(places, lines, strict=True):
            # A page's renderer would drop ordinary spaces at the start.
            text = panel.texts.get(line, "").replace(" ", "\N{NO-BREAK SPACE}")
            axes.text(0.01, place, text, family="monospace", size=_TEXT_POINTS, va="center")
        axes.set_ylim(len(lines) - 0.5, -0.5)

    number_style: dict[str, Any] = {"size": _TEXT_POINTS, "ha": "right", "va": "center", "color": "0.4"}
    for place, line in zip(places, lines, strict=True):
        if not np.isnan(place):
            axes.text(0, place, f"{line} ", transform=axes.get_yaxis_transform(), **number_style)
    axes.set_axis_off()
    axes.set_title(panel.task[:60], size=9, loc="left")
    return places, _BAR_SHARE * line_height


def _draw_difference(axes: Axes, first: pd.DataFrame, last: pd.DataFrame, places: np.ndarray) -> None:
    """Draw the last group's mean share of each line less the first's, with Welch's 95% interval.

    Shares leave out that one group reads everything for longer.
    """
    differences = last.mean(axis=1) - first.mean(axis=1)
    variances = [shares.var(axis=1) / shares.shape[1] for shares in (first, last)]
    variance = variances[0] + variances[1]
    denominator = variances[0] ** 2 / (first.shape[1] - 1) + variances[1] ** 2 / (last.shape[1] - 1)
    margins = stats.t.ppf(0.975, variance**2 / denominator) * np.sqrt(variance)
    axes.hlines(places, differences - margins, differences + margins, "0.2", linewidth=1, gid="intervals")
    axes.plot(differences, places, "o", color="0.2", markersize=3)
    mark_zero(axes)
    axes.set_xlabel("% of the dwell,\n95% interval")


def _colour(groups: list[str], group: str) -> str:
    """Pick a group's colour. There may be one more group than colours, and it is grey."""
    return (*COLOURS, "0.5")[groups.index(group)]
