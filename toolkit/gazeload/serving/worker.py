"""A process that scores requests, and the server's end of its pipes.

multiprocessing would run the caller's script again in each worker, and loky would replace a worker whose
memory has grown, as after one large request. This one keeps its models, and ends when the server's pipe
closes.
"""

import gc
import os
import pickle
import signal
import subprocess
import sys
import traceback
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from gazeload.model.model import Model
from gazeload.serving.answers import answer
from gazeload.serving.request_bodies import Body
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
