"""The page of `importance`, and its plot of feature groups across runs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import combinations, cycle
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gazeload.analysis.result_tables import (
    PAPER_GROUPS_NOTE,
    PAPER_GROUPS_TITLE,
    USE_NOTE,
    comparison_note,
    feature_cells,
    group_cells,
    paper_group_table,
)
from gazeload.analysis.three_answers import telling_text, what_was_predicted
from gazeload.io.display import Table
from gazeload.reports.page import Picture, render
from gazeload.reports.plotting import COLOURS, MARKERS, mark_zero, name_rows, our_style, picture
from gazeload.reports.treatment_text import treatment_of
from gazeload_base.wording import SIGNIFICANCE_LEVEL, end_text, listed, metric_title, with_interval

COMPARISON_PAGE = "importance.html"
_NAMED_GROUPS = 3
_ACROSS = 2
_PANELS = {
    "gain": ("What the group gains", "gain in held-out {loss}"),
    "share": ("What moves the scores", "Shapley share of the score"),
    "alone": ("The group alone", "{metric}"),
    "loss_when_dropped": ("The group dropped", "{metric} lost"),
}


@dataclass(frozen=True)
class ComparedRun:
    """A run's metrics.json, and the facts of its study."""

    metrics: Mapping[str, Any]
    facts: Mapping[str, Any]


def comparison_answers(
    runs: Mapping[str, ComparedRun], groups: pd.DataFrame, differences: pd.DataFrame
) -> Iterator[str]:
    """Sum up each run, and then each two runs."""
    for run, rows in groups.groupby("run", sort=False):
        yield _run_answer(run, rows, runs[run].metrics)
    for against, run in combinations(runs, 2):
        pair = differences[(differences["run"] == run) & (differences["against"] == against)]
        sentences = [_difference_answer(run, against, pair, groups)]
        names = [groups.loc[groups["run"] == name, "group"] for name in (run, against)]
        if unlike := sorted(set(pd.concat(names)) - set(pair["group"])):
            sentences.append(f"Not compared, as the two runs have other features there: {listed(unlike)}.")
        yield " ".join(sentences)


def _run_answer(run: str, groups: pd.DataFrame, metrics: Mapping[str, Any]) -> str:
    """Name the groups that are shown to lower the model's loss. Noise gets a share too."""
    simulated = "simulated " if metrics["study"]["simulated"] else ""
    model = f"In run {run[:8]}, the {simulated}model of '{metrics['study']['target']}'"
    loss = groups["gain_metric"].iloc[0]
    leaders = groups[groups["gain_low"] > 0].nlargest(_NAMED_GROUPS, "gain")
    if len(leaders):
        gains = [f"{row.group} ({end_text(row.gain)})" for row in leaders.itertuples()]
        sentences = [f"{model} is shown to gain in {loss} from {listed(gains)}."]
    elif groups["gain"].isna().all():
        sentences = [f"{model} was stored without its gains, so no group is named."]
    else:
        sentences = [f"{model} is not shown to gain in {loss} from any one group."]
    if not metrics["baselines"]["chance"]["beaten"]:
        sentences.append("It is not shown to beat chance, so its shares may be noise.")
    evidence = metrics["evidence"]
    sentences.append(telling_text(evidence) if evidence else "It has no test of what tells.")
    return " ".join(sentences)


def _difference_answer(run: str, against: str, pair: pd.DataFrame, groups: pd.DataFrame) -> str:
    """Name a difference in share only if the run with the larger share is shown to gain from that group."""
    both = f"Runs {run[:8]} and {against[:8]}"
    if pair.empty:
        return f"{both} have no group in common."
    if not pair["paired"].all():
        return f"{both} have other rows or folds, so they can't be tested against each other."
    gaining = groups[groups["gain_low"] > 0]
    found = []
    for way, differs, user in (("more", pair["low"] > 0, run), ("less", pair["high"] < 0, against)):
        is_gained_from = pair["group"].isin(gaining.loc[gaining["run"] == user, "group"])
        if names := list(pair.loc[differs & is_gained_from, "group"]):
            found.append(f"{way} on {listed(names)}")
    if not found:
        return f"{both} are not shown to differ in the share of any group that they gain from."
    return (
        f"By its Shapley shares, run {run[:8]} leans {' and '.join(found)} than run {against[:8]}. That goes "
        f"by {1 - SIGNIFICANCE_LEVEL:.0%} intervals, which do not allow for the number of groups."
    )


def comparison_page(
    runs: Mapping[str, ComparedRun],
    groups: pd.DataFrame,
    top_features: pd.DataFrame,
    differences: pd.DataFrame,
) -> str:
    tables, shown = {}, []
    for run, rows in groups.groupby("run", sort=False):
        about, metrics = rows.iloc[0], runs[run].metrics
        tables[f"groups_{run[:8]}"] = Table(rows, group_cells(rows, about["gain_metric"], about["metric"]))
        if len(top := top_features[top_features["run"] == run]):
            tables[f"features_{run[:8]}"] = Table(top, feature_cells(top))
        if paper_groups := paper_group_table(metrics):
            tables[f"paper_groups_{run[:8]}"] = paper_groups
        facts = {**runs[run].facts, "simulated": metrics["study"]["simulated"]}
        shown.append(
            {
                "id": run[:8],
                "name": about["study"],
                "note": " ".join([comparison_note(set(rows["group"])), *metrics["remarks"]]),
                "target": what_was_predicted(metrics["study"]),
                "treatment": treatment_of(facts, metrics["left_out"]),
            }
        )
    if len(differences):
        cells = differences[["group"]].assign(
            **{name: differences[name].str[:8] for name in ("run", "against")}
        )
        numbers = differences[["share_difference", "low", "high"]].to_numpy(dtype=float)
        cells["difference in Shapley share"] = [with_interval(*row) for row in numbers]
        tables["differences"] = Table(differences, cells)
    return render(
        COMPARISON_PAGE,
        answers=list(comparison_answers(runs, groups, differences)),
        figures=group_panels(groups),
        tables=tables,
        runs=shown,
        use_note=USE_NOTE,
        paper_title=PAPER_GROUPS_TITLE,
        paper_note=PAPER_GROUPS_NOTE,
    )


@our_style()
def plot_groups(groups: pd.DataFrame) -> Figure:
    """A panel per figure, a row per group and a marker per run, with 95% intervals."""
    panels = _panels(groups)
    down = -(-len(panels) // _ACROSS)
    height = _legend_inches(groups) + down * _panel_inches(groups)
    _draw_panel(groups, panels, figure := Figure(figsize=(0.8 + 3.2 * _ACROSS, height), layout="constrained"))
    return figure


def group_panels(groups: pd.DataFrame) -> dict[str, Picture]:
    """Each panel as a figure of its own, so that a narrow page can stack them."""
    height, text = _legend_inches(groups) + _panel_inches(groups), "by run, with 95% intervals"
    return {
        column: picture(partial(_draw_panel, groups, [column]), 4.2, height, f"{_PANELS[column][0]}, {text}.")
        for column in _panels(groups)
    }


def _panels(groups: pd.DataFrame) -> list[str]:
    return [column for column in _PANELS if groups[column].notna().any()]


def _legend_inches(groups: pd.DataFrame) -> float:
    return 0.3 + 0.34 * groups["run"].nunique()


def _panel_inches(groups: pd.DataFrame) -> float:
    return 1 + groups["label"].nunique() * (0.15 + 0.14 * groups["run"].nunique())


def _draw_panel(groups: pd.DataFrame, panels: list[str], figure: Figure) -> None:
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
