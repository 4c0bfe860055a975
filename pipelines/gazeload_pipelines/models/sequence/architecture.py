"""The network's settings, and the spaces in which they are searched."""

from dataclasses import dataclass

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution


@dataclass(frozen=True)
class Architecture:
    """`encoder` counts among the study's code encoders from 0. A `bottleneck` is as wide as `units`."""

    binary: bool
    encoder: int = 0
    bottleneck: bool = True
    positions: bool = True
    window: int = 3
    bidirectional: bool = False
    layers: int = 1
    units: int = 16
    pooling: str = "average"
    dense_layers: int = 1
    dense_units: int = 16
    learning_rate: float = 0.01


_EITHER = CategoricalDistribution([True, False])
_SHARED = {
    "positions": _EITHER,
    "window": CategoricalDistribution([1, 3, 5]),
    "bidirectional": _EITHER,
    "pooling": CategoricalDistribution(["max", "average", "last"]),
}
SPACES: dict[str, dict[str, BaseDistribution]] = {
    "compact": {
        **_SHARED,
        "units": CategoricalDistribution([8, 16]),
        "learning_rate": FloatDistribution(0.003, 0.02, log=True),
    },
    # Table 2 of the paper, at its authors' learning rate.
    "paper": {
        **_SHARED,
        "bottleneck": _EITHER,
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
