"""Feature tables that are read and not computed: a user's own, or a study's ready-made ones."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from gazeload.io.destination import origin_of
from gazeload.io.quantities import Quantities
from gazeload.io.raw_table import CellError, RawTable
from gazeload.io.table_reading import read_table
from gazeload.study.config import without_excluded
from gazeload.study.folder import Study
from gazeload.study.ids import lookalike_findings, selection_findings
from gazeload.study.label_values import in_one_spelling, sheet_column
from gazeload.study.schema import has_whole_participants, typed_column
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import handle_findings, listening, notice, warn
from gazeload_base.wording import some
from gazeload_features.core.levels import TRIAL_KEYS, key_columns, level_of
from gazeload_features.core.relative import TRIAL_ROWS, relative_names
from gazeload_features.core.settings import FeatureSettings

KEY_COLUMNS = (*TRIAL_KEYS, "family", "onset_ms", "file", "line", "fragment", TRIAL_ROWS)
# The task of every row in a table of whole participants.
ONE_TASK = "all"
# The key under which a table's `attrs`, or a file's origin, record its feature settings.
SETTINGS = "feature_settings"


@dataclass(frozen=True, kw_only=True)
class Columns:
    """How to read a feature table that gazeload did not make.

    Args:
        participant: The table's name for the column of participants. In a table without tasks or gaze, it
            may be any column whose rows are to be held out together.
        task: Its name for the column of tasks.
        family: Its name for the column that says which tasks are variants of one another.
        keys: The columns that tell the rows of one trial apart, where that is not `line` or `fragment`.
        groups: The features of each group, as names or as patterns such as `eda_*`. Other features are
            grouped by the start of their name, up to the first underscore.
        exclude: Columns, or patterns, that are not features. Name any other labels here.
        dwell: The column that holds reading time, which the model has to beat.
    """

    participant: str = "participant"
    task: str = "task"
    family: str = "family"
    keys: Sequence[str] = ()
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    exclude: Sequence[str] = ()
    dwell: str | None = None

    def __post_init__(self) -> None:
        groups = {group: _as_tuple(names) for group, names in self.groups.items()}
        object.__setattr__(self, "keys", _as_tuple(self.keys))
        object.__setattr__(self, "exclude", _as_tuple(self.exclude))
        object.__setattr__(self, "groups", groups)

    @property
    def aliases(self) -> dict[str, str]:
        return {"participant": self.participant, "task": self.task, "family": self.family}


def _as_tuple(names: Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


# Whole tables


def typed_feature_table(
    raw: RawTable, extra_keys: Sequence[str] = (), labels: Sequence[str] = ()
) -> pd.DataFrame:
    """Type a table's keys and columns, and sort its rows by the keys. `labels` are read as a sheet's are."""
    keys = typed_keys(raw, extra_keys)
    table = with_typed_columns(keys, raw, labels)
    return in_key_order(table, list(keys))


def with_typed_columns(keys: pd.DataFrame, raw: RawTable, labels: Sequence[str]) -> pd.DataFrame:
    """Type a table's other columns, and put them beside its keys.

    A column without a `<group>__` may never be used, so it is typed in silence, and a faulty one stays text.
    Whoever uses it reads it again, through `SourceTables`.
    """
    columns = {}
    for name in raw.frame.columns.drop(keys.columns, errors="ignore"):
        if name in labels:
            columns[name] = sheet_column(raw, name)
        elif "__" in name:
            columns[name] = feature_column(raw, name)
        else:
            columns[name] = _lenient_feature_column(raw, name)
    return pd.concat([keys, pd.DataFrame(columns, index=keys.index)], axis=1)


def in_key_order(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Sort the rows by their key, so that the order of a file's rows never changes a result."""
    return table.sort_values(keys, ignore_index=True)


def with_one_task(raw: RawTable) -> RawTable:
    """Turn a table of whole participants into one of trials, in which each did the same task."""
    if has_whole_participants(raw):
        raw.frame = raw.frame.assign(task=ONE_TASK)
    return raw


def require_rows(raw: RawTable) -> None:
    if raw.frame.index.empty:
        raise InputError(f"{raw.name} has a header but no rows. Add them.")


def open_ready_made(study: Study, level: str) -> RawTable:
    return read_table(study.ready_made[level], KEY_COLUMNS, study.config.columns)


def ready_made_rows(table: pd.DataFrame, study: Study) -> pd.DataFrame:
    """Drop the rows that a study excludes from its ready-made table, and check the table's ids."""
    if study.fixations is None:
        # Otherwise the exclusions were checked against the fixations, as the study was read.
        handle_findings(selection_findings(table, study.config))
    table = without_excluded(table, study.config).reset_index(drop=True)
    handle_findings(lookalike_findings(table, study.config))
    return table


# Keys


def typed_keys(raw: RawTable, extra_keys: Sequence[str] = ()) -> pd.DataFrame:
    """Read each row's key and, where the table has one, its task family. No key may be repeated."""
    keys = key_cells(raw, extra_keys)
    raw.reject_duplicates(
        keys, f"Remove one of them, or name the column that tells them apart with {argument('Columns.keys')}."
    )
    return with_families(keys, raw)


