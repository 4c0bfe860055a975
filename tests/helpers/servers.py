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
    """The scheduler's address, and the processes of two workers."""
    port, dask = free_port(), [sys.executable, "-m", "dask"]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    address = f"tcp://127.0.0.1:{port}"
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        options = {"cwd": folder, **_QUIET}
        stack.enter_context(started(*dask, "scheduler", "--port", port, *local, **options))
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
        workers = [stack.enter_context(started(*worker, **options)) for _ in range(2)]
        wait_for(lambda: listens(port))
        yield address, workers


@contextmanager
def postgresql():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not found:
        pytest.skip("PostgreSQL's initdb is not installed")
    port, programs = free_port(), Path(found).resolve().parent
    url = f"postgresql://gazeload@127.0.0.1:{port}/postgres"

    def accepts():
        try:
            return psycopg.connect(url).close() is None
        except psycopg.OperationalError:
            return False

    with tempfile.TemporaryDirectory() as folder:
        # It refuses to run as root.
        options = {"cwd": folder, "user": "nobody" if os.name == "posix" and os.geteuid() == 0 else None}
        if options["user"]:
            shutil.chown(folder, options["user"])
        making = [
            programs / "initdb",
            "-D",
            "data",
            "-U",
            "gazeload",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-sync",
        ]
        subprocess.run(making, check=True, stdout=subprocess.DEVNULL, **options)
        with started(
            programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", **options, **_QUIET
        ):
            wait_for(accepts)
            yield url


@contextmanager
def mlflow_server():
    """Its files are reached only through it."""
    from gazeload.tracking.database import create_database

    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        create_database(Path(folder, "mlflow.db"))
        with closing(sqlite3.connect(Path(folder, "mlflow.db"))) as database, database:
            database.execute("DELETE FROM experiments WHERE name = 'gazeload'")
        words = [
            "server",
            "--host",
            "127.0.0.1",
            "--port",
            port,
            "--workers",
            1,
            "--backend-store-uri",
            "sqlite:///mlflow.db",
        ]
        environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        with started(sys.executable, "-m", "mlflow", *words, cwd=folder, env=environment, **_QUIET):
            wait_for(lambda: listens(port))
            yield f"http://127.0.0.1:{port}"
