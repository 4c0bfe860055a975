"""What is derived knows what it came from, and an import over a study keeps what its user wrote."""

import gzip
import shutil
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import gazeload
from gazeload import Editor, InputError, Reading, Stimuli
from support import QUICK

LONG = {"fixation": {"long_ms": 300}}


def imported(lab, **options):
    reading = Reading(columns={"task": "snippet"})
    stimuli = Stimuli(editor=Editor(100, 100, 11, 30), **options)
    return gazeload.import_study(lab, "study", reading=reading, stimuli=stimuli, overwrite=True)


def change(name, edit):
    edit(pd.read_csv(f"study/{name}.csv")).to_csv(f"study/{name}.csv", index=False)


def add_to_config(text):
    with Path("study/study.toml").open("a") as file:
        file.write(f"\n{text}\n")


def test_an_import_over_a_study_keeps_what_its_user_wrote_and_sets_aside_what_is_stale(lab, run):
    imported(lab)
    add_to_config('# Why\n[[exclude]]\nparticipant = "P03"\n[[offset]]\nparticipant = "P01"\ny = 4')
    add_to_config("[fixation]\nlong_ms = 300")
    change("tasks", lambda rows: rows.assign(family="loops", condition=["plain", "odd"]))
    before = gazeload.extract_features("study", "line")
    assert run("features", "study", "--level", "fragment", "--out", "study/features/fragment.csv")[0] == 0
    notes = " ".join(imported(lab).notes["note"])
    pd.testing.assert_frame_equal(gazeload.extract_features("study", "line"), before)
    study = gazeload.read_study("study")
    assert (study.tasks["condition"].tolist(), study.ready_made) == (["plain", "odd"], {})
    assert "# Why" in Path("study/study.toml").read_text()
    assert Path("study/replaced-1/features/fragment.csv").exists()
    assert "are kept: exclude, offset, fixation" in notes
    assert "set aside in replaced-1: boxes.csv, code, features" in notes


def test_an_offset_is_not_carried_over_to_other_gaze_or_into_a_correction_of_drift(lab):
    for edit, options in [
        (lambda rows: rows.assign(y=rows["y"] + 9), {}),
        (lambda rows: rows, {"correct_drift": True}),
    ]:
        imported(lab)
        add_to_config('[[offset]]\nparticipant = "P01"\ny = 4')
        change("fixations", edit)
        assert "no longer fit the gaze: participant P01" in " ".join(imported(lab, **options).notes["note"])
        assert not tomllib.loads(Path("study/study.toml").read_text()).get("offset")


@pytest.fixture
def corrected(lab):
    imported(lab)
    change("fixations", lambda rows: rows.assign(y=rows["y"] + 24))
    placed = gazeload.check("study", correct_drift=True).fixations
    assert (placed["y"] != placed["recorded_y"]).mean() > 0.5
    return placed


@pytest.mark.parametrize("cause", ["offset", "y"])
def test_a_correction_of_drift_is_never_applied_on_top_of_another(corrected, cause):
    if cause == "y":
        change("fixations", lambda rows: rows.assign(y=rows["y"] - 24 * (rows["participant"] == "P01")))
    else:
        add_to_config('[[offset]]\nparticipant = "P01"\ny = -24')
    with pytest.raises(InputError, match=r"since their drift was estimated: P01/T0., P01/T0.\. Run"):
        gazeload.extract_features("study", "line")
    renewed = gazeload.check("study", correct_drift=True)
    assert "stale_drift" not in set(renewed.findings["code"])
    assert (renewed.fixations["y"] - corrected["y"]).abs().median() < 6


@pytest.mark.parametrize("dropped", [[], ["y"]], ids=["with y", "as first released"])
def test_a_correction_of_drift_outlasts_a_moved_clock(corrected, dropped):
    change("drift_correction", lambda rows: rows.drop(columns=dropped))
    change("fixations", lambda rows: rows.assign(onset_ms=rows["onset_ms"] + 1))
    assert gazeload.read_study("study").fixations["y"].tolist() == corrected["y"].tolist()


def test_code_that_changed_since_the_import_stops_until_the_user_vouches_for_it(lab):
    imported(lab)
    path, before = Path("study/code/T01.py"), gazeload.extract_features("study", "line")
    text = path.read_text()
    path.write_bytes(text.replace("\n", " \r\n").encode("utf-8-sig"))
    assert gazeload.extract_features("study", "line")["demanding"].equals(before["demanding"])
    path.write_text("# One\n# Two\n\n" + text)
    with pytest.raises(InputError, match=r"changed since the import.*code/T01\.py") as refusal:
        gazeload.extract_features("study", "line")
    Path("study/study.toml").write_text(str(refusal.value).partition("\n")[2])
    assert len(gazeload.extract_features("study", "line"))


