"""The report's figures of scores, groups and the search."""

from collections.abc import Callable, Iterator, Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from sklearn.calibration import calibration_curve
from sklearn.metrics import ConfusionMatrixDisplay, confusion_matrix, precision_recall_curve, roc_curve

from gazeload.analysis.result_tables import GROUP_FIGURES
from gazeload.reports.model_figures import shap_figures, tree_figures
from gazeload.reports.page import Picture
from gazeload.reports.plotting import BLUE, COLOURS, draw_intervals, mark_zero, picture
from gazeload.reports.report_data import ReportData
from gazeload.reports.search_figures import search_figures
from gazeload_base.wording import metric_title, number
from gazeload_pipelines.targets.metrics import Predictions
from gazeload_pipelines.validation.baselines.baseline_registry import CHANCE

_STYLES = list(zip(COLOURS, ["-", "--", "-.", (0, (5, 4)), (0, (1, 1))], strict=False))
_MOST_POINTS = 2000


def report_figures(material: ReportData) -> dict[str, Picture]:
    metrics, groups = material.metrics, material.tables["importance"]
    metric, rungs = metrics["verdict_metric"], metrics["ladder"]
    curves = "of the model and the baselines, on held-out rows"
    fits = {
        "roc": (_roc, f"ROC curves {curves}."),
        "precision_recall": (_precision_recall, f"Precision against recall {curves}."),
        "calibration": (_calibration, "The share of positive rows against their mean held-out score."),
        "fit": (_fit, "Each row's held-out score against its label."),
        "confusion": (_confusion, "The number of rows for each pair of a label and a predicted class."),
    }

    def drawn(draw: Callable[[Axes, ReportData], None], text: str, width: float, height: float) -> Picture:
        return picture(lambda figure: draw(figure.subplots(), material), width, height, text)

    def ranked(draw: Callable[[Axes, ReportData], None], what: str, values: Mapping[str, float]) -> Picture:
        listed = ", ".join(f"{name} {number(value, 2)}" for name, value in values.items())
        return drawn(draw, f"{what}, with 95% intervals: {listed}.", 5.4, 0.9 + 0.35 * len(values))

    held_out, figure = f"Held-out {metric_title(metric)}", _leading_figure(material)
    return {
        **(
            {"ladder": ranked(_ladder, held_out, {one["title"]: one["value"] for one in rungs})}
            if rungs
            else {}
        ),
        "scores": ranked(_scores, held_out, {one["title"]: one[metric] for one in material.methods.values()}),
        **{name: drawn(*fits[name], 3.9, 3.7) for name in material.kind.figures},
        "groups": ranked(
            _groups, f"Each feature group's {figure}", groups.set_index("group")[figure].to_dict()
        ),
        **shap_figures(material),
        **tree_figures(material),
        **search_figures(material),
        **(
            {"search": drawn(_search, "The best inner loss so far, by trial of each search.", 5.4, 3)}
            if len(material.tables["trials"])
            else {}
        ),
    }


def _leading_figure(material: ReportData) -> str:
    return "gain" if "gain" in material.tables["importance"] else "share"


def _styles(material: ReportData) -> dict[str, tuple[str, Any]]:
    fitted = [name for name in material.methods if name != CHANCE]
    return {CHANCE: ("0.5", ":"), **dict(zip(fitted, cycle(_STYLES)))}


def _scores(axes: Axes, material: ReportData) -> None:
    metric, methods, styles = material.metrics["verdict_metric"], material.methods, _styles(material)
    rows = np.array([[one[metric], *one["intervals"][metric]] for one in methods.values()], dtype=float)
    draw_intervals(
        axes, [one["title"] for one in methods.values()], rows, [styles[name][0] for name in methods]
    )
    axes.set_xlabel(f"held-out {metric_title(metric)}, with 95% interval")


def _ladder(axes: Axes, material: ReportData) -> None:
    rungs, styles = pd.DataFrame(material.metrics["ladder"]), _styles(material)
    colours = [styles.get(name, (BLUE,))[0] for name in rungs["rung"]]
    draw_intervals(axes, list(rungs["title"]), rungs[["value", "low", "high"]].to_numpy(dtype=float), colours)
    axes.set_xlabel(f"held-out {metric_title(material.metrics['verdict_metric'])}, with 95% interval")


def _groups(axes: Axes, material: ReportData) -> None:
    table, figure = material.tables["importance"], _leading_figure(material)
    draw_intervals(axes, list(table["group"]), table[[figure, f"{figure}_low", f"{figure}_high"]].to_numpy())
    mark_zero(axes)
    axes.locator_params(axis="x", nbins=5)
    title = GROUP_FIGURES[figure].format(loss=f"held-out {material.kind.loss_title}")
    axes.set_xlabel(f"{title}, with 95% interval")


