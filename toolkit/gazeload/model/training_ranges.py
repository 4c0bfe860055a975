"""What a model's training data were like, so that it can tell when new data are not."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gazeload.io.cache import key_of
from gazeload.study.folder import Study
from gazeload.tables.inputs import Inputs
from gazeload_base.arrays import Floats
from gazeload_base.findings import Finding
from gazeload_base.wording import counted, some, trials_in
from gazeload_features.core.levels import PARTICIPANT, ROW, TRIAL_KEYS
from gazeload_features.core.signal_quality import usual_interval
from gazeload_features.core.trial_runs import rows_by_trial
from gazeload_pipelines.data.dataset import CODE_GROUP

# A participant's median pupil size and sampling rate may lie beyond those in training by these factors.
_PUPIL_FACTOR = 2.5
_RATE_FACTOR = 1.25

# A value is far out if it lies beyond its training range by this share of that range.
_RANGE_MARGIN = 0.5
# A participant is warned of if this many of their features, and this share of all features, are far out.
_FEWEST_FAR_OUT = 3
_LEAST_SHARE_FAR_OUT = 0.02

# From this many participants, one feature that is mostly outside its range is no single person's habit.
_FEWEST_PARTICIPANTS_SHIFTED = 5

# A value is in another unit beyond its training range by the ratio of that range's ends, within these limits.
_LEAST_UNIT_FACTOR = 5
_GREATEST_UNIT_FACTOR = 100
# So are this many distinct values, if each is smaller than the training median by this factor.
FEWEST_VALUES = 8
_SMALL_FACTOR = 10


@dataclass(frozen=True)
class TrainingRanges:
    """The ranges of a model's training data, each as its least and greatest value, or empty if unknown.

    Attributes:
        ranges: The range of each gaze feature that varied.
        pupil_sizes: The range of the participants' median pupil sizes, if the model uses the pupil.
        rates_hz: The range of the participants' median sampling rates.
        pupil_unit: The unit that the study stated for the pupil.
        trials: A hash of each training trial.
        typical_sizes: Each feature's median absolute value, without its zeros.
    """

    ranges: dict[str, list[float]]
    pupil_sizes: list[float]
    rates_hz: list[float]
    pupil_unit: str | None
    trials: Sequence[str]
    typical_sizes: dict[str, float]

    @classmethod
    def of(cls, table: pd.DataFrame, inputs: Inputs, study: Study | None) -> "TrainingRanges":
        """Measure the ranges of a training table, and of the study behind it if there is one."""
        features = table[_gaze_features(inputs)]
        varying = features.loc[:, features.max() > features.min()]

        rates_hz = []
        pupil_sizes = []
        pupil_unit = None
        if study is not None:
            rates_hz = _range_of(_median_rates(study))
            if any(name.startswith("pupil__") for name in features):
                pupil_sizes = _range_of(_median_pupil_sizes(study))
                pupil_unit = study.config.setup.pupil_unit

        return cls(
            ranges={name: _range_of(varying[name]) for name in varying},
            pupil_sizes=pupil_sizes,
            rates_hz=rates_hz,
            pupil_unit=pupil_unit,
            trials=sorted(set(_trial_hashes(table, inputs))),
            typical_sizes=_nonzero_sizes(varying).median().dropna().to_dict(),
        )

    def was_trained_on(self, table: pd.DataFrame, inputs: Inputs) -> pd.Series | None:
        """Flag the rows whose trial was among the training data. Return None if that is not known."""
        if not self.trials:
            return None
        return _trial_hashes(table, inputs).isin(self.trials)

    def errors(self, table: pd.DataFrame, study: Study | None) -> list[Finding]:
        """Find the trials whose pupil is in another unit, by the study's own word or by its sizes."""
        if study is None:
            return []
        unit = study.config.setup.pupil_unit
        if self.pupil_unit is not None and unit not in (None, self.pupil_unit):
            message = f"The pupil's unit is {unit}, and was {self.pupil_unit} in the model's training data."
            return _pupil_unit_errors(message, table)
        if not self.pupil_sizes:
            return []

        errors = []
        odd_sizes = _values_beyond(_median_pupil_sizes(study), self.pupil_sizes, _PUPIL_FACTOR)
        for participant, size in odd_sizes.items():
            message = (
                f"The pupil's size is about {size:.4g}, and was {_range_text(self.pupil_sizes)} in the "
                "model's training data, so its unit may differ."
            )
            errors += _pupil_unit_errors(message, table[table[PARTICIPANT] == participant])
        return errors

    def warnings(self, table: pd.DataFrame, study: Study | None) -> list[Finding]:
        """Warn of participants whose sampling rate or features are unlike those in training."""
        warnings = []
        odd_features = self._describe_far_features(table) or self._describe_shifted_features(table)
        for difference in (self._describe_odd_rates(study), odd_features):
            if difference:
                message = f"Unlike the training data: {difference} Its scores may be off."
                warnings.append(Finding("warning", "unfamiliar", message))
        return warnings

    def _describe_odd_rates(self, study: Study | None) -> str | None:
        """Name the participants whose sampling rate is unlike those in training, if there are any."""
        if study is None or not self.rates_hz:
            return None
        odd_rates = _values_beyond(_median_rates(study), self.rates_hz, _RATE_FACTOR)
        if odd_rates.empty:
            return None
        return (
            f"the sampling rate of {some(odd_rates.index)} is {odd_rates.iloc[0]:.0f} Hz, and was "
            f"{_range_text(self.rates_hz)} Hz."
        )

    def _describe_far_features(self, table: pd.DataFrame) -> str | None:
        """Name the participants with several features that are far out in most of their rows, if any."""
        if not self.ranges:
            return None
        names = list(self.ranges)
        values = table[names].to_numpy(dtype=float)
        least, greatest = np.array(list(self.ranges.values())).T
        margin = _RANGE_MARGIN * (greatest - least)
        is_far_out = (values < least - margin) | (values > greatest + margin)
        if not is_far_out.any():
            return None

        # These tables have the shape (participants, features).
        far_shares = pd.DataFrame(is_far_out, columns=names).groupby(table[PARTICIPANT].to_numpy()).mean()
        is_mostly_far_out = far_shares > 0.5
        enough_features = min(len(names), max(_FEWEST_FAR_OUT, _LEAST_SHARE_FAR_OUT * len(names)))
        odd_participants = is_mostly_far_out[is_mostly_far_out.sum(axis=1) >= enough_features]
        if odd_participants.empty:
            return None
        far_names = odd_participants.columns[odd_participants.any()]
        return (
            f"for {some(odd_participants.index)}, {len(far_names)} features lie far outside their range: "
            f"{some(far_names, 3)}."
        )

    def _describe_shifted_features(self, table: pd.DataFrame) -> str | None:
        """Name the features for which most rows lie outside the training range, as in another study."""
        trial_count = len(table.filter(TRIAL_KEYS).drop_duplicates())
        if not self.ranges or trial_count < FEWEST_VALUES:
            return None
        values = table[list(self.ranges)].astype(float)
        least, greatest = np.array(list(self.ranges.values())).T
        outside_shares = ((values < least) | (values > greatest)).mean().sort_values(ascending=False)
        shifted = outside_shares[outside_shares > 0.5]

        enough_features = 1.0
        if table[PARTICIPANT].nunique() < _FEWEST_PARTICIPANTS_SHIFTED:
            enough_features = max(_FEWEST_FAR_OUT, _LEAST_SHARE_FAR_OUT * len(self.ranges))
        if len(shifted) < enough_features:
            return None
        first = shifted.index[0]
        return (
            f"most rows lie outside the training range of {counted(len(shifted), 'feature')}: "
            f"{some(shifted.index)}. The first is about {values[first].median():.4g}, and was "
            f"{_range_text(self.ranges[first])}."
        )


