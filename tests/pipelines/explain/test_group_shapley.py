"""Group Shapley values against their definition and against shap's, and the shares of impurity."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import shap

from gazeload_pipelines.explain.shapley import GroupGame, background_rows, group_impurity
from support import BINARY, dataset, feature_table


def with_two_pupil_features():
    table = feature_table()
    table["pupil__size__max"] = table["pupil__size__mean"] ** 2
    return dataset(table)


def contributions(ensemble, data, rows, background):
    return GroupGame.play(ensemble, rows, background, data.groups, data.group_names).contributions()


@pytest.mark.parametrize("models", [["paper"], ["lightgbm", "logistic", "xgboost"]], ids=str)
def test_group_values_are_the_mean_marginal_gain_over_all_orders(models, fit):
    data = with_two_pupil_features()
    ensemble = fit(data, *models)
    row = data.features.iloc[[3]]
    background = data.features.iloc[50:58]

    def worth(groups):
        row_values = row[data.columns_in(groups)].iloc[0]
        return ensemble.score(background.assign(**row_values)).mean()

    def marginal_gain(order, group):
        before = order[: order.index(group)]
        return worth([*before, group]) - worth(before)

    orders = list(permutations(data.group_names))
    expected = [np.mean([marginal_gain(order, group) for order in orders]) for group in data.group_names]
    np.testing.assert_allclose(contributions(ensemble, data, row, background)[0], expected, atol=1e-9)


def test_group_values_are_shaps(fit):
    """shap gets one column for each group, which names the row that the group's values come from."""
    data = with_two_pupil_features()
    ensemble = fit(data, "lightgbm", "logistic", "extra-trees")
    group_of_column = [data.group_names.index(data.groups[name]) for name in data.features]

    def score(source_rows):
        rows_by_column = source_rows.astype(int)[:, group_of_column]
        mixed = np.take_along_axis(data.features.to_numpy(), rows_by_column, axis=0)
        return ensemble.score(pd.DataFrame(mixed, columns=data.features.columns))

    source_rows = np.arange(20.0)[:, None].repeat(len(data.group_names), axis=1)
    explainer = shap.KernelExplainer(score, source_rows[4:])
    expected = explainer.shap_values(source_rows[:4], l1_reg=False, silent=True)
    values = contributions(ensemble, data, data.features[:4], data.features[4:20])
    np.testing.assert_allclose(values, expected, atol=1e-9)


def test_sampled_orders_of_many_groups_are_exact_for_an_additive_model(fit):
    table = feature_table()
    for number, noise in enumerate(np.random.default_rng(1).normal(size=(9, len(table)))):
        table[f"g{number}__x"] = noise
    data = dataset(table, kind="continuous")
    ensemble = fit(data, "ridge")
    rows = data.features[:20]
    background = data.features[20:21]

    # Each group is one feature, and adds the same in whichever order it comes.
    expected = []
    for name in rows:
        without = rows.assign(**{name: background[name].item()})
        expected.append(ensemble.score(rows) - ensemble.score(without))
    values = contributions(ensemble, data, rows, background)
    np.testing.assert_allclose(values.T, expected, atol=1e-9)
    assert data.group_names[np.abs(values).sum(axis=0).argmax()] == "pupil"


def test_gains_add_up_to_the_fall_in_loss_and_go_to_the_telling_group(fit):
    data = dataset(feature_table())
    ensemble = fit(data, "logistic", "lightgbm")
    background = background_rows(ensemble, data, 0)
    scores = ensemble.score(data.features)
    base = ensemble.score(background).mean()
    assert base == pytest.approx(scores.mean(), abs=0.01)

    game = GroupGame.play(ensemble, data.features, background, data.groups, data.group_names)
    gains = game.gains(BINARY, data.labels)
    fall = BINARY.losses(data.labels, np.full(len(data), base)) - BINARY.losses(data.labels, scores)
    np.testing.assert_allclose(gains.sum(axis=1), fall, atol=1e-9)
    assert gains[:, data.group_names.index("pupil")].mean() > 0.9 * fall.mean()


@pytest.mark.parametrize("model", ["paper", "lightgbm", "xgboost", "extra-trees"])
def test_impurity_shares_find_the_telling_group(model, fit):
    data = dataset(feature_table())
    shares = group_impurity(fit(data, model), data.groups, data.group_names)
    assert shares.sum() == pytest.approx(1)
    assert data.group_names[shares.argmax()] == "pupil"


def test_a_model_without_trees_has_no_impurity(fit):
    data = dataset(feature_table())
    assert np.isnan(group_impurity(fit(data, "logistic"), data.groups, data.group_names)).all()
