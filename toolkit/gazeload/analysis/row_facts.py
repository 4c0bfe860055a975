"""Which rows a run used and which it left out, for its methods text."""

from typing import Any

import pandas as pd

from gazeload.analysis.treatment import finding_facts
from gazeload.io.raw_table import normal_name
from gazeload.study.label_values import known_labels, without_values
from gazeload.tables.given_tables import Columns
from gazeload.tables.labelled_rows import LabelledRows
from gazeload.tables.target import Target
from gazeload_base.wording import natural_key, trials_in
from gazeload_features.core.levels import PARTICIPANT, ROW, TRIAL_KEYS, key_columns


def row_facts(rows: LabelledRows, target: Target, columns: Columns) -> dict[str, Any]:
    """Collect the facts that only the labelled rows know, as plain data beside those of `study_facts`."""
    labelled = rows.table[rows.labels.notna().to_numpy()]
    return {
        **finding_facts(rows.findings),
        "rows": _row_counts(rows, labelled, target),
        "missing": _missing_codes(rows, target),
        "excluded_columns": list(columns.exclude),
        "has_our_features": rows.made_with is not None,
        "has_derived_fragments": _has_derived_fragments(rows, labelled),
    }


def _row_counts(rows: LabelledRows, labelled: pd.DataFrame, target: Target) -> dict[str, Any]:
    """Count the units that the table has, those without a label, and the labels without a recording."""
    table = rows.table
    level = rows.inputs.level
    unlabelled_participants = []
    if level != ROW:
        unlabelled_participants = sorted(
            set(table[PARTICIPANT]) - set(labelled[PARTICIPANT]), key=natural_key
        )

    if level == PARTICIPANT:
        total = table[PARTICIPANT].nunique()
        unlabelled = len(unlabelled_participants)
    else:
        total = len(table)
        unlabelled = len(table) - len(labelled)

    return {
        "unit": _counted_unit(table, level),
        "all": total,
        "unlabelled": unlabelled,
        "unlabelled_participants": unlabelled_participants,
        "unrecorded": _count_unrecorded(rows, target),
        "trials": len(trials_in(labelled)),
    }


def _counted_unit(table: pd.DataFrame, level: str) -> str:
    if level in (PARTICIPANT, ROW):
        return level
    # A table with keys of its own has several rows for each unit of its level.
    has_own_keys = table.duplicated(key_columns(level, table.columns)).any()
    return ROW if has_own_keys else level


def _missing_codes(rows: LabelledRows, target: Target) -> dict[str, list[float]]:
    """List the codes for no answer that were stated for the target and the covariates."""
    codes = {target.name: set(target.missing)}
    if rows.study is not None:
        for name in (target.name, *rows.covariates.named):
            codes.setdefault(name, set()).update(rows.study.config.values_of(name).missing)
    return {name: sorted(map(float, values)) for name, values in codes.items() if values}


def _count_unrecorded(rows: LabelledRows, target: Target) -> int:
    """Count the trials or participants that have a label in the study, and no row of features."""
    if rows.study is None:
        return 0
    if rows.inputs.level == "trial":
        sheet = rows.study.trials
        keys = TRIAL_KEYS
    elif rows.inputs.level == PARTICIPANT:
        sheet = rows.study.participants
        keys = [PARTICIPANT]
    else:
        return 0
    if sheet is None:
        return 0

    label_columns = [name for name in sheet if normal_name(name) == normal_name(target.name)]
    if not label_columns:
        return 0
    labels = without_values(known_labels(sheet[label_columns[0]]), target.missing)
    labelled = pd.MultiIndex.from_frame(sheet.loc[labels.notna(), keys])
    recorded = pd.MultiIndex.from_frame(rows.table[keys])
    return int((~labelled.isin(recorded)).sum())


def _has_derived_fragments(rows: LabelledRows, labelled: pd.DataFrame) -> bool:
    """Tell whether gazeload cut any task's code into fragments, as the study lists none for it."""
    if rows.study is None or rows.inputs.level != "fragment":
        return False
    fragments = rows.study.fragments
    return fragments is None or not labelled["task"].isin(fragments["task"]).all()
