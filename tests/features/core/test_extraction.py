"""What holds for every registered measure, and for the levels."""

import re

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import gazeload
from gazeload import InputError, extract_features
from gazeload_features.core.extraction import extract
from gazeload_features.core.levels import LEVELS
from gazeload_features.core.recording import Recording
from gazeload_features.core.registry import measure_key, registered_measures
from support import fixations


@pytest.fixture(scope="module")
def tables(simulated):
    """Four simulated trials."""
    study = gazeload.read_study(simulated)
    tasks = "task in ('T01', 'T02')"
    trials = f"participant in ('P01', 'P03') and {tasks}"
    return {
        "fixations": study.fixations.query(trials),
        "samples": study.samples.query(trials),
        "tasks": study.tasks.query(tasks),
        "fragments": study.fragments.query(tasks),
    }


@pytest.mark.parametrize("level", LEVELS)
def test_every_measure_has_columns_at_its_levels_and_no_others(tables, level):
    whole = {**tables, "fixations": tables["fixations"].assign(word="word", pupil=3.0)}
    whole["sources"] = pd.DataFrame({"task": tables["tasks"]["task"], "text": "x = 1\n" * 40})
    whole["tasks"] = tables["tasks"].assign(execution_order="1-9 3-9")
    # Some measures stand in for those of the samples, and are computed only without them.
    unsampled = {name: table for name, table in whole.items() if name != "samples"}
    features = pd.concat([extract_features(study, level).filter(like="__") for study in (whole, unsampled)])
    assert all(re.fullmatch(r"[a-z]+__[a-z]+(_[a-z]+)*__[a-z]+", name) for name in features)
    registered = {measure.key for measure in registered_measures() if level in measure.levels}
    assert set(map(measure_key, features)) == registered


@pytest.mark.parametrize("level", LEVELS)
def test_a_trial_gives_the_same_alone_as_in_a_shuffled_study(tables, level):
    trial = "participant == 'P03' and task == 'T02'"
    alone = {**tables, **{name: tables[name].query(trial) for name in ("fixations", "samples")}}
    shuffled = {name: table.sample(frac=1, random_state=0) for name, table in tables.items()}
    relative = level in ("line", "fragment")
    assert_frame_equal(
        extract_features(alone, level, relative=relative),
        extract_features(shuffled, level, relative=relative).query(trial).reset_index(drop=True),
        check_exact=True,
    )


def test_trials_measured_in_several_jobs_give_the_same_table():
    trials = [
        fixations([1, 2, 1], [100 + number, 300, 200], participant=f"p{number}") for number in range(20)
    ]
    recording = Recording(pd.concat(trials))
    job_counts = []

    def run_jobs(jobs):
        job_counts.append(len(jobs))
        return [job() for job in jobs]

    assert_frame_equal(
        extract(recording, "line", spread=run_jobs), extract(recording, "line"), check_exact=True
    )
    assert job_counts == [2]


def test_fixations_off_the_code_and_on_ignored_lines_are_dropped_first(caplog):
    tasks = pd.DataFrame({"task": ["t"], "ignore_lines": ["7"]})
    features = extract_features({"fixations": fixations([3, -1, 7, 4]), "tasks": tasks}, "fixation")
    assert features["saccade__amplitude__value"].tolist() == [0, 1]
    assert "1 of 4 fixations" in caplog.text


def test_a_line_is_its_file_and_number():
    features = extract_features({"fixations": fixations([1, 1, 1], file=["A", "B", "A"])}, "line")
    assert features[["file", "line", "fixation__count__sum"]].to_numpy().tolist() == [
        ["A", 1, 2],
        ["B", 1, 1],
    ]


def test_a_measure_without_its_input_is_left_out_with_a_notice(caplog):
    features = extract_features({"fixations": fixations([1, 2]).drop(columns="column")}, "line")
    assert not [name for name in features if name.startswith(("pupil__", "saccade__amplitude"))]
    assert "saccade__other_line__sum" in features
    assert "'pupil' of samples" in caplog.text
    assert "'column' of fixations" in caplog.text


def test_a_trial_without_samples_has_missing_sums_and_not_zeros(tables, caplog):
    features = extract_features(
        {**tables, "samples": tables["samples"].query("participant != 'P01'")}, "trial"
    )
    assert features["pupil__size_mean__sum"].isna().tolist() == (features["participant"] == "P01").tolist()
    assert "P01/T01" in caplog.text


def test_a_trial_that_misses_all_fragments_is_named(caplog):
    fragments = pd.DataFrame({"task": ["t"], "fragment": "a", "first_line": 10, "last_line": 12})
    features = extract_features({"fixations": fixations([1, 2]), "fragments": fragments}, "fragment")
    assert features["fragment"].tolist() == ["other"]
    assert "p/t" in caplog.text


def test_fixations_without_lines_give_trial_features_only():
    study = {"fixations": fixations([1, 2]).drop(columns="line")}
    assert extract_features(study, "trial")["fixation__duration__sum"].tolist() == [400]
    with pytest.raises(InputError, match="line level needs the column 'line'"):
        extract_features(study, "line")


def test_forms_relative_to_the_trial():
    table = pd.concat([fixations([1, 2, 3], [100, 200, 700]), fixations([1], task="u")])
    features = extract_features({"fixations": table}, "line", relative=True)
    np.testing.assert_allclose(features["fixation__duration__sum_trial_share"], [0.1, 0.2, 0.7, 1])
    np.testing.assert_allclose(
        features["fixation__duration__sum_trial_z"], [-0.7259, -0.4148, 1.1406, 0], atol=1e-4
    )
    np.testing.assert_allclose(features["fixation__duration__sum_trial_rank"], [1 / 6, 1 / 2, 5 / 6, 1 / 2])
