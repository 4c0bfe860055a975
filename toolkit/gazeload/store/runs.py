"""A study as an MLflow run, with a child run for each fold."""

import json
import math
import platform
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow import MlflowClient
from mlflow.entities import Metric, Param

from gazeload.store.location import Store
from gazeload.tables.reading import PathArg
from gazeload.tables.writing import staged_folder
from gazeload_pipelines.summary import Summary

_LONGEST_PARAMETER = 6000


@contextmanager
def open_run(client: MlflowClient, experiment: str, name: str, tags: Mapping[str, str]) -> Iterator[str]:
    run_id = client.create_run(experiment, run_name=name[:250], tags=dict(tags)).info.run_id
    status = "FAILED"
    try:
        yield run_id
        status = "FINISHED"
    finally:
        client.set_terminated(run_id, status)


def publish(
    store: Store,
    name: str,
    params: Mapping[str, Any],
    figures: Mapping[str, Any],
    write: Callable[[Path], None],
    out: PathArg | None,
) -> str:
    """Log a run that holds the files which `write` makes, put them in `out` too, and return its id."""
    experiment = store.ensure()
    with (
        store.client() as client,
        tempfile.TemporaryDirectory() as scratch,
        open_run(client, experiment, name, {}) as run_id,
    ):
        write(Path(scratch))
        client.log_artifacts(run_id, scratch)
        log_values(client, run_id, params, figures)
    if out is not None:
        with staged_folder(Path(out)) as folder:
            write(folder)
    return run_id


def log_study(
    client: MlflowClient,
    run_id: str,
    settings: Mapping[str, Any],
    libraries: Mapping[str, str],
    summary: Summary,
    files: Path,
) -> None:
    versions = {"gazeload": version("gazeload"), "python": platform.python_version(), **libraries}
    importance = summary.importance.set_index("group")
    figures = {
        **summary.metrics,
        "importance": importance["share"].to_dict(),
        "impurity": importance["impurity_share"].to_dict(),
    }
    log_values(client, run_id, {**settings, "version": versions}, figures)
    client.log_artifacts(run_id, str(files))
    experiment = client.get_run(run_id).info.experiment_id
    for fold in summary.folds.to_dict("records"):
        trials = summary.trials[
            summary.trials["repeat"].eq(fold["repeat"]) & summary.trials["fold"].eq(fold["fold"])
        ]
        _log_fold(client, experiment, run_id, fold, trials)


def log_values(
    client: MlflowClient, run_id: str, params: Mapping[str, Any], figures: Mapping[str, Any]
) -> None:
    """Nested names are joined with dots. Only finite numbers among the figures become metrics."""
    client.log_batch(
        run_id,
        metrics=[_metric(name, value) for name, value in _flat(figures) if _is_finite(value)],
        params=[Param(name, str(value)[:_LONGEST_PARAMETER]) for name, value in _flat(params)],
    )


def _log_fold(
    client: MlflowClient, experiment: str, parent: str, fold: dict[str, Any], trials: pd.DataFrame
) -> None:
    place = {name: fold.pop(name) for name in ("repeat", "fold", "held_out")}
    recipes = {f"recipe_{rank}": recipe for rank, recipe in enumerate(json.loads(fold.pop("recipes")), 1)}
    name = f"fold {place['fold']}: {place['held_out']}"
    with open_run(client, experiment, name, {"mlflow.parentRunId": parent}) as run_id:
        log_values(client, run_id, {**place, **recipes}, fold)
        losses = trials[["trial", "inner_loss"]].dropna().itertuples(index=False)
        client.log_batch(run_id, metrics=[_metric("inner_loss", loss, int(step)) for step, loss in losses])


def _flat(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        # MLflow allows few characters in a name, and users name groups.
        name = prefix + "".join(letter if letter.isalnum() or letter in "_-" else "_" for letter in key[:80])
        if isinstance(value, Mapping):
            yield from _flat(value, f"{name}.")
        else:
            yield name, value


def _is_finite(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def _metric(name: str, value: float, step: int = 0) -> Metric:
    return Metric(name, float(value), int(time.time() * 1000), step)
