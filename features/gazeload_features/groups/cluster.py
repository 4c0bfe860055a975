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
    return gaze.once(_column_clusters).is_member


@_temporal(title="fixations clustered in time", unit="0/1")
def in_temporal(gaze: Gaze) -> Bools:
    """Whether the fixation belongs to a cluster by onset."""
    return gaze.once(_onset_clusters).is_member


@_spatial(title="number of clusters in place", unit="count", levels=_AREA_LEVELS, statistics=["sum"])
def spatial_count(gaze: Gaze) -> Bools:
    """The number of clusters by column."""
    return gaze.once(_column_clusters).opens_cluster


@_temporal(title="number of clusters in time", unit="count", levels=_AREA_LEVELS, statistics=["sum"])
def temporal_count(gaze: Gaze) -> Bools:
    """The number of clusters by onset."""
    return gaze.once(_onset_clusters).opens_cluster


class _Clusters(NamedTuple):
    """Two flags for each fixation. `opens_cluster` is true for exactly one fixation of each cluster."""

    is_member: Bools
    opens_cluster: Bools


def _column_clusters(gaze: Gaze) -> _Clusters:
    settings = gaze.settings.cluster
    return _dbscan(gaze, gaze["column"], settings.spatial_eps_columns, settings.spatial_min_fixations)


def _onset_clusters(gaze: Gaze) -> _Clusters:
    settings = gaze.settings.cluster
    return _dbscan(gaze, gaze["onset_ms"], settings.temporal_eps_ms, settings.temporal_min_fixations)


def _dbscan(gaze: Gaze, positions: Floats, eps: float, min_fixations: int) -> _Clusters:
    """Cluster each line's long fixations by their positions with DBSCAN (Ester et al. 1996).

    In one dimension DBSCAN is a matter of sorting, so every line of the study is done at once.
    """
    is_long = gaze["duration_ms"] >= gaze.settings.cluster.min_duration_ms
    rows = np.flatnonzero(is_long & ~np.isnan(positions))
    rows = rows[np.lexsort((positions[rows], gaze.line_id[rows]))]
    # Complex numbers order by their real part first, which keeps a search inside its own line.
    points = gaze.line_id[rows] + 1j * positions[rows]

    def count_neighbours(candidates: np.ndarray) -> np.ndarray:
        """Count the sorted candidates that lie within `eps` of each point."""
        starts = candidates.searchsorted(points - 1j * eps)
        stops = candidates.searchsorted(points + 1j * eps, "right")
        return stops - starts

    is_core = count_neighbours(points) >= min_fixations
    cores = points[is_core]
    is_member = np.zeros(len(positions), dtype=bool)
    is_member[rows] = count_neighbours(cores) > 0

    is_on_new_line = starts_run(cores.real)
    is_after_gap = np.diff(cores.imag, prepend=0) > eps
    opens_cluster = np.zeros(len(positions), dtype=bool)
    opens_cluster[rows[is_core]] = is_on_new_line | is_after_gap
    return _Clusters(is_member, opens_cluster)
