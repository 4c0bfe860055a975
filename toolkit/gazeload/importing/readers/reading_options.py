"""What a user can tell the readers, and our names for columns and units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from gazeload_base.errors import InputError, argument

USUAL_SCREEN = (1920, 1080)
_HIGHEST_RATE = 5000
MS_PER_UNIT = {"s": 1e3, "ms": 1.0, "us": 1e-3, "ns": 1e-6}
GAZE_UNITS = ("px", "fraction", "deg", "height", "norm")
ORIGINS = ("top-left", "bottom-left", "centre", "centre-down")
EYES = ("left", "right")
# The endings of a signal's columns: for both eyes together, and for each.
EYE_SUFFIXES = ("", *(f"_{eye}" for eye in EYES))
SIGNALS = ("x", "y", "pupil")
EYE_SIGNALS = tuple(f"{signal}_{eye}" for eye in EYES for signal in SIGNALS)
PLACES = ("line", "column", "file", "word")
COLUMNS = (
    "participant",
    "task",
    "time_ms",
    "onset_ms",
    "duration_ms",
    "end_ms",
    "fixation",
    "message",
    "event_id",
    *SIGNALS,
    *EYE_SIGNALS,
    *PLACES,
)


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read a tracker's exports.

    Args:
        format: The name of a reader. By default, each file's content tells its format.
        columns: The export's name for each of our columns, as in `{"task": "snippet", "time_ms": "t"}`. In a
            log of EyeLink or PyGaze, `participant` and `task` name trial variables.
        time_unit: "s", "ms", "us" or "ns", for a plain table or a Tobii export. A unit in a column's own
            header counts first.
        missing: The numbers that stand for lost gaze in a plain table, such as -1.
        eye: "left" or "right". By default, samples combine both eyes, and fixations are those of the eye that
            was tracked better.
        screen: The screen's width and height in pixels, where the export does not state them.
        run: The id or the filter of a fixation run in an iTrace Toolkit database. The default is the latest.
        gaze_unit: What a table's places are: "px", "fraction" of the screen, "deg" of visual angle, or
            PsychoPy's "height" or "norm".
        origin: Where they count from: "top-left", "bottom-left", "centre" with y rising upward, or
            "centre-down" with y rising downward.
        label_columns: The label tables' name for any column that the study is to call otherwise, as in
            `{"participant": "subject_nr", "correct": "Q3"}`.
        skip_damaged: Whether to go on without the exports that can't be read. The notes name them.
        sample_rate: The samples in a second, for a plain table that has no times or only counts its samples.
    """

    format: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    time_unit: str | None = None
    missing: Sequence[float] = ()
    eye: str | None = None
    screen: tuple[int, int] | None = None
    run: str | None = None
    gaze_unit: str | None = None
    origin: str | None = None
    label_columns: Mapping[str, str] = field(default_factory=dict)
    skip_damaged: bool = False
    sample_rate: float | None = None

    def __post_init__(self) -> None:
        _check_choice("time unit", self.time_unit, tuple(MS_PER_UNIT))
        _check_choice("eye", self.eye, EYES)
        _check_choice("gaze unit", self.gaze_unit, GAZE_UNITS)
        _check_choice("origin", self.origin, ORIGINS)
        for name in self.columns:
            _check_choice("column", name, COLUMNS)
        if self.sample_rate is not None and not 1 <= self.sample_rate <= _HIGHEST_RATE:
            raise InputError(
                f"{argument('Reading.sample_rate')} needs the samples in a second, from 1 to "
                f"{_HIGHEST_RATE:,}. It got {self.sample_rate:g}."
            )
        if self.screen is not None and (len(self.screen) != 2 or min(self.screen) < 1):
            raise InputError(
                "The screen needs a width and a height in pixels, as in "
                f"{argument('Reading.screen', (1920, 1080))}."
            )


def _check_choice(what: str, value: str | None, choices: tuple[str, ...]) -> None:
    if value is not None and value not in choices:
        raise InputError(f"Unknown {what} '{value}'. Use one of: {', '.join(choices)}.")
