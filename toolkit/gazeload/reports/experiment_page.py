"""An experiment's page: the leaderboard as a picture, the real differences, and the tables for a paper."""

from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gazeload.analysis.leaderboard import FLATTERY_NOTE, Experiment, comparison_cells, leaderboard_cells
from gazeload.io.display import Table
from gazeload.reports.page import Picture, exhibit_files, write_page
from gazeload.reports.plotting import BLUE, RED, name_rows, picture, wrapped, write_values
from gazeload_base.wording import NO_VALUE, YES, figure_text, listed, metric_title, number
from gazeload_pipelines.targets.target_kind import KINDS
from gazeload_pipelines.validation.baselines.baseline_registry import READING_TIME

_PAGE = "experiment.html"
_FIGURES = {kind.verdict_metric: f"leaderboard_{kind.verdict_metric}" for kind in KINDS.values()}
_TABLES = ("leaderboard", "differences", "scores", "runs")
PAGE_FILES = (_PAGE, *exhibit_files(_FIGURES.values(), _TABLES))
# The picture has about so many rows at most, shared between the contests.
_MOST_ROWS = 24
_MOST_NAME_LINES = 4
# The further metrics that a paper's table usually has, as far as the cells have them.
_PAPER_METRICS = ("average_precision", "f1", "balanced_f1", "mean_fold_auc", "mae", "quadratic_kappa")


def write_experiment_page(experiment: Experiment, folder: Path) -> None:
    """Write experiment.html, with its figures and tables beside it."""
    leaderboard = experiment.leaderboard
    finished = leaderboard.dropna(subset="run_id")
    subject = listed(experiment.data_names) if experiment.data_names else experiment.name
    if experiment.simulated:
        subject += " (simulated)"

    most_of_a_contest = max(1, _MOST_ROWS // finished["contest"].nunique())
    shown = finished[finished["rank"] <= most_of_a_contest]
    figures = {
        _FIGURES[str(metric)]: _leaderboard_picture(cells, str(metric), subject)
        for metric, cells in shown.groupby("ranked_by", sort=False)
    }
    tables = {
        "leaderboard": Table(leaderboard, leaderboard_cells(experiment)),
        "scores": _further_scores(finished),
        "runs": _run_table(finished),
    }
    if len(experiment.comparisons):
        tables["differences"] = Table(experiment.comparisons, comparison_cells(experiment.comparisons))

    note = FLATTERY_NOTE
    if finished["contest"].nunique() > 1:
        note += " A line parts cells that have other labels or folds, and so an easier or a harder task."
    if len(shown) < len(finished):
        note += f" The picture has the best {len(shown)} of {len(finished)} cells."
    failed = leaderboard.dropna(subset="error").to_dict("records")
    write_page(
        _PAGE, folder, figures, tables, None, subject=subject, experiment=experiment, note=note, failed=failed
    )


def _leaderboard_picture(cells: pd.DataFrame, metric: str, subject: str) -> Picture:
    """Plot each cell's score with its interval, beside that of reading time alone."""
    cells = cells.reset_index(drop=True)
    texts = [figure_text(value) for value in cells[metric]]
    # A name that was cut short could not be told from its neighbours'.
    lines = max(len(wrapped(name, _MOST_NAME_LINES).splitlines()) for name in cells["cell"])
    height = 1.3 + (0.14 + 0.15 * lines) * len(cells)

    def draw(figure: Figure) -> None:
        """Draw a row for each cell, with a line between the contests."""
        axes = figure.subplots()
        is_behind = cells["behind_best"] == YES
        leading = "best, or not shown to be worse" if (cells["rank"] > 1).any() else "model"
        _draw_scores(axes, cells[~is_behind], metric, leading, BLUE, "o")
        _draw_scores(axes, cells[is_behind], metric, "worse than the best", RED, "v")
        baseline = cells.get(f"{READING_TIME}_{metric}")
        if baseline is not None and baseline.notna().any():
            axes.scatter(baseline, cells.index, marker="|", s=160, color="0.25", label="reading time alone")
        for row in cells.index[cells["contest"].ne(cells["contest"].shift()).fillna(False)]:
            axes.axhline(row - 0.5, color="0.6", linewidth=0.8)
        name_rows(axes, list(cells["cell"]), lines)
        write_values(axes, texts)
        axes.locator_params(axis="x", nbins=5)
        axes.set_xlabel(f"Held-out {metric_title(metric)}, with 95% interval")
        figure.legend(loc="outside lower center", ncols=2)

    values = ", ".join(f"{name} {text}" for name, text in zip(cells["cell"], texts, strict=True))
    return picture(draw, 5.6, height, f"{metric_title(metric)}: {values}.", subject)


def _draw_scores(axes: Axes, cells: pd.DataFrame, metric: str, label: str, colour: str, marker: str) -> None:
    if cells.empty:
        return
    axes.hlines(cells.index, cells[f"{metric}_low"], cells[f"{metric}_high"], colour, linewidth=2)
    axes.scatter(cells[metric], cells.index, color=colour, marker=marker, zorder=3, label=label)


def _further_scores(finished: pd.DataFrame) -> Table:
    """Tabulate the metrics that papers report, without their intervals."""
    metrics = [name for name in (*finished["ranked_by"].unique(), *_PAPER_METRICS) if name in finished]
    cells = finished[metrics].map(number).rename(columns=metric_title)
    return Table(finished[["cell", *metrics]], pd.concat([finished["cell"], cells], axis=1))


def _run_table(finished: pd.DataFrame) -> Table:
    """Tabulate each cell's answers, its time and its run."""
    titles = {"predicts": "predicts", "beats_reading_time": "beats reading time", "gaze_tells": "gaze tells"}
    numbers = finished.filter(["cell", *titles, "seconds_taken", "run_id"])
    cells = finished.filter(["cell", *titles]).rename(columns=titles).fillna(NO_VALUE)
    cells["seconds"] = finished["seconds_taken"].map(figure_text)
    cells["run"] = finished["run_id"].str[:8]
    return Table(numbers, cells)
