"""What the code's text adds to a study: its lines, structure and areas, and the lines that nobody saw."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from gazeload.study.file_matching import in_same_files
from gazeload.study.folder import Study, recording_of
from gazeload.study.sources import Place, Source, known_sources
from gazeload_base.findings import warn
from gazeload_base.wording import some
from gazeload_features.core.areas import measurable
from gazeload_features.core.levels import AREA
from gazeload_features.core.recording import Recording
from gazeload_features.syntax.analysis import analyse, construct_areas
from gazeload_features.syntax.structure import source_keys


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


_COLUMNS = {"task": "str", "file": "str", "line": "int64", "text": "str", "path": "str", "language": "str"}


def code_lines(
    recording: Recording | None = None, sources: Mapping[Place, Source] | None = None
) -> pd.DataFrame:
    """task, file (empty where unnamed), line, text, its file's path and language, fragment, and ignored."""
    rows = [
        (*place, number, text, source.path, source.language or "")
        for place, source in (sources or {}).items()
        for number, text in enumerate(source.text.removesuffix("\n").split("\n"), 1)
    ]
    lines = pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)
    if recording is None or lines.empty:
        return lines.assign(fragment=pd.Series(dtype="str"), ignored=pd.Series(dtype=bool))
    keyed, code = lines if "file" in recording.fixations else lines.drop(columns="file"), recording.code
    fragments = (
        pd.Series(None, lines.index, dtype="str") if code.fragments is None else code.fragment_of(keyed)
    )
    return lines.assign(fragment=fragments, ignored=code.is_ignored(keyed))


def lines_of(row: dict[str, Any], lines: pd.DataFrame, level: str) -> pd.DataFrame:
    """The lines that count in a scored row, where its code is known."""
    keys = [name for name in ("task", "file", level) if name in row]
    return lines[
        lines[keys].eq(pd.Series({name: row[name] for name in keys})).all(axis=1) & ~lines["ignored"]
    ]


def study_areas(study: Study, sources: Mapping[Place, Source]) -> pd.DataFrame | None:
    """Every range that the fixations can measure. Those of areas.csv are `given`, and keep their names."""
    if (fixations := study.fixations) is None or "line" not in fixations:
        return None
    given = None
    if study.areas is not None:
        named = in_same_files(study.areas, fixations)
        given = measurable(named, fixations).assign(given=True)
        if lost := list(named.loc[named.index.difference(given.index), AREA].unique()):
            message = f"The area {some(lost)} is a part of a line, but the fixations have no columns there."
            warn("areas", f"{message} It is not measured.", "Add the columns, or give it whole lines.")
    taken = set() if study.areas is None else set(study.areas[AREA].str.casefold())
    derived = joined(
        *(
            construct_areas(source.text, source.language)
            .loc[lambda table: ~table[AREA].isin(taken)]
            .assign(task=task, given=False, **{"file": file} if "file" in fixations else {})
            for (task, file), source in sources.items()
        )
    )
    return joined(given, None if derived is None else measurable(derived, fixations))


def unseen_lines(study: Study | None) -> pd.DataFrame:
    """task, file where named, line, its `text`, and the `highlights` that it got all the same.

    Ignored lines are left out. Without the code, only highlighted lines are known to exist.
    """
    if study is None or study.fixations is None or "line" not in study.fixations:
        return pd.DataFrame(columns=["task", "line", "text", "highlights"])
    sources = known_sources(study)
    recording = with_derived_code(recording_of(study, "line"), sources)
    keys = [*source_keys(study.fixations), "line"]
    rows = [
        (*place, number, text)
        for place, source in sources.items()
        for number, text in enumerate(source.text.split("\n"), 1)
        if text.strip()
    ]
    lines = pd.DataFrame(rows, columns=["task", "file", "line", "text"])[[*keys, "text"]]
    lines = lines.astype({name: "int64" if name == "line" else "str" for name in lines})
    if study.highlights is not None:
        marked = in_same_files(study.highlights, study.fixations).drop_duplicates(["participant", *keys])
        lines = lines.merge(marked.groupby(keys).size().rename("highlights").reset_index(), "outer")
    lines = lines.assign(highlights=lines.get("highlights", 0)).fillna({"highlights": 0})
    seen = pd.MultiIndex.from_frame(study.fixations[keys].dropna().astype({"line": "int64"}))
    unseen = ~pd.MultiIndex.from_frame(lines[keys]).isin(seen) & ~recording.code.is_ignored(lines)
    return lines[unseen].astype({"highlights": "int64"}).sort_values(keys, ignore_index=True)
