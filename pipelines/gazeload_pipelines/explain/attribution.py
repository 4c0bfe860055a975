"""Sharing out the difference between a row's output and a reference row's among the columns."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble, preprocessing
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.pipeline import Pipeline
from sklearn.tree import BaseDecisionTree, DecisionTreeClassifier

from gazeload_base.arrays import Floats, Ints, ratio
from gazeload_pipelines.ensemble import UndersamplingEnsemble
from gazeload_pipelines.models.averaging import AveragingEnsemble, CalibratedModel
from gazeload_pipelines.models.boosters import native_booster
from gazeload_pipelines.models.estimators import StandardizedTargetRegressor, output_of
from gazeload_pipelines.models.gaussian_process import AdditiveGaussianProcess

# From the rows and the references to their attribution, on an estimator's own scale, such as log-odds.
Explainer = Callable[[Floats, Floats], Floats]
_COLUMNWISE = (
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
_CELLS_AT_ONCE = 2_000_000
# Where a row's attribution cancels out to less than this share, its sum is mostly rounding.
_CANCELLED = 1e-4


def differences(rows: Floats, references: Floats) -> Floats:
    """Subtract each reference's values from each row's. The result has the shape (references, rows, ...)."""
    return rows[None] - references[:, None]


def rescale(attribution: Floats, wanted: Floats) -> Floats:
    """Carry an attribution through a rising curve, after which the differences are `wanted`."""
    total = attribution.sum(axis=-1)
    usual_slope = ratio((wanted * total).sum(axis=0), np.square(total).sum(axis=0), 1)
    is_clear = (np.abs(total) > _CANCELLED * np.abs(attribution).sum(axis=-1)) & (wanted * total >= 0)
    return attribution * np.where(is_clear, ratio(wanted, total), usual_slope)[..., None]


def attribute_scores(model: CalibratedModel, rows: Floats, references: Floats) -> Floats:
    """Attribute a model's scores to its encoded columns, of which the last is any history."""
    columns = slice(len(model.selected))
    attribution = np.zeros((len(references), *rows.shape))
    attribution[..., columns] = _attribute_outputs(model.estimator, rows[:, columns], references[:, columns])
    curve = model.calibration
    if curve is None:
        return attribution
    outputs, history = model.outputs(rows)
    reference_outputs, reference_history = model.outputs(references)
    evidence = differences(curve.evidence(outputs), curve.evidence(reference_outputs))
    attribution = rescale(attribution, curve.slope * evidence)
    if model.history:
        attribution[..., -1] = curve.history_weight * differences(history, reference_history)
    scores = differences(curve.apply(outputs, history), curve.apply(reference_outputs, reference_history))
    return rescale(attribution, scores)


def members_of(estimator: Any, width: int) -> list[tuple[Any, Ints]]:
    """List the estimators that do an estimator's work, each with its columns."""
    if isinstance(estimator, UndersamplingEnsemble):
        return list(zip(estimator.estimators_, estimator.estimators_features_, strict=True))
    if isinstance(estimator, StandardizedTargetRegressor):
        estimator = estimator.regressor_
    return [(estimator, np.arange(width))]


def tried_columns(model: CalibratedModel) -> int:
    """Count the columns that have to be tried one by one, which is what makes an attribution slow."""
    members = members_of(model.estimator, len(model.selected))
    return sum(len(columns) for member, columns in members if _explainer_of(member, len(columns)) is None)


def split_columnwise(estimator: Any) -> tuple[Callable[[Floats], Floats], Any]:
    """Split a pipeline into its first steps that keep the columns apart, and the rest."""
    if not isinstance(estimator, Pipeline):
        return np.asarray, estimator
    count = 0
    while count < len(estimator) - 1 and _is_columnwise(estimator[count]):
        count += 1
    rest = estimator[-1] if count == len(estimator) - 1 else estimator[count:]

    def transform(X: Floats) -> Floats:
        for position in range(count):
            X = estimator[position].transform(X)
        return np.asarray(X)

    return transform, rest


