"""One step for each earlier format of a stored run. No other code knows that there were any."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import pandas as pd

from gazeload.model.old_manifests import PUPIL_BEFORE_FORMAT_3
from gazeload_base.wording import SIGNIFICANCE_LEVEL
from gazeload_pipelines.data.identities import PLACE
from gazeload_pipelines.targets.target_kind import kind_named

_FIRST_BASELINES = {
    "chance": {"title": "chance", "phrase": "chance"},
    "reading_time": {"title": "reading time", "phrase": "reading time alone"},
    "no_gaze": {"title": "no gaze", "phrase": "the model without gaze"},
}


@dataclass(frozen=True)
class RunFiles:
    """A run's study.json, its metrics.json, and those of its tables that were read."""

    study: dict[str, Any]
    metrics: dict[str, Any]
    tables: dict[str, pd.DataFrame]


def upgrade(run: RunFiles) -> None:
    """Fill in what today's code reads. The stored files stay as they are, and a run keeps its verdict.

    Every run gets `stratified` in its study, and in its metrics `remarks` for the methods paragraph.
    """
    run.study["stratified"], run.metrics["remarks"] = True, []
    for step in (_from_format_1, _from_format_2, _from_format_3)[run.study["format"] - 1 :]:
        step(run)


def _from_format_1(run: RunFiles) -> None:
    """Its folds were dealt without regard to the labels, and it was judged by its primary metric."""
    run.study.update(classes=[], stratified=False)
    run.study["inputs"]["history_of"] = [PLACE]
    run.metrics.update(verdict_metric=run.metrics["primary_metric"], ladder=[])
    run.metrics["study"]["classes"] = []
    run.metrics["study"]["search"]["threshold"] = None
    for name, baseline in run.metrics["baselines"].items():
        baseline.update(_FIRST_BASELINES[name], measure=run.metrics["primary_metric"])


def _from_format_2(run: RunFiles) -> None:
    """It had no test. Its verdict came from adding the model's gaze to the baseline `context`."""
    run.study["inputs"]["as_time"] = []
    for name in ("features", "given_features"):
        if settings := run.metrics["study"].get(name):
            settings["pupil"] |= PUPIL_BEFORE_FORMAT_3
    run.metrics["study"]["description"] = ""
    run.metrics.update(answers={}, evidence=None, warnings=[], left_out=[])
    if "with_gaze" in (context := run.metrics["baselines"].get("context", {})):
        context["leader"], gain = context["with_gaze"]["title"], context["difference"]
        loss = kind_named(run.study["kind"], run.study["classes"]).loss_title
        code = ", the code's features" * ("code" in run.study["inputs"]["groups"].values())
        run.metrics["remarks"].append(
            f"A context model learned from reading time, counts{code} and the identity of what training and "
            f"test rows shared. Adding the model's gaze to it lowered the held-out {loss} by "
            f"{gain['value']:z.1%} ({gain['low']:z.1%} to {gain['high']:z.1%})."
        )
    for name, words in {"feature_importance": "measure", "measure_importance": "leading_feature"}.items():
        if len(run.tables.get(name, ())):
            run.tables[name] = run.tables[name].assign(statistic=run.tables[name][words])


def _from_format_3(run: RunFiles) -> None:
    """It averaged its models with equal weights, and had no choice of a metric.

    Its test took every feature for gaze, kept the totals with their measures, and gave all directions.
    """
    run.study["inputs"]["not_gaze"] = []
    run.metrics["study"]["search"]["metric"] = None
    for recipes in (*run.study["recipes"], list(run.metrics["study"]["final"].values())):
        counts = Counter(recipe.get("class") for recipe in recipes)
        for recipe in recipes:
            recipe["weight"] = 1 / counts[recipe.get("class")]
    evidence = run.metrics["evidence"]
    if evidence is None:
        return
    evidence.update(not_gaze=[], has_gaze=bool(evidence["groups"]))
    shown = [group for group, p in evidence["groups"].items() if p <= SIGNIFICANCE_LEVEL]
    evidence["directions"] = {group: evidence["directions"][group] for group in shown}
    for measure in evidence["measures"]:
        if measure["p"] > SIGNIFICANCE_LEVEL:
            measure["direction"] = None
    if set(run.study["inputs"]["as_time"]) - {run.study["inputs"]["dwell"]}:
        run.metrics["remarks"].append(
            "The p of a group also covers the totals of its measures, which are otherwise shown under time."
        )
