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
from gazeload.importing.readers.vendor_table import has_header, squashed
from gazeload.io.containers import Workbook, is_workbook, read_workbook, unwrapped_name
from gazeload.io.table_reading import read_table
from gazeload.io.writing import write_csv
from gazeload.study.config import CONFIG_FILE
from gazeload_base.errors import InputError, argument
from gazeload_base.wording import some
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.syntax.parsing import language_of

_MOST_FILES = 20_000
_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif")
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_REMEDIES = {
    ".edf": "Convert it with EDF2ASC first.",
    ".idf": "Convert it with IDF Converter first.",
    ".xls": "Save it as .xlsx or CSV first.",
    ".zip": "Unpack it first.",
}


@dataclass
class InputFiles:
    exports: list[tuple[ExportFile, Reader]] = field(default_factory=list)
    boxes: list[ExportFile] = field(default_factory=list)
    code: list[ExportFile] = field(default_factory=list)
    pictures: list[ExportFile] = field(default_factory=list)
    labels: list[ExportFile] = field(default_factory=list)
    # Those of the labels that were only found among other files.
    stray: list[ExportFile] = field(default_factory=list)
    unknown: list[ExportFile] = field(default_factory=list)
    files: list[ExportFile] = field(default_factory=list)


def find_input_files(
    files: list[Path], code: list[Path], labels: list[Path | pd.DataFrame], options: Reading, out: Path | None
) -> InputFiles:
    forced = reader_named(options.format) if options.format else None
    inputs, seen, refusals = InputFiles(), set[Path](), []
    for number, frame in enumerate(labels, 1):
        if isinstance(frame, pd.DataFrame):
            inputs.labels.append(_as_sheet(frame, number, options))
            inputs.files.append(inputs.labels[-1])
    for role, paths in (
        ("labels", [one for one in labels if isinstance(one, Path)]),
        ("exports", files),
        ("code", code),
    ):
        for path, is_named in _walk(paths, out):
            if path.resolve() in seen:
                continue
            sheets = (book := read_workbook(path) if is_workbook(path) else Workbook()).sheets
            parts = [ExportFile(path, options, sheet=one) for one in sheets.items()]
            if book.omissions:
                inputs.files.append(whole := ExportFile(path, options))
                for omission in book.omissions:
                    whole.note("dropped", omission)
            for file in parts or [ExportFile(path, options)]:
                if role == "labels" and _is_given_label(file, is_named):
                    inputs.labels.append(file)
                    is_notes = len(sheets) > 1 and not _has_a_key(file)
                    is_log = not (is_named or _is_lost_label(file, files) or _is_label_table(file))
                    inputs.stray += [file] * (is_notes or is_log)
                elif role == "code":
                    _sort_stimulus(file, inputs, is_code=bool(file.head) and not sheets)
                elif not _sort(file, inputs, forced, is_named and len(sheets) < 2):
                    # It may yet be code, in a folder that --code names too.
                    if any(path.resolve().is_relative_to(one.resolve()) for one in code):
                        continue
                    if role == "labels" and _is_lost_label(file, files):
                        inputs.labels.append(file)
                    else:
                        inputs.unknown.append(file)
                    refusals += [f"{file.name}: {_why_unknown(file, True)}"] * is_named
                seen.add(path.resolve())
                inputs.files.append(file)
            if role == "labels" and is_named and parts and set(parts) <= set(inputs.stray):
                inputs.stray.remove(parts[0])
            if len(seen) > _MOST_FILES:
                raise InputError(
                    f"There are over {_MOST_FILES:,} files, the limit. Name fewer, or smaller folders."
                )
    if not inputs.exports:
        raise InputError(
            refusals[0] if refusals else f"None of the files is a tracker's export. {_formats()}"
        )
    for file, _ in inputs.exports:
        file.imported_with = seen
    return inputs


def _as_sheet(frame: pd.DataFrame, number: int, options: Reading) -> ExportFile:
    """Write a DataFrame of labels as text, and tell of the columns that lose something by that."""
    raw, text = read_table(frame, ()), io.StringIO()
    write_csv(raw.frame, text)
    file = ExportFile(Path("labels"), options, sheet=(str(number), text.getvalue().encode()))
    if unnamed := list(raw.unnamed.columns[raw.unnamed.notna().any()]):
        file.note("dropped", f"Columns without a name, by their position: {some(unnamed)}.")
    for name, cells in raw.frame.select_dtypes("category").items():
        is_numbered = pd.api.types.is_numeric_dtype(cells.cat.categories) and len(cells.cat.categories) > 2
        is_key = any(re.fullmatch(key, squashed(str(name))) for key in _keys(file))
        if is_numbered and not cells.cat.ordered and not is_key:
            raise InputError(
                f"The labels' column '{name}' has numbers as its categories, and the study's CSV would make "
                "amounts of them. Rename the categories to words, or give the column as numbers."
            )
    return file


def tell_of_other_files(inputs: InputFiles) -> list[ExportFile]:
    """Note what became of the files that no reader took by themselves, and return those that none used."""
    users = {path.resolve(): file for file, _ in inputs.exports for path in file.companions}
    for file in (file for file in inputs.files if not file.notes):
        if user := users.get(file.path.resolve()):
            file.note("read", f"It belongs to the recording in {user.path.name}.")
        elif file in inputs.unknown:
            file.note("dropped", _why_unknown(file, False))
    return [file for file in inputs.unknown if file.path.resolve() not in users]


