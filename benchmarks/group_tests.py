"""How often `describe --by` flags something on simulated studies, without and with a true effect.

Each design draws 16 skewed, correlated times with effects of readers, of tasks, and of the group on each task
or reader. With `--trend`, the power of a trend is set beside that of the omnibus test and of all pairs. With
`--whole`, `describe` runs on simulated recordings whose groups are drawn by lot.
"""

import argparse
import logging
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

import gazeload
from gazeload.describing.factors import design_of
from gazeload.describing.group_comparison import group_differences
from gazeload.describing.measures import Compared

_MEASURES = 16


@dataclass(frozen=True)
class Simulated:
    """`factors` has, for each column, the unit that decides it and the shares of its groups.

    The effect lies in the column `a`, or with an interaction in `a` times `b`, while both have their own.
    """

    participants: int
    tasks: int
    factors: dict[str, tuple[str, tuple[float, ...]]]
    options: dict = field(default_factory=dict)
    kept: float = 0.85


EVEN, UNEVEN, THREE, FIVE = (1, 1), (1, 3), (1, 2, 3), (3, 2, 2, 1, 1)
NAMES = {"nominal": ["a"]}
CROSSED = {"by": ["a", "b"], "interaction": True}
DESIGNS = {
    "two groups of readers": Simulated(24, 8, {"a": ("participant", EVEN)}, kept=1),
    "few readers and tasks": Simulated(10, 3, {"a": ("participant", EVEN)}, kept=1),
    "6 readers against 34": Simulated(40, 6, {"a": ("participant", (6, 34))}, kept=0.7),
    "two groups of tasks": Simulated(20, 12, {"a": ("task", (1, 2))}),
    "variants of a family": Simulated(20, 12, {"a": ("variant", EVEN)}),
    "counterbalanced": Simulated(20, 8, {"a": ("trial", UNEVEN)}),
    "omnibus, of readers": Simulated(30, 6, {"a": ("participant", THREE)}, NAMES),
    "omnibus, of tasks": Simulated(20, 18, {"a": ("task", THREE)}, NAMES),
    "omnibus, of trials": Simulated(20, 10, {"a": ("trial", FIVE)}, NAMES),
    "trend, of readers": Simulated(27, 6, {"a": ("participant", FIVE)}),
    "trend, of tasks": Simulated(20, 18, {"a": ("task", FIVE)}),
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
    codes = np.arange(len(units)) if decides == "trial" else pd.factorize(units[decides])[0]
    places = (rng.permutation(codes.max() + 1)[codes] + 0.5) / (codes.max() + 1)
    return np.searchsorted(np.cumsum(shares) / sum(shares), places)


def tests_of(
    study: Simulated, effect: float, slopes: float, rng: np.random.Generator, **options
) -> pd.DataFrame:
    """The rows of `differences` that are about the effect. It lies in the first measure."""
    table = pd.MultiIndex.from_product([range(study.participants), range(study.tasks)]).to_frame(
        False, ["participant", "task"]
    )
    table["family"] = table["kind"] = table["task"] // (1 + (study.factors["a"][0] == "variant"))
    table = table.assign(**{name: drawn_groups(table, *how, rng) for name, how in study.factors.items()})
    options = {"by": ["a"], "covariates": [], "interaction": False, "within": None} | study.options | options

    def draw(*keys: str) -> np.ndarray:
        codes = table.groupby(list(keys)).ngroup()
        count = codes.max() + 1
        return (0.8 * rng.normal(size=(count, _MEASURES)) + 0.6 * rng.normal(size=(count, 1)))[codes]

    values = 0.6 * draw("participant") + 0.6 * draw("family") + 0.5 * draw("participant", "task")
    values += slopes * (draw("participant", *study.factors) + draw("family", *study.factors))
    table["age"] = table["a"] + draw("participant")[:, 0]
    planted = table["a"] / table["a"].max()
    for name in [*options["covariates"], *options["by"][1:], *["a"] * options["interaction"]]:
        values += 0.7 * table[[name]].to_numpy()
    values[:, 0] += effect * planted * (table["b"] if options["interaction"] else 1)
    table = table[rng.random(len(table)) < study.kept]
    # With a floor they stay skewed after the logarithm. It would bend two effects into an interaction.
    times = pd.DataFrame(np.exp(0.5 * values) + 0.3 * (not options["interaction"])).loc[table.index]
    design = design_of(
        table[["participant", "task", "family"]],
        lambda name, _: table[name].astype(float),
        **{"order": (), "nominal": ()} | options,
    )
    found = group_differences([Compared(f"m{at}", f"m{at}", "ms", own) for at, own in times.items()], design)
    return found[found["factor"] == ("a by b" if options["interaction"] else "a")]


def is_found(tests: pd.DataFrame) -> bool:
    return tests.loc[tests["measure"] == "m0", "differs"].any()


def trend_power(studies: int, rng: np.random.Generator) -> None:
    for name in ("trend, of readers", "trend, of tasks"):
        for effect in (1.5, 2.5):
            found = []
            for seed in rng.integers(2**32, size=studies):
                trend, groups = (
                    tests_of(DESIGNS[name], effect, 0, np.random.default_rng(seed), **one)
                    for one in ({}, NAMES)
                )
                pairs = groups[groups["test"] == "pair"].dropna(subset="p").sort_values("p")
                by_holm = (pairs["p"] * np.arange(len(pairs), 0, -1)).cummax() < 0.05
                found.append((is_found(trend), is_found(groups), is_found(pairs.assign(differs=by_holm))))
            shares = "trend {:.3f}, omnibus {:.3f}, pairs {:.3f}".format(*np.mean(found, axis=0))
            print(f"{name}, {effect} SD from end to end: {shares}", flush=True)


def whole_study(seed: int) -> dict[str, bool]:
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as scratch:
        folder = gazeload.simulate(Path(scratch, "study"), participants=12, tasks=6, seed=seed)
        trials, designs = pd.read_csv(folder / "trials.csv"), ("participant", "task", "trial")
        drawn = {f"by_{one}": drawn_groups(trials, one, EVEN, rng) for one in designs}
        trials.assign(**drawn).to_csv(folder / "trials.csv", index=False)
        study = gazeload.read_study(folder)
        return {by: gazeload.describe(study, by=by).differences["differs"].any() for by in drawn}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--designs", default="", help="a part of their names")
    parser.add_argument("--trend", action="store_true")
    parser.add_argument("--whole", action="store_true")
    given = parser.parse_args()
    logging.getLogger("gazeload").setLevel(logging.ERROR)
    rng = np.random.default_rng(given.seed)
    if given.whole:
        print(pd.DataFrame(map(whole_study, range(given.seed, given.seed + given.studies))).sum().to_string())
    elif given.trend:
        trend_power(given.studies, rng)
    for name, study in {} if given.whole or given.trend else DESIGNS.items():
        if given.designs in name:
            null, on_average, planted = (
                [tests_of(study, *case, rng) for _ in range(given.studies)]
                for case in ((0, 0), (0, 0.3), (1.5, 0))
            )
            shares = [np.mean([one["differs"].any() for one in tables]) for tables in (null, on_average)]
            shares.append(np.mean(list(map(is_found, planted))))
            print(f"{name:30}", "null {:.3f}, on average {:.3f}, 1.5 SD {:.3f}".format(*shares), flush=True)


if __name__ == "__main__":
    main()
