"""The measures' windows and thresholds. docs/features.md explains each; most defaults are ICPC 2022's."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator


class Section(BaseModel):
    """A section of a study's settings file. It is frozen, and refuses unknown names."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class FixationSettings(Section):
    long_ms: NonNegativeFloat = 250
    very_long_ms: NonNegativeFloat = 500


class PupilSettings(Section):
    window_start_ms: float = 400
    window_end_ms: float = 1100
    cleaned: bool = False
    speed_mads: NonNegativeFloat = 16
    blink_min_ms: NonNegativeFloat = 50
    blink_margin_ms: NonNegativeFloat = 100
    outlier_sd: PositiveFloat = 3
    max_gap_ms: NonNegativeFloat = 350
    lowpass_hz: PositiveFloat = 4
    lowpass_order: PositiveInt = 3
    baseline_ms: NonNegativeFloat = 0
    baseline_wait_ms: NonNegativeFloat = 2000
    baseline: Literal["subtract", "divide"] = "subtract"

    @model_validator(mode="after")
    def _window_runs_forward(self) -> Self:
        if self.window_end_ms <= self.window_start_ms:
            raise ValueError("window_end_ms must be greater than window_start_ms")
        return self


class ScanpathSettings(Section):
    window_ms: PositiveFloat = 2000


class ClusterSettings(Section):
    min_duration_ms: NonNegativeFloat = 250
    spatial_eps_columns: PositiveFloat = 3
    spatial_min_fixations: PositiveInt = 4
    temporal_eps_ms: PositiveFloat = 800
    temporal_min_fixations: PositiveInt = 2


class FeatureSettings(Section):
    """The settings of all feature groups."""

    fixation: FixationSettings = FixationSettings()
    pupil: PupilSettings = PupilSettings()
    scanpath: ScanpathSettings = ScanpathSettings()
    cluster: ClusterSettings = ClusterSettings()
