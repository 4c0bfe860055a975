"""Finding the files to import, and telling what each of them is."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from gazeload.importing.labels import label_aliases
from gazeload.importing.readers.box_files import has_boxes
from gazeload.importing.readers.export import ExportFile
from gazeload.importing.readers.reader_registry import (
    PLAIN_TABLE,
    Reader,
    reader_for,
    reader_named,
    registered_readers,
)
from gazeload.importing.readers.reading_options import Reading
from gazeload.importing.readers.vendor_table import has_header, header_pattern, squashed
from gazeload.io.containers import is_workbook, read_workbook, unwrapped_name
from gazeload.io.table_reading import read_table
from gazeload.io.writing import write_csv
from gazeload.study.config import CONFIG_FILE
from gazeload_base.errors import InputError, argument
from gazeload_base.wording import some
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.syntax.parsing import language_of

_MOST_FILES = 20_000
_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif")
_REMEDIES = {
    ".edf": "Convert it with EDF2ASC first.",
    ".idf": "Convert it with IDF Converter first.",
    ".xls": "Save it as .xlsx or CSV first.",
    ".zip": "Unpack it first.",
}


@dataclass
class InputFiles:
    """The files of an import, by what they are. `files` has them all, and each sheet counts as a file.

    `stray_labels` are those of the labels that the user did not name as such, and so may be something else.
    """

    exports: list[tuple[ExportFile, Reader]] = field(default_factory=list)
    boxes: list[ExportFile] = field(default_factory=list)
    code: list[ExportFile] = field(default_factory=list)
    pictures: list[ExportFile] = field(default_factory=list)
    labels: list[ExportFile] = field(default_factory=list)
    stray_labels: list[ExportFile] = field(default_factory=list)
    unknown: list[ExportFile] = field(default_factory=list)
    files: list[ExportFile] = field(default_factory=list)


def find_input_files(
    export_paths: list[Path],
    code_paths: list[Path],
    labels: list[Path | pd.DataFrame],
    options: Reading,
    out: Path,
) -> InputFiles:
    """Sort the files under the user's paths by their content. A file under several paths counts once."""
    sorter = _FileSorter(export_paths, code_paths, options)
    inputs = sorter.inputs
    for number, label_source in enumerate(labels, 1):
        if isinstance(label_source, pd.DataFrame):
            sheet = _frame_as_sheet(label_source, number, options)
            inputs.labels.append(sheet)
            inputs.files.append(sheet)
    label_paths = [path for path in labels if isinstance(path, Path)]
    for paths, add in (
        (label_paths, sorter.add_from_labels),
        (export_paths, sorter.add_from_exports),
        (code_paths, sorter.add_from_code),
    ):
        for path, is_named in _walk(paths, out):
            if path.resolve() not in sorter.seen:
                add(sorter.open(path), is_named)
            if len(sorter.seen) > _MOST_FILES:
                raise InputError(
                    f"There are over {_MOST_FILES:,} files, the limit. Name fewer, or smaller folders."
                )
    if not inputs.exports:
        if sorter.refusals:
            raise InputError(sorter.refusals[0])
        raise InputError(f"None of the files is a tracker's export. {_describe_formats()}")
    for file, _ in inputs.exports:
        file.imported_with = sorter.seen
    return inputs


def note_other_files(inputs: InputFiles) -> list[ExportFile]:
    """Note what became of the files that no reader took by themselves, and return those that none used."""
    owners = {path.resolve(): file for file, _ in inputs.exports for path in file.companions}
    for file in inputs.files:
        if file.notes:
            continue
        owner = owners.get(file.path.resolve())
        if owner:
            file.note("read", f"It belongs to the recording in {owner.path.name}.")
        elif file in inputs.unknown:
            file.note("dropped", _why_unknown(file, is_named=False))
    return [file for file in inputs.unknown if file.path.resolve() not in owners]


