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
from gazeload_features.core.areas import measurable_areas
from gazeload_features.core.levels import AREA, PARTICIPANT
from gazeload_features.core.recording import Recording
from gazeload_features.syntax.analysis import analyse, construct_areas
from gazeload_features.syntax.structure import source_keys

# The tables of a recording's code structure that the text can supply.
_DERIVED_PARTS = ("fragments", "ignored_lines", "lines")
_LINE_TYPES = {"task": "str", "file": "str", "line": "int64", "text": "str", "path": "str", "language": "str"}


def full_recording(study: Study, level: str) -> Recording:
    """Make a study's recording, with all that its tables and its code's text tell of the code."""
    return with_derived_code(recording_of(study, level), known_sources(study))


def with_derived_code(recording: Recording, sources: Mapping[Place, Source]) -> Recording:
    """Add what the code's text tells to a recording.

    A task keeps its own fragments, and its own lines to ignore, if it has any.
    """
    parts = {part: _completed_part(recording, sources, part) for part in _DERIVED_PARTS}
    return replace(recording, code=replace(recording.code, **parts))


def code_lines(
    recording: Recording | None = None, sources: Mapping[Place, Source] | None = None
) -> pd.DataFrame:
    """List every line of the known code.

    The columns are task, file (empty where unnamed), line, text, path, language, fragment and ignored.
    """
    lines = _line_table(sources or {})
    if recording is None or lines.empty:
        return lines.assign(fragment=pd.Series(dtype="str"), ignored=pd.Series(dtype=bool))

    code = recording.code
    keyed_lines = lines if "file" in recording.fixations else lines.drop(columns="file")
    if code.fragments is None:
        fragments = pd.Series(None, lines.index, dtype="str")
    else:
        fragments = code.fragment_of(keyed_lines)
    return lines.assign(fragment=fragments, ignored=code.is_ignored(keyed_lines))


def lines_of_row(row: dict[str, Any], lines: pd.DataFrame, level: str) -> pd.DataFrame:
    """Select the lines that count in a scored row, from the table of `code_lines`."""
    key = {name: row[name] for name in ("task", "file", level) if name in row}
    is_in_row = lines[list(key)].eq(pd.Series(key)).all(axis=1)
    return lines[is_in_row & ~lines["ignored"]]


def study_areas(study: Study, sources: Mapping[Place, Source]) -> pd.DataFrame | None:
    """List the areas of interest that the fixations can measure.

    Those of areas.csv are flagged as `given`. The code's own constructs follow, under any other names.
    """
    fixations = study.fixations
    if fixations is None or "line" not in fixations:
        return None
    stated_areas = None
    stated_names = set()
    if study.areas is not None:
        stated_areas = _measurable_areas(study.areas, fixations)
        stated_names = set(study.areas[AREA].str.casefold())

    by_file = []
    for place, source in sources.items():
        areas = construct_areas(source.text, source.language)
        areas = areas[~areas[AREA].isin(stated_names)]
        by_file.append(_at_place(areas, place, fixations).assign(given=False))
    constructs = concat_present(*by_file)
    if constructs is not None:
        constructs = measurable_areas(constructs, fixations)
    return concat_present(stated_areas, constructs)


def unseen_lines(study: Study | None) -> pd.DataFrame:
    """List the lines that nobody fixated, but for blank and ignored ones.

    The columns are task, file (where named), line, text, and the number of `highlights` that the line got all
    the same. Without the code, only highlighted lines are known to exist.
    """
    if study is None or study.fixations is None or "line" not in study.fixations:
        return pd.DataFrame(columns=["task", "line", "text", "highlights"])
    sources = known_sources(study)
    recording = with_derived_code(recording_of(study, "line"), sources)
    keys = [*source_keys(study.fixations), "line"]

    lines = _line_table(sources)
    has_text = lines["text"].map(str.strip) != ""
    lines = lines.loc[has_text, [*keys, "text"]].reset_index(drop=True)
    if study.highlights is None:
        lines["highlights"] = 0
    else:
        marks = in_same_files(study.highlights, study.fixations).drop_duplicates([PARTICIPANT, *keys])
        counts = marks.groupby(keys).size().rename("highlights").reset_index()
        lines = lines.merge(counts, how="outer").fillna({"highlights": 0})

    fixated = study.fixations[keys].dropna().astype({"line": "int64"})
    is_seen = pd.MultiIndex.from_frame(lines[keys]).isin(pd.MultiIndex.from_frame(fixated))
    unseen = lines[~is_seen & ~recording.code.is_ignored(lines)]
    return unseen.astype({"highlights": "int64"}).sort_values(keys, ignore_index=True)


def concat_present(*tables: pd.DataFrame | None) -> pd.DataFrame | None:
    """Concatenate the tables that have rows. Without any, the result is None."""
    present = [table for table in tables if table is not None and len(table)]
    if not present:
        return None
    if len(present) == 1:
        return present[0]
    return pd.concat(present, ignore_index=True)


def _completed_part(recording: Recording, sources: Mapping[Place, Source], part: str) -> pd.DataFrame | None:
    """Complete one table of the code structure, with rows from the text for the tasks that it lacks."""
    stated = getattr(recording.code, part)
    stated_tasks = set() if stated is None else set(stated["task"])
    derived = []
    for (task, file), source in sources.items():
        if task not in stated_tasks:
            analysis = analyse(source.text, source.language)
            derived.append(_at_place(getattr(analysis, part), (task, file), recording.fixations))
    table = concat_present(stated, *derived)
    return stated if table is None else table


def _at_place(table: pd.DataFrame, place: Place, fixations: pd.DataFrame) -> pd.DataFrame:
    """Add the task to the rows of one file's table, and the file if the fixations name files."""
    task, file = place
    if "file" in fixations:
        return table.assign(task=task, file=file)
    return table.assign(task=task)


def _line_table(sources: Mapping[Place, Source]) -> pd.DataFrame:
    rows = []
    for (task, file), source in sources.items():
        texts = source.text.removesuffix("\n").split("\n")
        for number, text in enumerate(texts, 1):
            rows.append((task, file, number, text, source.path, source.language or ""))
    return pd.DataFrame(rows, columns=list(_LINE_TYPES)).astype(_LINE_TYPES)


def _measurable_areas(areas: pd.DataFrame, fixations: pd.DataFrame) -> pd.DataFrame:
    """Keep the areas of areas.csv that the fixations can measure, and warn of the others."""
    areas = in_same_files(areas, fixations)
    kept = measurable_areas(areas, fixations)
    lost_names = areas.loc[areas.index.difference(kept.index), AREA].unique()
    if len(lost_names):
        warn(
            "areas",
            f"The area {some(lost_names)} is a part of a line, but the fixations have no columns there. "
            "It is not measured.",
            "Add the columns, or give it whole lines.",
        )
    return kept.assign(given=True)
