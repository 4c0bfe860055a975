"""How nearly a trial's code was read like prose, from left to right and from the top down.

These are the measures of Busjahn et al. (ICPC 2015). Each of the local ones tells of the move that led to a
fixation, and is missing for a trial's first fixation and after a move between files.
"""

from collections.abc import Hashable, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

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
    return _within_files(gaze, np.isin(gaze.once(_lines_down), (0, 1)))


@_of_lines(title="vertical later")
def vertical_later(gaze: Gaze) -> Floats:
    """Whether the eyes stayed on their line, or moved down by any number of lines."""
    return _within_files(gaze, gaze.once(_lines_down) >= 0)


@_of_lines(title="moves down to the next line", source=PEITEK_2020)
def down_to_next_line(gaze: Gaze) -> Floats:
    """Whether the eyes moved to the next line that counts. A move within a line is not one of these."""
    return _within_files(gaze, gaze.once(_lines_down) == 1)


@_of_lines(title="moves down to any line", source=PEITEK_2020)
def down_to_later_line(gaze: Gaze) -> Floats:
    """Whether the eyes moved down by any number of lines. A move within a line is not one of these."""
    return _within_files(gaze, gaze.once(_lines_down) > 0)


@_of_words(title="horizontal later")
def horizontal_later(gaze: Gaze) -> Floats:
    """Whether the eyes stayed on their line, on the same word or a later one."""
    return _within_lines(gaze, gaze.once(_words_ahead) >= 0)


@_of_words(title="regression rate")
def regression_rate(gaze: Gaze) -> Floats:
    """Whether the eyes moved to an earlier word, on any line."""
    moved_up = gaze.once(_lines_down) < 0
    return _within_lines(gaze, gaze.once(_words_ahead) < 0) + moved_up


@_of_words(title="line regression rate")
def line_regression_rate(gaze: Gaze) -> Floats:
    """Whether the eyes moved to an earlier word of the same line."""
    return _within_lines(gaze, gaze.once(_words_ahead) < 0)


@_measure(title="element coverage", unit="ratio", inputs=["line", "column", "source"])
def element_coverage(gaze: Gaze) -> Floats:
    """The share of the words that were fixated, among those on the lines that count in the files read."""
    words = gaze.once(_fixated_words)
    table = pd.DataFrame({"fixated": words.numbers, "total": words.totals})
    files = table.groupby([gaze.trial, gaze.file_id]).agg({"fixated": "nunique", "total": "first"})
    trials = files.groupby(level=0).sum()
    return (trials["fixated"] / trials["total"]).to_numpy()[gaze.trial]


@_measure(title="story order", unit="ratio", inputs=["line"])
def story_order(gaze: Gaze) -> Floats:
    """How well the lines visited align with reading each fixated line once from the top down, from 0 to 1."""
    return gaze.once(_story_alignments)[gaze.trial, 0]


@_measure(title="repeated story order", unit="ratio", inputs=["line"])
def repeated_story_order(gaze: Gaze) -> Floats:
    """The same, against as many such readings in a row as align best."""
    return gaze.once(_story_alignments)[gaze.trial, 1]


@_measure(title="execution order", unit="ratio", inputs=["line", EXECUTION_INPUT])
def execution_order(gaze: Gaze) -> Floats:
    """How well the lines visited align with the order in which the program runs them, from 0 to 1."""
    return gaze.once(_execution_alignments)[gaze.trial, 0]


@_measure(title="repeated execution order", unit="ratio", inputs=["line", EXECUTION_INPUT])
def repeated_execution_order(gaze: Gaze) -> Floats:
    """The same, against as many such runs in a row as align best."""
    return gaze.once(_execution_alignments)[gaze.trial, 1]


def _within_files(gaze: Gaze, flags: Bools) -> Floats:
    """Turn flags of moves into 1 and 0, and into NaN where a fixation is the first in a trial or a file."""
    return np.where(starts_run(gaze.file_id), np.nan, flags)


def _within_lines(gaze: Gaze, flags: Bools) -> Floats:
    """Do the same, but count only the moves within a line. They are missing where a word is unknown."""
    stays_on_line = gaze.once(_lines_down) == 0
    is_unknown = stays_on_line & np.isnan(gaze.once(_words_ahead))
    return np.where(is_unknown, np.nan, _within_files(gaze, stays_on_line & flags))


def _lines_down(gaze: Gaze) -> Floats:
    """Count the lines that each move went down, leaving out the ignored ones."""
    counted_lines = gaze.code.counted_up_to(gaze.fixations)
    return counted_lines - previous(counted_lines, gaze.file_id)


