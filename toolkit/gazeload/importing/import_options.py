"""What a user can tell the import about trials and about the code."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from gazeload.files.table_reading import PathArg
from gazeload_base.arguments import argument
from gazeload_base.errors import InputError
from gazeload_features.screen.boxes import Editor

Paths = PathArg | Sequence[PathArg]


@dataclass(frozen=True, kw_only=True)
class Trials:
    """How to find participants and trials, where the exports' own columns and messages don't do.

    pattern: the end of each path, less its suffix, as in `{participant}_{task}` or `{participant}/*`.
    start, end: regular expressions for the messages around a trial. A group in `start` names the task.
    join_repeats: a task that one recording shows several times is one trial, and not `task`, `task (2)`.
    """

    pattern: str | None = None
    start: str | None = None
    end: str | None = None
    join_repeats: bool = False

    def __post_init__(self) -> None:
        if self.end and not self.start:
            raise InputError(f"{argument('Trials.end')} needs {argument('Trials.start')}. Give that too.")
        if self.pattern is not None and not re.search(r"\{(participant|task)\}", self.pattern):
            raise InputError(
                f"{argument('Trials.pattern')} needs {{participant}}, {{task}} or both, as in "
                "{participant}_{task}."
            )
        for expression in (self.start, self.end, self.pattern and self._path_expression()):
            try:
                re.compile(expression or "")
            except re.error as error:
                raise InputError(f"'{expression}' is not a valid pattern: {error}. Correct it.") from None

    def named_by(self, path: Path) -> dict[str, str]:
        if self.pattern is None:
            return {}
        for name in (path.absolute().with_suffix(""), path.absolute()):
            if found := re.search(self._path_expression(), name.as_posix()):
                return found.groupdict()
        raise InputError(
            f"{path} does not fit the pattern '{self.pattern}'. Rename it, or change "
            f"{argument('Trials.pattern')}."
        )

    def _path_expression(self) -> str:
        parts = re.split(r"(\{participant\}|\{task\}|\*)", (self.pattern or "").replace("\\", "/"))
        fields = {"{participant}": "(?P<participant>[^/]+?)", "{task}": "(?P<task>[^/]+?)", "*": "[^/]*"}
        return "(?i)/" + "".join(fields.get(part) or re.escape(part) for part in parts) + "$"


@dataclass(frozen=True, kw_only=True)
class Stimuli:
    """The code that was shown.

    code: source files or folders, with their boxes and screenshots. Files are matched to tasks by name.
    editor: where the code was on the screen, for tasks that have no boxes.
    correct_offset: estimate each trial's vertical offset, and record it in study.toml.
    """

    code: Paths = ()
    editor: Editor | None = None
    correct_offset: bool = False


def as_paths(paths: Paths) -> list[Path]:
    return [Path(path) for path in ([paths] if isinstance(paths, str | PathLike) else paths)]
