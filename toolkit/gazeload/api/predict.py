"""`predict`: scoring a study, a table or a tracker's exports with a trained model."""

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
        shap: Whether to add each feature's SHAP value. Without it, a page explains up to 1,000 rows, the
            highest first.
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
    import_options = {"stimuli": stimuli, "reading": reading, "trials": trials, "detection": detection}
    options = ScoringOptions(
        contributions=contributions, shap=shap, despite_errors=despite_errors, whole_trials=whole_trials
    )
    scored = score(reference, data, store, options, out, import_options, repository)
    return scored.aligned_with(data)


def score(
    reference: str | Model,
    data: DataArg | Sequence[PathArg],
    store: PathArg | None,
    options: ScoringOptions,
    out: PathArg | None,
    import_options: dict[str, Any],
    repository: PathArg | None,
) -> ScoredRows:
    """Do the work of `predict`, and return the scores together with what the console shows beside them."""
    paths = as_paths(data) if isinstance(data, str | PathLike | Sequence) else []
    input_files = [file for source in (data, *paths) for file in study_files(source)]
    destination = None
    if out is not None:
        destination = Destination.of_file(Path(out), SCORE_SUFFIXES, input_files)
    if repository is not None and not Path(repository).is_dir():
        raise InputError(f"{repository} is not a folder. Give {argument('repository')} the root of the code.")

    model = as_model(reference, store)
    has_import_options = not all(map(_is_default, import_options.values()))
    if _are_exports(paths, has_import_options):
        scored = _score_exports(model, paths, options, import_options)
    elif has_import_options:
        raise InputError(
            "The options of an import apply to exports, and this is a study or a table. Leave them out."
        )
    else:
        scored = score_rows(model.trained, paths[0] if paths else data, options)

    if destination:
        model_name = reference if isinstance(reference, str) else ""
        save_scores(scored, model_name, destination, repository)
    return scored


def _is_default(option: Any) -> bool:
    """Tell whether an option of the import is None, or an object such as `Reading()` with nothing set."""
    return option is None or option == type(option)()


def _are_exports(paths: Sequence[Path], has_import_options: bool) -> bool:
    """Tell a tracker's exports from a study or a table that can be scored as it is."""
    if len(paths) != 1:
        return len(paths) > 1
    path = paths[0]
    if path.is_dir():
        is_study = "fixations" in find_tables(path) or find_ready_made(path)
        return not is_study
    if not path.is_file():
        return False

    file = ExportFile(path)
    file_reader = reader_for(file)
    if has_import_options:
        return True
    if file_reader is None:
        return False
    # A table under our own column names needs an import only if it holds samples.
    return file_reader.name != PLAIN_TABLE or has_header(file, "timems")


def _score_exports(
    model: Model, paths: Sequence[Path], options: ScoringOptions, import_options: dict[str, Any]
) -> ScoredRows:
    """Import the exports as a temporary study, and score that."""
    with tempfile.TemporaryDirectory() as study_folder:
        with listening(quiet=True) as import_findings:
            imported = import_study(paths, study_folder, **import_options)
        findings = _notes_as_findings(imported.notes)
        # Those about a participant or a task are found again when the study is scored.
        findings += [finding for finding in import_findings if not finding.who]
        scored = score_rows(model.trained, study_folder, replace(options, pupil_cleaned=False), findings)
        # The code is read, and kept, while its folder is still there.
        _ = scored.lines
    return scored


def _notes_as_findings(notes: pd.DataFrame) -> list[Finding]:
    """Pass on what an import assumed or dropped, each note once."""
    notable = notes[notes["kind"].isin(["assumed", "dropped"])].drop_duplicates("note")
    findings = []
    for file, kind, note in notable.to_numpy():
        message = f"{file}: {note}" if file else note
        findings.append(Finding("note", kind, message))
    return findings
