"""How often `evidence` says "yes" to simulated labels on real features, with and without an effect of gaze.

python benchmarks/planted_evidence.py DATA [--studies 200] [--seed 0] [--nulls]

DATA has the folders icpc2022 and fse2024, which are copies of the authors' repositories, and emip and atoms,
which have fixations.csv and a folder of screens. That of atoms also has tasks.csv, with the families.
"""

import argparse
import logging
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binomtest

import gazeload
from gazeload import Columns, Search, Target
from gazeload.analysis.evidence import question_of
from gazeload.tables.labelled_rows import load_rows
from gazeload_base.wording import SIGNIFICANCE_LEVEL
from gazeload_pipelines.execution.parallel import Runner
from gazeload_pipelines.independence.design import Design, design_of
from gazeload_pipelines.independence.sign_flips import FlipTest, detectable_effect
from planted_labels import EFFECTS, LABEL_KINDS, NULLS, Host, Planted, usual

DETECTABLE = "the detectable effect"
# Measuring the power takes a second, so each measured size is planted in this many studies.
_REPLANTED = 10


def real_hosts(data: Path, names: list[str]) -> dict[str, Host]:
    def features(name: str, level: str, screen: tuple[int, int] | None = None) -> pd.DataFrame:
        with tempfile.TemporaryDirectory() as scratch:
            if screen:
                gazeload.import_study(
                    data / name / "fixations.csv",
                    scratch,
                    labels=list((data / name).glob("tasks.csv")),
                    stimuli=gazeload.Stimuli(code=data / name / "screens"),
                    reading=gazeload.Reading(screen=screen),
                )
            else:
                gazeload.get_dataset(name, scratch, source=data / name)
            table = gazeload.extract_features(scratch, level)
        return table.filter(regex="__|^(participant|task|family|fragment)$").copy()

    makers = {
        "fse": lambda: Host(features("fse2024", "trial")),
        "icpc": lambda: Host(features("icpc2022", "fragment"), 2, 1, 0.5, -2),
        "emip": lambda: Host(features("emip", "participant", (1920, 1080)), 0.7, 0, 0),
        "atoms": lambda: Host(features("atoms", "trial", (1366, 768))),
    }
    return {name: makers[name]() for name in names}


class Tester:
    """The product's test. Studies that share their table share its design, which saves most of the time."""

    def __init__(self, kind: str) -> None:
        self.kind, self._table = kind, None

    def test(self, study: Planted, labels: np.ndarray) -> FlipTest:
        if study.table is not self._table or study.unit is not None:
            table, target = study.table.assign(planted=labels), Target("planted", kind=self.kind)
            rows = load_rows(table, target, None, Columns(), Search(), None, covariates=study.covariates)
            self._table, self._design = study.table, design_of(question_of(rows))
            return FlipTest(self._design)
        return FlipTest(replace(self._design, labels=labels))

    def outcome(self, study: Planted, latent: np.ndarray, rng: np.random.Generator) -> dict[str, bool]:
        labels = study.labels(self.kind, latent)
        if not np.ptp(labels) or not (test := self.test(study, labels)).can_test:
            return {"yes": False, "group": False}
        p_values = test.p_values(test.design.labels, test.signs(rng), _groups(test.design)[:, test.kept])
        return {"yes": p_values[0] <= SIGNIFICANCE_LEVEL, "group": p_values[1:].min() <= SIGNIFICANCE_LEVEL}


def _groups(design: Design) -> np.ndarray:
    """Flag the columns of each group. Nearly all sums belong to `time`, which has no p."""
    groups = np.array([name.partition("__")[0] for name in design.sources])
    are_totals = np.char.endswith(design.sources, "__sum")
    return (groups == np.unique(groups)[:, None]) & ~are_totals


def outcomes(name: str, host: Host, kind: str, cause: str, studies: int, seed: int) -> pd.DataFrame:
    logging.getLogger("gazeload").setLevel(logging.ERROR)
    rng, tester, found = np.random.default_rng([seed, *f"{name} {kind} {cause}".encode()]), Tester(kind), []
    for number in range(studies):
        study = (usual if cause == DETECTABLE else EFFECTS.get(cause) or NULLS[cause][1])(host, rng)
        latent, size = study.latent(rng), np.nan
        if cause == DETECTABLE:
            if number % _REPLANTED == 0:
                measured = detectable_effect(tester.test(study, study.labels(kind, latent)), rng)
            size, feature = measured, rng.permutation(host.beyond_readers.T)[0]
            # A rating follows its latent number imperfectly, and the size is in the rating's own deviations.
            unit = latent.std() / np.corrcoef(latent, study.labels(kind, latent))[0, 1]
            latent = latent + size * (1 if kind == "binary" else unit) * feature
        found.append(tester.outcome(study, latent, rng) | {"size": size})
    cell = pd.DataFrame(found)
    print(f"{name}, {kind}, {cause}: {cell['yes'].sum()} yes of {studies}", flush=True)
    return cell.assign(table=name, label=kind, cause=cause)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tables", nargs="+", default=["fse", "icpc", "emip", "atoms"])
    parser.add_argument("--labels", nargs="+", choices=LABEL_KINDS, default=LABEL_KINDS)
    parser.add_argument("--causes", nargs="+", default=[*NULLS, *EFFECTS, DETECTABLE])
    parser.add_argument("--nulls", action="store_true", help="only the causes that leave gaze out")
    parser.add_argument("--studies", type=int, default=200, help="for each table, kind of label and cause")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    given = parser.parse_args()
    logging.getLogger("gazeload").setLevel(logging.ERROR)
    jobs = [
        partial(outcomes, name, host, kind, cause, given.studies, given.seed)
        for name, host in real_hosts(given.data, given.tables).items()
        for kind in given.labels
        for cause in (NULLS if given.nulls else given.causes)
        if cause not in NULLS or NULLS[cause][0] in host.table
    ]
    found = pd.concat(Runner(given.jobs).run("Planted studies", jobs))
    for outcome, title in {"yes": '"Yes"', "group": "Any group flagged"}.items():
        by_cell = 100 * found.pivot_table(outcome, "cause", ["table", "label"], sort=False)
        print(f"\n{title} in % of {given.studies} studies:\n{by_cell.round(1).to_string(na_rep='')}")
    by_cause = found.groupby("cause", sort=False)[["yes", "group"]].mean()
    print(f'\n"Yes" and any group flagged in %, over all tables and labels:\n{(100 * by_cause).round(1)}')
    nulls = found[found["cause"].isin(NULLS)]
    print(
        f"\nAll {len(nulls):,} null studies:\n{(100 * nulls[['yes', 'group']].mean()).round(2).to_string()}"
    )
    if len(nulls):
        low, high = binomtest(int(nulls["yes"].sum()), len(nulls)).proportion_ci()
        print(f'{nulls["yes"].sum():,} say "yes"; the exact 95% interval is {low:.2%} to {high:.2%}.')
    if found["size"].notna().any():
        print(f"\nThe detectable effect:\n{found.pivot_table('size', 'table', 'label').round(2)}")


if __name__ == "__main__":
    main()
