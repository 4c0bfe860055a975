"""Which rows a run used and which it left out, for its methods text."""

from typing import Any

import pandas as pd

from gazeload.analysis.treatment import finding_facts
from gazeload.io.raw_table import normal_name
from gazeload.study.label_values import known_labels, without_values
from gazeload.tables.given_tables import Columns
from gazeload.tables.labelled_rows import LabelledRows
from gazeload.tables.target import Target
from gazeload_base.wording import natural, trials_in
from gazeload_features.core.levels import PARTICIPANT, ROW, TRIAL_KEYS, key_columns


def row_facts(rows: LabelledRows, target: Target, columns: Columns) -> dict[str, Any]:
    """Collect the facts that only the labelled rows know, as plain data beside those of `study_facts`."""
    table, level = rows.table, rows.inputs.level
    labelled = table[rows.labels.notna().to_numpy()]
    without_labels = sorted(set(table[PARTICIPANT]) - set(labelled[PARTICIPANT]), key=natural)
    counts = {"unit": level, "all": len(table), "unlabelled": len(table) - len(labelled)}
    if level == PARTICIPANT:
        counts |= {"all": table[PARTICIPANT].nunique(), "unlabelled": len(without_labels)}
    elif level != ROW and table.duplicated(key_columns(level, table.columns)).any():
        # A table with keys of its own has several rows for each unit of its level.
        counts["unit"] = "row"
    counts |= {
        "unlabelled_participants": [] if level == ROW else without_labels,
        "unrecorded": _unrecorded(rows, target),
        "trials": len(trials_in(labelled)),
    }
    return {
        **finding_facts(rows.findings),
        "rows": counts,
        "missing": _missing_codes(rows, target),
        "excluded_columns": list(columns.exclude),
        "has_our_features": rows.made_with is not None,
        "has_derived_fragments": level == "fragment" and _has_derived_fragments(rows, labelled),
    }


def _missing_codes(rows: LabelledRows, target: Target) -> dict[str, list[float]]:
    """List the codes for no answer that were stated for the target and the covariates."""
    codes = {target.name: list(target.missing)}
    if rows.study is not None:
        for name in (target.name, *rows.covariates.named):
            codes[name] = [*codes.get(name, []), *rows.study.config.values_of(name).missing]
    return {name: sorted(set(map(float, values))) for name, values in codes.items() if values}


def _unrecorded(rows: LabelledRows, target: Target) -> int:
    """Count the trials or participants that have a label in the study, and no row of features."""
    study, level = rows.study, rows.inputs.level
    if study is None or level not in ("trial", PARTICIPANT):
        return 0
    sheet, keys = (study.trials, TRIAL_KEYS) if level == "trial" else (study.participants, [PARTICIPANT])
    names = [] if sheet is None else [name for name in sheet if normal_name(name) == normal_name(target.name)]
    if sheet is None or not names:
        return 0
    labels = without_values(known_labels(sheet[names[0]]), target.missing)
    labelled = pd.MultiIndex.from_frame(sheet.loc[labels.notna(), keys])
    return int((~labelled.isin(pd.MultiIndex.from_frame(rows.table[keys]))).sum())


def _has_derived_fragments(rows: LabelledRows, labelled: pd.DataFrame) -> bool:
    if rows.study is None:
        return False
    given = rows.study.fragments
    return given is None or not labelled["task"].isin(given["task"]).all()
