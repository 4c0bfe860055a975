"""The lines that nobody looked at. They have no row in a feature table, and so no score."""

import pandas as pd

from gazeload.study.derived import with_derived_code
from gazeload.study.file_matching import in_same_files
from gazeload.study.folder import Study, recording_of
from gazeload.study.sources import known_sources
from gazeload_features.syntax.structure import source_keys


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
