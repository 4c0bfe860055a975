"""The families that read a trial's series: the FSE 2024 network in its modes, and that paper's references."""

from dataclasses import replace

from optuna.distributions import CategoricalDistribution
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from gazeload_pipelines.data import series
from gazeload_pipelines.families.family import Family
from gazeload_pipelines.models.sequence.architecture import SPACES, Architecture
from gazeload_pipelines.search.options import Search

_GAZE = (series.POSITION, series.DURATION, series.LENGTH)
_CODE_SETTINGS = {"bottleneck", "window", "positions"}


def _network(name: str, inputs: tuple[str, ...], reads_code: bool, tabular: bool = False) -> list[Family]:
    return [
        Family(name, Architecture(binary), series=inputs, reads_code=reads_code, tabular=tabular)
        for binary in (True, False)
    ]


SERIES_FAMILIES = [
    *_network("sequence", (series.FIXATED, *_GAZE), reads_code=True),
    *_network("sequence-fixations", _GAZE, reads_code=False),
    *_network("sequence-code", (), reads_code=True),
    *_network("sequence-features", (series.FIXATED, *_GAZE), reads_code=True, tabular=True),
    Family(
        "fritz",
        make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler(), GaussianNB()),
        series=(series.WINDOW_FIXATIONS, series.WINDOW_SACCADES, series.WINDOW_PUPIL),
        tabular=False,
    ),
    # Words are many and each says little, so trees that stop early score as well in a tenth of the time.
    Family(
        "al-madi",
        RandomForestClassifier(50, min_samples_leaf=20, max_samples=0.3),
        series=(series.WORD_DURATIONS,),
        tabular=False,
    ),
    Family(
        "harada",
        make_pipeline(StandardScaler(), SVC()),
        series=(series.AREA_FIXATIONS, series.AREA_PATHS),
        tabular=False,
    ),
]


def as_searched(family: Family, search: Search) -> Family:
    """A network with the search's space and encoders. Any other family stays as it is."""
    if not family.is_network:
        return family
    space = dict(SPACES[search.space])
    if not family.reads_code:
        return replace(family, space={name: one for name, one in space.items() if name not in _CODE_SETTINGS})
    encoders = range(len(search.encoders))
    if len(encoders) > 1:
        space["encoder"] = CategoricalDistribution(list(encoders))
    return replace(family, space=space, series=(*map(series.embeddings_column, encoders), *family.series))