def _is_given_label(file: ExportFile, is_named: bool) -> bool:
    """A folder of labels may be the lab's whole folder."""
    is_table = unwrapped_name(file.path).suffix.lower() in _TABLE_SUFFIXES or file.sheet is not None
    is_label = _has_a_key(file) and not _has_gaze(file)
    return is_named or (is_table and is_label and not has_boxes(file))


def _is_lost_label(file: ExportFile, exports: list[Path]) -> bool:
    """A table that only `labels` leads to is surely meant as one, so it is read as one or refused."""
    is_table = unwrapped_name(file.path).suffix.lower() in (".csv", ".tsv") or file.sheet is not None
    return is_table and not any(file.path.resolve().is_relative_to(one.resolve()) for one in exports)


def _keys(file: ExportFile) -> list[str]:
    """Patterns for the headers of the participant and of the task, under our names or the user's."""
    aliases = label_aliases(file.options)
    return [f"({re.escape(squashed(aliases.get(name, name)))}|{name}(id)?)" for name in TRIAL_KEYS]


def _has_a_key(file: ExportFile) -> bool:
    return any(has_header(file, key) for key in _keys(file))


def _has_gaze(file: ExportFile) -> bool:
    """An x counts only in the header, as below it may be a tick."""
    gaze = "(.*gaze)?x(left|right)?|pupil"
    return any(has_header(file, key, gaze) for key in _keys(file)) or reader_for(file) is not None


def _walk(paths: list[Path], out: Path | None) -> Iterator[tuple[Path, bool]]:
    """Each file, and whether it was named itself. Hidden files and studies in a folder are passed over."""
    for path in paths:
        if path.is_file():
            yield path, True
        elif not path.is_dir():
            raise InputError(f"{path} is not a file or a folder. Check the path.")
        else:
            yield from ((found, False) for found in _files_under(path, out))


def _files_under(folder: Path, out: Path | None) -> Iterator[Path]:
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith((".", "~$")):
            continue
        if entry.is_file():
            yield entry
        elif entry.is_dir() and not entry.is_symlink() and not (entry / CONFIG_FILE).exists():
            yield from () if out and entry.resolve() == out.resolve() else _files_under(entry, out)


def _sort(file: ExportFile, inputs: InputFiles, forced: Reader | None, is_named: bool) -> bool:
    # A script may well quote a tracker's header.
    if language_of(file.path.name) and not (forced and is_named):
        return _sort_stimulus(file, inputs, is_code=True)
    found = reader_for(file)
    if found is None or found.name == PLAIN_TABLE:
        if _sort_stimulus(file, inputs, is_code=False):
            return True
        if found is None and _is_label_table(file):
            inputs.labels.append(file)
            inputs.stray.append(file)
            return True
    is_mapped = is_named and file.options.columns.keys() & {"time_ms", "onset_ms"}
    chosen = (
        forced
        if forced and (found or is_named)
        else found or (reader_named(PLAIN_TABLE) if is_mapped else None)
    )
    if not file.first_bytes.strip():
        return False
    # Among a pattern's matches there may be a log, but a tracker's own binary file is surely meant.
    if chosen is None and is_named and not file.head:
        raise InputError(f"{file.name}: {_why_unknown(file, is_named)}")
    inputs.exports += [(file, chosen)] if chosen else []
    return chosen is not None


def _sort_stimulus(file: ExportFile, inputs: InputFiles, is_code: bool) -> bool:
    if file.path.suffix.lower() in _PICTURE_SUFFIXES:
        inputs.pictures.append(file)
    elif not language_of(file.path.name) and has_boxes(file):
        inputs.boxes.append(file)
    elif is_code:
        inputs.code.append(file)
    else:
        return False
    return True


def _is_label_table(file: ExportFile) -> bool:
    """It has a table's key, under our names or the user's, and is no recording. A log may have times too."""
    participant, task = _keys(file)
    marks: list[tuple[str, ...]] = [(task, participant), (task, "(firstline|family|ignorelines|source)")]
    is_sheet = "participants" in (file.path.stem.casefold(), file.sheet and file.sheet[0].casefold())
    marks += [(participant,)] * is_sheet
    return any(has_header(file, *names) for names in marks) and not _has_gaze(file)


def _why_unknown(file: ExportFile, is_named: bool) -> str:
    if not file.first_bytes.strip():
        return "It is empty." + " Export it again." * is_named
    if not file.head and file.path.suffix.lower() not in _REMEDIES:
        return (
            "It is not text in UTF-8, UTF-16 or Windows-1252, or it holds NUL bytes."
            + " Export it again." * is_named
        )
    remedy = _REMEDIES.get(file.path.suffix.lower(), _formats() if is_named else "")
    return f"It is in no format that gazeload knows. {remedy}".strip()


def _formats() -> str:
    known = ", ".join(sorted(one.name for one in registered_readers() if one.name != PLAIN_TABLE))
    return (
        f"The formats are {known}. For another table, name its columns, as in "
        f"{argument('Reading.columns', {'time_ms': 'Time', 'x': 'GazeX', 'y': 'GazeY'})}."
    )
