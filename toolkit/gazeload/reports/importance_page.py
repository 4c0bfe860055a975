"""The page of `importance`, and its plot of feature groups across runs."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain, combinations, cycle
from textwrap import fill
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gazeload.analysis.result_tables import (
    PAPER_GROUPS_NOTE,
    PAPER_GROUPS_TITLE,
    TIME_NOTE,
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
from gazeload_base.wording import (
    NO_VALUE,
    NOT_SHOWN,
    SIGNIFICANCE_LEVEL,
    YES,
    end_text,
    listed,
    metric_title,
    with_interval,
)
from gazeload_pipelines.data.dataset import TIME_GROUP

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
    """A run's name among the compared ones, its metrics.json, and the facts of its study."""

    name: str
    metrics: Mapping[str, Any]
    facts: Mapping[str, Any]


def comparison_answers(
    runs: Mapping[str, ComparedRun], groups: pd.DataFrame, differences: pd.DataFrame
) -> Iterator[str]:
    """Sum up each run, and then each two runs."""
    for run, rows in groups.groupby("run", sort=False):
        yield _run_answer(runs[run], rows)
    yield from _pair_answers(runs, groups, differences)


def _pair_answers(
    runs: Mapping[str, ComparedRun], groups: pd.DataFrame, differences: pd.DataFrame
) -> Iterator[str]:
    """Say how each two runs differ, and in which groups they can't be compared."""
    for against, run in combinations(runs, 2):
        pair = differences[(differences["run"] == run) & (differences["against"] == against)]
        sentences = [_difference_answer(runs, run, against, pair, groups)]
        in_either = groups.loc[groups["run"].isin([run, against]), "group"]
        unlike = sorted(set(in_either) - set(pair["group"]))
        if unlike:
            sentences.append(f"Not compared, as the two runs have other features there: {listed(unlike)}.")
        yield " ".join(sentences)


def _run_answer(run: ComparedRun, groups: pd.DataFrame) -> str:
    """Name the groups that are shown to lower the model's loss. Noise gets a share too."""
    metrics = run.metrics
    simulated = "simulated " if metrics["study"]["simulated"] else ""
    model = f"In run '{run.name}', the {simulated}model"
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


def _difference_answer(
    runs: Mapping[str, ComparedRun], run: str, against: str, pair: pd.DataFrame, groups: pd.DataFrame
) -> str:
    """Name a difference in share only if the run with the larger share is shown to gain from that group."""
    both = f"Runs '{runs[run].name}' and '{runs[against].name}'"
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
        f"By its Shapley shares, '{runs[run].name}' leans {' and '.join(leanings)} than "
        f"'{runs[against].name}'. That goes by {1 - SIGNIFICANCE_LEVEL:.0%} intervals, which do not allow "
        "for the number of groups."
    )


def comparison_page(
    runs: Mapping[str, ComparedRun],
    groups: pd.DataFrame,
    top_features: pd.DataFrame,
    differences: pd.DataFrame,
) -> str:
    """Make the page: the answer with the gains and the runs, and folds for all else."""
    tables = {"runs": _overview_table(runs, groups)}
    sections = []
    for number, (run, rows) in enumerate(groups.groupby("run", sort=False), 1):
        run_features = top_features[top_features["run"] == run]
        for name, table in _run_tables(runs[run], rows, run_features).items():
            tables[f"{name}_{number}"] = table
        sections.append({"id": run, "number": number, **_run_texts(runs[run], rows)})
    if len(differences):
        tables["differences"] = _difference_table(differences, runs)
    studies = [run.metrics["study"] for run in runs.values()]
    subject = listed(dict.fromkeys(study["target"] for study in studies))
    if any(study["simulated"] for study in studies):
        subject += " (simulated)"
    return render(
        COMPARISON_PAGE,
        subject=subject,
        headline=_headline(runs, groups),
        pair_answers=list(_pair_answers(runs, groups, differences)),
        figures=_pictures(groups, subject),
        tables=tables,
        runs=sections,
        use_note=USE_NOTE,
        has_time=TIME_GROUP in set(groups["group"]),
        time_note=TIME_NOTE,
        paper_title=PAPER_GROUPS_TITLE,
        paper_note=PAPER_GROUPS_NOTE,
    )


