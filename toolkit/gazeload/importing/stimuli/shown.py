"""The code and the screenshots that the study will keep, under paths that are safe everywhere."""

import re
from dataclasses import dataclass, field

from gazeload.importing.readers.export import ExportFile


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
