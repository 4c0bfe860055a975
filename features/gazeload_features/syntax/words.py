"""The words of a source text, and which of them a fixation is on."""

import re
from dataclasses import dataclass

import numpy as np

from gazeload_base.arrays import Floats, Ints

# Runs without a space, cut after the dot of an attribute and before the bracket of a call or an index.
_WORD = re.compile(r"\S+?(?=\s|\Z|(?<=\w)(?:\((?!\))|\[)|(?<=[\w)\]]\.)[^\W\d])")


def with_unix_line_ends(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text)


@dataclass(frozen=True, eq=False)
class Words:
    """The words of a source text, and where each of them stands.

    `starts` and `stops` are offsets in the text. Lines and columns count from 1.
    """

    text: str
    starts: Ints
    stops: Ints
    lines: Ints
    columns: Ints

    @classmethod
    def of(cls, text: str) -> "Words":
        starts, stops = np.array([one.span() for one in _WORD.finditer(text)], dtype=np.intp).reshape(-1, 2).T
        line_starts = np.array([0, *(one.end() for one in re.finditer("\n", text))])
        lines = line_starts.searchsorted(starts, "right")
        return cls(text, starts, stops, lines, starts - line_starts[lines - 1] + 1)

    def __len__(self) -> int:
        return len(self.starts)

    def spelled(self) -> list[str]:
        return [self.text[start:stop] for start, stop in zip(self.starts, self.stops, strict=True)]

    def at(self, lines: Ints, columns: Floats) -> Ints:
        """The word at or before each column, else its line's first. A blank line takes the next word."""
        width = len(self.text) + 1
        places = lines * width + np.nan_to_num(columns).clip(0, width - 1)
        before = (self.lines * width + self.columns).searchsorted(places, "right") - 1
        return np.maximum(before, self.lines.searchsorted(lines)).clip(0, len(self) - 1)
