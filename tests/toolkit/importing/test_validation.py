"""Exports and screens that were once misread, and the step that checks any import. The inputs are made up."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gazeload
from gazeload import Columns, Editor, Export, InputError, Reading, Stimuli, Trials
from made_up_exports import GAZE, imported, saved
from support import FIXTURES, QUICK

INPUTS = FIXTURES / "inputs"


def case(name, *, columns=(), code=(), labels=(), placement=None, screen=None, trials=None, **reading):
    folder = (INPUTS / name).parent
    stimuli = Stimuli(code=[folder / one for one in code], placement=placement)
    options = Reading(columns=dict(columns), screen=screen, **reading)
    return imported(
        INPUTS / name,
        stimuli=stimuli,
        reading=options,
        trials=trials,
        labels=[folder / one for one in labels],
    )


def warnings(study):
    return " ".join(study.import_notes.query("kind == 'warning'")["note"])


def by_task(table):
    return table.groupby("task", sort=False).size().to_dict()


def test_a_clock_for_each_stimulus():
    study = case("exports/imotions_two_clocks.txt")
    assert study.fixations.query("task == 'sort'")[["onset_ms", "pupil"]].to_numpy().tolist() == [[600, 25]]
    assert "typically 24, which is not in mm" in warnings(study)
    assert gazeload.read_study(study.folder).config.setup.pupil_unit != "mm"


def test_variables_that_are_sent_before_the_recording_starts():
    trials = gazeload.read_study(case("exports/vars_before.asc", columns={"task": "snippet"}).folder).trials
    assert trials[["task", "correct"]].to_numpy().tolist() == [["loop", 1], ["sort", 0], ["tree", 1]]


def test_pygaze_means_lost_by_a_validity_of_0():
    study = case("exports/pygaze_tobii.tsv")
    assert (len(study.fixations), study.samples["x"].isna().sum()) == (2, 10)
    assert study.fixations["pupil"].tolist() == pytest.approx([3.2, 3.2])
    assert (study.fixations["x"] > 0).all()


@pytest.mark.parametrize(
    ("name", "options", "fixations"),
    [
        ("itrace_two_quotes.tsv", {}, {"1": 5}),
        ("itrace_query.db3", {}, {"1": 1}),
        ("sparse_samples.csv", {"screen": (1920, 1080)}, {}),
        ("begaze_raw.csv", {}, {"loop": 3}),
        ("begaze_intake.txt", {}, {"a": 3}),
        ("begaze_repeat.txt", {}, {"a": 3, "b": 3, "a (2)": 3}),
        ("smi_videos.txt", {}, {"loop": 1, "sort": 1}),
        ("dv_two_messages.txt", {"trials": Trials(start="show (.+)")}, {"loop": 1, "sort": 1}),
    ],
)
def test_an_export_gives_its_fixations(name, options, fixations):
    study = case(f"exports/{name}", **options)
    assert by_task(study.fixations) == fixations
    assert "neither used" not in warnings(study)
    assert name != "begaze_raw.csv" or set(study.fixations["duration_ms"]) == {200}


def test_begazes_statistics_have_their_pupil_and_fit_their_labels():
    study = gazeload.read_study(case("exports/begaze_plain.txt", labels=["begaze_labels.csv"]).folder)
    assert study.trials[["task", "score"]].to_numpy().tolist() == [["a", 1]]
    assert set(study.fixations["pupil"]) == {3.1}


def test_cells_that_are_not_plain_numbers():
    times = case("exports/clock_times.csv", columns={"time_ms": "Timestamp"}).samples["time_ms"]
    assert times.diff().dropna().tolist() == [20] * 11
    columns = {"time_ms": "system_timestamp", "x_left": "eye_l"}
    samples = case("exports/point_pairs.csv", columns=columns, time_unit="us", screen=(1920, 1080)).samples
    assert samples[["x", "y"]].to_numpy().tolist() == [[480, 540]] * 30


def test_two_columns_of_one_name(store):
    columns = Columns(participant="Participant", task="TOI", keys="AOI", exclude="Category")
    tuned = gazeload.tune(
        INPUTS / "exports/prolab_metrics.tsv", "hard", columns=columns, store=store, **QUICK
    )
    assert (len(tuned.predictions), set(tuned.importance["group"])) == (24, {"total"})
    with pytest.raises(InputError, match="Several columns are named 'Category'"):
        gazeload.evidence(
            INPUTS / "exports/prolab_metrics.tsv", "Category", columns=Columns(task="TOI", keys="AOI")
        )


def test_messages_in_a_file_beside_the_gaze():
    study = case("exports/titta", trials=Trials(pattern="{participant}_*", start="onset_(.+)", end="offset_"))
    assert by_task(study.samples) == {"loop": 30, "sort": 30}
    assert "dropped" not in set(study.import_notes["kind"])


def test_codegrits_counts_its_lines_from_0():
    study = case("exports/codegrits.xml")
    assert study.samples[["line", "column", "x"]].to_numpy().tolist() == [[3, 5, 480]] * 12


def test_all_damaged_files_are_named_at_once_with_a_way_to_go_on():
    trials = Trials(pattern="{participant}_{task}")
    with pytest.raises(InputError, match=r"(?s)B_t1\.csv.*C_t1\.csv.*skip_damaged"):
        case("exports/damaged", trials=trials)
    study = case("exports/damaged", trials=trials, skip_damaged=True)
    assert (set(study.fixations["participant"]), warnings(study).count("can't be read")) == ({"A"}, 2)


@pytest.mark.parametrize(
    "name",
    [
        *("plain", "eye2bids_eyes", "late_eye", "zeros", "nested", "inherited", "impulse"),
        *("eye2bids_start", "clock", "derivatives", "eye2bids_null", "distance3"),
    ],
)
def test_a_bids_data_set_equals_the_plain_one(name):
    study = case(f"bids/{name}")
    assert (by_task(study.samples), by_task(study.fixations)) == ({"a": 200, "b": 200}, {"a": 4, "b": 4})
    assert set(study.samples.query("task == 'a'")["y"]) == {200}
    assert name == "derivatives" or "dropped" not in set(study.import_notes["kind"])
    assert name != "distance3" or "1200 mm" in study.notes


def test_the_other_kinds_of_bids_data_set():
    assert case("bids/eye2bids_eyes", eye="right").samples["x"].dropna().iloc[0] == 240
    assert list(by_task(case("bids/folders").samples)) == ["plain/sort", "coloured/sort"]
    trials = gazeload.read_study(case("bids/sessions").folder).trials
    assert sorted(trials["session"]) == ["post", "post", "pre", "pre"]
    with pytest.raises(InputError, match="Say which one names the task"):
        case("bids/unnamed")
    assert by_task(case("bids/unnamed", columns={"task": "snippet"}).samples) == {"7": 200, "8": 200}


def test_a_screen_is_asked_for_where_the_gaze_does_not_fit_the_picture():
    code = ["T01.png", "T01.py"]
    with pytest.raises(InputError, match=r"2 times as large.*Give `Reading\(screen"):
        case("screens/retina/gaze1.csv", code=code)
    known, fractions = (
        case("screens/retina/gaze1.csv", code=code, screen=(1920, 1080)),
        case("screens/retina/gazepoint.csv", code=code),
    )
    assert known.fixations["line"].notna().mean() > 0.95
    assert (known.fixations["line"].fillna(0) == fractions.fixations["line"].fillna(0)).mean() > 0.99


def test_a_model_does_not_place_the_gaze_of_another_screen_on_its_own(lab, store):
    layout = {
        "reading": Reading(columns={"task": "snippet"}),
        "stimuli": Stimuli(editor=Editor(100, 100, 11, 30), correct_offset=True),
    }
    study = imported(lab, **layout)
    Path(study.folder, "samples.parquet").unlink()
    Path(study.folder, "study.toml").write_text("all_annotated = true")
    model = gazeload.tune(study.folder, "demanding", store=store, **QUICK).model
    gaze = study.fixations.drop(columns=["line", "column", "word"])
    halved = gaze[["x", "y"]].mask(gaze["participant"] == "P01", gaze[["x", "y"]] / 2, axis=0)
    scores = model.predict(gaze.assign(**halved))
    assert scores["score"].isna().equals(scores["participant"] == "P01")
    assert "2 times as large" in scores["warning"][0]


@pytest.mark.parametrize(
    ("name", "options", "readers"),
    [
        ("commonest", {"code": ["loop.py", "loop.png"], "placement": "fit"}, "ABC"),
        ("one_each", {"code": ["loop.py", "shots"]}, "AB"),
    ],
)
def test_readers_with_different_screens_get_the_same_lines(name, options, readers):
    lines = case(f"screens/{name}/fix.csv", labels=["people.csv"], **options).fixations.groupby(
        "participant"
    )["line"]
    assert lines.count().to_dict() == dict.fromkeys(readers, 12)
    assert lines.agg(tuple).nunique() == 1


def test_a_screen_that_is_not_known_is_named_and_a_placement_that_is_not_is_asked_for():
    options = {"code": ["loop.py", "loop.png"], "labels": ["people.csv"], "screen": (800, 600)}
    assert "that of C is not known" in warnings(
        case("screens/not_in_sheet/fix.csv", placement="fit", **options)
    )
    with pytest.raises(InputError, match=r"another screen or display scaling: B.*placement"):
        case("screens/not_in_sheet/fix.csv", **options)


def test_a_file_goes_to_the_longest_task_that_its_name_begins_with():
    tasks = gazeload.read_study(case("screens/suffixes/fix.csv", code=["src"]).folder).tasks
    assert tasks["source"].tolist() == ["code/loop_edited.py", "code/loop_odd15.py"]


def fixations_at(x=200.0, onsets=(0, 200, 400, 600)):
    return pd.DataFrame({"onset_ms": onsets, "duration_ms": 190, "x": x, "y": 100.0})


def samples_of(rows):
    return rows[["time_ms", "x", "y"]]


MISREADERS = {
    "rows of export.txt are neither used": lambda rows: Export(samples=samples_of(rows).iloc[5:]),
    "outside the time of the samples": lambda rows: Export(
        samples=rows, fixations=fixations_at(onsets=[5000])
    ),
    "pixels from their own samples": lambda rows: Export(samples=rows, fixations=fixations_at(x=900.0)),
    "mostly lost gaze": lambda rows: Export(
        samples=rows.assign(x=rows["x"].mask(rows["time_ms"] < 190)), fixations=fixations_at()
    ),
    "is not in mm": lambda rows: Export(samples=rows.assign(pupil=900.0), pupil_unit="mm"),
    "name more stimuli than it has trials": lambda rows: Export(
        samples=rows, messages=pd.DataFrame({"time_ms": [0, 400], "text": ["show a.png", "show b.mp4"]})
    ),
    "Only some of its trials name a task": lambda rows: Export(
        samples=rows.assign(trial=rows.index // 40), trials=pd.DataFrame({"task": ["a", None]})
    ),
    "trials in which it has no gaze: b": lambda rows: Export(
        samples=rows.assign(trial=0), trials=pd.DataFrame({"task": ["a", "b"]})
    ),
    "50% of its gaze lies in no trial": lambda rows: Export(
        samples=rows.assign(trial=rows.index // 40 - 1), trials=pd.DataFrame({"task": ["a"]})
    ),
    "although it has the column Pupil": lambda rows: Export(
        samples=rows.assign(trial=0), trials=pd.DataFrame({"task": ["a"], "Pupil": 3.1})
    ),
}


@pytest.mark.parametrize("fault", [*MISREADERS, None])
def test_the_fault_of_any_reader_is_found(fault):
    rows = pd.DataFrame({"time_ms": np.arange(80) * 10.0, "x": 200.0, "y": 100.0})
    read = MISREADERS.get(fault, lambda rows: Export(samples=rows, fixations=fixations_at()))
    gazeload.reader("mine", recognises=lambda file: True)(
        lambda file: [read(pd.read_csv(io.StringIO(file.text())))]
    )
    found = warnings(imported(saved("export.txt", rows.to_csv(index=False))))
    assert [one for one in MISREADERS if one in found] == [fault] * bool(fault)


@pytest.mark.parametrize(
    ("words", "option"),
    [
        ("--missing -7", "--missing"),
        ("--skip-task cross*", "--skip-task cross*"),
        ("--placement fit", "--placement"),
        ("--run 3", "--run"),
    ],
)
def test_an_option_that_had_no_effect_says_so(run, words, option):
    saved("gaze.csv", GAZE.rename(columns={"t": "time_ms"}).assign(task="loop").to_csv(index=False))
    assert (
        f"Warning: {option} had no effect" in run("import", "gaze.csv", "--out", "study", *words.split())[2]
    )


def test_the_counts_of_a_files_recordings_add_up():
    rows = pd.concat(fixations_at().assign(participant=name, task="a") for name in "ABC")
    rows = rows.assign(duration_ms=[0, 190, 190, 190] * 3)
    assert "without an onset or a duration: 3." in imported(saved("f.csv", rows.to_csv(index=False))).notes


def test_labels_come_from_folders_from_renamed_columns_and_from_data_frames():
    for path in ("novice/P1_a_plain", "novice/P1_b_odd", "expert/P2_a_odd"):
        Path("lab", path).parent.mkdir(parents=True, exist_ok=True)
        fixations_at().to_csv(f"lab/{path}.csv", index=False)
    answers = pd.DataFrame({"participant": ["P1", "P2"], "task": "a", "Q3": [1, 0]})
    options = {"trials": Trials(pattern="{group}/{participant}_{task}_{version}"), "labels": answers}
    study = gazeload.read_study(
        imported("lab", reading=Reading(label_columns={"correct": "Q3"}), **options).folder
    )
    assert study.participants.to_numpy().tolist() == [["P2", "expert"], ["P1", "novice"]]
    found = study.trials.fillna({"correct": -1}).sort_values(["participant", "task"])
    assert found[["version", "correct"]].to_numpy().tolist() == [["plain", 1], ["odd", -1], ["odd", 0]]
