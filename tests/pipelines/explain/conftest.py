import pytest

from gazeload import ParticipantSplit, Search
from gazeload_pipelines.families.family_registry import families_named
from gazeload_pipelines.search.choice import search_models


@pytest.fixture
def fit():
    """Search the default settings of some model families, and return the ensemble."""

    def fit(data, *models):
        families = families_named(models, data.kind)
        return search_models(data, ParticipantSplit, families, Search(trials=len(models)), 0).ensemble

    return fit
