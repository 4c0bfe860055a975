"""The terminal: results go to standard output; findings, progress and errors to standard error."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn
from rich.table import Table

from gazeload.cli.shell import quote
from gazeload_base.wording import NO_VALUE

if TYPE_CHECKING:
    import pandas as pd

# Markup is off, so brackets in users' names stay text.
output = Console(markup=False, highlight=False, emoji=False)
errors = Console(markup=False, highlight=False, emoji=False, stderr=True)
_WIDTH_IN_A_FILE = 200
_SECONDS_BETWEEN_LINES = 10


class _FindingHandler(logging.Handler):
    """Prints each finding that the library logs."""

    def emit(self, record: logging.LogRecord) -> None:
        if getattr(record, "severity", "note") == "note":
            errors.print(f"Note: {record.getMessage()}", style="dim", soft_wrap=True)
        else:
            errors.print(f"Warning: {record.getMessage()}", style="yellow", soft_wrap=True)


def show_findings() -> None:
    """Send the library's findings to the terminal, and nowhere else."""
    logger = logging.getLogger("gazeload")
    logger.handlers = [_FindingHandler()]
    logger.propagate = False


def say(text: str = "", style: str = "") -> None:
    output.print(text, style=style, soft_wrap=True)


def print_table(title: str, headers: Sequence[str], rows: Iterable[Sequence[str]], caption: str = "") -> None:
    """Print a table under its title, without the columns that have no value in any row."""
    rows = list(rows)
    shown = list(range(len(headers)))
    if rows:
        shown = [column for column in shown if any(row[column] != NO_VALUE for row in rows)]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in shown:
        table.add_column(headers[column], overflow="fold")
    for row in rows:
        table.add_row(*(row[column] for column in shown))
    if not output.is_terminal:
        output.width = _WIDTH_IN_A_FILE
    say(f"\n{title}", "bold")
    output.print(table)
    if caption:
        output.print(caption, style="dim")


def print_cells(title: str, cells: "pd.DataFrame", caption: str = "") -> None:
    print_table(title, list(cells), cells.to_numpy(), caption)


def command_line(*words: object) -> str:
    """Write a gazeload command that can be pasted into this system's shell."""
    return " ".join(["gazeload", *map(quote, words)])


def say_where(what: str, run_id: str, out: Path | None) -> None:
    """Name the run that holds some files, and the folder that has a copy of them."""
    text = f"\nLogged {what} as run {run_id}."
    if out:
        text += f" They are also in {out}."
    say(text)


def _time_left(spent: float, done: int, total: int) -> str:
    """Say how long the rest takes at the pace so far. It is empty until a job has ended, and at the end."""
    if not 0 < done < total:
        return ""
    seconds = spent * (total - done) / done
    if seconds < 90:
        return f"about {max(1, round(seconds))} s left"
    if seconds < 90 * 60:
        return f"about {round(seconds / 60)} min left"
    return f"about {round(seconds / 3600)} h left"


@contextmanager
def progress_bars(clock: Callable[[], float] = time.monotonic) -> Iterator[Callable[[str, int, int], None]]:
    """Show a bar for each stage. A log gets a line as a stage starts and ends, and some between."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[left]}"),
    )
    stages: dict[str, tuple[TaskID, float]] = {}
    last_line_time = 0.0
    with Progress(*columns, console=errors, disable=not errors.is_terminal) as bars:

        def advance(stage: str, done: int, total: int) -> None:
            nonlocal last_line_time
            is_new = stage not in stages
            if is_new:
                stages[stage] = bars.add_task(stage, total=total, left=""), clock()
            bar, start = stages[stage]
            left = _time_left(clock() - start, done, total)
            bars.update(bar, completed=done, left=left)

            is_due = is_new or done == total or clock() - last_line_time >= _SECONDS_BETWEEN_LINES
            if is_due and not errors.is_terminal:
                last_line_time = clock()
                line = f"{stage}: {done}/{total}"
                errors.print(f"{line}, {left}" if left else line, soft_wrap=True)

        yield advance
