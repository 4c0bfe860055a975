"""The order in which each participant did their trials, which fatigue and practice follow.

A column, trial_order.csv or the clock may tell it. Every command takes it from here, so all have the same.
"""

from collections.abc import Iterator
from itertools import combinations

import pandas as pd

from gazeload.io.raw_table import normal_name
from gazeload.study.config import CONFIG_FILE
from gazeload.study.folder import Study
from gazeload.study.schema import OUTSIDE_TRIALS
from gazeload_base.errors import InputError
from gazeload_base.findings import Finding, handle_findings
from gazeload_base.wording import some, some_trials
from gazeload_features.core.levels import PARTICIPANT, TRIAL_KEYS

ORDER_TABLE, ORDER = "trial_order", "order"
ORDER_NAMES = (ORDER_TABLE, ORDER, "trial_index", "trial_number")
_FILE, _CLOCK, _UNKNOWN = f"{ORDER_TABLE}.csv", "clock", "none"
# Each source's name, and its table of participant, task and order.
Sources = dict[str, pd.DataFrame]


def known_order(
    study: Study | None,
    trials: pd.DataFrame | None = None,
    table: pd.DataFrame | None = None,
    *,
    relied_on: bool = True,
) -> pd.DataFrame | None:
    """Find each trial's `order`, or None if nothing tells it.

    Args:
        study: The study, or None for a feature table on its own.
        trials: The rows whose order is needed. The default is every recorded trial.
        table: A feature table, whose own columns may tell the order too.
        relied_on: Whether a result is adjusted for the order, so that a clash or a gap stops the command.
            Otherwise a clash gives None, and a gap stays one.
    """
    sources = _sources(study, table)
    if not sources:
        return None
    needed = _needed_trials(study, trials, sources)
    clashes = list(_clashes(sources, study))
    if relied_on:
        handle_findings(clashes or _gaps(sources, needed, study))
    if clashes:
        return None
    return sources[_fullest(sources, needed)]


def order_findings(study: Study) -> list[Finding]:
    """Find the clashes and the gaps that would stop a command which adjusts for the order."""
    sources = _sources(study, None)
    if not sources:
        return []
    return list(_clashes(sources, study)) or list(_gaps(sources, _needed_trials(study, None, sources), study))


def order_columns(table: pd.DataFrame) -> list[str]:
    """Name the columns that have a usual name of the order, and numbers that vary within a participant."""
    found = []
    for usual in ORDER_NAMES:
        for name in table:
            if normal_name(name) != usual:
                continue
            places = _as_places(table[name])
            is_numbered = places.count() > table[name].count() / 2
            if is_numbered and (places.groupby(table[PARTICIPANT]).nunique() > 1).any():
                found.append(name)
    return found


def order_of(spans: pd.DataFrame) -> pd.DataFrame | None:
    """Trials follow their `start` where none overlap, and otherwise any `position` that they have.

    The order is not known unless that settles it for most of the trials that have others beside them.
    """
    spans = spans.sort_values("start", kind="stable")
    readers = spans.groupby(PARTICIPANT)
    overlaps = (spans["start"] <= readers["end"].shift()).groupby(spans[PARTICIPANT]).transform("any")
    order = (readers.cumcount() + 1).mask(overlaps, spans.get("position"))
    if not order[readers["start"].transform("size") > 1].notna().mean() > 0.5:
        return None
    known = spans[TRIAL_KEYS].assign(**{ORDER: order.astype(float)}).dropna()
    return known.sort_values([PARTICIPANT, ORDER], ignore_index=True)


def _sources(study: Study | None, table: pd.DataFrame | None) -> Sources:
    """Collect all that tells the order, or only what study.toml names under `order_from`."""
    sources: Sources = {}
    for columns in (study and study.trials, table):
        if columns is not None:
            for name in order_columns(columns):
                sources.setdefault(name, _of_column(columns, name))
    if study is None:
        return sources
    if study.trial_order is not None:
        sources[_FILE] = study.trial_order
    chosen = study.config.order_from
    # The import wrote that file from the clock, and the user may have corrected it since.
    if study.fixations is not None and (_FILE not in sources or chosen == _CLOCK):
        spans = study.fixations.groupby(TRIAL_KEYS)["onset_ms"].agg(start="min", end="max")
        if (by_clock := order_of(spans.reset_index())) is not None:
            sources[_CLOCK] = by_clock
    if not chosen:
        return sources
    if chosen == _UNKNOWN:
        return {}
    if chosen in sources:
        return {chosen: sources[chosen]}
    for columns in (study.trials, table):
        if columns is not None and chosen in columns.select_dtypes("number"):
            return {chosen: _of_column(columns, chosen)}
    raise InputError(
        f'{CONFIG_FILE} has order_from = "{chosen}", which tells no order. Name a column of numbers in '
        f"trials.csv, or one of: {some([*sources, _UNKNOWN])}."
    )


