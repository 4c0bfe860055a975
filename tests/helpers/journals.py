"""Looking into journals and stores, as a user would with Optuna and MLflow."""

import json
from pathlib import Path

from mlflow.entities import ViewType
from optuna.storages import JournalStorage
from optuna.storages.journal import BaseJournalBackend

from gazeload.tracking.store import Store


class _WholeLines(BaseJournalBackend):
    """A reader of a journal that another process may be writing, or that a kill has torn."""

    def __init__(self, path):
        self.entries = list(map(json.loads, path.read_bytes().split(b"\n")[:-1]))

    def read_logs(self, log_number_from):
        return self.entries[log_number_from:]

    def append_logs(self, logs):
        raise NotImplementedError


def kept_trials(store):
    """List the journal, search, number and duration of each finished trial.

    A trial that was repeated has a new duration.
    """
    trials = []
    for path in Path(store, "tuning").glob("*/*.log"):
        storage = JournalStorage(_WholeLines(path))
        for study in storage.get_all_studies():
            search = study.study_name.partition("/")[2]
            study_id = storage.get_study_id_from_name(study.study_name)
            for trial in storage.get_all_trials(study_id):
                if trial.state.is_finished():
                    trials.append((path.parent.name, search, trial.number, trial.user_attrs.get("seconds")))
    return trials


def assert_one_whole_study(store, model_name):
    """Assert that the store has one finished study, whose model is the only version and the champion."""
    with Store.at(store).client() as client:
        experiments = [client.get_experiment_by_name("gazeload").experiment_id]
        runs = client.search_runs(experiments)
        with_deleted_runs = client.search_runs(experiments, run_view_type=ViewType.ALL)
        versions = client.search_model_versions(f"name = '{model_name}'")
        aliases = client.get_registered_model(model_name).aliases
    assert "RUNNING" not in {run.info.status for run in with_deleted_runs}
    assert {run.info.status for run in runs} == {"FINISHED"}
    (study_run_id,) = {run.data.tags.get("mlflow.parentRunId", run.info.run_id) for run in runs}
    assert [version.run_id for version in versions] == [study_run_id]
    assert int(aliases["champion"]) == 1
