"""MLflow runs: writing them so that each is whole or marked as killed, and finding them again."""

import math
import re
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from mlflow import MlflowClient
from mlflow.entities import DatasetInput, Metric, Param, Run
from mlflow.exceptions import MlflowException

from gazeload.io.cache import key_of
from gazeload.io.destination import Destination
from gazeload.io.table_reading import PathArg
from gazeload.tracking.names import FORMAT, FORMAT_TAG
from gazeload.tracking.store import Store, all_pages, missing_as
from gazeload_base.errors import InputError, StoreError
from gazeload_base.wording import markdown_text, some

# This tag holds the study's key until its results are written and its model is registered.
OPEN_STUDY_TAG = "gazeload.open_study"
PARENT_TAG = "mlflow.parentRunId"
DESCRIPTION_TAG = "mlflow.note.content"
_LONGEST_PARAMETER = 6000
_LONGEST_RUN_NAME = 250
_LONGEST_KEY = 80
_MOST_RUNS = 50_000
# MLflow draws a chart for each metric. All figures are in the run's tables.
_MOST_METRICS = 50


class StoredRun(Protocol):
    """A result that knows its run and its store, as that of `tune` does."""

    @property
    def run_id(self) -> str: ...

    @property
    def store(self) -> str | None: ...


@contextmanager
def open_run(client: MlflowClient, experiment: str, name: str, tags: Mapping[str, str]) -> Iterator[str]:
    """Create a run, yield its id, and mark it as finished once the block has succeeded.

    Until then it counts as killed, as a process that is killed can't say so itself.
    """
    run_id = create_ended_run(client, experiment, name, tags, "KILLED")
    yield run_id
    client.set_terminated(run_id, "FINISHED")


def create_ended_run(
    client: MlflowClient, experiment: str, name: str, tags: Mapping[str, str], status: str
) -> str:
    """Create a run that has its final status at once, so that none is left running. Return its id."""
    run = client.create_run(experiment, run_name=name[:_LONGEST_RUN_NAME], tags=dict(tags))
    run_id = run.info.run_id
    try:
        client.set_terminated(run_id, status)
    except (KeyboardInterrupt, SystemExit):
        client.set_terminated(run_id, "KILLED")
        raise
    return run_id


def publish(
    store: Store,
    name: str,
    description: str,
    params: Mapping[str, Any],
    figures: Mapping[str, Any],
    write: Callable[[Path], None],
    out: Destination | None,
) -> str:
    """Log a run that holds the files which `write` makes, put them in `out` too, and return its id."""
    experiment = store.ensure()
    with (
        store.client() as client,
        tempfile.TemporaryDirectory() as scratch,
        open_run(client, experiment, name, description_tag(description)) as run_id,
    ):
        write(Path(scratch))
        client.log_artifacts(run_id, scratch)
        log_values(client, run_id, params, figures)
    if out is not None:
        with out.replaced() as folder:
            write(folder)
    return run_id


def log_values(
    client: MlflowClient,
    run_id: str,
    params: Mapping[str, Any],
    figures: Mapping[str, Any],
    steps: Sequence[tuple[str, float, int]] = (),
) -> None:
    """Log parameters and metrics in one batch. The names of nested values are joined with dots.

    Only the finite numbers among the `figures` become metrics, and only as many of the first as there is room
    for. `steps` has further metrics, each as its name, its value and its step.
    """
    now_ms = int(time.time() * 1000)
    metrics = []
    for name, value in _flatten(figures):
        if isinstance(value, int | float) and math.isfinite(value):
            metrics.append(Metric(name, float(value), now_ms, step=0))
    room = _MOST_METRICS - len({name for name, _, _ in steps})
    metrics = metrics[:room]
    for name, value, step in steps:
        metrics.append(Metric(name, float(value), now_ms, step))
    parameters = [Param(name, str(value)[:_LONGEST_PARAMETER]) for name, value in _flatten(params)]
    client.log_batch(run_id, metrics=metrics, params=parameters)


