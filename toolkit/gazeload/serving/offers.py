"""What the server tells of its model, and how it follows an alias."""

import threading
import time
from typing import Any

import cloudpickle

from gazeload.model.model import Model
from gazeload.serving.worker import Offer
from gazeload.serving.worker_pool import WorkerPool
from gazeload.store.location import Store
from gazeload.store.readiness import check_ready
from gazeload.store.registered_models import load_version, metrics_of, version_of
from gazeload_base.findings import notice
from gazeload_features.core.registry import MEASURES

_SECONDS_BETWEEN_LOOKS = 1
# Loading a version that has failed is costly, and will mostly fail again.
_SECONDS_BETWEEN_TRIES = 15


def offer_of(model: Model, name: str | None = None, version: int | None = None, metrics: Any = None) -> Offer:
    """Describe and pack a model, or refuse it if it can't score here.

    A model that is not registered has no name, no version and no `metrics` of a run.
    """
    check_ready(model)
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
    """Load the version that the reference means now, and make its offer."""
    version = version_of(store, reference)
    model = load_version(store, version)
    return offer_of(model, version.name, int(version.version), metrics_of(store, version))


def follow(store: Store, reference: str, pool: WorkerPool, ended: threading.Event) -> None:
    """Keep the pool on the version that the reference means. While that fails, the last one answers."""
    complaint, refused_version, next_try = "", None, 0.0
    while not ended.wait(_SECONDS_BETWEEN_LOOKS):
        try:
            wanted = int(version_of(store, reference).version)
            if wanted == refused_version and time.monotonic() < next_try:
                continue
            if wanted != pool.offer.named["version"]:
                refused_version, next_try = wanted, time.monotonic() + _SECONDS_BETWEEN_TRIES
                pool.switch_to(registered_offer(store, reference))
                notice(f"Since {time.strftime('%X')}, {reference} is version {pool.offer.named['version']}.")
            complaint, refused_version = "", None
        except Exception as error:  # noqa: BLE001 (whatever is wrong with one version, the next may be good)
            if complaint != str(error):
                complaint = str(error)
                notice(f"Version {pool.offer.named['version']} goes on answering. {complaint}")
