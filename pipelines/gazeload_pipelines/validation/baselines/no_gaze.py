"""The baseline that knows the code, and any history, but nothing of the gaze."""

import pandas as pd

from gazeload_pipelines.data.dataset import NO_GAZE_GROUPS, Dataset
from gazeload_pipelines.validation.baselines.baseline_registry import Baseline, register_baseline


class NoGaze(Baseline):
    def inputs(self, data: Dataset) -> list[str]:
        without_gaze = {*data.columns_in(NO_GAZE_GROUPS), *data.about_code} - data.series
        return [name for name in data.features if name in without_gaze] + data.code_series

    def features(self, data: Dataset) -> pd.DataFrame:
        return super().features(data).drop(columns=data.code_series).join(data.code_vectors())


register_baseline(NoGaze("no_gaze", "no gaze", "the model without gaze", place=20))
