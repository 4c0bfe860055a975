"""The eye_tracking.xml of CodeGRITS, the recorder for JetBrains' editors."""

import math
import re
from collections.abc import Iterator

import pandas as pd

from gazeload.importing.readers.export import Export, ExportFile, NoRecordingError
from gazeload.importing.readers.itrace import read_elements
from gazeload.importing.readers.reader_registry import reader
from gazeload.importing.readers.reading_options import EYES, USUAL_SCREEN
from gazeload.importing.readers.sample_rows import is_mouse, screen_size, text_in_head
from gazeload.importing.readers.vendor_table import finite_numbers
from gazeload.io.raw_table import RawTable

_PARTS = ("left_eye", "right_eye", "location")
# For each of our signals, the attributes of an eye that hold it and its validity.
_SIGNALS = {
    "x": ("gaze_point_x", "gaze_validity"),
    "y": ("gaze_point_y", "gaze_validity"),
    "pupil": ("pupil_diameter", "pupil_validity"),
}
_TAB_SIZE = 4


@reader("codegrits", recognises=lambda file: re.search(r"(?s)<eye_tracking\b.*<gazes\b", file.head))
def read_codegrits(file: ExportFile) -> Iterator[Export]:
    """Read each gaze's eyes, and its place in the editor."""
    raw = _read_gazes(file)
    samples = pd.DataFrame({"time_ms": finite_numbers(raw, "timestamp")})
    for eye in EYES:
        for signal, (attribute, validity) in _SIGNALS.items():
            is_valid = finite_numbers(raw, f"{eye}_eye.{validity}") != 0
            samples[f"{signal}_{eye}"] = finite_numbers(raw, f"{eye}_eye.{attribute}").where(is_valid)
    tab_sizes = {}
    if "location.path" in raw:
        # The editor counts lines and columns from 0.
        samples["line"] = finite_numbers(raw, "location.line") + 1
        samples["column"] = finite_numbers(raw, "location.column") + 1
        samples["file"] = raw.text("location.path")
        tab_sizes = dict.fromkeys(samples["file"].dropna().unique(), _TAB_SIZE)
    yield Export(
        samples=samples,
        screen=screen_size(_screen_side(raw, samples, "x"), _screen_side(raw, samples, "y")),
        usual_screen=USUAL_SCREEN,
        gaze_unit="fraction",
        pupil_unit="mm",
        simulated=is_mouse(file, text_in_head(file, r"""\beye_tracker=["']([^"']*)""")),
        tab_sizes=tab_sizes,
    )


def _read_gazes(file: ExportFile) -> RawTable:
    """Flatten each gaze and its child elements into a row, with columns such as `location.line`."""
    gazes: list[dict[str, str]] = []

    def take(name: str, attributes: dict[str, str], row: int) -> None:
        if name == "gaze":
            gazes.append({"timestamp": attributes.get("timestamp", "")})
        elif name in _PARTS and gazes:
            gazes[-1] |= {f"{name}.{key}": value for key, value in attributes.items()}

    read_elements(file, take)
    if not gazes:
        raise NoRecordingError(f"{file.name} holds no gaze.")
    return RawTable.as_named(pd.DataFrame(gazes, range(1, len(gazes) + 1), dtype="str"), file.name)


def _screen_side(raw: RawTable, samples: pd.DataFrame, axis: str) -> float:
    """Estimate one side of the screen. A location's pixels are the eyes' fractions of it, rounded down."""
    fractions = samples.filter(regex=f"^{axis}_").mean(axis=1)
    estimates = finite_numbers(raw, f"location.{axis}") / fractions
    return estimates[estimates < math.inf].max()