class _FileSorter:
    """Sorts files into `inputs`. A file `is_named` if the user gave its own path, and not its folder's."""

    def __init__(self, export_paths: list[Path], code_paths: list[Path], options: Reading) -> None:
        self.inputs = InputFiles()
        self.seen: set[Path] = set()
        # Why named files were not understood, which is the error if there is no export at all.
        self.refusals: list[str] = []
        self._export_paths = export_paths
        self._code_paths = code_paths
        self._options = options
        self._forced_reader = reader_named(options.format) if options.format else None

    def open(self, path: Path) -> list[ExportFile]:
        """List a workbook's sheets, or else the one file."""
        if not is_workbook(path):
            return [ExportFile(path, self._options)]
        workbook = read_workbook(path)
        if workbook.omissions:
            whole_file = ExportFile(path, self._options)
            for omission in workbook.omissions:
                whole_file.note("dropped", omission)
            self.inputs.files.append(whole_file)
        sheets = [ExportFile(path, self._options, sheet=sheet) for sheet in workbook.sheets.items()]
        return sheets or [ExportFile(path, self._options)]

    def add_from_labels(self, files: list[ExportFile], is_named: bool) -> None:
        """Sort one path's files. A folder of labels may be the lab's whole folder."""
        for file in files:
            if not (is_named or _looks_like_labels(file)):
                self._add_by_content(file, is_named=False, is_lone=False, is_from_labels=True)
                continue
            self.inputs.labels.append(file)
            is_sheet_of_notes = len(files) > 1 and not _has_a_key(file)
            may_be_log = not (is_named or self._is_only_among_labels(file) or _is_label_table(file))
            if is_sheet_of_notes or may_be_log:
                self.inputs.stray_labels.append(file)
            self._record(file)
        # A workbook that was named must have at least one table of labels.
        if is_named and all(file in self.inputs.stray_labels for file in files):
            self.inputs.stray_labels.remove(files[0])

    def add_from_exports(self, files: list[ExportFile], is_named: bool) -> None:
        for file in files:
            self._add_by_content(file, is_named, is_lone=len(files) == 1, is_from_labels=False)

    def add_from_code(self, files: list[ExportFile], is_named: bool) -> None:
        """Sort one path's files. Here any text that holds no boxes is code, whatever its suffix."""
        for file in files:
            if not self._add_picture_or_boxes(file) and file.head and not file.sheet:
                self.inputs.code.append(file)
            self._record(file)

    def _add_by_content(self, file: ExportFile, is_named: bool, is_lone: bool, is_from_labels: bool) -> None:
        """Sort a file that may be anything. It `is_lone` unless it is one of a workbook's several sheets."""
        if not self._add_if_recognised(file, is_named and is_lone):
            # It may yet be code, in a folder that --code names too.
            if _is_within(file.path, self._code_paths):
                return
            if is_from_labels and self._is_only_among_labels(file):
                self.inputs.labels.append(file)
            else:
                self.inputs.unknown.append(file)
            if is_named:
                self.refusals.append(f"{file.name}: {_why_unknown(file, is_named=True)}")
        self._record(file)

    def _add_if_recognised(self, file: ExportFile, is_named: bool) -> bool:
        """Add the file as code, a picture, boxes, labels or an export, and tell whether it is any of them."""
        # A script may well quote a tracker's header.
        if language_of(file.path.name) and not (self._forced_reader and is_named):
            self.inputs.code.append(file)
            return True
        file_reader = reader_for(file)
        is_vendors = file_reader is not None and file_reader.name != PLAIN_TABLE
        if not is_vendors and self._add_picture_or_boxes(file):
            return True
        if file_reader is None and _is_label_table(file):
            self.inputs.labels.append(file)
            self.inputs.stray_labels.append(file)
            return True
        if not file.first_bytes.strip():
            return False

        has_named_times = any(name in self._options.columns for name in ("time_ms", "onset_ms", "end_ms"))
        if self._forced_reader and (file_reader or is_named):
            file_reader = self._forced_reader
        elif file_reader is None and is_named and has_named_times:
            file_reader = reader_named(PLAIN_TABLE)
        if file_reader:
            self.inputs.exports.append((file, file_reader))
            return True
        # Among a pattern's matches there may be a log, but a tracker's own binary file is surely meant.
        if is_named and not file.head:
            raise InputError(f"{file.name}: {_why_unknown(file, is_named=True)}")
        return False

    def _add_picture_or_boxes(self, file: ExportFile) -> bool:
        if file.path.suffix.lower() in _PICTURE_SUFFIXES:
            self.inputs.pictures.append(file)
            return True
        if not language_of(file.path.name) and has_boxes(file):
            self.inputs.boxes.append(file)
            return True
        return False

    def _is_only_among_labels(self, file: ExportFile) -> bool:
        """Tell a table that only the paths of labels lead to. It is read as labels, or else refused."""
        return _is_table(file, (".csv", ".tsv")) and not _is_within(file.path, self._export_paths)

    def _record(self, file: ExportFile) -> None:
        self.seen.add(file.path.resolve())
        self.inputs.files.append(file)


def _walk(paths: list[Path], out: Path) -> Iterator[tuple[Path, bool]]:
    """Yield each file under these paths, and whether it was named itself."""
    for path in paths:
        if path.is_file():
            yield path, True
        elif path.is_dir():
            for file_path in _files_under(path, out):
                yield file_path, False
        else:
            raise InputError(f"{path} is not a file or a folder. Check the path.")


