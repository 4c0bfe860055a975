"""Our features against those that the ICPC 2022 authors published for their sample trial."""

import numpy as np
import pandas as pd
import pytest

import gazeload
from gazeload.datasets.icpc2022_study import FEATURE_NAMES, MEASURE_NAMES


@pytest.mark.parametrize(
    ("level", "file", "key"),
    [
        ("line", "sampleMLDataLines.csv", "source_file_line"),
        ("fragment", "sampleMLDataFragments.csv", "fragment"),
    ],
)
def test_all_182_columns_match(icpc, icpc_package, level, file, key):
    published = pd.read_csv(icpc_package / "processingPipeline/out" / file, index_col=key).sort_index()
    ours = gazeload.extract_features(icpc / "sample", level).set_index(level)
    assert len(set(FEATURE_NAMES.values())) == 182
    assert list(ours.index) == list(published.index)
    for theirs, name in FEATURE_NAMES.items():
        np.testing.assert_allclose(ours[name], published[theirs], rtol=1e-6, atol=1e-12, err_msg=name)
    (label,) = published.filter(like="label_")
    assert list(ours["revised"]) == list(published[label])


def test_per_fixation_values_match(icpc, icpc_package):
    published = pd.read_csv(icpc_package / "processingPipeline/out/fixationLog_metrics.csv")
    ours = gazeload.extract_features(icpc / "sample", "fixation")
    shared = MEASURE_NAMES.keys() & set(published)
    # Their file lacks only the five thresholded durations and counts.
    assert len(shared) == 25
    np.testing.assert_array_equal(ours["onset_ms"], published["Timestamp"])
    for theirs in shared:
        name = f"{MEASURE_NAMES[theirs]}__value"
        np.testing.assert_allclose(ours[name], published[theirs], rtol=1e-6, atol=1e-12, err_msg=name)
