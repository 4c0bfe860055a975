"""The baseline that knows the code, and any history, but nothing of the gaze."""

from dataclasses import replace

import pandas as pd

from gazeload_pipelines.data.dataset import NO_GAZE_GROUPS, Dataset
from gazeload_pipelines.validation.baselines.baseline_registry import Baseline, register_baseline


class NoGaze(Baseline):
    def inputs(self, data: Dataset) -> list[str]:
        without_gaze = {*data.columns_in(NO_GAZE_GROUPS), *data.about_code} - data.series
        return [name for name in data.features if name in without_gaze] + data.code_series

    def named_for(self, data: Dataset) -> Baseline:
        if not data.history_columns:
            return self
        return replace(self, title="code and history", phrase="the code and earlier labels")

    def features(self, data: Dataset) -> pd.DataFrame:
        return super().features(data).drop(columns=data.code_series).join(data.code_vectors())


register_baseline(NoGaze("no_gaze", "code alone", "the code alone", place=20))
