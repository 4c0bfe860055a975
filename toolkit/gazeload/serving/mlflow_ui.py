"""`ui`: running MLflow's own web interface on a store."""

import os
import signal
import subprocess
import sys
import tempfile
import time
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from typing import IO
from urllib.parse import quote, urlencode, urlsplit

import psutil
import requests

from gazeload.io.table_reading import PathArg
from gazeload.serving.ports import LOOPBACK, listen
from gazeload.tracking.ranking_view import ranking_query
from gazeload.tracking.store import Store, without_password
from gazeload_base.errors import StoreError

# So many of the last lines of MLflow's log are shown when it fails.
_SHOWN_LOG_LINES = 15


def ui(
    *,
    store: PathArg | None = None,
    port: int = 5000,
    browser: bool = True,
    on_ready: Callable[[str], None] | None = None,
) -> None:
    """Show a store in MLflow's own web interface, on this machine only, until the program is interrupted.

    It opens on the list of runs without their folds, ranked by AUC, or by R2 or Spearman's correlation if the
    newest study predicts a number or a rating. For that, it saves the view "Best first" in the store. MLflow
    forgets a view's columns on a reload, unless you choose "Override saved view".

    Args:
        store: The MLflow store, as a folder or a URI. The default is `$MLFLOW_TRACKING_URI`, or else
            `mlruns`.
        port: The port to listen on, or 0 for any free one.
        browser: Whether to open the list of runs in a web browser.
        on_ready: A function that is called with the address once it answers.
    """
    shown_store = Store.at(store)
    page = runs_page(store)

    def announce(address: str) -> None:
        if on_ready:
            on_ready(address)
        if browser:
            webbrowser.open(address + page)

    if shown_store.uri.startswith(("http://", "https://")):
        # A tracking server has the interface already.
        announce(shown_store.name)
        return

    with listen(LOOPBACK, port) as free_socket:
        port = free_socket.getsockname()[1]
    address = f"http://{LOOPBACK}:{port}"
    with tempfile.TemporaryFile() as log, _start_mlflow(shown_store, port, log) as server:
        try:
            if _wait_until_up(server, address):
                announce(address)
            status = server.wait()
            if status not in (0, -signal.SIGINT, -signal.SIGTERM):
                raise StoreError(f"MLflow's UI stopped with status {status}. It said:\n{_last_lines(log)}")
        finally:
            _stop(server)


def runs_page(store: PathArg | None) -> str:
    """Give the path at which the interface ranks the runs. Its first page is about language models."""
    shown_store = Store.at(store)
    query = {"workflowType": "machine_learning"}
    with shown_store.client() as client:
        experiment = shown_store.find_experiment(client)
    if experiment is None:
        return f"/#/experiments?{urlencode(query)}"
    query |= ranking_query(shown_store, experiment)
    return f"/#/experiments/{experiment.experiment_id}/runs?{urlencode(query, quote_via=quote)}"


def _start_mlflow(store: Store, port: int, log: IO[bytes]) -> subprocess.Popen[bytes]:
    """Start MLflow's server on loopback, with all its output going to the log."""
    command = [sys.executable, "-m", "mlflow", "server", "--host", LOOPBACK, "--port", str(port)]
    command += ["--workers", "1", "--uvicorn-opts", "--log-level warning"]
    if store.artifact_root:
        command.append("--no-serve-artifacts")
        # MLflow refuses a root on a network share, though it reads the runs' files there.
        if not urlsplit(store.artifact_root).netloc:
            command += ["--default-artifact-root", store.artifact_root]
    # The URIs go by environment, as they may hold a password and command lines are public.
    environment = os.environ | {
        "MLFLOW_BACKEND_STORE_URI": store.uri,
        "MLFLOW_REGISTRY_STORE_URI": store.registry.uri,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    return subprocess.Popen(command, env=environment, stdout=log, stderr=log)


def _stop(server: subprocess.Popen[bytes]) -> None:
    """End MLflow's server and its own processes, which on Windows would outlive it and keep the port."""
    children = []
    if server.poll() is None:
        with suppress(psutil.NoSuchProcess):
            children = psutil.Process(server.pid).children(recursive=True)
    server.terminate()
    for child in children:
        with suppress(psutil.NoSuchProcess):
            child.terminate()


def _wait_until_up(server: subprocess.Popen[bytes], address: str) -> bool:
    """Wait until the server answers or ends, and tell whether it is healthy."""
    with requests.Session() as session:
        # A proxy in the user's environment could not reach loopback.
        session.trust_env = False
        while server.poll() is None:
            try:
                return session.get(f"{address}/health", timeout=5).ok
            except requests.RequestException:
                time.sleep(0.3)
    return False


def _last_lines(log: IO[bytes]) -> str:
    log.seek(0)
    lines = log.read().decode(errors="replace").splitlines()
    return "\n".join(without_password(line) for line in lines[-_SHOWN_LOG_LINES:])
