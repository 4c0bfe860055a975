"""The network's settings."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    """The settings of one network.

    `encoder` counts among the study's code encoders from 0. A `bottleneck` is as wide as `units`.
    """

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
