"""Ids that match nothing, or that may be two spellings of one."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

import pandas as pd

from gazeload.study.config import CONFIG_FILE, StudyConfig
from gazeload_base.errors import InputError
from gazeload_base.findings import Finding
from gazeload_base.wording import some
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.core.trial_runs import run_starts

_ID_COLUMNS = (*TRIAL_KEYS, "file")


def ids_in(table: pd.DataFrame, column: str) -> set[str]:
    return set(table[column].iloc[run_starts(table[column])].dropna()) if column in table else set()


def lookalike_findings(table: pd.DataFrame, config: StudyConfig | None) -> Iterator[Finding]:
    """One person under two ids would be in training and in the test. A bare table has no `config`."""
    for column in () if config and config.distinct_ids else TRIAL_KEYS:
        if twins := lookalikes(ids_in(table, column)):
            settled = f"add this line at the top of {CONFIG_FILE}:" if config else "name them less alike."
            yield Finding(
                "error",
                "ids",
                f"These {column}s differ only in their spelling: {twins}.",
                f"If they are one, spell it one way. If they are different {column}s, {settled}",
                toml="distinct_ids = true" if config else "",
            )
    if twins := lookalikes(ids_in(table, "file")):
        message = f"These count as different files: {twins}."
        yield Finding("warning", "ids", message, "If they are one, spell it one way.")


def orphan_findings(tables: Mapping[str, pd.DataFrame], distinct_ids: bool = False) -> Iterator[Finding]:
    """An id that matches nothing would silently drop its labels, or turn them negative."""
    fixations = tables["fixations"]
    for column in _ID_COLUMNS:
        known = ids_in(fixations, column)
        for table in tables.values() if known else ():
            if table is not fixations and (orphans := reject_respelled(table, column, known, distinct_ids)):
                message = f"{table.attrs['name']}: no fixations have the {column} {some(orphans)}; not used."
                yield Finding("warning", "orphans", message, "Check the ids' spelling, or remove the rows.")


def selection_findings(table: pd.DataFrame, config: StudyConfig) -> Iterator[Finding]:
    """Of the exclusions and offsets that match no row, one that nearly does is surely meant to."""
    trials, idle = table[TRIAL_KEYS].drop_duplicates(), dict[str, list[str]]()
    known = {column: {_loosely(name): name for name in trials[column].unique()} for column in TRIAL_KEYS}
    entries = {
        "an exclusion": config.exclude,
        "an offset": config.offset,
        "`uncorrected`": config.uncorrected,
    }
    for what, selections in entries.items():
        for one in (one for one in selections if not one.matches(trials).any()):
            meant = {column: known[column].get(_loosely(name)) for column, name in one.ids.items()}
            if (nearly := one.model_copy(update=meant)).ids.keys() == meant.keys() and (
                nearly.matches(trials).any()
            ):
                message = f"{CONFIG_FILE} has {what} for {one.who}, but the data have {nearly.who}."
                yield Finding("error", "ids", message, "Spell it as the data do, or remove it.")
            else:
                idle.setdefault(what, []).append(one.who)
    for what, names in idle.items():
        message = f"{CONFIG_FILE} has {what} for {some(names)}, but no row has that id."
        yield Finding("warning", "ids", message, "Check its spelling.")


def reject_respelled(
    table: pd.DataFrame, column: str, known: set[str], distinct_ids: bool = False
) -> list[str]:
    """Return the ids that have no fixations, unless one of them may be a known id in another spelling.

    With `distinct_ids`, the user has said that ids which look alike are different ones.
    """
    alike = {} if distinct_ids else {_loosely(name): name for name in known}
    orphans = sorted(ids_in(table, column) - known)
    for orphan in orphans:
        if _loosely(orphan) in alike:
            raise InputError(
                f"{table.attrs['name']}, row {(table[column] == orphan).idxmax()}: the {column} "
                f"'{orphan}' has no fixations, but '{alike[_loosely(orphan)]}' has. Spell the id the "
                f"same way in every table. If they are two, write `distinct_ids = true` into {CONFIG_FILE}."
            )
    return orphans


def lookalikes(names: Iterable[str]) -> str:
    """The names that differ from another only in letter case, or in how a character is encoded."""
    folded = {name: unicodedata.normalize("NFKC", name).casefold() for name in sorted(names)}
    counts = Counter(folded.values())
    return some(name for name, form in folded.items() if counts[form] > 1)


def _loosely(name: str) -> str:
    """What is left of an id after a spreadsheet has read it as a number, or a person has retyped it."""
    try:
        return repr(float(name.replace(",", ".")))
    except ValueError:
        return name.casefold()
