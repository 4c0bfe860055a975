import gc
import logging
import shutil
import signal
import sys

import pytest
from hypothesis import HealthCheck, settings

import gazeload
from gazeload.cli import main
from gazeload.io.plugins import loaded_plugins
from simulated_words import tiny_encoder
from support import QUICK, real_data, restored_registries

# The libraries make a million lasting objects, and searching those for garbage is slow.
gc.set_threshold(100_000)
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=15,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own working folder and registries, and never meets the developer's store."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(logging.getLogger("gazeload"), "handlers", [])
    monkeypatch.setattr(logging.getLogger("gazeload"), "propagate", True)
    loaded_plugins.clear()
    with restored_registries():
        yield


def pytest_unconfigure():
    """Python would search all objects for garbage as it ends, which takes seconds."""
    gc.freeze()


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
def lab(tmp_path_factory):
    """Simulated exports, code and labels."""
    return gazeload.simulate(tmp_path_factory.mktemp("lab") / "lab", participants=3, tasks=2, raw=True)


@pytest.fixture(scope="session")
def formats():
    return real_data("formats")


@pytest.fixture
def run(monkeypatch, capsys):
    """Run a command in this process, and return its status, output and error output."""
    monkeypatch.setattr(signal, "signal", lambda number, handler: None)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["gazeload", *map(str, words)])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("there is no Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def browser_page(browser):
    """A page in headless Chromium. A console error or a network request fails the test."""
    page, faults = browser.new_page(), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on(
        "request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url)
    )
    yield page
    page.close()
    assert not faults


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """One store for most tests, as making one takes seconds. Its name is awkward on purpose."""
    return tmp_path_factory.mktemp("stores") / "Größe & 50% store"


@pytest.fixture(scope="session")
def tuned(simulated, store):
    """The simulated study's fragments, registered as `fragments`."""
    options = QUICK | {"validation": gazeload.Validation(folds=3), "report": True}
    return gazeload.tune(simulated, "demanding", register="fragments", store=store, **options)
