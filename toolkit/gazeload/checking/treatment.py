"""What was done to a study's data before any result: what was excluded, and what was corrected."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gazeload.features.given_tables import open_ready_made
from gazeload.pages.methods_text import Sentence
from gazeload.pages.references import Reference, cited
from gazeload.pages.wording import counted, listed
from gazeload.study.config import Exclusion
from gazeload.study.corrections import drift_by_trial, kind_of_correction
from gazeload.study.folder import Study
from gazeload_features.core.levels import TRIAL_KEYS

_MOST_NAMED, _MOST_REASONS = 2, 3
# The public studies, by the titles that `get_dataset` gives them.
_PUBLIC = {
    "Abbad-Andaloussi, Sorg and Weber, ICPC 2022": "abbad2022",
    "Alakmeh, Reich, Jäger and Fritz, FSE 2024": "alakmeh2024",
}


@dataclass(frozen=True)
class Treatment:
    """`listed` has each exclusion, where there are too many for the sentences."""

    simulated: bool
    sentences: list[str]
    listed: list[str]


def study_facts(study: Study, level: str | None = None) -> dict[str, Any]:
    """As plain data, which a run keeps. A ready-made table of the `level` owes nothing to the fixations."""
    config, is_computed = study.config, study.fixations is not None and level not in study.ready_made
    facts = config.model_dump(include={"title", "citation", "simulated"}) | {"is_computed": is_computed}
    facts["exclude"] = [one.model_dump() for one in _applied_exclusions(study)]
    if is_computed:
        assert study.fixations is not None
        trials = study.fixations[TRIAL_KEYS].drop_duplicates()
        facts["offset"] = [one.model_dump() for one in config.offset if one.matches(trials).any()]
        facts["fixations"] = config.setup.fixations
    if is_computed and study.drift_correction is not None and len(study.drift_correction):
        sizes, kind = (
            drift_by_trial(study.drift_correction)["drift_px"],
            kind_of_correction(study.drift_correction),
        )
        facts |= {"corrects_drift": kind == "drift", "corrects_offsets": kind == "offset"}
        moved = sizes[sizes > 0]
        facts["moved"] = {
            "trials": len(moved),
            "of": len(trials),
            "pixels": moved.median() if len(moved) else 0,
        }
    return facts


def treatment_of(facts: Mapping[str, Any], left_out: Sequence[object] = ()) -> Treatment:
    """A run of an earlier format lacks some of the `facts`, and a bare table has none."""
    entries = [Exclusion(**one) for one in facts.get("exclude", ())]
    sentences = [*_of_exclusions(entries), *_of_corrections(facts)]
    if left_out:
        sentences.insert(
            bool(entries), f"We left out {counted(len(left_out), 'trial')} for errors in the data."
        )
    each = list(map(_with_reason, entries)) if len(entries) > _MOST_NAMED else []
    return Treatment(bool(facts.get("simulated")), sentences, each)


def data_sentences(facts: Mapping[str, Any], left_out: Sequence[object]) -> Iterator[Sentence]:
    """For a methods text: whose data these are, how fixations were found, and what was done to them."""
    title, own = facts.get("title", ""), facts.get("citation")
    sources = (
        [Reference.of_the_user(own)]
        if own
        else cited(*(key for name, key in _PUBLIC.items() if name in title))
    )
    if title or sources:
        yield f"The data set was '{title}'." if title else "The data have been published.", sources
    if how := facts.get("fixations"):
        yield f"Fixations were {how}.", cited(*["salvucci2000"] * bool(re.search("I-[VD]T", how)))
    elif facts.get("is_computed"):
        yield "Fixations were used as the study's table has them."
    yield from treatment_of(facts, left_out).sentences


def _applied_exclusions(study: Study) -> list[Exclusion]:
    """An entry that matches nothing has excluded nothing."""
    applied = list(study.excluded)
    for level in study.ready_made if len(applied) < len(study.config.exclude) else ():
        raw = open_ready_made(study, level)
        keys = raw.frame[[]].assign(**{key: raw.text(key) if key in raw else "" for key in TRIAL_KEYS})
        applied += [one for one in study.config.exclude if one.matches(keys).any()]
    return [one for one in dict.fromkeys(study.config.exclude) if one in applied]


def _with_reason(entry: Exclusion) -> str:
    return entry.who + f" ({entry.reason})" * bool(entry.reason)


def _of_exclusions(entries: list[Exclusion]) -> Iterator[str]:
    if len(entries) > _MOST_NAMED:
        kinds = Counter("trial" if len(one.ids) > 1 else next(iter(one.ids)) for one in entries)
        # `check` writes reasons such as "52% data loss".
        reasons = Counter(re.sub(r"^\d+% ", "", one.reason) or "none given" for one in entries)
        parts = [f"{reason} ({count})" for reason, count in reasons.most_common(_MOST_REASONS)]
        others = reasons.total() - sum(count for _, count in reasons.most_common(_MOST_REASONS))
        yield (
            f"We excluded {listed(counted(count, kind) for kind, count in kinds.items())}; the reasons were "
            f"{listed(parts + [f'others ({others})'] * bool(others))}."
        )
    elif entries:
        yield f"We excluded {listed(map(_with_reason, entries))}."


def _of_corrections(facts: Mapping[str, Any]) -> Iterator[str]:
    if facts.get("corrects_drift") or facts.get("corrects_offsets"):
        what = "Vertical drift" if facts["corrects_drift"] else "Each trial's vertical offset"
        yield (
            f"{what} was estimated from the gaze and the layout of the text, without the labels, and "
            "corrected."
        )
    if moved := facts.get("moved"):
        size = f", by a median of {moved['pixels']:.0f} pixels" * bool(moved["trials"])
        yield f"That moved the fixations of {moved['trials']:,} of {counted(moved['of'], 'trial')}{size}."
    if offsets := len(facts.get("offset", ())):
        yield f"Fixations were moved by {counted(offsets, 'vertical offset')} that we set."
