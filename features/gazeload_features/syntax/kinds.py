"""The node types of the six grammars, sorted into the kinds that they share."""

from tree_sitter import Node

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
