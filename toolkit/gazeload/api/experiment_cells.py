"""Running an experiment's cells. The jobs of all go to the workers at once, and each is stored as it ends."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from gazeload.analysis.leaderboard import CellScores, Entry
from gazeload.api.experiment_file import FOR_EACH_GROUP, Grid, Options, request_of, shown_value
from gazeload.api.tune_preparing import PreparedStudy, Preparer, with_conclusions
from gazeload.api.tune_request import TuneRequest
from gazeload.api.tune_storing import store_study
from gazeload.io.cache import key_of
from gazeload.tables.group_choice import chosen_groups, offered_groups
from gazeload.tracking.journals import OpenJournal, open_journal
from gazeload.tracking.parent_runs import cell_tag
from gazeload.tracking.store import Store
from gazeload_base.errors import GazeloadError, InputError, StoreError
from gazeload_base.findings import warn
from gazeload_pipelines.execution.checkpoint import DATABASE_ERRORS, Checkpoint, JournalError
from gazeload_pipelines.execution.parallel import Runner
from gazeload_pipelines.validation.evaluation import bootstrap_of, check_trials, evaluation_of
from gazeload_pipelines.validation.outer_folds import (
    CheckpointJobs,
    baseline_jobs,
    gather_predictions,
    join_folds,
    search_jobs,
)
from gazeload_pipelines.validation.permutation import null_scores

# These are no cell's fault, and would fail the next one too.
_MACHINE_ERRORS = (JournalError, StoreError, *DATABASE_ERRORS)
# The checkpoint in which a cell's journal keeps the scores of its finished runs.
_FINISHED = "cell"
# In a cell's name, the values of these keys speak for themselves.
_SELF_EXPLAINED = ("data", "target", "model", "level", "features")


@dataclass(eq=False)
class Cell:
    """One combination of the axes' `values`. It gets its `study`, and then either `scores` or an `error`."""

    values: Options
    request: TuneRequest
    study: PreparedStudy | None = None
    scores: CellScores | None = None
    error: str | None = None
    name: str = ""

    @property
    def prepared(self) -> PreparedStudy:
        assert self.study is not None
        return self.study

    def to_entry(self) -> Entry:
        plan = self.study.plan if self.study else None
        return Entry(self.name, self.values, plan, self.scores, self.error)


# Checking


def prepare_cells(grid: Grid, preparer: Preparer) -> list[Cell]:
    """Load and plan every cell, before any is tuned.

    A value with which no cell can be loaded, such as a misspelt target, is refused. Any other fault costs
    only its own cell.
    """
    cells = [cell for options in grid.cells for cell in _loaded_cells(options, grid.axes, preparer)]
    _refuse_hopeless_values(cells)
    _name_cells(cells)
    for cell in cells:
        if cell.error is None:
            try:
                cell.study = preparer.prepare(cell.request)
            except InputError as error:
                cell.error = str(error)
    if all(cell.error for cell in cells):
        raise InputError(f"No cell can run. {cells[0].name}: {cells[0].error}")
    for cell in cells:
        if cell.error:
            _tell_of_failure(cell)
    return cells


def _loaded_cells(options: Options, axes: Sequence[str], preparer: Preparer) -> list[Cell]:
    """Load the rows for these options. Where `features` stands for each group, make a cell for each."""

    def cell_of(own_options: Options) -> Cell:
        values = {key: shown_value(key, own_options[key]) for key in axes if key in own_options}
        return Cell(values, request_of(own_options))

    cell = cell_of(options)
    try:
        inputs = preparer.rows(cell.request).training.inputs
        chosen_groups(inputs, cell.request.search.features)
    except InputError as error:
        cell.error = str(error)
        return [cell]
    rule = FOR_EACH_GROUP.get(options.get("features", ""))
    if rule is None:
        return [cell]
    return [cell_of(options | {"features": f"{rule} {group}"}) for group in offered_groups(inputs)]


def _refuse_hopeless_values(cells: Sequence[Cell]) -> None:
    if all(cell.error for cell in cells):
        raise InputError(cells[0].error)
    working = {pair for cell in cells if not cell.error for pair in cell.values.items()}
    for cell in cells:
        for key, value in cell.values.items():
            # The cells that could be loaded have a group's name in place of "each".
            if (key, value) not in working and value not in FOR_EACH_GROUP:
                raise InputError(f"No cell can run with the {key} '{value}'. {cell.error}")


