"""`evidence`: the test by itself, without any tuning."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import pandas as pd

from gazeload.inference.evidence_cells import telling_groups, telling_measures
from gazeload.inference.weighing import MEASURE_COLUMNS, weigh
from gazeload.io.destination import Destination
from gazeload.io.display import notebook_html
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

_JSON, _CSV = "evidence.json", "evidence_measures.csv"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Evidence:
    """The outcome of `evidence`.

    Attributes:
        tells: Whether the gaze is shown to tell the target, which is where `p` is at most 0.05. False means
            "not shown", and not that there is no effect.
        p: The p-value of all gaze features together.
        groups: Each gaze group's p-value, adjusted for all that were tested. The smallest comes first.
        adjusted_for: The names of all that the gaze had to go beyond.
        not_gaze: The features that were not tested, as neither their name nor their group says that they are
            gaze.
        detectable: The effect of one feature that the test finds about three times in four on these data, in
            log-odds for each of its standard deviations. For a number, it is in standard deviations of the
            label. It is None if the study is too small to tell.
        directions: For each group whose clearest `statistic` is shown to tell, that one and its `direction`.
        measures: A row for each measure, with its adjusted `p`, its clearest `statistic`, and that one's
            partial `correlation`. It has a `direction` only if that statistic is shown to tell. `agrees` is
            False if another statistic goes the other way.
        sentence: The answer, in words that could stand in a paper.
        simulated: Whether the data are simulated.
        warnings: What may bias the result, with one entry for each cause.
        left_out: The `participant`, `task` and `reason` of each trial that was left out for an error.
    """

    tells: bool
    p: float
    groups: dict[str, float]
    adjusted_for: list[str]
    not_gaze: list[str]
    detectable: float | None
    directions: dict[str, dict[str, str]]
    measures: pd.DataFrame
    sentence: str
    simulated: bool
    warnings: list[str]
    left_out: list[dict[str, str]]

    def __repr__(self) -> str:
        return f"Evidence(tells={self.tells}, p={self.p:.3g})"

    def _repr_html_(self) -> str:
        tables = {
            "Feature groups": telling_groups(self.groups, self.directions),
            "The leading measures": telling_measures(self.measures),
        }
        return notebook_html(
            "Does the gaze tell?", "Simulated data. " * self.simulated + self.sentence, tables
        )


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
    destination = None if out is None else Destination(Path(out), (_JSON, _CSV), study_files(data))
    columns = columns or Columns()
    rows = load_rows(
        data, target, level, columns, Search(), settings, covariates=covariates, despite_errors=despite_errors
    )
    if rows.inputs.level == ROW:
        raise InputError(
            "The table has no participants, tasks or gaze to test. Name its columns with "
            f"{argument('Columns.participant')}, {argument('Columns.task')} and {argument('Columns.groups')}."
        )
    found = weigh(rows, target)
    measures = pd.DataFrame(found["measures"], columns=MEASURE_COLUMNS)
    if destination is not None:
        with destination.replaced() as folder:
            write_json(found, folder / _JSON)
            write_table(measures, folder / _CSV)
    return Evidence(**{one.name: found[one.name] for one in fields(Evidence)} | {"measures": measures})
