"""The figures that explain a model: its SHAP values, and one of its trees."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from gazeload.analysis.result_tables import direction_text
from gazeload.reports.page import Picture
from gazeload.reports.plotting import BLUE, mark_zero, name_rows, picture, wrapped
from gazeload.reports.report_data import ReportData
from gazeload.tables.feature_titles import feature_title
from gazeload_base.arrays import Floats
from gazeload_base.wording import NO_VALUE
from gazeload_pipelines.data.dataset import TIME_GROUP
from gazeload_pipelines.explain.feature_shap import ShapValues

_SWARM_FEATURES = 12
_SWARM_BINS = 80
_DEPENDENCE_PANELS = 4
_MOST_NAMED_CATEGORIES = 4
_MOST_POINTS = 1500
# It runs from dark to light, so that it also reads in grey.
_COLOUR_MAP = colormaps["viridis"].with_extremes(bad="0.7")
_DRAWN_TREE_LEVELS = 3
_MOST_LISTED_NODES = 400


@dataclass(frozen=True)
class _DrawnFeature:
    """One feature's values and SHAP values, in a sample of the rows.

    `title` has the class too, where there are any. `numbers` are the `cells`, without any text.
    """

    title: str
    direction: float
    cells: pd.Series
    numbers: pd.Series
    shap: Floats


def shap_figures(data: ReportData) -> dict[str, Picture]:
    """Draw the beeswarm and the dependence plots of the features that move the scores most."""
    if not data.shap:
        return {}
    importance = data.tables["feature_importance"]
    importance = importance[importance["mean_abs_shap"] > 0]
    if importance.empty:
        return {}

    swarm = _drawn_features(data.shap, importance.head(_SWARM_FEATURES))
    height = max(2.4, 0.9 + 0.48 * len(swarm))
    text = f"Each row's SHAP value for the leading features. {_directions_in_words(swarm[:3])}"
    beeswarm = picture(partial(_draw_beeswarm, swarm), 5.6, height, text, data.subject)

    # A measure's statistics mostly repeat each other, so each measure gets one panel.
    by_measure = importance.drop_duplicates(list(importance.filter(["measure", "class"])))
    panels = _drawn_features(data.shap, by_measure.head(_DEPENDENCE_PANELS))
    columns = min(2, len(panels))
    rows = math.ceil(len(panels) / columns)
    text = f"SHAP values against the values of the leading features. {_directions_in_words(panels)}"
    dependence = picture(
        partial(_draw_dependence, panels, rows, columns), 2.8 * columns, 2.7 * rows, text, data.subject
    )
    return {"beeswarm": beeswarm, "dependence": dependence}


def _drawn_features(shap: ShapValues, importance: pd.DataFrame) -> list[_DrawnFeature]:
    """Gather the values of each feature in a table of importance, all from the same sample of rows."""
    sample = np.random.default_rng(0).permutation(len(shap.features))[:_MOST_POINTS]
    numbers = shap.numbers()
    features = []
    for row in importance.to_dict("records"):
        name = row["feature"]
        title = feature_title(name)
        if row["group"] == TIME_GROUP:
            # A total, which grows with the number of fixations, must not pass for its own measure.
            title += " (counts as time)"
        output = 0
        if shap.classes:
            title += f", for {row['class']}"
            output = list(shap.classes).index(row["class"])
        features.append(
            _DrawnFeature(
                title=title,
                direction=row["direction"],
                cells=shap.features[name].iloc[sample],
                numbers=numbers[name].iloc[sample],
                shap=shap.values[sample, shap.features.columns.get_loc(name), output],
            )
        )
    return features


def _directions_in_words(features: list[_DrawnFeature]) -> str:
    effects = {feature.title: direction_text(feature.direction) for feature in features}
    return " ".join(f"More of {title} {effect}." for title, effect in effects.items() if effect != NO_VALUE)


def _draw_beeswarm(features: list[_DrawnFeature], figure: Figure) -> None:
    """Draw each feature's SHAP values in a row of dots, coloured by the rank of the feature's value."""
    shap_range = np.ptp([feature.shap for feature in features]) or 1
    x = np.concatenate([feature.shap for feature in features])
    y = np.concatenate(
        [row + _swarm_offsets(feature.shap, shap_range) for row, feature in enumerate(features)]
    )
    ranks = np.concatenate([feature.numbers.rank(pct=True) for feature in features])
    axes = figure.subplots()
    axes.scatter(x, y, s=9, c=_COLOUR_MAP(ranks), linewidths=0, rasterized=True)
    mark_zero(axes)
    name_rows(axes, [feature.title for feature in features], lines=3)
    axes.tick_params(axis="y", labelsize=9)
    axes.locator_params(axis="x", nbins=5)
    axes.set_xlabel("SHAP value: change in the score")
    bar = figure.colorbar(ScalarMappable(cmap=_COLOUR_MAP), ax=axes, aspect=40, ticks=[0, 1])
    bar.set_ticklabels(["low", "high"])
    bar.set_label("the feature's value, by rank", labelpad=-18)


def _swarm_offsets(values: Floats, value_range: float) -> Floats:
    """Pile up the dots that have nearly the same value, above and below their row in turn."""
    bins = np.round(_SWARM_BINS * values / value_range)
    place_in_bin = pd.Series(values).groupby(bins).cumcount().to_numpy()
    layer = (place_in_bin + 1) // 2
    side = (-1) ** place_in_bin
    return 0.8 * layer * side / max(12, place_in_bin.max() + 1)


def _draw_dependence(features: list[_DrawnFeature], rows: int, columns: int, figure: Figure) -> None:
    """Draw each feature's SHAP values against its own values, in a panel each."""
    for position, feature in enumerate(features):
        axes = figure.add_subplot(rows, columns, position + 1)
        is_text = feature.numbers.isna().all()
        x = feature.cells.rank(method="dense") if is_text else feature.numbers
        axes.scatter(x, feature.shap, s=9, c=BLUE, alpha=0.4, linewidths=0, rasterized=True)
        mark_zero(axes, on_x=False)
        axes.locator_params(nbins=4)
        if is_text:
            categories = sorted(feature.cells.dropna().unique())
            if len(categories) > _MOST_NAMED_CATEGORIES:
                categories = []
            names = [category[:10] for category in categories if category.isprintable()]
            axes.set_xticks(range(1, len(names) + 1), names)
        is_leftmost = position % columns == 0
        axes.set(xlabel=wrapped(feature.title, 3), ylabel="SHAP value" if is_leftmost else "")


