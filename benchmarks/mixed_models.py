"""The comparisons of `describe` beside R's lme4 and lmerTest, on the study of atoms of confusion.

    python benchmarks/mixed_models.py FOLDER

FOLDER has fixations.csv, tasks.csv, trials.csv, areas.csv, published.csv and a folder of screens. Rscript
must be on the PATH, with lmerTest. The models are fitted to the table `trials`, as a user would.
"""

import argparse
import io
import logging
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import gazeload

_FIT = """
suppressMessages(library(lmerTest))
given <- commandArgs(TRUE)
trials <- read.csv(given[1])
model <- suppressWarnings(suppressMessages(lmer(as.formula(given[2]), trials)))
write.csv(coef(summary(model))[, 1:3])
"""
_UNITS = "(1 | participant) + (1 | family) + (1 | task)"
_SLOPES = "(1 + {0} || participant) + (1 + {0} || family)"
_WITHIN = "factor(participant) + (0 + {0} | participant) + (0 + {0} | family)"
# What `describe` is given, the model that answers the same question, and the end of its terms' names.
CASES = {
    "version": ({"by": "version"}, f"version + {_UNITS}", "obfuscated"),
    "version, on these tasks": (
        {"by": "version"},
        "version * C(factor(family), sum) + (1 | participant)",
        "obfuscated",
    ),
    "trend of difficulty": ({"by": "difficulty"}, f"step + task + {_SLOPES.format('step')}", "step"),
    "the same, within readers": ({"by": "difficulty"}, f"step + task + {_WITHIN.format('step')}", "step"),
    "solved, given the version": (
        {"by": "solved", "covariates": ["version"]},
        f"solved + task + {_SLOPES.format('solved')}",
        "solved",
    ),
    "that too, within readers": ({"by": "solved"}, f"solved + task + {_WITHIN.format('solved')}", "solved"),
    "version within each atom": (
        {"by": "version", "within": "atom"},
        f"atom / version + {_UNITS}",
        "obfuscated",
    ),
}
_PUBLISHED = {
    "fixations": "num_of_fixations_in_aoi",
    "dwell_ms": "fixation_duration_in_aoi_secs",
    "entries": "num_of_entries_in_aoi",
    "regressions_within_lines": "num_of_horizontal_regressions_in_aoi",
    "regressions_between_lines": "num_of_vertical_regressions_in_aoi",
}


def by_lmer(trials: pd.DataFrame, formula: str, term: str, scratch: Path) -> np.ndarray:
    """Each matching term's ratio, with the ends of its interval by Satterthwaite's degrees of freedom."""
    trials.to_csv(scratch / "trials.csv", index=False)
    (scratch / "fit.R").write_text(_FIT)
    words = ["Rscript", scratch / "fit.R", scratch / "trials.csv", formula]
    table = pd.read_csv(
        io.BytesIO(subprocess.run(words, capture_output=True, check=True).stdout), index_col=0
    )
    value, error, freedom = table[table.index.str.endswith(term)].to_numpy().T
    reach = stats.t.isf(0.025, freedom) * error
    return np.column_stack([np.exp([value, value - reach, value + reach]).T, freedom])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    logging.getLogger("gazeload").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as name:
        labels, scratch = [folder / f"{sheet}.csv" for sheet in ("tasks", "trials", "areas")], Path(name)
        stimuli = gazeload.Stimuli(code=folder / "screens")
        gazeload.import_study(folder / "fixations.csv", scratch / "study", labels=labels, stimuli=stimuli)
        study = gazeload.read_study(scratch / "study")
        published = pd.read_csv(folder / "published.csv", dtype={"participant": str})
        both = gazeload.describe(study).areas.merge(published)
        for ours, theirs in _PUBLISHED.items():
            print(f"{ours} in the atom, against the authors': r = {both[ours].corr(both[theirs]):.4f}")
        for measure in ("reading_seconds", "dwell_ms_in_atom"):
            print(f"\n{measure}: ratio, 95% interval and degrees of freedom; describe, then lmer")
            for case, (options, model, term) in CASES.items():
                found = gazeload.describe(study, measures=[measure], **options)
                tests, trials = found.differences, found.trials
                ours = tests[["ratio", "ratio_low", "ratio_high", "freedom"]].to_numpy()
                if "these tasks" in case:
                    ours = tests.reindex(
                        columns=["ratio", "these_tasks_low", "these_tasks_high", ""]
                    ).to_numpy()
                trials = trials.assign(y=np.log(trials[measure] + tests["added"][0]))
                theirs = by_lmer(trials.assign(step=trials["difficulty"] / 4), f"y ~ {model}", term, scratch)
                for part, *rows in zip(tests["within"].fillna(""), ours, theirs, strict=True):
                    texts = ("{:.3f} [{:.3f}, {:.3f}] {:5.1f}".format(*row) for row in rows)
                    print(f"{case + ' ' + part:34}", *texts, sep="   ")


if __name__ == "__main__":
    main()
