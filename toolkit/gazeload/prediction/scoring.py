"""Scoring new data with a trained model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from gazeload.features.pooling import TaskNorms
from gazeload.modelling.feature_titles import measure_titles
from gazeload.prediction.rows import Rows
from gazeload.prediction.trained import Trained
from gazeload.prediction.withholding import with_warnings, withheld
from gazeload.study.folder import DataArg
from gazeload_base.arguments import argument
from gazeload_base.errors import InputError
from gazeload_base.findings import Finding, sentences
from gazeload_base.listing import some
from gazeload_base.policy import heed, listening, warn
from gazeload_features.core.levels import PARTICIPANT
from gazeload_features.core.trial_runs import in_trials
from gazeload_pipelines.explain.feature_shap import BASE, ShapValues, shap_values
from gazeload_pipelines.targets.target_kind import TargetKind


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

    model: Trained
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
        return self.model.kind

    @property
    def threshold(self) -> float | None:
        return getattr(self.model.predictor.decision, "threshold", None)

    @property
    def measures(self) -> dict[str, str]:
        return measure_titles(self.model.inputs)


def score_rows(model: Trained, data: DataArg, asked: Asked, earlier: Sequence[Finding] = ()) -> Scored:
    """`earlier` has the findings of making the data. All findings go into the result, and also to the log."""
    if (asked.contributions or asked.shap) and model.background is None:
        raise InputError("This model was stored without the rows that contributions need. Tune it again.")
    if asked.shap and model.inputs.series:
        raise InputError(
            "A model that reads series has no SHAP values. Ask for the groups' "
            f"{argument('contributions')}, or have `explain` show the words' parts."
        )
    with listening() as heard:
        heed(earlier)
        rows = model.reader.read(data, asked.pupil_cleaned)
        read, is_useless = _to_score(rows, model, asked.despite_errors)
        heed(model.familiar.warnings(read, rows.study) if model.familiar else ())
    warnings, notes = sentences(heard, "error", "warning"), sentences(heard, "note")
    # Earlier labels of a task say nothing about other code under its name.
    renamed = read["task"].mask(read["task"].isin(rows.recoded), read["task"] + " (other code)")
    table, shap = _explained_scores(model, model.inputs.features(read.assign(task=renamed)), asked)
    keys = model.inputs.keys(read)
    table = with_warnings(withheld(read[keys].join(table), keys, is_useless), list(heard))
    table.attrs = {"warnings": warnings, "notes": notes}
    in_training = model.familiar.recognised(read, model.inputs) if model.familiar else None
    return Scored(model, table, warnings, notes, rows, in_training, shap)


def _to_score(rows: Rows, model: Trained, despite_errors: bool) -> tuple[pd.DataFrame, pd.Series]:
    """The rows, and whether each one's score is to be withheld."""
    table = rows.table.reset_index(drop=True)
    fate = "does not count for its participant" if model.level == PARTICIPANT else "gets no score"
    unusable = model.familiar.errors(table, rows.study) if model.familiar else []
    is_useless = pd.Series(in_trials(table, heed([*rows.findings, *unusable], despite_errors, fate)))
    if model.level != PARTICIPANT:
        return table, is_useless
    has_none = is_useless.groupby(table[PARTICIPANT]).transform("all")
    norms = model.norms or TaskNorms()
    if unknown := norms.unknown_among(table["task"]):
        message = f"The model does not know what is usual on {some(unknown)}, so its scores may be off."
        warn("unfamiliar", message)
    table = norms.pooled(table[~is_useless | has_none], list(model.inputs.groups))
    return table, table[PARTICIPANT].isin(rows.table[PARTICIPANT].to_numpy()[has_none])


def _explained_scores(
    model: Trained, features: pd.DataFrame, asked: Asked
) -> tuple[pd.DataFrame, ShapValues | None]:
    predictor, background, kind, shap = model.predictor, model.background, model.kind, None
    table = pd.DataFrame(kind.columns(predictor.predict(features)))
    if asked.contributions and background:
        table = table.join(background.contributions(predictor, features))
    if asked.shap and background:
        shap = shap_values(predictor, features, background.rows, kind.outputs)
        table = table.join(shap.reported().table().drop(columns=[BASE] * (BASE in table)))
    return table, shap
