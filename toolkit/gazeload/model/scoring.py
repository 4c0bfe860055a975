"""Scoring new data with a trained model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from gazeload.model.rows import Rows
from gazeload.model.screening import Doubt, is_withheld, with_warnings, withheld
from gazeload.model.trained import Trained
from gazeload.study.folder import DataArg
from gazeload.tables.feature_titles import measure_titles
from gazeload.tables.given_tables import ONE_TASK
from gazeload.tables.plain_tables import with_row_numbers
from gazeload.tables.pooling import TaskNorms
from gazeload_base.arrays import Bools
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import Finding, handle_findings, listening, sentences, warn
from gazeload_base.wording import some
from gazeload_features.core.levels import PARTICIPANT, ROW, TRIAL_KEYS
from gazeload_features.core.relative import TRIAL_ROWS
from gazeload_features.core.trial_runs import in_trials
from gazeload_pipelines.explain.feature_shap import BASE, ShapValues, shap_values
from gazeload_pipelines.targets.target_kind import TargetKind


@dataclass(frozen=True)
class ScoringOptions:
    """The options of one scoring, as `Model.predict` describes them."""

    pupil_cleaned: bool | None = None
    contributions: bool = False
    shap: bool = False
    despite_errors: bool = False
    whole_trials: bool = False


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """A model's scores, with what the outputs show beside them.

    `table` has the rows of a feature table in their order, and all others by their key.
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
        """The rows that have a score, by their key and without their warnings."""
        given = self.table.dropna(subset="score").drop(columns="warning", errors="ignore")
        return given.sort_values(self.model.inputs.result_keys(given))

    def like(self, data: object) -> pd.DataFrame:
        """Return the scores, with the rows and the index of `data` if that is a DataFrame of features."""
        is_pooled = self.model.level == PARTICIPANT and (self.rows.table["task"] != ONE_TASK).any()
        if not isinstance(data, pd.DataFrame) or self.rows.study is not None or is_pooled:
            return self.table
        table = self.table.set_axis(self.rows.table.index).reindex(range(1, len(data) + 1))
        is_blank = ~table.index.isin(self.rows.table.index)
        if is_blank.any():
            table.loc[is_blank, "warning"] = "The row is empty."
        return table.set_axis(data.index)

    @property
    def kind(self) -> TargetKind:
        return self.model.kind

    @property
    def threshold(self) -> float | None:
        return getattr(self.model.ensemble.decision, "threshold", None)

    @property
    def measures(self) -> dict[str, str]:
        return measure_titles(self.model.inputs)


def score_rows(
    model: Trained, data: DataArg, asked: ScoringOptions, earlier: Sequence[Finding] = ()
) -> ScoredRows:
    """`earlier` has the findings of making the data. All findings go into the result, and also to the log."""
    if (asked.contributions or asked.shap) and model.background is None:
        raise InputError("This model was stored without the rows that contributions need. Tune it again.")
    if asked.shap and model.inputs.series:
        raise InputError(
            "A model that reads series has no SHAP values. Ask for the groups' "
            f"{argument('contributions')}, or have `explain` show the words' parts."
        )
    with listening() as heard:
        handle_findings(earlier)
        rows = model.reader.read(data, asked.pupil_cleaned)
        read, has_error = _to_score(rows, model, asked.despite_errors)
        handle_findings(model.familiar.warnings(read, rows.study) if model.familiar else ())
        # These name their trials, and a doubt has its own rows.
        findings = list(heard)
        features, doubts = _screened(model, rows, read, asked)
        for doubt in doubts:
            warn("row", str(doubt))
    warnings, notes = sentences(heard, "error", "warning"), sentences(heard, "note")
    table, shap = _explained_scores(model, features, asked)
    keys = model.inputs.keys(read)
    table = withheld(read[keys].join(table), keys, has_error | is_withheld(doubts, len(read)))
    table = with_warnings(table, findings, doubts)
    if model.level == ROW:
        table = with_row_numbers(table)
    table.attrs = {"warnings": warnings, "notes": notes}
    in_training = model.familiar.recognised(read, model.inputs) if model.familiar else None
    return ScoredRows(model, table, warnings, notes, rows, in_training, shap)


def _to_score(rows: Rows, model: Trained, despite_errors: bool) -> tuple[pd.DataFrame, Bools]:
    """Return the rows to score, and flag those whose trial has an error."""
    table = rows.table.reset_index(drop=True)
    fate = "does not count for its participant" if model.level == PARTICIPANT else "gets no score"
    unusable = model.familiar.errors(table, rows.study) if model.familiar else []
    has_error = in_trials(table, handle_findings([*rows.findings, *unusable], despite_errors, fate))
    if model.level != PARTICIPANT:
        return table, has_error
    has_none = pd.Series(has_error).groupby(table[PARTICIPANT]).transform("all").to_numpy()
    norms = model.norms or TaskNorms()
    if unknown := norms.unknown_among(table["task"]):
        message = f"The model does not know what is usual on {some(unknown)}, so its scores may be off."
        warn("unfamiliar", message)
    # Rounding must not depend on the order of the rows.
    usable = table[~has_error | has_none].sort_values(TRIAL_KEYS)
    pooled = norms.pooled(usable, list(model.inputs.groups)).set_index(PARTICIPANT)
    pooled = pooled.loc[table[PARTICIPANT].unique()].reset_index()
    return pooled, pooled[PARTICIPANT].isin(table.loc[has_none, PARTICIPANT]).to_numpy()


def _screened(
    model: Trained, rows: Rows, read: pd.DataFrame, asked: ScoringOptions
) -> tuple[pd.DataFrame, list[Doubt]]:
    """Make the model's features of the rows, and find what is wrong with any of them."""
    screening = model.screening
    read, doubts = screening.with_known_categories(read)
    # Earlier labels of a task say nothing about other code under its name.
    tasks = read["task"].mask(read["task"].isin(rows.recoded), read["task"] + " (other code)")
    features = model.inputs.features(read.assign(task=tasks))
    # A study is whole by definition, unless its table of features says otherwise.
    if not asked.whole_trials and (rows.study is None or TRIAL_ROWS in read):
        doubts += screening.parts(rows.table)
    errors = list(screening.missing_features(features))
    if rows.is_given:
        errors += screening.other_units(read, features)
    doubts += [error.as_warning() for error in errors] if asked.despite_errors else errors
    return features, [doubt for doubt in doubts if doubt.rows.any()]


def _explained_scores(
    model: Trained, features: pd.DataFrame, asked: ScoringOptions
) -> tuple[pd.DataFrame, ShapValues | None]:
    ensemble, background, kind, shap = model.ensemble, model.background, model.kind, None
    table = pd.DataFrame(kind.columns(ensemble.predict(features)))
    if asked.contributions and background:
        table = table.join(background.contributions(ensemble, features))
    if asked.shap and background:
        shap = shap_values(ensemble, features, background.rows, kind.outputs)
        table = table.join(shap.reported().table().drop(columns=[BASE] * (BASE in table)))
    return table, shap
