"""The view in which MLflow's interface lists the best run first, with its scores and its answers.

By itself, the interface lists runs by their time and shows no metric. It takes the order from its address,
but the columns only from a saved view, which is a tag of the experiment.
"""

import json
from typing import Any

from mlflow.entities import Experiment

from gazeload.tracking.names import FORMAT_TAG
from gazeload.tracking.registry import ANSWER_PREFIX, QUESTIONS
from gazeload.tracking.store import Store
from gazeload_base.errors import StoreError
from gazeload_pipelines.targets.target_kind import KINDS, TargetKind

_VIEW_KEY = "gazeload"
_VIEW_TAG = f"mlflow.sharedViewState.{_VIEW_KEY}"
_WITHOUT_FOLDS = "params.held_out IS NULL"
# The interface lists so many runs at first.
_LISTED_RUNS = 100
_NAME_COLUMN = "attributes.`Run Name`"
# In a window of 1280 pixels, this just leaves room for the first score.
_NAME_WIDTH = 350
_SCORE_WIDTH = 110


def ranking_query(store: Store, experiment: Experiment) -> dict[str, str]:
    """Save the view for the studies that the experiment has now, and give the URL's query that opens it."""
    kinds = _kinds_of_target(store, experiment)
    if not kinds:
        return {}
    order = {"orderByKey": _column("metrics", kinds[0].verdict_metric), "searchFilter": _WITHOUT_FOLDS}
    state = json.dumps({**order, "orderByAsc": False, **_columns(kinds)})
    view = json.dumps({"name": "Best first", "createdAt": experiment.creation_time or 0, "state": state})
    try:
        if experiment.tags.get(_VIEW_TAG) != view:
            with store.client() as client:
                client.set_experiment_tag(experiment.experiment_id, _VIEW_TAG, view)
    except StoreError:
        # A store that may only be read still gets the order.
        return order | {"orderByAsc": "false"}
    return {"viewStateShareKey": _VIEW_KEY}


def _kinds_of_target(store: Store, experiment: Experiment) -> list[TargetKind]:
    """List the kinds of the latest studies' targets, beginning with that of the newest."""
    is_study = f"tags.`{FORMAT_TAG}` IS NOT NULL"
    with store.client() as client:
        runs = client.search_runs([experiment.experiment_id], is_study, max_results=_LISTED_RUNS)
    names = dict.fromkeys(run.data.params.get("kind") for run in runs)
    return [KINDS[name] for name in names if name in KINDS]


def _columns(kinds: list[TargetKind]) -> dict[str, Any]:
    """Choose the columns: the score of the order with its interval, the other main ones, and the answers."""
    first = kinds[0].verdict_metric
    metrics = [first, f"{first}_low", f"{first}_high"]
    for kind in kinds:
        metrics += [kind.verdict_metric, kind.primary_metric]
    scores = [_column("metrics", metric) for metric in dict.fromkeys(metrics)]
    answers = [_column("params", ANSWER_PREFIX + question) for question in QUESTIONS]
    selected = [*scores, *answers, _column("attributes", "Dataset")]
    return {
        "selectedColumns": selected,
        "columnOrder": [_NAME_COLUMN, *selected],
        "columnWidths": {_NAME_COLUMN: _NAME_WIDTH} | dict.fromkeys(scores, _SCORE_WIDTH),
    }


def _column(part: str, name: str) -> str:
    return f"{part}.`{name}`"
