"""Labels of whole participants, from the sheet to a served score."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
from sklearn.metrics import roc_auc_score

import gazeload
from gazeload import Columns, InputError, Search, Validation
from gazeload.tables.training_table import load_training_table
from support import QUICK, feature_table, records, served

SHEET = "Participant;Expert;Years\nP01;yes;1\nP02;no;2\nP03;yes;5+\nP04;no;1\nP05;yes;3\nP06;no;-\n"


@pytest.fixture(scope="module")
def study(simulated, tmp_path_factory):
    folder = shutil.copytree(simulated, tmp_path_factory.mktemp("people") / "study")
    (folder / "participants.csv").write_text(SHEET)
    return folder


@pytest.fixture(scope="module")
def result(study, store):
    return gazeload.tune(study, "expert", store=store, register="people", **QUICK)


def trials_of(participants=40, effect=0.0):
    """Simulated trials, with a label for each participant that the pupil tells by this effect."""
    table = feature_table(participants, lines=1, effect=0).drop(columns=["line", "hard"])
    table["expert"] = table["participant"].str[1:].astype(int) % 2
    return table.assign(pupil__size__mean=table["pupil__size__mean"] + effect * table["expert"])


def test_each_participant_gets_one_score_from_all_their_trials(result, study, store):
    assert list(result.predictions) == ["participant", "fold", "label", "score", "predicted"]
    assert result.predictions["label"].tolist() == [1, 0] * 3
    assert [result.metrics["study"][name] for name in ("level", "rows", "tasks")] == ["participant", 6, 3]
    scores = gazeload.predict("people", study, store=store)
    assert list(scores) == ["participant", "score", "predicted"]
    trials, people = (gazeload.extract_features(study, level) for level in ("trial", "participant"))
    name = "fixation__duration__sum"
    np.testing.assert_allclose(people[name], trials.groupby("participant")[name].mean())
    assert people["Expert"].tolist() == ["yes", "no"] * 3
    for table in (trials, people):
        pd.testing.assert_frame_equal(result.model.predict(table), scores)
    np.testing.assert_allclose(
        gazeload.as_estimator(result.model).predict_proba(people)[:, 1], scores["score"]
    )
    with served(result.model) as url:
        answer = requests.post(url, json={"dataframe_records": records(trials)}, timeout=60).json()
    pd.testing.assert_frame_equal(pd.DataFrame(answer["predictions"]), scores)


@pytest.mark.parametrize("name", ["scores.html", "scores.sarif"])
def test_every_kind_of_output_has_each_participant(result, study, name):
    gazeload.predict(result.model, study, out=name, contributions=True)
    assert all(f"P0{number}" in Path(name).read_text() for number in range(1, 7))


def test_the_report_and_the_groups_need_no_task(result):
    assert "means over their trials" in gazeload.report(result).read_text()
    assert "pupil" in set(gazeload.importance(result, jobs=1).groups["group"])


def test_a_table_of_trials_is_pooled_and_a_true_effect_is_found(store):
    options = {"level": "participant", "search": Search(trials=1), "store": store, "jobs": 1}
    result = gazeload.tune(trials_of(60, effect=1.5), "expert", **options)
    assert (len(result.predictions), len(result.folds)) == (60, 10)
    assert result.metrics["beats_baselines"]


def uneven_trials(seed):
    """Gaze that follows the task alone. Experts mostly read the later tasks, and novices the earlier ones."""
    table, rng = trials_of(), np.random.default_rng(seed)
    task = table["task"].str[1:].astype(int)
    table["pupil__size__mean"] = 3.0 * task + rng.normal(size=len(table))
    table["fixation__duration__sum"] = np.exp(6 + task / 2 + rng.normal(0, 0.3, len(table)))
    table["code__lines__value"], table["scanpath__lines__max"] = 10 + task, 10 + task
    return table[(task != 3 - 3 * table["expert"]) | (rng.random(len(table)) < 0.2)]


def pooled_data(table):
    return load_training_table(
        table, gazeload.Target("expert"), "participant", Columns(), Search(), None
    ).dataset()


def test_a_participants_row_does_not_give_away_their_tasks():
    tables = [uneven_trials(seed) for seed in range(5)]
    for name in ("pupil__size__mean", "fixation__duration__sum"):
        plain = [table.groupby("participant")[["expert", name]].mean() for table in tables]
        assert np.mean([roc_auc_score(one["expert"], one[name]) for one in plain]) > 0.9
        ours = [roc_auc_score(data.labels, data.features[name]) for data in map(pooled_data, tables)]
        assert np.mean(ours) == pytest.approx(0.5, abs=0.1)
    features = pooled_data(tables[0]).features
    assert "code__lines__value" not in features
    assert features["scanpath__lines__max"].isna().all()
    assert not gazeload.evidence(tables[0], "expert", level="participant").tells


def test_what_is_usual_on_a_task_is_learned_from_the_training_readers_alone():
    table, train = uneven_trials(0), np.arange(30)
    data = pooled_data(table)
    is_held_out = ~table["participant"].isin(data.keys["participant"].iloc[train])
    other = pooled_data(table.assign(pupil__size__mean=table["pupil__size__mean"] ** (1 + is_held_out)))
    assert not data.take(train).features.equals(other.take(train).features)
    pd.testing.assert_frame_equal(*(one.normed_on(train).take(train).features for one in (data, other)))


def test_a_stored_model_corrects_new_readers_for_their_tasks(store, caplog):
    table = uneven_trials(0)
    table["pupil__size__mean"] += 1.5 * table["expert"]
    result = gazeload.tune(table, "expert", level="participant", store=store, **QUICK)
    assert result.metrics["beats_baselines"]
    result.model.save("model")
    model, usual = gazeload.Model.load("model"), table.drop(columns="participant").groupby("task").mean()
    scores = model.predict(usual.reset_index().assign(participant=usual.index), whole_trials=True)["score"]
    assert np.ptp(scores) < 0.01
    model.predict(table.assign(task=table["task"].replace("t1", "new")))
    assert "does not know what is usual on new" in caplog.text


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


@pytest.mark.parametrize(
    "sheet", ["id,age\n1,2\n", "participant,age\nP01,2\nP01,3\n", "participant,a\np01,2\n"]
)
def test_a_folder_with_an_unusable_sheet_still_opens_and_says_why(simulated, sheet, caplog):
    shutil.copytree(simulated, "study")
    Path("study/participants.csv").write_text(sheet)
    assert gazeload.read_study("study").participants is None
    assert "The labels of participants are not used. study/participants.csv" in caplog.text


def test_the_check_names_participants_without_a_label_or_a_recording(study):
    shutil.copytree(study, "study")
    Path("study/participants.csv").write_text(SHEET.replace("P06", "P99"))
    with Path("study/study.toml").open("a") as file:
        file.write('\n[[exclude]]\nparticipant = "P01"\ntask = "T01"\nreason = "A test."\n')
    findings = gazeload.check("study", target="expert", out="checked").findings
    labels = findings[findings["code"].str.endswith("labels") & findings["task"].isna()]
    assert labels.set_index("participant")["code"].to_dict() == {
        "P06": "missing_labels",
        "P99": "orphaned_labels",
    }


def test_an_import_takes_a_sheet_of_participants(lab):
    Path("people.csv").write_text("PARTICIPANT,Years\nP01,1\nP02,5+\nP03,2\n")
    reading = gazeload.Reading(columns={"task": "snippet"})
    gazeload.import_study(lab, "study", labels="people.csv", reading=reading)
    assert gazeload.read_study("study").participants["Years"].tolist() == ["1", "5+", "2"]
