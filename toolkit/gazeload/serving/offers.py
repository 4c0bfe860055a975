"""What the server tells of its model, and how it follows an alias."""

import threading
import time
from typing import Any

import cloudpickle

from gazeload.prediction.model import Model
from gazeload.serving.worker import Offer, WorkerError
from gazeload.serving.worker_pool import WorkerPool
from gazeload.store.location import Store
from gazeload.store.registered_models import load_version, version_of
from gazeload_base.errors import GazeloadError
from gazeload_base.policy import notice
from gazeload_features.core.registry import MEASURES

_SECONDS_BETWEEN_LOOKS = 1


def offer_of(model: Model, name: str | None = None, version: int | None = None, metrics: Any = None) -> Offer:
    """A model that is not registered has no name, no version and no `metrics` of a run."""
    named, tables, metrics = {"model": name, "version": version}, model.trained.example_tables, metrics or {}
    metric = metrics.get("primary_metric")
    description = {
        **named,
        "target": model.target.name,
        "kind": model.target.kind,
        "level": model.level,
        "metric": metric,
        "held_out_score": metrics.get(metric),
        "interval": metrics.get("intervals", {}).get(metric),
        **{fact: metrics.get(fact) for fact in ("beats_baselines", "verdict")},
        **{fact: metrics.get("study", {}).get(fact) for fact in ("scheme", "simulated", "run_id")},
        "inputs": model.trained.needs,
        "example_request": {"inputs": tables}
        if "fixations" in tables
        else {"dataframe_records": tables["features"]},
    }
    own = {key: one for key, one in MEASURES.items() if not one.is_built_in}
    return Offer(named, description, cloudpickle.dumps((model, own)))


def registered_offer(store: Store, reference: str) -> Offer:
    found = version_of(store, reference)
    model, metrics = load_version(store, found)
    return offer_of(model, found.name, int(found.version), metrics)


def follow(store: Store, reference: str, pool: WorkerPool, ended: threading.Event) -> None:
    """Keep the pool on the version that the reference means. While that fails, the last one answers."""
    complaint = ""
    while not ended.wait(_SECONDS_BETWEEN_LOOKS):
        try:
            if int(version_of(store, reference).version) != pool.offer.named["version"]:
                pool.switch_to(registered_offer(store, reference))
                notice(f"Since {time.strftime('%X')}, {reference} is version {pool.offer.named['version']}.")
            complaint = ""
        except (GazeloadError, WorkerError) as error:
            if complaint != str(error):
                notice(
                    f"Version {pool.offer.named['version']} goes on answering. {(complaint := str(error))}"
                )
