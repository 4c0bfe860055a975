"""All that is derived from one source text, worked out once."""

from dataclasses import dataclass
from functools import lru_cache

import pandas as pd

from gazeload_features.syntax.fragments import derive_fragments
from gazeload_features.syntax.grammars import parse
from gazeload_features.syntax.lines import is_blank_or_brackets, line_facts


@dataclass(frozen=True, eq=False)
class Analysis:
    lines: pd.DataFrame
    fragments: pd.DataFrame
    ignored_lines: pd.DataFrame


@lru_cache(maxsize=256)
def analyse(text: str, language: str | None) -> Analysis:
    """Derive the fragments, the lines to ignore and the facts about each line of a source text.

    `text` has Unix line ends. Callers share the result, so they must not change it.
    """
    lines, root = text.split("\n"), parse(text, language)
    ignored = [number for number, line in enumerate(lines, 1) if is_blank_or_brackets(line)]
    # What follows the last line end is no line.
    return Analysis(
        line_facts(lines, root).head(len(lines) - (lines[-1] == "")),
        derive_fragments(lines, root),
        pd.DataFrame({"line": ignored}, dtype="int64"),
    )
