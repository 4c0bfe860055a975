"""Scores as SARIF 2.1.0, with all that GitHub's code scanning needs to show them beside the lines."""

import glob
from collections import Counter
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

import pandas as pd

import gazeload
from gazeload.io.cache import key_of
from gazeload.model.scoring import ScoredRows
from gazeload.study.code import lines_of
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
    """A note for each line or fragment that is predicted positive. Other kinds of score are all given."""
    scores, lines, target, level = scored.given, scored.lines, scored.model.target, scored.model.level
    if level == ROW:
        raise InputError("SARIF shows scores beside code, and this model scores rows. Write a CSV file.")
    lines, unfound = _in_repository(lines, repository) if repository else (lines, [])
    is_marking = scored.kind.marks_rows and level in ("line", "fragment")
    outcome = ("is '{predicted}' with" if scored.kind.classes else "has") + " a score of {score:.2f}"
    rule = {
        "id": target.name,
        "shortDescription": _text(f"'{target.name}', as predicted from a reader's gaze"),
        "fullDescription": _text(f"A model predicts '{target.name}' for each {level}, from a reader's gaze."),
        "help": _text(_HELP),
    }
    results, seen = [], Counter[str]()
    for row in (scores[scores["predicted"] == 1] if is_marking else scores).to_dict("records"):
        own = lines.head(0) if level == PARTICIPANT else lines_of(row, lines, level)
        # It goes by the text, so that a result stays the same one when its lines move.
        place = own["text"].str.strip().tolist() or str(row.get(level))
        seen[mark := key_of(target.name, row[PARTICIPANT], row.get("task"), place)[:16]] += 1
        results.append(
            {
                "ruleId": target.name,
                "ruleIndex": 0,
                **({"level": "note"} if is_marking else {"kind": "informational", "level": "none"}),
                "message": _text(
                    f"{row[PARTICIPANT]}: '{target.name}' {outcome.format(**row)} in this {level}."
                ),
                "locations": [] if level == PARTICIPANT else _locations(row, own, lines),
                "partialFingerprints": {"primaryLocationLineHash": f"{mark}:{seen[mark]}"},
                "properties": row,
            }
        )
    told = {"warning": [*scored.warnings, *unfound], "note": scored.notes}
    notifications = [
        {"level": kind, "message": _text(text)} for kind, texts in told.items() for text in texts
    ]
    run = {
        "tool": {"driver": {"name": "gazeload", "version": gazeload.__version__, "rules": [rule]}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "columnKind": "unicodeCodePoints",
        "results": results,
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _in_repository(lines: pd.DataFrame, root: Path) -> tuple[pd.DataFrame, list[str]]:
    """A study has copies of the code, so each file is found by its name and its text."""
    paths, unfound = lines["path"].copy(), []
    for (task, _, path), own in lines.groupby(["task", "file", "path"]):
        name, words = PurePosixPath(path.replace("\\", "/")).name, [line.split() for line in own["text"]]
        same = [one for one in root.rglob(glob.escape(name)) if _words_of(one) == words] if name else []
        if not same:
            unfound.append(path or task)
            continue
        # The study's own copy may lie in the repository too.
        best = min(
            same,
            key=lambda one: (any((up / "study.toml").exists() for up in one.parents), len(one.parts), one),
        )
        paths[own.index] = best.relative_to(root).as_posix()
    told = [f"The repository has no file with the name and the text of {some(unfound)}."] * bool(unfound)
    for message in told:
        notice(message)
    return lines.assign(path=paths), told


def _words_of(path: Path) -> list[list[str]] | None:
    try:
        return [line.split() for line in read_source(path, path.name).removesuffix("\n").split("\n")]
    except InputError:
        return None


def _locations(row: dict[str, Any], own: pd.DataFrame, lines: pd.DataFrame) -> list[dict[str, Any]]:
    """`own` has the row's lines, where its code is known."""
    fallback = row.get("file") or row["task"]
    if own.empty:
        return [_location(fallback, pd.DataFrame({"line": [row.get("line", 1)], "text": ""}))]
    # A fragment's lines are one region, unless another fragment lies between them.
    place = pd.Series(lines[~lines["ignored"]].index.get_indexer(own.index), own.index)
    runs = own.groupby([own["path"], (place.diff() != 1).cumsum()], sort=False)
    return [_location(path or fallback, run) for (path, _), run in runs]


def _location(path: str, run: pd.DataFrame) -> dict[str, Any]:
    (first, opening), (last, closing) = run[["line", "text"]].to_numpy()[[0, -1]]
    region = {
        "startLine": int(first),
        "startColumn": len(opening.rstrip()) - len(opening.strip()) + 1,
        "endLine": int(last),
        "endColumn": len(closing.rstrip()) + 1,
    }
    uri = quote(path.replace("\\", "/").lstrip("/"))
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}


def _text(text: str) -> dict[str, str]:
    """In a message, braces are placeholders and square brackets links."""
    return {"text": text.replace("{", "{{").replace("}", "}}").replace("[", "\\[").replace("]", "\\]")}
