"""How the training participants labelled the same code."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gazeload_base.arrays import Floats
from gazeload_pipelines.data.dataset import PLACE_COLUMN, Dataset

# Every place starts with this many imaginary readers who gave the average label.
_PRIOR_READERS = 1.0


@dataclass(frozen=True)
class History:
    """Each place's lead over the average label: in log-odds for a binary target, else in its own unit."""

    leads: dict[str, float]

    @classmethod
    def fit(cls, data: Dataset) -> "History | None":
        """Learn each place's lead. This gives None unless the data name each row's place in the code."""
        if PLACE_COLUMN not in data.features:
            return None
        if np.ptp(data.labels) == 0:
            return cls({})
        average, link = data.labels.mean(), data.kind.calibration.link
        seen = pd.Series(data.labels).groupby(data.features[PLACE_COLUMN].to_numpy()).agg(["sum", "count"])
        mean = (seen["sum"] + _PRIOR_READERS * average) / (seen["count"] + _PRIOR_READERS)
        return cls(pd.Series(link(mean) - link(average)).to_dict())

    def of(self, features: pd.DataFrame) -> Floats:
        """0 for code that no training participant read."""
        return np.array([self.leads.get(place, 0.0) for place in features[PLACE_COLUMN]])
