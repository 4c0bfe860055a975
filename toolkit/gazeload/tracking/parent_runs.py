"""The run of a whole experiment, which is the parent of its cells' runs and holds its leaderboard.

It has no metrics, so that a search by any score gives the cells.
"""

from collections.abc import Iterable
from pathlib import Path

from gazeload.io.cache import key_of
from gazeload.tracking.runs import PARENT_TAG, create_ended_run, description_tag
from gazeload.tracking.store import Store

BEST_CELL_TAG = "gazeload.best_cell"
_KEY_TAG = "gazeload.experiment"


def open_parent_run(store: Store, name: str, key: str) -> str:
    """Find the run of the experiment with this key, or else create it. Return its id.

    Until `finish_parent_run`, it counts as killed, as a process that is killed can't say so itself.
    """
    digest = key_of(key)
    experiment = store.ensure()
    with store.client() as client, store.lock("parents"):
        earlier_runs = client.search_runs([experiment], f"tags.`{_KEY_TAG}` = '{digest}'")
        if not earlier_runs:
            return create_ended_run(client, experiment, name, {_KEY_TAG: digest}, "KILLED")
        run_id = earlier_runs[0].info.run_id
        client.set_terminated(run_id, "KILLED")
    return run_id


def cell_tag(parent_id: str) -> dict[str, str]:
    """Make the tag that puts a new run beneath an experiment's."""
    return {PARENT_TAG: parent_id}


def finish_parent_run(
    store: Store, run_id: str, folder: Path, description: str, cells: Iterable[str], best_cell: str | None
) -> None:
    """Log the files in `folder` to an experiment's run, and mark it as finished.

    Args:
        store: The store that holds the run.
        run_id: The id that `open_parent_run` gave.
        folder: The leaderboard's files, which replace earlier ones of their names.
        description: Plain text for MLflow to show, with a paragraph on each line.
        cells: The ids of the cells' runs. Those that have no parent, or another, are put beneath this one.
        best_cell: The run that `register_run` takes for the experiment, or None if no one cell is the best.
    """
    with store.client() as client:
        client.log_artifacts(run_id, str(folder))
        for cell in cells:
            client.set_tag(cell, PARENT_TAG, run_id)
        tags = description_tag(description) | {BEST_CELL_TAG: best_cell or ""}
        for tag, text in tags.items():
            client.set_tag(run_id, tag, text)
        client.set_terminated(run_id, "FINISHED")
