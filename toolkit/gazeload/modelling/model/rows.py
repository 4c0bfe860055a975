"""From whatever a user brings to the rows that a model scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from gazeload.features.given_tables import (
    KEY_COLUMNS,
    in_key_order,
    open_ready_made,
    typed_keys,
    with_one_task,
)
from gazeload.features.pooling import pooled
from gazeload.files.raw_table import RawTable
from gazeload.files.table_reading import PathArg, read_table
from gazeload.modelling.inputs import Inputs
from gazeload.modelling.model.attribution import only_trial
from gazeload.modelling.model.study_memory import Extraction
from gazeload.modelling.series_columns import courses_for, with_series
from gazeload.study.code_lines import code_lines
from gazeload.study.folder import DataArg, Study, as_study, assemble, is_table, without_excluded
from gazeload.study.schema import SCHEMAS, typed
from gazeload.study.sources import known_sources
from gazeload_base.errors import InputError
from gazeload_base.notices import some
from gazeload_features.core.courses import Course
from gazeload_features.core.extraction import extract
from gazeload_features.core.levels import PARTICIPANT, TRIAL_KEYS, level_of, measured_level
from gazeload_features.core.registry import measure_key


@dataclass(frozen=True, eq=False)
class Rows:
    """The table to score, the study behind it, and for a model that reads series each row's course."""

    table: pd.DataFrame
    study: Study | None = None
    courses: Sequence[Course] = ()


@dataclass(frozen=True)
class RowReader:
    """Reads new data as a model's training data were read.

    `extraction` is None for a model that was trained on a bare feature table.
    """

    inputs: Inputs
    extraction: Extraction | None

    def read(
        self, data: DataArg, pupil_cleaned: bool | None, trial: tuple[str | None, str | None] | None = None
    ) -> Rows:
        rows = self._measured(data, pupil_cleaned, trial)
        if self.inputs.level == PARTICIPANT:
            return replace(rows, table=pooled(rows.table, list(self.inputs.groups)))
        return rows

    @property
    def _level(self) -> str:
        return measured_level(self.inputs.level)

    def _measured(
        self, data: DataArg, pupil_cleaned: bool | None, trial: tuple[str | None, str | None] | None
    ) -> Rows:
        source = self._open_table(data) if is_table(data) else as_study(data)
        if isinstance(source, pd.DataFrame):
            return Rows(source)
        source = self.extraction.placed(source) if self.extraction else source
        study = only_trial(source, *trial) if trial else source
        table = self._from_study(study, pupil_cleaned)
        if not (self.inputs.series and self.extraction):
            return Rows(table, study)
        recording = self.extraction.recording(study, self._level)
        table = table.merge(recording.fixations[TRIAL_KEYS].head(1)) if trial else table
        courses = courses_for(table, study, recording, self.extraction.sources)
        return Rows(with_series(table, courses, self.inputs), study, courses)

    def lines(self, study: Study | None) -> pd.DataFrame:
        if study is None or study.fixations is None:
            return code_lines()
        extraction = self.extraction or Extraction(study.config.feature_settings())
        return code_lines(extraction.recording(study, self._level), known_sources(study, extraction.sources))

    def _open_table(self, data: PathArg | pd.DataFrame) -> pd.DataFrame | Study:
        """A feature table, or the study that a table of fixations makes."""
        inputs = self.inputs
        features = [*KEY_COLUMNS, *inputs.extra_keys, *inputs.groups]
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

    def _from_study(self, study: Study, pupil_cleaned: bool | None) -> pd.DataFrame:
        if self._level in study.ready_made:
            return without_excluded(self._typed_features(open_ready_made(study, self._level)), study.config)
        # A model of a bare table takes the study's own settings, as `gazeload features` would.
        extraction = self.extraction or Extraction(study.config.feature_settings())
        if pupil_cleaned is not None:
            stated = study.config.pupil.model_copy(update={"cleaned": pupil_cleaned})
            study = replace(study, config=study.config.model_copy(update={"pupil": stated}))
        required = {measure_key(column) or column for column in self.inputs.groups}
        table = extract(
            extraction.recording(study, self._level),
            self._level,
            extraction.settings_for(study),
            required,
        )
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
        return in_key_order(keys.join(features), inputs.keys(keys))


def _renamed(aliases: Mapping[str, str]) -> dict[str, Any]:
    return {ours: theirs for ours, theirs in aliases.items() if ours != theirs}
