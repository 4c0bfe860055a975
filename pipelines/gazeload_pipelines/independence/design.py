"""The design of the sign-flip test: what is tested, what is adjusted for, and the clusters."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gazeload_base.arrays import Bools, Floats, Ints
from gazeload_pipelines.data.identities import FAMILY, NAME, PLACE, READER, ROW, TASK, TRIAL, label_units
from gazeload_pipelines.independence.adjustment import (
    MOST_LEVELS,
    Adjustment,
    dummy_variables,
    encode_covariate,
    spline,
    standardise,
)
from gazeload_pipelines.models.normal_scores import normal_scores
from gazeload_pipelines.targets.target_kind import TargetKind

_MOST_NAMES = 400


@dataclass(frozen=True, kw_only=True)
class Question:
    """Labelled rows, with the gaze features that are tested and all that is adjusted for.

    Attributes:
        gaze: The features that are tested.
        relative: Those features as z-scores within their trial.
        time: The reading time, and then any of its forms relative to the trial.
        count: The number of fixations, and then any of its forms relative to the trial.
        pace: The features that tell the pace of reading. Given the time, so does the count. It is therefore
            tested once, as these features, and all others are freed of it.
        code: The features of the code.
        covariates: What else is adjusted for.
        order: The place of each row's trial in its reader's order, or no column.
        by_reader: Whether the label is known to belong to the participant.
    """

    keys: pd.DataFrame
    labels: Floats
    kind: TargetKind
    gaze: pd.DataFrame
    relative: pd.DataFrame
    time: pd.DataFrame
    count: pd.DataFrame
    pace: Collection[str]
    code: pd.DataFrame
    covariates: pd.DataFrame
    order: pd.DataFrame
    by_reader: bool = False


@dataclass(frozen=True)
class Design:
    """The matrices of the test, with a row for each label.

    Attributes:
        tested: A column for each form of each feature.
        sources: The feature behind each tested column.
        are_freed: Whether each tested column is also freed of the `counts`.
        are_graded: Whether each tested column has plain values, of which no one fills half the rows.
        counts: The forms of the number of fixations.
        adjusters: The columns that are adjusted for.
        blocks: Each row's place, task or family as a number, if these have effects, and otherwise 0.
        time: The reading time, if each block has a slope of it.
        clusters: Each row's cluster as a number. The signs of a cluster are flipped together.
        cluster_unit: What a cluster is.
        adjusted_for: The units that have effects, and any of "time", "code" and "order".
    """

    labels: Floats
    kind: TargetKind
    tested: Floats
    sources: list[str]
    are_freed: Bools
    are_graded: Bools
    counts: Floats
    adjusters: list[Floats]
    blocks: Ints
    time: Floats | None
    clusters: Ints
    cluster_unit: str
    adjusted_for: list[str]


def design_of(question: Question) -> Design:
    """Pool the rows that share a label, and make the matrices of the test."""
    rows = _PooledRows(question)
    tested, sources, are_graded = _tested_columns(question)
    log_time, time_columns = _time_columns(question.time, rows)
    unit_columns, adjusted_units = _unit_columns(rows)

    adjusters = list(time_columns)
    adjusters += [encode_covariate(cells, pool=rows.means) for _, cells in question.covariates.items()]
    adjusters += unit_columns
    adjusted_for = [] if log_time is None else ["time"]
    adjusted_for += adjusted_units

    # A place's own effect has all that its code could tell, unless readers saw different files of it.
    code_is_covered = rows.label_unit == READER and PLACE in adjusted_units
    if len(question.code.columns) and not code_is_covered:
        code = rows.means(standardise(_as_numbers(question.code)))
        adjusters.append(code)
        if log_time is not None and rows.block_unit is None:
            # Without blocks and their slopes, the code decides what a long reading time means.
            adjusters.append(code * log_time[:, None])
        adjusted_for.append("code")

    if len(question.order.columns):
        # Rows of whole readers were freed of the order before they were pooled.
        if rows.label_unit != READER:
            order = rows.means(standardise(question.order))
            adjusters.append(spline(order[:, 0]))
        adjusted_for.append("order")

    return Design(
        labels=question.labels[rows.first_rows],
        kind=question.kind,
        tested=rows.centered_means(tested),
        sources=sources,
        are_freed=~np.isin(sources, list(question.pace)),
        are_graded=are_graded,
        counts=np.hstack(rows.both_forms(question.count)),
        adjusters=adjusters,
        blocks=rows.blocks,
        time=log_time if rows.block_unit else None,
        clusters=rows.clusters,
        cluster_unit=rows.cluster_unit,
        adjusted_for=adjusted_for,
    )


class _PooledRows:
    """The rows that have one label between them, as those of a participant who is an expert, taken as one.

    Before they are pooled, values are centered on a crossed unit: a reader's on the places, and the code's on
    the readers. A mean then does not give away which tasks somebody read, or who read a task.

    Attributes:
        label_unit: The unit that has one label.
        first_rows: The first original row of each pooled row.
        units: Each pooled row's units, of those kinds of which it has only one.
        crossed_unit: The unit on which values are centered, if any.
        comparable_sets: With a crossed unit, a number that pooled rows share if that unit links them.
        cluster_unit: The unit whose signs are flipped, and `clusters` its number in each pooled row.
        block_unit: The finest unit of code that clusters share, and `blocks` its number in each pooled row.
    """

    def __init__(self, question: Question) -> None:
        label_unit, units = label_units(question.keys, question.labels)
        self.label_unit = READER if question.by_reader else label_unit
        _, self.first_rows, pool_of_row = np.unique(
            units[self.label_unit], return_index=True, return_inverse=True
        )
        row_weights = 1 / np.bincount(pool_of_row)[pool_of_row]
        self._averaging = sparse.csr_array((row_weights, (pool_of_row, np.arange(len(units)))))

        most_in_a_pool = units.groupby(self.label_unit).nunique().max()
        is_single = most_in_a_pool.reindex(units.columns, fill_value=1) == 1
        self.units = units.loc[:, is_single].iloc[self.first_rows].reset_index(drop=True)
        self._choose_centering(units, pool_of_row, question.order)
        self._choose_clusters_and_blocks()

    def _choose_centering(self, units: pd.DataFrame, pool_of_row: Ints, order: pd.DataFrame) -> None:
        """Center on the crossed unit, if pooled rows share it, and free a reader's rows of their order."""
        self.crossed_unit: str | None = None
        self.comparable_sets: Ints | None = None
        self._crossed = np.zeros_like(pool_of_row)
        candidate = PLACE if self.label_unit in (READER, TRIAL) else READER
        if self.label_unit != ROW and _is_shared(units[candidate], pool_of_row):
            self.crossed_unit = candidate
            self._crossed, _ = pd.factorize(units[candidate])
            # Rows that have nothing in common can't be compared, as centering has made their means alike.
            incidence = sparse.csr_array((np.ones(len(units)), (pool_of_row, self._crossed)))
            _, self.comparable_sets = connected_components(incidence @ incidence.T)

        order_columns = []
        if self.label_unit == READER and len(order.columns):
            order_columns.append(spline(standardise(order)[:, 0]))
        self._centering = Adjustment(self._crossed, order_columns)

    def _choose_clusters_and_blocks(self) -> None:
        """Take the readers for clusters where each row has one, and the finest shared code for blocks."""
        self.cluster_unit = READER if READER in self.units else self.label_unit
        self.clusters, _ = pd.factorize(self.units[self.cluster_unit], sort=True)
        self.block_unit = next(filter(self.is_shared_by_clusters, (PLACE, TASK, FAMILY)), None)
        self.blocks = np.zeros(len(self.units), dtype=np.intp)
        if self.block_unit:
            self.blocks, _ = pd.factorize(self.units[self.block_unit])

    def is_shared_by_clusters(self, unit: str) -> bool:
        """Tell whether each pooled row has one such unit, which other clusters mostly have too."""
        return unit in self.units and _is_shared(self.units[unit], self.clusters)

    def means(self, values: Floats) -> Floats:
        """Average the original rows' values in each pooled row."""
        return self._averaging @ values

    def centered_means(self, values: Floats) -> Floats:
        """Center the original rows' values, and then average them."""
        return self.means(self._centering.residuals(values))

    def both_forms(self, table: pd.DataFrame) -> tuple[Floats, Floats]:
        """Pool a table as plain values and as normal scores.

        Features are tested in these forms, so nothing is left of one that repeats a column of the table.
        """
        plain = self.centered_means(standardise(table))
        ranked = self.centered_means(normal_scores(table.to_numpy()))
        return plain, ranked

    def relative_means(self, values: Floats) -> Floats:
        """Divide each pooled row's mean by what is usual for its crossed units."""
        usual = np.bincount(self._crossed, values) / np.bincount(self._crossed)
        return self.means(values) / self.means(usual[self._crossed])


