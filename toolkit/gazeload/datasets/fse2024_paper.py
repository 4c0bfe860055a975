"""Table 3 of Alakmeh, Reich, Jäger and Fritz (FSE 2024): AUC and its standard error."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

from gazeload.io.cache import key_of, library_versions, own_code
from gazeload.io.table_reading import PathArg
from gazeload.study.folder import Study
from gazeload.tables.given_tables import Columns
from gazeload.tables.target import Target
from gazeload.tables.training_table import TrainingTable, load_training_table
from gazeload.tracking.journals import open_journal
from gazeload.tracking.store import Store
from gazeload_base.arrays import Floats
from gazeload_base.progress import Progress
from gazeload_pipelines.execution.checkpoint import Checkpoint, pack, unpack
from gazeload_pipelines.execution.parallel import Runner
from gazeload_pipelines.models.averaging import History
from gazeload_pipelines.models.sequence.estimators import NETWORK_LIBRARIES
from gazeload_pipelines.search.options import Search, Validation, families_for
from gazeload_pipelines.targets.binary import fold_aucs
from gazeload_pipelines.validation.baselines.baseline_registry import BASELINES
from gazeload_pipelines.validation.outer_folds import gather, predict_fold
from gazeload_pipelines.validation.plan import OuterFold, Plan, make_plan

# The outer folds of each scheme.
FOLDS = {"participant": 4, "task": 7}
PUBLISHED = {
    ("comprehension", "participant"): {
        "fritz": (0.522, 0.006),
        "al-madi": (0.597, 0.041),
        "harada": (0.596, 0.022),
        "sequence": (0.746, 0.021),
        "sequence-fixations": (0.746, 0.031),
        "sequence-code": (0.742, 0.064),
    },
    ("comprehension", "task"): {
        "fritz": (0.515, 0.025),
        "al-madi": (0.549, 0.014),
        "harada": (0.595, 0.066),
        "sequence": (0.675, 0.050),
        "sequence-fixations": (0.616, 0.040),
        "sequence-code": (0.513, 0.061),
    },
    ("difficulty", "participant"): {
        "fritz": (0.487, 0.097),
        "al-madi": (0.539, 0.049),
        "harada": (0.699, 0.019),
        "sequence": (0.739, 0.026),
        "sequence-fixations": (0.690, 0.090),
        "sequence-code": (0.663, 0.042),
    },
    ("difficulty", "task"): {
        "fritz": (0.461, 0.028),
        "al-madi": (0.521, 0.096),
        "harada": (0.632, 0.115),
        "sequence": (0.743, 0.058),
        "sequence-fixations": (0.730, 0.040),
        "sequence-code": (0.449, 0.023),
    },
}
# In the same order: * is better than chance, and † is worse than the best model.
_MARKS = [
    ["*†", "†", "*†", "*", "*", "*"],
    ["†", "*†", "*†", "*", "*", "†"],
    ["†", "†", "*", "*", "*", "*"],
    ["†", "†", "*", "*", "*", "†"],
]
PUBLISHED_MARKS = {
    setting: dict(zip(models, marks, strict=True))
    for (setting, models), marks in zip(PUBLISHED.items(), _MARKS, strict=True)
}
# The columns that tell the rows of the scores apart.
KEYS = ("target", "scheme", "model")
_TRIALS, _GROUPINGS = 1, 3
_BASELINES = ("reading_time", "no_gaze")
_OURS = ("tabular", *_BASELINES, "history")
# A target, a scheme and a model.
Setting = tuple[str, str, str]
_SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True)
class _Cell:
    """One figure of the table."""

    target: str
    model: str
    plan: Plan
    search: Search

    @property
    def setting(self) -> Setting:
        return self.target, self.plan.validation.scheme, self.model

    def key(self, fold: OuterFold) -> str:
        return f"{self.target}-{self.plan.validation.scheme}-{self.model}-{fold.name}"


def protocol(
    seed: int, encoders: Sequence[PathArg], space: str, trials: int | None, repeats: int | None
) -> tuple[Search, Validation, dict[str, object]]:
    """What these options of `reproduce` mean for this paper, and the parameters to log."""
    search = Search(encoders=encoders, space=space, trials=_TRIALS if trials is None else trials)
    validation = Validation(folds=2, repeats=_GROUPINGS if repeats is None else repeats, seed=seed)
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
    tables = _training_tables(study, search, runner.progress)
    facts = [table.fingerprint() for table in tables.values()], asdict(search), validation.seed
    cells = []
    for (target, scheme), published in PUBLISHED.items():
        plan = make_plan(tables[target].dataset(), replace(validation, scheme=scheme, folds=FOLDS[scheme]))
        cells += [_Cell(target, model, plan, search) for model in (*published, *_OURS)]
    # One model after another, so that a worker traces each network once.
    jobs = {
        cell.key(fold): partial(_kept_fold, cell, fold)
        for cell in sorted(cells, key=lambda cell: cell.model)
        for fold in cell.plan.folds
    }
    with open_journal(
        store, key_of(*facts), key_of(own_code(), library_versions(NETWORK_LIBRARIES))
    ) as journal:
        scores = dict(zip(jobs, runner.resume("Folds of all models", jobs, journal), strict=True))
    aucs = {cell.setting: _aucs(cell, [scores[cell.key(fold)] for fold in cell.plan.folds]) for cell in cells}
    return {
        "scores": pd.DataFrame(
            _row(cell, aucs[cell.setting]) | significance(cell.setting, aucs) for cell in cells
        )
    }


def _training_tables(study: Study, search: Search, progress: Progress) -> dict[str, TrainingTable]:
    """Each target with all that any of the models reads. Only the history baseline sees the history."""
    everything = replace(search, models=[*next(iter(PUBLISHED.values())), "tabular"], history=True)
    table = load_training_table(
        study, Target("comprehension"), "trial", Columns(), everything, None, progress
    )
    assert study.trials is not None
    labels = table.table[["participant", "task"]].merge(study.trials, how="left")
    return {target: replace(table, labels=labels[target]) for target, _ in PUBLISHED}


def _kept_fold(cell: _Cell, fold: OuterFold, checkpoint: Checkpoint) -> Floats:
    return unpack(
        checkpoint.result("fold", lambda: {"scores": pack(_run_fold(cell, fold, checkpoint))})["scores"]
    )


def _run_fold(cell: _Cell, fold: OuterFold, checkpoint: Checkpoint) -> Floats:
    data = cell.plan.data
    plan = replace(
        cell.plan, data=data.select(name for name in data.features if name not in data.history_columns)
    )
    if cell.model == "history":
        history = History.fit(data.take(fold.train))
        assert history is not None
        scores = history.of(data.features.iloc[fold.test])
    elif cell.model in _BASELINES:
        train, test = plan.data.take(fold.train), plan.data.take(fold.test)
        scores = BASELINES[cell.model].predict(train, test, plan.scheme, fold.seed).scores
    else:
        search = Search() if cell.model == "tabular" else replace(cell.search, models=cell.model)
        scores = predict_fold(plan, fold, families_for(search, plan.data), search, checkpoint)[1].scores
    return scores


def _aucs(cell: _Cell, per_fold: list[Floats]) -> list[pd.Series]:
    """For each grouping, its folds' AUCs."""
    groupings = zip(gather(cell.plan, per_fold), cell.plan.fold_numbers(), strict=True)
    return [pd.Series(fold_aucs(cell.plan.data.labels, scores, folds)) for scores, folds in groupings]


