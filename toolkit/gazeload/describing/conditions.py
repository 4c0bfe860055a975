"""The columns by which trials can be compared, and the table that has them all beside the measures."""

from collections.abc import Sequence

import pandas as pd

from gazeload.io.raw_table import normal_name
from gazeload.study.folder import Study
from gazeload.study.label_values import placeholder_findings
from gazeload.study.labels import by_trial, study_column, study_columns
from gazeload.study.trial_order import ORDER, known_order, order_columns
from gazeload_base.errors import argument
from gazeload_base.findings import heed
from gazeload_features.core.levels import PARTICIPANT, TRIAL_KEYS


def made_columns(study: Study, trials: pd.DataFrame, units: pd.DataFrame) -> pd.DataFrame:
    """Each trial's keys, its family, its place in the order where that is known, and its measures."""
    order = known_order(study, trials, relied_on=False)
    is_taken = ORDER in (normal_name(name) for name, _ in study_columns(study))
    known = {} if order is None or is_taken else {ORDER: by_trial(order, ORDER, trials)}
    return units.assign(**known).join(trials.drop(columns=TRIAL_KEYS))


def condition(study: Study, made: pd.DataFrame, name: str, option: str) -> pd.Series:
    """Each trial's value in one of the user's columns, or else in one that is `made`."""
    key, own = normal_name(name), {normal_name(name) for name, _ in study_columns(study)} - {"family"}
    if key in made and key not in own:
        return made[key]
    cells = study_column(study, made, name, argument(option))
    heed(placeholder_findings(cells, name, study.config.values_of(name).valid))
    return cells


def order_to_hold(study: Study, trials: pd.DataFrame, named: Sequence[str]) -> pd.Series | None:
    """Give each trial's place in the order, unless a `named` column of the comparison is that order."""
    order = known_order(study, trials)
    if order is None:
        return None
    # "order" means the order, unless the user has a column of that name with another meaning.
    names = {ORDER} - {normal_name(name) for name, _ in study_columns(study)}
    if study.config.order_from:
        names.add(normal_name(study.config.order_from))
    if study.trials is not None:
        names.update(map(normal_name, order_columns(study.trials)))
    if names.intersection(map(normal_name, named)):
        return None
    return by_trial(order, ORDER, trials)


def reject_doubtful_measures(study: Study, made: pd.DataFrame, names: Sequence[str]) -> None:
    """Raise if a label that is to be compared has a stray word, or what may be a code for no answer."""
    given = {normal_name(name) for name, _ in study_columns(study)}
    for name in names:
        if normal_name(name) in given:
            condition(study, made, name, "measures")


def with_conditions(
    study: Study, made: pd.DataFrame, labels: pd.DataFrame, compared: pd.DataFrame, doubtful: list[str]
) -> pd.DataFrame:
    """A column of the user's that has the name of another is told apart by its level."""
    columns = dict(made.items()) | dict(compared.items()) | dict(labels.items())
    for name, table in study_columns(study):
        level = "task" if table is study.tasks else "trial" if table is study.trials else PARTICIPANT
        is_label = level != "task" and (name in labels or f"{name} ({level})" in labels)
        if not is_label and name not in ("family", *doubtful):
            columns[f"{name} ({level})" if name in columns else name] = by_trial(table, name, made)
    return pd.DataFrame(columns)
