"""Scoring new data with a registered model."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from gazeload.importing.import_options import Stimuli, Trials, as_paths
from gazeload.importing.importer import import_study
from gazeload.importing.readers.export import ExportFile
from gazeload.importing.readers.reader_registry import PLAIN_TABLE, reader_for
from gazeload.importing.readers.reading_options import Reading
from gazeload.importing.readers.vendor_table import has_header
from gazeload.io.destination import Destination
from gazeload.io.table_reading import PathArg
from gazeload.model.model import Model
from gazeload.model.scoring import ScoredRows, ScoringOptions, score_rows
from gazeload.reports.score_files import SCORE_SUFFIXES, save_scores
from gazeload.study.folder import DataArg, find_ready_made, find_tables, study_files
from gazeload.tracking.registry import as_model
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import Finding, listening
from gazeload_features.signals.detection import Detection


def predict(
    reference: str | Model,
    data: DataArg | Sequence[PathArg],
    *,
    store: PathArg | None = None,
    contributions: bool = False,
    shap: bool = False,
    despite_errors: bool = False,
    whole_trials: bool = False,
    out: PathArg | None = None,
    repository: PathArg | None = None,
    stimuli: Stimuli | None = None,
    reading: Reading | None = None,
    trials: Trials | None = None,
    detection: Detection | None = None,
) -> pd.DataFrame:
    """Score new data with a trained model.

    Args:
        reference: A `Model`, or the name of a registered one: `NAME`, `NAME@ALIAS` or `NAME@VERSION`.
        data: A study, a table of fixations, a feature table, or a tracker's exports.
        store: The MLflow store, as a folder or a URI. The default is `$MLFLOW_TRACKING_URI`, or else
            `mlruns`.
        contributions: Whether to add each feature group's part in each score, as `Model.predict` does.
        shap: Whether to add each feature's SHAP value. A page then tells why each row got its score.
        despite_errors: Whether to score a trial in which `check` finds an error, as in `Model.predict`.
        whole_trials: Whether you vouch that a feature table's trials are whole, as in `Model.predict`.
        out: A file to write the scores to. It may end in .csv, .parquet, .json, .html or .sarif.
        repository: For SARIF, the root of the repository in which to find the files of the code that was
            read.
        stimuli: For exports, the code that was shown.
        reading: For exports, how to read them.
        trials: For exports, how to find the participants and trials.
        detection: For exports, how to find fixations.

    Returns:
        A table with the key, the `score` and the `predicted` label of each row, as in `Model.predict`.

    Examples:
        >>> # `result` is from the example of `tune`.
        >>> new = gazeload.simulate("new", participants=1, tasks=2, seed=1)
        >>> scores = gazeload.predict(result.model, new, out="scores.html")
        >>> list(scores)
        ['participant', 'task', 'fragment', 'score', 'predicted']
        >>> scores.equals(gazeload.predict("demand", new))
        True
    """
    importing = {"stimuli": stimuli, "reading": reading, "trials": trials, "detection": detection}
    asked = ScoringOptions(None, contributions, shap, despite_errors, whole_trials)
    return score(reference, data, store, asked, out, importing, repository).like(data)


def score(
    reference: str | Model,
    data: DataArg | Sequence[PathArg],
    store: PathArg | None,
    asked: ScoringOptions,
    out: PathArg | None,
    importing: dict[str, Any],
    repository: PathArg | None,
) -> ScoredRows:
    paths = as_paths(data) if isinstance(data, str | PathLike | Sequence) else []
    inputs = [file for one in (data, *paths) for file in study_files(one)]
    destination = None if out is None else Destination.of_file(Path(out), SCORE_SUFFIXES, inputs)
    if repository is not None and not Path(repository).is_dir():
        raise InputError(f"{repository} is not a folder. Give {argument('repository')} the root of the code.")
    model = as_model(reference, store)
    has_options = any(option not in (None, type(option)()) for option in importing.values())
    if len(paths) > 1 or (paths and _is_export(paths[0], has_options)):
        with tempfile.TemporaryDirectory() as scratch:
            with listening(quiet=True) as heard:
                notes = import_study(paths, scratch, **importing).notes
            told = notes[notes["kind"].isin(["assumed", "dropped"])].drop_duplicates("note").to_numpy()
            earlier = [
                Finding("note", kind, f"{file}: {note}" if file else note) for file, kind, note in told
            ]
            # The gate finds those of single trials again.
            earlier += [one for one in heard if not one.who]
            scored = score_rows(model.trained, scratch, replace(asked, pupil_cleaned=False), earlier)
            # The code is read while its folder is there.
            _ = scored.lines
    elif has_options:
        raise InputError(
            "The options of an import apply to exports, and this is a study or a table. Leave them out."
        )
    else:
        scored = score_rows(model.trained, paths[0] if paths else data, asked)
    if destination:
        save_scores(scored, reference if isinstance(reference, str) else "", destination, repository)
    return scored


def _is_export(path: Path, has_options: bool) -> bool:
    """A table under our own names is one only if it has samples, or options say how to read it."""
    if not path.is_file():
        return path.is_dir() and "fixations" not in find_tables(path) and not find_ready_made(path)
    found = reader_for(file := ExportFile(path))
    return has_options or (found is not None and (found.name != PLAIN_TABLE or has_header(file, "timems")))
