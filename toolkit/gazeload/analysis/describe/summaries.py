"""Sum up a study and its labels in counts, means, correlations and agreements."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy import stats

from gazeload.analysis.describe.reading import COMPLEXITY, FIXATIONS, READING_TIME
from gazeload.analysis.label_findings import LabelsByTarget
from gazeload.study.config import StudyConfig
from gazeload.study.label_values import YES_OR_NO, class_key, placeholder_findings
from gazeload_base.arrays import ratio
from gazeload_base.findings import warn
from gazeload_base.wording import in_natural_order
from gazeload_features.core.levels import AREA, PARTICIPANT, TRIAL_KEYS

_FEWEST_POINTS = 3
_MOST_CLASSES = 6
# The dummy variable of a class is named as in "level is expert".
_IS = " is "


@dataclass(frozen=True)
class TrialLabels:
    """Each trial's labels as `numbers`. A highlight gives its share of the rows, and a class 0 or 1.

    `by_person` has those that belong to a participant once more, with a row for each. `text_counts` has the
    number of different values of each label that can't be numbers.
    """

    numbers: pd.DataFrame
    by_person: pd.DataFrame
    text_counts: dict[str, int]

    @property
    def of_trials(self) -> pd.DataFrame:
        """The labels that do not belong to a participant."""
        return self.numbers.drop(columns=self.by_person.columns)


def without_doubtful(labels: LabelsByTarget, config: StudyConfig) -> LabelsByTarget:
    """Drop each target that may hold a code for no answer, such as -99, and warn of it.

    Nobody asked for most of a sheet's columns, so such a column must not stop the command.
    """
    sound = {}
    for (target, level), rows in labels.items():
        findings = placeholder_findings(rows["label"], target, config.values_of(target).valid)
        for finding in findings:
            warn(finding.code, f"{finding.message} It is not described.", f"{finding.remedy}\n{finding.toml}")
        if not findings:
            sound[target, level] = rows
    return sound


def trial_labels(labels: LabelsByTarget, trials: pd.DataFrame) -> TrialLabels:
    """Code the labels of every level as numbers, with one value for each trial."""
    columns: dict[str, pd.Series] = {}
    personal_names = []
    text_counts = {}
    for (target, level), rows in labels.items():
        coded = _as_numbers(target, rows["label"])
        if not coded:
            text_counts[target] = rows["label"].map(class_key, na_action="ignore").nunique()
        keys = [PARTICIPANT] if level == PARTICIPANT else TRIAL_KEYS
        is_personal = level == PARTICIPANT or (level == "trial" and _repeats_for_each_participant(rows))
        for name, numbers in coded.items():
            if name in columns or name in trials:
                name = f"{name} ({level})"
            means = rows.assign(label=numbers).groupby(keys)["label"].mean()
            columns[name] = trials[keys].join(means, on=keys)["label"]
            if is_personal:
                personal_names.append(name)
    table = pd.DataFrame(columns, trials.index).dropna(axis=1, how="all")
    by_person = table.filter(personal_names).groupby(trials[PARTICIPANT]).first()
    return TrialLabels(table, by_person, text_counts)


def _repeats_for_each_participant(rows: pd.DataFrame) -> bool:
    """Tell whether a sheet of trials only repeats one value for each participant, such as their age."""
    values = rows.groupby(PARTICIPANT)["label"]
    return values.nunique().max() == 1 and values.count().median() > 1


def _as_numbers(target: str, cells: pd.Series) -> dict[str, pd.Series]:
    """Code a label as one column of numbers, or as a dummy variable for each of a few classes."""
    if pd.api.types.is_numeric_dtype(cells):
        return {target: cells.astype(float)}
    words = cells.map(class_key, na_action="ignore")
    if words.dropna().isin(list(YES_OR_NO)).all():
        return {target: words.map(YES_OR_NO).astype(float)}
    classes = sorted(words.dropna().unique())
    # Many different words are names or notes.
    if not 2 <= len(classes) <= _MOST_CLASSES:
        return {}
    # Of two classes, one tells all.
    if len(classes) == 2:
        classes = classes[:1]
    return {f"{target}{_IS}{name}": (words == name).astype(float).where(words.notna()) for name in classes}


def summary(trials: pd.DataFrame, units: pd.DataFrame, labels: TrialLabels, has_lines: bool) -> pd.DataFrame:
    """Count the study's units and fixations, and give each label's sum or mean.

    What belongs to a person counts once for each, however many trials they have.
    """
    figures = {
        "participants": units[PARTICIPANT].nunique(),
        "tasks": units["task"].nunique(),
        "families": units["family"].nunique(),
        "trials": len(trials),
    }
    if "all_fixations" in trials:
        figures["all_fixations"] = trials["all_fixations"].sum()
    if has_lines and FIXATIONS in trials:
        figures["fixations_on_code"] = trials[FIXATIONS].sum()
        figures["most_in_a_trial"] = trials[FIXATIONS].max()

    deviations = {}
    for unit, table in (("trials", labels.of_trials), ("participants", labels.by_person)):
        for name, values in table.items():
            if values.dropna().isin([0, 1]).all():
                condition = name if _IS in name else f"{name} is 1"
                figures[f"{unit} where {condition}"] = values.sum()
            else:
                figures[f"mean {name}"] = values.mean()
                deviations[f"mean {name}"] = values.std()
    for name, count in labels.text_counts.items():
        figures[f"different values of {name}"] = count

    rows = [(name, float(value), deviations.get(name, np.nan)) for name, value in figures.items()]
    return pd.DataFrame(rows, columns=["figure", "value", "sd"])


def by_task(
    trials: pd.DataFrame, units: pd.DataFrame, labels: TrialLabels, tokens: pd.DataFrame
) -> pd.DataFrame:
    """Make a row for each task, with its size and the means of its readers' times and labels."""
    tasks = trials.groupby("task")
    table = tasks.size().to_frame("readers")
    if units["family"].nunique() < len(table):
        table.insert(0, "family", units.groupby("task")["family"].first())
    if len(tokens):
        table["lines"] = tokens[["task", "file", "line"]].drop_duplicates().groupby("task").size()
    averaged = list(trials.filter([COMPLEXITY, "seconds", READING_TIME, FIXATIONS]))
    table = table.join(tasks[averaged].mean())
    if FIXATIONS in trials:
        table["fixations_sd"] = tasks[FIXATIONS].std()
    return _with_labels(table, labels.of_trials.groupby(trials["task"]).mean())


