"""Scoring new data with a trained model. Every interface, from Python to HTTP, goes through `score_rows`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import pandas as pd

from gazeload.model.rows import Rows
from gazeload.model.screening import Doubt, is_withheld
from gazeload.model.trained import Trained
from gazeload.study.folder import DataArg
from gazeload.tables.feature_titles import measure_titles
from gazeload.tables.given_tables import ONE_TASK
from gazeload.tables.plain_tables import with_row_numbers
from gazeload.tables.pooling import TaskNorms
from gazeload_base.arrays import Bools
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import Finding, handle_findings, in_words, listening, sentences, warn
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

    Attributes:
        model: The model that scored.
        table: The keys and the scores. A feature table's rows keep their order, and others go by their key.
        warnings: Why scores may be off or are withheld.
        notes: What was assumed or left out.
        rows: The data as they were read.
        in_training: For each row, whether the model was trained on its trial. None if the model can't tell.
        shap: The SHAP values, if they were asked for.
        features: The rows' features as the model read them.
    """

    model: Trained
    table: pd.DataFrame
    warnings: list[str]
    notes: list[str]
    rows: Rows
    in_training: pd.Series | None
    shap: ShapValues | None
    features: pd.DataFrame

    @property
    def kind(self) -> TargetKind:
        return self.model.kind

    @property
    def threshold(self) -> float | None:
        return getattr(self.model.ensemble.decision, "threshold", None)

    @property
    def measures(self) -> dict[str, str]:
        return measure_titles(self.model.inputs)

    @property
    def with_scores(self) -> pd.DataFrame:
        """The rows that have a score, sorted by their key and without their warnings."""
        table = self.table.dropna(subset="score").drop(columns="warning", errors="ignore")
        return table.sort_values(self.model.inputs.result_keys(table))

    @cached_property
    def lines(self) -> pd.DataFrame:
        """The code, line by line."""
        # Its faults are among the warnings already.
        with listening(quiet=True):
            return self.rows.read_lines()

    def aligned_with(self, data: object) -> pd.DataFrame:
        """Return the scores, with the rows and the index of `data` if that is a DataFrame of features."""
        if not isinstance(data, pd.DataFrame) or self.rows.study is not None:
            return self.table
        is_pooled = self.model.level == PARTICIPANT and (self.rows.table["task"] != ONE_TASK).any()
        if is_pooled:
            return self.table

        # Empty rows were skipped in reading, and get their places back.
        row_numbers = self.rows.table.index
        table = self.table.set_axis(row_numbers).reindex(range(1, len(data) + 1))
        is_empty = ~table.index.isin(row_numbers)
        if is_empty.any():
            table.loc[is_empty, "warning"] = "The row is empty."
        return table.set_axis(data.index)


def score_rows(
    model: Trained, data: DataArg, options: ScoringOptions, earlier_findings: Sequence[Finding] = ()
) -> ScoredRows:
    """Read the data, screen its rows, score them, and withhold the scores that would be wrong.

    All findings go to the log and into the result, including the `earlier_findings` of importing the data.
    """
    _check_options(model, options)
    ranges = model.training_ranges

    with listening() as findings:
        handle_findings(earlier_findings)
        rows = model.row_reader.read(data, options.pupil_cleaned)
        table = rows.table.reset_index(drop=True)
        has_error = _flag_errors(model, rows, table, options.despite_errors)
        if model.level == PARTICIPANT:
            table, has_error = _pool_trials(model, table, has_error)
        if ranges:
            handle_findings(ranges.warnings(table, rows.study))
        # The findings so far concern whole trials. The doubts that follow each have their own rows.
        trial_findings = list(findings)
        features, doubts = _screen(model, rows, table, options)
        for doubt in doubts:
            warn("row", str(doubt))
    warnings = sentences(findings, "error", "warning")
    notes = sentences(findings, "note")

    scores, shap = _predict_and_explain(model, features, options)
    scores = _withhold(scores, has_error | is_withheld(doubts, len(table)))
    keys = table[model.inputs.keys(table)]
    scores = _add_warning_column(keys.join(scores), trial_findings, doubts)
    if model.level == ROW:
        scores = with_row_numbers(scores)
    scores.attrs = {"warnings": warnings, "notes": notes}

    in_training = ranges.was_trained_on(table, model.inputs) if ranges else None
    return ScoredRows(model, scores, warnings, notes, rows, in_training, shap, features)


def _check_options(model: Trained, options: ScoringOptions) -> None:
    """Refuse an explanation that this model can't give."""
    if (options.contributions or options.shap) and model.background is None:
        raise InputError("This model was stored without the rows that contributions need. Tune it again.")
    if options.shap and model.inputs.series:
        raise InputError(
            "A model that reads series has no SHAP values. Ask for the groups' "
            f"{argument('contributions')}, or have `explain` show the words' parts."
        )


