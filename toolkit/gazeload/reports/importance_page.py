"""The page of `importance`, and its plot of feature groups across runs."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import combinations, cycle
from textwrap import fill
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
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
from gazeload.reports.plotting import COLOURS, MARKERS, mark_zero, name_rows, our_style, picture, row_offsets
from gazeload.reports.treatment_text import treatment_of
from gazeload_base.wording import SIGNIFICANCE_LEVEL, end_text, listed, metric_title, with_interval

COMPARISON_PAGE = "importance.html"
_MOST_NAMED_GROUPS = 3
_PANELS_A_ROW = 2
# For each figure of a group's importance: the title of its panel, and the label of its axis.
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
        in_either = groups.loc[groups["run"].isin([run, against]), "group"]
        unlike = sorted(set(in_either) - set(pair["group"]))
        if unlike:
            sentences.append(f"Not compared, as the two runs have other features there: {listed(unlike)}.")
        yield " ".join(sentences)


def _run_answer(run: str, groups: pd.DataFrame, metrics: Mapping[str, Any]) -> str:
    """Name the groups that are shown to lower the model's loss. Noise gets a share too."""
    simulated = "simulated " if metrics["study"]["simulated"] else ""
    model = f"In run {run[:8]}, the {simulated}model of '{metrics['study']['target']}'"
    loss = groups["gain_metric"].iloc[0]
    leaders = groups[groups["gain_low"] > 0].nlargest(_MOST_NAMED_GROUPS, "gain")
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
    leanings = []
    for way, differs, leaning_run in (("more", pair["low"] > 0, run), ("less", pair["high"] < 0, against)):
        is_gained_from = pair["group"].isin(gaining.loc[gaining["run"] == leaning_run, "group"])
        names = list(pair.loc[differs & is_gained_from, "group"])
        if names:
            leanings.append(f"{way} on {listed(names)}")
    if not leanings:
        return f"{both} are not shown to differ in the share of any group that they gain from."
    return (
        f"By its Shapley shares, run {run[:8]} leans {' and '.join(leanings)} than run {against[:8]}. That "
        f"goes by {1 - SIGNIFICANCE_LEVEL:.0%} intervals, which do not allow for the number of groups."
    )


def comparison_page(
    runs: Mapping[str, ComparedRun],
    groups: pd.DataFrame,
    top_features: pd.DataFrame,
    differences: pd.DataFrame,
) -> str:
    """Make the page: the answers, the panels, a section for each run, and the runs' differences."""
    tables = {}
    sections = []
    for run, rows in groups.groupby("run", sort=False):
        run_features = top_features[top_features["run"] == run]
        for name, table in _run_tables(runs[run], rows, run_features).items():
            tables[f"{name}_{run[:8]}"] = table
        sections.append({"id": run[:8], **_run_texts(runs[run], rows)})
    if len(differences):
        tables["differences"] = _difference_table(differences)
    return render(
        COMPARISON_PAGE,
        answers=list(comparison_answers(runs, groups, differences)),
        figures=_panel_pictures(groups),
        tables=tables,
        runs=sections,
        use_note=USE_NOTE,
        paper_title=PAPER_GROUPS_TITLE,
        paper_note=PAPER_GROUPS_NOTE,
    )


def _run_tables(run: ComparedRun, groups: pd.DataFrame, top_features: pd.DataFrame) -> dict[str, Table]:
    """Tabulate one run's groups, its leading features, and its groups as the ICPC paper has them."""
    cells = group_cells(groups, groups["gain_metric"].iloc[0], groups["metric"].iloc[0])
    tables = {"groups": Table(groups, cells)}
    if len(top_features):
        tables["features"] = Table(top_features, feature_cells(top_features))
    if paper_groups := paper_group_table(run.metrics):
        tables["paper_groups"] = paper_groups
    return tables


def _run_texts(run: ComparedRun, groups: pd.DataFrame) -> dict[str, Any]:
    """Say what a run predicted from which data, and how to read its table."""
    study = run.metrics["study"]
    return {
        "name": groups["study"].iloc[0],
        "note": " ".join([comparison_note(set(groups["group"])), *run.metrics["remarks"]]),
        "target": what_was_predicted(study),
        "treatment": treatment_of({**run.facts, "simulated": study["simulated"]}, run.metrics["left_out"]),
    }