def by_participant(trials: pd.DataFrame, labels: TrialLabels, sheet: pd.DataFrame | None) -> pd.DataFrame:
    """Make a row for each participant, with their mean times and labels and their row of participants.csv."""
    participants = trials.groupby(PARTICIPANT)
    averaged = list(trials.filter([READING_TIME, FIXATIONS]))
    table = participants.size().to_frame("trials").join(participants[averaged].mean())
    label_means = labels.numbers.groupby(trials[PARTICIPANT]).mean()
    if sheet is not None:
        other_columns = sheet.set_index(PARTICIPANT).drop(columns=label_means.columns, errors="ignore")
        label_means = label_means.join(other_columns)
    return _with_labels(table, label_means)


def _with_labels(table: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    """Join the labels to a table by its index, and sort the rows as people sort ids."""
    labels = labels.rename(columns={name: f"{name} (label)" for name in table})
    return in_natural_order(table.join(labels).reset_index(), table.index.name)


def correlations(trials: pd.DataFrame, labels: TrialLabels) -> pd.DataFrame:
    """Correlate each label with the other labels, the reading time and the code's complexity.

    Trials share readers and tasks, so only a correlation of means gets a p-value. Those are the tasks' means,
    or for a label of participants theirs. Two such labels say nothing about the reading, and are no pair.
    """
    varied_labels = _varied_columns(labels.of_trials)
    by_trial = varied_labels.join(trials.filter([READING_TIME, COMPLEXITY]))
    pairs = [
        (first, second)
        for first, second in combinations(by_trial, 2)
        if first in varied_labels and not _code_one_label(first, second)
    ]
    task_means = by_trial.groupby(trials["task"]).mean()
    of_tasks = _pearson(task_means, pairs).add_suffix("_of_tasks")
    of_tasks["r_of_trials"] = _pearson(by_trial, pairs)["r"]

    personal_labels = _varied_columns(labels.by_person)
    participant_means = by_trial.drop(columns=COMPLEXITY, errors="ignore").groupby(trials[PARTICIPANT]).mean()
    pairs = list(product(personal_labels, participant_means))
    of_participants = _pearson(personal_labels.join(participant_means), pairs).add_suffix("_of_participants")

    columns = ["r_of_trials", "r_of_tasks", "p_of_tasks", "r_of_participants", "p_of_participants"]
    return pd.concat([of_tasks, of_participants])[columns].reset_index()


def _varied_columns(table: pd.DataFrame) -> pd.DataFrame:
    return table.loc[:, table.nunique() > 1]


def _code_one_label(first: str, second: str) -> bool:
    """Tell whether two columns are dummy variables of the same label."""
    return _IS in first and first.partition(_IS)[0] == second.partition(_IS)[0]


def _pearson(table: pd.DataFrame, pairs: list[tuple[str, str]]) -> pd.DataFrame:
    """Compute Pearson's `r` and its two-sided `p` for each pair of columns, over the rows that have both."""
    # Means of equal values may differ by their rounding.
    varied = table.loc[:, table.std() > 1e-9 * table.abs().max()]
    is_known = varied.notna().astype(float)
    index = pd.MultiIndex.from_tuples(pairs, names=["first", "second"])
    r = varied.corr(min_periods=_FEWEST_POINTS).stack().reindex(index)
    row_count = (is_known.T @ is_known).stack().reindex(index)
    # Without any link, r has this beta distribution on [-1, 1], as in `scipy.stats.pearsonr`.
    shape = row_count / 2 - 1
    p = 2 * stats.beta.cdf((1 - r.abs()).clip(0) / 2, shape, shape)
    return pd.DataFrame({"r": r, "p": p}, dtype=float)


def agreement(labels: LabelsByTarget, highlights: pd.DataFrame | None) -> pd.DataFrame:
    """Count the rows that have both, one or neither of each two kinds of highlight, with Cohen's kappa."""
    marks: dict[str, dict[str, pd.Series]] = {"line": {}, "fragment": {}}
    for (target, level), table in labels.items():
        if level in marks and set(table["label"].dropna()) == {0, 1}:
            marks[level][target] = table["label"]
    rows: list[dict[str, object]] = []
    for level, columns in marks.items():
        rows += _pairwise_agreement(level, pd.DataFrame(columns))

    if highlights is not None and not marks["line"]:
        line_keys = [name for name in highlights if name != "label"]
        line_numbers = highlights.astype(str).groupby(line_keys).ngroup()
        is_marked = pd.crosstab(line_numbers, highlights["label"]) > 0
        # Without the fixations, nobody knows how many lines were seen and left unmarked.
        unknown = dict.fromkeys(["neither", "agreement", "kappa"], np.nan)
        rows += [row | unknown for row in _pairwise_agreement("line", is_marked)]
    return pd.DataFrame(rows).astype({"neither": "Int64"} if rows else {})


def _pairwise_agreement(level: str, marks: pd.DataFrame) -> Iterator[dict[str, object]]:
    """Make a row of the table of agreement for each two columns of zeros and ones."""
    for first, second in combinations(marks, 2):
        pairs = marks[[first, second]].dropna().to_numpy(dtype=int)
        counts = np.bincount(2 * pairs[:, 0] + pairs[:, 1], minlength=4)
        neither, only_second, only_first, both = counts
        shares = counts.reshape(2, 2) / len(pairs)
        observed = shares.trace()
        by_chance = shares.sum(axis=0) @ shares.sum(axis=1)
        yield {
            "first": first,
            "second": second,
            "level": level,
            "both": both,
            "only_first": only_first,
            "only_second": only_second,
            "neither": neither,
            "overlap": both / (len(pairs) - neither),
            "agreement": observed,
            "kappa": float(ratio(observed - by_chance, 1 - by_chance)),
        }


def area_means(areas: pd.DataFrame) -> pd.DataFrame:
    """Average each area's measures over the trials whose task has it."""
    by_area = areas.drop(columns=TRIAL_KEYS).groupby(AREA)
    table = by_area.size().to_frame("trials")
    table["seen_in"] = (areas[FIXATIONS] > 0).groupby(areas[AREA]).sum()
    return table.join(by_area.mean()).reset_index()


def transition_matrix(transitions: pd.DataFrame) -> pd.DataFrame:
    """Sum the transitions, with a row for the area that is left and a column for the one that is reached."""
    names = sorted({*transitions["from_area"], *transitions["to_area"]})
    counts = transitions.groupby(["from_area", "to_area"])["transitions"].sum().unstack(fill_value=0)
    square = counts.reindex(index=names, columns=names, fill_value=0).rename_axis(index="from", columns=None)
    return square.reset_index(allow_duplicates=True)
