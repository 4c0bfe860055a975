"""Which group or condition each trial belongs to."""

import pandas as pd

from gazeload.study.folder import Study
from gazeload.study.label_values import class_key
from gazeload.study.labels import study_column
from gazeload.study.placeholders import placeholder_findings
from gazeload_base.arguments import argument
from gazeload_base.errors import InputError
from gazeload_base.policy import heed, notice

_MOST_GROUPS = 8


def groups_of(study: Study, trials: pd.DataFrame, by: str) -> pd.Series:
    """Each trial's value in a column of participants.csv, trials.csv or tasks.csv, as ordered categories."""
    cells = study_column(study, trials, by, argument("by"))
    heed(placeholder_findings(cells, by, study.config.values_of(by).valid))
    return _named(cells, cells.map(class_key, na_action="ignore").fillna(""), by)


def _named(cells: pd.Series, spellings: pd.Series, by: str) -> pd.Series:
    """Values that differ in letter case alone are one group, under the first spelling."""
    firsts = cells.dropna().groupby(spellings).first().sort_values()
    names = {key: value if isinstance(value, str) else key for key, value in firsts.items()}
    if not 2 <= len(names) <= _MOST_GROUPS:
        raise InputError(
            f"Among the trials, '{by}' has {len(names):,} different values, and 2 to {_MOST_GROUPS} groups "
            "can be compared. Add a column that names the groups."
        )
    if cells.isna().any():
        notice(f"{cells.isna().sum():,} of {len(cells):,} trials have no '{by}', and are in no group.")
    return spellings.map(names).astype(pd.CategoricalDtype(list(names.values())))
