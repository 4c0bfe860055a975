"""Where a source text has its loops, conditionals, calls and signatures, as areas of interest."""

import pandas as pd
from tree_sitter import Node

from gazeload_features.syntax import kinds
from gazeload_features.syntax.grammars import parse, rows_of, walk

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
