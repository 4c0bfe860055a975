"""All that a model has learned and remembers, and its stored form."""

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
from gazeload.model.old_manifests import upgraded_manifest
from gazeload.model.rows import RowReader
from gazeload.model.screening import Screening
from gazeload.model.study_memory import Extraction, Measuring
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
from gazeload_pipelines.explain.shapley import GroupGame, typical_rows
from gazeload_pipelines.models.averaging import AveragingEnsemble
from gazeload_pipelines.models.storage import load_ensemble, save_ensemble
from gazeload_pipelines.targets.target_kind import TargetKind, kind_named


@dataclass(frozen=True, eq=False)
class Background:
    rows: pd.DataFrame
    groups: dict[str, str]

    @classmethod
    def of(cls, ensemble: AveragingEnsemble, data: Dataset, seed: int) -> "Background":
        return cls(typical_rows(ensemble, data, seed).reset_index(drop=True), dict(data.groups))

    def contributions(self, ensemble: AveragingEnsemble, features: pd.DataFrame) -> pd.DataFrame:
        """Split each row's score into the parts of the feature groups.

        `base` is the mean score of these rows. With a row's contributions it adds up to its score.
        """
        names = list(dict.fromkeys(self.groups.values()))
        values = GroupGame.play(ensemble, features, self.rows, self.groups, names).contributions()
        table = pd.DataFrame(values, columns=[f"contribution__{name}" for name in names])
        means = [
            np.full((len(features), 1), one.score(one.encode(self.rows)).mean()) for one in ensemble.models
        ]
        table.insert(0, "base", ensemble.average_reported(means, ensemble.score(features))[:, 0])
        return table


_EXAMPLE_CODE = "total = 0\nfor number in range(4):\n    total += number\nprint(total)\n"


def input_names(inputs: Inputs) -> set[str] | None:
    """The inputs of its measures and series, or None where some feature comes from no known measure."""
    level = measured_level(inputs.level)
    known = {one.key: one.inputs for one in registered_measures() if level in one.levels}
    keys = {measure_key(column) for column in inputs.groups}
    if inputs.level == ROW or not keys <= known.keys():
        return None
    names = {"onset_ms", "duration_ms", *(name for key in keys for name in known[key])}
    names |= {"line"} if level != "trial" else set()
    names |= {"line", "column", SOURCE_INPUT} if inputs.series else set()
    return names | ({"pupil"} if WINDOW_PUPIL in inputs.series else set())


def made_up_tables(
    inputs: Inputs, takes_gaze: bool, features: dict[str, Any]
) -> dict[str, list[dict[str, Any]]]:
    """The rows of a small example that has all that the model needs, under the names of a study's tables.

    A model that takes no gaze gets one row with these `features`.
    """
    if inputs.level == ROW:
        return {"features": [features]}
    trial, level = {"participant": "someone", "task": "example"}, measured_level(inputs.level)
    if (names := input_names(inputs)) is None or not takes_gaze:
        key = {level: 1 if level == "line" else "loop"} if level != "trial" else {}
        row = trial | dict.fromkeys(inputs.extra_keys, "a") | key | features
        if inputs.relative:
            row[TRIAL_ROWS] = 1
        if inputs.level == PARTICIPANT:
            del row["task"]
        return {"features": [row]}
    file = {"file": "example.py"} if names & {"file", "samples.file"} else {}

    def gaze(time: int, prefix: str) -> dict[str, Any]:
        line = 1 + time // 250 % 4
        word = _EXAMPLE_CODE.split("\n")[line - 1].split()[0]
        known = {
            "line": line,
            "column": 5,
            "word": word,
            "x": 140,
            "y": 80 + 20 * line,
            "pupil": 3.5 + line / 50,
        }
        return trial | file | {name: value for name, value in known.items() if prefix + name in names}

    tables = {
        "fixations": [gaze(time, "") | {"onset_ms": time, "duration_ms": 220} for time in range(0, 1000, 250)]
    }
    if any(name.startswith("samples.") for name in names):
        tables["samples"] = [gaze(time, "samples.") | {"time_ms": time} for time in range(0, 2000, 20)]
    if SOURCE_INPUT in names:
        tables["sources"] = [{"task": trial["task"], **file, "text": _EXAMPLE_CODE}]
    if EXECUTION_INPUT in names:
        tables["tasks"] = [{"task": trial["task"], EXECUTION_INPUT: "1 2 3 2 3 4"}]
    if level == "fragment":
        tables["fragments"] = [
            {"task": trial["task"], **file, "fragment": "loop", "first_line": 2, "last_line": 3}
        ]
    return tables


