"""The report and the other forms of scores, on a simulated study with hostile names."""

import json
import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import gazeload
from gazeload.files.table_reading import read_table
from gazeload.files.writing import write_table
from gazeload.store.location import Store
from support import QUICK, feature_table

NAMES = {"P01": "</script>", "P02": "=1+1", "T01": "a_b & 50%"}
COMMENT = "# </script><img src=x> $x^2$ {0}"


@pytest.fixture(scope="module")
def study(simulated, tmp_path_factory):
    folder = shutil.copytree(simulated, tmp_path_factory.mktemp("hostile") / "study")
    for path in folder.glob("*.csv"):
        write_table(pd.read_csv(path, dtype=str).replace(NAMES), path)
    source = folder / pd.read_csv(folder / "tasks.csv")["source"][0]
    source.write_text(source.read_text().replace("\n", f"  {COMMENT}\n", 1))
    return folder


@pytest.fixture(scope="module")
def result(study, store):
    return gazeload.tune(
        study, "demanding", register="hostile", out=study.parent / "out", store=store, **QUICK
    )


@pytest.fixture
def out(result, study):
    return study.parent / "out"


def test_the_report_switches_participant_and_task(browser_page, result, out):
    browser_page.goto((out / "report.html").as_uri())
    assert browser_page.inner_text("#verdict") == f"Simulated data. {result.metrics['verdict']}"
    for task, participant in (("T02", "P03"), ("a_b & 50%", "</script>"), ("a_b & 50%", "=1+1")):
        browser_page.select_option("#task", label=task)
        browser_page.select_option("#participant", label=participant)
        rows = result.predictions.query("task == @task and participant == @participant")
        shown = set(browser_page.locator("#listing .score").all_inner_texts())
        assert sorted(map(float, shown)) == pytest.approx(sorted(set(rows["score"].round(2))), abs=0.011)
        assert ("yes" in browser_page.locator("#listing .truth").all_inner_texts()) == rows["label"].any()
    assert COMMENT in browser_page.inner_text("#listing")
    assert browser_page.locator("img").count() == 0
    browser_page.select_option("#participant", "all")
    assert any(text.endswith("of 6") for text in browser_page.locator("#listing .truth").all_inner_texts())


def test_names_stay_text_in_latex_and_spreadsheets(result, out):
    assert r"a\_b \& 50\% &" in (out / "tables/tasks.tex").read_text()
    assert r"\textless{}/script\textgreater{} &" in (out / "tables/participants.tex").read_text()
    for name in ("tables/participants.csv", "predictions.csv"):
        assert "\n'=1+1," in (out / name).read_text()
        assert set(read_table(out / name, ["participant"]).text("participant")) == set(
            result.predictions["participant"]
        )
    figures = {path.stem: ElementTree.parse(path).getroot().tag for path in out.glob("figures/*.svg")}
    assert figures.keys() == {
        "ladder",
        "scores",
        "roc",
        "precision_recall",
        "calibration",
        "groups",
        "search",
    }


def test_the_report_is_logged_and_can_be_made_again(result, out, store):
    with Store.at(store).client() as client:
        assert {"report.html", "figures", "tables"} < {
            one.path for one in client.list_artifacts(result.run_id)
        }
    assert (
        gazeload.report(result.run_id, "again.html", store=store).read_bytes()
        == (out / "report.html").read_bytes()
    )


def test_the_methods_say_what_ran(out, store):
    page = (out / "report.html").read_text(encoding="utf-8")
    assert all(
        words in page
        for words in ("simulated data of 6 participants", "3 outer folds", "1 trial of logistic")
    )
    gazeload.tune(
        feature_table(), "hard", search=gazeload.Search(models="paper"), out="paper", store=store, jobs=1
    )
    page = Path("paper/report.html").read_text(encoding="utf-8")
    assert all(words in page for words in ("left out alone", "with nothing tuned", "10.1145/3524610.3527890"))
    assert "Optuna ran" not in page


def test_scores_are_written_as_json_and_as_a_page(browser_page, result, study, store):
    scores = gazeload.predict("hostile", study, out="scores.json", store=store)
    assert_frame_equal(pd.DataFrame(json.loads(Path("scores.json").read_text())), scores)
    gazeload.predict("hostile", study, out="scores.html", store=store)
    browser_page.goto(Path("scores.html").resolve().as_uri())
    browser_page.select_option("#task", label="a_b & 50%")
    assert COMMENT in browser_page.inner_text("#listing")


@pytest.fixture
def sarif(result, study, store):
    scores = gazeload.predict("hostile", study, out="scores.sarif", store=store)
    return scores, json.loads(Path("scores.sarif").read_text(encoding="utf-8"))


def test_sarif_marks_the_predicted_fragments(sarif, study):
    scores, log = sarif
    fragments = pd.read_csv(study / "fragments.csv").set_index(["task", "fragment"])
    assert len(log["runs"][0]["results"]) == scores["predicted"].sum() > 0
    for one in log["runs"][0]["results"]:
        first, last = fragments.loc[(one["properties"]["task"], one["properties"]["fragment"])]
        place = one["locations"][0]["physicalLocation"]
        assert first <= place["region"]["startLine"] <= place["region"]["endLine"] <= last
        assert place["artifactLocation"]["uri"].endswith(".py")


@pytest.mark.skipif("GAZELOAD_SARIF_SCHEMA" not in os.environ, reason="GAZELOAD_SARIF_SCHEMA names no schema")
def test_sarif_validates(sarif):
    schema, log = json.loads(Path(os.environ["GAZELOAD_SARIF_SCHEMA"]).read_bytes()), sarif[1]
    validator = jsonschema.validators.validator_for(schema)(schema)
    validator.validate(log)
    log["runs"][0]["results"][0]["level"] = "loud"
    assert not validator.is_valid(log)


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        (lambda samples: samples, None),
        (lambda samples: samples.assign(pupil=samples["pupil"] * 300), "its unit may differ"),
        (lambda samples: samples[::3], "the sampling rate of P03 is 20 Hz"),
    ],
)
def test_a_recording_unlike_the_training_data_is_told(result, simulated, caplog, change, warning):
    tables = {
        name: pd.read_csv(simulated / f"{name}.csv").query("participant == 'P03' and task == 'T02'")
        for name in ("fixations", "samples")
    }
    result.model.predict(tables | {"samples": change(tables["samples"])})
    assert warning in caplog.text if warning else "Unlike" not in caplog.text
