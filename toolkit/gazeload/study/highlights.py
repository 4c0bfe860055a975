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

MARKED = "marked"
_OWN = ("participant", "task", "line", "label", "file")


@dataclass(frozen=True)
class Annotated:
    """The participants and the tasks whose highlights are known, even if there are none."""

    participants: frozenset[str] = frozenset()
    tasks: frozenset[str] = frozenset()

    @classmethod
    def of(cls, highlights: pd.DataFrame, fixations: pd.DataFrame, is_complete: bool) -> "Annotated":
        """To mark nothing in one task is an answer. To have no row in any of several is more likely a gap."""
        named = fixations if is_complete else highlights
        trials = fixations.loc[fixations["task"].isin(named["task"]), TRIAL_KEYS].drop_duplicates()
        with_one_task = trials["participant"].drop_duplicates(keep=False)
        return cls(
            frozenset([*named["participant"].unique(), *with_one_task]), frozenset(named["task"].unique())
        )

    def covers(self, rows: pd.DataFrame) -> pd.Series:
        """Only then does a line without a mark mean "no"."""
        return rows["participant"].isin(self.participants) & rows["task"].isin(self.tasks)


def marks_in(table: pd.DataFrame) -> pd.DataFrame:
    flags = _stated_marks(table)
    return (table if flags is None else table[flags > 0])[[name for name in table if name in _OWN]]


def _stated_marks(table: pd.DataFrame) -> pd.Series | None:
    return as_flags(table[MARKED]) if MARKED in table else None


def doubtful_columns(table: pd.DataFrame) -> Iterator[Finding]:
    """A table may list every line, and say in a further column which of them were marked."""
    if _stated_marks(table) is not None:
        return
    if MARKED in table:
        message = f"{table.attrs['name']}: the column '{MARKED}' does not tell which rows are marks."
        yield Finding("error", "marks", message, "Write 1 or 0 into it, or rename it.")
    for name in (name for name in table if name not in SCHEMAS["highlights"].columns):
        if (flags := as_flags(table[name])) is not None and (flags == 0).any():
            as_marks, as_comment = (
                argument("Reading.label_columns", {own: name}) for own in (MARKED, "comment")
            )
            yield Finding(
                "error",
                "marks",
                f"{table.attrs['name']}: every row counts as a mark, but the column '{name}' may say that "
                "some are none.",
                f"If it does, import with {as_marks}, and if not, with {as_comment}. In a study, put the "
                f"same under [columns] in {CONFIG_FILE}.",
            )
