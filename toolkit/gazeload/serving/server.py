"""A server that speaks MLflow's scoring protocol, and answers a bad request with its cause."""

import os
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from importlib.metadata import version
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

_SECONDS_BETWEEN_LOOKS = 1
# Loading a version that has failed is costly, and will mostly fail again.
_SECONDS_BETWEEN_TRIES = 15


def offer_of(model: Model, name: str | None = None, version: int | None = None, metrics: Any = None) -> Offer:
    """Describe and pack a model, or refuse it if it can't score here.

    A model that is not registered has no name, no version and no `metrics` of a run.
    """
    check_ready(model)
    named, tables, metrics = {"model": name, "version": version}, model.trained.example_tables, metrics or {}
    metric = metrics.get("primary_metric")
    description = {
        **named,
        "target": model.target.name,
        "kind": model.target.kind,
        "level": model.level,
        "metric": metric,
        "held_out_score": metrics.get(metric),
        "interval": metrics.get("intervals", {}).get(metric),
        **{fact: metrics.get(fact) for fact in ("beats_baselines", "verdict")},
        **{fact: metrics.get("study", {}).get(fact) for fact in ("scheme", "simulated", "run_id")},
        "inputs": model.trained.needs,
        "example_request": {"inputs": tables}
        if "fixations" in tables
        else {"dataframe_records": tables["features"]},
    }
    own = {key: one for key, one in MEASURES.items() if not one.is_built_in}
    return Offer(named, description, cloudpickle.dumps((model, own)))


def registered_offer(store: Store, reference: str) -> Offer:
    """Load the version that the reference means now, and make its offer."""
    version = find_version(store, reference)
    model = load_version(store, version)
    return offer_of(model, version.name, int(version.version), read_version_metrics(store, version))


def follow(store: Store, reference: str, pool: WorkerPool, ended: threading.Event) -> None:
    """Keep the pool on the version that the reference means. While that fails, the last one answers."""
    complaint, refused_version, next_try = "", None, 0.0
    while not ended.wait(_SECONDS_BETWEEN_LOOKS):
        try:
            wanted = int(find_version(store, reference).version)
            if wanted == refused_version and time.monotonic() < next_try:
                continue
            if wanted != pool.offer.named["version"]:
                refused_version, next_try = wanted, time.monotonic() + _SECONDS_BETWEEN_TRIES
                pool.switch_to(registered_offer(store, reference))
                notice(f"Since {time.strftime('%X')}, {reference} is version {pool.offer.named['version']}.")
            complaint, refused_version = "", None
        except Exception as error:  # noqa: BLE001 (whatever is wrong with one version, the next may be good)
            if complaint != str(error):
                complaint = str(error)
                notice(f"Version {pool.offer.named['version']} goes on answering. {complaint}")


_FEWEST_WORKERS, _MOST_WORKERS = 2, 4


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
    if workers is not None and workers < 1:
        raise InputError(f"{argument('workers')} must be 1 or more, not {workers}.")
    token = os.environ.get("GAZELOAD_TOKEN") or None if token is None else token
    if token is not None and not (
        token and token == token.strip() and token.isascii() and token.isprintable()
    ):
        raise InputError(
            "The token must be printable ASCII, and must neither be empty nor begin or end with a space."
        )
    offer = (
        registered_offer(Store.of_models(store), reference)
        if isinstance(reference, str)
        else offer_of(as_model(reference, store))
    )
    with ExitStack() as stack:
        socket = stack.enter_context(listen(host, port))
        address, port = socket.getsockname()[:2]
        if warning := exposure(address, token):
            warn("exposed", warning)
        count = workers or min(_MOST_WORKERS, max(_FEWEST_WORKERS, cpu_count()))
        try:
            pool = stack.enter_context(closing(WorkerPool(count, offer)))
        except WorkerError as error:
            raise InputError(f"The model can't be served. {error}") from error
        if isinstance(reference, str) and not split_reference(reference)[1].isdecimal():
            stack.callback((ended := threading.Event()).set)
            threading.Thread(
                target=follow, args=(Store.of_models(store), reference, pool, ended), daemon=True
            ).start()
        if on_ready:
            on_ready(f"http://{_in_url(host)}:{port}")
        app = scoring_app(pool, allowed_hosts(host, address), token)
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([socket])


def allowed_hosts(host: str, address: str) -> list[str]:
    """List the host names that a request may have.

    On loopback, refusing other names keeps a web page from reaching the model through the browser.
    """
    if not ip_address(address).is_loopback:
        return ["*"]
    return [LOOPBACK, "localhost", _in_url(host), _in_url(address)]


def _in_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def exposure(address: str, token: str | None) -> str | None:
    if token or ip_address(address).is_loopback:
        return None
    return (
        f"Anyone who can reach {address} can use this model, as it has no token. Set GAZELOAD_TOKEN, or give "
        f"{argument('token')}."
    )


def scoring_app(pool: WorkerPool, hosts: list[str], token: str | None = None) -> Starlette:
    def refused(status: int, message: str, code: str = "BAD_REQUEST") -> Response:
        return JSONResponse(refusal(message, code) | pool.offer.named, status)

    def unless_admitted(request: Request) -> Response | None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if token is None or (
            scheme.lower() == "bearer" and secrets.compare_digest(given.encode(), token.encode())
        ):
            return None
        content = refusal(
            "Send the header Authorization: Bearer, with the server's token.", "UNAUTHENTICATED"
        )
        return JSONResponse(content, 401, {"WWW-Authenticate": "Bearer"})

    async def description(request: Request) -> Response:
        return unless_admitted(request) or JSONResponse(pool.offer.description)

    async def mlflow_version(request: Request) -> Response:
        return unless_admitted(request) or PlainTextResponse(version("mlflow"))

    async def alive(request: Request) -> Response:
        return PlainTextResponse("\n")

    async def invocations(request: Request) -> Response:
        if stopped := unless_admitted(request):
            return stopped
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if media_type not in MEDIA_TYPES:
            return refused(415, f"Send the header Content-Type, as one of: {', '.join(MEDIA_TYPES)}.")
        too_large = (
            f"The request is over the limit of {LARGEST_REQUEST_BYTES >> 20} MiB. Send fewer rows at once."
        )
        if int(request.headers.get("content-length", 0)) > LARGEST_REQUEST_BYTES:
            return refused(413, too_large)
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > LARGEST_REQUEST_BYTES:
                return refused(413, too_large)
        status, content = await run_in_threadpool(pool.answer, Body(bytes(body), media_type))
        return Response(content, status, media_type="application/json")

    routes = [
        Route("/ping", alive),
        Route("/health", alive),
        Route("/version", mlflow_version),
        Route("/model", description),
        Route("/invocations", invocations, methods=["POST"]),
    ]
    failures = {
        ClientDisconnect: lambda request, error: refused(400, "The request broke off."),
        WorkerError: lambda request, error: refused(500, str(error), "INTERNAL_ERROR"),
    }
    return Starlette(
        routes=routes,
        exception_handlers=failures,
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=hosts)],
    )
