"""The labels by task, how they correlate, and how far two kinds of highlight agree."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from gazeload.describing.trial_figures import COMPLEXITY, READING_TIME
from gazeload.study.config import StudyConfig
from gazeload.study.label_values import YES_OR_NO, class_key
from gazeload.study.placeholders import placeholder_findings
from gazeload_base.arrays import ratio
from gazeload_base.policy import warn
from gazeload_features.core.levels import PARTICIPANT, TRIAL_KEYS

Labelled = dict[tuple[str, str], pd.DataFrame]
_FEWEST_POINTS, _MOST_CLASSES, _MOST_CORRELATED = 3, 6, 20


def without_doubtful(labelled: Labelled, config: StudyConfig) -> Labelled:
    """Nobody asked for most of a sheet's columns, so one that may hold a -99 costs only its own figures."""
    kept: Labelled = {}
    for (target, level), rows in labelled.items():
        for one in (found := placeholder_findings(rows["label"], target, config.values_of(target).valid)):
            warn(one.code, f"{one.message} It is not described.", f"{one.remedy}\n{one.toml}")
        kept |= {} if found else {(target, level): rows}
    return kept


def trial_labels(labelled: Labelled, trials: pd.DataFrame) -> pd.DataFrame:
    """Each trial's labels as numbers. A highlight gives its share of the rows, and a class 0 or 1."""
    columns: dict[str, pd.Series] = {}
    for (target, level), rows in labelled.items():
        keys = [PARTICIPANT] if level == PARTICIPANT else TRIAL_KEYS
        for name, numbers in _as_numbers(target, rows["label"]).items():
            means = numbers.groupby([rows[key] for key in keys]).mean().rename("mean")
            is_taken = name in columns or name in trials
            columns[f"{name} ({level})" if is_taken else name] = trials.join(means, on=keys)["mean"]
    return pd.DataFrame(columns, trials.index).dropna(axis=1, how="all")


def correlations(trials: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    """Each pair of a label and another label, the reading time or the code's complexity.

    Trials share readers and tasks, so only the correlation of the tasks' means gets a p-value.
    """
    labels = labels.loc[:, labels.nunique() > 1].iloc[:, :_MOST_CORRELATED]
    by_trial = labels.join(trials.filter([READING_TIME, COMPLEXITY]))
    by_task, rows = by_trial.groupby(trials["task"]).mean(), []
    if trials[PARTICIPANT].duplicated().any():
        # A task's mean of a label of participants only tells who was given the task.
        by_task[list(labels.columns[labels.groupby(trials[PARTICIPANT]).nunique().max() <= 1])] = np.nan
    for first, second in combinations(by_trial, 2):
        are_classes_of_one = " is " in first and first.partition(" is ")[0] == second.partition(" is ")[0]
        if first in labels and not are_classes_of_one:
            of_trials, of_tasks = (_pearson(table[[first, second]].dropna()) for table in (by_trial, by_task))
            rows.append((first, second, of_trials[0], *of_tasks))
    return pd.DataFrame(rows, columns=["first", "second", "r_of_trials", "r_of_tasks", "p_of_tasks"])


def agreement(labelled: Labelled, highlights: pd.DataFrame | None) -> pd.DataFrame:
    """For each two kinds of highlight: the rows that have both, one or neither, and Cohen's kappa."""
    marks: dict[str, dict[str, pd.Series]] = {"line": {}, "fragment": {}}
    for (target, level), rows in labelled.items():
        if level in marks and set(rows["label"].dropna()) == {0, 1}:
            marks[level][target] = rows["label"]
    found = [row for level, own in marks.items() for row in _agreeing(level, pd.DataFrame(own))]
    if highlights is not None and not marks["line"]:
        lines = highlights.astype(str).groupby([name for name in highlights if name != "label"]).ngroup()
        # Without the fixations, nobody knows how many lines were seen and left unmarked.
        unknown = dict.fromkeys(["neither", "agreement", "kappa"], np.nan)
        found += [row | unknown for row in _agreeing("line", pd.crosstab(lines, highlights["label"]) > 0)]
    return pd.DataFrame(found).astype({"neither": "Int64"} if found else {})


def _agreeing(level: str, marks: pd.DataFrame) -> Iterator[dict[str, object]]:
    for first, second in combinations(marks, 2):
        pairs = marks[[first, second]].dropna().to_numpy(dtype=int)
        neither, only_second, only_first, both = counts = np.bincount(pairs @ [2, 1], minlength=4)
        shares = counts.reshape(2, 2) / len(pairs)
        by_chance = shares.sum(axis=0) @ shares.sum(axis=1)
        yield {
            **{"first": first, "second": second, "level": level, "both": both},
            **{"only_first": only_first, "only_second": only_second, "neither": neither},
            "overlap": both / (len(pairs) - neither),
            "agreement": shares.trace(),
            "kappa": float(ratio(shares.trace() - by_chance, 1 - by_chance)),
        }


def _as_numbers(target: str, cells: pd.Series) -> dict[str, pd.Series]:
    if pd.api.types.is_numeric_dtype(cells):
        return {target: cells.astype(float)}
    words = cells.map(class_key, na_action="ignore")
    if words.dropna().isin(list(YES_OR_NO)).all():
        return {target: words.map(YES_OR_NO).astype(float)}
    names = sorted(words.dropna().unique())
    # Of two classes, one tells all. Many are names or notes.
    shown = names[:1] if len(names) == 2 else names if 2 < len(names) <= _MOST_CLASSES else []
    return {f"{target} is {name}": (words == name).astype(float).where(words.notna()) for name in shown}


def _pearson(pair: pd.DataFrame) -> tuple[float, float]:
    if len(pair) < _FEWEST_POINTS or (pair.std() <= 1e-9 * pair.abs().max()).any():
        return np.nan, np.nan
    found = stats.pearsonr(*pair.to_numpy(dtype=float).T)
    return float(found.statistic), float(found.pvalue)
