"""The public sample files give the counts that were made for them independently."""

from contextlib import chdir
from functools import cache

import numpy as np
import pandas as pd
import pytest

from gazeload import Detection, Reading, read_study
from gazeload.importing.readers.box_files import read_interest_areas
from made_up_exports import imported


@pytest.fixture(scope="module")
def real(formats, tmp_path_factory):
    """Import a public file with the default options, once for all tests."""

    @cache
    def import_once(name):
        with chdir(tmp_path_factory.mktemp("real")):
            return imported(formats / name)

    return import_once


@pytest.mark.parametrize(
    ("names", "samples", "fixations", "trials"),
    [
        ("eyelink/mono500.asc", 1834, 12, 4),
        ("eyelink/mono2000.asc", 8976, 13, 4),
        ("eyelink/binoRemote250.asc", 5125, 4, 4),
        ("eyelink/binocular1000.asc", 368, 2, 1),
        ("eyelink/reading1000.asc", 55_711, 215, 16),
        ("dataviewer/report_utf8_bom.txt", 0, 1032, 21),
        ("dataviewer/report_cp1252.txt", 0, 1133, 22),
        ("tobii/prolab_ivt.tsv", 1106, 45, 1),
        ("tobii/studio.tsv", 2910, 74, 1),
        ("gazepoint/all_gaze.csv", 1165, 48, 1),
        ("gazepoint/fixations.csv", 0, 48, 1),
        ("gazepoint", 1165, 48, 1),
    ],
)
def test_counts(real, names, samples, fixations, trials):
    study = real(names)
    assert (0 if study.samples is None else len(study.samples), len(study.fixations)) == (samples, fixations)
    assert len(set(study.fixations["task"]) - {"no-trial"}) == trials
    assert "neither used" not in study.notes


def test_eyelink(real):
    study = real("eyelink/mono500.asc")
    assert study.fixations.loc[0, ["duration_ms", "x", "y"]].tolist() == [400, 515.1, 396.3]
    assert study.trials.loc[0, ["direction", "gap_duration"]].tolist() == ["Right", 200]
    steps = real("eyelink/mono2000.asc").samples.groupby("task")["time_ms"].diff()
    assert set(steps.dropna()) == {0.5}
    assert real("eyelink/binocular1000.asc").samples["pupil_left"].isna().sum() == 97


@pytest.mark.parametrize(("eye", "first_x"), [("left", 503.7), ("right", 508.2)])
def test_each_eye_of_a_binocular_recording(formats, eye, first_x):
    fixations = imported(formats / "eyelink/binoRemote250.asc", reading=Reading(eye=eye)).fixations
    assert (len(fixations), fixations["x"][0]) == (4, first_x)


def test_a_trial_finds_the_boxes_that_its_message_names(formats):
    study = imported(formats / "eyelink/reading1000.asc", formats / "eyelink/reading1000_IA_1.ias")
    assert study.boxes["task"].value_counts().to_dict() == {"0": 14}
    assert study.fixations["word"][:3].tolist() == ["Since", "Since", "wedding"]


@pytest.mark.parametrize(("name", "total"), [("utf8_bom", 205_896), ("cp1252", 212_866)])
def test_data_viewer(real, name, total):
    fixations = real(f"dataviewer/report_{name}.txt").fixations
    assert fixations["duration_ms"].sum() == total
    assert {".", "e"} < set(fixations["word"])


def test_tobii(real):
    study = real("tobii/prolab_ivt.tsv")
    assert study.fixations.loc[0, ["duration_ms", "x", "y"]].tolist() == [916, 1301, 639]
    assert study.fixations["onset_ms"][0] + 916 <= study.fixations["onset_ms"][1]
    assert study.samples["pupil_left"].mean() == pytest.approx(2.7507, abs=5e-5)
    assert real("tobii/studio.tsv").samples["pupil"].min() > 0
    raw = real("tobii/prolab_raw_filter.tsv")
    assert len(raw.samples) == 1298
    assert "Rows of events or other sensors: 5" in raw.notes
    assert "single samples, as the filter was Raw: 741" in raw.notes
    assert raw.fixations["duration_ms"].min() >= 60


