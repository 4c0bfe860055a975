"""From the body of a request to the body of its answer."""

import json
from typing import Any

from gazeload.io.writing import without_nan
from gazeload.model.model import Model
from gazeload.model.scoring import score_rows
from gazeload.serving.request_bodies import Body
from gazeload_base.errors import InputError
from gazeload_base.findings import listening


def answer(model: Model, body: Body, named: dict[str, Any]) -> tuple[int, bytes]:
    """Score a request, and give the status and the JSON. `named` says which model answers."""
    # The answer has the findings, so the server's log needs none.
    with listening(quiet=True):
        try:
            status, content = 200, _scores(model, body)
        except InputError as error:
            status, content = 400, refusal(str(error))
    return status, json.dumps(without_nan(content | named), allow_nan=False, separators=(",", ":")).encode()


def refusal(message: str, code: str = "BAD_REQUEST") -> dict[str, Any]:
    return {"error_code": code, "message": message}


def _scores(model: Model, body: Body) -> dict[str, Any]:
    data, asked = body.read()
    scored = score_rows(model.trained, data, asked)
    told = {"warnings": scored.warnings, "notes": scored.notes}
    return {
        "predictions": scored.like(data).to_dict("records"),
        **{name: sentences for name, sentences in told.items() if sentences},
    }
