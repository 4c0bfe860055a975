"""Simulated feature tables whose gaze gives away the reader and the code, with labels of known causes."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy.special import expit

_GROUPS, _MEASURES = ("fixation", "saccade", "pupil", "scanpath"), 6


def simulated_table(
    causes: Collection[str], seed: int, readers: int = 18, tasks: int = 8, lines: int = 6
) -> pd.DataFrame:
    """A row for each line that each reader read, whose label `hard` has these causes.

    With "reader" or "code", it leans by a random amount for each. "coin" replaces all others by one label for
    each reader.
    """
    rng = np.random.default_rng(seed)
    reader, task, line = (axis.ravel() for axis in np.indices((readers, tasks, lines)))
    place = task * lines + line

    def of(unit: np.ndarray, spread: float = 1.0) -> np.ndarray:
        return rng.normal(0, spread, unit.max() + 1)[unit]

    row = np.arange(len(place))
    columns = {f"code__{name}__value": of(place) for name in ("nesting", "operators", "characters", "calls")}
    time = 0.3 * columns["code__characters__value"] + of(reader, 0.3) + of(place, 0.2) + of(row, 0.5)
    columns["fixation__duration__sum"] = 1500 * np.exp(time)
    columns["fixation__count__sum"] = np.ceil(6 * np.exp(time + of(reader, 0.1) + of(row, 0.15)))
    for group in _GROUPS:
        for number in range(_MEASURES):
            signature = of(reader, 0.7) + of(task, 0.4) + of(place, 0.4) + of(row, 0.7)
            columns[f"{group}__measure_{number}__mean"] = signature
        columns[f"{group}__measure_0__sum"] = columns["fixation__count__sum"] * np.exp(0.3 * signature)
    columns["pupil__response__mean"] = of(reader, 0.3) + of(row)
    effects = {"reader": of(reader), "code": of(task, 0.6) + of(place, 0.8)}
    chances = expit(sum(effects.get(cause, 0) for cause in causes) + np.full(len(row), -0.5))
    labels = (
        (rng.permutation(readers) < 0.4 * readers)[reader]
        if "coin" in causes
        else rng.random(len(row)) < chances
    )
    keys = {"participant": np.char.mod("P%02d", reader), "task": np.char.mod("T%d", task), "line": line + 1}
    return pd.DataFrame({**keys, "hard": labels.astype(int), **columns})


def simulated_participants(are_tasks_chosen: bool, seed: int, readers: int = 60) -> pd.DataFrame:
    """Trials without code features, with one coin flip `hard` for each reader, who reads four of eight tasks.

    Where the tasks are chosen, positive readers more often get the later ones, which the gaze gives away.
    """
    rng = np.random.default_rng([seed, 1])
    table = simulated_table(["coin"], seed, readers, lines=1).drop(columns="line")
    leaning = are_tasks_chosen * 0.6 * (2 * table["hard"] - 1) * (table["task"] > "T3")
    order = (leaning + rng.normal(size=len(table))).groupby(table["participant"]).rank(ascending=False)
    return table.loc[order <= 4, ~table.columns.str.startswith("code__")]
