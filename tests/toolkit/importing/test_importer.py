"""Trials, code, labels and the study folder."""

from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import gazeload
import made_up_exports as made
from gazeload import Detection, Editor, InputError, Reading, Stimuli, Trials
from made_up_exports import GAZE, LINES, imported, imported_case, saved, table, warnings_of

CODE = "total = 0\nfor x in values:\n\ttotal += x\nprint(total)\n"
EDITOR = Editor(100, 100, 40, 20, tab_size=2)


def with_messages(*messages):
    return saved("p.asc", made.asc() + "\n".join(f"MSG {message}" for message in messages))


def test_participants_and_tasks_from_paths():
    for name in ("P1/a_run.csv", "P1/b_run.csv", "P2/a_run.csv"):
        saved(f"raw/{name}", made.gazepoint())
    named = imported("raw", trials=Trials(pattern="{participant}/{task}_*")).fixations
    assert (named["participant"] + named["task"]).unique().tolist() == ["P1a", "P1b", "P2a"]
    assert set(imported("raw/P1/a_run.csv", "raw/P2").fixations["participant"]) == {"P1", "P2"}
    with pytest.raises(InputError, match="does not fit the pattern"):
        imported("raw", trials=Trials(pattern="{participant}-{task}"))


def test_trials_from_messages_keep_their_variables():
    path = with_messages("0 show a", "410 10 show b", "590 hide", "800 !V TRIAL_VAR skill high")
    study = imported(path, trials=Trials(start=r"show (\w+)", end="hide"))
    assert study.fixations["task"].tolist() == ["no-trial", "a", "a", "b"]
    assert study.trials.dropna().to_numpy().tolist() == [["p", "a", "high"], ["p", "b", "high"]]
    with pytest.raises(InputError, match=r"no message that matches 'go'. It has: TRIALID loop, show a"):
        imported(path, trials=Trials(start="go"))


def test_a_task_shown_again_shares_its_code_and_its_fold():
    path, code = with_messages("200 TRIALID question", "400 TRIALID loop"), saved("loop.py", CODE)
    apart = imported(path, code, stimuli=Stimuli(editor=EDITOR))
    assert apart.fixations["task"].tolist() == ["loop", "question", "loop (2)", "loop (2)"]
    assert apart.tasks.to_numpy().tolist() == [
        [task, "code/loop.py", "loop"] for task in ("loop", "loop (2)")
    ]
    joined = imported(path, trials=Trials(join_repeats=True))
    assert joined.fixations["task"].tolist() == ["loop", "loop", "loop", "question"]


def test_a_variable_can_never_make_the_study_unreadable():
    answers = zip(range(0, 800, 200), ["1", "2", "3", "timeout"], strict=True)
    messages = [
        f"{at + 1} {text}"
        for at, answer in answers
        for text in (f"TRIALID t{at}", f"var answer {answer}", "var line 4")
    ]
    study = imported(with_messages(*messages))
    assert study.other_variables["answer"].dropna().tolist() == ["1", "2", "3", "timeout"]
    assert list(gazeload.read_study(study.folder).trials) == ["participant", "task", "line_variable"]


def test_pixels_become_lines_columns_and_words():
    fixations = imported(
        saved("p.asc", made.asc()), stimuli=Stimuli(code=saved("Loop.txt", CODE), editor=EDITOR)
    ).fixations
    places = [[1, 3, "total"], [2, 8, "in"], [4, 4, "print"], [3, 10, "'+="]]
    assert fixations[["line", "column", "word"]].to_numpy().tolist() == places


def test_line_boxes_skip_the_blank_lines_of_the_code():
    boxes = saved(
        "loop.csv", table({"x1": 100, "y1": [100, 120, 140, 160], "x2": 600, "y2": [118, 138, 158, 178]})
    )
    export = saved("p.asc", made.asc())
    assert imported(export, boxes).fixations["line"].tolist() == LINES
    code = saved("loop.py", CODE.replace("\n", "\n\n", 1))
    assert imported(export, boxes, code).fixations["line"].tolist() == [1, 3, 5, 4]
    with pytest.raises(InputError, match="boxes for 4 lines, but its code has 1"):
        imported(export, boxes, saved("loop.py", "pass"))


def test_word_boxes_that_state_their_lines_get_their_columns_from_the_code():
    edges = {"x1": [100, 300, 100], "y1": [100, 120, 120], "x2": [250, 450, 150], "y2": [118, 138, 138]}
    edges = pd.DataFrame(edges).assign(line=[1, 2, 2], word=["total", "values", "for"])
    study = imported(saved("p.asc", made.asc()), saved("loop.csv", table(edges)), saved("loop.py", CODE))
    assert study.boxes[["line", "column", "text"]].to_numpy().tolist() == [
        [1, 1, "total"],
        [2, 1, "for"],
        [2, 10, "values"],
    ]


