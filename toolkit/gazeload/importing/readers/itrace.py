"""The XML logs of iTrace Core and of its plugins for editors, and the columns that all of iTrace shares."""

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
from gazeload.importing.readers.sample_rows import is_mouse, positive_median, screen_size, without_lost_eyes
from gazeload.importing.readers.vendor_table import finite_numbers
from gazeload.io.raw_table import RawTable
from gazeload_base.errors import InputError

TICKS_PER_MS = 10_000

_SIGNALS = {
    **{axis: axis for axis in "xy"},
    **{f"{axis}_{eye}": f"{eye}_{axis}" for axis in "xy" for eye in EYES},
    **{f"pupil_{eye}": f"{eye}_pupil_diameter" for eye in EYES},
}
_NAMES_OF_2019 = {
    "event_time": "event_id",
    "object_name": "gaze_target",
    "line": "source_file_line",
    "col": "source_file_col",
}
# These editors count a tab by its width on the screen, which by default is this.
_TAB_SIZES = {"atom": 2, "vscode": 4}
# Some plugins write a path as it is.
_BARE_AMPERSAND = re.compile(r"&(?!(amp|lt|gt|quot|apos|#[0-9]+|#x[0-9a-fA-F]+);)")
_MOST_DRIFT_MS = 500
_WIDEST_PUPIL_MM = 10
_LONGEST_STEP_TICKS = 600_000
_ROWS_AT_ONCE = 20_000


@dataclass
class _Log:
    """A log as it is parsed: its root element, the attributes of the whole, and its gazes with their rows."""

    root: str = ""
    metadata: dict[str, str] = field(default_factory=dict)
    responses: list[dict[str, str]] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)
    parts: list[pd.DataFrame] = field(default_factory=list)

    def add(self, name: str, attributes: dict[str, str], row: int) -> None:
        """Take in one element."""
        self.root = self.root or name
        if name in (self.root, "environment"):
            self.metadata |= attributes
        elif name == "screen-size":
            self.metadata |= {f"screen_{side}": size for side, size in attributes.items()}
        elif name == "response":
            self.responses.append(attributes)
            # Rows number the messages, and must stay apart where the whole log is on one line.
            self.rows.append(max(row, self.rows[-1] + 1) if self.rows else row)
            if len(self.responses) == _ROWS_AT_ONCE:
                self.pack()

    def pack(self) -> None:
        """Move the latest responses into a table, which takes far less memory."""
        self.parts.append(pd.DataFrame(self.responses, dtype="str"))
        self.responses = []


def _is_log(file: ExportFile) -> object:
    return re.search(
        r"(?s)<(!DOCTYPE\s+)?itrace_(core|plugin)\b|<plugin\b.*<response\s[^>]*event_time=", file.head
    )


@reader("itrace", recognises=_is_log)
def read_itrace_log(file: ExportFile) -> Iterator[Export]:
    """Read a log. A plugin's is later joined to the core's of the same recording, by `event_id`."""
    log = _Log()
    read_elements(file, log.add)
    log.pack()
    if not log.rows:
        file.note("read", "It holds no gaze.")
        return
    raw = RawTable.as_named(pd.concat(log.parts).set_axis(log.rows), file.name)
    if log.root == "plugin":
        raw = _upgrade_log_of_2019(raw)
    raw.require(["event_id"], "Give the logs as iTrace wrote them.")
    samples = read_gazes(raw, "event_id")
    metadata = log.metadata
    if log.root != "itrace_core":
        places = read_places(raw, "event_id", editor=metadata.get("plugin_type", ""))
        samples = samples.join(places.drop(columns="event_id"))
    yield Export(
        participant=metadata.get("participant_id", "").strip() or None,
        samples=samples.assign(task=metadata.get("task_name", "").strip() or None),
        recording=f"iTrace {metadata['session_id']}" if "session_id" in metadata else None,
        screen=screen_size(metadata.get("screen_width"), metadata.get("screen_height")),
        distance_mm=distance_of(raw),
        pupil_unit=pupil_unit_of(samples),
        simulated=is_mouse(file, metadata.get("tracker_type")),
        tab_sizes=tab_sizes(samples),
    )


def read_elements(file: ExportFile, take: Callable[[str, dict[str, str], int], None]) -> None:
    """Call `take` with each XML element's name, attributes and row. A log may break off at its end."""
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


