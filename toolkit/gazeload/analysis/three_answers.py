"""A run's three answers, and what they let an author claim."""

from collections.abc import Iterator, Mapping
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
from gazeload_features.core.levels import ROW
from gazeload_pipelines.validation.baselines.baseline_registry import (
    CHANCE,
    CONTEXT,
    READING_TIME,
    tested_baselines,
)

Metrics = Mapping[str, Any]
# For each scheme: whom a score is for, and whom it says nothing about.
_NEW = {
    "participant": ("readers whom the model had not seen", "new code"),
    "task": ("code that the model had not seen", "new readers"),
    "participant-task": ("new readers of new code", ""),
}
_OF_LEVEL = {
    "line": "each line that a participant looked at",
    "fragment": "each fragment that a participant looked at",
    "trial": "each trial, which is one participant on one task",
    "participant": "each participant",
}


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


def what_was_predicted(study: Metrics) -> str:
    """`study` is that part of the metrics."""
    rule = f", which is positive above {study['cut']:g}" if study["cut"] is not None else ""
    rule = f", which is positive where it is '{study['positive']}'" if study["positive"] else rule
    rule = f" ({listed(study['classes'])})" if study["classes"] else rule
    meaning = f" It means: {study['description'].strip().removesuffix('.')}." * bool(study["description"])
    return f"The label to predict is '{study['target']}'{rule}.{meaning}"


def new_unit(study: Metrics) -> str:
    """Name what is held out: by the scheme, or for a plain table by the column that groups its rows."""
    if study["level"] == ROW:
        return study["grouped_by"] or ROW
    return study["scheme"]


def for_whom(study: Metrics) -> str:
    if study["level"] == ROW:
        groups = f" in {study['groups']:,} groups by '{study['grouped_by']}'" * bool(study["grouped_by"])
        unseen = "groups" if groups else "rows"
        return (
            f"The table has {counted(study['rows'], ROW)}{groups}. All scores are for {unseen} that the "
            "model had not seen."
        )
    new = _NEW.get(study["scheme"], (f"what the scheme '{study['scheme']}' holds out",))[0]
    whose = f" of {counted(study['participants'], 'participant')}" * (study["level"] != "participant")
    return (
        f"The model scores {_OF_LEVEL[study['level']]}: {counted(study['rows'], study['level'])}{whose} "
        f"on {counted(study['tasks'], 'task')}. All scores are for {new}."
    )


def beats_the_model(baseline: Metrics) -> bool:
    """Tell whether the whole interval of the model's lead over a baseline lies below zero."""
    high = baseline["difference"]["high"]
    return high is not None and high < 0


def claims(metrics: Metrics) -> dict[str, str]:
    """Say what may and may not be claimed. A run without the three answers has neither."""
    answers = metrics["answers"]
    if "gaze_tells" not in answers:
        return {}
    predicts, beats_time, tells = (
        answers[name]["answer"] == YES for name in ("predicts", "beats_reading_time", "gaze_tells")
    )
    study, evidence = metrics["study"], metrics["evidence"]
    target = f"'{study['target']}'"
    new, untested = _NEW.get(study["scheme"], ("held-out cases", ""))
    may, may_not = [], []

    if not predicts:
        may_not.append(f"that {target} can be predicted")
    elif beats_time:
        may.append(f"{target} can be predicted for {new}, better than by reading time alone")
    else:
        may.append(f"{target} can be predicted for {new}")
        may_not.append("that the model is better than reading time")
    baselines = tested_baselines(metrics["baselines"]).values()
    if predicts and (better := [baseline["phrase"] for baseline in baselines if beats_the_model(baseline)]):
        may_not.append(f"that the model is as good as {' or '.join(better)}")

    if tells:
        beyond = f" beyond {listed(evidence['adjusted_for'])}" if evidence["adjusted_for"] else ""
        may.append(f"gaze is linked to {target}{beyond}")
        may_not.append("that one causes the other")
    else:
        may_not.append("that gaze adds anything, or that it adds nothing")

    if predicts and untested and study["level"] != "participant":
        may_not.append(f"anything about {untested}")
    if study["simulated"]:
        may_not.append("anything about real readers, as the data are simulated")
    allowed = f"that {', and that '.join(may)}." if may else "only that this study has shown no effect."
    return {
        "You may claim": allowed,
        "You may not claim": "; nor ".join(may_not) + "." + _reconciled(evidence, predicts, beats_time),
    }


def telling_text(evidence: Metrics) -> str:
    """Say how the groups' own answers fit the third one."""
    if not evidence["has_gaze"]:
        return "No feature is known to be gaze, so none was tested."
    if groups := [name for name, p in evidence["groups"].items() if p <= SIGNIFICANCE_LEVEL]:
        return f"The gaze is shown to tell in the group{'s' * (len(groups) > 1)} {listed(groups)}."
    if evidence["tells"]:
        return "The gaze as a whole tells, but no one group is shown to."
    return "The gaze is not shown to tell anything more, as a whole or in any one group."


def _reconciled(evidence: Metrics, predicts: bool, beats_time: bool) -> str:
    """Explain answers that seem to contradict each other."""
    tells = evidence["tells"]
    if predicts and evidence["not_gaze"]:
        return " The model also reads columns that were not named as gaze, and may owe its score to them."
    if beats_time and not tells:
        return " The lead over reading time may come from features that reveal the code or the reader."
    if tells and not (predicts and beats_time):
        return " A link can be real and yet too weak to improve a prediction."
    return ""
