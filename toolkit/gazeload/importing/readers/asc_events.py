"""The rows of an EyeLink ASC file that are not samples: recording blocks, fixations and messages."""

import math
import re
from dataclasses import dataclass, field

from gazeload.importing.readers.reading_options import EYES
from gazeload_base.errors import InputError

_UNUSED = re.compile(r"(?i)(\*\*|>>>|[#;/]|([SE](SACC|BLINK)|SFIX|INPUT|BUTTON|VPRESCALER|LOST_DATA\w*)\b)")
# A number before the text says how long before the message its event took place.
_MESSAGE = re.compile(r"(?is)\s*MSG\s+(\S+)\s*(?:(-?\d{1,9})\s+(?=\S))?(.*)")


@dataclass
class RecordingBlock:
    """The rows from one START to the next. Its samples have the columns of these eyes."""

    row: int
    start_ms: float
    eyes: tuple[str, ...]
    prescaler: float = 1
    # Such events give their place relative to the head first, and then that on the screen.
    has_href_events: bool = False


@dataclass
class Events:
    name: str
    blocks: list[RecordingBlock] = field(default_factory=list)
    fixations: list[tuple[str, float, float, float, float, float]] = field(default_factory=list)
    messages: list[tuple[float, str]] = field(default_factory=list)
    resolutions: list[float] = field(default_factory=list)
    pupil_unit: str | None = None
    unread: list[int] = field(default_factory=list)
    _in_calibration: bool = False

    def read(self, row: int, text: str) -> None:
        if not text.strip() or _UNUSED.match(text.lstrip()):
            return
        try:
            self._read(row, text)
        except InputError:
            raise
        except (ValueError, IndexError):
            self.unread.append(row)

    def _read(self, row: int, text: str) -> None:
        word, *fields = text.upper().split()
        continues_calibration, self._in_calibration = self._in_calibration, False
        if word == "MSG" and (message := _MESSAGE.fullmatch(text)):
            self.messages.append((_time(message[1]) - int(message[2] or 0), message[3].strip()))
            self._in_calibration = message[3].startswith("!CAL")
        elif word == "EFIX":
            eye = EYES["LR".index(fields[0])]
            first = 6 if self.blocks and self.blocks[-1].has_href_events else 4
            x, y, pupil = (
                math.nan if cell == "." else _number(cell) for cell in [*fields, "."][first : first + 3]
            )
            scale = self.blocks[-1].prescaler if self.blocks else 1
            self.fixations.append((eye, _time(fields[1]), _time(fields[3]), x / scale, y / scale, pupil))
        elif word == "START":
            self.blocks.append(RecordingBlock(row, _time(fields[0]), _eyes(fields)))
        elif word == "END":
            if "RES" in fields and "." not in fields:
                across, down = map(_number, fields[fields.index("RES") + 1 :][:2])
                self.resolutions.append((across + down) / 2)
        elif word in ("SAMPLES", "EVENTS"):
            self._describe_block(row, word, fields)
        elif word == "PRESCALER":
            self.blocks[-1].prescaler = max(_number(fields[0]), 1)
        elif word == "PUPIL":
            before, self.pupil_unit = self.pupil_unit, f"EyeLink {fields[0].lower()}"
            if before not in (None, self.pupil_unit):
                raise InputError(
                    f"{self.name}, row {row}: the pupil's unit changes between area and diameter. "
                    f"Split the file there."
                )
        elif continues_calibration:
            self._in_calibration = True
        else:
            raise ValueError(text)

    def _describe_block(self, row: int, word: str, fields: list[str]) -> None:
        if fields[0] == "PUPIL" or (word, fields[0]) == ("SAMPLES", "HREF"):
            raise InputError(
                f"{self.name}, row {row}: the positions are {fields[0]}, not screen pixels. "
                "Convert the EDF file again with GAZE data."
            )
        if not self.blocks:
            self.blocks.append(RecordingBlock(row, -math.inf, ()))
        self.blocks[-1].eyes = _eyes(fields) or self.blocks[-1].eyes
        self.blocks[-1].has_href_events |= fields[0] == "HREF"


def _eyes(fields: list[str]) -> tuple[str, ...]:
    return tuple(eye for eye in EYES if eye.upper() in fields)


def _number(cell: str) -> float:
    if not math.isfinite(number := float(cell.replace(",", "."))):
        raise ValueError(cell)
    return number


def _time(cell: str) -> float:
    if (time := _number(cell)) < 0:
        raise ValueError(cell)
    return time
