"""Which rows of highlights.csv are marks, and which trials anybody annotated at all."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from gazeload.study.config import CONFIG_FILE
from gazeload.study.label_values import as_flags
from gazeload.study.schema import SCHEMAS
from gazeload_base.errors import argument
from gazeload_base.findings import Finding
from gazeload_features.core.levels import TRIAL_KEYS

# A table may list every line, and say in this column which of them were marked.
MARKED = "marked"
_MARK_COLUMNS = ("participant", "task", "line", "label", "file")


@dataclass(frozen=True)
class Annotated:
    """The participants and the tasks whose highlights are known, even if there are none."""

    participants: frozenset[str] = frozenset()
    tasks: frozenset[str] = frozenset()

    @classmethod
    def of(cls, highlights: pd.DataFrame, fixations: pd.DataFrame, is_complete: bool) -> "Annotated":
        """Find who annotated which tasks. Everybody did all, if the user says that the table `is_complete`.

        To mark nothing in one task is an answer. To have no row in any of several is more likely a gap.
        """
        annotated = fixations if is_complete else highlights
        trials = fixations.loc[fixations["task"].isin(annotated["task"]), TRIAL_KEYS].drop_duplicates()
        with_one_task = trials["participant"].drop_duplicates(keep=False)
        participants = frozenset([*annotated["participant"].unique(), *with_one_task])
        return cls(participants, frozenset(annotated["task"].unique()))

    def covers(self, rows: pd.DataFrame) -> pd.Series:
        """Flag the rows in which a line without a mark means "no"."""
        return rows["participant"].isin(self.participants) & rows["task"].isin(self.tasks)


def marks_in(table: pd.DataFrame) -> pd.DataFrame:
    """Keep the rows of highlights.csv that are marks, and the columns that place and label them."""
    flags = _stated_marks(table)
    if flags is not None:
        table = table[flags > 0]
    return table[[name for name in table if name in _MARK_COLUMNS]]


def doubtful_columns(table: pd.DataFrame) -> Iterator[Finding]:
    """Find the columns which suggest that some rows are no marks, where `marked` does not settle that."""
    if _stated_marks(table) is not None:
        return
    if MARKED in table:
        message = f"{table.attrs['name']}: the column '{MARKED}' does not tell which rows are marks."
        yield Finding("error", "marks", message, "Write 1 or 0 into it, or rename it.")

    for name in table:
        if name in SCHEMAS["highlights"].columns:
            continue
        flags = as_flags(table[name])
        if flags is not None and (flags == 0).any():
            as_marks = argument("Reading.label_columns", {MARKED: name})
            as_comment = argument("Reading.label_columns", {"comment": name})
            yield Finding(
                "error",
                "marks",
                f"{table.attrs['name']}: every row counts as a mark, but the column '{name}' may say that "
                "some are none.",
                f"If it does, import with {as_marks}, and if not, with {as_comment}. In a study, put the "
                f"same under [columns] in {CONFIG_FILE}.",
            )


def _stated_marks(table: pd.DataFrame) -> pd.Series | None:
    return as_flags(table[MARKED]) if MARKED in table else None