def test_both_gazepoint_files_give_the_same_fixations(real):
    columns = ["onset_ms", "duration_ms", "x", "y"]
    fixations = real("gazepoint/all_gaze.csv").fixations[columns]
    pd.testing.assert_frame_equal(fixations, real("gazepoint/fixations.csv").fixations[columns])
    assert fixations.loc[0].tolist() == pytest.approx([0, 230.07, 0.43988 * 1280, 0.44991 * 1024], abs=1e-3)


def test_emip(real):
    study = real("smi")
    assert len(study.samples) == 11_222
    assert study.samples["time_ms"].diff().median() == pytest.approx(1000 / 60, abs=0.05)
    assert study.samples["x"].isna().sum() == 680
    assert study.boxes["task"].value_counts().to_dict() == {"vehicle_java2": 22, "rectangle_java2": 18}
    assert study.fixations.query("task == 'vehicle_java2'")["line"].between(1, 22).mean() > 0.9


def test_itrace(real):
    by_participant = real("itrace").samples.groupby("participant")
    counts = {
        name: (len(rows), rows["line"].count(), rows["file"].nunique()) for name, rows in by_participant
    }
    assert counts == {"1": (1391, 292, 1), "p4": (73, 8, 1), "itrace_eclipse-1731096053067": (2293, 2293, 5)}
    assert by_participant.get_group("1")["x"].isna().sum() == 70


def in_fixation(samples, fixations):
    spans = fixations.assign(end=fixations["onset_ms"] + fixations["duration_ms"]).astype({"onset_ms": float})
    latest = pd.merge_asof(
        samples, spans[["onset_ms", "end"]].sort_values("onset_ms"), left_on="time_ms", right_on="onset_ms"
    )
    return latest["time_ms"] < latest["end"]


@pytest.mark.parametrize(
    ("name", "least"),
    [
        *(
            (f"eyelink/{name}.asc", 0.9)
            for name in ("mono500", "mono2000", "binoRemote250", "binocular1000", "reading1000")
        ),
        ("tobii/prolab_ivt.tsv", 0.9),
        ("tobii/studio.tsv", 0.9),
        # Short of 0.9: see docs/results.md.
        ("gazepoint/all_gaze.csv", 0.8),
    ],
)
def test_our_filter_agrees_with_the_vendors(formats, real, name, least):
    theirs = real(name)
    ours = imported(formats / name, detection=Detection(method="ivt"))
    valid = ours.samples.dropna(subset="x").sort_values("time_ms")
    assert (in_fixation(valid, theirs.fixations) == in_fixation(valid, ours.fixations)).mean() >= least
    assert 0.7 <= len(ours.fixations) / len(theirs.fixations) <= 1.3


def test_our_word_is_data_viewers(fse_package):
    reports = sorted((fse_package / "raw_fixation_reports").iterdir())[::6]
    folder = fse_package / "code_snippets_and_comprehension_tasks/IAs"
    study = imported(*reports, folder, reading=Reading(columns={"task": "code_snippet_id"}))
    ours = read_study(study.folder).fixations
    theirs = pd.concat(pd.read_csv(path, sep="\t", dtype=str) for path in reports).set_axis(ours.index)
    agree = []
    for path in folder.glob("*.ias"):
        rows = theirs[theirs["code_snippet_id"] == path.stem.removeprefix("IA-")]
        rows = rows[rows["CURRENT_FIX_INTEREST_AREAS"].str.fullmatch(r"\[ *\d+\]")]
        words = read_interest_areas(path.read_bytes(), path.name)["word"]
        agree += list(rows["CURRENT_FIX_INTEREST_AREA_ID"].astype(int).map(words) == ours["word"][rows.index])
    assert len(agree) > 5000
    assert np.mean(agree) >= 0.99