def _words_ahead(gaze: Gaze) -> Floats:
    """Give a number that is positive for a move to a later word, negative for an earlier one, and else 0.

    Without the code, a word is known by its text, or else by its column.
    """
    columns_ahead = gaze["column"] - previous(gaze["column"], gaze.file_id)
    if "word" in gaze.fixations:
        texts = gaze.fixations["word"]
        is_same_word = (texts == texts.shift()) & (np.abs(columns_ahead) < texts.str.len())
        columns_ahead = np.where(is_same_word, 0, columns_ahead)
    numbers = gaze.once(_fixated_words).numbers
    return np.where(np.isnan(numbers), columns_ahead, numbers - previous(numbers, gaze.file_id))


class _FixatedWords(NamedTuple):
    """For each fixation, the number of its word in its file, and how many words of that file count."""

    numbers: Floats
    totals: Floats


def _fixated_words(gaze: Gaze) -> _FixatedWords:
    """Look each fixation's word up in the code. Both results are missing where the code is unknown."""
    numbers = np.full(len(gaze.fixations), np.nan)
    totals = np.full(len(gaze.fixations), np.nan)
    if gaze.code.lines is None or "column" not in gaze.fixations:
        return _FixatedWords(numbers, totals)

    keys = source_keys(gaze.fixations)
    lines = gaze["line"].astype(int)
    columns = gaze["column"]
    code = gaze.code.lines.assign(is_counted=~gaze.code.is_ignored(gaze.code.lines))
    code_by_source = dict(iter(code.groupby(keys)))
    for source, fixations in gaze.fixations.groupby(keys):
        if source not in code_by_source:
            continue
        source_lines = code_by_source[source]
        words = Words.of("\n".join(source_lines["text"]))
        if len(words) == 0:
            continue
        rows = gaze.fixations.index.get_indexer(fixations.index)
        is_known = np.isin(lines[rows], words.lines) & ~np.isnan(columns[rows])
        numbers[rows] = np.where(is_known, words.at(lines[rows], columns[rows]), np.nan)
        totals[rows] = source_lines["is_counted"].to_numpy()[words.lines - 1].sum()
    return _FixatedWords(numbers, totals)


def _story_alignments(gaze: Gaze) -> Floats:
    """Align each trial's visits with its fixated lines from the top down. The shape is (trials, 2)."""
    opens_visit = starts_run(gaze.line_id)
    trial_starts = np.flatnonzero(starts_run(gaze.trial[opens_visit]))
    scores = []
    for visits in np.split(gaze.line_id[opens_visit], trial_starts[1:]):
        scores.append(_alignment_scores(visits.tolist(), np.unique(visits).tolist()))
    return np.array(scores)


def _execution_alignments(gaze: Gaze) -> Floats:
    """Align each trial's visits with the order in which its task's lines run. The shape is (trials, 2)."""
    assert gaze.code.executed is not None
    # Ignored lines get no fixations, and a line that runs twice in a row is one visit to the eyes.
    executed = gaze.code.executed[~gaze.code.is_ignored(gaze.code.executed)]
    orders = {task: _line_visits(steps) for task, steps in executed.groupby("task")}
    scores = []
    for _, fixations in gaze.fixations.groupby(gaze.trial):
        task = fixations["task"].iloc[0]
        if task in orders:
            scores.append(_alignment_scores(_line_visits(fixations), orders[task]))
        else:
            scores.append((np.nan, np.nan))
    return np.array(scores)


def _line_visits(rows: pd.DataFrame) -> list[Hashable]:
    """List the rows' lines, with their files if they have any, and without direct repeats."""
    places = zip(rows["file"], rows["line"], strict=True) if "file" in rows else rows["line"]
    return [place for place, _ in groupby(places)]


def _alignment_scores(visits: Sequence[Hashable], order: Sequence[Hashable]) -> tuple[float, float]:
    """Align the visits with one reading in this order, and with as many readings in a row as fit best.

    A score is the share of both sequences that Needleman and Wunsch's global alignment matches. Where a
    mismatch costs more than two gaps, those matches are the longest common subsequence. The bit-parallel
    algorithm for that has a bit for each step of each reading, so it solves every number of readings at once.
    """
    steps = len(order)
    most_readings = 2 * len(visits) // steps + 1
    all_bits = (1 << (steps * most_readings)) - 1
    first_step_bits = all_bits // ((1 << steps) - 1)
    bits_of_line = dict.fromkeys([*visits, *order], 0)
    for step, line in enumerate(order):
        bits_of_line[line] |= first_step_bits << step

    # Among the lowest n bits, the zeros count the subsequence that the visits share with the first n steps.
    unmatched = all_bits
    for line in visits:
        matches = unmatched & bits_of_line[line]
        unmatched = ((unmatched + matches) | (unmatched - matches)) & all_bits

    scores = []
    for readings in range(1, most_readings + 1):
        length = steps * readings
        common = length - (unmatched % (1 << length)).bit_count()
        scores.append(2 * common / (length + len(visits)))
    return scores[0], max(scores)
