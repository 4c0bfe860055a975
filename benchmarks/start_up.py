"""Time and memory of `gazeload --help` and `gazeload demo`, as whole commands."""

import tempfile
from pathlib import Path

from measuring import measure


def main() -> None:
    for word, runs in (("--help", 11), ("demo", 3)):
        costs = []
        for _ in range(runs):
            with tempfile.TemporaryDirectory() as folder:
                costs.append(measure(word, folder=Path(folder)))
        seconds, memory = sorted(cost.seconds for cost in costs), max(cost.gigabytes for cost in costs)
        print(f"gazeload {word}: median {seconds[runs // 2]:.2f} s of {runs} runs, at most {memory:.2f} GB")


if __name__ == "__main__":
    main()
