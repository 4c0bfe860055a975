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
    "summary",
    "tasks",
    "correlations",
    "agreement",
    "token_kinds",
    "reading_order",
    "area_means",
    "transition_matrix",
    "groups",
    "differences",
)
_MOST_ROWS = 200
_MOST_AREAS = 12
_WORDS_IN_NAMES = {"sd": "SD", "ms": "(ms)"}


def description_tables(description: Mapping[str, pd.DataFrame]) -> dict[str, Table]:
    """Write out each of `TABLES` that has rows. `description` has the attributes of a `Description`."""
    numbers = dict(description)
    numbers["reading_order"] = _reading_order(description["trials"])
    areas = description["areas"]
    numbers["area_means"] = area_means(areas) if len(areas) else areas
    writers = {
        "summary": _summary_cells,
        "groups": _group_cells,
        "differences": _difference_cells,
        "transition_matrix": _matrix_cells,
    }
    tables = {}
    for name in TABLES:
        if len(numbers[name]):
            write_cells = writers.get(name, _plain_cells)
            tables[name] = Table(numbers[name], write_cells(numbers[name]))
    return tables


def comparison_names(tests: pd.DataFrame) -> pd.Series:
    """Say in a few words what each row of the table of differences tests."""
    kind = tests["test"]
    names = kind.case_when(
        [
            (kind == "pair", tests["second"] + " against " + tests["first"]),
            (kind == "trend", "trend from " + tests["first"] + " to " + tests["second"]),
            (kind == "omnibus", "all groups"),
            (kind == "interaction", "interaction"),
        ]
    )
    return tests["factor"] + (": " + names).fillna("")


def _reading_order(trials: pd.DataFrame) -> pd.DataFrame:
    measures = trials.filter(READING_ORDER).select_dtypes("number")
    table = pd.DataFrame({"trials": measures.count(), "mean": measures.mean(), "sd": measures.std()})
    return table.rename_axis("measure").reset_index()


def _plain_cells(table: pd.DataFrame) -> pd.DataFrame:
    table = table.head(_MOST_ROWS)
    cells = pd.DataFrame({name: _column_cells(name, values) for name, values in table.items()})
    return cells.rename(columns=_name_in_words)


def _column_cells(name: str, values: pd.Series) -> pd.Series:
    if pd.api.types.is_float_dtype(values):
        return values.map(_p_value if name.startswith("p_of_") else figure_text)
    if pd.api.types.is_integer_dtype(values):
        return pd.Series([NO_VALUE if pd.isna(count) else f"{count:,}" for count in values], values.index)
    return values.map(title_of) if name in ("measure", "second") else values


def _summary_cells(table: pd.DataFrame) -> pd.DataFrame:
    values = table["value"].map(lambda value: f"{value:,.0f}" if value % 1 == 0 else figure_text(value))
    return pd.DataFrame(
        {"figure": table["figure"].map(_name_in_words), "value": _with_sd(values, table["sd"])}
    )


def _matrix_cells(table: pd.DataFrame) -> pd.DataFrame:
    """Write out the transitions between the areas that were left most often. The first column names them."""
    departures = table.iloc[:, 1:].sum(axis=1).to_numpy()
    busiest = np.sort(np.argsort(-departures, kind="stable")[:_MOST_AREAS])
    counts = table.iloc[busiest, busiest + 1].map("{:,}".format).add_prefix("to ")
    return table.iloc[busiest, :1].join(counts)


def _group_cells(table: pd.DataFrame) -> pd.DataFrame:
    """Set the groups side by side. Each part has rows for their sizes, and then a row for each measure."""
    groups = table["group"]
    if table["factor"].nunique() > 1:
        groups = table["factor"] + ": " + groups
    parts = table["within"].fillna("")

    cells = {}
    sizes = table[["participants", "tasks", "trials"]].groupby([parts, groups], sort=False).max().astype(str)
    for unit, counts in sizes.items():
        for (part, group), count in counts.items():
            cells[part, unit, group] = count
    means = _with_sd(table["mean"].map(figure_text), table["sd"])
    for part, title, group, mean in zip(parts, _measure_titles(table), groups, means, strict=True):
        cells[part, title, group] = mean

    wide = pd.Series(cells).unstack(sort=False).fillna(NO_VALUE)
    part_numbers, _ = pd.factorize(wide.index.get_level_values(0))
    wide = wide.iloc[np.argsort(part_numbers, kind="stable")]
    return wide.rename_axis(["within", "measure"]).reset_index(allow_duplicates=True)


def _difference_cells(tests: pd.DataFrame) -> pd.DataFrame:
    """Write out the tests that are worth showing. A time or a count shows its ratio, and no difference."""
    tests = worth_showing(tests)
    outcome = tests["differs"].map({True: "differs", False: NOT_SHOWN}).where(tests["p"].notna(), "no test")
    return pd.DataFrame(
        {
            "within": tests["within"].fillna(""),
            "measure": _measure_titles(tests),
            "comparison": comparison_names(tests),
            "ratio": _with_interval(tests, "ratio"),
            "difference": _with_interval(tests, "difference").where(tests["added"].isna(), NO_VALUE),
            "effect size": _with_interval(tests, "effect_size"),
            "adjusted p": tests["p_adjusted"].map(_p_value),
            "outcome": outcome,
            "on these tasks alone": tests["these_tasks_p"].map(_p_value),
        }
    )


def _measure_titles(table: pd.DataFrame) -> pd.Series:
    """Give each row its measure's title, with the unit of a time. Measures that share one add their names."""
    units = (" (" + table["unit"] + ")").where(table["unit"].isin(["s", "ms"]), "")
    titles = table["title"] + units
    is_shared = table["measure"].groupby(titles).transform("nunique") > 1
    return titles.mask(is_shared, titles + ", " + table["measure"])


def _with_interval(table: pd.DataFrame, name: str) -> pd.Series:
    value, low, high = (table[column].map(figure_text) for column in (name, f"{name}_low", f"{name}_high"))
    interval = " [" + low + ", " + high + "]"
    return value + interval.where(low != NO_VALUE, "")


def _with_sd(texts: pd.Series, deviations: pd.Series) -> pd.Series:
    return (texts + " ± " + deviations.map(figure_text)).str.removesuffix(f" ± {NO_VALUE}")


def _name_in_words(name: str) -> str:
    return " ".join(_WORDS_IN_NAMES.get(word, word) for word in name.split("_"))


def _p_value(value: float) -> str:
    return NO_VALUE if np.isnan(value) else p_number(value)
