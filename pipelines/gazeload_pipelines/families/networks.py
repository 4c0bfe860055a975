"""The gaze-and-code network of the FSE 2024 paper in its four modes, and the spaces that are searched."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, Self

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from gazeload_pipelines.data.dataset import (
    DURATION,
    FIXATED_WORD,
    LENGTH,
    POSITION,
    Dataset,
    embeddings_column,
)
from gazeload_pipelines.families.family import TABLE, Configuration, Family, Params, RowGroups
from gazeload_pipelines.families.family_registry import register_family
from gazeload_pipelines.models.sequence.architecture import Architecture
from gazeload_pipelines.models.sequence.estimators import (
    NETWORK_LIBRARIES,
    NetworkClassifier,
    NetworkRegressor,
    require_libraries,
)

_YES_OR_NO = CategoricalDistribution([True, False])
_SHARED_SPACE = {
    "positions": _YES_OR_NO,
    "window": CategoricalDistribution([1, 3, 5]),
    "bidirectional": _YES_OR_NO,
    "pooling": CategoricalDistribution(["max", "average", "last"]),
}
SPACES: dict[str, dict[str, BaseDistribution]] = {
    "compact": {
        **_SHARED_SPACE,
        "units": CategoricalDistribution([8, 16]),
        "learning_rate": FloatDistribution(0.003, 0.02, log=True),
    },
    # Table 2 of the paper, at its authors' learning rate.
    "paper": {
        **_SHARED_SPACE,
        "bottleneck": _YES_OR_NO,
        "layers": IntDistribution(1, 5),
        "units": CategoricalDistribution([2**power for power in range(4, 11)]),
        "dense_layers": IntDistribution(1, 5),
        "dense_units": CategoricalDistribution([2**power for power in range(4, 9)]),
        "learning_rate": CategoricalDistribution([0.0005]),
    },
}
DEFAULT_ENCODERS = {
    "compact": ("microsoft/codebert-base",),
    "paper": ("microsoft/codebert-base", "microsoft/graphcodebert-base"),
}
_CODE = embeddings_column(0)
_GAZE = (POSITION, DURATION, LENGTH)
# What each mode reads. The code comes first.
_MODES = {
    "sequence": (_CODE, FIXATED_WORD, *_GAZE),
    "sequence-fixations": _GAZE,
    "sequence-code": (_CODE,),
    "sequence-features": (_CODE, FIXATED_WORD, *_GAZE, TABLE),
}
# The settings that have no effect in a mode without code.
_CODE_SETTINGS = {"bottleneck", "window", "positions"}


class NetworkFamily(Family):
    """A mode of the network. Its `estimator` is an `Architecture`."""

    libraries = NETWORK_LIBRARIES

    @property
    def estimator_type(self) -> str:
        return "classifier" if self.estimator.binary else "regressor"

    def configured(self, space: str, encoders: Sequence[object]) -> Self:
        """Take the space of this name, and read the word vectors of every encoder that a trial may choose."""
        require_libraries()
        settings = dict(SPACES[space])
        if _CODE not in self.reads:
            gaze_settings = {name: settings[name] for name in settings if name not in _CODE_SETTINGS}
            return replace(self, space=gaze_settings)
        encoder_numbers = list(range(len(encoders)))
        if len(encoders) > 1:
            settings["encoder"] = CategoricalDistribution(encoder_numbers)
        embeddings = tuple(embeddings_column(number) for number in encoder_numbers)
        return replace(self, space=settings, reads=embeddings + self.reads[1:])

    def default_params(self, rows: int, width: int) -> Params:
        return asdict(self.estimator)

    def build(self, configuration: Configuration, data: Dataset, shape: tuple[int, ...], seed: int) -> Any:
        network_type = NetworkClassifier if self.estimator.binary else NetworkRegressor
        architecture = replace(self.estimator, **configuration.params)
        return network_type(architecture, self.encoder(data).series, seed)

    def fit_params(self, groups: RowGroups) -> Params:
        return {"stopping_splits": groups.stopping_splits()}


for _name, _reads in _MODES.items():
    register_family(
        NetworkFamily(_name, Architecture(binary=True), reads=_reads),
        NetworkFamily(_name, Architecture(binary=False), reads=_reads),
    )
