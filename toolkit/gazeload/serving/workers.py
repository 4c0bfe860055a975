"""The processes that score requests, and moving them all to another model without dropping one."""

import gc
import json
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Any

from gazeload.model.model import Model
from gazeload.serving.request_bodies import Body, answer
from gazeload_features.core.registry import MEASURES

# Requests that began before an alias moved may still need the version before.
_MOST_MODELS = 2
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


@dataclass(frozen=True, eq=False)
class Offer:
    """A model as the server offers it. `packed` is the pickle of it and of the user's own measures."""

    named: dict[str, Any]
    description: dict[str, Any]
    packed: bytes


class WorkerError(Exception):
    """The worker died, or met a fault of ours."""


class Worker:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._versions: list[int | None] = []

    def answer(self, offer: Offer, body: Body) -> tuple[int, bytes]:
        process, version = self._running(), offer.named["version"]
        assert process.stdin is not None
        assert process.stdout is not None
        is_new = version not in self._versions
        self._versions = [*self._versions, version][-_MOST_MODELS:] if is_new else self._versions
        try:
            pickle.dump((self._versions, offer.packed if is_new else b"", offer.named, body), process.stdin)
            process.stdin.flush()
            found = pickle.load(process.stdout)
        except (OSError, ValueError, EOFError, pickle.UnpicklingError) as error:
            self.close()
            raise WorkerError("The worker process died, perhaps for lack of memory.") from error
        if isinstance(found, str):
            if is_new:
                # The model may not have loaded, so it is sent again the next time.
                self._versions.remove(version)
            raise WorkerError(found)
        return found

    def close(self) -> None:
        if process := self._process:
            self._process = None
            # Leaving the block closes the pipes, which fails where data were left in one.
            with suppress(OSError), process:
                process.kill()

    def _running(self) -> "subprocess.Popen[bytes]":
        if self._process is None or self._process.poll() is not None:
            self.close()
            # Plugins are found on this process's path.
            settings = (
                os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
            )
            command = [sys.executable, "-P", "-c", f"import {__name__} as worker; worker.work()"]
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=settings
            )
            self._versions = []
        return self._process


def work() -> None:
    # The server alone answers Ctrl-C, and whatever a library prints must stay out of the pipe.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    gc.set_threshold(100_000)
    models: dict[int | None, Model] = {}
    with suppress(EOFError, BrokenPipeError):
        while True:
            versions, packed, named, body = pickle.load(sys.stdin.buffer)
            models = {version: model for version, model in models.items() if version in versions}
            found: tuple[int, bytes] | str
            try:
                if packed:
                    models[named["version"]], measures = pickle.loads(packed)
                    MEASURES.update(measures)
                    gc.freeze()
                found = answer(models[named["version"]], body, named)
            except Exception as error:  # noqa: BLE001 (one request must not cost the others their worker)
                traceback.print_exc()
                found = f"Scoring failed with {type(error).__name__}. The server's log has the details."
            pickle.dump(found, answers)
            answers.flush()


_LARGE_BYTES = 2**20


class WorkerPool:
    def __init__(self, count: int, offer: Offer) -> None:
        self.offer = offer
        self._workers = [Worker() for _ in range(count)]
        self._idle = queue.Queue[Worker]()
        # Large requests leave one worker to the small ones.
        self._for_large = threading.Semaphore(max(1, count - 1))
        try:
            with ThreadPoolExecutor(count) as starting:
                list(starting.map(_warm, self._workers, [offer] * count))
        except BaseException:
            self.close()
            raise
        for worker in self._workers:
            self._idle.put(worker)

    def answer(self, body: Body) -> tuple[int, bytes]:
        with self._for_large if len(body.content) > _LARGE_BYTES else nullcontext():
            worker = self._idle.get()
            try:
                return worker.answer(self.offer, body)
            finally:
                self._idle.put(worker)

    def switch_to(self, offer: Offer) -> None:
        """One worker tries the model first. Each of the others loads it with its next request."""
        worker = self._idle.get()
        try:
            _warm(worker, offer)
        finally:
            self._idle.put(worker)
        self.offer = offer

    def close(self) -> None:
        for worker in self._workers:
            worker.close()


def _warm(worker: Worker, offer: Offer) -> None:
    """The first score loads libraries and traces networks, for which no caller should wait."""
    worker.answer(offer, Body(json.dumps(offer.description["example_request"]).encode()))
