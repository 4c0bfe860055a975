"""DBSCAN clusters of the fixations of at least cluster.min_duration_ms, within one line of one trial."""

from functools import partial
from typing import NamedTuple

import numpy as np

from gazeload_base.arrays import Bools, Floats, starts_run
from gazeload_features.core.gaze import Gaze
from gazeload_features.core.registry import ICPC_2022, measure

_spatial = partial(measure, group="cluster", inputs=["duration_ms", "line", "column"], source=ICPC_2022)
_temporal = partial(measure, group="cluster", inputs=["duration_ms", "line", "onset_ms"], source=ICPC_2022)
_AREA_LEVELS = ("line", "fragment", "trial")


@_spatial(title="fixations clustered in place", unit="0/1")
def in_spatial(gaze: Gaze) -> Bools:
    """Whether the fixation belongs to a cluster by column."""
    return gaze.once(_by_column).is_member


@_temporal(title="fixations clustered in time", unit="0/1")
def in_temporal(gaze: Gaze) -> Bools:
    """Whether the fixation belongs to a cluster by onset."""
    return gaze.once(_by_onset).is_member


@_spatial(title="number of clusters in place", unit="count", levels=_AREA_LEVELS, statistics=["sum"])
def spatial_count(gaze: Gaze) -> Bools:
    """The number of clusters by column."""
    return gaze.once(_by_column).opens_cluster


@_temporal(title="number of clusters in time", unit="count", levels=_AREA_LEVELS, statistics=["sum"])
def temporal_count(gaze: Gaze) -> Bools:
    """The number of clusters by onset."""
    return gaze.once(_by_onset).opens_cluster


class _Clusters(NamedTuple):
    is_member: Bools
    opens_cluster: Bools  # true for exactly one fixation of each cluster


def _by_column(gaze: Gaze) -> _Clusters:
    settings = gaze.settings.cluster
    return _dbscan(gaze, gaze["column"], settings.spatial_eps_columns, settings.spatial_min_fixations)


def _by_onset(gaze: Gaze) -> _Clusters:
    settings = gaze.settings.cluster
    return _dbscan(gaze, gaze["onset_ms"], settings.temporal_eps_ms, settings.temporal_min_fixations)


def _dbscan(gaze: Gaze, position: Floats, eps: float, min_fixations: int) -> _Clusters:
    """In one dimension DBSCAN is a matter of sorting, so every line of the study is done at once."""
    eligible = np.flatnonzero(
        (gaze["duration_ms"] >= gaze.settings.cluster.min_duration_ms) & ~np.isnan(position)
    )
    rows = eligible[np.lexsort((position[eligible], gaze.line_id[eligible]))]
    # Complex numbers order by real part first, which keeps a search inside its own line.
    points = gaze.line_id[rows] + 1j * position[rows]

    def neighbours_among(others: np.ndarray) -> np.ndarray:
        return others.searchsorted(points + 1j * eps, "right") - others.searchsorted(points - 1j * eps)

    is_core = neighbours_among(points) >= min_fixations
    cores = points[is_core]
    clusters = _Clusters(np.zeros(len(position), dtype=bool), np.zeros(len(position), dtype=bool))
    clusters.is_member[rows] = neighbours_among(cores) > 0
    clusters.opens_cluster[rows[is_core]] = starts_run(cores.real) | (np.diff(cores.imag, prepend=0) > eps)
    return clusters
