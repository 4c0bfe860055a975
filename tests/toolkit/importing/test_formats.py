"""Every format, in its versions and as people save it, gives the same recording."""

import os
import re
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import gazeload
import made_up_exports as made
from gazeload import Export, ExportFile, InputError, Reading
from gazeload.importing.readers.reader_registry import reader_for
from made_up_exports import GAZE, LINES, POINTS, TEXT_FORMATS, imported, saved

VERSIONS = {
    **TEXT_FORMATS,
    "pro lab in microseconds": lambda: made.pro_lab(per_ms=1000, duration="Eye movement event duration"),
    "pro lab with units": lambda: made.pro_lab(
        "Recording timestamp [μs]", 1000, "Gaze event duration [ms]", " [DACS px]"
    ),
    "imotions with semicolons": lambda: made.imotions(separator=";"),
}
TABLES = [name for name in TEXT_FORMATS if name != "eyelink" and "itrace" not in name]


def assert_is_the_recording(study):
    assert study.fixations[["x", "y"]].round().to_numpy().tolist() == list(map(list, POINTS))
    assert study.fixations["onset_ms"].tolist() == pytest.approx([0, 200, 400, 600], abs=16)
    assert study.fixations["duration_ms"].tolist() == pytest.approx([200] * 4, abs=21)
    if study.samples is not None:
        assert study.samples["time_ms"].tolist() == pytest.approx(GAZE["t"].tolist())
        assert "pupil" not in study.samples or study.samples["pupil"].tolist() == GAZE["pupil"].tolist()


@pytest.mark.parametrize("name", VERSIONS)
def test_a_format_is_recognised_by_its_content(name):
    study = imported(
        saved("P1.dat", VERSIONS[name]()),
        reading=Reading(columns={"task": "snippet"} if "viewer" in name else {}),
    )
    assert_is_the_recording(study)
    assert set(study.fixations["participant"]) == {"P1"}
    assert set(study.fixations["task"]) == {"1" if "plugin" in name else "loop"}


def read(path):
    file = ExportFile(path)
    (export,) = reader_for(file).read(file)
    return export


@pytest.mark.parametrize("name", TABLES)
def test_a_table_as_a_spreadsheet_saves_it(name):
    clean = TEXT_FORMATS[name]()
    resaved = clean.replace("\t", ";") if "\t" in clean else clean.replace(",", ";").replace(".", ",")
    if "imotions" not in name and name != "smi":
        resaved = "My study\n\n" + resaved
    export = read(saved("P1.csv", resaved.replace("\n", "\r\n\r\n").encode("utf-16")))
    expected = read(saved("P1.txt", clean))
    assert export.participant == expected.participant
    assert export.trials["task"].tolist() == expected.trials["task"].tolist()
    for table, expected_table in zip(export.tables(), expected.tables(), strict=True):
        assert_frame_equal(table.reset_index(drop=True), expected_table.reset_index(drop=True))


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(name=st.sampled_from(list(TEXT_FORMATS)), data=st.data())
def test_a_damaged_file_is_refused_or_its_rows_are_accounted_for(name, data):
    rows = TEXT_FORMATS[name]().encode().split(b"\n")
    damaged = set()
    for _ in range(data.draw(st.integers(1, 2))):
        row = data.draw(st.integers(0, len(rows) - 1))
        damaged.add(row)
        start = data.draw(st.integers(0, len(rows[row])))
        junk = data.draw(
            st.sampled_from([b"", b'"', b"x", b"\t", b",", b"\xff", b"\0", b"-", b"1e999", b"\n", b"<"])
        )
        rows[row] = rows[row][:start] + junk + rows[row][start + data.draw(st.sampled_from([0, 1, 5, 500])) :]
    try:
        study = imported(saved("P1.txt", b"\n".join(rows)))
    except InputError as error:
        assert "P1" in str(error)  # noqa: PT017 (a refusal is one of two right results)
        return
    whole, kept = (4, study.fixations) if name == "data viewer" else (len(GAZE), study.samples)
    if name.startswith("itrace") and "breaks off" in study.notes:
        assert len(kept) >= sum(b"event_id" in row for row in rows[: min(damaged)])
        return
    counts = re.findall(r": (\d+), the first in row|other sensors: (\d+)", study.notes)
    counted = sum(int(number or other) for number, other in counts) - len(GAZE[::7]) * (name == "imotions")
    emptied = sum(not re.search(rb"\d", rows[row]) for row in damaged)
    assert whole - len(kept) <= min(counted + emptied, len(damaged)), study.notes


def test_a_damaged_sample_row_is_told_with_its_number():
    study = imported(
        saved("p.asc", made.asc().replace("\n30\t200.0", "\n30\t2x0.0").replace("\n50\t", "\n?50\t"))
    )
    assert len(study.samples) == len(GAZE) - 2
    assert "2, the first in row 7" in study.notes


