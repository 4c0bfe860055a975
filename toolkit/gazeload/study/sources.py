"""The text of the code that was read: from the table `sources`, or from the paths in tasks.csv.

A model stores the code that it was trained on, and falls back on that `remembered` code.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from gazeload.io.table_reading import decode
from gazeload.study.folder import Study
from gazeload.study.provenance import shown_lines
from gazeload_base.errors import InputError
from gazeload_base.findings import Finding, handle_findings, warn
from gazeload_features.syntax.parsing import language_of
from gazeload_features.syntax.words import Words, with_unix_line_ends

# A task and one of its files, which is "" where it is unnamed.
Place = tuple[str, str]
# For each file: task, file, text, language and path. Older models lack the last two.
RememberedCode = Sequence[list[str]]

_MOST_CHARACTERS = 200_000
_MOST_BYTES = 4 * _MOST_CHARACTERS
# With a greater share of the fixations past its last line, a text is not the one that was shown.
_MOST_PAST_THE_END = 0.1


@dataclass(frozen=True)
class Source:
    """The text of one source file.

    `text` has Unix line ends. `language` is None where no file name tells it. `path` is for showing.
    """

    text: str
    language: str | None
    path: str = ""


@dataclass(frozen=True)
class _FixatedFile:
    """A file that has fixations, with the line of each, and whether its task has no other such file."""

    task: str
    name: str
    lines: pd.Series
    is_only_file: bool

    @property
    def place(self) -> Place:
        return self.task, self.name

    @property
    def title(self) -> str:
        return f"task {self.task}, file {self.name}" if self.name else f"task {self.task}"


def known_sources(study: Study, remembered: RememberedCode = ()) -> dict[Place, Source]:
    """Collect the code of the fixated files, as far as it is known.

    Gaze features need no code, so a faulty file is a finding that costs only that file.
    """
    if study.fixations is None or "line" not in study.fixations:
        return {}
    if not _has_code(study) and not remembered:
        return {}
    fixations = study.fixations[study.fixations["line"].notna()]
    if "file" not in fixations:
        fixations = fixations.assign(file="")

    sources = {}
    findings = []
    for file in _fixated_files(fixations):
        try:
            source = _find_source(study, file, remembered)
            if source is not None:
                _check_text(source.text, file)
                sources[file.place] = source
        except InputError as error:
            message = f"This code is not used. {error}"
            remedy = "Correct `source` in tasks.csv, or the file."
            findings.append(Finding("error", "source", message, remedy, task=file.task))
    handle_findings(findings)
    return sources


def code_of(study: Study, fixations: pd.DataFrame, remembered: RememberedCode = ()) -> dict[Place, Words]:
    """Split the code of each fixated file into words, for a model that can't do without any of it."""
    code = {}
    for file in _fixated_files(fixations):
        source = _find_source(study, file, remembered)
        if source is None:
            raise InputError(
                f"This model reads the code, and there is none for {file.title}. Give its path under "
                "`source` in tasks.csv, or its text in a `sources` table (task, text, and file if there are "
                "several)."
            )
        doubt = _check_text(source.text, file)
        if doubt:
            warn("source", f"{doubt} They count for its last word.")
        code[file.place] = Words.of(source.text)
    return code


def compare_with_remembered(study: Study, remembered: RememberedCode) -> tuple[set[str], set[str]]:
    """Find the tasks for which the study has code, and among them those whose remembered code differs."""
    assert study.fixations is not None
    if not _has_code(study):
        return set(), set()
    fixations = study.fixations.reindex(columns=["task", "file", "line"])
    fixations = fixations.astype({"file": "str"}).fillna({"file": ""})
    if "line" in study.fixations:
        fixations = fixations.dropna(subset="line")

    with_code = set()
    with_other_code = set()
    for file in _fixated_files(fixations):
        try:
            source = _study_source(study, file)
        except InputError:
            # Code that can't be read is told of where it is needed.
            continue
        if source is None:
            continue
        with_code.add(file.task)
        stored_files = _remembered_files(file.task, remembered)
        stored = _source_among(stored_files, file)
        is_same = stored is not None and shown_lines(stored.text) == shown_lines(source.text)
        if stored_files and not is_same:
            with_other_code.add(file.task)
    return with_code, with_other_code


def to_remember(sources: Mapping[Place, Source]) -> list[list[str]]:
    """List the sources in the form in which a model stores them."""
    return [
        [task, file, source.text, source.language or "", source.path]
        for (task, file), source in sources.items()
    ]


def read_source(path: Path, place: str) -> str:
    """Read a source file, with Unix line ends. `place` says in an error where the file was named."""
    try:
        if not path.is_file():
            raise InputError(f"{place}: {path} is not a file. Give the code's path from the study folder.")
        if path.stat().st_size > _MOST_BYTES:
            raise _too_long(str(path))
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{place}: {path} can't be read ({error.strerror}).") from error
    text = with_unix_line_ends(decode(content, str(path)))
    if len(text) > _MOST_CHARACTERS:
        raise _too_long(str(path))
    return text or " "


