"""Withholding the scores that would be wrong, and telling each row what concerns it."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd

from gazeload.prediction.screening import Doubt
from gazeload_base.arrays import Flags
from gazeload_base.findings import Finding, in_words
from gazeload_features.core.levels import TRIAL_KEYS


def is_withheld(doubts: Sequence[Doubt], rows: int) -> Flags:
    """Flag the rows that some doubt leaves without a score."""
    flags = np.zeros(rows, dtype=bool)
    for doubt in doubts:
        flags |= doubt.rows & doubt.withholds
    return flags


def withheld(table: pd.DataFrame, keys: Sequence[str], is_useless: Flags) -> pd.DataFrame:
    """Empty those rows, but for their key."""
    if not is_useless.any():
        return table
    figures = table.drop(columns=keys)
    figures = figures.astype(dict.fromkeys(figures.select_dtypes("integer"), "Int64"))
    return table[list(keys)].join(figures[~is_useless])


def with_warnings(table: pd.DataFrame, findings: Sequence[Finding], doubts: Sequence[Doubt]) -> pd.DataFrame:
    """Add the column `warning` if any row has one, as a file of scores has no other place for them."""
    keys = list(table.filter(TRIAL_KEYS))
    told: dict[tuple[str | None, ...], list[str]] = {}
    for finding in findings:
        if finding.severity != "note":
            ids = (finding.participant, finding.task)[: len(keys)]
            told.setdefault(ids, []).append(in_words([finding]))
    texts = []
    for row, ids in enumerate(table[keys].itertuples(index=False, name=None)):
        # A finding that names no participant, or no task, is about all of them.
        scopes = product(*((name, None) for name in ids))
        own = [text for scope in scopes for text in told.get(scope, ())]
        own += [doubt.reason for doubt in doubts if doubt.rows[row]]
        texts.append(" ".join(own) or None)
    if not any(texts):
        return table
    return table.assign(warning=pd.Series(texts, table.index, "str"))
