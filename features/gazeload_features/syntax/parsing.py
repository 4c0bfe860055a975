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


def language_of(name: str) -> str | None:
    suffix = PurePosixPath(name).suffix.lower()
    return next((language for language, suffixes in SUFFIXES.items() if suffix in suffixes), None)


def parse(text: str, language: str | None) -> Node:
    """Parse a source text.

    Without a language, the grammar that makes the most sense of the text's start is taken.
    """
    language = language or min(SUFFIXES, key=lambda one: _misread(parse(text[:_GUESS_FROM_CHARACTERS], one)))
    return Parser(_grammar(language)).parse(text.encode(errors="replace")).root_node


def walk(root: Node) -> Iterator[tuple[Node, int]]:
    """Every node with its depth, parents first. Long chains of operators are too deep for recursion."""
    pending = [(root, 0)]
    while pending:
        node, depth = pending.pop()
        yield node, depth
        pending += [(child, depth + 1) for child in reversed(node.children)]


def rows_of(node: Node) -> range:
    """The node's lines, counted from 0. Some nodes end at the very start of the next line."""
    (first, _), (last, column) = node.start_point, node.end_point
    return range(first, max(first + 1, last + bool(column)))


@cache
def _grammar(language: str) -> Language:
    return Language(import_module(f"tree_sitter_{language}").language())


def _misread(root: Node) -> int:
    return sum(node.is_missing + node.is_error * (node.end_byte - node.start_byte) for node, _ in walk(root))


_TYPES = {
    "class": """class_definition class_declaration interface_declaration enum_declaration
        record_declaration struct_declaration namespace_declaration namespace_definition class_specifier
        struct_specifier""",
    "function": """function_definition function_declaration method_declaration method_definition
        arrow_function constructor_declaration local_function_statement function_expression
        generator_function_declaration""",
    "loop": """for_statement while_statement do_statement enhanced_for_statement for_in_statement
        foreach_statement for_range_loop""",
    "conditional": "if_statement switch_statement switch_expression match_statement try_statement",
}

_CONSTRUCTS = {name: kind for kind, names in _TYPES.items() for name in names.split()}

BLOCKS = {
    *("block", "compound_statement", "statement_block", "constructor_body"),
    *("class_body", "interface_body", "declaration_list", "field_declaration_list"),
    *("switch_block_statement_group", "switch_section", "switch_case", "switch_default", "case_statement"),
}

# The decisions that cyclomatic complexity counts, besides loops.
BRANCHES = {
    *(
        "if_statement",
        "elif_clause",
        "conditional_expression",
        "ternary_expression",
        "if_clause",
        "for_in_clause",
    ),
    *("case", "catch_clause", "except_clause", "switch_expression_arm", "&&", "||", "and", "or", "??"),
}

CALLS = {
    *("call", "call_expression", "method_invocation", "invocation_expression"),
    *("object_creation_expression", "new_expression"),
}

JUMPS = {f"{word}_statement" for word in ("return", "break", "continue", "raise", "throw", "goto", "yield")}

_ARITHMETIC = ("+", "-", "*", "/", "%", "**", "//", "&", "|", "^", "<<", ">>", ">>>", "&&", "||", "??")

ASSIGNMENTS = {
    "=",
    ":=",
    "++",
    "--",
    *(f"{sign}=" for sign in _ARITHMETIC),
}

OPERATORS = {
    *ASSIGNMENTS,
    *_ARITHMETIC,
    *("==", "!=", "===", "!==", "<", ">", "<=", ">=", "!", "~", "?"),
    *("and", "or", "not", "in", "is", "not in", "is not", "instanceof"),
}

# Under these, `<`, `*` and `in` are punctuation.
NOT_OPERATIONS = ("type", "template", "declarator", "parameter", "import", "for_", "foreach", "asterisk")


def construct(node: Node) -> str | None:
    """Tell whether a node is a `class`, a `function`, a `loop` or a `conditional`."""
    kind = _CONSTRUCTS.get(node.type)
    only_named = node.type.endswith("_specifier") and node.child_by_field_name("body") is None
    return None if only_named else kind


def continues_chain(node: Node) -> bool:
    """Whether this is the `if` of an `else if`, which grammars nest although readers don't."""
    before = node.prev_sibling if node.type == "if_statement" else None
    return before is not None and before.type == "else"
