"""A simulated study whose only signal is a brief pupil response, well after a fixation on a hard line."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

_INTERVAL_MS = 25


def pupil_study(seed, lag_ms=1500, height=0.05, participants=12, tasks=4, lines=16, visits=4):
    """Lines are read in a random order, so a window at another time sees the response to other lines."""
    rng = np.random.default_rng(seed)
    tables = {"fixations": [], "samples": [], "highlights": []}
    for reader, task in np.ndindex(participants, tasks):
        trial, is_hard = {"participant": f"P{reader:02}", "task": f"T{task}"}, rng.random(lines) < 0.3
        line = rng.permutation(np.repeat(np.arange(lines), visits))
        durations = rng.lognormal(np.log(260), 0.4, len(line)).round()
        onsets = 1000 + np.cumsum(durations + 30) - durations
        times = np.arange(0, onsets[-1] + 5000, _INTERVAL_MS)
        response = np.exp(-np.square((times[:, None] - onsets[is_hard[line]] - lag_ms) / 150) / 2).sum(axis=1)
        drift = lfilter([1], [1, -0.97], rng.normal(0, 0.015, len(times)))
        fixations = {
            "onset_ms": onsets,
            "duration_ms": durations,
            "line": line + 1,
            "column": rng.integers(1, 30, len(line)),
        }
        tables["fixations"].append(pd.DataFrame(trial | fixations))
        tables["samples"].append(
            pd.DataFrame(trial | {"time_ms": times, "pupil": 3.5 + drift + height * response})
        )
        tables["highlights"].append(
            pd.DataFrame(trial | {"line": np.flatnonzero(is_hard) + 1, "label": "hard"})
        )
    return {name: pd.concat(parts, ignore_index=True) for name, parts in tables.items()}
