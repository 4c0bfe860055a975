"""How often `describe --by` flags something on simulated studies, without and with a true effect.

Each design draws 16 skewed, correlated times with effects of readers, of tasks, and of the group on each task
or reader. With `--lmer`, single tests are set beside those of R's lmerTest on the same data. With `--trend`,
the power of a trend is set beside that of the omnibus test. With `--whole`, `describe` runs on simulated
recordings whose groups are drawn by lot.
"""

import argparse
import io
import logging
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

import gazeload
from gazeload.analysis.describe.answers import question_rows
from gazeload.analysis.describe.factors import design_of
from gazeload.analysis.describe.group_tests import group_differences
from gazeload.analysis.describe.measures import ComparedMeasure

_MEASURES, _SLOPES = 16, 0.3
_DEFAULTS = {"by": ["a"], "covariates": [], "interaction": False, "within": None, "order": (), "nominal": ()}
_LMER = """
suppressMessages(library(lmerTest))
given <- commandArgs(TRUE)
options(contrasts = c("contr.sum", "contr.poly"))
table <- read.csv(given[1])
for (trials in split(table, table$study)) {
  model <- suppressWarnings(suppressMessages(lmer(as.formula(given[2]), trials)))
  cat(suppressWarnings(anova(model))[1, "Pr(>F)"], "\\n")
}
"""


@dataclass(frozen=True)
class Simulated:
    """`factors` has, for each column, the unit that decides it and the shares of its groups.

    The effect lies in the column `a`, or with an interaction in `a` times `b`, while both have their own.
    The first group's participants differ `spread` times as much as the others. `lmer` is the maximal model.
    """

    participants: int
    tasks: int
    factors: dict[str, tuple[str, tuple[float, ...]]]
    options: dict = field(default_factory=dict)
    kept: float = 0.85
    spread: float = 1
    lmer: str = ""


EVEN, UNEVEN, THREE, FIVE = (1, 1), (1, 3), (1, 2, 3), (3, 2, 2, 1, 1)
NAMES = {"nominal": ["a"]}
CROSSED = {"by": ["a", "b"], "interaction": True}
OF_READERS = "factor(a) + (1 | participant) + (1 + factor(a) | task)"
OF_TRIALS = "factor(a) + (1 + factor(a) | participant) + (1 + factor(a) | task)"
OF_TASKS = "{0} + (1 + {0} | participant) + (1 | task)"
DESIGNS = {
    "counterbalanced in lists": Simulated(24, 8, {"a": ("list", EVEN)}, kept=1, lmer=OF_TRIALS),
    "the same with 4 tasks": Simulated(24, 4, {"a": ("list", EVEN)}, kept=1, lmer=OF_TRIALS),
    "two groups of readers": Simulated(24, 8, {"a": ("participant", EVEN)}, kept=1, lmer=OF_READERS),
    "few readers and tasks": Simulated(10, 3, {"a": ("participant", EVEN)}, kept=1),
    "6 readers against 34": Simulated(40, 6, {"a": ("participant", (6, 34))}, kept=0.7),
    "the 6 differ twice as much": Simulated(
        40, 6, {"a": ("participant", (6, 34))}, kept=0.7, spread=2, lmer=OF_READERS
    ),
    "two groups of tasks": Simulated(20, 12, {"a": ("task", (1, 2))}, lmer=OF_TASKS.format("factor(a)")),
    "variants of a family": Simulated(20, 12, {"a": ("variant", EVEN)}),
    "drawn for each trial": Simulated(20, 8, {"a": ("trial", UNEVEN)}),
    "omnibus, of readers": Simulated(30, 6, {"a": ("participant", THREE)}, NAMES),
    "omnibus, of tasks": Simulated(20, 18, {"a": ("task", THREE)}, NAMES, lmer=OF_TASKS.format("factor(a)")),
    "omnibus, of trials": Simulated(20, 10, {"a": ("trial", FIVE)}, NAMES),
    "trend, of readers": Simulated(27, 6, {"a": ("participant", FIVE)}),
    "trend, of tasks": Simulated(20, 18, {"a": ("task", FIVE)}, lmer=OF_TASKS.format("a")),
    "two factors": Simulated(
        32, 12, {"a": ("participant", UNEVEN), "b": ("task", (1, 2))}, {"by": ["a", "b"]}
    ),
    "a confounding covariate": Simulated(32, 6, {"a": ("participant", UNEVEN)}, {"covariates": ["age"]}),
    "interaction, readers by tasks": Simulated(
        32, 12, {"a": ("participant", UNEVEN), "b": ("task", (1, 2))}, CROSSED
    ),
    "interaction, of readers": Simulated(
        48, 6, {"a": ("participant", (1, 2)), "b": ("participant", EVEN)}, CROSSED
    ),
    "interaction, 3 by 2": Simulated(
        30, 8, {"a": ("participant", THREE), "b": ("trial", UNEVEN)}, CROSSED | NAMES
    ),
    "within groups of readers": Simulated(
        30, 8, {"a": ("trial", UNEVEN), "b": ("participant", THREE)}, {"within": "b"}
    ),
    "within kinds of variant": Simulated(
        32, 24, {"a": ("variant", EVEN), "b": ("kind", (1,) * 6)}, {"within": "b"}, 0.5
    ),
}


