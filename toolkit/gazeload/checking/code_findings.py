"""Findings about the code and its structure."""

from collections.abc import Iterator, Mapping

from gazeload.study.folder import Study
from gazeload.study.sources import Place, Source
from gazeload_base.findings import Finding
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.core.recording import Recording
from gazeload_features.syntax.structure import OTHER_FRAGMENT


def code_findings(
    study: Study, recording: Recording, sources: Mapping[Place, Source], faults: list[str]
) -> Iterator[Finding]:
    for fault in faults:
        yield Finding("error", "source", None, None, fault, "Correct `source` in tasks.csv, or the file.")
    if "line" not in recording.fixations:
        return
    on_code = recording.fixations[recording.fixations["line"].notna()]
    if sources and not faults:
        for task in sorted(set(on_code["task"]) - {task for task, _ in sources}):
            message = "Its code is unknown, so it has no code features and no derived fragments."
            yield Finding(
                "warning", "source", None, task, message, "Give its path under `source` in tasks.csv."
            )
    if study.fragments is not None and recording.code.fragments is not None:
        outside = recording.code.fragment_of(on_code) == OTHER_FRAGMENT
        missed = outside.groupby([on_code[key] for key in TRIAL_KEYS]).all()
        for participant, task in missed.index[missed]:
            message = "Every fixation misses the task's fragments."
            yield Finding(
                "warning", "fragments", participant, task, message, "Check its ranges in fragments.csv."
            )
