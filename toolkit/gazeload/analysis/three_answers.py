"""A run's three answers, and what they let an author claim."""

from collections.abc import Mapping
from typing import Any

from gazeload_base.wording import (
    NOT_SHOWN,
    SIGNIFICANCE_LEVEL,
    YES,
    counted,
    end_text,
    listed,
    metric_title,
    number,
)
from gazeload_features.core.levels import PARTICIPANT, ROW
from gazeload_pipelines.validation.baselines.baseline_registry import (
    CHANCE,
    CONTEXT,
    READING_TIME,
    tested_baselines,
)

Metrics = Mapping[str, Any]
# For each scheme: whom the scores are for, and what they say nothing about.
_SCORED_BY_SCHEME = {
    "participant": "readers whom the model had not seen",
    "task": "code that the model had not seen",
    "participant-task": "new readers of new code",
}
_UNTESTED_BY_SCHEME = {"participant": "new code", "task": "new readers"}
_ROWS_BY_LEVEL = {
    "line": "each line that a participant looked at",
    "fragment": "each fragment that a participant looked at",
    "trial": "each trial, which is one participant on one task",
    "participant": "each participant",
}


def with_answers(
    scores: dict[str, Any], target: str, evidence: dict[str, Any] | None, held_out: str
) -> dict[str, Any]:
    """Put the `verdict` and its `answers` before the scores.

    `held_out` says what the scores are for, such as "new participants". A table without gaze has no
    `evidence`, and only the first answer.
    """
    answers = {"predicts": _predicts(scores, target, held_out)}
    if evidence:
        answers["beats_reading_time"] = _beats_reading_time(scores)
        answers["gaze_tells"] = _answer(
            "Does the gaze tell anything more?", evidence["tells"], evidence["sentence"]
        )
    beats_chance = scores["baselines"][CHANCE]["beaten"]
    return {
        "verdict": " ".join(answer["sentence"] for answer in answers.values()),
        "beats_baselines": beats_chance and (evidence is None or evidence["tells"]),
        "answers": answers,
        **scores,
        "ladder": scores["ladder"] if evidence else [],
        "evidence": evidence,
    }


def _answer(question: str, is_shown: bool, sentence: str) -> dict[str, str]:
    return {"question": question, "answer": YES if is_shown else NOT_SHOWN, "sentence": sentence}


def _predicts(scores: Metrics, target: str, held_out: str) -> dict[str, str]:
    """Answer whether the model beats chance, and name each baseline that beats the model."""
    metric = scores["verdict_metric"]
    chance = scores["baselines"][CHANCE]
    low, high = scores["intervals"][metric]
    claim = "predicts" if chance["beaten"] else "was not shown to predict"
    sentence = (
        f"The model {claim} '{target}' for {held_out} ({metric_title(metric)} {number(scores[metric], 2)}, "
        f"95% interval {number(low, 2)} to {number(high, 2)}; chance has {number(chance[metric], 2)})."
    )
    for name, baseline in tested_baselines(scores["baselines"]).items():
        # Reading time has an answer of its own.
        if name != READING_TIME and beats_the_model(baseline):
            rival = "the context without gaze" if name == CONTEXT else baseline["phrase"]
            sentence += f" It scores below {rival}, {_lead_phrase(baseline)}."
    return _answer("Does the model predict?", chance["beaten"], sentence)


def _beats_reading_time(scores: Metrics) -> dict[str, str]:
    """Answer whether the model beats the baseline that knows only the reading time."""
    question = "Does it beat reading time alone?"
    baseline = scores["baselines"].get(READING_TIME)
    if baseline is None:
        sentence = "The model was not shown to beat reading time alone, as the table has no column for that."
        return _answer(question, False, sentence)

    if baseline["beaten"]:
        claim = "beats"
    elif beats_the_model(baseline):
        claim = "scores below"
    else:
        claim = "was not shown to beat"
    sentence = f"The model {claim} reading time alone, {_lead_phrase(baseline)}."
    return _answer(question, baseline["beaten"], sentence)


def _lead_phrase(baseline: Metrics) -> str:
    """Give a baseline's score, and the model's lead over it."""
    metric = baseline["measure"]
    lead = baseline["difference"]
    value, low, high = (end_text(lead[name], sign="+") for name in ("value", "low", "high"))
    return (
        f"whose {metric_title(metric)} is {number(baseline[metric], 2)} (difference {value}, "
        f"95% interval {low} to {high})"
    )


def beats_the_model(baseline: Metrics) -> bool:
    """Tell whether the whole interval of the model's lead over a baseline lies below zero."""
    high = baseline["difference"]["high"]
    return high is not None and high < 0


def what_was_predicted(study: Metrics) -> str:
    """Name the label, and say how it was read. `study` is that part of the metrics."""
    if study["classes"]:
        rule = f" ({listed(study['classes'])})"
    elif study["positive"]:
        rule = f", which is positive where it is '{study['positive']}'"
    elif study["cut"] is not None:
        rule = f", which is positive above {study['cut']:g}"
    else:
        rule = ""
    text = f"The label to predict is '{study['target']}'{rule}."
    if study["description"]:
        meaning = study["description"].strip().removesuffix(".")
        text += f" It means: {meaning}."
    return text


def new_unit(study: Metrics) -> str:
    """Name what is held out: by the scheme, or for a plain table by the column that groups its rows."""
    if study["level"] == ROW:
        return study["grouped_by"] or ROW
    return study["scheme"]


