"""The eye_tracking.xml of CodeGRITS, the recorder for JetBrains' editors."""

import re
from collections.abc import Iterator

import pandas as pd

from gazeload.importing.readers.export import Export, ExportFile, NoRecordingError
from gazeload.importing.readers.itrace import numbers, read_elements
from gazeload.importing.readers.reader_registry import reader
from gazeload.importing.readers.reading_options import EYES, USUAL_SCREEN
from gazeload.importing.readers.sample_rows import screen_size
from gazeload.io.raw_table import RawTable

_PARTS = ("left_eye", "right_eye", "location")
_TAB_SIZE = 4


@reader("codegrits", recognises=lambda file: re.search(r"(?s)<eye_tracking\b.*<gazes\b", file.head))
def read_codegrits(file: ExportFile) -> Iterator[Export]:
    gazes: list[dict[str, str]] = []

    def take(name: str, attributes: dict[str, str], row: int) -> None:
        if name == "gaze":
            gazes.append({"timestamp": attributes.get("timestamp", "")})
        elif name in _PARTS and gazes:
            gazes[-1] |= {f"{name}.{key}": value for key, value in attributes.items()}

    read_elements(file, take)
    if not gazes:
        raise NoRecordingError(f"{file.name} holds no gaze.")
    raw = RawTable.as_named(pd.DataFrame(gazes, range(1, len(gazes) + 1), dtype="str"), file.name)
    samples = pd.DataFrame({"time_ms": numbers(raw, "timestamp")})
    for eye in EYES:
        for ours, theirs, flag in (
            ("x", "gaze_point_x", "gaze"),
            ("y", "gaze_point_y", "gaze"),
            ("pupil", "pupil_diameter", "pupil"),
        ):
            is_valid = numbers(raw, f"{eye}_eye.{flag}_validity") != 0
            samples[f"{ours}_{eye}"] = numbers(raw, f"{eye}_eye.{theirs}").where(is_valid)
    if "location.path" in raw:
        # The editor counts lines and columns from 0.
        places = {name: numbers(raw, f"location.{name}") + 1 for name in ("line", "column")}
        samples = samples.assign(**places, file=raw.text("location.path"))
    # The pixels of a location are the eyes' fractions of the screen, rounded down.
    sizes = [
        numbers(raw, f"location.{axis}") / samples.filter(regex=f"^{axis}_").mean(axis=1) for axis in "xy"
    ]
    yield Export(
        samples=samples,
        screen=screen_size(*(one[one < float("inf")].max() for one in sizes)),
        usual_screen=USUAL_SCREEN,
        gaze_unit="fraction",
        pupil_unit="mm",
        tab_sizes=dict.fromkeys(samples["file"].dropna().unique(), _TAB_SIZE) if "file" in samples else {},
    )
