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


@dataclass(frozen=True)
class TaskNorms:
    """What is usual on each task, by which a participant's means are made comparable with the others'.

    `means` has each number's mean by task, and `overall` the mean of those. Numbers that are never negative
    are corrected by `ratios`, and the others by differences. A feature that the task all but `fixes` can't be
    corrected, so it is left empty. Without any norms, the means stay as they are.
    """

    means: dict[str, dict[str, float]] = field(default_factory=dict)
    overall: dict[str, float] = field(default_factory=dict)
    ratios: Sequence[str] = ()
    fixes: Sequence[str] = ()

    @classmethod
    def of(
        cls, trials: pd.DataFrame, features: Sequence[str], readers: Collection[str] | None = None
    ) -> "TaskNorms":
        """Those of these `readers`, or of all. One reader alone says nothing of what is usual on a task."""
        trials = trials if readers is None else trials[trials[PARTICIPANT].isin(readers)]
        shared = trials[trials.groupby("task")[PARTICIPANT].transform("nunique") > 1]
        means = shared[list(features)].select_dtypes("number").groupby(shared["task"]).mean()
        means = means.dropna(axis=1, how="all")
        is_even = trials.groupby(PARTICIPANT)["task"].agg(frozenset).nunique() == 1
        return cls(
            {name: own.dropna().to_dict() for name, own in means.items()},
            means.mean().to_dict(),
            [name for name in means if trials[name].min() >= 0],
            [] if is_even else [name for name in features if _is_fixed(shared, name)],
        )

    def unknown_among(self, tasks: pd.Series) -> list[str]:
        """The tasks that have no norm though others have. A table of whole participants needs none."""
        known = {task for own in self.means.values() for task in own}
        return sorted(set(tasks) - known - {ONE_TASK}) if known - {ONE_TASK} else []

    def pooled(self, trials: pd.DataFrame, features: Sequence[str]) -> pd.DataFrame:
        """Each number's corrected mean and each text's commonest value. `task` names all that was read."""
        by_participant = trials.groupby(PARTICIPANT)
        numbers = [name for name in features if pd.api.types.is_numeric_dtype(trials[name])]
        parts = [
            by_participant["task"].agg(lambda tasks: TASK_SEPARATOR.join(sorted(set(tasks)))),
            self._corrected(trials, by_participant[numbers].mean()),
            *(
                by_participant[name].agg(lambda cells: cells.mode().min())
                for name in features
                if name not in numbers
            ),
        ]
        table = pd.concat(parts, axis=1)[["task", *features]]
        is_fixed = np.broadcast_to(table.columns.isin(self.fixes), table.shape)
        return table.mask(is_fixed).copy().reset_index()

    def _corrected(self, trials: pd.DataFrame, own: pd.DataFrame) -> pd.DataFrame:
        overall = pd.Series(self.overall, dtype=float).reindex(own.columns)
        usual = pd.DataFrame(self.means, dtype=float).reindex(index=trials["task"], columns=own.columns)
        usual = usual.set_axis(trials.index).fillna(overall).where(trials[own.columns].notna())
        expected = usual.groupby(trials[PARTICIPANT]).mean().to_numpy()
        # Rounded, so that the means stay exactly as they are where everyone read the same tasks.
        factors = ratio(overall.to_numpy(), expected, 1).round(12)
        shifts = (overall.to_numpy() - expected).round(12)
        is_ratio = own.columns.isin(self.ratios)
        return own * np.where(is_ratio, factors, 1) + np.nan_to_num(np.where(is_ratio, 0, shifts))


def _is_fixed(trials: pd.DataFrame, feature: str) -> bool:
    """Whether two readers of one task have the very same value more often than not."""
    tasks = pd.factorize(trials["task"])[0]
    values = pd.factorize(trials[feature], use_na_sentinel=False)[0]
    readers, alike = np.bincount(tasks), np.unique(tasks * len(tasks) + values, return_counts=True)[1]
    return feature.startswith("code__") or bool(2 * alike @ (alike - 1) > readers @ (readers - 1))


def one_label_each(trials: pd.DataFrame, target: str) -> pd.Series:
    """Each participant's label, in the order of their ids. All their trials must agree on it."""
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
