"""What a source text's syntax tells: facts about each line, its fragments and its constructs."""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

import numpy as np
import pandas as pd
from tree_sitter import Node

from gazeload_features.syntax import parsing as kinds
from gazeload_features.syntax.parsing import parse, rows_of, walk

COUNTS = ("operators", "identifiers", "calls", "branches")
# A line has the first of these that begins on it.
KINDS = ("definition", "loop", "conditional", "jump", "assignment", "comment")
_ONLY_BRACKETS = re.compile(r"[\s{}()\[\];,]*")


def is_blank_or_brackets(line: str) -> bool:
    return bool(_ONLY_BRACKETS.fullmatch(line))


def line_facts(lines: list[str], root: Node) -> pd.DataFrame:
    """A row for each line, with its `text`, its `characters`, its `nesting`, the COUNTS, and 0 or 1 for each
    of the KINDS.
    """
    facts = {name: np.zeros(len(lines) + 1) for name in ("nesting", *COUNTS, *KINDS)}
    ancestors: list[Node] = []
    for node, depth in walk(root):
        del ancestors[depth:]
        row, kind = node.start_point[0], kinds.construct(node)
        if kind in ("function", "loop", "conditional") and not kinds.continues_chain(node):
            facts["nesting"][row + 1 : rows_of(node).stop] += 1
        if node.type.endswith("comment"):
            alone = len(lines[row].encode(errors="replace")[: node.start_point[1]].strip()) == 0
            facts["comment"][row + (not alone) : rows_of(node).stop] = 1
        elif ancestors and not node.is_missing:
            for name in _facts_of(node, kind, ancestors[-1]):
                facts[name][row] += 1
        ancestors.append(node)
    table = pd.DataFrame(facts).head(len(lines))
    has_kind = table[list(KINDS)] > 0
    table[list(KINDS)] = (has_kind & (has_kind.cumsum(axis=1) == 1)).astype(float)
    return table.assign(line=table.index + 1, text=lines, characters=[len(line.strip()) for line in lines])


def _facts_of(node: Node, kind: str | None, parent: Node) -> list[str]:
    name = node.type
    is_sign = not node.is_named and (
        name == "=" or not any(one in parent.type for one in kinds.NOT_OPERATIONS)
    )
    holds = {
        "operators": is_sign and name in kinds.OPERATORS and parent.type not in ("not in", "is not"),
        "identifiers": name.endswith("identifier") and node.child_count == 0,
        "calls": name in kinds.CALLS,
        "branches": kind == "loop" or name in kinds.BRANCHES,
        "definition": kind in ("class", "function"),
        "loop": kind == "loop",
        "conditional": kind == "conditional"
        or name in ("elif", "case", "default", "catch", "except")
        or (name == "else" and parent.type != "conditional_expression"),
        "jump": name in kinds.JUMPS,
        "assignment": is_sign and name in kinds.ASSIGNMENTS and parent.type != "keyword_argument",
    }
    return [fact for fact, is_so in holds.items() if is_so]


_LONGEST_WHOLE_LINES = 12

_STATEMENTS = "statements"


@dataclass(frozen=True)
class _Owner:
    """A construct with its lines, or any simple statement."""

    title: str
    rows: range = range(0)


