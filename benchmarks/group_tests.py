"""How often `describe --by` flags something on simulated studies, without and with a true difference.

The first designs draw 16 skewed, correlated measures with effects of readers, of tasks, and of the group on
each task or reader. With `--whole`, `describe` runs on simulated recordings whose groups are drawn by lot.
"""

import argparse
import logging
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import gazeload
from gazeload.describing.group_comparison import group_differences

_MEASURES = 16
# The participants, the tasks, what decides the group, the first group's share, and the share of trials kept.
DESIGNS = {
    "between readers": (24, 8, "participant", 0.5, 1),
    "few readers and tasks": (10, 3, "participant", 0.5, 1),
    "6 readers against 34": (40, 6, "participant", 0.15, 0.7),
    "between tasks": (20, 12, "task", 0.5, 0.8),
    "variants of a family": (20, 12, "variant", 0.5, 1),
    "counterbalanced": (20, 8, "trial", 0.5, 1),
    "three groups": (24, 6, "three", 0.5, 1),
}


def drawn_groups(units: pd.DataFrame, decides: str, share: float, rng: np.random.Generator) -> pd.Series:
    who, what = (pd.factorize(units[name])[0] for name in ("participant", "task"))
    who = rng.permutation(who.max() + 1)[who]
    codes = {
        "participant": who >= share * (who.max() + 1),
        "task": rng.permutation(what.max() + 1)[what] % 2,
        "variant": what % 2,
        "trial": (who + what) % 2,
        "three": who % 3,
    }[decides]
    return pd.Series(pd.Categorical.from_codes(codes.astype(int), list("abc")), units.index)


def flags(design: str, effect: float, slopes: float, rng: np.random.Generator) -> pd.DataFrame:
    participants, tasks, decides, share, kept = DESIGNS[design]
    units = pd.MultiIndex.from_product([range(participants), range(tasks)]).to_frame(
        False, ["participant", "task"]
    )
    units["family"] = units["task"] // (1 + (decides == "variant"))
    groups = drawn_groups(units, decides, share, rng).cat.remove_unused_categories()

    def draw(*keys: pd.Series) -> np.ndarray:
        codes = units.groupby(list(keys), observed=True).ngroup()
        return (
            0.8 * rng.normal(size=(codes.max() + 1, _MEASURES)) + 0.6 * rng.normal(size=(codes.max() + 1, 1))
        )[codes]

    who, what = units["participant"], units["family"]
    values = 0.6 * draw(who) + 0.6 * draw(what) + 0.5 * draw(who, units["task"])
    values += slopes * (draw(who, groups) + draw(what, groups))
    values[:, 0] += effect * (groups == "b")
    rows = rng.random(len(units)) < kept
    return group_differences(
        pd.DataFrame(np.exp(0.4 * values)).add_prefix("m")[rows], groups[rows], units[rows]
    )


def whole_study(seed: int) -> dict[str, bool]:
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as scratch:
        folder = gazeload.simulate(Path(scratch, "study"), participants=12, tasks=6, seed=seed)
        trials, designs = pd.read_csv(folder / "trials.csv"), ("participant", "task", "trial")
        drawn = {f"by_{one}": drawn_groups(trials, one, 0.5, rng) for one in designs}
        trials.assign(**drawn).to_csv(folder / "trials.csv", index=False)
        study = gazeload.read_study(folder)
        return {by: gazeload.describe(study, by=by).differences["differs"].any() for by in drawn}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--whole", action="store_true")
    given = parser.parse_args()
    logging.getLogger("gazeload").setLevel(logging.ERROR)
    if given.whole:
        print(pd.DataFrame(map(whole_study, range(given.seed, given.seed + given.studies))).sum().to_string())
        return
    rng, cases = (
        np.random.default_rng(given.seed),
        {"null": (0, 0), "null, with slopes": (0, 0.3), "1.5 SD": (1.5, 0)},
    )
    for design in DESIGNS:
        shares = {}
        for name, (effect, slopes) in cases.items():
            tables = [flags(design, effect, slopes, rng) for _ in range(given.studies)]
            shares[name] = np.mean(
                [one["differs"].iloc[0] if effect else one["differs"].any() for one in tables]
            )
        print(f"{design:24}", *(f"{name}: {share:.3f} " for name, share in shares.items()), flush=True)


if __name__ == "__main__":
    main()
