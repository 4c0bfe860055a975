"""Reading each export into recordings of one shape, with a participant and numbered trials."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from gazeload.importing.import_options import Trials
from gazeload.importing.readers.export import NO_TRIAL, Export, ExportFile, NoRecordingError
from gazeload.importing.readers.reader_registry import Reader
from gazeload.importing.readers.reading_options import EYE_SIGNALS, PLACES, SIGNALS
from gazeload.io.containers import unwrapped_name
from gazeload_base.errors import InputError, argument
from gazeload_base.progress import Progress
from gazeload_base.wording import some
from gazeload_features.signals.detection import Detection

# The two tables of an `Export`, with the times that each must have.
_TIMES = {"samples": ("time_ms",), "fixations": ("onset_ms", "duration_ms")}
_OTHER_COLUMNS = ("trial", "task", "event_id", "area", *SIGNALS, *EYE_SIGNALS, *PLACES)
_MOST_ERRORS_SHOWN = 5


@dataclass(eq=False)
class ReadRecording:
    """A recording with the file that it came from. Its tables have `trial`, and `trials` has every trial."""

    file: ExportFile
    format: str
    export: Export
    participant: str
    trials: pd.DataFrame
    # The filter that found its fixations, unless they are the export's.
    detection: Detection | None = None
    # What that filter had to assume of the screen, such as "650 mm away".
    guesses: list[str] = field(default_factory=list)
    # If the screen's width in pixels was assumed: how many fixations it finds for each width, that one first.
    counts_by_width: dict[int, int] = field(default_factory=dict)

    @property
    def screen(self) -> tuple[int, int] | None:
        """Its participant's own screen, or else the one that the user gave for all."""
        return self.export.screen or self.file.options.screen

    @property
    def is_on_usual_screen(self) -> bool:
        """Whether its gaze became pixels on a screen that neither it nor the user has stated."""
        return bool(self.export.usual_screen) and not self.screen

    @property
    def has_fractions(self) -> bool:
        """Whether its gaze came as parts of the screen's two sides, which hold for any number of pixels."""
        return self.export.gaze_unit in ("fraction", "norm")


def read_recordings(
    exports: list[tuple[ExportFile, Reader]], trials: Trials, progress: Progress | None
) -> list[ReadRecording]:
    """Read every file with its reader. All damaged files are named at once, or skipped if the user asks."""
    default_participants = _participants_from_paths([file.path for file, _ in exports])
    recordings: list[ReadRecording] = []
    empty_file_errors: list[InputError] = []
    damaged: dict[ExportFile, InputError] = {}
    for done, (file, file_reader) in enumerate(exports, 1):
        try:
            file_exports = _read_file(file, file_reader)
        except NoRecordingError as error:
            file.note("dropped", f"It holds no recording. {error}")
            empty_file_errors.append(error)
        except InputError as error:
            damaged[file] = error
        else:
            if file_exports:
                participant = default_participants[file.path]
                recordings += _as_recordings(file, file_reader.name, file_exports, trials, participant)
                file.note("read", f"Format {file_reader.name}: {_describe_contents(file_exports)}.")
        if progress and len(exports) > 1:
            progress("Reading the exports", done, len(exports))

    if damaged:
        _skip_or_refuse(damaged, has_others=bool(recordings))
    if recordings:
        return recordings
    if empty_file_errors:
        raise empty_file_errors[0]
    names = some(file.name for file, _ in exports)
    raise InputError(f"{names}: there is no sample and no fixation. Export again.")


def replace_tables(export: Export, change: Callable[[pd.DataFrame], pd.DataFrame]) -> None:
    """Apply `change` to the samples and to the fixations. A table that is left without rows is removed."""
    for name in _TIMES:
        table = getattr(export, name)
        if table is not None:
            table = change(table)
            setattr(export, name, table if len(table) else None)


def _read_file(file: ExportFile, file_reader: Reader) -> list[Export]:
    """Read those of a file's recordings that have any gaze."""
    exports = []
    for export in file_reader.read(file):
        export.samples = _known_columns(file, "samples", export.samples)
        export.fixations = _known_columns(file, "fixations", export.fixations)
        if export.tables():
            exports.append(export)
    return exports


