"""No model is registered, served or exported that can't score, and a failure names its true cause."""

import sys
import threading
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from pandas.testing import assert_frame_equal
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import FunctionTransformer

import gazeload
from gazeload.io.plugins import load_plugin, loaded_plugins
from gazeload.serving import server as offers
from gazeload.tracking.store import Store
from gazeload_pipelines.families.family_registry import FAMILIES, check_storable
from support import QUICK, feature_table, restored_registries, wait_for

TABLE = feature_table(tasks=2)
PLUGIN = """
import gazeload


@gazeload.measure(group="mine", inputs=["duration_ms"])
def cubed(gaze):
    return gaze["duration_ms"] ** 3
"""


def tune(estimator, store, **options):
    gazeload.register_model("mine", estimator)
    search = gazeload.Search(models="mine", trials=1)
    return gazeload.tune(TABLE, "hard", store=store, **QUICK | {"search": search} | options)


def test_a_pipeline_of_the_libraries_parts_loads_without_its_plugin(store):
    pipeline = make_pipeline(SelectKBest(f_classif, k=2), SMOTE(k_neighbors=2), KNeighborsClassifier())
    with restored_registries():
        result = tune(pipeline, store, register="smote")
    assert_frame_equal(gazeload.predict("smote", TABLE, store=store), result.model.predict(TABLE))


def halved(features):
    return features / 2


class Secretive(GaussianNB):
    def fit(self, X, y):
        self.helper_ = SimpleNamespace()
        return super().fit(X, y)


def test_what_could_not_be_loaded_is_known_without_a_search():
    def check(name, estimator, **options):
        gazeload.register_model(name, estimator, **options)
        check_storable([FAMILIES[name, "classifier"]])

    check("named", make_pipeline(FunctionTransformer(halved), GaussianNB()))
    with pytest.raises(gazeload.InputError, match="lambda"):
        check("nameless", make_pipeline(FunctionTransformer(lambda features: features), GaussianNB()))
    with pytest.raises(gazeload.InputError, match=r"types\.SimpleNamespace"):
        check("secretive", Secretive())
    check("trusted", Secretive(), trusted_types=["types.SimpleNamespace"])


class Forgetful(GaussianNB):
    """It is stored without what it has learned."""

    def __getstate__(self):
        return self.get_params()


def test_a_model_that_cannot_score_once_stored_is_not_registered(store):
    with pytest.raises(gazeload.StoreError, match=r"not registered.*NotFittedError"):
        tune(Forgetful(), store, register="forgetful")
    assert "forgetful" not in set(gazeload.list_models(store=store)["name"])


@pytest.fixture(scope="module")
def needs_plugin(simulated, store, tmp_path_factory):
    """The name of a model whose plugin is not loaded any more."""
    path = tmp_path_factory.mktemp("plugin") / "lab_measures.py"
    path.write_text(PLUGIN)
    with restored_registries(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", list(sys.path))
        load_plugin(path)
        gazeload.tune(simulated, "demanding", register="needy", store=store, **QUICK)
    del sys.modules[loaded_plugins.pop().__name__]
    return "needy"


def test_without_its_plugin_a_model_is_neither_exported_nor_served(needs_plugin, store):
    with pytest.raises(gazeload.InputError, match=r"mine__cubed from the plugin lab_measures\.py"):
        gazeload.export_model(needs_plugin, "out", store=store)
    with pytest.raises(gazeload.InputError, match="mine__cubed"):
        gazeload.export_model(gazeload.load_model(needs_plugin, store=store), "out")
    assert not Path("out").exists()
    with pytest.raises(gazeload.InputError, match=r"lab_measures\.py"):
        gazeload.serve(needs_plugin, store=store, port=0, on_ready=pytest.fail)


def test_a_server_keeps_its_version_when_the_next_cannot_score(needs_plugin, store, caplog, monkeypatch):
    monkeypatch.setattr(offers, "_SECONDS_BETWEEN_LOOKS", 0.01)
    switched, ended = [], threading.Event()
    pool = SimpleNamespace(offer=SimpleNamespace(named={"version": 7}), switch_to=switched.append)
    following = threading.Thread(target=offers.follow, args=(Store.at(store), needs_plugin, pool, ended))
    following.start()
    try:
        wait_for(lambda: switched or "goes on answering" in caplog.text)
    finally:
        ended.set()
        following.join()
    assert not switched
    assert "lab_measures.py" in caplog.text


def test_an_estimator_whose_code_would_stay_behind_is_not_exported(store):
    model = tune(make_pipeline(FunctionTransformer(halved), GaussianNB()), store).model
    with pytest.raises(gazeload.InputError, match="halved, whose code can't be exported"):
        gazeload.export_model(model, "out")


class NeedsAFile(LogisticRegression):
    def fit(self, X, y):
        Path("my-weights.bin").read_bytes()


def test_a_file_that_an_estimator_lacks_is_not_blamed_on_the_journal(store):
    with pytest.raises(gazeload.InputError, match=r"FileNotFoundError.*my-weights\.bin") as raised:
        tune(NeedsAFile(), store)
    assert "journal" not in str(raised.value)


def test_the_ui_tells_why_it_stopped(tuned, store, monkeypatch):
    Path("mlflow.py").write_text("raise SystemExit('no room for the server')")
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    with pytest.raises(gazeload.StoreError, match="no room for the server"):
        gazeload.ui(store=store, port=0, browser=False)


def test_a_study_starts_anew_after_an_upgrade_of_shap(store, monkeypatch, caplog):
    def stop(stage, done, total):
        raise KeyboardInterrupt

    for shap_version in (version("shap"), "99.0"):
        monkeypatch.setattr(
            "gazeload.runtime.code_identity.version",
            lambda name, shap=shap_version: shap if name == "shap" else version(name),
        )
        with pytest.raises(KeyboardInterrupt):
            gazeload.tune(feature_table(seed=11), "hard", store=store, progress=stop, **QUICK)
    assert "starts anew" in caplog.text
