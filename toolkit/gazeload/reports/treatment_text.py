"""Say in words what was left out of a study's data, and what was corrected."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gazeload.reports.methods_text import Reference, Sentence, cited
from gazeload.study.config import Exclusion
from gazeload_base.wording import counted, listed, some

_MOST_NAMED_EXCLUSIONS = 2
_MOST_REASONS = 3
# The public studies, by the titles that `get_dataset` gives them.
_PUBLIC_STUDIES = {
    "Abbad-Andaloussi, Sorg and Weber, ICPC 2022": "abbad2022",
    "Alakmeh, Reich, Jäger and Fritz, FSE 2024": "alakmeh2024",
}
# `setup.fixations` says how fixations were found, and then what the import assumed and left out.
_BEFORE_IMPORT_SENTENCE = re.compile(r"\. (?=The import )")


@dataclass(frozen=True)
class Treatment:
    """What a page says of its data. `exclusions` has each one, where there are too many for the sentences."""

    simulated: bool
    sentences: list[str]
    exclusions: list[str]


def treatment_of(facts: Mapping[str, Any], left_out: Sequence[object] = ()) -> Treatment:
    """Put the facts into the words of a page. A run of an earlier format lacks some, and so does a table."""
    sentences = list(_treatment_sentences(facts, left_out))
    if not sentences and "counts" in facts:
        sentences = ["Nothing was excluded or corrected."]
    elif not sentences:
        sentences = ["No exclusion or correction is on record."]
    exclusions = [_with_reason(exclusion) for exclusion in _exclusions(facts)]
    if len(exclusions) <= _MOST_NAMED_EXCLUSIONS:
        exclusions = []
    return Treatment(bool(facts.get("simulated")), sentences, exclusions)


def data_sentences(facts: Mapping[str, Any], left_out: Sequence[object]) -> Iterator[Sentence]:
    """Say for a methods text whose data these are, how fixations were found, and what was done to them."""
    title = facts.get("title", "")
    if facts.get("citation"):
        references = [Reference.of_the_user(facts["citation"])]
    else:
        references = cited(*(key for name, key in _PUBLIC_STUDIES.items() if name in title))
    if title:
        yield f"The data set was '{title}'.", references
    elif references:
        yield "The data have been published.", references

    detection, *_ = _BEFORE_IMPORT_SENTENCE.split(facts.get("fixations", ""))
    if detection:
        references = cited("salvucci2000") if re.search("I-[VD]T", detection) else []
        yield f"Fixations were {detection.removesuffix('.')}.", references
    elif facts.get("is_computed"):
        yield "Fixations were taken from the study's table."
    yield from _treatment_sentences(facts, left_out)


def _treatment_sentences(facts: Mapping[str, Any], left_out: Sequence[object]) -> Iterator[str]:
    """Say what was excluded, corrected and left out, in the order in which that was done."""
    _, *import_sentences = _BEFORE_IMPORT_SENTENCE.split(facts.get("fixations", ""))
    for sentence in import_sentences:
        yield f"{sentence.removesuffix('.')}."
    if facts.get("exclude"):
        yield _exclusion_sentence(_exclusions(facts))
    if left_out:
        yield f"We left out {counted(len(left_out), 'trial')} for errors in the data."
    if facts.get("despite_errors"):
        yield f"We kept {counted(facts['despite_errors'], 'trial')} despite errors in the data."
    yield from _correction_sentences(facts)
    if "counts" in facts:
        yield from _fixation_sentences(facts["counts"])
    if facts.get("without_pupil"):
        trials = counted(facts["without_pupil"], "trial")
        yield f"For lost samples, the pupil's features were missing in {trials}."
    for name, codes in facts.get("missing", {}).items():
        yield f"In '{name}', {listed(f'{code:g}' for code in codes)} counted as no answer."
    if "rows" in facts:
        yield from _row_sentences(facts["rows"])


def _exclusions(facts: Mapping[str, Any]) -> list[Exclusion]:
    return [Exclusion(**entry) for entry in facts.get("exclude", ())]


def _with_reason(exclusion: Exclusion) -> str:
    return f"{exclusion.who} ({exclusion.reason})" if exclusion.reason else exclusion.who


def _exclusion_sentence(exclusions: list[Exclusion]) -> str:
    """Name a few exclusions with their reasons, or count many by their unit and their commonest reasons."""
    if len(exclusions) <= _MOST_NAMED_EXCLUSIONS:
        return f"We excluded {listed(map(_with_reason, exclusions))}."
    units = Counter(map(_excluded_unit, exclusions))
    excluded = listed(counted(count, unit) for unit, count in units.items())
    # `check` writes reasons such as "52% data loss".
    reasons = Counter(re.sub(r"^\d+% ", "", exclusion.reason) or "none given" for exclusion in exclusions)
    commonest = dict(reasons.most_common(_MOST_REASONS))
    parts = [f"{reason} ({count})" for reason, count in commonest.items()]
    other_count = reasons.total() - sum(commonest.values())
    if other_count:
        parts.append(f"others ({other_count})")
    return f"We excluded {excluded}; the reasons were {listed(parts)}."


def _excluded_unit(exclusion: Exclusion) -> str:
    keys = list(exclusion.ids)
    return "trial" if len(keys) > 1 else keys[0]


def _correction_sentences(facts: Mapping[str, Any]) -> Iterator[str]:
    """Say how fixations were moved: by the user's offsets, and by an estimated correction."""
    if facts.get("offset"):
        offsets = counted(len(facts["offset"]), "vertical offset")
        where = f" in {counted(facts['offset_trials'], 'trial')}" if "offset_trials" in facts else ""
        yield f"Fixations were moved by {offsets} that we set{where}."
    if facts.get("corrects_drift") or facts.get("corrects_offsets"):
        subject = "Vertical drift" if facts["corrects_drift"] else "Each trial's vertical offset"
        yield (
            f"{subject} was estimated from the gaze and the layout of the text, without the labels, and "
            "corrected."
        )
    if moved := facts.get("moved"):
        size = f", by a median of {moved['pixels']:.0f} pixels" if moved["trials"] else ""
        yield f"That moved the fixations of {moved['trials']:,} of {counted(moved['of'], 'trial')}{size}."
    if trials := facts.get("uncorrected"):
        yield f"We chose to leave {counted(len(trials), 'trial')} uncorrected for drift: {some(trials)}."


def _fixation_sentences(counts: Mapping[str, int]) -> Iterator[str]:
    """Say how many fixations the features left out, and why."""
    parts = []
    for name, place in (("off_code", "off the code"), ("ignored", "on ignored lines")):
        if counts[name]:
            share = counts[name] / counts["fixations"]
            percentage = "under 1%" if share < 0.01 else f"{share:.0%}"
            parts.append(f"{counts[name]:,} ({percentage}) that lay {place}")
    if parts:
        yield f"Of the {counts['fixations']:,} fixations, the features left out {listed(parts)}."
    if counts["empty_trials"]:
        yield f"That left no fixation in {counted(counts['empty_trials'], 'trial')}."


def _row_sentences(rows: Mapping[str, Any]) -> Iterator[str]:
    """Say what a run could not use for lack of a label or of gaze."""
    if rows["unlabelled"]:
        total = counted(rows["all"], rows["unit"])
        yield f"We left out {rows['unlabelled']:,} of {total} for lack of a label."
    if names := rows["unlabelled_participants"]:
        yield f"That left out {counted(len(names), 'participant')} altogether: {some(names)}."
    if rows["unrecorded"]:
        yield f"We left out {counted(rows['unrecorded'], rows['unit'])} with a label but without usable gaze."
