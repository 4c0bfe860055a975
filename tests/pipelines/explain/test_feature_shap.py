"""Our SHAP values, set against exact ones that the shap package finds from the scores alone."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shap
from sklearn.neighbors import KNeighborsClassifier

import gazeload
from gazeload import ParticipantSplit
from gazeload_pipelines.explain.feature_shap import most_explained_rows, shap_values
from gazeload_pipelines.explain.shapley import background_rows
from gazeload_pipelines.families.family import Configuration
from gazeload_pipelines.families.family_registry import FAMILIES, families_named
from gazeload_pipelines.search.inner import InnerValidation
from gazeload_pipelines.targets.target_kind import kind_named
from support import BINARY, dataset, feature_table

TABULAR_MODELS = sorted(
    (family.name, "binary" if family.estimator_type == "classifier" else "continuous")
    for family in FAMILIES.values()
    if not family.series
)


def planted(kind="binary"):
    """Simulate rows in which a large pupil and short saccades tell the label, and reading time does not."""
    table = feature_table(participants=8, effect=1.5)
    table["saccade__amplitude__mean"] -= 1.5 * table["hard"]
    table["load"] = table["pupil__size__mean"] - table["saccade__amplitude__mean"] + table["line"] % 2
    return dataset(table, "hard" if kind == "binary" else "load", kind)


def error_against_exact(ensemble, data):
    """Compare with shap's own weighting of every coalition. The error is a share of the values' size."""
    rows = data.features[:12]
    background = background_rows(ensemble, data, 0)

    def score(matrix):
        return ensemble.score(pd.DataFrame(matrix, columns=rows.columns))

    explainer = shap.KernelExplainer(score, background.to_numpy())
    exact = explainer.shap_values(rows.to_numpy(), l1_reg=False, silent=True)
    ours = shap_values(ensemble, rows, background)
    np.testing.assert_allclose(ours.base[0], explainer.expected_value)
    return np.abs(ours.values.reshape(exact.shape) - exact).sum() / np.abs(exact).sum()


@pytest.mark.parametrize(("model", "kind"), TABULAR_MODELS)
def test_values_are_near_the_exact_ones_and_have_the_planted_signs(model, kind, fit):
    data = planted(kind)
    ensemble = fit(data, model)
    # Linear models and trees are exact under a straight calibration. Any curve is followed closely.
    is_exact = kind == "continuous" and model not in ("kernel", "mlp")
    assert error_against_exact(ensemble, data) <= (1e-4 if is_exact else 0.15)
    if model == "time-and-code":
        return

    explained = shap_values(ensemble, data.features, background_rows(ensemble, data, 0))
    values = pd.DataFrame(explained.values[..., 0], columns=data.features.columns)
    assert values.abs().mean().idxmin() == "fixation__duration__sum"
    signs = values.drop(columns="fixation__duration__sum").corrwith(data.features, method="spearman")
    assert signs["pupil__size__mean"] > 0.7
    assert signs["saccade__amplitude__mean"] < -0.7


def test_a_mean_of_models_with_selection_undersampling_and_gaps():
    data = planted()
    is_gap = np.random.default_rng(0).random(data.features.shape) < 0.1
    data = replace(data, features=data.features.mask(is_gap))
    linear, trees = families_named(["logistic", "xgboost"], BINARY)
    configurations = [Configuration(linear, {}, 3), Configuration(trees, {}, 4, undersample=True)]
    ensemble = InnerValidation(data, ParticipantSplit, 0).fit(*configurations)
    assert error_against_exact(ensemble, data) <= 0.15


def test_each_class_has_its_own_values(fit):
    data = planted("continuous")
    labels = pd.qcut(data.labels, 3, labels=False) + 1.0
    data = replace(data, labels=labels, kind=kind_named("nominal", ["low", "mid", "high"]))
    assert error_against_exact(fit(data, "logistic"), data) <= 0.25


def test_a_model_of_unknown_make_up_is_tried_column_by_column_on_fewer_rows(fit):
    gazeload.register_model("neighbours", KNeighborsClassifier(15))
    data = planted()
    assert error_against_exact(fit(data, "neighbours"), data) <= 0.15

    noise = np.random.default_rng(1).normal(size=(200, 144)).T
    wide = dataset(feature_table().join(pd.DataFrame(noise).add_prefix("noise__")))
    assert most_explained_rows(fit(wide, "neighbours"), 203) < 500
    assert most_explained_rows(fit(wide, "logistic"), 203) == 5000
