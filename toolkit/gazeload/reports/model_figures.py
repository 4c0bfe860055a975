"""The figures that explain a model: its SHAP values, and one of its trees."""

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

_IN_THE_SWARM, _WITH_DEPENDENCE, _MOST_POINTS, _BINS = 12, 4, 1500, 80
# It runs from dark to light, so that it also reads in grey.
_COLOUR_MAP = colormaps["viridis"].with_extremes(bad="0.7")
_DRAWN_LEVELS, _MOST_LISTED = 3, 400


@dataclass(frozen=True)
class _Leader:
    """One feature's values and SHAP values. Its plain `name` has the class too, where there are any."""

    name: str
    direction: float
    cells: pd.Series
    numbers: pd.Series
    shap: Floats


def shap_figures(material: ReportData) -> dict[str, Picture]:
    if not material.shap:
        return {}
    table = material.tables["feature_importance"]
    table = table[table["mean_abs_shap"] > 0]
    if table.empty:
        return {}
    swarm = _leaders(material, table.head(_IN_THE_SWARM))
    # A measure's statistics mostly repeat each other, so each measure gets one panel.
    panels = _leaders(
        material, table.drop_duplicates(list(table.filter(["measure", "class"]))).head(_WITH_DEPENDENCE)
    )
    across = min(2, len(panels))
    return {
        "beeswarm": picture(
            partial(_beeswarm, swarm),
            5.6,
            max(2.4, 0.9 + 0.48 * len(swarm)),
            f"Each row's SHAP value for the leading features. {_in_words(swarm[:3])}",
        ),
        "dependence": picture(
            partial(_dependence, panels, across),
            2.8 * across,
            2.7 * -(-len(panels) // across),
            f"SHAP values against the values of the leading features. {_in_words(panels)}",
        ),
    }


def _leaders(material: ReportData, table: pd.DataFrame) -> list[_Leader]:
    shap = material.shap
    assert shap is not None
    rows = np.random.default_rng(0).permutation(len(shap.features))[:_MOST_POINTS]
    numbers, found = shap.numbers(), []
    for row in table.to_dict("records"):
        feature, output = row["feature"], list(shap.classes).index(row["class"]) if shap.classes else 0
        # A total, which grows with the number of fixations, must not pass for its own measure.
        name = feature_title(feature) + " (counts as time)" * (row["group"] == TIME_GROUP)
        name += f", for {row['class']}" if shap.classes else ""
        values = shap.values[rows, shap.features.columns.get_loc(feature), output]
        cells, own = (one[feature].iloc[rows] for one in (shap.features, numbers))
        found.append(_Leader(name, row["direction"], cells, own, values))
    return found


def _in_words(leaders: list[_Leader]) -> str:
    ways = {one.name: direction_text(one.direction) for one in leaders}
    return " ".join(f"More of {name} {way}." for name, way in ways.items() if way != NO_VALUE)


def _beeswarm(leaders: list[_Leader], figure: Figure) -> None:
    axes, reach = figure.subplots(), np.ptp([one.shap for one in leaders]) or 1
    heights = []
    for at, one in enumerate(leaders):
        # Points with nearly the same value pile up above and below their row in turn.
        pile = pd.Series(one.shap).groupby(np.round(_BINS * one.shap / reach)).cumcount().to_numpy()
        heights.append(at + 0.8 * ((pile + 1) // 2) * (-1) ** pile / max(12, pile.max() + 1))
    ranks = np.concatenate([one.numbers.rank(pct=True) for one in leaders])
    across = np.concatenate([one.shap for one in leaders])
    axes.scatter(across, np.concatenate(heights), 9, _COLOUR_MAP(ranks), linewidths=0, rasterized=True)
    mark_zero(axes)
    name_rows(axes, [one.name for one in leaders], lines=3)
    axes.tick_params(axis="y", labelsize=9)
    axes.locator_params(axis="x", nbins=5)
    axes.set_xlabel("SHAP value: change in the score")
    bar = figure.colorbar(ScalarMappable(cmap=_COLOUR_MAP), ax=axes, aspect=40, ticks=[0, 1])
    bar.set_ticklabels(["low", "high"])
    bar.set_label("the feature's value, by rank", labelpad=-18)


def _dependence(leaders: list[_Leader], across: int, figure: Figure) -> None:
    for at, one in enumerate(leaders):
        axes = figure.add_subplot(-(-len(leaders) // across), across, at + 1)
        is_text = one.numbers.isna().all()
        places = one.cells.rank(method="dense") if is_text else one.numbers
        axes.scatter(places, one.shap, 9, BLUE, alpha=0.4, linewidths=0, rasterized=True)
        mark_zero(axes, across=False)
        axes.locator_params(nbins=4)
        if is_text:
            names = sorted(one.cells.dropna().unique())
            shown = (
                [name[:10] for name in names if name.isprintable()] if len(names) <= _WITH_DEPENDENCE else []
            )
            axes.set_xticks(range(1, len(shown) + 1), shown)
        axes.set(xlabel=wrapped(one.name, 3), ylabel="" if at % across else "SHAP value")


def tree_figures(material: ReportData) -> dict[str, Picture]:
    if (nodes := material.tables.get("tree")) is None:
        return {}
    root = nodes.iloc[0]
    text = f"The first splits of one decision tree. Its root is: {_test(root) or 'a leaf'}."
    return {"tree": picture(partial(_draw_tree, nodes), 9, 4.8, text)}


def tree_outline(nodes: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Each node with its depth and the condition that leads to it, parents first."""
    pending = [(0, 0, "all rows")]
    for _ in range(min(len(nodes), _MOST_LISTED)):
        at, depth, condition = pending.pop()
        node = nodes.iloc[at]
        yield {"depth": depth, "condition": condition, "counts": _counts(node), "is_leaf": node["left"] < 0}
        if node["left"] >= 0:
            pending += [(node["right"], depth + 1, _test(node, ">")), (node["left"], depth + 1, _test(node))]


def _test(node: pd.Series, sign: str = "\N{LESS-THAN OR EQUAL TO}") -> str:
    return f"{feature_title(node['feature'])} {sign} {node['threshold']:.4g}" if node["left"] >= 0 else ""


def _counts(node: pd.Series) -> str:
    return f"{node['rows']:,} row{'s' * int(node['rows'] > 1)}, {node['positive']:.0%} positive"


def _draw_tree(nodes: pd.DataFrame, figure: Figure) -> None:
    axes = figure.subplots()
    axes.set(xlim=(0, 1), ylim=(_DRAWN_LEVELS - 0.6, -0.4))
    axes.set_axis_off()
    pending = [(0, 0.5, 0)]
    while pending:
        at, across, depth = pending.pop()
        node = nodes.iloc[at]
        text = f"{wrapped(_test(node), 4)}\n{_counts(node)}".strip()
        box = {
            "boxstyle": "round",
            "edgecolor": "0.4",
            "facecolor": (1, 1 - 0.3 * node["positive"], 1 - 0.7 * node["positive"]),
        }
        axes.text(across, depth, text, ha="center", va="center", fontsize=9, bbox=box)
        if node["left"] >= 0 and depth + 1 < _DRAWN_LEVELS:
            for child, side, answer in ((node["left"], -1, "yes"), (node["right"], 1, "no")):
                place = across + side / 2 ** (depth + 2)
                axes.plot([across, place], [depth, depth + 1], color="0.4", linewidth=0.8)
                axes.text(
                    (across + place) / 2, depth + 0.5, answer, ha="center", va="center", backgroundcolor="w"
                )
                pending.append((child, place, depth + 1))
