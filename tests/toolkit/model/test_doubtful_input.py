"""Input that could give a wrong score: the score is right, or each way out says why it may not be."""

import html
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import requests
from pandas.testing import assert_frame_equal

import gazeload
from support import QUICK, records, served

TRIAL = "participant == 'P02' and task == 'T01'"


@pytest.fixture
def study(simulated):
    return Path(shutil.copytree(simulated, "study"))


@pytest.fixture
def predict(run, tuned, store):
    def predict(out="scores.csv", *words):
        status, _, complaint = run("predict", "fragments", "study", "--out", out, "--store", store, *words)
        assert status == 0, complaint
        return pd.read_csv(out) if out.endswith(".csv") else Path(out).read_text(encoding="utf-8")

    return predict


@pytest.fixture
def ask(tuned):
    with served(tuned.model) as url:

        def ask(rows="participant == 'P02' or participant == 'P03'", params=None, **others):
            names = ("fixations", "samples")
            tables = {name: records(pd.read_csv(f"study/{name}.csv").query(rows)) for name in names}
            return requests.post(url, json={"inputs": tables | others, "params": params}, timeout=60).json()

        yield ask


def change(name, edit):
    edit(pd.read_csv(f"study/{name}.csv")).to_csv(f"study/{name}.csv", index=False)


def notifications(sarif):
    found = json.loads(sarif)["runs"][0]["invocations"][0]["toolExecutionNotifications"]
    return " ".join(one["message"]["text"] for one in found if one["level"] == "warning")


def test_other_code_under_a_training_tasks_name_gets_its_own_fragments(study, predict, ask):
    other = "def first():\n" + "    a = 1\n" * 13 + "\ndef second():\n" + "    b = 2\n" * 14
    remembered = ask(TRIAL)
    assert "remembered code" in remembered["notes"][0]
    answers = {
        task: pd.DataFrame(ask(TRIAL, sources=[{"task": "T01", "text": text}])["predictions"])
        for task, text in (("same", (study / "code/T01.py").read_text()), ("other", other))
    }
    assert_frame_equal(answers["same"], pd.DataFrame(remembered["predictions"]))
    assert not set(answers["other"]["fragment"]) & set(answers["same"]["fragment"])
    (study / "code/T01.py").write_text(other)
    for name in ("fragments", "highlights"):
        (study / f"{name}.csv").unlink()
    change("tasks", lambda tasks: tasks.drop(columns="ignore_lines"))
    named = predict().query("task == 'T01'")
    for name in ("fixations", "samples", "tasks", "trials"):
        change(name, lambda rows: rows.replace({"task": {"T01": "T00"}}))
    renamed = predict().query("task == 'T00'")
    assert "function second 16-30" in set(named["fragment"])
    assert_frame_equal(named[["fragment", "score"]], renamed[["fragment", "score"]])


def test_samples_on_another_clock_give_missing_values_and_a_warning(study, run, predict, store):
    change("samples", lambda rows: rows.assign(time_ms=rows["time_ms"] + 1e7 * rows.eval(TRIAL)))
    warning = "outside the time of the samples"
    assert (
        warning
        in run("features", study, "--level", "fragment", "--out", "features.csv", "--despite-errors")[2]
    )
    pupil = pd.read_csv("features.csv").pipe(
        lambda rows: rows.filter(like="pupil__").set_axis(rows.eval(TRIAL))
    )
    assert pupil.loc[True].isna().all(axis=None)
    assert pupil.loc[False].notna().any().all()
    words = ["--folds", 2, "--model", "logistic", "--trials", 1, "--jobs", 1, "--store", store]
    assert warning in run("tune", study, "--target", "demanding", *words)[2]
    scores = predict("scores.csv", "--despite-errors")
    assert scores["warning"].str.contains(warning).equals(scores.eval(TRIAL))