def _has_code(study: Study) -> bool:
    return study.sources is not None or (study.tasks is not None and "source" in study.tasks)


def _fixated_files(fixations: pd.DataFrame) -> Iterator[_FixatedFile]:
    for task, task_fixations in fixations.groupby("task"):
        is_only_file = task_fixations["file"].nunique() == 1
        for name, lines in task_fixations.groupby("file")["line"]:
            yield _FixatedFile(task, name, lines, is_only_file)


def _find_source(study: Study, file: _FixatedFile, remembered: RememberedCode) -> Source | None:
    """Take a file's text from the study, or else from the remembered code."""
    source = _study_source(study, file)
    stored = _source_among(_remembered_files(file.task, remembered), file)
    if source is None:
        return stored
    # A request can't say in which language a text is, so the same text keeps the one that it had.
    if stored is not None and stored.text == source.text:
        return replace(stored, path=source.path or stored.path)
    return source


def _study_source(study: Study, file: _FixatedFile) -> Source | None:
    return _source_in_table(study, file) or _source_on_disk(study, file)


def _remembered_files(task: str, remembered: RememberedCode) -> dict[str, Source]:
    sources = {}
    for entry in remembered:
        stored_task, name, text, language, path = [*entry, "", ""][:5]
        if stored_task == task:
            sources[name] = Source(text, language or None, path)
    return sources


def _source_among(sources: dict[str, Source], file: _FixatedFile) -> Source | None:
    """Pick a file from a task's sources. Either side may leave it unnamed if the task has only one."""
    if file.is_only_file and len(sources) == 1:
        ((name, source),) = sources.items()
        if not name or not file.name:
            return source
    return sources.get(file.name)


def _source_in_table(study: Study, file: _FixatedFile) -> Source | None:
    """Look a file up in the study's table `sources`."""
    if study.sources is None:
        return None
    rows = study.sources[study.sources["task"] == file.task]
    names = rows["file"].fillna("") if "file" in rows else [""] * len(rows)
    sources = {}
    for name, text in zip(names, rows["text"], strict=True):
        sources[name] = Source(with_unix_line_ends(text), language_of(name), name)
    return _source_among(sources, file)


def _source_on_disk(study: Study, file: _FixatedFile) -> Source | None:
    """Read a file by its task's `source` in tasks.csv, which names the file itself or a folder with it."""
    # Tables that came without a folder, as a request's do, must not make us read this machine's files.
    if study.folder is None or study.tasks is None or "source" not in study.tasks:
        return None
    cells = study.tasks.loc[study.tasks["task"] == file.task, "source"].dropna()
    if cells.empty:
        return None
    cell_name = f"{study.tasks.attrs['name']}, row {cells.index[0]}, column 'source'"
    path = study.folder / cells.iloc[0].replace("\\", "/")
    if os.path.isdir(path) and file.name:  # noqa: PTH112 (Path.is_dir raises for a name that is too long)
        path /= file.name.replace("\\", "/")
    elif not file.is_only_file:
        raise InputError(
            f"{cell_name}: task {file.task} spans several files. Name the folder that holds them."
        )
    text = read_source(path, cell_name)
    return Source(text, language_of(path.name), _shown_path(path, file.name, study.folder))


def _shown_path(path: Path, file_name: str, study_folder: Path) -> str:
    """Name a file from the root of its repository or its study, and never by its place on this machine."""
    path = path.resolve()
    for parent in path.parents:
        if (parent / ".git").exists():
            return path.relative_to(parent).as_posix()
    if file_name:
        return file_name
    study_folder = study_folder.resolve()
    if path.is_relative_to(study_folder):
        return path.relative_to(study_folder).as_posix()
    return path.name


def _check_text(text: str, file: _FixatedFile) -> str | None:
    """Raise if the text can't be what was shown. If just a few fixations lie past its end, say so."""
    if len(text) > _MOST_CHARACTERS:
        raise _too_long(f"The code of {file.title}")
    if not text.strip():
        raise InputError(f"The code of {file.title} is empty. Give the text that was shown.")
    last_line = text.count("\n") + 1
    is_past = file.lines > last_line
    if not is_past.any():
        return None
    doubt = (
        f"{is_past.sum():,} of the {len(file.lines):,} fixations of {file.title} lie past its last line, "
        f"{last_line}."
    )
    if is_past.mean() > _MOST_PAST_THE_END:
        raise InputError(f"{doubt} Give the text that was shown.")
    return doubt


def _too_long(name: str) -> InputError:
    return InputError(f"{name} is over the limit of {_MOST_CHARACTERS:,} characters. Split it into files.")
