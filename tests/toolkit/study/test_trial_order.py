"""A study has one order of trials, wherever it is written, and a doubtful one stops what relies on it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gazeload
from gazeload import InputError


@pytest.fixture
def tired():
    """Simulated tables without any effect but fatigue: later trials have longer fixations and more effort."""
    rng, trials, fixations = np.random.default_rng(0), [], []
    for reader in range(12):
        for task, place in enumerate(rng.permutation(6) + 1):
            ids = {"participant": f"P{reader:02}", "task": f"T{task}"}
            trials.append(ids | {"order": place, "effort": place + rng.normal(0, 0.7)})
            count = rng.integers(12, 30)
            durations = rng.normal(200 + 15 * place, 20, count).round()
            fixations.append(
                pd.DataFrame(ids | {"onset_ms": 500.0 * np.arange(count), "duration_ms": durations})
            )
    trials = pd.DataFrame(trials)
    return {
        "fixations": pd.concat(fixations, ignore_index=True),
        "trials": trials.drop(columns="order"),
        "trial_order": trials.drop(columns="effort"),
    }


def written(tables, config=""):
    Path("study").mkdir(exist_ok=True)
    Path("study/study.toml").write_text(config)
    for name, table in tables.items():
        table.to_csv(f"study/{name}.csv", index=False)
    return "study"


def test_the_answer_is_the_same_wherever_the_order_is_written(tired):
    found = gazeload.evidence(tired, "effort")
    table = gazeload.extract_features(tired, "trial")
    order = tired.pop("trial_order")
    assert (found.tells, gazeload.evidence(tired, "effort").tells) == (False, True)
    in_sheet = tired | {"trials": tired["trials"].assign(**{"Trial Number": order["order"]})}
    placed = tired["fixations"].merge(order)
    on_clock = tired | {"fixations": placed.assign(onset_ms=placed["onset_ms"] + 20_000 * placed["order"])}
    for data in (table, in_sheet, on_clock, gazeload.extract_features(in_sheet, "trial")):
        assert gazeload.evidence(data, "effort").p == pytest.approx(found.p)


def test_a_partial_order_stops_the_study_and_its_table_until_the_user_goes_without(tired):
    study = written(tired | {"trial_order": tired["trial_order"].head(12)})
    for data in (gazeload.extract_features(study, "trial"), study):
        with pytest.raises(InputError, match=r"only 12 of 72 trials.*P02/T0") as refusal:
            gazeload.evidence(data, "effort")
    assert "order" in set(gazeload.check(study).findings.query("severity == 'error'")["code"])
    written({}, str(refusal.value).partition("\n")[2])
    assert "trial order" not in gazeload.evidence(study, "effort").adjusted_for


def test_a_trial_without_a_label_needs_no_place(tired):
    tables = tired | {name: tired[name].query("task != 'T0'") for name in ("trials", "trial_order")}
    assert "trial order" in gazeload.evidence(tables, "effort").adjusted_for


def test_a_clashing_order_stops_until_the_user_says_which_is_right(tired):
    right = gazeload.evidence(tired, "effort").p
    tired["trials"]["trial_number"] = tired["trials"]["task"].str[1:].astype(int)
    study = written(tired)
    for command, argument in ((gazeload.evidence, "effort"), (gazeload.extract_features, "trial")):
        with pytest.raises(InputError, match=r"'trial_number' is not that by trial_order\.csv"):
            command(study, argument)
    written({}, 'order_from = "trial_order.csv"')
    for data in (study, gazeload.extract_features(study, "trial")):
        assert gazeload.evidence(data, "effort").p == pytest.approx(right)
