"""Data Viewer's reports and EyeLink's interest areas, as the data sets read them."""

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from gazeload import InputError
from gazeload.importing.readers.box_files import align_words, read_interest_areas, rebuild_text
from gazeload.importing.readers.dataviewer import onsets_from_durations, read_fixation_report

HEADER = "RECORDING_SESSION_LABEL TRIAL_INDEX CURRENT_FIX_INDEX CURRENT_FIX_DURATION CURRENT_FIX_X answer "
HEADER += "CURRENT_FIX_INTEREST_AREA_ID CURRENT_FIX_INTEREST_AREA_LABEL"
REPORT = f"""{HEADER}
007 1 2 100 10.5 a 2 "it
007 1 1 250 20.25 a 1 .
007 2 1 80 . . . .
007 2 2 90 5.5 . 3 "x"
""".replace(" ", "\t")
BOXES = """# EyeLink Interest Area Set
RECTANGLE 1 0 0 45 22 def
RECTANGLE 2 45 0 60 35 f
RECTANGLE 3 60 0 110 22 (a,b):
RECTANGLE 4 40 22 115 41 return
RECTANGLE 5 115 10 140 41 a.
RECTANGLE 6 140 22 190 41 real
"""


def test_a_report_keeps_ids_and_words_as_they_are():
    report = read_fixation_report(REPORT.encode(), "report", ["answer"])
    assert report["participant"].unique().tolist() == ["007"]
    assert report["word"].fillna("none").tolist() == [".", '"it', "none", '"x"']
    assert report["answer"].isna().tolist() == [False, False, True, True]
    assert onsets_from_durations(report).tolist() == [0, 250, 0, 80]


@pytest.mark.parametrize(
    "saved",
    [
        REPORT.encode("utf-16"),
        REPORT.replace(".5", ",5").replace(".25", ",25").replace("\n", "\r\n\r\n").encode(),
        ("My study\n" + REPORT.lower()).encode("utf-8-sig"),
    ],
    ids=["UTF-16", "decimal commas and empty rows", "a title and lower case"],
)
def test_a_report_as_people_save_it(saved):
    clean = read_fixation_report(REPORT.encode(), "report").reset_index(drop=True)
    assert_frame_equal(read_fixation_report(saved, "report").reset_index(drop=True), clean)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("CURRENT_FIX_DURATION", "OTHER", "lacks the column 'CURRENT_FIX_DURATION'"),
        ("\t80", "\t-80", "row 4, column 'CURRENT_FIX_DURATION': '-80'"),
        ("2\t2\t90", "2\t1\t90", "rows 4 and 5: duplicate key"),
    ],
)
def test_a_wrong_report(old, new, message):
    with pytest.raises(InputError, match=message):
        read_fixation_report(REPORT.replace(old, new).encode(), "report")


def test_every_shape_of_area_gives_its_bounds():
    text = "-5 ellipse\t2\t1,5\t2\t3\t4\ttwo words\nFREEHAND 1 0,9 4,1 2,12 #1\nRECTANGLE 3 9 9 0 0\n"
    areas = read_interest_areas(text.encode(), "areas")
    assert areas.to_numpy().tolist() == [[0, 1, 4, 12, "#1"], [1.5, 2, 3, 4, "two words"], [0, 0, 9, 9, ""]]
    for wrong, message in [("RECTANGLE 7 1 2 3", "row 8 is not"), ("RECTANGLE 1 0 0 1 1 a", "id 1 twice")]:
        with pytest.raises(InputError, match=message):
            read_interest_areas((BOXES + wrong).encode(), "areas")


def test_boxes_are_aligned_with_the_source_or_rebuild_it():
    boxes = read_interest_areas(BOXES.encode(), "areas")
    aligned = align_words(boxes, "# no box\ndef f(a, b):\n\n  return a.real", "f.py")
    assert aligned["line"].tolist() == [2, 2, 2, 4, 4, 4]
    assert aligned["column"].tolist() == [1, 5, 6, 3, 10, 12]
    assert rebuild_text(boxes) == "def f(a,b):\n    return a.real\n"
    assert rebuild_text(pd.DataFrame(boxes[:1])) == "def\n"
    with pytest.raises(InputError, match=r"f\.py lacks the word 'return' of interest area 4"):
        align_words(boxes, "def f(a, b): pass", "f.py")