def flag_other_units(
    table: pd.DataFrame, ranges: dict[str, list[float]], typical_sizes: dict[str, float]
) -> pd.DataFrame:
    """Flag the cells that seem to be in another unit. The result has a column for each feature in `ranges`.

    Where a feature's range is wide, a value in another unit may still lie within it. So all values of a
    participant, or of the table, are flagged if most are implausible, or if all are far too small.
    """
    sizes = _nonzero_sizes(table[list(ranges)])
    least, greatest = _plausible_sizes(ranges)
    is_implausible = (sizes < least) | (sizes > greatest)
    small_limits = pd.Series(typical_sizes, dtype=float).reindex(sizes.columns) / _SMALL_FACTOR
    is_suspect = is_implausible | (sizes < small_limits)
    suspects = sizes.columns[is_suspect.any()]

    flagged = is_implausible.copy()
    by_participant = table[PARTICIPANT].to_numpy()
    as_a_whole = np.zeros(len(table))
    for groups in (by_participant, as_a_whole):
        grouped_sizes = sizes[suspects].groupby(groups)
        implausible_counts = is_implausible[suspects].groupby(groups).transform("sum")
        is_mostly_implausible = implausible_counts > grouped_sizes.transform("count") / 2
        is_all_small = grouped_sizes.transform("max") < small_limits[suspects]
        for name in suspects[is_all_small.any()]:
            is_all_small[name] &= grouped_sizes[name].transform("nunique") >= FEWEST_VALUES
        flagged[suspects] |= is_mostly_implausible | is_all_small
    return flagged


