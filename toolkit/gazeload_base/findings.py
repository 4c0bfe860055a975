"""Findings about doubtful data, and the one policy that decides what their severity does."""

import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, Literal

from gazeload_base.errors import InputError, argument
from gazeload_base.wording import some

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


# From the innermost: what each listener has heard, in order, and whether it keeps that to itself.
_listeners: ContextVar[tuple[tuple[dict[Finding, None], bool], ...]] = ContextVar("listeners", default=())


def handle_findings(
    findings: Iterable[Finding], despite_errors: bool = False, fate: str = "is left out"
) -> set[Trial]:
    """Stop, or else tell the findings and return the trials that must not be used.

    An error in a trial costs that trial, whose `fate` is told, and one in a task's code costs that code.
    Any other error means that the data could be read in two ways. It stops the command, even despite errors.
    """
    findings = list(findings)
    if stops := [one for one in findings if one.severity == "error" and one.task is None]:
        texts = (f"{in_words(group)}\n{group[0].toml}".strip() for group in by_cause(stops))
        raise InputError("\n".join(texts))
    told, useless = [], set[Trial]()
    for one in findings:
        if one.severity != "error" or one.participant is None or one.task is None:
            told.append(one)
        elif despite_errors:
            told.append(replace(one, severity="warning", remedy="Such a trial is used despite an error."))
        else:
            useless.add((one.participant, one.task))
            remedy = f"Such a trial {fate}, unless you give {argument('despite_errors')}."
            told.append(replace(one, remedy=remedy))
    _tell(told)
    return useless


def notice(message: str) -> None:
    """Tell what was assumed or done."""
    handle_findings([Finding("note", "note", message)])


def warn(code: str, message: str, remedy: str = "", trials: Collection[Trial] = ()) -> None:
    """Tell what may bias a result. Without `trials`, it is about all of them."""
    finding = Finding("warning", code, message, remedy)
    handle_findings(
        [replace(finding, participant=participant, task=task) for participant, task in trials] or [finding]
    )


@contextmanager
def listening(quiet: bool = False) -> Iterator[Collection[Finding]]:
    """Collect what is told within this block, where each finding is told only once.

    If `quiet`, it goes no further, unless the block fails.
    """
    heard = dict[Finding, None]()
    token, has_failed = _listeners.set(((heard, quiet), *_listeners.get())), True
    try:
        yield heard
        has_failed = False
    finally:
        _listeners.reset(token)
        if quiet and has_failed:
            _tell(list(heard))


def _tell(findings: list[Finding]) -> None:
    """What no listener keeps becomes warnings of the logger `gazeload`, one for each cause."""
    for heard, is_quiet in _listeners.get():
        findings = [one for one in findings if one not in heard]
        heard.update(dict.fromkeys(findings))
        if is_quiet:
            return
    for group in by_cause(findings):
        logging.getLogger("gazeload").warning("%s", in_words(group), extra={"severity": group[0].severity})
