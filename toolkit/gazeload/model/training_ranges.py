"""What a model's training data were like, so that it can tell when a recording is not."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gazeload.io.cache import key_of
from gazeload.study.folder import Study
from gazeload.tables.inputs import Inputs
from gazeload_base.findings import Finding
from gazeload_base.wording import some, trials_in
from gazeload_features.core.levels import PARTICIPANT, ROW, TRIAL_KEYS
from gazeload_features.core.signal_quality import usual_interval
from gazeload_features.core.trial_runs import rows_by_trial
from gazeload_pipelines.data.dataset import CODE_GROUP

# A value is in another unit beyond its training range by the ratio of that range's ends, within these limits.
_LEAST_FACTOR, _GREATEST_FACTOR = 5, 100
# So are this many distinct values, if each is smaller than the training median by this factor.
FEWEST_VALUES, _SMALL_FACTOR = 8, 10


def typical_sizes(features: pd.DataFrame) -> dict[str, float]:
    """Return the median size of each feature's values other than 0, which is the same in every unit."""
    return _sizes(features).median().dropna().to_dict()


def in_other_unit(
    table: pd.DataFrame, ranges: dict[str, list[float]], medians: dict[str, float]
) -> pd.DataFrame:
    """Flag the cells of the features in `ranges` that are unlike anything in training.

    Where a feature's range is wide, a value in another unit may still lie within it. So all values of a
    participant, or of the table, are flagged if most are far out, or if all are far too small.
    """
    sizes = _sizes(table[list(ranges)])
    least, greatest = _plausible_sizes(ranges)
    is_far_out = (sizes < least) | (sizes > greatest)
    small = pd.Series(medians, dtype=float).reindex(sizes.columns) / _SMALL_FACTOR
    suspects = sizes.columns[(is_far_out | (sizes < small)).any()]
    flagged = is_far_out.copy()
    for groups in (table[PARTICIPANT].to_numpy(), np.zeros(len(table))):
        by_group = sizes[suspects].groupby(groups)
        far_out = is_far_out[suspects].groupby(groups).transform("sum")
        is_mostly_far_out = far_out > by_group.transform("count") / 2
        is_small = by_group.transform("max") < small[suspects]
        for name in suspects[is_small.any()]:
            is_small[name] &= by_group[name].transform("nunique") >= FEWEST_VALUES
        flagged[suspects] |= is_mostly_far_out | is_small
    return flagged


def _sizes(features: pd.DataFrame) -> pd.DataFrame:
    values = np.abs(features.to_numpy(dtype=float))
    return pd.DataFrame(np.where(values > 0, values, np.nan), features.index, features.columns)


def _plausible_sizes(ranges: dict[str, list[float]]) -> tuple[np.ndarray, np.ndarray]:
    """Widen each range by the ratio of its ends. One that includes 0 has no least size."""
    ends = np.array(list(ranges.values())).reshape(-1, 2)
    includes_zero = ends.prod(axis=1) <= 0
    least = np.where(includes_zero, 0, np.abs(ends).min(axis=1))
    greatest = np.abs(ends).max(axis=1)
    with np.errstate(divide="ignore"):
        factor = np.clip(greatest / least, _LEAST_FACTOR, _GREATEST_FACTOR)
    return least / factor, greatest * factor


_PUPIL_FACTOR, _RATE_FACTOR = 2.5, 1.25

# A feature is far out beyond this share of its training range, on either side.
_RANGE_MARGIN, _FEWEST_FAR_OUT, _LEAST_SHARE_FAR_OUT = 0.5, 3, 0.02