def _nonzero_sizes(features: pd.DataFrame) -> pd.DataFrame:
    """Take absolute values, and make zeros missing: 0 is the same in every unit."""
    sizes = np.abs(features.to_numpy(dtype=float))
    sizes[sizes == 0] = np.nan
    return pd.DataFrame(sizes, index=features.index, columns=features.columns)


def _plausible_sizes(ranges: dict[str, list[float]]) -> tuple[Floats, Floats]:
    """Widen each range by the ratio of its ends, to the least and the greatest plausible absolute value.

    Both have the shape (features,). For a range that includes 0, the least is 0.
    """
    ends = np.array(list(ranges.values())).reshape(-1, 2)
    includes_zero = ends.prod(axis=1) <= 0
    least = np.where(includes_zero, 0, np.abs(ends).min(axis=1))
    greatest = np.abs(ends).max(axis=1)
    with np.errstate(divide="ignore"):
        factor = np.clip(greatest / least, _LEAST_UNIT_FACTOR, _GREATEST_UNIT_FACTOR)
    return least / factor, greatest * factor


def _gaze_features(inputs: Inputs) -> list[str]:
    """List the numeric features, without those of the code: new code is free to exceed their ranges."""
    return [name for name, group in inputs.groups.items() if name not in inputs.text and group != CODE_GROUP]


def _trial_hashes(table: pd.DataFrame, inputs: Inputs) -> pd.Series:
    """Give each row the hash of its trial, or in a plain table the hash of its own features.

    Another study has a "P01" too, so a trial is known by its ids together with its reading time.
    """
    if inputs.level == ROW:
        cells = inputs.features(table).astype("str").to_numpy()
        return pd.Series([key_of(*row)[:12] for row in cells])

    # Without a reading time, the first feature of the gaze stands in for it.
    time_columns = [inputs.dwell] if inputs.dwell else _gaze_features(inputs)[:1]
    times = table[time_columns].astype(float).sum(axis=1)
    id_columns = [name for name in TRIAL_KEYS if name in inputs.keys(table)]
    times_by_trial = times.groupby([table[name] for name in id_columns])
    hashes = [key_of(trial, f"{total:.6g}")[:12] for trial, total in times_by_trial.sum().items()]
    return times_by_trial.ngroup().map(dict(enumerate(hashes)))


def _pupil_unit_errors(message: str, table: pd.DataFrame) -> list[Finding]:
    return [Finding("error", "pupil_unit", message, "", *trial) for trial in trials_in(table)]


def _median_pupil_sizes(study: Study) -> pd.Series:
    """Compute each participant's median pupil size, from the samples or else from the fixations."""
    for table in (study.samples, study.fixations):
        if table is not None and "pupil" in table:
            sizes = table["pupil"].where(table["pupil"] > 0)
            return sizes.groupby(table[PARTICIPANT]).median().dropna()
    return pd.Series(dtype=float)


def _median_rates(study: Study) -> pd.Series:
    """Compute each participant's median sampling rate in Hz, over their trials."""
    if study.samples is None:
        return pd.Series(dtype=float)
    times = study.samples["time_ms"].to_numpy()
    participants = []
    rates = []
    for (participant, _), rows in rows_by_trial(study.samples).items():
        trial_times = np.sort(times[rows])
        if len(trial_times) > 1:
            participants.append(participant)
            rates.append(1000 / usual_interval(trial_times))
    return pd.Series(rates, index=participants, dtype=float).groupby(level=0).median()


def _range_of(values: pd.Series) -> list[float]:
    if values.isna().all():
        return []
    return [float(values.min()), float(values.max())]


def _values_beyond(values: pd.Series, ends: list[float], factor: float) -> pd.Series:
    """Select the values that lie outside a range by more than this factor."""
    least, greatest = ends
    return values[~values.between(least / factor, greatest * factor)]


def _range_text(ends: list[float]) -> str:
    """Write a range as "3.1 to 4.2", or as one number if its ends read the same."""
    least, greatest = (f"{end:.4g}" if end < 10 else f"{end:.0f}" for end in ends)
    if least == greatest:
        return least
    return f"{least} to {greatest}"
