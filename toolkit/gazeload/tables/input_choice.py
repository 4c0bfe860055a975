"""Choosing which columns of a training table are features, the group of each, and which of them are gaze.

None of that depends on the labels or the model, so a column is in the same group in every run of a study.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from gazeload.io.raw_table import normal_name, unnumbered_name
from gazeload.tables.given_tables import KEY_COLUMNS, Columns, without_relative
from gazeload.tables.inputs import Inputs
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import notice
from gazeload_base.wording import some
from gazeload_features.core.levels import ROW, TRIAL_KEYS, key_columns, level_of
from gazeload_features.core.registry import MEASURES
from gazeload_features.core.relative import TRIAL_ROWS
from gazeload_pipelines.data.dataset import HISTORY_GROUP, NO_GAZE_GROUPS, TIME_GROUP
from gazeload_pipelines.data.identities import NAME, PLACE, READER, TASK, distinct_units, identities
from gazeload_pipelines.data.schemes import scheme_named
from gazeload_pipelines.search.options import Search

DWELL = "fixation__duration__sum"
COUNT = "fixation__count__sum"
# A table's own counts, and anything else that gaze has to add to, are put into this group.
CONTEXT_GROUP = "context"
# How many unused columns a message names. The user has to find them, so these are many.
NAMED_COLUMNS = 40

_COUNT_FEATURES = (COUNT, "scanpath__coverage__mean")
_ADJUSTED_GROUPS = (*NO_GAZE_GROUPS, CONTEXT_GROUP, TIME_GROUP)
_PLAIN_GROUP = "features"
# A plain name, such as `pupil_mean`, is gaze if it begins with one of these words.
_GAZE_PREFIXES = ("gaze", "fixation", "saccade", "pupil", "scanpath")
# These say gaze only where they name a group. A plain `fix_count` may well count mended bugs.
_GAZE_GROUP_WORDS = (*_GAZE_PREFIXES, "eye", "blink", "fix", "sacc", "scan")
# Above this correlation, one column explains most of another's variance.
_MOST_OF_THE_VARIANCE = np.sqrt(0.5)


def choose_inputs(
    table: pd.DataFrame, target: str | None, columns: Columns, search: Search, scheme: str = "participant"
) -> Inputs:
    """Choose the features of a table, and tell of each column that is left out unasked."""
    level = level_of(table.columns)
    keys = list(dict.fromkeys([*key_columns(level, table.columns), *columns.keys]))
    candidates = _candidate_columns(table, target, keys, columns)
    assigned = _assigned_groups(candidates, columns)
    dwell = _dwell_column(candidates, columns)
    groups = _feature_groups(candidates, assigned, dwell)
    if search.history and HISTORY_GROUP in groups.values():
        raise InputError(
            f"{argument('Search.history')} adds the group '{HISTORY_GROUP}', which the table already has. "
            "Rename that one."
        )
    text = _text_columns(table, groups)
    if dwell in text:
        raise InputError(
            f"The reading time column '{dwell}' holds text. Name a column of numbers with "
            f"{argument('Columns.dwell')}."
        )

    beside_dwell = [name for name in groups if name != dwell]
    counts = [name for name in beside_dwell if name in _COUNT_FEATURES or groups[name] == CONTEXT_GROUP]
    testable = [name for name in beside_dwell if groups[name] not in _ADJUSTED_GROUPS]
    gaze = [name for name in testable if _is_gaze(name, assigned)]
    gaze_sums = [name for name in gaze if name.endswith("__sum") and name not in text]
    amounts_of_reading = [dwell, *_sums_of_reading(table, gaze_sums, dwell)]

    has_numbers = len(text) < len(groups)
    has_several_rows_per_trial = bool(table.duplicated(TRIAL_KEYS).any())
    return Inputs(
        level=level,
        extra_keys=list(columns.keys),
        aliases=columns.aliases,
        groups=groups,
        text=text,
        dwell=dwell,
        relative=search.relative and has_numbers and has_several_rows_per_trial,
        history=search.history,
        # Relative to the rows of a trial, facts about the code would tell which lines were looked at.
        absolute_groups=list(NO_GAZE_GROUPS),
        counts=counts,
        history_of=_units_with_history(table[keys], scheme),
        as_time=[name for name in groups if name in amounts_of_reading and name not in assigned],
        not_gaze=[name for name in testable if name not in gaze],
    )


def plain_inputs(table: pd.DataFrame, target: str | None, columns: Columns) -> Inputs:
    """Choose the features of a table without trials: every column that is not excluded."""
    others = [name for name in table if name not in (*TRIAL_KEYS, target)]
    features = _not_excluded(others, columns)
    if not features:
        raise InputError("The table has no feature columns. Add some.")
    assigned = _assigned_groups(features, columns)
    return Inputs(
        level=ROW,
        extra_keys=[],
        aliases=columns.aliases,
        groups={name: assigned.get(name, _PLAIN_GROUP) for name in features},
        text=_text_columns(table, features),
        dwell=None,
        relative=False,
        history=False,
        not_gaze=features,
    )


def is_about_gaze(names: Sequence[str], columns: Columns) -> bool:
    """Tell whether the names of a table's columns, or what the user says of them, speak of reading."""
    if columns.dwell or any(_is_gaze_group(group) for group in columns.groups):
        return True
    return any(_is_gaze(name, assigned={}) for name in names)


