"""Running independent jobs on several cores, with the same results as on one."""

import gc
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import psutil
from joblib import Parallel, cpu_count, delayed, parallel_config
from threadpoolctl import threadpool_limits

from gazeload_base.errors import InputError, argument
from gazeload_base.progress import Progress

if TYPE_CHECKING:
    from gazeload_pipelines.execution.checkpoint import Checkpoint, Journal

Job = Callable[[], Any]
# Each job's position and result, as they finish.
Finished = Generator[tuple[int, Any], None, None]

# Gets a job's position and result as soon as it has finished.
Receive = Callable[[int, Any], None]

# The libraries make a million lasting objects, and searching those for garbage is slow.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
# Beyond this, a small study would start workers that it has no jobs for.
_MOST_STARTED_EARLY = 4
# What a worker takes with its libraries alone.
_WORKER_BYTES = 500_000_000


class Runner:
    """Runs jobs on this machine's cores, and reports their progress.

    Workers are fresh processes (loky): forking after a fit hangs the boosters, and Windows can't fork.

    Args:
        jobs: The number of workers, or -1 for all cores. By default, as many cores as the memory allows.
        progress: Gets the stage's name, and the numbers of its finished jobs and of all its jobs.
    """

    def __init__(self, jobs: int | None = None, progress: Progress | None = None) -> None:
        if jobs is not None and jobs < 1 and jobs != -1:
            raise InputError(f"{argument('jobs')} must be 1 or more, or -1 for all cores, not {jobs}.")
        self._workers = cpu_count() if jobs in (None, -1) else jobs
        self._is_limited_by_memory = jobs is None
        self.fit_memory(0)
        self.progress = progress or (lambda stage, done, total: None)
        # Runs parts of a feature extraction. On one machine, they take less time than starting a worker.
        self.spread: Callable[[Sequence[Job]], list[Any]] | None = None

    @contextmanager
    def started_early(self, load: Job) -> Iterator[None]:
        """Start the workers now, so that they `load` their libraries while a command loads its own.

        On two cores, that saves one of the 14 seconds that FSE takes in four folds.
        """
        if not 1 < self._workers <= _MOST_STARTED_EARLY:
            yield
            return
        loading = _in_workers(self._workers, [load] * self._workers)
        try:
            yield
        finally:
            _abandon(loading)

    def fit_memory(self, job_bytes: int) -> None:
        """Use no more workers than fit into the free memory with such jobs, unless their number was given."""
        if self._is_limited_by_memory:
            fitting = psutil.virtual_memory().available // (_WORKER_BYTES + job_bytes)
            self._workers = max(1, min(self._workers, fitting))

    def run(self, stage: str, jobs: Sequence[Job]) -> list[Any]:
        """Run the jobs, and return their results in the order of the jobs."""
        return self._collect(stage, len(jobs), self._finished(jobs))

    def resume(
        self,
        stage: str,
        jobs: Mapping[str, Callable[["Checkpoint"], Any]],
        journal: "Journal",
        receive: Receive | None = None,
    ) -> list[Any]:
        """Run jobs that each take the checkpoint of their name.

        `receive` gets each result while the workers go on. The results are then neither kept nor returned.
        """
        with_checkpoints = [partial(job, journal(name)) for name, job in jobs.items()]
        return self._collect(stage, len(jobs), self._finished(with_checkpoints), receive)

    def _collect(
        self, stage: str, count: int, finished: Finished, receive: Receive | None = None
    ) -> list[Any]:
        """Wait for `count` results, report each as progress, and put them into the order of their jobs."""
        if not count:
            return []
        results: dict[int, Any] = {}
        receive = receive or results.__setitem__
        self.progress(stage, 0, count)
        with closing(finished):
            for done, (position, result) in enumerate(finished, 1):
                receive(position, result)
                self.progress(stage, done, count)
        return [results[position] for position in sorted(results)]

    def _finished(self, jobs: Sequence[Job]) -> Finished:
        """Yield each job's position and result as it finishes. With one worker, this process runs them."""
        workers = min(self._workers, len(jobs))
        if workers == 1:
            yield from enumerate(map(on_one_thread, jobs))
            return
        finished = _in_workers(workers, jobs)
        try:
            # Not `yield from`, which would close `finished` before `_abandon` can.
            for result in finished:  # noqa: UP028
                yield result
        except BrokenExecutor as error:
            raise InputError(
                "A worker process died, perhaps for lack of memory. Run it again with fewer "
                f"{argument('jobs')}."
            ) from error
        finally:
            _abandon(finished)


def on_one_thread(job: Job) -> Any:
    """Run a job without the libraries' own threads, whose number would change the rounding of sums."""
    with threadpool_limits(1):
        return job()


def _in_workers(workers: int, jobs: Sequence[Job]) -> Finished:
    """Hand out all jobs at once to worker processes, which joblib keeps for the next call."""
    with parallel_config(
        "loky", inner_max_num_threads=1, initializer=_set_up_worker, initargs=(os.getpid(),)
    ):
        parallel = Parallel(
            workers, return_as="generator_unordered", batch_size=1, pre_dispatch="all", max_nbytes=None
        )
        return parallel(delayed(_run_numbered)(position, job) for position, job in enumerate(jobs))


def _run_numbered(position: int, job: Job) -> tuple[int, Any]:
    return position, on_one_thread(job)


def _abandon(finished: Finished) -> None:
    """Stop waiting for results. If any was not taken, joblib kills the workers, and would warn of that."""
    with warnings.catch_warnings(action="ignore"):
        finished.close()


def _set_up_worker(parent_id: int) -> None:
    """Leave Ctrl-C to the parent process, and tie this worker's life to the parent's."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=(parent_id,), daemon=True).start()


def _exit_with_parent(parent_id: int) -> None:
    """End this process once its parent has ended. Otherwise it would write beside the next run."""
    # `os.getppid` would not do: on Windows, it stays the same when the parent has ended.
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(parent_id)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.1)
    os._exit(1)
