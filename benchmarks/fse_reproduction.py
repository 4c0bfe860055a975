"""`gazeload reproduce fse2024`, with its time and memory. Options go to the command."""

import sys
import tempfile
from pathlib import Path

import pandas as pd

from measuring import measure


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        options = [Path(word).resolve() if Path(word).is_dir() else word for word in sys.argv[1:]]
        cost = measure("reproduce", "fse2024", *options, "--out", scratch, folder=Path(scratch))
        print(pd.read_csv(Path(scratch, "scores.csv")).round(3).to_string(index=False, na_rep=""))
    print(f"\n{cost.seconds / 60:.1f} minutes, {cost.cpu_seconds / 60:.1f} of CPU, {cost.gigabytes:.2f} GB")


if __name__ == "__main__":
    main()
