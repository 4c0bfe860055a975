"""The order in which each participant did their trials, which fatigue and practice follow."""

import pandas as pd

from gazeload.files.raw_table import normal_name
from gazeload.study.folder import Study
from gazeload_features.core.levels import PARTICIPANT, TRIAL_KEYS

ORDER_TABLE, ORDER = "trial_order", "order"
_NAMES = ("trial_order", "order", "trial_index", "trial_number")


def order_column(table: pd.DataFrame) -> str | None:
    """A table's own column for it has one of the usual names, and numbers that vary within a participant."""
    for name in table.select_dtypes("number"):
        if normal_name(name) in _NAMES and (table.groupby(PARTICIPANT)[name].nunique() > 1).any():
            return name
    return None


def known_order(study: Study) -> pd.DataFrame | None:
    """Each trial's `order`, as the import kept it or else as the clock tells it."""
    if study.trial_order is not None or study.fixations is None:
        return study.trial_order
    onsets = study.fixations.groupby(TRIAL_KEYS)["onset_ms"]
    return order_of(onsets.agg(start="min", end="max").reset_index())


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
