"""EyeLink's interest area sets (`.ias`): a labelled box for each word."""

import math
import re

import pandas as pd

from gazeload.io.table_reading import decode
from gazeload_base.errors import InputError

# Sets that Experiment Builder writes begin each line with a time offset.
_AREA = re.compile(r"(?i)\s*(?:-?\d+\s+)*(RECTANGLE|ELLIPSE|FREEHAND)\s+(\d{1,9})\s+(.*)")
_POINTS = re.compile(r"((?:-?[\d.]+,-?[\d.]+\s*)+)(.*)")
_FORM = "`RECTANGLE id left top right bottom label`"


def has_interest_areas(text: str) -> bool:
    rows = (row for row in text.splitlines() if row.strip() and not row.lstrip().startswith("#"))
    return bool(_AREA.fullmatch(next(rows, "")))


def read_interest_areas(content: bytes, name: str) -> pd.DataFrame:
    return parse_interest_areas(decode(content, name), name)


def parse_interest_areas(text: str, name: str) -> pd.DataFrame:
    """Each area's `left`, `top`, `right`, `bottom` and `word`, by rising id.

    Other shapes give their bounds.
    """
    rows = []
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            try:
                rows.append(_area(line))
            except ValueError:
                raise InputError(f"{name}, row {number} is not an interest area. Write {_FORM}.") from None
    if not rows:
        raise InputError(f"{name} holds no interest area. Write each as {_FORM}.")
    areas = pd.DataFrame(rows, columns=["area", "left", "top", "right", "bottom", "word"]).set_index("area")
    if not areas.index.is_unique:
        raise InputError(f"{name} has the id {areas.index[areas.index.duplicated()][0]} twice. Renumber one.")
    return areas.sort_index()


def _area(line: str) -> tuple[int, float, float, float, float, str]:
    match = _AREA.fullmatch(line)
    if not match:
        raise ValueError(line)
    if match[1].upper() == "FREEHAND" and (points := _POINTS.fullmatch(match[3])):
        corners, label = points[1].replace(",", " ").split(), points[2]
    else:
        left, top, right, bottom, *rest = match[3].split(maxsplit=4)
        corners, label = [left, top, right, bottom], "".join(rest)
    numbers = [float(corner.replace(",", ".")) for corner in corners]
    if not all(map(math.isfinite, numbers)):
        raise ValueError(line)
    across, down = numbers[::2], numbers[1::2]
    return int(match[2]), min(across), min(down), max(across), max(down), label.strip()
