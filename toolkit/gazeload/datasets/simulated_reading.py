"""Simulated programs, and simulated readers of them.

A seed must always give the same study, so the order of the random draws must not change.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from gazeload_base.arrays import Bools, Floats, Ints

# Where the code stands on the simulated screen.
CHARACTER_PX = 11
LINE_PX = 30
MARGIN_PX = 100

# In the templates, a and b become names, and x, y and z become digits.
_NAMES = ["price", "score", "weight", "depth", "count", "offset", "speed", "level", "width", "angle"]
_BLOCKS = {
    "setup": """\
{a}s = [{x}, {y}, {z}, {x}{y}, {z}{x}]
{b}s = sorted({a}s, reverse=True)
{a}_limit = max({b}s) // {x}
{b}_total = len({a}s) * {y}""",
    "for loop": """\
for index, {a} in enumerate(values):
    {b} = ({a} * {x} + index) % {y}{z}
    values[index] = {b} - {a} // {z}
    result = result + {b} * index""",
    "while loop": """\
{a} = result % {y}{z} + len(values)
while {a} > {x} and len(values) < {z}0:
    values.append({a} % {y} + result)
    {a} = {a} // 2 - values[-1] % {x}""",
    "conditional": """\
if result % {x} == 0 and values[0] > {y}:
    result = result // {x} + values[-1]
elif sum(values) > {y}{z} or result < {x}:
    result = result * {z} - min(values)""",
    "recursion": """\
def fold_{a}({a}, {b}={x}):
    if {a} <= {y} or {b} > {z}00:
        return {b} + {a} % {z}
    return fold_{a}({a} - {x}, {b} * 2)""",
    "comprehension": """\
{a}s = [item * {x} for item in values]
{b}s = [item for item in {a}s if item % {y}]
pairs = list(zip({a}s, {b}s[::-1]))
result += sum(a - b for a, b in pairs)""",
}
_OPENING = """\
values = [{x}, {y}{z}, {z}, {y}{x}, {x}{x}]
result = values[0] + values[-1]
{a}_steps = len(values) - 1
print(values, result, {a}_steps)"""
_BLOCKS_PER_PROGRAM = 5
_SAMPLE_INTERVAL_MS = 1000 / 60
_OFF_CODE_RATE = 0.02
_OFF_CODE_COLUMN = 100


@dataclass(frozen=True)
class Block:
    """A fragment of a program, with the numbers of its lines."""

    name: str
    lines: range


@dataclass(frozen=True)
class Program:
    """A program's lines of text, and its blocks, between which there are blank lines."""

    text: list[str]
    blocks: list[Block]

    def columns(self, line: int) -> tuple[int, int]:
        """Give a line's first and last column that hold code."""
        text = self.text[line - 1]
        return len(text) - len(text.lstrip()) + 1, len(text)

    @property
    def blank_lines(self) -> list[int]:
        return [number for number, text in enumerate(self.text, 1) if not text]


def make_program(rng: np.random.Generator) -> Program:
    """Make a Python program of an opening and a few random blocks."""
    templates = {"opening": _OPENING}
    for name in rng.choice(list(_BLOCKS), _BLOCKS_PER_PROGRAM, replace=False):
        templates[str(name)] = _BLOCKS[name]

    text: list[str] = []
    blocks = []
    for name, template in templates.items():
        a, b = rng.choice(_NAMES, 2, replace=False)
        x, y, z = rng.integers(2, 10, 3)
        lines = template.format(a=a, b=b, x=x, y=y, z=z).splitlines()
        first_line = len(text) + 1
        blocks.append(Block(name, range(first_line, first_line + len(lines))))
        text += [*lines, ""]
    return Program(text[:-1], blocks)


@dataclass(frozen=True)
class SimulatedReader:
    """A participant's habits. With a higher `pace`, they return to more blocks."""

    typical_duration_ms: float
    pupil_mm: float
    pace: float

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "SimulatedReader":
        """Draw a participant at random."""
        return cls(
            typical_duration_ms=210 * rng.lognormal(0, 0.08),
            pupil_mm=rng.uniform(3.0, 4.2),
            pace=rng.lognormal(0, 0.15),
        )


