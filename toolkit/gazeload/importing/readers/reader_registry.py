"""The registry of readers. A reader recognises a file by its content, and turns it into recordings."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from gazeload.importing.readers.export import Export, ExportFile
from gazeload_base.errors import InputError

Read = Callable[[ExportFile], Iterable[Export]]
PLAIN_TABLE = "table"


@dataclass(frozen=True)
class Reader:
    name: str
    recognises: Callable[[ExportFile], object]
    read: Read


_READERS: dict[str, Reader] = {}


def reader(name: str, *, recognises: Callable[[ExportFile], object]) -> Callable[[Read], Read]:
    """Register a function that takes an `ExportFile` and yields an `Export` for each recording in it.

    `recognises` takes the `ExportFile` too, and usually looks at its `head`.
    """

    def register(read: Read) -> Read:
        if name in _READERS:
            raise InputError(f"The reader '{name}' is already registered. Choose another name.")
        _READERS[name] = Reader(name, recognises, read)
        return read

    return register


def registered_readers() -> list[Reader]:
    """In the order in which they are asked, the latest first. So the user's own come before ours."""
    return list(reversed(_READERS.values()))


def reader_named(name: str) -> Reader:
    if name.casefold() not in {known.casefold() for known in _READERS}:
        raise InputError(f"Unknown format '{name}'. Use one of: {', '.join(sorted(_READERS))}.")
    return next(one for one in _READERS.values() if one.name.casefold() == name.casefold())


def reader_for(file: ExportFile) -> Reader | None:
    return next((one for one in registered_readers() if one.recognises(file)), None)
