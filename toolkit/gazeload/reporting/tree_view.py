"""One tree of an ensemble: its first splits as a figure, and all of them as an outline."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from gazeload.pages.exhibits import Picture
from gazeload.pages.plotting import picture, wrapped
from gazeload.reporting.material import Material
from gazeload.tables.feature_titles import feature_title

_DRAWN_LEVELS, _MOST_LISTED = 3, 400


def tree_figures(material: Material) -> dict[str, Picture]:
    if (nodes := material.tables.get("tree")) is None:
        return {}
    root = nodes.iloc[0]
    text = f"The first splits of one decision tree. Its root is: {_test(root) or 'a leaf'}."
    return {"tree": picture(partial(_draw, nodes), 9, 4.8, text)}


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


def _draw(nodes: pd.DataFrame, figure: Figure) -> None:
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