def _flag_errors(model: Trained, rows: Rows, table: pd.DataFrame, despite_errors: bool) -> Bools:
    """Handle the findings about the data, and flag the rows whose trial an error makes useless."""
    findings = list(rows.findings)
    if model.training_ranges:
        findings += model.training_ranges.errors(table, rows.study)
    fate = "does not count for its participant" if model.level == PARTICIPANT else "gets no score"
    useless_trials = handle_findings(findings, despite_errors, fate)
    return in_trials(table, useless_trials)


def _pool_trials(model: Trained, trials: pd.DataFrame, has_error: Bools) -> tuple[pd.DataFrame, Bools]:
    """Pool each participant's usable trials into one row, and flag the participants who have none."""
    norms = model.task_norms or TaskNorms()
    unknown_tasks = norms.unknown_among(trials["task"])
    if unknown_tasks:
        message = f"The model does not know what is usual on {some(unknown_tasks)}, so its scores may be off."
        warn("unfamiliar", message)

    participants = trials[PARTICIPANT]
    has_only_errors = pd.Series(has_error).groupby(participants).transform("all").to_numpy()
    # A participant with only errors still needs a row, whose score is withheld later.
    kept = trials[~has_error | has_only_errors]
    # Rounding must not depend on the order of the rows.
    pooled = norms.pooled(kept.sort_values(TRIAL_KEYS), list(model.inputs.groups))
    pooled = pooled.set_index(PARTICIPANT).loc[participants.unique()].reset_index()
    return pooled, pooled[PARTICIPANT].isin(participants[has_only_errors]).to_numpy()


def _screen(
    model: Trained, rows: Rows, table: pd.DataFrame, options: ScoringOptions
) -> tuple[pd.DataFrame, list[Doubt]]:
    """Make the model's features of the table, and find what is wrong with any of its rows."""
    screening = model.screening
    table, doubts = screening.with_known_categories(table)

    # Earlier labels of a task say nothing about other code under its name.
    tasks = table["task"]
    tasks = tasks.mask(tasks.isin(rows.tasks_with_other_code), tasks + " (other code)")
    features = model.inputs.features(table.assign(task=tasks))

    # A study is whole by definition, unless its table of features says otherwise.
    may_be_partial = rows.study is None or TRIAL_ROWS in table
    if may_be_partial and not options.whole_trials:
        doubts += screening.parts(rows.table)

    errors = list(screening.missing_features(features))
    if rows.is_ready_made:
        errors += screening.other_units(table, features)
    if options.despite_errors:
        errors = [error.as_warning() for error in errors]
    doubts += errors
    return features, [doubt for doubt in doubts if doubt.rows.any()]


def _predict_and_explain(
    model: Trained, features: pd.DataFrame, options: ScoringOptions
) -> tuple[pd.DataFrame, ShapValues | None]:
    """Score every row, and add the columns of any explanations that were asked for."""
    predictions = model.ensemble.predict(features)
    scores = pd.DataFrame(model.kind.columns(predictions))
    if options.contributions and model.background:
        scores = scores.join(model.background.contributions(model.ensemble, features))

    shap = None
    if options.shap and model.background:
        shap = shap_values(model.ensemble, features, model.background.rows, model.kind.outputs)
        shap_columns = shap.reported().table()
        if BASE in scores:
            shap_columns = shap_columns.drop(columns=BASE)
        scores = scores.join(shap_columns)
    return scores, shap


def _withhold(scores: pd.DataFrame, is_useless: Bools) -> pd.DataFrame:
    """Empty the useless rows. Integer columns stay integers, of a type that can have gaps."""
    if not is_useless.any():
        return scores
    integer_columns = scores.select_dtypes("integer").columns
    scores = scores.astype(dict.fromkeys(integer_columns, "Int64"))
    return scores[~is_useless].reindex(scores.index)


def _add_warning_column(
    scores: pd.DataFrame, findings: Sequence[Finding], doubts: Sequence[Doubt]
) -> pd.DataFrame:
    """Add the column `warning` if any row has one, as a file of scores has no other place for them."""
    id_columns = list(scores.filter(TRIAL_KEYS))
    texts_by_scope: dict[tuple[str | None, ...], list[str]] = {}
    for finding in findings:
        if finding.severity != "note":
            scope = (finding.participant, finding.task)[: len(id_columns)]
            texts_by_scope.setdefault(scope, []).append(in_words([finding]))

    cells = []
    for position, ids in enumerate(scores[id_columns].itertuples(index=False, name=None)):
        texts: list[str] = []
        # A finding that names no participant, or no task, is about all of them.
        id_or_all = [(name, None) for name in ids]
        for scope in product(*id_or_all):
            texts += texts_by_scope.get(scope, ())
        texts += [doubt.reason for doubt in doubts if doubt.rows[position]]
        cells.append(" ".join(texts) or None)

    if not any(cells):
        return scores
    return scores.assign(warning=pd.Series(cells, index=scores.index, dtype="str"))
