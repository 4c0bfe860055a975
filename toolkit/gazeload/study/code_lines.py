"""Every line of a study's code as a row, which is what pages and SARIF show scores on."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from gazeload.study.sources import Place, Source
from gazeload_features.core.recording import Recording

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
