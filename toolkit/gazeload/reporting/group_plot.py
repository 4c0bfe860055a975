"""The plot of feature groups across runs."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gazeload.pages.plotting import COLOURS, MARKERS, name_rows, our_style

_ACROSS = 2
_PANELS = {
    "gain": ("What the group gains", "gain in held-out loss"),
    "share": ("What the model leans on", "Shapley share"),
    "alone": ("The group alone", "{metric}"),
    "loss_when_dropped": ("The group dropped", "loss in {metric}"),
}


@our_style()
def plot_groups(groups: pd.DataFrame) -> Figure:
    """A panel per figure, a row per group and a marker per run, with 95% intervals."""
    names = list(groups["group"].unique())
    runs = list(groups.groupby("run", sort=False))
    panels = [column for column in _PANELS if groups[column].notna().any()]
    metrics = groups["metric"].str.replace("_", " ")
    one_metric = metrics.nunique() == 1
    down = -(-len(panels) // _ACROSS)
    height = 0.5 + 0.22 * len(runs) + down * (1 + len(names) * (0.15 + 0.14 * len(runs)))
    figure = Figure(figsize=(0.8 + 3.2 * _ACROSS, height), layout="constrained")
    axes = [figure.add_subplot(down, _ACROSS, at + 1) for at in range(len(panels))]
    for at, (axis, column) in enumerate(zip(axes, panels, strict=True)):
        offsets = (np.arange(len(runs)) - (len(runs) - 1) / 2) * 0.7 / len(runs)
        for (run, rows), offset, colour, marker in zip(runs, offsets, cycle(COLOURS), cycle(MARKERS)):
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
        name_rows(axis, names)
        axis.locator_params(axis="x", nbins=4)
        axis.tick_params(labelleft=at % _ACROSS == 0)
    figure.legend(
        *axes[0].get_legend_handles_labels(),
        loc="outside lower center",
        frameon=False,
        title="Runs, with 95% intervals",
    )
    return figure
