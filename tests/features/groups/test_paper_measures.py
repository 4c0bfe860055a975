"""The paper's measures, on trials small enough to work out by hand."""

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.cluster import DBSCAN

from gazeload import extract_features
from gazeload_features.core.extraction import extract
from gazeload_features.core.recording import Recording
from support import fixations

NAN = np.nan


def values(table, settings=None, **tables):
    features = extract_features(
        {"fixations": table, **tables}, "fixation", settings=settings, despite_errors=True
    )
    return features.rename(columns=lambda name: name.removesuffix("__value"))


def test_long_fixations_include_their_threshold_and_it_can_be_set():
    table = fixations([1, 1, 1], [249, 250, 500])
    features = values(table)
    assert_allclose(features["fixation__long_duration"], [NAN, 250, 500])
    assert_allclose(features["fixation__very_long_count"], [0, 0, 1])
    assert_allclose(values(table, {"fixation": {"long_ms": 251}})["fixation__long_count"], [0, 0, 1])


def test_saccades():
    features = values(fixations([1, 1, 1, 4], columns=[2, 2, 6, 2]))
    assert_allclose(features["saccade__amplitude"], [0, 0, 4, 5])
    assert_allclose(features["saccade__same_place"], [0, 1, 0, 0])
    assert_allclose(features["saccade__horizontal"], [0, 0, 1, 0])
    assert_allclose(features["saccade__other_line"], [0, 0, 0, 1])


def test_a_move_between_files_has_no_amplitude_and_is_to_another_line():
    features = values(fixations([3, 3], file=["A.java", "B.java"]))
    assert_allclose(features["saccade__amplitude"], [0, NAN])
    assert_allclose(features["saccade__other_line"], [0, 1])


def test_scan_path_windows():
    features = values(fixations([1, 2, 1, 2, 3, 3], onsets=[100, 500, 900, 1300, 2100, 2500])).iloc[[0, -1]]
    assert_allclose(features["scanpath__transitions"], [3, 0])
    assert_allclose(features["scanpath__nodes"], [2, 0])
    assert_allclose(features["scanpath__density"], [1.5, NAN])
    assert_allclose(features["scanpath__mean_degree"], [3, 0])
    assert_allclose(features["scanpath__entropy"], [np.log2(3) - 2 / 3, NAN])


def test_pupil_window_includes_its_ends_and_peaks_have_their_prominence():
    samples = pd.DataFrame(
        {
            "participant": "p",
            "task": "t",
            "time_ms": [0, 300, 400, 700, 900, 1100, *range(1200, 5400, 100)],
            "pupil": [9, 9, 1, 5, 2, 4, *[3] * 42],
        }
    )
    first, second = values(
        fixations([1, 1], onsets=[0, 5000]), {"pupil": {"cleaned": True}}, samples=samples
    ).iloc
    assert (first["pupil__size_sum"], first["pupil__size_median"]) == (12, 3)
    assert (first["pupil__peak_count"], first["pupil__peak_amplitude_max"]) == (2, 3)
    assert first["pupil__peak_amplitude_min"] == 1
    assert np.isnan(second["pupil__size_mean"])


@given(
    st.lists(st.tuples(st.integers(1, 2), st.integers(0, 25), st.sampled_from([100, 250, 400])), min_size=1)
)
def test_clusters_are_those_of_dbscan(rows):
    lines, columns, durations = zip(*rows, strict=True)
    table = fixations(lines, durations, columns, onsets=np.arange(len(rows)) * 400)
    features = extract(Recording(table), "line").set_index("line")
    for line, on_line in table[table["duration_ms"] >= 250].groupby("line"):
        for kind, column, eps, least in (("spatial", "column", 3, 4), ("temporal", "onset_ms", 800, 2)):
            labels = DBSCAN(eps, min_samples=least).fit_predict(on_line[[column]])
            assert features.loc[line, f"cluster__in_{kind}__sum"] == np.sum(labels >= 0)
            assert features.loc[line, f"cluster__{kind}_count__sum"] == labels.max() + 1
