"""What is derived knows what it came from, and an import over a study keeps what its user wrote."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import gazeload
from gazeload import Columns, Editor, InputError, Reading, Stimuli
from study_folders import STUDY, add_to_config, copy_study, edit_table, offered_config, set_config
from support import QUICK

LONG_FIXATIONS = {"fixation": {"long_ms": 300}}
SMALL_OFFSET = '[[offset]]\nparticipant = "P01"\ny = 4'


def import_exports(exports, out=STUDY, **stimuli):
    """Import the simulated exports, and return the import's notes as one text."""
    result = gazeload.import_study(
        exports,
        out,
        reading=Reading(columns={"task": "snippet"}),
        stimuli=Stimuli(editor=Editor(100, 100, 11, 30), **stimuli),
        overwrite=True,
    )
    return " ".join(result.notes["note"])


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    return gazeload.simulate(tmp_path_factory.mktemp("exports") / "lab", participants=2, tasks=1, raw=True)


@pytest.fixture(scope="module")
def imported(exports, tmp_path_factory):
    folder = tmp_path_factory.mktemp("imported") / "study"
    import_exports(exports, folder)
    return folder


@pytest.fixture(scope="module")
def drift_corrected(imported, tmp_path_factory):
    """The imported study with all gaze 24 pixels too low, and then corrected."""
    folder = tmp_path_factory.mktemp("corrected") / "study"
    shutil.copytree(imported, folder, ignore=shutil.ignore_patterns("samples.*"))
    fixations = pd.read_csv(folder / "fixations.csv")
    fixations["y"] += 24
    fixations.to_csv(folder / "fixations.csv", index=False)
    placed = gazeload.check(folder, correct_drift=True).fixations
    assert (placed["y"] != placed["recorded_y"]).mean() > 0.5
    return folder


def test_an_import_over_a_study_keeps_what_its_user_wrote_and_sets_aside_what_is_stale(exports, imported):
    shutil.copytree(imported, STUDY)
    add_to_config('# Why\n[[exclude]]\nparticipant = "P02"')
    add_to_config(SMALL_OFFSET)
    add_to_config("[fixation]\nlong_ms = 300")
    edit_table("tasks", lambda rows: rows.assign(family="loops", condition="odd"))
    before = gazeload.extract_features(STUDY, "line")
    Path("study/features").mkdir()
    before.to_csv("study/features/line.csv", index=False)

    notes = import_exports(exports)
    study = gazeload.read_study(STUDY)
    assert study.ready_made == {}
    assert study.tasks["condition"].tolist() == ["odd"]
    assert_frame_equal(gazeload.extract_features(study, "line"), before)
    assert "# Why" in Path("study/study.toml").read_text()
    assert Path("study/replaced-1/features/line.csv").exists()
    assert "are kept: exclude, offset, fixation" in notes
    assert "replaced-1: boxes.csv, code, features" in notes


@pytest.mark.parametrize("cause", ["other gaze", "drift correction"])
def test_an_import_drops_an_offset_that_no_longer_fits(exports, imported, cause):
    shutil.copytree(imported, STUDY)
    add_to_config(SMALL_OFFSET)
    if cause == "other gaze":
        edit_table("fixations", lambda rows: rows.assign(y=rows["y"] + 9))
    notes = import_exports(exports, correct_drift=cause == "drift correction")
    assert "no longer fit the gaze: participant P01" in notes
    assert "[[offset]]" not in Path("study/study.toml").read_text()


@pytest.mark.parametrize("cause", ["offset", "y"])
def test_a_correction_of_drift_is_never_applied_on_top_of_another(drift_corrected, cause):
    corrected_y = gazeload.read_study(copy_study(drift_corrected)).fixations["y"]
    if cause == "y":
        edit_table("fixations", lambda rows: rows.assign(y=rows["y"] - 24 * (rows["participant"] == "P01")))
    else:
        add_to_config('[[offset]]\nparticipant = "P01"\ny = -24')
    with pytest.raises(InputError, match=r"since their drift was estimated: P01/T01\. "):
        gazeload.extract_features(STUDY, "line")
    renewed = gazeload.check(STUDY, correct_drift=True)
    assert "stale_drift" not in set(renewed.findings["code"])
    assert (renewed.fixations["y"] - corrected_y.to_numpy()).abs().median() < 6


