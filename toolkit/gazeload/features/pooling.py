"""One row for each participant, from all their trials."""

from collections.abc import Sequence

import pandas as pd

from gazeload.study.label_values import class_key, known_labels
from gazeload_base.arguments import argument
from gazeload_base.errors import InputError
from gazeload_base.notices import some
from gazeload_features.core.levels import PARTICIPANT
from gazeload_pipelines.data.identities import TASK_SEPARATOR


def pooled(trials: pd.DataFrame, features: Sequence[str]) -> pd.DataFrame:
    """Each number's mean and each text's commonest value. `task` names all that the participant read."""
    by_participant = trials.groupby(PARTICIPANT)
    numbers = [name for name in features if pd.api.types.is_numeric_dtype(trials[name])]
    parts = [
        by_participant["task"].agg(lambda tasks: TASK_SEPARATOR.join(sorted(set(tasks)))),
        by_participant[numbers].mean(),
        *(
            by_participant[name].agg(lambda cells: cells.mode().min())
            for name in features
            if name not in numbers
        ),
    ]
    return pd.concat(parts, axis=1)[["task", *features]].copy().reset_index()


def one_label_each(trials: pd.DataFrame, target: str) -> pd.Series:
    """Each participant's label, in the order of `pooled`. All their trials must agree on it."""
    known, readers = known_labels(trials[target]), trials[PARTICIPANT]
    counts = known.map(class_key, na_action="ignore").groupby(readers).nunique()
    if (counts > 1).any():
        raise InputError(
            f"'{target}' differs between the trials of {some(counts.index[counts > 1])}, so it is no label "
            f"of a participant. Correct it, or leave out {argument('level')}."
        )
    # A cell that looks missing stays where there is no other, as the target may name it as a value.
    return (
        known.groupby(readers).first().fillna(trials[target].groupby(readers).first()).reset_index(drop=True)
    )
