"""Say in words what was left out of a study's data, and what was corrected."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gazeload.reports.methods_text import Reference, Sentence, cited
from gazeload.study.config import Exclusion
from gazeload_base.wording import counted, listed, some

_MOST_NAMED, _MOST_REASONS = 2, 3
# The public studies, by the titles that `get_dataset` gives them.
_PUBLIC = {
    "Abbad-Andaloussi, Sorg and Weber, ICPC 2022": "abbad2022",
    "Alakmeh, Reich, Jäger and Fritz, FSE 2024": "alakmeh2024",
}
# In `setup.fixations`, the import goes on from here with what it assumed and left out.
_OF_THE_IMPORT = re.compile(r"\. (?=The import )")


@dataclass(frozen=True)
class Treatment:
    """`listed` has each exclusion, where there are too many for the sentences."""

    simulated: bool
    sentences: list[str]
    listed: list[str]


def treatment_of(facts: Mapping[str, Any], left_out: Sequence[object] = ()) -> Treatment:
    """Put the facts into the words of a page. A run of an earlier format lacks some, and so does a table."""
    sentences = list(_treatment_sentences(facts, left_out))
    if not sentences and "counts" in facts:
        sentences = ["Nothing was excluded or corrected."]
    elif not sentences:
        sentences = ["No exclusion or correction is on record."]
    entries = [Exclusion(**entry) for entry in facts.get("exclude", ())]
    each = list(map(_with_reason, entries)) if len(entries) > _MOST_NAMED else []
    return Treatment(bool(facts.get("simulated")), sentences, each)


def data_sentences(facts: Mapping[str, Any], left_out: Sequence[object]) -> Iterator[Sentence]:
    """Say for a methods text whose data these are, how fixations were found, and what was done to them."""
    title = facts.get("title", "")
    sources = cited(*(key for name, key in _PUBLIC.items() if name in title))
    if facts.get("citation"):
        sources = [Reference.of_the_user(facts["citation"])]
    if title:
        yield f"The data set was '{title}'.", sources
    elif sources:
        yield "The data have been published.", sources
    if origin := _OF_THE_IMPORT.split(facts.get("fixations", ""))[0]:
        filters = cited("salvucci2000") if re.search("I-[VD]T", origin) else []
        yield f"Fixations were {origin.removesuffix('.')}.", filters
    elif facts.get("is_computed"):
        yield "Fixations were taken from the study's table."
    yield from _treatment_sentences(facts, left_out)


def _treatment_sentences(facts: Mapping[str, Any], left_out: Sequence[object]) -> Iterator[str]:
    for sentence in _OF_THE_IMPORT.split(facts.get("fixations", ""))[1:]:
        yield f"{sentence.removesuffix('.')}."
    yield from _of_exclusions([Exclusion(**entry) for entry in facts.get("exclude", ())])
    if left_out:
        yield f"We left out {counted(len(left_out), 'trial')} for errors in the data."
    if kept := facts.get("despite_errors"):
        yield f"We kept {counted(kept, 'trial')} despite errors in the data."
    yield from _of_corrections(facts)
    if "counts" in facts:
        yield from _of_fixations(facts["counts"])
    if lost := facts.get("without_pupil"):
        yield f"For lost samples, the pupil's features were missing in {counted(lost, 'trial')}."
    yield from _of_labels(facts)


def _with_reason(entry: Exclusion) -> str:
    return f"{entry.who} ({entry.reason})" if entry.reason else entry.who


def _of_exclusions(entries: list[Exclusion]) -> Iterator[str]:
    if len(entries) > _MOST_NAMED:
        kinds = Counter("trial" if len(entry.ids) > 1 else next(iter(entry.ids)) for entry in entries)
        # `check` writes reasons such as "52% data loss".
        reasons = Counter(re.sub(r"^\d+% ", "", entry.reason) or "none given" for entry in entries)
        commonest = dict(reasons.most_common(_MOST_REASONS))
        parts = [f"{reason} ({count})" for reason, count in commonest.items()]
        if others := reasons.total() - sum(commonest.values()):
            parts.append(f"others ({others})")
        excluded = listed(counted(count, kind) for kind, count in kinds.items())
        yield f"We excluded {excluded}; the reasons were {listed(parts)}."
    elif entries:
        yield f"We excluded {listed(map(_with_reason, entries))}."


def _of_corrections(facts: Mapping[str, Any]) -> Iterator[str]:
    if offsets := len(facts.get("offset", ())):
        where = f" in {counted(facts['offset_trials'], 'trial')}" if "offset_trials" in facts else ""
        yield f"Fixations were moved by {counted(offsets, 'vertical offset')} that we set{where}."
    if facts.get("corrects_drift") or facts.get("corrects_offsets"):
        what = "Vertical drift" if facts["corrects_drift"] else "Each trial's vertical offset"
        yield (
            f"{what} was estimated from the gaze and the layout of the text, without the labels, and "
            "corrected."
        )
    if moved := facts.get("moved"):
        size = f", by a median of {moved['pixels']:.0f} pixels" if moved["trials"] else ""
        yield f"That moved the fixations of {moved['trials']:,} of {counted(moved['of'], 'trial')}{size}."
    if trials := facts.get("uncorrected"):
        yield f"We chose to leave {counted(len(trials), 'trial')} uncorrected for drift: {some(trials)}."


def _of_fixations(counts: Mapping[str, int]) -> Iterator[str]:
    places = {"off_code": "off the code", "ignored": "on ignored lines"}
    parts = [
        f"{counts[name]:,} ({_percent(counts[name] / counts['fixations'])}) that lay {place}"
        for name, place in places.items()
        if counts[name]
    ]
    if parts:
        yield f"Of the {counts['fixations']:,} fixations, the features left out {listed(parts)}."
    if counts["empty_trials"]:
        yield f"That left no fixation in {counted(counts['empty_trials'], 'trial')}."


def _percent(share: float) -> str:
    return "under 1%" if share < 0.01 else f"{share:.0%}"


def _of_labels(facts: Mapping[str, Any]) -> Iterator[str]:
    """Say which values were no answers, and what a run could not use for lack of a label or of gaze."""
    for name, codes in facts.get("missing", {}).items():
        yield f"In '{name}', {listed(f'{code:g}' for code in codes)} counted as no answer."
    if (rows := facts.get("rows")) is None:
        return
    if rows["unlabelled"]:
        total = counted(rows["all"], rows["unit"])
        yield f"We left out {rows['unlabelled']:,} of {total} for lack of a label."
    if names := rows["unlabelled_participants"]:
        yield f"That left out {counted(len(names), 'participant')} altogether: {some(names)}."
    if rows["unrecorded"]:
        yield f"We left out {counted(rows['unrecorded'], rows['unit'])} with a label but without usable gaze."
