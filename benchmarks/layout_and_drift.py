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
from gazeload_features.screen.boxes import editor_boxes, locate
from gazeload_features.screen.drift import drift_correction
from gazeload_features.screen.trial_layout import TrialLayout

sys.path.append(str(Path(__file__).parents[1] / "tests" / "helpers"))
from rendered_screens import FONTS, JAVA, THEMES, render
from simulated_drift import drifting_trials, with_looks_beside

PROSE_EDITOR = gazeload.Editor(360, 123, 16, 64)
PROSE_FOLDERS = ("drift", "drift_more")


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


def simulated_readers(first_seed: int, most_lines: float, has_question: bool = False) -> pd.Series:
    """Score the correction on 20 simulated readers of code."""
    rows = []
    for seed in range(first_seed, first_seed + 20):
        for _, boxes, gaze in drifting_trials(seed, most_lines, count=500):
            if has_question:
                gaze = with_looks_beside(gaze, boxes, "question", np.random.default_rng(seed), share=0.2)
            x, y = gaze[["x", "y"]].to_numpy().T
            start = time.process_time()
            correction = drift_correction(TrialLayout.of(boxes).with_gaze(x, y))
            seconds = time.process_time() - start
            before, after = (locate(boxes, x, y + by)["line"].fillna(0) for by in (0, correction.shifts))
            is_on_code = gaze["true_line"].notna()
            right = [(lines == gaze["true_line"])[is_on_code].mean() for lines in (before, after)]
            rows.append([*right, (before != after).mean(), (after[~is_on_code] > 0).mean(), seconds])
    columns = ["right before", "right after", "changed", "added looks on the text", "seconds"]
    return pd.DataFrame(rows, columns=columns).mean()


def corrected(
    gaze: pd.DataFrame, stimuli: gazeload.Stimuli, screen: tuple[int, int] | None
) -> gazeload.Study:
    """Import this gaze, and read the study with its correction applied."""
    with tempfile.TemporaryDirectory() as scratch:
        gaze.to_csv(path := Path(scratch, "gaze.csv"), index=False)
        gazeload.import_study(
            path, out := Path(scratch, "study"), stimuli=stimuli, reading=gazeload.Reading(screen=screen)
        )
        return gazeload.read_study(out)


def set_aside(participants: pd.Series) -> list[str]:
    """Name every third participant of a folder, by the number in the id. Each has one trial.

    The model was developed without them. docs/results.md says what was changed after their first score.
    """
    return sorted(participants.unique(), key=lambda name: int(name[1:]))[2::3]


def prose_trials(folder: Path, option: str, added_px: float, looks: str | None, seed: int) -> pd.DataFrame:
    """Correct a folder's trials, with all gaze moved or with simulated looks added, and score each."""
    gaze = pd.read_csv(folder / "fixations.csv").merge(pd.read_csv(folder / "truth.csv"), how="left")
    gaze = gaze.assign(duration_ms=gaze["end_ms"] - gaze["onset_ms"], is_added=False).drop(columns="end_ms")
    if looks:
        rng = np.random.default_rng(seed)
        trials = []
        for (participant, task), trial in gaze.groupby(["participant", "task"]):
            boxes = editor_boxes((folder / f"text/{task}.txt").read_text(encoding="utf-8"), PROSE_EDITOR)
            trial = with_looks_beside(trial, boxes, looks, rng, lines_away=rng.uniform(1.5, 3))
            trials.append(trial.assign(participant=participant, task=task))
        gaze = pd.concat(trials)

    recorded = gaze.assign(y=gaze["y"] + added_px).drop(columns=["true_line", "is_added"])
    study = corrected(
        recorded, gazeload.Stimuli(code=folder / "text", editor=PROSE_EDITOR, **{option: True}), None
    )
    truth = gaze[["participant", "onset_ms", "true_line", "is_added"]].astype({"onset_ms": float})
    rows = study.fixations.merge(truth).set_index("participant")
    judged = rows.dropna(subset="true_line")
    scores = judged[["recorded_line", "line"]].eq(judged["true_line"], axis=0).groupby("participant").mean()
    scores["on_text"] = rows.loc[rows["is_added"], "line"].notna().groupby("participant").mean()
    scores["is_flagged"] = (
        drift_by_trial(study.drift_correction)["certainty"].droplevel("task") < LEAST_CERTAINTY
    )
    return scores.assign(is_set_aside=scores.index.isin(set_aside(gaze["participant"])))


