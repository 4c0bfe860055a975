"""What `run` returns: an experiment's cells in their ranks, and the tests of their differences."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from gazeload.analysis.result_tables import main_metric_names
from gazeload.analysis.tune_result import TuneResult
from gazeload.io.display import notebook_html
from gazeload_base.arrays import Floats, holm_adjusted
from gazeload_base.wording import (
    NO_VALUE,
    NOT_SHOWN,
    SIGNIFICANCE_LEVEL,
    YES,
    counted,
    metric_title,
    number,
    p_number,
    with_interval,
)
from gazeload_pipelines.execution.checkpoint import pack, unpack
from gazeload_pipelines.validation.baselines.baseline_registry import READING_TIME, tested_baselines
from gazeload_pipelines.validation.evaluation import bootstrap_of
from gazeload_pipelines.validation.paired_tests import paired_test, variance_inflation
from gazeload_pipelines.validation.plan import Plan

FLATTERY_NOTE = (
    "The winner's score flatters it, as it was chosen on these very folds. Test it on another study before "
    "you report it as what to expect."
)
_PAIR_COLUMNS = ["higher", "lower", "metric", "difference", "low", "high", "p"]
_LAST_COLUMNS = ["seconds_taken", "run_id", "error"]
# The figures of the papers' protocols, which have no interval.
_PROTOCOL_METRICS = ("balanced_f1", "balanced_precision", "balanced_recall", "mean_fold_auc")


@dataclass(frozen=True)
class CellScores:
    """What a leaderboard needs of a finished run. An experiment's journal keeps these fields.

    Attributes:
        run_id: The run's id.
        metric: The name of the metric by which it is ranked and compared.
        columns: Its scores, its baselines' and its answers, by their columns in the leaderboard.
        draws: That metric's bootstrap draws.
        facts: What it was run on, and which rows and labels it scored.
        warnings: What may bias its scores.
        seconds: The time that its own work took, summed over the workers.
    """

    run_id: str
    metric: str
    columns: dict[str, Any]
    draws: Floats
    facts: dict[str, Any]
    warnings: list[str]
    seconds: float = 0.0

    @classmethod
    def of(cls, result: TuneResult, draws: Floats) -> "CellScores":
        """Take the scores from a result, whose ranking metric has these `draws`."""
        metrics = result.metrics
        names = ("data", "simulated", "labels_fingerprint")
        facts = {name: metrics["study"][name] for name in names}
        columns = _score_columns(metrics)
        return cls(result.run_id, metrics["verdict_metric"], columns, draws, facts, metrics["warnings"])

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"draws": pack(self.draws)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "CellScores":
        fields: dict[str, Any] = {**stored, "draws": unpack(stored["draws"])}
        return cls(**fields)


def _score_columns(metrics: dict[str, Any]) -> dict[str, Any]:
    """Flatten a run's metrics, with the two main ones first."""
    main_metrics = main_metric_names(metrics)
    columns: dict[str, Any] = {}
    for name in dict.fromkeys([*main_metrics, *metrics["intervals"]]):
        low, high = metrics["intervals"][name]
        columns |= {name: metrics[name], f"{name}_low": low, f"{name}_high": high}
    columns |= {name: float(metrics[name]) for name in _PROTOCOL_METRICS if name in metrics}
    if "search_metric" in metrics:
        columns["search_metric"] = metrics["search_metric"]["value"]
    if "permutation" in metrics:
        columns["permutation_p"] = metrics["permutation"]["p_value"]
    for baseline, scores in tested_baselines(metrics["baselines"]).items():
        columns |= {f"{baseline}_{name}": scores[name] for name in main_metrics}
    return columns | {question: answer["answer"] for question, answer in metrics["answers"].items()}


@dataclass(frozen=True, eq=False)
class Entry:
    """A cell by its `name` and its axes' `values`, with its `plan` and `scores`, or else its `error`."""

    name: str
    values: dict[str, Any]
    plan: Plan | None
    scores: CellScores | None
    error: str | None


