"""A model family: what it reads, what a trial may choose, and the learner that those choices make."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from sklearn.utils import get_tags

from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.models.encoding import TableEncoder
from gazeload_pipelines.models.learners.learner import Learner
from gazeload_pipelines.models.selection import MostCorrelated
from gazeload_pipelines.targets.target_kind import Decision

Params = dict[str, Any]
Space = Mapping[str, BaseDistribution]
Shape = tuple[int, ...]
# Among what a family reads, this stands for the numbers and the text of the feature table.
TABLE = "table"


class Choices(NamedTuple):
    """What one trial decides within a family: its settings, how many features to keep, and the balancing."""

    params: Params
    k_features: int | None = None
    undersample: bool = False

    @property
    def answers(self) -> Params:
        """What a trial would have to suggest for `suggested_choices` to give these."""
        return {
            "undersample": self.undersample,
            "select": bool(self.k_features),
            "k_features": self.k_features,
        }


@dataclass(frozen=True)
class Family(ABC):
    """A kind of model that a search can try.

    `space` is searched around the estimator's own settings. `reads` has `TABLE` and any series. `first_k` is
    the number of features that its first trial selects; by default, it keeps them all.
    """

    # A family that has its own is used as it is when it is alone: with no search and no calibration.
    own_decision: ClassVar[Decision | None] = None
    libraries: ClassVar[tuple[str, ...]] = ()

    name: str
    estimator: Any
    space: Space = field(default_factory=dict)
    reads: tuple[str, ...] = (TABLE,)
    first_k: int | None = None

    @property
    def estimator_type(self) -> str:
        return get_tags(self.estimator).estimator_type

    @property
    def series(self) -> tuple[str, ...]:
        return tuple(name for name in self.reads if name != TABLE)

    @property
    def is_tunable(self) -> bool:
        return True

    def configured(self, space: str, encoders: Sequence[object]) -> Self:
        """The family for a search with this choice of space and these code encoders."""
        return self

    def default_choices(self) -> Choices:
        return Choices({}, self.first_k)

    def suggested_params(self, trial: optuna.Trial) -> Params:
        return {name: suggest(trial, f"{self.name}.{name}", one) for name, one in self.space.items()}

    def suggested_choices(self, trial: optuna.Trial, params: Params) -> Choices:
        """Those besides its `params`. All families ask by the same names, and so learn from each other."""
        return Choices(params)

    def encoder(self, data: Dataset) -> TableEncoder:
        """What turns the features into its columns, unfitted."""
        series = tuple(name for name in self.series if name in data.features)
        return TableEncoder(data.table_columns if TABLE in self.reads else (), series)

    def selector(self, choices: Choices) -> MostCorrelated | None:
        """What picks the learner's columns among the encoder's, unfitted. Without one, it gets them all."""
        return None

    @abstractmethod
    def learner(self, choices: Choices, encoder: TableEncoder, shape: Shape, seed: int) -> Learner:
        """The unfitted learner for a matrix of this shape, which comes from the fitted encoder."""


def suggest(trial: optuna.Trial, name: str, space: BaseDistribution) -> Any:
    if isinstance(space, FloatDistribution):
        return trial.suggest_float(name, space.low, space.high, step=space.step, log=space.log)
    if isinstance(space, IntDistribution):
        return trial.suggest_int(name, space.low, space.high, step=space.step, log=space.log)
    assert isinstance(space, CategoricalDistribution)
    return trial.suggest_categorical(name, space.choices)
