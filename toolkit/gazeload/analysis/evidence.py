"""Test whether the gaze tells: as a whole, in each group and in each measure."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from gazeload.analysis.evidence_wording import statement, telling_groups, telling_measures
from gazeload.io.display import notebook_html
from gazeload.tables.feature_titles import measure_title, statistic_title
from gazeload.tables.input_choice import CONTEXT_GROUP, COUNT, NAMED_COLUMNS
from gazeload.tables.labelled_rows import LabelledRows
from gazeload.tables.target import Target
from gazeload_base.arrays import Bools, Floats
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
_CLUSTER_TITLES = {
    READER: "participants",
    FAMILY: "tasks or task families",
    TASK: "tasks",
    PLACE: "places in the code",
}
_PACE_FEATURES = (COUNT, "fixation__duration__mean")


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
        text = f"Simulated data. {self.sentence}" if self.simulated else self.sentence
        return notebook_html("Does the gaze tell?", text, tables)


def weigh_evidence(rows: LabelledRows, target: Target) -> dict[str, Any]:
    """Run the test, and return the entries of evidence.json.

    It is the generalised covariance measure (Shah and Peters 2020) with sign flips of whole clusters. The
    seed is fixed, so the same rows always get the same answer.
    """
    if rows.inputs.not_gaze:
        names = some(rows.inputs.not_gaze, NAMED_COLUMNS)
        notice(
            f"Not tested, as their names do not say that they are gaze: {names}. A model may still use them. "
            f"Name any that are gaze with {argument('Columns.groups', {'gaze': 'COLUMNS'})}."
        )
    # One thread, as in the folds, so that the machine's cores never change a result.
    with threadpool_limits(1):
        entries = _run_test(rows, target)
    return {"sentence": statement(entries), **entries, **for_result(rows.findings)}


def question_of(rows: LabelledRows) -> Question:
    """Sort the columns into those that are tested and those that are adjusted for.

    A column that is not gaze is neither: it may follow from the label, and would then hide a true effect.
    """
    table, inputs = rows.table, rows.inputs
    groups = {name: group for name, group in inputs.groups.items() if name != inputs.dwell}
    code = [name for name, group in groups.items() if group in NO_GAZE_GROUPS]
    context = [name for name, group in groups.items() if group in (CONTEXT_GROUP, TIME_GROUP)]
    untested = {*code, *context, *inputs.not_gaze}
    gaze = [name for name in groups if name not in untested]
    numeric_gaze = [name for name in gaze if name not in inputs.text]

    has_parts = bool(table.duplicated(TRIAL_KEYS).any())
    z_scores = table[[]]
    if has_parts and numeric_gaze:
        z_scores = relative_features(table, numeric_gaze, {name + Z_SCORE for name in numeric_gaze})
        z_scores = z_scores.set_axis(numeric_gaze, axis=1)

    def amount_of_reading(name: str | None) -> pd.DataFrame:
        """Select the column, with its forms relative to the trial where a trial has several rows."""
        if name is None or name not in inputs.groups or name in inputs.text:
            return table[[]]
        if has_parts:
            return table[[name]].join(relative_features(table, [name]))
        return table[[name]]

    is_labelled = rows.labels.notna()

    def labelled(columns: pd.DataFrame) -> pd.DataFrame:
        return columns[is_labelled].reset_index(drop=True)

    keys = [*TRIAL_KEYS, *table.filter([FAMILY]), *_keys_within_trial(rows)]
    return Question(
        labels=rows.labels[is_labelled].to_numpy(dtype=float),
        kind=rows.kind,
        pace=_PACE_FEATURES,
        by_reader=inputs.level == PARTICIPANT,
        keys=labelled(table[keys]),
        gaze=labelled(table[gaze]),
        relative=labelled(z_scores),
        time=labelled(amount_of_reading(inputs.dwell)),
        count=labelled(amount_of_reading(COUNT)),
        code=labelled(table[code]),
        covariates=labelled(pd.concat([rows.covariates.named, table[context]], axis=1)),
        order=labelled(rows.covariates.order),
    )


def _keys_within_trial(rows: LabelledRows) -> list[str]:
    level_keys = key_columns(measured_level(rows.inputs.level), rows.table.columns)
    keys = dict.fromkeys([*level_keys, *rows.inputs.extra_keys])
    return [name for name in keys if name not in TRIAL_KEYS]


def _run_test(rows: LabelledRows, target: Target) -> dict[str, Any]:
    """Test the gaze as a whole, each group and each measure, and find the effect that would be detected."""
    question = question_of(rows)
    design = design_of(question)
    test = FlipTest(design)
    # A feature may be coded as several columns.
    feature_of_column = np.array(design.sources, dtype=object)[test.kept]

    p = 1.0
    groups = measures = pd.DataFrame(columns=MEASURE_COLUMNS)
    detectable = None
    if test.can_test:
        rng = np.random.default_rng(0)
        columns = _describe_columns(rows, target, feature_of_column, test.correlations(design.labels))
        p, groups, measures = _test_columns(test, columns, test.signs(rng))
        detectable = detectable_effect(test, rng)

    # What the totals have beyond the amount of reading counts for the gaze as a whole, and not for `time`.
    groups = groups[groups["group"] != TIME_GROUP]
    directed_groups = groups[groups["direction"].notna()].set_index("group")
    return {
        "tells": p <= SIGNIFICANCE_LEVEL,
        "p": p,
        "groups": _group_p_values(rows, question, groups),
        "adjusted_for": _adjusted_for(rows, question, design),
        "detectable": detectable,
        "detectable_unit": "log-odds" if rows.kind.estimator_type == "classifier" else "label SDs",
        "target": target.name,
        "simulated": bool(rows.study and rows.study.config.simulated),
        "features": len(set(feature_of_column)),
        "not_gaze": list(rows.inputs.not_gaze),
        "has_gaze": len(question.gaze.columns) > 0,
        "clusters": int(design.clusters.max()) + 1,
        "cluster_unit": _CLUSTER_TITLES[design.cluster_unit],
        "label_is_explained": len(feature_of_column) > 0 and not test.can_test,
        "directions": directed_groups[["statistic", "direction"]].to_dict("index"),
        "measures": measures.to_dict("records"),
    }


def _describe_columns(
    rows: LabelledRows, target: Target, feature_of_column: np.ndarray, correlations: Floats
) -> pd.DataFrame:
    """Make a row for each tested column, with its names and the way that it goes.

    `correlations` has the shape (columns, outputs). Of several outputs, a column takes its clearest.
    """
    output = np.abs(correlations).argmax(axis=1)
    correlation = correlations[np.arange(len(output)), output]
    where = np.array(_output_phrases(rows, target))[output]
    features = pd.Series(feature_of_column, dtype="str")
    return pd.DataFrame(
        {
            "measure": features.map(measure_title),
            "group": features.map(rows.inputs.all_groups()),
            "statistic": features.map(statistic_title),
            "direction": np.where(correlation > 0, "higher ", "lower ") + where,
            "correlation": correlation.astype(float).round(4),
            "feature": features,
            "output": output,
        }
    )


def _output_phrases(rows: LabelledRows, target: Target) -> list[str]:
    """Say for each column of the coded labels where it is high."""
    if rows.kind.outputs:
        return [f"in the class '{name}'" for name in rows.kind.outputs]
    if rows.kind.estimator_type == "regressor":
        return [f"where '{target.name}' is higher"]
    if target.cut is not None:
        return [f"where '{target.name}' is above {target.cut:g}"]
    if target.positive:
        return [f"where '{target.name}' is '{target.positive}'"]
    return [f"where '{target.name}' is positive"]


def _test_columns(
    test: FlipTest, columns: pd.DataFrame, signs: Floats
) -> tuple[float, pd.DataFrame, pd.DataFrame]:
    """Return the p of all columns together, a row for each group, and a row for each measure."""
    group_of = columns.groupby("group").ngroup().to_numpy()
    measure_of = columns.groupby(["group", "measure"]).ngroup().to_numpy()
    feature_of = columns.groupby("feature").ngroup().to_numpy()

    # All sets of columns are tested at once, so that each p is adjusted for all others.
    sets = [*_masks(group_of), *_masks(measure_of), *_masks(feature_of)]
    p_values = test.p_values(test.design.labels, signs, sets)
    set_counts = [group_of.max() + 1, measure_of.max() + 1]
    group_p, measure_p, feature_p = np.split(p_values[1:], np.cumsum(set_counts))

    is_shown = feature_p[feature_of] <= SIGNIFICANCE_LEVEL
    groups = _clearest_columns(columns.assign(p=group_p[group_of]), group_of, is_shown)
    measures = _clearest_columns(columns.assign(p=measure_p[measure_of]), measure_of, is_shown)
    return float(p_values[0]), groups, measures


def _masks(set_of_column: np.ndarray) -> list[Bools]:
    return [set_of_column == number for number in range(set_of_column.max() + 1)]


def _clearest_columns(columns: pd.DataFrame, set_of_column: np.ndarray, is_shown: Bools) -> pd.DataFrame:
    """Let each set's clearest column stand for it, with the smallest p first.

    `is_shown` tells whether a column's feature is itself shown to tell. Only such a column has a direction,
    and only such a column can disagree with the clearest.
    """
    clearest_index = columns["correlation"].abs().groupby(set_of_column).transform("idxmax")
    clearest = columns.loc[clearest_index].set_axis(columns.index)
    disagrees = (
        (clearest["correlation"] * columns["correlation"] < 0)
        & (clearest["output"] == columns["output"])
        & (clearest["feature"] != columns["feature"])
        & is_shown
    )
    table = columns.assign(
        agrees=~disagrees.groupby(set_of_column).transform("any"),
        direction=columns["direction"].astype(object).where(is_shown, None),
    )
    table = table[clearest_index == columns.index]
    order = np.lexsort((-table["correlation"].abs(), table["p"]))
    return table.iloc[order][MEASURE_COLUMNS]


def _group_p_values(rows: LabelledRows, question: Question, tested: pd.DataFrame) -> dict[str, float]:
    """Give each gaze group its p. It is 1 for a group of which nothing is left after the adjustment."""
    p_values = dict(zip(tested["group"], tested["p"], strict=True))
    group_of = rows.inputs.all_groups()
    gaze_groups = {group_of[feature] for feature in question.gaze} - {TIME_GROUP}
    for group in sorted(gaze_groups):
        p_values.setdefault(group, 1.0)
    return p_values


def _adjusted_for(rows: LabelledRows, question: Question, design: Design) -> list[str]:
    """Name all that the design adjusts for."""
    titles = {
        "time": ["reading time"],
        PLACE: ["task", *_keys_within_trial(rows)],
        FAMILY: ["task family"],
        READER: ["reader"],
        "order": list(question.order),
    }
    names = []
    for adjuster in design.adjusted_for:
        names += titles.get(adjuster, [adjuster])
    return list(dict.fromkeys([*names, *question.covariates]))
