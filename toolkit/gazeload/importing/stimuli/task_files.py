"""Which of the given files belongs to which task, and the paths under which the study keeps them."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from gazeload.importing.readers.export import ExportFile, path_parts
from gazeload_base.errors import InputError
from gazeload_base.wording import some

# How well a file's name fits a task's.
_SAME_NAME = 3
_SIMILAR_NAME = 2
_PART_OF_NAME = 1
_NO_FIT = 0


@dataclass
class StimulusFiles:
    """The code and the screenshots that the study will hold.

    `sources` and `images` have each stimulus's paths in the study, and `files` the content of each path.
    `texts` has the code of each stimulus that is one file.
    """

    sources: dict[str, str] = field(default_factory=dict)
    images: dict[str, str] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)

    def add_code(self, stimulus: str, name: str, text: str) -> None:
        self.sources[stimulus] = self._add_file("code", name, text.encode())
        self.texts[stimulus] = text

    def add_image(self, stimulus: str, file: ExportFile) -> None:
        self.images[stimulus] = self._add_file("images", file.path.name, file.content())

    def add_project(self, stimulus: str, texts: dict[str, str]) -> None:
        """Add the files that an editor showed, in a folder of their own."""
        folder = self._free_path("code", stimulus, None)
        self.sources[stimulus] = folder
        for name, text in texts.items():
            self.files[f"{folder}/{name}"] = text.encode()

    def _add_file(self, folder: str, name: str, content: bytes) -> str:
        path = self._free_path(folder, name, content)
        self.files[path] = content
        return path

    def _free_path(self, folder: str, name: str, content: bytes | None) -> str:
        """Find a path that is valid on every system, and holds nothing other than this content."""
        safe_name = re.sub(r"[^\w.-]+", "_", name).lstrip(".")[-100:] or "_"
        taken = {"/".join(path.casefold().split("/")[:2]) for path in self.files}
        path = f"{folder}/{safe_name}"
        number = 1
        while path.casefold() in taken and (content is None or self.files.get(path) != content):
            number += 1
            path = f"{folder}/{number}_{safe_name}"
        return path


def file_by_task(files: list[ExportFile], tasks: Collection[str]) -> dict[str, ExportFile]:
    """Find each task's one file by its name."""
    candidates = candidates_by_task(files, tasks)
    return {task: only_file(task_files, f"the task {task}") for task, task_files in candidates.items()}


def candidates_by_task(files: list[ExportFile], tasks: Collection[str]) -> dict[str, list[ExportFile]]:
    """Find for each task the files whose names fit it best. A lone file fits a lone task by any name."""
    if len(files) == 1 and len(tasks) == 1:
        return {next(iter(tasks)): files}
    claims: dict[str, list[tuple[int, ExportFile]]] = {}
    for file in files:
        fits = {task: _name_fit(task, file) for task in tasks}
        claimed = [task for task in tasks if fits[task] > _PART_OF_NAME]
        if not claimed:
            # `loop_odd15.py` is a file of the task `loop_odd`, and not of `loop`.
            parts = [task for task in tasks if fits[task] == _PART_OF_NAME]
            longest = max(map(len, parts), default=0)
            claimed = [task for task in parts if len(task) == longest]
        for task in claimed:
            claims.setdefault(task, []).append((fits[task], file))
    return {task: _best_files(scored) for task, scored in claims.items()}


def file_by_path(files: list[ExportFile], recorded_path: str, hints: Iterable[str]) -> ExportFile | None:
    """Find the file for a path on the recording computer.

    Of namesakes, one wins whose folder or prefix is named as a hint, and then one with more of the path.
    """
    wanted = path_parts(recorded_path.casefold())
    if not wanted:
        return None
    hint_names = {hint.casefold() for hint in hints}
    scored = []
    for file in files:
        name = file.path.name.casefold()
        if not name.endswith(wanted[-1]):
            continue
        parts = [part.casefold() for part in file.path.absolute().parts]
        shared = _shared_ending(parts, wanted)
        prefix = name.removesuffix(wanted[-1]).rstrip("_- ")
        if shared or prefix in hint_names:
            hints_met = len(hint_names & {*parts, prefix})
            scored.append((1000 * hints_met + shared, file))
    return only_file(_best_files(scored), recorded_path) if scored else None


def only_file(candidates: list[ExportFile], what: str) -> ExportFile:
    """Take the first of these files, which must all have the same content."""
    if len({file.content() for file in candidates}) > 1:
        raise InputError(
            f"Several files fit {what}: {some(file.name for file in candidates)}. Give only the right one."
        )
    return candidates[0]


def _name_fit(task: str, file: ExportFile) -> int:
    """Grade how well a file's name fits a task's."""
    task = task.casefold()
    stem = file.path.stem.casefold()
    name = file.path.name.casefold()
    if task in (stem, name):
        return _SAME_NAME
    # The task may be named after another of its files, or with other separators.
    task_stem = re.sub(r"\.[a-z]\w{0,4}$", "", task)
    if _words_and_numbers(stem) in (_words_and_numbers(task), _words_and_numbers(task_stem)):
        return _SIMILAR_NAME
    if name in task and re.search(rf"(?<![\w.]){re.escape(name)}(?!\w)", task):
        return _SIMILAR_NAME
    at_either_end = rf"^{re.escape(task)}([\W_]|(?<=[^\W\d_])\d)|[\W_]{re.escape(task)}$"
    if task in stem and re.search(at_either_end, stem):
        return _PART_OF_NAME
    return _NO_FIT


def _words_and_numbers(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", name)


def _shared_ending(parts: Sequence[str], wanted: Sequence[str]) -> int:
    """Count the last parts that two paths share. If none differs, all that are wanted count."""
    for count, (part, wanted_part) in enumerate(zip(reversed(parts), reversed(wanted), strict=False)):
        if part != wanted_part:
            return count
    return len(wanted)


def _best_files(scored: list[tuple[int, ExportFile]]) -> list[ExportFile]:
    best = max(score for score, _ in scored)
    return [file for score, file in scored if score == best]
