"""What each feature group contributes: group Shapley values, and the paper's decrease in impurity."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import comb
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.utils import gen_batches

from gazeload_base.arrays import Bools, Cells, Floats, Ints, ratio
from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.explain.attribution import (
    CELLS_AT_ONCE,
    antithetic_orders,
    coalitions_along,
    members_of,
    split_columnwise,
)
from gazeload_pipelines.models.averaging import AveragingEnsemble, CalibratedModel, pipeline_of
from gazeload_pipelines.models.boosters import native_booster, split_gains
from gazeload_pipelines.targets.target_kind import TargetKind

MOST_EXACT_GROUPS = 8
_SAMPLED_ORDERS = 16
_BACKGROUND_ROWS = 16
_BACKGROUND_ROWS_OF_SERIES = 8
_MOST_CANDIDATES = 1000
# A share of votes is often 0 or 1, where one wrong row would outweigh all others in the loss.
_LEAST_VOTE_SHARE = 0.05
_SERIES_AT_ONCE = 4096


@dataclass(frozen=True)
class GroupGame:
    """The scores of some rows under coalitions of feature groups, from which Shapley values follow.

    A group outside a coalition takes its values, together, from each background row in turn. Up to 8 groups
    every coalition is scored, which is exact for any model; beyond that, orders of the groups are sampled.

    Attributes:
        ensemble: The model that is explained.
        scores: Its scores of the rows as they are.
        coalition_scores: For each of its models, the mean scores, of shape (rows, coalitions).
        weights: Each coalition's weight in each group's Shapley value, of shape (coalitions, groups).
    """

    ensemble: AveragingEnsemble
    scores: Floats
    coalition_scores: list[Floats]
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
        """Score the coalitions. `groups` has each feature's group, and `names` the groups in their order."""
        if len(names) <= MOST_EXACT_GROUPS:
            coalitions, weights = _all_coalitions(len(names))
        else:
            coalitions, weights = _sampled_coalitions(len(names), seed)
        coalition_scores = []
        for model in ensemble.models:
            column_masks = coalitions[:, _group_of_column(model, groups, names)]
            coalition_scores.append(_score_coalitions(model, rows, background, column_masks))
        return cls(ensemble, ensemble.score(rows), coalition_scores, weights)

    def contributions(self) -> Floats:
        """Split each row's score, less the background's, among the groups: (rows, groups)."""
        return self.ensemble.average_reported(self.coalition_scores, self.scores) @ self.weights

    def gains(self, kind: TargetKind, labels: Floats) -> Floats:
        """Split the fall in each row's loss, from the background's, among the groups: (rows, groups)."""
        scores = self.ensemble.average(self.coalition_scores)
        if self.ensemble.models[0].calibration is None:
            scores = scores.clip(_LEAST_VOTE_SHARE, 1 - _LEAST_VOTE_SHARE)
        by_coalition = scores.swapaxes(0, 1)
        losses = np.column_stack([kind.losses(labels, row_scores) for row_scores in by_coalition])
        # Left to rounding, a group that the model never reads could get an interval above 0.
        return (-losses @ self.weights).round(12)


def background_rows(ensemble: AveragingEnsemble, data: Dataset, seed: int) -> pd.DataFrame:
    """Choose background rows. They are spread evenly over the scores, so that their mean is the data's."""
    shuffled = np.random.default_rng(seed).permutation(len(data))
    candidates = data.features.iloc[shuffled[:_MOST_CANDIDATES]]
    scores = ensemble.score(candidates).reshape(len(candidates), -1)
    # By the predicted class, and then by its score.
    order = np.lexsort((scores.max(axis=1), scores.argmax(axis=1)))
    most = _BACKGROUND_ROWS_OF_SERIES if data.series else _BACKGROUND_ROWS
    count = min(len(candidates), most)
    midpoints = (np.arange(count) + 0.5) * len(candidates) / count
    return candidates.iloc[order[midpoints.astype(int)]]


def shapley_shares(magnitudes: Floats, names: Sequence[str], weights: Floats) -> dict[str, Floats]:
    """Compute each group's share of the absolute contributions in each resample, or NaN in an empty one.

    `magnitudes` has the shape (rows, groups), and `weights` (resamples, rows).
    """
    group_totals = weights @ magnitudes
    totals = np.where(weights.any(axis=1), group_totals.sum(axis=1), np.nan)
    shares = ratio(group_totals.T, totals, 0)
    return dict(zip(names, shares, strict=True))


