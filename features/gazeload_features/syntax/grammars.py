"""Parsing with tree-sitter, which gives a tree even for code that has errors."""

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
