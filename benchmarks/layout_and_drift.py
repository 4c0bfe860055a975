"""How many words get their place from a screenshot, and how many fixations their line despite drift."""

import argparse
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import gazeload
from gazeload.datasets.simulation.programs import make_program
from gazeload.importing.screenshots.ink import ink_of
from gazeload.importing.screenshots.source_fit import LEAST_FIT, fit_source
from gazeload_features.screen.boxes import locate
from gazeload_features.screen.drift import drift_corrections

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from rendered_screens import FONTS, JAVA, THEMES, render
from simulated_drift import drifting_trials


def screenshots(first_seed: int) -> pd.DataFrame:
    rows = []
    for seed, (font, theme, size) in enumerate(product(FONTS, THEMES, (14, 17, 20)), first_seed):
        own, other = ("\n".join(make_program(np.random.default_rng([seed, n])).text) for n in (0, 1))
        for text in (JAVA, own):
            picture, words = render(text, font, theme, size, uneven=seed % 2 and size < 20, seed=seed)
            fit = fit_source(text, ink := ink_of(picture.convert("L")))
            right = 0.0
            if fit.share >= LEAST_FIT:
                found = locate(fit.boxes, words["x"].to_numpy(), words["y"].to_numpy())
                in_word = (found["column"] - words["true_column"]).between(
                    0, words["true_word"].str.len() - 1
                )
                right = (in_word & (found["line"] == words["true_line"])).mean()
            rows.append((font, right, fit_source(other, ink).share < LEAST_FIT))
    return pd.DataFrame(rows, columns=["font", "words right", "other source refused"]).groupby("font").mean()


def simulated_readers(first_seed: int, most_lines: float) -> pd.Series:
    rows = []
    for seed in range(first_seed, first_seed + 20):
        trials, start = [one[1:] for one in drifting_trials(seed, most_lines, count=500)], time.process_time()
        found, seconds = drift_corrections(trials), (time.process_time() - start) / len(trials)
        for (boxes, own), one in zip(trials, found, strict=True):
            x, y = own[["x", "y"]].to_numpy().T
            before, after = (locate(boxes, x, y + by)["line"].fillna(0) for by in (0, one.shifts))
            rows.append(
                [
                    *((lines == own["true_line"]).mean() for lines in (before, after)),
                    (before != after).mean(),
                    seconds,
                ]
            )
    return pd.DataFrame(rows, columns=["right before", "right after", "changed", "seconds"]).mean()


def real_readers(folder: Path) -> pd.Series:
    stimuli = gazeload.Stimuli(
        code=folder / "text", editor=gazeload.Editor(360, 123, 16, 64), correct_drift=True
    )
    with tempfile.TemporaryDirectory() as scratch:
        gazeload.import_study(folder / "fixations.csv", scratch, stimuli=stimuli)
        rows = gazeload.read_study(scratch).fixations
    rows = rows.merge(pd.read_csv(folder / "truth.csv").dropna().astype({"onset_ms": float}))
    right = rows[["recorded_line", "line"]].eq(rows["true_line"], axis=0)
    return right.groupby([rows["participant"], rows["task"]]).mean().mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--carr", type=Path, help="fixations.csv, truth.csv and text/ of Carr et al. 2022")
    given = parser.parse_args()
    print(screenshots(given.first_seed).round(4))
    print(
        pd.DataFrame(
            {f"up to {most} lines": simulated_readers(given.first_seed, most) for most in (1.5, 0)}
        ).round(4)
    )
    if given.carr:
        print(real_readers(given.carr).round(4))


if __name__ == "__main__":
    main()
