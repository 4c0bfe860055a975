"""The quick ways with long tables give what the general ways do, and features are cached by content."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import gazeload
from gazeload.files import raw_table as raw
from gazeload.files import table_reading as reading
from gazeload.files.plain import read_plain
from gazeload.study.schema import read_typed

ROWS = [f"0{trial},t,{8 * step}.5,3.{step},ok" for trial in (1, 2) for step in range(4)]
HEADER = "Participant,task,time_ms,pupil,note"
DAMAGE = [
    '"',
    '""',
    ",",
    "\n",
    "\r\n",
    "\r",
    " ",
    "\0",
    "x",
    "NA",
    "-",
    "'=",
    "inf",
    ",,,,x\n",
    "\n01,t,8.5,3,\n",
    "\xe9",
]


def outcome():
    try:
        return read_typed("samples", "samples.csv", {}).to_dict("split")
    except gazeload.InputError as error:
        return str(error).partition(": ")[0]


def test_a_file_as_programs_write_it_is_read_straight():
    for text in (
        "\n".join([HEADER, *ROWS]),
        "\ufeff" + "\r\n".join([HEADER, *ROWS, "", ""]).replace(",t,", ',"t",'),
    ):
        Path("samples.csv").write_text(text, encoding="utf-8", newline="")
        table = read_plain(Path("samples.csv"), {"participant": "participant", "pupil": "pupil"}, ["pupil"])
        assert table.frame.loc[9].tolist() == ["02", 3.3]


@settings(max_examples=100, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.tuples(st.integers(0, 180), st.sampled_from(DAMAGE)), max_size=2),
    st.permutations(ROWS) | st.just(ROWS),
)
def test_a_long_file_is_read_as_a_short_one_is(monkeypatch, damage, rows):
    text = "\n".join([HEADER, *rows, ""])
    for place, piece in damage:
        text = text[:place] + piece + text[place:]
    Path("samples.csv").write_text(text, encoding="utf-8", newline="")
    general = outcome()
    with monkeypatch.context() as patch:
        patch.setattr(reading, "_LONG_BYTES", 0)
        patch.setattr(raw, "_MANY_ROWS", 0)
        assert repr(outcome()) == repr(general)


def test_interleaved_trials_give_the_same_features(simulated):
    tables = {name: pd.read_csv(simulated / f"{name}.csv") for name in ("fixations", "samples")}
    mixed = tables | {"samples": tables["samples"].sort_values("time_ms")}
    assert_frame_equal(gazeload.extract_features(mixed, "line"), gazeload.extract_features(tables, "line"))


@pytest.fixture
def kept(monkeypatch, tmp_path):
    """Lists the cached tables, each with the time at which it was written."""
    monkeypatch.setenv("GAZELOAD_CACHE", str(tmp_path / "cache"))
    return lambda: {path: path.stat().st_mtime_ns for path in Path("cache/features").rglob("output.pkl")}


@pytest.mark.parametrize("level", ["fixation", "fragment"])
def test_cached_features_come_with_their_notices(simulated, kept, caplog, level):
    first, told, before = gazeload.extract_features(simulated, level), list(caplog.messages), kept()
    caplog.clear()
    assert_frame_equal(
        gazeload.extract_features(shutil.copytree(simulated, "copy"), level), first, check_exact=True
    )
    assert (len(before), kept(), caplog.messages) == (1, before, told)
    assert any("off the code" in message for message in told)


def test_any_change_or_damage_is_computed_anew(simulated, kept):
    study = gazeload.read_study(simulated)
    first = gazeload.extract_features(study, "trial")
    (damaged,) = kept()
    damaged.write_bytes(damaged.read_bytes()[:-9])
    assert_frame_equal(gazeload.extract_features(study, "trial"), first)
    gazeload.extract_features(study, "trial", settings={"fixation": {"long_ms": 300}})
    for column, value in (("pupil", 3.21), ("task", "T03")):
        study.samples.loc[study.samples.index[0], column] = value
        gazeload.extract_features(study, "trial")
    assert len(kept()) == 4
    gazeload.measure(group="mine", name="one")(lambda gaze: gaze["line"])
    assert "mine__one__mean" in gazeload.extract_features(study, "trial")


def test_a_cache_that_cannot_be_written_only_costs_time(simulated, kept, caplog):
    Path("cache").write_text("a file")
    assert len(gazeload.extract_features(simulated, "trial")) == 18
    assert "Can't write to the cache" in caplog.text
