"""Ids that match nothing, or that may be two spellings of one."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

import pandas as pd

from gazeload.study.config import CONFIG_FILE, Selection, StudyConfig
from gazeload_base.errors import InputError
from gazeload_base.findings import Finding
from gazeload_base.wording import some
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.core.trial_runs import run_starts

_ID_COLUMNS = (*TRIAL_KEYS, "file")


def lookalike_findings(table: pd.DataFrame, config: StudyConfig | None) -> Iterator[Finding]:
    """Find the ids that differ only in spelling, by which one person could be in training and in the test.

    A table outside a study has no `config`.
    """
    if config is None or not config.distinct_ids:
        for column in TRIAL_KEYS:
            twins = lookalikes(ids_in(table, column))
            if twins:
                yield _lookalike_error(column, twins, has_config=config is not None)
    twins = lookalikes(ids_in(table, "file"))
    if twins:
        message = f"These count as different files: {twins}."
        yield Finding("warning", "ids", message, "If they are one, spell it one way.")


def orphan_findings(tables: Mapping[str, pd.DataFrame], distinct_ids: bool = False) -> Iterator[Finding]:
    """Find the ids that have no fixations, which would silently drop their labels or turn them negative."""
    fixations = tables["fixations"]
    other_tables = [table for table in tables.values() if table is not fixations]
    for column in _ID_COLUMNS:
        known_ids = ids_in(fixations, column)
        if not known_ids:
            continue
        for table in other_tables:
            orphans = checked_orphans(table, column, known_ids, distinct_ids)
            if orphans:
                message = f"{table.attrs['name']}: no fixations have the {column} {some(orphans)}; not used."
                yield Finding("warning", "orphans", message, "Check the ids' spelling, or remove the rows.")


def checked_orphans(table: pd.DataFrame, column: str, known_ids: set[str], distinct_ids: bool) -> list[str]:
    """List a column's ids that have no fixations. Raise if one may be a known id in another spelling.

    With `distinct_ids`, the user has said that ids which look alike are different ones.
    """
    orphans = sorted(ids_in(table, column) - known_ids)
    if distinct_ids:
        return orphans
    known_spellings = {_loose_spelling(name): name for name in known_ids}
    for orphan in orphans:
        twin = known_spellings.get(_loose_spelling(orphan))
        if twin is not None:
            row_number = (table[column] == orphan).idxmax()
            raise InputError(
                f"{table.attrs['name']}, row {row_number}: the {column} '{orphan}' has no fixations, but "
                f"'{twin}' has. Spell the id the same way in every table. If they are two, write "
                f"`distinct_ids = true` into {CONFIG_FILE}."
            )
    return orphans


def selection_findings(table: pd.DataFrame, config: StudyConfig) -> Iterator[Finding]:
    """Find the entries of study.toml that match no row. One that nearly does is surely meant to."""
    trials = table[TRIAL_KEYS].drop_duplicates()
    selections_by_title = {
        "an exclusion": config.exclude,
        "an offset": config.offset,
        "`uncorrected`": config.uncorrected,
    }
    unmatched: dict[str, list[str]] = {}
    for title, selections in selections_by_title.items():
        for selection in selections:
            if selection.matches(trials).any():
                continue
            respelled = _respelled_selection(selection, trials)
            if respelled is None:
                unmatched.setdefault(title, []).append(selection.who)
            else:
                message = f"{CONFIG_FILE} has {title} for {selection.who}, but the data have {respelled.who}."
                yield Finding("error", "ids", message, "Spell it as the data do, or remove it.")
    for title, names in unmatched.items():
        message = f"{CONFIG_FILE} has {title} for {some(names)}, but no row has that id."
        yield Finding("warning", "ids", message, "Check its spelling.")


def lookalikes(names: Iterable[str]) -> str:
    """Name the ids that differ from another only in letter case, or in how a character is encoded."""
    folded = {name: unicodedata.normalize("NFKC", name).casefold() for name in sorted(names)}
    counts = Counter(folded.values())
    return some(name for name, form in folded.items() if counts[form] > 1)


def ids_in(table: pd.DataFrame, column: str) -> set[str]:
    """Collect the ids in a column, which the table may lack."""
    if column not in table:
        return set()
    # Samples repeat one id over long runs, so the first row of each run is enough.
    cells = table[column]
    return set(cells.iloc[run_starts(cells)].dropna())


def _lookalike_error(column: str, twins: str, has_config: bool) -> Finding:
    message = f"These {column}s differ only in their spelling: {twins}."
    remedy = f"If they are one, spell it one way. If they are different {column}s,"
    if not has_config:
        return Finding("error", "ids", message, f"{remedy} name them less alike.")
    remedy += f" add this line at the top of {CONFIG_FILE}:"
    return Finding("error", "ids", message, remedy, toml="distinct_ids = true")


def _respelled_selection(selection: Selection, trials: pd.DataFrame) -> Selection | None:
    """Spell a selection's ids as the trials do, if it then matches any."""
    ids = {}
    for column, name in selection.ids.items():
        known_spellings = {_loose_spelling(known): known for known in trials[column].unique()}
        if _loose_spelling(name) not in known_spellings:
            return None
        ids[column] = known_spellings[_loose_spelling(name)]
    respelled = selection.model_copy(update=ids)
    return respelled if respelled.matches(trials).any() else None


def _loose_spelling(name: str) -> str:
    """Reduce an id to what is left after a spreadsheet has read it as a number, or a person retyped it."""
    try:
        return repr(float(name.replace(",", ".")))
    except ValueError:
        return name.casefold()
