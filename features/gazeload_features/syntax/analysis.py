"""What a source text's syntax tells: facts about each line, its fragments and its constructs.

A row is a line's position from 0, as tree-sitter counts. A line's number counts from 1.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

import numpy as np
import pandas as pd
from tree_sitter import Node

from gazeload_features.syntax.parsing import (
    ASSIGNMENTS,
    BLOCKS,
    BRANCHES,
    CALLS,
    JUMPS,
    OPERATORS,
    construct_kind,
    is_else_if,
    is_punctuation,
    parse,
    rows_of,
    walk,
)

# A line has the first of these kinds that begins on it.
LINE_KINDS = ("definition", "loop", "conditional", "jump", "assignment", "comment")
_LINE_COUNTS = ("operators", "identifiers", "calls", "branches")
_ONLY_BRACKETS = re.compile(r"[\s{}()\[\];,]*")
# A construct with more lines than this is cut into several fragments.
_LONGEST_FRAGMENT_LINES = 12
_LONGEST_NAME = 60


@dataclass(frozen=True, eq=False)
class Analysis:
    """What is derived from one source text.

    Attributes:
        lines: A row for each `line`, with its `text`, its `characters`, its `nesting`, its counts of
            operators, identifiers, calls and branches, and 0 or 1 for each of the `LINE_KINDS`.
        fragments: `fragment`, `first_line` and `last_line`. They cover every line that is not ignored.
        ignored_lines: Each `line` that is blank, or holds only brackets and separators.
    """

    lines: pd.DataFrame
    fragments: pd.DataFrame
    ignored_lines: pd.DataFrame


@lru_cache(maxsize=256)
def analyse(text: str, language: str | None) -> Analysis:
    """Derive the fragments, the lines to ignore and the facts about each line of a source text.

    `text` has Unix line ends. Callers share the result, so they must not change it.
    """
    lines = text.split("\n")
    root = parse(text, language)
    facts = _line_facts(lines, root)
    if lines[-1] == "":
        # What follows the last line end is no line.
        facts = facts.head(len(lines) - 1)
    ignored = [number for number, line in enumerate(lines, 1) if _ONLY_BRACKETS.fullmatch(line)]
    return Analysis(facts, _fragments(lines, root), pd.DataFrame({"line": ignored}, dtype="int64"))


def construct_areas(text: str, language: str | None) -> pd.DataFrame:
    """List each loop, conditional, call and signature as a row of areas.csv.

    A call has its columns, and the others are whole lines.
    """
    lines = text.split("\n")
    areas: list[tuple[str, int, int, int | None, int | None]] = []
    for node, _ in walk(parse(text, language)):
        kind = construct_kind(node)
        rows = rows_of(node)
        if node.type in CALLS:
            first_column = _characters_before(node.start_point, lines) + 1
            last_column = _characters_before(node.end_point, lines)
            areas.append(("call", rows.start + 1, rows.stop, first_column, last_column))
        elif kind in ("loop", "conditional"):
            areas.append((kind, rows.start + 1, rows.stop, None, None))
        elif kind == "function" and node.type != "arrow_function":
            areas.append(("signature", rows.start + 1, _last_line_of_signature(node), None, None))
    types = {"area": "str", "first_line": int, "last_line": int, "first_column": float, "last_column": float}
    return pd.DataFrame(areas, columns=list(types)).astype(types)


def _last_line_of_signature(function: Node) -> int:
    body = function.child_by_field_name("body")
    before_body = [child for child in function.children if body is None or child.end_byte <= body.start_byte]
    # Comments are "extra" nodes, and one between the signature and the body belongs to neither.
    return max(rows_of(node).stop for node in before_body or [function] if not node.is_extra)


def _bytes_before(point: tuple[int, int], lines: list[str]) -> bytes:
    """Give the start of a line, up to a point of tree-sitter's, whose column counts bytes."""
    row, column = point
    return lines[row].encode(errors="replace")[:column]


def _characters_before(point: tuple[int, int], lines: list[str]) -> int:
    return len(_bytes_before(point, lines).decode(errors="replace"))


def _begins_line(node: Node, lines: list[str]) -> bool:
    return not _bytes_before(node.start_point, lines).strip()


def _line_facts(lines: list[str], root: Node) -> pd.DataFrame:
    """Build the table `Analysis.lines`."""
    facts = {name: np.zeros(len(lines) + 1) for name in ("nesting", *_LINE_COUNTS, *LINE_KINDS)}
    ancestors: list[Node] = []
    for node, depth in walk(root):
        del ancestors[depth:]
        row = node.start_point[0]
        kind = construct_kind(node)
        if kind in ("function", "loop", "conditional") and not is_else_if(node):
            facts["nesting"][row + 1 : rows_of(node).stop] += 1
        if node.type.endswith("comment"):
            # A comment after code does not make its line a comment.
            first_row = row if _begins_line(node, lines) else row + 1
            facts["comment"][first_row : rows_of(node).stop] = 1
        elif ancestors and not node.is_missing:
            for name in _facts_of_node(node, kind, ancestors[-1]):
                facts[name][row] += 1
        ancestors.append(node)

    table = pd.DataFrame(facts).head(len(lines))
    has_kind = table[list(LINE_KINDS)] > 0
    is_first_kind = has_kind & (has_kind.cumsum(axis=1) == 1)
    table[list(LINE_KINDS)] = is_first_kind.astype(float)
    return table.assign(line=table.index + 1, text=lines, characters=[len(line.strip()) for line in lines])


