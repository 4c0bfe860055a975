"""A study's three answers. Two come from the held-out scores, and one from the test."""

from collections.abc import Iterator
from typing import Any

from gazeload.reporting.claims import beats_the_model
from gazeload_base.wording import NOT_SHOWN, YES, end_text, metric_title, number
from gazeload_pipelines.validation.baselines.baseline_registry import (
    CHANCE,
    CONTEXT,
    READING_TIME,
    tested_baselines,
)


def with_answers(
    scores: dict[str, Any], target: str, evidence: dict[str, Any] | None, new: str
) -> dict[str, Any]:
    """Lead the scores by the `verdict` and its `answers`, which are for what is `new`.

    A table without gaze has no `evidence`, and only the first answer.
    """
    baselines = scores["baselines"]
    answers = {
        "predicts": _answer(
            "Does the model predict?",
            baselines[CHANCE]["beaten"],
            " ".join([_predicts(scores, target, new), *_defeats(scores)]),
        ),
    }
    if evidence:
        answers["beats_reading_time"] = _answer(
            "Does it beat reading time alone?",
            READING_TIME in baselines and baselines[READING_TIME]["beaten"],
            _beats_time(scores),
        )
        answers["gaze_tells"] = _answer(
            "Does the gaze tell anything more?", evidence["tells"], evidence["sentence"]
        )
    return {
        "verdict": " ".join(one["sentence"] for one in answers.values()),
        "beats_baselines": baselines[CHANCE]["beaten"] and (evidence is None or evidence["tells"]),
        "answers": answers,
        **scores,
        "ladder": scores["ladder"] if evidence else [],
        "evidence": evidence,
    }


def _answer(question: str, is_shown: bool, sentence: str) -> dict[str, str]:
    return {"question": question, "answer": YES if is_shown else NOT_SHOWN, "sentence": sentence}


def _predicts(scores: dict[str, Any], target: str, new: str) -> str:
    metric, chance = scores["verdict_metric"], scores["baselines"][CHANCE]
    low, high = (number(end, 2) for end in scores["intervals"][metric])
    return (
        f"The model {'predicts' if chance['beaten'] else 'was not shown to predict'} '{target}' for {new} "
        f"({metric_title(metric)} {number(scores[metric], 2)}, 95% interval {low} to {high}; chance has "
        f"{number(chance[metric], 2)})."
    )


def _defeats(scores: dict[str, Any]) -> Iterator[str]:
    """Name each baseline that beats the model. Reading time has an answer of its own."""
    for name, baseline in tested_baselines(scores["baselines"]).items():
        if name != READING_TIME and beats_the_model(baseline):
            rival = "the context without gaze" if name == CONTEXT else baseline["phrase"]
            yield f"It scores below {rival}, {_beside_the_model(baseline)}."


def _beats_time(scores: dict[str, Any]) -> str:
    time = scores["baselines"].get(READING_TIME)
    if time is None:
        return "The model was not shown to beat reading time alone, as the table has no column for that."
    if time["beaten"]:
        claim = "beats"
    elif beats_the_model(time):
        claim = "scores below"
    else:
        claim = "was not shown to beat"
    return f"The model {claim} reading time alone, {_beside_the_model(time)}."


def _beside_the_model(baseline: dict[str, Any]) -> str:
    """Give a baseline's score, and the model's lead over it."""
    metric, lead = baseline["measure"], baseline["difference"]
    value, low, high = (end_text(lead[name], sign="+") for name in ("value", "low", "high"))
    return (
        f"whose {metric_title(metric)} is {number(baseline[metric], 2)} (difference {value}, "
        f"95% interval {low} to {high})"
    )
