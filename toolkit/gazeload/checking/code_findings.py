"""Findings about the code and its structure."""

from collections.abc import Collection, Iterator

from gazeload.study.folder import Study
from gazeload.study.sources import Place
from gazeload_base.findings import Finding
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.core.recording import Recording
from gazeload_features.syntax.structure import OTHER_FRAGMENT


def code_findings(
    study: Study, recording: Recording, known: Collection[Place], faulty: Collection[str | None]
) -> Iterator[Finding]:
    """`known` are the places whose code is used, and `faulty` the tasks whose code can't be."""
    if "line" not in recording.fixations:
        return
    on_code = recording.fixations[recording.fixations["line"].notna()]
    for task in sorted(set(on_code["task"]) - {task for task, _ in known} - set(faulty)) if known else ():
        message = "Its code is unknown, so it has no code features and no derived fragments."
        yield Finding("warning", "source", message, "Give its path under `source` in tasks.csv.", task=task)
    if study.fragments is not None and recording.code.fragments is not None:
        outside = recording.code.fragment_of(on_code) == OTHER_FRAGMENT
        missed = outside.groupby([on_code[key] for key in TRIAL_KEYS]).all()
        for trial in missed.index[missed]:
            message = "Every fixation misses the task's fragments."
            yield Finding("warning", "fragments", message, "Check its ranges in fragments.csv.", *trial)
