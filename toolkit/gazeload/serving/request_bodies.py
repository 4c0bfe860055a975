"""From the body of a request, in any form of MLflow's scoring protocol, to the body of its answer."""

import io
import json
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from gazeload.io.writing import without_nan
from gazeload.model.model import Model
from gazeload.model.scoring import ScoringOptions, score_rows
from gazeload_base.errors import InputError
from gazeload_base.findings import listening

LARGEST_REQUEST_BYTES = 64 * 2**20
JSON = "application/json"
_MOST_COLUMNS = 10_000
# Parquet is compressed, so a small body can hold far more than any other.
_MOST_UNPACKED_BYTES = 8 * LARGEST_REQUEST_BYTES
_FORMS = ("dataframe_records", "dataframe_split", "instances", "inputs")

# One table, or a study's tables by name.
Tables: TypeAlias = pd.DataFrame | dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Body:
    """What a client has sent. `media_type` is one of MEDIA_TYPES."""

    content: bytes
    media_type: str = JSON

    def read(self) -> tuple[Tables, ScoringOptions]:
        """Give the data to score, in the order of their rows, and the options."""
        if self.media_type == JSON:
            return _from_json(self.content)
        return _TABLE_READERS[self.media_type](self.content), ScoringOptions()


def _from_csv(content: bytes) -> pd.DataFrame:
    """Read every cell as text, so that ids stay as they are and the model's own checks see what was sent."""
    try:
        # As a header, pandas would rename a repeated name, and shift the cells of rows that are too long.
        cells = pd.read_csv(io.BytesIO(content), header=None, dtype=str, keep_default_na=False)
    except ValueError as error:
        raise InputError(f"The body is not CSV in UTF-8: {str(error).strip()}.") from None
    _check_size(len(cells), len(cells.columns), "The body")
    return cells[1:].set_axis(list(cells.iloc[0]), axis="columns").reset_index(drop=True)


def _from_parquet(content: bytes) -> pd.DataFrame:
    try:
        file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
        about = file.metadata
        _check_size(about.num_rows, about.num_columns, "The body")
        unpacked = sum(about.row_group(number).total_byte_size for number in range(about.num_row_groups))
        if unpacked > _MOST_UNPACKED_BYTES:
            raise InputError(f"The body unpacks to {unpacked >> 20:,} MiB. Send fewer rows at once.")
        for column in file.schema_arrow:
            if pa.types.is_nested(column.type):
                raise InputError(f"The column '{column.name}' must hold text or numbers.")
        return file.read().to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"The body is not Parquet: {str(error).rstrip('.')}.") from None


_TABLE_READERS: dict[str, Callable[[bytes], pd.DataFrame]] = {
    "text/csv": _from_csv,
    "application/vnd.apache.parquet": _from_parquet,
}
MEDIA_TYPES = (JSON, *_TABLE_READERS)


