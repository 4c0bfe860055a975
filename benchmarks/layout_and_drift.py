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
from gazeload.datasets.simulated_reading import make_program
from gazeload.importing.stimuli.ink import ink_of
from gazeload.importing.stimuli.source_fit import LEAST_FIT, fit_source
from gazeload.study.corrections import LEAST_CERTAINTY, drift_by_trial
from gazeload_features.screen.boxes import locate
from gazeload_features.screen.drift import drift_corrections

sys.path.append(str(Path(__file__).parents[1] / "tests" / "helpers"))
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
        trials, start = (
            [("p", *trial[1:]) for trial in drifting_trials(seed, most_lines, count=500)],
            time.process_time(),
        )
        found, seconds = drift_corrections(trials), (time.process_time() - start) / len(trials)
        for (_, boxes, own), correction in zip(trials, found, strict=True):
            x, y = own[["x", "y"]].to_numpy().T
            before, after = (locate(boxes, x, y + by)["line"].fillna(0) for by in (0, correction.shifts))
            rows.append(
                [
                    *((lines == own["true_line"]).mean() for lines in (before, after)),
                    (before != after).mean(),
                    seconds,
                ]
            )
    return pd.DataFrame(rows, columns=["right before", "right after", "changed", "seconds"]).mean()


def corrected(
    folder: Path, added: float, stimuli: gazeload.Stimuli, screen: tuple[int, int] | None
) -> gazeload.Study:
    with tempfile.TemporaryDirectory() as scratch:
        gaze = pd.read_csv(folder / "fixations.csv")
        gaze.assign(y=gaze["y"] + added).to_csv(path := Path(scratch, "gaze.csv"), index=False)
        gazeload.import_study(
            path, out := Path(scratch, "study"), stimuli=stimuli, reading=gazeload.Reading(screen=screen)
        )
        return gazeload.read_study(out)


def readers_of_prose(folder: Path, option: str, added: float) -> dict[str, float]:
    """The estimator was developed on every other trial, by the order of their ids."""
    editor = gazeload.Editor(360, 123, 16, 64)
    study = corrected(
        folder, added, gazeload.Stimuli(code=folder / "text", editor=editor, **{option: True}), None
    )
    rows = study.fixations.merge(pd.read_csv(folder / "truth.csv").dropna().astype({"onset_ms": float}))
    right = rows[["recorded_line", "line"]].eq(rows["true_line"], axis=0)
    right = right.groupby([rows["participant"], rows["task"]]).mean()
    is_flagged = drift_by_trial(study.drift_correction)["certainty"] < LEAST_CERTAINTY
    return {
        "before": right["recorded_line"].mean(),
        "after": right["line"].mean(),
        "developed on": right["line"].iloc[::2].mean(),
        "set aside": right["line"].iloc[1::2].mean(),
        "worst": right["line"].min(),
        "flagged": is_flagged.sum(),
        "worse and not flagged": ((right["line"] < right["recorded_line"] - 0.03) & ~is_flagged).sum(),
    }


def readers_of_code(folder: Path, screen: tuple[int, int], line_px: float) -> dict[str, float]:
    stimuli = gazeload.Stimuli(code=folder / "screens", correct_drift=True)
    plain, *shifted = (corrected(folder, lines * line_px, stimuli, screen) for lines in (0, -1.5, 0.7, 1.5))
    rows = plain.fixations
    found = {
        "changed by the correction": (rows["line"].fillna(0) != rows["recorded_line"].fillna(0)).mean(),
        "changed by a shift": max(
            (study.fixations["line"].fillna(0) != rows["line"].fillna(0)).mean() for study in shifted
        ),
        "flagged": (drift_by_trial(plain.drift_correction)["certainty"] < LEAST_CERTAINTY).mean(),
    }
    if (folder / "published.csv").exists():
        rows = rows.merge(pd.read_csv(folder / "areas.csv"))
        is_inside = rows["line"].between(rows["first_line"], rows["last_line"])
        ours = rows.assign(count=is_inside, dwell=is_inside * rows["duration_ms"]).groupby(
            ["participant", "task"]
        )
        both = (
            ours[["count", "dwell"]]
            .sum()
            .reset_index()
            .merge(pd.read_csv(folder / "published.csv", dtype={"participant": str}))
        )
        found["r of counts"] = both["count"].corr(both["num_of_fixations_in_aoi"])
        found["r of dwell"] = both["dwell"].corr(both["fixation_duration_in_aoi_secs"])
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--data", type=Path, help="a folder with the studies drift, atoms and emip")
    given = parser.parse_args()
    print(screenshots(given.first_seed).round(4))
    print(
        pd.DataFrame(
            {f"up to {most} lines": simulated_readers(given.first_seed, most) for most in (1.5, 0)}
        ).round(4)
    )
    if given.data:
        cases = [
            ("correct_offset", 0),
            *(("correct_drift", added) for added in (-96, -64, -40, 0, 40, 64, 96)),
        ]
        print(
            pd.DataFrame({case: readers_of_prose(given.data / "drift", *case) for case in cases})
            .T.round(4)
            .to_string()
        )
        studies = {"atoms": ((1366, 768), 54), "emip": ((1920, 1080), 42)}
        print(
            pd.DataFrame(
                {name: readers_of_code(given.data / name, *own) for name, own in studies.items()}
            ).round(4)
        )


if __name__ == "__main__":
    main()
