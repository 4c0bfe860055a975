"""Our SHAP values and group values, set against the exact ones of the shap package."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shap
from sklearn.neighbors import KNeighborsClassifier

import gazeload
from gazeload import ParticipantSplit, Search
from gazeload_pipelines.explain.feature_shap import most_explained_rows, shap_values
from gazeload_pipelines.explain.shapley import GroupGame, typical_rows
from gazeload_pipelines.families.family import Configuration
from gazeload_pipelines.families.family_registry import FAMILIES, families_named
from gazeload_pipelines.search.choice import search_models
from gazeload_pipelines.search.inner import InnerValidation
from gazeload_pipelines.targets.target_kind import kind_named
from support import BINARY, dataset, feature_table

TABULAR = sorted(
    (one.name, "binary" if one.estimator_type == "classifier" else "continuous")
    for one in FAMILIES.values()
    if not one.series
)


def planted(kind="binary"):
    """Simulated: a large pupil and short saccades tell the label, and reading time does not."""
    table = feature_table(participants=8, effect=1.5)
    table["saccade__amplitude__mean"] -= 1.5 * table["hard"]
    table["load"] = table["pupil__size__mean"] - table["saccade__amplitude__mean"] + table["line"] % 2
    return dataset(table, "hard" if kind == "binary" else "load", kind)


def fitted(data, *models):
    families = families_named(models, data.kind)
    return search_models(data, ParticipantSplit, families, Search(trials=len(models)), 0).ensemble


def exact(ensemble, rows, background):
    """The Shapley values of the reported score, by shap's own weighting of every coalition."""

    def score(matrix):
        return ensemble.score(pd.DataFrame(matrix, columns=rows.columns))

    explainer = shap.KernelExplainer(score, background.to_numpy())
    return explainer.shap_values(rows.to_numpy(), l1_reg=False, silent=True)


def assert_close_to_exact(ensemble, data, share):
    rows, background = data.features[:12], typical_rows(ensemble, data, 0)
    found, expected = shap_values(ensemble, rows, background), exact(ensemble, rows, background)
    values = found.values.reshape(expected.shape)
    assert np.abs(values - expected).sum() <= share * np.abs(expected).sum()


@pytest.mark.parametrize(("model", "kind"), TABULAR)
def test_values_add_up_to_the_score_and_have_the_planted_signs(model, kind):
    data = planted(kind)
    ensemble = fitted(data, model)
    found = shap_values(ensemble, data.features, typical_rows(ensemble, data, 0))
    total = found.base + found.values.sum(axis=1)
    np.testing.assert_allclose(total[:, 0], ensemble.score(data.features), atol=1e-9)
    values = pd.DataFrame(found.values[..., 0], columns=data.features.columns)
    if model != "time-and-code":
        assert values.abs().mean().idxmin() == "fixation__duration__sum"
        signs = values.corrwith(data.features, method="spearman")
        assert signs["pupil__size__mean"] > 0.7
        assert signs["saccade__amplitude__mean"] < -0.7
    # Linear models and trees are exact under a straight calibration. Any curve is followed closely.
    is_exact = kind == "continuous" and model not in ("kernel", "mlp")
    assert_close_to_exact(ensemble, data, 1e-4 if is_exact else 0.15)


def test_a_mean_of_models_with_selection_undersampling_and_gaps():
    data = planted()
    data = replace(
        data, features=data.features.mask(np.random.default_rng(0).random(data.features.shape) < 0.1)
    )
    linear, trees = families_named(["logistic", "xgboost"], BINARY)
    recipes = [Configuration(linear, {}, 3), Configuration(trees, {}, 4, undersample=True)]
    assert_close_to_exact(InnerValidation(data, ParticipantSplit, 0).fit(*recipes), data, 0.15)


def test_each_class_has_its_own():
    data = planted("continuous")
    labels = pd.qcut(data.labels, 3, labels=False) + 1.0
    data = replace(data, labels=labels, kind=kind_named("nominal", ["low", "mid", "high"]))
    assert_close_to_exact(fitted(data, "logistic"), data, 0.25)


def test_a_model_of_unknown_make_up_is_tried_column_by_column_on_fewer_rows():
    gazeload.register_model("neighbours", KNeighborsClassifier(15))
    data = planted()
    assert_close_to_exact(fitted(data, "neighbours"), data, 0.15)
    noise = np.random.default_rng(1).normal(size=(200, 144))
    wide = dataset(feature_table().join(pd.DataFrame(noise.T).add_prefix("noise__")))
    assert most_explained_rows(fitted(wide, "neighbours"), 203) < 500
    assert most_explained_rows(fitted(wide, "logistic"), 203) == 5000


def test_our_group_values_are_shaps():
    """shap gets one column for each group, which names the row that the group's values come from."""
    data = dataset(feature_table().assign(pupil__size__max=lambda table: table["pupil__size__mean"] ** 2))
    ensemble, names = fitted(data, "lightgbm", "logistic", "extra-trees"), data.group_names
    group_of = [names.index(data.groups[name]) for name in data.features]

    def score(origins):
        mixed = np.take_along_axis(data.features.to_numpy(), origins.astype(int)[:, group_of], axis=0)
        return ensemble.score(pd.DataFrame(mixed, columns=data.features.columns))

    origins = np.arange(20.0)[:, None].repeat(len(names), axis=1)
    expected = shap.KernelExplainer(score, origins[4:]).shap_values(origins[:4], l1_reg=False, silent=True)
    game = GroupGame.play(ensemble, data.features[:4], data.features[4:20], data.groups, names)
    np.testing.assert_allclose(game.contributions(), expected, atol=1e-9)
