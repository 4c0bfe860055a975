"""The registry of measures. A measure gives one number per fixation; levels aggregate those."""

import inspect
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from numpy.typing import ArrayLike

from gazeload_base.errors import InputError
from gazeload_features.core.gaze import Gaze
from gazeload_features.core.levels import AREA, LEVELS
from gazeload_features.core.recording import INPUTS
from gazeload_features.core.statistics import STATISTICS

# Where the built-in measures were published.
ICPC_2022 = "Abbad-Andaloussi et al. 2022"
BUSJAHN_2015 = "Busjahn et al. 2015"
PEITEK_2020 = "Peitek et al. 2020"
READING_RESEARCH = "reading research"
OWN = "gazeload"

Compute = Callable[[Gaze], ArrayLike]

_VALID_NAME = re.compile(r"[a-z][a-z0-9]*(_[a-z0-9]+)*")


@dataclass(frozen=True)
class Measure:
    """A registered measure. `measure` explains the fields."""

    group: str
    name: str
    compute: Compute
    levels: tuple[str, ...]
    inputs: tuple[str, ...]
    statistics: tuple[str, ...]
    per_area: bool
    unit: str
    source: str
    description: str
    instead_of: str | None = None
    title: str = ""

    @property
    def key(self) -> str:
        """The start of its features' names."""
        return f"{self.group}__{self.name}"

    @property
    def is_built_in(self) -> bool:
        return getattr(self.compute, "__module__", "").startswith("gazeload_features.")

    def statistics_at(self, level: str) -> tuple[str, ...]:
        """Name the statistics by which a row of this level sums the measure up."""
        if self.per_area and level != "trial":
            return ("value",)
        return self.statistics


MEASURES: dict[str, Measure] = {}


def measure(
    *,
    group: str,
    unit: str = "",
    inputs: Iterable[str] = (),
    levels: Iterable[str] = LEVELS,
    statistics: Iterable[str] = STATISTICS,
    per_area: bool = False,
    source: str = "",
    name: str | None = None,
    description: str | None = None,
    instead_of: str | None = None,
    title: str = "",
) -> Callable[[Compute], Compute]:
    """Register a measure, from which features are made at every level. Use it as a decorator.

    The function gets a `Gaze`, and returns one number for each fixation, or NaN where it has none. A value
    must depend on its own trial alone.

    Args:
        group: The feature group, which may be a new one.
        unit: The unit of the values, for the list of features.
        inputs: What it needs: columns of the fixations, columns of the samples such as "samples.pupil",
            "source" for the code, or "execution_order". It is left out for a study that lacks them.
        levels: The levels at which it is computed. The default is all that have a feature table. At the
            level "area", `describe` computes it for each area of interest, and `gaze["in_area"]` is 1 or 0.
        statistics: The statistics by which a line, fragment or trial sums it up. The default is all six. The
            statistic "value" is a row's first number.
        per_area: Whether it gives a number on only one fixation of each line or fragment. That number is then
            the row's `value`, and a trial takes the statistics over its lines.
        source: Where the measure was published, for the list of features.
        name: Its name. The default is the function's.
        description: What it measures. The default is the first line of the function's docstring.
        instead_of: An input in whose absence alone it is computed.
        title: Its name in plain words, for reports. The default is made from its group and its name. Measures
            of one group with the same title count as one there.

    Examples:
        >>> @gazeload.measure(group="fixation", unit="s", inputs=["duration_ms"])
        ... def seconds(gaze):
        ...     return gaze["duration_ms"] / 1000
        >>> "seconds" in set(gazeload.list_features()["measure"])
        True
    """

    def register(compute: Compute) -> Compute:
        docstring = inspect.getdoc(compute) or ""
        declared = Measure(
            group=group,
            name=name or compute.__name__,
            compute=compute,
            levels=_known_names("level", levels, (*LEVELS, AREA)),
            inputs=_known_names("input", inputs, INPUTS),
            statistics=_known_names("statistic", statistics, (*STATISTICS, "value")),
            per_area=per_area,
            unit=unit,
            source=source,
            description=description or docstring.partition("\n")[0],
            instead_of=instead_of and _known_names("input", instead_of, INPUTS)[0],
            title=title,
        )
        _check_key(declared)
        MEASURES[declared.key] = declared
        return compute

    return register


def registered_measures() -> list[Measure]:
    """List all measures in the order of a feature table's columns."""
    return list(MEASURES.values())


def measure_key(column: str) -> str:
    """Give the `<group>__<measure>` that a feature column comes from."""
    return column.rpartition("__")[0]


def _known_names(kind: str, names: Iterable[str], known: Collection[str]) -> tuple[str, ...]:
    """Turn one name or several into a tuple, and refuse any that is not `known`."""
    names = (names,) if isinstance(names, str) else tuple(names)
    for name in names:
        if name not in known:
            raise InputError(f"Unknown {kind} '{name}'. Use any of: {', '.join(known)}.")
    return names


def _check_key(declared: Measure) -> None:
    """Refuse a key that is taken, or that could not be told from a feature's name again."""
    for part in (declared.group, declared.name):
        if not _VALID_NAME.fullmatch(part):
            raise InputError(
                f"'{part}' can't name a group or measure. Use lower-case words joined by single underscores."
            )
    if declared.key in MEASURES:
        raise InputError(f"The measure '{declared.key}' is already registered. Choose another name.")
