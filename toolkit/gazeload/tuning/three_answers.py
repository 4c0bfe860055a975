"""A study's three answers. Two come from the held-out scores, and one from the test."""

from typing import Any

from gazeload.pages.wording import NOT_SHOWN, YES, end_text, number
from gazeload_base.metric_titles import metric_title
from gazeload_pipelines.validation.baselines.baseline_registry import CHANCE, READING_TIME

_NEW = {"participant": "participants", "task": "tasks", "participant-task": "participants on new tasks"}


def with_answers(scores: dict[str, Any], evidence: dict[str, Any], scheme: str) -> dict[str, Any]:
    """The scores, led by the `verdict`, its `answers` and the `evidence`."""
    baselines = scores["baselines"]
    answers = {
        "predicts": _answer(
            "Does the model predict?",
            baselines[CHANCE]["beaten"],
            _predicts(scores, evidence["target"], scheme),
        ),
        "beats_reading_time": _answer(
            "Does it beat reading time alone?",
            READING_TIME in baselines and baselines[READING_TIME]["beaten"],
            _beats_time(scores),
        ),
        "gaze_tells": _answer("Does the gaze tell anything more?", evidence["tells"], evidence["sentence"]),
    }
    return {
        "verdict": " ".join(one["sentence"] for one in answers.values()),
        "beats_baselines": baselines[CHANCE]["beaten"] and evidence["tells"],
        "answers": answers,
        **scores,
        "evidence": evidence,
    }


def _answer(question: str, is_shown: bool, sentence: str) -> dict[str, str]:
    return {"question": question, "answer": YES if is_shown else NOT_SHOWN, "sentence": sentence}


def _predicts(scores: dict[str, Any], target: str, scheme: str) -> str:
    metric, chance = scores["verdict_metric"], scores["baselines"][CHANCE]
    low, high = (number(end, 2) for end in scores["intervals"][metric])
    new = f"new {_NEW[scheme]}" if scheme in _NEW else f"the rows that '{scheme}' holds out"
    return (
        f"The model {'predicts' if chance['beaten'] else 'was not shown to predict'} '{target}' for {new} "
        f"({metric_title(metric)} {number(scores[metric], 2)}, 95% interval {low} to {high}; chance has "
        f"{number(chance[metric], 2)})."
    )


def _beats_time(scores: dict[str, Any]) -> str:
    if (time := scores["baselines"].get(READING_TIME)) is None:
        return "The model was not shown to beat reading time alone, as the table has no column for that."
    metric, lead = scores["verdict_metric"], time["difference"]
    claim = "beats" if time["beaten"] else "scores below" if lead["high"] < 0 else "was not shown to beat"
    value, low, high = (end_text(lead[name], sign="+") for name in ("value", "low", "high"))
    return (
        f"The model {claim} reading time alone, which has {number(time[metric], 2)} (difference {value}, "
        f"95% interval {low} to {high})."
    )
