"""What a model remembers of its training study, so that new fixations get the same features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import pandas as pd

from gazeload.study.code import joined, with_derived_code
from gazeload.study.corrections import (
    Correction,
    correctable,
    drift_summary,
    estimated_correction,
    kind_of_correction,
)
from gazeload.study.file_matching import code_structure, executed_lines, ignored_lines
from gazeload.study.folder import Study, recording_of
from gazeload.study.placing import placed, with_places
from gazeload.study.schema import read_typed
from gazeload.study.sources import compared_with, known_sources, to_remember
from gazeload.tables.given_tables import differing
from gazeload_base.errors import InputError
from gazeload_base.findings import Finding, Severity, handle_findings, notice, warn
from gazeload_base.wording import some, trials_in
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.core.recording import Recording
from gazeload_features.core.settings import FeatureSettings
from gazeload_features.screen.boxes import Size
from gazeload_features.screen.trial_layout import misfit


@dataclass(frozen=True)
class Measuring:
    """`settings` is None where they are unknown. `chosen` are those that were set or tuned for the model."""

    settings: FeatureSettings | None = None
    chosen: Sequence[str] = ()

    def to_json(self) -> dict[str, Any]:
        return {"settings": self.settings and self.settings.model_dump(), "chosen": list(self.chosen)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Measuring":
        settings = stored["settings"] and FeatureSettings.model_validate(stored["settings"])
        return cls(settings, stored["chosen"])

    def errors(self, table: pd.DataFrame, made_with: FeatureSettings | None) -> list[Finding]:
        """A table of unknown origin will hardly have settings that were chosen for this model alone."""
        if self.settings is None:
            return []
        needed = self.chosen if made_with is None else differing(self.settings, made_with)
        has_samples = any(name.startswith(("pupil__size", "pupil__peak")) for name in table)
        of_pupil = "pupil.window" if self.settings.pupil.cleaned else "pupil."
        matters = [
            not one.startswith("pupil.") or (has_samples and one.startswith(of_pupil)) for one in needed
        ]
        if not (needed := list(compress(needed, matters))):
            return []
        doubt = "does not say that it was" if made_with is None else "was not"
        message = (
            f"The table {doubt} made with the model's settings: {', '.join(needed)}. Give the study itself, "
            "or make the table with those."
        )
        return [Finding("error", "settings", message, "", *trial) for trial in trials_in(table)]


_SAME_SCREEN = 0.9


def correction_of(study: Study) -> Correction | None:
    if study.drift_correction is not None:
        return kind_of_correction(study.drift_correction)
    return "offset" if study.config.offset else None


def corrected_as(correction: Correction, study: Study, remembered: pd.DataFrame | None) -> Study:
    """Correct each trial by itself. A study that has this correction, or a fuller one, stays as it is."""
    if study.fixations is None or correction_of(study) in (correction, "drift"):
        return study
    trained = f"The model was trained on gaze that was corrected for {correction}"
    boxes = remembered if study.boxes is None else study.boxes
    trials = [trial for _, trial in correctable(study.fixations, boxes).groupby(TRIAL_KEYS)]
    if study.boxes is None and remembered is not None:
        trials = [trial for trial in trials if _is_on_screen(trial, remembered)]
    if not trials:
        lack = "That needs x, y and the code's boxes, so these lines are used as they are."
        warn("uncorrected", f"{trained}. {lack}")
        return study
    # Estimated together, a trial's lines and scores would depend on which other trials came with it.
    drift = pd.concat([estimated_correction(correction, trial, boxes) for trial in trials], ignore_index=True)
    notice(f"{trained}, so this is too. {drift_summary(drift)}")
    return replace(study, fixations=placed(study.fixations, boxes, (), drift))


def _is_on_screen(trial: pd.DataFrame, boxes: pd.DataFrame) -> bool:
    """Tell whether these boxes give the lines that the trial's fixations have."""
    if "line" not in trial:
        return True
    lines = with_places(trial, boxes, pd.Series(True, trial.index))["line"]
    return bool((lines.fillna(0) == trial["line"].fillna(0)).mean() >= _SAME_SCREEN)


