"""Reading a recorder's XML log element by element, also where it breaks off."""

import re
from collections.abc import Callable
from typing import NoReturn
from xml.parsers import expat

from gazeload.importing.readers.export import ExportFile
from gazeload_base.errors import InputError

# Some plugins write a path as it is.
_BARE_AMPERSAND = re.compile(r"&(?!(amp|lt|gt|quot|apos|#[0-9]+|#x[0-9a-fA-F]+);)")


def read_elements(file: ExportFile, take: Callable[[str, dict[str, str], int], None]) -> None:
    """`take` gets each element's name, its attributes and its row."""
    parser = expat.ParserCreate()

    def refuse_doctype(*_: object) -> NoReturn:
        raise InputError(
            f"{file.name} has a DOCTYPE, which no recorder writes. Its entities are not expanded. Remove it."
        )

    parser.StartDoctypeDeclHandler = refuse_doctype
    parser.StartElementHandler = lambda name, attributes: take(name, attributes, parser.CurrentLineNumber)
    try:
        parser.Parse(_BARE_AMPERSAND.sub("&amp;", file.text().lstrip()), False)
    except expat.ExpatError as error:
        raise InputError(f"{file.name} is not well-formed XML: {error}. Restore or correct it.") from None
    try:
        parser.Parse("", True)
    except expat.ExpatError as error:
        file.note("dropped", f"The log breaks off in row {error.lineno}, as after a crash. The rest is read.")
