"""The report's figures, as SVG."""

import io
from collections.abc import Callable, Iterator
from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.calibration import calibration_curve
from sklearn.metrics import ConfusionMatrixDisplay, confusion_matrix, precision_recall_curve, roc_curve

from gazeload.pages.wording import verdict_metric
from gazeload.reporting.material import Material
from gazeload_base.metric_titles import metric_title
from gazeload_pipelines.targets.metrics import Predictions
from gazeload_pipelines.validation.baselines.baseline_registry import CHANCE

# Okabe and Ito's colours. The dashes differ too.
_BLUE = "#0072B2"
_STYLES = [
    (_BLUE, "-"),
    ("#D55E00", "--"),
    ("#009E73", "-."),
    ("#CC79A7", (0, (5, 4))),
    ("#E69F00", (0, (1, 1))),
]
_SETTINGS: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "gazeload",
    "text.parse_math": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 9,
}
_MOST_POINTS = 2000


def report_figures(material: Material) -> dict[str, str]:
    fits = {
        "roc": _roc,
        "precision_recall": _precision_recall,
        "calibration": _calibration,
        "fit": _fit,
        "confusion": _confusion,
    }
    groups, rungs = len(material.tables["importance"]), len(material.metrics.get("ladder", []))
    return {
        **({"ladder": _svg(_ladder, material, 5.4, 0.9 + 0.35 * rungs)} if rungs else {}),
        "scores": _svg(_scores, material, 5.4, 0.9 + 0.35 * (1 + len(material.baselines))),
        **{name: _svg(fits[name], material, 3.9, 3.7) for name in material.kind.figures},
        "groups": _svg(_groups, material, 5.4, 0.9 + 0.3 * groups),
        "search": _svg(_search, material, 5.4, 3),
    }


def _svg(draw: Callable[[Axes, Material], None], material: Material, width: float, height: float) -> str:
    with matplotlib.rc_context(_SETTINGS):
        figure = Figure(figsize=(width, height), layout="constrained")
        draw(figure.subplots(), material)
        figure.savefig(
            text := io.StringIO(), format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
    return text.getvalue()[text.getvalue().index("<svg") :]


def _intervals(axes: Axes, names: list[str], rows: np.ndarray, colours: list[str]) -> None:
    places = np.arange(len(names))
    axes.hlines(places, rows[:, 1], rows[:, 2], colours, linewidth=2)
    axes.scatter(rows[:, 0], places, color=colours, zorder=3)
    axes.set_yticks(places, [name[:28] for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(axis="x", color="0.9")
    axes.set_axisbelow(True)


def _styles(material: Material) -> dict[str, tuple[str, Any]]:
    fitted = [name for name in material.methods if name != CHANCE]
    return {CHANCE: ("0.5", ":"), **dict(zip(fitted, cycle(_STYLES)))}


def _scores(axes: Axes, material: Material) -> None:
    metric, methods, styles = verdict_metric(material.metrics), material.methods, _styles(material)
    rows = np.array([[one[metric], *one["intervals"][metric]] for one in methods.values()], dtype=float)
    _intervals(axes, [one["title"] for one in methods.values()], rows, [styles[name][0] for name in methods])
    axes.set_xlabel(f"held-out {metric_title(metric)}, with 95% interval")


def _ladder(axes: Axes, material: Material) -> None:
    rungs, styles = pd.DataFrame(material.metrics["ladder"]), _styles(material)
    colours = [styles.get(name, (_BLUE,))[0] for name in rungs["rung"]]
    _intervals(axes, list(rungs["title"]), rungs[["value", "low", "high"]].to_numpy(dtype=float), colours)
    axes.set_xlabel(f"held-out {metric_title(verdict_metric(material.metrics))}, with 95% interval")


def _groups(axes: Axes, material: Material) -> None:
    table = material.tables["importance"]
    _intervals(
        axes,
        list(table["group"]),
        table[["share", "share_low", "share_high"]].to_numpy(),
        [_BLUE] * len(table),
    )
    axes.set_xlim(left=0)
    axes.set_xlabel("Shapley share, with 95% interval")


def _curves(material: Material) -> Iterator[tuple[Predictions, dict[str, Any]]]:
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


def _roc(axes: Axes, material: Material) -> None:
    for given, style in _curves(material):
        axes.plot(*roc_curve(material.labels, material.kind.ranking(given))[:2], **style)
    _unit_square(axes, "ROC", "false positive rate", "true positive rate", (0, 1), "chance")


def _precision_recall(axes: Axes, material: Material) -> None:
    for given, style in _curves(material):
        ranking = material.kind.ranking(given)
        precision, recall, _ = precision_recall_curve(material.labels, ranking, drop_intermediate=True)
        axes.plot(recall, precision, drawstyle="steps-post", **style)
    rate = material.labels.mean()
    _unit_square(axes, "Precision and recall", "recall", "precision", (rate, rate), "chance")


def _calibration(axes: Axes, material: Material) -> None:
    given, style = next(_curves(material))
    bins = int(np.clip(len(given.scores) // material.study["repeats"] // 30, 2, 10))
    observed, predicted = calibration_curve(
        material.labels, given.scores.clip(0, 1), n_bins=bins, strategy="quantile"
    )
    axes.plot(predicted, observed, marker="o", **style)
    _unit_square(
        axes, "Calibration", "mean score, in bins of equal size", "share positive", (0, 1), "calibrated"
    )


def _fit(axes: Axes, material: Material) -> None:
    rows, classes = material.tables["predictions"].assign(label=material.labels), material.kind.classes
    rows = rows.iloc[:: len(rows) // _MOST_POINTS + 1]
    axes.scatter(rows["label"], rows["score"], s=14, alpha=0.3, color=_BLUE, linewidths=0)
    axes.axline((rows["label"].mean(),) * 2, slope=1, linestyle=":", color="0.5")
    axes.set(title="Score against label", xlabel="label", ylabel="held-out score")
    if classes:
        axes.set_xticks(
            range(1, len(classes) + 1), [f"{at}\n{name[:12]}" for at, name in enumerate(classes, 1)]
        )


def _confusion(axes: Axes, material: Material) -> None:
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


def _search(axes: Axes, material: Material) -> None:
    trials = material.tables["trials"].dropna(subset="inner_loss")
    if "class" in trials:
        # Each class has a search of its own, and the commonest stands for them.
        commonest = material.kind.classes[int(material.kind.best_guess(material.labels)) - 1]
        trials = trials[trials["class"] == commonest]
        axes.set_title(f"'{commonest[:28]}' against the other classes", y=0, loc="right", fontsize=9)
    for number, (_, rows) in enumerate(trials.groupby(["repeat", "fold"])):
        axes.step(
            rows["trial"] + 1,
            rows["inner_loss"].cummin(),
            ".-",
            where="post",
            color="0.75",
            linewidth=0.8,
            markersize=2,
            label=None if number else "best so far in a fold",
        )
    final, colour = trials[trials["fold"].isna()], _BLUE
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