def _upgrade_log_of_2019(raw: RawTable) -> RawTable:
    """Give a plugin's log of 2019 today's names, and ticks in place of any nanoseconds."""
    raw = RawTable.as_named(raw.frame.rename(columns=_NAMES_OF_2019), raw.name)
    ids = read_ticks(raw, "event_id")
    if ids.diff().median() > _LONGEST_STEP_TICKS:
        raw.frame["event_id"] = (ids // 100).astype("str")
    return raw


def read_gazes(raw: RawTable, id_column: str) -> pd.DataFrame:
    """Read each gaze's `event_id`, its signals, and its `time_ms` on the clock of the ids."""
    signals = {ours: finite_numbers(raw, theirs) for ours, theirs in _SIGNALS.items() if theirs in raw}
    is_lost = {eye: finite_numbers(raw, f"{eye}_validation") == 0 for eye in EYES}
    gazes = without_lost_eyes(pd.DataFrame(signals).reindex(raw.frame.index), is_lost)
    ids = read_ticks(raw, id_column)
    times = _even_times(ticks_to_ms(ids), finite_numbers(raw, "tracker_time"))
    return gazes.assign(event_id=ids, time_ms=times)


def _even_times(arrivals: pd.Series, tracker_times: pd.Series) -> pd.Series:
    """Space the gazes, which arrive in bursts, by the tracker's own clock if that keeps up with them."""
    is_rising = len(tracker_times) >= 2 and (tracker_times.diff().iloc[1:] > 0).all()
    if not is_rising or arrivals.iloc[-1] <= arrivals.iloc[0]:
        return arrivals
    # The clock's unit depends on the tracker, but is a power of ten.
    elapsed = tracker_times - tracker_times.iloc[0]
    ms_per_unit = (arrivals.iloc[-1] - arrivals.iloc[0]) / elapsed.iloc[-1]
    elapsed_ms = elapsed * 10.0 ** round(np.log10(ms_per_unit))
    delays = arrivals - elapsed_ms
    if (delays - delays.min()).quantile(0.95) < _MOST_DRIFT_MS:
        return elapsed_ms + delays.min()
    return arrivals


def read_places(raw: RawTable, id_column: str, target: str = "gaze_target", editor: str = "") -> pd.DataFrame:
    """Read each gaze's `event_id`, line, column and file, and its editor's `tab_size` and `first_column`.

    A gaze off the text has line -1 or none in the log, and only its id in the result.
    """
    editors = raw.text("ide_type").fillna(editor) if "ide_type" in raw else pd.Series(editor, raw.frame.index)
    editors = editors.astype("str").str.casefold().str.replace(r"\W|_", "", regex=True)
    lines = finite_numbers(raw, "source_file_line")
    files = pd.Series(None, raw.frame.index, dtype="str")
    for column in ("source_file_path", target):
        if column in raw:
            files = files.fillna(raw.text(column))
    # VS Code writes its paths as in a URL.
    decoded = {path: unquote(path) for path in files.dropna().unique()}
    files = files.mask(editors == "vscode", files.map(decoded))
    counts_from_zero = editors == "atom"
    places = pd.DataFrame(
        {
            "line": lines,
            "column": finite_numbers(raw, "source_file_col") + counts_from_zero,
            "file": files,
            "tab_size": editors.map(_TAB_SIZES),
            "first_column": 1 - counts_from_zero,
        }
    )
    return places.where(lines >= 1).assign(event_id=read_ticks(raw, id_column))


def read_ticks(raw: RawTable, column: str) -> pd.Series:
    """Read events' ids as integers. An id is a time in 100 ns, which is too large for a float."""
    cells = raw.text(column)
    if cells.str.fullmatch(r"(?i)[0-9][.,][0-9]*e\+?[0-9]+").any():
        problem = (
            "was rounded by a spreadsheet, so the times are lost. Export again, and don't save it there."
        )
    else:
        problem = "is not an event's id. Restore the file."
    is_too_large = cells.str.zfill(19) > "9"
    raw.reject(~cells.str.fullmatch(r"[0-9]{1,19}") | is_too_large, column, problem)
    return cells.astype("int64")


def ticks_to_ms(ids: pd.Series) -> pd.Series:
    """Convert the whole and the broken milliseconds apart, which loses the fewest digits."""
    return ids // TICKS_PER_MS + ids % TICKS_PER_MS / TICKS_PER_MS


def tab_sizes(places: pd.DataFrame | None) -> dict[str, int]:
    """Find the width of a tab for each file whose editor counts one by its width."""
    if places is None or "tab_size" not in places:
        return {}
    sizes = places.dropna(subset=["file", "tab_size"]).groupby("file")["tab_size"].first()
    return sizes.astype(int).to_dict()


def distance_of(raw: RawTable) -> float | None:
    """Measure the eyes' usual distance from the screen, if the tracker gave it in mm."""
    distances = finite_numbers(raw, "user_left_z")
    return positive_median(distances[distances > 100])


def pupil_unit_of(table: pd.DataFrame) -> str | None:
    """Tell the pupil's unit by its size. Before February 2021, the core logged Gazepoint's in pixels."""
    usual = positive_median(table.filter(like="pupil").max(axis=1))
    if usual is None:
        return None
    return "px" if usual > _WIDEST_PUPIL_MM else "mm"
