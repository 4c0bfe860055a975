"""Where a picture was on a screen, and how one screen's pixels map to another's."""

import numpy as np

from gazeload_base.arrays import Floats

PLACEMENTS = ("centre", "top-left", "fit", "stretch")
Size = tuple[int, int]


def shown_at(picture: Size, screen: Size, placement: str, scaling: float = 1) -> tuple[Floats, Floats]:
    """The factors and the shifts, across and down, that turn the picture's pixels into the screen's.

    `scaling` is the display's, which enlarges a picture unless that is sized to the screen anyway.
    """
    ratios = np.divide(screen, picture)
    factors = (
        ratios if placement == "stretch" else np.full(2, ratios.min() if placement == "fit" else scaling)
    )
    return factors, (screen - factors * picture) / 2 * (placement != "top-left")


def likely_placement(picture: Size, screen: Size) -> str | None:
    """None for a smaller picture of the screen's shape, which may as well have been enlarged as not."""
    across, down = np.divide(screen, picture)
    is_same_shape = abs(across / down - 1) < 0.01
    if picture == screen or (not is_same_shape and min(across, down) >= 1):
        return "centre"
    return "fit" if is_same_shape and across < 1 else None
