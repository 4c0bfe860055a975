"""What each feature group contributes: group Shapley values, and the paper's decrease in impurity."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import comb
from typing import Self

import numpy as np
import pandas as pd
from sklearn import config_context

from gazeload_base.arrays import Flags, Floats, ratio
from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.models.predictor import Component, Predictor
from gazeload_pipelines.targets.target_kind import TargetKind

MOST_EXACT_GROUPS = 8
_SAMPLED_ORDERS = 16
_BACKGROUND_ROWS = 16
_BACKGROUND_SERIES = 8
_MOST_CANDIDATES = 1000
_SUREST_VOTE = 0.05
_CELLS_AT_ONCE = 2_000_000
_SERIES_AT_ONCE = 4096


def typical_rows(predictor: Predictor, data: Dataset, seed: int) -> pd.DataFrame:
    """Some rows to set others against. They are spread over the scores, so that their mean is the data's."""
    drawn = data.features.iloc[np.random.default_rng(seed).permutation(len(data))[:_MOST_CANDIDATES]]
    scores = predictor.score(drawn).reshape(len(drawn), -1)
    order = np.lexsort((scores.max(axis=1), scores.argmax(axis=1)))
    count = min(len(drawn), _BACKGROUND_SERIES if data.series else _BACKGROUND_ROWS)
    return drawn.iloc[order[((np.arange(count) + 0.5) * len(drawn) / count).astype(int)]]


@dataclass(frozen=True)
class GroupGame:
    """The rows' scores under coalitions of groups, and the weight of each in each group's Shapley value.

    A group outside a coalition takes its values, together, from each background row in turn. Up to 8 groups
    every coalition is scored, which is exact for any model; beyond that, orders of the groups are sampled.
    """

    predictor: Predictor
    own: Floats
    per_component: list[Floats]
    weights: Floats

    @classmethod
    def play(
        cls,
        predictor: Predictor,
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
        for part in predictor.components:
            group_of_column = [names.index(groups[source]) for source in part.sources]
            worth.append(_mixed_scores(part, rows, background, coalitions[:, group_of_column]))
        return cls(predictor, predictor.score(rows), worth, weights)

    def contributions(self) -> Floats:
        """Each group's part in each row's score. They add up to the score less the background's."""
        return self.predictor.reported(self.per_component, self.own) @ self.weights

    def gains(self, kind: TargetKind, labels: Floats) -> Floats:
        """Each group's part in lowering each row's loss. They add up to the background's less the model's."""
        scores = self.predictor.average(self.per_component)
        if self.predictor.components[0].calibration is None:
            # A share of votes is often 0 or 1, where one wrong row would outweigh all others.
            scores = scores.clip(_SUREST_VOTE, 1 - _SUREST_VOTE)
        losses = np.column_stack([kind.losses(labels, one) for one in scores.swapaxes(0, 1)])
        # Left to rounding, a group that the model never reads could get an interval above 0.
        return (-losses @ self.weights).round(12)


def group_impurity(predictor: Predictor, groups: Mapping[str, str], names: Sequence[str]) -> Floats:
    """Each group's share of the decrease in impurity, as a mean over the tree members; NaN without any."""
    per_component = []
    for part in predictor.components:
        group_of_column = np.array([names.index(groups[source]) for source in part.sources], dtype=int)
        shares = [
            np.bincount(group_of_column[columns], decrease, len(names)) / decrease.sum()
            for columns, decrease in part.learner.impurity_decreases()
            if decrease.sum() > 0
        ]
        if shares:
            per_component.append(np.mean(shares, axis=0))
    return np.mean(per_component, axis=0) if per_component else np.full(len(names), np.nan)


def shapley_shares(magnitudes: Floats, names: Sequence[str], weights: Floats) -> dict[str, Floats]:
    """Each group's share of the absolute contributions, once per row of weights."""
    totals = weights @ magnitudes
    whole = np.where(weights.any(axis=1), totals.sum(axis=1), np.nan)
    return dict(zip(names, ratio(totals.T, whole, 0), strict=True))


def _mixed_scores(part: Component, rows: pd.DataFrame, background: pd.DataFrame, kept: Flags) -> Floats:
    """For each row and each mask of `kept`: the mean score with the other columns from the background."""
    part, encoded = part.shortened(np.vstack([part.encoded(rows), part.encoded(background)]))
    own, other = np.split(encoded, [len(rows)])
    # Coalitions that differ only in groups which the learner does not read give the same scores.
    _, distinct, same = np.unique(kept, axis=0, return_index=True, return_inverse=True)
    kept = kept[distinct]
    row, mask = np.divmod(np.arange(len(own) * len(kept)), len(kept))
    cells = _CELLS_AT_ONCE // max(1, other.size)
    step = max(1, min(cells, _SERIES_AT_ONCE // len(other)) if part.encoder.series else cells)
    means = []
    for first in range(0, len(row), step):
        chunk = slice(first, first + step)
        mixed = np.where(kept[mask[chunk], None], own[row[chunk], None], other)
        # The encoder has left no gaps, and to look for them takes as long as a linear model.
        with config_context(assume_finite=True):
            scores = part.score(mixed.reshape(len(mixed) * len(other), -1) if other.size else mixed[:, 0])
        means.append(scores.reshape(len(mixed), -1).mean(axis=1))
    return np.concatenate(means).reshape(len(own), len(kept))[:, same]


def _exact(count: int) -> tuple[Flags, Floats]:
    """Every coalition, and the weight of its worth in each group's Shapley value."""
    coalitions = (np.arange(2**count)[:, None] >> np.arange(count) & 1).astype(bool)
    others = coalitions.sum(axis=1, keepdims=True) - coalitions
    chance_of_order = np.array([1 / (count * comb(count - 1, size)) for size in range(count)])
    return coalitions, np.where(coalitions, 1, -1) * chance_of_order[others]


def _sampled(count: int, seed: int) -> tuple[Flags, Floats]:
    """Coalitions along random orders and their reverses, with weights that give the mean marginal gain."""
    rng = np.random.default_rng(seed)
    places = [rng.permutation(count) for _ in range(_SAMPLED_ORDERS // 2)]
    places += [count - 1 - place for place in places]
    sizes = np.arange(count + 1)[:, None]
    coalitions = np.vstack([place < sizes for place in places])
    weights = np.vstack([(place + 1 == sizes).astype(float) - (place == sizes) for place in places])
    return coalitions, weights / len(places)
