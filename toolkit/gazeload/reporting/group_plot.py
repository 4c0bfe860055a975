"""The plot of feature groups across runs."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart. Markers differ too.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "osD^v"
_PANELS = {
    "share": ("Group Shapley values", "share of the absolute contributions"),
    "alone": ("The group alone", "{metric}"),
    "loss_when_dropped": ("The group dropped", "loss in {metric}"),
    "gain_beyond_dwell": ("Beyond dwell time", "gain in {metric}"),
}


def plot_groups(groups: pd.DataFrame) -> Figure:
    """A panel per figure, a row per group and a marker per run, with 95% intervals."""
    names = list(groups.groupby("group")["share"].mean().sort_values(ascending=False).index)
    runs = list(groups.groupby("run", sort=False))
    panels = [column for column in _PANELS if groups[column].notna().any()]
    metrics = groups["metric"].str.replace("_", " ")
    one_metric = metrics.nunique() == 1
    height = 1.5 + len(names) * (0.25 + 0.16 * len(runs)) + 0.22 * len(runs)
    figure = Figure(figsize=(0.8 + 2.9 * len(panels), height), layout="constrained")
    axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axis, column in zip(axes, panels, strict=True):
        offsets = (np.arange(len(runs)) - (len(runs) - 1) / 2) * 0.7 / len(runs)
        for (run, rows), offset, colour, marker in zip(runs, offsets, cycle(_COLOURS), cycle(_MARKERS)):
            places = rows["group"].map(names.index) + offset
            label = (
                f"{rows['study'].iloc[0]} ({run[:8]}{'' if one_metric else ', ' + metrics[rows.index[0]]})"
            )
            axis.hlines(places, rows[f"{column}_low"], rows[f"{column}_high"], colour, linewidth=1.4)
            axis.plot(rows[column], places, marker, color=colour, markersize=5, label=" " + label)
        if column != "alone":
            axis.axvline(0, color="0.4", linewidth=0.8, zorder=0)
        title, unit = _PANELS[column]
        axis.set(
            title=title, xlabel=unit.format(metric=metrics.iloc[0] if one_metric else "each run's metric")
        )
        axis.spines[["top", "right"]].set_visible(False)
        axis.grid(axis="x", color="0.9")
        axis.set_axisbelow(True)
    # Users' names stay text: matplotlib would read `$...$` as a formula.
    axes[0].set_yticks(range(len(names)), names, parse_math=False)
    axes[0].set_ylim(len(names) - 0.5, -0.5)
    legend = figure.legend(
        *axes[0].get_legend_handles_labels(),
        loc="outside lower center",
        frameon=False,
        title="Runs, with 95% intervals",
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure
