"""Features are cached by the content that they are made from."""

import shutil
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal

import gazeload


@pytest.fixture
def cached_tables(monkeypatch, tmp_path):
    """List the cached tables, each with the time at which it was written."""
    monkeypatch.setenv("GAZELOAD_CACHE", str(tmp_path / "cache"))
    return lambda: {path: path.stat().st_mtime_ns for path in Path("cache/features").rglob("output.pkl")}


@pytest.mark.parametrize("level", ["fixation", "fragment"])
def test_cached_features_come_with_their_notices(simulated, cached_tables, caplog, level):
    first = gazeload.extract_features(simulated, level)
    notices = list(caplog.messages)
    assert any("off the code" in message for message in notices)
    tables = cached_tables()
    assert len(tables) == 1

    caplog.clear()
    second = gazeload.extract_features(shutil.copytree(simulated, "copy"), level)
    assert_frame_equal(second, first, check_exact=True)
    assert cached_tables() == tables
    assert caplog.messages == notices


def test_any_change_or_damage_is_computed_anew(simulated, cached_tables):
    study = gazeload.read_study(simulated)
    first = gazeload.extract_features(study, "trial")
    (damaged,) = cached_tables()
    damaged.write_bytes(damaged.read_bytes()[:-9])
    assert_frame_equal(gazeload.extract_features(study, "trial"), first)
    gazeload.extract_features(study, "trial", settings={"fixation": {"long_ms": 300}})
    for column, value in (("pupil", 3.21), ("task", "T03")):
        study.samples.loc[study.samples.index[0], column] = value
        gazeload.extract_features(study, "trial")
    assert len(cached_tables()) == 4
    gazeload.measure(group="mine", name="line")(lambda gaze: gaze["line"])
    assert "mine__line__mean" in gazeload.extract_features(study, "trial")


def test_a_cache_that_cannot_be_written_only_costs_time(simulated, cached_tables, caplog):
    Path("cache").write_text("a file")
    assert len(gazeload.extract_features(simulated, "trial")) == 18
    assert "Can't write to the cache" in caplog.text