def test_boxes_in_messages_and_by_their_ids():
    areas = [f"RECTANGLE {n} 100 {80 + 20 * n} 600 {100 + 20 * n} w{n}" for n in range(1, 5)]
    inline = imported(with_messages(*(f"1 !V IAREA {area}" for area in areas)))
    assert inline.fixations["word"].tolist() == ["w1", "w2", "w4", "w3"]
    report = {"TRIAL_INDEX": 1, "CURRENT_FIX_DURATION": 200, "CURRENT_FIX_INTEREST_AREA_ID": [2, ".", 1]}
    words = "RECTANGLE 1 0 0 50 20 total\nRECTANGLE 2 50 0 90 20 ="
    by_id = imported(saved("p.txt", table(report, "\t")), saved("a.ias", words), saved("a.py", CODE))
    assert by_id.fixations["column"].fillna(0).tolist() == [7, 0, 1]


def test_trials_with_other_boxes_are_not_one_task():
    for name, word in (("p", "one"), ("q", "two")):
        saved(f"raw/{name}.asc", made.asc() + f"MSG 1 !V IAREA FILE ../runtime/{name}/aoi/IA_1.ias")
        saved(f"raw/runtime/{name}/aoi/IA_1.ias", f"RECTANGLE 1 0 0 9 9 {word}")
    with pytest.raises(InputError, match="'loop' have different interest areas"):
        imported("raw")


def test_an_editors_files_are_found_in_the_project():
    paths = GAZE["fixation"].map(
        {1: r"C:\p\a\Main.py", 2: r"C:\p\b\Main.py", 3: r"C:\task.md", 4: r"..\..\Util.py"}
    )
    logs = saved("core.xml", made.itrace_core()), saved("plugin.xml", made.itrace_plugin(paths=paths))
    for name in ("a/Main.py", "b/Main.py", "Util.py"):
        saved(f"project/{name}", f"# {name}\n{CODE}")
    study = imported(*logs, stimuli=Stimuli(code="project"))
    assert study.fixations["file"].fillna("").tolist() == ["a/Main.py", "b/Main.py", "", "Util.py"]
    assert (study.folder / "code/loop/b/Main.py").read_text().startswith("# b/Main.py")
    assert gazeload.extract_features(study.folder, "line")["code__comment_share__value"].tolist() == [0, 1, 0]


@pytest.mark.parametrize("by_id", [False, True])
def test_itraces_lines_join_the_fixations_of_imotions(by_id):
    gaze = made.wandering_gaze(90)
    tracker = gaze.assign(t=gaze["t"] + 487_352.754, pupil=4.5)
    ids = {"event_id": made.event_ids(gaze).astype(str)} if by_id else {}
    saved(
        "raw/sensors.csv",
        made.imotions(tracker.assign(x=1, y=1) if by_id else tracker, stimulus="screen", **ids),
    )
    for number, part in enumerate([gaze[240:960], gaze[1200:1920]]):
        saved(f"raw/core{number}.xml", made.itrace_core(part, number, f"task{number}"))
        saved(f"raw/plugin{number}.xml", made.itrace_plugin(part[::3], number))
    study = imported("raw")
    fixations = study.fixations.sort_values("onset_ms", ignore_index=True)
    truth = gaze["line"][::24].reset_index(drop=True)
    assert (len(fixations), set(fixations["pupil"])) == (90, {4.5})
    for task, rows in {"task0": slice(11, 39), "task1": slice(51, 79)}.items():
        assert (fixations["line"][rows].tolist(), set(fixations["task"][rows])) == (
            truth[rows].tolist(),
            {task},
        )
    assert fixations["line"][41:49].isna().all()


def test_another_gaze_is_not_joined():
    saved("raw/sensors.csv", made.imotions(made.wandering_gaze(90, seed=1)))
    saved("raw/core.xml", made.itrace_core(made.wandering_gaze(30)))
    saved("raw/plugin.xml", made.itrace_plugin(made.wandering_gaze(30)))
    with pytest.raises(InputError, match="is nowhere in"):
        imported("raw")


def test_a_lab_becomes_the_study_that_was_simulated(lab):
    truth = gazeload.read_study(gazeload.simulate("truth", participants=3, tasks=2))
    true_places = truth.fixations.reset_index()[["line", "column"]].fillna(0)
    stimuli = Stimuli(editor=Editor(100, 100, 11, 30), correct_offset=True)
    folder = imported(lab, reading=Reading(columns={"task": "snippet"}), stimuli=stimuli).folder

    def agreement(study):
        fixations = study.fixations.sort_values(["participant", "task", "onset_ms"], ignore_index=True)
        is_right = (fixations[["line", "column"]].fillna(0) == true_places).all(axis=1)
        return is_right.groupby(fixations["participant"]).mean()

    study = gazeload.read_study(folder)
    assert study.config.simulated
    assert agreement(study).min() > 0.98
    moved = pd.read_csv(folder / "drift_correction.csv").query("shift_y != 0")
    assert set(moved["participant"]) == {"P02"}
    (folder / "drift_correction.csv").unlink()
    assert agreement(gazeload.read_study(folder))["P02"] < 0.3


