"""`tune_features` on simulated studies with a pupil response 1.5 s after the fixation, and with none."""

import argparse
import logging
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import gazeload

sys.path.append(str(Path(__file__).parents[1] / "tests" / "helpers"))
from simulated_pupil import pupil_study

# Two standard deviations of the response on each side of its peak.
_TRUE_WINDOW = {"pupil": {"window_start_ms": 1200, "window_end_ms": 1800}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=3)
    parser.add_argument("--seed", type=int, default=100)
    given, rows = parser.parse_args(), []
    logging.getLogger("gazeload").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as store:
        for seed in range(given.seed, given.seed + given.studies):
            planted, none = pupil_study(seed), pupil_study(seed, height=0)
            for name, (study, is_tuned, settings) in {
                "default window": (planted, False, None),
                "true window": (planted, False, _TRUE_WINDOW),
                "tuned": (planted, True, None),
                "tuned, no response": (none, True, None),
            }.items():
                start, search = time.perf_counter(), gazeload.Search(trials=30, tune_features=is_tuned)
                options = {"validation": gazeload.Validation(folds=3, seed=seed), "settings": settings}
                metrics = gazeload.tune(study, "hard", search=search, store=store, **options).metrics
                window = metrics["study"]["features"]["pupil"]
                row = {"case": name, "auc": metrics["auc"], "yes": metrics["baselines"]["chance"]["beaten"]}
                rows.append(row | {"seconds": time.perf_counter() - start})
                print(rows[-1], window["window_start_ms"], window["window_end_ms"], flush=True)
    print(f"\n{pd.DataFrame(rows).groupby('case', sort=False).mean().round(3).to_string()}")


if __name__ == "__main__":
    main()