def _tested_columns(question: Question) -> tuple[Floats, list[str], Bools]:
    """Make each form of each gaze feature. Also return the columns' sources, and which are graded.

    Plain values find an effect that lies in a long tail, and normal scores one that a tail would drown.
    """
    gaze = _as_numbers(question.gaze)
    plain = standardise(gaze)
    columns = np.hstack([plain, normal_scores(gaze.to_numpy()), normal_scores(question.relative.to_numpy())])
    sources = [*gaze, *gaze, *question.relative]

    share_at_median = (plain == np.median(plain, axis=0)).mean(axis=0)
    are_graded = np.zeros(len(sources), dtype=bool)
    are_graded[: plain.shape[1]] = share_at_median < 0.5
    return columns, sources, are_graded


def _time_columns(table: pd.DataFrame, rows: _PooledRows) -> tuple[Floats | None, list[Floats]]:
    """Return the standardised logarithm of reading time, and the columns that adjust for that time."""
    values = table.fillna(table.median()).fillna(0).to_numpy(dtype=float)
    if not values.size or not np.ptp(values[:, 0]):
        return None, []
    # Times must be positive to have a logarithm.
    times = values[:, 0]
    times = times - min(0, times.min())
    times = times.clip(times[times > 0].min() / 2)
    log_time = np.log(rows.relative_means(times))

    plain, ranked = rows.both_forms(table)
    columns = [spline(log_time), plain, ranked]
    has_relative_forms = values.shape[1] > 1
    if has_relative_forms:
        columns.append(spline(ranked[:, 1]))
    return standardise(pd.DataFrame(log_time))[:, 0], columns


