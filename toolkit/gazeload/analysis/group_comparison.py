"""Feature groups side by side across runs."""

import io
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import combinations

import pandas as pd
from matplotlib.figure import Figure

from gazeload.analysis.result_tables import GROUP_FIGURES
from gazeload.io.display import notebook_html
from gazeload.tracking.run_files import Record
from gazeload_base.arrays import Floats
from gazeload_pipelines.validation.bootstrap import Bootstrap
from gazeload_pipelines.validation.evaluation import group_estimates

_TOP_FEATURES = 5
FIGURE_NAMES = tuple(GROUP_FIGURES)
_FEATURE_COLUMNS = [
    "run",
    "group",
    "feature",
    "class",
    "statistic",
    "mean_abs_shap",
    "direction",
    "leads_in_folds",
]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class GroupComparison:
    """The outcome of `importance`.

    Attributes:
        run_id: The id of the MLflow run that holds the comparison.
        answer: What the models lean on and which groups tell, in a few sentences.
        groups: A row for each run and feature group. It has the group's `gain`, its Shapley `share`, its
            score `alone` and the `loss_when_dropped`, each with an interval in the columns that end in `_low`
            and `_high`. Those say what the models use. `p` is the group's adjusted p in the run's evidence,
            which alone says whether it tells. The gain is in the `gain_metric`, and the last two figures are
            in the `metric`. Rows with the same `label` hold the same features.
        top_features: Each group's leading rows of the run's `feature_importance`.
        differences: The difference in shares between every two runs, for each group that holds the same
            features in both. It has an interval only where both runs have the same rows and folds.
        figure: A matplotlib figure of `groups`.
    """

    run_id: str
    groups: pd.DataFrame
    top_features: pd.DataFrame
    differences: pd.DataFrame
    figure: Figure
    answer: str = ""

    def __repr__(self) -> str:
        return f"GroupComparison(run_id={self.run_id!r})"

    def _repr_html_(self) -> str:
        self.figure.savefig(picture := io.BytesIO(), format="png")
        plot = (
            f'<img alt="Feature groups" src="data:image/png;base64,{b64encode(picture.getvalue()).decode()}">'
        )
        figures = self.groups.assign(run=self.groups["run"].str[:8])
        figures = figures[["run", "group", *FIGURE_NAMES, "p", "gain_metric", "metric"]]
        text = f"{self.answer} The plot below has their 95% intervals."
        return notebook_html("Feature groups", text, {"By run and group": figures}) + plot


@dataclass(frozen=True)
class ExaminedRun:
    record: Record
    bootstrap: Bootstrap
    draws: dict[str, dict[str, Floats]]


def group_table(run: ExaminedRun, records: Sequence[Record]) -> pd.DataFrame:
    record, kind = run.record, run.record.plan.data.kind
    about = {"run": record.run_id, "study": record.name, "metric": kind.primary_metric}
    columns = [*about, "group", *(figure + end for figure in FIGURE_NAMES for end in ("", "_low", "_high"))]
    table = group_estimates(run.bootstrap, run.draws).assign(**about).reindex(columns=columns)
    return table.assign(
        p=table["group"].map(_p_values(record)).astype(float),
        gain_metric=kind.loss_title,
        label=[_label(group, record, records) for group in table["group"]],
    )


def _p_values(record: Record) -> dict[str, float]:
    """Take the test's p for each group, unless that holds a series or a column which the test left aside."""
    evidence, data = record.metrics["evidence"], record.plan.data
    if evidence is None:
        return {}
    untested = {data.groups.get(name) for name in (*data.series, *data.not_gaze)}
    return {group: p for group, p in evidence["groups"].items() if group not in untested}


def _label(group: str, record: Record, records: Sequence[Record]) -> str:
    """Name a group. If that name holds other features in another run, add the first run that has these."""
    namesakes = [other for other in records if group in other.members]
    equals = [other for other in namesakes if other.members[group] == record.members[group]]
    if len(equals) == len(namesakes):
        return group
    return f"{group} as in {equals[0].run_id[:8]}"


def top_features(run: ExaminedRun) -> pd.DataFrame:
    features = run.record.feature_importance.reindex(columns=_FEATURE_COLUMNS).assign(run=run.record.run_id)
    used = features[features["mean_abs_shap"] > 0].drop_duplicates("feature")
    named = used.assign(statistic=used["statistic"].fillna(used["feature"]))
    return (
        named.groupby("group")
        .head(_TOP_FEATURES)
        .drop(columns=["class"] * (not run.record.plan.data.kind.outputs))
    )


def share_differences(examined: Sequence[ExaminedRun]) -> pd.DataFrame:
    rows = []
    for first, second in combinations(examined, 2):
        paired = first.record.plan.is_paired_with(second.record.plan)
        for group, before in first.draws["share"].items():
            if first.record.members[group] == second.record.members.get(group):
                change = second.draws["share"][group] - before
                estimate = asdict(first.bootstrap.estimate(change)) if paired else {"value": change[0]}
                about = {"run": second.record.run_id, "against": first.record.run_id, "group": group}
                rows.append({**about, "paired": paired, **estimate})
    table = pd.DataFrame(rows, columns=["run", "against", "group", "paired", "value", "low", "high"])
    return table.rename(columns={"value": "share_difference"})
