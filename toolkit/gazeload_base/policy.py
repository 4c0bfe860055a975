"""What a finding does. Every command hands its findings to `heed`, and none decides for itself."""

import logging
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

from gazeload_base.arguments import argument
from gazeload_base.errors import InputError
from gazeload_base.findings import Finding, Trial, by_cause, in_words

# From the innermost: what each listener has heard, in order, and whether it keeps that to itself.
_listeners: ContextVar[tuple[tuple[dict[Finding, None], bool], ...]] = ContextVar("listeners", default=())


def heed(findings: Iterable[Finding], despite_errors: bool = False, fate: str = "is left out") -> set[Trial]:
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
    heed([Finding("note", "note", message)])


def warn(code: str, message: str, remedy: str = "", trials: Collection[Trial] = ()) -> None:
    """Tell what may bias a result. Without `trials`, it is about all of them."""
    finding = Finding("warning", code, message, remedy)
    heed([replace(finding, participant=participant, task=task) for participant, task in trials] or [finding])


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
