"""The registry of readers. A reader recognises a file by its content, and turns it into recordings."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from gazeload.importing.readers.export import Export, ExportFile
from gazeload_base.errors import InputError

Read = Callable[[ExportFile], Iterable[Export]]
PLAIN_TABLE = "table"

# Two readers may recognise one file, so their order must not depend on which module imports which.
_PRECEDENCE = (
    "eyelink",
    "begaze",
    "bids",
    "codegrits",
    "dataviewer",
    "gazepoint",
    "imotions",
    "iohub",
    "itrace-export",
    "itrace-toolkit",
    "itrace",
    "smi",
    "tobii",
    "tobii-sdk",
    "tobii-fixations",
)


@dataclass(frozen=True)
class Reader:
    """A format's name, its test of a file, and its function that reads the file."""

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
    """List the readers in the order in which they are asked: the user's from the latest, and then ours."""
    built_in = []
    custom = []
    for file_reader in READERS.values():
        if getattr(file_reader.read, "__module__", "").startswith("gazeload."):
            built_in.append(file_reader)
        else:
            custom.append(file_reader)
    return [*reversed(custom), *sorted(built_in, key=_precedence)]


def reader_named(name: str) -> Reader:
    """Find a reader by its name, in any letter case."""
    for file_reader in READERS.values():
        if file_reader.name.casefold() == name.casefold():
            return file_reader
    raise InputError(f"Unknown format '{name}'. Use one of: {', '.join(sorted(READERS))}.")


def reader_for(file: ExportFile) -> Reader | None:
    """Find the first reader that recognises the file."""
    for file_reader in registered_readers():
        if file_reader.recognises(file):
            return file_reader
    return None


def _precedence(file_reader: Reader) -> tuple[bool, int, str]:
    """Sort the readers of `_PRECEDENCE` first, any others by name, and the plain table last."""
    name = file_reader.name
    rank = _PRECEDENCE.index(name) if name in _PRECEDENCE else len(_PRECEDENCE)
    return name == PLAIN_TABLE, rank, name
