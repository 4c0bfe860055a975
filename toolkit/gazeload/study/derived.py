"""What the code's text adds to a study: facts about its lines, and structure where the user gave none."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from gazeload.study.folder import Study, recording_of
from gazeload.study.sources import Place, Source, known_sources
from gazeload_features.core.recording import Recording
from gazeload_features.syntax.analysis import analyse


def full_recording(study: Study, level: str) -> Recording:
    return with_derived_code(recording_of(study, level), known_sources(study))


def with_derived_code(recording: Recording, sources: Mapping[Place, Source]) -> Recording:
    """Add what the code's text tells to a recording.

    A task keeps its own fragments, and its own lines to ignore, if it has any.
    """

    def derived(part: str, given: pd.DataFrame | None) -> pd.DataFrame | None:
        described = set() if given is None else set(given["task"])
        tables = [
            getattr(analyse(source.text, source.language), part).assign(
                task=task, **{"file": file} if has_files else {}
            )
            for (task, file), source in sources.items()
            if task not in described
        ]
        table = joined(given, *tables)
        return given if table is None else table

    code, has_files = recording.code, "file" in recording.fixations
    parts = {part: derived(part, getattr(code, part)) for part in ("fragments", "ignored_lines", "lines")}
    return replace(recording, code=replace(code, **parts))


def joined(*tables: pd.DataFrame | None) -> pd.DataFrame | None:
    present = [table for table in tables if table is not None and len(table)]
    return pd.concat(present, ignore_index=True) if len(present) > 1 else next(iter(present), None)
