"""Which group or condition each trial belongs to."""

import pandas as pd

from gazeload.files.raw_table import normal_name
from gazeload.files.table_reading import read_table
from gazeload.study.folder import Study, find_tables
from gazeload.study.label_values import class_key, known_labels
from gazeload_base.arguments import argument
from gazeload_base.errors import InputError
from gazeload_base.notices import notice, some
from gazeload_features.core.levels import TRIAL_KEYS

_MOST_GROUPS = 8
_NO_CONDITIONS = (*TRIAL_KEYS, "source", "image", "ignore_lines")


def groups_of(study: Study, trials: pd.DataFrame, by: str) -> pd.Series:
    """Each trial's value in a column of participants.csv, trials.csv or tasks.csv, as ordered categories."""
    tables = [one for one in (study.participants, study.trials, _whole_tasks(study)) if one is not None]
    offered = [(name, table) for table in tables for name in table if name not in _NO_CONDITIONS]
    found = [(name, table) for name, table in offered if normal_name(name) == normal_name(by)]
    if not found:
        raise InputError(
            f"{argument('by')} names '{by}', which is no column of participants.csv, trials.csv or "
            f"tasks.csv. {study.name} has: {some((name for name, _ in offered), 12) or 'none'}."
        )
    columns = [
        known_labels(trials[TRIAL_KEYS].merge(table[[*table.filter(TRIAL_KEYS), name]], "left")[name])
        for name, table in found
    ]
    spellings = [cells.map(class_key, na_action="ignore").fillna("") for cells in columns]
    if any((one != spellings[0]).any() for one in spellings):
        raise InputError(f"Several of the study's tables have '{by}', with other values. Rename one of them.")
    return _named(columns[0], spellings[0], by).set_axis(trials.index)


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


def _whole_tasks(study: Study) -> pd.DataFrame | None:
    """A study keeps only the columns of tasks.csv that it knows, and a condition is not among them."""
    if study.folder is None or study.tasks is None:
        return study.tasks
    raw = read_table(find_tables(study.folder)["tasks"], ["task"], study.config.columns)
    return pd.DataFrame({name: raw.text(name) for name in raw.frame})
