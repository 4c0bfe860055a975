"""`evidence`: test whether the gaze tells a target, without any tuning."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

import pandas as pd

from gazeload.analysis.evidence import MEASURE_COLUMNS, Evidence, weigh_evidence
from gazeload.io.destination import Destination
from gazeload.io.table_reading import PathArg
from gazeload.io.writing import write_json, write_table
from gazeload.study.config import Settings
from gazeload.study.folder import DataArg, study_files
from gazeload.tables.given_tables import Columns
from gazeload.tables.labelled_rows import load_rows
from gazeload.tables.target import Target
from gazeload_base.errors import InputError, argument
from gazeload_features.core.levels import ROW
from gazeload_pipelines.search.options import Search

_JSON_FILE = "evidence.json"
_CSV_FILE = "evidence_measures.csv"


def evidence(
    data: DataArg,
    target: str | Target,
    covariates: Sequence[str] = (),
    *,
    level: str | None = None,
    columns: Columns | None = None,
    settings: Settings | None = None,
    out: PathArg | None = None,
    despite_errors: bool = False,
) -> Evidence:
    """Test whether the gaze tells a target beyond reading time, the code, the reader and the covariates.

    It takes seconds, as nothing is tuned. `tune` runs the same test, and gets the same answer.

    Args:
        data: A study or a feature table, as in `tune`.
        target: The name of the label, or a `Target` that also says how to read it.
        covariates: Columns of the study's participants, trials or tasks, or of the feature table, that could
            sway both gaze and label, such as a site. The order of the trials is added wherever it is known.
        level: "line", "fragment", "trial" or "participant". By default, it is the level at which the study
            has the target.
        columns: How to read a feature table that gazeload did not make.
        settings: Feature settings that replace the study's own.
        out: A folder for evidence.json and evidence_measures.csv.
        despite_errors: Whether to keep the trials in which `check` finds an error.

    Returns:
        An `Evidence`.

    Examples:
        >>> study = gazeload.simulate("widening", participants=8, tasks=3, signal="pupil")
        >>> found = gazeload.evidence(study, "demanding")
        >>> found.tells, next(iter(found.groups))
        (True, 'pupil')
    """
    target = Target(target) if isinstance(target, str) else target
    destination = None if out is None else Destination(Path(out), (_JSON_FILE, _CSV_FILE), study_files(data))
    columns = columns or Columns()
    rows = load_rows(
        data, target, level, columns, Search(), settings, covariates=covariates, despite_errors=despite_errors
    )
    if rows.inputs.level == ROW:
        raise InputError(
            "The table has no participants, tasks or gaze to test. Name its columns with "
            f"{argument('Columns.participant')}, {argument('Columns.task')} and {argument('Columns.groups')}."
        )
    entries = weigh_evidence(rows, target)
    measures = pd.DataFrame(entries["measures"], columns=MEASURE_COLUMNS)
    if destination:
        with destination.replaced() as folder:
            write_json(entries, folder / _JSON_FILE)
            write_table(measures, folder / _CSV_FILE)
    attributes = {field.name: entries[field.name] for field in fields(Evidence)}
    attributes["measures"] = measures
    return Evidence(**attributes)
