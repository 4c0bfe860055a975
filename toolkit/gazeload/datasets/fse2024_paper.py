"""Reproducing Table 3 of Alakmeh, Reich, Jäger and Fritz (FSE 2024), with its significance tests."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

from gazeload.io.cache import key_of, library_versions, own_code_digest
from gazeload.io.table_reading import PathArg
from gazeload.study.folder import Study
from gazeload.tables.given_tables import Columns
from gazeload.tables.target import Target
from gazeload.tables.training_table import TrainingTable, load_training_table
from gazeload.tracking.journals import open_journal
from gazeload.tracking.store import Store
from gazeload_base.arrays import Floats
from gazeload_base.progress import Progress
from gazeload_base.wording import SIGNIFICANCE_LEVEL
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_pipelines.execution.checkpoint import Checkpoint, pack, unpack
from gazeload_pipelines.execution.parallel import Runner
from gazeload_pipelines.models.averaging import History
from gazeload_pipelines.models.sequence.estimators import NETWORK_LIBRARIES
from gazeload_pipelines.search.options import Search, Validation, families_for
from gazeload_pipelines.targets.binary import fold_aucs
from gazeload_pipelines.validation.baselines.baseline_registry import BASELINES
from gazeload_pipelines.validation.outer_folds import gather_folds, predict_fold
from gazeload_pipelines.validation.plan import OuterFold, Plan, make_plan

# The columns that tell the rows of the scores apart.
KEYS = ("target", "scheme", "model")
# The values of those: one cell of the table.
Setting = tuple[str, str, str]

PAPER_MODELS = ("fritz", "al-madi", "harada", "sequence", "sequence-fixations", "sequence-code")
# For each target and scheme, each model's AUC, its standard error, and its marks.
# * is better than chance, and † is worse than the best model.
_TABLE_3 = {
    ("comprehension", "participant"): {
        "fritz": (0.522, 0.006, "*†"),
        "al-madi": (0.597, 0.041, "†"),
        "harada": (0.596, 0.022, "*†"),
        "sequence": (0.746, 0.021, "*"),
        "sequence-fixations": (0.746, 0.031, "*"),
        "sequence-code": (0.742, 0.064, "*"),
    },
    ("comprehension", "task"): {
        "fritz": (0.515, 0.025, "†"),
        "al-madi": (0.549, 0.014, "*†"),
        "harada": (0.595, 0.066, "*†"),
        "sequence": (0.675, 0.050, "*"),
        "sequence-fixations": (0.616, 0.040, "*"),
        "sequence-code": (0.513, 0.061, "†"),
    },
    ("difficulty", "participant"): {
        "fritz": (0.487, 0.097, "†"),
        "al-madi": (0.539, 0.049, "†"),
        "harada": (0.699, 0.019, "*"),
        "sequence": (0.739, 0.026, "*"),
        "sequence-fixations": (0.690, 0.090, "*"),
        "sequence-code": (0.663, 0.042, "*"),
    },
    ("difficulty", "task"): {
        "fritz": (0.461, 0.028, "†"),
        "al-madi": (0.521, 0.096, "†"),
        "harada": (0.632, 0.115, "*"),
        "sequence": (0.743, 0.058, "*"),
        "sequence-fixations": (0.730, 0.040, "*"),
        "sequence-code": (0.449, 0.023, "†"),
    },
}
_UNPUBLISHED = (np.nan, np.nan, "")
_FOLDS_OF_SCHEME = {"participant": 4, "task": 7}
_BASELINES = ("reading_time", "no_gaze")
_OUR_MODELS = ("tabular", *_BASELINES, "history")
_MODELS_THAT_READ_CODE = ("sequence", "sequence-code", "no_gaze")
_DEFAULT_SEARCH_TRIALS = 1
_DEFAULT_REPEATS = 3


@dataclass(frozen=True)
class _Cell:
    """One figure of the table: a model, cross-validated on a target by a plan."""

    target: str
    model: str
    plan: Plan
    search: Search

    @property
    def setting(self) -> Setting:
        return self.target, self.plan.validation.scheme, self.model

    def job_name(self, fold: OuterFold) -> str:
        return "-".join([*self.setting, fold.name])


def protocol(
    seed: int, encoders: Sequence[PathArg], space: str, trials: int | None, repeats: int | None
) -> tuple[Search, Validation, dict[str, object]]:
    """Turn the options of `reproduce` into this paper's search and validation, and the parameters to log."""
    if trials is None:
        trials = _DEFAULT_SEARCH_TRIALS
    if repeats is None:
        repeats = _DEFAULT_REPEATS
    search = Search(encoders=encoders, space=space, trials=trials)
    # Each column of the table replaces the number of folds.
    validation = Validation(folds=2, repeats=repeats, seed=seed)
    params: dict[str, object] = {
        "encoders": search.encoders,
        "space": space,
        "trials": search.trials,
        "repeats": validation.repeats,
    }
    return search, validation, params


