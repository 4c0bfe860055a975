"""The XML logs of iTrace Core, and of its plugins for editors."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NoReturn
from urllib.parse import unquote
from xml.parsers import expat

import numpy as np
import pandas as pd

from gazeload.importing.readers.export import Export, ExportFile
from gazeload.importing.readers.reader_registry import reader
from gazeload.importing.readers.reading_options import EYES
from gazeload.importing.readers.sample_rows import positive_median, screen_size, without_lost_eyes
from gazeload.io.raw_table import RawTable
from gazeload_base.errors import InputError

# Some plugins write a path as it is.
_BARE_AMPERSAND = re.compile(r"&(?!(amp|lt|gt|quot|apos|#[0-9]+|#x[0-9a-fA-F]+);)")


def read_elements(file: ExportFile, take: Callable[[str, dict[str, str], int], None]) -> None:
    """`take` gets each element's name, its attributes and its row."""
    parser = expat.ParserCreate()

    def refuse_doctype(*_: object) -> NoReturn:
        raise InputError(
            f"{file.name} has a DOCTYPE, which no recorder writes. Its entities are not expanded. Remove it."
        )

    parser.StartDoctypeDeclHandler = refuse_doctype
    parser.StartElementHandler = lambda name, attributes: take(name, attributes, parser.CurrentLineNumber)
    try:
        parser.Parse(_BARE_AMPERSAND.sub("&amp;", file.text().lstrip()), False)
    except expat.ExpatError as error:
        raise InputError(f"{file.name} is not well-formed XML: {error}. Restore or correct it.") from None
    try:
        parser.Parse("", True)
    except expat.ExpatError as error:
        file.note("dropped", f"The log breaks off in row {error.lineno}, as after a crash. The rest is read.")


TICKS_PER_MS = 10_000

_SIGNALS = {
    **{axis: axis for axis in "xy"},
    **{f"{axis}_{eye}": f"{eye}_{axis}" for axis in "xy" for eye in EYES},
    **{f"pupil_{eye}": f"{eye}_pupil_diameter" for eye in EYES},
}

_MOST_DRIFT_MS, _WIDEST_PUPIL_MM = 500, 10

# These editors count a tab by its width on the screen, which by default is this.
_TAB_SIZES = {"atom": 2, "vscode": 4}


def ticks(raw: RawTable, column: str) -> pd.Series:
    """An event's id is its time in 100 ns, which is too large for a float."""
    cells = raw.text(column)
    is_rounded = cells.str.fullmatch(r"(?i)[0-9][.,][0-9]*e\+?[0-9]+").any()
    problem = (
        "was rounded by a spreadsheet, so the times are lost. Export again, and don't save it there."
        if is_rounded
        else "is not an event's id. Restore the file."
    )
    raw.reject(~cells.str.fullmatch(r"[0-9]{1,19}") | (cells.str.zfill(19) > "9"), column, problem)
    return cells.astype("int64")


def numbers(raw: RawTable, column: str) -> pd.Series:
    values = raw.ungrouped_numbers(column) if column in raw else pd.Series(np.nan, raw.frame.index)
    return values.where(np.isfinite(values))


def gazes(raw: RawTable, id_column: str) -> pd.DataFrame:
    """Each gaze's `event_id`, its signals, and its `time_ms` on the clock of the ids."""
    table = pd.DataFrame({ours: numbers(raw, theirs) for ours, theirs in _SIGNALS.items() if theirs in raw})
    table = without_lost_eyes(table.reindex(raw.frame.index), _lost_eyes(raw))
    ids = ticks(raw, id_column)
    return table.assign(event_id=ids, time_ms=_even_times(in_ms(ids), numbers(raw, "tracker_time")))


def places(raw: RawTable, id_column: str, target: str = "gaze_target", editor: str = "") -> pd.DataFrame:
    """Each gaze's `event_id`, line, column and file, and its editor's `tab_size` and `first_column`.

    A gaze off the text has line -1, or none.
    """
    editors = raw.text("ide_type").fillna(editor) if "ide_type" in raw else pd.Series(editor, raw.frame.index)
    editors = editors.astype("str").str.casefold().str.replace(r"\W|_", "", regex=True)
    lines = numbers(raw, "source_file_line")
    files = pd.Series(None, raw.frame.index, dtype="str")
    for column in ("source_file_path", target):
        files = files.fillna(raw.text(column)) if column in raw else files
    files = files.mask(
        editors == "vscode", files.map({path: unquote(path) for path in files.dropna().unique()})
    )
    columns = numbers(raw, "source_file_col") + (editors == "atom")
    table = pd.DataFrame(
        {
            "line": lines,
            "column": columns,
            "file": files,
            "tab_size": editors.map(_TAB_SIZES),
            "first_column": 1 - (editors == "atom"),
        }
    )
    return table.where(lines >= 1).assign(event_id=ticks(raw, id_column))


def tab_sizes(table: pd.DataFrame | None) -> dict[str, int]:
    if table is None or "tab_size" not in table:
        return {}
    return table.dropna(subset=["file", "tab_size"]).groupby("file")["tab_size"].first().astype(int).to_dict()


def distance_of(raw: RawTable) -> float | None:
    return positive_median(numbers(raw, "user_left_z").where(lambda distance: distance > 100))


def pupil_unit_of(table: pd.DataFrame) -> str | None:
    """Before February 2021, the core logged Gazepoint's pupil in pixels."""
    usual = positive_median(table.filter(like="pupil").max(axis=1))
    return None if usual is None else "px" if usual > _WIDEST_PUPIL_MM else "mm"


def in_ms(ids: pd.Series) -> pd.Series:
    return ids // TICKS_PER_MS + ids % TICKS_PER_MS / TICKS_PER_MS


def _lost_eyes(raw: RawTable) -> dict[str, pd.Series]:
    return {eye: numbers(raw, f"{eye}_validation") == 0 for eye in EYES}


def _even_times(arrivals: pd.Series, tracker: pd.Series) -> pd.Series:
    """Gazes arrive in bursts. The tracker's own clock is even, but its unit depends on the tracker."""
    if len(tracker) < 2 or not (tracker.diff().iloc[1:] > 0).all() or arrivals.iloc[-1] <= arrivals.iloc[0]:
        return arrivals
    rate = (arrivals.iloc[-1] - arrivals.iloc[0]) / (tracker.iloc[-1] - tracker.iloc[0])
    elapsed = (tracker - tracker.iloc[0]) * 10.0 ** round(np.log10(rate))
    delays = arrivals - elapsed
    return elapsed + delays.min() if (delays - delays.min()).quantile(0.95) < _MOST_DRIFT_MS else arrivals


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
