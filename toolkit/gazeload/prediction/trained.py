"""All that a model has learned and remembers, and its stored form."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import pandas as pd

from gazeload.features.pooling import TaskNorms
from gazeload.io.cache import library_versions
from gazeload.io.writing import read_with_series, write_json, write_with_series
from gazeload.modelling.inputs import Inputs
from gazeload.modelling.target import Target
from gazeload.prediction.background import Background
from gazeload.prediction.familiar import Familiar
from gazeload.prediction.measuring import Measuring
from gazeload.prediction.needs import made_up_tables, needed_inputs
from gazeload.prediction.old_manifests import upgraded_manifest
from gazeload.prediction.rows import RowReader
from gazeload.prediction.screening import Screening
from gazeload.prediction.study_memory import Extraction
from gazeload_base.errors import StoreError
from gazeload_pipelines.models.averaging import AveragingEnsemble
from gazeload_pipelines.models.storage import load_ensemble, save_ensemble
from gazeload_pipelines.targets.target_kind import TargetKind, kind_named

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
    familiar: Familiar | None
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
            manifest["familiar"] and Familiar(**manifest["familiar"]),
            background,
            manifest["search"],
            manifest["task_norms"] and TaskNorms(**manifest["task_norms"]),
            Measuring.from_json(manifest["measuring"]),
            manifest["whole_marks"],
        )