def compare(
    study: Study, search: Search, validation: Validation, runner: Runner, store: Store
) -> dict[str, pd.DataFrame]:
    """Compute our figures for the whole table, and set them beside the published ones."""
    columns = [(target, scheme, _FOLDS_OF_SCHEME[scheme]) for target, scheme in _TABLE_3]
    return {"scores": score_columns(columns, study, search, validation, runner, store)}


def score_columns(
    columns: Sequence[tuple[str, str, int]],
    study: Study,
    search: Search,
    validation: Validation,
    runner: Runner,
    store: Store,
) -> pd.DataFrame:
    """Cross-validate every model for each column of the table: a target, a scheme and a number of folds.

    The finished folds are kept in a journal in the store, so the same call carries on after an interruption.
    """
    tables = _training_tables(study, [target for target, _, _ in columns], search, runner.progress)
    cells = []
    for target, scheme, folds in columns:
        plan = make_plan(tables[target].dataset(), replace(validation, scheme=scheme, folds=folds))
        cells += [_Cell(target, model, plan, search) for model in (*PAPER_MODELS, *_OUR_MODELS)]

    jobs = {}
    # One model after another, so that a worker traces each network once.
    for cell in sorted(cells, key=lambda cell: cell.model):
        for fold in cell.plan.folds:
            jobs[cell.job_name(fold)] = partial(_checkpointed_scores, cell, fold)
    fingerprints = [table.fingerprint() for table in tables.values()]
    inputs_key = key_of(fingerprints, asdict(search), validation.seed)
    code_key = key_of(own_code_digest(), library_versions(NETWORK_LIBRARIES))
    with open_journal(store, inputs_key, code_key) as journal:
        results = runner.resume("Folds of all models", jobs, journal)
    scores_by_job = dict(zip(jobs, results, strict=True))

    aucs = {cell.setting: _fold_aucs(cell, scores_by_job) for cell in cells}
    return pd.DataFrame(
        _score_row(cell, aucs[cell.setting]) | significance(cell.setting, aucs) for cell in cells
    )


def significance(setting: Setting, aucs: Mapping[Setting, list[pd.Series]]) -> dict[str, object]:
    """Test one model against chance, and fold by fold against the best of the paper's models.

    `aucs` has the folds' AUCs of each grouping. Groupings share their trials, so they can't be pooled as more
    evidence. Each is tested alone, and the median p-value is given.
    """
    target, scheme, model = setting
    best_model = max(PAPER_MODELS, key=lambda name: _mean_auc(aucs[target, scheme, name]))
    model_aucs = aucs[setting]
    best_aucs = aucs[target, scheme, best_model]

    p_above_chance = _median_p_value([folds - 0.5 for folds in model_aucs], "greater")
    leads = [folds - best_folds for folds, best_folds in zip(model_aucs, best_aucs, strict=True)]
    p_against_best = _median_p_value(leads, "two-sided")

    marks = ""
    if p_above_chance < SIGNIFICANCE_LEVEL:
        marks += "*"
    if p_against_best < SIGNIFICANCE_LEVEL and _mean_auc(model_aucs) < _mean_auc(best_aucs):
        marks += "†"
    _, _, published_marks = _TABLE_3[target, scheme].get(model, _UNPUBLISHED)
    return {
        "p_above_chance": p_above_chance,
        "best_model": best_model,
        "p_against_best": p_against_best,
        "marks": marks,
        "published_marks": published_marks,
    }


