from itertools import permutations

import numpy as np
import pytest

from gazeload import ParticipantSplit, Search
from gazeload_pipelines.explain.shapley import GroupGame, group_impurity, typical_rows
from gazeload_pipelines.families.family_registry import families_named
from gazeload_pipelines.search.choice import search_models
from support import BINARY, dataset, feature_table


def fitted(data, *models):
    return search_models(
        data, ParticipantSplit, families_named(models, BINARY), Search(trials=len(models)), 0
    ).ensemble


@pytest.mark.parametrize("models", [["paper"], ["lightgbm", "logistic", "xgboost"]])
def test_group_values_are_the_mean_marginal_gain_over_all_orders(models):
    data = dataset(feature_table().assign(pupil__size__max=lambda table: table["pupil__size__mean"] ** 2))
    ensemble, names = fitted(data, *models), data.group_names
    row, background = data.features.iloc[[3]], data.features.iloc[50:58]

    def worth(groups):
        return ensemble.score(background.assign(**row[data.columns_in(groups)].iloc[0])).mean()

    def gain(order, name):
        before = order[: order.index(name)]
        return worth([*before, name]) - worth(before)

    expected = [np.mean([gain(order, name) for order in permutations(names)]) for name in names]
    np.testing.assert_allclose(
        GroupGame.play(ensemble, row, background, data.groups, names).contributions()[0], expected, atol=1e-9
    )


def test_many_groups_are_sampled_and_still_add_up():
    noise = np.random.default_rng(1).normal(size=(9, 144))
    data = dataset(feature_table().assign(**{f"g{index}__x": values for index, values in enumerate(noise)}))
    ensemble, rows, background = fitted(data, "logistic"), data.features[:20], data.features[20:30]
    values = GroupGame.play(ensemble, rows, background, data.groups, data.group_names).contributions()
    np.testing.assert_allclose(values.sum(axis=1), ensemble.score(rows) - ensemble.score(background).mean())
    assert data.group_names[np.abs(values).sum(axis=0).argmax()] == "pupil"


@pytest.mark.parametrize("model", ["paper", "lightgbm", "xgboost", "extra-trees"])
def test_impurity_shares_find_the_telling_group(model):
    data = dataset(feature_table())
    shares = group_impurity(fitted(data, model), data.groups, data.group_names)
    assert shares.sum() == pytest.approx(1)
    assert data.group_names[shares.argmax()] == "pupil"


def test_a_model_without_trees_has_no_impurity():
    data = dataset(feature_table())
    assert np.isnan(group_impurity(fitted(data, "logistic"), data.groups, data.group_names)).all()


def test_gains_add_up_to_the_fall_in_loss_and_go_to_the_telling_group():
    data = dataset(feature_table())
    ensemble = fitted(data, "logistic", "lightgbm")
    background = typical_rows(ensemble, data, 0)
    scores, base = ensemble.score(data.features), ensemble.score(background).mean()
    assert base == pytest.approx(scores.mean(), abs=0.01)
    game = GroupGame.play(ensemble, data.features, background, data.groups, data.group_names)
    gains = game.gains(BINARY, data.labels)
    fall = BINARY.losses(data.labels, np.full(len(data), base)) - BINARY.losses(data.labels, scores)
    np.testing.assert_allclose(gains.sum(axis=1), fall, atol=1e-9)
    assert gains.mean(axis=0)[data.group_names.index("pupil")] > 0.9 * fall.mean()