def _known_columns(file: ExportFile, name: str, table: pd.DataFrame | None) -> pd.DataFrame | None:
    """Keep the columns that the import uses, with numbers as floats. A table without rows counts as none."""
    if table is None:
        return None
    times = _TIMES[name]
    for time in times:
        if time not in table:
            raise InputError(f"The reader of {file.name} gave {name} without '{time}'. Correct the reader.")
    numeric = table.columns.intersection([*times, *SIGNALS, *EYE_SIGNALS, "line", "column"])
    table = table.filter([*times, *_OTHER_COLUMNS]).astype(dict.fromkeys(numeric, float))
    return table if len(table) else None


def _as_recordings(
    file: ExportFile, format_name: str, exports: list[Export], trials: Trials, default_participant: str
) -> list[ReadRecording]:
    """Give each export its participant and its trials. What the file's path says comes first."""
    path_fields = trials.named_by(unwrapped_name(file.path))
    if "participant" in path_fields and len({export.participant for export in exports}) > 1:
        raise InputError(
            f"{file.name} holds several participants, so {argument('Trials.pattern')} can't name one. "
            "Leave it out."
        )
    path_participant = path_fields.pop("participant", None)
    recordings = []
    for export in exports:
        export.participant = path_participant or export.participant
        participant = str(export.participant or default_participant)
        trial_table = _number_trials(export).assign(**path_fields)
        recordings.append(ReadRecording(file, format_name, export, participant, trial_table))
    return recordings


def _number_trials(export: Export) -> pd.DataFrame:
    """Give the export's tables a column `trial` if they lack it, and return the table of trials."""
    tables = export.tables()
    trials = export.trials
    if trials is None or "trial" not in tables[0]:
        task_columns = [_pop_tasks(table) for table in tables]
        tasks = pd.Index(pd.concat(task_columns).dropna().unique())
        trials = pd.DataFrame({"task": tasks})
        for table, task_column in zip(tables, task_columns, strict=True):
            table["trial"] = tasks.get_indexer(task_column)
    # A recording that names no trial at all is one trial.
    if trials.empty and all((table["trial"] == NO_TRIAL).all() for table in tables):
        trials = pd.DataFrame({"task": [None]})
        for table in tables:
            table["trial"] = np.zeros(len(table), dtype="int64")
    return trials.astype({"task": "str"})


def _pop_tasks(table: pd.DataFrame) -> pd.Series:
    if "task" in table:
        return table.pop("task").astype("str")
    return pd.Series(None, table.index, dtype="str")


def _skip_or_refuse(damaged: dict[ExportFile, InputError], has_others: bool) -> None:
    """Leave out the damaged files if the user has asked for that, and else refuse them all in one error."""
    files = list(damaged)
    if has_others and files[0].options.skip_damaged:
        for file, error in damaged.items():
            file.notes.clear()
            file.note("dropped", str(error))
            file.warn("damaged", "It can't be read, so it is not in the study.")
        return
    lines = [str(damaged[file]) for file in files[:_MOST_ERRORS_SHOWN]]
    further_names = [file.name for file in files[_MOST_ERRORS_SHOWN:]]
    if further_names:
        lines.append(f"Nor can these be read: {some(further_names, 50)}.")
    if has_others:
        lines.append(f"To go on without these files, give {argument('Reading.skip_damaged')}.")
    raise InputError("\n".join(lines))


def _participants_from_paths(paths: list[Path]) -> dict[Path, str]:
    """Name each file's participant as the file, or as its folder where several folders have such a file."""
    stems = {}
    folders_by_stem: dict[str, set[Path]] = {}
    for path in paths:
        # Gazepoint adds such an ending to each of a participant's files.
        stems[path] = re.sub(r"(?i)(?<=.)[ _-](all_gaze|fixations|samples)$", "", unwrapped_name(path).stem)
        folders_by_stem.setdefault(stems[path], set()).add(path.absolute().parent)
    return {
        path: path.absolute().parent.name if len(folders_by_stem[stem]) > 1 else stem
        for path, stem in stems.items()
    }


def _describe_contents(exports: list[Export]) -> str:
    counts = {
        "samples": sum(len(export.samples) for export in exports if export.samples is not None),
        "fixations": sum(len(export.fixations) for export in exports if export.fixations is not None),
    }
    return " and ".join(f"{count:,} {name}" for name, count in counts.items() if count)