def _gaining_groups(groups: pd.DataFrame) -> list[str]:
    """Name the groups that are shown to lower one run's loss, with the largest gain first."""
    return list(groups[groups["gain_low"] > 0].sort_values("gain", ascending=False)["group"])


def _headline(runs: Mapping[str, ComparedRun], groups: pd.DataFrame) -> str:
    """Say in one sentence which groups all models gain from, and which only some do."""
    gaining = [_gaining_groups(rows) for _, rows in groups.groupby("run", sort=False)]
    in_any = list(dict.fromkeys(chain(*gaining)))
    in_all = [group for group in in_any if all(group in names for names in gaining)]
    in_some = [group for group in in_any if group not in in_all]
    if groups["gain"].isna().all():
        return "No gains were stored, so the figure has the groups' shares, which noise gets too."
    if not in_any:
        return "No one group is shown to improve the held-out scores."
    if not in_all:
        return f"No group is shown to serve every model, though some gain from {listed(in_some)}."
    subject = "Every model is" if len(runs) > 1 else "The model is"
    others = f", and some from {listed(in_some)}" if in_some else ""
    return f"{subject} shown to gain from {listed(in_all)}{others}."


def _overview_table(runs: Mapping[str, ComparedRun], groups: pd.DataFrame) -> Table:
    """Tabulate each run with its model, its held-out score, and what it gains from and what tells."""
    rows = []
    for run_id, of_run in groups.groupby("run", sort=False):
        metrics = runs[run_id].metrics
        metric = metrics["verdict_metric"]
        families = dict.fromkeys(part["model"] for part in metrics["study"]["final"].values())
        score = with_interval(metrics[metric], *metrics["intervals"][metric])
        tells = NO_VALUE
        if metrics["evidence"]:
            tells = YES if metrics["evidence"]["tells"] else NOT_SHOWN
        gains_from = ", ".join(_gaining_groups(of_run)) or NO_VALUE
        rows.append(
            [runs[run_id].name, ", ".join(families), f"{metric_title(metric)} {score}", gains_from, tells]
        )
    table = pd.DataFrame(rows, columns=["run", "final model", "held-out score", "gains from", "gaze tells"])
    return Table(table, table)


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
        "name": run.name,
        "answer": _run_answer(run, groups),
        "note": " ".join([comparison_note(set(groups["group"])), *run.metrics["remarks"]]),
        "target": what_was_predicted(study),
        "treatment": treatment_of({**run.facts, "simulated": study["simulated"]}, run.metrics["left_out"]),
    }


def _difference_table(differences: pd.DataFrame, runs: Mapping[str, ComparedRun]) -> Table:
    names = {run_id: run.name for run_id, run in runs.items()}
    cells = differences[["group"]].assign(
        run=differences["run"].map(names), against=differences["against"].map(names)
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


def _pictures(groups: pd.DataFrame, subject: str) -> dict[str, Picture]:
    """Draw the leading panel alone, and all panels in one figure."""
    panels = _known_panels(groups)
    title, _ = _PANELS[panels[0]]
    row_count = math.ceil(len(panels) / _PANELS_A_ROW)
    pictures = {}
    for name, drawn, width, height, text in (
        ("gain", panels[:1], 5.4, _height(groups, 1), title),
        (
            "groups",
            panels,
            0.8 + 3.2 * _PANELS_A_ROW,
            _height(groups, row_count),
            "Each figure of each group",
        ),
    ):
        draw = partial(_draw_panels, groups, drawn)
        pictures[name] = picture(draw, width, height, f"{text}, by run, with 95% intervals.", subject)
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
    styles = zip(runs, offsets, cycle(COLOURS), cycle(MARKERS))
    for number, ((_, rows), offset, colour, marker) in enumerate(styles, 1):
        places = rows["label"].map(names.index) + offset
        details = "".join(f"; {unit}" for unit in units.loc[rows.index[0]])
        label = fill(f"{number}: {rows['study'].iloc[0]}{details}", 64)
        axes.hlines(places, rows[f"{column}_low"], rows[f"{column}_high"], colour, linewidth=1.4)
        axes.plot(rows[column], places, marker, color=colour, markersize=5, label=label)
