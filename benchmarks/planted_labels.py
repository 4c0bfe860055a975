"""Labels of known causes, drawn for the rows of a real feature table. Every label here is simulated."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.stats import zscore

TIME, COUNT = "fixation__duration__sum", "fixation__count__sum"
LABEL_KINDS = ("binary", "ordinal", "continuous")


@dataclass(frozen=True)
class Host:
    """A real table without its labels. The rest are the log-odds of its usual causes, and their intercept."""

    table: pd.DataFrame
    of_time: float = 0.7
    of_place: float = 0.8
    of_reader: float = 0.5
    intercept: float = 0.0

    def codes(self, *keys: str) -> np.ndarray:
        present = [key for key in keys if key in self.table]
        return self.table.groupby(present).ngroup().to_numpy() if present else np.zeros(len(self.table), int)

    @cached_property
    def reader(self) -> np.ndarray:
        return self.codes("participant")

    @cached_property
    def place(self) -> np.ndarray:
        return self.codes("task", "fragment")

    @cached_property
    def time(self) -> np.ndarray:
        return zscore(np.log(self.table[TIME].to_numpy()))

    @cached_property
    def gaze(self) -> pd.DataFrame:
        names = [name for name in self.table if "__" in name and not name.startswith("code__")]
        return self.table[names].drop(columns=TIME)

    def freed(self, *units: np.ndarray) -> np.ndarray:
        """The features that can be planted: freed of log time, its square, the count and these units.

        Those are the ones that have a value in most rows, and not the same one.
        """
        graded = self.gaze.fillna(self.gaze.median()).dropna(axis=1)
        values = zscore(
            graded.loc[:, (graded == graded.median()).mean() < 0.5].drop(columns=COUNT).to_numpy()
        )
        flags = [np.eye(unit.max() + 1)[unit] for unit in units]
        known = np.column_stack([self.time, self.time**2, self.table[COUNT], *flags])
        left = values - known @ np.linalg.lstsq(known, values)[0]
        repeats_time = np.isclose(values, zscore(self.table[[TIME]].to_numpy())).all(axis=0)
        return zscore(left[:, ~repeats_time & (left.std(axis=0) > 1e-6)])

    @cached_property
    def plantable(self) -> np.ndarray:
        return self.freed(self.place)

    @cached_property
    def beyond_readers(self) -> np.ndarray:
        return self.freed(self.place, self.reader) if self.of_reader else self.plantable


@dataclass(frozen=True)
class Planted:
    """A study's table, its label's log-odds, and its covariates. Rows of one `unit` share their label."""

    table: pd.DataFrame
    odds: np.ndarray
    covariates: tuple[str, ...] = ()
    unit: np.ndarray | None = None
    noise: float | np.ndarray = 1.0
    is_skewed: bool = False

    def latent(self, rng: np.random.Generator) -> np.ndarray:
        latent = self.odds + self.noise * rng.logistic(size=len(self.table))
        return latent if self.unit is None else latent[np.unique(self.unit, return_index=True)[1]][self.unit]

    def labels(self, kind: str, latent: np.ndarray) -> np.ndarray:
        """A skewed label has a tenth of positive rows, most ratings at the bottom, or a long tail."""
        if kind == "binary":
            return (latent > (np.quantile(latent, 0.9) if self.is_skewed else 0)) * 1.0
        if kind == "ordinal":
            cuts = [0.6, 0.8, 0.9, 0.96] if self.is_skewed else [0.1, 0.35, 0.65, 0.9]
            return np.digitize(latent, np.quantile(latent, cuts)) + 1.0
        return np.exp(zscore(latent)) if self.is_skewed else latent


def _each(unit: np.ndarray, rng: np.random.Generator, spread: float = 1.0) -> np.ndarray:
    return rng.normal(0, spread, unit.max() + 1)[unit]


def _within(values: np.ndarray, unit: np.ndarray) -> np.ndarray:
    own = pd.Series(values).groupby(unit)
    return np.nan_to_num((values - own.transform("mean")) / own.transform("std"))


def usual(host: Host, rng: np.random.Generator, of_time: np.ndarray | None = None) -> Planted:
    of_time = host.of_time * host.time if of_time is None else of_time
    units = _each(host.place, rng, host.of_place) + _each(host.reader, rng, host.of_reader)
    return Planted(host.table, of_time + units + host.intercept)


def _with(host: Host, rng: np.random.Generator, more: np.ndarray, **changes: object) -> Planted:
    study = usual(host, rng)
    return replace(study, odds=study.odds + more, **changes)


def _shifted(host: Host, by: np.ndarray, names: list[str] | None = None) -> pd.DataFrame:
    """Features that are moved by this many of their standard deviations. Without a pupil, all of them are."""
    own = host.gaze[names] if names else host.gaze.drop(columns=COUNT)
    moved = own + np.outer(by, own.std())
    return pd.concat([host.table.drop(columns=own.columns), moved], axis=1).copy()


def _pupil(host: Host) -> list[str]:
    return [name for name in host.gaze if name.startswith("pupil__")]


def _sites(host: Host, rng: np.random.Generator, is_declared: bool) -> Planted:
    site = (rng.permutation(host.reader.max() + 1) % 3)[host.reader] - 1.0
    table = _shifted(host, 0.7 * site).assign(site=np.array(["a", "b", "c"])[site.astype(int) + 1])
    return _with(host, rng, 1.5 * site, table=table, covariates=("site",) * is_declared)


def _fatigue(host: Host, rng: np.random.Generator) -> Planted:
    trial = host.codes("participant", "task")
    order = pd.Series(_each(trial, rng)).groupby(host.reader).rank(method="dense").to_numpy()
    return _with(
        host, rng, zscore(order), table=_shifted(host, zscore(order), _pupil(host)).assign(order=order)
    )


def _screen(host: Host, rng: np.random.Generator) -> Planted:
    height = _each(host.place, rng)
    return _with(host, rng, 1.5 * height, table=_shifted(host, height, _pupil(host)))


def _few_readers(host: Host, rng: np.random.Generator, count: int) -> Planted:
    study, kept = usual(host, rng), np.isin(host.reader, rng.permutation(host.reader.max() + 1)[:count])
    return Planted(host.table[kept].reset_index(drop=True), study.odds[kept])


def _chosen_tasks(host: Host, rng: np.random.Generator) -> Planted:
    """The higher a reader's label, the more of the long tasks they lack."""
    leaning, task = _each(host.reader, rng), host.codes("task")
    is_long = pd.Series(host.time).groupby(task).transform("mean").to_numpy() > 0
    kept = ~is_long | (_each(host.codes("participant", "task"), rng, 0.5) > leaning)
    unit = pd.factorize(host.reader[kept])[0]
    return Planted(host.table[kept].reset_index(drop=True), 4 * leaning[kept], unit=unit)