def _is_columnwise(step: Any) -> bool:
    return isinstance(step, _COLUMNWISE) or isinstance(getattr(step, "func", None), np.ufunc)


def _attribute_outputs(estimator: Any, rows: Floats, references: Floats) -> Floats:
    members = members_of(estimator, rows.shape[1])
    takes_votes = isinstance(estimator, UndersamplingEnsemble) and estimator.voting == "hard"
    scale = estimator.scale_ if isinstance(estimator, StandardizedTargetRegressor) else 1
    attribution = np.zeros((len(references), *rows.shape))
    for member, columns in members:
        own_rows, own_references = rows[:, columns], references[:, columns]
        explain = _explainer_of(member, len(columns)) or partial(_by_permutations, member)
        outputs = [output_of(member, own) for own in (own_rows, own_references)]
        if takes_votes:
            outputs = [(output > 0.5).astype(float) for output in outputs]
        own_attribution = rescale(explain(own_rows, own_references), differences(*outputs))
        attribution[..., columns] += own_attribution * scale / len(members)
    return attribution


def _explainer_of(estimator: Any, width: int) -> Explainer | None:
    """Find the quick way to explain an estimator of known make-up."""
    transform, rest = split_columnwise(estimator)
    rest = getattr(rest, "regressor_", rest)
    explain = _explainer_of_last_steps(rest, width)
    if explain is None:
        return None
    return lambda rows, references: explain(transform(rows), transform(references))


def _explainer_of_last_steps(estimator: Any, width: int) -> Explainer | None:
    if isinstance(estimator, DummyClassifier | DummyRegressor):
        return partial(_of_slopes, np.zeros(width))
    if isinstance(estimator, AdditiveGaussianProcess):
        return partial(_of_gaussian_process, estimator)
    if np.size(getattr(estimator, "coef_", ())) == width:
        return partial(_of_slopes, np.ravel(estimator.coef_))
    if isinstance(estimator, Pipeline) and len(estimator) == 2 and hasattr(estimator[1], "coef_"):
        basis, coefficients = estimator[0], np.ravel(estimator[1].coef_)
        if isinstance(basis, preprocessing.SplineTransformer):
            return partial(_of_splines, basis, coefficients)
        if isinstance(basis, Nystroem) and basis.kernel == "rbf" and basis.gamma:
            return partial(_of_nystroem, basis, coefficients)
    booster = native_booster(estimator)
    if width <= _MOST_NODES and (booster is not None or _has_small_trees(estimator)):
        return partial(_of_trees, estimator if booster is None else booster)
    return None


def _has_small_trees(estimator: Any) -> bool:
    trees = estimator.estimators_ if isinstance(estimator, _FORESTS) else [estimator]
    return all(isinstance(tree, BaseDecisionTree) and tree.tree_.node_count <= _MOST_NODES for tree in trees)


def _of_slopes(slopes: Floats, rows: Floats, references: Floats) -> Floats:
    return differences(rows, references) * slopes


def _of_splines(splines: Any, coefficients: Floats, rows: Floats, references: Floats) -> Floats:
    def effects(X: Floats) -> Floats:
        return (np.asarray(splines.transform(X)) * coefficients).reshape(*X.shape, -1).sum(axis=-1)

    return differences(effects(rows), effects(references))


def _of_nystroem(kernel: Nystroem, coefficients: Floats, rows: Floats, references: Floats) -> Floats:
    scale = np.sqrt(kernel.gamma)
    weights = coefficients @ kernel.normalization_
    return _of_rbf(np.asarray(kernel.components_) * scale, weights, rows * scale, references * scale)


