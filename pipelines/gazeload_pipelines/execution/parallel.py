"""Running independent jobs on several cores, with the same results as on one."""

import gc
import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from contextlib import closing, contextmanager
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor
from threadpoolctl import threadpool_limits

from gazeload_base.arguments import argument
from gazeload_base.errors import InputError
from gazeload_base.notices import Progress

if TYPE_CHECKING:
    from gazeload_pipelines.execution.journal import Journal, Logbook

Job = Callable[[], Any]
# Each job's position and result, as they finish.
Finished = Generator[tuple[int, Any], None, None]

_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
_IDLE_SECONDS = 300
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
# Beyond this, a small study would start workers that it has no jobs for.
_MOST_STARTED_EARLY = 4
# The pool that is kept between studies, by its size. joblib's own reusable one must stay joblib's.
_pools: dict[int, Any] = {}


class Runner:
    """Workers are fresh processes (loky): forking after a fit hangs the boosters, and Windows can't fork."""

    def __init__(self, jobs: int | None = None, progress: Progress | None = None) -> None:
        if jobs is not None and jobs < 1 and jobs != -1:
            raise InputError(f"{argument('jobs')} must be 1 or more, or -1 for all cores, not {jobs}.")
        self._workers = cpu_count() if jobs in (None, -1) else jobs
        self._chores: list[Job] = []
        self.progress = progress or (lambda stage, done, total: None)
        # Runs parts of a feature extraction. On one machine, they take less time than starting a worker.
        self.spread: Callable[[Sequence[Job]], list[Any]] | None = None

    @contextmanager
    def started_early(self) -> Iterator[None]:
        """For a command: workers load their libraries while it loads its own, and end without delay."""
        try:
            for _ in range(self._workers if 1 < self._workers <= _MOST_STARTED_EARLY else 0):
                self._pool(self._workers).submit(_load_libraries)
            yield
        finally:
            _end_pool()

    def while_waiting(self, chore: Job) -> None:
        """Have this process do a chore as soon as the next jobs are handed out."""
        self._chores.append(chore)

    def _do_chores(self) -> None:
        while self._chores:
            self._chores.pop()()

    def run(self, stage: str, jobs: Sequence[Job]) -> list[Any]:
        return self._collect(stage, len(jobs), self._finished(jobs))

    def resume(
        self, stage: str, jobs: Mapping[str, Callable[["Logbook"], Any]], journal: "Journal"
    ) -> list[Any]:
        """Run jobs that each take the logbook of their name."""
        return self.run(stage, [partial(job, journal(name)) for name, job in jobs.items()])

    def _collect(self, stage: str, count: int, finished: Finished) -> list[Any]:
        if not count:
            return []
        results = {}
        self.progress(stage, 0, count)
        with closing(finished):
            for position, result in finished:
                results[position] = result
                self.progress(stage, len(results), count)
        return [results[position] for position in range(count)]

    def _finished(self, jobs: Sequence[Job]) -> Finished:
        if (count := min(self._workers, len(jobs))) == 1:
            self._do_chores()
            yield from enumerate(map(on_one_thread, jobs))
            return
        pool = self._pool(count)
        try:
            positions = {pool.submit(on_one_thread, job): position for position, job in enumerate(jobs)}
            self._do_chores()
            for future in as_completed(positions):
                yield positions[future], future.result()
        except BaseException as error:
            _end_pool()
            if isinstance(error, BrokenExecutor):
                raise InputError(
                    "A worker process died, perhaps for lack of memory. Run it again with fewer "
                    f"{argument('jobs')}."
                ) from error
            raise

    def _pool(self, count: int) -> Any:
        if not any(count <= size <= self._workers for size in _pools):
            _end_pool()
            _pools[count] = ProcessPoolExecutor(
                count, timeout=_IDLE_SECONDS, initializer=_serve, initargs=(os.getpid(),), env=_ONE_THREAD
            )
        return next(iter(_pools.values()))


def on_one_thread(job: Job) -> Any:
    with threadpool_limits(1):
        return job()


def _end_pool() -> None:
    while _pools:
        _pools.popitem()[1].shutdown(kill_workers=True)


def _serve(parent: int) -> None:
    """The parent alone answers Ctrl-C. A worker that outlived it would write beside the next run."""

    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=end_with_parent, daemon=True).start()


def _load_libraries() -> None:
    import_module("gazeload_pipelines.validation.evaluation")
