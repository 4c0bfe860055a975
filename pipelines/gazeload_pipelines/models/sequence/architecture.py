"""The network's settings."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    """The settings of one network.

    Attributes:
        binary: Whether the output is a log-odds, and not a number.
        encoder: Which of the study's code encoders gives the word vectors, counted from 0.
        bottleneck: Whether a dense layer narrows the word vectors to the width `units`.
        positions: Whether the position of each fixated word has a learned embedding.
        window: How many words around each fixation are attended to.
        bidirectional: Whether each LSTM also reads the fixations backward.
        layers: The number of LSTM layers.
        units: The width of an LSTM.
        pooling: How a trial's states become one vector: "average", "max" or "last".
        dense_layers: The number of hidden layers of the head.
        dense_units: Their width.
        learning_rate: Adam's learning rate.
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
