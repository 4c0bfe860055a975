"""Feature groups side by side across runs."""

import io
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import combinations
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from gazeload.io.cache import described, key_of, library_versions, own_code
from gazeload.io.destination import Destination
from gazeload.io.display import notebook_html
from gazeload.io.runners import open_runner
from gazeload.io.table_reading import PathArg
from gazeload.io.writing import write_table
from gazeload.reporting.cells import GROUP_FIGURES
from gazeload.reports.importance_page import (
    COMPARISON_PAGE,
    ComparedRun,
    comparison_answers,
    comparison_page,
    plot_groups,
)
from gazeload.tracking.journals import open_journal
from gazeload.tracking.run_files import Record, read_record
from gazeload.tracking.runs import StoredRun, located, publish
from gazeload.tracking.store import Store
from gazeload_base.arrays import Floats
from gazeload_base.errors import InputError
from gazeload_base.progress import Progress
from gazeload_pipelines.execution.parallel import Runner
from gazeload_pipelines.validation.ablation import ablate
from gazeload_pipelines.validation.bootstrap import Bootstrap
from gazeload_pipelines.validation.evaluation import bootstrap_of, group_draws, group_estimates

_TOP_FEATURES = 5
_FILES = (COMPARISON_PAGE, "groups.csv", "top_features.csv", "differences.csv", "groups.png", "groups.svg")
_FIGURES = tuple(GROUP_FIGURES)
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
        figures = figures[["run", "group", *_FIGURES, "p", "gain_metric", "metric"]]
        text = f"{self.answer} The plot below has their 95% intervals."
        return notebook_html("Feature groups", text, {"By run and group": figures}) + plot


@dataclass(frozen=True)
class _Examined:
    record: Record
    bootstrap: Bootstrap
    draws: dict[str, dict[str, Floats]]


def importance(
    *runs: str | StoredRun,
    out: PathArg | None = None,
    store: PathArg | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    scheduler: str | None = None,
) -> GroupComparison:
    """Compare the feature groups of one or more tuning studies.

    On each study's own folds, its models are trained again without each group, and the baselines' learner
    with each group alone. The comparison is logged as a run of its own, in the first study's store. After an
    interruption, the same call carries on where it stopped.

    Args:
        runs: The results of `tune`, or the ids of their runs, of which the start is enough.
        out: A folder for the page, the tables and the plot.
        store: The MLflow store, as in `tune`. A result knows its own, so this is needed only with an id.
        jobs: The number of worker processes, which never changes a result. The default is one for each core.
        progress: A function that is called with the stage's name, its finished jobs and their total number.
        scheduler: The address of a Dask cluster to work on, in place of this machine's cores.

    Returns:
        A `GroupComparison`.

    Examples:
        >>> # `result` is from the example of `tune`.
        >>> groups = gazeload.importance(result, jobs=1).groups
        >>> groups["group"].iloc[0]
        'fixation'
    """
    if not runs:
        raise InputError("Name at least one run, by its id or by the result of `tune`.")
    destination = None if out is None else Destination(Path(out), _FILES)
    places = dict(located(run, store) for run in runs)
    records = [read_record(location, run_id) for run_id, location in places.items()]
    with open_runner(jobs, scheduler, progress) as runner:
        examined = [_examine(record, places[record.run_id], runner) for record in records]
    tables = {
        "groups": pd.concat([_group_table(run, records) for run in examined], ignore_index=True),
        "top_features": pd.concat(map(_top_features, examined), ignore_index=True),
        "differences": _differences(examined),
    }
    figure = plot_groups(tables["groups"])
    compared = {one.run_id: ComparedRun(one.metrics, one.facts) for one in records}
    page = comparison_page(compared, **tables)
    answer = "\n".join(comparison_answers(compared, tables["groups"], tables["differences"]))

    def write(folder: Path) -> None:
        (folder / COMPARISON_PAGE).write_text(page, encoding="utf-8")
        for name, table in tables.items():
            write_table(table, folder / f"{name}.csv")
        for suffix in ("png", "svg"):
            figure.savefig(folder / f"groups.{suffix}", dpi=150)

    figures = {
        run[:8]: rows.set_index("group")[list(_FIGURES)].to_dict()
        for run, rows in tables["groups"].groupby("run")
    }
    params = {"runs": " ".join(record.run_id for record in records)}
    run_id = publish(places[records[0].run_id], "feature groups", answer, params, figures, write, destination)
    return GroupComparison(run_id=run_id, answer=answer, figure=figure, **tables)


def _examine(record: Record, store: Store, runner: Runner) -> _Examined:
    bootstrap = bootstrap_of(record.plan)
    families = {
        configuration.family.name: configuration.family
        for fold in record.recipes
        for chosen in fold.values()
        for configuration, _ in chosen
    }
    code = key_of(
        [described(family.estimator) for family in families.values()],
        own_code(),
        library_versions(name for family in families.values() for name in family.libraries),
    )
    with open_journal(store, key_of(record.run_id), code) as journal:
        stage = f"Retraining {record.run_id[:8]}"
        retrained = ablate(
            record.plan, record.recipes, record.fold_features, bootstrap, runner, stage, journal
        )
    draws = group_draws(record.plan, bootstrap, record.shapley, record.gains) | retrained
    return _Examined(record, bootstrap, draws)


def _group_table(run: _Examined, records: Sequence[Record]) -> pd.DataFrame:
    record, kind = run.record, run.record.plan.data.kind
    about = {"run": record.run_id, "study": record.name, "metric": kind.primary_metric}
    columns = [*about, "group", *(figure + end for figure in _FIGURES for end in ("", "_low", "_high"))]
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


def _top_features(run: _Examined) -> pd.DataFrame:
    features = run.record.feature_importance.reindex(columns=_FEATURE_COLUMNS).assign(run=run.record.run_id)
    used = features[features["mean_abs_shap"] > 0].drop_duplicates("feature")
    named = used.assign(statistic=used["statistic"].fillna(used["feature"]))
    return (
        named.groupby("group")
        .head(_TOP_FEATURES)
        .drop(columns=["class"] * (not run.record.plan.data.kind.outputs))
    )


def _differences(examined: Sequence[_Examined]) -> pd.DataFrame:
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
