"""Running the test on labelled rows: its p, that of each group and measure, and its power."""

from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from gazeload.inference.question import adjusted_for, question_of
from gazeload.inference.statement import statement
from gazeload.tables.feature_titles import measure_title, statistic_title
from gazeload.tables.labelled_rows import LabelledRows
from gazeload.tables.target import Target
from gazeload_base.arrays import Floats
from gazeload_base.errors import argument
from gazeload_base.findings import for_result, notice
from gazeload_base.wording import some
from gazeload_pipelines.data.dataset import TIME_GROUP
from gazeload_pipelines.data.identities import FAMILY, PLACE, READER, TASK
from gazeload_pipelines.independence.design import design_of
from gazeload_pipelines.independence.sign_flips import LEVEL, FlipTest, detectable_effect

MEASURE_COLUMNS = ["measure", "group", "p", "statistic", "direction", "correlation", "agrees", "feature"]
_NAMED_COLUMNS = 40
_UNITS = {
    READER: "participants",
    FAMILY: "tasks or task families",
    TASK: "tasks",
    PLACE: "places in the code",
}


def weigh(rows: LabelledRows, target: Target) -> dict[str, Any]:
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
        "tells": p <= LEVEL,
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
        opposes &= (of_feature <= LEVEL) & (lead["feature"] != columns["feature"])
        table = columns.assign(p=p, agrees=~opposes.groupby(own).transform("any"))
        table["direction"] = table["direction"].astype(object).where(of_feature <= LEVEL, None)
        table = table[leader == leader.index]
        return table.iloc[np.lexsort((-table["correlation"].abs(), table["p"]))][MEASURE_COLUMNS]

    return float(p_values[0]), leaders(numbers[0], of_group), leaders(numbers[1], of_measure)
