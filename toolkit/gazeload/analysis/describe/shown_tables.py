"""A description's tables as people read them, on the page, in the terminal and in a notebook."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from gazeload.analysis.describe.answers import worth_showing
from gazeload.analysis.describe.measures import title_of
from gazeload.analysis.describe.reading import READING_ORDER
from gazeload.analysis.describe.summaries import area_means
from gazeload.io.display import Table
from gazeload_base.wording import NO_VALUE, NOT_SHOWN, figure_text, p_number

TABLES = (
    *("summary", "tasks", "correlations", "agreement", "token_kinds", "reading_order"),
    *("area_means", "transition_matrix", "groups", "differences"),
)
_MOST_ROWS, _MOST_AREAS = 200, 12


def description_tables(found: Mapping[str, pd.DataFrame]) -> dict[str, Table]:
    order = found["trials"].filter(READING_ORDER).select_dtypes("number")
    by_measure = pd.DataFrame({"trials": order.count(), "mean": order.mean(), "sd": order.std()})
    numbers = {
        **found,
        "reading_order": by_measure.rename_axis("measure").reset_index(),
        "area_means": area_means(found["areas"]) if len(found["areas"]) else found["areas"],
    }
    cells = {
        "summary": _summary,
        "groups": _groups,
        "differences": _differences,
        "transition_matrix": _matrix,
    }
    return {
        name: Table(table, cells.get(name, _cells)(table)) for name in TABLES if len(table := numbers[name])
    }


def comparison_names(tests: pd.DataFrame) -> pd.Series:
    """What each row of the table of differences tests, in a few words."""
    kinds = {
        "pair": tests["second"] + " against " + tests["first"],
        "trend": "trend from " + tests["first"] + " to " + tests["second"],
        "omnibus": "all groups",
        "interaction": "interaction",
    }
    names = tests["test"].case_when([(tests["test"] == kind, name) for kind, name in kinds.items()])
    return tests["factor"] + (": " + names).fillna("")


def _words(name: str) -> str:
    return " ".join({"sd": "SD", "ms": "(ms)"}.get(word, word) for word in name.split("_"))


def _p_value(value: float) -> str:
    return NO_VALUE if np.isnan(value) else p_number(value)


def _cells(table: pd.DataFrame) -> pd.DataFrame:
    table = table.head(_MOST_ROWS)

    def text(name: str) -> pd.Series:
        cells = table[name]
        if pd.api.types.is_float_dtype(cells):
            return cells.map(_p_value if name.startswith("p_of_") else figure_text)
        if pd.api.types.is_integer_dtype(cells):
            return pd.Series([NO_VALUE if pd.isna(one) else f"{one:,}" for one in cells], cells.index)
        return cells.map(title_of) if name in ("measure", "second") else cells

    return pd.DataFrame({name: text(name) for name in table}).rename(columns=_words)


def _matrix(table: pd.DataFrame) -> pd.DataFrame:
    """Of many areas, those that were left most often."""
    busiest = np.sort(np.argsort(-table.iloc[:, 1:].sum(axis=1).to_numpy(), kind="stable")[:_MOST_AREAS])
    counts = table.iloc[busiest, busiest + 1].map("{:,}".format).add_prefix("to ")
    return table.iloc[busiest, :1].join(counts)


def _with_spread(values: pd.Series, spreads: pd.Series) -> pd.Series:
    return (values + " ± " + spreads.map(figure_text)).str.removesuffix(f" ± {NO_VALUE}")


def _summary(table: pd.DataFrame) -> pd.DataFrame:
    values = table["value"].map(lambda value: f"{value:,.0f}" if value % 1 == 0 else figure_text(value))
    return pd.DataFrame({"figure": table["figure"].map(_words), "value": _with_spread(values, table["sd"])})


def _groups(table: pd.DataFrame) -> pd.DataFrame:
    """The groups stand side by side, unless there are too many of them."""
    names = table["group"] if table["factor"].nunique() == 1 else table["factor"] + ": " + table["group"]
    parts = table["within"].fillna("")
    texts = _with_spread(table["mean"].map(figure_text), table["sd"])
    sizes = table[["participants", "tasks", "trials"]].groupby([parts, names], sort=False).max().astype(str)
    cells = {(part, size, name): own[size] for size in sizes for (part, name), own in sizes.iterrows()}
    cells |= dict(zip(zip(parts, _titles(table), names, strict=True), texts, strict=True))
    wide = pd.Series(cells).unstack(sort=False).fillna(NO_VALUE)
    wide = wide.iloc[np.argsort(pd.factorize(wide.index.get_level_values(0))[0], kind="stable")]
    return wide.rename_axis(["within", "measure"]).reset_index(allow_duplicates=True)


def _titles(table: pd.DataFrame) -> pd.Series:
    """Two features may have one title, and then their names tell them apart."""
    titles = table["title"] + (" (" + table["unit"] + ")").where(table["unit"].isin(["s", "ms"]), "")
    is_shared = table["measure"].groupby(titles).transform("nunique") > 1
    return titles.mask(is_shared, titles + ", " + table["measure"])


def _differences(table: pd.DataFrame) -> pd.DataFrame:
    table = worth_showing(table)

    def with_ends(name: str) -> pd.Series:
        value, low, high = (table[f"{name}{end}"].map(figure_text) for end in ("", "_low", "_high"))
        return value + (" [" + low + ", " + high + "]").where(low != NO_VALUE, "")

    outcome = table["differs"].map({True: "differs", False: NOT_SHOWN}).where(table["p"].notna(), "no test")
    return pd.DataFrame(
        {
            "within": table["within"].fillna(""),
            "measure": _titles(table),
            "comparison": comparison_names(table),
            "ratio": with_ends("ratio"),
            "difference": with_ends("difference").where(table["added"].isna(), NO_VALUE),
            "effect size": with_ends("effect_size"),
            "adjusted p": table["p_adjusted"].map(_p_value),
            "outcome": outcome,
            "on these tasks alone": table["these_tasks_p"].map(_p_value),
        }
    )
