"""Leaving out what study.toml excludes."""

import pandas as pd

from gazeload.study.config import CONFIG_FILE, StudyConfig
from gazeload_base.errors import InputError
from gazeload_base.findings import notice
from gazeload_base.wording import some

EXCLUSION_NOTE = f"Excluded by {CONFIG_FILE}"


def without_excluded(table: pd.DataFrame, config: StudyConfig, tell: bool = True) -> pd.DataFrame:
    """A table of tasks or of code stays whole."""
    applied = []
    for exclusion in config.exclude if "participant" in table else ():
        if exclusion.ids.keys() <= set(table) and (excluded := exclusion.matches(table)).any():
            applied.append(exclusion.who + f" ({exclusion.reason})" * bool(exclusion.reason))
            table = table[~excluded]
    if tell and table.empty:
        raise InputError(f"{CONFIG_FILE} excludes every row. Remove some of its exclusions.")
    if tell and applied:
        notice(f"{EXCLUSION_NOTE}: {some(applied)}.")
    return table
