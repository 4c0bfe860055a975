"""The processes that score requests, and moving them all to another model without dropping a request.

A worker is a fresh Python process at the other end of a `multiprocessing` pipe. It is not started by
`multiprocessing` or an executor: those run a user's script again unless it has a `__main__` guard, refuse to
start from a daemon process, and leave a pool's workers behind when the server is killed.
"""

import gc
import json
import multiprocessing
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any

from gazeload.model.model import Model
from gazeload.serving.request_bodies import Body, answer
from gazeload_features.core.registry import MEASURES

if sys.platform == "win32":
    from multiprocessing.connection import PipeConnection as Connection
else:
    from multiprocessing.connection import Connection

# Requests that began before an alias moved may still need the version before.
_MOST_MODELS = 2
_LARGE_REQUEST_BYTES = 2**20
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
_STANDARD_ERROR = 2

# An HTTP status, and the JSON that goes with it.
Reply = tuple[int, bytes]


@dataclass(frozen=True, eq=False)
class Offer:
    """A model as the server offers it.

    Attributes:
        named: Its `model` name and its `version`, which every reply carries. Both are None if it has none.
        description: The reply to `GET /model`.
        pickled: The pickle of the model and of the user's own measures, for the workers.
    """

    named: dict[str, Any]
    description: dict[str, Any]
    pickled: bytes

    @property
    def version(self) -> int | None:
        return self.named["version"]


class WorkerError(Exception):
    """The worker died, or met a fault of ours."""


class WorkerPool:
    """The workers of one server. Any thread may call `answer`, which waits for an idle one."""

    def __init__(self, count: int, offer: Offer) -> None:
        self.offer = offer
        self._workers = [_Worker() for _ in range(count)]
        self._idle = queue.Queue[_Worker]()
        # Large requests leave one worker to the small ones.
        self._large_request_slots = threading.Semaphore(max(1, count - 1))
        try:
            with ThreadPoolExecutor(count) as threads:
                for loading in [threads.submit(worker.load, offer) for worker in self._workers]:
                    loading.result()
        except BaseException:
            self.close()
            raise
        for worker in self._workers:
            self._idle.put(worker)

    def answer(self, body: Body) -> Reply:
        """Have a worker score a request with the current model."""
        is_large = len(body.content) > _LARGE_REQUEST_BYTES
        slot = self._large_request_slots if is_large else nullcontext()
        with slot, self._idle_worker() as worker:
            return worker.answer(self.offer, body)

    def switch_to(self, offer: Offer) -> None:
        """Try another model in one worker, and then serve it. The others load it with their next request."""
        with self._idle_worker() as worker:
            worker.load(offer)
        self.offer = offer

    def close(self) -> None:
        for worker in self._workers:
            worker.stop()

    @contextmanager
    def _idle_worker(self) -> Iterator["_Worker"]:
        worker = self._idle.get()
        try:
            yield worker
        finally:
            self._idle.put(worker)


@dataclass(frozen=True)
class _Job:
    """A request on its way to a worker.

    Attributes:
        body: What the client sent.
        named: The name and the version of the model that must answer.
        pickled_model: That model, unless the worker has it already.
        kept_versions: The versions that the worker keeps. It forgets all others.
    """

    body: Body
    named: dict[str, Any]
    pickled_model: bytes | None
    kept_versions: list[int | None]


class _Worker:
    """The server's end of one worker. Its process is started on first use, and again after it has died."""

    def __init__(self) -> None:
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None
        self._versions: list[int | None] = []

    def load(self, offer: Offer) -> None:
        """Have the model score its example. That loads libraries and traces networks, so no client waits."""
        example = json.dumps(offer.description["example_request"])
        self.answer(offer, Body(example.encode()))

    def answer(self, offer: Offer, body: Body) -> Reply:
        """Send a request to the process, with the model if it lacks that, and wait for the reply."""
        connection = self._connect()
        pickled_model = None
        if offer.version not in self._versions:
            pickled_model = offer.pickled
            self._versions = [*self._versions, offer.version][-_MOST_MODELS:]
        try:
            connection.send(_Job(body, offer.named, pickled_model, self._versions))
            reply = connection.recv()
        except (OSError, EOFError) as error:
            self.stop()
            raise WorkerError("The worker process died, perhaps for lack of memory.") from error
        if isinstance(reply, WorkerError):
            if pickled_model:
                # The model may not have loaded, so it is sent again the next time.
                self._versions.remove(offer.version)
            raise reply
        return reply

    def stop(self) -> None:
        """Kill the process, if there is one."""
        running = self._running
        if running is None:
            return
        self._running = None
        process, connection = running
        process.kill()
        process.wait()
        connection.close()

    def _connect(self) -> Connection:
        """Return the pipe to a living process, which is started if need be."""
        if self._running is not None:
            process, connection = self._running
            if process.poll() is None:
                return connection
        self.stop()
        process, connection = _start_process()
        self._running = process, connection
        self._versions = []
        return connection


def _start_process() -> tuple[subprocess.Popen[bytes], Connection]:
    """Start a process that runs `work`, and return it with the server's end of its pipe."""
    server_end, worker_end = multiprocessing.Pipe()
    handle = worker_end.fileno()
    inheritance: dict[str, Any]
    if sys.platform == "win32":
        os.set_handle_inheritable(handle, True)
        inheritance = {"startupinfo": subprocess.STARTUPINFO(lpAttributeList={"handle_list": [handle]})}
    else:
        inheritance = {"pass_fds": [handle]}

    # Plugins are found on this process's path.
    python_path = os.pathsep.join(map(os.path.abspath, sys.path))
    environment = {**os.environ, **_ONE_THREAD, "PYTHONPATH": python_path}
    command = [sys.executable, "-P", "-c", f"from {__name__} import work; work({handle})"]
    # Each end stays open in one process only, so that either of them notices when the other dies.
    with worker_end:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=_STANDARD_ERROR, env=environment, **inheritance
        )
    return process, server_end


def work(handle: int) -> None:
    """Answer the jobs that come through the pipe with this handle, until the server's end of it closes."""
    # The server alone answers Ctrl-C.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Libraries make a million lasting objects, and searching those for garbage is slow.
    gc.set_threshold(100_000)
    models: dict[int | None, Model] = {}
    with Connection(handle) as connection, suppress(EOFError, OSError):
        while True:
            job = connection.recv()
            models = {version: model for version, model in models.items() if version in job.kept_versions}
            connection.send(_run_job(job, models))


def _run_job(job: _Job, models: dict[int | None, Model]) -> Reply | WorkerError:
    """Add any model that came with the job to `models`, and score the request."""
    version = job.named["version"]
    try:
        if job.pickled_model:
            model, users_measures = pickle.loads(job.pickled_model)
            models[version] = model
            MEASURES.update(users_measures)
            gc.freeze()
        return answer(models[version], job.body, job.named)
    except Exception as error:  # noqa: BLE001 (one request must not cost the others their worker)
        traceback.print_exc()
        return WorkerError(f"Scoring failed with {type(error).__name__}. The server's log has the details.")
