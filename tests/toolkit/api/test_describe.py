"""`describe`: its tables, against public studies and against small ones whose figures are known."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score

import gazeload
from gazeload import InputError, describe
from support import fixations


def test_icpcs_two_kinds_of_highlight_agree(icpc):
    description = describe(icpc)
    fragments = gazeload.extract_features(icpc, "fragment")
    agreement = description.agreement.set_index("level")
    kappa = cohen_kappa_score(fragments["initial"], fragments["revised"])
    assert agreement.loc["fragment", "kappa"] == pytest.approx(kappa)
    assert agreement.loc["fragment", ["both", "only_second"]].sum() == 190
    assert agreement.loc["line", "overlap"] > 0.5
    assert np.isnan(agreement.loc["line", "kappa"])
    assert description.tasks["readers"].tolist() == [15] * 9


@pytest.mark.parametrize(
    ("places", "expected"),
    [
        ({"columns": [3, 7, 40]}, {"print": 100, "2": 300, ")": 600}),
        (
            {"columns": [1, 6, 6], "word": ["print", "(2,", "(2,"]},
            {"print": 100, "(": 300, "2": 300, ",": 300},
        ),
    ],
)
def test_dwell_goes_to_the_token_or_is_shared_within_a_word(places, expected):
    sources = pd.DataFrame({"task": ["t"], "text": "print(2, total)\n"})
    description = describe({"fixations": fixations([1, 1, 1], [100, 300, 600], **places), "sources": sources})
    assert description.tokens.set_index("token")["dwell_ms"].to_dict() == pytest.approx(expected)
    assert description.token_kinds.set_index("kind").loc["literal", "dwell_share"] == pytest.approx(0.3)


def test_a_study_without_lines_or_labels_has_its_times():
    description = describe({"fixations": fixations([None] * 3)}, out="out")
    assert description.trials[["seconds", "fixations"]].to_numpy().tolist() == [[2.2, 3]]
    assert "fixations_on_code" not in set(description.summary["figure"])


def test_participants_are_summed_up_by_person_with_every_column():
    rng = np.random.default_rng(0)
    people = pd.DataFrame(
        {"participant": list("ABCDEFG"), "age": [40] * 3 + [19] * 4, "job": list("abcdefg")}
    )
    for number in range(25):
        people[f"q{number}"] = rng.random(7)
    # The older ones have more trials, which must not raise the mean age.
    trials = [*product("ABC", "1234"), *product("DEFG", "1")]
    gaze = [fixations([1, 2], rng.uniform(100, 400, 2), participant=name, task=task) for name, task in trials]
    description = describe({"fixations": pd.concat(gaze), "participants": people})

    figures = description.summary.set_index("figure")["value"]
    assert figures["mean age"] == 28
    assert figures["different values of job"] == 7
    assert set(description.correlations["second"]) == {"reading_seconds"}
    expected = stats.pearsonr(people["q24"], description.participants["reading_seconds"])
    last = description.correlations.set_index("first").loc["q24", ["r_of_participants", "p_of_participants"]]
    assert last.tolist() == pytest.approx(list(expected))


@pytest.fixture(scope="module")
def with_conditions():
    """Six readers of three tasks, with a sheet of each level."""
    rng = np.random.default_rng(0)
    trials = pd.DataFrame(product("ABCDEF", "123"), columns=["participant", "task"])
    gaze = [
        fixations([1, 2, 3] * 4, rng.uniform(100, 400, 12), participant=name, task=task)
        for name, task in trials.to_numpy()
    ]
    return {
        "fixations": pd.concat(gaze),
        "participants": pd.DataFrame({"participant": list("ABCDEF"), "Pace": list("sssqqq"), "site": "here"}),
        "trials": trials.assign(understood=trials.index % 2),
        "tasks": pd.DataFrame({"task": list("123"), "font": list("abb")}),
    }


def test_the_table_of_trials_has_every_condition(with_conditions):
    trial = describe(with_conditions).trials.set_index(["participant", "task"]).loc["D", "2"]
    assert trial[["Pace", "site", "font", "family"]].tolist() == ["q", "here", "b", "2"]


def test_a_group_of_one_task_is_tested_for_that_task_only(with_conditions):
    tests = describe(with_conditions, by="font", measures="reading_seconds").differences
    assert tests["p"].isna().tolist() == [True]
    assert tests["these_tasks_p"].notna().all()


@pytest.mark.parametrize(
    ("column", "message"),
    [("age", "'age'.*Pace, site, understood.*font"), ("site", "'site' has 1 different")],
)
def test_a_column_that_cannot_be_a_factor_is_named(with_conditions, column, message):
    with pytest.raises(InputError, match=message):
        describe(with_conditions, by=column)