def _row(cell: _Cell, aucs: list[pd.Series]) -> dict[str, object]:
    """The mean of the folds' AUCs and its standard error, as in the paper, averaged over the groupings."""
    scheme = cell.plan.validation.scheme
    theirs, their_error = PUBLISHED[cell.target, scheme].get(cell.model, (np.nan, np.nan))
    reads_code = cell.model in ("sequence", "sequence-code", "no_gaze")
    return {
        "target": cell.target,
        "scheme": scheme,
        "model": cell.model,
        "encoder": " or ".join(map(str, cell.search.encoders)) if reads_code else "",
        "auc": np.mean([one.mean() for one in aucs]),
        "standard_error": np.mean([one.sem() for one in aucs]),
        "published_auc": theirs,
        "published_standard_error": their_error,
        "groupings": len(aucs),
    }


def significance(setting: Setting, aucs: Mapping[Setting, list[pd.Series]]) -> dict[str, object]:
    """One model against chance, and fold by fold against the best of the paper's models.

    `aucs` has the folds' AUCs of each grouping. Groupings share their trials, so they can't be pooled as more
    evidence. Each is tested alone, and the median p-value is given.
    """
    target, scheme, model = setting
    means = {
        name: np.mean([one.mean() for one in own])
        for (*of, name), own in aucs.items()
        if of == [target, scheme]
    }
    best = max(PUBLISHED[target, scheme], key=means.__getitem__)
    leads = [own - theirs for own, theirs in zip(aucs[setting], aucs[target, scheme, best], strict=True)]
    above = _median_p([own - 0.5 for own in aucs[setting]], "greater")
    apart = _median_p(leads, "two-sided")
    return {
        "p_above_chance": above,
        "best_model": best,
        "p_against_best": apart,
        "marks": "*" * (above < _SIGNIFICANCE_LEVEL)
        + "†" * bool(apart < _SIGNIFICANCE_LEVEL and means[model] < means[best]),
        "published_marks": PUBLISHED_MARKS[target, scheme].get(model, ""),
    }


def _median_p(groupings: list[pd.Series], alternative: str) -> float:
    # Folds that are all alike have no test, and SciPy would warn of each.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        found = [stats.ttest_1samp(one.dropna(), 0, alternative=alternative).pvalue for one in groupings]
        return float(np.nanmedian(found))
