"""What each feature group contributes: group Shapley values, and the paper's decrease in impurity."""

from collections.abc import Mapping, Sequence
from math import comb

import numpy as np
import pandas as pd

from gazeload_base.arrays import Flags, Floats, ratio
from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.models.predictor import Component, Predictor

MOST_EXACT_GROUPS = 8
_SAMPLED_ORDERS = 16
_BACKGROUND_ROWS = 16
_BACKGROUND_SERIES = 8
_CELLS_AT_ONCE = 2_000_000
_SERIES_AT_ONCE = 4096


def background_size(data: Dataset) -> int:
    return _BACKGROUND_SERIES if data.series else _BACKGROUND_ROWS


def group_shapley(
    predictor: Predictor,
    rows: pd.DataFrame,
    background: pd.DataFrame,
    groups: Mapping[str, str],
    names: Sequence[str],
    seed: int = 0,
) -> Floats:
    """Each group's contribution to each row's score, against the mean score of the background.

    A group outside a coalition takes its values, together, from each background row in turn. Up to 8 groups
    every coalition is scored, which is exact for any model; beyond that, orders of the groups are sampled.
    Either way a row's contributions add up to its score less the background's.
    """
    coalitions, weights = (
        _exact(len(names)) if len(names) <= MOST_EXACT_GROUPS else _sampled(len(names), seed)
    )
    worth = []
    for part in predictor.components:
        group_of_column = [names.index(groups[source]) for source in part.sources]
        worth.append(_mixed_scores(part, rows, background, coalitions[:, group_of_column]))
    return predictor.reported(worth, predictor.score(rows)) @ weights


def feature_effects(predictor: Predictor, rows: pd.DataFrame, background: pd.DataFrame) -> pd.Series:
    """The mean absolute change of the rows' scores when one feature takes the background's values."""
    own, features = (
        predictor.score(rows),
        list(dict.fromkeys(s for one in predictor.components for s in one.sources)),
    )
    variants = []
    for part in predictor.components:
        read = [None, *dict.fromkeys(part.sources)]
        kept = np.array(read, dtype=object)[:, None] != np.array(part.sources, dtype=object)
        # A feature that this part does not read leaves its score as it is, which the first column has.
        places = pd.Index(read).get_indexer([None, *features]).clip(0)
        variants.append(_mixed_scores(part, rows, background, kept)[:, places])
    scores = predictor.reported(variants, own)
    return pd.Series(np.abs(scores[:, 1:] - scores[:, :1]).mean(axis=0), features)


def group_impurity(predictor: Predictor, groups: Mapping[str, str], names: Sequence[str]) -> Floats:
    """Each group's share of the decrease in impurity, as a mean over the tree members; NaN without any."""
    per_component = []
    for part in predictor.components:
        group_of_column = np.array([names.index(groups[source]) for source in part.sources], dtype=int)
        shares = [
            np.bincount(group_of_column[part.selected[columns]], decrease, len(names)) / decrease.sum()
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
    own, other = part.encoded(rows), part.encoded(background)
    row, mask = np.divmod(np.arange(len(own) * len(kept)), len(kept))
    cells = _CELLS_AT_ONCE // max(1, other.size)
    step = max(1, min(cells, _SERIES_AT_ONCE // len(other)) if part.encoder.series else cells)
    means = []
    for first in range(0, len(row), step):
        chunk = slice(first, first + step)
        mixed = np.where(kept[mask[chunk], None], own[row[chunk], None], other)
        scores = part.score(mixed.reshape(len(mixed) * len(other), -1) if other.size else mixed[:, 0])
        means.append(scores.reshape(len(mixed), -1).mean(axis=1))
    return np.concatenate(means).reshape(len(own), len(kept))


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
