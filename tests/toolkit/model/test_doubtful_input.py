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
from gazeload.tables.training_table import load_training_table
from support import QUICK, records, served

TRIAL = "participant == 'P02' and task == 'T01'"


@pytest.fixture
def study(simulated):
    """A copy of the simulated study with only two of its readers."""
    folder = Path(shutil.copytree(simulated, "study"))
    for name in ("fixations", "samples", "highlights", "trials"):
        change(name, lambda rows: rows[rows["participant"].isin(["P02", "P03"])])
    return folder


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

        def ask(rows, params=None, **others):
            names = ("fixations", "samples")
            tables = {name: records(pd.read_csv(f"study/{name}.csv").query(rows)) for name in names}
            return requests.post(url, json={"inputs": tables | others, "params": params}, timeout=60).json()

        yield ask


def change(name, edit):
    edit(pd.read_csv(f"study/{name}.csv")).to_csv(f"study/{name}.csv", index=False)


def notifications(sarif):
    entries = json.loads(sarif)["runs"][0]["invocations"][0]["toolExecutionNotifications"]
    return " ".join(entry["message"]["text"] for entry in entries if entry["level"] == "warning")


def mostly_off_the_code(fixations):
    """Take the line from seven in eight of the trial's fixations."""
    is_off = fixations.eval(TRIAL) & (fixations.index % 8 > 0)
    return fixations.assign(line=fixations["line"].mask(is_off).astype("Int64"))


def test_other_code_under_a_training_tasks_name_gets_its_own_fragments(study, predict, ask):
    other = "def first():\n" + "    a = 1\n" * 13 + "\ndef second():\n" + "    b = 2\n" * 14
    remembered = ask(TRIAL)
    assert "remembered code" in remembered["notes"][0]
    with_same = ask(TRIAL, sources=[{"task": "T01", "text": (study / "code/T01.py").read_text()}])
    with_other = ask(TRIAL, sources=[{"task": "T01", "text": other}])
    assert with_same["predictions"] == remembered["predictions"]
    same_fragments = {row["fragment"] for row in with_same["predictions"]}
    assert same_fragments.isdisjoint(row["fragment"] for row in with_other["predictions"])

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


def test_samples_on_another_clock_give_missing_values_and_a_warning(study, predict, caplog):
    change("samples", lambda rows: rows.assign(time_ms=rows["time_ms"] + 1e7 * rows.eval(TRIAL)))
    warning = "outside the time of the samples"
    features = gazeload.extract_features(study, "fragment", despite_errors=True)
    assert warning in caplog.text
    pupil = features.filter(like="pupil__")
    is_shifted = features.eval(TRIAL)
    assert pupil[is_shifted].isna().all(axis=None)
    assert pupil[~is_shifted].notna().any().all()

    caplog.clear()
    load_training_table(study, gazeload.Target("demanding"), None, gazeload.Columns(), QUICK["search"], None)
    assert warning in caplog.text
    scores = predict("scores.csv", "--despite-errors")
    assert scores["warning"].str.contains(warning).equals(scores.eval(TRIAL))


def test_a_participant_without_samples_is_told_in_every_way_out(study, predict, ask):
    change("samples", lambda rows: rows.query("participant != 'P02'"))
    scores = predict()
    answer = ask("participant in ['P02', 'P03']")
    assert scores["warning"].notna().equals(scores["participant"] == "P02")
    warning = next(text for text in answer["warnings"] if "samples" in text)
    assert all(
        "nothing usable" in row["warning"] for row in answer["predictions"] if row["participant"] == "P02"
    )
    assert "P02" in warning
    assert warning in html.unescape(predict("scores.html"))
    assert warning in notifications(predict("scores.sarif"))


def test_a_trial_that_is_mostly_off_the_code_gets_no_score_unless_asked(study, predict, ask):
    usual = predict()
    change("fixations", mostly_off_the_code)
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
    marked = pd.DataFrame(result["properties"] for result in json.loads(sarif)["runs"][0]["results"])
    assert marked.query(TRIAL).empty
    asked = predict("scores.csv", "--despite-errors").query(TRIAL)
    answered = pd.DataFrame(ask(TRIAL, {"despite_errors": True})["predictions"])
    assert list(answered["score"]) == pytest.approx(list(asked["score"]))
    assert answered["warning"].str.contains("despite an error").all()


def test_a_useless_trial_does_not_count_for_its_participant(participant_model, gaze_study):
    fixations = pd.read_csv(gaze_study / "fixations.csv")
    scores = participant_model.predict(mostly_off_the_code(fixations))
    without_trial = participant_model.predict(fixations.query(f"not ({TRIAL})"))
    assert list(scores["score"]) == pytest.approx(list(without_trial["score"]))
    assert "does not count" in scores.set_index("participant")["warning"]["P02"]


def test_sarif_has_paths_from_the_repositorys_root_and_what_code_scanning_needs(simulated, predict):
    study = Path(shutil.copytree(simulated, "study"))
    shutil.copytree(study / "code", "repository/src/my code")
    Path("repository/T01.py").write_text("other = 1\n")
    Path("repository/src/my code/T03.py").unlink()
    sarif = predict("scores.sarif", "--repository", "repository")
    assert "T03.py" in notifications(sarif)
    (log,) = json.loads(sarif)["runs"]
    (rule,) = log["tool"]["driver"]["rules"]
    assert rule["fullDescription"]["text"] != rule["help"]["text"]
    hashes = [result["partialFingerprints"]["primaryLocationLineHash"] for result in log["results"]]
    assert len(set(hashes)) == len(hashes)
    results = [result for result in log["results"] if result["properties"]["task"] == "T01"]
    places = [result["locations"][0]["physicalLocation"] for result in results]
    assert {place["artifactLocation"]["uri"] for place in places} == {"src/my%20code/T01.py"}
    lines = (study / "code/T01.py").read_text().splitlines()
    for place in places:
        region = place["region"]
        assert (region["startColumn"], region["endColumn"]) == (1, len(lines[region["endLine"] - 1]) + 1)
