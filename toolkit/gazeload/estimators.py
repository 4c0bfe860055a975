"""The search of `tune` as scikit-learn estimators, with no outer folds and no store."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
from threadpoolctl import threadpool_limits

from gazeload.features.given_tables import KEY_COLUMNS, Columns, feature_column, typed_keys
from gazeload.files.raw_table import RawTable
from gazeload.files.table_reading import read_table
from gazeload.modelling.input_choice import choose_inputs
from gazeload.modelling.training import TrainingTable
from gazeload_base.arrays import Floats
from gazeload_base.errors import InputError
from gazeload_pipelines.data.schemes import PLURALS, scheme_named
from gazeload_pipelines.search.choice import search_models
from gazeload_pipelines.search.inner import inner_folds
from gazeload_pipelines.search.options import Search, families_for
from gazeload_pipelines.targets.metrics import Predictions
from gazeload_pipelines.targets.target_kind import TargetKind, kind_named


class _GazeEstimator(BaseEstimator):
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
        random_state: Any = 0,
    ) -> None:
        self.scheme = scheme
        self.models = models
        self.trials = trials
        self.seconds = seconds
        self.relative = relative
        self.history = history
        self.columns = columns
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fit(self, X: Any, labels: Floats, kind: TargetKind, target: Any) -> Self:
        columns, scheme = self.columns or Columns(), scheme_named(self.scheme)
        search = Search(
            models=self.models,
            trials=self.trials,
            seconds=self.seconds,
            relative=self.relative,
            history=self.history,
        )
        raw, table = self._open(X, reset=True)
        check_consistent_length(table, labels)
        features = {name: feature_column(raw, name) for name in raw.frame if name not in table}
        table = pd.concat([table, pd.DataFrame(features)], axis=1).reset_index(drop=True)
        self.inputs_ = choose_inputs(table, target, columns, search)
        data = TrainingTable(table, pd.Series(labels), kind, self.inputs_).dataset()
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        if not inner_folds(data.keys, scheme, seed):
            held_out = " and ".join(PLURALS[column] for column in scheme.held_out)
            raise InputError(f"Too few {held_out} to tune on (n_samples={len(data)}). Give at least two.")
        families = families_for(search, data)
        if beyond := [family.name for family in families if family.series]:
            raise InputError(
                f"The model '{beyond[0]}' reads fixations and code, not a table. Use `tune` on a study."
            )
        with threadpool_limits(1):
            tuned = search_models(data, scheme, families, search, seed)
        self.predictor_, self.recipes_, self.trials_ = (
            tuned.predictor,
            tuned.recipes,
            pd.DataFrame(tuned.trials),
        )
        return self

    def _predict(self, X: Any) -> Predictions:
        check_is_fitted(self)
        raw, keys = self._open(X, reset=False)
        return self.predictor_.predict(self.inputs_.features(keys.join(self.inputs_.read(raw))))

    def _open(self, X: Any, reset: bool) -> tuple[RawTable, pd.DataFrame]:
        """The table and its keys. Without column names, every row counts as a participant of its own."""
        columns = self.columns or Columns()
        if isinstance(X, pd.DataFrame) and not pd.api.types.is_integer_dtype(X.columns):
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            values = validate_data(self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan")
            X = (
                pd.DataFrame(values)
                .add_prefix("x_")
                .assign(participant=range(len(values)), task=range(len(values)))
            )
            columns = Columns()
        raw = read_table(X, [*KEY_COLUMNS, *columns.keys], columns.aliases, "X")
        return raw, typed_keys(raw, columns.keys)


class GazeClassifier(ClassifierMixin, _GazeEstimator):
    """Searches, averages and calibrates models for a binary target, and chooses its threshold.

    `X` is a feature table as `tune` takes it, with its participant and task columns, which the inner folds
    hold out by `scheme`. Give whole trials, as features are set relative to their trial. The other
    parameters are those of `Search`. After `fit`, `recipes_` and `trials_` tell what was chosen, and
    `threshold_` is the probability above which `predict` gives `classes_[1]`.
    """

    def fit(self, X: Any, y: Any) -> Self:
        labels = column_or_1d(y, warn=True)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) != 2:
            raise InputError(
                f"Only binary classification is supported, but y has {len(self.classes_)} class(es)."
            )
        self._fit(X, codes.astype(float), kind_named("binary"), getattr(y, "name", None))
        self.threshold_ = vars(self.predictor_.decision)["threshold"]
        return self

    def predict_proba(self, X: Any) -> Floats:
        scores = self._predict(X).scores
        return np.column_stack([1 - scores, scores])

    def predict(self, X: Any) -> Any:
        positions = self._predict(X).predicted.astype(int)
        return self.classes_[positions]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class GazeRegressor(RegressorMixin, _GazeEstimator):
    """As `GazeClassifier`, for a rating or any other number."""

    def fit(self, X: Any, y: Any) -> Self:
        labels = column_or_1d(y, dtype=float, warn=True)
        if not np.isfinite(labels).all():
            raise InputError("y holds NaN or infinity. Leave out the unlabelled rows.")
        return self._fit(X, labels, kind_named("continuous"), getattr(y, "name", None))

    def predict(self, X: Any) -> Floats:
        return self._predict(X).scores
