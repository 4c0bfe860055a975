"""What was done to a study's data before any result: what was left out, and what was corrected."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pandas as pd

from gazeload.pages.methods_text import Sentence
from gazeload.pages.references import Reference, cited
from gazeload.study.code import full_recording
from gazeload.study.config import Exclusion
from gazeload.study.corrections import drift_by_trial, kind_of_correction
from gazeload.study.folder import Study
from gazeload.study.placing import offset_shifts
from gazeload.tables.given_tables import open_ready_made
from gazeload_base.errors import InputError
from gazeload_base.findings import Finding, listening
from gazeload_base.wording import counted, listed, some, trials_in
from gazeload_features.core.counting import fixations_that_count
from gazeload_features.core.levels import TRIAL_KEYS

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


def study_facts(study: Study, level: str | None = None, findings: Collection[Finding] = ()) -> dict[str, Any]:
    """Collect what was done to a study, as plain data that a run keeps.

    `findings` are those that the command has acted on. A ready-made table of the `level` owes nothing to the
    fixations.
    """
    config = study.config
    is_computed = study.fixations is not None and level not in study.ready_made
    facts = config.model_dump(include={"title", "citation", "simulated"}) | {"is_computed": is_computed}
    facts["exclude"] = [exclusion.model_dump() for exclusion in _applied_exclusions(study)]
    facts["missing"] = {
        name: list(values.missing) for name, values in config.labels.items() if values.missing
    }
    facts |= finding_facts(findings)
    if is_computed:
        assert study.fixations is not None
        facts["fixations"] = config.setup.fixations
        facts["counts"] = _fixation_counts(study, study.fixations)
        facts |= _correction_facts(study, study.fixations[TRIAL_KEYS].drop_duplicates())
    return facts


def finding_facts(findings: Collection[Finding]) -> dict[str, int]:
    """Count the trials that were used in spite of an error, and those that lost their pupil features."""
    fates = {"despite_errors": "used despite an error", "without_pupil": "gets no pupil features"}
    return {
        name: len({finding.who for finding in findings if fate in finding.message + finding.remedy})
        for name, fate in fates.items()
    }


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


def _applied_exclusions(study: Study) -> list[Exclusion]:
    """List each exclusion once. An entry that matches nothing has excluded nothing."""
    applied = list(study.excluded)
    for level in study.ready_made if len(applied) < len(study.config.exclude) else ():
        raw = open_ready_made(study, level)
        keys = raw.frame[[]].assign(**{key: raw.text(key) if key in raw else "" for key in TRIAL_KEYS})
        applied += [exclusion for exclusion in study.config.exclude if exclusion.matches(keys).any()]
    return list({entry.who: entry for entry in study.config.exclude if entry in applied}.values())


def _fixation_counts(study: Study, fixations: pd.DataFrame) -> dict[str, int]:
    """Count what the features leave out, by asking the code that picks their fixations."""
    used = fixations.head(0)
    # A study in which no fixation counts can still be checked.
    with listening(quiet=True), suppress(InputError):
        recording = full_recording(study, "trial")
        used = fixations_that_count(recording, "trial", recording.inputs())
    has_lines = "line" in fixations and fixations["line"].notna().any()
    off_code = int(fixations["line"].isna().sum()) if has_lines else 0
    return {
        "fixations": len(fixations),
        "off_code": off_code,
        "ignored": len(fixations) - len(used) - off_code if has_lines else 0,
        "empty_trials": len(trials_in(fixations)) - len(trials_in(used)) if has_lines else 0,
    }


def _correction_facts(study: Study, trials: pd.DataFrame) -> dict[str, Any]:
    config, drift = study.config, study.drift_correction
    facts: dict[str, Any] = {
        "offset": [
            offset.model_dump() for offset in config.offset if offset.y and offset.matches(trials).any()
        ],
        "offset_trials": int((offset_shifts(trials, config.offset) != 0).sum()),
    }
    if drift is None:
        return facts
    is_uncorrected = pd.Series(False, trials.index)
    for entry in config.uncorrected:
        is_uncorrected |= entry.matches(trials)
    facts["uncorrected"] = list(map("/".join, trials_in(trials[is_uncorrected])))
    drift = drift.merge(trials)
    if len(drift):
        kind = kind_of_correction(drift)
        sizes = drift_by_trial(drift)["drift_px"]
        moved = sizes[sizes > 0]
        facts |= {"corrects_drift": kind == "drift", "corrects_offsets": kind == "offset"}
        facts["moved"] = {
            "trials": len(moved),
            "of": len(trials),
            "pixels": moved.median() if len(moved) else 0,
        }
    return facts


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
