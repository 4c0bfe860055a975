"""No model is registered, served or exported that can't score, and a failure names its true cause."""

from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import pytest
from imblearn.pipeline import make_pipeline
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import FunctionTransformer

import gazeload
from final_models import final_model
from gazeload.serving.server import following_alias
from gazeload.tracking.store import Store
from gazeload_pipelines.families.family_registry import FAMILIES, check_storable
from support import QUICK, feature_table, wait_for

TABLE = feature_table(tasks=2)
MINE = gazeload.Search(models="mine", trials=1)


def tune(estimator, store, **options):
    gazeload.register_model("mine", estimator)
    settings = QUICK | {"search": MINE}
    return gazeload.tune(TABLE, "hard", store=store, **settings, **options)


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


def test_without_its_plugin_a_model_is_neither_exported_nor_served(needy, store):
    with pytest.raises(gazeload.InputError, match=r"mine__cubed from the plugin lab_measures\.py"):
        gazeload.export_model(needy.name, "out", store=store)
    with pytest.raises(gazeload.InputError, match="mine__cubed"):
        gazeload.export_model(gazeload.load_model(needy.name, store=store), "out")
    assert not Path("out").exists()
    with pytest.raises(gazeload.InputError, match=r"lab_measures\.py"):
        gazeload.serve(needy.name, store=store, port=0, on_ready=pytest.fail)


def test_a_server_keeps_its_version_when_the_next_cannot_score(needy, store, caplog):
    switched = []
    pool = SimpleNamespace(offer=SimpleNamespace(version=7), switch_to=switched.append)
    with following_alias(Store.at(store), needy.name, pool):
        wait_for(lambda: switched or "Version 7 goes on answering" in caplog.text)
    assert not switched
    assert "lab_measures.py" in caplog.text


def test_an_estimator_whose_code_would_stay_behind_is_not_exported():
    gazeload.register_model("mine", make_pipeline(FunctionTransformer(halved), GaussianNB()))
    model = final_model(TABLE, "hard", search=MINE)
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
            "gazeload.io.cache.version",
            lambda name, shap=shap_version: shap if name == "shap" else version(name),
        )
        with pytest.raises(KeyboardInterrupt):
            gazeload.tune(feature_table(seed=11), "hard", store=store, progress=stop, **QUICK)
    assert "starts anew" in caplog.text
