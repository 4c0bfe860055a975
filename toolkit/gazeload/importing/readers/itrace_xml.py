"""The XML logs of iTrace Core, and of its plugins for editors."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NoReturn
from xml.parsers import expat

import pandas as pd

from gazeload.files.raw_table import RawTable
from gazeload.importing.readers.export import Export, ExportFile
from gazeload.importing.readers.itrace_samples import gazes, numbers, places
from gazeload.importing.readers.reader_registry import reader
from gazeload.importing.readers.sample_rows import positive_median, screen_size
from gazeload_base.errors import InputError

_ROWS_AT_ONCE = 20_000


@dataclass
class _Log:
    root: str = ""
    facts: dict[str, str] = field(default_factory=dict)
    responses: list[dict[str, str]] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)
    parts: list[pd.DataFrame] = field(default_factory=list)

    def add(self, name: str, attributes: dict[str, str], row: int) -> None:
        self.root = self.root or name
        if name in (self.root, "environment"):
            self.facts |= attributes
        elif name == "response":
            self.responses.append(attributes)
            # Rows number the messages, and must stay apart where the whole log is on one line.
            self.rows.append(max(row, self.rows[-1] + 1) if self.rows else row)
            if len(self.responses) == _ROWS_AT_ONCE:
                self.pack()

    def pack(self) -> None:
        self.parts.append(pd.DataFrame(self.responses, dtype="str"))
        self.responses = []


@reader("itrace", recognises=lambda file: re.search(r"<(!DOCTYPE\s+)?itrace_(core|plugin)\b", file.head))
def read_itrace_log(file: ExportFile) -> Iterator[Export]:
    """A plugin's log is later joined to the core's of the same recording, by `event_id`."""
    log = _parse(file)
    if not log.rows:
        file.note("read", "It holds no gaze.")
        return
    raw = RawTable.as_named(pd.concat(log.parts).set_axis(log.rows), file.name)
    raw.require(["event_id"], "Give the logs as iTrace wrote them.")
    samples = gazes(raw, "event_id")
    if log.root == "itrace_plugin":
        samples = samples.join(places(raw, "event_id").drop(columns="event_id"))
    yield Export(
        participant=log.facts.get("participant_id", "").strip() or None,
        samples=samples.assign(task=log.facts.get("task_name", "").strip() or None),
        recording=f"iTrace {log.facts['session_id']}" if "session_id" in log.facts else None,
        screen=screen_size(log.facts.get("screen_width"), log.facts.get("screen_height")),
        distance_mm=positive_median(numbers(raw, "user_left_z").where(lambda distance: distance > 100)),
        pupil_unit="mm" if log.root == "itrace_core" else None,
    )


def _parse(file: ExportFile) -> _Log:
    log, parser = _Log(), expat.ParserCreate()

    def refuse_doctype(*_: object) -> NoReturn:
        raise InputError(
            f"{file.name} has a DOCTYPE, which iTrace never writes. Its entities are not expanded. Remove it."
        )

    parser.StartDoctypeDeclHandler = refuse_doctype
    parser.StartElementHandler = lambda name, attributes: log.add(name, attributes, parser.CurrentLineNumber)
    try:
        parser.Parse(file.text().lstrip(), False)
    except expat.ExpatError as error:
        raise InputError(f"{file.name} is not well-formed XML: {error}. Restore or correct it.") from None
    try:
        parser.Parse("", True)
    except expat.ExpatError as error:
        file.note("dropped", f"The log breaks off in row {error.lineno}, as after a crash. The rest is read.")
    log.pack()
    return log
