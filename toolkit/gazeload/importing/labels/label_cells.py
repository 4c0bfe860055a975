"""Tables of labels as people keep them: rows around the data, tick marks, and times."""

import re

import pandas as pd

from gazeload.importing.readers.export import ExportFile
from gazeload.io.raw_table import AmbiguousNumberError, RawTable
from gazeload.study.label_values import TICKS, known_labels, label_column
from gazeload_base.errors import InputError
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
