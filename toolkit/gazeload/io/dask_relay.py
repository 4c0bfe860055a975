"""Relaying checkpoints through Dask's scheduler, as its workers reach neither the store nor a database.

A job that is run again after its worker's death finds its finished trials there. The scheduler's metadata
has each pickled result or trial under [root, "entries", checkpoint, label]. The same path with "labels" only
says that it exists, which is cheap to poll.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import cloudpickle
import distributed
import optuna
from optuna.storages import BaseStorage
from optuna.trial import FrozenTrial

from gazeload_pipelines.execution.checkpoint import Checkpoint, Result, as_journal_error, quiet_optuna
from gazeload_pipelines.search.trials import begin_trial, open_study


class _RelayedTrial(NamedTuple):
    """A finished search trial, with what is needed to make its Optuna study."""

    study_name: str
    direction: str
    title: str
    trial: FrozenTrial

    @classmethod
    def of(cls, study: optuna.Study, trial: FrozenTrial) -> "_RelayedTrial":
        return cls(study.study_name, study.direction.name.lower(), study.user_attrs["value"], trial)

    @property
    def label(self) -> str:
        # Labels sort as the trials of a study do.
        return f"{self.study_name} {self.trial.number:09}"


class SchedulerCheckpoint(Checkpoint):
    """A worker's checkpoint, which hands each result and each finished trial to the scheduler."""

    @cached_property
    def storage(self) -> BaseStorage:
        """An Optuna storage in memory, which begins with the trials that the scheduler has."""
        in_memory = Checkpoint()
        for entry in _fetch_entries(distributed.get_client(), self.name).values():
            if isinstance(entry, _RelayedTrial):
                _open_optuna_study(in_memory, entry).add_trial(entry.trial)
        return in_memory.storage

    def read(self, key: str) -> Result | None:
        path = [_root_key(self.name), "entries", self.name, key]
        pickled = distributed.get_client().get_metadata(path, None)
        return None if pickled is None else cloudpickle.loads(pickled)

    def write(self, key: str, result: Result) -> None:
        _send_entry(distributed.get_client(), self.name, key, result)

    def after_trial(self, study: optuna.Study, trial: FrozenTrial) -> None:
        entry = _RelayedTrial.of(study, trial)
        _send_entry(distributed.get_client(), self.name, entry.label, entry)


class Relay:
    """The link between the stored checkpoints on this machine and the workers' `checkpoints`.

    Making one sends what is stored to the scheduler. All stays there until the jobs are done, so what workers
    finish after the command is killed is kept too.
    """

    def __init__(self, client: Any, stored_checkpoints: Sequence[Checkpoint]) -> None:
        self._client = client
        self._stored_checkpoints = stored_checkpoints
        # An experiment's jobs belong to several journals.
        self._roots = {_root_key(checkpoint.name) for checkpoint in stored_checkpoints}
        self._stored_labels: dict[str, set[str]] = {}
        self.checkpoints = [SchedulerCheckpoint(checkpoint.name) for checkpoint in stored_checkpoints]
        for checkpoint in stored_checkpoints:
            trials = {entry.label: entry for entry in _finished_trials(checkpoint)}
            entries = checkpoint.results() | trials
            self._stored_labels[checkpoint.name] = set(entries)
            for label, entry in entries.items():
                _send_entry(client, checkpoint.name, label, entry)

    def collect(self) -> None:
        """Store what the workers have added to the scheduler since the last call."""
        labels = {}
        for root in self._roots:
            labels.update(self._client.get_metadata([root, "labels"], {}))
        for checkpoint in self._stored_checkpoints:
            stored_labels = self._stored_labels[checkpoint.name]
            if labels.get(checkpoint.name, {}).keys() <= stored_labels:
                continue
            for label, entry in _fetch_entries(self._client, checkpoint.name).items():
                if label in stored_labels:
                    continue
                if isinstance(entry, _RelayedTrial):
                    _store_trial(checkpoint, entry)
                else:
                    checkpoint.write(label, entry)
                stored_labels.add(label)

    def clear(self) -> None:
        for root in self._roots:
            self._client.set_metadata([root], {})


def _root_key(checkpoint_name: str) -> str:
    journal_key = checkpoint_name.partition("/")[0]
    return f"gazeload-{journal_key}"


def _send_entry(client: Any, checkpoint_name: str, label: str, entry: Result | _RelayedTrial) -> None:
    root = _root_key(checkpoint_name)
    client.set_metadata([root, "entries", checkpoint_name, label], cloudpickle.dumps(entry))
    client.set_metadata([root, "labels", checkpoint_name, label], True)


def _fetch_entries(client: Any, checkpoint_name: str) -> dict[str, Result | _RelayedTrial]:
    entries = client.get_metadata([_root_key(checkpoint_name), "entries", checkpoint_name], {})
    return {label: cloudpickle.loads(entries[label]) for label in sorted(entries)}


@quiet_optuna()
def _open_optuna_study(checkpoint: Checkpoint, entry: _RelayedTrial) -> optuna.Study:
    return open_study(checkpoint, entry.study_name, entry.direction, entry.title)


def _finished_trials(checkpoint: Checkpoint) -> Iterator[_RelayedTrial]:
    """Yield the finished trials of all the Optuna studies that belong to a checkpoint."""
    for name in optuna.get_all_study_names(checkpoint.storage):
        # A database also holds the studies of other jobs.
        if not f"{name}/".startswith(f"{checkpoint.name}/"):
            continue
        optuna_study = optuna.load_study(study_name=name, storage=checkpoint.storage)
        for trial in optuna_study.trials:
            if trial.state.is_finished():
                yield _RelayedTrial.of(optuna_study, trial)


@as_journal_error()
@quiet_optuna()
def _store_trial(checkpoint: Checkpoint, entry: _RelayedTrial) -> None:
    """Add a worker's trial to its study, or finish the one that a killed run on this machine had begun."""
    optuna_study = _open_optuna_study(checkpoint, entry)
    finished = entry.trial
    if len(optuna_study.get_trials(deepcopy=False)) == finished.number:
        optuna_study.add_trial(finished)
        return

    begin_trial(optuna_study, checkpoint, finished.number)
    storage = checkpoint.storage
    study_id = storage.get_study_id_from_name(entry.study_name)
    trial_id = storage.get_trial_id_from_study_id_trial_number(study_id, finished.number)
    for name, distribution in finished.distributions.items():
        if name not in storage.get_trial(trial_id).params:
            value = distribution.to_internal_repr(finished.params[name])
            storage.set_trial_param(trial_id, name, value, distribution)
    for step, value in finished.intermediate_values.items():
        storage.set_trial_intermediate_value(trial_id, step, value)
    for name, value in finished.user_attrs.items():
        storage.set_trial_user_attr(trial_id, name, value)
    storage.set_trial_state_values(trial_id, finished.state, finished.values)
