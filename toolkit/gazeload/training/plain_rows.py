"""Recognising a table without trials or gaze, and finding which of its rows belong together."""

import re
from collections.abc import Sequence

import pandas as pd

from gazeload.features.given_tables import Columns, typed_beside
from gazeload.features.plain_tables import row_keys, with_few_codes_as_categories
from gazeload.io.raw_table import RawTable, normal_name
from gazeload.study.schema import has_whole_participants
from gazeload.training.input_choice import is_about_gaze, named_features
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import notice
from gazeload_features.core.levels import PARTICIPANT

_PERSON = re.compile(r"(participant|subject|subj|user|patient|person|reader|respondent)_?(id)?|p?id")


def is_plain(raw: RawTable, columns: Columns) -> bool:
    """Tell whether a table has no trials, no whole participants and no gaze."""
    has_trials = "task" in raw or columns.task != Columns().task or bool(columns.keys)
    return not (has_trials or has_whole_participants(raw) or is_about_gaze(list(raw.frame), columns))


def plain_table(raw: RawTable, columns: Columns, labels: Sequence[str]) -> pd.DataFrame:
    """Type the table and give it keys. `labels` names the target, and after it any covariates."""
    if len(labels) > 1:
        raise InputError(f"{raw.name} has no gaze to adjust. Leave out {argument('covariates')}.")
    targets = [name for name in raw.frame if normal_name(name) == normal_name(labels[0])]
    groups = None
    if PARTICIPANT in raw or columns.participant != PARTICIPANT:
        raw.require([PARTICIPANT], f"It is meant to be '{columns.participant}'. Check that name.")
        groups = raw.text(PARTICIPANT)
        raw.reject(
            groups.isna(), PARTICIPANT, "is empty, but it says which rows belong together. Fill it in."
        )
    else:
        _check_independent(raw, [*targets, *named_features(list(raw.frame), columns), *columns.exclude])
    raw = with_few_codes_as_categories(raw, [*targets, PARTICIPANT])
    return typed_beside(row_keys(raw, groups), raw, targets).reset_index(drop=True)


def _check_independent(raw: RawTable, settled_columns: Sequence[str]) -> None:
    """Refuse to split a table by its rows where a column seems to name the people behind several."""
    known = set(map(normal_name, settled_columns))
    for name in raw.frame:
        if _PERSON.fullmatch(normal_name(name)) and normal_name(name) not in known:
            ids = raw.text(name).dropna()
            if not ids.is_unique:
                raise InputError(
                    f"Several rows of {raw.name} have the same '{name}'. To hold those out together, give "
                    f"{argument('Columns.participant', name)}. If they are independent, give "
                    f"{argument('Columns.exclude', [name])}."
                )
    notice(
        "The rows are taken to be independent. If some belong together, name the column that says so with "
        f"{argument('Columns.participant')}."
    )
