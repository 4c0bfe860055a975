"""Relaying checkpoints through Dask's scheduler, as its workers reach neither the store nor a database.

A job that is run again after its worker's death finds its finished trials there.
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


class _Trial(NamedTuple):
    """A finished trial, with what is needed to make its study."""

    study_name: str
    direction: str
    title: str
    trial: FrozenTrial

    @classmethod
    def of(cls, study: optuna.Study, trial: FrozenTrial) -> "_Trial":
        return cls(study.study_name, study.direction.name.lower(), study.user_attrs["value"], trial)

    @property
    def label(self) -> str:
        # Labels sort as the trials of a study do.
        return f"{self.study_name} {self.trial.number:09}"


class SchedulerCheckpoint(Checkpoint):
    """A worker's checkpoint, which hands each result and each finished trial to the scheduler."""

    @cached_property
    def storage(self) -> BaseStorage:
        own = Checkpoint()
        for entry in _held(distributed.get_client(), self.name).values():
            if isinstance(entry, _Trial):
                _study_in(own, entry).add_trial(entry.trial)
        return own.storage

    def read(self, key: str) -> Result | None:
        entry = distributed.get_client().get_metadata([_root(self.name), "entries", self.name, key], None)
        return entry and cloudpickle.loads(entry)

    def write(self, key: str, result: Result) -> None:
        _hold(distributed.get_client(), self.name, key, result)

    def after_trial(self, study: optuna.Study, trial: FrozenTrial) -> None:
        entry = _Trial.of(study, trial)
        _hold(distributed.get_client(), self.name, entry.label, entry)


class Relay:
    """Hands what the checkpoints have kept to the scheduler, and keeps what the workers add there.

    It stays there until the jobs are done, so what workers finish after the command is killed is kept too.
    """

    def __init__(self, client: Any, kept: Sequence[Checkpoint]) -> None:
        self._client = client
        self._kept = kept
        self._known: dict[str, set[str]] = {}
        self.checkpoints = [SchedulerCheckpoint(checkpoint.name) for checkpoint in kept]
        for checkpoint in kept:
            entries = checkpoint.results() | {entry.label: entry for entry in _trials_in(checkpoint)}
            self._known[checkpoint.name] = set(entries)
            for label, entry in entries.items():
                _hold(client, checkpoint.name, label, entry)

    def collect(self) -> None:
        labels = self._client.get_metadata([_root(self._kept[0].name), "labels"], {})
        for checkpoint in self._kept:
            known = self._known[checkpoint.name]
            if labels.get(checkpoint.name, {}).keys() <= known:
                continue
            for label, entry in _held(self._client, checkpoint.name).items():
                if label in known:
                    continue
                if isinstance(entry, _Trial):
                    _keep_trial(checkpoint, entry)
                else:
                    checkpoint.write(label, entry)
                known.add(label)

    def clear(self) -> None:
        self._client.set_metadata([_root(self._kept[0].name)], {})


def _root(name: str) -> str:
    return f"gazeload-{name.partition('/')[0]}"


def _hold(client: Any, name: str, label: str, entry: Result | _Trial) -> None:
    client.set_metadata([_root(name), "entries", name, label], cloudpickle.dumps(entry))
    client.set_metadata([_root(name), "labels", name, label], True)


def _held(client: Any, name: str) -> dict[str, Result | _Trial]:
    entries = client.get_metadata([_root(name), "entries", name], {})
    return {label: cloudpickle.loads(entries[label]) for label in sorted(entries)}


@quiet_optuna()
def _study_in(checkpoint: Checkpoint, entry: _Trial) -> optuna.Study:
    return open_study(checkpoint, entry.study_name, entry.direction, entry.title)


def _trials_in(checkpoint: Checkpoint) -> Iterator[_Trial]:
    for name in optuna.get_all_study_names(checkpoint.storage):
        # A database also holds the studies of other jobs.
        if f"{name}/".startswith(f"{checkpoint.name}/"):
            study = optuna.load_study(study_name=name, storage=checkpoint.storage)
            yield from (_Trial.of(study, trial) for trial in study.trials if trial.state.is_finished())


@as_journal_error()
@quiet_optuna()
def _keep_trial(checkpoint: Checkpoint, entry: _Trial) -> None:
    """Add a worker's trial to its study, or finish the one that a killed run on this machine had begun."""
    study, finished = _study_in(checkpoint, entry), entry.trial
    if len(study.get_trials(deepcopy=False)) == finished.number:
        study.add_trial(finished)
        return
    begin_trial(study, checkpoint, finished.number)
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
