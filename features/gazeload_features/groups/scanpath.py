"""The graph of moves between lines, in fixed windows of scanpath.window_ms from a trial's first onset.

Every fixation takes the values of its window.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from gazeload_base.arrays import Floats, number_rows, ratio, starts_run
from gazeload_features.core.gaze import Gaze
from gazeload_features.core.registry import ICPC_2022, measure

_measure = partial(measure, group="scanpath", inputs=["onset_ms", "line"], source=ICPC_2022)


@_measure(title="moves between lines", unit="count")
def transitions(gaze: Gaze) -> Floats:
    """Pairs of consecutive fixations in the window that lie on different lines."""
    return gaze.once(_window_graphs).transitions


@_measure(title="lines on the scan path", unit="count")
def nodes(gaze: Gaze) -> Floats:
    """Lines that take part in the window's transitions."""
    return gaze.once(_window_graphs).nodes


@_measure(title="scan-path density", unit="ratio")
def density(gaze: Gaze) -> Floats:
    """Transitions per node; missing without a transition."""
    graphs = gaze.once(_window_graphs)
    return ratio(graphs.transitions, graphs.nodes)


@_measure(title="scan-path density", unit="ratio")
def mean_degree(gaze: Gaze) -> Floats:
    """Twice the transitions per node; 0 without a transition."""
    return np.nan_to_num(2 * np.asarray(density(gaze)))


@_measure(title="scan-path entropy", unit="bits")
def entropy(gaze: Gaze) -> Floats:
    """Entropy of the transition counts per directed pair of lines; missing without a transition."""
    return gaze.once(_window_graphs).entropy


class _Graphs(NamedTuple):
    """For each fixation, the figures of its window's graph."""

    transitions: Floats
    nodes: Floats
    entropy: Floats


def _window_graphs(gaze: Gaze) -> _Graphs:
    """Compute the graphs of all windows of the study at once."""
    onsets = gaze["onset_ms"]
    trial_onsets = onsets[starts_run(gaze.trial)]
    elapsed = onsets - trial_onsets[gaze.trial]
    window = number_rows(gaze.trial, elapsed // gaze.settings.scanpath.window_ms)
    sum_by_window = partial(np.bincount, minlength=window[-1] + 1)

    # These arrays have an entry for each transition.
    arrivals = np.flatnonzero(starts_run(gaze.line_id) & ~starts_run(window))
    transition_windows = window[arrivals]
    origins = gaze.line_id[arrivals - 1]
    destinations = gaze.line_id[arrivals]
    transition_counts = sum_by_window(transition_windows).astype(float)

    # A node is a line at either end of a transition, and counts once in each window.
    end_windows = np.tile(transition_windows, 2)
    node = number_rows(end_windows, np.concatenate([origins, destinations]))
    _, first_ends = np.unique(node, return_index=True)
    node_counts = sum_by_window(end_windows[first_ends]).astype(float)

    # Entropy is the mean surprisal of a window's transitions.
    edge = number_rows(transition_windows, origins, destinations)
    edge_counts = np.bincount(edge)
    surprisals = np.log2(transition_counts[transition_windows] / edge_counts[edge])
    entropies = ratio(sum_by_window(transition_windows, weights=surprisals), transition_counts)
    return _Graphs(transition_counts[window], node_counts[window], entropies[window])
