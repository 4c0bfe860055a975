"""The text of the code that was read: from the table `sources`, or from the paths in tasks.csv."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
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

Place = tuple[str, str]
_MOST_CHARACTERS = 200_000
_MOST_BYTES = 4 * _MOST_CHARACTERS
_MOST_PAST_THE_END = 0.1


@dataclass(frozen=True)
class Source:
    """The text of one source file.

    `text` has Unix line ends. `language` is None where no file name tells it. `path` is for showing.
    """

    text: str
    language: str | None
    path: str = ""


def code_of(
    study: Study, fixations: pd.DataFrame, remembered: Sequence[list[str]] = ()
) -> dict[Place, Words]:
    """The words of each task and file among these fixations. It is an error if any code is unknown."""
    code = {}
    for place, lines, only_file in _places(fixations):
        source = _source(study, place, only_file, remembered)
        if source is None:
            raise InputError(
                f"This model reads the code, and there is none for {_name(place)}. Give its path under "
                "`source` in tasks.csv, or its text in a `sources` table (task, text, and file if there are "
                "several)."
            )
        if finding := _check_text(source.text, lines, _name(place)):
            warn("source", f"{finding} They count for its last word.")
        code[place] = Words.of(source.text)
    return code


def known_sources(study: Study, remembered: Sequence[list[str]] = ()) -> dict[Place, Source]:
    """The code that is known of what was fixated. Gaze features need none, so a fault costs only the code."""
    known: dict[Place, Source] = {}
    has_paths = study.tasks is not None and "source" in study.tasks
    if study.fixations is None or "line" not in study.fixations:
        return known
    if study.sources is None and not has_paths and not remembered:
        return known
    fixations, faults = study.fixations[study.fixations["line"].notna()], []
    for place, lines, only_file in _places(fixations if "file" in fixations else fixations.assign(file="")):
        try:
            if source := _source(study, place, only_file, remembered):
                _check_text(source.text, lines, _name(place))
                known[place] = source
        except InputError as error:
            remedy = "Correct `source` in tasks.csv, or the file."
            faults.append(
                Finding("error", "source", f"This code is not used. {error}", remedy, task=place[0])
            )
    handle_findings(faults)
    return known


def compared_with(study: Study, remembered: Sequence[list[str]]) -> tuple[set[str], set[str]]:
    """The tasks for which the study gives code, and among them those whose code is not the remembered one."""
    assert study.fixations is not None
    given, other = set[str](), set[str]()
    if study.sources is None and (study.tasks is None or "source" not in study.tasks):
        return given, other
    fixations = study.fixations.reindex(columns=["task", "file", "line"]).astype({"file": "str"})
    fixations = fixations.dropna(subset="line") if "line" in study.fixations else fixations
    for (task, file), _, only_file in _places(fixations.fillna({"file": ""})):
        # Code that can't be read is told where it is needed.
        with suppress(InputError):
            if own := _source(study, (task, file), only_file, ()):
                given.add(task)
                stored = _stored(task, remembered)
                known = _among(stored, file, only_file)
                if stored and (known is None or shown_lines(known.text) != shown_lines(own.text)):
                    other.add(task)
    return given, other


def to_remember(sources: Mapping[Place, Source]) -> list[list[str]]:
    return [[*place, source.text, source.language or "", source.path] for place, source in sources.items()]


def _places(fixations: pd.DataFrame) -> Iterator[tuple[Place, pd.Series, bool]]:
    """Each task and file, with its fixated lines, and whether it is the task's only file."""
    for task, of_task in fixations.groupby("task"):
        for file, lines in of_task.groupby("file")["line"]:
            yield (task, file), lines, of_task["file"].nunique() == 1


def _name(place: Place) -> str:
    return f"task {place[0]}" + f", file {place[1]}" * bool(place[1])


