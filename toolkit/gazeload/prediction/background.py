"""The training rows against which a model's scores are split among groups or features."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.explain.shapley import GroupGame, typical_rows
from gazeload_pipelines.models.averaging import AveragingEnsemble


@dataclass(frozen=True, eq=False)
class Background:
    rows: pd.DataFrame
    groups: dict[str, str]

    @classmethod
    def of(cls, ensemble: AveragingEnsemble, data: Dataset, seed: int) -> "Background":
        return cls(typical_rows(ensemble, data, seed).reset_index(drop=True), dict(data.groups))

    def contributions(self, ensemble: AveragingEnsemble, features: pd.DataFrame) -> pd.DataFrame:
        """Split each row's score into the parts of the feature groups.

        `base` is the mean score of these rows. With a row's contributions it adds up to its score.
        """
        names = list(dict.fromkeys(self.groups.values()))
        values = GroupGame.play(ensemble, features, self.rows, self.groups, names).contributions()
        table = pd.DataFrame(values, columns=[f"contribution__{name}" for name in names])
        means = [
            np.full((len(features), 1), one.score(one.encode(self.rows)).mean()) for one in ensemble.models
        ]
        table.insert(0, "base", ensemble.average_reported(means, ensemble.score(features))[:, 0])
        return table
