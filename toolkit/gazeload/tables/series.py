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
from gazeload_base.arrays import Floats, as_cells
from gazeload_base.errors import InputError
from gazeload_base.progress import Progress
from gazeload_base.wording import some_trials
from gazeload_features.core.fixation_sequences import (
    FixationSequence,
    area_fixations,
    area_paths,
    counted_fixations,
    fixation_sequences,
    window_features,
    word_reading_times,
)
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.core.recording import Recording, describe_input
from gazeload_pipelines.data import dataset

_CENTRE_AND_SPREAD = ["mean", "median", "std"]


def sequences_for(
    table: pd.DataFrame, study: Study, recording: Recording, remembered: Sequence[list[str]] = ()
) -> list[FixationSequence]:
    """Find the fixation sequence of each row's trial. `remembered` is the code that a model has stored."""
    fixations = counted_fixations(recording)
    code = code_of(study, fixations, remembered)
    sequences = fixation_sequences(fixations, code)
    trials = pd.MultiIndex.from_frame(table[TRIAL_KEYS])
    is_unrecorded = ~trials.isin(sequences)
    if is_unrecorded.any():
        raise InputError(
            f"These trials have features, but no fixations: {some_trials(table[is_unrecorded])}. Add them."
        )
    return [sequences[trial] for trial in trials]


def with_series(
    table: pd.DataFrame,
    sequences: Sequence[FixationSequence],
    inputs: Inputs,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Add a column for each of the inputs' series. Each of its cells holds the array of one trial."""
    if dataset.WINDOW_PUPIL in inputs.series and "pupil" not in sequences[0].fixations:
        raise InputError(f"The model was trained with {describe_input('pupil')}, which is absent. Add it.")
    arrays = {}
    for name in inputs.series:
        if name in _GAZE_SERIES:
            arrays[name] = [_GAZE_SERIES[name](sequence) for sequence in sequences]
    for number, (name, fingerprint) in enumerate(inputs.encoders.items()):
        encoder = CodeEncoder(name, fingerprint)
        arrays[dataset.embeddings_column(number)] = _embeddings(sequences, encoder, progress)
    columns = {name: as_cells(arrays[name]) for name in inputs.series}
    return table.assign(**columns)


def _embeddings(
    sequences: Sequence[FixationSequence], encoder: CodeEncoder, progress: Progress | None
) -> list[Floats]:
    """Embed the code of each trial, as an array of shape (words of all its files, hidden size)."""
    words_by_text = {words.text: words for sequence in sequences for words in sequence.files.values()}
    vectors = {}
    for done, (text, words) in enumerate(words_by_text.items(), 1):
        vectors[text] = encoder.embed(words)
        if progress:
            progress(f"Encoding the code with {encoder.name}", done, len(words_by_text))

    # Trials that show the same code share one array.
    texts_by_trial = [tuple(words.text for words in sequence.files.values()) for sequence in sequences]
    stacked = {texts: np.vstack([vectors[text] for text in texts]) for texts in set(texts_by_trial)}
    return [stacked[texts] for texts in texts_by_trial]


def _fixations_by_window(sequence: FixationSequence) -> Floats:
    return window_features(sequence, sequence["duration_ms"], ["count", "sum", *_CENTRE_AND_SPREAD])


def _saccades_by_window(sequence: FixationSequence) -> Floats:
    return window_features(sequence, sequence.amplitudes, ["sum", *_CENTRE_AND_SPREAD])


def _pupil_by_window(sequence: FixationSequence) -> Floats:
    return window_features(sequence, sequence["pupil"], ["max", "min", *_CENTRE_AND_SPREAD])


_GAZE_SERIES: dict[str, Callable[[FixationSequence], NDArray[Any]]] = {
    dataset.FIXATED_WORD: lambda sequence: sequence.fixated,
    dataset.POSITION: lambda sequence: sequence.fixated,
    dataset.DURATION: lambda sequence: sequence["duration_ms"],
    dataset.LENGTH: lambda sequence: np.array([len(sequence.fixated)]),
    dataset.WINDOW_FIXATIONS: _fixations_by_window,
    dataset.WINDOW_SACCADES: _saccades_by_window,
    dataset.WINDOW_PUPIL: _pupil_by_window,
    dataset.WORD_DURATIONS: word_reading_times,
    dataset.AREA_FIXATIONS: area_fixations,
    dataset.AREA_PATHS: area_paths,
}
