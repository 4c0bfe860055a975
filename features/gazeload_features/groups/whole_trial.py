"""Measures of a whole trial's reading: how words are read again, and how often the eyes leave the code."""

from functools import partial

import numpy as np
import pandas as pd

from gazeload_base.arrays import Bools, Floats, Ints, number_rows
from gazeload_features.core.gaze import Gaze
from gazeload_features.core.registry import OWN, READING_RESEARCH, measure

_of_words = partial(measure, levels=["trial"], inputs=["line", "word"], source=READING_RESEARCH)
_of_departures = partial(
    measure, group="scanpath", levels=["trial"], inputs=["line"], statistics=["mean", "sum"], source=OWN
)


@_of_words(title="time on a word", group="fixation", unit="log ms", statistics=["mean", "median", "max"])
def log_word_duration(gaze: Gaze) -> Floats:
    """The logarithm of the summed durations on a word, once for each word that was fixated."""
    word = gaze.once(_word_ids)
    word_durations = np.bincount(word, weights=gaze["duration_ms"])
    return np.where(refixation(gaze), np.nan, np.log1p(word_durations)[word])


@_of_words(title="time on a letter", group="fixation", unit="log ms", statistics=["mean", "median"])
def log_letter_duration(gaze: Gaze) -> Floats:
    """The logarithm of a word's summed durations per character, once for each word that was fixated."""
    length = gaze.fixations["word"].str.len().to_numpy(dtype=float)
    return log_word_duration(gaze) - np.log(length.clip(1))


@_of_words(title="words read again", group="scanpath", unit="0/1", statistics=["mean"])
def refixation(gaze: Gaze) -> Bools:
    """Whether the word was fixated before."""
    return pd.Series(gaze.once(_word_ids)).duplicated().to_numpy()


@_of_departures(title="looks away from the code", unit="0/1")
def departure(gaze: Gaze) -> Bools:
    """Whether the eyes leave the code before the next fixation that counts, as for a look at the question."""
    return gaze["off_code_after"] > 0


@_of_departures(title="fixations off the code", unit="count")
def off_code_count(gaze: Gaze) -> Floats:
    """The fixations off the code before the next one that counts."""
    return gaze["off_code_after"]


def _word_ids(gaze: Gaze) -> Ints:
    """Number each fixation's word. The same text on the same line is one word."""
    text_codes, _ = pd.factorize(gaze.fixations["word"], sort=True)
    return number_rows(gaze.line_id, text_codes)
