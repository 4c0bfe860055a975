"""A trained model together with all it needs to go from raw fixations to scores."""

import json
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

import pandas as pd

from gazeload.files.series_files import read_with_series, write_with_series
from gazeload.files.table_reading import PathArg
from gazeload.files.writing import check_folder_destination, write_json
from gazeload.modelling.feature_importance import measure_titles
from gazeload.modelling.inputs import Inputs
from gazeload.modelling.model.attribution import attribute_words
from gazeload.modelling.model.background import Background
from gazeload.modelling.model.familiar import Familiar
from gazeload.modelling.model.needs import needed_inputs
from gazeload.modelling.model.rows import RowReader
from gazeload.modelling.model.study_memory import Extraction
from gazeload.modelling.target import Target
from gazeload.pages.notebook import notebook_html
from gazeload.runtime.code_identity import library_versions
from gazeload.study.folder import DataArg
from gazeload_base.arguments import argument
from gazeload_base.errors import InputError, StoreError
from gazeload_base.notices import notice
from gazeload_pipelines.data.series import POSITION
from gazeload_pipelines.explain.feature_shap import BASE, ShapValues, shap_values
from gazeload_pipelines.models.predictor import Predictor
from gazeload_pipelines.models.storage import load_predictor, save_predictor
from gazeload_pipelines.targets.target_kind import TargetKind, kind_named

if TYPE_CHECKING:
    import shap

_FORMAT = 2
_MANIFEST = "manifest.json"
_BACKGROUND = "background.parquet"


