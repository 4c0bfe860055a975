"""Options that had no effect, which tells that they were meant for something else."""

from collections.abc import Iterator

from gazeload.importing.import_options import Trials
from gazeload.importing.readers.reader_registry import PLAIN_TABLE
from gazeload.importing.recordings.read_recordings import ReadRecording
from gazeload_base.errors import argument
from gazeload_base.findings import Finding

_FORMATS_WITH = {
    "time_unit": (PLAIN_TABLE, "tobii", "tobii-sdk"),
    "gaze_unit": (PLAIN_TABLE, "bids"),
    "origin": (PLAIN_TABLE, "bids"),
    "run": ("itrace-toolkit", "itrace-export"),
}


def idle(option: str, why: str, value: object = None) -> Finding:
    return Finding("warning", "idle_option", f"{argument(option, value)} had no effect, as {why}.")


def idle_options(recordings: list[ReadRecording], trials: Trials) -> Iterator[Finding]:
    """The recordings are as they were before any task was left out."""
    options, formats = recordings[0].file.options, {one.format for one in recordings}
    for name in (
        name for name, own in _FORMATS_WITH.items() if getattr(options, name) and not formats & {*own}
    ):
        yield idle(f"Reading.{name}", f"it is only for the formats {', '.join(_FORMATS_WITH[name])}")
    if options.missing and not any(one.file.has_marked_rows for one in recordings):
        yield idle("Reading.missing", "no plain table has such a number in its gaze")
    tasks = {task for one in recordings for task in one.trials["task"].dropna()}
    for pattern in trials.skip:
        if not any(map(Trials(skip=[pattern]).skips, tasks)):
            yield idle("Trials.skip", "no task fits it", pattern)
