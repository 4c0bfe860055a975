"""Simulated readers of code who jump about, with a known error in their recorded gaze."""

import numpy as np
import pandas as pd

from gazeload import Editor
from gazeload.datasets.simulated_reading import make_program
from gazeload_features.screen.boxes import editor_boxes

EDITOR = Editor(300, 80, 11, 30)


def drifting_trials(seed, most_lines=1.5, trials=4, count=300, scatter=0.17):
    """One reader's trials as (text, boxes, fixations). `true_line` is where each fixation really was."""
    rng = np.random.default_rng(seed)
    simulated = []
    reader_error = rng.normal(size=3) * [1, 0.5, 0.5]
    for _ in range(trials):
        text = "\n".join(make_program(rng).text)
        boxes = editor_boxes(text, EDITOR)
        # Some lines draw far more gaze than others. Half the moves stay on the line, and many go anywhere.
        weights = rng.dirichlet(np.ones(len(boxes)))
        rows = [0]
        for move in rng.choice(3, count - 1, p=[0.5, 0.25, 0.25]):
            step = np.clip(rows[-1] + rng.choice([-1, 1, 1]), 0, len(boxes) - 1)
            rows.append((rows[-1], step, rng.choice(len(boxes), p=weights))[move])
        fixated = boxes.iloc[rows].reset_index(drop=True)
        x, y = rng.uniform(fixated["left"], fixated["right"]), (fixated["top"] + fixated["bottom"]) / 2
        level, across, down = reader_error + rng.normal(0, 0.25, 3)
        time = np.linspace(-1, 1, count)
        error = level + across * (x - 530) / 230 + down * (y - 520) / 440
        error += rng.normal(0, 0.5) * time + rng.normal(0, 0.25) * np.sin(3 * time + rng.uniform(0, 6))
        error *= most_lines * rng.uniform(0.6, 1) / np.abs(error).max()
        recorded = {
            "onset_ms": np.arange(count) * 250.0,
            "duration_ms": 220.0,
            "x": x + rng.normal(0, 8, count),
            "y": y + EDITOR.line_height * (error + rng.normal(0, scatter, count)),
        }
        simulated.append((text, boxes, pd.DataFrame(recorded).assign(true_line=fixated["line"])))
    return simulated
