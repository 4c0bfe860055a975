"""How often the default `gazeload tune` claims a result on simulated studies that hold none."""

import argparse
import logging
import tempfile
from pathlib import Path

import pandas as pd

import gazeload


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=20)
    parser.add_argument("--participants", type=int, default=8)
    parser.add_argument("--tasks", type=int, default=4)
    arguments, rows = parser.parse_args(), []
    logging.getLogger("gazeload").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        for seed in range(arguments.studies):
            study = gazeload.simulate(
                Path(scratch, str(seed)),
                participants=arguments.participants,
                tasks=arguments.tasks,
                seed=seed,
                signal="none",
            )
            metrics = gazeload.tune(study, "demanding", store=Path(scratch, "store")).metrics
            rows.append({name: metrics[name] for name in ("auc", "beats_baselines")})
            print(f"simulated study {seed}: AUC {metrics['auc']:.3f}. {metrics['verdict']}", flush=True)
    table = pd.DataFrame(rows)
    print(f"\n{table['beats_baselines'].sum()} of {len(table)} simulated studies claim beats_baselines.")
    print(f"AUC: mean {table['auc'].mean():.3f}, standard deviation {table['auc'].std():.3f}.")


if __name__ == "__main__":
    main()
