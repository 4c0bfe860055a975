"""A model family: an estimator with good defaults, and the space searched around them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from optuna.distributions import BaseDistribution

Params = dict[str, Any]
Space = Mapping[str, BaseDistribution]


@dataclass(frozen=True)
class Family:
    """`defaults` gives the settings that depend on the numbers of rows and features, if any do."""

    name: str
    estimator: Any
    space: Space = field(default_factory=dict)
    defaults: Callable[[int, int], Params] = lambda rows, width: {}
    searched_by_default: bool = False
    always_undersampled: bool = False
    published: bool = False
    trusted_types: tuple[str, ...] = ()
