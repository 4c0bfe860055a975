"""What the code is like, whoever reads it and however.

A line has its own facts. A fragment or a trial has those of all its lines that count, fixated or not, so
that the baseline without gaze learns nothing of the gaze from them.
"""

from typing import NamedTuple

import pandas as pd

from gazeload_base.arrays import Floats
from gazeload_features.core.gaze import Gaze
from gazeload_features.core.levels import LEVELS, TRIAL_KEYS
from gazeload_features.core.registry import OWN, measure
from gazeload_features.syntax.analysis import LINE_KINDS
from gazeload_features.syntax.structure import source_keys


class _CodeMeasure(NamedTuple):
    """A measure that takes one `statistic` of one `fact` about lines, over the lines of a row."""

    name: str
    fact: str
    statistic: str
    description: str
    unit: str = "count"
    levels: tuple[str, ...] = LEVELS


_SEVERAL_LINES = ("fragment", "trial")
_CODE_MEASURES = [
    _CodeMeasure("lines", "characters", "count", "The lines that are not ignored.", levels=_SEVERAL_LINES),
    _CodeMeasure("characters", "characters", "sum", "The characters, without indentation."),
    _CodeMeasure(
        "nesting", "nesting", "mean", "The functions, loops and conditionals around a line, on average."
    ),
    _CodeMeasure(
        "deepest_nesting", "nesting", "max", "The same, for the deepest line.", levels=_SEVERAL_LINES
    ),
    _CodeMeasure("operators", "operators", "sum", "The operators, assignments included."),
    _CodeMeasure("identifiers", "identifiers", "sum", "The names, each time that they occur."),
    _CodeMeasure("calls", "calls", "sum", "The calls of functions and constructors."),
    _CodeMeasure("branches", "branches", "sum", "The decisions that cyclomatic complexity counts."),
    *(
        _CodeMeasure(f"{kind}_share", kind, "mean", f"The share of lines whose kind is {kind}.", unit="ratio")
        for kind in LINE_KINDS
    ),
]


def _register(definition: _CodeMeasure) -> None:
    """Register the measure that a definition describes."""

    @measure(
        group="code",
        name=definition.name,
        title=f"{definition.name.replace('_', ' ')} in the code",
        inputs=["line", "source"],
        levels=definition.levels,
        statistics=["value"],
        unit=definition.unit,
        source=OWN,
        description=definition.description,
    )
    def compute(gaze: Gaze) -> Floats:
        return gaze.once(_code_measures)[definition.name]


for _definition in _CODE_MEASURES:
    _register(_definition)


def _code_measures(gaze: Gaze) -> dict[str, Floats]:
    """Compute all these measures. Each fixation gets those of the table's row that it belongs to."""
    lines, keys = _lines_with_keys(gaze)
    # Lines and fixations are numbered together, so that the same key gets the same number in both.
    all_keys = pd.concat([lines[keys], gaze.fixations[keys]])
    row_numbers = all_keys.groupby(keys, sort=False).ngroup().to_numpy()
    row_of_line = row_numbers[: len(lines)]
    row_of_fixation = row_numbers[len(lines) :]

    facts = list(dict.fromkeys(definition.fact for definition in _CODE_MEASURES))
    facts_by_row = pd.DataFrame(lines[facts].to_numpy(dtype=float)).groupby(row_of_line)
    # Each of these arrays has the shape (fixations, facts).
    statistics = {}
    for statistic in {definition.statistic for definition in _CODE_MEASURES}:
        statistics[statistic] = facts_by_row.agg(statistic).reindex(row_of_fixation).to_numpy(dtype=float)
    return {
        definition.name: statistics[definition.statistic][:, facts.index(definition.fact)]
        for definition in _CODE_MEASURES
    }


def _lines_with_keys(gaze: Gaze) -> tuple[pd.DataFrame, list[str]]:
    """Select the lines of code that count, and name the columns that assign them to the level's rows."""
    assert gaze.code.lines is not None
    lines = gaze.code.lines[~gaze.code.is_ignored(gaze.code.lines)]
    source = source_keys(gaze.fixations)
    if gaze.level == "trial":
        files_read = gaze.fixations[["participant", *source]].drop_duplicates()
        return files_read.merge(lines, on=source), TRIAL_KEYS
    if gaze.level == "fragment":
        return lines.assign(fragment=gaze.code.fragment_of(lines)), [*source, "fragment"]
    return lines, [*source, "line"]
