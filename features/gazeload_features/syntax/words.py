"""The words of a source text, and which of them a fixation is on."""

import re
from dataclasses import dataclass

import numpy as np

from gazeload_base.arrays import Floats, Ints

# Runs without a space, cut after the dot of an attribute and before the bracket of a call or an index.
_WORD = re.compile(r"\S+?(?=\s|\Z|(?<=\w)(?:\((?!\))|\[)|(?<=[\w)\]]\.)[^\W\d])")


def with_unix_line_ends(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text)


def line_start_offsets(text: str) -> Ints:
    """Find the offset in the text at which each line starts."""
    return np.array([0, *(line_end.end() for line_end in re.finditer("\n", text))])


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
        """Split a text into its words."""
        spans = np.array([word.span() for word in _WORD.finditer(text)], dtype=np.intp)
        starts, stops = spans.reshape(-1, 2).T
        line_starts = line_start_offsets(text)
        lines = line_starts.searchsorted(starts, "right")
        columns = starts - line_starts[lines - 1] + 1
        return cls(text, starts, stops, lines, columns)

    def __len__(self) -> int:
        return len(self.starts)

    def spelled(self) -> list[str]:
        return [self.text[start:stop] for start, stop in zip(self.starts, self.stops, strict=True)]

    def at(self, lines: Ints, columns: Floats) -> Ints:
        """Find the position of the word at or before each place, or else of its line's first word.

        A place on a blank line gets the next word.
        """
        # As if all lines had this width, so that one number orders the places.
        width = len(self.text) + 1
        places = lines * width + np.nan_to_num(columns).clip(0, width - 1)
        word_places = self.lines * width + self.columns
        at_or_before = word_places.searchsorted(places, "right") - 1
        first_of_line = self.lines.searchsorted(lines)
        return np.maximum(at_or_before, first_of_line).clip(0, len(self) - 1)
