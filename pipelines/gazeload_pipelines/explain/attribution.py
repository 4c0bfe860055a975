"""Attribution: sharing out the difference between a row's score and a reference row's among the columns.

Rows have the shape (rows, columns), references (references, columns), and an attribution (references, rows,
columns). Each estimator is attributed on its own scale, such as log-odds. The result is then carried through
each later step by the rescale rule (Chen, Lundberg and Lee 2022).
"""

from collections.abc import Callable
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble, preprocessing
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.pipeline import Pipeline
from sklearn.tree import BaseDecisionTree, DecisionTreeClassifier
from sklearn.utils import gen_batches

from gazeload_base.arrays import Bools, Floats, Ints, ratio
from gazeload_pipelines.ensemble import UndersamplingEnsemble
from gazeload_pipelines.models.averaging import AveragingEnsemble, CalibratedModel
from gazeload_pipelines.models.boosters import native_booster
from gazeload_pipelines.models.estimators import StandardizedTargetRegressor, output_of
from gazeload_pipelines.models.gaussian_process import AdditiveGaussianProcess

# From the rows and the references to their attribution, on an estimator's own scale.
Explainer = Callable[[Floats, Floats], Floats]
_COLUMNWISE_STEPS = (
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
# The size of a matrix of mixed rows that is scored in one call.
CELLS_AT_ONCE = 2_000_000
# Where a row's attribution cancels out to less than this share, its sum is mostly rounding.
_CANCELLED = 1e-4


def attribute_scores(model: CalibratedModel, rows: Floats, references: Floats) -> Floats:
    """Attribute a model's scores to its encoded columns, of which the last is any history."""
    width = len(model.selected)
    attribution = np.zeros((len(references), *rows.shape))
    attribution[..., :width] = _attribute_outputs(model.estimator, rows[:, :width], references[:, :width])
    calibration = model.calibration
    if calibration is None:
        return attribution

    outputs, history = model.outputs(rows)
    reference_outputs, reference_history = model.outputs(references)
    evidence = differences(calibration.evidence(outputs), calibration.evidence(reference_outputs))
    attribution = rescale(attribution, calibration.slope * evidence)
    if model.history:
        attribution[..., -1] = calibration.history_weight * differences(history, reference_history)

    scores = calibration.apply(outputs, history)
    reference_scores = calibration.apply(reference_outputs, reference_history)
    return rescale(attribution, differences(scores, reference_scores))


def differences(rows: Floats, references: Floats) -> Floats:
    """Subtract each reference's values from each row's. The result has the shape (references, rows, ...)."""
    return rows[None] - references[:, None]


def rescale(attribution: Floats, new_totals: Floats) -> Floats:
    """Carry an attribution through a rising curve, so that it adds up to `new_totals`.

    Where a total cancels out or changes its sign, the curve's slope can't be told from it. It then gets the
    row's least-squares slope over all references.
    """
    totals = attribution.sum(axis=-1)
    sizes = np.abs(attribution).sum(axis=-1)
    is_clear = (np.abs(totals) > _CANCELLED * sizes) & (new_totals * totals >= 0)
    usual_slopes = ratio((new_totals * totals).sum(axis=0), np.square(totals).sum(axis=0), 1)
    slopes = np.where(is_clear, ratio(new_totals, totals), usual_slopes)
    return attribution * slopes[..., None]


def antithetic_orders(players: int, pairs: int, rng: np.random.Generator) -> Ints:
    """Draw orders in which players join a coalition, for a sampled Shapley value.

    The result has each player's turn, in the shape (2 * pairs, players). Its second half reverses the first,
    which makes the value exact where at most two players interact.
    """
    turns = np.array([rng.permutation(players) for _ in range(pairs)])
    return np.vstack([turns, players - 1 - turns])


def coalitions_along(turns: Ints) -> Bools:
    """List the coalitions that one order passes through, from the empty one: (players + 1, players)."""
    sizes = np.arange(len(turns) + 1)
    return turns < sizes[:, None]


# The make-up of an estimator


def members_of(estimator: Any, width: int) -> list[tuple[Any, Ints]]:
    """List the estimators that do an estimator's work, each with its columns."""
    if isinstance(estimator, UndersamplingEnsemble):
        return list(zip(estimator.estimators_, estimator.estimators_features_, strict=True))
    if isinstance(estimator, StandardizedTargetRegressor):
        estimator = estimator.regressor_
    return [(estimator, np.arange(width))]


def count_permuted_columns(model: CalibratedModel) -> int:
    """Count the columns that have to be tried one by one, which is what makes an attribution slow."""
    members = members_of(model.estimator, len(model.selected))
    return sum(len(columns) for member, columns in members if _quick_explainer(member, len(columns)) is None)


def split_columnwise(estimator: Any) -> tuple[Callable[[Floats], Floats], Any]:
    """Split a pipeline into a function for its first steps that keep the columns apart, and the rest."""
    if not isinstance(estimator, Pipeline):
        return np.asarray, estimator
    transformers = [step for _, step in estimator.steps[:-1]]
    columnwise = list(takewhile(_is_columnwise, transformers))

    def transform(X: Floats) -> Floats:
        for step in columnwise:
            X = step.transform(X)
        return np.asarray(X)

    if len(columnwise) == len(transformers):
        return transform, estimator[-1]
    return transform, estimator[len(columnwise) :]


def _is_columnwise(step: Any) -> bool:
    is_elementwise_function = isinstance(getattr(step, "func", None), np.ufunc)
    return is_elementwise_function or isinstance(step, _COLUMNWISE_STEPS)


def tree_nodes(ensemble: AveragingEnsemble) -> pd.DataFrame | None:
    """Tabulate the first member's nodes, or return None unless it is a single tree.

    The root comes first, and -1 is no child. Rows whose `feature` is at most the `threshold` go on to `left`.
    `positive` is a node's share of positive rows.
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


# An explainer for each kind of estimator


def _attribute_outputs(estimator: Any, rows: Floats, references: Floats) -> Floats:
    """Attribute an estimator's outputs, as the mean of its members' attributions."""
    members = members_of(estimator, rows.shape[1])
    takes_votes = isinstance(estimator, UndersamplingEnsemble) and estimator.voting == "hard"
    scale = estimator.scale_ if isinstance(estimator, StandardizedTargetRegressor) else 1
    attribution = np.zeros((len(references), *rows.shape))
    for member, columns in members:
        of_member = _attribute_member(member, rows[:, columns], references[:, columns], takes_votes)
        attribution[..., columns] += of_member * scale / len(members)
    return attribution


def _attribute_member(member: Any, rows: Floats, references: Floats, takes_votes: bool) -> Floats:
    """Attribute one member's outputs, or the votes that follow from them."""
    outputs = output_of(member, rows)
    reference_outputs = output_of(member, references)
    if takes_votes:
        outputs = (outputs > 0.5).astype(float)
        reference_outputs = (reference_outputs > 0.5).astype(float)
    explain = _quick_explainer(member, rows.shape[1]) or partial(_explain_by_permutations, member)
    return rescale(explain(rows, references), differences(outputs, reference_outputs))


def _quick_explainer(estimator: Any, width: int) -> Explainer | None:
    """Find the quick way to explain an estimator, if its make-up is known."""
    transform, last_steps = split_columnwise(estimator)
    # A regressor of a transformed target is explained on that target's scale.
    last_steps = getattr(last_steps, "regressor_", last_steps)
    explain = _explainer_of_last_steps(last_steps, width)
    if explain is None:
        return None
    return lambda rows, references: explain(transform(rows), transform(references))


def _explainer_of_last_steps(estimator: Any, width: int) -> Explainer | None:
    """Recognise a constant, our Gaussian process, a linear model, one on a known basis, or trees."""
    if isinstance(estimator, DummyClassifier | DummyRegressor):
        return partial(_explain_linear, np.zeros(width))
    if isinstance(estimator, AdditiveGaussianProcess):
        return partial(_explain_gaussian_process, estimator)
    if np.size(getattr(estimator, "coef_", ())) == width:
        return partial(_explain_linear, np.ravel(estimator.coef_))
    if isinstance(estimator, Pipeline) and len(estimator) == 2 and hasattr(estimator[1], "coef_"):
        basis = estimator[0]
        coefficients = np.ravel(estimator[1].coef_)
        if isinstance(basis, preprocessing.SplineTransformer):
            return partial(_explain_splines, basis, coefficients)
        if isinstance(basis, Nystroem) and basis.kernel == "rbf" and basis.gamma:
            return partial(_explain_nystroem, basis, coefficients)
    if width > _MOST_NODES:
        return None
    booster = native_booster(estimator)
    if booster is not None:
        return partial(_explain_trees, booster)
    if _has_small_trees(estimator):
        return partial(_explain_trees, estimator)
    return None


def _has_small_trees(estimator: Any) -> bool:
    trees = estimator.estimators_ if isinstance(estimator, _FORESTS) else [estimator]
    return all(isinstance(tree, BaseDecisionTree) and tree.tree_.node_count <= _MOST_NODES for tree in trees)


def _explain_linear(slopes: Floats, rows: Floats, references: Floats) -> Floats:
    return differences(rows, references) * slopes


def _explain_splines(splines: Any, coefficients: Floats, rows: Floats, references: Floats) -> Floats:
    """Attribute to each column the difference in its own curve."""

    def curves(X: Floats) -> Floats:
        terms = np.asarray(splines.transform(X)) * coefficients
        return terms.reshape(*X.shape, -1).sum(axis=-1)

    return differences(curves(rows), curves(references))


def _explain_nystroem(kernel: Nystroem, coefficients: Floats, rows: Floats, references: Floats) -> Floats:
    """Attribute a linear model on Nystroem's features, as the weighted RBF basis that it is."""
    scale = np.sqrt(kernel.gamma)
    centers = np.asarray(kernel.components_) * scale
    weights = coefficients @ kernel.normalization_
    return _explain_rbf(centers, weights, rows * scale, references * scale)


def _explain_gaussian_process(process: AdditiveGaussianProcess, rows: Floats, references: Floats) -> Floats:
    """Add up the attributions of the linear part, each RBF basis and the units' effects."""
    attribution = _explain_linear(process.slopes_, rows, references)
    for basis, weights in process.bases_:
        of_basis = _explain_rbf(basis.centers, weights, basis.scaled(rows), basis.scaled(references))
        attribution[..., basis.columns] += of_basis
    for column, effects in zip(process.identities_, process.effects_, strict=True):
        row_effects = effects[rows[:, column].astype(int)]
        reference_effects = effects[references[:, column].astype(int)]
        attribution[..., column] = differences(row_effects, reference_effects)
    return attribution


def _explain_rbf(centers: Floats, weights: Floats, rows: Floats, references: Floats) -> Floats:
    """Attribute the weighted sum of exp(-squared distance to each center).

    A squared distance is a sum over the columns, so only the exponential needs the rescale rule.
    """
    squared_distances = euclidean_distances(rows, centers, squared=True)
    heights = np.exp(-squared_distances)
    attribution = []
    for reference in references:
        reference_distances = np.square(reference - centers).sum(axis=1)
        changes = squared_distances - reference_distances
        secants = ratio(heights - np.exp(-reference_distances), changes, 0)
        # Where the distance hardly changes, the tangent stands in for the secant.
        slopes = weights * np.where(np.abs(changes) > 1e-6, secants, -heights)
        # In a column, the squared distance changes by (x - r) * (x + r - 2 * center).
        multipliers = (rows + reference) * slopes.sum(axis=1, keepdims=True) - 2 * slopes @ centers
        attribution.append((rows - reference) * multipliers)
    return np.array(attribution)


def _explain_trees(trees: Any, rows: Floats, references: Floats) -> Floats:
    """Run interventional TreeSHAP against one reference at a time."""
    # It takes seconds to load.
    import shap

    explainer = shap.TreeExplainer(trees, references, feature_perturbation="interventional")
    rounded_references = references.astype(explainer.model.input_dtype).astype(float)
    attribution = []
    for reference in rounded_references:
        # A new explainer for each reference would read all trees again, which takes ten times as long.
        explainer.data = reference[None]
        explainer.data_missing = np.isnan(reference[None])
        values = explainer.shap_values(np.ascontiguousarray(rows), check_additivity=False)
        if values.ndim == 3:
            # The last class is the positive one.
            values = values[..., -1]
        attribution.append(values)
    return np.array(attribution)


def _explain_by_permutations(estimator: Any, rows: Floats, references: Floats) -> Floats:
    """Turn each reference into each row one column at a time, and attribute each step to its column.

    Group values sample orders in the same way, but use the same orders for all references, because a loss
    needs each coalition's mean score. Here each reference gets its own pair, which covers more orders.
    """
    width = rows.shape[1]
    rng = np.random.default_rng(0)
    rows_at_once = max(1, CELLS_AT_ONCE // (width + 1) ** 2)
    attribution = np.zeros((len(references), *rows.shape))
    for number, reference in enumerate(references):
        orders = antithetic_orders(width, pairs=1, rng=rng)
        for turns in orders:
            coalitions = coalitions_along(turns)
            for chunk in gen_batches(len(rows), rows_at_once):
                mixed = np.where(coalitions, rows[chunk, None], reference)
                outputs = output_of(estimator, mixed.reshape(-1, width))
                steps = np.diff(outputs.reshape(len(mixed), -1))
                attribution[number, chunk] += steps[:, turns] / len(orders)
    return attribution
