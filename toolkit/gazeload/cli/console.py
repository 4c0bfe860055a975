"""The terminal: results go to standard output; findings, progress and errors to standard error."""

import logging
import os
import shlex
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn
from rich.table import Table

from gazeload_base.wording import NO_VALUE

if TYPE_CHECKING:
    import pandas as pd

# Markup is off, so brackets in users' names stay text.
output = Console(markup=False, highlight=False, emoji=False)
errors = Console(markup=False, highlight=False, emoji=False, stderr=True)
_WIDTH_IN_A_FILE = 200
_SECONDS_BETWEEN_LINES = 10


class _FindingHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        is_note = getattr(record, "severity", "note") == "note"
        text = f"{'Note' if is_note else 'Warning'}: {record.getMessage()}"
        errors.print(text, style="dim" if is_note else "yellow", soft_wrap=True)


def show_findings() -> None:
    logger = logging.getLogger("gazeload")
    logger.handlers, logger.propagate = [_FindingHandler()], False


def say(text: str = "", style: str = "") -> None:
    output.print(text, style=style, soft_wrap=True)


def print_table(title: str, headers: Sequence[str], rows: Iterable[Sequence[str]], caption: str = "") -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    rows = list(rows)
    shown = [at for at in range(len(headers)) if not rows or any(row[at] != NO_VALUE for row in rows)]
    for at in shown:
        table.add_column(headers[at], overflow="fold")
    for row in rows:
        table.add_row(*(row[at] for at in shown))
    if not output.is_terminal:
        output.width = _WIDTH_IN_A_FILE
    say(f"\n{title}", "bold")
    output.print(table)
    if caption:
        output.print(caption, style="dim")


def print_cells(title: str, cells: "pd.DataFrame", caption: str = "") -> None:
    print_table(title, list(cells), cells.to_numpy(), caption)


def command_line(*words: object) -> str:
    """A gazeload command that can be pasted into this system's shell."""
    parts = ["gazeload", *map(str, words)]
    return subprocess.list2cmdline(parts) if os.name == "nt" else shlex.join(parts)


def time_left(spent: float, done: int, total: int) -> str:
    """How long the rest takes at the pace so far. It is empty until a job has ended, and at the end."""
    if not 0 < done < total:
        return ""
    seconds = spent * (total - done) / done
    count, unit = (
        (seconds, "s") if seconds < 90 else (seconds / 60, "min") if seconds < 5400 else (seconds / 3600, "h")
    )
    return f"about {max(1, round(count))} {unit} left"


@contextmanager
def progress_bars(clock: Callable[[], float] = time.monotonic) -> Iterator[Callable[[str, int, int], None]]:
    """A bar for each stage on a terminal. A log gets a line as a stage starts and ends, and some between."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[left]}"),
    )
    stages: dict[str, tuple[TaskID, float]] = {}
    logged = 0.0
    with Progress(*columns, console=errors, disable=not errors.is_terminal) as bars:

        def advance(stage: str, done: int, total: int) -> None:
            nonlocal logged
            if is_new := stage not in stages:
                stages[stage] = bars.add_task(stage, total=total, left=""), clock()
            bar, start = stages[stage]
            bars.update(bar, completed=done, left=(left := time_left(clock() - start, done, total)))
            if not errors.is_terminal and (
                is_new or done == total or clock() - logged >= _SECONDS_BETWEEN_LINES
            ):
                logged = clock()
                errors.print(f"{stage}: {done}/{total}{', ' * bool(left)}{left}", soft_wrap=True)

        yield advance
