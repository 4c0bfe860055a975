"""The family that leads the default search: a Gaussian process that starts from reading time and the code."""

from gazeload_pipelines.data.dataset import CODE_VECTORS_GROUP, Dataset
from gazeload_pipelines.families.family import Choices, Family, Steps
from gazeload_pipelines.families.family_registry import register_family
from gazeload_pipelines.models.encoding import TableEncoder
from gazeload_pipelines.models.learners.gaussian_process import (
    CODE,
    CODE_VECTORS,
    IDENTITY,
    TIME,
    GaussianProcessLearner,
)
from gazeload_pipelines.models.normal_scores import NormalScoreEncoder

INCUMBENT = "gaussian-process"


class Incumbent(Family):
    """It weighs its blocks by itself, so a search has nothing to tune in it."""

    @property
    def estimator_type(self) -> str:
        return "classifier" if self.estimator.binary else "regressor"

    @property
    def is_tunable(self) -> bool:
        return False

    def default_place(self) -> int | None:
        return 0

    def lead_to_displace(self, whole_trials: bool) -> float:
        """Among several others, one has a small lead by luck, and most of all where rows are few."""
        return 2 if whole_trials else 0

    def encoder(self, data: Dataset) -> TableEncoder:
        blocks = {
            **{name: data.groups.get(name, "") for name in data.table_columns},
            **dict.fromkeys(data.code_columns, CODE),
            **dict.fromkeys(data.columns_in([CODE_VECTORS_GROUP]), CODE_VECTORS),
            **dict.fromkeys(data.time_columns, TIME),
        }
        return NormalScoreEncoder(data.table_columns, (), data.history_columns, blocks)

    def steps(self, choices: Choices, encoder: TableEncoder, rows: int, seed: int) -> Steps:
        blocks = [encoder.blocks.get(source, IDENTITY) for source in encoder.sources]
        return [("learn", GaussianProcessLearner(blocks, self.estimator.binary, seed))]


register_family(*(Incumbent(INCUMBENT, GaussianProcessLearner(binary=binary)) for binary in (True, False)))
