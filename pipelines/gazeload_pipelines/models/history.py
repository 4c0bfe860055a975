"""How the same code, and the same reader, were labelled in the training rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gazeload_base.arrays import Floats
from gazeload_pipelines.data.dataset import PLACE_COLUMN, READER_COLUMN, Dataset

# Every place or reader starts with this many imaginary rows that have the average label.
_PRIOR_ROWS = 1.0


@dataclass(frozen=True)
class History:
    """Each place's and each reader's lead over the average label, in log-odds or in the label's own unit."""

    leads: dict[str, float]
    readers: dict[str, float] | None = None

    @classmethod
    def fit(cls, data: Dataset) -> "History | None":
        """Learn the leads. This gives None unless the data name each row's place in the code."""
        if PLACE_COLUMN not in data.features:
            return None
        return cls(_leads(data, PLACE_COLUMN), _leads(data, READER_COLUMN))

    def of(self, features: pd.DataFrame) -> Floats:
        """0 for code and readers that were not in the training rows."""
        found = np.array([self.leads.get(place, 0.0) for place in features[PLACE_COLUMN]])
        if self.readers:
            found += [self.readers.get(reader, 0.0) for reader in features[READER_COLUMN]]
        return found


def _leads(data: Dataset, column: str) -> dict[str, float]:
    if column not in data.features or np.ptp(data.labels) == 0:
        return {}
    average, link = data.labels.mean(), data.kind.calibration.link
    codes, names = pd.factorize(data.features[column].to_numpy(), sort=True)
    mean = (np.bincount(codes, data.labels) + _PRIOR_ROWS * average) / (np.bincount(codes) + _PRIOR_ROWS)
    return dict(zip(names, (link(mean) - link(average)).tolist(), strict=True))
