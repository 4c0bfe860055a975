"""A recipe is a family with one trial's choices. Fitting it gives a scikit-learn pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn import config_context
from sklearn.pipeline import Pipeline

from gazeload_base.arrays import Floats
from gazeload_pipelines.data.series import Cells
from gazeload_pipelines.families.family import Choices, Family, Params, Steps
from gazeload_pipelines.models.encoding import TableEncoder
from gazeload_pipelines.models.learners.constant import ConstantLearner
from gazeload_pipelines.models.learners.learner import Grouping
from gazeload_pipelines.targets.target_kind import TargetKind


@dataclass(frozen=True)
class Recipe:
    family: Family
    choices: Choices

    @classmethod
    def default(cls, family: Family) -> "Recipe":
        return cls(family, family.default_choices())

    @classmethod
    def from_description(cls, description: Params, families: Sequence[Family]) -> "Recipe":
        family = next(family for family in families if family.name == description["model"])
        return cls(family, Choices(*(description[name] for name in Choices._fields)))

    def describe(self) -> Params:
        return {"model": self.family.name, **self.choices._asdict()}

    def fit(
        self,
        encoder: TableEncoder,
        matrix: Cells,
        labels: Floats,
        kind: TargetKind,
        seed: int,
        grouping: Grouping,
    ) -> Pipeline:
        """Fit the steps that follow the encoder, and return the whole pipeline.

        `encoder` is fitted, and `matrix` is what it gives, as all trials on the same rows share these.
        """
        steps: Steps = [("learn", ConstantLearner(kind.uninformed_output(labels)))]
        if matrix.shape[1] and np.ptp(labels):
            steps = self.family.steps(self.choices, encoder, len(labels), seed)
        # With routing on, which a user may have chosen, scikit-learn refuses parameters for one step.
        with config_context(enable_metadata_routing=False):
            fitted = Pipeline(steps).fit(matrix, labels, learn__grouping=grouping)
        return Pipeline([("encode", encoder), *fitted.steps])
