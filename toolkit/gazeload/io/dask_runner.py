"""Running jobs on a Dask cluster. Its workers share no folder with this process, and open no store."""

import sysconfig
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import cloudpickle
import distributed

import gazeload.io.plugins
from gazeload.io.cache import library_versions, own_code
from gazeload.io.dask_relay import Relay
from gazeload_base.errors import InputError
from gazeload_base.findings import notice
from gazeload_base.progress import Progress
from gazeload_pipelines.execution.checkpoint import Checkpoint, Journal
from gazeload_pipelines.execution.parallel import Finished, Job, Runner, on_one_thread

_RELAY_SECONDS, _PATIENCE_SECONDS = 0.3, 10
_LOSSES = (distributed.KilledWorker, distributed.comm.CommClosedError, CancelledError)
# Thread limits and a network's graph belong to a whole process.
_ONE_JOB_AT_A_TIME = threading.Lock()
# These only store what the workers have computed.
_NOT_ON_WORKERS = ("mlflow", "skops")


class DaskRunner(Runner):
    def __init__(self, client: Any, progress: Progress | None) -> None:
        super().__init__(1, progress)
        self._client, self.spread = client, self._spread

    def resume(
        self, stage: str, jobs: Mapping[str, Callable[[Checkpoint], Any]], journal: Journal
    ) -> list[Any]:
        if not jobs:
            return []
        with self._losses_named():
            relay = Relay(self._client, list(map(journal, jobs)))
            given = list(map(partial, jobs.values(), relay.checkpoints))
            try:
                results = self._collect(stage, len(given), self._finished(given, relay.collect))
            finally:
                if self._client.status == "running":
                    relay.collect()
            relay.clear()
        return results

    def run(self, stage: str, jobs: Sequence[Job]) -> list[Any]:
        with self._losses_named():
            return super().run(stage, jobs)

    def _spread(self, jobs: Sequence[Job]) -> list[Any]:
        with self._losses_named():
            tasks = [self._submit(self._sent([job]), 0) for job in jobs]
            return self._collect("Computing features", len(jobs), self._awaited(tasks, lambda: None))

    @contextmanager
    def _losses_named(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, _LOSSES):
                raise
            raise InputError(
                "The cluster lost its scheduler, or a job's workers again and again. Look at its logs; the "
                "same command then carries on."
            ) from error

    def _finished(self, jobs: Sequence[Job], meanwhile: Callable[[], None] = lambda: None) -> Finished:
        # Pickled together, the table that the jobs share is sent once.
        sent = self._sent(jobs)
        tasks = [self._submit(sent, position) for position in range(len(jobs))]
        yield from self._awaited(tasks, meanwhile)

    def _sent(self, jobs: Sequence[Job]) -> Any:
        """As a task, which the scheduler can make again when a worker dies. Scattered data would be lost."""
        return self._client.submit(bytes, cloudpickle.dumps(jobs), pure=False)

    def _submit(self, sent: Any, position: int) -> Any:
        return self._client.submit(_run, installation(), sent, position, pure=False, priority=-position)

    def _awaited(self, tasks: list[Any], meanwhile: Callable[[], None]) -> Finished:
        waiting, deadline = dict(enumerate(tasks)), time.monotonic() + _PATIENCE_SECONDS
        while waiting:
            done = [position for position, task in waiting.items() if task.done()]
            meanwhile()
            for position in done:
                yield position, cloudpickle.loads(waiting.pop(position).result())
            if time.monotonic() > deadline and not self._client.nthreads():
                notice("The scheduler has no workers. Waiting for some.")
                deadline = float("inf")
            time.sleep(0 if done else _RELAY_SECONDS)


@contextmanager
def on_cluster(address: str, progress: Progress | None) -> Iterator[DaskRunner]:
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"Can't reach a Dask scheduler at {address} ({error}). Give the address that `dask scheduler` "
            "prints, such as tcp://127.0.0.1:8786."
        ) from error
    for plugin in gazeload.io.plugins.loaded_plugins:
        cloudpickle.register_pickle_by_value(plugin)
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        if max(client.nthreads().values(), default=1) > 1:
            notice("A Dask worker runs one job at a time. Start more of them, each with --nthreads 1.")
        yield DaskRunner(client, progress)


@cache
def installation() -> dict[str, str]:
    """Give the versions of all that a job's result may depend on, with a digest of gazeload's own code."""
    versions = library_versions(["tensorflow", "tensorflow-cpu", "keras"])
    # Each system has XGBoost under one of two names.
    if "xgboost-cpu" in versions:
        versions["xgboost"] = versions.pop("xgboost-cpu")
    used = {name: number for name, number in versions.items() if name not in _NOT_ON_WORKERS}
    return {"gazeload": own_code(), "Python": sysconfig.get_python_version(), **used}


def _refuse_another_installation(wanted: Mapping[str, str]) -> None:
    here = installation()
    if here["gazeload"] != wanted["gazeload"]:
        raise InputError("A Dask worker has another gazeload than this machine. Install the same on all.")
    # A library that one side lacks gives no other result: where a job needs it, its import fails.
    differences = [
        f"{name} {here[name]} in place of {number}"
        for name, number in wanted.items()
        if here.get(name, number) != number
    ]
    if differences:
        raise InputError(
            f"A Dask worker has {', '.join(differences)}, so its results could differ from this machine's. "
            "Install the same versions on all, and start the workers again."
        )


def _run(wanted: Mapping[str, str], sent: bytes, position: int) -> bytes:
    _refuse_another_installation(wanted)
    with _ONE_JOB_AT_A_TIME:
        return cloudpickle.dumps(on_one_thread(cloudpickle.loads(sent)[position]))
