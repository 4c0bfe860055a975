"""The series that a model reads, from a study's fixations and code. Training and prediction share this."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gazeload.study.folder import Study
from gazeload.study.sources import code_of
from gazeload.tables.code_encoder import CodeEncoder
from gazeload.tables.inputs import Inputs
from gazeload_base.arrays import Floats
from gazeload_base.errors import InputError
from gazeload_base.progress import Progress
from gazeload_base.wording import some_trials
from gazeload_features.core.fixation_sequences import (
    FixationSequence,
    area_fixations,
    area_paths,
    by_window,
    by_word,
    counted_fixations,
    courses_of,
)
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.core.recording import Recording, describe_input
from gazeload_pipelines.data import dataset as series

_SPREAD = ["mean", "median", "std"]
_FROM_GAZE: dict[str, Callable[[FixationSequence], NDArray[Any]]] = {
    series.FIXATED: lambda course: course.fixated,
    series.POSITION: lambda course: course.fixated,
    series.DURATION: lambda course: course["duration_ms"],
    series.LENGTH: lambda course: np.array([len(course.fixated)]),
    series.WINDOW_FIXATIONS: lambda course: by_window(
        course, course["duration_ms"], ["count", "sum", *_SPREAD]
    ),
    series.WINDOW_SACCADES: lambda course: by_window(course, course.amplitudes, ["sum", *_SPREAD]),
    series.WINDOW_PUPIL: lambda course: by_window(course, course["pupil"], ["max", "min", *_SPREAD]),
    series.WORD_DURATIONS: by_word,
    series.AREA_FIXATIONS: area_fixations,
    series.AREA_PATHS: area_paths,
}


def sequences_for(
    table: pd.DataFrame, study: Study, recording: Recording, remembered: Sequence[list[str]] = ()
) -> list[FixationSequence]:
    """The course of each row of the table."""
    fixations = counted_fixations(recording)
    code = code_of(study, fixations, remembered)
    courses = courses_of(fixations, code)
    trials = pd.MultiIndex.from_frame(table[TRIAL_KEYS])
    if (lacking := ~trials.isin(courses)).any():
        raise InputError(
            f"These trials have features, but no fixations: {some_trials(table[lacking])}. Add them."
        )
    return [courses[trial] for trial in trials]


def with_series(
    table: pd.DataFrame, courses: Sequence[FixationSequence], inputs: Inputs, progress: Progress | None = None
) -> pd.DataFrame:
    if series.WINDOW_PUPIL in inputs.series and "pupil" not in courses[0].fixations:
        raise InputError(f"The model was trained with {describe_input('pupil')}, which is absent. Add it.")
    cells = {name: list(map(_FROM_GAZE[name], courses)) for name in inputs.series if name in _FROM_GAZE}
    for number, encoder in enumerate(inputs.encoders.items()):
        cells[series.embeddings_column(number)] = _embeddings(courses, CodeEncoder(*encoder), progress)
    return table.assign(**{name: series.as_cells(cells[name]) for name in inputs.series})


def _embeddings(
    courses: Sequence[FixationSequence], encoder: CodeEncoder, progress: Progress | None
) -> list[Floats]:
    texts = {words.text: words for course in courses for words in course.files.values()}
    vectors = {}
    for done, (text, words) in enumerate(texts.items(), 1):
        vectors[text] = encoder.embed(words)
        if progress:
            progress(f"Encoding the code with {encoder.name}", done, len(texts))
    seen = [tuple(words.text for words in course.files.values()) for course in courses]
    joined = {files: np.vstack([vectors[text] for text in files]) for files in set(seen)}
    return [joined[files] for files in seen]
