"""The versions of registered models: listing them, and moving an alias between them."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pandas as pd
from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion, RegisteredModel

from gazeload.io.table_reading import PathArg
from gazeload.tracking.names import check_model_name
from gazeload.tracking.registry import (
    CHAMPION,
    QUESTIONS,
    answers_in,
    complete_registration,
    find_registered_model,
    primary_metric_in,
)
from gazeload.tracking.store import Store, all_pages, missing_as
from gazeload_base.errors import InputError, StoreError, argument
from gazeload_base.findings import notice
from gazeload_base.wording import some

_TEXT_TAGS = ("target", "level", "scheme", "inputs", "folds_fingerprint", "labels_fingerprint")
_COLUMNS = [
    "name",
    "version",
    "aliases",
    "target",
    "level",
    "scheme",
    "metric",
    "score",
    *QUESTIONS,
    "simulated",
    "inputs",
    "folds_fingerprint",
    "labels_fingerprint",
    "run_id",
]
# MLflow keeps "latest" and names such as "v2" for versions.
_ALIAS = re.compile(r"(?i)(?!latest$|v?\d+$)[a-z0-9_-]{1,64}")
# This tag of a registered model lists the versions that an alias had before, for a rollback.
_HISTORY_TAG = "gazeload.earlier.{alias}"
_LONGEST_HISTORY = 100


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
        A row for each version, with its aliases, its held-out `score` and the `inputs` that it needs. The
        three answers are in `predicts`, `beats_reading_time` and `gaze_tells`, which are empty where its run
        has none. Two scores can be compared where both of their fingerprints are the same.

    Examples:
        >>> # The example of `tune` has registered this model.
        >>> gazeload.list_models()[["name", "version", "target"]].to_dict("records")
        [{'name': 'demand', 'version': 1, 'target': 'demanding'}]
    """
    model_store = Store.of_models(store)
    rows = []
    with model_store.client() as client:
        if name:
            models = [find_registered_model(model_store, client, name)]
        else:
            models = all_pages(client.search_registered_models)
        for model in models:
            rows += _version_rows(client, complete_registration(model_store, client, model))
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
    if not _ALIAS.fullmatch(alias):
        raise InputError(
            f"'{alias}' can't be an alias. Use letters, digits, '_' and '-', and no version's name."
        )
    if rollback and version is not None:
        raise InputError(f"{argument('rollback')} finds the version by itself. Give either it or a version.")
    check_model_name(name)

    model_store = Store.of_models(store)
    history_tag = _HISTORY_TAG.format(alias=alias)
    with model_store.client() as client:
        model = find_registered_model(model_store, client, name)
        versions = pd.DataFrame(_version_rows(client, model), columns=_COLUMNS)
        versions = versions.set_index("version").sort_index()
        holders = {known_alias: int(number) for known_alias, number in model.aliases.items()}
        previous = holders.get(alias)
        stored_history = json.loads(model.tags.get(history_tag, "[]"))
        history = [number for number in stored_history if number in versions.index]

        if rollback:
            if not history:
                raise StoreError(
                    f"{name}@{alias} has had no other version. Name the one that it should have."
                )
            version = history.pop()
        elif version is None:
            version = _best_version(name, versions, previous or holders.get(CHAMPION))
        _check_move(name, versions, previous, version)

        if not rollback and previous not in (None, version):
            history.append(previous)
        client.set_registered_model_alias(name, alias, str(version))
        client.set_registered_model_tag(name, history_tag, json.dumps(history[-_LONGEST_HISTORY:]))
    return Promotion(name=name, alias=alias, version=int(version), previous=previous)


def _best_version(name: str, versions: pd.DataFrame, holder: int | None) -> int:
    """Find the best of the versions that were scored as the alias's holder was. On a tie, the holder wins."""
    if holder is None:
        raise StoreError(
            f"The model '{name}' has no champion whose folds would say what to compare. Name a version."
        )
    setups = versions[["target", "level", "metric", "folds_fingerprint"]]
    has_same_setup = setups.eq(setups.loc[holder]).all(axis=1)
    labels = versions["labels_fingerprint"]
    # Versions of earlier formats have no fingerprint of their labels.
    is_unknown = labels == ""
    may_have_same_labels = (labels == labels[holder]) | is_unknown | is_unknown[holder]
    is_comparable = has_same_setup & may_have_same_labels
    if not is_comparable.all():
        notice(
            f"Not compared, as their target, labels or folds differ from version {holder}'s: version "
            f"{some(versions.index[~is_comparable])}."
        )

    scores = versions.loc[is_comparable, "score"].astype(float).fillna(float("-inf"))
    if scores[holder] >= scores.max():
        return holder
    return int(scores.idxmax())


def _check_move(name: str, versions: pd.DataFrame, previous: int | None, version: int) -> None:
    """Refuse a version that does not exist, and tell of one that predicts something else."""
    if version not in versions.index:
        raise StoreError(f"The model '{name}' has no version {version}. It has: {some(versions.index, 20)}.")
    if previous is None:
        return
    purposes = versions.loc[[previous, version], ["target", "level"]]
    if purposes.nunique().max() > 1:
        notice(
            f"Version {version} has another target or level than version {previous}, so its scores "
            "differ in kind."
        )


def _version_rows(client: MlflowClient, model: RegisteredModel) -> list[dict[str, Any]]:
    """Describe each version of a model as a row of `list_models`."""
    quote = '"' if "'" in model.name else "'"
    versions = all_pages(client.search_model_versions, filter_string=f"name = {quote}{model.name}{quote}")
    rows = []
    for version in versions:
        number = int(version.version)
        aliases = sorted(alias for alias, holder in model.aliases.items() if int(holder) == number)
        metric = primary_metric_in(version.tags)
        row = {
            "name": model.name,
            "version": number,
            "aliases": ", ".join(aliases),
            "run_id": version.run_id,
            "metric": metric,
            "score": float(version.tags.get(metric, "nan")),
            "simulated": version.tags.get("simulated") == "True",
            **dict.fromkeys(QUESTIONS, ""),
            **_answers_of(client, version),
        }
        for tag in _TEXT_TAGS:
            row[tag] = version.tags.get(tag, "")
        rows.append(row)
    return rows


def _answers_of(client: MlflowClient, version: ModelVersion) -> dict[str, str]:
    """Give a version's answers. An earlier version has them only in its run, which may be gone."""
    answers = answers_in(version.tags)
    if not answers and version.run_id:
        with suppress(StoreError), missing_as("The version's run is gone."):
            answers = answers_in(client.get_run(version.run_id).data.params)
    return answers
