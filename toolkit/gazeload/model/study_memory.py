"""What a model remembers of its training study, so that new data get the same features."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from gazeload.study.code import concat_present, with_derived_code
from gazeload.study.corrections import (
    Correction,
    correctable_fixations,
    drift_summary,
    estimated_correction,
    kind_of_correction,
)
from gazeload.study.file_matching import code_structure, executed_lines, ignored_lines
from gazeload.study.folder import Study, recording_of
from gazeload.study.placing import place_fixations, with_places
from gazeload.study.schema import read_typed
from gazeload.study.sources import compare_with_remembered, known_sources, to_remember
from gazeload.tables.given_tables import differing_settings
from gazeload_base.errors import InputError
from gazeload_base.findings import Finding, Severity, handle_findings, notice, warn
from gazeload_base.wording import some, trials_in
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.core.recording import Recording
from gazeload_features.core.settings import FeatureSettings
from gazeload_features.screen.boxes import Size
from gazeload_features.screen.trial_layout import misfit

# A trial was on a remembered screen if that screen's boxes give this share of its fixations their own lines.
_SAME_SCREEN_SHARE = 0.9


@dataclass(frozen=True, eq=False)
class StudyMemory:
    """How a model's training study was measured, and what that study knew of its tasks.

    Attributes:
        settings: The feature settings.
        fragments: The fragments of the training tasks.
        ignored: Their ignored lines.
        aliases: The user's names for our columns.
        sources: The training code. Each entry begins with its task.
        derives: Whether fragments and ignored lines are also derived from the code. Models of format 1 may
            have been trained on the given ones alone.
        boxes: Where the training code was on the screen.
        correction: "drift" or "offset" if the training gaze was corrected in that way.
        screen: The size of the training screen.
        executed: The order in which the training code runs.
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
    def of(cls, study: Study, settings: FeatureSettings) -> "StudyMemory":
        """Remember a training study that was measured with these settings."""
        return cls(
            settings=settings,
            sources=to_remember(known_sources(study)),
            fragments=study.fragments,
            ignored=ignored_lines(study.tasks),
            aliases=dict(study.config.columns),
            boxes=study.boxes,
            correction=_correction_of(study),
            screen=study.config.setup.screen,
            executed=executed_lines(study.tasks),
        )

    def to_json(self) -> dict[str, Any]:
        """Give the form in which a model's manifest keeps this."""
        return {
            "settings": self.settings.model_dump(),
            "aliases": self.aliases,
            "sources": self.sources,
            "derives": self.derives,
            "correction": self.correction,
            "screen": self.screen,
            "fragments": _table_to_json(self.fragments),
            "ignored": _table_to_json(self.ignored),
            "boxes": _table_to_json(self.boxes),
            "executed": _table_to_json(self.executed),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "StudyMemory":
        """Read what `to_json` gave."""
        boxes = None
        if stored["boxes"]:
            boxes = read_typed("boxes", pd.DataFrame(stored["boxes"]), {})
        return cls(
            settings=FeatureSettings.model_validate(stored["settings"]),
            fragments=_line_table_from_json(stored["fragments"]),
            ignored=_line_table_from_json(stored["ignored"]),
            aliases=stored["aliases"],
            sources=stored["sources"],
            derives=stored["derives"],
            boxes=boxes,
            correction=stored["correction"],
            screen=stored["screen"] and tuple(stored["screen"]),
            executed=_line_table_from_json(stored["executed"]),
        )

    def for_study(self, study: Study) -> tuple["StudyMemory", set[str]]:
        """Forget the tasks that have other code in a new study, and tell the user what is still recalled.

        Returns:
            The memory that holds for this study, and the tasks with a training task's name but other code.
        """
        if study.fixations is None:
            return self, set()
        tasks_with_code, changed_tasks = compare_with_remembered(study, self.sources)
        tasks = set(study.fixations["task"].unique())
        tasks_with_remembered_code = {task for task, *_ in self.sources}

        recalled = sorted((tasks & tasks_with_remembered_code) - tasks_with_code)
        if recalled:
            notice(f"No code is given for {some(recalled)}, so the training study's remembered code is used.")
        if changed_tasks:
            names = some(sorted(changed_tasks))
            notice(f"The code of {names} is not that of the training study, so it counts as new.")
        self._tell_of_recalled_fragments(study, tasks - tasks_with_remembered_code, tasks_with_code)

        if not changed_tasks:
            return self, changed_tasks
        memory = replace(
            self,
            fragments=_without_tasks(self.fragments, changed_tasks),
            ignored=_without_tasks(self.ignored, changed_tasks),
            boxes=_without_tasks(self.boxes, changed_tasks),
            executed=_without_tasks(self.executed, changed_tasks),
        )
        return memory, changed_tasks

    def place_gaze(self, study: Study) -> tuple[Study, list[Finding]]:
        """Place fixations that have no lines on the training screens, and correct the gaze as in training.

        Returns:
            The study, and an error for each trial that does not fit those screens.
        """
        errors = []
        if self.boxes is not None and study.fixations is not None and "line" not in study.fixations:
            fixations = place_fixations(study.fixations, self.boxes, ())
            study = replace(study, fixations=fixations, boxes=self.boxes)
            if "x" in fixations and "y" in fixations:
                notice("The fixations have no lines, so they are placed on the training study's screens.")
                errors = self._screen_errors(fixations, study.config.setup.screen, self.boxes)
        if self.correction:
            study = _correct_gaze(study, self.correction, self.boxes)
        return study, errors

    def settings_for(self, study: Study, pupil_cleaned: bool | None) -> FeatureSettings:
        """Choose the feature settings for a new study: those of training, but for `pupil.cleaned`.

        Whether samples are cleaned is a fact about the data, so a caller or a study that states it is
        believed.
        """
        if pupil_cleaned is None and "cleaned" in study.config.pupil.model_fields_set:
            pupil_cleaned = study.config.pupil.cleaned
        if pupil_cleaned is not None:
            pupil = self.settings.pupil.model_copy(update={"cleaned": pupil_cleaned})
            return self.settings.model_copy(update={"pupil": pupil})
        if self.settings.pupil.cleaned and study.samples is not None and "pupil" in study.samples:
            handle_findings([_unstated_cleaning(study.samples["pupil"])])
        return self.settings

    def recording(self, study: Study, level: str) -> Recording:
        """Make the recording of a new study. What it does not say of a task comes from the training study."""
        recording = recording_of(study, level)
        code = recording.code
        tasks_with_ignored_lines = None
        if study.tasks is not None and "ignore_lines" in study.tasks:
            tasks_with_ignored_lines = study.tasks
        remembered = code_structure(
            recording.fixations,
            fragments=_without_tasks(self.fragments, _tasks_in(study.fragments)),
            ignored_lines=_without_tasks(self.ignored, _tasks_in(tasks_with_ignored_lines)),
            executed=_without_tasks(self.executed, _tasks_in(code.executed)),
        )
        code = replace(
            code,
            fragments=concat_present(code.fragments, remembered.fragments),
            ignored_lines=concat_present(code.ignored_lines, remembered.ignored_lines),
            executed=concat_present(code.executed, remembered.executed),
        )
        recording = replace(recording, code=code)
        if self.derives:
            recording = with_derived_code(recording, known_sources(study, self.sources))
        if level == "fragment" and study.fragments is None:
            _require_fragments(recording)
        return recording

    def _tell_of_recalled_fragments(self, study: Study, tasks: set[str], tasks_with_code: set[str]) -> None:
        """Say which of these tasks, whose training code is not remembered, get the remembered fragments."""
        recalled = (tasks & _tasks_in(self.fragments)) - _tasks_in(study.fragments)
        if not recalled:
            return
        # Without the training code, nothing can tell whether the given code is the same.
        severity: Severity = "warning" if recalled & tasks_with_code else "note"
        names = some(sorted(recalled))
        message = f"No fragments are given for {names}, so the training study's remembered ones are used."
        remedy = "If the code is other code, give its fragments, or give the task another name."
        handle_findings([Finding(severity, "remembered", message, remedy)])

    def _screen_errors(
        self, fixations: pd.DataFrame, screen: Size | None, boxes: pd.DataFrame
    ) -> list[Finding]:
        """Make an error for each trial of a participant who had another screen than the training study."""
        has_other_size = screen and self.screen and screen != self.screen
        errors = []
        for _, participant_fixations in fixations.groupby("participant"):
            if has_other_size:
                cause: str | None = "Its screen is not the training study's."
            else:
                cause = misfit(participant_fixations, boxes)
            if not cause:
                continue
            message = f"{cause} Give the fixations their lines, or give the boxes of their own screen."
            for trial in trials_in(participant_fixations):
                errors.append(Finding("error", "screen", message, "", *trial))
        return errors


@dataclass(frozen=True)
class ExpectedSettings:
    """The feature settings with which a model's training table was made.

    `settings` is None where they are unknown. `chosen` lists those that were set or tuned for this model,
    each as "name=value".
    """

    settings: FeatureSettings | None = None
    chosen: Sequence[str] = ()

    def to_json(self) -> dict[str, Any]:
        return {"settings": self.settings and self.settings.model_dump(), "chosen": list(self.chosen)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "ExpectedSettings":
        settings = stored["settings"] and FeatureSettings.model_validate(stored["settings"])
        return cls(settings, stored["chosen"])

    def errors(self, table: pd.DataFrame, made_with: FeatureSettings | None) -> list[Finding]:
        """Make an error for each trial of a feature table that was `made_with` other settings."""
        if self.settings is None:
            return []
        if made_with is None:
            # A table of unknown origin will hardly have settings that were chosen for this model alone.
            unmet = self.chosen
            claim = "does not say that it was"
        else:
            unmet = differing_settings(self.settings, made_with)
            claim = "was not"

        unmet = [setting for setting in unmet if _affects(setting, table, self.settings.pupil.cleaned)]
        if not unmet:
            return []
        message = (
            f"The table {claim} made with the model's settings: {', '.join(unmet)}. Give the study itself, "
            "or make the table with those."
        )
        return [Finding("error", "settings", message, "", *trial) for trial in trials_in(table)]


def _affects(setting: str, table: pd.DataFrame, is_pupil_cleaned: bool) -> bool:
    """Tell whether a setting can have changed the table's features. Those of the pupil often can't."""
    if not setting.startswith("pupil."):
        return True
    if is_pupil_cleaned and not setting.startswith("pupil.window"):
        return False
    return any(column.startswith(("pupil__size", "pupil__peak")) for column in table)


def _correction_of(study: Study) -> Correction | None:
    if study.drift_correction is not None:
        return kind_of_correction(study.drift_correction)
    if study.config.offset:
        return "offset"
    return None


def _correct_gaze(study: Study, correction: Correction, remembered_boxes: pd.DataFrame | None) -> Study:
    """Correct each trial by itself. A study that has this correction, or a fuller one, stays as it is."""
    if study.fixations is None or _correction_of(study) in (correction, "drift"):
        return study
    boxes = remembered_boxes if study.boxes is None else study.boxes
    trials = [trial for _, trial in correctable_fixations(study.fixations, boxes).groupby(TRIAL_KEYS)]
    if study.boxes is None and remembered_boxes is not None:
        trials = [trial for trial in trials if _is_on_screen(trial, remembered_boxes)]

    lead = f"The model was trained on gaze that was corrected for {correction}"
    if not trials:
        message = f"{lead}. That needs x, y and the code's boxes, so these lines are used as they are."
        warn("uncorrected", message)
        return study
    drift = estimated_correction(correction, pd.concat(trials), boxes)
    notice(f"{lead}, so this is too. {drift_summary(drift)}")
    return replace(study, fixations=place_fixations(study.fixations, boxes, (), drift))


def _is_on_screen(trial: pd.DataFrame, boxes: pd.DataFrame) -> bool:
    """Tell whether these boxes give the lines that the trial's fixations have."""
    if "line" not in trial:
        return True
    every_fixation = pd.Series(True, index=trial.index)
    lines = with_places(trial, boxes, every_fixation)["line"]
    agrees = lines.fillna(0) == trial["line"].fillna(0)
    return bool(agrees.mean() >= _SAME_SCREEN_SHARE)


def _unstated_cleaning(pupil_sizes: pd.Series) -> Finding:
    """Make the finding for samples that don't say whether they are cleaned: an error if they look raw."""
    message = "The model was trained on cleaned samples, and these do not say whether they are."
    remedy = "Say which they are with `pupil_cleaned`, or with `cleaned` under [pupil] in study.toml."
    # A tracker writes 0 where it lost the pupil. A signal less its baseline also goes below 0.
    looks_raw = (pupil_sizes == 0).any() and pupil_sizes.min() == 0
    if looks_raw:
        return Finding("error", "cleaned", message, f"They hold sizes of 0, as raw ones do. {remedy}")
    return Finding("warning", "cleaned", message, f"They are taken as cleaned. {remedy}")


def _require_fragments(recording: Recording) -> None:
    """Refuse a recording in which the code of some task was read, but has no fragments."""
    fixations = recording.fixations
    read_tasks = fixations["task"]
    if "line" in fixations:
        read_tasks = read_tasks[fixations["line"].notna()]
    unknown = sorted(set(read_tasks.unique()) - _tasks_in(recording.code.fragments))
    if unknown:
        raise InputError(
            f"The model scores fragments, but knows none for the task {some(unknown)}. "
            "Give them in a `fragments` table (task, fragment, first_line, last_line), or give the code."
        )


def _tasks_in(table: pd.DataFrame | None) -> set[str]:
    if table is None:
        return set()
    return set(table["task"])


def _without_tasks(table: pd.DataFrame | None, tasks: Collection[str]) -> pd.DataFrame | None:
    """Drop the rows of these tasks. Return None if no row is left."""
    if table is not None and tasks:
        table = table[~table["task"].isin(tasks)]
    if table is None or len(table) == 0:
        return None
    return table


def _table_to_json(table: pd.DataFrame | None) -> dict[str, list[Any]] | None:
    if table is None:
        return None
    return table.to_dict("list")


def _line_table_from_json(columns: dict[str, list[Any]] | None) -> pd.DataFrame | None:
    """Read a table whose columns are line numbers or text."""
    if not columns:
        return None
    types = {name: "int64" if "line" in name else "str" for name in columns}
    return pd.DataFrame(columns).astype(types)
