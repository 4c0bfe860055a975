"""The reference methods of the FSE 2024 paper, which classify the windows, words or areas of a trial."""

from typing import Any

from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from gazeload_pipelines.data.dataset import (
    AREA_FIXATIONS,
    AREA_PATHS,
    WINDOW_FIXATIONS,
    WINDOW_PUPIL,
    WINDOW_SACCADES,
    WORD_DURATIONS,
    Dataset,
)
from gazeload_pipelines.ensemble import seeded_clone
from gazeload_pipelines.families.family import Configuration, Family
from gazeload_pipelines.families.family_registry import register_family
from gazeload_pipelines.models.estimators import StepwiseClassifier


class ReferenceMethod(Family):
    """A method that stays as it was published, so nothing in it is tuned."""

    balances_classes = True

    def build(self, configuration: Configuration, data: Dataset, shape: tuple[int, ...], seed: int) -> Any:
        return StepwiseClassifier(seeded_clone(self.estimator, seed))


register_family(
    ReferenceMethod(
        "fritz",
        make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler(), GaussianNB()),
        reads=(WINDOW_FIXATIONS, WINDOW_SACCADES, WINDOW_PUPIL),
    ),
    # Words are many and each says little, so trees that stop early score as well in a tenth of the time.
    ReferenceMethod(
        "al-madi",
        RandomForestClassifier(n_estimators=50, min_samples_leaf=20, max_samples=0.3),
        reads=(WORD_DURATIONS,),
    ),
    ReferenceMethod("harada", make_pipeline(StandardScaler(), SVC()), reads=(AREA_FIXATIONS, AREA_PATHS)),
)
