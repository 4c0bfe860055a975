"""The figures and tables of a description's page."""

from collections.abc import Mapping
from functools import partial
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gazeload.describing.trial_figures import READING_ORDER
from gazeload.pages.exhibits import Picture, Table
from gazeload.pages.plotting import BLUE, COLOURS, MARKERS, name_rows, picture
from gazeload.pages.wording import NO_VALUE, number

FIGURES = ("token_kinds", "differences")
TABLES = (
    "summary",
    "tasks",
    "correlations",
    "agreement",
    "token_kinds",
    "reading_order",
    "groups",
    "differences",
)
_MOST_PAIRS_DRAWN = 6


def description_tables(found: Mapping[str, pd.DataFrame]) -> dict[str, Table]:
    order = found["trials"].filter(READING_ORDER)
    by_measure = pd.DataFrame({"trials": order.count(), "mean": order.mean(), "sd": order.std()})
    numbers = {**found, "reading_order": by_measure.rename_axis("measure").reset_index()}
    cells = {"summary": _summary, "groups": _groups, "differences": _differences}
    return {
        name: Table(table, cells.get(name, _cells)(table)) for name in TABLES if len(table := numbers[name])
    }


def description_figures(found: Mapping[str, pd.DataFrame]) -> dict[str, Picture]:
    figures, kinds, tests = {}, found["token_kinds"], found["differences"]
    if len(kinds):
        shares = ", ".join(f"{row.kind} {row.dwell_share:.0%}" for row in kinds.itertuples())
        text = f"Each kind of token's share of the dwell, beside its share of the characters: {shares}."
        figures["token_kinds"] = picture(partial(_draw_kinds, kinds), 5.4, 1.2 + 0.36 * len(kinds), text)
    if len(tests) and len(tests := tests.dropna(subset="p")):
        pairs = min(_MOST_PAIRS_DRAWN, tests.groupby(["first", "second"]).ngroups)
        height = 1 + 0.2 * pairs + tests["measure"].nunique() * (0.2 + 0.08 * pairs)
        shown = ", ".join(tests.loc[tests["differs"], "measure"].map(_words).unique()) or "none"
        text = f"Each measure's effect size, with its 95% interval. Those that differ are: {shown}."
        figures["differences"] = picture(partial(_draw_differences, tests), 6.4, height, text)
    return figures


def _words(name: str) -> str:
    return " ".join("SD" if word == "sd" else word for word in name.split("_"))


def _figure(value: float) -> str:
    if np.isnan(value):
        return NO_VALUE
    return (
        f"{value:z,.0f}"
        if abs(value) >= 100
        else number(value, 1 if abs(value) >= 10 else 2 if abs(value) >= 0.1 else 3)
    )


def _p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else number(value)


def _cells(table: pd.DataFrame) -> pd.DataFrame:
    def text(name: str) -> pd.Series:
        cells = table[name]
        if pd.api.types.is_float_dtype(cells):
            return cells.map(_p_value if name == "p_of_tasks" else _figure)
        if pd.api.types.is_integer_dtype(cells):
            return pd.Series([NO_VALUE if pd.isna(one) else f"{one:,}" for one in cells], cells.index)
        return cells.map(_words) if name == "measure" else cells

    return pd.DataFrame({name: text(name) for name in table}).rename(columns=_words)


def _summary(table: pd.DataFrame) -> pd.DataFrame:
    values = [f"{value:,.0f}" if value % 1 == 0 else f"{value:,.3f}" for value in table["value"]]
    return pd.DataFrame({"figure": table["figure"].map(_words), "value": values})


def _groups(table: pd.DataFrame) -> pd.DataFrame:
    texts = table.assign(
        text=(table["mean"].map(_figure) + " ± " + table["sd"].map(_figure)).str.removesuffix(" ± -")
    )
    wide = texts.pivot(index="measure", columns="group", values="text").loc[table["measure"].unique()]
    sizes = table.groupby("group")[["participants", "tasks", "trials"]].max().T.astype(str)
    both = pd.concat([sizes, wide]).fillna(NO_VALUE).rename(index=_words)
    return both.rename_axis("measure").reset_index(allow_duplicates=True)


def _differences(table: pd.DataFrame) -> pd.DataFrame:
    def with_ends(name: str) -> list[str]:
        rows = table.reindex(columns=[name, f"{name}_low", f"{name}_high"]).to_numpy(dtype=float)
        return [
            _figure(value) + ("" if np.isnan(low) else f" [{_figure(low)}, {_figure(high)}]")
            for value, low, high in rows
        ]

    outcome = table["differs"].map({True: "differs", False: "not shown"}).where(table["p"].notna(), "no test")
    return pd.DataFrame(
        {
            "measure": table["measure"].map(_words),
            "comparison": table["second"] + " minus " + table["first"],
            "difference": with_ends("difference"),
            "effect size": with_ends("effect_size"),
            "adjusted p": table["p_adjusted"].map(_p_value),
            "outcome": outcome,
        }
    )


def _draw_kinds(kinds: pd.DataFrame, figure: Figure) -> None:
    axes, places = figure.subplots(), np.arange(len(kinds))
    axes.barh(places - 0.2, kinds["dwell_share"], 0.4, color=BLUE, label="of the dwell")
    axes.barh(places + 0.2, kinds["character_share"], 0.4, color="0.75", label="of the characters")
    name_rows(axes, list(kinds["kind"]))
    axes.set_xlabel("share, as a mean over the trials")
    axes.legend(loc="lower right")


def _draw_differences(tests: pd.DataFrame, figure: Figure) -> None:
    axes, names = figure.subplots(), list(tests["measure"].unique())
    pairs = list(tests.groupby(["first", "second"], sort=False))[:_MOST_PAIRS_DRAWN]
    for at, (((first, second), rows), colour, marker) in enumerate(zip(pairs, COLOURS, cycle(MARKERS))):
        places = rows["measure"].map(names.index) + (at - (len(pairs) - 1) / 2) * 0.7 / len(pairs)
        axes.hlines(places, rows["effect_size_low"], rows["effect_size_high"], colour, linewidth=1.2)
        faces = np.where(rows["differs"], colour, "white")
        axes.scatter(rows["effect_size"], places, 24, faces, marker=marker, edgecolors=colour, zorder=3)
        axes.plot([], [], marker, color=colour, label=f" {second[:30]} minus {first[:30]}")
    axes.axvline(0, color="0.4", linewidth=0.8, zorder=0)
    reach = 1 + 1.5 * tests["effect_size"].abs().max()
    axes.set_xlim(*np.clip(axes.get_xlim(), -reach, reach))
    name_rows(axes, list(map(_words, names)))
    axes.set_xlabel("effect size, with 95% interval (filled: differs after correction)")
    figure.legend(loc="outside upper center", ncols=2)
