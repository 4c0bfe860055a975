"""The learner of a table of numbers, around any scikit-learn estimator."""

from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import has_fit_parameter

from gazeload_base.arrays import Floats, Ints
from gazeload_pipelines.ensemble import UndersamplingEnsemble
from gazeload_pipelines.models.boosters import lightgbm, xgboost
from gazeload_pipelines.models.estimator_credit import creditor_of, split_by_column
from gazeload_pipelines.models.learners.learner import UNGROUPED, Grouping, Learner, LearnerFiles, Stored
from gazeload_pipelines.models.learners.members import MEMBER_BY_SUFFIX, as_member


class TabularLearner(Learner):
    """The mean of its `members_`, which are the fitted estimator or an ensemble's own members.

    They learn the labels less `centre_`, in units of `unit_`.
    """

    centre_, unit_ = 0.0, 1.0

    def __init__(self, estimator: Any = None) -> None:
        self.estimator = estimator

    def fit(self, X: Floats, y: Floats, grouping: Grouping = UNGROUPED) -> Self:
        if _is_least_squares_trees(self.estimator):
            # Trees ignore gains below a fixed size, and XGBoost holds its labels in single precision. The
            # same rounding in every unit also settles ties between splits in the same way.
            self.centre_, self.unit_ = float(y.mean()), float(y.std()) or 1.0
            y = ((y - self.centre_) / self.unit_).round(5)
        # Rounding in a fit depends on the layout, which must not depend on whether columns were selected.
        fitted = fitted_copy(self.estimator, np.asfortranarray(X), y)
        if isinstance(fitted, UndersamplingEnsemble):
            parts = zip(fitted.estimators_, fitted.estimators_features_, strict=True)
            self.members_ = [as_member(one, columns, fitted.voting == "hard") for one, columns in parts]
        else:
            self.members_ = [as_member(fitted, np.arange(X.shape[1]))]
        return self

    def score_samples(self, X: Floats) -> Floats:
        return self.centre_ + self.unit_ * np.mean([member.output(X) for member in self.members_], axis=0)

    def credit(self, X: Floats, references: Floats) -> Floats:
        credit = np.zeros((len(references), *X.shape))
        for member in self.members_:
            credit[..., member.columns] += member.credit(X, references) / len(self.members_)
        return self.unit_ * credit

    def shortened(self, X: Floats) -> tuple[Learner, Floats]:
        (member, *others), rest = self.members_, copy(self)
        if others:
            return self, X
        (transform, last), X = split_by_column(member.estimator), X.copy()
        rest.members_, X[:, member.columns] = (
            [replace(member, estimator=last)],
            transform(X[:, member.columns]),
        )
        return rest, X

    def tried_columns(self, width: int) -> int:
        widths = [(one.estimator, len(one.columns)) for one in self.members_]
        return sum(own for estimator, own in widths if creditor_of(estimator, own) is None)

    def save(self, files: LearnerFiles) -> Stored:
        return {
            "label_scale": [self.centre_, self.unit_],
            "members": [
                files.write(number, one.suffix, one.to_bytes(), one.columns, votes=one.votes)
                for number, one in enumerate(self.members_)
            ],
        }

    @classmethod
    def wrote(cls, stored: Stored) -> bool:
        return any(
            Path(one["file"]).suffix in MEMBER_BY_SUFFIX and not one["by_step"] for one in stored["members"]
        )

    @classmethod
    def load(cls, stored: Stored, files: LearnerFiles) -> Self:
        learner = cls()
        learner.centre_, learner.unit_ = stored.get("label_scale", (0.0, 1.0))
        learner.members_ = []
        for entry in stored["members"]:
            member = MEMBER_BY_SUFFIX[Path(entry["file"]).suffix]
            estimator = member.from_bytes(files.read(entry))
            learner.members_.append(member(estimator, np.array(entry["columns"]), entry["votes"]))
        return learner

    def impurity_decreases(self) -> list[tuple[Ints, Floats]]:
        return [
            (one.columns, gains) for one in self.members_ if (gains := one.impurity_decrease()) is not None
        ]


def _is_least_squares_trees(estimator: Any) -> bool:
    """Tell whether it is a forest or a booster that is meant to fit alike in any unit of the target.

    Any other estimator gets the labels as they are, since it may need counts or positive numbers.
    """
    if isinstance(estimator, ExtraTreesRegressor | RandomForestRegressor):
        return estimator.criterion == "squared_error"
    if isinstance(estimator, lightgbm.LGBMRegressor | xgboost.XGBRegressor):
        return estimator.objective in (None, "regression", "reg:squarederror")
    return False


def fitted_copy(estimator: Any, X: Floats, y: Floats) -> Any:
    """Fit a copy of an estimator.

    A classifier that takes sample weights gets those that make both classes count alike.
    """
    fitted, weights = clone(estimator), {}
    step, final = fitted.steps[-1] if isinstance(fitted, Pipeline) else ("", fitted)
    if is_classifier(fitted):
        y = np.asarray(y).astype(int)
        if has_fit_parameter(final, "sample_weight"):
            weights[f"{step}__sample_weight" if step else "sample_weight"] = compute_sample_weight(
                "balanced", y
            )
    fitted.fit(X, y, **weights)
    return fitted