def declared_features(features: Sequence[str], columns: Columns) -> list[str]:
    """List the features that the user has put into a group, or called the reading time."""
    patterns = [pattern for group in columns.groups.values() for pattern in group]
    if columns.dwell:
        patterns.append(columns.dwell)
    return [name for name in features if any(_matches(name, pattern) for pattern in patterns)]


def with_whole_names(columns: Columns, names: Collection[str]) -> Columns:
    """Join the parts of a column's name that the command line has split at its commas."""
    names_with_commas = [normal_name(name) for name in names if "," in name]
    groups = {group: _rejoin(patterns, names_with_commas) for group, patterns in columns.groups.items()}
    return replace(columns, groups=groups)


def _candidate_columns(
    table: pd.DataFrame, target: str | None, keys: Sequence[str], columns: Columns
) -> list[str]:
    """List the columns that may be features: all but the keys, the target and those that are excluded."""
    others = [name for name in table if name not in (*keys, "family", TRIAL_ROWS, target)]
    others = _not_excluded(others, columns)

    reserved = [name for name in others if name in KEY_COLUMNS]
    if reserved:
        notice(
            f"Not used as features, as their names are those of keys: {some(reserved)}. Rename any that is "
            "a feature."
        )
    others = [name for name in others if name not in reserved]

    candidates = without_relative(others)
    relative = [name for name in others if name not in candidates]
    if relative:
        notice(f"Not read, as gazeload derives the forms relative to the trial itself: {some(relative)}.")
    return candidates


def _not_excluded(names: Sequence[str], columns: Columns) -> list[str]:
    excluded = _matching_columns(names, columns.exclude, argument("Columns.exclude"))
    return [name for name in names if name not in excluded]


def _text_columns(table: pd.DataFrame, names: Collection[str]) -> list[str]:
    return [name for name in names if not pd.api.types.is_numeric_dtype(table[name])]


def _assigned_groups(candidates: Sequence[str], columns: Columns) -> dict[str, str]:
    """Map each column that the user has put into a group to that group."""
    assigned: dict[str, str] = {}
    for group, patterns in columns.groups.items():
        for name in _matching_columns(candidates, patterns, f"The group '{group}'"):
            first_group = assigned.setdefault(name, group)
            if first_group != group:
                raise InputError(
                    f"The column '{name}' is in both groups '{first_group}' and '{group}'. Keep it in one."
                )
    return assigned


def _dwell_column(candidates: Sequence[str], columns: Columns) -> str | None:
    if columns.dwell:
        return _matching_columns(candidates, [columns.dwell], argument("Columns.dwell"))[0]
    return DWELL if DWELL in candidates else None


