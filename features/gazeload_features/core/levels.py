"""The levels at which features are given, and the columns that identify a row at each."""

from collections.abc import Collection

from gazeload_base.errors import InputError

TRIAL_KEYS = ["participant", "task"]
_KEYS = {
    "fixation": ["onset_ms", "file", "line"],
    "line": ["file", "line"],
    "fragment": ["file", "fragment"],
    "trial": [],
}
LEVELS = tuple(_KEYS)
# No measure is computed at this level. Its rows are pooled from those of the trials.
PARTICIPANT = "participant"
# The measures of this level are taken for each area of interest in a trial. It has no feature table.
AREA = "area"
# The level of a table that has no trials, and nothing to do with gaze.
ROW = "row"


def check_level(level: str) -> None:
    if level not in (*LEVELS, PARTICIPANT):
        raise InputError(f"Unknown level '{level}'. Use one of: {', '.join(LEVELS)}, {PARTICIPANT}.")


def measured_level(level: str) -> str:
    return "trial" if level in (PARTICIPANT, ROW) else level


def key_columns(level: str, available: Collection[str]) -> list[str]:
    """The key of a level. `file` belongs to it only in tables that name files."""
    if level == PARTICIPANT:
        return [PARTICIPANT]
    check_level(measured_level(level))
    return TRIAL_KEYS + [name for name in _KEYS[measured_level(level)] if name in available]


def level_of(columns: Collection[str]) -> str:
    """The finest level whose key is among these columns."""
    for column, level in (("onset_ms", "fixation"), ("line", "line"), ("fragment", "fragment")):
        if column in columns:
            return level
    return "trial"
