"""Write scores as SARIF 2.1.0, with all that GitHub's code scanning needs to show them beside the lines."""

import glob
from collections import Counter
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

import pandas as pd

import gazeload
from gazeload.io.cache import key_of
from gazeload.model.scoring import ScoredRows
from gazeload.study.code import lines_of_row
from gazeload.study.config import CONFIG_FILE
from gazeload.study.sources import read_source
from gazeload_base.errors import InputError
from gazeload_base.findings import notice
from gazeload_base.wording import some
from gazeload_features.core.levels import PARTICIPANT, ROW

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_HELP = (
    "A model scored this code from the eye movements of one reader. The score tells of that reading, and is "
    "no fault of the code. The report of the model's run says how far its scores can be trusted."
)


def sarif_log(scored: ScoredRows, repository: Path | None) -> dict[str, Any]:
    """Make the content of a SARIF file. With a `repository`, its paths lead to the same code in there."""
    target, level = scored.model.target.name, scored.model.level
    if level == ROW:
        raise InputError("SARIF shows scores beside code, and this model scores rows. Write a CSV file.")
    lines = scored.lines
    warnings = list(scored.warnings)
    if repository:
        lines, unfound = _with_repository_paths(lines, repository)
        if unfound:
            message = f"The repository has no file with the name and the text of {some(unfound)}."
            notice(message)
            warnings.append(message)

    rule = {
        "id": target,
        "shortDescription": _message(f"'{target}', as predicted from a reader's gaze"),
        "fullDescription": _message(f"A model predicts '{target}' for each {level}, from a reader's gaze."),
        "help": _message(_HELP),
    }
    notifications = [{"level": "warning", "message": _message(text)} for text in warnings]
    notifications += [{"level": "note", "message": _message(text)} for text in scored.notes]
    run = {
        "tool": {"driver": {"name": "gazeload", "version": gazeload.__version__, "rules": [rule]}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "columnKind": "unicodeCodePoints",
        "results": _results(scored, lines),
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _results(scored: ScoredRows, lines: pd.DataFrame) -> list[dict[str, Any]]:
    """Make a note for each line or fragment that is predicted positive. Of other scores, give all."""
    target, level = scored.model.target.name, scored.model.level
    scores = scored.with_scores
    severity = {"kind": "informational", "level": "none"}
    if scored.kind.marks_rows and level in ("line", "fragment"):
        scores = scores[scores["predicted"] == 1]
        severity = {"level": "note"}

    results = []
    occurrences: Counter[str] = Counter()
    for row in scores.to_dict("records"):
        texts = []
        if level == PARTICIPANT:
            locations = [_first_read_place(row[PARTICIPANT], scored, lines)]
        else:
            row_lines = lines_of_row(row, lines, level)
            texts = row_lines["text"].str.strip().tolist()
            locations = _locations(row, row_lines, lines)
        # The fingerprint goes by the text, so that a result stays the same one when its lines move.
        fingerprint = key_of(target, row[PARTICIPANT], row.get("task"), texts or str(row.get(level)))[:16]
        occurrences[fingerprint] += 1
        verb = f"is '{row['predicted']}' with" if scored.kind.classes else "has"
        text = f"{row[PARTICIPANT]}: '{target}' {verb} a score of {row['score']:.2f} in this {level}."
        results.append(
            {
                "ruleId": target,
                "ruleIndex": 0,
                **severity,
                "message": _message(text),
                "locations": locations,
                "partialFingerprints": {
                    "primaryLocationLineHash": f"{fingerprint}:{occurrences[fingerprint]}"
                },
                "properties": row,
            }
        )
    return results


def _with_repository_paths(lines: pd.DataFrame, root: Path) -> tuple[pd.DataFrame, list[str]]:
    """Give the lines their paths in the repository, and list the files that it lacks.

    A study has copies of the code, so each file is found by its name and its text.
    """
    paths = lines["path"].copy()
    unfound = []
    for (task, _, path), file_lines in lines.groupby(["task", "file", "path"]):
        name = PurePosixPath(path.replace("\\", "/")).name
        namesakes = root.rglob(glob.escape(name)) if name else ()
        words = [line.split() for line in file_lines["text"]]
        copies = [namesake for namesake in namesakes if _words_of(namesake) == words]
        if copies:
            paths[file_lines.index] = min(copies, key=_copy_rank).relative_to(root).as_posix()
        else:
            unfound.append(path or task)
    return lines.assign(path=paths), unfound


def _words_of(path: Path) -> list[list[str]] | None:
    """Read the words of each line of a file, if it is source code."""
    try:
        text = read_source(path, path.name)
    except InputError:
        return None
    return [line.split() for line in text.removesuffix("\n").split("\n")]


def _copy_rank(path: Path) -> tuple[bool, int, Path]:
    """Prefer the shortest path, but put last the study's own copy, which may lie in the repository too."""
    is_in_a_study = any((folder / CONFIG_FILE).exists() for folder in path.parents)
    return is_in_a_study, len(path.parts), path


def _first_read_place(participant: str, scored: ScoredRows, lines: pd.DataFrame) -> dict[str, Any]:
    """Locate a participant's score at the top of code that they read. GitHub needs a place for each."""
    trials = scored.rows.table
    tasks = trials.loc[trials[PARTICIPANT] == participant, "task"]
    read_lines = lines[lines["task"].isin(tasks)]
    if read_lines.empty:
        return _location(min(tasks) or participant, pd.DataFrame({"line": [1], "text": ""}))
    first = read_lines.iloc[0]
    return _location(first["path"] or first["file"] or first["task"], read_lines.head(1))


def _locations(row: dict[str, Any], row_lines: pd.DataFrame, lines: pd.DataFrame) -> list[dict[str, Any]]:
    """Locate a scored row. `row_lines` are its own lines, and empty where its code is unknown."""
    fallback_path = row.get("file") or row["task"]
    if row_lines.empty:
        return [_location(fallback_path, pd.DataFrame({"line": [row.get("line", 1)], "text": ""}))]
    # A fragment's lines are one region, unless another fragment lies between them.
    counted_lines = lines[~lines["ignored"]]
    positions = pd.Series(counted_lines.index.get_indexer(row_lines.index), row_lines.index)
    region_numbers = (positions.diff() != 1).cumsum()
    regions = row_lines.groupby([row_lines["path"], region_numbers], sort=False)
    return [_location(path or fallback_path, region) for (path, _), region in regions]


def _location(path: str, lines: pd.DataFrame) -> dict[str, Any]:
    """Locate the text from the first of these lines to the last, without the blanks around it."""
    first, last = lines.iloc[0], lines.iloc[-1]
    indent = len(first["text"].rstrip()) - len(first["text"].strip())
    region = {
        "startLine": int(first["line"]),
        "startColumn": indent + 1,
        "endLine": int(last["line"]),
        "endColumn": len(last["text"].rstrip()) + 1,
    }
    uri = quote(path.replace("\\", "/").lstrip("/"))
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}


def _message(text: str) -> dict[str, str]:
    """Escape a text for SARIF, in which braces are placeholders and square brackets links."""
    return {"text": text.replace("{", "{{").replace("}", "}}").replace("[", "\\[").replace("]", "\\]")}
