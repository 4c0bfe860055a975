"""Looking into journals and stores, as a user would with Optuna and MLflow."""

import json
from pathlib import Path

from mlflow.entities import ViewType

from gazeload.store.location import Store


def kept_trials(store):
    """The search, number and duration of each trial on a whole line. A repeated trial has a new duration."""
    found = []
    for path in Path(store, "tuning").glob("*/*.log"):
        for line in path.read_bytes().split(b"\n")[:-1]:
            if about := json.loads(line).get("user_attrs"):
                found.append((path.parent.name, path.stem, about["number"], about["seconds"]))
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
