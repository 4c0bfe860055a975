"""The baseline that knows only how long a line, fragment or trial was looked at."""

import numpy as np
import pandas as pd

from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.validation.baselines.baseline_registry import (
    READING_TIME,
    Baseline,
    register_baseline,
)


class ReadingTime(Baseline):
    def inputs(self, data: Dataset) -> list[str] | None:
        return list(data.dwell) or None

    def features(self, data: Dataset) -> pd.DataFrame:
        """Reading times are skewed, and act roughly by their logarithm."""
        dwell = data.features[data.dwell[0]]
        return super().features(data).assign(**{f"log {dwell.name}": np.log1p(dwell.clip(0))})


register_baseline(ReadingTime(READING_TIME, "reading time", "reading time alone", place=10))
