"""Running independent jobs on several cores, with the same results as on one."""

from collections.abc import Callable, Sequence
from typing import Any

from joblib import Parallel, cpu_count, delayed
from threadpoolctl import threadpool_limits

from gazeload_pipelines.errors import PipelineError

# Hears what is being done, how many of its jobs are finished, and how many there are.
Progress = Callable[[str, int, int], None]


class Runner:
    """Workers are fresh processes (loky): forking after a fit hangs the boosters, and Windows can't fork."""

    def __init__(self, jobs: int | None = None, progress: Progress | None = None) -> None:
        if jobs is not None and jobs < 1 and jobs != -1:
            raise PipelineError(f"--jobs must be 1 or more, or -1 for all cores, not {jobs}.")
        self._workers = cpu_count() if jobs in (None, -1) else jobs
        self.progress = progress or (lambda stage, done, total: None)

    def run(self, stage: str, jobs: Sequence[Callable[[], Any]]) -> list[Any]:
        if not jobs:
            return []
        self.progress(stage, 0, len(jobs))
        pool = Parallel(min(self._workers, len(jobs)), backend="loky", return_as="generator", max_nbytes=None)
        results = []
        for result in pool(delayed(_on_one_thread)(job) for job in jobs):
            results.append(result)
            self.progress(stage, len(results), len(jobs))
        return results


def _on_one_thread(job: Callable[[], Any]) -> Any:
    with threadpool_limits(1):
        return job()
