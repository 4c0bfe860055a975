"""`describe`: who read what for how long, with which labels, and how conditions differ."""

from collections.abc import Sequence
from dataclasses import MISSING, fields, replace
from functools import partial
from pathlib import Path

import pandas as pd

from gazeload.analysis.describe.description import Description, area_tables, reading_tables, summary_tables
from gazeload.analysis.describe.factors import (
    Order,
    condition,
    design_of,
    made_columns,
    order_to_hold,
    reject_doubtful_measures,
)
from gazeload.analysis.describe.reading import study_tokens
from gazeload.io.destination import Destination
from gazeload.io.table_reading import PathArg
from gazeload.reports.describe_page import FILES, write_description
from gazeload.study.code import with_derived_code
from gazeload.study.families import family_column
from gazeload.study.folder import StudyArg, as_study, recording_of, study_files
from gazeload.study.quality_gate import admitted
from gazeload.study.sources import known_sources
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import for_result, listening
from gazeload_features.core.levels import TRIAL_KEYS


def describe(
    study: StudyArg,
    *,
    by: str | Sequence[str] | None = None,
    covariates: Sequence[str] = (),
    interaction: bool = False,
    within: str | None = None,
    measures: Sequence[str] = (),
    order: Order = (),
    nominal: Sequence[str] = (),
    out: PathArg | None = None,
    despite_errors: bool = False,
) -> Description:
    """Describe a study's tasks, labels and reading, and compare groups or conditions.

    Args:
        study: A study folder, a `Study`, or a dict of a study's tables.
        by: One or more columns of participants.csv, trials.csv or tasks.csv. Each is tested with the others
            held constant: text as 2 to 8 groups, and a number by its trend.
        covariates: Further columns to hold constant, such as an age. The order of the trials always is.
        interaction: Whether to also test if the effect of the first of `by` depends on the second.
        within: A column for each of whose values the comparison is repeated.
        measures: The measures to compare in place of the usual ones, so that the correction covers only
            these. They are columns of the table `trials`, features of trials, or measures in an area such
            as "dwell_ms_in_loop". A name may hold `*`.
        order: The values of a factor from the lowest to the highest, as in `{"size": ["S", "M", "L"]}`. Its
            trend is then tested. A plain list is for the first of `by`.
        nominal: The columns whose numbers only name groups.
        out: A folder for the tables, and for a page that also draws the dwell and the scan paths.
        despite_errors: Whether to keep the trials in which `check` finds an error.

    Returns:
        A `Description`.

    Examples:
        >>> described = gazeload.describe(gazeload.simulate("read", participants=3, tasks=2))
        >>> described.tasks[["task", "readers"]].to_numpy().tolist()
        [['T01', 3], ['T02', 3]]
    """
    by, covariates, measures, nominal = map(_names, (by, covariates, measures, nominal))
    options = {"covariates": covariates, "interaction": interaction, "within": within, "order": order}
    if not by and (idle := [name for name, one in (options | {"nominal": nominal}).items() if one]):
        raise InputError(f"{argument(idle[0])} is for a comparison. Name its factor with {argument('by')}.")
    destination = None if out is None else Destination(Path(out), FILES, study_files(study))
    with listening() as heard:
        study = admitted(as_study(study), despite_errors)
        sources = known_sources(study)
        recording = (
            None if study.fixations is None else with_derived_code(recording_of(study, "trial"), sources)
        )
        found = {one.name: pd.DataFrame() for one in fields(Description) if one.default_factory is MISSING}
        found |= reading_tables(study, recording, sources)
        trials = found["trials"]
        units = trials[TRIAL_KEYS].assign(family=family_column(study, trials).get("family", trials["task"]))
        made = made_columns(study, trials, units)
        column = partial(condition, study, made)
        reject_doubtful_measures(study, made, measures)
        design = None
        if by:
            trial_order = order_to_hold(study, trials, [*by, *covariates, *measures, within or ""])
            design = design_of(units, column, by, covariates, interaction, within, order, nominal)
            design = replace(design, trial_order=trial_order)
        found |= area_tables(study, recording, sources)
        found |= summary_tables(study, recording, found, made, design, measures, study_tokens(sources))
    told = for_result(list(heard))
    if destination:
        with destination.replaced() as folder:
            write_description(folder, study, sources, found, design, told)
    return Description(**found, **told)


def _names(given: str | Sequence[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())
