"""Fitted estimators of scikit-learn, LightGBM and XGBoost, each in the form in which it is stored."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from gazeload_base.arrays import Floats, Ints
from gazeload_pipelines.models.boosters import lightgbm, xgboost
from gazeload_pipelines.models.credit import along_orders, gaps, stretched
from gazeload_pipelines.models.estimator_credit import creditor_of
from gazeload_pipelines.models.skops_files import from_skops, to_skops


@dataclass(frozen=True)
class Member:
    """A scikit-learn estimator and its columns. One that `votes` gives 0 or 1 in place of a probability."""

    suffix: ClassVar[str] = ".skops"
    estimator: Any
    columns: Ints
    votes: bool = False

    def output(self, matrix: Floats) -> Floats:
        inputs = matrix if len(self.columns) == matrix.shape[1] else matrix[:, self.columns]
        output = np.asarray(self._output(inputs), dtype=float)
        return (output > 0.5).astype(float) if self.votes else output

    def _output(self, inputs: Floats) -> Any:
        if hasattr(self.estimator, "predict_proba"):
            return self.estimator.predict_proba(inputs)[:, 1]
        return self.estimator.predict(inputs)

    def credit(self, matrix: Floats, references: Floats) -> Floats:
        """It is that of its own columns only."""
        creditor = creditor_of(self.estimator, len(self.columns)) or partial(along_orders, self._output)
        credit = creditor(matrix[:, self.columns], references[:, self.columns])
        return stretched(credit, gaps(self.output(matrix), self.output(references)))

    def impurity_decrease(self) -> Floats | None:
        """Per column, what the trees' splits gained. None for an estimator that has no trees."""
        return getattr(self.estimator, "feature_importances_", None)

    def to_bytes(self) -> bytes:
        return to_skops(self.estimator)

    @staticmethod
    def from_bytes(content: bytes) -> Any:
        return from_skops(content)


class LightGBMMember(Member):
    suffix = ".txt"

    def _output(self, inputs: Floats) -> Any:
        return self.estimator.predict(inputs, num_threads=1)

    def impurity_decrease(self) -> Floats:
        return self.estimator.feature_importance("gain").astype(float)

    def to_bytes(self) -> bytes:
        return self.estimator.model_to_string().encode()

    @staticmethod
    def from_bytes(content: bytes) -> Any:
        return lightgbm.Booster(model_str=content.decode())


class XGBoostMember(Member):
    suffix = ".ubj"

    def _output(self, inputs: Floats) -> Any:
        return self.estimator.inplace_predict(inputs)

    def impurity_decrease(self) -> Floats:
        gains = self.estimator.get_score(importance_type="total_gain")
        return np.array([gains.get(f"f{index}", 0.0) for index in range(len(self.columns))])

    def to_bytes(self) -> bytes:
        return bytes(self.estimator.save_raw("ubj"))

    @staticmethod
    def from_bytes(content: bytes) -> Any:
        return xgboost.Booster({"nthread": 1}, model_file=bytearray(content))


MEMBER_BY_SUFFIX = {member.suffix: member for member in (Member, LightGBMMember, XGBoostMember)}


def as_member(fitted: Any, columns: Ints, votes: bool = False) -> Member:
    """Wrap a fitted estimator as a member.

    Boosters are kept in their native form, so they score the same before and after being stored.
    """
    if isinstance(fitted, lightgbm.LGBMModel | lightgbm.Booster):
        return LightGBMMember(getattr(fitted, "booster_", fitted), columns, votes)
    if isinstance(fitted, xgboost.XGBModel):
        fitted = fitted.get_booster()
    return (XGBoostMember if isinstance(fitted, xgboost.Booster) else Member)(fitted, columns, votes)
