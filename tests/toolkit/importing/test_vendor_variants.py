"""The ways in which each vendor's exports differ. The files in fixtures/inputs are made up."""

import pytest

import gazeload
from gazeload import Columns, InputError, Trials
from made_up_exports import INPUTS, imported_case, warnings_of


def by_task(table):
    return table.groupby("task", sort=False).size().to_dict()


def test_a_clock_for_each_stimulus():
    study = imported_case("exports/imotions_two_clocks.txt")
    assert study.fixations.query("task == 'sort'")[["onset_ms", "pupil"]].to_numpy().tolist() == [[600, 25]]
    assert "typically 24, which is not in mm" in warnings_of(study)
    assert gazeload.read_study(study.folder).config.setup.pupil_unit != "mm"


def test_variables_that_are_sent_before_the_recording_starts():
    trials = gazeload.read_study(
        imported_case("exports/vars_before.asc", columns={"task": "snippet"}).folder
    ).trials
    assert trials[["task", "correct"]].to_numpy().tolist() == [["loop", 1], ["sort", 0], ["tree", 1]]


def test_pygaze_means_lost_by_a_validity_of_0():
    study = imported_case("exports/pygaze_tobii.tsv")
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
    study = imported_case(f"exports/{name}", **options)
    assert by_task(study.fixations) == fixations
    assert "neither used" not in warnings_of(study)
    if name == "begaze_raw.csv":
        assert set(study.fixations["duration_ms"]) == {200}


def test_begazes_statistics_have_their_pupil_and_fit_their_labels():
    study = gazeload.read_study(
        imported_case("exports/begaze_plain.txt", labels=["begaze_labels.csv"]).folder
    )
    assert study.trials[["task", "score"]].to_numpy().tolist() == [["a", 1]]
    assert set(study.fixations["pupil"]) == {3.1}


def test_cells_that_are_not_plain_numbers():
    times = imported_case("exports/clock_times.csv", columns={"time_ms": "Timestamp"}).samples["time_ms"]
    assert times.diff().dropna().tolist() == [20] * 11
    columns = {"time_ms": "system_timestamp", "x_left": "eye_l"}
    samples = imported_case(
        "exports/point_pairs.csv", columns=columns, time_unit="us", screen=(1920, 1080)
    ).samples
    assert samples[["x", "y"]].to_numpy().tolist() == [[480, 540]] * 30


def test_two_columns_of_one_name():
    metrics = INPUTS / "exports/prolab_metrics.tsv"
    columns = Columns(participant="Participant", task="TOI", keys="AOI", exclude="Category")
    evidence = gazeload.evidence(metrics, "hard", columns=columns)
    assert list(evidence.not_gaze) == ["Total_duration_of_fixations"]
    with pytest.raises(InputError, match="Several columns are named 'Category'"):
        gazeload.evidence(metrics, "Category", columns=Columns(task="TOI", keys="AOI"))


def test_messages_in_a_file_beside_the_gaze():
    study = imported_case(
        "exports/titta", trials=Trials(pattern="{participant}_*", start="onset_(.+)", end="offset_")
    )
    assert by_task(study.samples) == {"loop": 30, "sort": 30}
    assert "dropped" not in set(study.import_notes["kind"])


def test_codegrits_counts_its_lines_from_0():
    study = imported_case("exports/codegrits.xml")
    assert study.samples[["line", "column", "x"]].to_numpy().tolist() == [[3, 5, 480]] * 12


@pytest.mark.parametrize(
    "name",
    [
        *("plain", "eye2bids_eyes", "late_eye", "zeros", "nested", "inherited", "impulse"),
        *("eye2bids_start", "clock", "derivatives", "eye2bids_null", "distance3"),
    ],
)
def test_a_bids_data_set_equals_the_plain_one(name):
    study = imported_case(f"bids/{name}")
    assert (by_task(study.samples), by_task(study.fixations)) == ({"a": 200, "b": 200}, {"a": 4, "b": 4})
    assert set(study.samples.query("task == 'a'")["y"]) == {200}
    assert ("dropped" in set(study.import_notes["kind"])) == (name == "derivatives")
    assert ("1200 mm" in study.notes) == (name == "distance3")


def test_the_other_kinds_of_bids_data_set():
    assert imported_case("bids/eye2bids_eyes", eye="right").samples["x"].dropna().iloc[0] == 240
    assert list(by_task(imported_case("bids/folders").samples)) == ["plain/sort", "coloured/sort"]
    trials = gazeload.read_study(imported_case("bids/sessions").folder).trials
    assert sorted(trials["session"]) == ["post", "post", "pre", "pre"]
    with pytest.raises(InputError, match="Say which one names the task"):
        imported_case("bids/unnamed")
    assert by_task(imported_case("bids/unnamed", columns={"task": "snippet"}).samples) == {"7": 200, "8": 200}