def _training_tables(
    study: Study, targets: Sequence[str], search: Search, progress: Progress
) -> dict[str, TrainingTable]:
    """Build one table with all that any of the models reads, and give it each target's labels."""
    full_search = replace(search, models=[*PAPER_MODELS, "tabular"], history=True)
    table = load_training_table(
        study, Target("comprehension"), "trial", Columns(), full_search, None, progress
    )
    assert study.trials is not None
    labels = table.table[TRIAL_KEYS].merge(study.trials, how="left")
    return {target: replace(table, labels=labels[target]) for target in targets}


def _checkpointed_scores(cell: _Cell, fold: OuterFold, checkpoint: Checkpoint) -> Floats:
    """Take a fold's scores from the checkpoint, or else compute them and keep them there."""
    result = checkpoint.result("fold", lambda: {"scores": pack(_held_out_scores(cell, fold, checkpoint))})
    return unpack(result["scores"])


def _held_out_scores(cell: _Cell, fold: OuterFold, checkpoint: Checkpoint) -> Floats:
    """Fit the cell's model on a fold's training rows, and score its test rows."""
    data = cell.plan.data
    if cell.model == "history":
        history = History.fit(data.take(fold.train))
        assert history is not None
        return history.of(data.features.iloc[fold.test])

    # No other model may see the history.
    data = data.select(name for name in data.features if name not in data.history_columns)
    plan = replace(cell.plan, data=data)
    if cell.model in _BASELINES:
        baseline = BASELINES[cell.model]
        return baseline.predict(data.take(fold.train), data.take(fold.test), plan.scheme, fold.seed).scores

    search = Search() if cell.model == "tabular" else replace(cell.search, models=cell.model)
    _, predictions = predict_fold(plan, fold, families_for(search, data), search, checkpoint)
    return predictions.scores


def _fold_aucs(cell: _Cell, scores_by_job: Mapping[str, Floats]) -> list[pd.Series]:
    """Compute the folds' AUCs for each grouping."""
    fold_scores = [scores_by_job[cell.job_name(fold)] for fold in cell.plan.folds]
    groupings = zip(gather_folds(cell.plan, fold_scores), cell.plan.fold_numbers(), strict=True)
    return [pd.Series(fold_aucs(cell.plan.data.labels, scores, folds)) for scores, folds in groupings]


def _mean_auc(aucs: list[pd.Series]) -> float:
    """Average the folds' AUCs, as in the paper, and then the groupings."""
    return float(np.mean([folds.mean() for folds in aucs]))


def _score_row(cell: _Cell, aucs: list[pd.Series]) -> dict[str, object]:
    """Set a cell's mean AUC and its standard error beside the published ones."""
    target, scheme, model = cell.setting
    published_auc, published_error, _ = _TABLE_3[target, scheme].get(model, _UNPUBLISHED)
    encoders = cell.search.encoders if model in _MODELS_THAT_READ_CODE else ()
    return {
        "target": target,
        "scheme": scheme,
        "model": model,
        "encoder": " or ".join(map(str, encoders)),
        "auc": _mean_auc(aucs),
        "standard_error": np.mean([folds.sem() for folds in aucs]),
        "published_auc": published_auc,
        "published_standard_error": published_error,
        "groupings": len(aucs),
    }


def _median_p_value(groupings: list[pd.Series], alternative: str) -> float:
    """Test each grouping's differences against 0 with a t-test, and take the median p-value."""
    # Folds that are all alike have no test, and SciPy would warn of each.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        tests = [stats.ttest_1samp(folds.dropna(), 0, alternative=alternative) for folds in groupings]
        return float(np.nanmedian([test.pvalue for test in tests]))
