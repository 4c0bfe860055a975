"""What a user can tell the import about trials and about the code."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from os import PathLike
from pathlib import Path

from gazeload.io.table_reading import PathArg
from gazeload_base.errors import InputError, argument
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.screen.boxes import PLACEMENTS, Editor

Paths = PathArg | Sequence[PathArg]
_FIELD = r"\{[^\W\d]\w*\}"


@dataclass(frozen=True, kw_only=True)
class Trials:
    """How to find participants and trials, where the exports' own columns and messages are not enough.

    Args:
        pattern: The end of each file's path without its suffix, as in `{participant}_{task}` or
            `{participant}/*`. Any other name in braces becomes a label, as in `{group}/{participant}`.
        start: A regular expression for the message that starts a trial. A group in it names the task.
        end: A regular expression for the message that ends a trial.
        join_repeats: Whether a task that one recording shows several times is one trial. Otherwise its
            showings become `task`, `task (2)` and so on.
        skip: Tasks to leave out, as names or as patterns such as `cross*`. Letter case does not matter.
    """

    pattern: str | None = None
    start: str | None = None
    end: str | None = None
    join_repeats: bool = False
    skip: Sequence[str] = ()

    def __post_init__(self) -> None:
        skip = (self.skip,) if isinstance(self.skip, str) else tuple(self.skip)
        object.__setattr__(self, "skip", skip)
        if self.end and not self.start:
            raise InputError(f"{argument('Trials.end')} needs {argument('Trials.start')}. Give that too.")
        if self.pattern is not None and not re.search(_FIELD, self.pattern):
            raise InputError(
                f"{argument('Trials.pattern')} needs {{participant}}, {{task}} or a label's name, as in "
                "{participant}_{task}."
            )
        path_expression = self._path_expression() if self.pattern else None
        for expression in (self.start, self.end, path_expression):
            try:
                re.compile(expression or "")
            except re.error as error:
                raise InputError(f"'{expression}' is not a valid pattern: {error}. Correct it.") from None

    def skips(self, task: str) -> bool:
        """Tell whether a task is left out.

        Args:
            task: The task's name.
        """
        if task in self.skip:
            return True
        return any(fnmatchcase(task.casefold(), pattern.casefold()) for pattern in self.skip)

    def named_by(self, path: Path) -> dict[str, str]:
        # The pattern's fields in a file's path. A docstring would put this into the API reference.
        if self.pattern is None:
            return {}
        path_with_suffix = path.absolute()
        for candidate in (path_with_suffix.with_suffix(""), path_with_suffix):
            match = re.search(self._path_expression(), candidate.as_posix())
            if match:
                return match.groupdict()
        raise InputError(
            f"{path} does not fit the pattern '{self.pattern}'. Rename it, or change "
            f"{argument('Trials.pattern')}."
        )

    def _path_expression(self) -> str:
        """Translate the pattern into a regular expression for the end of a path."""
        parts = re.split(rf"({_FIELD}|\*)", (self.pattern or "").replace("\\", "/"))
        expression = ""
        for part in parts:
            if part == "*":
                expression += "[^/]*"
            elif re.fullmatch(_FIELD, part):
                expression += f"(?P<{part[1:-1]}>[^/]+?)"
            else:
                expression += re.escape(part)
        return f"(?i)/{expression}$"


@dataclass(frozen=True, kw_only=True)
class Stimuli:
    """The code that was shown to the participants.

    Args:
        code: Source files or folders, with any boxes and screenshots. Files are matched to tasks by their
            names.
        editor: Where the code was on the screen, for tasks that have no boxes. Without it, a task's
            screenshot tells.
        correct_offset: Whether to estimate how far each trial's gaze lies above or below the code. It is
            recorded in drift_correction.csv.
        correct_drift: Whether to estimate, in place of one offset, an error that changes over a trial and
            across the screen. It is recorded in the same way.
        placement: How the screenshots were shown on a screen of another size: "centre" or "top-left" at their
            own size, "fit" in their own shape, or "stretch". It also brings the gaze of participants with
            different screens onto one.
    """

    code: Paths = ()
    editor: Editor | None = None
    correct_offset: bool = False
    correct_drift: bool = False
    placement: str | None = None

    def __post_init__(self) -> None:
        if self.placement not in (None, *PLACEMENTS):
            raise InputError(f"Unknown placement '{self.placement}'. Use one of: {', '.join(PLACEMENTS)}.")
        if self.correct_offset and self.correct_drift:
            raise InputError(
                f"{argument('Stimuli.correct_drift')} includes any offset. Leave out "
                f"{argument('Stimuli.correct_offset')}."
            )


def as_paths(paths: Paths) -> list[Path]:
    """Make a list of one path or of several."""
    if isinstance(paths, str | PathLike):
        return [Path(paths)]
    return [Path(path) for path in paths]


def path_labels(trials: Trials) -> list[str]:
    """List the pattern's fields that are labels."""
    names = [field[1:-1] for field in re.findall(_FIELD, trials.pattern or "")]
    return [name for name in names if name not in TRIAL_KEYS]
