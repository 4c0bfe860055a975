"""Features that can be measured again with other settings, so that a search can choose those."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

# By their full names, such as "pupil.window_start_ms". Those that are absent stay as the study has them.
FeatureChoice = dict[str, Any]


@dataclass(frozen=True)
class FeatureSpace:
    """What may be tried for one group. `settings` makes a choice from a value of each range."""

    ranges: Mapping[str, range]
    openings: Sequence[Mapping[str, Any]] = ()
    settings: Callable[[FeatureChoice], FeatureChoice] = dict


class Remeasuring(ABC):
    """It never sees a label, and a row's values depend on its own trials alone. So it may hold all rows."""

    spaces: Mapping[str, FeatureSpace]

    @abstractmethod
    def columns(self, group: str) -> list[str]:
        """The features that this group's settings may change."""

    @abstractmethod
    def among(self, readers: Collection[str]) -> "Remeasuring":
        """The same for rows of whole participants, with what is usual on a task taken from these alone."""

    @abstractmethod
    def features(self, choice: FeatureChoice) -> pd.DataFrame:
        """Those that the choice may change, for all labelled rows."""
