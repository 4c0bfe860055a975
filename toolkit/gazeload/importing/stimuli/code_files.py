"""The source files and screenshots of each task, and where the study will keep them."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from gazeload.importing.readers.export import ExportFile
from gazeload.importing.readers.recorded_paths import short_paths
from gazeload.importing.stimuli.task_files import by_path, by_task
from gazeload.study.sources import read_source
from gazeload_base.arguments import argument
from gazeload_base.listing import some


@dataclass
class Shown:
    """The code and the screenshots by stimulus. `files` has the content of each path in the study."""

    sources: dict[str, str] = field(default_factory=dict)
    images: dict[str, str] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)

    def add_code(self, stimulus: str, name: str, text: str) -> None:
        self.sources[stimulus], self.texts[stimulus] = self._keep("code", name, text.encode()), text

    def add_image(self, stimulus: str, file: ExportFile) -> None:
        self.images[stimulus] = self._keep("images", file.path.name, file.content())

    def add_project(self, stimulus: str, texts: dict[str, str]) -> None:
        self.sources[stimulus] = folder = self._free("code", stimulus, None)
        self.files |= {f"{folder}/{name}": text.encode() for name, text in texts.items()}

    def _keep(self, folder: str, name: str, content: bytes) -> str:
        self.files[path := self._free(folder, name, content)] = content
        return path

    def _free(self, folder: str, name: str, content: bytes | None) -> str:
        """A path that is valid on every system, and holds nothing else."""
        safe = re.sub(r"[^\w.-]+", "_", name).lstrip(".")[-100:] or "_"
        taken = {"/".join(path.casefold().split("/")[:2]) for path in self.files}
        path, number = f"{folder}/{safe}", 1
        while path.casefold() in taken and (content is None or self.files.get(path) != content):
            path = f"{folder}/{(number := number + 1)}_{safe}"
        return path


def with_short_file_names(tables: list[pd.DataFrame]) -> tuple[list[pd.DataFrame], dict[str, str]]:
    """An editor's paths are those of the recording computer. Also returns a full path for each short one."""
    short = short_paths(
        {path for table in tables if "file" in table for path in table["file"].dropna().unique()}
    )
    renamed = [
        table.assign(file=table["file"].map(short).astype("str")) if "file" in table else table
        for table in tables
    ]
    return renamed, {name: path for path, name in sorted(short.items())}


def find_code(
    fixations: pd.DataFrame,
    stimuli: pd.Series,
    all_stimuli: list[str],
    full_paths: dict[str, str],
    code: list[ExportFile],
    named: dict[str, Path],
) -> tuple[Shown, pd.Series]:
    """Match the source files to the stimuli.

    Also returns which fixations are on a file that was not given, in a task for which others were. `stimuli`
    has each fixation's stimulus, and `named` the paths that a table of tasks gives.
    """
    shown, used = Shown(), set[ExportFile]()
    files = fixations["file"] if "file" in fixations else pd.Series(None, fixations.index, dtype="str")
    opened = files.dropna().groupby(stimuli).unique()
    for stimulus, names in opened.items():
        found = {name: by_path(code, full_paths[name], [stimulus]) for name in names}
        if texts := {
            name: read_source(file.path, argument("Stimuli.code")) for name, file in found.items() if file
        }:
            shown.add_project(stimulus, texts)
        for file in filter(None, found.values()):
            used.add(file)
            file.note("read", f"It is code of {stimulus}.")
    for stimulus, path in named.items():
        if stimulus not in opened:
            for file in (file for file in code if file.path.resolve() == path.resolve()):
                used.add(file)
                file.note("read", f"It is the code of {stimulus}.")
            shown.add_code(stimulus, path.name, read_source(path, f"The source of {stimulus}"))
    others = [one for one in all_stimuli if one not in opened and one not in named]
    for stimulus, file in by_task([file for file in code if file not in used], others).items():
        shown.add_code(stimulus, file.path.name, read_source(file.path, argument("Stimuli.code")))
        file.note("read", f"It is the code of {stimulus}.")
    kept = (stimuli.map(shown.sources).astype("str") + "/" + files).isin(shown.files)
    return shown, files.notna() & stimuli.isin(shown.sources) & ~kept


def tell_of_unused(files: list[ExportFile], stimuli: list[str]) -> None:
    for file in files:
        if not file.notes:
            file.note(
                "dropped", f"Its name fits no task, and no editor's log names it. The tasks: {some(stimuli)}."
            )
