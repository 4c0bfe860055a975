"""Reading the body of a request, in any form of MLflow's scoring protocol, and answering it."""

import io
import json
from dataclasses import dataclass, fields
from itertools import chain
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
_MOST_COLUMNS = 10_000
# Parquet is compressed, so a small body can hold far more than any other.
_MOST_UNPACKED_BYTES = 8 * LARGEST_REQUEST_BYTES

_JSON = "application/json"
_CSV = "text/csv"
_PARQUET = "application/vnd.apache.parquet"
MEDIA_TYPES = (_JSON, _CSV, _PARQUET)
# A JSON body has its data in one of these fields.
_DATA_FIELDS = ("dataframe_records", "dataframe_split", "instances", "inputs")

# One table, or a study's tables by name.
Tables: TypeAlias = pd.DataFrame | dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Body:
    """What a client has sent. `media_type` is one of MEDIA_TYPES."""

    content: bytes
    media_type: str = _JSON


def answer(model: Model, body: Body, named: dict[str, Any]) -> tuple[int, bytes]:
    """Score a request, and return the HTTP status and the JSON. `named` says which model answers."""
    # The answer has the findings, so the server's log needs none.
    with listening(quiet=True):
        try:
            content = _score_body(model, body)
            status = 200
        except InputError as error:
            content = refusal(str(error))
            status = 400
    text = json.dumps(without_nan(content | named), allow_nan=False, separators=(",", ":"))
    return status, text.encode()


def refusal(message: str, code: str = "BAD_REQUEST") -> dict[str, Any]:
    """Make the content of an error, in MLflow's form."""
    return {"error_code": code, "message": message}


def _score_body(model: Model, body: Body) -> dict[str, Any]:
    """Make the content of a good answer: the predictions, and any warnings and notes."""
    data, options = _read_body(body)
    scored = score_rows(model.trained, data, options)
    content = {"predictions": scored.aligned_with(data).to_dict("records")}
    if scored.warnings:
        content["warnings"] = scored.warnings
    if scored.notes:
        content["notes"] = scored.notes
    return content


def _read_body(body: Body) -> tuple[Tables, ScoringOptions]:
    """Read the data to score, in the order of their rows, and the options."""
    if body.media_type == _CSV:
        return _read_csv(body.content), ScoringOptions()
    if body.media_type == _PARQUET:
        return _read_parquet(body.content), ScoringOptions()
    return _read_json(body.content)


def _read_csv(content: bytes) -> pd.DataFrame:
    """Read every cell as text, so that ids stay as they are and the model's own checks see what was sent."""
    try:
        # As a header, pandas would rename a repeated name, and shift the cells of rows that are too long.
        cells = pd.read_csv(io.BytesIO(content), header=None, dtype=str, keep_default_na=False)
    except ValueError as error:
        raise InputError(f"The body is not CSV in UTF-8: {str(error).strip()}.") from None
    _check_size(len(cells), len(cells.columns), "The body")
    header = list(cells.iloc[0])
    return cells[1:].set_axis(header, axis="columns").reset_index(drop=True)


def _read_parquet(content: bytes) -> pd.DataFrame:
    """Read a table of text and numbers, after checking its size by its metadata."""
    try:
        file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
        metadata = file.metadata
        _check_size(metadata.num_rows, metadata.num_columns, "The body")
        row_groups = map(metadata.row_group, range(metadata.num_row_groups))
        unpacked_bytes = sum(row_group.total_byte_size for row_group in row_groups)
        if unpacked_bytes > _MOST_UNPACKED_BYTES:
            raise InputError(f"The body unpacks to {unpacked_bytes // 2**20:,} MiB. Send fewer rows at once.")
        for column in file.schema_arrow:
            if pa.types.is_nested(column.type):
                raise InputError(f"The column '{column.name}' must hold text or numbers.")
        return file.read().to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"The body is not Parquet: {str(error).rstrip('.')}.") from None


def _read_json(content: bytes) -> tuple[Tables, ScoringOptions]:
    """Read the one field that holds the data, and the options in `params`."""
    request = _parse_json(content)
    data_fields = []
    if isinstance(request, dict):
        data_fields = [field for field in _DATA_FIELDS if field in request]
    if len(data_fields) != 1:
        raise InputError(f"The body must be a JSON object with exactly one of: {', '.join(_DATA_FIELDS)}.")
    options = _read_params(request.get("params") or {})
    field = data_fields[0]
    return _read_data_field(request[field], field), options


