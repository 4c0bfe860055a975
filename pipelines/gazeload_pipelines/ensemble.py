"""The undersampling ensemble of Abbad-Andaloussi et al. (ICPC 2022), around any base learner."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from imblearn.under_sampling import RandomUnderSampler
from scipy.special import digamma
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from gazeload_base.arrays import Floats, Ints
from gazeload_base.errors import InputError

# As in scikit-learn's `mutual_info_classif`.
_NEIGHBOURS = 3


class UndersamplingEnsemble(ClassifierMixin, BaseEstimator):
    """A classifier whose members each see equally many rows of every class, and their own best features.

    The defaults are those of the ICPC 2022 paper. Missing values become 0.

    Args:
        estimator: The classifier that each member is a copy of. The default is an unpruned decision tree.
        n_estimators: The number of members.
        k_features: How many features each member keeps, by their mutual information with its own rows'
            labels. None keeps all.
        voting: With "hard", the score is the share of votes, and a tie goes to the first class. With "soft",
            it is the mean of the members' probabilities.
        random_state: The seed of the sampling, the selection and every member.

    Attributes:
        estimators_: The fitted members, which predict positions in `classes_`.
        estimators_features_: The columns of each member.

    Examples:
        >>> X, y = [[0], [1], [2], [3], [8], [9]], [0, 0, 0, 0, 1, 1]
        >>> gazeload.UndersamplingEnsemble(random_state=0).fit(X, y).predict([[1], [9]]).tolist()
        [0, 1]
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 10,
        k_features: int | None = 20,
        voting: str = "hard",
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.k_features = k_features
        self.voting = voting
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        self._check_parameters()
        X, y = validate_data(self, X, y, dtype=float, ensure_all_finite="allow-nan")
        check_classification_targets(y)
        self.classes_, y = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y holds only one class, and undersampling needs at least two.")
        X = np.nan_to_num(X)
        base = DecisionTreeClassifier() if self.estimator is None else self.estimator
        seeds = check_random_state(self.random_state).randint(2**31 - 1, size=self.n_estimators)

        self.estimators_ = []
        self.estimators_features_ = []
        for seed in seeds.tolist():
            rows = _undersampled_rows(y, seed)
            sample, labels = X[rows], y[rows]
            columns = self._best_columns(sample, labels, seed)
            member = seeded_clone(base, seed).fit(sample[:, columns], labels)
            self.estimators_.append(member)
            self.estimators_features_.append(columns)
        return self

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=float, ensure_all_finite="allow-nan", reset=False)
        X = np.nan_to_num(X)
        votes = np.zeros((len(X), len(self.classes_)))
        for member, columns in zip(self.estimators_, self.estimators_features_, strict=True):
            if self.voting == "soft":
                votes += member.predict_proba(X[:, columns])
            else:
                predicted = member.predict(X[:, columns])
                votes[np.arange(len(X)), predicted] += 1
        return votes / len(self.estimators_)

    def predict(self, X: Any) -> Any:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    @property
    def feature_importances_(self) -> Floats:
        """The mean of the members' shares of importance: for trees, their decrease in impurity."""
        check_is_fitted(self)
        total = np.zeros(self.n_features_in_)
        for member, columns in zip(self.estimators_, self.estimators_features_, strict=True):
            importances = member.feature_importances_
            total[columns] += importances / (importances.sum() or 1)
        return total / (total.sum() or 1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _best_columns(self, X: Floats, y: Ints, seed: int) -> Ints:
        """Select the `k_features` columns that have the most mutual information with the labels."""
        if self.k_features is None or self.k_features >= X.shape[1]:
            return np.arange(X.shape[1])
        ascending = np.argsort(mutual_information(X, y, seed), kind="stable")
        return np.sort(ascending[-self.k_features :])

    def _check_parameters(self) -> None:
        if self.voting not in ("hard", "soft"):
            raise InputError(f"voting must be 'hard' or 'soft', not {self.voting!r}.")
        if not _is_count(self.n_estimators):
            raise InputError(f"n_estimators must be a whole number from 1, not {self.n_estimators!r}.")
        if self.k_features is not None and not _is_count(self.k_features):
            raise InputError(f"k_features must be None or a whole number from 1, not {self.k_features!r}.")


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and int(value) >= 1


def _undersampled_rows(labels: Ints, seed: int) -> Ints:
    """Draw as many rows of each class as the rarest class has."""
    positions = np.arange(len(labels))[:, None]
    drawn, _ = RandomUnderSampler(random_state=seed).fit_resample(positions, labels)
    return drawn[:, 0]


def seeded_clone(estimator: Any, seed: int) -> Any:
    """Make an unfitted copy in which every `random_state` is this seed."""
    seeds = dict.fromkeys(random_states(estimator), seed)
    return clone(estimator).set_params(**seeds)


def random_states(estimator: Any) -> dict[str, Any]:
    """Find the `random_state` of an estimator and of each estimator within it, by their full names."""
    params = estimator.get_params()
    return {name: value for name, value in params.items() if name.rpartition("__")[2] == "random_state"}


def mutual_information(X: Floats, y: Any, random_state: Any = None) -> Floats:
    """Estimate each column's mutual information with the classes, in nats.

    This is the nearest-neighbour estimator of Ross (2014). It gives the values of scikit-learn's
    `mutual_info_classif` 15 times as fast, as it sorts all columns at once and builds no trees.

    Args:
        X: The features, of the shape (rows, columns).
        y: The class of each row. A class with a single row is left out.
        random_state: The seed of the noise that breaks ties.
    """
    values = scale(np.asarray(X, dtype=float), with_mean=False)
    # The estimator assumes that there are no ties, so a little noise breaks them.
    noise = check_random_state(random_state).standard_normal(values.shape)
    magnitudes = np.maximum(1, np.abs(values).mean(axis=0))
    values += 1e-10 * magnitudes * noise

    # From here on, each feature is a sorted row.
    labels, counts = np.unique(y, return_counts=True)
    points_by_class = [np.sort(values[y == label].T) for label in labels[counts > 1]]
    if not points_by_class:
        return np.zeros(values.shape[1])
    all_points = np.sort(np.hstack(points_by_class))
    total = all_points.shape[1]
    digammas = digamma(np.arange(total + 1).clip(1))

    information = np.full(values.shape[1], digammas[total])
    for points in points_by_class:
        size = points.shape[1]
        k = min(_NEIGHBOURS, size - 1)
        radius = _distance_to_neighbour(points, k)
        closer = _count_within(all_points, points, radius)
        class_term = size * (digammas[k] - digammas[size])
        information += (class_term - digammas[closer].sum(axis=1)) / total
    return information.clip(0)


def _distance_to_neighbour(points: Floats, k: int) -> Floats:
    """Measure each point's distance to its k-th nearest neighbour in the same sorted row.

    A point and its k nearest neighbours are k + 1 consecutive values, so each such window is tried.
    """
    size = points.shape[1]
    padded = np.pad(points, ((0, 0), (k, k)), constant_values=(-np.inf, np.inf))
    distances = []
    for start in range(k + 1):
        lowest = padded[:, start : start + size]
        highest = padded[:, start + k : start + k + size]
        distances.append(np.maximum(points - lowest, highest - points))
    return np.min(distances, axis=0)


def _count_within(all_points: Floats, points: Floats, radius: Floats) -> Ints:
    """Count the values of `all_points` that lie strictly within each point's radius, the point included.

    `all_points` has the shape (features, rows), with each feature sorted. `points`, `radius` and the result
    have the shape (features, rows of one class).
    """
    padded = np.pad(all_points, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
    radius = radius.clip(np.finfo(float).tiny)
    # Search a hair too wide, then step back over the values that the exact distance rules out.
    reach = radius + 4 * np.spacing(np.abs(points) + radius)
    first = _search_each_row(padded, points - reach)
    last = _search_each_row(padded, points + reach) - 1
    row_starts = np.arange(len(padded))[:, None] * padded.shape[1]
    while (too_far := points - padded.take(row_starts + first) >= radius).any():
        first += too_far
    while (too_far := padded.take(row_starts + last) - points >= radius).any():
        last -= too_far
    return last - first + 1


def _search_each_row(sorted_rows: Floats, values: Floats) -> Ints:
    """Apply `np.searchsorted` to each pair of rows."""
    return np.array([row.searchsorted(wanted) for row, wanted in zip(sorted_rows, values, strict=True)])