def _name_cells(cells: Sequence[Cell]) -> None:
    """Name each cell by the values in which the cells differ. Equal names get a number."""
    keys = dict.fromkeys(key for cell in cells for key in cell.values)
    varying = [key for key in keys if len({cell.values.get(key) for cell in cells}) > 1]
    uses: dict[str, int] = {}
    for cell in cells:
        words = [_value_name(key, cell.values[key]) for key in varying if key in cell.values]
        name = ", ".join(words) or cell.request.target.name
        uses[name] = uses.get(name, 0) + 1
        cell.name = name if uses[name] == 1 else f"{name} ({uses[name]})"


def _value_name(key: str, value: object) -> str:
    """Put an axis's value into words, such as "new task" or "seed 2"."""
    if (key, value) == ("features", "all"):
        return "all groups"
    if key in _SELF_EXPLAINED:
        return str(value)
    if key == "scheme":
        return f"new {value}"
    if isinstance(value, bool):
        return key if value else f"no {key}"
    return f"{key} {value}"


def _tell_of_failure(cell: Cell) -> None:
    warn("failed_cell", f"The cell '{cell.name}' failed: {cell.error} The others go on.")


# Running


class _JobOutcome(NamedTuple):
    """A job's result or else its error, and the time that it took."""

    result: Any
    error: str | None
    seconds: float


@dataclass(eq=False)
class _Work:
    """A cell that is under way: its journal, and the names of the jobs that it needs."""

    cell: Cell
    journal: OpenJournal
    own_jobs: list[str] = field(default_factory=list)
    baseline_jobs: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class CellRunner:
    """Tunes and stores cells beneath the run `parent_id`. Those that are finished are only recalled."""

    runner: Runner
    preparer: Preparer
    store: Store
    database_url: str | None
    parent_id: str
    with_report: bool

    def run(self, cells: Sequence[Cell]) -> None:
        """Give each prepared cell its scores or its error."""
        for round_of_cells in _rounds([cell for cell in cells if cell.study]):
            with ExitStack() as stack:
                journals = self._open_journals(round_of_cells, stack)
                work = [_Work(cell, journals[_own_key(cell)]) for cell in round_of_cells]
                self._run_round(self._unfinished(work), journals)

    def _open_journals(self, cells: Sequence[Cell], stack: ExitStack) -> dict[tuple[str, str], OpenJournal]:
        """Open the cells' and their baselines' journals, in an order in which two calls can't deadlock."""
        keys = {_own_key(cell) for cell in cells}
        keys.update(_baseline_key(cell) for cell in cells if _shares_baselines(cell))
        return {
            key: stack.enter_context(open_journal(self.store, *key, self.database_url))
            for key in sorted(keys)
        }

    def _unfinished(self, work: Sequence[_Work]) -> list[_Work]:
        """Recall the scores of the cells whose runs are still in the store, and list the others."""
        with self.store.client() as client:
            for entry in work:
                stored = entry.journal(_FINISHED).read(self._scores_key(entry.cell))
                if stored is None:
                    continue
                experiments = [client.get_run(self.parent_id).info.experiment_id]
                if client.search_runs(experiments, f"attributes.run_id = '{stored['run_id']}'"):
                    entry.cell.scores = CellScores.from_json(stored)
        return [entry for entry in work if entry.cell.scores is None]

    def _scores_key(self, cell: Cell) -> str:
        search = cell.request.search
        return key_of(search.trials, search.seconds, self.with_report)

    def _run_round(self, work: list[_Work], journals: dict[tuple[str, str], OpenJournal]) -> None:
        """Run all jobs of these cells, and finish each cell as soon as its own are done."""
        jobs: CheckpointJobs = {}
        checkpoints: dict[str, Checkpoint] = {}

        def add(new_jobs: CheckpointJobs, journal: OpenJournal) -> list[str]:
            """Add jobs under the names of their checkpoints in this journal, and list those names."""
            names = []
            for name, job in new_jobs.items():
                checkpoint = journal(name)
                # A job that several cells share has one name, and so runs once.
                jobs.setdefault(checkpoint.name, partial(_attempt, job))
                checkpoints.setdefault(checkpoint.name, checkpoint)
                names.append(checkpoint.name)
            return names

        for entry in work:
            cell = entry.cell
            is_shared = _shares_baselines(cell)
            own_jobs = search_jobs(cell.prepared.plan, cell.request.search, with_baselines=not is_shared)
            entry.own_jobs = add(own_jobs, entry.journal)
            if is_shared:
                entry.baseline_jobs = add(baseline_jobs(cell.prepared.plan), journals[_baseline_key(cell)])

        names = list(jobs)
        outcomes: dict[str, _JobOutcome] = {}
        # A permutation test needs the workers itself, so it waits until they are free.
        waiting = [entry for entry in work if not entry.cell.request.validation.permutations]
        postponed = [entry for entry in work if entry not in waiting]

        def receive(position: int, outcome: _JobOutcome) -> None:
            """Keep a job's outcome, and finish the cells that were waiting only for that."""
            outcomes[names[position]] = outcome
            for entry in list(waiting):
                if all(name in outcomes for name in (*entry.own_jobs, *entry.baseline_jobs)):
                    waiting.remove(entry)
                    self._finish(entry, outcomes)

        self.runner.resume("Tuning the cells", jobs, checkpoints.__getitem__, receive)
        for entry in postponed:
            self._finish(entry, outcomes)

    def _finish(self, work: _Work, outcomes: dict[str, _JobOutcome]) -> None:
        """Score and store a cell whose jobs are done. Its own outcomes are dropped, as they hold models."""
        cell = work.cell
        own = [outcomes.pop(name) for name in work.own_jobs]
        shared = [outcomes[name] for name in work.baseline_jobs]
        cell.error = next((outcome.error for outcome in (*own, *shared) if outcome.error), None)
        if cell.error is None:
            stored = _attempt(partial(self._store, work, own, shared))
            cell.error = stored.error
        if cell.error:
            _tell_of_failure(cell)
            return
        seconds = sum(outcome.seconds for outcome in (*own, stored))
        cell.scores = replace(stored.result, seconds=seconds)
        assert cell.scores is not None
        work.journal(_FINISHED).write(self._scores_key(cell), cell.scores.to_json())

    def _store(self, work: _Work, own: Sequence[_JobOutcome], shared: Sequence[_JobOutcome]) -> CellScores:
        """Take the steps of `tune` that follow the folds."""
        study = work.cell.prepared
        plan, search = study.plan, study.request.search
        results, final = join_folds(plan, [job.result for job in own], [job.result for job in shared])
        check_trials(plan, results, final)
        null = null_scores(plan, search, self.runner, work.journal)
        evaluation = evaluation_of(plan, search, results, final, null)
        evaluation = with_conclusions(evaluation, study, self.preparer.evidence(study))
        result = store_study(
            self.store,
            work.journal,
            study,
            evaluation,
            with_report=self.with_report,
            further_tags=cell_tag(self.parent_id),
        )

        kind = plan.data.kind
        predictions = gather_predictions(plan, [fold.predictions for fold in results])
        draws = bootstrap_of(plan).metrics(kind, plan.data.labels, predictions)
        return CellScores.of(result, draws[kind.verdict_metric])


