"""`gazeload features` on copies of the ICPC 2022 sample trial, beside a bare `pandas.read_csv`."""

import argparse
import logging
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import gazeload
from gazeload.study.code import full_recording
from gazeload_features.core.extraction import extract
from measuring import Cost, add_source_option, measure, measure_program, public_study

_TASKS = 9
_READ = "import sys, pandas; [pandas.read_csv(path) for path in sys.argv[1:]]"


def copies(sample: Path, count: int) -> Path:
    """A study in which every trial is the sample, under ids of its own."""
    folder = sample.parent / f"copies-{count}"
    folder.mkdir()
    shutil.copy(sample / "study.toml", folder)
    tasks = [f"T{number}" for number in range(_TASKS)]
    trials = [f"P{number // _TASKS:03},{tasks[number % _TASKS]}," for number in range(count)]
    for path in sample.glob("*.csv"):
        header, _, rows = path.read_text(encoding="utf-8").partition("\n")
        old, ids = (
            ("P01,C_5,", trials) if "participant" in header else ("C_5,", [f"{task}," for task in tasks])
        )
        with (folder / path.name).open("w", encoding="utf-8") as file:
            print(header, file=file)
            file.writelines(rows.replace(old, new) for new in ids)
    return folder


def middle(costs: list[Cost]) -> Cost:
    return sorted(costs, key=lambda cost: cost.seconds)[len(costs) // 2]


def whole_process(study: Path, runs: int) -> Cost:
    reading, uncached, cached = [], [], []
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as scratch:
            reading.append(measure_program(sys.executable, "-c", _READ, *study.glob("*.csv"), folder=study))
            for costs in (uncached, cached):
                costs.append(measure("features", study, "--out", "lines.csv", folder=Path(scratch)))
    for name, costs in (("pandas.read_csv", reading), ("features", uncached), ("features, cached", cached)):
        cost, ratio = middle(costs), middle(costs).seconds / middle(reading).seconds
        print(f"{study.name}, {name}: {cost.seconds:.2f} s ({ratio:.2f} times), {cost.gigabytes:.2f} GB")
    return middle(uncached)


def computation_ms(study: Path, trials: int) -> float:
    read, times = gazeload.read_study(study), []
    for _ in range(5):
        start = time.perf_counter()
        extract(full_recording(read, "line"), "line", read.config.feature_settings())
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times) / trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_source_option(parser)
    parser.add_argument("--copies", type=int, default=144)
    arguments = parser.parse_args()
    logging.getLogger("gazeload").setLevel(logging.ERROR)
    with public_study("icpc2022", arguments.source) as study:
        small = copies(study / "sample", arguments.copies)
        cost = whole_process(small, 5)
        print(
            f"The computation alone, in one process: {computation_ms(small, arguments.copies):.1f} ms a trial"
        )
        large = whole_process(copies(study / "sample", 10 * arguments.copies), 1)
        print(f"Ten times the study takes {large.seconds / cost.seconds:.1f} times as long.")


if __name__ == "__main__":
    main()
