"""Labels of whole participants, from the sheet to a served score."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
from sklearn.metrics import roc_auc_score

import gazeload
from gazeload import Columns, InputError, Search, Target, Validation
from gazeload.tables.training_table import load_training_table
from study_folders import add_to_config
from support import QUICK, feature_table, fixations, records, served

SHEET = "Participant;Expert;Years\nP01;yes;1\nP02;no;2\nP03;yes;5+\nP04;no;1\nP05;yes;3\nP06;no;-\n"


@pytest.fixture(scope="module")
def study(simulated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("people") / "study"
    shutil.copytree(simulated, folder, ignore=shutil.ignore_patterns("samples.*"))
    (folder / "participants.csv").write_text(SHEET)
    return folder


@pytest.fixture(scope="module")
def result(study, store):
    # Few features keep the search and the report quick.
    columns = Columns(exclude=["saccade*", "scanpath*", "cluster*"])
    return gazeload.tune(study, "expert", columns=columns, store=store, register="people", **QUICK)


def trials_of():
    """Simulate the trials of 40 participants, with a label for each that the gaze does not tell."""
    table = feature_table(participants=40, lines=1, effect=0).drop(columns=["line", "hard"])
    table["expert"] = table["participant"].str[1:].astype(int) % 2
    return table


def test_a_participants_features_are_the_means_over_their_trials(study):
    trials = gazeload.extract_features(study, "trial")
    people = gazeload.extract_features(study, "participant")
    name = "fixation__duration__sum"
    np.testing.assert_allclose(people[name], trials.groupby("participant")[name].mean())
    assert people["Expert"].tolist() == ["yes", "no"] * 3


def test_each_participant_gets_one_score_from_all_their_trials(result, study, store):
    assert list(result.predictions) == ["participant", "fold", "label", "score", "predicted"]
    assert result.predictions["label"].tolist() == [1, 0] * 3
    assert [result.metrics["study"][name] for name in ("level", "rows", "tasks")] == ["participant", 6, 3]

    scores = gazeload.predict("people", study, store=store)
    assert list(scores) == ["participant", "score", "predicted"]
    trials = gazeload.extract_features(study, "trial")
    people = gazeload.extract_features(study, "participant")
    for table in (trials, people):
        pd.testing.assert_frame_equal(result.model.predict(table), scores)
    probabilities = gazeload.as_estimator(result.model).predict_proba(people)
    np.testing.assert_allclose(probabilities[:, 1], scores["score"])
    with served(result.model) as url:
        answer = requests.post(url, json={"dataframe_records": records(trials)}, timeout=60).json()
    pd.testing.assert_frame_equal(pd.DataFrame(answer["predictions"]), scores)


@pytest.mark.parametrize("name", ["scores.html", "scores.sarif"])
def test_every_kind_of_output_has_each_participant(result, study, name):
    gazeload.predict(result.model, study, out=name, contributions=True)
    assert all(f"P0{number}" in Path(name).read_text() for number in range(1, 7))
    if name.endswith(".sarif"):
        notes = json.loads(Path(name).read_text())["runs"][0]["results"]
        paths = [note["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] for note in notes]
        assert len(paths) == 6
        assert all(path.endswith("T01.py") for path in paths)


def uneven_trials(seed):
    """Simulate gaze that follows the task alone, where experts mostly read later tasks than novices."""
    rng = np.random.default_rng(seed)
    table = trials_of()
    task = table["task"].str[1:].astype(int)
    table["pupil__size__mean"] = 3.0 * task + rng.normal(size=len(table))
    table["fixation__duration__sum"] = np.exp(6 + task / 2 + rng.normal(0, 0.3, len(table)))
    table["code__lines__value"] = 10 + task
    table["scanpath__lines__max"] = 10 + task
    rare_task = 3 - 3 * table["expert"]
    return table[(task != rare_task) | (rng.random(len(table)) < 0.2)]


def pooled_data(table):
    training = load_training_table(
        table, Target("expert"), level="participant", columns=Columns(), search=Search(), settings=None
    )
    return training.dataset()


@pytest.fixture(scope="module")
def uneven_result(store):
    """Tuned on such trials, in which the pupil does tell the experts too."""
    table = uneven_trials(0)
    table["pupil__size__mean"] += 1.5 * table["expert"]
    return gazeload.tune(table, "expert", level="participant", store=store, **QUICK)


def test_a_table_of_trials_is_pooled_and_a_true_effect_is_found(uneven_result):
    assert len(uneven_result.predictions) == 40
    assert uneven_result.metrics["beats_baselines"]


def test_the_report_and_the_groups_need_no_task(uneven_result):
    assert "means over their trials" in gazeload.report(uneven_result).read_text()
    groups = gazeload.importance(uneven_result, jobs=1).groups.set_index("group")
    assert groups["loss_when_dropped"].idxmax() == "pupil"


def test_a_stored_model_corrects_new_readers_for_their_tasks(uneven_result, caplog):
    uneven_result.model.save("model")
    model = gazeload.Model.load("model")
    table = uneven_trials(0)
    table["pupil__size__mean"] += 1.5 * table["expert"]
    # Each of these readers did one task, and did on it just what is usual.
    usual = table.drop(columns="participant").groupby("task", as_index=False).mean()
    scores = model.predict(usual.assign(participant=usual["task"]), whole_trials=True)["score"]
    assert np.ptp(scores) < 0.01
    model.predict(table.assign(task=table["task"].replace("t1", "new")))
    assert "usual on new" in caplog.text


def test_a_participants_row_does_not_give_away_their_tasks():
    tables = [uneven_trials(seed) for seed in range(5)]
    plain_means = [table.drop(columns="task").groupby("participant").mean() for table in tables]
    datasets = [pooled_data(table) for table in tables]
    for name in ("pupil__size__mean", "fixation__duration__sum"):
        plain_aucs = [roc_auc_score(means["expert"], means[name]) for means in plain_means]
        pooled_aucs = [roc_auc_score(data.labels, data.features[name]) for data in datasets]
        assert np.mean(plain_aucs) > 0.9
        assert np.mean(pooled_aucs) == pytest.approx(0.5, abs=0.1)
    features = datasets[0].features
    assert "code__lines__value" not in features
    assert features["scanpath__lines__max"].isna().all()
    assert not gazeload.evidence(tables[0], "expert", level="participant").tells


def test_what_is_usual_on_a_task_is_learned_from_the_training_readers_alone():
    table = uneven_trials(0)
    data = pooled_data(table)
    train = np.arange(30)
    is_held_out = ~table["participant"].isin(data.keys["participant"].iloc[train])
    table.loc[is_held_out, "pupil__size__mean"] **= 2
    changed = pooled_data(table)
    assert not data.take(train).features.equals(changed.take(train).features)
    pd.testing.assert_frame_equal(
        data.normed_on(train).take(train).features, changed.normed_on(train).take(train).features
    )


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (
            lambda table: table,
            {"validation": Validation(scheme="task")},
            "only be tested on new participants",
        ),
        (lambda table: table, {"search": Search(history=True)}, "no labels to recall"),
        (lambda table: table.assign(expert=table["task"] == "t0"), {}, "differs between the trials of p0"),
        (lambda table: table[(table["task"] != "t0") | (table["expert"] == 1)], {}, "recognising the tasks"),
    ],
)
def test_what_could_not_be_trusted_is_refused(change, options, message):
    with pytest.raises(InputError, match=message):
        gazeload.tune(change(trials_of()), "expert", level="participant", **options)


def test_the_check_names_participants_without_a_label_or_a_recording(study):
    shutil.copytree(study, "study")
    Path("study/participants.csv").write_text(SHEET.replace("P06", "P99"))
    add_to_config('[[exclude]]\nparticipant = "P01"\ntask = "T01"\nreason = "A test."')
    findings = gazeload.check("study", target="expert", out="checked").findings
    labels = findings[findings["code"].str.endswith("labels") & findings["task"].isna()]
    assert labels.set_index("participant")["code"].to_dict() == {
        "P06": "missing_labels",
        "P99": "orphaned_labels",
    }


def test_an_import_takes_a_sheet_of_participants():
    gaze = pd.concat(fixations([1, 2, 3], participant=name) for name in ("P01", "P02", "P03"))
    gaze.to_csv("gaze.csv", index=False)
    Path("people.csv").write_text("PARTICIPANT,Years\nP01,1\nP02,5+\nP03,2\n")
    gazeload.import_study("gaze.csv", "study", labels="people.csv")
    assert gazeload.read_study("study").participants["Years"].tolist() == ["1", "5+", "2"]
