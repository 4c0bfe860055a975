"""An experiment's time beside that of its six single commands, on the ICPC study, and whether they agree.

Each side starts with an empty store and an empty cache.
"""

import argparse
import json
import math
from itertools import product

import pandas as pd

from measuring import add_source_option, measure, public_study

TARGETS = ("initial", "revised")
MODELS = ("paper", "lightgbm", "lasso")
FOLDS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_source_option(parser)
    with public_study("icpc2022", parser.parse_args().source) as study:
        together = study.with_name("together")
        apart = study.with_name("apart")
        together.mkdir()
        apart.mkdir()
        options = {"data": study.as_posix(), "target": TARGETS, "model": MODELS, "folds": FOLDS}
        lines = [f"{key} = {json.dumps(value)}\n" for key, value in options.items()]
        (together / "grid.toml").write_text("".join(lines), encoding="utf-8")
        grid = measure("run", "grid.toml", "--out", "out", folder=together)
        print(f"run: {grid.seconds:.1f} s, {grid.cpu_seconds:.1f} CPU s", flush=True)
        cells = pd.read_csv(together / "out/leaderboard.csv").set_index(["target", "model"])

        singles = []
        equal_cells = 0
        for target, model in product(TARGETS, MODELS):
            flags = ["--target", target, "--model", model, "--folds", FOLDS, "--out", "out"]
            cost = measure("tune", study, *flags, folder=apart)
            singles.append(cost)
            metrics = json.loads((apart / "out/metrics.json").read_text(encoding="utf-8"))
            expected = {name: metrics[name] for name in metrics["intervals"]}
            expected["auc_low"] = metrics["intervals"]["auc"][0]
            expected["context_auc"] = metrics["baselines"]["context"]["auc"]
            cell = cells.loc[target, model]
            # Reading a CSV file may change the last digit.
            equal_cells += all(math.isclose(cell[name], expected[name], rel_tol=1e-12) for name in expected)
            print(f"tune {target} {model}: {cost.seconds:.1f} s, {cost.cpu_seconds:.1f} CPU s", flush=True)

    time_ratio = grid.seconds / sum(cost.seconds for cost in singles)
    cpu_ratio = grid.cpu_seconds / sum(cost.cpu_seconds for cost in singles)
    print(f"Ratio: {time_ratio:.2f} of the time, and {cpu_ratio:.2f} of the CPU time.")
    print(f"Equal scores in {equal_cells} of {len(singles)} cells.")


if __name__ == "__main__":
    main()
