"""A study in counts and means: as a whole, by task, by participant and by area."""

import numpy as np
import pandas as pd

from gazeload.describing.label_summary import TrialLabels
from gazeload.describing.trial_figures import COMPLEXITY, FIXATIONS, READING_TIME
from gazeload_base.wording import in_natural_order
from gazeload_features.core.levels import AREA, PARTICIPANT, TRIAL_KEYS


def summary(trials: pd.DataFrame, units: pd.DataFrame, labels: TrialLabels, has_lines: bool) -> pd.DataFrame:
    """What belongs to a person counts once for each, however many trials they have."""
    figures = dict(zip(("participants", "tasks", "families"), units.nunique(), strict=True))
    figures["trials"], spreads = len(trials), {}
    if "all_fixations" in trials:
        figures["all_fixations"] = trials["all_fixations"].sum()
    if has_lines and FIXATIONS in trials:
        figures["fixations_on_code"] = trials[FIXATIONS].sum()
        figures["most_in_a_trial"] = trials[FIXATIONS].max()
    for rows, table in (("trials", labels.of_trials), ("participants", labels.by_person)):
        for name, values in table.items():
            if values.dropna().isin([0, 1]).all():
                figures[f"{rows} where {name}" + " is 1" * (" is " not in name)] = values.sum()
            else:
                figures[f"mean {name}"], spreads[f"mean {name}"] = values.mean(), values.std()
    figures |= {f"different values of {name}": count for name, count in labels.texts.items()}
    return pd.DataFrame(
        [(name, float(value), spreads.get(name, np.nan)) for name, value in figures.items()],
        columns=["figure", "value", "sd"],
    )


def by_task(
    trials: pd.DataFrame, units: pd.DataFrame, labels: TrialLabels, tokens: pd.DataFrame
) -> pd.DataFrame:
    tasks = trials.groupby("task")
    table = tasks.size().to_frame("readers")
    if units["family"].nunique() < len(table):
        table.insert(0, "family", units.groupby("task")["family"].first())
    if len(tokens):
        table["lines"] = tokens[["task", "file", "line"]].drop_duplicates().groupby("task").size()
    table = table.join(tasks[list(trials.filter([COMPLEXITY, "seconds", READING_TIME, FIXATIONS]))].mean())
    if FIXATIONS in trials:
        table["fixations_sd"] = tasks[FIXATIONS].std()
    return _with(table, labels.of_trials.groupby(trials["task"]).mean())


def by_participant(trials: pd.DataFrame, labels: TrialLabels, sheet: pd.DataFrame | None) -> pd.DataFrame:
    """Each one's mean times and labels, and their row of participants.csv."""
    people = trials.groupby(PARTICIPANT)
    table = (
        people.size().to_frame("trials").join(people[list(trials.filter([READING_TIME, FIXATIONS]))].mean())
    )
    own = labels.numbers.groupby(trials[PARTICIPANT]).mean()
    if sheet is not None:
        own = own.join(sheet.set_index(PARTICIPANT).drop(columns=own.columns, errors="ignore"))
    return _with(table, own)


def area_means(areas: pd.DataFrame) -> pd.DataFrame:
    """Each area's means over the trials whose task has it."""
    grouped = areas.drop(columns=TRIAL_KEYS).groupby(AREA)
    seen = (areas[FIXATIONS] > 0).groupby(areas[AREA]).sum()
    return grouped.size().to_frame("trials").assign(seen_in=seen).join(grouped.mean()).reset_index()


def transition_matrix(transitions: pd.DataFrame) -> pd.DataFrame:
    """A row for the area that the eyes leave, and a column for the one that they reach."""
    names = sorted({*transitions["from_area"], *transitions["to_area"]})
    counts = transitions.groupby(["from_area", "to_area"])["transitions"].sum().unstack(fill_value=0)
    square = counts.reindex(index=names, columns=names, fill_value=0).rename_axis(index="from", columns=None)
    return square.reset_index(allow_duplicates=True)


def _with(table: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    both = table.join(labels.rename(columns={name: f"{name} (label)" for name in table}))
    return in_natural_order(both.reset_index(), table.index.name)
