"""The plot of feature groups across runs."""

from functools import partial
from itertools import cycle
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gazeload.pages.exhibits import Picture
from gazeload.pages.plotting import COLOURS, MARKERS, mark_zero, name_rows, our_style, picture
from gazeload_base.wording import metric_title

_ACROSS = 2
_PANELS = {
    "gain": ("What the group gains", "gain in held-out {loss}"),
    "share": ("What moves the scores", "Shapley share of the score"),
    "alone": ("The group alone", "{metric}"),
    "loss_when_dropped": ("The group dropped", "{metric} lost"),
}


@our_style()
def plot_groups(groups: pd.DataFrame) -> Figure:
    """A panel per figure, a row per group and a marker per run, with 95% intervals."""
    panels = _panels(groups)
    down = -(-len(panels) // _ACROSS)
    height = _legend_inches(groups) + down * _panel_inches(groups)
    _draw(groups, panels, figure := Figure(figsize=(0.8 + 3.2 * _ACROSS, height), layout="constrained"))
    return figure


def group_panels(groups: pd.DataFrame) -> dict[str, Picture]:
    """Each panel as a figure of its own, so that a narrow page can stack them."""
    height, text = _legend_inches(groups) + _panel_inches(groups), "by run, with 95% intervals"
    return {
        column: picture(partial(_draw, groups, [column]), 4.2, height, f"{_PANELS[column][0]}, {text}.")
        for column in _panels(groups)
    }


def _panels(groups: pd.DataFrame) -> list[str]:
    return [column for column in _PANELS if groups[column].notna().any()]


def _legend_inches(groups: pd.DataFrame) -> float:
    return 0.3 + 0.34 * groups["run"].nunique()


def _panel_inches(groups: pd.DataFrame) -> float:
    return 1 + groups["label"].nunique() * (0.15 + 0.14 * groups["run"].nunique())


def _draw(groups: pd.DataFrame, panels: list[str], figure: Figure) -> None:
    names, runs = list(groups["label"].unique()), list(groups.groupby("run", sort=False))
    units = pd.DataFrame({"metric": groups["metric"].map(metric_title), "loss": groups["gain_metric"]})
    # A unit that all runs share stands on the axis, and any other beside each run in the legend.
    varying = [unit for unit in units if units[unit].nunique() > 1]
    on_axis = units.iloc[0].to_dict() | {unit: f"{unit} (see legend)" for unit in varying}
    offsets = (np.arange(len(runs)) - (len(runs) - 1) / 2) * 0.7 / len(runs)
    across = min(_ACROSS, len(panels))
    for at, column in enumerate(panels):
        axis = figure.add_subplot(-(-len(panels) // across), across, at + 1)
        for (run, rows), offset, colour, marker in zip(runs, offsets, cycle(COLOURS), cycle(MARKERS)):
            places = rows["label"].map(names.index) + offset
            details = ", ".join([run[:8], *units.loc[rows.index[0], varying]])
            label = f"{rows['study'].iloc[0]} ({details})"
            axis.hlines(places, rows[f"{column}_low"], rows[f"{column}_high"], colour, linewidth=1.4)
            axis.plot(rows[column], places, marker, color=colour, markersize=5, label=" " + fill(label, 46))
        if column != "alone":
            mark_zero(axis)
        title, unit = _PANELS[column]
        axis.set(title=title, xlabel=unit.format(**on_axis))
        name_rows(axis, names)
        axis.locator_params(axis="x", nbins=4)
        axis.tick_params(labelleft=at % across == 0)
    legend = figure.axes[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", title="Runs, with 95% intervals")