def test_a_participant_without_samples_is_told_in_every_way_out(study, predict, ask):
    change("samples", lambda rows: rows.query("participant != 'P02'"))
    scores, answer = predict(), ask()
    assert scores["warning"].notna().equals(scores["participant"] == "P02")
    warning = next(one for one in answer["warnings"] if "samples" in one)
    assert all(
        "nothing usable" in row["warning"] for row in answer["predictions"] if row["participant"] == "P02"
    )
    assert "P02" in warning
    assert warning in html.unescape(predict("scores.html"))
    assert warning in notifications(predict("scores.sarif"))


def test_a_trial_that_is_mostly_off_the_code_gets_no_score_unless_asked(study, predict, ask):
    usual = predict()
    change(
        "fixations",
        lambda rows: rows.assign(
            line=rows["line"].mask(rows.eval(TRIAL) & (rows.index % 8 > 0)).astype("Int64")
        ),
    )
    errors = gazeload.check(study).findings.query("severity == 'error'")
    assert errors[["participant", "task"]].to_numpy().tolist() == [["P02", "T01"]]
    scores = predict()
    assert scores["score"].isna().equals(scores.eval(TRIAL))
    assert scores.query(TRIAL)["warning"].str.contains(errors["message"].iloc[0], regex=False).all()
    assert list(scores["score"].dropna()) == list(usual.query(f"not ({TRIAL})")["score"])
    assert {row["score"] for row in ask(TRIAL)["predictions"]} == {None}
    assert "gets no score" in predict("scores.html")
    sarif = predict("scores.sarif")
    assert "gets no score" in notifications(sarif)
    marked = pd.DataFrame(one["properties"] for one in json.loads(sarif)["runs"][0]["results"])
    assert marked.query(TRIAL).empty
    asked = predict("scores.csv", "--despite-errors").query(TRIAL)
    answered = pd.DataFrame(ask(TRIAL, {"despite_errors": True})["predictions"])
    assert list(answered["score"]) == pytest.approx(list(asked["score"]))
    assert answered["warning"].str.contains("despite an error").all()


def test_a_useless_trial_does_not_count_for_its_participant(study, store):
    people = pd.DataFrame({"participant": [f"P0{n}" for n in range(1, 7)], "expert": [0, 1] * 3})
    people.to_csv(study / "participants.csv", index=False)
    model = gazeload.tune(study, "expert", store=store, **QUICK).model
    tables = {name: pd.read_csv(study / f"{name}.csv") for name in ("fixations", "samples")}
    rows, without = tables["fixations"], {name: one.query(f"not ({TRIAL})") for name, one in tables.items()}
    off = rows.assign(line=rows["line"].mask(rows.eval(TRIAL) & (rows.index % 8 > 0)))
    scores = model.predict(tables | {"fixations": off})
    assert list(scores["score"]) == pytest.approx(list(model.predict(without)["score"]))
    assert "does not count" in scores.set_index("participant")["warning"]["P02"]


def test_sarif_has_paths_from_the_repositorys_root_and_what_code_scanning_needs(study, predict):
    shutil.copytree(study / "code", "repository/src/my code")
    Path("repository/T01.py").write_text("other = 1\n")
    Path("repository/src/my code/T03.py").unlink()
    sarif = predict("scores.sarif", "--repository", "repository")
    assert "T03.py" in notifications(sarif)
    (log,) = json.loads(sarif)["runs"]
    (rule,) = log["tool"]["driver"]["rules"]
    assert rule["fullDescription"]["text"] != rule["help"]["text"]
    marks = [one["partialFingerprints"]["primaryLocationLineHash"] for one in log["results"]]
    assert len(set(marks)) == len(marks)
    places = [
        one["locations"][0]["physicalLocation"]
        for one in log["results"]
        if one["properties"]["task"] == "T01"
    ]
    assert {one["artifactLocation"]["uri"] for one in places} == {"src/my%20code/T01.py"}
    lines = (study / "code/T01.py").read_text().splitlines()
    for region in (one["region"] for one in places):
        assert (region["startColumn"], region["endColumn"]) == (1, len(lines[region["endLine"] - 1]) + 1)
