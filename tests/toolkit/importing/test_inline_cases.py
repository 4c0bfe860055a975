"""Small inputs of the kinds that break other eye-tracking software."""

import numpy as np
import pandas as pd
import pytest

import gazeload
from gazeload import Detection, InputError, Reading, extract_features
from gazeload_features.core.settings import PupilSettings
from gazeload_features.signals.pupil_cleaning import clean_pupil
from made_up_exports import imported, saved, table
from support import fixations


def asc(*rows, encoding="utf-8", **options):
    return imported(saved("p.asc", "\n".join(rows).encode(encoding)), **options)


def with_pupil(settings=None, **trials):
    """Each trial has one fixation, whose window takes in all its samples."""
    samples = pd.concat(
        pd.DataFrame(
            {"participant": "p", "task": task, "time_ms": np.arange(len(sizes)) * 10, "pupil": sizes}
        )
        for task, sizes in trials.items()
    )
    study = {"fixations": pd.concat(fixations([1], task=task) for task in trials), "samples": samples}
    window = {"window_start_ms": 0, "window_end_ms": 10_000, **(settings or {})}
    return extract_features(study, "trial", settings={"pupil": window}).set_index("task")


@pytest.mark.parametrize(
    "before", [[], ["START 50 LEFT SAMPLES EVENTS", "END 51 SAMPLES EVENTS", "START 99 LEFT SAMPLES"]]
)
def test_row_width_changes(before):
    samples = asc(*before, "100 . . 0.0", "101 916.5 575.5 655.0 ...").samples
    assert samples["time_ms"].tolist() == [100, 101]
    assert samples[["x", "y", "pupil"]].fillna(-1).to_numpy().tolist() == [[-1, -1, -1], [916.5, 575.5, 655]]


