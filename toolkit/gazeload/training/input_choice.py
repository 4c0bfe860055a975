"""Choosing which columns of a training table are features, and the group of each."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from gazeload.features.given_tables import KEY_COLUMNS, Columns, without_relative
from gazeload.files.raw_table import first_name, normal_name
from gazeload.modelling.inputs import Inputs
from gazeload_base.arguments import argument
from gazeload_base.errors import InputError
from gazeload_base.listing import some
from gazeload_base.policy import notice
from gazeload_features.core.levels import TRIAL_KEYS, level_of
from gazeload_pipelines.data.dataset import CODE_GROUP, HISTORY_GROUP, NO_GAZE_GROUPS
from gazeload_pipelines.data.identities import NAME, PLACE, READER, TASK, distinct_units, identities
from gazeload_pipelines.data.schemes import scheme_named
from gazeload_pipelines.families.undersampled import PAPER
from gazeload_pipelines.search.options import Search

DWELL = "fixation__duration__sum"
COUNT = "fixation__count__sum"
_COUNTS = (COUNT, "scanpath__coverage__mean")
# A table's own counts, and anything else that gaze has to add to, are put into this group.
CONTEXT_GROUP = "context"


def choose_inputs(
    table: pd.DataFrame, target: str | None, columns: Columns, search: Search, scheme: str = "participant"
) -> Inputs:
    """Where columns are named `<group>__...`, the others may be targets, so they are not features unasked."""
    others = [name for name in table if name not in (*KEY_COLUMNS, *columns.keys, target)]
    excluded = _matching(others, columns.exclude, argument("Columns.exclude"))
    others = without_relative([name for name in others if name not in excluded])
    mapped: dict[str, str] = {}
    for group, patterns in columns.groups.items():
        for name in _matching(others, patterns, f"The group '{group}'"):
            if mapped.setdefault(name, group) != group:
                raise InputError(
                    f"The column '{name}' is in both groups '{mapped[name]}' and '{group}'. Keep it in one."
                )
    dwell = (
        _matching(others, [columns.dwell], argument("Columns.dwell"))[0]
        if columns.dwell
        else DWELL
        if DWELL in others
        else None
    )
    separator = "__" if any("__" in name for name in others) else "_"
    groups = {
        name: mapped.get(name) or name.strip("_").partition(separator)[0].casefold()
        for name in others
        if name in mapped or name == dwell or separator == "_" or "__" in name
    }
    if not groups:
        raise InputError("The table has no feature columns, only keys and the target. Add some.")
    if HISTORY_GROUP in groups.values() and search.history:
        raise InputError(
            f"{argument('Search.history')} adds the group '{HISTORY_GROUP}', which the table already has. "
            "Rename that one."
        )
    if unused := [name for name in others if name not in groups]:
        notice(
            f"Not used as features, as their names lack a `<group>__`: {some(unused)}. Add any with "
            f"{argument('Columns.groups')}."
        )
    text = [name for name in groups if not pd.api.types.is_numeric_dtype(table[name])]
    if dwell in text:
        raise InputError(
            f"The reading time column '{dwell}' holds text. Name a column of numbers with "
            f"{argument('Columns.dwell')}."
        )
    relative = search.relative and len(text) < len(groups) and bool(table.duplicated(TRIAL_KEYS).any())
    level = level_of(table.columns)
    inputs = Inputs(level, list(columns.keys), columns.aliases, groups, text, dwell, relative, search.history)
    counts = [name for name in groups if name != dwell and (name in _COUNTS or groups[name] == CONTEXT_GROUP)]
    return replace(
        inputs,
        # Relative to the rows of a trial, facts about the code would tell which lines were looked at.
        absolute_groups=list(NO_GAZE_GROUPS),
        counts=counts,
        history_of=_units_with_history(table[inputs.keys(table)], scheme),
        as_time=[name for name in _time_columns(table, inputs) if name not in mapped]
        if search.models != (PAPER,)
        else (),
    )


def named_features(features: Sequence[str], columns: Columns) -> list[str]:
    """Those that the user has put into a group, or called the reading time."""
    patterns = [*(one for own in columns.groups.values() for one in own), *filter(None, [columns.dwell])]
    return [name for name in features if any(_matches(name, pattern) for pattern in patterns)]


def _matches(name: str, pattern: str) -> bool:
    wanted = normal_name(pattern)
    return wanted in map(normal_name, (name, first_name(name))) or fnmatchcase(normal_name(name), wanted)


def _time_columns(table: pd.DataFrame, inputs: Inputs) -> list[str]:
    """Reading time, the number of fixations, and the sums that owe most of their variance to that number.

    A sum of values around 0, such as a pupil less its baseline, counts nothing and stays in its own group.
    """
    numbers = [name for name in inputs.groups if name not in inputs.text]
    own = [name for name in numbers if name in (inputs.dwell, COUNT)]
    sums = [name for name in numbers if name.endswith("__sum") and inputs.groups[name] != CODE_GROUP]
    if not (own and sums):
        return own
    count = table[COUNT if COUNT in own else own[0]].rank()
    with np.errstate(all="ignore"):
        shares = table[sums].rank().corrwith(count).clip(0) ** 2
    return [name for name in numbers if name in own or shares.get(name, 0) > 0.5]


def _units_with_history(keys: pd.DataFrame, scheme: str) -> list[str]:
    """A new study's "P01" is somebody else, so readers count only under a scheme that is for known ones."""
    units = [PLACE, NAME, TASK, *[READER] * (READER not in scheme_named(scheme).held_out)]
    return list(dict.fromkeys([PLACE, *distinct_units(identities(keys)[units])]))


def _matching(names: Sequence[str], patterns: Sequence[str], option: str) -> list[str]:
    matched = []
    for pattern in patterns:
        if not (found := [name for name in names if _matches(name, pattern)]):
            raise InputError(
                f"{option} names '{pattern}', which matches no feature column. They are: {some(names, 12)}."
            )
        matched += found
    return matched