def derive_fragments(lines: list[str], root: Node) -> pd.DataFrame:
    """A table of `fragment`, `first_line` and `last_line` that covers every line with more than brackets.

    A short construct is one fragment. A class, a long construct, or a function with a loop or conditional in
    it keeps only its own lines, such as its head, and its body is cut in the same way.
    """
    owners = [_Owner(_STATEMENTS)] * (len(lines) + 1)
    ancestors: list[tuple[Node, _Owner | None]] = []
    whole_depth = None
    for node, depth in walk(root):
        if whole_depth is not None and depth > whole_depth:
            continue
        del ancestors[depth:]
        parent, enclosing = ancestors[-1] if ancestors else (None, None)
        whole_depth, rows, kind = None, rows_of(node), kinds.construct(node)
        is_inline = node.type in ("arrow_function", "function_expression") and len(rows) == 1
        if kind and not is_inline and not kinds.continues_chain(node):
            enclosing = _Owner(f"{kind} {_name(node)}".strip(), rows)
            owners[rows.start : rows.stop] = [enclosing] * len(rows)
            whole_depth = depth if _stays_whole(node, kind) else None
        elif parent and parent.type in kinds.BLOCKS and enclosing and _is_statement(node, lines):
            owners[rows.start : rows.stop] = [_Owner(_STATEMENTS)] * len(rows)
        ancestors.append((node, enclosing))
    return pd.DataFrame(_ranges(lines, owners), columns=["fragment", "first_line", "last_line"])


def _stays_whole(node: Node, kind: str) -> bool:
    if kind == "class" or len(rows_of(node)) > _LONGEST_WHOLE_LINES:
        return False
    return kind != "function" or not any(
        kinds.construct(one) in ("loop", "conditional") for one, _ in walk(node)
    )


def _is_statement(node: Node, lines: list[str]) -> bool:
    """One that shares its line with a construct's head stays with that."""
    row, column = node.start_point
    is_part = "case" in node.type or "switch" in node.type
    return node.is_named and not is_part and not lines[row].encode(errors="replace")[:column].strip()


def _name(node: Node) -> str:
    while (inner := node.child_by_field_name("declarator")) is not None:
        node = inner
    named = node.child_by_field_name("name") or node
    is_name = named.type.endswith("identifier") and kinds.construct(node) != "loop"
    return (named.text or b"").decode(errors="replace")[:60] if is_name else ""


def _ranges(lines: list[str], owners: list[_Owner]) -> list[tuple[str, int, int]]:
    ranges = []
    keys = (
        None if owner.title == _STATEMENTS and not line.strip() else owner
        for line, owner in zip(lines, owners, strict=False)
    )
    for owner, run in groupby(enumerate(keys, 1), key=lambda entry: entry[1]):
        numbers = [number for number, _ in run]
        if owner is None or all(is_blank_or_brackets(lines[number - 1]) for number in numbers):
            continue
        first, last = (owner.rows.start + 1, owner.rows.stop) if owner.rows else (numbers[0], numbers[-1])
        span = f"{first}-{last}" if last > first else str(first)
        ranges.append((f"{owner.title} {span}", numbers[0], numbers[-1]))
    return ranges


CONSTRUCTS = ("loop", "conditional", "call", "signature")


def construct_areas(text: str, language: str | None) -> pd.DataFrame:
    """A row for each construct, as in areas.csv. A call has its columns, and the others are whole lines."""
    lines, rows = text.encode(errors="replace").split(b"\n"), list[tuple[object, ...]]()

    def characters_before(row: int, offset: int) -> int:
        return len(lines[row][:offset].decode(errors="replace"))

    for node, _ in walk(parse(text, language)):
        kind, own = kinds.construct(node), rows_of(node)
        if node.type in kinds.CALLS:
            columns = characters_before(*node.start_point) + 1, characters_before(*node.end_point)
            rows.append(("call", own.start + 1, own.stop, *columns))
        elif kind in CONSTRUCTS:
            rows.append((kind, own.start + 1, own.stop, None, None))
        elif kind == "function" and node.type != "arrow_function":
            rows.append(("signature", own.start + 1, _last_line_of_head(node), None, None))
    types = {"area": "str", "first_line": int, "last_line": int, "first_column": float, "last_column": float}
    return pd.DataFrame(rows, columns=list(types)).astype(types)


def _last_line_of_head(function: Node) -> int:
    body = function.child_by_field_name("body")
    head = [one for one in function.children if body is None or one.end_byte <= body.start_byte]
    return max(rows_of(one).stop for one in head or [function] if not one.is_extra)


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
