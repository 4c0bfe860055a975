"""What the code is like, whoever reads it and however.

A line has its own facts. A fragment or a trial has those of all its lines that count, fixated or not, so
that the baseline without gaze learns nothing of the gaze from them.
"""

from collections.abc import Iterable

import pandas as pd

from gazeload_base.arrays import Floats
from gazeload_features.core.gaze import Gaze
from gazeload_features.core.levels import LEVELS
from gazeload_features.core.registry import OWN, measure
from gazeload_features.syntax.analysis import KINDS
from gazeload_features.syntax.structure import source_keys

_SEVERAL_LINES = ("fragment", "trial")
_DEFINITIONS: dict[str, tuple[str, str]] = {}


def _register(
    name: str, fact: str, statistic: str, unit: str, description: str, levels: Iterable[str] = LEVELS
) -> None:
    def compute(gaze: Gaze) -> Floats:
        return gaze.once(_facts_of_rows)[name]

    _DEFINITIONS[name] = fact, statistic
    measure(
        group="code",
        name=name,
        title=f"{name.replace('_', ' ')} in the code",
        inputs=["line", "source"],
        levels=levels,
        statistics=["value"],
        unit=unit,
        source=OWN,
        description=description,
    )(compute)


_register("lines", "characters", "count", "count", "The lines that are not ignored.", _SEVERAL_LINES)
_register("characters", "characters", "sum", "count", "The characters, without indentation.")
_register(
    "nesting", "nesting", "mean", "count", "The functions, loops and conditionals around a line, on average."
)
_register("deepest_nesting", "nesting", "max", "count", "The same, for the deepest line.", _SEVERAL_LINES)
_register("operators", "operators", "sum", "count", "The operators, assignments included.")
_register("identifiers", "identifiers", "sum", "count", "The names, each time that they occur.")
_register("calls", "calls", "sum", "count", "The calls of functions and constructors.")
_register("branches", "branches", "sum", "count", "The decisions that cyclomatic complexity counts.")
for _kind in KINDS:
    _register(f"{_kind}_share", _kind, "mean", "ratio", f"The share of lines whose kind is {_kind}.")


def _facts_of_rows(gaze: Gaze) -> dict[str, Floats]:
    """For each fixation, the measures of the row that it belongs to."""
    assert gaze.code.lines is not None
    fixations, lines = gaze.fixations, gaze.code.lines[~gaze.code.is_ignored(gaze.code.lines)]
    place = source_keys(fixations)
    if gaze.level == "trial":
        keys = ["participant", "task"]
        lines = fixations[["participant", *place]].drop_duplicates().merge(lines, on=place)
    elif gaze.level == "fragment":
        keys, lines = [*place, "fragment"], lines.assign(fragment=gaze.code.fragment_of(lines))
    else:
        keys = [*place, "line"]
    row = pd.concat([lines[keys], fixations[keys]]).groupby(keys, sort=False).ngroup().to_numpy()
    facts = list(dict.fromkeys(fact for fact, _ in _DEFINITIONS.values()))
    grouped = pd.DataFrame(lines[facts].to_numpy(dtype=float)).groupby(row[: len(lines)])
    of_fixations = {
        how: grouped.agg(how).reindex(row[len(lines) :]).to_numpy(dtype=float)
        for how in {how for _, how in _DEFINITIONS.values()}
    }
    return {name: of_fixations[how][:, facts.index(fact)] for name, (fact, how) in _DEFINITIONS.items()}
