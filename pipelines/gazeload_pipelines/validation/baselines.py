"""What a result has to beat, fitted on the same training rows as the model."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gazeload_pipelines.data.dataset import NO_GAZE_GROUPS, Dataset
from gazeload_pipelines.data.schemes import Scheme
from gazeload_pipelines.data.series import FIXATED
from gazeload_pipelines.families.family_registry import families_named
from gazeload_pipelines.families.recipe import Recipe
from gazeload_pipelines.search.inner import InnerValidation
from gazeload_pipelines.targets.metrics import Predictions

TITLES = {"chance": "chance", "reading_time": "reading time alone", "no_gaze": "the model without gaze"}


def baseline_inputs(data: Dataset) -> dict[str, list[str]]:
    """Each baseline's features. Reading time is left out where the table does not tell it."""
    reading_time = {"reading_time": list(data.dwell)} if data.dwell else {}
    without_gaze = {*data.columns_in(NO_GAZE_GROUPS), *data.about_code} - {FIXATED}
    no_gaze = [name for name in data.features if name in without_gaze]
    return {"chance": [], **reading_time, "no_gaze": no_gaze}


def tested_baselines(scores: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """A baseline without inputs is chance again, and naming it would claim a test that was not made."""
    return {name: one for name, one in scores.items() if one["inputs"] or name == "chance"}


def predict_baselines(
    train: Dataset, test: Dataset, scheme: type[Scheme], seed: int, only: Collection[str] = TITLES
) -> dict[str, Predictions]:
    name = "logistic" if train.kind.estimator_type == "classifier" else "ridge"
    linear, trees = families_named([name, "lightgbm"], train.kind)
    predictions = {}
    for name, columns in baseline_inputs(train).items():
        if name not in only:
            continue
        if not columns:
            predictions[name] = train.kind.chance(train.labels, len(test))
            continue
        prepare = _with_log_dwell if name == "reading_time" else _with_mean_embeddings
        inner = InnerValidation(prepare(train.select(columns)), scheme, seed)
        # A weak baseline would flatter, so it too gets the better of a straight and a flexible fit.
        straight, flexible = (inner.attempt(Recipe.default(family)) for family in (linear, trees))
        margin = 2 if train.has_whole_trials else 0
        predictor = inner.finish(
            [flexible if flexible.lead_over(straight, inner.units) > margin else straight]
        )
        predictions[name] = predictor.predict(prepare(test.select(columns)).features)
    return predictions


def _with_log_dwell(data: Dataset) -> Dataset:
    """Reading times are skewed, and act roughly by their logarithm."""
    dwell = data.features[data.dwell[0]]
    return replace(data, features=data.features.assign(**{f"log {dwell.name}": np.log1p(dwell.clip(0))}))


def _with_mean_embeddings(data: Dataset) -> Dataset:
    """A model that reads the code can learn which code is hard, so the baseline gets that chance too."""
    names = [name for name in data.features if name in data.series]
    means = [
        pd.DataFrame([words.mean(axis=0) for words in data.features[name]], data.features.index).add_prefix(
            name
        )
        for name in names
    ]
    return replace(data, features=pd.concat([data.features.drop(columns=names), *means], axis=1))
