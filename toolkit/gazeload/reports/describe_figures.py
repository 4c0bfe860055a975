"""The figures of `describe` that need no code beside them: the tests, the tasks and the kinds of token."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, MaxNLocator, NullLocator, StrMethodFormatter

from gazeload.analysis.describe.answers import differs_on_these_tasks_only
from gazeload.analysis.describe.reading import FIXATIONS, READING_TIME
from gazeload.analysis.describe.shown_tables import names_of_tests
from gazeload.reports.page import Picture
from gazeload.reports.plotting import BLUE, RED, name_rows, picture, wrapped, write_values
from gazeload_base.wording import figure_text

MOST_DRAWN_TESTS = 150
MOST_DRAWN_TASKS = 30
_TASK_MEASURES = {READING_TIME: "reading time, in seconds", FIXATIONS: "number of fixations"}
# The ticks of an axis whose ends differ by more than each factor.
_RATIO_TICKS = {
    100: (0.01, 0.1, 1, 10, 100),
    4: (0.125, 0.25, 0.5, 1, 2, 4, 8),
    1.6: (0.5, 0.67, 0.8, 1, 1.25, 1.5, 2),
}


def drawn_tests(tests: pd.DataFrame) -> pd.DataFrame:
    """Select the tests that have an estimate. An omnibus test has none, and its pairs stand for it."""
    return tests.dropna(subset="effect_size").head(MOST_DRAWN_TESTS)


def forest_picture(tests: pd.DataFrame, subject: str) -> Picture | None:
    """Draw a forest plot with a row for each test: of ratios if all have one, and else of effect sizes."""
    tests = drawn_tests(tests)
    if tests.empty:
        return None
    names, shared = names_of_tests(tests)
    is_shown = tests["differs"] | differs_on_these_tasks_only(tests)
    differing = ", ".join(tests.loc[is_shown, "title"].unique()) or "none"
    text = f"Each test's effect, with its 95% interval. Those that differ are: {differing}."
    line_count = max(wrapped(name, 3).count("\n") + 1 for name in names)
    height = 1.3 + len(tests) * (0.1 + 0.14 * line_count)
    draw = partial(_draw_tests, tests, names, line_count)
    return picture(draw, 5.8, height, text, ": ".join(filter(None, [subject, shared])))


def _estimates(tests: pd.DataFrame, as_ratio: bool) -> tuple[np.ndarray, np.ndarray]:
    """Give the estimates in general and for these tasks, each of the shape (tests, 3): value, low, high."""
    scale = "ratio" if as_ratio else "effect_size"
    general = tests[[scale, f"{scale}_low", f"{scale}_high"]].to_numpy(dtype=float)
    these = tests[["these_tasks_effect", "these_tasks_low", "these_tasks_high"]].to_numpy(dtype=float)
    if as_ratio:
        return general, these
    is_ratio = tests["added"].notna().to_numpy()
    with np.errstate(divide="ignore", invalid="ignore"):
        # An effect size is the tested effect in standard deviations, and a ratio is tested as its logarithm.
        effects = np.where(is_ratio, np.log(tests["ratio"]), tests["difference"])
        deviations = effects / tests["effect_size"].to_numpy()
        return general, np.where(is_ratio[:, None], np.log(these), these) / deviations[:, None]


def _draw_tests(tests: pd.DataFrame, names: list[str], line_count: int, figure: Figure) -> None:
    """Draw both intervals of each test, under a marker that tells its outcome."""
    as_ratio = bool(tests["added"].notna().all())
    general, these = _estimates(tests, as_ratio)
    rows = np.arange(len(tests))
    axes = figure.subplots()
    if np.isfinite(these[:, 1]).any():
        axes.hlines(rows, these[:, 1], these[:, 2], "#b5d8ee", linewidth=7, label="95% for these very tasks")
    if np.isfinite(general[:, 1]).any():
        axes.hlines(rows, general[:, 1], general[:, 2], BLUE, linewidth=1.4, label="95% interval")
    on_these_tasks = differs_on_these_tasks_only(tests)
    for is_drawn, marker, face, edge, label in (
        (tests["differs"], "o", BLUE, BLUE, "differs"),
        (on_these_tasks, "D", RED, RED, "differs on these tasks"),
        (~tests["differs"] & ~on_these_tasks, "o", "white", BLUE, "not shown"),
    ):
        if is_drawn.any():
            axes.plot(general[is_drawn, 0], rows[is_drawn], marker, label=label, mfc=face, mec=edge, ms=5.5)
    axes.axvline(int(as_ratio), color="0.3", linewidth=0.9, zorder=0.8)
    name_rows(axes, names, line_count)
    axes.tick_params(axis="y", labelsize=9)
    write_values(axes, [figure_text(value) for value in general[:, 0]])
    if as_ratio:
        _scale_as_ratios(axes, general[:, 0])
    else:
        # One very wide interval must not squeeze all others.
        reach = 1 + 1.5 * np.abs(general[:, 0]).max()
        axes.set(xlim=np.clip(axes.get_xlim(), -reach, reach), xlabel="effect size, in SDs")
    figure.legend(loc="outside lower center", ncols=3, handlelength=1.2, columnspacing=1)


def _scale_as_ratios(axes: Axes, ratios: np.ndarray) -> None:
    """Set a logarithmic axis, on which half lies as far from 1 as twice does."""
    axes.set_xscale("log")
    reach = 3 * np.exp(np.abs(np.log(ratios)).max())
    low, high = np.clip(axes.get_xlim(), 1 / reach, reach)
    locators = (FixedLocator(ticks) for factor, ticks in _RATIO_TICKS.items() if high / low > factor)
    axes.xaxis.set_major_locator(next(locators, MaxNLocator(5, steps=[1, 2, 5, 10])))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.set(xlim=(low, high), xlabel="ratio (1 is no difference)")


def tasks_picture(trials: pd.DataFrame, tasks: pd.Series, subject: str) -> Picture:
    """Draw each task's trials by their reading time, or without that the number of its readers."""
    tasks = tasks.head(MOST_DRAWN_TASKS)
    trials = trials[trials["task"].isin(tasks)]
    measure = next((name for name in _TASK_MEASURES if name in trials), None)
    means = trials.groupby("task")[measure].mean() if measure else trials.groupby("task").size()
    means = means.sort_values(ascending=False, kind="stable")
    label = _TASK_MEASURES[measure] if measure else "readers"

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        if measure:
            rows = means.index.get_indexer(trials["task"])
            axes.plot(trials[measure], rows, "o", color=BLUE, alpha=0.3, mew=0, markersize=5, label="a trial")
            axes.plot(means, range(len(means)), "D", color=RED, markersize=5, label="mean")
            figure.legend(loc="outside lower center", ncols=2)
        else:
            axes.barh(range(len(means)), means, 0.6, color=BLUE)
        name_rows(axes, [wrapped(name, 1) for name in means.index], lines=1)
        write_values(axes, [figure_text(mean) for mean in means])
        axes.set_xlim(left=0)
        axes.set_xlabel(label)

    return picture(draw, 5.6, max(2, 1.1 + 0.2 * len(means)), f"The {label} of each task.", subject)


def token_kinds_picture(kinds: pd.DataFrame, subject: str) -> Picture | None:
    """Draw each kind of token's share of the dwell, if the code is known."""
    if kinds.empty:
        return None
    shares = ", ".join(f"{row.kind} {row.dwell_share:.0%}" for row in kinds.itertuples())
    text = f"Each kind of token's share of the dwell, beside its share of the characters: {shares}."
    return picture(partial(_draw_token_kinds, kinds), 5.4, 1.2 + 0.36 * len(kinds), text, subject)


def _draw_token_kinds(kinds: pd.DataFrame, figure: Figure) -> None:
    axes = figure.subplots()
    rows = np.arange(len(kinds))
    axes.barh(rows - 0.2, kinds["dwell_share"], 0.4, color=BLUE, label="of the dwell")
    axes.barh(rows + 0.2, kinds["character_share"], 0.4, color="0.75", label="of the characters")
    name_rows(axes, list(kinds["kind"]))
    axes.set_xlabel("share, as a mean over the trials")
    axes.legend(loc="lower right")