@dataclass(frozen=True, eq=False)
class _Finished:
    """A cell that has scores. `folds` is equal for the cells that can be compared."""

    name: str
    plan: Plan
    scores: CellScores
    folds: tuple[str, str]

    @property
    def score(self) -> float:
        """The score that ranks it. One that is undefined comes last."""
        return float(np.nan_to_num(self.scores.draws[0], nan=-np.inf))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Experiment:
    """The outcome of `run`.

    Attributes:
        name: The name of its file.
        run_id: The id of its MLflow run, which is the parent of the cells' runs.
        answer: Which cell scores highest, and how many differences are real, in one sentence.
        leaderboard: A row for each `cell`, with a column for each axis. Cells with the same rows, folds and
            labels form a `contest`, and have a `rank` in it by the metric that `ranked_by` names. Each metric
            has its name in metrics.json, and its interval in `_low` and `_high`. The baselines follow, as in
            `reading_time_auc`, and then the three answers, `seconds_taken`, `run_id` and any `error`.
            `behind_best` is "yes" where the test shows that the cell is worse than its contest's first.
        comparisons: A row for each pair of cells with the same rows and folds: the `higher` and the `lower`
            one, their `difference` with the interval and the `p` of that pair alone, and `p_adjusted` for the
            number of pairs. The difference `is_real` where that is at most 0.05.
        best_run_id: The run of the highest score, which flatters it. It is None if the cells are ranked by
            different metrics.
        reference: The name that loads the best cell's model, if that was registered.
        warnings: What may bias any cell's scores.
        data_names: The names of the studies and tables that the cells were trained on.
        simulated: Whether any cell's data are simulated.
        store: The folder or the URI of the store that holds the runs.
    """

    name: str
    run_id: str
    answer: str
    leaderboard: pd.DataFrame
    comparisons: pd.DataFrame
    best_run_id: str | None
    reference: str | None = None
    warnings: list[str]
    data_names: list[str]
    simulated: bool
    store: str

    def __repr__(self) -> str:
        return f"Experiment(run_id={self.run_id!r}, answer={self.answer!r})"

    def _repr_html_(self) -> str:
        tables = {"Leaderboard": leaderboard_cells(self), "Differences": comparison_cells(self.comparisons)}
        return notebook_html(f"The experiment '{self.name}'", f"{self.answer} {FLATTERY_NOTE}", tables)


def ranked_experiment(
    name: str, axes: Sequence[str], entries: Sequence[Entry], run_id: str, store: str
) -> Experiment:
    """Rank the cells, compare them in pairs, and sum that up. At least one must have scores."""
    finished = []
    for entry in entries:
        if entry.plan and entry.scores:
            folds = entry.plan.fingerprint(), entry.plan.data.kind.name
            finished.append(_Finished(entry.name, entry.plan, entry.scores, folds))
    comparisons = _compare_pairs(finished)
    best = None
    if len({cell.scores.metric for cell in finished}) == 1:
        best = max(finished, key=lambda cell: cell.score)
    simulated = any(cell.scores.facts["simulated"] for cell in finished)
    return Experiment(
        name=name,
        run_id=run_id,
        answer=_answer(best, len(finished), comparisons, simulated),
        leaderboard=_leaderboard(axes, entries, _standings(finished, comparisons)),
        comparisons=comparisons,
        best_run_id=best.scores.run_id if best else None,
        warnings=list(dict.fromkeys(text for cell in finished for text in cell.scores.warnings)),
        data_names=list(dict.fromkeys(filter(None, (cell.scores.facts["data"] for cell in finished)))),
        simulated=simulated,
        store=store,
    )


def _compare_pairs(cells: Sequence[_Finished]) -> pd.DataFrame:
    """Test every pair with the same rows, folds and kind of target, and adjust for all those pairs."""
    rows = []
    for folds in dict.fromkeys(cell.folds for cell in cells):
        rivals = sorted((cell for cell in cells if cell.folds == folds), key=lambda cell: -cell.score)
        bootstrap = bootstrap_of(rivals[0].plan)
        # With test data, the cells may have been trained on studies of different sizes.
        inflations = {cell: variance_inflation(cell.plan) for cell in rivals}
        for higher, lower in combinations(rivals, 2):
            inflation = max(inflations[higher], inflations[lower])
            test = paired_test(higher.scores.draws, lower.scores.draws, bootstrap, inflation)
            names = {"higher": higher.name, "lower": lower.name, "metric": higher.scores.metric}
            rows.append(names | asdict(test))
    table = pd.DataFrame(rows, columns=_PAIR_COLUMNS)
    table["p_adjusted"] = holm_adjusted(table["p"].to_numpy(dtype=float))
    table["is_real"] = table["p_adjusted"] <= SIGNIFICANCE_LEVEL
    return table


