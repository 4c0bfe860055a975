"""Where jobs run: in this machine's worker processes, or on a Dask cluster."""

from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec

from gazeload_base.errors import InputError, argument
from gazeload_base.progress import Progress
from gazeload_pipelines.execution.parallel import Runner


def open_runner(
    jobs: int | None, scheduler: str | None, progress: Progress | None
) -> AbstractContextManager[Runner]:
    """Open a runner on this machine, or on the Dask cluster that has this `scheduler`."""
    # This also refuses a wrong number of `jobs` where a cluster does the work.
    local = Runner(jobs, progress)
    if scheduler is None:
        return nullcontext(local)
    if find_spec("distributed") is None:
        raise InputError(
            f'{argument("scheduler")} needs Dask. In your clone of gazeload, run: pip install ".[cluster]"'
        )
    from gazeload.io.dask_runner import on_cluster

    return on_cluster(scheduler, progress)
