"""A simulated study as a lab has it before the import: EyeLink's ASC files and screenshots."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from gazeload.datasets.simulated_reading import CHARACTER_PX, LINE_PX, MARGIN_PX, Program
from gazeload.importing.readers.eyelink import SIMULATED_HEADER
from gazeload.importing.stimuli.source_fit import FONTS, loaded_font
from gazeload_base.arrays import Floats
from gazeload_features.core.levels import TRIAL_KEYS

_SAMPLE_INTERVAL_MS = 8
_PAUSE_MS = 2000
_NOISE_PX = 0.8
# So that there is something to correct, this participant's gaze is recorded too low.
_MISCALIBRATED = "P02"
_MISCALIBRATION_LINES = 0.8
_SCREEN = (1920, 1080)
_QUESTION = "Simulated task\n\nWhat does this program print?\nMark the lines that you found demanding."


def write_exports(
    fixations: pd.DataFrame, samples: pd.DataFrame, folder: Path, rng: np.random.Generator
) -> None:
    """Make a folder with an ASC file for each participant, in which the tasks come in a random order."""
    folder.mkdir()
    samples_by_trial = dict(iter(samples.groupby(TRIAL_KEYS)))
    for participant, session in fixations.groupby("participant"):
        if participant == _MISCALIBRATED:
            session = session.assign(y=session["y"] + _MISCALIBRATION_LINES * LINE_PX)
        lines = [SIMULATED_HEADER, "MSG\t0 DISPLAY_COORDS 0 0 1919 1079"]
        start = 1000
        for number, task in enumerate(rng.permutation(session["task"].unique()), 1):
            pupil = samples_by_trial[participant, task]
            end = start + int(pupil["time_ms"].max())
            lines += [
                f"MSG\t{start} TRIALID {number}",
                f"START\t{start} \tRIGHT\tSAMPLES\tEVENTS",
                "PUPIL\tDIAMETER",
                *_recorded_lines(session[session["task"] == task], pupil, start, rng),
                f"END\t{end} \tSAMPLES\tEVENTS\tRES\t40.00\t40.00",
                f"MSG\t{end} !V TRIAL_VAR snippet {task}",
                f"MSG\t{end} TRIAL_RESULT 0",
            ]
            start = end + _PAUSE_MS
        (folder / f"{participant}.asc").write_text("\n".join(lines) + "\n", encoding="utf-8")


def write_screen(program: Program, path: Path) -> None:
    """Draw a screenshot of the program, with its line numbers and with the question beside it."""
    picture = Image.new("L", _SCREEN, "white")
    draw = ImageDraw.Draw(picture)
    code_font, prose_font = (loaded_font(font).font_variant(size=18) for font in FONTS[:2])
    for number, line in enumerate(program.text, 1):
        middle = MARGIN_PX + (number - 0.5) * LINE_PX
        draw.text((MARGIN_PX - 2 * CHARACTER_PX, middle), str(number), "grey", code_font, anchor="rm")
        for column, letter in enumerate(line):
            draw.text((MARGIN_PX + column * CHARACTER_PX, middle), letter, "black", code_font, anchor="lm")
    draw.multiline_text((1300, MARGIN_PX), _QUESTION, "black", prose_font, spacing=10)
    picture.save(path, compress_level=1)


def _recorded_lines(
    fixations: pd.DataFrame, pupil: pd.DataFrame, start: int, rng: np.random.Generator
) -> list[str]:
    """Write one trial's samples and then its fixations as lines of an ASC file, from the time `start`."""
    times = np.arange(0, int(pupil["time_ms"].max()), _SAMPLE_INTERVAL_MS)
    # The eyes rest from each onset to its end, and move evenly in between.
    ends = fixations["onset_ms"] + fixations["duration_ms"]
    borders = np.column_stack([fixations["onset_ms"], ends]).ravel()

    def noisy_track(axis: str) -> Floats:
        return np.interp(times, borders, fixations[axis].repeat(2)) + rng.normal(0, _NOISE_PX, len(times))

    xs = noisy_track("x")
    ys = noisy_track("y")
    sizes = 1000 * np.interp(times, pupil["time_ms"], pupil["pupil"])

    lines = []
    for time, x, y, size in zip(times.tolist(), xs.tolist(), ys.tolist(), sizes.tolist(), strict=True):
        if size > 0:
            lines.append(f"{start + time}\t{x:7.1f}\t{y:7.1f}\t{size:7.1f}\t...")
        else:
            lines.append(f"{start + time}\t   .\t   .\t    0.0\t...")
    for fixation in fixations.itertuples():
        onset = start + fixation.onset_ms
        span = f"{onset}\t{onset + fixation.duration_ms}\t{fixation.duration_ms}"
        size = np.nan_to_num(np.interp(fixation.onset_ms, times, sizes))
        lines.append(f"EFIX R   {span}\t{fixation.x:7.1f}\t{fixation.y:7.1f}\t{size:7.0f}")
    return lines