@pytest.mark.parametrize("dropped", [[], ["y"]], ids=["with y", "as first released"])
def test_a_correction_of_drift_outlasts_a_moved_clock(drift_corrected, dropped):
    corrected_y = gazeload.read_study(copy_study(drift_corrected)).fixations["y"]
    edit_table("drift_correction", lambda rows: rows.drop(columns=dropped))
    edit_table("fixations", lambda rows: rows.assign(onset_ms=rows["onset_ms"] + 1))
    assert gazeload.read_study(STUDY).fixations["y"].tolist() == corrected_y.tolist()


def test_code_that_changed_since_the_import_stops_until_the_user_vouches_for_it(imported):
    path = copy_study(imported) / "code/T01.py"
    text = path.read_text()
    path.write_bytes(text.replace("\n", " \r\n").encode("utf-8-sig"))
    assert gazeload.read_study(STUDY).findings == ()

    path.write_text("# One\n# Two\n\n" + text)
    with pytest.raises(InputError, match=r"changed since the import.*code/T01\.py") as refusal:
        gazeload.extract_features(STUDY, "line")
    set_config(offered_config(refusal))
    assert gazeload.read_study(STUDY).findings == ()


@pytest.mark.parametrize("cause", ["offset", "exclusion", "labels", "settings"])
def test_a_feature_table_in_a_study_follows_the_study(imported, cause):
    table = gazeload.extract_features(copy_study(imported), "line").assign(skin__level=1.5)
    if cause == "exclusion":
        # The table is from a time at which study.toml excluded somebody.
        table = table.query("participant != 'P01'")
    elif cause == "offset":
        add_to_config('[[offset]]\nparticipant = "P01"\ny = 30')
    elif cause == "labels":
        edit_table("highlights", lambda rows: rows.assign(line=rows["line"] + 1))
    else:
        add_to_config("[fixation]\nlong_ms = 300")
    computed = gazeload.extract_features(STUDY, "line")

    Path("study/features").mkdir()
    table.to_csv("study/features/line.csv", index=False)
    renewed = gazeload.extract_features(STUDY, "line")
    assert "no longer agrees" in str(renewed.attrs["warnings"])
    assert renewed["skin__level"].max() == 1.5
    assert_frame_equal(renewed[computed.columns], computed, check_dtype=False)


def test_a_feature_table_that_is_up_to_date_is_used_without_a_word(imported):
    table = gazeload.extract_features(copy_study(imported), "line")
    Path("study/features").mkdir()
    table.to_csv("study/features/line.csv", index=False)
    assert gazeload.extract_features(STUDY, "line").attrs["warnings"] == table.attrs["warnings"]


@pytest.fixture(scope="module")
def small_study(tmp_path_factory):
    folder = gazeload.simulate(tmp_path_factory.mktemp("settings") / "study", participants=4, tasks=2)
    (folder / "samples.csv").unlink()
    return folder


def saved_model(data, store, **options):
    columns = Columns(exclude=["saccade*", "scanpath*", "cluster*", "code*"])
    gazeload.tune(data, "demanding", columns=columns, store=store, **QUICK, **options).model.save("model")
    return gazeload.Model.load("model")


def test_a_model_scores_only_the_files_that_are_known_to_have_its_settings(small_study, store, run):
    model = saved_model(small_study, store, settings=LONG_FIXATIONS)
    words = ["features", small_study, "--level", "fragment", "--out"]
    run(*words, "same.csv", "--set", "fixation.long_ms=300")
    assert list(model.predict("same.csv")["score"]) == pytest.approx(
        list(model.predict(small_study)["score"])
    )

    run(*words, "other.csv")
    scores = model.predict("other.csv")
    assert scores["score"].isna().all()
    assert scores["warning"].str.contains("fixation.long_ms=300").all()
    assert model.predict("other.csv", despite_errors=True)["score"].notna().all()

    pd.read_csv("same.csv").to_parquet("unknown.parquet")
    assert "does not say" in model.predict("unknown.parquet")["warning"][0]


def test_a_model_takes_on_the_settings_of_the_table_that_it_is_tuned_on(small_study, store):
    table = gazeload.extract_features(small_study, "fragment", settings=LONG_FIXATIONS)
    model = saved_model(table, store)
    assert list(model.predict(small_study)["score"]) == pytest.approx(list(model.predict(table)["score"]))
    assert model.predict(gazeload.extract_features(small_study, "fragment"))["score"].isna().all()
