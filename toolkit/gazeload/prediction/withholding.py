"""Withholding the scores of useless trials, and telling each row what concerns it."""

from collections.abc import Sequence
from itertools import product

import pandas as pd

from gazeload_base.findings import Finding, in_words
from gazeload_features.core.levels import TRIAL_KEYS


def withheld(table: pd.DataFrame, keys: Sequence[str], is_useless: pd.Series) -> pd.DataFrame:
    """Those rows keep their key alone."""
    if not is_useless.any():
        return table
    figures = table.drop(columns=keys)
    figures = figures.astype(dict.fromkeys(figures.select_dtypes("integer"), "Int64"))
    return table[list(keys)].join(figures[~is_useless])


def with_warnings(table: pd.DataFrame, findings: Sequence[Finding]) -> pd.DataFrame:
    """A file of scores has no other place for them. The column is there only if some row has one."""
    keys, told = list(table.filter(TRIAL_KEYS)), dict[tuple[str | None, ...], list[str]]()
    for one in (one for one in findings if one.severity != "note"):
        told.setdefault((one.participant, one.task)[: len(keys)], []).append(in_words([one]))
    # A finding that names no participant, or no task, is about all of them.
    texts = [
        " ".join(text for key in product(*((one, None) for one in ids)) for text in told.get(key, ()))
        for ids in table[keys].itertuples(index=False, name=None)
    ]
    return (
        table.assign(warning=pd.Series([text or None for text in texts], table.index, "str"))
        if any(texts)
        else table
    )
