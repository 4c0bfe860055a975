"""Credit for the estimators whose make-up allows an exact and quick way: linear models and trees."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn import ensemble, preprocessing
from sklearn.pipeline import Pipeline
from sklearn.tree import BaseDecisionTree

from gazeload_base.arrays import Floats
from gazeload_pipelines.models.boosters import lightgbm, xgboost
from gazeload_pipelines.models.credit import gaps

Creditor = Callable[[Floats, Floats], Floats]
_BY_COLUMN = (
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)
_FORESTS = (
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
)
# shap numbers a tree's nodes and columns with 16 bits.
_MOST_NODES = 2**15 - 1


def creditor_of(estimator: Any, width: int) -> Creditor | None:
    """A function that gives credit on the estimator's own scale, such as log-odds. Not every one has it."""
    transform, last = split_by_column(estimator)
    last = getattr(last, "regressor_", last)
    if np.size(getattr(last, "coef_", ())) == width:
        inner = partial(_of_slopes, np.ravel(last.coef_))
    elif width <= _MOST_NODES and _has_small_trees(last):
        inner = partial(_of_trees, last)
    else:
        return None
    return lambda X, references: inner(np.asarray(transform(X)), np.asarray(transform(references)))


def split_by_column(estimator: Any) -> tuple[Callable[[Floats], Floats], Any]:
    """A pipeline's transformers and its last step, if they keep the columns apart. Any other stays whole."""
    steps = [step for _, step in estimator.steps] if isinstance(estimator, Pipeline) else []
    if len(steps) > 1 and all(map(_keeps_columns_apart, steps[:-1])):
        return estimator[:-1].transform, steps[-1]
    return np.asarray, steps[0] if len(steps) == 1 else estimator


def _keeps_columns_apart(step: Any) -> bool:
    return isinstance(step, _BY_COLUMN) or isinstance(getattr(step, "func", None), np.ufunc)


def _has_small_trees(model: Any) -> bool:
    trees = model.estimators_ if isinstance(model, _FORESTS) else [model]
    return isinstance(model, lightgbm.Booster | xgboost.Booster) or all(
        isinstance(one, BaseDecisionTree) and one.tree_.node_count <= _MOST_NODES for one in trees
    )


def _of_slopes(slopes: Floats, X: Floats, references: Floats) -> Floats:
    return gaps(X, references) * slopes


def _of_trees(model: Any, X: Floats, references: Floats) -> Floats:
    # It takes seconds to load.
    import shap

    explainer, credit = shap.TreeExplainer(model, references, feature_perturbation="interventional"), []
    # A new explainer for each reference would read all trees again, which takes ten times as long.
    for reference in references.astype(explainer.model.input_dtype).astype(float):
        explainer.data, explainer.data_missing = reference[None], np.isnan(reference[None])
        values = explainer.shap_values(np.ascontiguousarray(X), check_additivity=False)
        credit.append(values[..., -1] if values.ndim == 3 else values)
    return np.array(credit)
