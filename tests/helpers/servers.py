"""A real Dask cluster, PostgreSQL and MLflow server on loopback, each in a folder of its own."""

import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import psycopg
import pytest

from support import free_port, started, wait_for

_QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def dask_cluster():
    """Yield the scheduler's address, and the processes of two workers."""
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    dask = [sys.executable, "-m", "dask"]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        scheduler = [*dask, "scheduler", "--port", port, *local]
        worker = [
            *dask,
            "worker",
            address,
            "--nthreads",
            1,
            "--no-nanny",
            "--local-directory",
            folder,
            *local,
        ]
        stack.enter_context(started(*scheduler, cwd=folder, **_QUIET))
        workers = [stack.enter_context(started(*worker, cwd=folder, **_QUIET)) for _ in range(2)]
        wait_for(lambda: listens(port))
        yield address, workers


@contextmanager
def postgresql():
    """Yield the URL of an empty database."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb:
        pytest.skip("PostgreSQL's initdb is not installed")
    programs = Path(initdb).resolve().parent
    port = free_port()
    url = f"postgresql://gazeload@127.0.0.1:{port}/postgres"

    def accepts():
        try:
            psycopg.connect(url).close()
        except psycopg.OperationalError:
            return False
        return True

    with tempfile.TemporaryDirectory() as folder:
        # It refuses to run as root.
        user = None
        if os.name == "posix" and os.geteuid() == 0:
            user = "nobody"
            shutil.chown(folder, user)
        create = [programs / "initdb", "-D", "data", "-U", "gazeload", "-A", "trust", "-EUTF8", "--no-sync"]
        subprocess.run(create, check=True, stdout=subprocess.DEVNULL, cwd=folder, user=user)
        serve = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""]
        with started(*serve, cwd=folder, user=user, **_QUIET):
            wait_for(accepts)
            yield url


@contextmanager
def mlflow_server():
    """Yield the URL of a tracking server, whose files are reached only through it."""
    from gazeload.tracking.database import create_database

    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        create_database(Path(folder, "mlflow.db"))
        with closing(sqlite3.connect(Path(folder, "mlflow.db"))) as database, database:
            database.execute("DELETE FROM experiments WHERE name = 'gazeload'")
        server = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", port]
        server += ["--workers", 1, "--backend-store-uri", "sqlite:///mlflow.db"]
        environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        with started(*server, cwd=folder, env=environment, **_QUIET):
            wait_for(lambda: listens(port))
            yield f"http://127.0.0.1:{port}"
