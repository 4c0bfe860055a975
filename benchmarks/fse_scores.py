"""`gazeload tune` on the FSE 2024 study under its paper's protocol: scores, time and memory.

Options that this script does not know, such as `--model sequence`, go to `tune`.
"""

import argparse
from dataclasses import asdict

import pandas as pd

from measuring import add_source_option, public_study, tune

_PARTICIPANTS, _SNIPPETS = ["--folds", 4], ["--scheme", "task", "--folds", 7]
SETTINGS = {
    "comprehension-participant": ["--target", "comprehension", *_PARTICIPANTS],
    "comprehension-history": ["--target", "comprehension", *_PARTICIPANTS, "--history"],
    "comprehension-snippet": ["--target", "comprehension", *_SNIPPETS],
    "difficulty-participant": ["--target", "difficulty", *_PARTICIPANTS],
    "difficulty-snippet": ["--target", "difficulty", *_SNIPPETS],
    "rating-participant": ["--target", "rating", *_PARTICIPANTS],
    "rating-snippet": ["--target", "rating", *_SNIPPETS],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add_source_option(parser)
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    parser.add_argument("--repeats", type=int, default=5, help="groupings to average over")
    (arguments, options), rows = parser.parse_known_args(), {}
    with public_study("fse2024", arguments.source) as study:
        for setting in arguments.settings:
            metrics, cost, _ = tune(study, *SETTINGS[setting], "--repeats", arguments.repeats, *options)
            main_score = "mean_fold_auc" if "auc" in metrics else "spearman"
            row = {
                name: metrics[name]
                for name in (main_score, "auc", "mae", "beats_baselines")
                if name in metrics
            }
            row |= {name: baseline[main_score] for name, baseline in metrics["baselines"].items()}
            row |= asdict(cost)
            print(
                f"{setting}: {pd.Series(row).to_json(double_precision=4)}\n{metrics['verdict']}", flush=True
            )
            rows[setting] = row
    print(f"\n{pd.DataFrame(rows).astype(float).round(3).to_string()}")


if __name__ == "__main__":
    main()
