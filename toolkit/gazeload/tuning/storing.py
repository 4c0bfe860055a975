"""Putting a finished study into the store. After an interruption, the same steps complete it."""

import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gazeload.files.destination import Destination
from gazeload.modelling.model.model import Model, libraries_of
from gazeload.store import registered_models as registry
from gazeload.store.location import Store
from gazeload.store.runs import OPEN_STUDY_TAG, interrupted_run, log_study, open_run
from gazeload.tuning.record import RECORD_FOLDER, format_tags
from gazeload_pipelines.validation.evaluation import Evaluation

_VERSION_FACTS = (
    "target",
    "level",
    "scheme",
    "simulated",
    "inputs",
    "folds_fingerprint",
    "labels_fingerprint",
)


@dataclass(frozen=True)
class FinishedStudy:
    """`facts` describe it, and `write` puts the files of a run with these metrics into a folder."""

    key: str
    facts: dict[str, Any]
    evaluation: Evaluation
    model: Model
    write: Callable[[dict[str, Any], Path], None]

    def metrics(self, run_id: str) -> dict[str, Any]:
        return {**self.evaluation.metrics, "study": {"run_id": run_id, **self.facts}}


def store_study(
    store: Store, study: FinishedStudy, register: str | None, out: Destination | None
) -> tuple[str, str | None]:
    """The run's id, and the reference that loads the registered version."""
    facts, metrics, reference = study.facts, study.evaluation.metrics, None
    name = f"{facts['target']}, {facts['level']}, new {facts['scheme']}" + " (simulated)" * facts["simulated"]
    tags = {**format_tags(), "mlflow.note.content": metrics["verdict"], OPEN_STUDY_TAG: study.key}
    experiment = store.ensure()
    with store.client() as client, tempfile.TemporaryDirectory() as scratch:
        if run_id := interrupted_run(client, experiment, study.key):
            study.write(study.metrics(run_id), Path(scratch))
        else:
            with open_run(client, experiment, name, tags) as run_id:
                study.write(study.metrics(run_id), Path(scratch))
                registry.write_mlflow_model(study.model, Path(scratch, registry.MODEL_FOLDER))
                libraries = libraries_of(study.model)
                log_study(client, run_id, facts, libraries, study.evaluation, Path(scratch))
        if out is not None:
            with out.replaced() as folder:
                inner = shutil.ignore_patterns(RECORD_FOLDER, registry.MODEL_FOLDER)
                shutil.copytree(scratch, folder, dirs_exist_ok=True, ignore=inner)
        if register is not None:
            shown = {one: str(facts[one]) for one in _VERSION_FACTS}
            shown |= {one: str(metrics[one]) for one in (metrics["primary_metric"], "beats_baselines")}
            with store.lock("registry"):
                version, is_champion = registry.register(client, register, run_id, shown)
            reference = register if is_champion else f"{register}@{version}"
        client.delete_tag(run_id, OPEN_STUDY_TAG)
    return run_id, reference