def _curves(material: ReportData) -> Iterator[tuple[Predictions, dict[str, Any]]]:
    for name, (colour, dashes) in _styles(material).items():
        if name != CHANCE:
            style = {"color": colour, "linestyle": dashes, "label": material.methods[name]["title"]}
            yield material.predictions_of(name), style


def _unit_square(
    axes: Axes, title: str, across: str, up: str, ends: tuple[float, float], reference: str
) -> None:
    axes.plot([0, 1], ends, ":", color="0.5", label=reference)
    axes.set(title=title, xlabel=across, ylabel=up, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    axes.legend(loc="best")


def _roc(axes: Axes, material: ReportData) -> None:
    for given, style in _curves(material):
        axes.plot(*roc_curve(material.labels, material.kind.ranking(given))[:2], **style)
    _unit_square(axes, "ROC", "false positive rate", "true positive rate", (0, 1), "chance")


def _precision_recall(axes: Axes, material: ReportData) -> None:
    for given, style in _curves(material):
        ranking = material.kind.ranking(given)
        precision, recall, _ = precision_recall_curve(material.labels, ranking, drop_intermediate=True)
        axes.plot(recall, precision, drawstyle="steps-post", **style)
    rate = material.labels.mean()
    _unit_square(axes, "Precision and recall", "recall", "precision", (rate, rate), "chance")


def _calibration(axes: Axes, material: ReportData) -> None:
    given, style = next(_curves(material))
    bins = int(np.clip(len(given.scores) // material.study["repeats"] // 30, 2, 10))
    observed, predicted = calibration_curve(
        material.labels, given.scores.clip(0, 1), n_bins=bins, strategy="quantile"
    )
    axes.plot(predicted, observed, marker="o", **style)
    _unit_square(
        axes, "Calibration", "mean score, in bins of equal size", "share positive", (0, 1), "calibrated"
    )


def _fit(axes: Axes, material: ReportData) -> None:
    rows, classes = material.tables["predictions"].assign(label=material.labels), material.kind.classes
    rows = rows.iloc[:: len(rows) // _MOST_POINTS + 1]
    axes.scatter(rows["label"], rows["score"], s=14, alpha=0.3, color=BLUE, linewidths=0)
    axes.axline((rows["label"].mean(),) * 2, slope=1, linestyle=":", color="0.5")
    axes.set(title="Score against label", xlabel="label", ylabel="held-out score")
    if classes:
        axes.set_xticks(
            range(1, len(classes) + 1), [f"{at}\n{name[:12]}" for at, name in enumerate(classes, 1)]
        )


def _confusion(axes: Axes, material: ReportData) -> None:
    names = [name[:14] for name in material.kind.classes]
    codes = np.arange(1, len(names) + 1)
    counts = confusion_matrix(material.labels, material.predictions_of("model").predicted, labels=codes)
    ConfusionMatrixDisplay(counts / material.study["repeats"], display_labels=names).plot(
        ax=axes,
        cmap="Blues",
        colorbar=False,
        values_format=".4g" if counts.max() < 10_000 else ".0f",
        xticks_rotation=45,
    )
    axes.set(title="Rows by label and prediction", xlabel="predicted", ylabel="label")


def _search(axes: Axes, material: ReportData) -> None:
    trials = material.tables["trials"].dropna(subset="inner_loss")
    if "class" in trials:
        # Each class has a search of its own, and the commonest stands for them.
        commonest = material.kind.classes[int(material.kind.best_guess(material.labels)) - 1]
        trials = trials[trials["class"] == commonest]
        axes.set_title(f"'{commonest[:28]}' against the other classes", y=0, loc="right", fontsize=9)
    for at, (_, rows) in enumerate(trials.groupby(["repeat", "fold"])):
        axes.step(
            rows["trial"] + 1,
            rows["inner_loss"].cummin(),
            ".-",
            where="post",
            color="0.75",
            linewidth=0.8,
            markersize=2,
            label=None if at else "best so far in a fold",
        )
    final, colour = trials[trials["fold"].isna()], BLUE
    axes.step(
        final["trial"] + 1,
        final["inner_loss"].cummin(),
        where="post",
        color=colour,
        label="best so far on all rows",
    )
    axes.plot(
        final["trial"] + 1, final["inner_loss"], "o", color=colour, markersize=4, label="a trial on all rows"
    )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel="Optuna trial", ylabel=f"inner {material.kind.loss_title}")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
