"""The page that compares feature groups within and across runs."""

import pandas as pd
from matplotlib.figure import Figure

from gazeload.pages.exhibits import Table
from gazeload.pages.plotting import picture_of
from gazeload.pages.rendering import render
from gazeload.pages.wording import with_interval
from gazeload.reporting.cells import GAIN_NOTE, comparison_note, feature_cells, group_cells

PAGE_FILE = "importance.html"


def comparison_page(
    figure: Figure, groups: pd.DataFrame, top_features: pd.DataFrame, differences: pd.DataFrame
) -> str:
    tables, runs = {}, []
    for run, own in groups.groupby("run", sort=False):
        top = top_features[top_features["run"] == run]
        tables[f"groups_{run[:8]}"] = Table(own, group_cells(own))
        if len(top):
            tables[f"features_{run[:8]}"] = Table(top, feature_cells(top))
        runs.append(
            {"id": run[:8], "name": own["study"].iloc[0], "note": comparison_note(own["metric"].iloc[0])}
        )
    if len(differences):
        cells = differences[["group"]].assign(
            **{name: differences[name].str[:8] for name in ("run", "against")}
        )
        numbers = differences[["share_difference", "low", "high"]].to_numpy(dtype=float)
        cells["difference in share"] = [with_interval(*row) for row in numbers]
        tables["differences"] = Table(differences, cells)
    alternative = (
        "Each feature group's figures by run, with 95% intervals. The tables below have the numbers."
    )
    figures = {"groups": picture_of(figure, alternative)}
    return render(f"reporting/{PAGE_FILE}", figures=figures, tables=tables, runs=runs, gain_note=GAIN_NOTE)
