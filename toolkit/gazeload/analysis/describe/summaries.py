"""A study and its labels in counts, means and correlations."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from gazeload.analysis.describe.reading import COMPLEXITY, FIXATIONS, READING_TIME
from gazeload.study.config import StudyConfig
from gazeload.study.label_values import YES_OR_NO, class_key, placeholder_findings
from gazeload_base.arrays import ratio
from gazeload_base.findings import warn
from gazeload_base.wording import in_natural_order
from gazeload_features.core.levels import AREA, PARTICIPANT, TRIAL_KEYS

Labelled = dict[tuple[str, str], pd.DataFrame]
_FEWEST_POINTS, _MOST_CLASSES = 3, 6


def without_doubtful(labelled: Labelled, config: StudyConfig) -> Labelled:
    """Nobody asked for most of a sheet's columns, so one that may hold a -99 costs only its own figures."""
    kept: Labelled = {}
    for (target, level), rows in labelled.items():
        for one in (found := placeholder_findings(rows["label"], target, config.values_of(target).valid)):
            warn(one.code, f"{one.message} It is not described.", f"{one.remedy}\n{one.toml}")
        kept |= {} if found else {(target, level): rows}
    return kept


@dataclass(frozen=True)
class TrialLabels:
    """Each trial's labels as `numbers`. A highlight gives its share of the rows, and a class 0 or 1.

    `by_person` has those that belong to a participant once more, with a row for each. `texts` counts the
    values of the labels that can't be numbers.
    """

    numbers: pd.DataFrame
    by_person: pd.DataFrame
    texts: dict[str, int]

    @property
    def of_trials(self) -> pd.DataFrame:
        return self.numbers.drop(columns=self.by_person.columns)


def trial_labels(labelled: Labelled, trials: pd.DataFrame) -> TrialLabels:
    columns, personal, texts = dict[str, pd.Series](), [], {}
    for (target, level), rows in labelled.items():
        keys = [PARTICIPANT] if level == PARTICIPANT else TRIAL_KEYS
        if not (found := _as_numbers(target, rows["label"])):
            texts[target] = rows["label"].map(class_key, na_action="ignore").nunique()
        # A sheet of trials often repeats each participant's age.
        values = rows.groupby(PARTICIPANT)["label"]
        is_repeated = level == "trial" and values.nunique().max() == 1 < values.count().median()
        for name, numbers in found.items():
            means = numbers.groupby([rows[key] for key in keys]).mean().rename("mean")
            name = f"{name} ({level})" if name in columns or name in trials else name
            columns[name] = trials.join(means, on=keys)["mean"]
            personal += [name] * int(level == PARTICIPANT or is_repeated)
    table = pd.DataFrame(columns, trials.index).dropna(axis=1, how="all")
    return TrialLabels(table, table.filter(personal).groupby(trials[PARTICIPANT]).first(), texts)


def correlations(trials: pd.DataFrame, labels: TrialLabels) -> pd.DataFrame:
    """Each pair of a label and another label, the reading time or the code's complexity.

    Trials share readers and tasks, so only a correlation of means gets a p-value. Those are the tasks' means,
    or for a label of participants theirs. Two such labels say nothing about the reading, and are no pair.
    """
    own, personal = (table.loc[:, table.nunique() > 1] for table in (labels.of_trials, labels.by_person))
    by_trial = own.join(trials.filter([READING_TIME, COMPLEXITY]))
    of_people = by_trial.drop(columns=COMPLEXITY, errors="ignore").groupby(trials[PARTICIPANT]).mean()
    pairs = [
        (first, second)
        for first, second in combinations(by_trial, 2)
        if first in own
        and not (" is " in first and first.partition(" is ")[0] == second.partition(" is ")[0])
    ]
    across = [(first, second) for first in personal for second in of_people]
    of_tasks = _pearson(by_trial.groupby(trials["task"]).mean(), pairs).add_suffix("_of_tasks")
    parts = [
        of_tasks.assign(r_of_trials=_pearson(by_trial, pairs)["r"]),
        _pearson(personal.join(of_people), across).add_suffix("_of_participants"),
    ]
    names = ["r_of_trials", *(f"{one}_of_{unit}" for unit in ("tasks", "participants") for one in "rp")]
    return pd.concat(parts)[names].reset_index()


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


