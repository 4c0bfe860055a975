"""The baseline that knows everything but the gaze, all at once, and the same with the model's gaze added."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gazeload_base.arrays import Floats
from gazeload_pipelines.data.dataset import CODE_VECTORS_GROUP, HISTORY_COLUMNS, Dataset
from gazeload_pipelines.data.identities import (
    PLACE,
    TASK,
    TASK_SEPARATOR,
    distinct_units,
    identities,
    new_units,
    tasks_read,
)
from gazeload_pipelines.data.schemes import Scheme
from gazeload_pipelines.families.family_registry import families_named
from gazeload_pipelines.families.incumbent import INCUMBENT
from gazeload_pipelines.families.recipe import Recipe
from gazeload_pipelines.search.inner import InnerValidation
from gazeload_pipelines.targets.metrics import Predictions
from gazeload_pipelines.validation.baselines.baseline_registry import (
    CONTEXT,
    WITH_GAZE,
    Baseline,
    ModelScores,
    register_baseline,
)

# Before any label is seen, the Gaussian process counts for this much, and LightGBM for the rest.
_SMOOTH_WEIGHT = 0.7
_PRIOR_ROWS = 2.0
# Gaze gets this share of its fitted weight. That keeps 84% of a true gain, and 60% of the noise in it.
GAZE_STEP = 0.6


class Context(Baseline):
    """Time, counts, the code, and the identity of whatever training and test rows share.

    A Gaussian process and LightGBM learn from those, and inner held-out scores weigh the two. Gaze then joins
    as differences between models with and without it, so that a better fit to the rest can't pass for gaze.
    """

    def inputs(self, data: Dataset) -> list[str]:
        return [*data.context_columns, *data.code_series, "identity"]

    def predict(self, train: Dataset, test: Dataset, scheme: type[Scheme], seed: int) -> Predictions:
        fold = _Fold(train, test, scheme, seed)
        return fold.predictions(fold.blend(fold.context()))

    def predict_beside(
        self, model: ModelScores, train: Dataset, test: Dataset, scheme: type[Scheme], seed: int
    ) -> dict[str, Predictions]:
        fold = _Fold(train, test, scheme, seed)
        context, added = fold.context(), []
        gaze = [name for name in train.table_columns if name not in fold.known]
        if gaze:
            joint = fold.evidence(INCUMBENT, [*fold.known, *fold.shared, *gaze])
            added.append((joint - context[0][0], _SMOOTH_WEIGHT))
        if gaze or train.series - set(train.code_series):
            plain = fold.evidence(INCUMBENT, [*fold.known, *train.history_columns])
            added.append((train.kind.calibration.link(np.concatenate(model)) - plain, 0.0))
        alone = fold.blend(context)
        with_gaze = alone + GAZE_STEP * (fold.blend(context + added) - alone)
        return {self.name: fold.predictions(alone), WITH_GAZE: fold.predictions(with_gaze)}


class _Fold:
    """One outer fold. Its `evidence` has the inner held-out rows first, and then the test rows."""

    def __init__(self, train: Dataset, test: Dataset, scheme: type[Scheme], seed: int) -> None:
        # Where a row pools several tasks, few rows have the same set, so each task needs a column too.
        tasks = (
            list(tasks_read(train.keys))
            if train.keys[TASK].astype(str).str.contains(TASK_SEPARATOR).any()
            else []
        )
        self.train, self.test = _widened(train, tasks), _widened(test, tasks)
        self.known = self.train.context_columns
        units = identities(train.keys)[list(HISTORY_COLUMNS)].drop(columns=new_units(scheme.held_out))
        self.shared = [HISTORY_COLUMNS[unit] for unit in (PLACE, *distinct_units(units))]
        self.inner = InnerValidation(train, scheme, seed)

    def context(self) -> list[tuple[Floats, float]]:
        weights = {INCUMBENT: _SMOOTH_WEIGHT, "lightgbm": 1 - _SMOOTH_WEIGHT}
        return [
            (self.evidence(name, [*self.known, *self.shared]), weight) for name, weight in weights.items()
        ]

    def evidence(self, family: str, columns: list[str]) -> Floats:
        inner = self.inner.with_features(self.train.select(columns))
        attempt = inner.attempt(Recipe.default(*families_named([family], self.train.kind)))
        scores = np.concatenate([attempt.scores, inner.finish([attempt]).score(self.test.features)])
        return self.train.kind.calibration.link(scores)

    def blend(self, parts: list[tuple[Floats, float]]) -> Floats:
        """The weighted sum of evidence, where each part comes with the weight that is expected of it."""
        kind, labels = self.train.kind, self.train.labels
        columns, count = np.column_stack([evidence for evidence, _ in parts]), len(self.inner.rows)
        prior, bounds = [weight for _, weight in parts], [(0, None)] * len(parts)
        weights, intercept = kind.calibration.weigh(
            columns[:count], labels[self.inner.rows], prior, bounds, _PRIOR_ROWS
        )
        return columns @ weights + intercept

    def predictions(self, evidence: Floats) -> Predictions:
        kind, labels = self.train.kind, self.train.labels
        inner, scores = np.split(kind.calibration.response(evidence), [len(self.inner.rows)])
        predicted = self.inner.decision_for(inner).apply(scores)
        return Predictions(scores, predicted, kind.chance(labels, len(scores)).base)


def _widened(data: Dataset, tasks: list[str]) -> Dataset:
    """With a column for each identity and each of these tasks, and the code's mean vectors."""
    units, vectors = identities(data.keys).rename(columns=HISTORY_COLUMNS), data.code_vectors()
    if tasks:
        vectors = vectors.join(
            tasks_read(data.keys).reindex(columns=tasks, fill_value=0.0).add_prefix(TASK_SEPARATOR)
        )
    features = pd.concat([data.features[list(data.table_columns)], units, vectors], axis=1)
    return replace(
        data, features=features, groups={**data.groups, **dict.fromkeys(vectors, CODE_VECTORS_GROUP)}
    )


register_baseline(Context(CONTEXT, "context", "context", place=30))
