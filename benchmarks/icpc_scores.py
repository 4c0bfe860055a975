"""The default `gazeload tune` on the ICPC 2022 fragments with revised labels: scores, time and memory.

Options that this script does not know, such as `--jobs 1`, go to `tune`.
"""

from dataclasses import asdict

import pandas as pd

from measuring import Cost, icpc_parser, public_study, tune

SETTINGS = {
    "participant": [],
    "task": ["--scheme", "task"],
    "history": ["--history"],
    "participant-task": ["--scheme", "participant-task"],
}


def figures(metrics: dict, cost: Cost) -> dict:
    scores = ("balanced_f1", "f1", "precision", "auc", "average_precision", "beats_baselines")
    baselines = {
        f"{name}_{score}": baseline[score]
        for name, baseline in metrics["baselines"].items()
        for score in ("average_precision", "balanced_f1")
    }
    return {name: metrics[name] for name in scores} | asdict(cost) | baselines


def main() -> None:
    parser = icpc_parser(__doc__)
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    parser.add_argument("--first-seed", type=int, default=0)
    (arguments, options), rows = parser.parse_known_args(), []
    with public_study("icpc2022", arguments.source) as study:
        for setting in arguments.settings:
            for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
                metrics, cost, _ = tune(
                    study, "--target", "revised", "--seed", seed, *SETTINGS[setting], *options
                )
                row = {"setting": setting, **figures(metrics, cost)}
                print(f"seed {seed}: {pd.Series(row).to_json(double_precision=4)}", flush=True)
                print(metrics["verdict"], flush=True)
                rows.append(row)
    print("\nMeans over the seeds:")
    print(pd.DataFrame(rows).groupby("setting", sort=False).mean().round(4).T.to_string())


if __name__ == "__main__":
    main()
