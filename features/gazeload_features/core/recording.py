"""The typed tables that features are computed from, and the inputs that a measure can ask of them."""

from dataclasses import dataclass, field

import pandas as pd

from gazeload_features.syntax.structure import CodeStructure

FIXATION_INPUTS = ("onset_ms", "duration_ms", "line", "column", "file", "word", "x", "y", "pupil")
SAMPLE_INPUTS = ("samples.pupil", "samples.x", "samples.y", "samples.line", "samples.column", "samples.file")
SOURCE_INPUT = "source"
EXECUTION_INPUT = "execution_order"
INPUTS = (*FIXATION_INPUTS, *SAMPLE_INPUTS, SOURCE_INPUT, EXECUTION_INPUT)


@dataclass(frozen=True)
class Recording:
    """The fixations, samples and code of any number of trials.

    Ids are text, times are in ms, and a fixation off the code has no line.
    """

    fixations: pd.DataFrame
    samples: pd.DataFrame | None = None
    code: CodeStructure = field(default_factory=CodeStructure)

    def inputs(self) -> set[str]:
        """Name the inputs that this recording has. A column counts if it holds at least one value."""
        columns = set(_filled_columns(self.fixations))
        if self.samples is not None:
            columns.update(f"samples.{name}" for name in _filled_columns(self.samples))
        inputs = columns & {*FIXATION_INPUTS, *SAMPLE_INPUTS}
        if self.code.lines is not None:
            inputs.add(SOURCE_INPUT)
        if self.code.executed is not None:
            inputs.add(EXECUTION_INPUT)
        return inputs


def describe_input(name: str) -> str:
    """Put an input into words for a message."""
    if name == SOURCE_INPUT:
        return "the code (`source` in tasks.csv, or a `sources` table)"
    if name == EXECUTION_INPUT:
        return f"the order in which the lines run (`{name}` in tasks.csv)"
    table, _, column = name.rpartition(".")
    return f"the column '{column}' of {table or 'fixations'}"


def _filled_columns(table: pd.DataFrame) -> list[str]:
    return [name for name in table if table[name].notna().any()]