def _standings(cells: Sequence[_Finished], comparisons: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """Give each cell, by its name, its contest, its rank there, and whether it is shown to be behind."""
    contests: dict[object, list[_Finished]] = {}
    for cell in cells:
        contests.setdefault((cell.folds, cell.scores.facts["labels_fingerprint"]), []).append(cell)
    real = comparisons[comparisons["is_real"]]
    real_pairs = set(zip(real["higher"], real["lower"], strict=True))

    standings = {}
    for contest, rivals in enumerate(contests.values(), 1):
        ranked = sorted(rivals, key=lambda cell: -cell.score)
        for rank, cell in enumerate(ranked, 1):
            standing: dict[str, Any] = {"contest": contest, "rank": rank, "behind_best": None}
            if rank > 1:
                standing["behind_best"] = YES if (ranked[0].name, cell.name) in real_pairs else NOT_SHOWN
            standings[cell.name] = standing | {"ranked_by": cell.scores.metric}
    return standings


def _leaderboard(
    axes: Sequence[str], entries: Sequence[Entry], standings: dict[str, dict[str, Any]]
) -> pd.DataFrame:
    """Make a row for each cell, contest by contest with the best first. Failed cells come last."""
    rows = []
    for entry in entries:
        row = {"cell": entry.name, **entry.values, "error": entry.error}
        if entry.scores:
            row |= standings[entry.name] | entry.scores.columns
            row |= {"seconds_taken": round(entry.scores.seconds, 1), "run_id": entry.scores.run_id}
        rows.append(row)
    table = pd.DataFrame(rows).astype({"contest": "Int64", "rank": "Int64"})
    first_columns = ["cell", *axes]
    scores = [name for name in table if name not in (*first_columns, *_LAST_COLUMNS)]
    table = table.reindex(columns=[*first_columns, *scores, *_LAST_COLUMNS])
    return table.sort_values(["contest", "rank"], kind="stable", ignore_index=True)


def _answer(best: _Finished | None, cell_count: int, comparisons: pd.DataFrame, simulated: bool) -> str:
    """Name the cell that scores highest, and count the real differences."""
    opening = "On simulated data, the" if simulated else "The"
    if best is None:
        leader = f"{opening} {cell_count} cells have different metrics, so none is the best"
    else:
        score = f"{metric_title(best.scores.metric)} {number(best.score, 2)}"
        leader = (
            f"{opening} highest score of {counted(cell_count, 'cell')} is that of '{best.name}' ({score})"
        )
    if comparisons.empty:
        return f"{leader}, and no two cells have the same rows and folds to be compared on."
    real_count = int(comparisons["is_real"].sum())
    if len(comparisons) == 1:
        return f"{leader}, and the one compared pair is {'shown' if real_count else NOT_SHOWN} to differ."
    verb = "are" if real_count > 1 else "is"
    pairs = f"{real_count or 'none'} of the {len(comparisons):,} compared pairs"
    return f"{leader}, and {pairs} {verb} shown to differ."


def leaderboard_cells(experiment: Experiment) -> pd.DataFrame:
    """Write the finished cells' main scores as people read them."""
    rows = []
    for cell in experiment.leaderboard.dropna(subset="run_id").to_dict("records"):
        metric = cell["ranked_by"]
        title = metric_title(metric)
        row = {"cell": cell["cell"]}
        row[f"{title} [95% interval]"] = with_interval(
            cell[metric], cell[f"{metric}_low"], cell[f"{metric}_high"]
        )
        row[f"{title} of reading time"] = number(cell.get(f"{READING_TIME}_{metric}"))
        if cell["rank"] == 1:
            is_alone = (experiment.leaderboard["contest"] == cell["contest"]).sum() == 1
            row["worse than the best"] = NO_VALUE if is_alone else "is the best"
        else:
            row["worse than the best"] = cell["behind_best"]
        rows.append(row)
    return pd.DataFrame(rows).fillna(NO_VALUE)


def comparison_cells(comparisons: pd.DataFrame) -> pd.DataFrame:
    """Write the pairs as people read them, the clearest difference first."""
    rows = []
    for pair in comparisons.sort_values(["p_adjusted", "p"], kind="stable").to_dict("records"):
        difference = with_interval(pair["difference"], pair["low"], pair["high"])
        p = NO_VALUE if np.isnan(pair["p_adjusted"]) else p_number(pair["p_adjusted"])
        rows.append([pair["higher"], pair["lower"], difference, p, YES if pair["is_real"] else NOT_SHOWN])
    return pd.DataFrame(rows, columns=["higher", "lower", "difference [95% interval]", "adjusted p", "real"])
