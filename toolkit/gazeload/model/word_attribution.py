"""What the fixations on each word add to one trial's score."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gazeload.study.folder import Study, recording_of
from gazeload_base.errors import InputError, argument
from gazeload_base.wording import some_trials
from gazeload_features.core.fixation_sequences import FixationSequence
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_pipelines.data.dataset import DURATION, FIXATED, POSITION, as_cells
from gazeload_pipelines.models.averaging import AveragingEnsemble


def only_trial(study: Study, participant: str | None, task: str | None) -> Study:
    fixations = recording_of(study, "trial").fixations
    chosen = fixations
    for column, value in zip(TRIAL_KEYS, (participant, task), strict=True):
        chosen = chosen if value is None else chosen[chosen[column] == str(value)]
    if (count := len(chosen[TRIAL_KEYS].drop_duplicates())) != 1:
        raise InputError(
            f"{count} trials of {study.name} match, and one is explained at a time. Choose it with "
            f"{argument('participant')} and {argument('task')} from: "
            f"{some_trials(chosen if count else fixations)}."
        )
    return replace(study, fixations=chosen)


def attribute_words(
    ensemble: AveragingEnsemble, features: pd.DataFrame, course: FixationSequence
) -> pd.DataFrame:
    """A word's fixations are taken out, and the others stretched over their time.

    The length and any trial features stay as they are, or every word would just show how long it was read.
    """
    words = pd.concat(
        pd.DataFrame({"file": file, "line": one.lines, "column": one.columns, "word": one.spelled()})
        for file, one in course.files.items()
    ).reset_index(drop=True)
    seen = np.unique(course.fixated)
    # With only one word fixated, no reading is left to compare with.
    removed = seen if len(seen) > 1 else seen[:0]
    kept = [course.fixated != word for word in (-1, *removed)]
    variants = features.iloc[np.zeros(len(kept), dtype=int)]
    for name in {FIXATED, POSITION, DURATION} & set(features):
        variants[name] = as_cells([features[name].iloc[0][steps] for steps in kept])
    scores, attribution = ensemble.score(variants), np.zeros(len(words))
    scores = scores if scores.ndim == 1 else scores[:, scores[0].argmax()]
    attribution[removed] = scores[0] - scores[1:]
    return words.drop(columns=[] if any(course.files) else "file").assign(
        fixations=np.bincount(course.fixated, minlength=len(words)),
        duration_ms=np.bincount(course.fixated, course["duration_ms"], len(words)),
        attribution=attribution,
    )
