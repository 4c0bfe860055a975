"""A trained model together with all it needs to go from raw fixations to scores."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from gazeload.errors import InputError, StoreError, as_input_errors
from gazeload.feature_tables import (
    KEY_COLUMNS,
    as_study,
    in_key_order,
    open_ready_made,
    typed_keys,
)
from gazeload.inputs import Inputs
from gazeload.model.attribution import attribute_words, only_trial
from gazeload.model.bundle import load_predictor, save_predictor
from gazeload.model.extraction import Extraction
from gazeload.series import readings_for, with_series
from gazeload.study.folder import Study, assemble, without_excluded
from gazeload.study.schema import SCHEMAS, typed
from gazeload.tables.raw import RawTable
from gazeload.tables.reading import PathArg, read_table
from gazeload.tables.writing import write_json
from gazeload.targets import Target
from gazeload.training import DataArg, is_table
from gazeload_features.extraction import extract
from gazeload_features.levels import TRIAL_KEYS, level_of
from gazeload_features.notices import some
from gazeload_features.registry import measure_key
from gazeload_features.series import Course
from gazeload_pipelines.predictor import Predictor
from gazeload_pipelines.sequence.learner import Network
from gazeload_pipelines.series import POSITION

_FORMAT = 1
_MANIFEST = "manifest.json"


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Made by `tune` or `load_model`. `target` is what it predicts, and `level` for which rows."""

    target: Target
    _inputs: Inputs
    _predictor: Predictor
    _extraction: Extraction | None

    @property
    def level(self) -> str:
        return self._inputs.level

    @property
    def _has_network(self) -> bool:
        return any(
            isinstance(one.learner, Network) for part in self._predictor.components for one in part.members
        )

    def __repr__(self) -> str:
        return f"Model(target={self.target.name!r}, level={self.level!r})"

    @as_input_errors()
    def predict(self, data: DataArg, *, pupil_cleaned: bool | None = None) -> pd.DataFrame:
        """The level's keys, `score` and `predicted`, sorted by key.

        `data` is a study (a folder, or a dict of its tables), a table of fixations, or a feature table.
        `pupil_cleaned` says whether its samples are cleaned already. By default that is what its study.toml
        says, or else what the training study's said.
        """
        table, _ = self._rows(data, pupil_cleaned)
        given = self._predictor.predict(self._inputs.features(table))
        predicted = given.predicted.astype(int if self.target.kind == "binary" else float)
        keys = table[self._inputs.keys(table)].reset_index(drop=True)
        return keys.assign(score=given.scores, predicted=predicted)

    @as_input_errors()
    def explain(
        self, data: DataArg, *, participant: str | None = None, task: str | None = None
    ) -> pd.DataFrame:
        """What each word adds to the score of a trial, for a sequence model that reads the gaze.

        There is a row for each word of the code: `file` where one is named, `line`, `column`, `word`, its
        `fixations` and their `duration_ms`, and `attribution`: the score less the score without those
        fixations. `participant` and `task` choose the trial, where `data` holds several.
        """
        if POSITION not in (name for part in self._predictor.components for name in part.encoder.series):
            raise InputError(
                "Only a sequence model that reads the gaze can explain words. Tune with --model sequence."
            )
        table, courses = self._rows(data, None, (participant, task))
        return attribute_words(self._predictor, self._inputs.features(table), courses[0])

    def save(self, folder: PathArg) -> None:
        """Write the model into a new folder."""
        folder = Path(folder)
        folder.mkdir(parents=True)
        manifest = {
            "format": _FORMAT,
            "target": asdict(self.target),
            "inputs": asdict(self._inputs),
            "extraction": self._extraction and self._extraction.to_json(),
            "predictor": save_predictor(self._predictor, folder),
        }
        write_json(manifest, folder / _MANIFEST)

    @classmethod
    def load(cls, folder: PathArg) -> "Model":
        """Read a folder that `save` wrote."""
        try:
            manifest = json.loads((Path(folder) / _MANIFEST).read_text(encoding="utf-8"))
            if manifest["format"] != _FORMAT:
                raise StoreError(
                    f"The model has format {manifest['format']}, and this gazeload reads {_FORMAT}. "
                    "Upgrade gazeload."
                )
            predictor = load_predictor(manifest["predictor"], Path(folder))
        except (OSError, json.JSONDecodeError) as error:
            raise StoreError(
                f"This is not a whole gazeload model ({error}). Restore it, or tune again."
            ) from error
        extraction = manifest["extraction"] and Extraction.from_json(manifest["extraction"])
        return cls(Target(**manifest["target"]), Inputs(**manifest["inputs"]), predictor, extraction)

    def _rows(
        self, data: DataArg, pupil_cleaned: bool | None, trial: tuple[str | None, str | None] | None = None
    ) -> tuple[pd.DataFrame, list[Course]]:
        """The table to score, and for a model that reads series each row's course."""
        source = self._open_table(data) if is_table(data) else as_study(data)
        if isinstance(source, pd.DataFrame):
            return source, []
        study = only_trial(source, *trial) if trial else source
        table = self._from_study(study, pupil_cleaned)
        if not (self._inputs.series and self._extraction):
            return table, []
        recording = self._extraction.recording(study, self.level)
        table = table.merge(recording.fixations[TRIAL_KEYS].head(1)) if trial else table
        courses = readings_for(table, study, recording, self._extraction.sources).courses
        return with_series(table, courses, self._inputs), courses

    def _open_table(self, data: PathArg | pd.DataFrame) -> pd.DataFrame | Study:
        """A feature table, or the study that a table of fixations makes."""
        inputs = self._inputs
        features = [*KEY_COLUMNS, *inputs.extra_keys, *inputs.groups]
        aliases = {**(self._extraction.aliases if self._extraction else {}), **_renamed(inputs.aliases)}
        raw = read_table(data, [*SCHEMAS["fixations"].columns, *features], aliases)
        has_features = any(
            column in raw for column in inputs.groups if column not in SCHEMAS["fixations"].columns
        )
        if not inputs.series and (has_features or not ("onset_ms" in raw or "duration_ms" in raw)):
            return self._typed_features(raw)
        if self._extraction is None:
            raise InputError(
                f"{raw.name} holds fixations, but the model was trained on a feature table and does not know "
                f"how that was made. Give a table with its columns: {some(inputs.groups)}."
            )
        return assemble(raw.name, {"fixations": typed("fixations", raw)})

    def _from_study(self, study: Study, pupil_cleaned: bool | None) -> pd.DataFrame:
        if self.level in study.ready_made:
            return without_excluded(self._typed_features(open_ready_made(study, self.level)), study.config)
        # A model of a bare table takes the study's own settings, as `gazeload features` would.
        extraction = self._extraction or Extraction(study.config.feature_settings())
        if pupil_cleaned is not None:
            stated = study.config.pupil.model_copy(update={"cleaned": pupil_cleaned})
            study = replace(study, config=study.config.model_copy(update={"pupil": stated}))
        required = {measure_key(column) or column for column in self._inputs.groups}
        table = extract(
            extraction.recording(study, self.level), self.level, extraction.settings_for(study), required
        )
        if absent := [column for column in self._inputs.groups if column not in table]:
            raise InputError(f"The model needs {some(absent)}, which no measure gives. Give a feature table.")
        return table

    def _typed_features(self, raw: RawTable) -> pd.DataFrame:
        inputs = self._inputs
        features, keys = inputs.read(raw), typed_keys(raw, inputs.extra_keys)
        if level_of(keys.columns) != self.level:
            raise InputError(
                f"By its key, {raw.name} is at the {level_of(keys.columns)} level, but the model scores "
                f"{self.level}s. Give a table at that level."
            )
        return in_key_order(keys.join(features), inputs.keys(keys))


def _renamed(aliases: Mapping[str, str]) -> dict[str, Any]:
    return {ours: theirs for ours, theirs in aliases.items() if ours != theirs}
