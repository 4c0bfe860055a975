"""One row for each participant, from all their trials. It must not give away which tasks those were."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gazeload.study.label_values import class_key, known_labels
from gazeload.tables.given_tables import ONE_TASK
from gazeload_base.arrays import ratio
from gazeload_base.errors import InputError, argument
from gazeload_base.wording import some
from gazeload_features.core.levels import PARTICIPANT
from gazeload_pipelines.data.identities import TASK_SEPARATOR


def pool_trials(
    trials: pd.DataFrame, features: Sequence[str], readers: Collection[str] | None = None
) -> pd.DataFrame:
    """Pool every participant's trials, corrected by the task norms of these `readers` or else of all."""
    return TaskNorms.of(trials, features, readers).pooled(trials, features)


def participant_label_cells(trials: pd.DataFrame, target: str) -> pd.Series:
    """Take each participant's label, in the order of their ids. All their trials must agree on it."""
    participants = trials[PARTICIPANT]
    labels = known_labels(trials[target])
    label_counts = labels.map(class_key, na_action="ignore").groupby(participants).nunique()
    inconsistent = label_counts.index[label_counts > 1]
    if len(inconsistent):
        raise InputError(
            f"'{target}' differs between the trials of {some(inconsistent)}, so it is no label "
            f"of a participant. Correct it, or leave out {argument('level')}."
        )
    # A cell that looks missing stays where there is no other, as the target may name it as a value.
    first_cells = trials[target].groupby(participants).first()
    first_labels = labels.groupby(participants).first()
    return first_labels.fillna(first_cells).reset_index(drop=True)


@dataclass(frozen=True)
class TaskNorms:
    """What is usual on each task, by which a participant's means are made comparable with the others'.

    Without any norms, the means stay as they are. Models store these fields.

    Attributes:
        means: For each numeric feature, its mean on each task.
        overall: For each numeric feature, the mean of those means.
        ratios: The features that are never negative, and are corrected by a factor. The others are shifted.
        fixes: The features that the task all but fixes. They can't be corrected, so they are left empty.
    """

    means: dict[str, dict[str, float]] = field(default_factory=dict)
    overall: dict[str, float] = field(default_factory=dict)
    ratios: Sequence[str] = ()
    fixes: Sequence[str] = ()

    @classmethod
    def of(
        cls, trials: pd.DataFrame, features: Sequence[str], readers: Collection[str] | None = None
    ) -> "TaskNorms":
        """Learn the norms from the trials of these `readers`, or else of all."""
        if readers is not None:
            trials = trials[trials[PARTICIPANT].isin(readers)]
        # One reader alone says nothing of what is usual on a task.
        readers_of_task = trials.groupby("task")[PARTICIPANT].transform("nunique")
        shared_trials = trials[readers_of_task > 1]
        numbers = shared_trials[list(features)].select_dtypes("number")
        task_means = numbers.groupby(shared_trials["task"]).mean().dropna(axis=1, how="all")

        task_sets = trials.groupby(PARTICIPANT)["task"].agg(frozenset)
        fixed_features = []
        if task_sets.nunique() != 1:
            fixed_features = [name for name in features if _is_fixed_by_task(shared_trials, name)]
        return cls(
            means={name: by_task.dropna().to_dict() for name, by_task in task_means.items()},
            overall=task_means.mean().to_dict(),
            ratios=[name for name in task_means if trials[name].min() >= 0],
            fixes=fixed_features,
        )

    def unknown_among(self, tasks: pd.Series) -> list[str]:
        """List the tasks that have no norm though others have. A table of whole participants needs none."""
        known_tasks = {task for by_task in self.means.values() for task in by_task} - {ONE_TASK}
        if not known_tasks:
            return []
        return sorted(set(tasks) - known_tasks - {ONE_TASK})

    def pooled(self, trials: pd.DataFrame, features: Sequence[str]) -> pd.DataFrame:
        """Make a row for each participant, with each number's corrected mean and each text's commonest value.

        The column `task` names all the tasks that the participant read.
        """
        by_participant = trials.groupby(PARTICIPANT)
        numeric = [name for name in features if pd.api.types.is_numeric_dtype(trials[name])]
        tasks = by_participant["task"].agg(_joined_tasks)
        means = self._corrected(trials, by_participant[numeric].mean())
        modes = [by_participant[name].agg(_commonest) for name in features if name not in numeric]
        table = pd.concat([tasks, means, *modes], axis=1)[["task", *features]]

        is_fixed = np.broadcast_to(table.columns.isin(self.fixes), table.shape)
        # The copy joins the columns into one block, to which one more can be added quickly.
        return table.mask(is_fixed).copy().reset_index()

    def _corrected(self, trials: pd.DataFrame, means: pd.DataFrame) -> pd.DataFrame:
        """Correct `means`, of shape (participants, features), for the tasks that each participant read."""
        features = means.columns
        overall = pd.Series(self.overall, dtype=float).reindex(features)
        # What is usual in each trial, wherever the participant has a value: shape (trials, features).
        usual = pd.DataFrame(self.means, dtype=float).reindex(index=trials["task"], columns=features)
        usual = usual.set_axis(trials.index).fillna(overall)
        usual = usual.where(trials[features].notna())
        expected = usual.groupby(trials[PARTICIPANT]).mean().to_numpy()

        # Rounded, so that the means stay exactly as they are where everyone read the same tasks.
        factors = ratio(overall.to_numpy(), expected, 1).round(12)
        shifts = (overall.to_numpy() - expected).round(12)
        is_ratio = features.isin(self.ratios)
        factors = np.where(is_ratio, factors, 1)
        shifts = np.nan_to_num(np.where(is_ratio, 0, shifts))
        return means * factors + shifts


def _is_fixed_by_task(trials: pd.DataFrame, feature: str) -> bool:
    """Tell whether two readers of one task have the very same value more often than not."""
    if feature.startswith("code__"):
        return True
    task_codes, _ = pd.factorize(trials["task"])
    value_codes, _ = pd.factorize(trials[feature], use_na_sentinel=False)
    readers_per_task = np.bincount(task_codes)
    _, readers_per_value = np.unique(task_codes * len(trials) + value_codes, return_counts=True)
    all_pairs = readers_per_task @ (readers_per_task - 1)
    equal_pairs = readers_per_value @ (readers_per_value - 1)
    return bool(2 * equal_pairs > all_pairs)


def _joined_tasks(tasks: pd.Series) -> str:
    return TASK_SEPARATOR.join(sorted(set(tasks)))


def _commonest(cells: pd.Series) -> object:
    return cells.mode().min()
