"""Attributing a trial's score to the words of the code, by occlusion."""

import numpy as np
import pandas as pd

from gazeload_base.arrays import Floats, as_cells
from gazeload_features.core.fixation_sequences import FixationSequence
from gazeload_pipelines.data.dataset import DURATION, FIXATED_WORD, POSITION
from gazeload_pipelines.models.averaging import AveragingEnsemble


def attribute_words(
    ensemble: AveragingEnsemble, features: pd.DataFrame, sequence: FixationSequence
) -> pd.DataFrame:
    """List the words of the code, each with its fixations and with what they add to the trial's score.

    The first row of `features` is the trial.
    """
    words = _words_of(sequence)
    return words.assign(
        fixations=np.bincount(sequence.fixated, minlength=len(words)),
        duration_ms=np.bincount(sequence.fixated, sequence["duration_ms"], minlength=len(words)),
        attribution=_occlusion_attributions(ensemble, features, sequence, len(words)),
    )


def _words_of(sequence: FixationSequence) -> pd.DataFrame:
    """List each word of the code with its place. The column `file` is there only if the files have names."""
    tables = []
    for file, code in sequence.files.items():
        columns = {"file": file, "line": code.lines, "column": code.columns, "word": code.spelled()}
        tables.append(pd.DataFrame(columns))
    words = pd.concat(tables, ignore_index=True)
    if not any(sequence.files):
        words = words.drop(columns="file")
    return words


def _occlusion_attributions(
    ensemble: AveragingEnsemble, features: pd.DataFrame, sequence: FixationSequence, word_count: int
) -> Floats:
    """Subtract, for each word, the score without its fixations from the trial's. The shape is (words,).

    The remaining fixations are rescaled to fill the time. The length and any trial features stay as they are,
    or every word would just show how long it was read.
    """
    occluded_words = np.unique(sequence.fixated)
    if len(occluded_words) == 1:
        # Without its only fixated word, the trial has no reading to compare with.
        occluded_words = occluded_words[:0]

    # The first variant is the trial as it was. Each of the others lacks one word.
    kept_fixations = [np.ones(len(sequence.fixated), dtype=bool)]
    kept_fixations += [sequence.fixated != word for word in occluded_words]
    variants = features.iloc[np.zeros(len(kept_fixations), dtype=int)]
    for name in {FIXATED_WORD, POSITION, DURATION} & set(features):
        series = features[name].iloc[0]
        variants[name] = as_cells([series[is_kept] for is_kept in kept_fixations])

    scores = ensemble.score(variants)
    if scores.ndim > 1:
        predicted_class = scores[0].argmax()
        scores = scores[:, predicted_class]
    attributions = np.zeros(word_count)
    attributions[occluded_words] = scores[0] - scores[1:]
    return attributions
