"""A model family: what it reads, what a trial may choose, and the pipeline that those choices make."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from sklearn.utils import get_tags

from gazeload_base.arrays import Ints
from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.data.schemes import Fold
from gazeload_pipelines.models.encoding import TableEncoder
from gazeload_pipelines.models.selection import MostCorrelated
from gazeload_pipelines.targets.target_kind import Decision

Params = dict[str, Any]
Space = Mapping[str, BaseDistribution]
# The value and the distribution of each parameter of an Optuna trial.
TrialParams = dict[str, tuple[Any, BaseDistribution]]
# Among what a family reads, this stands for the numbers and the text of the feature table.
TABLE = "table"


class Start(NamedTuple):
    """A fixed trial of a family: how many features it selects, and where it departs from the defaults."""

    k_features: int | None = None
    params: Mapping[str, Any] = {}


@dataclass(frozen=True)
class Configuration:
    """A family with one trial's choices.

    Attributes:
        params: The values of the searched parameters, in a form that JSON can hold.
        k_features: The number of features to select, or None for all.
        undersample: Whether the estimator is wrapped in an undersampling ensemble.
    """

    family: "Family"
    params: Params = field(default_factory=dict)
    k_features: int | None = None
    undersample: bool = False

    @classmethod
    def from_recipe(cls, recipe: Params, families: Sequence["Family"]) -> "Configuration":
        """Read what `to_recipe` has written."""
        family = next(family for family in families if family.name == recipe["model"])
        return cls(family, recipe["params"], recipe["k_features"], recipe["undersample"])

    def to_recipe(self) -> Params:
        """Write the configuration as it is stored. The result files call that a recipe."""
        return {
            "model": self.family.name,
            "params": self.params,
            "k_features": self.k_features,
            "undersample": self.undersample,
        }

    @property
    def balances_classes(self) -> bool:
        """Whether its outputs leave out how common each class is."""
        return self.undersample or self.family.balances_classes


@dataclass(frozen=True)
class RowGroups:
    """How the training rows of one fit belong together.

    Attributes:
        stopping_splits: Makes folds of these rows, for early stopping.
        new_units: For each kind of unit that will be new when the model is used, the number of each row's.
        code_is_new: Whether the model will be used on other code.
    """

    stopping_splits: Callable[[], Sequence[Fold]]
    new_units: Sequence[Ints]
    code_is_new: bool


@dataclass(frozen=True)
class Family(ABC):
    """A kind of model that a search can try.

    `start` and `suggest` give a trial's configuration. `encoder`, `selector` and `build` make the three steps
    of that configuration's pipeline.

    Attributes:
        estimator: The unfitted estimator with its default parameters.
        space: The distribution of each of the estimator's parameters that is searched.
        reads: `TABLE` and any series.
        starts: Its trials in the portfolio, with which every search begins.
        few_rows_weight: Its part in the prior weights of an ensemble where rows are few.
    """

    # A family with a decision of its own is used as it is when it is alone: with no search or calibration.
    own_decision: ClassVar[Decision | None] = None
    # The packages that it needs beyond gazeload's own.
    libraries: ClassVar[tuple[str, ...]] = ()
    # Whether its outputs leave out how common each class is.
    balances_classes: ClassVar[bool] = False

    name: str
    estimator: Any
    space: Space = field(default_factory=dict)
    reads: tuple[str, ...] = (TABLE,)
    starts: tuple[Start, ...] = (Start(),)
    few_rows_weight: float = 0

    @property
    def estimator_type(self) -> str:
        return get_tags(self.estimator).estimator_type

    @property
    def series(self) -> tuple[str, ...]:
        return tuple(name for name in self.reads if name != TABLE)

    @property
    def is_tunable(self) -> bool:
        return bool(self.space)

    def configured(self, space: str, encoders: Sequence[object]) -> Self:
        """Adapt the family to a search with this choice of space and these code encoders."""
        return self

    def default_params(self, rows: int, width: int) -> Params:
        """Give the estimator's settings for a table of this shape."""
        return self.estimator.get_params()

    def start(self, start: Start, data: Dataset) -> Configuration:
        """Spell out a fixed trial, with a value for each searched parameter."""
        width = max(1, len(data.table_columns))
        if start.k_features:
            width = min(width, start.k_features)
        settings = self.default_params(len(data), width) | dict(start.params)
        params = {name: _storable(settings[name]) for name in self.space}
        return Configuration(self, params, start.k_features)

    def suggest(self, trial: optuna.Trial) -> Configuration:
        """Ask an Optuna trial for a configuration."""
        params = {}
        for name, distribution in self.space.items():
            params[name] = suggest_value(trial, self._name_in_study(name), distribution)
        return Configuration(self, params)

    def trial_params(self, configuration: Configuration) -> TrialParams:
        """Give the Optuna parameters for which `suggest` would return this configuration."""
        return {
            self._name_in_study(name): (value, self.space[name])
            for name, value in configuration.params.items()
        }

    def estimator_params(self, configuration: Configuration) -> Params:
        """Turn the choices that a trial knows by name back into the objects that they stand for."""
        params = dict(configuration.params)
        for name, value in params.items():
            if isinstance(value, str):
                default = self.estimator.get_params()[name]
                choices = getattr(self.space.get(name), "choices", ())
                objects_by_name = {_storable(choice): choice for choice in (default, *choices)}
                params[name] = objects_by_name.get(value, value)
        return params

    def encoder(self, data: Dataset) -> TableEncoder:
        """Make the unfitted step that turns the features into the family's columns."""
        columns = data.table_columns if TABLE in self.reads else ()
        series = tuple(name for name in self.series if name in data.features)
        return TableEncoder(columns, series)

    def selector(self, configuration: Configuration) -> MostCorrelated | None:
        """Make the unfitted step that picks among those columns, if there is one."""
        return None

    @abstractmethod
    def build(self, configuration: Configuration, data: Dataset, shape: tuple[int, ...], seed: int) -> Any:
        """Make the unfitted estimator for a matrix of this shape."""

    def fit_params(self, groups: RowGroups) -> Params:
        """Give what the estimator's `fit` takes beyond the rows and their labels."""
        return {}

    def _name_in_study(self, parameter: str) -> str:
        """Prefix a parameter with the family's name, as all families share one Optuna study."""
        return f"{self.name}.{parameter}"


def suggest_value(trial: optuna.Trial, name: str, distribution: BaseDistribution) -> Any:
    """Ask the trial for a value of a distribution."""
    if isinstance(distribution, FloatDistribution | IntDistribution):
        suggest: Any = trial.suggest_int if isinstance(distribution, IntDistribution) else trial.suggest_float
        return suggest(
            name, distribution.low, distribution.high, step=distribution.step, log=distribution.log
        )
    assert isinstance(distribution, CategoricalDistribution)
    return trial.suggest_categorical(name, storable_choices(distribution))


def storable_choices(distribution: CategoricalDistribution) -> list[Any]:
    """List a distribution's choices as a trial holds them."""
    return [_storable(choice) for choice in distribution.choices]


def _storable(value: Any) -> Any:
    """Replace a value that Optuna can't store, such as a tuple, a function or an estimator, by a name."""
    is_numpy_scalar = hasattr(value, "item") and hasattr(value, "dtype") and not value.shape
    if is_numpy_scalar:
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    # A memory address would differ in the process that resumes the search.
    return getattr(value, "__name__", None) or re.sub(r" at 0x\w+", "", repr(value))
