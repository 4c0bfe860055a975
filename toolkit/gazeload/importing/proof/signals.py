"""Whether a recording's places are places, and its pupil sizes are in the unit that its format states."""

from gazeload.importing.readers.reader_registry import PLAIN_TABLE
from gazeload.importing.readers.sample_rows import positive_median
from gazeload.importing.readers.table_rows import without_lost_marks
from gazeload.importing.recordings.read_recordings import ReadRecording
from gazeload_base.wording import some

_PUPIL_MM = (1, 10)


def check_signals(recording: ReadRecording) -> None:
    """Marks for lost gaze become missing, and a unit that can't be true becomes unknown."""
    export, file = recording.export, recording.file
    if recording.format != PLAIN_TABLE:
        for name in ("samples", "fixations"):
            if (table := getattr(export, name)) is not None:
                setattr(export, name, without_lost_marks(file, table, export.origin))
    pupils = (cells for table in export.tables() for _, cells in table.filter(like="pupil").items())
    usual = next(filter(None, map(positive_median, pupils)), None)
    unused = [] if usual or export.trials is None else export.trials.filter(regex="(?i)pupil").columns
    if len(unused):
        file.warn("pupil", f"Its gaze has no pupil size, although it has the column {some(unused)}.")
    if export.pupil_unit == "mm" and usual and not _PUPIL_MM[0] <= usual <= _PUPIL_MM[1]:
        file.warn(
            "pupil", f"Its pupil is typically {usual:.3g}, which is not in mm. Its unit counts as unknown."
        )
        export.pupil_unit = "unknown"
