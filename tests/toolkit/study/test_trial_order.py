"""A study has one order of trials, wherever it is written, and a doubtful one stops what relies on it."""

import numpy as np
import pandas as pd
import pytest

import gazeload
from gazeload import InputError
from study_folders import labelled_rows, offered_config, set_config, write_study

PARTICIPANTS, TASKS = 8, 5


@pytest.fixture
def tired():
    """Simulated tables without any effect but fatigue: later trials have longer fixations and more effort."""
    rng = np.random.default_rng(0)
    trials, fixations = [], []
    for participant in range(PARTICIPANTS):
        for task, place in enumerate(rng.permutation(TASKS) + 1):
            ids = {"participant": f"P{participant:02}", "task": f"T{task}"}
            trials.append(ids | {"order": place, "effort": place + rng.normal(0, 0.7)})
            count = rng.integers(12, 30)
            durations = rng.normal(200 + 15 * place, 20, count).round()
            onsets = 500.0 * np.arange(count)
            fixations.append(pd.DataFrame(ids | {"onset_ms": onsets, "duration_ms": durations}))
    trials = pd.DataFrame(trials)
    return {
        "fixations": pd.concat(fixations, ignore_index=True),
        "trials": trials.drop(columns="order"),
        "trial_order": trials.drop(columns="effort"),
    }


def adjusted_order(data):
    """List the places that a test of the effort is adjusted for."""
    return labelled_rows(data, "effort").covariates.order.to_numpy().ravel().tolist()


def test_fatigue_passes_for_an_effect_only_while_the_order_is_unknown(tired):
    with_order = gazeload.evidence(tired, "effort")
    assert "trial order" in with_order.adjusted_for
    assert not with_order.tells
    del tired["trial_order"]
    assert gazeload.evidence(tired, "effort").tells


def test_the_order_is_the_same_wherever_it_is_written(tired):
    feature_table = gazeload.extract_features(tired, "trial")
    order = tired.pop("trial_order")
    in_sheet = tired | {"trials": tired["trials"].assign(**{"Trial Number": order["order"]})}
    on_clock = tired | {"fixations": tired["fixations"].merge(order)}
    on_clock["fixations"]["onset_ms"] += 20_000 * on_clock["fixations"]["order"]
    for data in (feature_table, in_sheet, on_clock, gazeload.extract_features(in_sheet, "trial")):
        assert adjusted_order(data) == order["order"].tolist()


def test_a_partial_order_stops_the_study_and_its_table_until_the_user_goes_without(tired):
    study = write_study(tired | {"trial_order": tired["trial_order"].head(2 * TASKS)})
    for data in (gazeload.extract_features(study, "trial"), study):
        with pytest.raises(InputError, match=r"only 10 of 40 trials.*P02/T0") as refusal:
            gazeload.evidence(data, "effort")
    errors = gazeload.check(study).findings.query("severity == 'error'")
    assert "order" in set(errors["code"])
    set_config(offered_config(refusal))
    assert adjusted_order(study) == []


def test_a_trial_without_a_label_needs_no_place(tired):
    for name in ("trials", "trial_order"):
        tired[name] = tired[name].query("task != 'T0'")
    places = pd.Series(adjusted_order(tired))
    assert places.dropna().tolist() == tired["trial_order"]["order"].tolist()


def test_a_clashing_order_stops_until_the_user_says_which_is_right(tired):
    tired["trials"]["trial_number"] = tired["trials"]["task"].str[1:].astype(int)
    study = write_study(tired)
    clash = r"'trial_number' is not that by trial_order\.csv"
    with pytest.raises(InputError, match=clash):
        gazeload.evidence(study, "effort")
    with pytest.raises(InputError, match=clash):
        gazeload.extract_features(study, "trial")
    set_config('order_from = "trial_order.csv"')
    for data in (study, gazeload.extract_features(study, "trial")):
        assert adjusted_order(data) == tired["trial_order"]["order"].tolist()