@pytest.mark.parametrize("cause", ["offset", "exclusion", "labels", "settings"])
def test_a_feature_table_in_a_study_follows_the_study(lab, cause):
    imported(lab)
    config = Path("study/study.toml").read_text()
    if cause == "exclusion":
        add_to_config('[[exclude]]\nparticipant = "P01"')
    Path("study/features").mkdir()
    gazeload.extract_features("study", "line").assign(skin__level=1.5).to_csv("line.csv", index=False)
    shutil.move("line.csv", "study/features")
    assert "no longer" not in str(gazeload.extract_features("study", "line").attrs["warnings"])

    Path("study/study.toml").write_text(config)
    if cause == "offset":
        add_to_config('[[offset]]\nparticipant = "P01"\ny = 30')
    elif cause == "labels":
        change("highlights", lambda rows: rows.assign(line=rows["line"] + 1))
    elif cause == "settings":
        add_to_config("[fixation]\nlong_ms = 300")
    kept = gazeload.extract_features("study", "line")
    shutil.rmtree("study/features")
    computed = gazeload.extract_features("study", "line")
    assert "no longer agrees" in str(kept.attrs["warnings"])
    assert kept["skin__level"].max() == 1.5
    pd.testing.assert_frame_equal(kept[computed.columns], computed, check_dtype=False)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("trial_order", "participant,task,order\nP01,T01,1\nP01,T02,\n"),
        ("areas", "task,area,first_line,last_line\nT01,head,1,2\nT01,loop,3,\n"),
    ],
)
def test_one_empty_cell_is_named_and_does_not_discard_its_sheet(simulated, name, text):
    shutil.copytree(simulated, "study")
    Path(f"study/{name}.csv").write_text(text)
    with pytest.raises(InputError, match=rf"{name}\.csv, row 3, column '(order|last_line)'"):
        gazeload.describe("study")


def test_with_distinct_ids_only_the_row_of_an_id_without_recording_is_unused(simulated):
    shutil.copytree(simulated, "study")
    Path("study/participants.csv").write_text("participant,age\nP01,20\np01,30\nP02,40\n")
    Path("study/study.toml").write_text("distinct_ids = true")
    table = gazeload.extract_features("study", "participant")
    assert table["age"].dropna().tolist() == [20, 40]


def test_a_table_that_was_made_with_other_settings_gets_no_score(simulated, tuned, run):
    for name, words in {"same.csv": [], "other.csv": ["--set", "fixation.long_ms=300"]}.items():
        run("features", simulated, "--level", "fragment", "--out", name, *words)
    assert tuned.model.predict("same.csv")["score"].notna().all()
    for table in ("other.csv", gazeload.extract_features(simulated, "fragment", settings=LONG)):
        scores = tuned.model.predict(table)
        assert scores["score"].isna().all()
        assert scores["warning"].str.contains("model's settings: fixation.long_ms=250").all()
        assert tuned.model.predict(table, despite_errors=True)["score"].notna().all()


def test_a_model_with_settings_of_its_own_scores_only_tables_that_are_known_to_have_them(simulated, store):
    table = gazeload.extract_features(simulated, "fragment", settings=LONG)
    for name, (data, settings) in {"study": (simulated, LONG), "table": (table, None)}.items():
        gazeload.tune(data, "demanding", settings=settings, store=store, **QUICK).model.save(name)
        model = gazeload.Model.load(name)
        assert list(model.predict(table)["score"]) == pytest.approx(list(model.predict(simulated)["score"]))
        assert model.predict(gazeload.extract_features(simulated, "fragment"))["score"].isna().all()
    table.to_csv("saved.csv", index=False)
    assert "does not say" in gazeload.Model.load("study").predict("saved.csv")["warning"][0]


def test_a_small_file_that_unpacks_to_a_huge_one_is_refused():
    block = gzip.compress(b"P01,loop,0,200,1\n" * 2**20)
    Path("gaze.csv.gz").write_bytes(
        gzip.compress(b"participant,task,onset_ms,duration_ms,line\n") + block * 100
    )
    for read in (
        lambda: gazeload.import_study("gaze.csv.gz", "study"),
        lambda: gazeload.evidence("gaze.csv.gz", "x"),
    ):
        with pytest.raises(InputError, match="unpacks to over 100 times its size"):
            read()


def test_deeply_nested_settings_are_refused(simulated):
    Path("bids").mkdir()
    Path("bids/sub-1_task-a_recording-eye1_physio.tsv.gz").write_bytes(gzip.compress(b"0\t1\t1\n2\t1\t1\n"))
    Path("bids/sub-1_task-a_recording-eye1_physio.json").write_text("[" * 10**5)
    with pytest.raises(InputError, match=r"physio\.json is not a JSON object"):
        gazeload.import_study("bids", "imported")
    shutil.copytree(simulated, "study")
    add_to_config("title2 = " + "[" * 10**5)
    with pytest.raises(InputError, match="nested too deeply"):
        gazeload.read_study("study")
