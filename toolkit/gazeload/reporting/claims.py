"""What a run was about, and what its three answers let an author claim. `metrics` is its metrics.json."""

from collections.abc import Mapping
from typing import Any

from gazeload.pages.wording import LEVEL, YES, counted, listed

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


def what_was_predicted(study: Metrics) -> str:
    """`study` is that part of the metrics."""
    rule = f", which is positive above {study['cut']:g}" if study["cut"] is not None else ""
    rule = f", which is positive where it is '{study['positive']}'" if study["positive"] else rule
    rule = f" ({listed(study['classes'])})" if study["classes"] else rule
    meaning = f" It means: {study['description'].strip().removesuffix('.')}." * bool(study["description"])
    return f"The label to predict is '{study['target']}'{rule}.{meaning}"


def for_whom(study: Metrics) -> str:
    new = _NEW.get(study["scheme"], (f"what the scheme '{study['scheme']}' holds out",))[0]
    whose = f" of {counted(study['participants'], 'participant')}" * (study["level"] != "participant")
    return (
        f"The model scores {_OF_LEVEL[study['level']]}: {counted(study['rows'], study['level'])}{whose} "
        f"on {counted(study['tasks'], 'task')}. All scores are for {new}."
    )


def claims(metrics: Metrics) -> dict[str, str]:
    """What may and may not be claimed. A run from before the three answers has neither."""
    if not (answers := metrics["answers"]):
        return {}
    predicts, beats_time, tells = (
        answers[name]["answer"] == YES for name in ("predicts", "beats_reading_time", "gaze_tells")
    )
    study, target = metrics["study"], f"'{metrics['study']['target']}'"
    new, untested = _NEW.get(study["scheme"], ("held-out cases", ""))
    beyond = metrics["evidence"]["adjusted_for"]
    may = [
        f"{target} can be predicted for {new}{', better than by reading time alone' * beats_time}"
    ] * predicts
    may += [f"gaze is linked to {target}{f' beyond {listed(beyond)}' if beyond else ''}"] * tells
    may_not = [f"that {target} can be predicted"] * (not predicts)
    may_not += ["that the model is better than reading time"] * (predicts and not beats_time)
    may_not += ["that one causes the other" if tells else "that gaze adds anything, or that it adds nothing"]
    may_not += [f"anything about {untested}"] * bool(
        predicts and untested and study["level"] != "participant"
    )
    if study["simulated"]:
        may_not.append("anything about real readers, as the data are simulated")
    return {
        "You may claim": f"that {', and that '.join(may)}."
        if may
        else "only that this study has shown no effect.",
        "You may not claim": "; nor ".join(may_not) + "." + _reconciled(predicts, beats_time, tells),
    }


def telling_text(evidence: Metrics) -> str:
    """How the groups' own answers fit the third one."""
    if groups := [name for name, p in evidence["groups"].items() if p <= LEVEL]:
        return f"The gaze is shown to tell in the group{'s' * (len(groups) > 1)} {listed(groups)}."
    if evidence["tells"]:
        return (
            "The gaze as a whole tells, but the evidence is spread so thinly that no one group is shown to."
        )
    return "The gaze is not shown to tell anything more, as a whole or in any one group."


def _reconciled(predicts: bool, beats_time: bool, tells: bool) -> str:
    if beats_time and not tells:
        return " The lead over reading time may come from features that reveal the code or the reader."
    if tells and not (predicts and beats_time):
        return " A link can be real and yet too weak to improve a prediction."
    return ""
