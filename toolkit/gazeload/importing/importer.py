"""`import`: writing a study folder from exports, code and labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import tomlkit

from gazeload.importing.assembly import Assembled, assemble_study
from gazeload.importing.import_options import Paths, Stimuli, Trials, as_paths
from gazeload.importing.input_files import find_input_files
from gazeload.importing.notes import NOTES_FILE, note, notes_table
from gazeload.importing.overwriting import EarlierStudy
from gazeload.importing.readers.reading_options import Reading
from gazeload.io.display import notebook_html
from gazeload.io.staging import check_folder_destination, move_in, scratch_for
from gazeload.io.table_reading import PathArg
from gazeload.io.writing import write_table
from gazeload.study.config import CONFIG_FILE
from gazeload.study.file_matching import executed_lines, ignored_lines
from gazeload.study.folder import assemble, find_tables
from gazeload.study.schema import read_typed
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import handle_findings, listening
from gazeload_base.progress import Progress
from gazeload_base.wording import some
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.signals.detection import Detection


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ImportResult:
    """The outcome of `import_study`.

    Attributes:
        folder: The study folder that was written.
        trials: How many samples and fixations each trial has, and how many of those fixations are on a line.
        notes: For each file, what was read, what was assumed, what was dropped, and any warning.
    """

    folder: Path
    trials: pd.DataFrame
    notes: pd.DataFrame

    def __repr__(self) -> str:
        return f"ImportResult(folder={str(self.folder)!r}, trials={len(self.trials)})"

    def _repr_html_(self) -> str:
        tables = {"What was read, assumed and dropped": self.notes, "Trials": self.trials}
        return notebook_html("Imported study", f"{len(self.trials):,} trials are in {self.folder}.", tables)


def import_study(
    files: Paths,
    out: PathArg,
    *,
    labels: Paths | pd.DataFrame | Sequence[PathArg | pd.DataFrame] = (),
    stimuli: Stimuli | None = None,
    reading: Reading | None = None,
    trials: Trials | None = None,
    detection: Detection | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> ImportResult:
    """Make a study folder from a tracker's exports, the code that was shown, and labels.

    The inputs are never changed, and an error leaves nothing behind.

    Args:
        files: Exports, or folders of them. Source files, boxes, screenshots and labels among them are
            recognised too.
        out: The study folder to write, which must be new or empty.
        labels: Tables, workbooks, folders or DataFrames with highlights, labels of trials or of
            participants, tasks, fragments or areas.
        stimuli: The code that was shown, and where it was on the screen.
        reading: How to read the exports, where their own content does not tell.
        trials: How to find the participants and trials, where the exports do not name them.
        detection: How to find fixations among the samples.
        overwrite: Whether `out` may hold a study already. Its replaced files then move to its subfolder
            `replaced-N`. Your own files, settings, columns and rows are kept.
        progress: A function that is called with the stage's name, its finished jobs and their total number.

    Returns:
        An `ImportResult`.

    Examples:
        >>> lab = gazeload.simulate("lab", participants=2, tasks=2, raw=True)
        >>> imported = gazeload.import_study(
        ...     lab,
        ...     "imported",
        ...     reading=gazeload.Reading(columns={"task": "snippet"}),
        ...     stimuli=gazeload.Stimuli(editor=gazeload.Editor(100, 100, 11, 30)),
        ... )
        >>> len(imported.trials)
        4
    """
    folder, stimuli = Path(out), stimuli or Stimuli()
    earlier = _study_at(folder, overwrite)
    try:
        inputs = find_input_files(
            as_paths(files), as_paths(stimuli.code), _paths_and_frames(labels), reading or Reading(), folder
        )
        study = assemble_study(
            inputs, trials or Trials(), detection or Detection(), stimuli, progress, earlier and earlier.tasks
        )
    except MemoryError:
        raise InputError("These files are too large for the free memory. Import fewer at once.") from None
    except OSError as error:
        raise InputError(f"{error.filename} can't be read: {error.strerror}.") from error
    _check_tables(study.tables)
    with scratch_for(folder) as scratch:
        _write(study, scratch)
        settings, outdated, backup = tomlkit.dumps(study.settings), list[str](), None
        with listening(quiet=True) as told:
            if earlier:
                settings = earlier.merged_settings(study.settings, study.tables)
                outdated = earlier.carry_over(scratch, study.tables, [file.path for file in inputs.files])
                backup = earlier.free_subfolder()
                names = some(outdated, 20)
                note("assumed", f"These files of the earlier study are set aside in {backup}: {names}.")
        notes = pd.concat([notes_table([], told), study.notes], ignore_index=True)
        write_table(notes, scratch / NOTES_FILE)
        (scratch / CONFIG_FILE).write_text(settings, encoding="utf-8", newline="")
        move_in(scratch, folder, outdated, backup)
    handle_findings([*study.warnings, *(finding for finding in told if finding.severity != "note")])
    return ImportResult(folder=folder, trials=_counts(study.tables), notes=notes)


def _paths_and_frames(labels: Any) -> list[Path | pd.DataFrame]:
    given = [labels] if isinstance(labels, str | PathLike | pd.DataFrame) else labels
    return [one if isinstance(one, pd.DataFrame) else Path(one) for one in given]


def _study_at(folder: Path, overwrite: bool) -> EarlierStudy | None:
    """The study that the import will replace. Any other folder must be empty."""
    check_folder_destination(folder)
    if not (folder.is_dir() and "fixations" in find_tables(folder)):
        check_folder_destination(folder, empty=True)
        return None
    if not overwrite:
        raise InputError(
            f"{folder} already holds a study. Name a new folder, or give {argument('overwrite')}."
        )
    return EarlierStudy.at(folder)


def _check_tables(tables: dict[str, pd.DataFrame]) -> None:
    """What would make the study unreadable is refused now, by the rules that will read it."""
    if tables["fixations"].empty:
        return
    typed = {"fixations": read_typed("fixations", tables["fixations"], {})}
    for name in tables.keys() & {"trials", "participants", "highlights", "tasks", "fragments", "areas"}:
        typed[name] = read_typed(name, tables[name], {})
        typed[name].attrs = tables[name].attrs or typed[name].attrs
    # A trial that has variables but no fixations is no mistake of the user's.
    known = {name: table for name, table in typed.items() if name != "tasks"}
    if "trials" in known and known["trials"].attrs["name"] == "the trials":
        del known["trials"]
    assemble("the import", known)
    ignored_lines(typed.get("tasks"))
    executed_lines(typed.get("tasks"))


def _write(study: Assembled, folder: Path) -> None:
    for name, table in study.tables.items():
        if name == "samples":
            write_table(table, folder / "samples.parquet")
        else:
            write_table(table.convert_dtypes(), folder / f"{name}.csv")
    for path, content in study.files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)


def _counts(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    fixations = tables["fixations"]
    parts = {
        "samples": tables.get("samples", fixations.head(0)),
        "fixations": fixations,
        "on_lines": fixations[fixations["line"].notna()] if "line" in fixations else fixations.head(0),
    }
    counts = {name: table.groupby(TRIAL_KEYS, sort=False).size() for name, table in parts.items()}
    return pd.concat(counts, axis=1).fillna(0).astype("int64").reset_index()