def for_whom(study: Metrics) -> str:
    """Say which rows were scored, and for whom the scores hold."""
    level = study["level"]
    rows = counted(study["rows"], level)
    if level == ROW:
        held_out = "rows"
        if study["grouped_by"]:
            rows += f" in {study['groups']:,} groups by '{study['grouped_by']}'"
            held_out = "groups"
        if study.get("test"):
            return f"The table has {rows}. {_trained_elsewhere(study)}"
        return f"The table has {rows}. All scores are for {held_out} that the model had not seen."

    if level != PARTICIPANT:
        rows += f" of {counted(study['participants'], 'participant')}"
    tasks = counted(study["tasks"], "task")
    scheme = study["scheme"]
    held_out = _SCORED_BY_SCHEME.get(scheme, f"what the scheme '{scheme}' holds out")
    scope = _trained_elsewhere(study) if study.get("test") else f"All scores are for {held_out}."
    return f"The model scores {_ROWS_BY_LEVEL[level]}: {rows} on {tasks}. {scope}"


def _trained_elsewhere(study: Metrics) -> str:
    rows = counted(study["test"]["trained_on"]["rows"], study["level"])
    source = study["data"] or "the training data"
    return f"All scores are for {study['test_data']}, and the model was trained on {rows} of {source}."


def telling_text(evidence: Metrics) -> str:
    """Say how the groups' own answers fit the third one."""
    if not evidence["has_gaze"]:
        return "No feature is known to be gaze, so none was tested."
    groups = [name for name, p in evidence["groups"].items() if p <= SIGNIFICANCE_LEVEL]
    if groups:
        noun = "group" if len(groups) == 1 else "groups"
        return f"The gaze is shown to tell in the {noun} {listed(groups)}."
    if evidence["tells"]:
        return "The gaze as a whole tells, but no one group is shown to."
    return "The gaze is not shown to tell anything more, as a whole or in any one group."


def claims(metrics: Metrics) -> dict[str, str]:
    """Say what may and may not be claimed. A run without the three answers has neither."""
    if "gaze_tells" not in metrics["answers"]:
        return {}
    allowed = ", and that ".join(_allowed_claims(metrics))
    forbidden = "; nor ".join(_forbidden_claims(metrics))
    return {
        "You may claim": f"that {allowed}." if allowed else "only that this study has shown no effect.",
        "You may not claim": f"{forbidden}.{_reconcile_answers(metrics)}",
    }


def _is_shown(metrics: Metrics, question: str) -> bool:
    return metrics["answers"][question]["answer"] == YES


def _allowed_claims(metrics: Metrics) -> list[str]:
    """List what the answers show. Each entry continues "You may claim that"."""
    study = metrics["study"]
    allowed = []
    if _is_shown(metrics, "predicts"):
        held_out = _SCORED_BY_SCHEME.get(study["scheme"], "held-out cases")
        if study.get("test"):
            held_out = f"{study['test_data']} by a model of another study"
        claim = f"'{study['target']}' can be predicted for {held_out}"
        if _is_shown(metrics, "beats_reading_time"):
            claim += ", better than by reading time alone"
        allowed.append(claim)
    if _is_shown(metrics, "gaze_tells"):
        claim = f"gaze is linked to '{study['target']}'"
        adjusted_for = metrics["evidence"]["adjusted_for"]
        if adjusted_for:
            claim += f" beyond {listed(adjusted_for)}"
        allowed.append(claim)
    return allowed


def _forbidden_claims(metrics: Metrics) -> list[str]:
    """List what the answers don't show. Each entry continues "You may not claim"."""
    study = metrics["study"]
    predicts = _is_shown(metrics, "predicts")
    forbidden = []
    if predicts:
        if not _is_shown(metrics, "beats_reading_time"):
            forbidden.append("that the model is better than reading time")
        baselines = tested_baselines(metrics["baselines"]).values()
        better = [baseline["phrase"] for baseline in baselines if beats_the_model(baseline)]
        if better:
            forbidden.append(f"that the model is as good as {' or '.join(better)}")
    else:
        forbidden.append(f"that '{study['target']}' can be predicted")

    if _is_shown(metrics, "gaze_tells"):
        forbidden.append("that one causes the other")
    else:
        forbidden.append("that gaze adds anything, or that it adds nothing")

    untested = _UNTESTED_BY_SCHEME.get(study["scheme"])
    if predicts and study.get("test"):
        forbidden.append("anything about further studies")
    elif predicts and untested and study["level"] != PARTICIPANT:
        forbidden.append(f"anything about {untested}")
    if study["simulated"]:
        forbidden.append("anything about real readers, as the data are simulated")
    return forbidden


def _reconcile_answers(metrics: Metrics) -> str:
    """Explain answers that seem to contradict each other, in a sentence that is appended to others."""
    evidence = metrics["evidence"]
    predicts = _is_shown(metrics, "predicts")
    beats_time = _is_shown(metrics, "beats_reading_time")
    if predicts and evidence["not_gaze"]:
        return " The model also reads columns that were not named as gaze, and may owe its score to them."
    if beats_time and not evidence["tells"]:
        return " The lead over reading time may come from features that reveal the code or the reader."
    if evidence["tells"] and not (predicts and beats_time):
        return " A link can be real and yet too weak to improve a prediction."
    return ""