def _facts_of_node(node: Node, kind: str | None, parent: Node) -> list[str]:
    """Name the counts and the kinds that a node adds to the line on which it begins."""
    name = node.type
    is_sign = not node.is_named and not is_punctuation(name, parent.type)
    is_else = name == "else" and parent.type != "conditional_expression"
    holds = {
        # `not in` and `is not` count once, and not again for each of their words.
        "operators": is_sign and name in OPERATORS and parent.type not in ("not in", "is not"),
        "identifiers": name.endswith("identifier") and node.child_count == 0,
        "calls": name in CALLS,
        "branches": kind == "loop" or name in BRANCHES,
        "definition": kind in ("class", "function"),
        "loop": kind == "loop",
        "conditional": kind == "conditional"
        or is_else
        or name in ("elif", "case", "default", "catch", "except"),
        "jump": name in JUMPS,
        "assignment": is_sign and name in ASSIGNMENTS and parent.type != "keyword_argument",
    }
    return [fact for fact, is_true in holds.items() if is_true]


@dataclass(frozen=True)
class _Owner:
    """What a line belongs to: a construct with all its rows, or `_STATEMENTS`."""

    title: str
    rows: range = range(0)


_STATEMENTS = _Owner("statements")


def _fragments(lines: list[str], root: Node) -> pd.DataFrame:
    """Build the table `Analysis.fragments`, with a range for each run of lines that have the same owner."""
    # A blank line ends a run of statements, but not a construct.
    owners = [
        None if owner == _STATEMENTS and not line.strip() else owner
        for line, owner in zip(lines, _line_owners(lines, root), strict=False)
    ]
    ranges = []
    for owner, run in groupby(range(len(owners)), key=owners.__getitem__):
        rows = list(run)
        if owner is None or all(_ONLY_BRACKETS.fullmatch(lines[row]) for row in rows):
            continue
        # The ranges of one construct share a name, which tells the lines of the whole.
        named_rows = owner.rows or rows
        first, last = named_rows[0] + 1, named_rows[-1] + 1
        span = f"{first}-{last}" if last > first else str(first)
        ranges.append((f"{owner.title} {span}", rows[0] + 1, rows[-1] + 1))
    return pd.DataFrame(ranges, columns=["fragment", "first_line", "last_line"])


def _line_owners(lines: list[str], root: Node) -> list[_Owner]:
    """Find each line's owner.

    A short construct owns all its lines. A class, a long construct, or a function with a loop or conditional
    in it keeps only its own lines, such as its head, and its body is divided in the same way.
    """
    owners = [_STATEMENTS] * (len(lines) + 1)
    # Each ancestor of the current node, and whether it is, or lies in, a construct.
    ancestors: list[tuple[Node, bool]] = []
    depth_of_whole = None
    for node, depth in walk(root):
        if depth_of_whole is not None and depth > depth_of_whole:
            continue
        depth_of_whole = None
        del ancestors[depth:]
        parent, in_construct = ancestors[-1] if ancestors else (None, False)

        rows = rows_of(node)
        kind = construct_kind(node)
        is_inline = node.type in ("arrow_function", "function_expression") and len(rows) == 1
        if kind and not is_inline and not is_else_if(node):
            in_construct = True
            title = f"{kind} {_declared_name(node)}".strip()
            owners[rows.start : rows.stop] = [_Owner(title, rows)] * len(rows)
            if _stays_whole(node, kind):
                depth_of_whole = depth
        elif in_construct and parent and parent.type in BLOCKS and _is_statement(node, lines):
            owners[rows.start : rows.stop] = [_STATEMENTS] * len(rows)
        ancestors.append((node, in_construct))
    return owners


def _stays_whole(construct: Node, kind: str) -> bool:
    if kind == "class" or len(rows_of(construct)) > _LONGEST_FRAGMENT_LINES:
        return False
    if kind == "function":
        return not any(construct_kind(node) in ("loop", "conditional") for node, _ in walk(construct))
    return True


def _is_statement(node: Node, lines: list[str]) -> bool:
    """Tell whether a block's child is a statement of its own. One on the line of a head stays with that."""
    is_part_of_switch = "case" in node.type or "switch" in node.type
    return node.is_named and not is_part_of_switch and _begins_line(node, lines)


def _declared_name(construct: Node) -> str:
    """Find the name of a class or a function. Other constructs get an empty one."""
    node = construct
    # C and C++ nest a function's name in declarators.
    while (declarator := node.child_by_field_name("declarator")) is not None:
        node = declarator
    name = node.child_by_field_name("name") or node
    # The name in a loop is that of its variable.
    if not name.type.endswith("identifier") or construct_kind(node) == "loop":
        return ""
    return (name.text or b"").decode(errors="replace")[:_LONGEST_NAME]
