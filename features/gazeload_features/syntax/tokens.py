"""The tokens of a source text as its parser sees them, each with its kind."""

import re

import numpy as np
import pandas as pd
from tree_sitter import Node

from gazeload_features.syntax import kinds
from gazeload_features.syntax.grammars import parse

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
