"""MLflow's own UI on a store."""

import os
import signal
import subprocess
import sys
import tempfile
import time
import webbrowser
from collections.abc import Callable

import requests

from gazeload.io.table_reading import PathArg
from gazeload.serving.ports import LOOPBACK, listen
from gazeload.tracking.store import Store, without_password
from gazeload_base.errors import StoreError

_LINES_OF_A_FAILURE = 15


def ui(
    *,
    store: PathArg | None = None,
    port: int = 5000,
    browser: bool = True,
    on_ready: Callable[[str], None] | None = None,
) -> None:
    """Show a store in MLflow's own web interface, on this machine only, until the program is interrupted.

    Args:
        store: The MLflow store, as a folder or a URI. The default is `$MLFLOW_TRACKING_URI`, or else
            `mlruns`.
        port: The port to listen on, or 0 for any free one.
        browser: Whether to open the list of runs in a web browser.
        on_ready: A function that is called with the address once it answers.
    """
    location, page = Store.at(store), runs_page(store)

    def announce(address: str) -> None:
        if on_ready:
            on_ready(address)
        if browser:
            webbrowser.open(address + page)

    if location.uri.startswith(("http://", "https://")):
        announce(location.name)
        return
    with listen(LOOPBACK, port) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "mlflow", "server", "--host", LOOPBACK, "--port", str(port)]
    command += ["--workers", "1", "--uvicorn-opts", "--log-level warning"]
    if location.artifact_root:
        command += ["--no-serve-artifacts", "--default-artifact-root", location.artifact_root]
    # The URIs go by environment, as they may hold a password and command lines are public.
    settings = {
        "MLFLOW_BACKEND_STORE_URI": location.uri,
        "MLFLOW_REGISTRY_STORE_URI": location.registry.uri,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, env=os.environ | settings, stdout=log, stderr=log) as server,
    ):
        try:
            if _comes_up(server, f"http://{LOOPBACK}:{port}"):
                announce(f"http://{LOOPBACK}:{port}")
            if server.wait() not in (0, -signal.SIGINT, -signal.SIGTERM):
                log.seek(0)
                last_lines = log.read().decode(errors="replace").splitlines()[-_LINES_OF_A_FAILURE:]
                cause = "\n".join(map(without_password, last_lines))
                raise StoreError(f"MLflow's UI stopped with status {server.returncode}. It said:\n{cause}")
        finally:
            server.terminate()


def runs_page(store: PathArg | None) -> str:
    """Where the interface lists the runs. Its first page is about the traces of language models."""
    location = Store.at(store)
    with location.client() as client:
        experiment = location.find_experiment(client)
    place = f"/{experiment.experiment_id}/runs" if experiment else ""
    return f"/#/experiments{place}?workflowType=machine_learning"


def _comes_up(server: subprocess.Popen[bytes], address: str) -> bool:
    with requests.Session() as session:
        session.trust_env = False
        while server.poll() is None:
            try:
                return session.get(f"{address}/health", timeout=5).ok
            except requests.RequestException:
                time.sleep(0.3)
    return False
