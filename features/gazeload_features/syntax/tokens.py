"""The tokens of a source text, and finding the programs that are copies of one another."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from tree_sitter import Node

from gazeload_features.syntax.parsing import OPERATORS, is_punctuation, parse
from gazeload_features.syntax.words import line_start_offsets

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
_PARENTS_OF_TYPES = ("integral_type", "floating_point_type", "sized_type_specifier")
_STRIPPED_LINE = re.compile(r"\S(.*\S)?")
# Two programs are clones if they share this much of the longer one's lines.
_LEAST_SHARED = 0.7


def tokens_of(text: str, language: str | None) -> pd.DataFrame:
    """List the `line`, first `column`, `token` and `kind`. A token has a row on each of its lines."""
    # The parser counts bytes, of which all but a character's first begin with the bits 10.
    content = np.frombuffer(text.encode(errors="replace"), np.uint8)
    starts_character = content >> 6 != 0b10
    characters_before = np.append(0, np.cumsum(starts_character))
    line_starts = line_start_offsets(text)

    rows = []
    for node, kind in _token_nodes(parse(text, language)):
        start = characters_before[node.start_byte]
        stop = characters_before[node.end_byte]
        for piece in _STRIPPED_LINE.finditer(text, start, stop):
            line = int(line_starts.searchsorted(piece.start(), "right"))
            column = piece.start() - line_starts[line - 1] + 1
            rows.append((line, column, piece[0], kind))
    tokens = pd.DataFrame(rows, columns=["line", "column", "token", "kind"])
    return tokens.astype({"line": int, "column": int})


def clone_pairs(programs: Mapping[str, Sequence[tuple[str, str | None]]]) -> list[tuple[str, str]]:
    """Find the programs that share most of their lines, or that differ only in their names and literals.

    Each program is given by name, as the text and the language of each of its files.
    """
    line_bags: list[Counter[Hashable]] = []
    renamed_bags: list[Counter[Hashable]] = []
    for files in programs.values():
        normalised = [_normalised_lines(text, language) for text, language in files]
        line_bags.append(Counter(line for file in normalised for line in file.verbatim))
        # A renamed program must match as a whole, so it is the only item in its bag.
        renamed_program = tuple(file.renamed for file in normalised)
        renamed_bags.append(Counter([renamed_program]))

    names = list(programs)
    pairs = _similar_bags(line_bags) | _similar_bags(renamed_bags)
    return [(names[first], names[second]) for first, second in sorted(pairs) if line_bags[first]]


def _token_nodes(root: Node) -> Iterator[tuple[Node, str]]:
    """Yield the nodes that are one token each, with their kinds, in the order of the text."""
    pending = [(child, "") for child in reversed(root.children)]
    while pending:
        node, parent_type = pending.pop()
        kind = _token_kind(node, parent_type)
        if kind is None:
            pending += [(child, node.type) for child in reversed(node.children)]
        else:
            yield node, kind


def _token_kind(node: Node, parent_type: str) -> str | None:
    """Tell which of the `TOKEN_KINDS` a node is, or give None if it is made of several tokens."""
    name = node.type
    if name.endswith("comment"):
        return "comment"
    if node.is_named and name not in _NO_LITERALS and _LITERAL.fullmatch(name):
        is_docstring = name == "string" and parent_type in ("expression_statement", "block", "module")
        return "comment" if is_docstring else "literal"
    if name in _TYPES or parent_type in _PARENTS_OF_TYPES:
        return "type"
    if node.child_count:
        return None
    if name.endswith("identifier"):
        return "type" if parent_type == "type" else "identifier"
    if name in OPERATORS and not is_punctuation(name, parent_type):
        return "operator"
    return "keyword" if re.search(rb"\w", node.text or b"") else "punctuation"


class _NormalisedLines(NamedTuple):
    """A file's lines without comments and layout. In `renamed`, names are numbered and literals are alike."""

    verbatim: tuple[str, ...]
    renamed: tuple[str, ...]


@lru_cache(maxsize=256)
def _normalised_lines(text: str, language: str | None) -> _NormalisedLines:
    """Spell a file's lines in the two ways in which clones are compared."""
    tokens = tokens_of(text, language).query("kind != 'comment'")
    is_name = tokens["kind"] == "identifier"
    is_literal = tokens["kind"] == "literal"
    name_numbers, _ = pd.factorize(tokens["token"].where(is_name))
    numbered_names = "name" + pd.Series(name_numbers, tokens.index).astype(str)
    renamed = tokens["token"].mask(is_name, numbered_names).mask(is_literal, "literal")

    def lines_with_words(spellings: pd.Series) -> tuple[str, ...]:
        lines = spellings.groupby(tokens["line"]).agg(" ".join)
        return tuple(line for line in lines if re.search(r"\w", line))

    return _NormalisedLines(lines_with_words(tokens["token"]), lines_with_words(renamed))


def _similar_bags(bags: Sequence[Counter[Hashable]]) -> set[tuple[int, int]]:
    """Find the pairs of positions, lower first, whose bags share most of the larger one's items."""
    # Each copy of an item has a column, so the product of two rows counts the items that both bags hold.
    columns: dict[tuple[Hashable, int], int] = {}
    cells = []
    for row, bag in enumerate(bags):
        for item, count in bag.items():
            for copy in range(count):
                column = columns.setdefault((item, copy), len(columns))
                cells.append((row, column))
    if not cells:
        return set()
    incidence = csr_array((np.ones(len(cells)), np.transpose(cells)), shape=(len(bags), len(columns)))

    shared = (incidence @ incidence.T).tocoo()
    sizes = incidence.sum(axis=1)
    larger_sizes = np.maximum(sizes[shared.row], sizes[shared.col])
    is_pair = (shared.data / larger_sizes >= _LEAST_SHARED) & (shared.row < shared.col)
    return set(zip(shared.row[is_pair], shared.col[is_pair], strict=True))
