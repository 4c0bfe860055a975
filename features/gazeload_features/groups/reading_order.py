"""How nearly a trial's code was read like prose, from left to right and from the top down.

These are the measures of Busjahn et al. (ICPC 2015). Each of the local ones tells of the move that led to a
fixation, and is missing for a trial's first fixation and after a move between files.
"""

from collections.abc import Hashable, Sequence
from functools import partial
from itertools import groupby, repeat

import numpy as np
import pandas as pd

from gazeload_base.arrays import Bools, Floats, previous, starts_run
from gazeload_features.core.gaze import Gaze
from gazeload_features.core.recording import EXECUTION_INPUT
from gazeload_features.core.registry import BUSJAHN_2015, PEITEK_2020, measure
from gazeload_features.syntax.structure import source_keys
from gazeload_features.syntax.words import Words

_measure = partial(measure, group="scanpath", levels=["trial"], statistics=["mean"], source=BUSJAHN_2015)
_of_lines = partial(_measure, unit="0/1", inputs=["line"])
_of_words = partial(_measure, unit="0/1", inputs=["line", "column"])


@_of_lines(title="vertical next")
def vertical_next(gaze: Gaze) -> Floats:
    """Whether the eyes stayed on their line, or moved to the next line that counts."""
    return _of_moves(gaze, np.isin(gaze.once(_lines_down), (0, 1)))


@_of_lines(title="vertical later")
def vertical_later(gaze: Gaze) -> Floats:
    """Whether the eyes stayed on their line, or moved down by any number of lines."""
    return _of_moves(gaze, gaze.once(_lines_down) >= 0)


@_of_lines(title="moves down to the next line", source=PEITEK_2020)
def down_to_next_line(gaze: Gaze) -> Floats:
    """Whether the eyes moved to the next line that counts. A move within a line is not one of these."""
    return _of_moves(gaze, gaze.once(_lines_down) == 1)


@_of_lines(title="moves down to any line", source=PEITEK_2020)
def down_to_later_line(gaze: Gaze) -> Floats:
    """Whether the eyes moved down by any number of lines. A move within a line is not one of these."""
    return _of_moves(gaze, gaze.once(_lines_down) > 0)


@_of_words(title="horizontal later")
def horizontal_later(gaze: Gaze) -> Floats:
    """Whether the eyes stayed on their line, on the same word or a later one."""
    return _within_lines(gaze, gaze.once(_words_ahead) >= 0)


@_of_words(title="regression rate")
def regression_rate(gaze: Gaze) -> Floats:
    """Whether the eyes moved to an earlier word, on any line."""
    return _within_lines(gaze, gaze.once(_words_ahead) < 0) + (gaze.once(_lines_down) < 0)


@_of_words(title="line regression rate")
def line_regression_rate(gaze: Gaze) -> Floats:
    """Whether the eyes moved to an earlier word of the same line."""
    return _within_lines(gaze, gaze.once(_words_ahead) < 0)


@_measure(title="element coverage", unit="ratio", inputs=["line", "column", "source"])
def element_coverage(gaze: Gaze) -> Floats:
    """The share of the words that were fixated, among those on the lines that count in the files read."""
    word, count = gaze.once(_fixated_words)
    files = pd.DataFrame({"seen": word, "of": count}).groupby([gaze.trial, gaze.file_id])
    trials = files.agg({"seen": "nunique", "of": "first"}).groupby(level=0).sum()
    return (trials["seen"] / trials["of"]).to_numpy()[gaze.trial]


@_measure(title="story order", unit="ratio", inputs=["line"])
def story_order(gaze: Gaze) -> Floats:
    """How well the lines visited align with reading each fixated line once from the top down, from 0 to 1."""
    return gaze.once(_alignments)[gaze.trial, 0]


@_measure(title="repeated story order", unit="ratio", inputs=["line"])
def repeated_story_order(gaze: Gaze) -> Floats:
    """The same, against as many such readings in a row as align best."""
    return gaze.once(_alignments)[gaze.trial, 1]


@_measure(title="execution order", unit="ratio", inputs=["line", EXECUTION_INPUT])
def execution_order(gaze: Gaze) -> Floats:
    """How well the lines visited align with the order in which the program runs them, from 0 to 1."""
    return gaze.once(_execution_alignments)[gaze.trial, 0]


