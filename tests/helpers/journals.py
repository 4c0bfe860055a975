"""Looking into journals and stores, as a user would with Optuna and MLflow."""

import json
from pathlib import Path

from mlflow.entities import ViewType
from optuna.storages import JournalStorage
from optuna.storages.journal import BaseJournalBackend

from gazeload.tracking.store import Store


class _WholeLines(BaseJournalBackend):
    """Reads a journal that another process may be writing, or that a kill has torn."""

    def __init__(self, path):
        self.entries = list(map(json.loads, path.read_bytes().split(b"\n")[:-1]))

    def read_logs(self, log_number_from):
        return self.entries[log_number_from:]

    def append_logs(self, logs):
        raise NotImplementedError


def kept_trials(store):
    """The search, number and duration of each finished trial. A repeated trial has a new duration."""
    found = []
    for path in Path(store, "tuning").glob("*/*.log"):
        storage = JournalStorage(_WholeLines(path))
        for study in storage.get_all_studies():
            for trial in storage.get_all_trials(storage.get_study_id_from_name(study.study_name)):
                if trial.state.is_finished():
                    name = study.study_name.partition("/")[2]
                    found.append((path.parent.name, name, trial.number, trial.user_attrs.get("seconds")))
    return found


def assert_one_whole_study(store, name):
    with Store.at(store).client() as client:
        experiment = [client.get_experiment_by_name("gazeload").experiment_id]
        runs = client.search_runs(experiment)
        assert "RUNNING" not in {one.info.status for one in client.search_runs(experiment, "", ViewType.ALL)}
        assert {one.info.status for one in runs} == {"FINISHED"}
        (run,) = {one.data.tags.get("mlflow.parentRunId", one.info.run_id) for one in runs}
        assert [one.run_id for one in client.search_model_versions(f"name = '{name}'")] == [run]
        assert int(client.get_registered_model(name).aliases["champion"]) == 1
