"""From whatever a user brings to the rows that a model scores."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import pandas as pd

from gazeload.io.raw_table import RawTable
from gazeload.io.table_reading import PathArg, read_table
from gazeload.model.study_memory import Extraction, Measuring
from gazeload.model.word_attribution import only_trial
from gazeload.study.code import code_lines
from gazeload.study.folder import DataArg, Study, as_study, assemble, is_table
from gazeload.study.quality_gate import gate_findings
from gazeload.study.schema import SCHEMAS, typed
from gazeload.study.sources import known_sources
from gazeload.tables.features import in_step_with, settings_of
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
from gazeload_base.errors import InputError
from gazeload_base.findings import Finding, handle_findings
from gazeload_base.wording import some
from gazeload_features.core.extraction import extract
from gazeload_features.core.fixation_sequences import FixationSequence
from gazeload_features.core.levels import PARTICIPANT, ROW, TRIAL_KEYS, level_of, measured_level
from gazeload_features.core.recording import Recording
from gazeload_features.core.registry import measure_key
from gazeload_features.core.settings import FeatureSettings


@dataclass(frozen=True, eq=False)
class Rows:
    """The table to score, the study behind it, and for a model that reads series each row's course.

    `findings` are those that the gate has yet to act on. `recoded` has the tasks that are named as a training
    task and have other code. `lines` gives the code, line by line. A table that `is_given` was read, and not
    computed here. Without a study, its rows are in their own order, and its index has their numbers from 1.
    """

    table: pd.DataFrame
    study: Study | None = None
    courses: Sequence[FixationSequence] = ()
    findings: Sequence[Finding] = ()
    recoded: Collection[str] = ()
    lines: Callable[[], pd.DataFrame] = code_lines
    is_given: bool = False


@dataclass(frozen=True)
class RowReader:
    """Reads new data as a model's training data were read.

    `extraction` is None for a model that was trained on a bare feature table.
    """

    inputs: Inputs
    extraction: Extraction | None
    measuring: Measuring

    def read(
        self, data: DataArg, pupil_cleaned: bool | None, trial: tuple[str | None, str | None] | None = None
    ) -> Rows:
        """At the level of participants, the rows are still those of the trials."""
        if self.inputs.level == ROW:
            return Rows(self._plain_table(data), is_given=True)
        source = self._open_table(data) if is_table(data) else as_study(data)
        if isinstance(source, pd.DataFrame):
            return Rows(source, findings=self.measuring.errors(source, settings_behind(data)), is_given=True)
        handle_findings(source.findings)
        # Unless a model of a bare table knows better, it takes the study's settings, as `features` would.
        own = self.extraction or Extraction(self.measuring.settings or source.config.feature_settings())
        extraction, recoded = own.for_study(source)
        study, misplaced = extraction.placed(source)
        study = only_trial(study, *trial) if trial else study
        recording = cache(partial(extraction.recording, study, self._level))

        def lines() -> pd.DataFrame:
            if study.fixations is None:
                return code_lines()
            return code_lines(recording(), known_sources(study, extraction.sources))

        if self._level in study.ready_made:
            table = self._typed_features(open_ready_made(study, self._level))
            table = ready_made_rows(in_key_order(table, self._keys(table)), study)
            table = in_step_with(study, self._level, table)
            errors = self.measuring.errors(table, settings_of(study, self._level))
            rows = Rows(table, study, (), [*errors, *gate_findings(study)], recoded, lines, is_given=True)
        else:
            table = self._extracted(recording(), extraction.settings_for(study, pupil_cleaned))
            rows = Rows(table, study, (), [*misplaced, *gate_findings(study)], recoded, lines)
        if not self.inputs.series:
            return rows
        table = table.merge(recording().fixations[TRIAL_KEYS].head(1)) if trial else table
        courses = sequences_for(table, study, recording(), extraction.sources)
        return replace(rows, table=with_series(table, courses, self.inputs), courses=courses)

    @property
    def _level(self) -> str:
        return measured_level(self.inputs.level)

    def _keys(self, table: pd.DataFrame) -> list[str]:
        return list(dict.fromkeys([*TRIAL_KEYS, *self.inputs.keys(table)]))

    def _plain_table(self, data: DataArg) -> pd.DataFrame:
        if not is_table(data):
            raise InputError(
                f"The model scores a table with the columns {some(self.inputs.groups)}. Give one."
            )
        raw = read_table(data, list(self.inputs.groups))
        return keys_to_score(raw).join(self.inputs.read(raw))

    def _open_table(self, data: PathArg | pd.DataFrame) -> pd.DataFrame | Study:
        """A feature table, or the study that a table of fixations makes."""
        inputs = self.inputs
        features = [*KEY_COLUMNS, *inputs.extra_keys, *inputs.groups, *inputs.derived]
        aliases = {**(self.extraction.aliases if self.extraction else {}), **_renamed(inputs.aliases)}
        raw = read_table(data, [*SCHEMAS["fixations"].columns, *features], aliases)
        has_features = any(
            column in raw for column in inputs.groups if column not in SCHEMAS["fixations"].columns
        )
        if not inputs.series and (has_features or not ("onset_ms" in raw or "duration_ms" in raw)):
            return self._typed_features(raw)
        if self.extraction is None:
            raise InputError(
                f"{raw.name} holds fixations, but the model was trained on a feature table and does not know "
                f"how that was made. Give a table with its columns: {some(inputs.groups)}."
            )
        return assemble(raw.name, {"fixations": typed("fixations", raw)})

    def _extracted(self, recording: Recording, settings: FeatureSettings) -> pd.DataFrame:
        required = {measure_key(column) or column for column in self.inputs.groups}
        table = extract(recording, self._level, settings, required)
        if absent := [column for column in self.inputs.groups if column not in table]:
            raise InputError(f"The model needs {some(absent)}, which no measure gives. Give a feature table.")
        return table

    def _typed_features(self, raw: RawTable) -> pd.DataFrame:
        inputs = self.inputs
        raw = with_one_task(raw) if inputs.level == PARTICIPANT else raw
        features, keys = inputs.read(raw), typed_keys(raw, inputs.extra_keys)
        if level_of(keys.columns) != self._level:
            raise InputError(
                f"By its key, {raw.name} is at the {level_of(keys.columns)} level, but the model scores "
                f"{self.inputs.level}s. Give a table at that level."
            )
        return keys.join(features)


def _renamed(aliases: Mapping[str, str]) -> dict[str, Any]:
    return {ours: theirs for ours, theirs in aliases.items() if ours != theirs}
