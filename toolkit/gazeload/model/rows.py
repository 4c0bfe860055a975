"""Reading whatever a user brings as the rows that a model scores."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import pandas as pd

from gazeload.io.raw_table import RawTable
from gazeload.io.table_reading import PathArg, read_table
from gazeload.model.study_memory import ExpectedSettings, StudyMemory
from gazeload.study.code import code_lines
from gazeload.study.folder import DataArg, Study, as_study, build_study, is_table, recording_of
from gazeload.study.quality_gate import gate_findings
from gazeload.study.schema import SCHEMAS, typed_table
from gazeload.study.sources import known_sources
from gazeload.tables.features import refresh_ready_made, settings_of
from gazeload.tables.given_tables import (
    KEY_COLUMNS,
    in_key_order,
    open_ready_made,
    ready_made_rows,
    settings_behind,
    typed_keys,
    with_one_task,
)
from gazeload.tables.inputs import Inputs
from gazeload.tables.plain_tables import keys_to_score
from gazeload.tables.series import sequences_for, with_series
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import Finding, handle_findings
from gazeload_base.wording import some, some_trials
from gazeload_features.core.extraction import extract
from gazeload_features.core.fixation_sequences import FixationSequence
from gazeload_features.core.levels import PARTICIPANT, ROW, TRIAL_KEYS, level_of, measured_level
from gazeload_features.core.recording import Recording
from gazeload_features.core.registry import measure_key
from gazeload_features.core.settings import FeatureSettings

# A participant and a task, either of which may be left open.
TrialChoice = tuple[str | None, str | None]


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows to score, and what was learned while reading them.

    Attributes:
        table: The keys and the features. Without a study, the rows are in the user's order, and the index
            has their numbers from 1.
        study: The study behind the table, if there is one.
        sequences: Each row's fixation sequence, for a model that reads series.
        findings: The findings that are yet to be handled.
        tasks_with_other_code: The tasks that have a training task's name, but not its code.
        read_lines: A function that returns the code, line by line.
        is_ready_made: Whether the features were read from a table, and not computed here.
    """

    table: pd.DataFrame
    study: Study | None = None
    sequences: Sequence[FixationSequence] = ()
    findings: Sequence[Finding] = ()
    tasks_with_other_code: Collection[str] = ()
    read_lines: Callable[[], pd.DataFrame] = code_lines
    is_ready_made: bool = False


