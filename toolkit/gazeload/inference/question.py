"""Which columns of the labelled rows are tested, and which are adjusted for."""

import pandas as pd

from gazeload.tables.input_choice import CONTEXT_GROUP, COUNT
from gazeload.tables.labelled_rows import LabelledRows
from gazeload_features.core.levels import PARTICIPANT, TRIAL_KEYS, key_columns, measured_level
from gazeload_features.core.relative import Z_SCORE, relative_features
from gazeload_pipelines.data.dataset import NO_GAZE_GROUPS, TIME_GROUP
from gazeload_pipelines.data.identities import FAMILY, PLACE, READER
from gazeload_pipelines.independence.design import Design, Question

_PACE = (COUNT, "fixation__duration__mean")


def question_of(rows: LabelledRows) -> Question:
    """Sort the columns into those that are tested and those that are adjusted for.

    A column that is not gaze is neither: it may follow from the label, and would then hide a true effect.
    """
    table, inputs, labelled = rows.table, rows.inputs, rows.labels.notna()
    groups = {name: group for name, group in inputs.groups.items() if name != inputs.dwell}
    code = [name for name, group in groups.items() if group in NO_GAZE_GROUPS]
    given = [name for name, group in groups.items() if group in (CONTEXT_GROUP, TIME_GROUP)]
    gaze = [name for name in groups if name not in (*code, *given, *inputs.not_gaze)]
    numbers = [name for name in gaze if name not in inputs.text]
    has_parts = bool(table.duplicated(TRIAL_KEYS).any())

    def amount(name: str | None) -> pd.DataFrame:
        if name is None or name not in inputs.groups or name in inputs.text:
            return table[[]]
        return table[[name]].join(relative_features(table, [name])) if has_parts else table[[name]]

    relative = table[[]]
    if has_parts and numbers:
        relative = relative_features(table, numbers, {name + Z_SCORE for name in numbers})
        relative = relative.set_axis(numbers, axis=1)
    parts = {
        "keys": table[[*TRIAL_KEYS, *table.filter([FAMILY]), *_within_trial(rows)]],
        "gaze": table[gaze],
        "relative": relative,
        "time": amount(inputs.dwell),
        "count": amount(COUNT),
        "code": table[code],
        "covariates": pd.concat([rows.covariates.named, table[given]], axis=1),
        "order": rows.covariates.order,
    }
    return Question(
        labels=rows.labels[labelled].to_numpy(dtype=float),
        kind=rows.kind,
        pace=_PACE,
        by_reader=inputs.level == PARTICIPANT,
        **{name: part[labelled].reset_index(drop=True) for name, part in parts.items()},
    )


def adjusted_for(rows: LabelledRows, question: Question, design: Design) -> list[str]:
    """The names of all that the design adjusts for."""
    titles = {
        "time": ["reading time"],
        PLACE: ["task", *_within_trial(rows)],
        FAMILY: ["task family"],
        READER: ["reader"],
        "order": list(question.order),
    }
    names = [title for name in design.adjusted_for for title in titles.get(name, [name])]
    return list(dict.fromkeys([*names, *question.covariates]))


def _within_trial(rows: LabelledRows) -> list[str]:
    keys = [*key_columns(measured_level(rows.inputs.level), rows.table.columns), *rows.inputs.extra_keys]
    return [name for name in dict.fromkeys(keys) if name not in TRIAL_KEYS]
