"""A description's tables as people read them, on the page, in the terminal and in a notebook."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from gazeload.analysis.describe.answers import differs_on_these_tasks_only
from gazeload.analysis.describe.measures import title_of
from gazeload.analysis.describe.reading import READING_ORDER
from gazeload.analysis.describe.summaries import area_means
from gazeload.io.display import Table
from gazeload_base.wording import NO_VALUE, NOT_SHOWN, figure_text, p_number
from gazeload_features.core.levels import AREA

TABLES = (
    "summary",
    "tasks",
    "participants",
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
# The leading tests fill one screen, unless the first measure alone has more. So few all lead.
_LEADING_TESTS = 14
_MOST_LEADING_TESTS = 30
_FEW_TESTS = 8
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


def leading_tests(tests: pd.DataFrame, areas: pd.DataFrame) -> pd.DataFrame:
    """Select the tests that a page leads with: those of the first measures, and of areas if those are first.

    No result is looked at for this, so a picture of them does not flatter.
    """
    endings = tuple(f"_in_{area}" for area in areas[AREA].unique()) if len(areas) else ()
    is_of_area = tests["measure"].map(lambda name: name.endswith(endings))
    if is_of_area.iloc[0] and len(tests) > _FEW_TESTS:
        tests = tests[is_of_area]
    ends = tests.groupby("measure", sort=False).size().cumsum()
    measures = [ends.index[0], *ends.index[ends <= _LEADING_TESTS]]
    return tests[tests["measure"].isin(measures)].head(_MOST_LEADING_TESTS)


def names_of_tests(tests: pd.DataFrame) -> tuple[list[str], str]:
    """Name each test by what sets it apart from the others, and say what all of them share."""
    parts = [tests["title"], tests["within"].fillna(""), comparison_names(tests)]
    if tests["factor"].nunique() == 1 and parts[-1].nunique() > 1:
        factor = tests["factor"].iloc[0]
        parts[-1:] = [tests["factor"], parts[-1].str.removeprefix(f"{factor}: ")]
    varies = [part.nunique() > 1 for part in parts]
    varies[0] |= not any(varies)
    own = [part for part, is_varied in zip(parts, varies, strict=True) if is_varied]
    shared = [part.iloc[0] for part, is_varied in zip(parts, varies, strict=True) if not is_varied]
    return [", ".join(filter(None, row)) for row in zip(*own, strict=True)], ", ".join(filter(None, shared))


def leading_table(tests: pd.DataFrame) -> Table:
    """Write out tests in a few columns. One that holds only for these tasks gives its figures for those."""
    cells = _difference_cells(tests)
    is_of_these_tasks = differs_on_these_tasks_only(tests) | (
        tests["p"].isna() & tests["these_tasks_p"].notna()
    )
    is_ratio = tests["added"].notna()
    these_tasks_effect = cells["on these tasks"]
    names, shared = names_of_tests(tests)
    brief = pd.DataFrame({shared or "test": names}, tests.index)
    brief["ratio"] = cells["ratio"].mask(is_of_these_tasks & is_ratio, these_tasks_effect)
    brief["difference"] = cells["difference"].mask(is_of_these_tasks & ~is_ratio, these_tasks_effect)
    brief["adjusted p"] = cells["adjusted p"].mask(is_of_these_tasks, cells["its adjusted p"])
    brief["outcome"] = cells["outcome"]
    return Table(brief, brief)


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
    return values.map(title_of) if name in ("measure", "second") else values.astype("str").fillna(NO_VALUE)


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
    """Write out the tests. A time or a count shows its ratio, and no difference."""
    outcome = pd.Series("no test", tests.index).case_when(
        [
            (tests["differs"], "differs"),
            (differs_on_these_tasks_only(tests), "differs on these tasks"),
            (tests["p"].notna(), NOT_SHOWN),
            (tests["these_tasks_p"].notna(), f"{NOT_SHOWN} on these tasks"),
        ]
    )
    these_tasks = tests.rename(columns={"these_tasks_effect": "these_tasks"})
    return pd.DataFrame(
        {
            "within": tests["within"].fillna(""),
            "measure": _measure_titles(tests),
            "comparison": comparison_names(tests),
            "ratio": _with_interval(tests, "ratio"),
            "difference": _with_interval(tests, "difference").where(tests["added"].isna(), NO_VALUE),
            "effect size": _with_interval(tests, "effect_size"),
            "adjusted p": tests["p_adjusted"].map(_p_value),
            "on these tasks": _with_interval(these_tasks, "these_tasks"),
            "its adjusted p": tests["these_tasks_p"].map(_p_value),
            "outcome": outcome,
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
