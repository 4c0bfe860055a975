"""Reading each export into recordings of one shape, with a participant and numbered trials."""

import re
from collections import Counter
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

_KEPT = ("trial", "task", "event_id", "area", *SIGNALS, *EYE_SIGNALS, *PLACES)
_MOST_SHOWN = 5
_TIMES = {"samples": ("time_ms",), "fixations": ("onset_ms", "duration_ms")}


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
    def is_named(self) -> bool:
        return self.export.participant is not None

    @property
    def is_on_usual_screen(self) -> bool:
        """Whether its gaze came as fractions of a screen that neither it nor the user has stated."""
        return bool(self.export.usual_screen) and not (self.export.screen or self.file.options.screen)


def read_recordings(
    exports: list[tuple[ExportFile, Reader]], trials: Trials, progress: Progress | None
) -> list[ReadRecording]:
    names, recordings = _names_from_paths([file.path for file, _ in exports]), list[ReadRecording]()
    empty, damaged = list[InputError](), dict[ExportFile, InputError]()
    for done, (file, reader) in enumerate(exports, 1):
        try:
            found = [export for export in reader.read(file) if _with_known_columns(export, file).tables()]
        except NoRecordingError as error:
            file.note("dropped", f"It holds no recording. {error}")
            empty.append(error)
        except InputError as error:
            damaged[file] = error
        else:
            recordings += _named(file, reader, found, trials, names[file.path])
            if found:
                file.note("read", f"Format {reader.name}: {_contents(found)}.")
        if progress and len(exports) > 1:
            progress("Reading the exports", done, len(exports))
    _go_on_without(damaged, has_others=bool(recordings))
    if empty and not recordings:
        raise empty[0]
    if not recordings:
        raise InputError(
            f"{some(file.name for file, _ in exports)}: there is no sample and no fixation. Export again."
        )
    return recordings


def _named(
    file: ExportFile, reader: Reader, found: list[Export], trials: Trials, stem: str
) -> list[ReadRecording]:
    named = trials.named_by(unwrapped_name(file.path)) if found else {}
    if "participant" in named and len({export.participant for export in found}) > 1:
        raise InputError(
            f"{file.name} holds several participants, so {argument('Trials.pattern')} can't name one. "
            "Leave it out."
        )
    participant, recordings = named.pop("participant", None), []
    for export in found:
        table, export.participant = (
            _numbered_trials(export).assign(**named),
            participant or export.participant,
        )
        recordings.append(ReadRecording(file, reader.name, export, str(export.participant or stem), table))
    return recordings


def _go_on_without(damaged: dict[ExportFile, InputError], has_others: bool) -> None:
    """All are named at once, so that the user need not find them one by one."""
    if damaged and not (has_others and next(iter(damaged)).options.skip_damaged):
        texts = [str(error) for error in damaged.values()]
        if len(texts) > _MOST_SHOWN:
            texts[_MOST_SHOWN:] = [
                f"Nor can these be read: {some((one.name for one in list(damaged)[_MOST_SHOWN:]), 50)}."
            ]
        texts += [f"To go on without these files, give {argument('Reading.skip_damaged')}."] * has_others
        raise InputError("\n".join(texts))
    for file, error in damaged.items():
        file.notes.clear()
        file.note("dropped", str(error))
        file.warn("damaged", "It can't be read, so it is not in the study.")


def _with_known_columns(export: Export, file: ExportFile) -> Export:
    for name, times in _TIMES.items():
        table = getattr(export, name)
        if table is not None and (absent := [time for time in times if time not in table]):
            raise InputError(
                f"The reader of {file.name} gave {name} without '{absent[0]}'. Correct the reader."
            )
        if table is not None:
            numbers = table.columns.intersection([*times, *SIGNALS, *EYE_SIGNALS, "line", "column"])
            table = table.filter([*times, *_KEPT]).astype(dict.fromkeys(numbers, float))
        setattr(export, name, table if table is not None and len(table) else None)
    return export


def _numbered_trials(export: Export) -> pd.DataFrame:
    tables, trials = export.tables(), export.trials
    if trials is None or "trial" not in tables[0]:
        named = [
            table.pop("task").astype("str") if "task" in table else pd.Series(None, table.index, dtype="str")
            for table in tables
        ]
        tasks = pd.Index(pd.concat(named).dropna().unique())
        trials = pd.DataFrame({"task": tasks})
        for table, names in zip(tables, named, strict=True):
            table["trial"] = tasks.get_indexer(names)
    if all((table["trial"] == NO_TRIAL).all() for table in tables) and trials.empty:
        trials = pd.DataFrame({"task": [None]})
        for table in tables:
            table["trial"] = np.zeros(len(table), dtype="int64")
    return trials.astype({"task": "str"})


def _names_from_paths(paths: list[Path]) -> dict[Path, str]:
    """A file's name, less Gazepoint's endings. Where folders repeat a name, the folder tells who it was."""
    stems = {
        path: re.sub(r"(?i)(?<=.)[ _-](all_gaze|fixations|samples)$", "", unwrapped_name(path).stem)
        for path in paths
    }
    folders = Counter(stem for stem, _ in {(stem, path.absolute().parent) for path, stem in stems.items()})
    return {path: path.absolute().parent.name if folders[stem] > 1 else stem for path, stem in stems.items()}


def _contents(exports: list[Export]) -> str:
    counts = {
        name: sum(len(getattr(one, name)) for one in exports if getattr(one, name) is not None)
        for name in _TIMES
    }
    return " and ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "nothing"
