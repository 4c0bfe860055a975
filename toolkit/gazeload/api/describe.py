"""`describe`: who read what for how long, with which labels, and how conditions differ."""

from collections.abc import Sequence
from pathlib import Path

from gazeload.analysis.describe.description import Description, describe_study
from gazeload.analysis.describe.factors import ComparisonOptions, Order
from gazeload.io.destination import Destination
from gazeload.io.table_reading import PathArg
from gazeload.reports.describe_page import FILES, write_description
from gazeload.study.folder import StudyArg, study_files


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
    options = ComparisonOptions(
        by=_as_list(by),
        covariates=_as_list(covariates),
        interaction=interaction,
        within=within,
        measures=_as_list(measures),
        order=order,
        nominal=_as_list(nominal),
    )
    destination = None if out is None else Destination(Path(out), FILES, study_files(study))
    described = describe_study(study, options, despite_errors)
    if destination:
        with destination.replaced() as folder:
            write_description(described, folder)
    return described.result


def _as_list(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())
