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

from gazeload.io.cache import library_versions, own_code_digest
from gazeload.io.dask_relay import Relay
from gazeload.io.plugins import loaded_plugins
from gazeload_base.errors import InputError
from gazeload_base.findings import notice
from gazeload_base.progress import Progress
from gazeload_pipelines.execution.checkpoint import Checkpoint, Journal
from gazeload_pipelines.execution.parallel import Finished, Job, Receive, Runner, on_one_thread

_POLL_SECONDS = 0.3
_SECONDS_UNTIL_NOTICE = 10
_LOSSES = (distributed.KilledWorker, distributed.comm.CommClosedError, CancelledError)
# Thread limits and a network's graph belong to a whole process.
_ONE_JOB_AT_A_TIME = threading.Lock()
# These only store what the workers have computed.
_NOT_ON_WORKERS = ("mlflow", "skops")


@contextmanager
def on_cluster(address: str, progress: Progress | None) -> Iterator["DaskRunner"]:
    """Connect to a Dask scheduler, and yield a runner that uses its workers."""
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"Can't reach a Dask scheduler at {address} ({error}). Give the address that `dask scheduler` "
            "prints, such as tcp://127.0.0.1:8786."
        ) from error
    for plugin in loaded_plugins:
        cloudpickle.register_pickle_by_value(plugin)
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        if any(threads > 1 for threads in client.nthreads().values()):
            notice("A Dask worker runs one job at a time. Start more of them, each with --nthreads 1.")
        yield DaskRunner(client, progress)


class DaskRunner(Runner):
    """A runner whose jobs are the tasks of a Dask client."""

    def __init__(self, client: Any, progress: Progress | None) -> None:
        super().__init__(1, progress)
        self._client = client
        self.spread = self._spread

    def run(self, stage: str, jobs: Sequence[Job]) -> list[Any]:
        with self._explaining_losses():
            return super().run(stage, jobs)

    def resume(
        self,
        stage: str,
        jobs: Mapping[str, Callable[[Checkpoint], Any]],
        journal: Journal,
        receive: Receive | None = None,
    ) -> list[Any]:
        """Run jobs that each take a checkpoint, and relay what the workers finish to the journal."""
        if not jobs:
            return []
        with self._explaining_losses():
            relay = Relay(self._client, [journal(name) for name in jobs])
            relayed_jobs = [
                partial(job, checkpoint)
                for job, checkpoint in zip(jobs.values(), relay.checkpoints, strict=True)
            ]
            try:
                results = self._collect(
                    stage, len(jobs), self._finished(relayed_jobs, relay.collect), receive
                )
            finally:
                if self._client.status == "running":
                    relay.collect()
            relay.clear()
        return results

    def _spread(self, jobs: Sequence[Job]) -> list[Any]:
        """Run the parts of a feature extraction. They share no data, so each is sent by itself."""
        with self._explaining_losses():
            futures = [self._submit(self._send([job]), 0) for job in jobs]
            return self._collect("Computing features", len(jobs), self._as_completed(futures))

    def _finished(self, jobs: Sequence[Job], meanwhile: Callable[[], None] | None = None) -> Finished:
        # Pickled together, the table that the jobs share is sent once.
        sent_jobs = self._send(jobs)
        futures = [self._submit(sent_jobs, position) for position in range(len(jobs))]
        yield from self._as_completed(futures, meanwhile)

    def _send(self, jobs: Sequence[Job]) -> Any:
        """Send pickled jobs as a task, which the scheduler can make again when a worker dies.

        Scattered data would be lost with that worker.
        """
        return self._client.submit(bytes, cloudpickle.dumps(jobs), pure=False)

    def _submit(self, sent_jobs: Any, position: int) -> Any:
        return self._client.submit(
            _run_on_worker, installation(), sent_jobs, position, pure=False, priority=-position
        )

    def _as_completed(self, futures: list[Any], meanwhile: Callable[[], None] | None = None) -> Finished:
        """Yield each future's position and result as it finishes, and call `meanwhile` at every poll."""
        waiting = dict(enumerate(futures))
        notice_time = time.monotonic() + _SECONDS_UNTIL_NOTICE
        while waiting:
            done = [position for position, future in waiting.items() if future.done()]
            if meanwhile is not None:
                meanwhile()
            for position in done:
                future = waiting.pop(position)
                yield position, cloudpickle.loads(future.result())
            if time.monotonic() > notice_time and not self._client.nthreads():
                notice("The scheduler has no workers. Waiting for some.")
                notice_time = float("inf")
            if not done:
                time.sleep(_POLL_SECONDS)

    @contextmanager
    def _explaining_losses(self) -> Iterator[None]:
        """Turn the errors of a lost scheduler or of lost workers into a message for the user."""
        try:
            yield
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, _LOSSES):
                raise
            raise InputError(
                "The cluster lost its scheduler, or a job's workers again and again. Look at its logs; the "
                "same command then carries on."
            ) from error


@cache
def installation() -> dict[str, str]:
    """Give the versions of all that a job's result may depend on, with a digest of gazeload's own code."""
    versions = library_versions(["tensorflow", "tensorflow-cpu", "keras"])
    # Each system has XGBoost under one of two names.
    if "xgboost-cpu" in versions:
        versions["xgboost"] = versions.pop("xgboost-cpu")
    used = {name: number for name, number in versions.items() if name not in _NOT_ON_WORKERS}
    return {"gazeload": own_code_digest(), "Python": sysconfig.get_python_version(), **used}


def _refuse_another_installation(wanted: Mapping[str, str]) -> None:
    """Raise if this worker's code or libraries differ from those of the machine that sent the job."""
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


def _run_on_worker(wanted: Mapping[str, str], pickled_jobs: bytes, position: int) -> bytes:
    _refuse_another_installation(wanted)
    with _ONE_JOB_AT_A_TIME:
        job = cloudpickle.loads(pickled_jobs)[position]
        return cloudpickle.dumps(on_one_thread(job))
