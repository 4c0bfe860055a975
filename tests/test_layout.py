"""The rules of the source tree that import-linter does not hold."""

import ast
from collections import Counter

from support import source_trees

# The first three are public in the standard library. openpyxl has no other way to the merged cells of a
# sheet that is read as a stream, and a test of merged cells guards that call.
NOT_PRIVATE = {"_asdict", "_fields", "_exit", "_get_source"}


def test_no_two_classes_share_a_name():
    statements = [statement for tree in source_trees().values() for statement in tree.body]
    counts = Counter(statement.name for statement in statements if isinstance(statement, ast.ClassDef))
    assert [name for name, count in counts.items() if count > 1] == []


def private_names_of_others(tree):
    defined, attributes, imported = set(), set(), set()
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            defined.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            defined.add(node.id)
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) != "self":
            attributes.add(node.attr)
        elif isinstance(node, ast.alias):
            imported.add(node.name)
    used = (attributes - defined) | imported
    return {name for name in used - NOT_PRIVATE if name.startswith("_") and not name.endswith("__")}


def test_no_module_uses_the_private_names_of_another():
    assert private_names_of_others(ast.parse("from a import _b\nmodel._score()")) == {"_b", "_score"}
    private = {module: private_names_of_others(tree) for module, tree in source_trees().items()}
    assert {module: names for module, names in private.items() if names} == {}
