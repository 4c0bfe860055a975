"""Scores as SARIF 2.1.0, which code review tools show beside the lines."""

from importlib.metadata import version
from typing import Any
from urllib.parse import quote

import pandas as pd

from gazeload.modelling.model.model import Scored
from gazeload.study.code_lines import lines_of

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def sarif_log(scored: Scored) -> dict[str, Any]:
    """A note for each line or fragment that is predicted positive. Other kinds of score are all given."""
    scores, lines, target, level = scored.table, scored.lines, scored.model.target, scored.model.level
    is_marking = scored.kind.marks_rows and level in ("line", "fragment")
    outcome = "is '{predicted}' with" if scored.kind.classes else "has"
    outcome += " a score of {score:.2f}"
    rule = {
        "id": target.name,
        "shortDescription": {"text": _plain(f"'{target.name}', as predicted from a reader's gaze")},
    }
    results = [
        {
            "ruleId": target.name,
            "ruleIndex": 0,
            **({"level": "note"} if is_marking else {"kind": "informational", "level": "none"}),
            "message": {
                "text": _plain(
                    f"{row['participant']}: '{target.name}' {outcome.format(**row)} in this {level}."
                )
            },
            "locations": _locations(row, lines, level),
            "properties": row,
        }
        for row in (scores[scores["predicted"] == 1] if is_marking else scores).to_dict("records")
    ]
    notifications = [{"level": "warning", "message": {"text": _plain(text)}} for text in scored.warnings]
    run = {
        "tool": {"driver": {"name": "gazeload", "version": version("gazeload"), "rules": [rule]}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "results": results,
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _locations(row: dict[str, Any], lines: pd.DataFrame, level: str) -> list[dict[str, Any]]:
    if level == "participant":
        return []
    own = lines_of(row, lines, level)
    fallback = row.get("file") or row["task"]
    if level == "trial":
        return [_location(path or fallback, None) for path in own["path"].unique()] or [
            _location(fallback, None)
        ]
    if own.empty:
        return [_location(fallback, (row["line"],) * 2 if level == "line" else None)]
    # A fragment's lines are one region, unless another fragment lies between them.
    counted = lines[~lines["ignored"]].index
    runs = own["line"].groupby((pd.Series(counted.get_indexer(own.index), own.index).diff() != 1).cumsum())
    return [_location(own["path"].iloc[0] or fallback, (run.min(), run.max())) for _, run in runs]


def _location(path: str, span: tuple[int, int] | None) -> dict[str, Any]:
    place: dict[str, Any] = {"artifactLocation": {"uri": quote(path.replace("\\", "/").lstrip("/"))}}
    if span:
        place["region"] = {"startLine": int(span[0]), "endLine": int(span[1])}
    return {"physicalLocation": place}


def _plain(text: str) -> str:
    """In a message, braces are placeholders and square brackets links."""
    return text.replace("{", "{{").replace("}", "}}").replace("[", "\\[").replace("]", "\\]")
