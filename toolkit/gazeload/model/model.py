"""A trained model together with all it needs to go from raw fixations to scores."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd

from gazeload.errors import InputError, StoreError, as_input_errors
from gazeload.inputs import Inputs
from gazeload.model.attribution import attribute_words
from gazeload.model.bundle import load_predictor, save_predictor
from gazeload.model.extraction import Extraction
from gazeload.model.rows import RowReader
from gazeload.tables.reading import PathArg
from gazeload.tables.writing import write_json
from gazeload.targets import Target
from gazeload.training import DataArg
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
        table, _ = RowReader(self._inputs, self._extraction).read(data, pupil_cleaned)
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
        table, courses = RowReader(self._inputs, self._extraction).read(data, None, (participant, task))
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
