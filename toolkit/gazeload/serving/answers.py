"""From the body of a request, in any of MLflow's forms, to the body of its answer."""

import json
from dataclasses import fields
from typing import Any

import pandas as pd

from gazeload.files.writing import without_nan
from gazeload.prediction.model import Model
from gazeload.prediction.scoring import Asked, score_rows
from gazeload_base.errors import InputError
from gazeload_base.policy import listening

LARGEST_REQUEST_BYTES = 64 * 2**20
_MOST_COLUMNS = 10_000
_PARAMS = [one.name for one in fields(Asked)]
_FORMS = ("dataframe_records", "dataframe_split", "instances", "inputs")


def answer(model: Model, body: bytes, named: dict[str, Any]) -> tuple[int, bytes]:
    """The status and the JSON. `named` says which model answers."""
    # The answer has the findings, so the server's log needs none.
    with listening(quiet=True):
        try:
            status, content = 200, _scores(model, body)
        except InputError as error:
            status, content = 400, refusal(str(error))
    return status, json.dumps(without_nan(content | named), allow_nan=False, separators=(",", ":")).encode()


def refusal(message: str, code: str = "BAD_REQUEST") -> dict[str, Any]:
    return {"error_code": code, "message": message}


def _scores(model: Model, body: bytes) -> dict[str, Any]:
    try:
        request = json.loads(body)
        # Escaped halves of a character are valid JSON, but no table can hold them.
        if b"\\" in body or not body.isascii():
            json.dumps(request, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        raise InputError(f"The body is not valid JSON: {error}.") from None
    forms = [form for form in _FORMS if isinstance(request, dict) and form in request]
    if len(forms) != 1:
        raise InputError(f"The body must be a JSON object with exactly one of: {', '.join(_FORMS)}.")
    form, content, params = forms[0], request[forms[0]], request.get("params") or {}
    if not (
        isinstance(params, dict)
        and params.keys() <= set(_PARAMS)
        and all(isinstance(one, bool) for one in params.values())
    ):
        raise InputError(f"'params' takes only these, as true or false: {', '.join(_PARAMS)}.")
    if form == "inputs" and isinstance(content, dict):
        data: Any = {name: _from_records(rows, f"inputs.{name}") for name, rows in content.items()}
    else:
        data = _from_split(content) if form == "dataframe_split" else _from_records(content, form)
    scored = score_rows(model.trained, data, Asked(**params))
    told = {"warnings": scored.warnings, "notes": scored.notes}
    return {
        "predictions": scored.table.to_dict("records"),
        **{name: one for name, one in told.items() if one},
    }


def _from_records(rows: Any, field: str) -> pd.DataFrame:
    if not (isinstance(rows, list) and rows and all(isinstance(row, dict) for row in rows)):
        raise InputError(f"'{field}' must be a list of objects, one for each row, and not empty.")
    names = list({name: None for row in rows for name in row})
    if len(names) > _MOST_COLUMNS or len(names) * len(rows) > LARGEST_REQUEST_BYTES:
        raise InputError(f"'{field}' has too many fields ({len(names):,}). Give every row the same ones.")
    return _frame([[row.get(name) for name in names] for row in rows], names, field)


def _from_split(table: Any) -> pd.DataFrame:
    names, rows = (table.get("columns"), table.get("data")) if isinstance(table, dict) else (None, None)
    if not (
        isinstance(names, list) and len(names) <= _MOST_COLUMNS and all(isinstance(n, str) for n in names)
    ):
        raise InputError(f"'dataframe_split' needs 'columns', a list of up to {_MOST_COLUMNS:,} names.")
    if not (isinstance(rows, list) and all(isinstance(row, list) and len(row) == len(names) for row in rows)):
        raise InputError("'dataframe_split' needs 'data', a list of rows that are each as long as 'columns'.")
    return _frame(rows, names, "dataframe_split")


def _frame(rows: list[list[Any]], names: list[str], field: str) -> pd.DataFrame:
    for number, row in enumerate(rows, 1):
        for name, cell in zip(names, row, strict=True):
            if type(cell) in (list, dict):
                raise InputError(f"'{field}', row {number}, field '{name}': must be text, a number or null.")
    # Cells keep their JSON types, so that the model's own checks see what was sent.
    return pd.DataFrame(rows, columns=names, dtype=object)