_TABLES = ("fragments", "ignored", "boxes", "executed")


@dataclass(frozen=True, eq=False)
class Extraction:
    """The feature settings, the training tasks' fragments and ignored lines, and the user's column names.

    `sources` has its training code, `executed` the order in which that runs, and `boxes` where it was on the
    screen. A model that never `derives` was trained on the given fragments and ignored lines alone.
    `correction` is "drift" or "offset" if the training study's gaze was corrected in that way.
    """

    settings: FeatureSettings
    fragments: pd.DataFrame | None = None
    ignored: pd.DataFrame | None = None
    aliases: dict[str, str] = field(default_factory=dict)
    sources: list[list[str]] = field(default_factory=list)
    derives: bool = True
    boxes: pd.DataFrame | None = None
    correction: Correction | None = None
    screen: Size | None = None
    executed: pd.DataFrame | None = None

    @classmethod
    def of(cls, study: Study, settings: FeatureSettings) -> "Extraction":
        sources = to_remember(known_sources(study))
        aliases, ignored = dict(study.config.columns), ignored_lines(study.tasks)
        return cls(
            settings,
            study.fragments,
            ignored,
            aliases,
            sources,
            boxes=study.boxes,
            correction=correction_of(study),
            screen=study.config.setup.screen,
            executed=executed_lines(study.tasks),
        )

    def to_json(self) -> dict[str, Any]:
        tables = {name: getattr(self, name) for name in _TABLES}
        return {
            "settings": self.settings.model_dump(),
            "aliases": self.aliases,
            "sources": self.sources,
            "derives": self.derives,
            "correction": self.correction,
            "screen": self.screen,
            **{name: None if table is None else table.to_dict("list") for name, table in tables.items()},
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Extraction":
        fragments, ignored = (stored[name] and _table(stored[name]) for name in ("fragments", "ignored"))
        boxes = read_typed("boxes", pd.DataFrame(stored["boxes"]), {}) if stored["boxes"] else None
        settings = FeatureSettings.model_validate(stored["settings"])
        return cls(
            settings,
            fragments,
            ignored,
            stored["aliases"],
            stored["sources"],
            stored["derives"],
            boxes,
            stored["correction"],
            stored["screen"] and tuple(stored["screen"]),
            stored["executed"] and _table(stored["executed"]),
        )

    def for_study(self, study: Study) -> tuple["Extraction", set[str]]:
        """What of this holds for a new study, and its tasks with a training task's name but other code."""
        if study.fixations is None:
            return self, set()
        given, other = compared_with(study, self.sources)
        tasks, with_code = set(study.fixations["task"].unique()), {task for task, *_ in self.sources}
        if recalled := sorted(tasks & with_code - given):
            notice(f"No code is given for {some(recalled)}, so the training study's remembered code is used.")
        if other:
            notice(
                f"The code of {some(sorted(other))} is not that of the training study, so it counts as new."
            )
        own = set() if study.fragments is None else set(study.fragments["task"])
        if self.fragments is not None and (
            recalled := sorted(tasks & set(self.fragments["task"]) - with_code - own)
        ):
            # Without the training code, nothing can tell whether the given code is the same.
            severity: Severity = "warning" if given & set(recalled) else "note"
            message = (
                f"No fragments are given for {some(recalled)}, so the training study's remembered ones are "
                "used."
            )
            remedy = "If the code is other code, give its fragments, or give the task another name."
            handle_findings([Finding(severity, "remembered", message, remedy)])
        tables = {name: getattr(self, name) for name in _TABLES}
        kept = {
            name: _other_tasks(table, pd.DataFrame({"task": list(other)})) for name, table in tables.items()
        }
        return replace(self, **kept) if other else self, other  # type: ignore[arg-type]

    def placed(self, study: Study) -> tuple[Study, list[Finding]]:
        """Fixations that have only pixels are placed on the training study's screens, if they fit those."""
        errors = []
        if self.boxes is not None and study.fixations is not None and "line" not in study.fixations:
            fixations = placed(study.fixations, self.boxes, ())
            study = replace(study, fixations=fixations, boxes=self.boxes)
            if {"x", "y"} <= set(fixations):
                notice("The fixations have no lines, so they are placed on the training study's screens.")
                errors = list(self._other_screens(study, fixations, self.boxes))
        return corrected_as(self.correction, study, self.boxes) if self.correction else study, errors

    def _other_screens(self, study: Study, fixations: pd.DataFrame, boxes: pd.DataFrame) -> Iterator[Finding]:
        screen = study.config.setup.screen
        is_other = screen and self.screen and screen != self.screen
        for _, own in fixations.groupby("participant"):
            if how := "Its screen is not the training study's." if is_other else misfit(own, boxes):
                message = f"{how} Give the fixations their lines, or give the boxes of their own screen."
                yield from (Finding("error", "screen", message, "", *trial) for trial in trials_in(own))

    def settings_for(self, study: Study, cleaned: bool | None) -> FeatureSettings:
        """The feature settings for a new study.

        Whether samples are cleaned is a fact about the data, so a caller or a study that states it is
        believed.
        """
        if cleaned is None and "cleaned" in study.config.pupil.model_fields_set:
            cleaned = study.config.pupil.cleaned
        if cleaned is not None:
            pupil = self.settings.pupil.model_copy(update={"cleaned": cleaned})
            return self.settings.model_copy(update={"pupil": pupil})
        if self.settings.pupil.cleaned and study.samples is not None and "pupil" in study.samples:
            # A tracker writes 0 where it lost the pupil, and a signal less its baseline also goes below 0.
            is_raw = ((sizes := study.samples["pupil"]) == 0).any() and sizes.min() == 0
            message = "The model was trained on cleaned samples, and these do not say whether they are."
            remedy = (
                "They hold sizes of 0, as raw ones do. " if is_raw else "They are taken as cleaned. "
            ) + "Say which they are with `pupil_cleaned`, or with `cleaned` under [pupil] in study.toml."
            handle_findings([Finding("error" if is_raw else "warning", "cleaned", message, remedy)])
        return self.settings

    def recording(self, study: Study, level: str) -> Recording:
        """The study's own description of a task comes first; other tasks get the training study's."""
        recording = recording_of(study, level)
        described = study.tasks if study.tasks is not None and "ignore_lines" in study.tasks else None
        stored = code_structure(
            recording.fixations,
            fragments=_other_tasks(self.fragments, study.fragments),
            ignored_lines=_other_tasks(self.ignored, described),
            executed=_other_tasks(self.executed, recording.code.executed),
        )
        code = replace(
            recording.code,
            fragments=joined(recording.code.fragments, stored.fragments),
            ignored_lines=joined(recording.code.ignored_lines, stored.ignored_lines),
            executed=joined(recording.code.executed, stored.executed),
        )
        recording = replace(recording, code=code)
        if self.derives:
            recording = with_derived_code(recording, known_sources(study, self.sources))
        if level == "fragment" and study.fragments is None:
            known = () if recording.code.fragments is None else recording.code.fragments["task"]
            tasks = recording.fixations["task"]
            on_code = tasks[recording.fixations["line"].notna()] if "line" in recording.fixations else tasks
            if unknown := sorted(set(on_code.unique()) - set(known)):
                raise InputError(
                    f"The model scores fragments, but knows none for the task {some(unknown)}. "
                    "Give them in a `fragments` table (task, fragment, first_line, last_line), or "
                    "give the code."
                )
        return recording


def _table(columns: dict[str, list[Any]]) -> pd.DataFrame:
    return pd.DataFrame(columns).astype({name: "int64" if "line" in name else "str" for name in columns})


def _other_tasks(stored: pd.DataFrame | None, own: pd.DataFrame | None) -> pd.DataFrame | None:
    kept = stored if stored is None or own is None else stored[~stored["task"].isin(own["task"])]
    return kept if kept is not None and len(kept) else None
