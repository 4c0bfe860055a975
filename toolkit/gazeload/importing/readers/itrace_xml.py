"""The XML logs of iTrace Core, and of its plugins for editors."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import pandas as pd

from gazeload.importing.readers.export import Export, ExportFile
from gazeload.importing.readers.itrace_samples import (
    distance_of,
    gazes,
    places,
    pupil_unit_of,
    tab_sizes,
    ticks,
)
from gazeload.importing.readers.reader_registry import reader
from gazeload.importing.readers.sample_rows import screen_size
from gazeload.importing.readers.xml_elements import read_elements
from gazeload.io.raw_table import RawTable

_ROWS_AT_ONCE = 20_000
_NAMES_OF_2019 = {
    "event_time": "event_id",
    "object_name": "gaze_target",
    "line": "source_file_line",
    "col": "source_file_col",
}
_LONGEST_STEP_TICKS = 600_000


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
        elif name == "screen-size":
            self.facts |= {f"screen_{side}": size for side, size in attributes.items()}
        elif name == "response":
            self.responses.append(attributes)
            # Rows number the messages, and must stay apart where the whole log is on one line.
            self.rows.append(max(row, self.rows[-1] + 1) if self.rows else row)
            if len(self.responses) == _ROWS_AT_ONCE:
                self.pack()

    def pack(self) -> None:
        self.parts.append(pd.DataFrame(self.responses, dtype="str"))
        self.responses = []


def _is_log(file: ExportFile) -> object:
    return re.search(
        r"(?s)<(!DOCTYPE\s+)?itrace_(core|plugin)\b|<plugin\b.*<response\s[^>]*event_time=", file.head
    )


@reader("itrace", recognises=_is_log)
def read_itrace_log(file: ExportFile) -> Iterator[Export]:
    """A plugin's log is later joined to the core's of the same recording, by `event_id`."""
    log = _parse(file)
    if not log.rows:
        file.note("read", "It holds no gaze.")
        return
    raw = RawTable.as_named(pd.concat(log.parts).set_axis(log.rows), file.name)
    raw = _as_today(raw) if log.root == "plugin" else raw
    raw.require(["event_id"], "Give the logs as iTrace wrote them.")
    samples = gazes(raw, "event_id")
    if log.root != "itrace_core":
        samples = samples.join(
            places(raw, "event_id", editor=log.facts.get("plugin_type", "")).drop(columns="event_id")
        )
    yield Export(
        participant=log.facts.get("participant_id", "").strip() or None,
        samples=samples.assign(task=log.facts.get("task_name", "").strip() or None),
        recording=f"iTrace {log.facts['session_id']}" if "session_id" in log.facts else None,
        screen=screen_size(log.facts.get("screen_width"), log.facts.get("screen_height")),
        distance_mm=distance_of(raw),
        pupil_unit=pupil_unit_of(samples),
        tab_sizes=tab_sizes(samples),
    )


def _as_today(raw: RawTable) -> RawTable:
    """A plugin's log of 2019 has other names, and may count nanoseconds."""
    raw = RawTable.as_named(raw.frame.rename(columns=_NAMES_OF_2019), raw.name)
    ids = ticks(raw, "event_id")
    if ids.diff().median() > _LONGEST_STEP_TICKS:
        raw.frame["event_id"] = (ids // 100).astype("str")
    return raw


def _parse(file: ExportFile) -> _Log:
    read_elements(file, (log := _Log()).add)
    log.pack()
    return log
