"""Time `gazeload import` on a simulated hour of 1000 Hz EyeLink ASC."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from measuring import measure

_TRIALS, _TRIAL_MS, _FIXATION_MS = 60, 60_000, 250


def write_hour(path: Path, eyes: list[str]) -> None:
    rng, tracked = np.random.default_rng(0), "\t".join(eyes)
    with path.open("w") as file:
        file.write("** CONVERTED FROM simulated data\n** DATE: Thu Jan  1 10:00:00 2026\n")
        file.write("MSG\t900 DISPLAY_COORDS 0 0 1919 1079\n")
        for trial in range(_TRIALS):
            start = 1_000_000 + trial * (_TRIAL_MS + 1000)
            file.write(
                f"MSG\t{start} TRIALID {trial}\nMSG\t{start} RECCFG CR 1000 2 1 "
                f"{''.join(eye[0] for eye in eyes)}\n"
            )
            file.write(f"START\t{start} \t{tracked}\tSAMPLES\tEVENTS\nPUPIL\tAREA\n")
            file.write(f"SAMPLES\tGAZE\t{tracked}\tRATE\t1000.00\tTRACKING\tCR\tFILTER\t2\n")
            for onset in range(start, start + _TRIAL_MS, _FIXATION_MS):
                file.writelines(_fixation(onset, eyes, rng))
            end = start + _TRIAL_MS
            file.write(f"END\t{end} \tSAMPLES\tEVENTS\tRES\t40.0\t40.0\nMSG\t{end} TRIAL_RESULT 0\n")


def _fixation(onset: int, eyes: list[str], rng: np.random.Generator) -> list[str]:
    centre = [rng.uniform(100, 1800), rng.uniform(100, 1000), rng.uniform(800, 1200)]
    cells = [
        f"\t{x:7.1f}\t{y:7.1f}\t{size:7.1f}"
        for x, y, size in rng.normal(centre, 0.5, (_FIXATION_MS, 3)).tolist()
    ]
    if rng.random() < 0.05:
        cells[-100:] = ["\t   .\t   .\t    0.0"] * 100
    flags, end = "." * (1 + 2 * len(eyes)), onset + _FIXATION_MS - 1
    return [
        *(f"SFIX {eye[0]}   {onset}\n" for eye in eyes),
        *(f"{onset + step}{cell * len(eyes)}\t{flags}\n" for step, cell in enumerate(cells)),
        *(f"EFIX {eye[0]}   {onset}\t{end}\t{_FIXATION_MS}{cells[0][:-2]}\n" for eye in eyes),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--keep", type=Path, help="a folder to leave the files in, to time other readers on them"
    )
    kept = parser.parse_args().keep
    with tempfile.TemporaryDirectory() as scratch:
        for name, eyes in {"one eye": ["RIGHT"], "both eyes": ["LEFT", "RIGHT"]}.items():
            path = (kept or Path(scratch)).resolve() / f"{name.replace(' ', '_')}.asc"
            write_hour(path, eyes)
            for method in ("vendor", "ivt"):
                cost = measure(
                    "import", path, "--out", f"{name} {method}", "--detect", method, folder=Path(scratch)
                )
                size = path.stat().st_size / 1e6
                print(f"{name}, {size:.0f} MB, {method}: {cost.seconds:.1f} s, {cost.gigabytes:.2f} GB")


if __name__ == "__main__":
    main()
