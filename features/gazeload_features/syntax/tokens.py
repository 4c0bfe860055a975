"""The tokens of a source text, and finding the programs that are copies of one another."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from tree_sitter import Node

from gazeload_features.syntax import parsing as kinds
from gazeload_features.syntax.parsing import parse

TOKEN_KINDS = ("identifier", "keyword", "type", "literal", "operator", "punctuation", "comment")
_LITERAL = re.compile(
    r"(.*_)?(string|literal|integer|float|number|regex)|true|false|null|none|undefined|nullptr"
)
# These are named like literals, but are made of other things.
_NO_LITERALS = ("concatenated_string", "class_literal", "compound_literal_expression")
_TYPES = (
    "type_identifier",
    "primitive_type",
    "predefined_type",
    "boolean_type",
    "void_type",
    "implicit_type",
)


def tokens_of(text: str, language: str | None) -> pd.DataFrame:
    """Each token's `line`, first `column`, `token` and `kind`. One of several lines has a row on each."""
    content = np.frombuffer(text.encode(errors="replace"), np.uint8)
    # The parser counts bytes, of which all but a character's first begin with the bits 10.
    character_at = np.r_[0, np.cumsum(content >> 6 != 2)]
    line_starts = np.array([0, *(one.end() for one in re.finditer("\n", text))])
    rows, pending = [], [(child, "") for child in reversed(parse(text, language).children)]
    while pending:
        node, parent = pending.pop()
        if (kind := _kind(node, parent)) is None:
            pending += [(child, node.type) for child in reversed(node.children)]
            continue
        for piece in re.compile(r"\S(.*\S)?").finditer(text, *character_at[[node.start_byte, node.end_byte]]):
            line = int(line_starts.searchsorted(piece.start(), "right"))
            rows.append((line, piece.start() - line_starts[line - 1] + 1, piece[0], kind))
    return pd.DataFrame(rows, columns=["line", "column", "token", "kind"]).astype(
        {"line": int, "column": int}
    )


def _kind(node: Node, parent: str) -> str | None:
    """None for a node that is made of several tokens."""
    name = node.type
    if name.endswith("comment"):
        return "comment"
    if node.is_named and name not in _NO_LITERALS and _LITERAL.fullmatch(name):
        # A string that stands alone is Python's documentation.
        stands_alone = name == "string" and parent in ("expression_statement", "block", "module")
        return "comment" if stands_alone else "literal"
    if name in _TYPES or parent in ("integral_type", "floating_point_type", "sized_type_specifier"):
        return "type"
    if node.child_count:
        return None
    if name.endswith("identifier"):
        return "type" if parent == "type" else "identifier"
    if name in kinds.OPERATORS and (name == "=" or not any(one in parent for one in kinds.NOT_OPERATIONS)):
        return "operator"
    return "keyword" if re.search(rb"\w", node.text or b"") else "punctuation"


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