def tree_figures(data: ReportData) -> dict[str, Picture]:
    """Draw the first splits of the final model's first tree, if the run has one."""
    if "tree" not in data.tables:
        return {}
    nodes = data.tables["tree"]
    root = _split_text(nodes.iloc[0]) or "a leaf"
    text = f"The first splits of one decision tree. Its root is: {root}."
    return {"tree": picture(partial(_draw_tree, nodes), 9, 4.8, text, data.subject)}


def tree_outline(nodes: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Yield each node with its depth and the condition that leads to it, depth first."""
    pending = [(0, 0, "all rows")]
    for _ in range(min(len(nodes), _MOST_LISTED_NODES)):
        position, depth, condition = pending.pop()
        node = nodes.iloc[position]
        yield {
            "depth": depth,
            "condition": condition,
            "counts": _counts_text(node),
            "is_leaf": _is_leaf(node),
        }
        if not _is_leaf(node):
            pending.append((node["right"], depth + 1, _split_text(node, ">")))
            pending.append((node["left"], depth + 1, _split_text(node)))


def _draw_tree(nodes: pd.DataFrame, figure: Figure) -> None:
    """Draw the top levels of a tree. A node is the more orange, the more of its rows are positive."""
    axes = figure.subplots()
    axes.set(xlim=(0, 1), ylim=(_DRAWN_TREE_LEVELS - 0.6, -0.4))
    axes.set_axis_off()
    pending = [(0, 0.5, 0)]
    while pending:
        position, x, depth = pending.pop()
        node = nodes.iloc[position]
        text = f"{wrapped(_split_text(node), 4)}\n{_counts_text(node)}".strip()
        colour = (1, 1 - 0.3 * node["positive"], 1 - 0.7 * node["positive"])
        box = {"boxstyle": "round", "edgecolor": "0.4", "facecolor": colour}
        axes.text(x, depth, text, ha="center", va="center", fontsize=9, bbox=box)
        if _is_leaf(node) or depth + 1 == _DRAWN_TREE_LEVELS:
            continue
        for child, side, answer in ((node["left"], -1, "yes"), (node["right"], 1, "no")):
            child_x = x + side / 2 ** (depth + 2)
            axes.plot([x, child_x], [depth, depth + 1], color="0.4", linewidth=0.8)
            axes.text((x + child_x) / 2, depth + 0.5, answer, ha="center", va="center", backgroundcolor="w")
            pending.append((child, child_x, depth + 1))


def _is_leaf(node: pd.Series) -> bool:
    return node["left"] < 0


def _split_text(node: pd.Series, sign: str = "\N{LESS-THAN OR EQUAL TO}") -> str:
    if _is_leaf(node):
        return ""
    return f"{feature_title(node['feature'])} {sign} {node['threshold']:.4g}"


def _counts_text(node: pd.Series) -> str:
    noun = "rows" if node["rows"] > 1 else "row"
    return f"{node['rows']:,} {noun}, {node['positive']:.0%} positive"