def drawn_groups(units: pd.DataFrame, decides: str, shares: tuple, rng: np.random.Generator) -> np.ndarray:
    if decides == "variant":
        return units["task"].to_numpy() % 2
    if decides == "list":
        return (units["participant"] + units["task"]).to_numpy() % len(shares)
    codes = np.arange(len(units)) if decides == "trial" else pd.factorize(units[decides])[0]
    places = (rng.permutation(codes.max() + 1)[codes] + 0.5) / (codes.max() + 1)
    return np.searchsorted(np.cumsum(shares) / sum(shares), places)


def draw_study(
    study: Simulated, effect: float, slopes: float, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Draw the trials and the logarithms of their times. The effect lies in the first measure."""
    table = pd.MultiIndex.from_product([range(study.participants), range(study.tasks)]).to_frame(
        False, ["participant", "task"]
    )
    table["family"] = table["kind"] = table["task"] // (1 + (study.factors["a"][0] == "variant"))
    table = table.assign(**{name: drawn_groups(table, *how, rng) for name, how in study.factors.items()})
    options = _DEFAULTS | study.options

    def draw(*keys: str) -> np.ndarray:
        codes = table.groupby(list(keys)).ngroup()
        count = codes.max() + 1
        return (0.8 * rng.normal(size=(count, _MEASURES)) + 0.6 * rng.normal(size=(count, 1)))[codes]

    spreads = np.where(table[["a"]] == 0, study.spread, 1)
    values = 0.6 * spreads * draw("participant") + 0.6 * draw("family") + 0.5 * draw("participant", "task")
    values += slopes * (draw("participant", *study.factors) + draw("family", *study.factors))
    table["age"] = table["a"] + draw("participant")[:, 0]
    planted = table["a"] / table["a"].max()
    for name in [*options["covariates"], *options["by"][1:], *["a"] * options["interaction"]]:
        values += 0.7 * table[[name]].to_numpy()
    values[:, 0] += effect * planted * (table["b"] if options["interaction"] else 1)
    table = table[rng.random(len(table)) < study.kept]
    # With a floor they stay skewed after the logarithm. It would bend two effects into an interaction.
    times = pd.DataFrame(np.exp(0.5 * values) + 0.3 * (not options["interaction"])).loc[table.index]
    return table, np.log(times)


def tests_of(study: Simulated, table: pd.DataFrame, logarithms: pd.DataFrame, **changes) -> pd.DataFrame:
    """Return the rows of `differences` that are about the effect."""
    options = _DEFAULTS | study.options | changes
    units = table[["participant", "task", "family"]]
    design = design_of(units, lambda name, _: table[name].astype(float), **options)
    measures = [
        ComparedMeasure(f"m{number}", f"m{number}", "ratio", values) for number, values in logarithms.items()
    ]
    found = group_differences(measures, design)
    return found[found["factor"] == ("a by b" if options["interaction"] else "a")]


def is_found(tests: pd.DataFrame) -> bool:
    return tests.loc[tests["measure"] == "m0", "differs"].any()


def error_rates(study: Simulated, studies: int, rng: np.random.Generator) -> str:
    def simulate(effect: float, slopes: float) -> list[pd.DataFrame]:
        return [tests_of(study, *draw_study(study, effect, slopes, rng)) for _ in range(studies)]

    null, on_average, planted = simulate(0, 0), simulate(0, _SLOPES), simulate(1.5, 0)
    single = pd.concat(map(question_rows, on_average))["p"]
    return (
        f"null {np.mean([tests['differs'].any() for tests in null]):.3f}, "
        f"on average {np.mean([tests['differs'].any() for tests in on_average]):.3f} "
        f"(single tests at 5% {np.mean(single < 0.05):.3f}, at 1% {np.mean(single < 0.01):.3f}), "
        f"1.5 SD {np.mean(list(map(is_found, planted))):.3f}"
    )


def beside_lmer(study: Simulated, effect: float, studies: int, rng: np.random.Generator) -> str:
    """Test one measure of each study, which has random slopes, in both ways."""
    tables, ours = [], []
    for number in range(studies):
        table, logarithms = draw_study(study, effect, _SLOPES, rng)
        ours.append(tests_of(study, table, logarithms[[0]])["p"].iloc[0])
        tables.append(table.assign(y=logarithms[0], study=number))
    with tempfile.TemporaryDirectory() as scratch:
        script, data = Path(scratch, "fit.R"), Path(scratch, "trials.csv")
        script.write_text(_LMER)
        pd.concat(tables).to_csv(data, index=False)
        printed = subprocess.run(
            ["Rscript", script, data, f"y ~ {study.lmer}"], capture_output=True, check=True
        )
    theirs = np.loadtxt(io.BytesIO(printed.stdout))
    return ", ".join(
        f"at {level:.0%} {np.mean(np.array(ours) < level):.3f} (lmerTest {np.mean(theirs < level):.3f})"
        for level in (0.05, 0.01)
    )


def trend_power(study: Simulated, studies: int, rng: np.random.Generator) -> str:
    found = []
    for _ in range(studies):
        drawn = draw_study(study, 1.5, 0, rng)
        found.append((is_found(tests_of(study, *drawn)), is_found(tests_of(study, *drawn, **NAMES))))
    return "1.5 SD from end to end: trend {:.3f}, omnibus {:.3f}".format(*np.mean(found, axis=0))


def whole_study(seed: int) -> dict[str, bool]:
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as scratch:
        folder = gazeload.simulate(Path(scratch, "study"), participants=12, tasks=6, seed=seed)
        trials, designs = pd.read_csv(folder / "trials.csv"), ("participant", "task", "trial")
        drawn = {f"by_{unit}": drawn_groups(trials, unit, EVEN, rng) for unit in designs}
        trials.assign(**drawn).to_csv(folder / "trials.csv", index=False)
        study = gazeload.read_study(folder)
        return {by: gazeload.describe(study, by=by).differences["differs"].any() for by in drawn}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--designs", default="", help="a part of their names")
    parser.add_argument("--lmer", type=float, metavar="EFFECT", help="the true effect, which may be 0")
    parser.add_argument("--trend", action="store_true")
    parser.add_argument("--whole", action="store_true")
    given = parser.parse_args()
    logging.getLogger("gazeload").setLevel(logging.ERROR)
    if given.whole:
        print(pd.DataFrame(map(whole_study, range(given.seed, given.seed + given.studies))).sum().to_string())
        return
    for number, (name, study) in enumerate(DESIGNS.items()):
        rng = np.random.default_rng([given.seed, number])
        if given.designs not in name:
            continue
        if given.lmer is not None:
            result = study.lmer and beside_lmer(study, given.lmer, given.studies, rng)
        elif given.trend:
            result = "trend" in name and trend_power(study, given.studies, rng)
        else:
            result = error_rates(study, given.studies, rng)
        if result:
            print(f"{name:30} {result}", flush=True)


if __name__ == "__main__":
    main()
