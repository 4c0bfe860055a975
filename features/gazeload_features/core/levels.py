"""The levels at which features are given, and the columns that identify a row at each."""

from collections.abc import Collection

from gazeload_base.errors import InputError

TRIAL_KEYS = ["participant", "task"]
_KEYS_WITHIN_TRIAL = {
    "fixation": ["onset_ms", "file", "line"],
    "line": ["file", "line"],
    "fragment": ["file", "fragment"],
    "trial": [],
}
LEVELS = tuple(_KEYS_WITHIN_TRIAL)
# No measure is computed at this level. Its rows are pooled from those of the trials.
PARTICIPANT = "participant"
# The measures of this level are taken for each area of interest in a trial. It has no feature table.
AREA = "area"
# The level of a table that has no trials, and nothing to do with gaze.
ROW = "row"


def check_level(level: str) -> None:
    """Refuse a level that has no feature table."""
    if level not in (*LEVELS, PARTICIPANT):
        raise InputError(f"Unknown level '{level}'. Use one of: {', '.join(LEVELS)}, {PARTICIPANT}.")


def measured_level(level: str) -> str:
    """Give the level at which the rows of this level are measured."""
    return "trial" if level in (PARTICIPANT, ROW) else level


def key_columns(level: str, available: Collection[str]) -> list[str]:
    """List the columns that identify a row at this level. `file` is one only where it is `available`."""
    if level == PARTICIPANT:
        return [PARTICIPANT]
    level = measured_level(level)
    check_level(level)
    return TRIAL_KEYS + [name for name in _KEYS_WITHIN_TRIAL[level] if name in available]


def level_of(columns: Collection[str]) -> str:
    """Find the finest level whose key is among these columns."""
    if "onset_ms" in columns:
        return "fixation"
    if "line" in columns:
        return "line"
    if "fragment" in columns:
        return "fragment"
    return "trial"