def read_program(
    program: Program, demanding: set[int], reader: SimulatedReader, signal: str, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Simulate one trial's fixations and samples.

    The `demanding` lines are read differently only in the feature group that `signal` names.
    """
    lines, columns = _scan_path(program, demanding, reader, signal, rng)
    is_demanding = np.isin(lines, list(demanding))

    durations = reader.typical_duration_ms * rng.lognormal(0, 0.42, len(lines))
    if signal == "fixation":
        durations[is_demanding] *= 1.3
    if signal == "cluster":
        _arrange_long_fixations(durations, lines, demanding, rng)
    durations = durations.clip(60).round()
    saccade_durations = rng.integers(20, 60, len(lines))
    steps = durations + saccade_durations
    onsets = 500 + np.cumsum(steps) - steps

    is_off_code = rng.random(len(lines)) < _OFF_CODE_RATE
    exact_columns = np.where(is_off_code, _OFF_CODE_COLUMN, columns + rng.uniform(-1, 0, len(lines)))
    exact_lines = lines - rng.uniform(0.2, 0.8, len(lines))
    fixations = pd.DataFrame(
        {
            "onset_ms": onsets.astype(int),
            "duration_ms": durations.astype(int),
            "line": pd.Series(lines, dtype="Int64").mask(is_off_code),
            "column": pd.Series(columns, dtype="Int64").mask(is_off_code),
            "x": (MARGIN_PX + exact_columns * CHARACTER_PX).round(1),
            "y": (MARGIN_PX + exact_lines * LINE_PX).round(1),
        }
    )
    dilates = is_demanding & (signal == "pupil")
    return fixations, _pupil_samples(onsets, dilates, reader, rng)


def _scan_path(
    program: Program, demanding: set[int], reader: SimulatedReader, signal: str, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """Draw each fixation's line and column. The reader goes down the program, and returns to some blocks."""
    return_count = rng.poisson(4 * reader.pace)
    returns = [program.blocks[position] for position in rng.integers(len(program.blocks), size=return_count)]
    places = []
    for block in program.blocks + returns:
        back_and_forth = signal == "scanpath" and not demanding.isdisjoint(block.lines)
        for line in _lines_visited(block, back_and_forth, rng):
            short_saccades = signal == "saccade" and line in demanding
            for column in _columns_fixated(program.columns(line), short_saccades, rng):
                places.append((line, column))
    lines, columns = np.array(places).T
    return lines, columns


def _lines_visited(block: Block, back_and_forth: bool, rng: np.random.Generator) -> list[int]:
    """Visit each line equally often: straight through the block, or back and forth between pairs of lines."""
    rounds = int(rng.integers(3, 5))
    lines = list(block.lines)
    if not back_and_forth:
        return lines * rounds
    visits = []
    for first in range(0, len(lines), 2):
        visits += lines[first : first + 2] * rounds
    return visits


def _columns_fixated(span: tuple[int, int], short_saccades: bool, rng: np.random.Generator) -> list[int]:
    """Draw the columns of one visit to a line. Past the line's end, the eyes start over at its beginning."""
    first, last = span
    count = 1 + rng.poisson(0.8)
    steps = rng.poisson(1.0 if short_saccades else 6.0, count)
    offsets = rng.integers(last - first) + np.cumsum(steps)
    return (first + offsets % (last - first + 1)).tolist()


def _arrange_long_fixations(
    durations: Floats, lines: Ints, demanding: set[int], rng: np.random.Generator
) -> None:
    """Reorder each line's durations in place. Under demand the long ones come together, otherwise apart."""
    for line in np.unique(lines):
        rows = np.flatnonzero(lines == line)
        starts_visit = np.diff(rows, prepend=-2) > 1
        if line in demanding:
            # The visits with the most fixations come first, each as a whole.
            visit = np.cumsum(starts_visit)
            ranks = -np.bincount(visit)[visit] + visit / 1000
        else:
            # The first fixations of all visits come first.
            ranks = ~starts_visit + rng.random(len(rows))
        longest_first = np.sort(durations[rows])[::-1]
        durations[rows[np.argsort(ranks, kind="stable")]] = longest_first


def _pupil_samples(
    onsets: Floats, dilates: Bools, reader: SimulatedReader, rng: np.random.Generator
) -> pd.DataFrame:
    """Simulate the pupil: a slow drift, a lagging response to the flagged fixations, noise and blinks."""
    times = np.arange(0, onsets[-1] + 2000, _SAMPLE_INTERVAL_MS)
    drift = lfilter([1], [1, -0.99], rng.normal(0, 0.012, len(times)))
    lagged_fixations = (onsets.searchsorted(times - 350, "right") - 1).clip(0)
    response = lfilter([0.06], [1, -0.94], dilates[lagged_fixations].astype(float))
    noise = rng.normal(0, 0.01, len(times))
    sizes = reader.pupil_mm + drift + 0.22 * response + noise

    blink_count = rng.poisson(times[-1] / 6000)
    for start in rng.uniform(0, times[-1], blink_count):
        end = start + rng.uniform(100, 250)
        # The eyelid covers a part of the pupil just before and after it is lost.
        sizes[(times > start - 40) & (times < end + 60)] *= 0.8
        sizes[(times > start) & (times < end)] = np.nan
    return pd.DataFrame({"time_ms": times.round(2), "pupil": sizes.round(4)})
