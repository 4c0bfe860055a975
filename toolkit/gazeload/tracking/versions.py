"""The versions of registered models: listing them, and moving an alias between them."""

import json
import re
from dataclasses import dataclass
from typing import Any

import pandas as pd
from mlflow import MlflowClient

from gazeload.io.table_reading import PathArg
from gazeload.tracking.names import check_model_name
from gazeload.tracking.registry import CHAMPION, completed, metric_among, registered_model
from gazeload.tracking.store import Store, all_pages
from gazeload_base.errors import InputError, StoreError, argument
from gazeload_base.findings import notice
from gazeload_base.wording import some

_TAGS = ("target", "level", "scheme", "inputs", "folds_fingerprint", "labels_fingerprint")
_COLUMNS = [
    "name",
    "version",
    "aliases",
    *_TAGS[:3],
    "metric",
    "score",
    "beats_baselines",
    "simulated",
    *_TAGS[3:],
    "run_id",
]
_EARLIER_HOLDERS = "gazeload.earlier.{}"
_MOST_REMEMBERED = 100


@dataclass(frozen=True, kw_only=True)
class Promotion:
    """The outcome of `promote`.

    Attributes:
        name: The model's name.
        alias: The alias that was asked to move.
        version: The version that has it now.
        previous: The version that had it before, if any did. It equals `version` where nothing moved.
    """

    name: str
    alias: str
    version: int
    previous: int | None


def list_models(name: str | None = None, *, store: PathArg | None = None) -> pd.DataFrame:
    """List the registered models.

    Args:
        name: The one model to list. By default, all are listed.
        store: The MLflow store, as a folder or a URI. The default is `$MLFLOW_TRACKING_URI`, or else
            `mlruns`.

    Returns:
        A row for each version, with its aliases, its held-out `score` and the `inputs` that it needs. Two
        scores can be compared where both of their fingerprints are the same.

    Examples:
        >>> # The example of `tune` has registered this model.
        >>> gazeload.list_models()[["name", "version", "target"]].to_dict("records")
        [{'name': 'demand', 'version': 1, 'target': 'demanding'}]
    """
    location = Store.of_models(store)
    with location.client() as client:
        models = (
            [registered_model(location, client, name)] if name else all_pages(client.search_registered_models)
        )
        rows = [row for model in models for row in _versions(client, completed(location, client, model))]
    return pd.DataFrame(rows, columns=_COLUMNS).sort_values(["name", "version"], ignore_index=True)


def promote(
    name: str,
    version: int | None = None,
    *,
    alias: str = CHAMPION,
    rollback: bool = False,
    store: PathArg | None = None,
) -> Promotion:
    """Move an alias of a registered model to another version.

    Args:
        name: The model's name.
        version: The version that gets the alias. By default, it is the best of those that were scored on the
            same labels and folds as the alias's holder.
        alias: The alias to move.
        rollback: Whether to undo the alias's last move, in place of naming a version.
        store: The MLflow store, as a folder or a URI. The default is `$MLFLOW_TRACKING_URI`, or else
            `mlruns`.

    Returns:
        A `Promotion`.

    Examples:
        >>> # The example of `tune` has registered this model.
        >>> gazeload.promote("demand", 1, alias="paper")
        Promotion(name='demand', alias='paper', version=1, previous=None)
    """
    if not re.fullmatch(r"(?i)(?!latest$|v?\d+$)[a-z0-9_-]{1,64}", alias):
        raise InputError(
            f"'{alias}' can't be an alias. Use letters, digits, '_' and '-', and no version's name."
        )
    if rollback and version is not None:
        raise InputError(f"{argument('rollback')} finds the version by itself. Give either it or a version.")
    check_model_name(name)
    location, key = Store.of_models(store), _EARLIER_HOLDERS.format(alias)
    with location.client() as client:
        model = registered_model(location, client, name)
        versions = pd.DataFrame(_versions(client, model), columns=_COLUMNS).set_index("version").sort_index()
        holders = {known: int(number) for known, number in model.aliases.items()}
        previous = holders.get(alias)
        earlier = [number for number in json.loads(model.tags.get(key, "[]")) if number in versions.index]
        if rollback and not earlier:
            raise StoreError(f"{name}@{alias} has had no other version. Name the one that it should have.")
        if version is None:
            version = earlier.pop() if rollback else _best(name, versions, previous or holders.get(CHAMPION))
        if version not in versions.index:
            raise StoreError(
                f"The model '{name}' has no version {version}. It has: {some(versions.index, 20)}."
            )
        if previous and versions.loc[[previous, version], ["target", "level"]].nunique().max() > 1:
            notice(
                f"Version {version} has another target or level than version {previous}, so its scores "
                "differ in kind."
            )
        earlier += [previous] if previous not in (None, version) and not rollback else []
        client.set_registered_model_alias(name, alias, str(version))
        client.set_registered_model_tag(name, key, json.dumps(earlier[-_MOST_REMEMBERED:]))
    return Promotion(name=name, alias=alias, version=int(version), previous=previous)


def _best(name: str, versions: pd.DataFrame, holder: int | None) -> int:
    """A tie leaves the alias where it is."""
    if holder is None:
        raise StoreError(
            f"The model '{name}' has no champion whose folds would say what to compare. Name a version."
        )
    alike = versions[["target", "level", "metric", "folds_fingerprint"]].eq(versions.loc[holder])
    labels = versions["labels_fingerprint"]
    same = alike[["target", "level", "metric", "folds_fingerprint"]].all(axis=1)
    same &= (labels == labels[holder]) | (labels == "") | (labels[holder] == "")
    if not same.all():
        notice(
            f"Not compared, as their target, labels or folds differ from version {holder}'s: version "
            f"{some(versions.index[~same])}."
        )
    scores = versions.loc[same, "score"].astype(float).fillna(float("-inf"))
    return holder if scores[holder] >= scores.max() else int(scores.idxmax())


def _versions(client: MlflowClient, model: Any) -> list[dict[str, Any]]:
    rows, quote = [], '"' if "'" in model.name else "'"
    for one in all_pages(client.search_model_versions, filter_string=f"name = {quote}{model.name}{quote}"):
        metric = metric_among(one.tags)
        aliases = sorted(alias for alias, number in model.aliases.items() if int(number) == int(one.version))
        rows.append(
            {
                "name": model.name,
                "version": int(one.version),
                "aliases": ", ".join(aliases),
                "run_id": one.run_id,
            }
            | {name: one.tags.get(name, "") for name in _TAGS}
            | {name: one.tags.get(name) == "True" for name in ("beats_baselines", "simulated")}
            | {"metric": metric, "score": float(one.tags.get(metric, "nan"))}
        )
    return rows
