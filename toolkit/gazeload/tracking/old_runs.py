"""Upgrading a stored run as it is read, one step for each earlier format.

No other code knows that there were earlier formats.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import pandas as pd

from gazeload.model.old_manifests import PUPIL_BEFORE_FORMAT_3
from gazeload_base.wording import SIGNIFICANCE_LEVEL
from gazeload_pipelines.data.identities import PLACE
from gazeload_pipelines.targets.target_kind import kind_named

_FORMAT_1_BASELINES = {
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


def upgrade_run(run: RunFiles) -> None:
    """Fill in what today's code reads. The stored files stay as they are, and a run keeps its verdict.

    Every run gets `stratified` in its study, and in its metrics `remarks` for the methods paragraph.
    """
    run.study["stratified"] = True
    run.metrics["remarks"] = []
    steps = (_from_format_1, _from_format_2, _from_format_3)
    for step in steps[run.study["format"] - 1 :]:
        step(run)


def _from_format_1(run: RunFiles) -> None:
    """Upgrade a run whose folds were not stratified, and which was judged by its primary metric."""
    primary_metric = run.metrics["primary_metric"]
    run.study.update(classes=[], stratified=False)
    run.study["inputs"]["history_of"] = [PLACE]
    run.metrics.update(verdict_metric=primary_metric, ladder=[])
    run.metrics["study"]["classes"] = []
    run.metrics["study"]["search"]["threshold"] = None
    for name, baseline in run.metrics["baselines"].items():
        baseline.update(_FORMAT_1_BASELINES[name], measure=primary_metric)


def _from_format_2(run: RunFiles) -> None:
    """Upgrade a run that had no test. Its verdict came from adding the gaze to the baseline `context`."""
    facts = run.metrics["study"]
    run.study["inputs"]["as_time"] = []
    for key in ("features", "given_features"):
        if facts.get(key):
            facts[key]["pupil"].update(PUPIL_BEFORE_FORMAT_3)
    facts["description"] = ""
    run.metrics.update(answers={}, evidence=None, warnings=[], left_out=[])

    context = run.metrics["baselines"].get("context", {})
    if "with_gaze" in context:
        context["leader"] = context["with_gaze"]["title"]
        run.metrics["remarks"].append(_context_remark(run.study, context["difference"]))

    statistic_columns = {"feature_importance": "measure", "measure_importance": "leading_feature"}
    for name, column in statistic_columns.items():
        table = run.tables.get(name)
        if table is not None and len(table):
            run.tables[name] = table.assign(statistic=table[column])


def _context_remark(study: dict[str, Any], gain: dict[str, float]) -> str:
    """Describe how a run of format 2 came to its verdict."""
    loss = kind_named(study["kind"], study["classes"]).loss_title
    learned_from = "reading time, counts"
    if "code" in study["inputs"]["groups"].values():
        learned_from += ", the code's features"
    return (
        f"A context model learned from {learned_from} and the identity of what training and "
        f"test rows shared. Adding the model's gaze to it lowered the held-out {loss} by "
        f"{gain['value']:z.1%} ({gain['low']:z.1%} to {gain['high']:z.1%})."
    )


def _from_format_3(run: RunFiles) -> None:
    """Upgrade a run that averaged its models with equal weights, and had no choice of a metric.

    Its test took every feature for gaze, kept the totals with their measures, and gave all directions.
    """
    inputs = run.study["inputs"]
    facts = run.metrics["study"]
    inputs["not_gaze"] = []
    facts["search"]["metric"] = None
    for fold_recipes in run.study["recipes"]:
        _weigh_equally(fold_recipes)
    _weigh_equally(list(facts["final"].values()))

    evidence = run.metrics["evidence"]
    if evidence is None:
        return
    evidence.update(not_gaze=[], has_gaze=bool(evidence["groups"]))
    _drop_insignificant_directions(evidence)
    has_totals = any(feature != inputs["dwell"] for feature in inputs["as_time"])
    if has_totals:
        run.metrics["remarks"].append(
            "The p of a group also covers the totals of its measures, which are otherwise shown under time."
        )


def _weigh_equally(recipes: list[dict[str, Any]]) -> None:
    """Give the recipes of each class equal weights that add up to 1."""
    counts = Counter(recipe.get("class") for recipe in recipes)
    for recipe in recipes:
        recipe["weight"] = 1 / counts[recipe.get("class")]


def _drop_insignificant_directions(evidence: dict[str, Any]) -> None:
    significant_groups = [group for group, p in evidence["groups"].items() if p <= SIGNIFICANCE_LEVEL]
    evidence["directions"] = {group: evidence["directions"][group] for group in significant_groups}
    for measure in evidence["measures"]:
        if measure["p"] > SIGNIFICANCE_LEVEL:
            measure["direction"] = None
