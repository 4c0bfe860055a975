"""MLflow runs that are whole or marked as killed, and finding them again."""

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
from mlflow.entities import Metric, Param, Run

from gazeload.io.cache import key_of
from gazeload.io.destination import Destination
from gazeload.io.table_reading import PathArg
from gazeload.tracking.names import FORMAT, FORMAT_TAG
from gazeload.tracking.store import Store, all_pages, missing_as
from gazeload_base.errors import InputError, StoreError
from gazeload_base.wording import markdown_text, some

# Holds the study's key until its results are written and its model is registered.
OPEN_STUDY_TAG = "gazeload.open_study"
_LONGEST_PARAMETER = 6000
_MOST_RUNS = 50_000


class StoredRun(Protocol):
    """A result that knows its run and its store, as that of `tune` does."""

    @property
    def run_id(self) -> str: ...

    @property
    def store(self) -> str | None: ...


def located(run: str | StoredRun, store: PathArg | None) -> tuple[str, Store]:
    """A run's whole id and its store, which is the result's own unless another is named."""
    if isinstance(run, str):
        return _whole_id(run.strip().lower(), Store.at(store)), Store.at(store)
    if not hasattr(run, "store"):
        raise InputError(f"A {type(run).__name__} is not a run. Give the result of `tune`, or its run's id.")
    return run.run_id, Store.at(store or run.store)


def _whole_id(start: str, store: Store) -> str:
    if not re.fullmatch(r"[0-9a-f]{1,31}", start):
        return start
    with store.client() as client:
        experiments = [experiment.experiment_id for experiment in all_pages(client.search_experiments)]
        runs = client.search_runs(experiments, f"attributes.run_id LIKE '{start}%'", max_results=_MOST_RUNS)
    # Each fold is a run too, and nobody means those.
    found = [one.info.run_id for one in [one for one in runs if FORMAT_TAG in one.data.tags] or runs]
    if len(found) > 1:
        raise StoreError(f"The ids of several runs begin with '{start}': {some(found)}. Give more of it.")
    return found[0] if found else start


@contextmanager
def open_run(client: MlflowClient, experiment: str, name: str, tags: Mapping[str, str]) -> Iterator[str]:
    """A run counts as killed until it is whole, as a process that is killed can't say so itself."""
    run_id = ended_run(client, experiment, name, tags, "KILLED")
    yield run_id
    client.set_terminated(run_id, "FINISHED")


def interrupted_run(client: MlflowClient, experiment: str, key: str) -> str | None:
    """The study's run that is whole, but whose command did not end. Its half-written runs are deleted."""
    whole = None
    for run in client.search_runs([experiment], f"tags.`{OPEN_STUDY_TAG}` = '{key}'"):
        if run.info.status == "FINISHED":
            whole = run.info.run_id
            continue
        children = f"tags.mlflow.parentRunId = '{run.info.run_id}'"
        for one in (*client.search_runs([experiment], children, max_results=_MOST_RUNS), run):
            client.set_terminated(one.info.run_id, "KILLED")
            client.delete_run(one.info.run_id)
    return whole


def finished_run(store: Store, client: MlflowClient, run_id: str) -> Run:
    with missing_as(f"The store {store.name} has no run '{run_id}'. Give the id that `tune` gave."):
        run = client.get_run(run_id)
    if int(run.data.tags.get(FORMAT_TAG, 0)) > FORMAT:
        raise StoreError(f"Run {run_id} was stored by a later gazeload. Upgrade gazeload.")
    if FORMAT_TAG not in run.data.tags or run.info.status != "FINISHED":
        raise StoreError(
            f"The run {run_id} is not a finished study of this gazeload. Give the id that `tune` gave."
        )
    return run


def ended_run(client: MlflowClient, experiment: str, name: str, tags: Mapping[str, str], status: str) -> str:
    run_id = client.create_run(experiment, run_name=name[:250], tags=dict(tags)).info.run_id
    try:
        client.set_terminated(run_id, status)
    except (KeyboardInterrupt, SystemExit):
        client.set_terminated(run_id, "KILLED")
        raise
    return run_id


def description_tag(text: str) -> dict[str, str]:
    """MLflow shows it as Markdown, in which users' names must stay text."""
    return {"mlflow.note.content": "\n\n".join(map(markdown_text, text.split("\n")))[:_LONGEST_PARAMETER]}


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
    """Nested names are joined with dots. Only finite numbers among the figures become metrics."""
    client.log_batch(
        run_id,
        metrics=[
            *(_metric(name, value) for name, value in _flat(figures) if _is_finite(value)),
            *(_metric(*one) for one in steps),
        ],
        params=[Param(name, str(value)[:_LONGEST_PARAMETER]) for name, value in _flat(params)],
    )


def _flat(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    # MLflow allows few characters in a name, and users name groups.
    plain = {key: re.sub(r"[^\w-]", "_", key[:80]) for key in values}
    uses = Counter(plain.values())
    for key, value in values.items():
        is_shared = uses[plain[key]] > 1 and plain[key] != key
        name = prefix + plain[key] + (f"-{key_of(key)[:6]}" if is_shared else "")
        if isinstance(value, Mapping):
            yield from _flat(value, f"{name}.")
        else:
            yield name, value


def _is_finite(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def _metric(name: str, value: float, step: int = 0) -> Metric:
    return Metric(name, float(value), int(time.time() * 1000), step)