@pytest.mark.parametrize("before", [[], ["START 100 LEFT RIGHT SAMPLES EVENTS"]])
def test_one_eye_lost(before):
    assert asc(*before, "104 500.0 400.0 900.0 . . 0.0 .....").samples.loc[0, ["x", "pupil"]].tolist() == [
        500,
        900,
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_text_in_messages(encoding):
    study = asc("MSG 100 Größe", "MSG 100 TRIALID Größe", "EFIX L 100 498 400 1 2 3", encoding=encoding)
    assert study.fixations["task"].tolist() == ["Größe"]


def test_two_kilohertz():
    study = asc(*(f"{1000 + n // 2} 500.0 400.0 900.0 ..." for n in range(400)))
    assert study.samples["time_ms"][:4].tolist() == [1000, 1000.5, 1001, 1001.5]
    assert study.fixations["duration_ms"].tolist() == [200]


def test_events_only():
    study = asc("EFIX R 100 299 200 515.1 396.3 1050")
    assert (len(study.fixations), study.samples) == (1, None)


def test_duration():
    header = ["START 100 LEFT EVENTS", "EVENTS GAZE LEFT RATE 500.00"]
    assert asc(*header, "EFIX L 100 498 400 515.1 396.3 1050").fixations["duration_ms"].tolist() == [400]


def test_late_rows():
    samples = asc("100 1.0 1.0 9.0", "MSG 120 TRIALID a", "110 1.0 1.0 9.0", "130 1.0 1.0 9.0").samples
    assert samples.groupby("task")["time_ms"].agg(list).to_dict() == {"a": [130], "no-trial": [100, 110]}


def test_samples_that_repeat_a_fixation():
    columns = {
        "TIME": [1.016, 1.033, 1.05],
        "FPOGX": 0.5,
        "FPOGY": 0.25,
        "FPOGS": 1.0,
        "FPOGID": 181,
        "FPOGV": 1,
    }
    path = saved("p.csv", table(columns | {"FPOGD": [0.016, 0.033, 0.050]}))
    detected = imported(path, reading=Reading(screen=(800, 600))).fixations
    assert detected[["onset_ms", "duration_ms", "x", "y"]].to_numpy().tolist() == [[1000, 50, 400, 150]]


@pytest.mark.parametrize("method", ["ivt", "idt"])
def test_last_fixation(method):
    x = np.repeat([100, np.nan, 300], 20)
    path = saved("p.csv", table({"time_ms": np.arange(60) * 10, "x": x, "y": x * 0 + 100}))
    detected = imported(path, detection=Detection(method=method)).fixations
    assert detected[["onset_ms", "duration_ms", "x"]].to_numpy().tolist() == [[0, 200, 100], [400, 200, 300]]


def test_wrong_unit():
    path = saved("p.csv", table({"time_ms": [0.000, 0.008, 0.017], "x": 100, "y": 100}))
    with pytest.raises(
        InputError, match=r"unit of its times is wrong. Give it, as in `Reading\(time_unit='s'"
    ):
        imported(path)
    assert imported(path, reading=Reading(time_unit="s")).samples["time_ms"].tolist() == [0, 8, 17]


def test_overlapping_boxes():
    boxes = saved(
        "a.ias", "RECTANGLE 1 0 0 10 10 one\nRECTANGLE 2 5 0 15 10 two\nRECTANGLE 3 20 0 30 10 three"
    )
    path = saved(
        "p.csv", table({"task": "a", "onset_ms": [0, 300], "duration_ms": 200, "x": [7, 25], "y": 5})
    )
    assert imported(path, boxes).fixations["word"].tolist() == ["one", "three"]


def test_off_the_code():
    study = {"fixations": fixations([3, -1, 4])}
    assert gazeload.check(study).trials["off_code"].tolist() == pytest.approx([1 / 3])
    assert extract_features(study, "fixation")["saccade__amplitude__value"].tolist() == [0, 1]


def test_blink_margins():
    def repaired(rate):
        times = np.arange(0, 3000, 1000 / rate)
        sizes = np.where((times >= 1500) & (times < 1600), np.nan, 3.0)
        grid, cleaned = clean_pupil(times, sizes, PupilSettings(max_gap_ms=0))
        return grid[np.isnan(cleaned).argmax()], grid[np.isnan(cleaned).argmax() + 1]

    assert repaired(1000) == pytest.approx((1400, 1700), abs=1)
    assert repaired(60) == pytest.approx(repaired(1000), abs=17)


def test_long_gap():
    times = np.arange(0, 7000, 10.0)
    grid, cleaned = clean_pupil(
        times, np.select([times < 1000, times >= 6000], [3.0, 4.0], np.nan), PupilSettings()
    )
    assert set(cleaned[~np.isnan(cleaned)]) == {3, 4}
    assert not ((grid > 1000) & (grid < 6000)).any()


def test_lost_baseline(caplog):
    features = with_pupil(
        {"baseline_ms": 500, "baseline_wait_ms": 600},
        lost=[np.nan] * 60 + [3.0] * 140,
        whole=[3.0] * 100 + [3.5] * 100,
    )
    assert np.isnan(features.loc["lost", "pupil__size_mean__mean"])
    assert features.loc["whole", "pupil__size_mean__mean"] == pytest.approx(0.25, abs=0.01)
    assert "p/lost: The pupil is lost for its whole baseline" in caplog.text


def test_trial_borders():
    together, alone = with_pupil(a=[3, 0, 3], b=[4, 5, 4]), with_pupil(b=[4, 5, 4])
    pd.testing.assert_series_equal(together.loc["b"], alone.loc["b"])
    assert together.loc["a", ["pupil__size_min__mean", "pupil__size_max__mean"]].tolist() == [3, 3]


def test_another_tasks_ranges(caplog):
    fragments = pd.DataFrame({"task": ["t"], "fragment": "loop", "first_line": 40, "last_line": 50})
    study = {"fixations": fixations([1, 2]), "fragments": fragments}
    extract_features(study, "fragment")
    assert "p/t: Every fixation misses the task's fragments" in caplog.text
    assert gazeload.check(study).findings.query("code == 'fragments'")["participant"].tolist() == ["p"]


def test_ids_that_look_like_numbers():
    ids = ["20.1", "20.10", "007", "NA"]
    study = imported(
        saved("all.csv", table({"participant": ids, "task": "01", "onset_ms": 0, "duration_ms": 200}))
    )
    assert study.fixations["participant"].tolist() == ids
    assert sorted(extract_features(study.folder, "trial")["participant"]) == sorted(ids)
