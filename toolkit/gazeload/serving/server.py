"""`serve`: a server that speaks MLflow's scoring protocol, and answers a bad request with its cause."""

import importlib.metadata
import os
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from ipaddress import ip_address
from typing import Any

import cloudpickle
import uvicorn
from joblib import cpu_count
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from gazeload.io.table_reading import PathArg
from gazeload.model.model import Model
from gazeload.serving.ports import LOOPBACK, listen
from gazeload.serving.request_bodies import LARGEST_REQUEST_BYTES, MEDIA_TYPES, Body, refusal
from gazeload.serving.workers import Offer, WorkerError, WorkerPool
from gazeload.tracking.readiness import check_ready
from gazeload.tracking.registry import (
    as_model,
    find_version,
    load_version,
    read_version_metrics,
    split_reference,
)
from gazeload.tracking.store import Store
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import notice, warn
from gazeload_features.core.registry import MEASURES

_FEWEST_WORKERS = 2
_MOST_WORKERS = 4
_SECONDS_BETWEEN_LOOKS = 1
# Loading a version that has failed is costly, and will mostly fail again.
_SECONDS_BETWEEN_TRIES = 15


def serve(
    reference: str | Model,
    *,
    store: PathArg | None = None,
    host: str = LOOPBACK,
    port: int = 5001,
    workers: int | None = None,
    token: str | None = None,
    on_ready: Callable[[str], None] | None = None,
) -> None:
    """Serve a model over HTTP, with MLflow's scoring protocol, until the program is interrupted.

    Args:
        reference: A `Model`, or the name of a registered one: `NAME`, `NAME@ALIAS` or `NAME@VERSION`. When
            the alias moves, the server follows it.
        store: The MLflow store, as a folder or a URI. The default is `$MLFLOW_TRACKING_URI`, or else
            `mlruns`.
        host: The address to listen on. The default admits only this machine.
        port: The port to listen on, or 0 for any free one.
        workers: The number of processes that score. The default is one for each core, from 2 to 4.
        token: The bearer token that requests must bring. The default is `$GAZELOAD_TOKEN`, or else none.
        on_ready: A function that is called with the server's address once it can answer.

    Examples:
        >>> # `result` is from the example of `tune`.
        >>> import queue, threading, requests
        >>> addresses = queue.Queue()
        >>> options = {"port": 0, "workers": 1, "on_ready": addresses.put}
        >>> threading.Thread(target=gazeload.serve, args=[result.model], kwargs=options, daemon=True).start()
        >>> requests.get(f"{addresses.get(timeout=120)}/model").json()["target"]
        'demanding'
    """
    worker_count = _worker_count(workers)
    token = _checked_token(token)
    if isinstance(reference, str):
        offer = registered_offer(Store.of_models(store), reference)
    else:
        offer = offer_of(as_model(reference, store))

    with ExitStack() as stack:
        socket = stack.enter_context(listen(host, port))
        address, port = socket.getsockname()[:2]
        warn_if_exposed(address, token)
        try:
            pool = stack.enter_context(closing(WorkerPool(worker_count, offer)))
        except WorkerError as error:
            raise InputError(f"The model can't be served. {error}") from error
        if isinstance(reference, str) and _can_move(reference):
            stack.enter_context(following_alias(Store.of_models(store), reference, pool))
        if on_ready:
            on_ready(f"http://{_host_in_url(host)}:{port}")
        app = scoring_app(pool, allowed_hosts(host, address), token)
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([socket])


def _worker_count(workers: int | None) -> int:
    if workers is None:
        return min(_MOST_WORKERS, max(_FEWEST_WORKERS, cpu_count()))
    if workers < 1:
        raise InputError(f"{argument('workers')} must be 1 or more, not {workers}.")
    return workers


def _checked_token(token: str | None) -> str | None:
    """Take the token from the argument or else the environment, and refuse one that no header can carry."""
    if token is None:
        token = os.environ.get("GAZELOAD_TOKEN")
        if not token:
            return None
    if not token or token != token.strip() or not token.isascii() or not token.isprintable():
        raise InputError(
            "The token must be printable ASCII, and must neither be empty nor begin or end with a space."
        )
    return token


def warn_if_exposed(address: str, token: str | None) -> None:
    """Warn of a server that other machines can use without a token."""
    if token or ip_address(address).is_loopback:
        return
    warn(
        "exposed",
        f"Anyone who can reach {address} can use this model, as it has no token. Set GAZELOAD_TOKEN, or give "
        f"{argument('token')}.",
    )


def allowed_hosts(host: str, address: str) -> list[str]:
    """List the host names that a request may have.

    On loopback, refusing other names keeps a web page from reaching the model through the browser.
    """
    if not ip_address(address).is_loopback:
        return ["*"]
    return [LOOPBACK, "localhost", _host_in_url(host), _host_in_url(address)]


def _host_in_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def registered_offer(store: Store, reference: str) -> Offer:
    """Load the version that the reference means now, and make its offer."""
    version = find_version(store, reference)
    model = load_version(store, version)
    return offer_of(model, version.name, int(version.version), read_version_metrics(store, version))


def offer_of(
    model: Model, name: str | None = None, version: int | None = None, metrics: dict[str, Any] | None = None
) -> Offer:
    """Describe and pickle a model, or refuse it if it can't score here.

    A model that is not registered has no name, no version and no `metrics` of a run.
    """
    check_ready(model)
    named = {"model": name, "version": version}
    description = named | _describe(model, metrics or {})
    users_measures = {key: measure for key, measure in MEASURES.items() if not measure.is_built_in}
    return Offer(named, description, cloudpickle.dumps((model, users_measures)))


