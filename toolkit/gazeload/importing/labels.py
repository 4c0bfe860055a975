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
from gazeload.study.schema import SCHEMAS, has_whole_participants, typed_table
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import handle_findings
from gazeload_base.wording import some
from gazeload_features.core.levels import TRIAL_KEYS

LABEL_TABLES = ("trials", "participants", "highlights", "tasks", "fragments", "areas")

_SUMMARY = r"(?i)(grand )?(totals?|sum|mean|average|median|sd|count)\W*"
_DURATION = r"\d+:[0-5]\d:[0-5]\d(\.\d+)?"


@dataclass(frozen=True)
class Labels:
    """The user's tables by their kind, and the code files that a table of tasks names as `sources`."""

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    sources: dict[str, Path] = field(default_factory=dict)

    def for_tasks(self, tasks: Collection[str], options: Trials) -> "Labels":
        """Name the tasks as the recordings do, and drop the rows of those that the user skips."""
        tables = {}
        for kind, table in self.tables.items():
            tables[kind] = _match_tasks(kind, table, tasks, options) if "task" in table else table
        if "tasks" in tables:
            listed_tasks = tables["tasks"]["task"]
            unrecorded = listed_tasks[~listed_tasks.isin(tasks)]
            if len(unrecorded):
                note("dropped", f"Rows of tasks that nobody was recorded on: {some(unrecorded)}.")
        return Labels(tables, self.sources)


def read_labels(files: list[ExportFile], stray: Collection[ExportFile] = ()) -> Labels:
    """Read the user's tables. A `stray` log, which nobody named, is skipped if it is no such table."""
    labels = Labels()
    for file in files:
        raw = _drop_non_data_rows(_open(file), file)
        kind = _kind_of(raw)
        try:
            table = _typed_table(kind, raw, file)
        except InputError as error:
            if file not in stray or kind not in ("trials", "participants"):
                raise
            file.note("dropped", f"It is no table of labels. {error}")
            continue
        if kind == "highlights":
            handle_findings(doubtful_columns(table))
        _note_unused_columns(kind, raw, table, file)
        if kind == "tasks" and "source" in table:
            paths = table.set_index("task")["source"].dropna().str.replace("\\", "/")
            labels.sources.update({task: file.path.parent / path for task, path in paths.items()})
        file.note("read", f"{len(table):,} rows of {kind}.")
        labels.tables[kind] = _combine(kind, labels.tables.get(kind), table)
    return labels


def label_aliases(options: Reading) -> dict[str, str]:
    """Map our names to the label tables'. These name the keys as the exports do, unless the user says not."""
    aliases = {ours: theirs for ours, theirs in options.columns.items() if ours in TRIAL_KEYS}
    aliases.update(options.label_columns)
    return aliases


def with_decimal_points(cells: pd.Series) -> pd.Series:
    """Respell the decimal commas of a table with semicolons, which elsewhere may pass for lists."""
    is_decimal = cells.str.fullmatch(r"[-+]?\d+,\d+")
    return cells.mask(is_decimal, cells.str.replace(",", "."))


def move_path_labels(
    participants: pd.DataFrame | None, variables: pd.DataFrame, names: list[str]
) -> tuple[pd.DataFrame | None, pd.DataFrame]:
    """Move those variables from the files' paths that never change for a participant to the participants.

    Returns the table of participants and the remaining variables.
    """
    by_participant = variables.groupby("participant", sort=False)
    constant = [name for name in names if name in variables and by_participant[name].nunique().max() == 1]
    if not constant:
        return participants, variables
    path_labels = by_participant[constant].first().reset_index()
    path_labels.attrs["name"] = "the files' names"
    return _combine("participants", participants, path_labels), variables.drop(columns=constant)


def add_trial_variables(
    trials: pd.DataFrame | None, variables: pd.DataFrame
) -> tuple[pd.DataFrame | None, pd.DataFrame | None]:
    """Join the exports' variables to the user's table of trials.

    Also returns the variables that it can't hold, as they mix numbers and words or have a label's name.
    """
    label_names = set()
    if trials is not None:
        label_names = {normal_name(name) for name in trials if name not in TRIAL_KEYS}
    variables = variables.dropna(axis=1, how="all")
    unusable = [
        name
        for name in variables.columns.difference(TRIAL_KEYS)
        if normal_name(name) in label_names or not _has_one_type(variables, name)
    ]
    other_variables = variables[[*TRIAL_KEYS, *unusable]] if unusable else None
    usable = variables.drop(columns=unusable)
    if usable.shape[1] == len(TRIAL_KEYS):
        return trials, other_variables
    if trials is None:
        usable.attrs["name"] = "the trials"
        return usable, other_variables
    joined = usable.merge(trials, "outer", TRIAL_KEYS, sort=False)
    joined.attrs["name"] = trials.attrs["name"]
    return joined, other_variables