def _unit_columns(rows: _PooledRows) -> tuple[list[Floats], list[str]]:
    """Make the dummy variables of the units beyond the blocks, and name all units that are adjusted for."""
    columns = []
    adjusted_units = [unit for unit in (rows.crossed_unit, rows.block_unit) if unit]
    if rows.comparable_sets is not None:
        columns.append(dummy_variables(pd.Series(rows.comparable_sets)))
    each_row = np.arange(len(rows.units))
    if READER in rows.units and _is_shared(rows.units[READER], each_row):
        columns.append(dummy_variables(rows.units[READER]))
        adjusted_units.append(READER)
    if PLACE not in adjusted_units and rows.is_shared_by_clusters(NAME):
        columns.append(dummy_variables(rows.units[NAME], _MOST_NAMES))
    return columns, list(dict.fromkeys(adjusted_units))


def _as_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """Replace each text column by dummy variables of its commonest values, which all have its name."""
    numbers = table.select_dtypes("number").astype(float)
    parts = [numbers]
    for name, cells in table.items():
        if name not in numbers:
            dummies = dummy_variables(cells, MOST_LEVELS)
            parts.append(pd.DataFrame(dummies, table.index, columns=[name] * dummies.shape[1]))
    return pd.concat(parts, axis=1)


def _is_shared(unit: pd.Series, owners: Ints) -> bool:
    """Tell whether most rows have a value that several owners have, so that its effect can be told apart."""
    owners_of_value = pd.Series(owners).groupby(unit.to_numpy()).transform("nunique")
    return bool((owners_of_value > 1).mean() > 0.5)
