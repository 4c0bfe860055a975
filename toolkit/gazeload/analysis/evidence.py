"""Test whether the gaze tells: as a whole, in each group and in each measure."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from gazeload.analysis.evidence_wording import statement, telling_groups, telling_measures
from gazeload.io.display import notebook_html
from gazeload.tables.feature_titles import measure_title, statistic_title
from gazeload.tables.input_choice import CONTEXT_GROUP, COUNT
from gazeload.tables.labelled_rows import LabelledRows
from gazeload.tables.target import Target
from gazeload_base.arrays import Floats
from gazeload_base.errors import argument
from gazeload_base.findings import for_result, notice
from gazeload_base.wording import SIGNIFICANCE_LEVEL, some
from gazeload_features.core.levels import PARTICIPANT, TRIAL_KEYS, key_columns, measured_level
from gazeload_features.core.relative import Z_SCORE, relative_features
from gazeload_pipelines.data.dataset import NO_GAZE_GROUPS, TIME_GROUP
from gazeload_pipelines.data.identities import FAMILY, PLACE, READER, TASK
from gazeload_pipelines.independence.design import Design, Question, design_of
from gazeload_pipelines.independence.sign_flips import FlipTest, detectable_effect

MEASURE_COLUMNS = ["measure", "group", "p", "statistic", "direction", "correlation", "agrees", "feature"]
_NAMED_COLUMNS = 40
_UNITS = {
    READER: "participants",
    FAMILY: "tasks or task families",
    TASK: "tasks",
    PLACE: "places in the code",
}
_PACE = (COUNT, "fixation__duration__mean")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Evidence:
    """The outcome of `evidence`.

    Attributes:
        tells: Whether the gaze is shown to tell the target, which is where `p` is at most 0.05. False means
            "not shown", and not that there is no effect.
        p: The p-value of all gaze features together.
        groups: Each gaze group's p-value, adjusted for all that were tested. The smallest comes first.
        adjusted_for: The names of all that the gaze had to go beyond.
        not_gaze: The features that were not tested, as neither their name nor their group says that they are
            gaze.
        detectable: The effect of one feature that the test finds about three times in four on these data, in
            log-odds for each of its standard deviations. For a number, it is in standard deviations of the
            label. It is None if the study is too small to tell.
        directions: For each group whose clearest `statistic` is shown to tell, that one and its `direction`.
        measures: A row for each measure, with its adjusted `p`, its clearest `statistic`, and that one's
            partial `correlation`. It has a `direction` only if that statistic is shown to tell. `agrees` is
            False if another statistic goes the other way.
        sentence: The answer, in words that could stand in a paper.
        simulated: Whether the data are simulated.
        warnings: What may bias the result, with one entry for each cause.
        left_out: The `participant`, `task` and `reason` of each trial that was left out for an error.
    """

    tells: bool
    p: float
    groups: dict[str, float]
    adjusted_for: list[str]
    not_gaze: list[str]
    detectable: float | None
    directions: dict[str, dict[str, str]]
    measures: pd.DataFrame
    sentence: str
    simulated: bool
    warnings: list[str]
    left_out: list[dict[str, str]]

    def __repr__(self) -> str:
        return f"Evidence(tells={self.tells}, p={self.p:.3g})"

    def _repr_html_(self) -> str:
        tables = {
            "Feature groups": telling_groups(self.groups, self.directions),
            "The leading measures": telling_measures(self.measures),
        }
        return notebook_html(
            "Does the gaze tell?", "Simulated data. " * self.simulated + self.sentence, tables
        )


def weigh_evidence(rows: LabelledRows, target: Target) -> dict[str, Any]:
    """The entries of evidence.json. The seed is fixed, so the same rows always get the same answer."""
    if not_gaze := rows.inputs.not_gaze:
        notice(
            f"Not tested, as their names do not say that they are gaze: {some(not_gaze, _NAMED_COLUMNS)}. "
            f"A model may still use them. Name any that are gaze with "
            f"{argument('Columns.groups', {'gaze': 'COLUMNS'})}."
        )
    # One thread, as in the folds, so that the machine's cores never change a result.
    with threadpool_limits(1):
        found = _found(rows, target)
    return {"sentence": statement(found), **found, **for_result(rows.findings)}


def _found(rows: LabelledRows, target: Target) -> dict[str, Any]:
    question, rng = question_of(rows), np.random.default_rng(0)
    test = FlipTest(design := design_of(question))
    sources, is_open = np.array(design.sources, dtype=object)[test.kept], test.can_test
    p, groups, measures = 1.0, pd.DataFrame(columns=MEASURE_COLUMNS), pd.DataFrame(columns=MEASURE_COLUMNS)
    if is_open:
        columns = _columns(rows, target, sources, test.correlations(design.labels))
        p, groups, measures = _tested(test, columns, test.signs(rng))
    # What the totals have beyond the amount of reading counts for the gaze as a whole, and not for `time`.
    groups = groups[groups["group"] != TIME_GROUP]
    # A group of which nothing is left after the adjustment has shown nothing.
    group_of = rows.inputs.all_groups()
    idle = {group_of[name] for name in question.gaze} - {TIME_GROUP, *groups["group"]}
    directed = groups[groups["direction"].notna()]
    return {
        "tells": p <= SIGNIFICANCE_LEVEL,
        "p": p,
        "groups": dict(zip(groups["group"], groups["p"], strict=True)) | dict.fromkeys(sorted(idle), 1.0),
        "adjusted_for": adjusted_for(rows, question, design),
        "detectable": detectable_effect(test, rng) if is_open else None,
        "detectable_unit": "log-odds" if rows.kind.estimator_type == "classifier" else "label SDs",
        "target": target.name,
        "simulated": bool(rows.study and rows.study.config.simulated),
        "features": len(set(sources)),
        "not_gaze": list(rows.inputs.not_gaze),
        "has_gaze": len(question.gaze.columns) > 0,
        "clusters": int(design.clusters.max()) + 1,
        "cluster_unit": _UNITS[design.cluster_unit],
        "label_is_explained": len(sources) > 0 and not is_open,
        "directions": directed.set_index("group")[["statistic", "direction"]].to_dict("index"),
        "measures": measures.to_dict("records"),
    }


def _columns(rows: LabelledRows, target: Target, sources: np.ndarray, correlations: Floats) -> pd.DataFrame:
    """What each tested column is, and which way it goes. Of several classes, it takes its clearest."""
    clearest = np.abs(correlations).argmax(axis=1)
    own = correlations[np.arange(len(sources)), clearest]
    features = pd.Series(sources, dtype="str")
    return pd.DataFrame(
        {
            "measure": features.map(measure_title),
            "group": features.map(rows.inputs.all_groups()),
            "statistic": features.map(statistic_title),
            "direction": np.where(own > 0, "higher ", "lower ") + np.array(_cases(rows, target))[clearest],
            "correlation": own.astype(float).round(4),
            "feature": features,
            "output": clearest,
        }
    )


def _cases(rows: LabelledRows, target: Target) -> list[str]:
    """For each column of the coded labels, where it is high."""
    if rows.kind.outputs:
        return [f"in the class '{name}'" for name in rows.kind.outputs]
    if rows.kind.estimator_type == "regressor":
        return [f"where '{target.name}' is higher"]
    if target.cut is not None:
        return [f"where '{target.name}' is above {target.cut:g}"]
    return [f"where '{target.name}' is " + (f"'{target.positive}'" if target.positive else "positive")]


def _tested(test: FlipTest, columns: pd.DataFrame, signs: Floats) -> tuple[float, pd.DataFrame, pd.DataFrame]:
    """Find the p of all columns, and a row for each group and each measure with its clearest statistic.

    That statistic has a direction only if it is itself shown to tell.
    """
    numbers = [
        columns.groupby(keys).ngroup().to_numpy() for keys in ("group", ["group", "measure"], "feature")
    ]
    sets = [own == number for own in numbers for number in range(own.max() + 1)]
    p_values = test.p_values(test.design.labels, signs, sets)
    by_set = np.split(p_values[1:], np.cumsum([own.max() + 1 for own in numbers]))
    of_group, of_measure, of_feature = (p[own] for p, own in zip(by_set, numbers, strict=False))

    def leaders(own: np.ndarray, p: Floats) -> pd.DataFrame:
        leader = columns["correlation"].abs().groupby(own).transform("idxmax")
        lead = columns.loc[leader].set_axis(columns.index)
        opposes = (lead["correlation"] * columns["correlation"] < 0) & (lead["output"] == columns["output"])
        opposes &= (of_feature <= SIGNIFICANCE_LEVEL) & (lead["feature"] != columns["feature"])
        table = columns.assign(p=p, agrees=~opposes.groupby(own).transform("any"))
        table["direction"] = table["direction"].astype(object).where(of_feature <= SIGNIFICANCE_LEVEL, None)
        table = table[leader == leader.index]
        return table.iloc[np.lexsort((-table["correlation"].abs(), table["p"]))][MEASURE_COLUMNS]

    return float(p_values[0]), leaders(numbers[0], of_group), leaders(numbers[1], of_measure)


def question_of(rows: LabelledRows) -> Question:
    """Sort the columns into those that are tested and those that are adjusted for.

    A column that is not gaze is neither: it may follow from the label, and would then hide a true effect.
    """
    table, inputs, labelled = rows.table, rows.inputs, rows.labels.notna()
    groups = {name: group for name, group in inputs.groups.items() if name != inputs.dwell}
    code = [name for name, group in groups.items() if group in NO_GAZE_GROUPS]
    given = [name for name, group in groups.items() if group in (CONTEXT_GROUP, TIME_GROUP)]
    gaze = [name for name in groups if name not in (*code, *given, *inputs.not_gaze)]
    numbers = [name for name in gaze if name not in inputs.text]
    has_parts = bool(table.duplicated(TRIAL_KEYS).any())

    def amount(name: str | None) -> pd.DataFrame:
        if name is None or name not in inputs.groups or name in inputs.text:
            return table[[]]
        return table[[name]].join(relative_features(table, [name])) if has_parts else table[[name]]

    relative = table[[]]
    if has_parts and numbers:
        relative = relative_features(table, numbers, {name + Z_SCORE for name in numbers})
        relative = relative.set_axis(numbers, axis=1)
    parts = {
        "keys": table[[*TRIAL_KEYS, *table.filter([FAMILY]), *_within_trial(rows)]],
        "gaze": table[gaze],
        "relative": relative,
        "time": amount(inputs.dwell),
        "count": amount(COUNT),
        "code": table[code],
        "covariates": pd.concat([rows.covariates.named, table[given]], axis=1),
        "order": rows.covariates.order,
    }
    return Question(
        labels=rows.labels[labelled].to_numpy(dtype=float),
        kind=rows.kind,
        pace=_PACE,
        by_reader=inputs.level == PARTICIPANT,
        **{name: part[labelled].reset_index(drop=True) for name, part in parts.items()},
    )


def adjusted_for(rows: LabelledRows, question: Question, design: Design) -> list[str]:
    """The names of all that the design adjusts for."""
    titles = {
        "time": ["reading time"],
        PLACE: ["task", *_within_trial(rows)],
        FAMILY: ["task family"],
        READER: ["reader"],
        "order": list(question.order),
    }
    names = [title for name in design.adjusted_for for title in titles.get(name, [name])]
    return list(dict.fromkeys([*names, *question.covariates]))


def _within_trial(rows: LabelledRows) -> list[str]:
    keys = [*key_columns(measured_level(rows.inputs.level), rows.table.columns), *rows.inputs.extra_keys]
    return [name for name in dict.fromkeys(keys) if name not in TRIAL_KEYS]
