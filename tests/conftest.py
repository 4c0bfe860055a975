import logging
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import gazeload
from gazeload_features import registry
from gazeload_pipelines import families, schemes
from support import QUICK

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
    folder = Path(__file__).parents[2] / "shared" / "data" / "icpc2022"
    if not folder.is_dir():
        pytest.skip("the ICPC 2022 authors' files are not in ../shared/data/icpc2022")
    return folder


@pytest.fixture(scope="session")
def icpc(icpc_package, tmp_path_factory):
    return gazeload.get_dataset("icpc2022", tmp_path_factory.mktemp("icpc") / "study", source=icpc_package)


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