def _of_unit(host: Host, unit: np.ndarray) -> Planted:
    time = zscore(np.log(host.table[TIME].groupby(unit).transform("mean").to_numpy()))
    return Planted(host.table, time, unit=unit)


def _length(host: Host) -> np.ndarray:
    """The code's characters, or where those are not known, how long a place is usually read."""
    known = host.table.get(
        "code__characters__value", pd.Series(host.time).groupby(host.place).transform("mean")
    )
    return zscore(known.to_numpy())


def _in_trial(host: Host) -> np.ndarray:
    return _within(host.table[TIME].to_numpy(), host.codes("participant", "task"))


Cause = Callable[[Host, np.random.Generator], Planted]
# Each null, and the key that a table needs for it.
NULLS: dict[str, tuple[str, Cause]] = {
    "time": ("participant", usual),
    "time without noise": (
        "participant",
        lambda host, rng: Planted(host.table, host.time - rng.uniform(-0.5, 0.5), noise=0.0),
    ),
    "time in a U": ("participant", lambda host, rng: usual(host, rng, 1.2 * (host.time**2 - 1))),
    "time, with a skewed label": ("participant", lambda host, rng: replace(usual(host, rng), is_skewed=True)),
    "noise that grows with time": (
        "participant",
        lambda host, rng: replace(usual(host, rng), noise=np.exp(host.time / 2)),
    ),
    "time x task": ("task", lambda host, rng: _with(host, rng, host.time * _each(host.place, rng, 1.5))),
    "time x code length": ("task", lambda host, rng: usual(host, rng, 2 * host.time * _length(host))),
    "time relative to the reader": (
        "task",
        lambda host, rng: usual(host, rng, 2 * _within(host.time, host.reader)),
    ),
    "time relative to the task": (
        "task",
        lambda host, rng: usual(host, rng, 2 * _within(host.time, host.place)),
    ),
    "time relative to the trial": ("fragment", lambda host, rng: usual(host, rng, 2 * _in_trial(host))),
    "the task": ("task", lambda host, rng: Planted(host.table, _each(host.place, rng, 2))),
    "the trial": (
        "fragment",
        lambda host, rng: _with(host, rng, _each(host.codes("participant", "task"), rng, 1.5)),
    ),
    "undeclared variants": (
        "family",
        lambda host, rng: _with(
            host, rng, _each(host.codes("family"), rng, 2), table=host.table.drop(columns="family")
        ),
    ),
    "four readers": ("task", lambda host, rng: _few_readers(host, rng, 4)),
    "eight readers": ("task", lambda host, rng: _few_readers(host, rng, 8)),
    "a declared site": ("participant", lambda host, rng: _sites(host, rng, True)),
    "a site, with a skewed label": (
        "participant",
        lambda host, rng: replace(_sites(host, rng, True), is_skewed=True),
    ),
    "an undeclared site": ("task", lambda host, rng: _sites(host, rng, False)),
    "the order of trials": ("task", _fatigue),
    "the place on the screen": ("task", _screen),
    "a label for each reader": ("task", lambda host, rng: _of_unit(host, host.reader)),
    "a label for each task": ("family", lambda host, rng: _of_unit(host, host.place)),
    "which tasks were read": ("task", _chosen_tasks),
}


def _planted(host: Host, rng: np.random.Generator, count: int) -> Planted:
    chosen = rng.choice(host.plantable.shape[1], count, replace=False)
    return _with(host, rng, zscore(host.plantable[:, chosen].sum(axis=1)))


EFFECTS: dict[str, Cause] = {
    "one feature": lambda host, rng: _planted(host, rng, 1),
    "15 weak features": lambda host, rng: _planted(host, rng, 15),
}