def _pearson(table: pd.DataFrame, pairs: list[tuple[str, str]]) -> pd.DataFrame:
    """`r` and `p` for each pair of columns, over the rows that have both."""
    varied = table.loc[:, table.std() > 1e-9 * table.abs().max()]
    known, index = varied.notna().astype(float), pd.MultiIndex.from_tuples(pairs, names=["first", "second"])
    r, count = (
        one.stack().reindex(index) for one in (varied.corr(min_periods=_FEWEST_POINTS), known.T @ known)
    )
    p = 2 * stats.beta.cdf((1 - r.abs()).clip(0) / 2, count / 2 - 1, count / 2 - 1)
    return pd.DataFrame({"r": r, "p": p}, dtype=float)


def summary(trials: pd.DataFrame, units: pd.DataFrame, labels: TrialLabels, has_lines: bool) -> pd.DataFrame:
    """What belongs to a person counts once for each, however many trials they have."""
    figures = dict(zip(("participants", "tasks", "families"), units.nunique(), strict=True))
    figures["trials"], spreads = len(trials), {}
    if "all_fixations" in trials:
        figures["all_fixations"] = trials["all_fixations"].sum()
    if has_lines and FIXATIONS in trials:
        figures["fixations_on_code"] = trials[FIXATIONS].sum()
        figures["most_in_a_trial"] = trials[FIXATIONS].max()
    for rows, table in (("trials", labels.of_trials), ("participants", labels.by_person)):
        for name, values in table.items():
            if values.dropna().isin([0, 1]).all():
                figures[f"{rows} where {name}" + " is 1" * (" is " not in name)] = values.sum()
            else:
                figures[f"mean {name}"], spreads[f"mean {name}"] = values.mean(), values.std()
    figures |= {f"different values of {name}": count for name, count in labels.texts.items()}
    return pd.DataFrame(
        [(name, float(value), spreads.get(name, np.nan)) for name, value in figures.items()],
        columns=["figure", "value", "sd"],
    )


def by_task(
    trials: pd.DataFrame, units: pd.DataFrame, labels: TrialLabels, tokens: pd.DataFrame
) -> pd.DataFrame:
    tasks = trials.groupby("task")
    table = tasks.size().to_frame("readers")
    if units["family"].nunique() < len(table):
        table.insert(0, "family", units.groupby("task")["family"].first())
    if len(tokens):
        table["lines"] = tokens[["task", "file", "line"]].drop_duplicates().groupby("task").size()
    table = table.join(tasks[list(trials.filter([COMPLEXITY, "seconds", READING_TIME, FIXATIONS]))].mean())
    if FIXATIONS in trials:
        table["fixations_sd"] = tasks[FIXATIONS].std()
    return _with(table, labels.of_trials.groupby(trials["task"]).mean())


def by_participant(trials: pd.DataFrame, labels: TrialLabels, sheet: pd.DataFrame | None) -> pd.DataFrame:
    """Each one's mean times and labels, and their row of participants.csv."""
    people = trials.groupby(PARTICIPANT)
    table = (
        people.size().to_frame("trials").join(people[list(trials.filter([READING_TIME, FIXATIONS]))].mean())
    )
    own = labels.numbers.groupby(trials[PARTICIPANT]).mean()
    if sheet is not None:
        own = own.join(sheet.set_index(PARTICIPANT).drop(columns=own.columns, errors="ignore"))
    return _with(table, own)


def area_means(areas: pd.DataFrame) -> pd.DataFrame:
    """Each area's means over the trials whose task has it."""
    grouped = areas.drop(columns=TRIAL_KEYS).groupby(AREA)
    seen = (areas[FIXATIONS] > 0).groupby(areas[AREA]).sum()
    return grouped.size().to_frame("trials").assign(seen_in=seen).join(grouped.mean()).reset_index()


def transition_matrix(transitions: pd.DataFrame) -> pd.DataFrame:
    """A row for the area that the eyes leave, and a column for the one that they reach."""
    names = sorted({*transitions["from_area"], *transitions["to_area"]})
    counts = transitions.groupby(["from_area", "to_area"])["transitions"].sum().unstack(fill_value=0)
    square = counts.reindex(index=names, columns=names, fill_value=0).rename_axis(index="from", columns=None)
    return square.reset_index(allow_duplicates=True)


def _with(table: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    both = table.join(labels.rename(columns={name: f"{name} (label)" for name in table}))
    return in_natural_order(both.reset_index(), table.index.name)
