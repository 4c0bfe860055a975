"""The study.toml of an imported study."""

from typing import Any

import pandas as pd

from gazeload.importing.naming import OUTSIDE_TRIALS
from gazeload.importing.pieces import Piece
from gazeload.importing.readers.export import ExportFile
from gazeload_base.arguments import argument
from gazeload_base.errors import InputError
from gazeload_base.notices import some
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.screen.offset import vertical_offset

_BASELINE_MS = 500


def settings_for(
    pieces: list[Piece], tables: dict[str, pd.DataFrame | None], correct_offset: bool, report: ExportFile
) -> dict[str, Any]:
    fixations, samples = tables["fixations"], tables["samples"]
    assert fixations is not None
    settings: dict[str, Any] = {
        "format": 1,
        "simulated": any(piece.export.simulated for piece in pieces),
        "setup": _setup(pieces, report),
    }
    if samples is not None and "pupil" in samples:
        settings["pupil"] = {"baseline_ms": _BASELINE_MS}
        report.note(
            "assumed",
            f"A trial's first {_BASELINE_MS} ms are its pupil baseline. study.toml can change that.",
        )
    # With lines they would be rows without highlights, and so count as negative.
    on_lines = fixations.loc[fixations["line"].notna(), "task"].unique() if "line" in fixations else []
    if 0 < len(outside := [task for task in on_lines if task.startswith(OUTSIDE_TRIALS)]) < len(on_lines):
        settings["exclude"] = [{"task": task, "reason": "recorded between the trials"} for task in outside]
    if correct_offset:
        settings["offset"] = _offsets(fixations, tables["boxes"], report)
    return {name: value for name, value in settings.items() if value}


def _setup(pieces: list[Piece], report: ExportFile) -> dict[str, Any]:
    found: dict[str, set[Any]] = {
        "screen": {piece.file.options.screen or piece.export.screen for piece in pieces} - {None},
        "pupil_unit": {piece.export.pupil_unit for piece in pieces} - {None},
    }
    for name, values in found.items():
        if len(values) > 1:
            differing = some(sorted(map(str, values)))
            report.note("read", f"The recordings differ in their {name.replace('_', ' ')}: {differing}.")
    return {name: values.pop() for name, values in found.items() if len(values) == 1}


def _offsets(fixations: pd.DataFrame, boxes: pd.DataFrame | None, report: ExportFile) -> list[dict[str, Any]]:
    if boxes is None or "y" not in fixations:
        raise InputError(
            f"{argument('Stimuli.correct_offset')} needs fixations in pixels, and boxes or "
            f"{argument('Stimuli.editor')}. Give them, or leave it out."
        )
    offsets = [
        {"participant": participant, "task": task, "y": shift}
        for (participant, task), rows in fixations[fixations["task"].isin(boxes["task"])].groupby(TRIAL_KEYS)
        if (shift := vertical_offset(boxes[boxes["task"] == task], rows))
    ]
    report.note(
        "assumed", f"Trials with a vertical offset: {len(offsets):,}. To undo one, remove it from study.toml."
    )
    return offsets
