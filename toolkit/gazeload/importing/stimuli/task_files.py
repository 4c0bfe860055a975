"""Which of the given files belongs to which task, and the paths under which the study keeps them."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from gazeload.importing.readers.export import ExportFile, path_parts
from gazeload_base.errors import InputError
from gazeload_base.wording import some


@dataclass
class Shown:
    """The code and the screenshots by stimulus. `files` has the content of each path in the study."""

    sources: dict[str, str] = field(default_factory=dict)
    images: dict[str, str] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)

    def copy(self) -> "Shown":
        return Shown(**{name: dict(own) for name, own in vars(self).items()})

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


def by_task(files: list[ExportFile], tasks: Collection[str]) -> dict[str, ExportFile]:
    return {task: only_one(own, f"the task {task}") for task, own in best_fitting(files, tasks).items()}


def best_fitting(files: list[ExportFile], tasks: Collection[str]) -> dict[str, list[ExportFile]]:
    """A file has a task's name, or has it at either end of its own, or the task's name holds the file's."""
    if len(files) == 1 and len(tasks) == 1:
        return {next(iter(tasks)): files}
    claims: dict[str, list[tuple[int, ExportFile]]] = {}
    for file in files:
        fits = {task: fit for task in tasks if (fit := _fit(task, file))}
        longest = max((len(task) for task, fit in fits.items() if fit == 1), default=0)
        for task, fit in fits.items():
            if fit > 1 or (len(task) == longest and max(fits.values()) == 1):
                claims.setdefault(task, []).append((fit, file))
    return {task: _best(found) for task, found in claims.items()}


def by_path(files: list[ExportFile], recorded: str, hints: Iterable[str]) -> ExportFile | None:
    """The file for a path on the recording computer. Of namesakes, one in a folder named as a hint wins."""
    wanted, folded = path_parts(recorded.casefold()), {hint.casefold() for hint in hints}
    found = []
    for file in files:
        if wanted and (name := file.path.name.casefold()).endswith(wanted[-1]):
            own = [part.casefold() for part in file.path.absolute().parts]
            shared = next(
                (
                    n
                    for n, pair in enumerate(zip(own[::-1], wanted[::-1], strict=False))
                    if len(set(pair)) > 1
                ),
                len(wanted),
            )
            owner = name.removesuffix(wanted[-1]).rstrip("_- ")
            if shared or owner in folded:
                found.append((1000 * len(folded & {*own, owner}) + shared, file))
    return only_one(_best(found), recorded) if found else None


def _fit(task: str, file: ExportFile) -> int:
    task, stem, name = task.casefold(), file.path.stem.casefold(), file.path.name.casefold()
    if task in (stem, name):
        return 3
    # The task may be named after another of its files, or with other separators.
    if _loosely(stem) in (_loosely(task), _loosely(re.sub(r"\.[a-z]\w{0,4}$", "", task))):
        return 2
    if name in task and re.search(rf"(?<![\w.]){re.escape(name)}(?!\w)", task):
        return 2
    return int(
        task in stem
        and bool(re.search(rf"^{re.escape(task)}([\W_]|(?<=[^\W\d_])\d)|[\W_]{re.escape(task)}$", stem))
    )


def _loosely(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", name)


def _best(found: list[tuple[int, ExportFile]]) -> list[ExportFile]:
    return [file for merit, file in found if merit == max(merit for merit, _ in found)]


def only_one(best: list[ExportFile], what: str) -> ExportFile:
    if len({file.content() for file in best}) > 1:
        raise InputError(
            f"Several files fit {what}: {some(file.name for file in best)}. Give only the right one."
        )
    return best[0]
