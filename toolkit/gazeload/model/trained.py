"""The inside of a `Model`: what it has learned and remembers, its stored form, and the data it needs."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from gazeload.io.cache import library_versions
from gazeload.io.writing import read_with_series, write_json, write_with_series
from gazeload.model.old_manifests import upgrade_manifest
from gazeload.model.rows import RowReader
from gazeload.model.screening import Screening
from gazeload.model.study_memory import ExpectedSettings, StudyMemory
from gazeload.model.training_ranges import TrainingRanges
from gazeload.tables.inputs import Inputs
from gazeload.tables.pooling import TaskNorms
from gazeload.tables.target import Target
from gazeload_base.errors import StoreError
from gazeload_features.core.levels import PARTICIPANT, ROW, measured_level
from gazeload_features.core.recording import EXECUTION_INPUT, INPUTS, SOURCE_INPUT
from gazeload_features.core.registry import measure_key, registered_measures
from gazeload_features.core.relative import TRIAL_ROWS
from gazeload_pipelines.data.dataset import WINDOW_PUPIL, Dataset
from gazeload_pipelines.explain.shapley import GroupGame, background_rows
from gazeload_pipelines.models.averaging import AveragingEnsemble
from gazeload_pipelines.models.storage import load_ensemble, save_ensemble
from gazeload_pipelines.targets.target_kind import TargetKind, kind_named

_FORMAT = 4
_MANIFEST_FILE = "manifest.json"
_BACKGROUND_FILE = "background.parquet"

_SAMPLES_PREFIX = "samples."
_EXAMPLE_TASK = "example"
_EXAMPLE_TRIAL = {"participant": "someone", "task": _EXAMPLE_TASK}
_EXAMPLE_PUPIL_MM = 3.5
_EXAMPLE_CODE = "total = 0\nfor number in range(4):\n    total += number\nprint(total)\n"

Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Background:
    """Typical training rows against which scores are explained, and the group of each of their features."""

    rows: pd.DataFrame
    groups: dict[str, str]

    @classmethod
    def of(cls, ensemble: AveragingEnsemble, data: Dataset, seed: int) -> "Background":
        rows = background_rows(ensemble, data, seed).reset_index(drop=True)
        return cls(rows, dict(data.groups))

    def contributions(self, ensemble: AveragingEnsemble, features: pd.DataFrame) -> pd.DataFrame:
        """Split each row's score into the Shapley values of the feature groups.

        The column `base` is the background's mean score. With a row's contributions it adds up to its score.
        """
        group_names = list(dict.fromkeys(self.groups.values()))
        game = GroupGame.play(ensemble, features, self.rows, self.groups, group_names)
        table = pd.DataFrame(game.contributions(), columns=[f"contribution__{name}" for name in group_names])

        mean_scores = []
        for model in ensemble.models:
            mean_score = model.score(model.encode(self.rows)).mean()
            mean_scores.append(np.full((len(features), 1), mean_score))
        base = ensemble.average_reported(mean_scores, ensemble.score(features))
        table.insert(0, "base", base[:, 0])
        return table


@dataclass(frozen=True, eq=False)
class Trained:
    """All that a model has learned, and all that it remembers of its training data.

    `training_ranges`, `background`, `search` and `whole_hashes` may be None in a model of an earlier format.

    Attributes:
        target: What it predicts.
        inputs: The columns that it takes, and what it derives from them.
        ensemble: The fitted estimators.
        study_memory: How to measure new gaze. It is None if the model was trained on a bare feature table.
        training_ranges: What its training data were like.
        background: The rows against which its scores are explained.
        search: The scheme, the model families and the budget with which it was chosen.
        task_norms: For a model of participants, what is usual on each task.
        expected_settings: The feature settings with which a feature table must have been made.
        whole_hashes: The hashes by which it recognises the whole trials in a table.
    """

    target: Target
    inputs: Inputs
    ensemble: AveragingEnsemble
    study_memory: StudyMemory | None
    training_ranges: TrainingRanges | None
    background: Background | None
    search: dict[str, Any] | None
    task_norms: TaskNorms | None
    expected_settings: ExpectedSettings
    whole_hashes: list[str] | None

    @property
    def level(self) -> str:
        return self.inputs.level

    @property
    def kind(self) -> TargetKind:
        return kind_named(str(self.target.kind), self.target.order)

    @property
    def libraries(self) -> dict[str, str]:
        """The installed versions of the libraries that it needs."""
        return library_versions(self.ensemble.libraries)

    @property
    def needs(self) -> str:
        """The data that it needs, in words."""
        return needed_inputs(self.inputs, is_ready_made=self.study_memory is None)

    @property
    def description(self) -> str:
        """What it predicts and what it needs, in sentences."""
        text = f"A model of the {self.target.kind} target '{self.target.name}' for each {self.level}."
        if self.target.description:
            text += f" The target means: {self.target.description.strip().removesuffix('.')}."
        return f"{text} It needs {self.needs}."

    @property
    def example_tables(self) -> dict[str, list[Row]]:
        """Made-up rows that it can score: the tables of a tiny study by name, or one row of `features`."""
        input_names = _input_names(self.inputs)
        if input_names is None or self.study_memory is None:
            keys = _example_keys(self.inputs)
            row = keys | self.screening.usual_values()
            if self.inputs.relative and self.level != ROW:
                row[TRIAL_ROWS] = 1
            return {"features": [row]}
        # A pupil unlike those in training would be taken for another unit, and get no score.
        pupil_size = _EXAMPLE_PUPIL_MM
        if self.training_ranges and self.training_ranges.pupil_sizes:
            pupil_size = float(np.mean(self.training_ranges.pupil_sizes))
        return _example_study(input_names, measured_level(self.level), pupil_size)

    @property
    def row_reader(self) -> RowReader:
        return RowReader(self.inputs, self.study_memory, self.expected_settings)

    @cached_property
    def screening(self) -> Screening:
        references = None
        gaps = pd.DataFrame()
        if self.background:
            references = self.background.rows
            gaps = references.isna()
        return Screening(
            self.inputs, self.ensemble, self.training_ranges, self.whole_hashes, references, gaps
        )

    def write(self, folder: Path) -> None:
        """Write the manifest, the estimators and the background rows into an existing folder."""
        # The keys belong to the stored format, so some differ from the names of the fields.
        manifest = {
            "format": _FORMAT,
            "target": asdict(self.target),
            "inputs": asdict(self.inputs),
            "extraction": self.study_memory and self.study_memory.to_json(),
            "predictor": save_ensemble(self.ensemble, folder),
            "familiar": self.training_ranges and asdict(self.training_ranges),
            "background_groups": self.background and self.background.groups,
            "search": self.search,
            "task_norms": self.task_norms and asdict(self.task_norms),
            "measuring": self.expected_settings.to_json(),
            "whole_marks": self.whole_hashes,
        }
        if self.background:
            write_with_series(self.background.rows, self.inputs.series, folder / _BACKGROUND_FILE)
        write_json(manifest, folder / _MANIFEST_FILE)

    @classmethod
    def read(cls, folder: Path) -> "Trained":
        """Read a folder that `write` made, in this format or any earlier one."""
        try:
            manifest = _read_manifest(folder)
            kind = kind_named(manifest["target"]["kind"])
            ensemble = load_ensemble(manifest["predictor"], folder, kind)
            inputs = Inputs(**manifest["inputs"])
            background = None
            if manifest["background_groups"]:
                rows = read_with_series(folder / _BACKGROUND_FILE, inputs.series)
                background = Background(rows, manifest["background_groups"])
        except (OSError, ValueError, KeyError, RecursionError, BadZipFile) as error:
            raise StoreError(
                f"This is not a whole gazeload model ({error}). Restore it, or tune again."
            ) from error
        return cls(
            target=Target(**manifest["target"]),
            inputs=inputs,
            ensemble=ensemble,
            study_memory=manifest["extraction"] and StudyMemory.from_json(manifest["extraction"]),
            training_ranges=manifest["familiar"] and TrainingRanges(**manifest["familiar"]),
            background=background,
            search=manifest["search"],
            task_norms=manifest["task_norms"] and TaskNorms(**manifest["task_norms"]),
            expected_settings=ExpectedSettings.from_json(manifest["measuring"]),
            whole_hashes=manifest["whole_marks"],
        )


def _read_manifest(folder: Path) -> dict[str, Any]:
    """Read a model's manifest, and bring it to today's format."""
    manifest = json.loads((folder / _MANIFEST_FILE).read_text(encoding="utf-8"))
    if manifest["format"] not in range(1, _FORMAT + 1):
        raise StoreError(
            f"The model has format {manifest['format']}, and this gazeload reads up to {_FORMAT}. "
            "Upgrade gazeload."
        )
    upgrade_manifest(manifest)
    return manifest


def needed_inputs(inputs: Inputs, is_ready_made: bool) -> str:
    """Say in words what data a model needs. It `is_ready_made` if it was trained on a given feature table."""
    input_names = _input_names(inputs)
    if input_names is None:
        return f"a feature table with its {len(inputs.groups):,} columns"

    fixation_columns = []
    signals = []
    for name in INPUTS:
        if name not in input_names or name in (SOURCE_INPUT, EXECUTION_INPUT):
            continue
        if name.startswith(_SAMPLES_PREFIX):
            signals.append(name.removeprefix(_SAMPLES_PREFIX))
        else:
            fixation_columns.append(name)

    parts = [f"fixations ({', '.join(fixation_columns)})"]
    parts += [f"{signal} samples" for signal in signals]
    if SOURCE_INPUT in input_names:
        parts.append("code")
    if EXECUTION_INPUT in input_names:
        parts.append("its execution order")
    parts += [f"the encoder {name}" for name in inputs.encoders]
    if is_ready_made:
        parts.append("or their feature table")
    return ", ".join(parts)


def _input_names(inputs: Inputs) -> set[str] | None:
    """Collect the inputs of a model's measures and series. Return None if a feature has no known measure."""
    if inputs.level == ROW:
        return None
    level = measured_level(inputs.level)
    measures = {measure.key: measure for measure in registered_measures() if level in measure.levels}
    names = {"onset_ms", "duration_ms"}
    for column in inputs.groups:
        key = measure_key(column)
        if key not in measures:
            return None
        names.update(measures[key].inputs)
    if level != "trial":
        names.add("line")
    if inputs.series:
        names.update(["line", "column", SOURCE_INPUT])
    if WINDOW_PUPIL in inputs.series:
        names.add("pupil")
    return names


