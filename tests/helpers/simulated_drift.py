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


def with_looks_beside(fixations, boxes, where, rng, lines_away=2.0, share=0.1):
    """Add simulated runs of looks at a "title" above the text or a "question" below it, as `is_added`.

    A title is read first and a question last, and both are looked at again in between. The looks are
    `lines_away` from the middle of the outermost line. They have the error of the nearest fixations on the
    text, by their `true_line`.
    """
    pitch = (boxes["bottom"] - boxes["top"]).median()
    middles = ((boxes["top"] + boxes["bottom"]) / 2).groupby(boxes["line"]).first()
    height = middles.min() - lines_away * pitch if where == "title" else middles.max() + lines_away * pitch
    errors = (fixations["y"] - fixations["true_line"].map(middles)).to_numpy()
    run_length = 6
    count = max(round(share * len(fixations) / run_length), 1)
    places = [0 if where == "title" else len(fixations), *rng.integers(len(fixations), size=count - 1)]

    runs = []
    left, width = boxes["left"].min(), boxes["right"].max() - boxes["left"].min()
    for number, place in enumerate(places):
        error = np.nanmedian(errors[max(place - 8, 0) : place + 8])
        looks = {
            "x": left + width * (np.linspace(0.1, 0.6, run_length) + rng.normal(0, 0.02, run_length)),
            "y": height + error + rng.normal(0, 0.15 * pitch, run_length),
            "order": place - 1 + (number + 1) / (count + 1),
        }
        runs.append(pd.DataFrame(looks).assign(is_added=True))
    own = fixations.assign(order=np.arange(len(fixations)), is_added=False)
    rows = pd.concat([own, *runs]).sort_values("order", kind="stable", ignore_index=True)
    return rows.drop(columns="order").assign(onset_ms=rows.index * 250.0, duration_ms=220.0)


def calibrated_trial(rng, boxes, question_share, count=160):
    """Simulate gaze without drift that mostly goes down the lines, and then reads a question below them."""
    pitch = boxes["bottom"].iloc[0] - boxes["top"].iloc[0]
    rows = []
    position = 0
    while len(rows) < count * (1 - question_share):
        box = boxes.iloc[position]
        rows += [
            (x, box["top"] + pitch / 2, box["line"]) for x in np.arange(box["left"] + 15, box["right"], 85)
        ]
        position = max(position + rng.choice([1, 1, 1, 1, -1, -2, 2]), 0) % len(boxes)
    while len(rows) < count:
        height = boxes["bottom"].max() + 1.5 * pitch
        rows += [(boxes["left"].min() + x, height, np.nan) for x in range(15, 385, 85)]
    gaze = pd.DataFrame(rows, columns=["x", "y", "true_line"])
    gaze[["x", "y"]] += rng.normal(0, [8, 3.5], (len(gaze), 2))
    return gaze.assign(onset_ms=gaze.index * 280.0, duration_ms=240.0)
