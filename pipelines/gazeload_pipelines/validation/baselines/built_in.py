"""The built-in baselines: reading time, the code alone, and the context."""

from dataclasses import replace

import pandas as pd

from gazeload_pipelines.data.dataset import HISTORY_COLUMNS, NO_GAZE_GROUPS, Dataset
from gazeload_pipelines.data.identities import TASK_SEPARATOR, identities, task_dummies
from gazeload_pipelines.validation.baselines.baseline_registry import (
    CONTEXT,
    READING_TIME,
    WITH_GAZE,
    Baseline,
    register_baseline,
)


class ReadingTime(Baseline):
    """How long each row was read, and nothing else."""

    def inputs(self, data: Dataset) -> list[str] | None:
        return list(data.dwell) or None


class NoGaze(Baseline):
    """What is known without an eye tracker: the code, and any earlier labels."""

    def inputs(self, data: Dataset) -> list[str]:
        without_gaze = {*data.columns_in(NO_GAZE_GROUPS), *data.about_code} - data.series
        return [name for name in data.features if name in without_gaze] + data.code_series

    def features(self, data: Dataset) -> pd.DataFrame:
        plain_features = super().features(data).drop(columns=data.code_series)
        return plain_features.join(data.code_vectors())

    def named_for(self, data: Dataset) -> Baseline:
        if not data.history_columns:
            return self
        return replace(self, title="code and history", phrase="the code and earlier labels")


class Context(Baseline):
    """Time, counts, the code, the covariates, and the identity of whatever training and test rows share."""

    def inputs(self, data: Dataset) -> list[str] | None:
        covariates = [] if data.covariates is None else [name.strip() for name in data.covariates]
        return [*data.context_columns, *data.code_series, *covariates, "identity"]

    def features(self, data: Dataset) -> pd.DataFrame:
        """Join the plain features, the code's mean vectors, the covariates and the identities."""
        tables = [data.features[self._plain_columns(data)], data.code_vectors()]
        if data.covariates is not None:
            tables.append(data.covariates.loc[data.features.index].add_prefix("covariate "))
        # Where a row pools several tasks, few rows have the same set, so each task needs a column too.
        if data.pooling:
            tables.append(task_dummies(data.keys).add_prefix(TASK_SEPARATOR))
        tables.append(identities(data.keys).rename(columns=HISTORY_COLUMNS))
        return pd.concat(tables, axis=1)

    def _plain_columns(self, data: Dataset) -> list[str]:
        return data.context_columns


class ContextWithGaze(Context):
    """The context and all gaze features: the top of the ladder.

    The model does not have to beat it, so it is not registered.
    """

    def inputs(self, data: Dataset) -> list[str] | None:
        columns = self._plain_columns(data)
        gaze_columns = set(columns) - set(data.context_columns)
        return columns if gaze_columns else None

    def _plain_columns(self, data: Dataset) -> list[str]:
        not_gaze = set(data.not_gaze)
        return [name for name in data.table_columns if name not in not_gaze]


register_baseline(ReadingTime(READING_TIME, "reading time", "reading time alone", place=10))
register_baseline(NoGaze("no_gaze", "code alone", "the code alone", place=20))
register_baseline(Context(CONTEXT, "context", "context", place=30))
CONTEXT_WITH_GAZE = ContextWithGaze(WITH_GAZE, "context with gaze", "context with gaze")
