"""A trained model together with all it needs to go from raw fixations to scores."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

import pandas as pd

from gazeload.features.pooling import TaskNorms
from gazeload.files.series_files import read_with_series, write_with_series
from gazeload.files.staging import check_folder_destination, staged_folder
from gazeload.files.table_reading import PathArg
from gazeload.files.writing import write_json
from gazeload.modelling.feature_titles import measure_titles
from gazeload.modelling.inputs import Inputs
from gazeload.modelling.target import Target
from gazeload.pages.notebook import notebook_html
from gazeload.prediction.attribution import attribute_words
from gazeload.prediction.background import Background
from gazeload.prediction.familiar import Familiar
from gazeload.prediction.measuring import Measuring
from gazeload.prediction.needs import made_up_tables, needed_inputs
from gazeload.prediction.old_manifests import upgraded_manifest
from gazeload.prediction.rows import RowReader, Rows
from gazeload.prediction.study_memory import Extraction
from gazeload.prediction.withholding import with_warnings, withheld
from gazeload.runtime.code_identity import library_versions
from gazeload.study.folder import DataArg
from gazeload_base.arguments import argument
from gazeload_base.errors import InputError, StoreError
from gazeload_base.findings import Finding, sentences
from gazeload_base.listing import some
from gazeload_base.policy import heed, listening, warn
from gazeload_features.core.levels import PARTICIPANT
from gazeload_features.core.trial_runs import in_trials
from gazeload_pipelines.data.series import POSITION
from gazeload_pipelines.explain.feature_shap import BASE, ShapValues, shap_values
from gazeload_pipelines.models.predictor import Predictor
from gazeload_pipelines.models.storage import load_predictor, save_predictor
from gazeload_pipelines.targets.target_kind import TargetKind, kind_named

if TYPE_CHECKING:
    import shap

_FORMAT = 3
_MANIFEST = "manifest.json"
_BACKGROUND = "background.parquet"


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
    _norms: TaskNorms | None = None
    _measuring: Measuring = field(default_factory=Measuring)

    @property
    def level(self) -> str:
        return self._inputs.level

    def __repr__(self) -> str:
        return f"Model(target={self.target.name!r}, level={self.level!r})"

    def _repr_html_(self) -> str:
        groups = Counter(self._inputs.groups.values()) if self._inputs.tabular else {}
        return notebook_html(
            f"A model of the {self.target.kind} target '{self.target.name}' for each {self.level}",
            f"It needs {needs_of(self)}.",
            {"Feature groups": pd.DataFrame(groups.items(), columns=["group", "features"])},
        )

    def predict(
        self,
        data: DataArg,
        *,
        pupil_cleaned: bool | None = None,
        contributions: bool = False,
        shap: bool = False,
        despite_errors: bool = False,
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
            despite_errors: Whether to score a trial in which `check` finds an error. By default, its rows
                have no score, and say why.

        Returns:
            A table with each row's key, `score` and `predicted` label, sorted by key. For a nominal target,
            `score` is that of the predicted class, and each class has its own in `score__<class>`. Where a
            score may be off or is withheld, the column `warning` says why. `attrs` has all `warnings` and
            `notes`.
        """
        return score_rows(self, data, Asked(pupil_cleaned, contributions, shap, despite_errors)).table

    def shap(self, data: DataArg) -> "shap.Explanation":
        """Explain the scores of new data by their features, for the plots of the `shap` package.

        Args:
            data: What `predict` takes.

        Returns:
            A `shap.Explanation` with all rows of `predict`. A nominal target has an output for each class.
        """
        values = score_rows(self, data, Asked(shap=True, despite_errors=True)).shap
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
        rows = RowReader(self._inputs, self._extraction, self._measuring).read(
            data, None, (participant, task)
        )
        return attribute_words(self._predictor, self._inputs.features(rows.table), rows.courses[0])

    def save(self, folder: PathArg) -> None:
        """Write the model as plain data, which later releases can load.

        Args:
            folder: A folder that does not exist yet.
        """
        folder = Path(folder)
        if folder.exists():
            raise InputError(f"{folder} exists already, and is not overwritten. Name a new folder.")
        check_folder_destination(folder)
        with staged_folder(folder) as scratch:
            self._write(scratch)

    def _write(self, folder: Path) -> None:
        manifest = {
            "format": _FORMAT,
            "target": asdict(self.target),
            "inputs": asdict(self._inputs),
            "extraction": self._extraction and self._extraction.to_json(),
            "predictor": save_predictor(self._predictor, folder),
            "familiar": self._familiar and asdict(self._familiar),
            "background_groups": self._background and self._background.groups,
            "search": self._search,
            "task_norms": self._norms and asdict(self._norms),
            "measuring": self._measuring.to_json(),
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
            manifest = upgraded_manifest(manifest)
            predictor = load_predictor(
                manifest["predictor"], Path(folder), kind_named(manifest["target"]["kind"])
            )
            inputs, background = Inputs(**manifest["inputs"]), None
            if groups := manifest["background_groups"]:
                background = Background(read_with_series(Path(folder, _BACKGROUND), inputs.series), groups)
        except (OSError, ValueError, KeyError, RecursionError, BadZipFile) as error:
            raise StoreError(
                f"This is not a whole gazeload model ({error}). Restore it, or tune again."
            ) from error
        return cls(
            Target(**manifest["target"]),
            inputs,
            predictor,
            manifest["extraction"] and Extraction.from_json(manifest["extraction"]),
            manifest["familiar"] and Familiar(**manifest["familiar"]),
            background,
            manifest["search"],
            manifest["task_norms"] and TaskNorms(**manifest["task_norms"]),
            Measuring.from_json(manifest["measuring"]),
        )


def libraries_of(model: Model) -> dict[str, str]:
    """The installed versions of the libraries that the model needs."""
    return library_versions(model._predictor.libraries)


def parts_of_model(model: Model) -> tuple[Inputs, Predictor, dict[str, Any]]:
    return model._inputs, model._predictor, model._search or {}


def needs_of(model: Model) -> str:
    return needed_inputs(model._inputs, model._extraction is None)


def example_tables(model: Model) -> dict[str, list[dict[str, Any]]]:
    return made_up_tables(model._inputs, model._extraction is not None)


def kind_of(model: Model) -> TargetKind:
    return kind_named(str(model.target.kind), model.target.order)


@dataclass(frozen=True)
class Asked:
    """The options of one scoring, as `Model.predict` describes them."""

    pupil_cleaned: bool | None = None
    contributions: bool = False
    shap: bool = False
    despite_errors: bool = False


@dataclass(frozen=True, eq=False)
class Scored:
    """A model's scores, with what the outputs show beside them.

    `warnings` say why scores may be off or are withheld, and `notes` what was assumed or left out.
    `in_training` tells for each row whether the model was trained on its trial, if the model can tell.
    """

    model: Model
    table: pd.DataFrame
    warnings: list[str]
    notes: list[str]
    rows: Rows
    in_training: pd.Series | None
    shap: ShapValues | None

    @cached_property
    def lines(self) -> pd.DataFrame:
        """The code, line by line. Its faults are among the warnings already."""
        with listening(quiet=True):
            return self.rows.lines()

    @property
    def given(self) -> pd.DataFrame:
        """The rows that have a score, without their warnings."""
        return self.table.dropna(subset="score").drop(columns="warning", errors="ignore")

    @property
    def kind(self) -> TargetKind:
        return kind_of(self.model)

    @property
    def threshold(self) -> float | None:
        return getattr(self.model._predictor.decision, "threshold", None)

    @property
    def measures(self) -> dict[str, str]:
        return measure_titles(self.model._inputs)


def score_rows(model: Model, data: DataArg, asked: Asked, earlier: Sequence[Finding] = ()) -> Scored:
    """`earlier` has the findings of making the data. All findings go into the result, and also to the log."""
    if (asked.contributions or asked.shap) and model._background is None:
        raise InputError("This model was stored without the rows that contributions need. Tune it again.")
    if asked.shap and model._inputs.series:
        raise InputError(
            "A model that reads series has no SHAP values. Ask for the groups' "
            f"{argument('contributions')}, or have `explain` show the words' parts."
        )
    with listening() as heard:
        heed(earlier)
        rows = RowReader(model._inputs, model._extraction, model._measuring).read(data, asked.pupil_cleaned)
        read, is_useless = _to_score(rows, model, asked.despite_errors)
        heed(model._familiar.warnings(read, rows.study) if model._familiar else ())
    warnings, notes = sentences(heard, "error", "warning"), sentences(heard, "note")
    # Earlier labels of a task say nothing about other code under its name.
    renamed = read["task"].mask(read["task"].isin(rows.recoded), read["task"] + " (other code)")
    table, shap = _explained_scores(model, model._inputs.features(read.assign(task=renamed)), asked)
    keys = model._inputs.keys(read)
    table = with_warnings(withheld(read[keys].join(table), keys, is_useless), list(heard))
    table.attrs = {"warnings": warnings, "notes": notes}
    in_training = model._familiar.recognised(read, model._inputs) if model._familiar else None
    return Scored(model, table, warnings, notes, rows, in_training, shap)


def _to_score(rows: Rows, model: Model, despite_errors: bool) -> tuple[pd.DataFrame, pd.Series]:
    """The rows, and whether each one's score is to be withheld."""
    table = rows.table.reset_index(drop=True)
    fate = "does not count for its participant" if model.level == PARTICIPANT else "gets no score"
    unusable = model._familiar.errors(table, rows.study) if model._familiar else []
    is_useless = pd.Series(in_trials(table, heed([*rows.findings, *unusable], despite_errors, fate)))
    if model.level != PARTICIPANT:
        return table, is_useless
    has_none = is_useless.groupby(table[PARTICIPANT]).transform("all")
    norms = model._norms or TaskNorms()
    if unknown := norms.unknown_among(table["task"]):
        message = f"The model does not know what is usual on {some(unknown)}, so its scores may be off."
        warn("unfamiliar", message)
    table = norms.pooled(table[~is_useless | has_none], list(model._inputs.groups))
    return table, table[PARTICIPANT].isin(rows.table[PARTICIPANT].to_numpy()[has_none])


def _explained_scores(
    model: Model, features: pd.DataFrame, asked: Asked
) -> tuple[pd.DataFrame, ShapValues | None]:
    predictor, background, kind, shap = model._predictor, model._background, kind_of(model), None
    table = pd.DataFrame(kind.columns(predictor.predict(features)))
    if asked.contributions and background:
        table = table.join(background.contributions(predictor, features))
    if asked.shap and background:
        shap = shap_values(predictor, features, background.rows, kind.outputs)
        table = table.join(shap.reported().table().drop(columns=[BASE] * (BASE in table)))
    return table, shap
