"""Long tables are read as short ones are, and their features are cached by content."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import gazeload
from gazeload.study.schema import read_typed


@pytest.fixture(autouse=True)
def every_file_counts_as_long(monkeypatch):
    monkeypatch.setattr("gazeload.io.table_reading._SHORTEST_BYTES", 0)
    monkeypatch.setattr("gazeload.io.table_reading._PART_BYTES", 20_000)


def test_a_long_study_gives_what_a_short_one_does(simulated, monkeypatch):
    shutil.copytree(simulated, "study")
    with Path("study/study.toml").open("a") as file:
        file.write('\n[[exclude]]\nparticipant = "P02"\nreason = "test"\n')
    assert gazeload.read_study("study").samples["participant"].dtype == "category"
    long = gazeload.extract_features("study", "line"), gazeload.check("study").trials
    monkeypatch.setattr("gazeload.io.table_reading._SHORTEST_BYTES", 10**9)
    assert gazeload.read_study("study").samples["participant"].dtype == "str"
    assert_frame_equal(long[0], gazeload.extract_features("study", "line"))
    assert_frame_equal(long[1], gazeload.check("study").trials)


@pytest.mark.parametrize("row", ['"p","t",8,3', " p,t ,8,3", ",,,\np,t,8,3", "\np,t,8,3\r"])
def test_quotes_spaces_and_empty_rows_change_no_sample(row):
    Path("samples.csv").write_text(f"participant,task,time_ms,pupil\np,t,0,3\n{row}\n")
    assert read_typed("samples", "samples.csv", {}).to_numpy().tolist() == [
        ["p", "t", 0, 3],
        ["p", "t", 8, 3],
    ]


@settings(suppress_health_check=list(HealthCheck))
@given(st.permutations(range(8)), st.sampled_from(["", "NA", ".", "n/a", " "]), st.sampled_from(",;"))
def test_samples_are_read_alike_in_any_order_and_with_any_mark_for_missing(order, missing, separator):
    rows = [["0" + str(row // 4), "t", f"{8 * row}.5", f"3.{row}" if row else missing] for row in order]
    lines = map(separator.join, [["Participant", "task", "time_ms", "pupil"], *rows])
    Path("samples.csv").write_text("\n".join(lines))
    table = read_typed("samples", "samples.csv", {}).sort_values("time_ms")
    assert table["participant"].tolist() == ["00"] * 4 + ["01"] * 4
    assert table["pupil"].fillna(0).tolist() == [0, 3.1, 3.2, 3.3, 3.4, 3.5, 3.6, 3.7]


def test_a_fault_far_down_a_long_file_is_named_by_its_row():
    rows = ["participant,task,time_ms,pupil", *(f"p,t,{8 * step},3.1" for step in range(100_000))]
    for fault, message in [
        ("p,t,8,3.1", "rows 3 and 100002: duplicate key"),
        ("p,t,1,big", "row 100002, column 'pupil': 'big' is not a number"),
        ("p,t,1,3,1", "row 100002 has 5 cells"),
    ]:
        Path("samples.csv").write_text("\n".join([*rows, fault]))
        with pytest.raises(gazeload.InputError, match=message):
            read_typed("samples", "samples.csv", {})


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
