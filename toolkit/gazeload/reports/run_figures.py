"""Gather the report's figures, and draw those of the held-out scores and the feature groups."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve
from sklearn.metrics import ConfusionMatrixDisplay, confusion_matrix, precision_recall_curve, roc_curve

from gazeload.analysis.result_tables import GROUP_FIGURES
from gazeload.reports.model_figures import shap_figures, tree_figures
from gazeload.reports.page import Picture
from gazeload.reports.plotting import BLUE, COLOURS, interval_picture, picture
from gazeload.reports.report_data import ReportData
from gazeload.reports.search_figures import search_figures
from gazeload_base.wording import metric_title
from gazeload_pipelines.targets.metrics import Predictions
from gazeload_pipelines.validation.baselines.baseline_registry import CHANCE

_Draw = Callable[[ReportData, Figure], None]

# The colour and the dashes of each method's curves.
_STYLES = list(zip(COLOURS, ["-", "--", "-.", (0, (5, 4)), (0, (1, 1))], strict=False))
_CHANCE_STYLE = ("0.5", ":")
_MOST_POINTS = 2000
_ROWS_A_CALIBRATION_BIN = 30


def report_figures(data: ReportData) -> dict[str, Picture]:
    """Draw each figure that the run has the data for."""
    figures = _interval_figures(data)
    curves = "of the model and the baselines, on held-out rows"
    square_figures: dict[str, tuple[_Draw, str]] = {
        "roc": (_draw_roc, f"ROC curves {curves}."),
        "precision_recall": (_draw_precision_recall, f"Precision against recall {curves}."),
        "calibration": (_draw_calibration, "The share of positive rows against their mean held-out score."),
        "fit": (_draw_fit, "Each row's held-out score against its label."),
        "confusion": (_draw_confusion, "The number of rows for each pair of a label and a predicted class."),
    }
    for name in data.kind.figures:
        draw, text = square_figures[name]
        figures[name] = picture(partial(draw, data), 3.9, 3.7, text, data.subject)
    return {**figures, **shap_figures(data), **tree_figures(data), **search_figures(data)}


def _interval_figures(data: ReportData) -> dict[str, Picture]:
    """Draw the methods' scores, the ladder, the families and the groups, each as dots with intervals."""
    metric, styles = data.metrics["verdict_metric"], _styles(data)
    plot = partial(interval_picture, axis_label=f"held-out {metric_title(metric)}", subject=data.subject)

    methods = data.scores_by_method
    titles = [scores["title"] for scores in methods.values()]
    estimates = np.array(
        [[scores[metric], *scores["intervals"][metric]] for scores in methods.values()], float
    )
    figures = {"scores": plot(titles, estimates, colours=[styles[method][0] for method in methods])}

    if data.metrics["ladder"]:
        rungs = pd.DataFrame(data.metrics["ladder"])
        estimates = rungs[["value", "low", "high"]].to_numpy(dtype=float)
        colours = [styles[rung][0] if rung in styles else BLUE for rung in rungs["rung"]]
        figures["ladder"] = plot(list(rungs["title"]), estimates, colours=colours)

    if data.families is not None:
        colours = [BLUE, *["0.45"] * (len(data.families) - 1)]
        names = list(data.families["family"])
        subject = f"{data.subject}: the model families, and their average"
        figures["families"] = plot(names, _estimates(data.families, metric), subject=subject, colours=colours)

    groups = data.tables["importance"]
    # Early runs were stored without gains.
    column = "gain" if "gain" in groups else "share"
    label = GROUP_FIGURES[column].format(loss=f"held-out {data.kind.loss_title}")
    figures["groups"] = plot(list(groups["group"]), _estimates(groups, column), axis_label=label, zero=True)
    return figures


def _estimates(table: pd.DataFrame, column: str) -> np.ndarray:
    return table[[column, f"{column}_low", f"{column}_high"]].to_numpy(dtype=float)


def _styles(data: ReportData) -> dict[str, tuple[str, Any]]:
    """Give the model and each baseline the colour and the dashes that it has in all figures."""
    fitted = [method for method in data.scores_by_method if method != CHANCE]
    styles = dict(zip(fitted, cycle(_STYLES)))
    return {CHANCE: _CHANCE_STYLE, **styles}


