"""The user's tables of labels, tasks, fragments and areas, and the trial variables that join them."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from gazeload.importing.import_options import Trials
from gazeload.importing.notes import note
from gazeload.importing.readers.export import ExportFile
from gazeload.importing.readers.reading_options import Reading
from gazeload.io.raw_table import AmbiguousNumberError, RawTable, name_lookup, normal_name
from gazeload.io.table_reading import parse_text, read_table
from gazeload.study.highlights import MARKED, doubtful_columns
from gazeload.study.label_values import TICKS, known_labels, label_column
from gazeload.study.schema import SCHEMAS, has_whole_participants, typed
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import handle_findings
from gazeload_base.wording import some
from gazeload_features.core.levels import TRIAL_KEYS

_SUMMARY = r"(?i)(grand )?(totals?|sum|mean|average|median|sd|count)\W*"
_DURATION = r"\d+:[0-5]\d:[0-5]\d(\.\d+)?"


def only_data_rows(raw: RawTable, file: ExportFile) -> RawTable:
    """Without a survey tool's further header rows above the data, and without totals below them."""
    if not (keys := [raw.text(key) for key in TRIAL_KEYS if key in raw]) or raw.frame.empty:
        return raw
    is_keyless = pd.concat([cells.isna() | cells.str.fullmatch(_SUMMARY) for cells in keys], axis=1)
    is_total = is_keyless.all(axis=1)[::-1].cummin()[::-1]
    is_header = pd.Series(range(len(raw.frame)), raw.frame.index) < _header_rows(raw.only(~is_total), keys[0])
    file.drop(raw.frame.index[is_header], "Further rows of the header")
    file.drop(raw.frame.index[is_total], "Rows below the table that name nobody, such as totals")
    kept = raw.only(~is_header & ~is_total)
    unnamed = raw.unnamed.reindex(kept.frame.index).astype("str").replace(r"^\s*$", None, regex=True)
    if places := list(unnamed.columns[unnamed.notna().any()]):
        file.note("dropped", f"Columns without a name, by their position: {some(places)}.")
    return kept


def _header_rows(raw: RawTable, ids: pd.Series) -> int:
    """Qualtrics ends its header with a row of JSON. Other tools have a row of questions, even for the id."""
    for position, (_, cells) in enumerate(raw.frame.head(2).iterrows(), 1):
        if cells.astype("str").str.startswith('{"ImportId"').any():
            return position
    has_space = ids[raw.frame.index].str.contains(r"\s")
    if len(raw.frame) < 3 or not has_space.iloc[0] or has_space.iloc[1:].any():
        return 0
    is_number = raw.frame.astype("str").apply(lambda cells: cells.str.fullmatch(r"[-+]?[\d.,]+"))
    return int(is_number.iloc[1:].any(axis=None) and not is_number.iloc[0].any())


def with_decimal_points(cells: pd.Series) -> pd.Series:
    """Respell the decimal commas of a table with semicolons, which elsewhere may pass for lists."""
    is_decimal = cells.str.fullmatch(r"[-+]?\d+,\d+")
    return cells.mask(is_decimal, cells.str.replace(",", "."))


def with_plain_labels(table: pd.DataFrame, raw: RawTable, names: list[str], file: ExportFile) -> pd.DataFrame:
    """Put these columns in a form that reads back as it was meant, whatever the table's conventions were."""
    columns = {}
    for name in names:
        cells = table[name]
        if pd.api.types.is_numeric_dtype(cells):
            if _are_codes(raw.text(name), cells):
                columns[name] = raw.text(name).where(cells.notna())
            continue
        if cell := stray_word(raw, name):
            file.warn(
                "stray_word",
                f"The column '{name}' mixes numbers and words, so it is kept as text, and commands refuse "
                f"it as numbers. {cell} If it is a mistake, correct it or leave the cell empty.",
            )
            columns[name] = with_decimal_points(cells) if raw.separator == ";" else cells
        known = known_labels(cells).dropna()
        if known.str.casefold().isin(TICKS).all() and len(known) == cells.count():
            columns[name] = cells.notna().astype(float)
            file.note("assumed", f"In the column '{name}', a tick is 1 and an empty cell is 0.")
        elif len(known) and known.str.fullmatch(_DURATION).all():
            columns[name] = pd.to_timedelta(known).dt.total_seconds()
            file.note("assumed", f"The times in the column '{name}' are given in seconds.")
    return table.assign(**columns)


