"""Where groups differ: a task's code beside each group's dwell on its lines, and their difference."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gazeload.describing.factors import Factor
from gazeload.describing.reading_view import ShownCode
from gazeload.pages.exhibits import Picture
from gazeload.pages.plotting import COLOURS, mark_zero, picture
from gazeload_base.findings import notice
from gazeload_features.core.levels import TRIAL_KEYS

MOST_FIGURES = 40
FIGURE_NAMES = tuple(f"dwell_{number:02}" for number in range(1, MOST_FIGURES + 1))
_MOST_LINES, _MOST_CHARACTERS, _MOST_VARIANTS = 120, 90, 4
_LINE_INCHES, _CHARACTER_INCHES, _BAR_INCHES, _TEXT_POINTS = 0.16, 0.0635, 1.4, 7.5
_LEFT_INCHES, _EDGE_INCHES, _GAP_INCHES = 0.45, 0.45, 0.2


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
        yield tasks, picture(partial(_draw, panels, list(factor.shown.cat.categories)), width, height, text)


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


def _draw(panels: Sequence[_Panel], groups: list[str], figure: Figure) -> None:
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
