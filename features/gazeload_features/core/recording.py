"""The typed tables that features are computed from."""

from dataclasses import dataclass, field

import pandas as pd

from gazeload_features.syntax.structure import CodeStructure

FIXATION_INPUTS = ("onset_ms", "duration_ms", "line", "column", "file", "word", "x", "y", "pupil")
SAMPLE_INPUTS = ("samples.pupil", "samples.x", "samples.y", "samples.line", "samples.column", "samples.file")
SOURCE_INPUT, EXECUTION_INPUT = "source", "execution_order"
INPUTS = (*FIXATION_INPUTS, *SAMPLE_INPUTS, SOURCE_INPUT, EXECUTION_INPUT)


@dataclass(frozen=True)
class Recording:
    """Any number of trials. Ids are text, times are ms, and a fixation off the code has no line."""

    fixations: pd.DataFrame
    samples: pd.DataFrame | None = None
    code: CodeStructure = field(default_factory=CodeStructure)

    def inputs(self) -> set[str]:
        """The inputs on offer: columns that hold at least one value."""
        names = {name for name in self.fixations if self.fixations[name].notna().any()}
        if self.samples is not None:
            names |= {f"samples.{name}" for name in self.samples if self.samples[name].notna().any()}
        names &= {*FIXATION_INPUTS, *SAMPLE_INPUTS}
        of_code = {SOURCE_INPUT: self.code.lines, EXECUTION_INPUT: self.code.executed}
        return names | {name for name, table in of_code.items() if table is not None}


def describe_input(name: str) -> str:
    if name == SOURCE_INPUT:
        return "the code (`source` in tasks.csv, or a `sources` table)"
    if name == EXECUTION_INPUT:
        return f"the order in which the lines run (`{name}` in tasks.csv)"
    table, _, column = name.rpartition(".")
    return f"the column '{column}' of {table or 'fixations'}"
