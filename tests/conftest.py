import logging

import pytest
from hypothesis import HealthCheck, settings

import gazeload
from gazeload_features import registry
from gazeload_pipelines import families, schemes
from simulated_words import tiny_encoder
from support import QUICK, real_data

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own working folder and registries, and never meets the developer's store."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(registry, "_MEASURES", dict(registry._MEASURES))
    monkeypatch.setattr(families, "_FAMILIES", dict(families._FAMILIES))
    monkeypatch.setattr(schemes, "SCHEMES", dict(schemes.SCHEMES))
    monkeypatch.setattr(logging.getLogger("gazeload"), "handlers", [])
    monkeypatch.setattr(logging.getLogger("gazeload"), "propagate", True)


@pytest.fixture(scope="session")
def icpc_package():
    return real_data("icpc2022")


@pytest.fixture(scope="session")
def icpc(icpc_package, tmp_path_factory):
    return gazeload.get_dataset("icpc2022", tmp_path_factory.mktemp("icpc") / "study", source=icpc_package)


@pytest.fixture(scope="session")
def fse_package():
    return real_data("fse2024")


@pytest.fixture(scope="session")
def fse(fse_package, tmp_path_factory):
    return gazeload.get_dataset("fse2024", tmp_path_factory.mktemp("fse") / "study", source=fse_package)


@pytest.fixture(scope="session", autouse=True)
def own_caches(tmp_path_factory):
    """No test reaches the hub, or the developer's caches. Workers and servers inherit this."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GAZELOAD_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HF_HOME", str(tmp_path_factory.mktemp("hub")))
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.delenv("HF_HUB_CACHE", raising=False)
        patch.delenv("GAZELOAD_ENCODER", raising=False)
        yield


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    return gazeload.simulate(tmp_path_factory.mktemp("simulated") / "study", participants=6, tasks=3)


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """One store for most tests, as making one takes seconds. Its name is awkward on purpose."""
    return tmp_path_factory.mktemp("stores") / "Größe & 50% store"


@pytest.fixture(scope="session")
def tuned(simulated, store):
    """The simulated study's fragments, registered as `fragments`."""
    return gazeload.tune(simulated, "demanding", register="fragments", store=store, **QUICK)
