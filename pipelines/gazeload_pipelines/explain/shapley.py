"""What each feature group contributes: group Shapley values, and the paper's decrease in impurity."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import comb
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import config_context

from gazeload_base.arrays import Bools, Floats, ratio
from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.explain.attribution import members_of, split_columnwise
from gazeload_pipelines.models.averaging import AveragingEnsemble, CalibratedModel, pipeline_of
from gazeload_pipelines.models.boosters import native_booster, split_gains
from gazeload_pipelines.targets.target_kind import TargetKind

MOST_EXACT_GROUPS = 8
_SAMPLED_ORDERS = 16
_BACKGROUND_ROWS = 16
_BACKGROUND_SERIES = 8
_MOST_CANDIDATES = 1000
_SUREST_VOTE = 0.05
_CELLS_AT_ONCE = 2_000_000
_SERIES_AT_ONCE = 4096


def typical_rows(ensemble: AveragingEnsemble, data: Dataset, seed: int) -> pd.DataFrame:
    """Some rows to set others against. They are spread over the scores, so that their mean is the data's."""
    drawn = data.features.iloc[np.random.default_rng(seed).permutation(len(data))[:_MOST_CANDIDATES]]
    scores = ensemble.score(drawn).reshape(len(drawn), -1)
    order = np.lexsort((scores.max(axis=1), scores.argmax(axis=1)))
    count = min(len(drawn), _BACKGROUND_SERIES if data.series else _BACKGROUND_ROWS)
    return drawn.iloc[order[((np.arange(count) + 0.5) * len(drawn) / count).astype(int)]]


@dataclass(frozen=True)
class GroupGame:
    """The rows' scores under coalitions of groups, and the weight of each in each group's Shapley value.

    A group outside a coalition takes its values, together, from each background row in turn. Up to 8 groups
    every coalition is scored, which is exact for any model; beyond that, orders of the groups are sampled.
    """

    ensemble: AveragingEnsemble
    own: Floats
    per_model: list[Floats]
    weights: Floats

    @classmethod
    def play(
        cls,
        ensemble: AveragingEnsemble,
        rows: pd.DataFrame,
        background: pd.DataFrame,
        groups: Mapping[str, str],
        names: Sequence[str],
        seed: int = 0,
    ) -> Self:
        coalitions, weights = (
            _exact(len(names)) if len(names) <= MOST_EXACT_GROUPS else _sampled(len(names), seed)
        )
        worth = []
        for model in ensemble.models:
            group_of_column = [names.index(groups[source]) for source in model.sources]
            worth.append(_mixed_scores(model, rows, background, coalitions[:, group_of_column]))
        return cls(ensemble, ensemble.score(rows), worth, weights)

    def contributions(self) -> Floats:
        """Each group's part in each row's score. They add up to the score less the background's."""
        return self.ensemble.average_reported(self.per_model, self.own) @ self.weights

    def gains(self, kind: TargetKind, labels: Floats) -> Floats:
        """Each group's part in lowering each row's loss. They add up to the background's less the model's."""
        scores = self.ensemble.average(self.per_model)
        if self.ensemble.models[0].calibration is None:
            # A share of votes is often 0 or 1, where one wrong row would outweigh all others.
            scores = scores.clip(_SUREST_VOTE, 1 - _SUREST_VOTE)
        losses = np.column_stack([kind.losses(labels, one) for one in scores.swapaxes(0, 1)])
        # Left to rounding, a group that the model never reads could get an interval above 0.
        return (-losses @ self.weights).round(12)


def group_impurity(ensemble: AveragingEnsemble, groups: Mapping[str, str], names: Sequence[str]) -> Floats:
    """Each group's share of the decrease in impurity, as a mean over the tree members; NaN without any."""
    per_model = []
    for model in ensemble.models:
        group_of_column = np.array([names.index(groups[source]) for source in model.sources], dtype=int)
        shares = []
        for member, columns in members_of(model.estimator, len(model.selected)):
            decreases = _impurity_decreases(member)
            if decreases is not None and len(decreases) == len(columns) and decreases.sum() > 0:
                shares.append(np.bincount(group_of_column[columns], decreases, len(names)) / decreases.sum())
        if shares:
            per_model.append(np.mean(shares, axis=0))
    return np.mean(per_model, axis=0) if per_model else np.full(len(names), np.nan)


def _impurity_decreases(estimator: Any) -> Floats | None:
    """Give what the splits on each column have gained, or None for an estimator without trees."""
    booster = native_booster(estimator)
    return getattr(estimator, "feature_importances_", None) if booster is None else split_gains(booster)


def shapley_shares(magnitudes: Floats, names: Sequence[str], weights: Floats) -> dict[str, Floats]:
    """Each group's share of the absolute contributions, once per row of weights."""
    totals = weights @ magnitudes
    whole = np.where(weights.any(axis=1), totals.sum(axis=1), np.nan)
    return dict(zip(names, ratio(totals.T, whole, 0), strict=True))


def _mixed_scores(
    model: CalibratedModel, rows: pd.DataFrame, background: pd.DataFrame, kept: Bools
) -> Floats:
    """For each row and each mask of `kept`: the mean score with the other columns from the background."""
    encoded = np.vstack([model.encode(rows), model.encode(background)])
    # Steps that keep the columns apart are taken once, before the columns are mixed.
    transform, rest = split_columnwise(model.estimator)
    columns = slice(len(model.selected))
    encoded[:, columns] = transform(encoded[:, columns])
    model = replace(model, pipeline=pipeline_of(model.encoder, model.selector, rest))
    own, other = np.split(encoded, [len(rows)])
    # Coalitions that differ only in groups which the model does not read give the same scores.
    _, distinct, same = np.unique(kept, axis=0, return_index=True, return_inverse=True)
    kept = kept[distinct]
    row, mask = np.divmod(np.arange(len(own) * len(kept)), len(kept))
    cells = _CELLS_AT_ONCE // max(1, other.size)
    step = max(1, min(cells, _SERIES_AT_ONCE // len(other)) if model.encoder.series else cells)
    means = []
    for first in range(0, len(row), step):
        chunk = slice(first, first + step)
        mixed = np.where(kept[mask[chunk], None], own[row[chunk], None], other)
        # The encoder has left no gaps, and to look for them takes as long as a linear model.
        with config_context(assume_finite=True):
            scores = model.score(mixed.reshape(len(mixed) * len(other), -1) if other.size else mixed[:, 0])
        means.append(scores.reshape(len(mixed), -1).mean(axis=1))
    return np.concatenate(means).reshape(len(own), len(kept))[:, same]


def _exact(count: int) -> tuple[Bools, Floats]:
    """Every coalition, and the weight of its worth in each group's Shapley value."""
    coalitions = (np.arange(2**count)[:, None] >> np.arange(count) & 1).astype(bool)
    others = coalitions.sum(axis=1, keepdims=True) - coalitions
    chance_of_order = np.array([1 / (count * comb(count - 1, size)) for size in range(count)])
    return coalitions, np.where(coalitions, 1, -1) * chance_of_order[others]


def _sampled(count: int, seed: int) -> tuple[Bools, Floats]:
    """Coalitions along random orders and their reverses, with weights that give the mean marginal gain."""
    rng = np.random.default_rng(seed)
    places = [rng.permutation(count) for _ in range(_SAMPLED_ORDERS // 2)]
    places += [count - 1 - place for place in places]
    sizes = np.arange(count + 1)[:, None]
    coalitions = np.vstack([place < sizes for place in places])
    weights = np.vstack([(place + 1 == sizes).astype(float) - (place == sizes) for place in places])
    return coalitions, weights / len(places)
