"""Intervals that resample what a scheme holds out: participants, task families, or both at once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from gazeload_base.arrays import Floats
from gazeload_pipelines.targets.metrics import Predictions
from gazeload_pipelines.targets.target_kind import TargetKind

_RESAMPLES = 2000
_CELL_RESAMPLES = 400
_CONFIDENCE = 0.95
_WEIGHTS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float

    def as_columns(self, name: str) -> dict[str, float]:
        """Give the figure as a table's columns `name`, `name_low` and `name_high`."""
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


class Bootstrap:
    """A cluster bootstrap, with the same resamples for every figure, so that differences are paired.

    Its results are *draws*: arrays whose first entry is the figure on the data as they are, followed by the
    figure on each resample. Where two kinds of unit are held out, both are resampled at once (the pigeonhole
    bootstrap). Further entries then resample the *cells*, which are the pairs of a participant and a family,
    and `spread` reads those.

    Args:
        units: A column for each kind of unit that is held out, with each row's unit.
        seed: The seed of the resamples.

    Attributes:
        units: The number of units, of the kind that has fewer.
    """

    def __init__(self, units: pd.DataFrame, seed: int) -> None:
        rng = np.random.default_rng(seed)
        # For each kind of unit: each row's unit, and how often each draw has each unit.
        self._unit_codes = [pd.factorize(units[column], sort=True)[0] for column in units]
        self._unit_counts = []
        sizes = [int(codes.max()) + 1 for codes in self._unit_codes]
        for size in sizes:
            self._unit_counts.append(np.vstack([np.ones(size), _resample_counts(size, _RESAMPLES, rng)]))

        self._cells = None
        if len(sizes) > 1:
            cell_codes = units.groupby(list(units)).ngroup().to_numpy()
            self._cells = cell_codes, _resample_counts(cell_codes.max() + 1, _CELL_RESAMPLES, rng)

        self.units = min(sizes)
        self._tail = _expanded_tail(self.units)

    def draws(self, statistic: Callable[[Floats], dict[str, Floats]]) -> dict[str, Floats]:
        """Compute figures on the data and on every resample.

        `statistic` takes the rows' weights, of the shape (resamples, rows). It returns named figures, each
        with one value for each resample.
        """
        batches = [statistic(weights) for weights in self._weight_batches()]
        return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}

    def metrics(self, kind: TargetKind, labels: Floats, repeats: Sequence[Predictions]) -> dict[str, Floats]:
        """Compute the draws of every metric, as a mean over the repeats."""

        def mean_over_repeats(weights: Floats) -> dict[str, Floats]:
            by_repeat = [kind.weighted_metrics(labels, predictions, weights) for predictions in repeats]
            return {name: np.mean([metrics[name] for metrics in by_repeat], axis=0) for name in by_repeat[0]}

        return self.draws(mean_over_repeats)

    def estimate(self, draws: Floats) -> Estimate:
        """Turn draws into a figure and its interval.

        Resamples in which the figure is undefined, such as those with one class, are left out.
        """
        defined = self.spread(draws)
        if len(defined) == 0:
            return Estimate(float(draws[0]), np.nan, np.nan)
        low, high = np.quantile(defined, [self._tail, 1 - self._tail])
        return Estimate(float(draws[0]), float(low), float(high))

    def spread(self, draws: Floats) -> Floats:
        """Drop the undefined draws, and scale the others to be as wide as the figure's own error.

        Resampling participants and families at once triples the variance that comes from single cells
        (Owen 2007). So that variance is estimated from resampled cells, and subtracted twice.
        """
        observed = draws[0]
        unit_draws, cell_draws = np.split(draws, [_RESAMPLES + 1])
        unit_draws = unit_draws[~np.isnan(unit_draws)]
        cell_draws = cell_draws[~np.isnan(cell_draws)]
        if np.isnan(observed) or len(cell_draws) == 0 or unit_draws.var() == 0:
            return unit_draws
        cell_share = cell_draws.var() / unit_draws.var()
        # The cells' own variance always stays, and the draws are never widened.
        kept_share = max(1 - 2 * cell_share, min(1, cell_share))
        return observed + np.sqrt(kept_share) * (unit_draws - observed)

    def _weight_batches(self) -> Iterator[Floats]:
        """Yield the rows' weights in all draws, in batches of the shape (resamples, rows)."""
        rows = len(self._unit_codes[0])
        batch_size = max(1, _WEIGHTS_AT_ONCE // rows)
        for start in range(0, _RESAMPLES + 1, batch_size):
            factors = [
                counts[start : start + batch_size, codes]
                for counts, codes in zip(self._unit_counts, self._unit_codes, strict=True)
            ]
            yield np.prod(factors, axis=0)
        if self._cells:
            codes, counts = self._cells
            for start in range(0, _CELL_RESAMPLES, batch_size):
                yield counts[start : start + batch_size, codes]


def _resample_counts(units: int, resamples: int, rng: np.random.Generator) -> Floats:
    """Draw units with replacement, and count how often each comes. The shape is (resamples, units)."""
    return rng.multinomial(units, np.full(units, 1 / units), resamples).astype(float)


def _expanded_tail(units: int) -> float:
    """Give the share of draws beyond each end of the expanded percentile interval (Hesterberg 2015).

    Plain percentiles are too narrow with few units.
    """
    t_quantile = stats.t.ppf((1 + _CONFIDENCE) / 2, units - 1)
    z_quantile = np.sqrt(units / (units - 1)) * t_quantile
    return float(stats.norm.cdf(-z_quantile))