def stray_word(raw: RawTable, name: str) -> str:
    """Name the first cell that is a word among a column's numbers, in a sentence. It is empty if none is."""
    try:
        label_column(raw, name)
    except AmbiguousNumberError:
        raise
    except InputError as error:
        return re.sub(r"(?<= is not a number\.) .*", "", str(error))
    return ""


def _are_codes(texts: pd.Series, numbers: pd.Series) -> bool:
    """Tell whether numbers would lose something of how they are written, as 007 does, or 1.10 beside 1.1."""
    texts = texts[numbers.notna()]
    if not texts.str.fullmatch(r"\d+(\.\d{1,2})?").all():
        return False
    has_twins = texts.str.removesuffix(".0").nunique() > numbers.nunique()
    return has_twins or bool(texts.str.match(r"0\d").any())


LABEL_TABLES = ("trials", "participants", "highlights", "tasks", "fragments", "areas")


@dataclass(frozen=True)
class Labels:
    """The user's tables by their kind, and the code files that a table of tasks names as `sources`."""

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    sources: dict[str, Path] = field(default_factory=dict)

    def for_tasks(self, tasks: Collection[str], options: Trials) -> "Labels":
        """A log often names a task by its picture or its source file, and has the tasks that are left out."""
        tables = dict(self.tables)
        for kind, table in self.tables.items():
            if "task" in table:
                stems = table["task"].str.replace(r"^.*[\\/]|\.[A-Za-z]\w{0,4}$", "", regex=True)
                named = table["task"].mask(~table["task"].isin(tasks) & stems.isin(tasks), stems)
                is_skipped = (named.map(options.skips) | stems.map(options.skips)).astype(bool) & ~named.isin(
                    tasks
                )
                tables[kind] = table.assign(task=named)[~is_skipped]
                if is_skipped.any():
                    note("dropped", f"Rows of {kind} for the tasks that are left out: {is_skipped.sum():,}.")
        if "tasks" in tables and len(
            unread := tables["tasks"].loc[lambda rows: ~rows["task"].isin(tasks), "task"]
        ):
            note("dropped", f"Rows of tasks that nobody was recorded on: {some(unread)}.")
        return Labels(tables, self.sources)


def read_labels(files: list[ExportFile], stray: Collection[ExportFile] = ()) -> Labels:
    """Read the user's tables. A `stray` log, which nobody named, is skipped if it is no such table."""
    labels = Labels()
    for file in files:
        raw = only_data_rows(_opened(file), file)
        kind = _kind_of(raw)
        try:
            remedy = (
                f"A table of {kind} needs: {', '.join(SCHEMAS[kind].required)}. "
                f"Name yours with {argument('Reading.label_columns')}."
            )
            raw.require(SCHEMAS[kind].required, remedy)
            table = typed(kind, raw)
            table = with_plain_labels(table, raw, [*table.columns.difference(SCHEMAS[kind].columns)], file)
        except InputError as error:
            if file not in stray or kind not in ("trials", "participants"):
                raise
            file.note("dropped", f"It is no table of labels. {error}")
            continue
        handle_findings(doubtful_columns(table) if kind == "highlights" else ())
        _tell_of_unused_columns(kind, raw, table, file)
        if "source" in table and kind == "tasks":
            paths = table.set_index("task")["source"].dropna().str.replace("\\", "/")
            labels.sources.update({task: file.path.parent / path for task, path in paths.items()})
        file.note("read", f"{len(table):,} rows of {kind}.")
        labels.tables[kind] = _combined(kind, labels.tables.get(kind), table)
    return labels


def _tell_of_unused_columns(kind: str, raw: RawTable, table: pd.DataFrame, file: ExportFile) -> None:
    filled = [name for name in raw.frame if raw.text(name).notna().any()]
    # The study has its own copies of the pictures that were given.
    if dropped := [name for name in filled if name not in table or (kind, name) == ("tasks", "image")]:
        file.note("dropped", f"Columns that a table of {kind} does not take: {', '.join(dropped)}.")
    if kind == "highlights" and (idle := [name for name in table if name not in SCHEMAS[kind].columns]):
        file.note("assumed", f"These columns are kept, but do not change what is marked: {some(idle, 12)}.")