def _attempt(job: Callable[..., Any], *arguments: Any) -> _JobOutcome:
    """Run a job and time it. Its error is returned, so that the other cells go on."""
    start = time.perf_counter()
    result, message = None, None
    try:
        result = job(*arguments)
    except _MACHINE_ERRORS:
        raise
    except GazeloadError as error:
        message = str(error)
    except Exception as error:  # noqa: BLE001 (a user's estimator or baseline can raise anything)
        message = " ".join(f"{type(error).__name__}: {error}.".split())
    return _JobOutcome(result, message, time.perf_counter() - start)


def _rounds(cells: Sequence[Cell]) -> list[list[Cell]]:
    """Part the cells that share a journal, as they differ only in their budget. The later ones carry on."""
    rounds: list[dict[tuple[str, str], Cell]] = []
    for cell in cells:
        key = _own_key(cell)
        if all(key in earlier for earlier in rounds):
            rounds.append({})
        next(earlier for earlier in rounds if key not in earlier)[key] = cell
    return [list(by_key.values()) for by_key in rounds]


def _own_key(cell: Cell) -> tuple[str, str]:
    return cell.prepared.work_digest, cell.prepared.code_digest


def _shares_baselines(cell: Cell) -> bool:
    """Tell whether the baselines are the same for any search. Tuned feature settings change them."""
    return not cell.request.search.tune_features


def _baseline_key(cell: Cell) -> tuple[str, str]:
    return cell.prepared.baseline_digest, cell.prepared.baseline_code_digest