def _difference_table(differences: pd.DataFrame) -> Table:
    cells = differences[["group"]].assign(
        run=differences["run"].str[:8], against=differences["against"].str[:8]
    )
    estimates = differences[["share_difference", "low", "high"]].to_numpy(dtype=float)
    cells["difference in Shapley share"] = [with_interval(*estimate) for estimate in estimates]
    return Table(differences, cells)


@our_style()
def plot_groups(groups: pd.DataFrame) -> Figure:
    """Plot all panels in one figure, with a row for each group, a marker for each run, and 95% intervals."""
    panels = _known_panels(groups)
    row_count = math.ceil(len(panels) / _PANELS_A_ROW)
    figure = Figure(figsize=(0.8 + 3.2 * _PANELS_A_ROW, _height(groups, row_count)), layout="constrained")
    _draw_panels(groups, panels, figure)
    return figure


def _panel_pictures(groups: pd.DataFrame) -> dict[str, Picture]:
    """Draw each panel as a figure of its own, so that a narrow page can stack them."""
    pictures = {}
    for panel in _known_panels(groups):
        title, _ = _PANELS[panel]
        text = f"{title}, by run, with 95% intervals."
        pictures[panel] = picture(partial(_draw_panels, groups, [panel]), 4.2, _height(groups, 1), text)
    return pictures


def _known_panels(groups: pd.DataFrame) -> list[str]:
    return [panel for panel in _PANELS if groups[panel].notna().any()]


def _height(groups: pd.DataFrame, row_count: int) -> float:
    """Compute the inches that the legend and so many rows of panels need."""
    run_count = groups["run"].nunique()
    legend = 0.3 + 0.34 * run_count
    panel = 1 + groups["label"].nunique() * (0.15 + 0.14 * run_count)
    return legend + row_count * panel


def _draw_panels(groups: pd.DataFrame, panels: list[str], figure: Figure) -> None:
    """Draw these panels in a grid, over one legend of the runs."""
    # A unit that all runs share stands on the axis, and any other beside each run in the legend.
    units = pd.DataFrame({"metric": groups["metric"].map(metric_title), "loss": groups["gain_metric"]})
    varying_units = units.loc[:, units.nunique() > 1]
    axis_units = units.iloc[0].to_dict()
    for unit in varying_units:
        axis_units[unit] = f"{unit} (see legend)"

    column_count = min(_PANELS_A_ROW, len(panels))
    row_count = math.ceil(len(panels) / column_count)
    for position, panel in enumerate(panels):
        axes = figure.add_subplot(row_count, column_count, position + 1)
        _draw_runs(axes, groups, panel, varying_units)
        if panel != "alone":
            mark_zero(axes)
        title, axis_label = _PANELS[panel]
        axes.set(title=title, xlabel=axis_label.format(**axis_units))
        name_rows(axes, list(groups["label"].unique()))
        axes.locator_params(axis="x", nbins=4)
        axes.tick_params(labelleft=position % column_count == 0)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", title="Runs, with 95% intervals")


def _draw_runs(axes: Axes, groups: pd.DataFrame, column: str, units: pd.DataFrame) -> None:
    """Draw each run's values in a column, with their intervals. The legend names the run's `units`."""
    names = list(groups["label"].unique())
    runs = groups.groupby("run", sort=False)
    offsets = row_offsets(runs.ngroups)
    for (run, rows), offset, colour, marker in zip(runs, offsets, cycle(COLOURS), cycle(MARKERS)):
        places = rows["label"].map(names.index) + offset
        details = ", ".join([run[:8], *units.loc[rows.index[0]]])
        # The legend would skip a label that starts with an underscore.
        label = " " + fill(f"{rows['study'].iloc[0]} ({details})", 46)
        axes.hlines(places, rows[f"{column}_low"], rows[f"{column}_high"], colour, linewidth=1.4)
        axes.plot(rows[column], places, marker, color=colour, markersize=5, label=label)
