"""Samples of over 50 MB are read in another way, and must give what a short file gives."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import gazeload
from gazeload.study.schema import read_typed

LONG_BYTES = 51_000_000
ROWS = 20_000


def write_long_samples(last_lines):
    """Write few rows, which trailing zeros make long."""
    zeros = "0" * (LONG_BYTES // ROWS)
    rows = [f"p,t,{8 * step},3.1{zeros}" for step in range(ROWS)]
    Path("samples.csv").write_text("\n".join(["participant,task,time_ms,pupil", *rows, last_lines]))


def test_a_long_study_gives_what_a_short_one_does():
    study = gazeload.simulate("short", participants=3, tasks=2)
    with (study / "study.toml").open("a") as file:
        file.write('\n[[exclude]]\nparticipant = "P02"\nreason = "test"\n')
    shutil.copytree("short", "long")
    samples = pd.read_csv("short/samples.csv", dtype=str)
    samples["time_ms"] = samples["time_ms"].str.zfill(LONG_BYTES // len(samples))
    samples.to_csv("long/samples.csv", index=False)

    short = gazeload.read_study("short")
    long = gazeload.read_study("long")
    assert short.samples["participant"].dtype == "str"
    assert long.samples["participant"].dtype == "category"
    assert_frame_equal(gazeload.extract_features(long, "line"), gazeload.extract_features(short, "line"))
    assert_frame_equal(gazeload.check(long).trials, gazeload.check(short).trials)


@pytest.mark.parametrize("lines", ['"p","t",1,3', " p,t ,1,3", ",,,\np,t,1,3", "\np,t,1,3\r"])
def test_quotes_spaces_and_empty_rows_change_no_sample(lines):
    write_long_samples(lines + "\n")
    samples = read_typed("samples", "samples.csv", {})
    assert len(samples) == ROWS + 1
    assert samples.iloc[-1].tolist() == ["p", "t", 1, 3]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("p,t,8,3.1", "rows 3 and 20002: duplicate key"),
        ("p,t,1,3,1", "row 20002 has 5 cells"),
        ("p,t,soon,3", "row 20002, column 'time_ms': 'soon' is not a number"),
    ],
)
def test_a_fault_far_down_a_long_file_is_named_by_its_row(fault, message):
    write_long_samples(fault)
    with pytest.raises(gazeload.InputError, match=message):
        read_typed("samples", "samples.csv", {})


def test_interleaved_trials_give_the_same_features(simulated):
    tables = {name: pd.read_csv(simulated / f"{name}.csv") for name in ("fixations", "samples")}
    mixed = tables | {"samples": tables["samples"].sort_values("time_ms")}
    assert_frame_equal(gazeload.extract_features(mixed, "line"), gazeload.extract_features(tables, "line"))
