"""The Gaussian processes, which start from reading time and the code."""

from typing import Any

from sklearn.base import clone

from gazeload_pipelines.data.dataset import CODE_VECTORS_GROUP, Dataset
from gazeload_pipelines.families.family import Configuration, Family, Params, RowGroups
from gazeload_pipelines.families.family_registry import register_family
from gazeload_pipelines.models.encoding import NormalScoreEncoder, TableEncoder
from gazeload_pipelines.models.gaussian_process import (
    CODE,
    CODE_VECTORS,
    IDENTITY,
    TIME,
    AdditiveGaussianProcessClassifier,
    AdditiveGaussianProcessRegressor,
)

GAUSSIAN_PROCESS = "gaussian-process"


class GaussianProcessFamily(Family):
    """An additive Gaussian process. It weighs its blocks of features itself, so nothing in it is tuned."""

    def columns(self, data: Dataset) -> tuple[str, ...]:
        """List the plain features that the process reads."""
        return data.table_columns

    def encoder(self, data: Dataset) -> TableEncoder:
        return NormalScoreEncoder(self.columns(data), (), data.history_columns)

    def build(self, configuration: Configuration, data: Dataset, shape: tuple[int, ...], seed: int) -> Any:
        return clone(self.estimator).set_params(blocks=self._blocks(data), random_state=seed)

    def fit_params(self, groups: RowGroups) -> Params:
        return {"new_units": groups.new_units, "code_is_new": groups.code_is_new}

    def _blocks(self, data: Dataset) -> dict[str, str]:
        """Name each feature's block. That of a gaze feature is its group."""
        blocks = {name: data.origins.get(name) or data.groups.get(name, "") for name in self.columns(data)}
        # A feature that suits several of these goes to the last.
        columns_by_block = {
            CODE: data.code_columns,
            CODE_VECTORS: data.columns_in([CODE_VECTORS_GROUP]),
            TIME: data.time_columns,
            IDENTITY: data.history_columns,
        }
        for block, columns in columns_by_block.items():
            blocks.update(dict.fromkeys(columns, block))
        return blocks


class TimeAndCodeFamily(GaussianProcessFamily):
    """The Gaussian process on reading time, counts and the code alone."""

    def columns(self, data: Dataset) -> tuple[str, ...]:
        return tuple(data.context_columns)


for _process in (AdditiveGaussianProcessClassifier, AdditiveGaussianProcessRegressor):
    register_family(
        GaussianProcessFamily(GAUSSIAN_PROCESS, _process(), few_rows_weight=2),
        TimeAndCodeFamily("time-and-code", _process(prior_scale=2)),
    )