@dataclass(frozen=True)
class RowReader:
    """A reader of new data, which treats them as a model's training data were treated.

    `study_memory` is None for a model that was trained on a bare feature table.
    """

    inputs: Inputs
    study_memory: StudyMemory | None
    expected_settings: ExpectedSettings

    def read(
        self, data: DataArg, pupil_cleaned: bool | None = None, only_trial: TrialChoice | None = None
    ) -> Rows:
        """Read a study, a table of fixations or a feature table.

        For a model of participants, the rows are still those of the trials.
        """
        if self.inputs.level == ROW:
            return Rows(self._read_plain_table(data), is_ready_made=True)
        if not is_table(data):
            return self._rows_of_study(as_study(data), pupil_cleaned, only_trial)

        raw = self._open_table(data)
        if self._holds_fixations(raw):
            return self._rows_of_study(self._study_of_fixations(raw), pupil_cleaned, only_trial)
        table = self._typed_features(raw)
        errors = self.expected_settings.errors(table, settings_behind(data))
        return Rows(table, findings=errors, is_ready_made=True)

    @property
    def _level(self) -> str:
        return measured_level(self.inputs.level)

    def _read_plain_table(self, data: DataArg) -> pd.DataFrame:
        """Read a table that has no participants or tasks."""
        if not is_table(data):
            raise InputError(
                f"The model scores a table with the columns {some(self.inputs.groups)}. Give one."
            )
        raw = read_table(data, list(self.inputs.groups))
        return keys_to_score(raw).join(self.inputs.read(raw))

    def _open_table(self, data: PathArg | pd.DataFrame) -> RawTable:
        """Open a table of fixations or of features, whose columns may be named as in the training data."""
        inputs = self.inputs
        aliases = {}
        if self.study_memory:
            aliases.update(self.study_memory.aliases)
        for our_name, users_name in inputs.aliases.items():
            if our_name != users_name:
                aliases[our_name] = users_name
        feature_columns = [*KEY_COLUMNS, *inputs.extra_keys, *inputs.groups, *inputs.derived]
        return read_table(data, [*SCHEMAS["fixations"].columns, *feature_columns], aliases)

    def _holds_fixations(self, raw: RawTable) -> bool:
        """Tell a table of fixations from one of features. A model of series takes only fixations."""
        if self.inputs.series:
            return True
        fixation_columns = SCHEMAS["fixations"].columns
        has_features = any(column in raw for column in self.inputs.groups if column not in fixation_columns)
        has_times = "onset_ms" in raw or "duration_ms" in raw
        return has_times and not has_features

    def _study_of_fixations(self, raw: RawTable) -> Study:
        if self.study_memory is None:
            raise InputError(
                f"{raw.name} holds fixations, but the model was trained on a feature table and does not know "
                f"how that was made. Give a table with its columns: {some(self.inputs.groups)}."
            )
        return build_study(raw.name, {"fixations": typed_table("fixations", raw)})

    def _typed_features(self, raw: RawTable) -> pd.DataFrame:
        """Read the keys and the features of a table, which must be at the model's level."""
        needs_gaze = self.study_memory is not None and any("__" in column for column in self.inputs.groups)
        has_only_other_columns = len(raw.frame.columns) > 0 and not any("__" in name for name in raw.frame)
        if needs_gaze and has_only_other_columns:
            example = argument("Reading.columns", {"time_ms": "Time", "x": "GazeX", "y": "GazeY"})
            raise InputError(
                f"{raw.name} has neither features nor fixations. It has: {some(raw.frame.columns, 12)}. "
                "If it is a tracker's export, give `predict` the options that you gave `import`, such as "
                f"{example}."
            )
        if self.inputs.level == PARTICIPANT:
            raw = with_one_task(raw)
        features = self.inputs.read(raw)
        keys = typed_keys(raw, self.inputs.extra_keys)
        table_level = level_of(keys.columns)
        if table_level != self._level:
            raise InputError(
                f"By its key, {raw.name} is at the {table_level} level, but the model scores "
                f"{self.inputs.level}s. Give a table at that level."
            )
        return keys.join(features)

    def _rows_of_study(
        self, study: Study, pupil_cleaned: bool | None, only_trial: TrialChoice | None
    ) -> Rows:
        """Compute the model's features from a study's gaze, or take them from its ready-made table."""
        handle_findings(study.findings)
        memory = self.study_memory
        if memory is None:
            # Where the model knows no settings, it takes the study's, as `features` would.
            memory = StudyMemory(self.expected_settings.settings or study.config.feature_settings())
        memory, tasks_with_other_code = memory.for_study(study)
        study, screen_errors = memory.place_gaze(study)
        if only_trial:
            study = _keep_only_trial(study, *only_trial)
        # A study with a ready-made table may have no gaze, so its recording is made only on demand.
        get_recording = cache(partial(memory.recording, study, self._level))

        def read_lines() -> pd.DataFrame:
            if study.fixations is None:
                return code_lines()
            return code_lines(get_recording(), known_sources(study, memory.sources))

        is_ready_made = self._level in study.ready_made
        if is_ready_made:
            table = self._read_ready_made(study)
            errors = self.expected_settings.errors(table, settings_of(study, self._level))
        else:
            table = self._extract_features(get_recording(), memory.settings_for(study, pupil_cleaned))
            errors = screen_errors
        rows = Rows(
            table,
            study,
            findings=[*errors, *gate_findings(study)],
            tasks_with_other_code=tasks_with_other_code,
            read_lines=read_lines,
            is_ready_made=is_ready_made,
        )
        if not self.inputs.series:
            return rows

        recording = get_recording()
        if only_trial:
            # A ready-made table still has the rows of all trials.
            table = table.merge(recording.fixations[TRIAL_KEYS].head(1))
        sequences = sequences_for(table, study, recording, memory.sources)
        return replace(rows, table=with_series(table, sequences, self.inputs), sequences=sequences)

    def _read_ready_made(self, study: Study) -> pd.DataFrame:
        """Read the feature table that a study keeps at the model's level."""
        table = self._typed_features(open_ready_made(study, self._level))
        keys = list(dict.fromkeys([*TRIAL_KEYS, *self.inputs.keys(table)]))
        table = ready_made_rows(in_key_order(table, keys), study)
        return refresh_ready_made(study, self._level, table)

    def _extract_features(self, recording: Recording, settings: FeatureSettings) -> pd.DataFrame:
        required = {measure_key(column) or column for column in self.inputs.groups}
        table = extract(recording, self._level, settings, required)
        absent = [column for column in self.inputs.groups if column not in table]
        if absent:
            raise InputError(f"The model needs {some(absent)}, which no measure gives. Give a feature table.")
        return table


def _keep_only_trial(study: Study, participant: str | None, task: str | None) -> Study:
    """Drop the fixations of all other trials. Exactly one trial must match."""
    fixations = recording_of(study, "trial").fixations
    matching = fixations
    if participant is not None:
        matching = matching[matching["participant"] == str(participant)]
    if task is not None:
        matching = matching[matching["task"] == str(task)]

    trial_count = len(matching[TRIAL_KEYS].drop_duplicates())
    if trial_count != 1:
        choices = matching if trial_count else fixations
        raise InputError(
            f"{trial_count} trials of {study.name} match, and one is explained at a time. Choose it with "
            f"{argument('participant')} and {argument('task')} from: {some_trials(choices)}."
        )
    return replace(study, fixations=matching)
