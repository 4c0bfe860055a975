"""The order in which each participant did their trials, which fatigue and practice follow.

A column, trial_order.csv or the clock may tell it. Every command takes it from here, so all have the same.
"""

from itertools import combinations

import pandas as pd

from gazeload.io.raw_table import normal_name
from gazeload.study.config import CONFIG_FILE
from gazeload.study.folder import Study
from gazeload.study.label_values import as_numbers
from gazeload.study.schema import OUTSIDE_TRIALS
from gazeload_base.errors import InputError
from gazeload_base.findings import Finding, handle_findings
from gazeload_base.wording import some, some_trials
from gazeload_features.core.levels import PARTICIPANT, TRIAL_KEYS

ORDER = "order"
ORDER_TABLE = "trial_order"
ORDER_NAMES = (ORDER_TABLE, ORDER, "trial_index", "trial_number")

# What `order_from` in study.toml may name, beside a column.
_FILE = f"{ORDER_TABLE}.csv"
_CLOCK = "clock"
_NO_ORDER = "none"

# Tables of participant, task and order, each under the name of its source.
OrderSources = dict[str, pd.DataFrame]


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
    sources = _order_sources(study, table)
    if not sources:
        return None
    needed = _needed_trials(study, trials, sources)
    clashes = _clash_findings(sources, study)
    if relied_on:
        handle_findings(clashes or _gap_findings(sources, needed, study))
    if clashes:
        return None
    return sources[_fullest_source(sources, needed)]


def order_findings(study: Study) -> list[Finding]:
    """Find the clash or the gaps that would stop a command which adjusts for the order."""
    sources = _order_sources(study, None)
    if not sources:
        return []
    needed = _needed_trials(study, None, sources)
    return _clash_findings(sources, study) or _gap_findings(sources, needed, study)


def order_columns(table: pd.DataFrame) -> list[str]:
    """List the columns that have a usual name of the order, and numbers that vary within a participant."""
    named_so = [name for usual_name in ORDER_NAMES for name in table if normal_name(name) == usual_name]
    columns = []
    for name in named_so:
        places = as_numbers(table[name])
        is_mostly_numbers = places.count() > table[name].count() / 2
        if is_mostly_numbers and (places.groupby(table[PARTICIPANT]).nunique() > 1).any():
            columns.append(name)
    return columns


def order_of(spans: pd.DataFrame) -> pd.DataFrame | None:
    """Order each participant's trials by their `start`, or by any `position` if some overlap by their `end`.

    The order is not known unless that settles it for most of the trials that have others beside them.
    """
    spans = spans.sort_values("start", kind="stable")
    by_participant = spans.groupby(PARTICIPANT)
    overlaps_previous = spans["start"] <= by_participant["end"].shift()
    has_overlaps = overlaps_previous.groupby(spans[PARTICIPANT]).transform("any")
    places = (by_participant.cumcount() + 1).mask(has_overlaps, spans.get("position"))

    has_other_trials = by_participant["start"].transform("size") > 1
    settled_share = places[has_other_trials].notna().mean()
    if not settled_share > 0.5:
        return None
    order = spans[TRIAL_KEYS].assign(**{ORDER: places.astype(float)})
    return order.dropna().sort_values([PARTICIPANT, ORDER], ignore_index=True)


def _order_sources(study: Study | None, table: pd.DataFrame | None) -> OrderSources:
    """Collect all that tells the order, or only what study.toml names under `order_from`."""
    sheets = []
    if study is not None and study.trials is not None:
        sheets.append(study.trials)
    if table is not None:
        sheets.append(table)

    sources: OrderSources = {}
    for sheet in sheets:
        for name in order_columns(sheet):
            sources.setdefault(name, _order_from_column(sheet, name))
    if study is None:
        return sources

    if study.trial_order is not None:
        sources[_FILE] = study.trial_order
    choice = study.config.order_from
    # The import wrote that file from the clock, and the user may have corrected it since.
    if study.fixations is not None and (_FILE not in sources or choice == _CLOCK):
        spans = study.fixations.groupby(TRIAL_KEYS)["onset_ms"].agg(start="min", end="max")
        by_clock = order_of(spans.reset_index())
        if by_clock is not None:
            sources[_CLOCK] = by_clock
    if choice:
        return _chosen_source(choice, sources, sheets)
    return sources