def _files_under(folder: Path, out: Path) -> Iterator[Path]:
    """Yield a folder's files in order. Hidden files, linked folders and studies are passed over."""
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith((".", "~$")):
            continue
        if entry.is_file():
            yield entry
        elif entry.is_dir() and not entry.is_symlink():
            is_study = (entry / CONFIG_FILE).exists() or entry.resolve() == out.resolve()
            if not is_study:
                yield from _files_under(entry, out)


def _is_within(path: Path, roots: list[Path]) -> bool:
    return any(path.resolve().is_relative_to(root.resolve()) for root in roots)


def _frame_as_sheet(frame: pd.DataFrame, number: int, options: Reading) -> ExportFile:
    """Write a DataFrame of labels as text, and tell of the columns that lose something by that."""
    raw = read_table(frame, ())
    text = io.StringIO()
    write_csv(raw.frame, text)
    file = ExportFile(Path("labels"), options, sheet=(str(number), text.getvalue().encode()))
    unnamed = list(raw.unnamed.columns[raw.unnamed.notna().any()])
    if unnamed:
        file.note("dropped", f"Columns without a name, by their position: {some(unnamed)}.")
    for name, cells in raw.frame.select_dtypes("category").items():
        categories = cells.cat.categories
        is_numbered = pd.api.types.is_numeric_dtype(categories) and len(categories) > 2
        is_key = any(re.fullmatch(key, squashed(str(name))) for key in _key_patterns(file))
        if is_numbered and not cells.cat.ordered and not is_key:
            raise InputError(
                f"The labels' column '{name}' has numbers as its categories, and the study's CSV would make "
                "amounts of them. Rename the categories to words, or give the column as numbers."
            )
    return file


def _is_table(file: ExportFile, suffixes: tuple[str, ...]) -> bool:
    return file.sheet is not None or unwrapped_name(file.path).suffix.lower() in suffixes


def _looks_like_labels(file: ExportFile) -> bool:
    """Tell a table that has a participant or a task, and neither gaze nor boxes."""
    is_keyed = _has_a_key(file) and not _has_gaze(file)
    return is_keyed and _is_table(file, (".csv", ".tsv", ".txt")) and not has_boxes(file)


def _is_label_table(file: ExportFile) -> bool:
    """Tell a table that has the whole key of a table of labels, and no gaze. A log may have times too."""
    participant, task = _key_patterns(file)
    headers = [[task, participant], [task, "(firstline|family|ignorelines|source)"]]
    sheet_title = file.sheet[0] if file.sheet else ""
    if "participants" in (file.path.stem.casefold(), sheet_title.casefold()):
        headers.append([participant])
    return any(has_header(file, *patterns) for patterns in headers) and not _has_gaze(file)


def _key_patterns(file: ExportFile) -> list[str]:
    """Make patterns for the headers of the participant and of the task, under our names or the user's."""
    aliases = label_aliases(file.options)
    return [f"({header_pattern(aliases.get(name, name))}|{name}(id)?)" for name in TRIAL_KEYS]


def _has_a_key(file: ExportFile) -> bool:
    return any(has_header(file, key) for key in _key_patterns(file))


def _has_gaze(file: ExportFile) -> bool:
    """Tell whether a table is a recording. An x counts only in the header, as below it may be a tick."""
    gaze = "(.*gaze)?x(left|right)?|pupil"
    return any(has_header(file, key, gaze) for key in _key_patterns(file)) or reader_for(file) is not None


def _why_unknown(file: ExportFile, is_named: bool) -> str:
    """Say why a file is not understood. One that the user named gets a remedy too."""
    suffix = file.path.suffix.lower()
    remedy = "Export it again."
    if not file.first_bytes.strip():
        reason = "It is empty."
    elif suffix in _REMEDIES:
        return f"It is in no format that gazeload knows. {_REMEDIES[suffix]}"
    elif not file.head:
        reason = "It is not text in UTF-8, UTF-16 or Windows-1252, or it holds NUL bytes."
    else:
        reason = "It is in no format that gazeload knows."
        remedy = _describe_formats()
    return f"{reason} {remedy}" if is_named else reason


def _describe_formats() -> str:
    names = sorted(
        file_reader.name for file_reader in registered_readers() if file_reader.name != PLAIN_TABLE
    )
    return (
        f"The formats are {', '.join(names)}. For another table, name its columns, as in "
        f"{argument('Reading.columns', {'time_ms': 'Time', 'x': 'GazeX', 'y': 'GazeY'})}. "
        f"Samples without times need {argument('Reading.sample_rate')}."
    )
