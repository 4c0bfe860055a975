"""`run`: tune every cell of an experiment's grid, rank the cells, and test their differences."""

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gazeload.analysis.leaderboard import Experiment, ranked_experiment
from gazeload.api.experiment_cells import Cell, CellRunner, prepare_cells
from gazeload.api.experiment_file import Grid, as_key, read_grid, request_of
from gazeload.api.register import register_run
from gazeload.api.tune_preparing import Preparer
from gazeload.io.cache import key_of
from gazeload.io.destination import Destination
from gazeload.io.runners import open_runner
from gazeload.io.table_reading import PathArg
from gazeload.io.writing import write_table
from gazeload.reports.experiment_page import PAGE_FILES, write_experiment_page
from gazeload.tracking.journals import reach_storage
from gazeload.tracking.names import check_model_name
from gazeload.tracking.parent_runs import finish_parent_run, open_parent_run
from gazeload.tracking.store import Store
from gazeload_base.errors import InputError, arguments_spelled
from gazeload_base.findings import listening
from gazeload_base.progress import Progress

_LEADERBOARD_FILE = "leaderboard.csv"
_COMPARISONS_FILE = "comparisons.csv"


def run(
    experiment: PathArg | Mapping[str, Any],
    *,
    out: PathArg | None = None,
    register: str | None = None,
    store: PathArg | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    scheduler: str | None = None,
    storage: str | None = None,
) -> Experiment:
    """Run a grid of studies, rank them, and test which of their differences are real.

    Each cell is a run with the very scores that `tune` gives for its options. What cells share is computed
    once. All of the experiment is checked before any tuning, and a cell that fails does not stop the others.
    The same call carries on after an interruption, and with a longer list it tunes only the new cells.

    Args:
        experiment: A TOML file, or a dict with the same content. Its keys are the options of the command
            `tune`, with `data` for the study or table, and paths start from the file. A list is an axis of
            the grid, and a list within it is one value. For `order`, `missing`, `valid`, `key` and `group`,
            only a list of lists is an axis. `features` also takes "each alone" and "each left out". `cases`
            is a list of tables with options that vary together. The cells get no report unless `report` is
            true. The keys `out`, `register`, `store`, `jobs`, `scheduler` and `storage` yield to the
            arguments below.
        out: A folder for leaderboard.csv, comparisons.csv and experiment.html.
        register: A name under which to register the best cell's model.
        store: The MLflow store, as in `tune`. The experiment is a run there, and the parent of its cells.
        jobs: The number of worker processes, as in `tune`.
        progress: A function that is called with the stage's name, its finished jobs and their total number.
        scheduler: The address of a Dask cluster to work on, in place of this machine's cores.
        storage: The URL of a database that keeps the searches' trials, in place of files in the store.

    Returns:
        An `Experiment`.

    Examples:
        >>> # "study" is from the example of `tune`.
        >>> grid = {"data": "study", "target": "demanding", "model": "logistic", "trials": 1, "folds": 2}
        >>> experiment = gazeload.run(grid | {"features": ["only pupil", "only code"]}, jobs=1)
        >>> sorted(experiment.leaderboard["cell"])
        ['only code', 'only pupil']
    """
    # The cells find much the same in their data, and a listener has it told once.
    with listening():
        with arguments_spelled(as_key):
            grid = read_grid(experiment)
        arguments = {"out": out, "register": register, "store": store, "jobs": jobs}
        arguments |= {"scheduler": scheduler, "storage": storage}
        options = grid.run_options | {key: value for key, value in arguments.items() if value is not None}
        return _run_grid(grid, options, progress)


def _run_grid(grid: Grid, options: dict[str, Any], progress: Progress | None) -> Experiment:
    """Take the steps of `run`, with the `options` of the experiment as a whole."""
    # 1. Check where the results go.
    if "register" in options:
        check_model_name(options["register"])
    destination = _destination(grid, options.get("out"))
    store = Store.at(options.get("store"))

    with open_runner(options.get("jobs"), options.get("scheduler"), progress) as runner:
        # 2. Load and plan every cell.
        preparer = Preparer(runner)
        with arguments_spelled(as_key):
            cells = prepare_cells(grid, preparer)

        # 3. Tune and store those that the store does not have yet.
        database_url = reach_storage(options["storage"]) if "storage" in options else None
        parent_id = open_parent_run(store, _run_name(grid), _identity(grid, cells, destination))
        with_report = options.get("report", False)
        CellRunner(runner, preparer, store, database_url, parent_id, with_report).run(cells)
    if all(cell.error for cell in cells):
        raise InputError(f"Every cell failed. {cells[0].name}: {cells[0].error}")

    # 4. Rank and compare the cells, and write the results.
    entries = [cell.to_entry() for cell in cells]
    result = ranked_experiment(grid.name, grid.axes, entries, parent_id, str(store.folder or store.uri))
    _publish(result, store, destination)
    if "register" in options:
        result = replace(result, reference=register_run(result, options["register"]))
    return result


def _destination(grid: Grid, out: PathArg | None) -> Destination | None:
    if out is None:
        return None
    inputs = {path for cell in grid.cells for path in request_of(cell).input_files}
    return Destination(Path(out), (_LEADERBOARD_FILE, _COMPARISONS_FILE, *PAGE_FILES), sorted(inputs))


def _run_name(grid: Grid) -> str:
    return f"experiment {grid.name}" if grid.path else grid.name


def _identity(grid: Grid, cells: Sequence[Cell], destination: Destination | None) -> str:
    """Name what stays the same when the experiment is resumed or made longer: its file or its folder."""
    if grid.path:
        return str(grid.path.resolve())
    if destination:
        return str(destination.folder.resolve())
    return key_of([(cell.name, cell.study and cell.study.work_digest) for cell in cells])


def _publish(result: Experiment, store: Store, destination: Destination | None) -> None:
    """Write the tables and the page to the experiment's run, and to the user's folder."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_table(result.leaderboard, folder / _LEADERBOARD_FILE)
        write_table(result.comparisons, folder / _COMPARISONS_FILE)
        write_experiment_page(result, folder)
        cell_runs = result.leaderboard["run_id"].dropna()
        finish_parent_run(store, result.run_id, folder, result.answer, cell_runs, result.best_run_id)
        if destination:
            with destination.replaced() as target:
                shutil.copytree(folder, target, dirs_exist_ok=True)
