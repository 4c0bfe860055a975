"""Findings about doubtful data, and the one policy that decides what their severity does."""

import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, Literal

from gazeload_base.errors import InputError, argument
from gazeload_base.wording import counted, some

Severity = Literal["error", "warning", "note"]
SEVERITIES = ("error", "warning", "note")
Trial = tuple[str, str]
# A trial that is left out has to be found again, so more of those are named.
_MOST_NAMED = {"error": 40, "warning": 5, "note": 5}


@dataclass(frozen=True)
class Finding:
    """An `error` makes something useless, a `warning` may bias a result, and a `note` informs.

    `code` names the cause. Without a participant and a task, it is about all the data. `toml` has any
    lines that can be pasted into study.toml. What each severity does is decided in `handle_findings`.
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
        """The trial, participant or task that it is about, such as "P01/T02". Empty for all the data."""
        return "/".join(filter(None, [self.participant, self.task]))


@dataclass(frozen=True)
class _Listener:
    """What one `listening` block has heard, in order, and whether it keeps that to itself."""

    heard: dict[Finding, None]
    is_quiet: bool


# The innermost comes first.
_listeners: ContextVar[tuple[_Listener, ...]] = ContextVar("listeners", default=())


def handle_findings(
    findings: Iterable[Finding], despite_errors: bool = False, fate: str = "is left out"
) -> set[Trial]:
    """Stop, or else tell the findings and return the trials that must not be used.

    An error in a trial costs that trial, whose `fate` is told, and one in a task's code costs that code.
    Any other error means that the data could be read in two ways. It stops the command, even despite errors.
    """
    findings = list(findings)
    fatal = [finding for finding in findings if finding.severity == "error" and finding.task is None]
    if fatal:
        messages = [f"{in_words(group)}\n{group[0].toml}".strip() for group in by_cause(fatal)]
        raise InputError("\n".join(messages))

    to_tell = []
    useless_trials = set[Trial]()
    for finding in findings:
        if finding.severity != "error" or finding.participant is None or finding.task is None:
            to_tell.append(finding)
        elif despite_errors:
            to_tell.append(
                replace(finding, severity="warning", remedy="Such a trial is used despite an error.")
            )
        else:
            useless_trials.add((finding.participant, finding.task))
            remedy = f"Such a trial {fate}, unless you give {argument('despite_errors')}."
            to_tell.append(replace(finding, remedy=remedy))
    _tell(to_tell)
    return useless_trials


def notice(message: str) -> None:
    """Tell what was assumed or done."""
    handle_findings([Finding("note", "note", message)])


def warn(code: str, message: str, remedy: str = "", trials: Collection[Trial] = ()) -> None:
    """Tell what may bias a result. Without `trials`, it is about all of them."""
    finding = Finding("warning", code, message, remedy)
    of_trials = [replace(finding, participant=participant, task=task) for participant, task in trials]
    handle_findings(of_trials or [finding])


@contextmanager
def listening(quiet: bool = False) -> Iterator[Collection[Finding]]:
    """Collect what is told within this block, where each finding is told only once.

    If `quiet`, it goes no further, unless the block fails.
    """
    listener = _Listener({}, quiet)
    token = _listeners.set((listener, *_listeners.get()))
    has_failed = True
    try:
        yield listener.heard
        has_failed = False
    finally:
        _listeners.reset(token)
        if quiet and has_failed:
            _tell(list(listener.heard))


def _tell(findings: list[Finding]) -> None:
    """Hand findings to the listeners, and log what none of them keeps, in one warning for each cause."""
    for listener in _listeners.get():
        findings = [finding for finding in findings if finding not in listener.heard]
        listener.heard.update(dict.fromkeys(findings))
        if listener.is_quiet:
            return
    logger = logging.getLogger("gazeload")
    for group in by_cause(findings):
        logger.warning("%s", in_words(group), extra={"severity": group[0].severity})


def by_cause(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Group the findings of several trials, participants or tasks that have one cause and one remedy."""
    groups: dict[object, list[Finding]] = {}
    for finding in findings:
        scope = (finding.participant is None, finding.task is None)
        cause = (finding.severity, finding.code, finding.remedy, scope)
        # A finding about all the data is grouped only with its equals.
        key = cause if finding.who else finding
        groups.setdefault(key, []).append(finding)
    return list(groups.values())


def in_words(group: Sequence[Finding]) -> str:
    """Write out the first finding of one cause, and name whom the others concern."""
    first = group[0]
    parts = []
    if first.who:
        parts.append(f"{first.who}:")
    parts.append(first.message)

    others = dict.fromkeys(finding.who for finding in group if finding.who != first.who)
    if others:
        count = counted(len(others), f"more {_unit_of(first)}")
        names = some(others, _MOST_NAMED[first.severity])
        parts.append(f"The same kind of finding holds for {count}: {names}.")
    parts.append(first.remedy)
    return " ".join(filter(None, parts))


def _unit_of(finding: Finding) -> str:
    if finding.participant and finding.task:
        return "trial"
    return "task" if finding.task else "participant"


def sentences(findings: Iterable[Finding], *severities: Severity) -> list[str]:
    """Write out the findings of these severities, in one text for each cause."""
    return [in_words(group) for group in by_cause(findings) if group[0].severity in severities]


def for_result(findings: Sequence[Finding]) -> dict[str, Any]:
    """Make a result's `warnings`, by cause, and list each trial that is `left_out` with its reason."""
    reasons: dict[Trial, list[str]] = {}
    for finding in findings:
        if finding.severity == "error" and finding.participant and finding.task:
            reasons.setdefault((finding.participant, finding.task), []).append(finding.message)
    left_out = [
        {"participant": participant, "task": task, "reason": " ".join(messages)}
        for (participant, task), messages in sorted(reasons.items())
    ]
    return {"warnings": sentences(findings, "error", "warning"), "left_out": left_out}
