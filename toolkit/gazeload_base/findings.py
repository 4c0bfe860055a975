"""A finding, which is all that gazeload ever tells of doubtful data, and how findings read together."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from gazeload_base.listing import some

Severity = Literal["error", "warning", "note"]
SEVERITIES = ("error", "warning", "note")
Trial = tuple[str, str]
# A trial that is left out has to be found again, so more of those are named.
_NAMED = {"error": 40, "warning": 5, "note": 5}


@dataclass(frozen=True)
class Finding:
    """An `error` makes something useless, a `warning` may bias a result, and a `note` informs.

    `code` names the cause. Without a participant and a task, it is about all the data. `toml` has any
    lines that can be pasted into study.toml. What each severity does is decided in `policy.heed`.
    """

    severity: Severity
    code: str
    message: str
    remedy: str = ""
    participant: str | None = None
    task: str | None = None
    toml: str = ""

    @property
    def who(self) -> str:
        return "/".join(filter(None, [self.participant, self.task]))


def by_cause(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Findings of several trials, participants or tasks are one group if their cause and remedy are one."""
    groups: dict[object, list[Finding]] = {}
    for one in findings:
        cause = (one.severity, one.code, one.remedy, one.participant is None, one.task is None)
        groups.setdefault(cause if one.who else one, []).append(one)
    return list(groups.values())


def in_words(group: Sequence[Finding]) -> str:
    """The first finding of one cause in full, and whom the others concern."""
    first = group[0]
    parts = [f"{first.who}:" if first.who else "", first.message]
    if others := list(dict.fromkeys(one.who for one in group if one.who != first.who)):
        unit = "trial" if first.participant and first.task else "task" if first.task else "participant"
        parts.append(
            f"The same kind of finding holds for {len(others):,} more {unit}{'s' * (len(others) > 1)}: "
            f"{some(others, _NAMED[first.severity])}."
        )
    return " ".join(filter(None, [*parts, first.remedy]))


def sentences(findings: Iterable[Finding], *severities: Severity) -> list[str]:
    return [in_words(group) for group in by_cause(findings) if group[0].severity in severities]


def for_result(findings: Sequence[Finding]) -> dict[str, Any]:
    """The `warnings`, by cause, and each trial that is `left_out` with its reason."""
    reasons: dict[Trial, list[str]] = {}
    for one in findings:
        if one.severity == "error" and one.participant and one.task:
            reasons.setdefault((one.participant, one.task), []).append(one.message)
    return {
        "warnings": sentences(findings, "error", "warning"),
        "left_out": [
            {"participant": participant, "task": task, "reason": " ".join(messages)}
            for (participant, task), messages in sorted(reasons.items())
        ],
    }