def group_impurity(ensemble: AveragingEnsemble, groups: Mapping[str, str], names: Sequence[str]) -> Floats:
    """Average each group's share of the decrease in impurity over the models with trees, or give NaN."""
    model_shares = []
    for model in ensemble.models:
        group_of_column = _group_of_column(model, groups, names)
        member_shares = []
        for member, columns in members_of(model.estimator, len(model.selected)):
            decreases = _impurity_decreases(member)
            if decreases is None or len(decreases) != len(columns):
                continue
            if decreases.sum() > 0:
                by_group = np.bincount(group_of_column[columns], decreases, minlength=len(names))
                member_shares.append(by_group / decreases.sum())
        if member_shares:
            model_shares.append(np.mean(member_shares, axis=0))
    if not model_shares:
        return np.full(len(names), np.nan)
    return np.mean(model_shares, axis=0)


def _impurity_decreases(estimator: Any) -> Floats | None:
    """Give what the splits on each column have gained, or None for an estimator without trees."""
    booster = native_booster(estimator)
    if booster is not None:
        return split_gains(booster)
    return getattr(estimator, "feature_importances_", None)


def _group_of_column(model: CalibratedModel, groups: Mapping[str, str], names: Sequence[str]) -> Ints:
    """Find the position in `names` of each encoded column's group."""
    return np.array([names.index(groups[source]) for source in model.sources], dtype=int)


def _all_coalitions(players: int) -> tuple[Bools, Floats]:
    """List every coalition, and its weight in each player's Shapley value. Both are (coalitions, players)."""
    # A coalition's members are the bits of its number.
    numbers = np.arange(2**players)[:, None]
    coalitions = ((numbers >> np.arange(players)) & 1).astype(bool)
    other_members = coalitions.sum(axis=1, keepdims=True) - coalitions
    # The chance that exactly some given others come before a player, by how many they are.
    choices = np.array([comb(players - 1, size) for size in range(players)])
    chances = 1 / (players * choices)
    signs = np.where(coalitions, 1, -1)
    return coalitions, signs * chances[other_members]


def _sampled_coalitions(players: int, seed: int) -> tuple[Bools, Floats]:
    """List the coalitions along random orders, with weights that give each player's mean marginal gain."""
    orders = antithetic_orders(players, _SAMPLED_ORDERS // 2, np.random.default_rng(seed))
    sizes = np.arange(players + 1)[:, None]
    coalitions = []
    signs = []
    for turns in orders:
        coalitions.append(coalitions_along(turns))
        has_just_joined = sizes == turns + 1
        joins_next = sizes == turns
        signs.append(has_just_joined.astype(float) - joins_next)
    return np.vstack(coalitions), np.vstack(signs) / len(orders)


def _score_coalitions(
    model: CalibratedModel, rows: pd.DataFrame, background: pd.DataFrame, column_masks: Bools
) -> Floats:
    """Score each row with only each mask's columns its own. The result has the shape (rows, masks)."""
    encoded = np.vstack([model.encode(rows), model.encode(background)])
    # Steps that keep the columns apart are taken once, before the columns are mixed.
    transform, last_steps = split_columnwise(model.estimator)
    width = len(model.selected)
    encoded[:, :width] = transform(encoded[:, :width])
    model = replace(model, pipeline=pipeline_of(model.encoder, model.selector, last_steps))
    encoded_rows, references = np.split(encoded, [len(rows)])

    # Coalitions that differ only in groups which the model does not read give the same scores.
    _, distinct, inverse = np.unique(column_masks, axis=0, return_index=True, return_inverse=True)
    means = _mean_mixed_scores(model, encoded_rows, references, column_masks[distinct])
    return means[:, inverse]


def _mean_mixed_scores(model: CalibratedModel, rows: Cells, references: Cells, masks: Bools) -> Floats:
    """Mix each row with each reference by each mask, and average the scores over the references."""
    pairs = len(rows) * len(masks)
    row_of_pair, mask_of_pair = np.divmod(np.arange(pairs), len(masks))
    pairs_at_once = CELLS_AT_ONCE // max(1, references.size)
    if model.encoder.series:
        pairs_at_once = min(pairs_at_once, _SERIES_AT_ONCE // len(references))

    means = []
    for chunk in gen_batches(pairs, max(1, pairs_at_once)):
        # This has the shape (pairs, references, columns).
        mixed = np.where(masks[mask_of_pair[chunk], None], rows[row_of_pair[chunk], None], references)
        # A model without columns scores all references alike.
        matrix = mixed.reshape(-1, rows.shape[1]) if references.size else mixed[:, 0]
        # The encoder has left no gaps, and to look for them takes as long as a linear model.
        with config_context(assume_finite=True):
            scores = model.score(matrix)
        means.append(scores.reshape(len(mixed), -1).mean(axis=1))
    return np.concatenate(means).reshape(len(rows), len(masks))
