"""Files as people save them give the clean file's result, or a message that names the cause."""

from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from gazeload import InputError
from gazeload.io.table_reading import read_table
from gazeload.io.writing import write_table
from gazeload.study.schema import read_typed

CLEAN = "participant,task,onset_ms,duration_ms,line\nJörg,t1,0,210.5,3\nJörg,t1,250.25,180,\n007,t1,0,95,4\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "semicolons and decimal commas": EUROPEAN.encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "letter case": CLEAN.replace("participant", "Participant").replace("onset_ms", "Onset MS").encode(),
    "title": f"Study 3, exported today\n\n{CLEAN}".encode(),
    "separator hint": f"sep=;\n{EUROPEAN}".encode(),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n").encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "empty last column": CLEAN.replace("\n", ",\n").encode(),
    "short row": CLEAN.replace("180,", "180").encode(),
    "NA for no line": CLEAN.replace("180,", "180,NA").encode(),
    "quoted decimal commas": CLEAN.replace("210.5", '"210,5"').replace("250.25", '"250,25"').encode(),
}


def read(content):
    Path("fixations.csv").write_bytes(content)
    return read_typed("fixations", "fixations.csv", {}).reset_index(drop=True)


def test_the_clean_file():
    table = read(CLEAN.encode())
    assert table["participant"].tolist() == ["Jörg", "Jörg", "007"]
    assert table["duration_ms"].tolist() == [210.5, 180, 95]
    assert table["line"].isna().tolist() == [False, True, False]


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it(form):
    assert_frame_equal(read(SAVED[form]), read(CLEAN.encode()))


@pytest.mark.parametrize(
    "onsets", ["1,250;12,000.5", "1.250;12.000,5", "1 250;12\xa0000,5", "1'250;12'000.5"]
)
def test_thousands_separators_that_the_column_settles(onsets):
    rows = "".join(f"p;t;{onset};200\n" for onset in onsets.split(";"))
    table = read(f"participant;task;onset_ms;duration_ms\n{rows}".encode())
    assert table["onset_ms"].tolist() == [1250, 12000.5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"PK\x03\x04\x00\x00\x81\xff\x00", "is not text"),
        (CLEAN.partition("\n")[0].encode(), "header but no rows"),
        (CLEAN.replace("95", "95ms").encode(), "row 4, column 'duration_ms': '95ms' is not a number"),
        (CLEAN.replace("250.25", '"1,250"').encode(), "row 3, column 'onset_ms': '1,250' is ambiguous"),
        (CLEAN.replace("210.5", "210,5").encode(), "row 2 has 6 cells but the header has 5"),
        (CLEAN.replace("95", "\N{FULLWIDTH DIGIT NINE}").encode(), "is not a number"),
        (CLEAN.replace("line", "task").encode(), "2 columns named 'task'"),
        (CLEAN.replace(",3\n", ',"3\n').encode(), "quote is never closed"),
        (CLEAN.replace(",3\n", ",3.5\n").encode(), "is not a line number"),
        (CLEAN.replace("007", "").encode(), "row 4, column 'participant': the cell has no value"),
        (CLEAN.replace("250.25", "0.25").encode(), "unit is not milliseconds"),
    ],
)
def test_what_cannot_be_read_is_named(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_formulas_are_written_as_text():
    write_table(pd.DataFrame({"id": ["=1+1", "@a", "-3", "a=b"], "n": -1.5}), Path("out.csv"))
    assert Path("out.csv").read_text().split()[1:] == ["'=1+1,-1.5", "'@a,-1.5", "-3,-1.5", "a=b,-1.5"]


@given(
    st.lists(st.text("=+-@'\",; \n1aNA.ü", min_size=1).filter(lambda text: text == text.strip()), min_size=1)
)
def test_ids_survive_our_own_files(ids):
    write_table(pd.DataFrame({"participant": ids, "task": "t"}), Path("out.csv"))
    assert read_table("out.csv", ["participant", "task"]).text("participant").tolist() == ids


def test_floats_survive_our_own_files():
    table = pd.DataFrame({"whole": [1.0, -2.0, 3.0], "any": [0.1 + 0.2, 1e-7, None]})
    write_table(table, Path("out.csv"))
    assert_frame_equal(pd.read_csv("out.csv", float_precision="round_trip"), table, check_exact=True)


@given(st.permutations(range(8)), st.sampled_from(["", "NA", ".", "n/a", " "]), st.sampled_from(",;"))
def test_samples_are_read_alike_in_any_order_and_with_any_mark_for_missing(order, missing, separator):
    rows = [["0" + str(row // 4), "t", f"{8 * row}.5", f"3.{row}" if row else missing] for row in order]
    lines = map(separator.join, [["Participant", "task", "time_ms", "pupil"], *rows])
    Path("samples.csv").write_text("\n".join(lines))
    table = read_typed("samples", "samples.csv", {}).sort_values("time_ms")
    assert table["participant"].tolist() == ["00"] * 4 + ["01"] * 4
    assert table["pupil"].fillna(0).tolist() == [0, 3.1, 3.2, 3.3, 3.4, 3.5, 3.6, 3.7]