def _from_json(content: bytes) -> tuple[Tables, ScoringOptions]:
    try:
        request = json.loads(content)
        # Escaped halves of a character are valid JSON, but no table can hold them.
        if b"\\" in content or not content.isascii():
            json.dumps(request, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        raise InputError(f"The body is not valid JSON: {error}.") from None
    forms = [form for form in _FORMS if isinstance(request, dict) and form in request]
    if len(forms) != 1:
        raise InputError(f"The body must be a JSON object with exactly one of: {', '.join(_FORMS)}.")
    form = forms[0]
    given, asked = request[form], _asked(request.get("params") or {})
    if form == "dataframe_split":
        return _from_split(given), asked
    if form == "dataframe_records":
        return _from_records(given, form), asked
    if isinstance(given, dict) and any(map(_is_table, given.values())):
        return {name: _table(part, f"{form}.{name}") for name, part in given.items()}, asked
    return _table(given, form), asked


def _asked(params: Any) -> ScoringOptions:
    names = [option.name for option in fields(ScoringOptions)]
    is_known = isinstance(params, dict) and params.keys() <= set(names)
    if not (is_known and all(isinstance(value, bool | None) for value in params.values())):
        raise InputError(f"'params' takes only these, as true or false: {', '.join(names)}.")
    return ScoringOptions(**{name: value for name, value in params.items() if value is not None})


def _is_table(part: Any) -> bool:
    """Tell one of a study's tables from a column of values."""
    if isinstance(part, list):
        return bool(part) and isinstance(part[0], dict)
    return isinstance(part, dict)


def _table(given: Any, field: str) -> pd.DataFrame:
    if isinstance(given, dict):
        return _from_columns(given, field)
    return _from_records(given, field)


def _from_columns(columns: dict[str, Any], field: str) -> pd.DataFrame:
    """Read `{name: [values]}`. A single value in place of a list holds for every row."""
    lengths = {name: len(values) for name, values in columns.items() if isinstance(values, list)}
    count = max(lengths.values(), default=1)
    for name, length in lengths.items():
        if length != count:
            raise InputError(
                f"'{field}': the column '{name}' has {length:,} values and another has {count:,}. "
                "Give each column one value for each row."
            )
    _check_size(count, len(columns), f"'{field}'")
    filled = [values if name in lengths else [values] * count for name, values in columns.items()]
    return _frame([list(row) for row in zip(*filled, strict=True)], list(columns), field)


def _from_records(rows: Any, field: str) -> pd.DataFrame:
    if not (isinstance(rows, list) and rows and all(isinstance(row, dict) for row in rows)):
        raise InputError(f"'{field}' must be a list of objects, one for each row, and not empty.")
    names = list({name: None for row in rows for name in row})
    _check_size(len(rows), len(names), f"'{field}'")
    return _frame([[row.get(name) for name in names] for row in rows], names, field)


def _from_split(table: Any) -> pd.DataFrame:
    names, rows = (table.get("columns"), table.get("data")) if isinstance(table, dict) else (None, None)
    if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise InputError("'dataframe_split' needs 'columns', a list of names.")
    if not (isinstance(rows, list) and all(isinstance(row, list) and len(row) == len(names) for row in rows)):
        raise InputError("'dataframe_split' needs 'data', a list of rows that are each as long as 'columns'.")
    _check_size(len(rows), len(names), "'dataframe_split'")
    return _frame(rows, names, "dataframe_split")


def _check_size(rows: int, columns: int, what: str) -> None:
    if columns > _MOST_COLUMNS or rows * columns > LARGEST_REQUEST_BYTES:
        raise InputError(f"{what} is too large, with {rows:,} rows of {columns:,} fields. Send fewer.")


def _frame(rows: list[list[Any]], names: list[str], field: str) -> pd.DataFrame:
    for number, row in enumerate(rows, 1):
        for name, cell in zip(names, row, strict=True):
            if type(cell) in (list, dict):
                raise InputError(f"'{field}', row {number}, field '{name}': must be text, a number or null.")
    # Cells keep their JSON types, so that the model's own checks see what was sent.
    return pd.DataFrame(rows, columns=names, dtype=object)


def answer(model: Model, body: Body, named: dict[str, Any]) -> tuple[int, bytes]:
    """Score a request, and give the status and the JSON. `named` says which model answers."""
    # The answer has the findings, so the server's log needs none.
    with listening(quiet=True):
        try:
            status, content = 200, _scores(model, body)
        except InputError as error:
            status, content = 400, refusal(str(error))
    return status, json.dumps(without_nan(content | named), allow_nan=False, separators=(",", ":")).encode()


def refusal(message: str, code: str = "BAD_REQUEST") -> dict[str, Any]:
    return {"error_code": code, "message": message}


def _scores(model: Model, body: Body) -> dict[str, Any]:
    data, asked = body.read()
    scored = score_rows(model.trained, data, asked)
    told = {"warnings": scored.warnings, "notes": scored.notes}
    return {
        "predictions": scored.aligned_with(data).to_dict("records"),
        **{name: sentences for name, sentences in told.items() if sentences},
    }