def _chosen_source(choice: str, sources: OrderSources, sheets: list[pd.DataFrame]) -> OrderSources:
    """Keep the source that `order_from` names, which may be any column of numbers."""
    if choice == _NO_ORDER:
        return {}
    if choice in sources:
        return {choice: sources[choice]}
    for sheet in sheets:
        if choice in sheet.select_dtypes("number"):
            return {choice: _order_from_column(sheet, choice)}
    raise InputError(
        f'{CONFIG_FILE} has order_from = "{choice}", which tells no order. Name a column of numbers in '
        f"trials.csv, or one of: {some([*sources, _NO_ORDER])}."
    )


def _order_from_column(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Give each trial the lowest number among its rows. A word is a gap."""
    places = table[TRIAL_KEYS].assign(**{ORDER: as_numbers(table[name])})
    return places.groupby(TRIAL_KEYS, as_index=False)[ORDER].min().dropna()


def _needed_trials(study: Study | None, trials: pd.DataFrame | None, sources: OrderSources) -> pd.DataFrame:
    """List the trials that need a place. A participant's only trial does not."""
    if trials is None and study is not None:
        trials = study.trials if study.fixations is None else study.fixations
    if trials is None:
        trials = pd.concat(sources.values())
    trials = trials[TRIAL_KEYS].drop_duplicates()
    trials = trials[~trials["task"].str.startswith(OUTSIDE_TRIALS)]
    return trials[trials.duplicated(PARTICIPANT, keep=False)]


def _unplaced_trials(order: pd.DataFrame, needed: pd.DataFrame) -> pd.DataFrame:
    trials = needed.merge(order[[*TRIAL_KEYS, ORDER]], how="left")
    return trials[trials[ORDER].isna()]


def _fullest_source(sources: OrderSources, needed: pd.DataFrame) -> str:
    return min(sources, key=lambda name: len(_unplaced_trials(sources[name], needed)))


def _gap_findings(sources: OrderSources, needed: pd.DataFrame, study: Study | None) -> list[Finding]:
    """Find the trials without a place, which would keep their fatigue and let it pass for an effect."""
    name = _fullest_source(sources, needed)
    unplaced = _unplaced_trials(sources[name], needed)
    if unplaced.empty:
        return []
    placed_count = len(needed) - len(unplaced)
    message = (
        f"By {_source_title(name)}, the order is known for only {placed_count:,} of {len(needed):,} "
        f"trials. These have no place: {some_trials(unplaced)}."
    )
    if study is None:
        remedy = "Fill in their places, or remove their rows. To go without the order, remove the column."
        return [Finding("error", "order", message, remedy)]
    remedy = (
        f"Give every trial its place in {_FILE}, or exclude those. To go without the order, so that "
        f"fatigue and practice may pass for an effect, add this line at the top of {CONFIG_FILE}:"
    )
    return [Finding("error", "order", message, remedy, toml=f'order_from = "{_NO_ORDER}"')]


def _clash_findings(sources: OrderSources, study: Study | None) -> list[Finding]:
    """Find the first two sources that disagree, if any do."""
    for first, second in combinations(sources, 2):
        participants = _clashing_participants(sources[first], sources[second])
        if not participants:
            continue
        message = (
            f"The order of the trials by {_source_title(first)} is not that by {_source_title(second)}, for "
            f"the participants {some(participants)}."
        )
        remedy = "Correct the one that is wrong, or rename a column that is not the order."
        if study is not None:
            remedy += (
                f' Or say which is right at the top of {CONFIG_FILE}, with order_from = "{first}" or '
                f'order_from = "{second}".'
            )
        return [Finding("error", "order", message, remedy)]
    return []


def _clashing_participants(first: pd.DataFrame, second: pd.DataFrame) -> list[str]:
    """List the participants of whom two orders put any two trials the other way round."""
    both = first.merge(second, on=TRIAL_KEYS, suffixes=("_first", "_second"))
    both = both.sort_values([f"{ORDER}_first", f"{ORDER}_second"])
    goes_back = both.groupby(PARTICIPANT)[f"{ORDER}_second"].diff() < 0
    return sorted(set(both.loc[goes_back, PARTICIPANT]))


def _source_title(name: str) -> str:
    if name == _FILE:
        return name
    if name == _CLOCK:
        return "the fixations' onsets"
    return f"the column '{name}'"
