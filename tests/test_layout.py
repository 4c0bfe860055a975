"""The rules of the source tree that import-linter does not hold."""

import ast
from collections import Counter

from support import source_trees


def test_no_two_classes_share_a_name():
    classes = [
        one.name for tree in source_trees().values() for one in tree.body if isinstance(one, ast.ClassDef)
    ]
    assert [name for name, count in Counter(classes).items() if count > 1] == []


def private_names_of_others(tree):
    nodes = list(ast.walk(tree))
    defined = {one.name for one in nodes if isinstance(one, ast.FunctionDef | ast.ClassDef)}
    defined |= {one.id for one in nodes if isinstance(one, ast.Name) and isinstance(one.ctx, ast.Store)}
    attributes = [one for one in nodes if isinstance(one, ast.Attribute) and ast.unparse(one.value) != "self"]
    used = {one.attr for one in attributes} - defined | {
        one.name for one in nodes if isinstance(one, ast.alias)
    }
    # These are public in the standard library.
    return {
        name
        for name in used - {"_asdict", "_fields", "_exit"}
        if name.startswith("_") and not name.endswith("__")
    }


def test_no_module_uses_the_private_names_of_another():
    assert private_names_of_others(ast.parse("from a import _b\nmodel._score()")) == {"_b", "_score"}
    found = {module: private_names_of_others(tree) for module, tree in source_trees().items()}
    assert {module: names for module, names in found.items() if names} == {}
