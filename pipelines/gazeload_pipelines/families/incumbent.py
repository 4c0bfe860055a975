"""The Gaussian processes, which start from reading time and the code."""

from sklearn.base import clone

from gazeload_pipelines.data.dataset import CODE_VECTORS_GROUP, Dataset
from gazeload_pipelines.families.family import Choices, Family, Shape
from gazeload_pipelines.families.family_registry import register_family
from gazeload_pipelines.models.encoding import TableEncoder
from gazeload_pipelines.models.learners.gaussian_process import (
    CODE,
    CODE_VECTORS,
    IDENTITY,
    TIME,
    GaussianProcessLearner,
)
from gazeload_pipelines.models.learners.learner import Learner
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

    def columns(self, data: Dataset) -> tuple[str, ...]:
        return data.table_columns

    def encoder(self, data: Dataset) -> TableEncoder:
        blocks = {
            **{name: data.origins.get(name) or data.groups.get(name, "") for name in data.table_columns},
            **dict.fromkeys(data.code_columns, CODE),
            **dict.fromkeys(data.columns_in([CODE_VECTORS_GROUP]), CODE_VECTORS),
            **dict.fromkeys(data.time_columns, TIME),
        }
        return NormalScoreEncoder(self.columns(data), (), data.history_columns, blocks)

    def learner(self, choices: Choices, encoder: TableEncoder, shape: Shape, seed: int) -> Learner:
        blocks = [encoder.blocks.get(source, IDENTITY) for source in encoder.sources]
        return clone(self.estimator).set_params(blocks=blocks, seed=seed)


class TimeAndCode(Incumbent):
    """The same on reading time, counts and the code alone."""

    def columns(self, data: Dataset) -> tuple[str, ...]:
        return tuple(data.context_columns)


for _binary in (True, False):
    register_family(
        Incumbent(INCUMBENT, GaussianProcessLearner(binary=_binary)),
        TimeAndCode("time-and-code", GaussianProcessLearner(binary=_binary, leeway=2)),
    )