def test_a_log_that_breaks_off_keeps_its_gazes():
    study = imported(saved("core.xml", made.itrace_core()[:-100]))
    assert len(study.samples) == len(GAZE) - 1
    assert "breaks off" in study.notes


@pytest.mark.parametrize("value", ['"aaaaaaaa"', 'SYSTEM "secret.txt"'])
def test_xml_entities_are_not_expanded(value):
    saved("secret.txt", "secret")
    log = f"<!DOCTYPE itrace_core [<!ENTITY e {value}>]>" + made.itrace_core(task="&e;")
    with pytest.raises(InputError, match="entities are not expanded"):
        imported(saved("core.xml", log))


def test_a_file_over_the_limit_is_refused_unread():
    os.truncate(saved("p.asc", made.asc() * 200), 2**31 + 1)
    with pytest.raises(InputError, match="limit of 2 GiB"):
        imported("p.asc")


def test_the_toolkits_runs_are_never_pooled():
    path = made.toolkit_database("study.db3")
    before = path.read_bytes()
    latest = imported(path)
    assert_is_the_recording(latest)
    assert latest.fixations[["line", "file", "word"]].to_numpy().tolist() == [
        [n, "Loop.java", "for"] for n in LINES
    ]
    assert "the latest is used (IVT,50)" in latest.notes
    assert [len(imported(path, reading=Reading(run=run)).fixations) for run in ("idt", "1")] == [2, 4]
    with pytest.raises(InputError, match=r"no fixation run 'x' for P1/loop. It has: 0 \(IDT,100\)"):
        imported(path, reading=Reading(run="x"))
    assert (path.read_bytes(), list(Path().glob("study.db3*"))) == (before, [path])
    assert imported(made.toolkit_database("raw.db3", runs=())).fixations["line"].tolist() == LINES
    with pytest.raises(InputError, match="can't be read as a database"):
        imported(saved("torn.db3", before[:5000]))


def test_samples_and_fixations_of_one_trial_come_together():
    paths = saved("a.txt", made.data_viewer()), saved("b.txt", made.data_viewer_samples())
    study = imported(*paths)
    assert_is_the_recording(study)
    assert (study.fixations["pupil"].tolist(), set(study.samples["task"])) == ([3.25, 3.5, 3.75, 4], {"1"})


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_any_table_through_a_mapping(suffix):
    rows = GAZE.assign(t=GAZE["t"] / 1000, Who="007", skill="high", x=GAZE["x"].mask(GAZE.index == 5, -1))
    rows.to_csv("gaze.csv", sep=";", decimal=",")
    rows.to_parquet("gaze.parquet")
    reading = Reading(columns={"time_ms": "T", "participant": "who"}, time_unit="s", missing=[-1])
    study = imported(f"gaze{suffix}", reading=reading)
    assert_is_the_recording(study)
    assert (study.fixations["line"].tolist(), study.samples["x"].isna().sum()) == (LINES, 1)
    assert study.trials.to_numpy().tolist() == [["007", "1", "high"]]
    with pytest.raises(InputError, match=r"has no column 'when' for time_ms. It has: t, x"):
        imported(f"gaze{suffix}", reading=Reading(columns={"time_ms": "when"}))


def test_a_reader_of_the_users_own():
    @gazeload.reader("mine", recognises=lambda file: file.head.startswith("Mine"))
    def read_mine(file):
        rows = pd.read_csv(file.path, skiprows=1).rename(columns={"t": "time_ms"})
        yield Export(participant="me", samples=rows.assign(task="loop"))

    study = imported(saved("a.txt", "Mine\n" + GAZE.to_csv()))
    assert_is_the_recording(study)
    assert study.fixations.loc[0, ["participant", "task"]].tolist() == ["me", "loop"]
    with pytest.raises(InputError, match="'mine' is already registered"):
        gazeload.reader("mine", recognises=bool)(read_mine)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.edf", b"SR_RESEARCH\0\1\2", "Convert it with EDF2ASC"),
        ("a.csv", b"", "It is empty"),
        ("a.csv", b"a,b\n1,2", "name its columns, as in `Reading"),
        ("a.asc", b"START 1 LEFT\nSAMPLES HREF LEFT", "row 2: the positions are HREF"),
        ("a.csv", b"time_ms,x,y\n0,0.5,0.5\n10,0.5,0.5", "fractions of the screen"),
        ("a.csv", b"time_ms,x,y\n0,5,5\n10,left,5", "row 3, column 'x': 'left' is not a number"),
        ("a.csv", b"onset_ms,duration_ms,x\n0,200,5\n0,200,9", "two fixations of one trial begin at 0 ms"),
    ],
)
def test_a_wrong_file_leaves_no_study(name, content, message):
    with pytest.raises(InputError, match=message):
        gazeload.import_study(saved(name, content), "study")
    assert [path.name for path in Path().iterdir()] == [name]