def _of_gaussian_process(process: AdditiveGaussianProcess, rows: Floats, references: Floats) -> Floats:
    attribution = _of_slopes(process.slopes_, rows, references)
    for basis, weights in process.bases_:
        scaled_rows, scaled_references = basis.scaled(rows), basis.scaled(references)
        attribution[..., basis.columns] += _of_rbf(basis.centers, weights, scaled_rows, scaled_references)
    for column, effects in zip(process.identities_, process.effects_, strict=True):
        units, reference_units = rows[:, column].astype(int), references[:, column].astype(int)
        attribution[..., column] = differences(effects[units], effects[reference_units])
    return attribution


def _of_rbf(centers: Floats, weights: Floats, rows: Floats, references: Floats) -> Floats:
    """Attribute the weighted sum of exp(-squared distance to each centre).

    A squared distance is a sum over the columns, so only the exponential needs the rescale rule.
    """
    distances = euclidean_distances(rows, centers, squared=True)
    heights = np.exp(-distances)
    attribution = []
    for reference in references:
        reference_distances = np.square(reference - centers).sum(axis=1)
        changes = distances - reference_distances
        secants = ratio(heights - np.exp(-reference_distances), changes, 0)
        slopes = weights * np.where(np.abs(changes) > 1e-6, secants, -heights)
        # In a column, the squared distance changes by (x - r) * (x + r - 2 * centre).
        pulls = (rows + reference) * slopes.sum(axis=1, keepdims=True) - 2 * slopes @ centers
        attribution.append((rows - reference) * pulls)
    return np.array(attribution)


def _of_trees(model: Any, rows: Floats, references: Floats) -> Floats:
    # It takes seconds to load.
    import shap

    explainer = shap.TreeExplainer(model, references, feature_perturbation="interventional")
    attribution = []
    # A new explainer for each reference would read all trees again, which takes ten times as long.
    for reference in references.astype(explainer.model.input_dtype).astype(float):
        explainer.data = reference[None]
        explainer.data_missing = np.isnan(reference[None])
        values = explainer.shap_values(np.ascontiguousarray(rows), check_additivity=False)
        attribution.append(values[..., -1] if values.ndim == 3 else values)
    return np.array(attribution)


def _by_permutations(estimator: Any, rows: Floats, references: Floats) -> Floats:
    """Turn each reference into the row one column at a time, in a random order and in its reverse.

    That is exact where at most two columns interact.
    """
    width = rows.shape[1]
    rng = np.random.default_rng(0)
    rows_at_once = max(1, _CELLS_AT_ONCE // (width + 1) ** 2)
    attribution = np.zeros((len(references), *rows.shape))
    for number, reference in enumerate(references):
        order = rng.permutation(width)
        for places in (order, width - 1 - order):
            is_turned = places < np.arange(width + 1)[:, None]
            for first in range(0, len(rows), rows_at_once):
                chunk = slice(first, first + rows_at_once)
                mixed = np.where(is_turned, rows[chunk, None], reference)
                outputs = output_of(estimator, mixed.reshape(-1, width)).reshape(len(mixed), -1)
                attribution[number, chunk] += np.diff(outputs)[:, places] / 2
    return attribution


def tree_nodes(ensemble: AveragingEnsemble) -> pd.DataFrame | None:
    """The first member's nodes, where that is a single tree. The root comes first, and -1 is no child.

    Rows whose `feature` is at most the `threshold` go on to `left`. `positive` is a node's share of positive
    rows.
    """
    model = ensemble.models[0]
    member, columns = members_of(model.estimator, len(model.selected))[0]
    if not isinstance(member, DecisionTreeClassifier):
        return None
    tree = member.tree_
    names = model.encoder.get_feature_names_out()[model.selected][columns]
    is_split = tree.children_left >= 0
    return pd.DataFrame(
        {
            "feature": np.where(is_split, names[tree.feature.clip(0)], ""),
            "threshold": np.where(is_split, tree.threshold, np.nan),
            "left": tree.children_left,
            "right": tree.children_right,
            "rows": tree.n_node_samples,
            "positive": tree.value[:, 0, -1],
        }
    )
