"""The text of the code that was read: from the table `sources`, or from the paths in tasks.csv."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from gazeload.errors import InputError
from gazeload.notices import notice
from gazeload.study.folder import Study
from gazeload.tables.reading import decode
from gazeload_features.words import Words, with_unix_line_ends

Place = tuple[str, str]
_MOST_CHARACTERS = 200_000
_MOST_BYTES = 4 * _MOST_CHARACTERS
_MOST_PAST_THE_END = 0.1


def code_of(
    study: Study, fixations: pd.DataFrame, remembered: Iterable[list[str]] = ()
) -> dict[Place, Words]:
    """The words of each task and file among these fixations.

    The study's own text comes first. `remembered` has the task, file and text that a model was trained on.
    """
    known = {(task, file): text for task, file, text in remembered}
    code = {}
    for task, of_task in fixations.groupby("task"):
        for file, lines in of_task.groupby("file")["line"]:
            name = f"task {task}" + f", file {file}" * bool(file)
            only_file = of_task["file"].nunique() == 1
            text = _given(study, task, file, only_file) or _on_disk(study, task, file, only_file)
            text = text or _among(
                {own: one for (of, own), one in known.items() if of == task}, file, only_file
            )
            code[task, file] = _checked_words(text, lines, name)
    return code


def _among(texts: dict[str, str], file: str, only_file: bool) -> str | None:
    """Either side may leave the file unnamed for a task that has only one."""
    if only_file and len(texts) == 1 and not (file and next(iter(texts))):
        return next(iter(texts.values()))
    return texts.get(file)


def _given(study: Study, task: str, file: str, only_file: bool) -> str | None:
    if study.sources is None:
        return None
    rows = study.sources[study.sources["task"] == task]
    files = rows["file"].fillna("") if "file" in rows else [""] * len(rows)
    return _among(dict(zip(files, rows["text"], strict=True)), file, only_file)


def _on_disk(study: Study, task: str, file: str, only_file: bool) -> str | None:
    # Tables that came without a folder, as a request's do, must not make us read this machine's files.
    if study.folder is None or study.tasks is None or "source" not in study.tasks:
        return None
    named = study.tasks.loc[study.tasks["task"] == task, "source"].dropna()
    if named.empty:
        return None
    place = f"{study.tasks.attrs['name']}, row {named.index[0]}, column 'source'"
    path = study.folder / named.iloc[0].replace("\\", "/")
    if path.is_dir() and file:
        path /= file.replace("\\", "/")
    elif not only_file:
        raise InputError(f"{place}: task {task} spans several files. Name the folder that holds them.")
    return _read(path, place)


def _read(path: Path, place: str) -> str:
    if not path.is_file():
        raise InputError(f"{place}: {path} is not a file. Give the code's path from the study folder.")
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise _too_long(str(path))
        return decode(path.read_bytes(), str(path)) or " "
    except OSError as error:
        raise InputError(f"{place}: {path} can't be read ({error.strerror}).") from error


def _checked_words(text: str | None, lines: pd.Series, name: str) -> Words:
    if text is None:
        raise InputError(
            f"This model reads the code, and there is none for {name}. Give its path under `source` in "
            "tasks.csv, or its text in a `sources` table (task, text, and file if there are several)."
        )
    if len(text) > _MOST_CHARACTERS:
        raise _too_long(f"The code of {name}")
    words = Words.of(with_unix_line_ends(text))
    if not len(words):
        raise InputError(f"The code of {name} is empty. Give the text that was shown.")
    last = words.text.count("\n") + 1
    if (past := lines > last).any():
        finding = f"{past.sum():,} of the {len(lines):,} fixations of {name} lie past its last line, {last}."
        if past.mean() > _MOST_PAST_THE_END:
            raise InputError(f"{finding} Give the text that was shown.")
        notice(f"{finding} They count for its last word.")
    return words


def _too_long(name: str) -> InputError:
    return InputError(f"{name} is over the limit of {_MOST_CHARACTERS:,} characters. Split it into files.")
