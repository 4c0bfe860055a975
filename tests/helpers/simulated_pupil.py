"""A simulated study whose only signal is a brief pupil response, well after a fixation on a hard line."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

_INTERVAL_MS = 25
_RESPONSE_WIDTH_MS = 150


def pupil_study(seed, lag_ms=1500, height=0.05, participants=12, tasks=4, lines=16, visits=4):
    """Make the tables. Lines are read in random order, so other windows see responses to other lines."""
    rng = np.random.default_rng(seed)
    fixations, samples, highlights = [], [], []
    for participant, task in np.ndindex(participants, tasks):
        ids = {"participant": f"P{participant:02}", "task": f"T{task}"}
        is_hard = rng.random(lines) < 0.3
        highlights.append(pd.DataFrame({**ids, "line": np.flatnonzero(is_hard) + 1, "label": "hard"}))

        path = rng.permutation(np.repeat(np.arange(lines), visits))
        durations = rng.lognormal(np.log(260), 0.4, len(path)).round()
        onsets = 1000 + np.cumsum(durations + 30) - durations

        times = np.arange(0, onsets[-1] + 5000, _INTERVAL_MS)
        from_peaks = times[:, None] - onsets[is_hard[path]] - lag_ms
        response = np.exp(-np.square(from_peaks / _RESPONSE_WIDTH_MS) / 2).sum(axis=1)
        drift = lfilter([1], [1, -0.97], rng.normal(0, 0.015, len(times)))
        samples.append(pd.DataFrame({**ids, "time_ms": times, "pupil": 3.5 + drift + height * response}))

        columns = rng.integers(1, 30, len(path))
        gaze = {"onset_ms": onsets, "duration_ms": durations, "line": path + 1, "column": columns}
        fixations.append(pd.DataFrame(ids | gaze))
    return {
        "fixations": pd.concat(fixations, ignore_index=True),
        "samples": pd.concat(samples, ignore_index=True),
        "highlights": pd.concat(highlights, ignore_index=True),
    }
