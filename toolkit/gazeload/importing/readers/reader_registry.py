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


READERS: dict[str, Reader] = {}


def reader(name: str, *, recognises: Callable[[ExportFile], object]) -> Callable[[Read], Read]:
    r"""Register a reader of a tracker's exports. Use it as a decorator.

    The function gets an `ExportFile`, and yields an `Export` for each recording in it. Your own readers are
    asked before the built-in ones.

    Args:
        name: A new name for the format.
        recognises: A function that gets an `ExportFile`, and tells whether it is of this format. It usually
            looks at the file's `head`.

    Examples:
        >>> import pandas as pd
        >>> @gazeload.reader("mytracker", recognises=lambda file: file.head.startswith("MyTracker"))
        ... def read_mytracker(file):
        ...     yield gazeload.Export(fixations=pd.read_csv(file.path, skiprows=1))
        >>> with open("P1.txt", "w") as export:
        ...     print("MyTracker", "onset_ms,duration_ms", "0,210", "250,180", sep="\n", file=export)
        >>> gazeload.import_study("P1.txt", "mine").trials["fixations"].tolist()
        [2]
    """

    def register(read: Read) -> Read:
        if name in READERS:
            raise InputError(f"The reader '{name}' is already registered. Choose another name.")
        READERS[name] = Reader(name, recognises, read)
        return read

    return register


def registered_readers() -> list[Reader]:
    """In the order in which they are asked: the user's from the latest, ours, and then the plain table."""
    ours = [one for one in READERS.values() if getattr(one.read, "__module__", "").startswith("gazeload.")]
    theirs = [one for one in reversed(READERS.values()) if one not in ours]
    return sorted([*theirs, *ours], key=lambda one: one.name == PLAIN_TABLE)


def reader_named(name: str) -> Reader:
    if name.casefold() not in {known.casefold() for known in READERS}:
        raise InputError(f"Unknown format '{name}'. Use one of: {', '.join(sorted(READERS))}.")
    return next(one for one in READERS.values() if one.name.casefold() == name.casefold())


def reader_for(file: ExportFile) -> Reader | None:
    return next((one for one in registered_readers() if one.recognises(file)), None)
