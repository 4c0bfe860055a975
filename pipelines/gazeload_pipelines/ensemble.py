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

_NEIGHBOURS = 3


def mutual_information(X: Floats, y: Any, random_state: Any = None) -> Floats:
    """One score per column, in nats."""
    values = scale(np.asarray(X, dtype=float), with_mean=False)
    # The estimator assumes that there are no ties, so a little noise breaks them.
    noise = check_random_state(random_state).standard_normal(values.shape)
    values += 1e-10 * np.maximum(1, np.abs(values).mean(axis=0)) * noise

    classes = [np.sort(values[y == label].T) for label in np.unique(y) if np.sum(y == label) > 1]
    if not classes:
        return np.zeros(values.shape[1])
    everyone = np.sort(np.hstack(classes))
    total = everyone.shape[1]
    digammas = digamma(np.arange(total + 1).clip(1))
    scores = np.full(values.shape[1], digammas[total])
    for points in classes:
        size = points.shape[1]
        k = min(_NEIGHBOURS, size - 1)
        closer = _count_closer(everyone, points, _distance_to_neighbour(points, k))
        scores += (size * (digammas[k] - digammas[size]) - digammas[closer].sum(axis=1)) / total
    return scores.clip(0)


def _distance_to_neighbour(points: Floats, k: int) -> Floats:
    """A point and its k nearest neighbours are k + 1 consecutive values of a sorted row."""
    size = points.shape[1]
    padded = np.pad(points, ((0, 0), (k, k)), constant_values=(-np.inf, np.inf))
    reaches = [
        np.maximum(points - padded[:, first : first + size], padded[:, first + k : first + k + size] - points)
        for first in range(k + 1)
    ]
    return np.min(reaches, axis=0)


def _count_closer(everyone: Floats, points: Floats, radius: Floats) -> Ints:
    """How many values of the same row lie strictly within each point's radius, the point included."""
    padded = np.pad(everyone, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
    radius = radius.clip(np.finfo(float).tiny)
    # Search a hair too wide, then step back over the values that the exact distance rules out.
    reach = radius + 4 * np.spacing(np.abs(points) + radius)
    row_starts = np.arange(len(padded))[:, None] * padded.shape[1]
    first = np.array([row.searchsorted(low) for row, low in zip(padded, points - reach, strict=True)])
    last = np.array([row.searchsorted(high) for row, high in zip(padded, points + reach, strict=True)]) - 1
    while (too_far := points - padded.take(row_starts + first) >= radius).any():
        first += too_far
    while (too_far := padded.take(row_starts + last) - points >= radius).any():
        last -= too_far
    return last - first + 1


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
        positions = np.arange(len(y))[:, None]
        self.estimators_, self.estimators_features_ = [], []
        for seed in check_random_state(self.random_state).randint(2**31 - 1, size=self.n_estimators).tolist():
            drawn, labels = RandomUnderSampler(random_state=seed).fit_resample(positions, y)
            balanced = X[drawn[:, 0]]
            columns = self._best_columns(balanced, labels, seed)
            self.estimators_.append(seeded_clone(base, seed).fit(balanced[:, columns], labels))
            self.estimators_features_.append(columns)
        return self

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = np.nan_to_num(validate_data(self, X, dtype=float, ensure_all_finite="allow-nan", reset=False))
        total = np.zeros((len(X), len(self.classes_)))
        for member, columns in zip(self.estimators_, self.estimators_features_, strict=True):
            if self.voting == "soft":
                total += member.predict_proba(X[:, columns])
            else:
                total[np.arange(len(X)), member.predict(X[:, columns])] += 1
        return total / len(self.estimators_)

    def predict(self, X: Any) -> Any:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    @property
    def feature_importances_(self) -> Floats:
        """The mean of the members' shares of importance: for trees, their decrease in impurity."""
        check_is_fitted(self)
        total = np.zeros(self.n_features_in_)
        for member, columns in zip(self.estimators_, self.estimators_features_, strict=True):
            total[columns] += member.feature_importances_ / (member.feature_importances_.sum() or 1)
        return total / (total.sum() or 1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _best_columns(self, X: Floats, y: Ints, seed: int) -> Ints:
        if self.k_features is None or self.k_features >= X.shape[1]:
            return np.arange(X.shape[1])
        return np.sort(np.argsort(mutual_information(X, y, seed), kind="stable")[-self.k_features :])

    def _check_parameters(self) -> None:
        if self.voting not in ("hard", "soft"):
            raise InputError(f"voting must be 'hard' or 'soft', not {self.voting!r}.")
        if not (isinstance(self.n_estimators, Integral) and self.n_estimators >= 1):
            raise InputError(f"n_estimators must be a whole number from 1, not {self.n_estimators!r}.")
        if self.k_features is not None and not (
            isinstance(self.k_features, Integral) and self.k_features >= 1
        ):
            raise InputError(f"k_features must be None or a whole number from 1, not {self.k_features!r}.")


def seeded_clone(estimator: Any, seed: int) -> Any:
    """An unfitted copy with every `random_state` in it set."""
    names = [name for name in estimator.get_params() if name.rpartition("__")[2] == "random_state"]
    return clone(estimator).set_params(**dict.fromkeys(names, seed))
