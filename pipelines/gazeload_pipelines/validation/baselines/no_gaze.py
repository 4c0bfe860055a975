"""The baseline that knows the code, and any history, but nothing of the gaze."""

import pandas as pd

from gazeload_pipelines.data.dataset import NO_GAZE_GROUPS, Dataset
from gazeload_pipelines.data.series import FIXATED
from gazeload_pipelines.validation.baselines.baseline_registry import Baseline, register_baseline


class NoGaze(Baseline):
    def inputs(self, data: Dataset) -> list[str]:
        without_gaze = {*data.columns_in(NO_GAZE_GROUPS), *data.about_code} - {FIXATED}
        return [name for name in data.features if name in without_gaze]

    def features(self, data: Dataset) -> pd.DataFrame:
        """A model that reads the code can learn which code is hard, so this gets the words' mean vectors."""
        table = super().features(data)
        names = [name for name in table if name in data.series]
        means = [
            pd.DataFrame([words.mean(axis=0) for words in table[name]], table.index).add_prefix(name)
            for name in names
        ]
        return pd.concat([table.drop(columns=names), *means], axis=1)


register_baseline(NoGaze("no_gaze", "no gaze", "the model without gaze", place=20))
