"""The search of `tune`, and its models, as scikit-learn estimators."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
from threadpoolctl import threadpool_limits

from gazeload.io.raw_table import RawTable, normal_name
from gazeload.io.table_reading import read_table
from gazeload.model.model import Model
from gazeload.model.screening import Doubt, Screening, is_withheld
from gazeload.model.training_ranges import TrainingRanges
from gazeload.model.whole_trials import has_shuffled_keys, is_counted_whole, whole_marks
from gazeload.tables.given_tables import (
    KEY_COLUMNS,
    Columns,
    feature_column,
    key_cells,
    with_families,
    with_one_task,
)
from gazeload.tables.input_choice import choose_inputs, plain_inputs
from gazeload.tables.inputs import Inputs
from gazeload.tables.plain_tables import keys_to_score, row_keys, with_few_codes_as_categories
from gazeload.tables.training_table import TrainingTable, fold_keys
from gazeload_base.arrays import Floats
from gazeload_base.errors import InputError
from gazeload_base.findings import notice, warn
from gazeload_features.core.levels import PARTICIPANT, ROW
from gazeload_features.core.relative import TRIAL_ROWS
from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.data.schemes import PLURALS, Scheme, scheme_named
from gazeload_pipelines.explain.shapley import background_rows
from gazeload_pipelines.families.family import Family
from gazeload_pipelines.models.encoding import has_names
from gazeload_pipelines.search.choice import check_failures, check_search, search_models
from gazeload_pipelines.search.inner import inner_folds
from gazeload_pipelines.search.options import Search, families_for
from gazeload_pipelines.targets.metrics import Predictions
from gazeload_pipelines.targets.target_kind import TargetKind, kind_named


class _GazeEstimator(BaseEstimator):
    """What the classifier and the regressor share: reading a table, searching on it, and scoring its rows."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(
        self,
        *,
        scheme: str = "participant",
        models: Sequence[str] = (),
        trials: int | None = None,
        seconds: float | None = None,
        relative: bool = True,
        history: bool = False,
        columns: Columns | None = None,
        features: Sequence[str] | None = None,
        threshold: str | float = "auto",
        metric: str | None = None,
        random_state: Any = 0,
    ) -> None:
        self.scheme = scheme
        self.models = models
        self.trials = trials
        self.seconds = seconds
        self.relative = relative
        self.history = history
        self.columns = columns
        self.features = features
        self.threshold = threshold
        self.metric = metric
        self.random_state = random_state

    @property
    def pipelines_(self) -> list[Pipeline]:
        return [model.pipeline for model in self.ensemble_.models]

    def model_inputs(self, X: Any) -> pd.DataFrame:
        """Make the table that `pipelines_` take: the features of `X`, also relative to their trial.

        Args:
            X: The rows, as `predict` takes them.
        """
        table, _ = self._read_rows_to_score(X)
        return self.inputs_.features(table)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fit(self, X: Any, labels: Floats, kind: TargetKind, target_name: Any, groups: Any) -> Self:
        """Run the search on these rows. A column of `X` that is called `target_name` is no feature."""
        scheme = scheme_named(self.scheme)
        search = self._search()
        kind = replace(kind, threshold=search.threshold)
        frame = self._as_frame(X, reset=True)
        check_consistent_length(frame, labels, groups)

        table, self.inputs_ = self._read_training_rows(frame, target_name, search)
        data = TrainingTable(table, pd.Series(labels), kind, self.inputs_).dataset()
        if groups is not None:
            data = _with_groups(data, scheme, groups)

        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        _check_inner_folds(data, scheme, seed)
        families = families_for(search, data)
        _check_tabular(families)
        check_search(data, families, search)
        with threadpool_limits(1):
            tuned = search_models(data, scheme, families, search, seed)

        self.trials_ = pd.DataFrame(tuned.trials).drop(columns=["suggested", "study_name"], errors="ignore")
        check_failures(self.trials_)
        self.ensemble_ = tuned.ensemble
        self.recipes_ = tuned.recipes
        self.screening_ = self._fit_screening(table, data, seed)
        return self

    def _search(self) -> Search:
        """Gather the parameters that belong to the search, which checks them."""
        return Search(
            models=self.models,
            trials=self.trials,
            seconds=self.seconds,
            relative=self.relative,
            history=self.history,
            threshold=self.threshold,
            metric=self.metric,
        )

    def _fit_screening(self, table: pd.DataFrame, data: Dataset, seed: int) -> Screening:
        """Note what the training rows were like, to recognise later rows that can't be scored rightly."""
        ranges = TrainingRanges.of(table, self.inputs_, None)
        marks = whole_marks(table, self.inputs_)
        references = background_rows(self.ensemble_, data, seed)
        missing_patterns = data.features.isna().drop_duplicates()
        return Screening(self.inputs_, self.ensemble_, ranges, marks, references, missing_patterns)

    def _as_frame(self, X: Any, reset: bool) -> pd.DataFrame:
        """Check `X` as scikit-learn does, and name any columns that have no names."""
        if not isinstance(X, pd.DataFrame):
            X = pd.DataFrame(validate_data(self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan"))
        # An estimator that was made from a model has seen no table, and takes any that has its features.
        elif reset or hasattr(self, "n_features_in_"):
            validate_data(self, X, reset=reset, skip_check_array=True)
        if has_names(X):
            return X
        return X.set_axis([f"x_{number}" for number in range(X.shape[1])], axis=1)

    def _read_training_rows(
        self, frame: pd.DataFrame, target_name: Any, search: Search
    ) -> tuple[pd.DataFrame, Inputs]:
        """Read the keys and the features, and choose the model's inputs among the latter."""
        columns = self.columns or Columns()
        if _has_trials(frame, columns):
            table, inputs = self._read_trials(frame, columns, target_name, search)
        else:
            table, inputs = self._read_plain_rows(frame, columns)
        return table.reset_index(drop=True), _relative_if_whole(inputs, table)

    def _read_trials(
        self, frame: pd.DataFrame, columns: Columns, target_name: Any, search: Search
    ) -> tuple[pd.DataFrame, Inputs]:
        """Read a training table whose keys name the participants and their tasks."""
        raw = _open_keyed(frame, columns)
        keys = with_families(key_cells(raw, columns.keys), raw)
        candidates = self._join_candidate_features(keys, raw)
        inputs = choose_inputs(candidates, target_name, columns, search, self.scheme)
        table = pd.concat([candidates[fold_keys(candidates, inputs)], inputs.read(raw)], axis=1)
        return table, inputs

    def _read_plain_rows(self, frame: pd.DataFrame, columns: Columns) -> tuple[pd.DataFrame, Inputs]:
        """Read a training table without trials. A column may still say which rows belong together."""
        if self.history:
            raise InputError("`history` needs the participant and task columns in X. Add them.")
        held_out = columns.task if self.scheme == "task" else columns.participant
        keys, raw = _open_plain(frame, self.features or (), _column_named(frame, held_out))
        table = self._join_candidate_features(keys, with_few_codes_as_categories(raw))
        return table, plain_inputs(table, None, columns)

    def _join_candidate_features(self, keys: pd.DataFrame, raw: RawTable) -> pd.DataFrame:
        """Put each column that may be a feature beside the keys."""
        raw.require(self.features or (), "It is among `features`, so add it.")
        allowed = self.features or raw.frame.columns
        names = [name for name in raw.frame if name in allowed and name not in keys]
        features = pd.DataFrame({name: feature_column(raw, name) for name in names})
        return pd.concat([keys, features], axis=1)

    def _read_rows_to_score(self, X: Any) -> tuple[pd.DataFrame, list[Doubt]]:
        """Read the keys and the model's inputs. Also return the doubts about categories that it never saw."""
        check_is_fitted(self)
        frame = self._as_frame(X, reset=False)
        if self.inputs_.level == PARTICIPANT and _column_named(frame, self.inputs_.aliases["task"]):
            raise InputError(
                "This model scores participants, and X has trials. Give it one row a participant."
            )
        if self.inputs_.level == ROW:
            _, raw = _open_plain(frame, list(self.inputs_.groups), None)
            keys = keys_to_score(raw)
        else:
            raw = _open_keyed(frame, self.columns or Columns())
            keys = key_cells(raw, self.inputs_.extra_keys)
        table = keys.join(self.inputs_.read(raw))
        return self.screening_.with_known_categories(table.reset_index(drop=True))

    def _predict(self, X: Any) -> tuple[Predictions, list[Doubt]]:
        """Predict every row, and find what is wrong with any of them."""
        table, doubts = self._read_rows_to_score(X)
        features = self.inputs_.features(table)
        # Mixed-up trials are the very thing that `permutation_importance` asks about when it shuffles a key.
        if self.inputs_.relative and not has_shuffled_keys(table, self.inputs_):
            doubts += self.screening_.parts(table)
        doubts += self.screening_.missing_features(features)
        doubts += self.screening_.other_units(table, features)
        return self.ensemble_.predict(features), [doubt for doubt in doubts if doubt.rows.any()]

    def _scores(self, X: Any) -> Floats:
        """Score the rows. One that can't be scored rightly gets NaN, and a warning says why."""
        predictions, doubts = self._predict(X)
        _warn_of(doubts)
        scores = predictions.scores.astype(float)
        scores[is_withheld(doubts, len(scores))] = np.nan
        return scores


class GazeClassifier(ClassifierMixin, _GazeEstimator):
    """The search of one fold of `tune`, for a binary or a nominal target, as a scikit-learn classifier.

    It searches, averages and calibrates models, and chooses a threshold. `X` is any DataFrame or array.
    The inner folds hold out the `groups` that `fit` is given, or else the participants or tasks that `X`
    names, or else single rows. For a row that can't be scored rightly, as in `Model.predict`,
    `predict_proba` gives NaN and `predict` raises the reason.

    Args:
        scheme: What the inner folds hold out, as in `Validation`.
        models: The model families to try, as in `Search`.
        trials: The most trials, as in `Search`.
        seconds: The time after which no further trial is started.
        relative: Whether to add each feature's share, z-score and rank within its trial. It needs whole
            trials by the column `trial_rows`, or those features themselves, as `extract_features` gives them.
        history: Whether to use how the training participants labelled the same code.
        columns: How to read a table that gazeload did not make.
        features: The only columns that may be features. By default, they are chosen as in `tune`.
        threshold: How `threshold_` is chosen, as in `Search`.
        metric: The scikit-learn scorer that judges the trials, as in `Search`.
        random_state: The seed of the search.

    Attributes:
        pipelines_: The fitted scikit-learn pipelines whose calibrated outputs are averaged. They take what
            `model_inputs` gives.
        recipes_: The family, the settings and the `weight` of each of those, the heaviest first.
        trials_: A table of every trial of the search.
        threshold_: The probability above which `predict` gives `classes_[1]`. With more than two classes,
            it is None and the likeliest class is predicted.

    Examples:
        >>> study = gazeload.simulate("small", participants=4, tasks=2)
        >>> table = gazeload.extract_features(study, "fragment")
        >>> labels = table.pop("demanding")
        >>> classifier = gazeload.GazeClassifier(models=["logistic"], trials=1).fit(table, labels)
        >>> classifier.predict_proba(table).shape
        (48, 2)
    """

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        labels = column_or_1d(y, warn=True)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"A classifier needs two classes or more, but y has {len(self.classes_)} class.")
        if len(self.classes_) == 2:
            kind = kind_named("binary")
        else:
            kind = kind_named("nominal", [str(name) for name in self.classes_])
            # The labels of a nominal target count from 1.
            codes += 1
        self._fit(X, codes.astype(float), kind, getattr(y, "name", None), groups)
        self.threshold_ = getattr(self.ensemble_.decision, "threshold", None)
        return self

    def predict_proba(self, X: Any) -> Floats:
        scores = self._scores(X)
        is_nominal = scores.ndim > 1
        return scores if is_nominal else np.column_stack([1 - scores, scores])

    def predict(self, X: Any) -> Any:
        predictions, doubts = self._predict(X)
        refusals = [str(doubt) for doubt in doubts if doubt.withholds]
        if refusals:
            raise InputError(" ".join(refusals))
        _warn_of(doubts)
        codes = predictions.predicted.astype(int)
        is_nominal = predictions.scores.ndim > 1
        if is_nominal:
            codes -= 1
        return self.classes_[codes]


class GazeRegressor(RegressorMixin, _GazeEstimator):
    """The search of one fold of `tune`, for a rating or any other number, as a scikit-learn regressor.

    It takes the same tables as `GazeClassifier`, and has the same fitted attributes but for the threshold.

    Args:
        scheme: What the inner folds hold out, as in `Validation`.
        models: The model families to try, as in `Search`.
        trials: The most trials, as in `Search`.
        seconds: The time after which no further trial is started.
        relative: Whether to add each feature's share, z-score and rank within its trial. It needs whole
            trials by the column `trial_rows`, or those features themselves, as `extract_features` gives them.
        history: Whether to use how the training participants labelled the same code.
        columns: How to read a table that gazeload did not make.
        features: The only columns that may be features. By default, they are chosen as in `tune`.
        threshold: Has no effect on a number.
        metric: The scikit-learn scorer that judges the trials, as in `Search`.
        random_state: The seed of the search.
    """

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        labels = column_or_1d(y, dtype=float, warn=True)
        if not np.isfinite(labels).all():
            raise InputError("y holds NaN or infinity. Leave out the unlabelled rows.")
        return self._fit(X, labels, kind_named("continuous"), getattr(y, "name", None), groups)

    def predict(self, X: Any) -> Floats:
        return self._scores(X)


def as_estimator(model: Model) -> GazeClassifier | GazeRegressor:
    """Turn a model of a feature table into a fitted estimator, for scikit-learn's own tools.

    The estimator takes a table such as `extract_features` gives, and scores it as the model does. A binary
    target's classes are 0 and 1. A clone that is fitted again repeats the model's search on the rows that it
    is given, so cross-validation stays honest. The clones of a model of format 1, which does not know its
    search, run the default one.

    Args:
        model: A `Model` that reads only the feature table, which a sequence model does not.

    Returns:
        A fitted `GazeClassifier`, or a `GazeRegressor` if the target is a number.

    Examples:
        >>> # `result` is from the example of `tune`.
        >>> from sklearn.metrics import get_scorer
        >>> table = gazeload.extract_features("study", "fragment")
        >>> estimator = gazeload.as_estimator(result.model)
        >>> get_scorer("roc_auc")(estimator, table, table["demanding"]) > 0.7
        True
        >>> list(estimator.pipelines_[0].named_steps)
        ['encode', 'learn']
    """
    trained = model.trained
    if trained.inputs.series:
        raise InputError("This model reads fixations and code, not a table, so it can't be an estimator.")
    params = _estimator_params(model)
    is_classifier = trained.kind.estimator_type == "classifier"
    estimator = GazeClassifier(**params) if is_classifier else GazeRegressor(**params)
    estimator.inputs_ = trained.inputs
    estimator.ensemble_ = trained.ensemble
    estimator.screening_ = trained.screening
    if not is_classifier:
        return estimator

    estimator.threshold_ = getattr(trained.ensemble.decision, "threshold", None)
    if model.target.order:
        names = trained.kind.decode_labels(np.arange(1.0, len(model.target.order) + 1))
        # scikit-learn's scorers count on sorted classes.
        estimator.classes_ = np.sort(names)
        estimator.ensemble_ = trained.ensemble.reorder_classes(np.argsort(names))
    else:
        estimator.classes_ = np.arange(2)
    return estimator


def _estimator_params(model: Model) -> dict[str, Any]:
    """Give the parameters with which an estimator repeats a model's search on the model's features."""
    inputs = model.trained.inputs
    features_by_group: dict[str, list[str]] = {}
    for feature, group in inputs.groups.items():
        features_by_group.setdefault(group, []).append(feature)
    columns = Columns(**inputs.aliases, keys=inputs.extra_keys, groups=features_by_group, dwell=inputs.dwell)

    params = dict(model.trained.search or {})
    # The feature settings are those of the table that the estimator is given.
    params.pop("feature_settings", None)
    params.update(
        relative=inputs.relative, history=inputs.history, columns=columns, features=list(inputs.groups)
    )
    return params


def _check_inner_folds(data: Dataset, scheme: type[Scheme], seed: int) -> None:
    if not inner_folds(data.keys, scheme, seed):
        held_out = " and ".join(PLURALS[column] for column in scheme.held_out)
        raise InputError(f"Too few {held_out} to tune on (n_samples={len(data)}). Give at least two.")


def _check_tabular(families: Sequence[Family]) -> None:
    for family in families:
        if family.series:
            raise InputError(
                f"The model '{family.name}' reads fixations and code, not a table. Use `tune` on a study."
            )


def _column_named(frame: pd.DataFrame, wanted: str) -> str | None:
    """Find the column with this name, however it is spelled."""
    return next((name for name in frame if normal_name(name) == normal_name(wanted)), None)


def _has_trials(frame: pd.DataFrame, columns: Columns) -> bool:
    """Tell whether a table has the keys of trials, or one row for each participant."""
    if columns.keys:
        return True
    participant = _column_named(frame, columns.participant)
    if participant is None:
        # A column that the user has named must be there, and reading the keys will say so.
        return columns.participant != PARTICIPANT
    return bool(_column_named(frame, columns.task) or frame[participant].is_unique)


def _open_keyed(frame: pd.DataFrame, columns: Columns) -> RawTable:
    """Open a table with keys. Those may repeat, as scikit-learn's tools shuffle columns and resample rows."""
    raw = read_table(frame, [*KEY_COLUMNS, *columns.keys], columns.aliases, "X")
    if len(raw.frame) < len(frame):
        raise InputError(f"X has {len(frame) - len(raw.frame):,} empty rows. Leave them out.")
    return with_one_task(raw)


def _open_plain(
    frame: pd.DataFrame, features: Sequence[str], group_column: str | None
) -> tuple[pd.DataFrame, RawTable]:
    """Open a table without trials, and make keys for it.

    Columns take the spellings of `features`. `group_column` says which rows belong together.
    """
    spellings = {normal_name(name): name for name in features}
    names = [name if name in features else spellings.get(normal_name(name), name) for name in frame]
    row_numbers = range(1, len(frame) + 1)
    frame = frame.set_axis(names, axis=1).set_axis(row_numbers)
    groups = None if group_column is None else _group_names(frame.pop(group_column))
    # The key `task` also keeps a row whose features are all missing.
    frame = frame.rename(columns={"task": "task (feature)"}).assign(task="row")
    raw = RawTable.as_named(frame, "X")
    return row_keys(raw, groups), raw


def _with_groups(data: Dataset, scheme: type[Scheme], groups: Any) -> Dataset:
    """Let the user's `groups` stand for what the scheme holds out."""
    if np.ndim(groups) == 2 and np.shape(groups)[1] == 1:
        groups = np.ravel(groups)
    units = {column: _group_names(values) for column, values in scheme.units(groups).items()}
    return replace(data, keys=data.keys.assign(**units))


def _group_names(groups: pd.Series) -> Any:
    """Turn each row's group into text. None may be missing."""
    missing = groups.isna().sum()
    if missing:
        raise InputError(f"{missing:,} rows have no '{groups.name}'. Give each row's group.")
    return groups.astype("str").to_numpy()


def _relative_if_whole(inputs: Inputs, table: pd.DataFrame) -> Inputs:
    """Keep the features relative to the trial only if the table shows that no split has cut its trials."""
    if not inputs.relative:
        return inputs
    is_in_whole_trial = inputs.carries_derived(table) | is_counted_whole(table, inputs)
    if is_in_whole_trial.all():
        return inputs
    notice(
        "No features are set relative to their trial, as X does not show that its trials are whole. For "
        f"those, split by participant or task, and give X a column '{TRIAL_ROWS}' with each trial's size."
    )
    return replace(inputs, relative=False)


def _warn_of(doubts: Sequence[Doubt]) -> None:
    for doubt in doubts:
        warn("row", str(doubt))
