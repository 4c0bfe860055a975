"""`import`: writing a study folder from exports, code and labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import tomlkit

from gazeload.importing.assembly import AssembledStudy, assemble_study
from gazeload.importing.import_options import Paths, Stimuli, Trials, as_paths
from gazeload.importing.input_files import InputFiles, find_input_files
from gazeload.importing.labels import LABEL_TABLES
from gazeload.importing.notes import NOTES_FILE, note, notes_table, warnings_among
from gazeload.importing.overwriting import EarlierStudy
from gazeload.importing.readers.reading_options import Reading
from gazeload.io.display import notebook_html
from gazeload.io.staging import check_folder_destination, move_in, scratch_for
from gazeload.io.table_reading import PathArg
from gazeload.io.writing import write_table
from gazeload.study.config import CONFIG_FILE
from gazeload.study.file_matching import executed_lines, ignored_lines
from gazeload.study.folder import build_study, find_tables
from gazeload.study.schema import read_typed
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import Finding, handle_findings, listening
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
    folder = Path(out)
    stimuli = stimuli or Stimuli()
    earlier = _study_at(folder, overwrite)
    earlier_tasks = earlier.tasks if earlier else None
    try:
        inputs = find_input_files(
            as_paths(files), as_paths(stimuli.code), _paths_and_frames(labels), reading or Reading(), folder
        )
        study = assemble_study(
            inputs, trials or Trials(), detection or Detection(), stimuli, progress, earlier_tasks
        )
    except MemoryError:
        raise InputError("These files are too large for the free memory. Import fewer at once.") from None
    except OSError as error:
        raise InputError(f"{error.filename} can't be read: {error.strerror}.") from error
    _check_tables(study.tables)
    notes, overwrite_warnings = _write_study(study, folder, earlier, inputs)
    handle_findings(study.warnings + overwrite_warnings)
    return ImportResult(folder=folder, trials=_count_by_trial(study.tables), notes=notes)


def _paths_and_frames(labels: Any) -> list[Path | pd.DataFrame]:
    if isinstance(labels, str | PathLike | pd.DataFrame):
        labels = [labels]
    return [source if isinstance(source, pd.DataFrame) else Path(source) for source in labels]


def _study_at(folder: Path, overwrite: bool) -> EarlierStudy | None:
    """Open the study that the import will replace. Any other folder must be empty."""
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
    """Refuse what would make the study unreadable, by the rules that will read it."""
    if tables["fixations"].empty:
        return
    typed = {"fixations": read_typed("fixations", tables["fixations"], {})}
    for kind in LABEL_TABLES:
        if kind in tables:
            typed[kind] = read_typed(kind, tables[kind], {})
            typed[kind].attrs = tables[kind].attrs or typed[kind].attrs
    tasks = typed.pop("tasks", None)
    # A trial that has variables but no fixations is no mistake of the user's.
    if "trials" in typed and typed["trials"].attrs["name"] == "the trials":
        del typed["trials"]
    build_study("the import", typed)
    ignored_lines(tasks)
    executed_lines(tasks)


def _write_study(
    study: AssembledStudy, folder: Path, earlier: EarlierStudy | None, inputs: InputFiles
) -> tuple[pd.DataFrame, list[Finding]]:
    """Write the study beside its folder, add what an earlier one keeps, and move it in at once.

    Returns all notes, and the warnings about the earlier study.
    """
    settings = tomlkit.dumps(study.settings)
    outdated = []
    backup = None
    with scratch_for(folder) as scratch:
        _write_tables_and_files(study, scratch)
        with listening(quiet=True) as findings:
            if earlier:
                settings = earlier.merged_settings(study.settings, study.tables)
                outdated = earlier.carry_over(scratch, study.tables, [file.path for file in inputs.files])
                backup = earlier.free_subfolder()
                names = some(outdated, 20)
                note("assumed", f"These files of the earlier study are set aside in {backup}: {names}.")
        notes = pd.concat([notes_table([], findings), study.notes], ignore_index=True)
        write_table(notes, scratch / NOTES_FILE)
        (scratch / CONFIG_FILE).write_text(settings, encoding="utf-8", newline="")
        move_in(scratch, folder, outdated, backup)
    return notes, warnings_among(findings)


def _write_tables_and_files(study: AssembledStudy, folder: Path) -> None:
    """Write the samples as Parquet, the other tables as CSV, and the code and the screenshots."""
    for name, table in study.tables.items():
        if name == "samples":
            write_table(table, folder / "samples.parquet")
        else:
            write_table(table.convert_dtypes(), folder / f"{name}.csv")
    for path, content in study.files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)


def _count_by_trial(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Count each trial's samples, its fixations, and those of them that are on a line."""
    fixations = tables["fixations"]
    no_rows = fixations.head(0)
    rows_to_count = {
        "samples": tables.get("samples", no_rows),
        "fixations": fixations,
        "on_lines": fixations.dropna(subset="line") if "line" in fixations else no_rows,
    }
    counts = {name: rows.groupby(TRIAL_KEYS, sort=False).size() for name, rows in rows_to_count.items()}
    return pd.concat(counts, axis=1).fillna(0).astype("int64").reset_index()