def _open(file: ExportFile) -> RawTable:
    """Parse a table, with our names for the columns of any kind of table."""
    known = set(file.options.label_columns)
    for kind in LABEL_TABLES:
        known.update(SCHEMAS[kind].columns)
    aliases = label_aliases(file.options)
    if file.sheet:
        raw = parse_text(file.content(), file.name, name_lookup(known, aliases))
    else:
        raw = read_table(file.path, known, aliases)
    # BIDS and iTrace have this name for it.
    if "participant" not in raw:
        raw.frame = raw.frame.rename(columns={"participant_id": "participant"})
    return raw


def _drop_non_data_rows(raw: RawTable, file: ExportFile) -> RawTable:
    """Drop a survey tool's further header rows above the data, and the totals below them."""
    keys = [raw.text(key) for key in TRIAL_KEYS if key in raw]
    if not keys or raw.frame.empty:
        return raw
    names_nobody = pd.concat([ids.isna() | ids.str.fullmatch(_SUMMARY) for ids in keys], axis=1).all(axis=1)
    # Only an unbroken run of such rows at the end is totals.
    is_total = names_nobody[::-1].cummin()[::-1]
    positions = pd.Series(range(len(raw.frame)), raw.frame.index)
    is_header = positions < _count_header_rows(raw.only(~is_total), keys[0])
    file.drop(raw.frame.index[is_header], "Further rows of the header")
    file.drop(raw.frame.index[is_total], "Rows below the table that name nobody, such as totals")
    data = raw.only(~is_header & ~is_total)

    unnamed = raw.unnamed.reindex(data.frame.index).astype("str").replace(r"^\s*$", None, regex=True)
    filled = list(unnamed.columns[unnamed.notna().any()])
    if filled:
        file.note("dropped", f"Columns without a name, by their position: {some(filled)}.")
    return data


def _count_header_rows(raw: RawTable, ids: pd.Series) -> int:
    """Count the first rows that still belong to the header."""
    # Qualtrics ends its header with a row of JSON.
    for position, (_, cells) in enumerate(raw.frame.head(2).iterrows(), 1):
        if cells.astype("str").str.startswith('{"ImportId"').any():
            return position
    # Other tools have one row of questions, even for the id, and no number in it.
    has_space = ids[raw.frame.index].str.contains(r"\s")
    if len(raw.frame) < 3 or not has_space.iloc[0] or has_space.iloc[1:].any():
        return 0
    is_number = raw.frame.astype("str").apply(lambda cells: cells.str.fullmatch(r"[-+]?[\d.,]+"))
    has_number = is_number.any(axis=1)
    return int(has_number.iloc[1:].any() and not has_number.iloc[0])


def _kind_of(raw: RawTable) -> str:
    """Tell by its columns which of a study's tables this is."""
    has_lines = any(name in raw for name in ("first_line", "last_line", "line"))
    if "area" in raw and has_lines and "participant" not in raw and "fragment" not in raw:
        return "areas"
    if "first_line" in raw:
        return "fragments"
    if "line" in raw:
        return "highlights"
    if has_whole_participants(raw):
        return "participants"
    if "participant" not in raw:
        describes_tasks = any(column in raw for column in SCHEMAS["tasks"].optional)
        if describes_tasks or ("task" in raw and raw.text("task").is_unique):
            return "tasks"
    return "trials"


def _typed_table(kind: str, raw: RawTable, file: ExportFile) -> pd.DataFrame:
    """Type a table, with its labels in a form that reads back from the study as they were meant."""
    schema = SCHEMAS[kind]
    remedy = (
        f"A table of {kind} needs: {', '.join(schema.required)}. "
        f"Name yours with {argument('Reading.label_columns')}."
    )
    raw.require(schema.required, remedy)
    table = typed_table(kind, raw)
    for name in table.columns.difference(schema.columns):
        table[name] = _plain_label(table[name], raw, name, file)
    return table


