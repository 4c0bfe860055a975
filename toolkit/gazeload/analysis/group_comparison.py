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
        """Show the answer, the groups and their plot in a notebook."""
        table = self.groups.assign(run=self.groups["study"])
        table = table[["run", "group", *FIGURE_NAMES, "p", "gain_metric", "metric"]]
        text = f"{self.answer} The plot below has their 95% intervals."

        png = io.BytesIO()
        self.figure.savefig(png, format="png")
        encoded = b64encode(png.getvalue()).decode()
        plot = f'<img alt="Feature groups" src="data:image/png;base64,{encoded}">'
        return notebook_html("Feature groups", text, {"By run and group": table}) + plot


@dataclass(frozen=True)
class ExaminedRun:
    """A stored run, with the bootstrap `draws` of its groups, by figure and then by group.

    The first entry of each array is the estimate itself.
    """

    record: Record
    bootstrap: Bootstrap
    draws: dict[str, dict[str, Floats]]


def group_table(run: ExaminedRun, records: Sequence[Record]) -> pd.DataFrame:
    """Make one run's rows of `GroupComparison.groups`. `records` are those of all compared runs."""
    record = run.record
    kind = record.plan.data.kind
    columns = ["run", "study", "metric", "group"]
    for figure in FIGURE_NAMES:
        columns += [figure, f"{figure}_low", f"{figure}_high"]

    table = group_estimates(run.bootstrap, run.draws)
    table = table.assign(run=record.run_id, study=record.name, metric=kind.primary_metric)
    table = table.reindex(columns=columns)
    table["p"] = table["group"].map(_p_values(record)).astype(float)
    table["gain_metric"] = kind.loss_title
    table["label"] = [_label(group, record, records) for group in table["group"]]
    return table


def _p_values(record: Record) -> dict[str, float]:
    """Take the test's p for each group, unless that holds a series or a column which the test left aside."""
    evidence = record.metrics["evidence"]
    if evidence is None:
        return {}
    data = record.plan.data
    untested = {data.groups.get(name) for name in (*data.series, *data.not_gaze)}
    return {group: p for group, p in evidence["groups"].items() if group not in untested}


def _label(group: str, record: Record, records: Sequence[Record]) -> str:
    """Name a group. If that name holds other features in another run, number the first run that has these."""
    namesakes = [other for other in records if group in other.members]
    equals = [other for other in namesakes if other.members[group] == record.members[group]]
    if len(equals) == len(namesakes):
        return group
    return f"{group} as in run {[other.run_id for other in records].index(equals[0].run_id) + 1}"


def top_features(run: ExaminedRun) -> pd.DataFrame:
    """Take each group's leading rows of the run's `feature_importance`."""
    record = run.record
    features = record.feature_importance.reindex(columns=_FEATURE_COLUMNS).assign(run=record.run_id)
    used = features[features["mean_abs_shap"] > 0].drop_duplicates("feature")
    used = used.assign(statistic=used["statistic"].fillna(used["feature"]))
    leaders = used.groupby("group").head(_TOP_FEATURES)
    if record.plan.data.kind.outputs:
        return leaders
    return leaders.drop(columns="class")


def share_differences(examined: Sequence[ExaminedRun]) -> pd.DataFrame:
    """Subtract the shares of every two runs, for each group that holds the same features in both.

    Only runs with the same rows and folds share their bootstrap draws, so only those get an interval.
    """
    rows = []
    for first, second in combinations(examined, 2):
        is_paired = first.record.plan.is_paired_with(second.record.plan)
        pair = {"run": second.record.run_id, "against": first.record.run_id, "paired": is_paired}
        for group, first_shares in first.draws["share"].items():
            if first.record.members[group] != second.record.members.get(group):
                continue
            differences = second.draws["share"][group] - first_shares
            if is_paired:
                estimate = asdict(first.bootstrap.estimate(differences))
            else:
                estimate = {"value": differences[0]}
            rows.append({**pair, "group": group, **estimate})
    table = pd.DataFrame(rows, columns=["run", "against", "group", "paired", "value", "low", "high"])
    return table.rename(columns={"value": "share_difference"})
