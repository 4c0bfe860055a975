"""A server that speaks MLflow's scoring protocol, and answers a bad request with its cause."""

import asyncio
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from importlib.metadata import version
from typing import Any

import pandas as pd
import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from gazeload.files.table_reading import PathArg
from gazeload.files.writing import without_nan
from gazeload.modelling.model.model import Asked, Model, score_rows
from gazeload.runtime.ports import LOOPBACK, listen
from gazeload.store.registered_models import as_model
from gazeload_base.errors import InputError

_LARGEST_REQUEST_BYTES = 64 * 2**20
_MOST_COLUMNS = 10_000
_PARAMS = {one.name for one in fields(Asked)}
_FORMS = ("dataframe_records", "dataframe_split", "instances", "inputs")


def serve(
    reference: str | Model,
    *,
    store: PathArg | None = None,
    host: str = LOOPBACK,
    port: int = 5001,
    on_ready: Callable[[str], None] | None = None,
) -> None:
    """Serve a model over HTTP, with MLflow's scoring protocol, until the program is interrupted.

    Args:
        reference: A `Model`, or the name of a registered one: `NAME`, `NAME@ALIAS` or `NAME@VERSION`.
        store: The MLflow store, as a folder or a URI. The default is `$MLFLOW_TRACKING_URI`, or else
            `mlruns`.
        host: The address to listen on. The server has no authentication, so the default admits only this
            machine.
        port: The port to listen on, or 0 for any free one.
        on_ready: A function that is called with the server's address once it listens.

    Examples:
        >>> # `result` is from the example of `tune`.
        >>> import queue, threading, requests
        >>> addresses = queue.Queue()
        >>> options = {"port": 0, "on_ready": addresses.put}
        >>> threading.Thread(target=gazeload.serve, args=[result.model], kwargs=options, daemon=True).start()
        >>> requests.get(f"{addresses.get(timeout=60)}/ping").status_code
        200
    """
    model = as_model(reference, store)
    # On loopback, refusing other host names keeps a web page from reaching the model through the browser.
    hosts = [LOOPBACK, "localhost"] if host in (LOOPBACK, "localhost") else ["*"]
    with listen(host, port) as socket:
        if on_ready:
            on_ready(f"http://{f'[{host}]' if ':' in host else host}:{socket.getsockname()[1]}")
        uvicorn.Server(uvicorn.Config(scoring_app(model, hosts), log_level="warning")).run([socket])


def scoring_app(model: Model, hosts: list[str]) -> Starlette:
    # One request is scored at a time: threads would only share the interpreter, and a network's graph.
    scorer = ThreadPoolExecutor(1)

    async def invocations(request: Request) -> Response:
        if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            return _refusal(415, "Send JSON, with the header Content-Type: application/json.")
        too_large = (
            f"The request is over the limit of {_LARGEST_REQUEST_BYTES >> 20} MiB. Send fewer trials at once."
        )
        if int(request.headers.get("content-length", 0)) > _LARGEST_REQUEST_BYTES:
            return _refusal(413, too_large)
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > _LARGEST_REQUEST_BYTES:
                return _refusal(413, too_large)
        try:
            return JSONResponse(await asyncio.get_running_loop().run_in_executor(scorer, _score, model, body))
        except InputError as error:
            return _refusal(400, str(error))

    routes = [
        Route("/ping", lambda request: PlainTextResponse("\n")),
        Route("/health", lambda request: PlainTextResponse("\n")),
        Route("/version", lambda request: PlainTextResponse(version("mlflow"))),
        Route("/invocations", invocations, methods=["POST"]),
    ]
    gone = {ClientDisconnect: lambda request, error: _refusal(400, "The request broke off.")}
    return Starlette(
        routes=routes,
        exception_handlers=gone,
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=hosts)],
    )


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"error_code": "BAD_REQUEST", "message": message}, status)


def _score(model: Model, body: bytearray) -> dict[str, Any]:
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
        and params.keys() <= _PARAMS
        and all(isinstance(one, bool) for one in params.values())
    ):
        raise InputError(
            "'params' takes only 'pupil_cleaned', 'contributions', 'shap' and 'despite_errors', as true or "
            "false."
        )
    if form == "inputs" and isinstance(content, dict):
        data: Any = {name: _from_records(rows, f"inputs.{name}") for name, rows in content.items()}
    else:
        data = _from_split(content) if form == "dataframe_split" else _from_records(content, form)
    scored = score_rows(model, data, Asked(**params))
    return {"predictions": without_nan(scored.table.to_dict("records"))} | (
        {"warnings": scored.warnings} if scored.warnings else {}
    )


def _from_records(rows: Any, field: str) -> pd.DataFrame:
    if not (isinstance(rows, list) and rows and all(isinstance(row, dict) for row in rows)):
        raise InputError(f"'{field}' must be a list of objects, one for each row, and not empty.")
    names = list({name: None for row in rows for name in row})
    if len(names) > _MOST_COLUMNS or len(names) * len(rows) > _LARGEST_REQUEST_BYTES:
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