@dataclass(frozen=True)
class TrainingRanges:
    """Least and greatest values: of each feature, and of the participants' median sizes and rates.

    `trials` has a mark of each training trial, and `typical_sizes` each feature's median size.
    """

    ranges: dict[str, list[float]]
    pupil_sizes: list[float]
    rates_hz: list[float]
    pupil_unit: str | None
    trials: Sequence[str]
    typical_sizes: dict[str, float]

    @classmethod
    def of(cls, table: pd.DataFrame, inputs: Inputs, study: Study | None) -> "TrainingRanges":
        features = table[_of_gaze(inputs)]
        varying = features.loc[:, features.max() > features.min()]
        uses_pupil = study is not None and any(name.startswith("pupil__") for name in features)
        sizes = _pupil_sizes(study) if study and uses_pupil else pd.Series(dtype=float)
        return cls(
            {name: _span(varying[name]) for name in varying},
            _span(sizes),
            _span(_rates(study)) if study else [],
            study.config.setup.pupil_unit if study and uses_pupil else None,
            sorted(set(_trial_marks(table, inputs))),
            typical_sizes(varying),
        )

    def recognised(self, table: pd.DataFrame, inputs: Inputs) -> pd.Series | None:
        """Whether each row's trial was among the training data, if that is known."""
        return _trial_marks(table, inputs).isin(self.trials) if self.trials else None

    def errors(self, table: pd.DataFrame, study: Study | None) -> list[Finding]:
        """A pupil in another unit gives features that the model has never seen."""
        if study is None:
            return []
        unit = study.config.setup.pupil_unit
        if self.pupil_unit is not None and unit not in (None, self.pupil_unit):
            message = f"The pupil's unit is {unit}, and was {self.pupil_unit} in the model's training data."
            return [Finding("error", "pupil_unit", message, "", *trial) for trial in trials_in(table)]
        if not self.pupil_sizes:
            return []
        findings = []
        for participant, size in _beyond(_pupil_sizes(study), self.pupil_sizes, _PUPIL_FACTOR).items():
            message = (
                f"The pupil's size is about {size:.4g}, and was {_text(self.pupil_sizes)} in the model's "
                "training data, so its unit may differ."
            )
            trials = trials_in(table[table["participant"] == participant])
            findings += [Finding("error", "pupil_unit", message, "", *trial) for trial in trials]
        return findings

    def warnings(self, table: pd.DataFrame, study: Study | None) -> list[Finding]:
        found = [self._of_rates(study), self._of_features(table)]
        return [
            Finding("warning", "unfamiliar", f"Unlike the training data: {text} Its scores may be off.")
            for text in found
            if text
        ]

    def _of_rates(self, study: Study | None) -> str:
        if study is None or not self.rates_hz:
            return ""
        odd = _beyond(_rates(study), self.rates_hz, _RATE_FACTOR)
        if odd.empty:
            return ""
        trained_on = _text(self.rates_hz)
        return f"the sampling rate of {some(odd.index)} is {odd.iloc[0]:.0f} Hz, and was {trained_on} Hz."

    def _of_features(self, table: pd.DataFrame) -> str:
        """A feature counts when it is far out in most of one participant's rows."""
        if not self.ranges:
            return ""
        values, (least, greatest) = (
            table[list(self.ranges)].to_numpy(dtype=float),
            np.array(list(self.ranges.values())).T,
        )
        margin = _RANGE_MARGIN * (greatest - least)
        is_out = (values < least - margin) | (values > greatest + margin)
        if not is_out.any():
            return ""
        far = (
            pd.DataFrame(is_out, columns=list(self.ranges)).groupby(table["participant"].to_numpy()).mean()
            > 0.5
        )
        enough = min(len(self.ranges), max(_FEWEST_FAR_OUT, _LEAST_SHARE_FAR_OUT * len(self.ranges)))
        far = far[far.sum(axis=1) >= enough]
        names = far.columns[far.any()]
        return (
            f"for {some(far.index)}, {len(names)} features lie far outside their range: {some(names, 3)}."
            if len(far)
            else ""
        )


def _of_gaze(inputs: Inputs) -> list[str]:
    """New code is free to exceed the range of the training code."""
    return [name for name, group in inputs.groups.items() if name not in inputs.text and group != CODE_GROUP]


def _trial_marks(table: pd.DataFrame, inputs: Inputs) -> pd.Series:
    """Another study has a "P01" too, so a trial is known by its ids together with its reading time."""
    if inputs.level == ROW:
        return pd.Series([key_of(*row)[:12] for row in inputs.features(table).astype("str").to_numpy()])
    ids = [name for name in TRIAL_KEYS if name in inputs.keys(table)]
    telling = table[[inputs.dwell] if inputs.dwell else _of_gaze(inputs)[:1]].astype(float).sum(axis=1)
    by_trial = telling.groupby([table[name] for name in ids])
    marks = [key_of(trial, f"{total:.6g}")[:12] for trial, total in by_trial.sum().items()]
    return by_trial.ngroup().map(dict(enumerate(marks)))


def _pupil_sizes(study: Study) -> pd.Series:
    table = next(
        (one for one in (study.samples, study.fixations) if one is not None and "pupil" in one), None
    )
    if table is None:
        return pd.Series(dtype=float)
    return table["pupil"].where(table["pupil"] > 0).groupby(table["participant"]).median().dropna()


def _rates(study: Study) -> pd.Series:
    if study.samples is None:
        return pd.Series(dtype=float)
    times = study.samples["time_ms"].to_numpy()
    rates = [
        (participant, 1000 / usual_interval(np.sort(times[rows])))
        for (participant, _), rows in rows_by_trial(study.samples).items()
        if len(times[rows]) > 1
    ]
    return (
        pd.DataFrame(rates, columns=["participant", "rate"])
        .astype({"rate": float})
        .groupby("participant")["rate"]
        .median()
    )


def _span(values: pd.Series) -> list[float]:
    return [float(values.min()), float(values.max())] if values.notna().any() else []


def _beyond(values: pd.Series, span: list[float], factor: float) -> pd.Series:
    return values[~values.between(span[0] / factor, span[1] * factor)]


def _text(span: list[float]) -> str:
    return " to ".join(dict.fromkeys(f"{value:.4g}" if value < 10 else f"{value:.0f}" for value in span))
