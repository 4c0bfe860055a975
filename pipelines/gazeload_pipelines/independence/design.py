"""From a study's rows to the matrices of the test: what is tested, what is adjusted for, and the clusters."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gazeload_base.arrays import Bools, Floats, Ints, ratio
from gazeload_pipelines.data.identities import FAMILY, NAME, PLACE, READER, ROW, TASK, TRIAL, label_units
from gazeload_pipelines.independence.adjustment import MOST_LEVELS, Adjustment, flags, normal_scores, spline
from gazeload_pipelines.targets.target_kind import TargetKind

_MOST_NAMES = 400
_SET_OF_TASKS = "set of tasks"


@dataclass(frozen=True, kw_only=True)
class Question:
    """Labelled rows, with the `gaze` features that are tested and all that is adjusted for.

    `relative` has gaze features as z-scores within their trial. The first column of `time` is reading time
    and that of `count` the number of fixations; any others are their forms relative to the trial. Given the
    time, the count is the pace of reading. So it is tested once, as the features in `pace`, and all others
    are freed of it. With `by_reader`, the label is known to belong to the participant.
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
    """A row for each label. `tested` has each form of each feature, whose names are the `sources`.

    `are_freed` flags those that are also freed of the `counts`, and `are_graded` the plain ones in which no
    one value fills half the rows. `adjusted_for` has the units with effects, and "code", "time" and "order".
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
    unit, units = label_units(question.keys, question.labels)
    rows = _Rows(units, READER if question.by_reader else unit, question.order)
    units, forms = rows.units, _forms(question)
    cluster = READER if READER in units else rows.unit
    clusters = pd.factorize(units[cluster], sort=True)[0]
    shared = [one for one in (PLACE, TASK, FAMILY) if one in units and _is_shared(units[one], clusters)][:1]
    time, of_time = rows.time(question.time)
    adjusters = [*of_time, *(rows.covariate(cells) for _, cells in question.covariates.items())]
    known = ["time"] * (time is not None) + rows.centred_on + shared
    adjusters += [flags(units[_SET_OF_TASKS])] if _SET_OF_TASKS in units else []
    if READER in units and _is_shared(units[READER], np.arange(len(units))):
        adjusters, known = [*adjusters, flags(units[READER])], [*known, READER]
    if PLACE not in known and NAME in units and _is_shared(units[NAME], clusters):
        adjusters.append(flags(units[NAME], _MOST_NAMES))
    # A place's own effect has all that its code could tell, unless readers saw different files of it.
    if len(question.code.columns) and not (rows.unit == READER and PLACE in known):
        code = rows.means(_standardised(_numbers(question.code)))
        adjusters += [code, *([code * time[:, None]] if time is not None and not shared else [])]
        known.append("code")
    if len(question.order.columns):
        adjusters += [] if rows.unit == READER else [spline(rows.means(_standardised(question.order))[:, 0])]
        known.append("order")
    return Design(
        labels=question.labels[rows.first],
        kind=question.kind,
        tested=rows.centred_means(np.hstack([values for _, values in forms])),
        sources=(sources := [name for table, _ in forms for name in table]),
        are_freed=~np.isin(sources, list(question.pace)),
        are_graded=np.pad(graded := _are_graded(forms[0][1]), (0, len(sources) - len(graded))),
        counts=np.hstack(rows.forms(question.count)),
        adjusters=adjusters,
        blocks=pd.factorize(units[shared[0]])[0] if shared else np.zeros(len(units), dtype=np.intp),
        time=time if shared else None,
        clusters=clusters,
        cluster_unit=cluster,
        adjusted_for=list(dict.fromkeys(known)),
    )


class _Rows:
    """Pools the rows that have one label between them, as those of a participant who is an expert.

    Before that, values are centred on what the units share: a reader's on the places, and the code's on the
    readers. A mean then does not give away which tasks somebody read, or who read a task.
    """

    def __init__(self, units: pd.DataFrame, unit: str, order: pd.DataFrame) -> None:
        self.unit = unit
        _, self.first, codes = np.unique(units[unit], return_index=True, return_inverse=True)
        self._pooling = sparse.csr_array((1 / np.bincount(codes)[codes], (codes, np.arange(len(codes)))))
        self.units = units.loc[
            :, units.groupby(unit).nunique().max().reindex(units.columns, fill_value=1) == 1
        ]
        self.units = self.units.iloc[self.first].reset_index(drop=True)
        crossed = PLACE if unit in (READER, TRIAL) else READER
        self.centred_on = [crossed] if unit != ROW and _is_shared(units[crossed], codes) else []
        self._blocks = pd.factorize(units[crossed])[0] if self.centred_on else np.zeros_like(codes)
        drift = [spline(_standardised(order)[:, 0])] if unit == READER and len(order.columns) else []
        self._centring = Adjustment(self._blocks, drift)
        if self.centred_on:
            # Units that have nothing in common can't be compared, as centring has made their means alike.
            meets = sparse.csr_array((np.ones(len(codes)), (codes, self._blocks)))
            self.units[_SET_OF_TASKS] = connected_components(meets @ meets.T)[1]

    def means(self, values: Floats) -> Floats:
        return self._pooling @ values

    def centred_means(self, values: Floats) -> Floats:
        return self.means(self._centring.residuals(values))

    def forms(self, table: pd.DataFrame) -> list[Floats]:
        """As features are tested, so that nothing is left of a feature that repeats one of these columns."""
        return [self.centred_means(one) for one in (_standardised(table), normal_scores(table.to_numpy()))]

    def time(self, table: pd.DataFrame) -> tuple[Floats | None, list[Floats]]:
        """The logarithm of reading time, and the columns that adjust for that time."""
        values = table.fillna(table.median()).fillna(0).to_numpy(dtype=float)
        if not (values.size and np.ptp(values[:, 0])):
            return None, []
        own = values[:, 0] - min(0, values[:, 0].min())
        own = own.clip(own[own > 0].min() / 2)
        usual = (np.bincount(self._blocks, own) / np.bincount(self._blocks))[self._blocks]
        logarithm, forms = np.log(self.means(own) / self.means(usual)), self.forms(table)
        shares = [spline(forms[1][:, 1])] if values.shape[1] > 1 else []
        return _standardised(pd.DataFrame(logarithm))[:, 0], [spline(logarithm), *forms, *shares]

    def covariate(self, cells: pd.Series) -> Floats:
        if not pd.api.types.is_numeric_dtype(cells) or cells.nunique() <= MOST_LEVELS:
            return self.means(flags(cells))
        curve = spline(self.means(_standardised(cells.to_frame()))[:, 0])
        return np.column_stack([curve, self.means(cells.isna().to_numpy(dtype=float))])


def _forms(question: Question) -> list[tuple[pd.DataFrame, Floats]]:
    """Plain values find an effect that lies in a long tail, and normal scores one that a tail would drown."""
    gaze, relative = _numbers(question.gaze), question.relative
    return [
        (gaze, _standardised(gaze)),
        (gaze, normal_scores(gaze.to_numpy())),
        (relative, normal_scores(relative.to_numpy())),
    ]


def _numbers(table: pd.DataFrame) -> pd.DataFrame:
    """Text becomes a flag for each of its commonest values, under the name of its column."""
    numbers = table.select_dtypes("number").astype(float)
    texts = [
        pd.DataFrame(flags(cells, MOST_LEVELS), table.index).rename(columns=lambda _, name=name: name)
        for name, cells in table.items()
        if name not in numbers
    ]
    return pd.concat([numbers, *texts], axis=1)


def _standardised(table: pd.DataFrame) -> Floats:
    """A missing value gets the median."""
    values = table.to_numpy(dtype=float)
    values = np.where(np.isnan(values), np.nan_to_num(table.median().to_numpy(dtype=float)), values)
    return ratio(values - values.mean(axis=0), np.where(np.ptp(values, axis=0), values.std(axis=0), 0), 0)


def _is_shared(unit: pd.Series, others: Ints) -> bool:
    """Whether most rows have a value that several of the others have, so that an effect can be told apart."""
    return bool((pd.Series(others).groupby(unit.to_numpy()).transform("nunique") > 1).mean() > 0.5)


def _are_graded(values: Floats) -> Bools:
    return (values == np.median(values, axis=0)).mean(axis=0) < 0.5