def log_datasets(client: MlflowClient, run_id: str, datasets: list[DatasetInput]) -> None:
    """Record the data sets that a run has used."""
    try:
        client.log_inputs(run_id, datasets)
    except MlflowException:
        # Of two runs that add the same data set at once, one fails. Its second try finds the other's.
        client.log_inputs(run_id, datasets)


def description_tag(text: str) -> dict[str, str]:
    """Make the tag that MLflow shows as a run's description. Users' names are escaped, as it is Markdown."""
    paragraphs = [markdown_text(line) for line in text.split("\n")]
    return {DESCRIPTION_TAG: "\n\n".join(paragraphs)[:_LONGEST_PARAMETER]}


def locate_run(run: str | StoredRun, store: PathArg | None) -> tuple[str, Store]:
    """Find a run's whole id and its store, which is the result's own unless another is named."""
    if isinstance(run, str):
        run_store = Store.at(store)
        return _complete_id(run.strip().lower(), run_store), run_store
    if not hasattr(run, "store"):
        raise InputError(f"A {type(run).__name__} is not a run. Give the result of `tune`, or its run's id.")
    return run.run_id, Store.at(store or run.store)


def get_run(store: Store, client: MlflowClient, run_id: str) -> Run:
    """Get a run of any kind, or else tell the user that the store lacks it."""
    with missing_as(f"The store {store.name} has no run '{run_id}'. Give the id that `tune` gave."):
        return client.get_run(run_id)


def get_finished_run(store: Store, client: MlflowClient, run_id: str) -> Run:
    """Get a run, which must be a finished study in a format that this gazeload reads."""
    run = get_run(store, client, run_id)
    if int(run.data.tags.get(FORMAT_TAG, 0)) > FORMAT:
        raise StoreError(f"Run {run_id} was stored by a later gazeload. Upgrade gazeload.")
    if FORMAT_TAG not in run.data.tags or run.info.status != "FINISHED":
        raise StoreError(
            f"The run {run_id} is not a finished study of this gazeload. Give the id that `tune` gave."
        )
    return run


def recover_interrupted_run(client: MlflowClient, experiment: str, key: str) -> str | None:
    """Find the study's run that is whole but whose command did not end, and delete its half-written runs."""
    whole_run_id = None
    for run in client.search_runs([experiment], f"tags.`{OPEN_STUDY_TAG}` = '{key}'"):
        if run.info.status == "FINISHED":
            whole_run_id = run.info.run_id
            continue
        is_child = f"tags.{PARENT_TAG} = '{run.info.run_id}'"
        children = client.search_runs([experiment], is_child, max_results=_MOST_RUNS)
        for half_written in (*children, run):
            client.set_terminated(half_written.info.run_id, "KILLED")
            client.delete_run(half_written.info.run_id)
    return whole_run_id


def _complete_id(prefix: str, store: Store) -> str:
    """Find the id of the one run that begins with the prefix. Without such a run, return the prefix."""
    if not re.fullmatch(r"[0-9a-f]{1,31}", prefix):
        return prefix
    with store.client() as client:
        experiments = [experiment.experiment_id for experiment in all_pages(client.search_experiments)]
        runs = client.search_runs(experiments, f"attributes.run_id LIKE '{prefix}%'", max_results=_MOST_RUNS)
    # Each fold is a run too, and nobody means those.
    study_runs = [run for run in runs if FORMAT_TAG in run.data.tags]
    run_ids = [run.info.run_id for run in study_runs or runs]
    if len(run_ids) > 1:
        raise StoreError(f"The ids of several runs begin with '{prefix}': {some(run_ids)}. Give more of it.")
    return run_ids[0] if run_ids else prefix


def _flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each value of a nested mapping, under a dotted name that MLflow allows.

    MLflow allows few characters in a name, and users name groups. Names that become equal get a hash.
    """
    allowed_keys = {key: re.sub(r"[^\w-]", "_", key[:_LONGEST_KEY]) for key in values}
    uses = Counter(allowed_keys.values())
    for key, value in values.items():
        allowed_key = allowed_keys[key]
        name = prefix + allowed_key
        if uses[allowed_key] > 1 and allowed_key != key:
            name += f"-{key_of(key)[:6]}"
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{name}.")
        else:
            yield name, value