class _FolderExistsError(InputError, FileExistsError):
    """Programs may catch either."""


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A trained model, with all that it needs to go from raw fixations to scores.

    You get one from `tune`, `load_model` or `Model.load`.

    Attributes:
        target: The `Target` that it predicts.
        level: What it scores: "line", "fragment", "trial" or "participant".

    Examples:
        >>> # `result` is from the example of `tune`.
        >>> result.model.save("model")
        >>> gazeload.Model.load("model")
        Model(target='demanding', level='fragment')
    """

    target: Target
    _inputs: Inputs
    _predictor: Predictor
    _extraction: Extraction | None
    _familiar: Familiar | None = None
    _background: Background | None = None
    # The scheme, families and budget that it was chosen with.
    _search: dict[str, Any] | None = None

    @property
    def level(self) -> str:
        return self._inputs.level

    def __repr__(self) -> str:
        return f"Model(target={self.target.name!r}, level={self.level!r})"

    def _repr_html_(self) -> str:
        groups = Counter(self._inputs.groups.values()) if self._inputs.tabular else {}
        return notebook_html(
            f"A model of the {self.target.kind} target '{self.target.name}' for each {self.level}",
            f"It needs {needed_inputs(self._inputs, self._extraction is None)}.",
            {"Feature groups": pd.DataFrame(groups.items(), columns=["group", "features"])},
        )

    def predict(
        self,
        data: DataArg,
        *,
        pupil_cleaned: bool | None = None,
        contributions: bool = False,
        shap: bool = False,
    ) -> pd.DataFrame:
        """Score each line, fragment, trial or participant of the data.

        Args:
            data: A study (its folder, or a dict of its tables), a table of fixations, or a feature table.
            pupil_cleaned: Whether the samples' pupil sizes are cleaned already. By default, the study's own
                study.toml says so, or else the training study's.
            contributions: Whether to add the column `base`, and a `contribution__<group>` for each feature
                group. Together they add up to the score.
            shap: Whether to add `base`, and a `shap__<feature>` for each feature. These too add up to the
                score.

        Returns:
            A table with each row's key, `score` and `predicted` label, sorted by key. For a nominal target,
            `score` is that of the predicted class, and each class has its own in `score__<class>`.
        """
        return score_rows(self, data, Asked(pupil_cleaned, contributions, shap)).table

    def shap(self, data: DataArg) -> "shap.Explanation":
        """Explain the scores of new data by their features, for the plots of the `shap` package.

        Args:
            data: What `predict` takes.

        Returns:
            A `shap.Explanation` with the rows of `predict`. A nominal target has an output for each class.
        """
        values = score_rows(self, data, Asked(shap=True)).shap
        assert values is not None
        return values.explanation()

    def explain(
        self, data: DataArg, *, participant: str | None = None, task: str | None = None
    ) -> pd.DataFrame:
        """Tell what each word adds to the score of one trial. This needs a sequence model that reads the
        gaze.

        Args:
            data: A study, or a table of fixations.
            participant: The trial's participant, where the data hold several.
            task: The trial's task, where the data hold several.

        Returns:
            A row for each word of the code, with its place, its `fixations` and their `duration_ms`. Its
            `attribution` is the trial's score less the score without those fixations.
        """
        if POSITION not in (name for part in self._predictor.components for name in part.encoder.series):
            raise InputError(
                "Only a sequence model that reads the gaze can explain words. Tune with "
                f"{argument('Search.models', 'sequence')}, or have this model's scores explained by their "
                f"features, with {argument('shap')} in `predict`."
            )
        rows = RowReader(self._inputs, self._extraction).read(data, None, (participant, task))
        return attribute_words(self._predictor, self._inputs.features(rows.table), rows.courses[0])

    def save(self, folder: PathArg) -> None:
        """Write the model as plain data, which later releases can load.

        Args:
            folder: A folder that does not exist yet.
        """
        folder = Path(folder)
        if folder.exists():
            raise _FolderExistsError(f"{folder} exists already, and is not overwritten. Name a new folder.")
        check_folder_destination(folder)
        folder.mkdir(parents=True)
        manifest = {
            "format": _FORMAT,
            "target": asdict(self.target),
            "inputs": asdict(self._inputs),
            "extraction": self._extraction and self._extraction.to_json(),
            "predictor": save_predictor(self._predictor, folder),
            "familiar": self._familiar and asdict(self._familiar),
            "background_groups": self._background and self._background.groups,
            "search": self._search,
        }
        if self._background:
            write_with_series(self._background.rows, self._inputs.series, folder / _BACKGROUND)
        write_json(manifest, folder / _MANIFEST)

    @classmethod
    def load(cls, folder: PathArg) -> "Model":
        """Read a model that `save` wrote.

        Args:
            folder: The folder that was given to `save`.
        """
        try:
            manifest = json.loads((Path(folder) / _MANIFEST).read_text(encoding="utf-8"))
            if manifest["format"] not in range(1, _FORMAT + 1):
                raise StoreError(
                    f"The model has format {manifest['format']}, and this gazeload reads up to {_FORMAT}. "
                    "Upgrade gazeload."
                )
            predictor = load_predictor(
                manifest["predictor"], Path(folder), kind_named(manifest["target"]["kind"])
            )
            inputs, background = Inputs(**manifest["inputs"]), None
            if groups := manifest.get("background_groups"):
                background = Background(read_with_series(Path(folder, _BACKGROUND), inputs.series), groups)
        except (OSError, ValueError, KeyError, BadZipFile) as error:
            raise StoreError(
                f"This is not a whole gazeload model ({error}). Restore it, or tune again."
            ) from error
        extraction = manifest["extraction"] and Extraction.from_json(manifest["extraction"])
        familiar = Familiar(**manifest["familiar"]) if manifest.get("familiar") else None
        return cls(
            Target(**manifest["target"]),
            inputs,
            predictor,
            extraction,
            familiar,
            background,
            manifest.get("search"),
        )


def libraries_of(model: Model) -> dict[str, str]:
    """The installed versions of the libraries that the model needs."""
    return library_versions(model._predictor.libraries)


def parts_of_model(model: Model) -> tuple[Inputs, Predictor, dict[str, Any]]:
    return model._inputs, model._predictor, model._search or {}


def kind_of(model: Model) -> TargetKind:
    return kind_named(str(model.target.kind), model.target.order)


@dataclass(frozen=True)
class Asked:
    """The options of one scoring, as `Model.predict` describes them."""

    pupil_cleaned: bool | None = None
    contributions: bool = False
    shap: bool = False


@dataclass(frozen=True, eq=False)
class Scored:
    """A model's scores, with what the outputs show beside them.

    `warnings` say how the data are unlike the training data. `lines` is their code, if asked for.
    `in_training` tells for each row whether the model was trained on its trial, and is None for a model that
    can't tell.
    """

    model: Model
    table: pd.DataFrame
    warnings: list[str]
    lines: pd.DataFrame
    in_training: pd.Series | None
    shap: ShapValues | None

    @property
    def kind(self) -> TargetKind:
        return kind_of(self.model)

    @property
    def threshold(self) -> float | None:
        return getattr(self.model._predictor.decision, "threshold", None)

    @property
    def measures(self) -> dict[str, str]:
        return measure_titles(self.model._inputs)


def score_rows(model: Model, data: DataArg, asked: Asked, with_lines: bool = False) -> Scored:
    inputs, predictor, background, familiar = (
        model._inputs,
        model._predictor,
        model._background,
        model._familiar,
    )
    if (asked.contributions or asked.shap) and background is None:
        raise InputError("This model was stored without the rows that contributions need. Tune it again.")
    if asked.shap and inputs.series:
        raise InputError(
            "A model that reads series has no SHAP values. Ask for the groups' "
            f"{argument('contributions')}, or have `explain` show the words' parts."
        )
    reader = RowReader(inputs, model._extraction)
    rows = reader.read(data, asked.pupil_cleaned)
    read = rows.table.reset_index(drop=True)
    features, kind, shap = inputs.features(read), kind_of(model), None
    table = read[inputs.keys(read)].assign(**kind.columns(predictor.predict(features)))
    if asked.contributions and background:
        table = table.join(background.contributions(predictor, features))
    if asked.shap and background:
        shap = shap_values(predictor, features, background.rows, kind.outputs)
        table = table.join(shap.reported().table().drop(columns=[BASE] * (BASE in table)))
    warnings = familiar.warnings(read, rows.study) if familiar else []
    for warning in warnings:
        notice(warning)
    lines = reader.lines(rows.study) if with_lines else pd.DataFrame()
    return Scored(model, table, warnings, lines, familiar and familiar.recognised(read, inputs), shap)
