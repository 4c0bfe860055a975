"""Tables in HDF5 files, as PyTables and pandas write them. Nothing in a file is ever unpickled."""

import io
import pickletools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from gazeload.importing.readers.export import ExportFile
from gazeload.io.containers import unwrapped_name
from gazeload_base.errors import InputError

_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_LITERALS = ("UNICODE", "STRING", "INT", "FLOAT", "LONG")
_PUNCTUATION = ("MARK", "FRAME", "APPEND", "APPENDS")


def is_hdf5(file: ExportFile) -> bool:
    return file.first_bytes.startswith(_SIGNATURE)


@contextmanager
def opened_hdf5(file: ExportFile) -> Iterator[Any]:
    """Open the file with h5py. Whatever is missing or damaged in it becomes an error that names the file."""
    try:
        import h5py
    except ImportError:
        raise InputError(
            f'{file.name} is HDF5, which needs h5py. In your clone of gazeload, run: pip install ".[hdf5]"'
        ) from None
    is_packed = unwrapped_name(file.path) != file.path
    try:
        with h5py.File(io.BytesIO(file.content()) if is_packed else file.path, "r") as store:
            yield store
    except InputError:
        raise
    except (OSError, KeyError, ValueError) as error:
        raise InputError(
            f"{file.name} can't be read as HDF5: {error}. Restore it, or save it as CSV."
        ) from error


def record_frame(dataset: Any) -> pd.DataFrame:
    """Read a table of PyTables, which is an array of records. One that is absent has no rows."""
    if dataset is None:
        return pd.DataFrame()
    records = dataset[()]
    names = [name for name in records.dtype.names or () if records[name].ndim == 1]
    return pd.DataFrame({name: _decoded(records[name]) for name in names})


def pandas_frame(group: Any) -> pd.DataFrame:
    """Read a DataFrame that `to_hdf` has saved, in a block for each type. One that is absent has no rows."""
    # An empty array is saved as one cell, with its true shape beside it.
    if group is None or "shape" in group["axis1"].attrs:
        return pd.DataFrame()
    blocks = []
    for number in range(int(group.attrs["nblocks"])):
        names = _decoded(group[f"block{number}_items"][()])
        values = _block_values(group[f"block{number}_values"])
        blocks.append(pd.DataFrame(values.reshape(len(group["axis1"]), len(names)), columns=names))
    frame = pd.concat(blocks, axis=1)
    return frame.set_axis(frame.index + 1)


def _block_values(block: Any) -> Any:
    """Read a block of numbers, of truth values or of texts."""
    import h5py

    if block.dtype == object:
        return np.array(_pickled_cells(block[0].tobytes()), dtype=object)
    stored_type = block.id.get_type()
    if not isinstance(stored_type, h5py.h5t.TypeBitfieldID):
        return block[()]
    # PyTables saves truth values as bit fields, which HDF5 can only copy as they are.
    bits = np.empty(block.shape, f"u{stored_type.get_size()}")
    block.id.read(h5py.h5s.ALL, h5py.h5s.ALL, bits, mtype=stored_type)
    return bits != 0


def _decoded(cells: Any) -> Any:
    return np.char.decode(cells, "utf-8", "replace") if cells.dtype.kind == "S" else cells


def _pickled_cells(pickled: bytes) -> list[object]:
    """List the texts and numbers of a pickled array, by reading its instructions without following any.

    Unpickling would run whatever code the file names. The cells are the one list in the array's state.
    """
    memo: dict[int, object] = {}
    cells: list[object] | None = None
    latest = None
    for instruction, value, _ in pickletools.genops(pickled):
        name = instruction.name
        if name == "MEMOIZE" or name.endswith("PUT"):
            memo[len(memo) if value is None else value] = latest
            continue
        is_literal = name in _CONSTANTS or any(kind in name for kind in _LITERALS)
        is_repeat = name.endswith("GET")
        latest = memo.get(value) if is_repeat and value is not None else _CONSTANTS.get(name, value)
        if cells is None:
            cells = [] if name == "EMPTY_LIST" else None
        elif is_repeat or is_literal:
            cells.append(latest)
        elif name == "TUPLE":
            return cells
        elif name not in _PUNCTUATION:
            break
    raise ValueError("a column holds other objects than texts and numbers")
