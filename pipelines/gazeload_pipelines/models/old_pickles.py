"""The predictor inside an estimator or a model that gazeload 0.1 pickled, which becomes one of today's."""

from types import SimpleNamespace
from typing import Any

from sklearn.pipeline import Pipeline

from gazeload_pipelines.models import predictor
from gazeload_pipelines.models.encoding import TableEncoder
from gazeload_pipelines.models.learners.constant import ConstantLearner
from gazeload_pipelines.models.learners.learner import Learner
from gazeload_pipelines.models.learners.members import as_member
from gazeload_pipelines.models.learners.neural import NetworkLearner
from gazeload_pipelines.models.learners.stepwise import StepwiseLearner
from gazeload_pipelines.models.learners.tabular import TabularLearner
from gazeload_pipelines.models.sequence.network_training import Network
from gazeload_pipelines.targets.binary import PlattScaling, Threshold
from gazeload_pipelines.targets.numeric import NearestLevel, StraightLine
from gazeload_pipelines.targets.target_kind import Decision


class _Upgraded:
    def __setstate__(self, old: dict[str, Any]) -> None:
        decision = NearestLevel(old["levels"]) if old["levels"] else Decision()
        vars(self).update(
            components=list(map(_component, old["components"])),
            decision=decision if old["threshold"] is None else Threshold(old["threshold"]),
        )
        self.__class__ = predictor.Predictor  # type: ignore[assignment]


# These are the names that such a pickle asks for.
Predictor = _Upgraded
Component = Member = Encoder = Calibration = SimpleNamespace


def _component(old: Any) -> predictor.Component:
    pipeline = Pipeline([("encode", TableEncoder.load(vars(old.encoder))), ("learn", _learner(old))])
    calibration = old.calibration and (PlattScaling if old.calibration.binary else StraightLine)(
        **vars(old.calibration)
    )
    return predictor.Component(pipeline, old.encoder.history, calibration, old.weight)


def _learner(old: Any) -> Learner:
    if not old.members:
        return ConstantLearner(old.constant)
    first = old.members[0]
    if isinstance(first.learner, Network):
        learner = NetworkLearner()
        learner.networks_ = [one.learner for one in old.members]
    elif first.by_step:
        learner = StepwiseLearner()
        learner.estimator_ = first.learner
    else:
        learner = TabularLearner()
        learner.members_ = [as_member(one.learner, one.columns, one.votes) for one in old.members]
        return learner
    learner.n_features_in_ = len(first.columns)
    return learner