def _curves(data: ReportData) -> Iterator[tuple[Predictions, dict[str, Any]]]:
    """Yield the predictions and the line style of the model, and then of each baseline but chance."""
    for method, (colour, dashes) in _styles(data).items():
        if method != CHANCE:
            style = {"color": colour, "linestyle": dashes, "label": data.scores_by_method[method]["title"]}
            yield data.predictions_of(method), style


def _finish_unit_square(axes: Axes, reference: str, heights: tuple[float, float]) -> None:
    """Add the dotted line of reference, from its left to its right height, and the legend."""
    axes.plot([0, 1], heights, ":", color="0.5", label=reference)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    axes.legend(loc="best")


def _draw_roc(data: ReportData, figure: Figure) -> None:
    axes = figure.subplots()
    for predictions, style in _curves(data):
        false_positives, true_positives, _ = roc_curve(data.labels, data.kind.ranking(predictions))
        axes.plot(false_positives, true_positives, **style)
    axes.set(title="ROC", xlabel="false positive rate", ylabel="true positive rate")
    _finish_unit_square(axes, "chance", (0, 1))


def _draw_precision_recall(data: ReportData, figure: Figure) -> None:
    axes = figure.subplots()
    for predictions, style in _curves(data):
        ranking = data.kind.ranking(predictions)
        precision, recall, _ = precision_recall_curve(data.labels, ranking, drop_intermediate=True)
        axes.plot(recall, precision, drawstyle="steps-post", **style)
    axes.set(title="Precision and recall", xlabel="recall", ylabel="precision")
    positive_share = data.labels.mean()
    _finish_unit_square(axes, "chance", (positive_share, positive_share))


def _draw_calibration(data: ReportData, figure: Figure) -> None:
    """Draw the model's reliability diagram, with 2 to 10 bins of equal size."""
    predictions, style = next(_curves(data))
    row_count = len(predictions.scores) // data.study["repeats"]
    bin_count = int(np.clip(row_count // _ROWS_A_CALIBRATION_BIN, 2, 10))
    scores = predictions.scores.clip(0, 1)
    observed, predicted = calibration_curve(data.labels, scores, n_bins=bin_count, strategy="quantile")
    axes = figure.subplots()
    axes.plot(predicted, observed, marker="o", **style)
    axes.set(title="Calibration", xlabel="mean score, in bins of equal size", ylabel="share positive")
    _finish_unit_square(axes, "calibrated", (0, 1))


def _draw_fit(data: ReportData, figure: Figure) -> None:
    """Draw the held-out scores against their labels, beside the diagonal."""
    rows = data.tables["predictions"].assign(label=data.labels)
    step = len(rows) // _MOST_POINTS + 1
    rows = rows.iloc[::step]
    axes = figure.subplots()
    axes.scatter(rows["label"], rows["score"], s=14, alpha=0.3, color=BLUE, linewidths=0)
    mean_label = rows["label"].mean()
    axes.axline((mean_label, mean_label), slope=1, linestyle=":", color="0.5")
    axes.set(title="Score against label", xlabel="label", ylabel="held-out score")
    if data.kind.classes:
        names = [f"{code}\n{name[:12]}" for code, name in enumerate(data.kind.classes, 1)]
        axes.set_xticks(range(1, len(names) + 1), names)


def _draw_confusion(data: ReportData, figure: Figure) -> None:
    """Draw the confusion matrix, as a mean over the repeats."""
    names = [name[:14] for name in data.kind.classes]
    codes = np.arange(1, len(names) + 1)
    counts = confusion_matrix(data.labels, data.predictions_of("model").predicted, labels=codes)
    axes = figure.subplots()
    ConfusionMatrixDisplay(counts / data.study["repeats"], display_labels=names).plot(
        ax=axes,
        cmap="Blues",
        colorbar=False,
        values_format=".4g" if counts.max() < 10_000 else ".0f",
        xticks_rotation=45,
    )
    axes.set(title="Rows by label and prediction", xlabel="predicted", ylabel="label")
