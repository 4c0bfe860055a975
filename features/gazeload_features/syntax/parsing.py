"""Parsing six languages with tree-sitter, and the kinds of node that their grammars share."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import PurePosixPath

from tree_sitter import Language, Node, Parser

SUFFIXES = {
    "python": (".py", ".pyi", ".pyw"),
    "java": (".java",),
    "c": (".c",),
    "cpp": (".cpp", ".cc", ".cxx", ".h", ".hh", ".hpp"),
    "javascript": (".js", ".mjs", ".cjs", ".jsx"),
    "c_sharp": (".cs",),
}
_GUESS_FROM_CHARACTERS = 3000


def _node_types(names: str) -> set[str]:
    return set(names.split())


_CONSTRUCT_TYPES = {
    "class": _node_types(
        """class_definition class_declaration interface_declaration enum_declaration record_declaration
        struct_declaration namespace_declaration namespace_definition class_specifier struct_specifier"""
    ),
    "function": _node_types(
        """function_definition function_declaration method_declaration method_definition arrow_function
        constructor_declaration local_function_statement function_expression generator_function_declaration"""
    ),
    "loop": _node_types(
        """for_statement while_statement do_statement enhanced_for_statement for_in_statement
        foreach_statement for_range_loop"""
    ),
    "conditional": _node_types(
        "if_statement switch_statement switch_expression match_statement try_statement"
    ),
}
_CONSTRUCT_KINDS = {name: kind for kind, names in _CONSTRUCT_TYPES.items() for name in names}

BLOCKS = _node_types(
    """block compound_statement statement_block constructor_body class_body interface_body declaration_list
    field_declaration_list switch_block_statement_group switch_section switch_case switch_default
    case_statement"""
)
# The decisions that cyclomatic complexity counts, besides loops.
BRANCHES = _node_types(
    """if_statement elif_clause conditional_expression ternary_expression if_clause for_in_clause case
    catch_clause except_clause switch_expression_arm && || and or ??"""
)
CALLS = _node_types(
    "call call_expression method_invocation invocation_expression object_creation_expression new_expression"
)
JUMPS = {f"{word}_statement" for word in ("return", "break", "continue", "raise", "throw", "goto", "yield")}

_ARITHMETIC = _node_types("+ - * / % ** // & | ^ << >> >>> && || ??")
_COMPARISONS = {"==", "!=", "===", "!==", "<", ">", "<=", ">=", "in", "is", "not in", "is not", "instanceof"}
ASSIGNMENTS = {"=", ":=", "++", "--"} | {f"{sign}=" for sign in _ARITHMETIC}
OPERATORS = ASSIGNMENTS | _ARITHMETIC | _COMPARISONS | {"!", "~", "?", "and", "or", "not"}
# Under a node with one of these in its type, `<`, `*` and `in` are punctuation.
_NOT_OPERATIONS = ("type", "template", "declarator", "parameter", "import", "for_", "foreach", "asterisk")


def language_of(name: str) -> str | None:
    """Tell a file's language by the suffix of its name, or give None."""
    suffix = PurePosixPath(name).suffix.lower()
    for language, suffixes in SUFFIXES.items():
        if suffix in suffixes:
            return language
    return None


def parse(text: str, language: str | None) -> Node:
    """Parse a source text into its root node. Without a language, the likeliest one is taken."""
    parser = Parser(_grammar(language or _guess_language(text)))
    return parser.parse(text.encode(errors="replace")).root_node


def walk(root: Node) -> Iterator[tuple[Node, int]]:
    """Yield every node with its depth, parents first. Long chains of operators are too deep for recursion."""
    pending = [(root, 0)]
    while pending:
        node, depth = pending.pop()
        yield node, depth
        pending += [(child, depth + 1) for child in reversed(node.children)]


def rows_of(node: Node) -> range:
    """Give the node's lines, counted from 0."""
    first_row, _ = node.start_point
    last_row, end_column = node.end_point
    if end_column == 0 and last_row > first_row:
        # Some nodes end at the very start of the next line.
        last_row -= 1
    return range(first_row, last_row + 1)


def construct_kind(node: Node) -> str | None:
    """Tell whether a node is a `class`, a `function`, a `loop` or a `conditional`, or give None."""
    if node.type.endswith("_specifier") and node.child_by_field_name("body") is None:
        # `struct point p;` only names a type.
        return None
    return _CONSTRUCT_KINDS.get(node.type)


def is_else_if(node: Node) -> bool:
    """Tell whether this is the `if` of an `else if`, which grammars nest although readers don't."""
    if node.type != "if_statement":
        return False
    sibling = node.prev_sibling
    return sibling is not None and sibling.type == "else"


def is_punctuation(sign: str, parent_type: str) -> bool:
    """Tell whether a sign is no operator under this parent, like `<` in `List<String>` or `*` in `int *p`."""
    return sign != "=" and any(part in parent_type for part in _NOT_OPERATIONS)


@cache
def _grammar(language: str) -> Language:
    return Language(import_module(f"tree_sitter_{language}").language())


def _guess_language(text: str) -> str:
    """Choose the language whose grammar makes the most sense of the text's start."""
    start = text[:_GUESS_FROM_CHARACTERS]
    return min(SUFFIXES, key=lambda language: _error_size(parse(start, language)))


def _error_size(root: Node) -> int:
    """Count the tokens that the parser had to make up, and the bytes that it could not read."""
    size = 0
    for node, _ in walk(root):
        if node.is_missing:
            size += 1
        if node.is_error:
            size += node.end_byte - node.start_byte
    return size
