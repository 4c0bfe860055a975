"""Simulated programs, and simulated readers of them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from gazeload_base.arrays import Bools, Floats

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
CHARACTER_PX, LINE_PX, MARGIN_PX = 11, 30, 100
_OFF_CODE_RATE = 0.02


@dataclass(frozen=True)
class Block:
    name: str
    lines: range


@dataclass(frozen=True)
class Program:
    text: list[str]
    blocks: list[Block]

    def columns(self, line: int) -> tuple[int, int]:
        """The first and last column that hold code."""
        text = self.text[line - 1]
        return len(text) - len(text.lstrip()) + 1, len(text)

    @property
    def blank_lines(self) -> list[int]:
        return [number for number, text in enumerate(self.text, 1) if not text]


def make_program(rng: np.random.Generator) -> Program:
    chosen = rng.choice(list(_BLOCKS), _BLOCKS_PER_PROGRAM, replace=False)
    text: list[str] = []
    blocks = []
    for name, template in [("opening", _OPENING), *((str(name), _BLOCKS[name]) for name in chosen)]:
        (a, b), (x, y, z) = rng.choice(_NAMES, 2, replace=False), rng.integers(2, 10, 3)
        lines = template.format(a=a, b=b, x=x, y=y, z=z).splitlines()
        blocks.append(Block(name, range(len(text) + 1, len(text) + len(lines) + 1)))
        text += [*lines, ""]
    return Program(text[:-1], blocks)


@dataclass(frozen=True)
class SimulatedReader:
    typical_duration_ms: float
    pupil_mm: float
    pace: float

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "SimulatedReader":
        return cls(210 * rng.lognormal(0, 0.08), rng.uniform(3.0, 4.2), rng.lognormal(0, 0.15))


def read_program(
    program: Program, demanding: set[int], reader: SimulatedReader, signal: str, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The trial's fixations and samples."""
    places = []
    for block in _blocks_in_reading_order(program, reader, rng):
        to_and_fro = signal == "scanpath" and not demanding.isdisjoint(block.lines)
        for line in _lines_visited(block, to_and_fro, rng):
            crawls = signal == "saccade" and line in demanding
            places += [(line, column) for column in _columns_fixated(program.columns(line), crawls, rng)]
    lines, columns = np.array(places).T
    under_demand = np.isin(lines, list(demanding))
    durations = reader.typical_duration_ms * rng.lognormal(0, 0.42, len(lines))
    if signal == "fixation":
        durations[under_demand] *= 1.3
    if signal == "cluster":
        _arrange_long_fixations(durations, lines, demanding, rng)
    durations = durations.clip(60).round()
    steps = durations + rng.integers(20, 60, len(lines))
    onsets = 500 + np.cumsum(steps) - steps
    off_code = rng.random(len(lines)) < _OFF_CODE_RATE
    fixations = pd.DataFrame(
        {
            "onset_ms": onsets.astype(int),
            "duration_ms": durations.astype(int),
            "line": pd.Series(lines, dtype="Int64").mask(off_code),
            "column": pd.Series(columns, dtype="Int64").mask(off_code),
            "x": (
                MARGIN_PX + np.where(off_code, 100, columns + rng.uniform(-1, 0, len(lines))) * CHARACTER_PX
            ).round(1),
            "y": (MARGIN_PX + (lines - rng.uniform(0.2, 0.8, len(lines))) * LINE_PX).round(1),
        }
    )
    return fixations, _pupil_samples(onsets, under_demand & (signal == "pupil"), reader, rng)


def _blocks_in_reading_order(
    program: Program, reader: SimulatedReader, rng: np.random.Generator
) -> list[Block]:
    """Once from top to bottom, then back to some blocks."""
    returns = rng.integers(len(program.blocks), size=rng.poisson(4 * reader.pace))
    return [*program.blocks, *(program.blocks[index] for index in returns)]


def _lines_visited(block: Block, to_and_fro: bool, rng: np.random.Generator) -> list[int]:
    """Each line equally often: straight through the block, or back and forth between pairs of its lines."""
    rounds = int(rng.integers(3, 5))
    if not to_and_fro:
        return list(block.lines) * rounds
    return [
        line
        for first in range(0, len(block.lines), 2)
        for line in list(block.lines[first : first + 2]) * rounds
    ]


def _columns_fixated(span: tuple[int, int], crawls: bool, rng: np.random.Generator) -> list[int]:
    count = 1 + rng.poisson(0.8)
    steps = rng.poisson(1.0 if crawls else 6.0, count)
    return (span[0] + (rng.integers(span[1] - span[0]) + np.cumsum(steps)) % (span[1] - span[0] + 1)).tolist()


def _arrange_long_fixations(
    durations: Floats, lines: np.ndarray, demanding: set[int], rng: np.random.Generator
) -> None:
    """A line keeps its durations. Under demand the long ones come together in time, otherwise apart."""
    for line in np.unique(lines):
        rows = np.flatnonzero(lines == line)
        starts_visit = np.diff(rows, prepend=-2) > 1
        visit = np.cumsum(starts_visit)
        crowding = (
            -np.bincount(visit)[visit] + visit / 1000
            if line in demanding
            else ~starts_visit + rng.random(len(rows))
        )
        durations[rows[np.argsort(crowding, kind="stable")]] = np.sort(durations[rows])[::-1]


def _pupil_samples(
    onsets: Floats, dilates: Bools, reader: SimulatedReader, rng: np.random.Generator
) -> pd.DataFrame:
    """Slow drift, a lagging response, the tracker's noise, and blinks."""
    times = np.arange(0, onsets[-1] + 2000, _SAMPLE_INTERVAL_MS)
    drift = lfilter([1], [1, -0.99], rng.normal(0, 0.012, len(times)))
    load = dilates[(onsets.searchsorted(times - 350, "right") - 1).clip(0)]
    response = lfilter([0.06], [1, -0.94], load.astype(float))
    sizes = reader.pupil_mm + drift + 0.22 * response + rng.normal(0, 0.01, len(times))
    for start in rng.uniform(0, times[-1], rng.poisson(times[-1] / 6000)):
        end = start + rng.uniform(100, 250)
        sizes[(times > start - 40) & (times < end + 60)] *= 0.8
        sizes[(times > start) & (times < end)] = np.nan
    return pd.DataFrame({"time_ms": times.round(2), "pupil": sizes.round(4)})
