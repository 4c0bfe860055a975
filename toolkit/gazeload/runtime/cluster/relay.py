"""Logbooks on the scheduler, where a job that is run again after its worker's death finds its trials."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cloudpickle
import distributed

from gazeload_pipelines.execution.journal import Entry, Logbook


@dataclass
class SchedulerLogbook(Logbook):
    name: str

    def entries(self) -> list[Entry]:
        return list(self.held(distributed.get_client()).values())

    def add(self, entry: Entry) -> None:
        self.hold(distributed.get_client(), entry)

    def held(self, client: Any) -> dict[str, Entry]:
        held = client.get_metadata([_study(self), "entries", self.name], {})
        return {label: cloudpickle.loads(entry) for label, entry in held.items()}

    def hold(self, client: Any, entry: Entry) -> None:
        client.set_metadata([_study(self), "entries", self.name, _label(entry)], cloudpickle.dumps(entry))
        client.set_metadata([_study(self), "labels", self.name, _label(entry)], True)


class Relay:
    """Copies a study's entries to the scheduler, and the workers' new ones back.

    They stay there until the jobs are done, so what workers finish after the command is killed is kept too.
    """

    def __init__(self, client: Any, kept: Sequence[Logbook]) -> None:
        self._client, self._kept = client, kept
        self.logbooks = [SchedulerLogbook(logbook.name) for logbook in kept]
        self._known = []
        for own, remote in zip(kept, self.logbooks, strict=True):
            entries = own.entries()
            self._known.append(set(map(_label, entries)))
            for entry in entries:
                remote.hold(client, entry)

    def collect(self) -> None:
        labels = self._client.get_metadata([_study(self._kept[0]), "labels"], {})
        for own, remote, known in zip(self._kept, self.logbooks, self._known, strict=True):
            if labels.get(own.name, {}).keys() - known:
                for label, entry in remote.held(self._client).items():
                    if label not in known:
                        own.add(entry)
                        known.add(label)

    def clear(self) -> None:
        self._client.set_metadata([_study(self._kept[0])], {})


def _study(logbook: Logbook) -> str:
    return f"gazeload-{logbook.name.partition('/')[0]}"


def _label(entry: Entry) -> str:
    """Each class and each feature group counts its own trials."""
    if isinstance(entry, dict):
        return "result"
    return str([entry.user_attrs.get(name) for name in ("number", "class", "group")])