def _parse_json(content: bytes) -> Any:
    """Parse JSON whose text is all valid Unicode."""
    try:
        request = json.loads(content)
        # Escaped halves of a character are valid JSON, but no table can hold them. Encoding finds them.
        if b"\\" in content or not content.isascii():
            json.dumps(request, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        raise InputError(f"The body is not valid JSON: {error}.") from None
    return request


def _read_params(params: Any) -> ScoringOptions:
    """Read the options of `Model.predict`. One that is null keeps its default."""
    names = [option.name for option in fields(ScoringOptions)]
    is_valid = (
        isinstance(params, dict)
        and all(name in names for name in params)
        and all(isinstance(value, bool | None) for value in params.values())
    )
    if not is_valid:
        raise InputError(f"'params' takes only these, as true or false: {', '.join(names)}.")
    return ScoringOptions(**{name: value for name, value in params.items() if value is not None})


def _read_data_field(data: Any, field: str) -> Tables:
    """Read one table, or under `inputs` and `instances` also a study's tables by name."""
    if field == "dataframe_split":
        return _table_from_split(data)
    if field == "dataframe_records":
        return _table_from_records(data, field)
    if isinstance(data, dict) and any(_is_table(part) for part in data.values()):
        return {name: _table_from_json(part, f"{field}.{name}") for name, part in data.items()}
    return _table_from_json(data, field)


def _is_table(part: Any) -> bool:
    """Tell one of a study's tables from a column of values."""
    if isinstance(part, list):
        return bool(part) and isinstance(part[0], dict)
    return isinstance(part, dict)


def _table_from_json(data: Any, field: str) -> pd.DataFrame:
    if isinstance(data, dict):
        return _table_from_columns(data, field)
    return _table_from_records(data, field)


def _table_from_columns(columns: dict[str, Any], field: str) -> pd.DataFrame:
    """Read `{name: [values]}`. A single value in place of a list holds for every row."""
    lengths = {name: len(values) for name, values in columns.items() if isinstance(values, list)}
    row_count = max(lengths.values(), default=1)
    for name, length in lengths.items():
        if length != row_count:
            raise InputError(
                f"'{field}': the column '{name}' has {length:,} values and another has {row_count:,}. "
                "Give each column one value for each row."
            )
    _check_size(row_count, len(columns), f"'{field}'")
    full_columns = [values if name in lengths else [values] * row_count for name, values in columns.items()]
    rows = [list(row) for row in zip(*full_columns, strict=True)]
    return _table_from_rows(rows, list(columns), field)


def _table_from_records(records: Any, field: str) -> pd.DataFrame:
    """Read `[{name: value}]`. A name that some rows lack is missing in those."""
    if not _is_list_of(records, dict) or not records:
        raise InputError(f"'{field}' must be a list of objects, one for each row, and not empty.")
    names = list(dict.fromkeys(chain.from_iterable(records)))
    _check_size(len(records), len(names), f"'{field}'")
    rows = [[record.get(name) for name in names] for record in records]
    return _table_from_rows(rows, names, field)


def _table_from_split(table: Any) -> pd.DataFrame:
    """Read `{"columns": [names], "data": [rows]}`."""
    if not isinstance(table, dict) or not _is_list_of(table.get("columns"), str):
        raise InputError("'dataframe_split' needs 'columns', a list of names.")
    names = table["columns"]
    rows: Any = table.get("data")
    width = len(names)
    if not _is_list_of(rows, list) or any(len(row) != width for row in rows):
        raise InputError("'dataframe_split' needs 'data', a list of rows that are each as long as 'columns'.")
    _check_size(len(rows), width, "'dataframe_split'")
    return _table_from_rows(rows, names, "dataframe_split")


def _table_from_rows(rows: list[list[Any]], names: list[str], field: str) -> pd.DataFrame:
    """Make a table whose cells keep their JSON types, so that the model's own checks see what was sent."""
    for number, row in enumerate(rows, 1):
        for name, cell in zip(names, row, strict=True):
            if type(cell) in (list, dict):
                raise InputError(f"'{field}', row {number}, field '{name}': must be text, a number or null.")
    return pd.DataFrame(rows, columns=names, dtype=object)


def _is_list_of(value: Any, item_type: type) -> bool:
    return isinstance(value, list) and all(isinstance(item, item_type) for item in value)


def _check_size(row_count: int, column_count: int, what: str) -> None:
    """Refuse a table that would be far larger than the request, before it is built."""
    if column_count > _MOST_COLUMNS or row_count * column_count > LARGEST_REQUEST_BYTES:
        raise InputError(
            f"{what} is too large, with {row_count:,} rows of {column_count:,} fields. Send fewer."
        )