def needed_inputs(inputs: Inputs, is_ready_made: bool) -> str:
    if (names := input_names(inputs)) is None:
        return f"a feature table with its {len(inputs.groups):,} columns"
    columns = [name for name in INPUTS if name in names and name not in (SOURCE_INPUT, EXECUTION_INPUT)]
    parts = [
        f"fixations ({', '.join(name for name in columns if '.' not in name)})",
        *(f"{name.partition('.')[2]} samples" for name in columns if "." in name),
        *["code"] * (SOURCE_INPUT in names),
        *["its execution order"] * (EXECUTION_INPUT in names),
        *(f"the encoder {name}" for name in inputs.encoders),
    ]
    return ", ".join(parts) + ", or their feature table" * is_ready_made


_FORMAT = 4

_MANIFEST = "manifest.json"

_BACKGROUND = "background.parquet"


@dataclass(frozen=True, eq=False)
class Trained:
    """What is inside a `Model`. `search` has the scheme, families and budget that it was chosen with.

    By its `whole_marks`, it recognises the trials in a table that are whole.
    """

    target: Target
    inputs: Inputs
    ensemble: AveragingEnsemble
    extraction: Extraction | None
    familiar: TrainingRanges | None
    background: Background | None
    search: dict[str, Any] | None
    norms: TaskNorms | None
    measuring: Measuring
    whole_marks: list[str] | None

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
        return needed_inputs(self.inputs, self.extraction is None)

    @property
    def example_tables(self) -> dict[str, list[dict[str, Any]]]:
        return made_up_tables(self.inputs, self.extraction is not None, self.screening.usual_values())

    @property
    def reader(self) -> RowReader:
        return RowReader(self.inputs, self.extraction, self.measuring)

    @cached_property
    def screening(self) -> Screening:
        references = self.background.rows if self.background else None
        gaps = pd.DataFrame() if references is None else references.isna()
        return Screening(self.inputs, self.ensemble, self.familiar, self.whole_marks, references, gaps)

    def write(self, folder: Path) -> None:
        manifest = {
            "format": _FORMAT,
            "target": asdict(self.target),
            "inputs": asdict(self.inputs),
            "extraction": self.extraction and self.extraction.to_json(),
            "predictor": save_ensemble(self.ensemble, folder),
            "familiar": self.familiar and asdict(self.familiar),
            "background_groups": self.background and self.background.groups,
            "search": self.search,
            "task_norms": self.norms and asdict(self.norms),
            "measuring": self.measuring.to_json(),
            "whole_marks": self.whole_marks,
        }
        if self.background:
            write_with_series(self.background.rows, self.inputs.series, folder / _BACKGROUND)
        write_json(manifest, folder / _MANIFEST)

    @classmethod
    def read(cls, folder: Path) -> "Trained":
        try:
            manifest = json.loads((folder / _MANIFEST).read_text(encoding="utf-8"))
            if manifest["format"] not in range(1, _FORMAT + 1):
                raise StoreError(
                    f"The model has format {manifest['format']}, and this gazeload reads up to {_FORMAT}. "
                    "Upgrade gazeload."
                )
            manifest = upgraded_manifest(manifest)
            ensemble = load_ensemble(manifest["predictor"], folder, kind_named(manifest["target"]["kind"]))
            inputs, background = Inputs(**manifest["inputs"]), None
            if groups := manifest["background_groups"]:
                background = Background(read_with_series(folder / _BACKGROUND, inputs.series), groups)
        except (OSError, ValueError, KeyError, RecursionError, BadZipFile) as error:
            raise StoreError(
                f"This is not a whole gazeload model ({error}). Restore it, or tune again."
            ) from error
        return cls(
            Target(**manifest["target"]),
            inputs,
            ensemble,
            manifest["extraction"] and Extraction.from_json(manifest["extraction"]),
            manifest["familiar"] and TrainingRanges(**manifest["familiar"]),
            background,
            manifest["search"],
            manifest["task_norms"] and TaskNorms(**manifest["task_norms"]),
            Measuring.from_json(manifest["measuring"]),
            manifest["whole_marks"],
        )
