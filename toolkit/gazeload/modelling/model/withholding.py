"""Withholding the scores of trials that `check` calls useless, and telling each row what concerns it."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from gazeload.quality.recording_findings import recording_findings
from gazeload.quality.trial_measures import trial_measures
from gazeload.study.folder import Study
from gazeload_base.arguments import argument
from gazeload_base.policy import Caution, caution
from gazeload_features.core.levels import PARTICIPANT, TRIAL_KEYS

# What is wrong with each trial, by its participant and task.
Errors = dict[tuple[str, str], str]


def errors_of(study: Study) -> Errors:
    # An offset is never an error, and to look for one takes longer than to score.
    study, found = replace(study, boxes=None), Errors()
    for one in recording_findings(study, trial_measures(study)):
        if one.severity == "error" and one.participant and one.task:
            trial = one.participant, one.task
            found[trial] = f"{found.get(trial, '')} {one.message}".strip()
    return found


def tell_of(errors: Errors, are_scored: bool, level: str) -> None:
    fate = "does not count for its participant" if level == PARTICIPANT else "gets no score"
    remedy = f" To score it all the same, give {argument('despite_errors')}."
    fate, remedy = ("is scored despite an error", "") if are_scored else (fate, remedy)
    for (participant, task), message in errors.items():
        caution(f"{participant}/{task} {fate}. {message}{remedy}", [(participant, task)])


def has_error(table: pd.DataFrame, errors: Errors) -> pd.Series:
    return pd.Series(pd.MultiIndex.from_frame(table[TRIAL_KEYS]).isin(list(errors)), table.index)


def withheld(table: pd.DataFrame, keys: Sequence[str], is_useless: pd.Series) -> pd.DataFrame:
    """Those rows keep their key alone."""
    if not is_useless.any():
        return table
    figures = table.drop(columns=keys)
    figures = figures.astype(dict.fromkeys(figures.select_dtypes("integer"), "Int64"))
    return table[list(keys)].join(figures[~is_useless])


def with_warnings(table: pd.DataFrame, cautions: Sequence[Caution]) -> pd.DataFrame:
    """A file of scores has no other place for them. The column is there only if some row has one."""
    keys = list(table.filter(TRIAL_KEYS))
    general, told = [one for one in cautions if not one.trials], dict[tuple[str, ...], list[str]]()
    for one in cautions:
        for key in {trial[: len(keys)] for trial in one.trials}:
            told.setdefault(key, []).append(one)
    texts = [
        " ".join([*told.get(key, ()), *general]) for key in table[keys].itertuples(index=False, name=None)
    ]
    return (
        table.assign(warning=pd.Series([text or None for text in texts], table.index, "str"))
        if any(texts)
        else table
    )
