"""Finding programs that are copies of one another.

These are the clone types 2c and 3-1 of NiCad (Roy and Cordy), with its limit of 30% of the lines. Layout and
comments never count. Unlike NiCad, this ignores the order of the lines that two programs share.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from gazeload_features.syntax.tokens import tokens_of

_LEAST_SHARED = 0.7


def clone_pairs(programs: Mapping[str, Sequence[tuple[str, str | None]]]) -> list[tuple[str, str]]:
    """The programs that share most of their lines, or that differ only in their names and literals.

    Each program is given as the text and the language of each of its files.
    """
    names, parsed = list(programs), [[_lines(*file) for file in files] for files in programs.values()]
    literal = [Counter(line for lines, _ in files for line in lines) for files in parsed]
    renamed = [Counter([tuple(lines for _, lines in files)]) for files in parsed]
    found = {*_sharing(literal), *_sharing(renamed)}
    return [(names[first], names[second]) for first, second in sorted(found) if literal[first]]


def _sharing(bags: Sequence[Counter]) -> list[tuple[int, int]]:  # type: ignore[type-arg]
    columns: dict[object, int] = {}
    cells = [
        (row, columns.setdefault((item, copy), len(columns)))
        for row, bag in enumerate(bags)
        for item, count in bag.items()
        for copy in range(count)
    ]
    if not cells:
        return []
    has = csr_array((np.ones(len(cells)), np.transpose(cells)), shape=(len(bags), len(columns)))
    shared, sizes = (has @ has.T).tocoo(), has.sum(axis=1)
    is_clone = shared.data / np.maximum(sizes[shared.row], sizes[shared.col]) >= _LEAST_SHARED
    return [
        pair for pair in zip(shared.row[is_clone], shared.col[is_clone], strict=True) if pair[0] < pair[1]
    ]


@lru_cache(maxsize=256)
def _lines(text: str, language: str | None) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The lines as they are, and with each name as the number of its first use and all literals alike."""
    tokens = tokens_of(text, language).query("kind != 'comment'")
    is_name = tokens["kind"] == "identifier"
    numbers = pd.Series(pd.factorize(tokens["token"].where(is_name))[0], tokens.index).astype(str)
    renamed = tokens["token"].mask(is_name, "name" + numbers).mask(tokens["kind"] == "literal", "literal")
    literal, abstract = (
        tuple(line for line in words.groupby(tokens["line"]).agg(" ".join) if re.search(r"\w", line))
        for words in (tokens["token"], renamed)
    )
    return literal, abstract
