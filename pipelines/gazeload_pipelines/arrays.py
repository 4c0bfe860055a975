"""Array types, and seeds."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Flags = NDArray[np.bool_]


def derive_seed(seed: int, *path: int) -> int:
    """A seed of its own for each part of the work, so results do not depend on the order it is done in."""
    return int(np.random.SeedSequence(seed, spawn_key=path).generate_state(1)[0] >> 1)


def share(part: Floats, whole: Floats, otherwise: float = 0.0) -> Floats:
    """Division with a stated result where the divisor is 0."""
    shape = np.broadcast_shapes(np.shape(part), np.shape(whole))
    return np.divide(part, whole, out=np.full(shape, otherwise), where=whole != 0)