def _example_keys(inputs: Inputs) -> Row:
    """Make up the key of one row of a feature table."""
    if inputs.level == ROW:
        return {}
    keys: Row = dict(_EXAMPLE_TRIAL)
    keys.update(dict.fromkeys(inputs.extra_keys, "a"))
    if inputs.level == "line":
        keys["line"] = 1
    elif inputs.level == "fragment":
        keys["fragment"] = "loop"
    elif inputs.level == PARTICIPANT:
        del keys["task"]
    return keys


def _example_study(input_names: set[str], level: str, pupil_size: float) -> dict[str, list[Row]]:
    """Make up the tables of a study of one trial that has these inputs."""
    file_cell = {}
    if input_names & {"file", "samples.file"}:
        file_cell["file"] = "example.py"
    trial_cells = _EXAMPLE_TRIAL | file_cell

    fixations = []
    for time in range(0, 1000, 250):
        gaze = _example_gaze(time, input_names, pupil_size)
        fixations.append({**trial_cells, **gaze, "onset_ms": time, "duration_ms": 220})
    tables = {"fixations": fixations}

    signals = {name.removeprefix(_SAMPLES_PREFIX) for name in input_names if name.startswith(_SAMPLES_PREFIX)}
    if signals:
        tables["samples"] = [
            {**trial_cells, **_example_gaze(time, signals, pupil_size), "time_ms": time}
            for time in range(0, 2000, 20)
        ]
    if SOURCE_INPUT in input_names:
        tables["sources"] = [{"task": _EXAMPLE_TASK, **file_cell, "text": _EXAMPLE_CODE}]
    if EXECUTION_INPUT in input_names:
        tables["tasks"] = [{"task": _EXAMPLE_TASK, EXECUTION_INPUT: "1 2 3 2 3 4"}]
    if level == "fragment":
        tables["fragments"] = [
            {"task": _EXAMPLE_TASK, **file_cell, "fragment": "loop", "first_line": 2, "last_line": 3}
        ]
    return tables


def _example_gaze(time_ms: int, columns: set[str], pupil_size: float) -> Row:
    """Make up these columns for a gaze that goes down the example's code, one line in 250 ms."""
    line = 1 + time_ms // 250 % 4
    line_text = _EXAMPLE_CODE.splitlines()[line - 1]
    gaze = {
        "line": line,
        "column": 5,
        "word": line_text.split()[0],
        "x": 140,
        "y": 80 + 20 * line,
        "pupil": round(pupil_size * (1 + line / 200), 3),
    }
    return {column: value for column, value in gaze.items() if column in columns}