def readers_of_prose(
    data: Path, option: str, added_px: float, looks: str | None, seed: int
) -> dict[str, float]:
    """Sum up the 48 trials of prose, against the lines that their authors gave."""
    trials = pd.concat(prose_trials(data / name, option, added_px, looks, seed) for name in PROSE_FOLDERS)
    loss = trials["recorded_line"] - trials["line"]
    unflagged_loss = loss[~trials["is_flagged"]]
    return {
        "before": trials["recorded_line"].mean(),
        "after": trials["line"].mean(),
        "developed on": trials.loc[~trials["is_set_aside"], "line"].mean(),
        "set aside": trials.loc[trials["is_set_aside"], "line"].mean(),
        "worst": trials["line"].min(),
        "added looks on the text": trials["on_text"].mean(),
        "flagged": trials["is_flagged"].sum(),
        "worse and not flagged": (unflagged_loss > 0).sum(),
        "by at most": unflagged_loss.max(),
    }


def readers_of_code(folder: Path, screen: tuple[int, int], line_px: float) -> dict[str, float]:
    """Measure what the correction changes in a real study of code, whose true lines are unknown."""
    stimuli = gazeload.Stimuli(code=folder / "screens", correct_drift=True)
    gaze = pd.read_csv(folder / "fixations.csv")
    plain = corrected(gaze, stimuli, screen)
    shifted = corrected(gaze.assign(y=gaze["y"] + line_px), stimuli, screen)
    is_clear = drift_by_trial(shifted.drift_correction)["certainty"] >= LEAST_CERTAINTY
    differs = shifted.fixations["line"].fillna(0) != plain.fixations["line"].fillna(0)
    differing_shares = differs.groupby([plain.fixations["participant"], plain.fixations["task"]]).mean()
    rows = plain.fixations
    found = {
        "changed by the correction": (rows["line"].fillna(0) != rows["recorded_line"].fillna(0)).mean(),
        "flagged": (drift_by_trial(plain.drift_correction)["certainty"] < LEAST_CERTAINTY).mean(),
        "a line lower: flagged": 1 - is_clear.mean(),
        "a line lower: other lines, unflagged": differing_shares[is_clear].mean(),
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
    parser.add_argument(
        "--data", type=Path, help="a folder with the studies drift, drift_more, atoms and emip"
    )
    given = parser.parse_args()
    print(screenshots(given.first_seed).round(4))
    simulated = {
        "drift": simulated_readers(given.first_seed, 1.5),
        "drift and a question": simulated_readers(given.first_seed, 1.5, has_question=True),
        "no drift": simulated_readers(given.first_seed, 0),
    }
    print(pd.DataFrame(simulated).round(4))
    if given.data:
        cases = {
            "as recorded": ("correct_drift", 0, None),
            "with a title": ("correct_drift", 0, "title"),
            "with a question": ("correct_drift", 0, "question"),
            "96 pixels higher": ("correct_drift", -96, None),
            "96 pixels lower": ("correct_drift", 96, None),
            "offsets only": ("correct_offset", 0, None),
        }
        prose = {name: readers_of_prose(given.data, *case, given.first_seed) for name, case in cases.items()}
        print(pd.DataFrame(prose).T.round(4).to_string())
        studies = {"atoms": ((1366, 768), 54), "emip": ((1920, 1080), 42)}
        print(
            pd.DataFrame(
                {name: readers_of_code(given.data / name, *own) for name, own in studies.items()}
            ).round(4)
        )


if __name__ == "__main__":
    main()
