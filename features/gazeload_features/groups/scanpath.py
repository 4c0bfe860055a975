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
    transitions: Floats
    nodes: Floats
    entropy: Floats


def _window_graphs(gaze: Gaze) -> _Graphs:
    onset = gaze["onset_ms"]
    elapsed = onset - onset[starts_run(gaze.trial)][gaze.trial]
    window = number_rows(gaze.trial, elapsed // gaze.settings.scanpath.window_ms)
    per_window = partial(np.bincount, minlength=window[-1] + 1)

    arrivals = np.flatnonzero(starts_run(gaze.line_id) & ~starts_run(window))
    within, origin, destination = window[arrivals], gaze.line_id[arrivals - 1], gaze.line_id[arrivals]
    transition_count = per_window(within).astype(float)

    end_window = np.tile(within, 2)
    node = number_rows(end_window, np.concatenate([origin, destination]))
    node_count = per_window(end_window[np.unique(node, return_index=True)[1]]).astype(float)

    # Entropy is the mean surprise of a window's transitions.
    pair = number_rows(within, origin, destination)
    surprise = np.log2(transition_count[within] / np.bincount(pair)[pair])
    bits = ratio(per_window(within, weights=surprise), transition_count)
    return _Graphs(transition_count[window], node_count[window], bits[window])
