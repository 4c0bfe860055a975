"""Rerunning a paper, and logging our figures beside its own."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from gazeload.datasets import fse2024_paper, icpc2022_paper
from gazeload.datasets.catalogue import get_dataset
from gazeload.io.destination import Destination
from gazeload.io.display import notebook_html
from gazeload.io.runners import open_runner
from gazeload.io.table_reading import PathArg
from gazeload.io.writing import write_table
from gazeload.study.folder import read_study
from gazeload.tracking.runs import publish
from gazeload.tracking.store import Store
from gazeload_base.errors import InputError
from gazeload_base.progress import Progress

# Each of these modules has `protocol`, `compare` and `KEYS`.
_PAPERS = {"icpc2022": icpc2022_paper, "fse2024": fse2024_paper}


@dataclass(frozen=True, kw_only=True, eq=False)
class Reproduction:
    """The outcome of `reproduce`.

    Attributes:
        run_id: The id of the MLflow run that holds the tables.
        scores: Our scores beside the published ones. For icpc2022, there is a row for each level, set of
            labels and scheme, and `available` is False where the authors' package lacked that table. For
            fse2024, there is a row for each target, scheme and model or baseline, with the paper's t-tests.
        importance: For icpc2022, each feature group's share of the decrease in impurity, beside the published
            one. For fse2024, it is empty.
    """

    run_id: str
    scores: pd.DataFrame
    importance: pd.DataFrame

    def _repr_html_(self) -> str:
        tables = {"Scores": self.scores, "Feature groups": self.importance}
        return notebook_html(
            "Our figures beside the paper's", f"They are logged as run {self.run_id}.", tables
        )


def reproduce(
    name: str,
    *,
    source: PathArg | None = None,
    seed: int = 0,
    encoders: Sequence[PathArg] = (),
    space: str = "compact",
    trials: int | None = None,
    repeats: int | None = None,
    out: PathArg | None = None,
    store: PathArg | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    scheduler: str | None = None,
) -> Reproduction:
    """Run a paper's methods on its own data, and set our figures beside the published ones.

    Args:
        name: "icpc2022" or "fse2024". After an interruption, the same call carries on with the latter.
        source: A folder with a copy of the authors' repository, or the URL of a mirror. By default, the files
            are downloaded from GitHub and verified.
        seed: The seed of everything that is random.
        encoders: For fse2024, the networks' code encoders, as in `Search`.
        space: For fse2024, the networks' search space, as in `Search`.
        trials: For fse2024, the trials of a network in each fold. The default is 1.
        repeats: For fse2024, the number of groupings to average over. The default is 3.
        out: A folder for the tables.
        store: The MLflow store, as a folder or a URI. The default is `$MLFLOW_TRACKING_URI`, or else
            `mlruns`.
        jobs: The number of worker processes, which never changes a result. The default is one for each core.
        progress: A function that is called with the stage's name, its finished jobs and their total number.
        scheduler: The address of a Dask cluster to work on, in place of this machine's cores.

    Returns:
        A `Reproduction`.
    """
    if name not in _PAPERS:
        raise InputError(f"Unknown paper '{name}'. Use one of: {', '.join(_PAPERS)}.")
    paper = _PAPERS[name]
    search, validation, params = paper.protocol(seed, encoders, space, trials, repeats)
    tracking_store = Store.at(store)
    destination = None if out is None else Destination(Path(out), ("scores.csv", "importance.csv"))

    with open_runner(jobs, scheduler, progress) as runner, tempfile.TemporaryDirectory() as scratch:
        folder = get_dataset(name, Path(scratch, name), source=source, progress=progress)
        study = read_study(folder)
        tracking_store.ensure()
        tables = paper.compare(study, search, validation, runner, tracking_store)

    def write_tables(folder: Path) -> None:
        for stem, table in tables.items():
            write_table(table, folder / f"{stem}.csv")

    figures = {}
    for row in tables["scores"].to_dict("records"):
        row_name = "-".join(row[key] for key in paper.KEYS)
        figures[row_name] = row
    text = f"The scores of {name} as gazeload reproduces them. scores.csv has them beside the published ones."
    params = {"seed": seed, **params}
    run_id = publish(
        tracking_store, f"reproduction of {name}", text, params, figures, write_tables, destination
    )
    importance = tables.get("importance", pd.DataFrame())
    return Reproduction(run_id=run_id, scores=tables["scores"], importance=importance)
