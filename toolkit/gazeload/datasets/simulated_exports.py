"""A simulated study as a lab has it before the import: EyeLink's ASC files and screenshots."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from gazeload.datasets.simulated_reading import CHARACTER_PX, LINE_PX, MARGIN_PX, Program
from gazeload.importing.readers.eyelink import SIMULATED_HEADER
from gazeload.importing.stimuli.source_fit import FONTS, loaded_font

_INTERVAL_MS, _PAUSE_MS, _NOISE_PX = 8, 2000, 0.8
# So that there is something to correct, this participant's gaze is recorded too low.
_MISCALIBRATED, _MISCALIBRATION_LINES = "P02", 0.8
_SCREEN = (1920, 1080)
_QUESTION = "Simulated task\n\nWhat does this program print?\nMark the lines that you found demanding."


def write_exports(
    fixations: pd.DataFrame, samples: pd.DataFrame, folder: Path, rng: np.random.Generator
) -> None:
    folder.mkdir()
    samples_of = dict(iter(samples.groupby(["participant", "task"])))
    for participant, own in fixations.groupby("participant"):
        rows, start = [SIMULATED_HEADER, "MSG\t0 DISPLAY_COORDS 0 0 1919 1079"], 1000
        own = own.assign(y=own["y"] + (participant == _MISCALIBRATED) * _MISCALIBRATION_LINES * LINE_PX)
        for number, task in enumerate(rng.permutation(own["task"].unique()), 1):
            pupil = samples_of[participant, task]
            end = start + int(pupil["time_ms"].max())
            rows += [
                f"MSG\t{start} TRIALID {number}",
                f"START\t{start} \tRIGHT\tSAMPLES\tEVENTS",
                "PUPIL\tDIAMETER",
            ]
            rows += _recording(own[own["task"] == task], pupil, start, rng)
            rows += [
                f"END\t{end} \tSAMPLES\tEVENTS\tRES\t40.00\t40.00",
                f"MSG\t{end} !V TRIAL_VAR snippet {task}",
            ]
            rows.append(f"MSG\t{end} TRIAL_RESULT 0")
            start = end + _PAUSE_MS
        (folder / f"{participant}.asc").write_text("\n".join(rows) + "\n", encoding="utf-8")


def _recording(
    fixations: pd.DataFrame, pupil: pd.DataFrame, start: int, rng: np.random.Generator
) -> Iterator[str]:
    times = np.arange(0, int(pupil["time_ms"].max()), _INTERVAL_MS)
    corners = np.column_stack(
        [fixations["onset_ms"], fixations["onset_ms"] + fixations["duration_ms"]]
    ).ravel()
    x, y = (
        np.interp(times, corners, fixations[axis].repeat(2)) + rng.normal(0, _NOISE_PX, len(times))
        for axis in "xy"
    )
    sizes = 1000 * np.interp(times, pupil["time_ms"], pupil["pupil"])
    for time, across, down, size in zip(
        (start + times).tolist(), x.tolist(), y.tolist(), sizes.tolist(), strict=True
    ):
        yield (
            f"{time}\t{across:7.1f}\t{down:7.1f}\t{size:7.1f}\t..."
            if size > 0
            else f"{time}\t   .\t   .\t    0.0\t..."
        )
    for one in fixations.itertuples():
        onset, size = start + one.onset_ms, np.nan_to_num(np.interp(one.onset_ms, times, sizes))
        span = f"{onset}\t{onset + one.duration_ms}\t{one.duration_ms}"
        yield f"EFIX R   {span}\t{one.x:7.1f}\t{one.y:7.1f}\t{size:7.0f}"


def write_screen(program: Program, path: Path) -> None:
    draw = ImageDraw.Draw(picture := Image.new("L", _SCREEN, "white"))
    code, prose = (loaded_font(font).font_variant(size=18) for font in FONTS[:2])
    for number, line in enumerate(program.text, 1):
        middle = MARGIN_PX + (number - 0.5) * LINE_PX
        draw.text((MARGIN_PX - 2 * CHARACTER_PX, middle), str(number), "grey", code, "rm")
        for column, letter in enumerate(line):
            draw.text((MARGIN_PX + column * CHARACTER_PX, middle), letter, "black", code, "lm")
    draw.multiline_text((1300, MARGIN_PX), _QUESTION, "black", prose, spacing=10)
    picture.save(path, compress_level=1)