@_measure(title="repeated execution order", unit="ratio", inputs=["line", EXECUTION_INPUT])
def repeated_execution_order(gaze: Gaze) -> Floats:
    """The same, against as many such runs in a row as align best."""
    return gaze.once(_execution_alignments)[gaze.trial, 1]


def _of_moves(gaze: Gaze, holds: Bools) -> Floats:
    return np.where(starts_run(gaze.file_id), np.nan, holds)


def _within_lines(gaze: Gaze, holds: Bools) -> Floats:
    stays = gaze.once(_lines_down) == 0
    return np.where(stays & np.isnan(gaze.once(_words_ahead)), np.nan, _of_moves(gaze, stays & holds))


def _lines_down(gaze: Gaze) -> Floats:
    position = gaze.code.counted_up_to(gaze.fixations)
    return position - previous(position, gaze.file_id)


def _words_ahead(gaze: Gaze) -> Floats:
    """Only its sign tells. Without the code, a word is known by its text, or else by its column."""
    word = gaze.once(_fixated_words)[0]
    ahead = gaze["column"] - previous(gaze["column"], gaze.file_id)
    if "word" in gaze.fixations:
        text = gaze.fixations["word"]
        ahead = np.where((text == text.shift()) & (np.abs(ahead) < text.str.len()), 0, ahead)
    return np.where(np.isnan(word), ahead, word - previous(word, gaze.file_id))


def _fixated_words(gaze: Gaze) -> tuple[Floats, Floats]:
    """Each fixation's word by its number, and how many words of its file count. Both need the code."""
    word, count = np.full((2, len(gaze.fixations)), np.nan)
    if gaze.code.lines is None or "column" not in gaze.fixations:
        return word, count
    keys, lines, columns = source_keys(gaze.fixations), gaze["line"].astype(int), gaze["column"]
    code = gaze.code.lines.assign(counts=~gaze.code.is_ignored(gaze.code.lines))
    files = dict(iter(code.groupby(keys)))
    for place, own in gaze.fixations.groupby(keys):
        if place in files and len(words := Words.of("\n".join(files[place]["text"]))):
            rows = gaze.fixations.index.get_indexer(own.index)
            is_known = np.isin(lines[rows], words.lines) & ~np.isnan(columns[rows])
            word[rows] = np.where(is_known, words.at(lines[rows], columns[rows]), np.nan)
            count[rows] = files[place]["counts"].to_numpy()[words.lines - 1].sum()
    return word, count


def _alignments(gaze: Gaze) -> Floats:
    is_visit = starts_run(gaze.line_id)
    trials = np.split(gaze.line_id[is_visit], np.flatnonzero(starts_run(gaze.trial[is_visit]))[1:])
    return np.array([_aligned(visits.tolist(), np.unique(visits).tolist()) for visits in trials])


def _execution_alignments(gaze: Gaze) -> Floats:
    """Ignored lines get no fixations, and a line that runs twice in a row is one visit to the eyes."""
    run = gaze.code.executed
    assert run is not None

    def visits(rows: pd.DataFrame) -> list[Hashable]:
        return [place for place, _ in groupby(zip(rows.get("file", repeat("")), rows["line"], strict=False))]

    orders = {task: visits(own) for task, own in run[~gaze.code.is_ignored(run)].groupby("task")}
    return np.array(
        [
            _aligned(visits(own), orders[task])
            if (task := own["task"].iloc[0]) in orders
            else (np.nan, np.nan)
            for _, own in gaze.fixations.groupby(gaze.trial)
        ]
    )


def _aligned(visits: Sequence[Hashable], order: Sequence[Hashable]) -> tuple[float, float]:
    """The share of both sequences that a global alignment matches, with one reading and with the best number.

    Where a mismatch costs more than two gaps, the matches of Needleman and Wunsch's alignment are the longest
    common subsequence. This finds it for every number of readings at once, with a bit for each step of each.
    """
    steps, places = len(order), dict.fromkeys(visits, 0)
    readings = 2 * len(visits) // steps + 1
    everything = unmatched = (1 << steps * readings) - 1
    first_steps = everything // ((1 << steps) - 1)
    for step, line in enumerate(order):
        places[line] = places.get(line, 0) | first_steps << step
    for line in visits:
        matched = unmatched & places[line]
        unmatched = ((unmatched + matched) | (unmatched - matched)) & everything
    lengths = range(steps, steps * readings + 1, steps)
    shares = [2 * (size - (unmatched % (1 << size)).bit_count()) / (size + len(visits)) for size in lengths]
    return shares[0], max(shares)
