"""Features and their measures in plain words."""

import re

from gazeload.tables.inputs import Inputs
from gazeload_features.core.registry import MEASURES
from gazeload_features.core.statistics import STATISTICS
from gazeload_pipelines.data.dataset import HISTORY_COLUMNS

_PHRASES = {
    "mean": "mean {}",
    "sum": "total {}",
    "max": "greatest {}",
    "min": "least {}",
    "median": "median {}",
    "std": "variability of {}",
}
_OF_FLAGS = {"mean": "rate of {}", "max": "presence of {}"}
_FORMS = {
    "_trial_z": ", relative to the trial",
    "_trial_share": ", as a share of the trial",
    "_trial_rank": ", as a rank in the trial",
}
# The measures of the pupil's window share a title, and differ in what they take of the window.
_VARIANTS = {
    "sum": " (window's sum)",
    "max": " (window's highest)",
    "min": " (window's lowest)",
    "median": " (window's median)",
}
_HISTORY = {name: f"earlier labels of the same {unit}" for unit, name in HISTORY_COLUMNS.items()}


def measure_titles(inputs: Inputs) -> dict[str, str]:
    """For each feature, its measure. A measure's statistics and relative forms share that."""
    titles = dict(_HISTORY)
    for column in inputs.groups:
        title = _named_as_time(column, inputs) or measure_title(column)
        titles |= dict.fromkeys(inputs.with_derived([column]), title)
    return titles


def statistic_titles(inputs: Inputs) -> dict[str, str]:
    """For each feature, the very number that it holds, which is what a direction belongs to."""
    titles = dict(_HISTORY)
    for column in inputs.groups:
        title = statistic_title(column)
        if own := _named_as_time(column, inputs):
            title = own if column == inputs.dwell else f"{own} (by way of {title})"
        titles |= {column: title} | dict.fromkeys(
            inputs.derived_from(column), f"{title}, relative to the trial"
        )
    return titles


def measure_title(column: str) -> str:
    key, _ = _split(column)
    return (MEASURES[key].title if key in MEASURES else "") or " ".join(key.replace("_", " ").split())


def feature_title(column: str) -> str:
    """The plain name of any feature, which no other built-in one has."""
    if column in _HISTORY:
        return _HISTORY[column]
    base = base_feature(column)
    return statistic_title(base) + _FORMS.get(column.removeprefix(base), "")


def with_plain_names(text: str) -> str:
    """A message, with its plain name before each feature that it names."""
    return re.sub(r"\b[a-z]+__\w+__\w+", lambda name: f"{feature_title(name[0])} ({name[0]})", text)


def base_feature(column: str) -> str:
    """The feature that a form relative to the trial is made from. Any other is its own."""
    return next((column.removesuffix(one) for one in _FORMS if column.endswith(one)), column)


def unit_of(column: str) -> str:
    """A sum of flags is a count."""
    key, statistic = _split(column)
    unit = MEASURES[key].unit if key in MEASURES else ""
    return "count" if (unit, statistic) == ("0/1", "sum") else unit


def statistic_title(column: str) -> str:
    (key, statistic), title = _split(column), measure_title(column)
    title += _VARIANTS.get(key.rpartition("_")[2], "") * key.startswith("pupil__")
    title += " by mean degree" * (key == "scanpath__mean_degree")
    if statistic in _OF_FLAGS and key in MEASURES and MEASURES[key].unit == "0/1":
        return _OF_FLAGS[statistic].format(title.removeprefix("number of "))
    return _PHRASES.get(statistic, "{}").format(title)


def _named_as_time(column: str, inputs: Inputs) -> str | None:
    """Name a feature of the group `time`. A total grows with reading, and must not pass for its measure."""
    if column not in inputs.as_time:
        return None
    return "reading time" if column == inputs.dwell else "amount of reading"


def _split(column: str) -> tuple[str, str]:
    stem, _, statistic = column.rpartition("__")
    return (stem, statistic) if "__" in stem and statistic in (*STATISTICS, "value") else (column, "")
