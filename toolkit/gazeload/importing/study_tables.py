"""The tables of the study, from its gaze, its layout and its labels."""

import pandas as pd

from gazeload.importing.overwriting.earlier_study import OTHER_VARIABLES
from gazeload.importing.labels.label_files import Labels, with_path_labels, with_trial_variables
from gazeload.importing.notes import note
from gazeload.importing.stimuli.layout import Layout
from gazeload.importing.stimuli.shown import Shown
from gazeload.study.schema import SCHEMAS
from gazeload.study.trial_order import ORDER_TABLE, order_of
from gazeload_base.listing import some
from gazeload_features.core.levels import TRIAL_KEYS


def study_tables(
    layout: Layout, labels: Labels, from_paths: list[str], earlier_tasks: pd.DataFrame | None
) -> dict[str, pd.DataFrame]:
    """`from_paths` are the trial variables that the files' names gave."""
    gaze, given = layout.gaze, labels.tables
    participants, variables = with_path_labels(given.get("participants"), gaze.variables, from_paths)
    trials, others = with_trial_variables(given.get("trials"), variables)
    if others is not None:
        note(
            "assumed",
            "Variables that mix words and numbers, or have a label's name, are in "
            f"{OTHER_VARIABLES}.csv: {some(others.columns.difference(TRIAL_KEYS))}.",
        )
    tables = {
        "fixations": _in_schema("fixations", gaze.fixations),
        "samples": gaze.samples,
        "trials": trials,
        "participants": participants,
        ORDER_TABLE: order_of(gaze.spans),
        "highlights": given.get("highlights"),
        "tasks": _tasks(gaze.stimuli, layout.shown, given.get("tasks"), earlier_tasks),
        "fragments": _for_repeats(given.get("fragments"), gaze.stimuli),
        "areas": _for_repeats(given.get("areas"), gaze.stimuli),
        "boxes": None if layout.boxes is None else _in_schema("boxes", layout.boxes),
        OTHER_VARIABLES: others,
    }
    return {name: table for name, table in tables.items() if table is not None}


def _in_schema(name: str, table: pd.DataFrame) -> pd.DataFrame:
    schema = SCHEMAS[name]
    kept = [*schema.required, *(one for one in schema.optional if one in table and table[one].notna().any())]
    return table[kept]


def _tasks(
    stimuli: dict[str, str], shown: Shown, given: pd.DataFrame | None, earlier: pd.DataFrame | None
) -> pd.DataFrame | None:
    """A repeat is of one family with its first showing, so that they share a fold.

    An `earlier` study's table keeps each of its columns that this import does not bring.
    """
    names = pd.Series(stimuli, dtype="str")
    table = pd.DataFrame({"source": names.map(shown.sources), "image": names.map(shown.images)})
    table = table.dropna(axis=1, how="all")
    for other in (
        given if given is None else given.drop(columns=["source", "image"], errors="ignore"),
        earlier,
    ):
        if other is not None:
            own = other.drop(columns=table.columns, errors="ignore").set_index("task")
            table = table.join(
                own.reindex(names.index).combine_first(own.reindex(names).set_axis(names.index))
            )
    if (is_repeated := names.duplicated(keep=False)).any():
        table["family"] = (
            table.reindex(columns=["family"])["family"].astype("str").fillna(names.where(is_repeated))
        )
    table = table.dropna(how="all").dropna(axis=1, how="all")
    return table.rename_axis("task").reset_index() if len(table) else None


def _for_repeats(ranges: pd.DataFrame | None, stimuli: dict[str, str]) -> pd.DataFrame | None:
    if ranges is None:
        return None
    repeats = [task for task in stimuli if task not in set(ranges["task"])]
    return pd.concat(
        [ranges, *(ranges[ranges["task"] == stimuli[task]].assign(task=task) for task in repeats)]
    )
