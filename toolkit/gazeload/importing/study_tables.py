"""The tables of the study, from its gaze, its layout and its labels."""

import pandas as pd

from gazeload.importing.labels.label_files import Labels, with_path_labels, with_trial_variables
from gazeload.importing.notes import note
from gazeload.importing.stimuli.layout import Layout
from gazeload.importing.stimuli.shown import Shown
from gazeload.io.raw_table import normal_name
from gazeload.study.schema import SCHEMAS
from gazeload.study.trial_order import ORDER_TABLE, order_of
from gazeload_features.core.levels import TRIAL_KEYS

OTHER_VARIABLES = "other_variables"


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
            f"{OTHER_VARIABLES}.csv: {', '.join(others.columns.difference(TRIAL_KEYS))}.",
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
    """Make the table of tasks. A repeat is of one family with its first showing, so that they share a fold.

    An `earlier` study's table keeps each column that this import does not bring, and the paths of the code
    and the screenshots that it does not bring.
    """
    names = pd.Series(stimuli, dtype="str")
    table = pd.DataFrame({"source": names.map(shown.sources), "image": names.map(shown.images)}, dtype="str")
    if given is not None:
        table = table.join(_by_showing(given, names).drop(columns=table.columns, errors="ignore"))
    if earlier is not None:
        kept = _by_showing(earlier, names)
        for column in kept.columns.intersection(["source", "image"]):
            # A path that now holds another task's file is no longer this task's.
            table[column] = table[column].fillna(kept[column].mask(kept[column].isin(table[column])))
        brought = set(map(normal_name, table))
        table = table.join(kept[[name for name in kept if normal_name(name) not in brought]])
    if (is_repeated := names.duplicated(keep=False)).any():
        table["family"] = (
            table.reindex(columns=["family"])["family"].astype("str").fillna(names.where(is_repeated))
        )
    table = table.dropna(how="all").dropna(axis=1, how="all")
    return table.rename_axis("task").reset_index() if len(table) else None


def _by_showing(tasks: pd.DataFrame, stimuli: pd.Series) -> pd.DataFrame:
    """Give each showing of a task its own row's cells, or else those of the task that it repeats."""
    tasks = tasks.set_index("task")
    return tasks.reindex(stimuli.index).combine_first(tasks.reindex(stimuli).set_axis(stimuli.index))


def _for_repeats(ranges: pd.DataFrame | None, stimuli: dict[str, str]) -> pd.DataFrame | None:
    if ranges is None:
        return None
    repeats = [task for task in stimuli if task not in set(ranges["task"])]
    return pd.concat(
        [ranges, *(ranges[ranges["task"] == stimuli[task]].assign(task=task) for task in repeats)]
    )