def _as_places(cells: pd.Series) -> pd.Series:
    """Read a column as numbers. A word among them is a gap."""
    if not pd.api.types.is_numeric_dtype(cells):
        cells = pd.to_numeric(cells.astype("str"), errors="coerce")
    return cells.astype(float)


def _of_column(table: pd.DataFrame, name: str) -> pd.DataFrame:
    places = table[TRIAL_KEYS].assign(**{ORDER: _as_places(table[name])})
    return places.groupby(TRIAL_KEYS, as_index=False)[ORDER].min().dropna()


def _needed_trials(study: Study | None, trials: pd.DataFrame | None, sources: Sources) -> pd.DataFrame:
    """List the trials that need a place. A participant's only trial does not."""
    if trials is None and study is not None:
        trials = study.trials if study.fixations is None else study.fixations
    if trials is None:
        trials = pd.concat(sources.values())
    trials = trials[TRIAL_KEYS].drop_duplicates()
    trials = trials[~trials["task"].str.startswith(OUTSIDE_TRIALS)]
    return trials[trials.duplicated(PARTICIPANT, keep=False)]


def _unplaced(order: pd.DataFrame, needed: pd.DataFrame) -> pd.DataFrame:
    placed = needed.merge(order[[*TRIAL_KEYS, ORDER]], "left")
    return placed[placed[ORDER].isna()]


def _fullest(sources: Sources, needed: pd.DataFrame) -> str:
    return min(sources, key=lambda name: len(_unplaced(sources[name], needed)))


def _gaps(sources: Sources, needed: pd.DataFrame, study: Study | None) -> Iterator[Finding]:
    """A trial without a place would keep its fatigue, which then passes for an effect."""
    name = _fullest(sources, needed)
    unplaced = _unplaced(sources[name], needed)
    if unplaced.empty:
        return
    message = (
        f"By {_title(name)}, the order is known for only {len(needed) - len(unplaced):,} of {len(needed):,} "
        f"trials. These have no place: {some_trials(unplaced)}."
    )
    if study is None:
        remedy = "Fill in their places, or remove their rows. To go without the order, remove the column."
        yield Finding("error", "order", message, remedy)
    else:
        remedy = (
            f"Give every trial its place in {_FILE}, or exclude those. To go without the order, so that "
            f"fatigue and practice may pass for an effect, add this line at the top of {CONFIG_FILE}:"
        )
        yield Finding("error", "order", message, remedy, toml=f'order_from = "{_UNKNOWN}"')


def _clashes(sources: Sources, study: Study | None) -> Iterator[Finding]:
    """Two sources clash if they put any two trials of a participant the other way round."""
    for first, second in combinations(sources, 2):
        both = sources[first].merge(sources[second], on=TRIAL_KEYS, suffixes=("_first", "_second"))
        both = both.sort_values([f"{ORDER}_first", f"{ORDER}_second"])
        goes_back = both.groupby(PARTICIPANT)[f"{ORDER}_second"].diff() < 0
        if not goes_back.any():
            continue
        message = (
            f"The order of the trials by {_title(first)} is not that by {_title(second)}, for the "
            f"participants {some(sorted(set(both.loc[goes_back, PARTICIPANT])))}."
        )
        remedy = "Correct the one that is wrong, or rename a column that is not the order."
        if study is not None:
            remedy += (
                f' Or say which is right at the top of {CONFIG_FILE}, with order_from = "{first}" or '
                f'order_from = "{second}".'
            )
        yield Finding("error", "order", message, remedy)
        return


def _title(source: str) -> str:
    return {_FILE: _FILE, _CLOCK: "the fixations' onsets"}.get(source, f"the column '{source}'")
