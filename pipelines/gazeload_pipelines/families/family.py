"""A model family: an estimator with good defaults, and the space searched around them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from optuna.distributions import BaseDistribution
from sklearn.base import is_classifier

from gazeload_pipelines.models.sequence.architecture import Architecture

Params = dict[str, Any]
Space = Mapping[str, BaseDistribution]


@dataclass(frozen=True)
class Family:
    """`defaults` gives the settings that depend on the numbers of rows and features, if any do.

    A family reads its `series`, and the numbers and text of the table if it is `tabular`. Its estimator is
    scikit-learn's, or a network's `Architecture`. An `incumbent` gives way only to what is clearly better.
    """

    name: str
    estimator: Any
    space: Space = field(default_factory=dict)
    defaults: Callable[[int, int], Params] = lambda rows, width: {}
    searched_by_default: bool = False
    always_undersampled: bool = False
    published: bool = False
    incumbent: bool = False
    trusted_types: tuple[str, ...] = ()
    series: tuple[str, ...] = ()
    reads_code: bool = False
    tabular: bool = True

    @property
    def is_network(self) -> bool:
        return isinstance(self.estimator, Architecture)

    @property
    def binary(self) -> bool:
        return self.estimator.binary if self.is_network else is_classifier(self.estimator)

    @property
    def tunable(self) -> bool:
        """The papers' methods stay as they were published, except for the network."""
        return self.is_network or not (self.published or self.series)
