"""Rerunning a paper, and logging our figures beside its own."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from gazeload.datasets.catalogue import get_dataset
from gazeload.datasets.papers import fse2024, icpc2022
from gazeload.files.destination import Destination
from gazeload.files.table_reading import PathArg
from gazeload.files.writing import write_table
from gazeload.pages.notebook import notebook_html
from gazeload.runtime.cluster import open_runner
from gazeload.store.location import Store
from gazeload.store.runs import publish
from gazeload.study.folder import read_study
from gazeload_base.errors import InputError
from gazeload_base.notices import Progress

_PAPERS = {"icpc2022": icpc2022, "fse2024": fse2024}


@dataclass(frozen=True, kw_only=True, eq=False)
class Reproduction:
    """For icpc2022, both tables have a row per level, label set and scheme; `importance` also per group.
    `available` is False, and our figures are missing, where the authors' table was not in the package.

    For fse2024, `scores` has a row per target, scheme and model or baseline, and `importance` is empty.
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
    """Rerun `icpc2022` or `fse2024` on its own data. `source` is as in `get_dataset`.

    For fse2024, `encoders`, `space` and `trials` are the networks' `Search`, and `repeats` counts groupings.
    After an interruption, the same call carries on.
    """
    if name not in _PAPERS:
        raise InputError(f"Unknown paper '{name}'. Use one of: {', '.join(_PAPERS)}.")
    paper = _PAPERS[name]
    search, validation, params = paper.protocol(seed, encoders, space, trials, repeats)
    location = Store.at(store)
    destination = None if out is None else Destination(Path(out), ("scores.csv", "importance.csv"))
    with open_runner(jobs, scheduler, progress) as runner, tempfile.TemporaryDirectory() as scratch:
        study = read_study(get_dataset(name, Path(scratch, name), source=source, progress=progress))
        location.ensure()
        tables = paper.compare(study, search, validation, runner, location)

    def write(folder: Path) -> None:
        for stem, table in tables.items():
            write_table(table, folder / f"{stem}.csv")

    figures = {"-".join(row[key] for key in paper.KEYS): row for row in tables["scores"].to_dict("records")}
    run_id = publish(
        location, f"reproduction of {name}", {"seed": seed, **params}, figures, write, destination
    )
    return Reproduction(
        run_id=run_id, scores=tables["scores"], importance=tables.get("importance", pd.DataFrame())
    )
