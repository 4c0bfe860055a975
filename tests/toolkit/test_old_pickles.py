"""What users pickled with gazeload 0.1 still loads and scores. The archive holds simulated data only."""

import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import gazeload
from gazeload_pipelines.models.skops_files import import_skops


@pytest.fixture(autouse=True)
def unpacked(isolated):
    shutil.unpack_archive(Path(__file__).parents[1] / "fixtures/pickles-0.1.tar.xz")


def unpickled(name):
    return pickle.loads(Path(f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", ["linear", "lightgbm", "paper", "xgboost", "grid"])
def test_a_fitted_estimator_scores_as_it_did_and_can_be_pickled_and_cloned(name):
    table = pd.read_csv("table.csv").drop(columns="hard")
    estimator = pickle.loads(pickle.dumps(unpickled(name)))
    scores = estimator.predict(table) if name == "xgboost" else estimator.predict_proba(table)[:, 1]
    np.testing.assert_allclose(scores, pd.read_csv("scores.csv")[name], atol=1e-9)
    assert repr(clone(estimator)) == repr(estimator)


def test_the_ensemble_keeps_the_name_that_skops_files_trust():
    table = pd.read_csv("table.csv").filter(like="__").select_dtypes("number")
    trusted = ["gazeload_pipelines.ensemble.UndersamplingEnsemble", "sklearn.tree._tree.Tree"]
    stored = import_skops().load("ensemble.skops", trusted=trusted)
    for ensemble in (
        unpickled("ensemble"),
        import_skops().loads(import_skops().dumps(stored), trusted=trusted),
    ):
        assert ensemble.predict_proba(table)[:, 1].tolist() == pd.read_csv("scores.csv")["ensemble"].tolist()


def test_a_model_and_a_result_load_and_the_model_can_be_saved():
    for name, model in (("model", unpickled("model")), ("result", unpickled("result").model)):
        model.save(name)
        scores = gazeload.Model.load(name).predict("words")["score"]
        np.testing.assert_allclose(scores, pd.read_csv("model-scores.csv")[name], atol=1e-6)


def test_a_program_that_has_not_imported_gazeload_loads_them():
    script = "import pickle; print(pickle.load(open('model.pickle', 'rb')))"
    assert "Model(target='understood'" in subprocess.check_output([sys.executable, "-c", script], text=True)