def key_cells(raw: RawTable, extra_keys: Sequence[str] = ()) -> pd.DataFrame:
    """Read each row's key. No part of it may be empty, but for the file."""
    raw.require(
        [*TRIAL_KEYS, *extra_keys],
        f"Add it, or name your own with {argument('Columns.participant')}, {argument('Columns.task')} or "
        f"{argument('Columns.keys')}.",
    )
    require_rows(raw)
    names = key_columns(level_of(raw.frame.columns), raw.frame.columns)
    columns = {name: typed_column(raw, name) for name in names}
    for name in extra_keys:
        if name not in columns:
            columns[name] = raw.text(name)

    keys = pd.DataFrame(columns).fillna({"file": ""})
    for name in keys:
        raw.reject(
            keys[name].isna(), name, "is empty, but it is part of the key. Fill it in or remove the row."
        )
    if "line" in keys:
        keys = keys.astype({"line": "int64"})
    return keys


def with_families(keys: pd.DataFrame, raw: RawTable) -> pd.DataFrame:
    """Add each task's family to the keys, where the table names any. A task without one is its own."""
    if "family" not in raw:
        return keys
    stated = raw.text("family")
    keys["family"] = stated.groupby(keys["task"]).transform("first").fillna(keys["task"])
    is_second_family = stated.notna() & (stated != keys["family"])
    raw.reject(is_second_family, "family", "is a second family for its task. Keep one.")
    return keys


# Columns


def feature_column(raw: RawTable, column: str, numeric: bool | None = None) -> pd.Series:
    """Read a column as numbers or as text, as `numeric` says or else as its type and its cells do.

    Durations, dates and numbers with a unit are converted as `Quantities` does. Infinity counts as missing.
    """
    if numeric is False:
        return raw.text(column)
    if numeric is None and raw.has_categories(column):
        return _category_column(raw, column)
    with suppress(CellError):
        return without_infinity(raw, column, raw.numbers(column))
    quantities = Quantities.of(raw, column)
    if quantities.fill_the_column or (numeric and quantities.unit):
        return quantities.to_numbers()
    if numeric or raw.has_mostly_numbers(column):
        # This raises, and names the cell that is no number.
        return raw.numbers(column)
    return _category_column(raw, column)


def without_infinity(raw: RawTable, column: str, cells: pd.Series) -> pd.Series:
    """Empty the infinite cells of a column that was read from this table, and warn of them."""
    is_infinite = cells.isin([np.inf, -np.inf])
    if not is_infinite.any():
        return cells
    rows = some(cells.index[is_infinite])
    warn("infinite", f"{raw.name}, column '{column}': infinite values count as missing, rows {rows}.")
    return cells.mask(is_infinite)


def without_relative(columns: Sequence[str]) -> list[str]:
    """Drop the names that are relative forms of others among these columns."""
    derived = {name for column in columns for name in relative_names(column)}
    return [column for column in columns if column not in derived]


def targets_among(names: list[str]) -> list[str]:
    """List the columns that may be targets, as they are neither keys nor named like features."""
    return [name for name in names if name not in KEY_COLUMNS and "__" not in name]


def _lenient_feature_column(raw: RawTable, column: str) -> pd.Series:
    with listening(quiet=True):
        try:
            return feature_column(raw, column)
        except InputError:
            return raw.text(column)


def _category_column(raw: RawTable, column: str) -> pd.Series:
    """Read a column of text in one spelling, and tell of the values that no model will learn."""
    # This loads scikit-learn, which takes a second.
    from gazeload_pipelines.models.encoding import MOST_CATEGORIES, common_values

    place = f"{raw.name}, column '{column}'"
    written = raw.text(column)
    cells = in_one_spelling(written)
    respelled = written[written.notna() & (written != cells)].drop_duplicates()
    if len(respelled):
        pairs = [f"'{spelling}' as '{cells[row]}'" for row, spelling in respelled.items()]
        notice(f"{place}: these spellings count as one category: {some(pairs)}.")

    is_rare = cells.notna() & ~cells.isin(common_values(cells))
    if is_rare.any() and cells.nunique() > 1:
        warn(
            "categories",
            f"{place} has {cells.nunique():,} different texts. Models learn only the {MOST_CATEGORIES} "
            f"commonest of those that recur, and so can't tell {is_rare.sum():,} of {len(cells):,} rows "
            f"apart: {some(map(repr, cells[is_rare].unique()), 3)}.",
            "Write measurements as numbers, and join rare categories.",
        )
    return cells


# The settings behind a table


def settings_behind(table: object) -> FeatureSettings | None:
    """Find the settings that `extract_features` left on a DataFrame, or `gazeload features` with a file."""
    origin = getattr(table, "attrs", {})
    if isinstance(table, str | PathLike):
        origin = origin_of(Path(table))
    if not origin.get(SETTINGS):
        return None
    return FeatureSettings.model_validate(origin[SETTINGS])


def differing_settings(settings: FeatureSettings, other: FeatureSettings) -> list[str]:
    """List the settings that `other` does not share, each as in `fixation.long_ms=250`."""
    other_values = other.model_dump()
    differences = []
    for section, values in settings.model_dump().items():
        for name, value in values.items():
            # Whether the samples came cleaned is a fact of the recording, and no choice.
            if name == "cleaned" or value == other_values[section][name]:
                continue
            text = f"{value:g}" if isinstance(value, float) else str(value)
            differences.append(f"{section}.{name}={text}")
    return differences