def _describe(model: Model, metrics: dict[str, Any]) -> dict[str, Any]:
    """Collect what `GET /model` tells: the model's target, its held-out score, and how to ask it."""
    tables = model.trained.example_tables
    example_request: dict[str, Any] = {"inputs": tables}
    if "features" in tables:
        example_request = {"dataframe_records": tables["features"]}
    metric = metrics.get("primary_metric")
    study = metrics.get("study", {})
    return {
        "target": model.target.name,
        "kind": model.target.kind,
        "level": model.level,
        "metric": metric,
        "held_out_score": metrics.get(metric) if metric else None,
        "interval": metrics.get("intervals", {}).get(metric),
        "answers": {name: answer["answer"] for name, answer in metrics.get("answers", {}).items()},
        "verdict": metrics.get("verdict"),
        "scheme": study.get("scheme"),
        "simulated": study.get("simulated"),
        "run_id": study.get("run_id"),
        "inputs": model.trained.needs,
        "example_request": example_request,
    }


def _can_move(reference: str) -> bool:
    """Tell an alias, which can move to another version, from a version's number."""
    _, alias = split_reference(reference)
    return not alias.isdecimal()


@contextmanager
def following_alias(store: Store, reference: str, pool: WorkerPool) -> Iterator[None]:
    """Keep the pool on the version that the reference means, by a thread that ends with the block."""
    stopped = threading.Event()
    threading.Thread(target=_follow_alias, args=(store, reference, pool, stopped), daemon=True).start()
    try:
        yield
    finally:
        stopped.set()


def _follow_alias(store: Store, reference: str, pool: WorkerPool, stopped: threading.Event) -> None:
    """Switch the pool whenever the alias has moved. While that fails, the last version goes on answering."""
    last_complaint = ""
    failed_version = None
    next_try = 0.0
    while not stopped.wait(_SECONDS_BETWEEN_LOOKS):
        try:
            wanted = int(find_version(store, reference).version)
            if wanted == failed_version and time.monotonic() < next_try:
                continue
            if wanted != pool.offer.version:
                # It counts as failed until the switch has succeeded.
                failed_version = wanted
                next_try = time.monotonic() + _SECONDS_BETWEEN_TRIES
                pool.switch_to(registered_offer(store, reference))
                notice(f"Since {time.strftime('%X')}, {reference} is version {pool.offer.version}.")
            last_complaint = ""
            failed_version = None
        except Exception as error:  # noqa: BLE001 (whatever is wrong with one version, the next may be good)
            if str(error) != last_complaint:
                last_complaint = str(error)
                notice(f"Version {pool.offer.version} goes on answering. {last_complaint}")


def scoring_app(pool: WorkerPool, hosts: list[str], token: str | None = None) -> Starlette:
    """Make the web application with the routes of MLflow's scoring protocol, and `/model`."""

    def refuse(status: int, message: str, code: str = "BAD_REQUEST") -> Response:
        return JSONResponse(refusal(message, code) | pool.offer.named, status)

    async def ping(request: Request) -> Response:
        return PlainTextResponse("\n")

    async def mlflow_version(request: Request) -> Response:
        if not _has_token(request, token):
            return _ask_for_token()
        return PlainTextResponse(importlib.metadata.version("mlflow"))

    async def description(request: Request) -> Response:
        if not _has_token(request, token):
            return _ask_for_token()
        return JSONResponse(pool.offer.description)

    async def invocations(request: Request) -> Response:
        """Score the request's body in a worker."""
        if not _has_token(request, token):
            return _ask_for_token()
        content_type = request.headers.get("content-type", "")
        media_type = content_type.partition(";")[0].strip().lower()
        if media_type not in MEDIA_TYPES:
            return refuse(415, f"Send the header Content-Type, as one of: {', '.join(MEDIA_TYPES)}.")
        content = await _read_within_limit(request)
        if content is None:
            limit_mib = LARGEST_REQUEST_BYTES // 2**20
            return refuse(413, f"The request is over the limit of {limit_mib} MiB. Send fewer rows at once.")
        status, reply = await run_in_threadpool(pool.answer, Body(content, media_type))
        return Response(reply, status, media_type="application/json")

    return Starlette(
        routes=[
            Route("/ping", ping),
            Route("/health", ping),
            Route("/version", mlflow_version),
            Route("/model", description),
            Route("/invocations", invocations, methods=["POST"]),
        ],
        exception_handlers={
            ClientDisconnect: lambda request, error: refuse(400, "The request broke off."),
            WorkerError: lambda request, error: refuse(500, str(error), "INTERNAL_ERROR"),
        },
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=hosts)],
    )


def _has_token(request: Request, token: str | None) -> bool:
    """Tell whether the request brings the server's bearer token. A server without one admits all."""
    if token is None:
        return True
    scheme, _, sent_token = request.headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and secrets.compare_digest(sent_token.encode(), token.encode())


def _ask_for_token() -> Response:
    content = refusal("Send the header Authorization: Bearer, with the server's token.", "UNAUTHENTICATED")
    return JSONResponse(content, 401, {"WWW-Authenticate": "Bearer"})


async def _read_within_limit(request: Request) -> bytes | None:
    """Read a request's body. Return None as soon as it is known to be too large."""
    if int(request.headers.get("content-length", 0)) > LARGEST_REQUEST_BYTES:
        return None
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if len(content) > LARGEST_REQUEST_BYTES:
            return None
    return bytes(content)