def _plain_label(cells: pd.Series, raw: RawTable, name: str, file: ExportFile) -> pd.Series:
    """Keep codes as they are written, and turn ticks and durations into numbers."""
    if pd.api.types.is_numeric_dtype(cells):
        texts = raw.text(name)
        return texts.where(cells.notna()) if _are_codes(texts, cells) else cells
    stray_word = _describe_stray_word(raw, name)
    if stray_word:
        file.warn(
            "stray_word",
            f"The column '{name}' mixes numbers and words, so it is kept as text, and commands refuse "
            f"it as numbers. {stray_word} If it is a mistake, correct it or leave the cell empty.",
        )
    known = known_labels(cells).dropna()
    if known.str.casefold().isin(TICKS).all() and len(known) == cells.count():
        file.note("assumed", f"In the column '{name}', a tick is 1 and an empty cell is 0.")
        return cells.notna().astype(float)
    if len(known) and known.str.fullmatch(_DURATION).all():
        file.note("assumed", f"The times in the column '{name}' are given in seconds.")
        return pd.to_timedelta(known).dt.total_seconds()
    if stray_word and raw.separator == ";":
        return with_decimal_points(cells)
    return cells


def _describe_stray_word(raw: RawTable, name: str) -> str:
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


def _note_unused_columns(kind: str, raw: RawTable, table: pd.DataFrame, file: ExportFile) -> None:
    """Name the columns that are not kept, and those of highlights that mark nothing."""
    filled = [name for name in raw.frame if raw.text(name).notna().any()]
    # The study has its own copies of the pictures that were given.
    dropped = [name for name in filled if name not in table or (kind == "tasks" and name == "image")]
    if dropped:
        file.note("dropped", f"Columns that a table of {kind} does not take: {', '.join(dropped)}.")
    extra = [name for name in table if name not in SCHEMAS[kind].columns]
    if extra and kind == "highlights":
        file.note("assumed", f"These columns are kept, but do not change what is marked: {some(extra, 12)}.")


def _match_tasks(kind: str, table: pd.DataFrame, tasks: Collection[str], options: Trials) -> pd.DataFrame:
    """Rename the tasks that a log names by their picture or source file, and drop the skipped ones."""
    names = table["task"]
    stems = names.str.replace(r"^.*[\\/]|\.[A-Za-z]\w{0,4}$", "", regex=True)
    names = names.mask(~names.isin(tasks) & stems.isin(tasks), stems)
    fits_skip_pattern = (names.map(options.skips) | stems.map(options.skips)).astype(bool)
    is_skipped = fits_skip_pattern & ~names.isin(tasks)
    if is_skipped.any():
        note("dropped", f"Rows of {kind} for the tasks that are left out: {is_skipped.sum():,}.")
    return table.assign(task=names)[~is_skipped]


def _has_one_type(table: pd.DataFrame, name: str) -> bool:
    try:
        RawTable.as_named(table[[name]], "").numbers_or_text(name)
    except InputError:
        return False
    return True


def _combine(kind: str, first: pd.DataFrame | None, second: pd.DataFrame) -> pd.DataFrame:
    """Put two tables of one kind together. Where both have a cell of one key, they must agree."""
    if first is None:
        return second
    if kind == "highlights" and (MARKED in first or MARKED in second):
        # In a table without that column, every row is marked.
        first, second = (
            table if MARKED in table else table.assign(**{MARKED: "1"}) for table in (first, second)
        )
    name = f"{first.attrs['name']} and {second.attrs['name']}"
    keys = list(SCHEMAS[kind].unique)
    combined = pd.concat([first, second], ignore_index=True)
    if keys:
        _refuse_conflicts(first, second, keys)
        combined = combined.groupby(keys, as_index=False, sort=False).first()
    else:
        combined = combined.drop_duplicates()
    combined.attrs["name"] = name
    return combined


def _refuse_conflicts(first: pd.DataFrame, second: pd.DataFrame, keys: list[str]) -> None:
    """Refuse two tables that have different values for one key, and show the first such cell."""
    pairs = first[keys].reset_index(names="first_row").merge(second[keys].reset_index(names="second_row"))
    for column in first.columns.intersection(second.columns).drop(keys):
        values = first.loc[pairs["first_row"], column].astype(object).reset_index(drop=True)
        others = second.loc[pairs["second_row"], column].astype(object).reset_index(drop=True)
        conflicts = pairs.index[values.notna() & others.notna() & (values != others)]
        if conflicts.empty:
            continue
        conflict = conflicts[0]
        whose = ", ".join(f"{key} {pairs.loc[conflict, key]}" for key in keys)
        more = f" So do {len(conflicts) - 1:,} more rows." if len(conflicts) > 1 else ""
        raise InputError(
            f"{first.attrs['name']} and {second.attrs['name']} give different values in the column "
            f"'{column}' for {whose}: {values[conflict]} and {others[conflict]}.{more} Correct one of them, "
            "or rename the column if they mean different things."
        )