def _source(study: Study, place: Place, only_file: bool, remembered: Sequence[list[str]]) -> Source | None:
    """The study's own text comes first. `remembered` has a model's, as `to_remember` lists them."""
    task, file = place
    own = _given(study, task, file, only_file) or _on_disk(study, task, file, only_file)
    known = _among(_stored(task, remembered), file, only_file)
    # A request can't say in which language a text is, so the same text keeps the one that it had.
    if own and known and own.text == known.text:
        return replace(known, path=own.path or known.path)
    return own or known


def _stored(task: str, remembered: Sequence[list[str]]) -> dict[str, Source]:
    return {
        name: Source(text, "".join(rest[:1]) or None, "".join(rest[1:]))
        for of, name, text, *rest in remembered
        if of == task
    }


def _among(sources: dict[str, Source], file: str, only_file: bool) -> Source | None:
    """Either side may leave the file unnamed for a task that has only one."""
    if only_file and len(sources) == 1 and not (file and next(iter(sources))):
        return next(iter(sources.values()))
    return sources.get(file)


def _given(study: Study, task: str, file: str, only_file: bool) -> Source | None:
    if study.sources is None:
        return None
    rows = study.sources[study.sources["task"] == task]
    names = rows["file"].fillna("") if "file" in rows else [""] * len(rows)
    texts = zip(names, map(with_unix_line_ends, rows["text"]), strict=True)
    return _among({name: Source(text, language_of(name), name) for name, text in texts}, file, only_file)


def _on_disk(study: Study, task: str, file: str, only_file: bool) -> Source | None:
    # Tables that came without a folder, as a request's do, must not make us read this machine's files.
    if study.folder is None or study.tasks is None or "source" not in study.tasks:
        return None
    named = study.tasks.loc[study.tasks["task"] == task, "source"].dropna()
    if named.empty:
        return None
    place = f"{study.tasks.attrs['name']}, row {named.index[0]}, column 'source'"
    path = study.folder / named.iloc[0].replace("\\", "/")
    if os.path.isdir(path) and file:  # noqa: PTH112 (Path.is_dir raises for a name that is too long)
        path /= file.replace("\\", "/")
    elif not only_file:
        raise InputError(f"{place}: task {task} spans several files. Name the folder that holds them.")
    return Source(read_source(path, place), language_of(path.name), _shown_path(path, file, study.folder))


def _shown_path(path: Path, file: str, folder: Path) -> str:
    """From the root of its repository, if it lies in one. It never tells where that is on this machine."""
    path = path.resolve()
    root = next((one for one in path.parents if (one / ".git").exists()), None)
    if root is None and not file and path.is_relative_to(folder.resolve()):
        root = folder.resolve()
    return path.relative_to(root).as_posix() if root else file or path.name


def read_source(path: Path, place: str) -> str:
    try:
        if not path.is_file():
            raise InputError(f"{place}: {path} is not a file. Give the code's path from the study folder.")
        if path.stat().st_size > _MOST_BYTES:
            raise _too_long(str(path))
        return with_unix_line_ends(decode(path.read_bytes(), str(path))) or " "
    except OSError as error:
        raise InputError(f"{place}: {path} can't be read ({error.strerror}).") from error


def _check_text(text: str, lines: pd.Series, name: str) -> str | None:
    """Raises if the text can't be what was shown. Returns a finding if a few fixations lie past its end."""
    if len(text) > _MOST_CHARACTERS:
        raise _too_long(f"The code of {name}")
    if not text.strip():
        raise InputError(f"The code of {name} is empty. Give the text that was shown.")
    last = text.count("\n") + 1
    past = lines > last
    finding = f"{past.sum():,} of the {len(lines):,} fixations of {name} lie past its last line, {last}."
    if past.mean() > _MOST_PAST_THE_END:
        raise InputError(f"{finding} Give the text that was shown.")
    return finding if past.any() else None


def _too_long(name: str) -> InputError:
    return InputError(f"{name} is over the limit of {_MOST_CHARACTERS:,} characters. Split it into files.")
