"""Facts about each line of a source text."""

import re

import numpy as np
import pandas as pd
from tree_sitter import Node

from gazeload_features.syntax import kinds
from gazeload_features.syntax.grammars import rows_of, walk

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