def test_detected_fixations_are_the_simulated_ones(lab):
    export = lab / "exports/P01.asc"
    simulated = imported(export, detection=Detection(method="vendor")).fixations
    detected = imported(export, detection=Detection(method="ivt")).fixations
    assert detected["duration_ms"].sum() == pytest.approx(simulated["duration_ms"].sum(), rel=0.1)
    assert len(detected) == pytest.approx(len(simulated), rel=0.15)


def test_labels_as_people_save_them():
    export = saved("P1.asc", made.asc() + "MSG 9 !V TRIAL_VAR skill high")
    marks = saved("marks.csv", "Marks\n\nParticipant ; TASK;Line;Label\nP1;loop;2;hard\n".encode("utf-16"))
    study = imported(export, labels=[marks, saved("r.csv", "participant;task;rating\nP1;loop;3,5\n")])
    assert study.highlights.to_numpy().tolist() == [["P1", "loop", 2, "hard"]]
    assert study.trials.to_numpy().tolist() == [["P1", "loop", "high", 3.5]]
    with pytest.raises(
        InputError, match=r"r\.csv, row \d: the participant 'p1' has no fixations, but 'P1' has"
    ):
        imported(export, labels=saved("r.csv", "participant,task,rating\np1,loop,3\n"))


def test_nothing_is_overwritten_unasked_and_nothing_is_lost():
    export = saved("p.asc", made.asc())
    gazeload.import_study(export, "study")
    marks = saved("study/highlights.csv", "participant,task,line,label\n")
    with pytest.raises(InputError, match="already holds a study"):
        gazeload.import_study(export, "study")
    with pytest.raises(InputError, match="is an input"):
        gazeload.import_study("study/fixations.csv", "study", overwrite=True)
    with pytest.raises(InputError, match="already holds files"):
        gazeload.import_study(export, saved("thesis/draft.tex", "mine").parent, overwrite=True)
    before = pd.read_csv("study/fixations.csv")
    gazeload.import_study(saved("q.txt", made.data_viewer()), "study", overwrite=True)
    assert_frame_equal(pd.read_csv("study/replaced-1/fixations.csv"), before)
    assert marks.exists()
    assert not Path("study/samples.parquet").exists()
    assert export.read_text() == made.asc()


def test_users_names_stay_text_and_inside_the_study():
    export = saved("p.asc", made.asc().replace("loop", "=1+1/../../x"))
    study = imported(export, saved("a.ias", "RECTANGLE 1 0 0 900 900 =SUM(A1)"))
    assert study.fixations.loc[0, ["task", "word"]].tolist() == ["'=1+1/../../x", "'=SUM"]
    assert gazeload.read_study(study.folder).fixations["task"].iloc[0] == "=1+1/../../x"
    assert [path.parent for path in Path().rglob("*.txt")] == [study.folder / "code"]


def test_the_command_tells_what_it_did(run):
    saved("raw/p.asc", made.asc())
    saved("raw/notes.txt", "Calibrate first")
    status, output, _ = run("import", "raw", "--out", "study")
    assert not status
    assert "80 samples and 4 fixations" in output
    assert "notes.txt: It is in no format" in output


@pytest.mark.parametrize("option", ["--screen big", "--detection velocity=0", "--editor 1,2", "--format x"])
def test_the_command_refuses_a_wrong_option_in_one_message(run, option):
    status, _, errors = run("import", saved("p.asc", made.asc()), "--out", "study", *option.split())
    assert status == 1
    assert errors.startswith("Error:")
    assert len(errors.splitlines()) == 1


def test_all_damaged_files_are_named_at_once_with_a_way_to_go_on():
    trials = Trials(pattern="{participant}_{task}")
    with pytest.raises(InputError, match=r"(?s)B_t1\.csv.*C_t1\.csv.*skip_damaged"):
        imported_case("exports/damaged", trials=trials)
    study = imported_case("exports/damaged", trials=trials, skip_damaged=True)
    assert (set(study.fixations["participant"]), warnings_of(study).count("can't be read")) == ({"A"}, 2)


def test_a_file_goes_to_the_longest_task_that_its_name_begins_with():
    tasks = gazeload.read_study(imported_case("screens/suffixes/fix.csv", code=["src"]).folder).tasks
    assert tasks["source"].tolist() == ["code/loop_edited.py", "code/loop_odd15.py"]


def test_labels_come_from_folders_from_renamed_columns_and_from_data_frames():
    for path in ("novice/P1_a_plain", "novice/P1_b_odd", "expert/P2_a_odd"):
        saved(f"lab/{path}.csv", table({"onset_ms": [0, 200], "duration_ms": 190}))
    answers = pd.DataFrame({"participant": ["P1", "P2"], "task": "a", "Q3": [1, 0]})
    options = {"trials": Trials(pattern="{group}/{participant}_{task}_{version}"), "labels": answers}
    study = gazeload.read_study(
        imported("lab", reading=Reading(label_columns={"correct": "Q3"}), **options).folder
    )
    assert study.participants.to_numpy().tolist() == [["P2", "expert"], ["P1", "novice"]]
    trials = study.trials.fillna({"correct": -1}).sort_values(["participant", "task"])
    assert trials[["version", "correct"]].to_numpy().tolist() == [["plain", 1], ["odd", -1], ["odd", 0]]