def label_aliases(options: Reading) -> dict[str, str]:
    """Label tables name participants and tasks as the exports do, unless the user says otherwise."""
    return {ours: theirs for ours, theirs in options.columns.items() if ours in TRIAL_KEYS} | dict(
        options.label_columns
    )


def _opened(file: ExportFile) -> RawTable:
    known, aliases = (
        {*file.options.label_columns, *(column for kind in LABEL_TABLES for column in SCHEMAS[kind].columns)},
        label_aliases(file.options),
    )
    raw = (
        parse_text(file.sheet[1], file.name, name_lookup(known, aliases))
        if file.sheet
        else read_table(file.path, known, aliases)
    )
    # BIDS and iTrace have this name for it.
    if "participant" not in raw:
        raw.frame = raw.frame.rename(columns={"participant_id": "participant"})
    return raw


def _kind_of(raw: RawTable) -> str:
    """A table's columns tell which of a study's tables it is."""
    marks = {
        "areas": "area" in raw and "participant" not in raw and "fragment" not in raw and _has_lines(raw),
        "fragments": "first_line" in raw,
        "highlights": "line" in raw,
        "participants": has_whole_participants(raw),
        "tasks": "participant" not in raw
        and (any(column in raw for column in SCHEMAS["tasks"].optional) or _has_each_task_once(raw)),
    }
    return next((kind for kind, is_marked in marks.items() if is_marked), "trials")


def _has_lines(raw: RawTable) -> bool:
    return any(name in raw for name in ("first_line", "last_line", "line"))


def _has_each_task_once(raw: RawTable) -> bool:
    return "task" in raw and raw.text("task").is_unique


def with_path_labels(
    sheet: pd.DataFrame | None, variables: pd.DataFrame, names: list[str]
) -> tuple[pd.DataFrame | None, pd.DataFrame]:
    """The participants' labels with those from the files' names that never change for one, and the rest."""
    by_participant = variables.groupby("participant", sort=False)
    if not (
        own := [name for name in names if name in variables and by_participant[name].nunique().max() == 1]
    ):
        return sheet, variables
    named = by_participant[own].first().reset_index()
    named.attrs["name"] = "the files' names"
    return _combined("participants", sheet, named), variables.drop(columns=own)


def with_trial_variables(
    labelled: pd.DataFrame | None, variables: pd.DataFrame
) -> tuple[pd.DataFrame | None, pd.DataFrame | None]:
    """The table of trials, and the variables that it can't hold: those that mix numbers and words."""
    given = {normal_name(name) for name in ([] if labelled is None else labelled) if name not in TRIAL_KEYS}
    variables = variables.dropna(axis=1, how="all")
    unusable = [
        name
        for name in variables.columns.difference(TRIAL_KEYS)
        if normal_name(name) in given or not _is_typed(variables[[name]])
    ]
    others = variables[[*TRIAL_KEYS, *unusable]] if unusable else None
    usable = variables.drop(columns=unusable)
    if usable.shape[1] == len(TRIAL_KEYS):
        return labelled, others
    trials = usable if labelled is None else usable.merge(labelled, "outer", TRIAL_KEYS, sort=False)
    trials.attrs["name"] = "the trials" if labelled is None else labelled.attrs["name"]
    return trials, others


def _is_typed(column: pd.DataFrame) -> bool:
    try:
        RawTable.as_named(column, "").numbers_or_text(column.columns[0])
    except InputError:
        return False
    return True


def _combined(kind: str, before: pd.DataFrame | None, table: pd.DataFrame) -> pd.DataFrame:
    if before is None:
        return table
    if kind == "highlights" and (MARKED in before) != (MARKED in table):
        before, table = (one if MARKED in one else one.assign(**{MARKED: "1"}) for one in (before, table))
    name, keys = f"{before.attrs['name']} and {table.attrs['name']}", list(SCHEMAS[kind].unique)
    both = pd.concat([before, table], ignore_index=True)
    if not keys:
        both = both.drop_duplicates()
    else:
        if (both.groupby(keys).nunique() > 1).any(axis=None):
            raise InputError(
                f"{name} give different values for one {' and '.join(keys)}. Correct one of them."
            )
        both = both.groupby(keys, as_index=False, sort=False).first()
    both.attrs["name"] = name
    return both
