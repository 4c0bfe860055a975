"""Cutting a source text into functions, loops, conditionals, and runs of simple statements."""

from dataclasses import dataclass
from itertools import groupby

import pandas as pd
from tree_sitter import Node

from gazeload_features.syntax import kinds
from gazeload_features.syntax.grammars import rows_of, walk
from gazeload_features.syntax.lines import is_blank_or_brackets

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
