"""Small Python programs for simulated participants to read."""

from dataclasses import dataclass

import numpy as np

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
