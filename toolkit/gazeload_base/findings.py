"""A finding, and the remedies that several share."""

from dataclasses import dataclass
from typing import Literal

import tomlkit

Severity = Literal["error", "warning", "note"]
SEVERITIES = ("error", "warning", "note")


@dataclass(frozen=True)
class Finding:
    """An `error` makes a trial or a target useless, a `warning` may bias a result, and a `note` informs."""

    severity: Severity
    code: str
    participant: str | None
    task: str | None
    message: str
    remedy: str
    # Lines that can be pasted into study.toml.
    toml: str = ""


def toml_entry(table: str, **values: str | float | None) -> str:
    return tomlkit.dumps(
        {table: [{name: value for name, value in values.items() if value is not None}]}
    ).strip()