def _feature_groups(
    candidates: Sequence[str], assigned: Mapping[str, str], dwell: str | None
) -> dict[str, str]:
    """Map each feature to its group.

    Where columns are named `<group>__...`, the others may be targets, so they are not features unasked.
    """
    has_named_groups = any("__" in name for name in candidates)
    separator = "__" if has_named_groups else "_"
    groups = {}
    for name in candidates:
        if name in assigned:
            groups[name] = assigned[name]
        elif not has_named_groups or "__" in name or name == dwell:
            prefix = name.strip("_").partition(separator)[0]
            groups[name] = prefix.casefold()
    if not groups:
        raise InputError("The table has no feature columns, only keys and the target. Add some.")

    unused = [name for name in candidates if name not in groups]
    if unused:
        notice(
            f"Not used as features, as their names lack a `<group>__`: {some(unused, NAMED_COLUMNS)}. "
            f"Add any with {argument('Columns.groups')}."
        )
    return groups


def _sums_of_reading(table: pd.DataFrame, sums: list[str], dwell: str | None) -> list[str]:
    """List the sums that mostly follow the number of fixations, or else reading time, by Spearman's rho.

    Any other sum, such as that of a pupil less its baseline, tells of its own measure.
    """
    amount = COUNT if COUNT in sums else dwell
    if amount is None or not sums:
        return []
    with np.errstate(all="ignore"):
        correlations = table[sums].rank().corrwith(table[amount].rank())
    return [name for name in sums if name == amount or correlations[name] > _MOST_OF_THE_VARIANCE]


def _is_gaze(name: str, assigned: Mapping[str, str]) -> bool:
    """Tell whether a column's name, or the group that the user has put it into, says that it is gaze."""
    if name in assigned and _is_gaze_group(assigned[name]):
        return True
    if "__" in name:
        return _is_gaze_group(name.strip("_").partition("__")[0])
    return _first_word(name) in _GAZE_PREFIXES


def _is_gaze_group(group: str) -> bool:
    registered = {measure.group for measure in MEASURES.values()} - set(_ADJUSTED_GROUPS)
    return normal_name(group) in registered or _first_word(group) in _GAZE_GROUP_WORDS


def _first_word(name: str) -> str:
    """Take the first word of a name, in lower case and in the singular."""
    words = re.split(r"[\W_]", normal_name(name).strip("_"))
    return words[0].removesuffix("s")


def _units_with_history(keys: pd.DataFrame, scheme: str) -> list[str]:
    """List the units whose earlier labels a model may recall. The place in the code is always one."""
    units = [PLACE, NAME, TASK]
    # A new study's "P01" is somebody else, so readers count only under a scheme that is for known ones.
    if READER not in scheme_named(scheme).held_out:
        units.append(READER)
    distinct = distinct_units(identities(keys)[units])
    return list(dict.fromkeys([PLACE, *distinct]))


def _matching_columns(names: Sequence[str], patterns: Sequence[str], option: str) -> list[str]:
    """List the columns that the patterns of an `option` match. Each pattern has to match some."""
    matching = []
    for pattern in patterns:
        matches = [name for name in names if _matches(name, pattern)]
        if not matches:
            raise InputError(
                f"{option} names '{pattern}', which matches no feature column. They are: {some(names, 12)}."
            )
        matching += matches
    return matching


def _matches(name: str, pattern: str) -> bool:
    """Tell whether a pattern is a column's name, or the name that it repeats, or fits it by wildcards."""
    pattern = normal_name(pattern)
    if pattern in (normal_name(name), normal_name(unnumbered_name(name))):
        return True
    return fnmatchcase(normal_name(name), pattern)


def _rejoin(parts: Sequence[str], names: Collection[str]) -> list[str]:
    """Join each longest run of parts that spells one of these names, which have commas."""
    if not parts:
        return []
    for length in range(len(parts), 1, -1):
        joined = ",".join(parts[:length])
        pattern = normal_name(joined)
        # Only the last part may hold a wildcard, or "a*,b*" would be one pattern.
        is_one_pattern = "*" not in joined.rpartition(",")[0]
        fits_a_name = is_one_pattern and any(fnmatchcase(name, pattern) for name in names)
        if pattern in names or fits_a_name:
            return [joined, *_rejoin(parts[length:], names)]
    return [parts[0], *_rejoin(parts[1:], names)]
