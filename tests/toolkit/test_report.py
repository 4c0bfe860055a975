"""The report and the other forms of scores, on a simulated study with hostile names."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import gazeload
from browsing import assert_is_fit_to_share, offered_files, visit
from gazeload.files.table_reading import read_table
from gazeload.files.writing import write_table
from gazeload.pages.latex import latex_table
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
    assert browser_page.inner_text("#verdict").startswith("Simulated data.")
    assert browser_page.locator("#verdict p").all_inner_texts() == [
        f"{one['question']} {one['answer'].capitalize()}.\n{one['sentence']}"
        for one in result.metrics["answers"].values()
    ]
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


def test_a_link_leads_to_a_reader_whose_decision_and_reasons_are_shown(browser_page, result, out):
    page = visit(browser_page, out / "report.html", "#task=T02&participant=%3D1%2B1")
    assert page.evaluate("document.querySelector('#choice').getBoundingClientRect().top") == pytest.approx(
        0, abs=2
    )
    assert page.locator("#listing th").all_inner_texts()[:4] == ["Line", "Score", "Decision", "Label"]
    row = result.predictions.query("task == 'T02' and participant == '=1+1' and fragment == 'opening'").iloc[
        0
    ]
    assert page.inner_text("#threshold").startswith(
        f"Threshold: {result.folds['threshold'][row['fold']]:.2f}."
    )
    first = page.locator("#listing .explained").first
    assert first.locator("td").all_inner_texts()[2:4] == [
        ("no", "yes")[row[one]] for one in ("predicted", "label")
    ]
    first.locator("button").click()
    base, *parts, total = map(float, page.locator("#why .number").all_inner_texts())
    assert [total, base + sum(parts)] == pytest.approx([row["score"]] * 2, abs=0.005)
    own = pd.Series(result.shap.values[row.name], result.shap.feature_names)
    measures = own.groupby(result.feature_importance.set_index("feature")["measure"]).sum()
    assert page.locator("#why > div").nth(1).inner_text().startswith(measures.abs().idxmax())
    assert_is_fit_to_share(page)
    page.click("#table-tasks a >> text=a_b & 50%")
    assert COMMENT in page.inner_text("#listing")
    assert page.get_attribute("#link", "href") == "#task=a_b+%26+50%25"


def test_all_that_lies_beside_the_page_can_be_saved_from_it(browser_page, out):
    page = visit(browser_page, shutil.copy(out / "report.html", "alone.html"))
    assert offered_files(page) == {path.name: path.read_bytes() for path in out.glob("*s/*.*")}
    with page.expect_download() as download:
        page.click("#figure-beeswarm a >> text=PDF")
    assert download.value.path().read_bytes() == (out / "figures/beeswarm.pdf").read_bytes()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="there is no pdflatex on the PATH")
def test_the_latex_compiles(out):
    odd = pd.DataFrame(
        {
            "[x] R²": [
                "*",
                "Größe Łódź",
                "中文 ą Ð \N{GREEK SMALL LETTER ALPHA} ≥ İ Ÿ",
                "\\input{a}\t~^\n",
                "".join(map(chr, range(32, 400))),
            ]
        }
    )
    tables = [
        latex_table(odd, [False]),
        *(path.read_text(encoding="utf-8") for path in out.glob("tables/*.tex")),
    ]
    opening = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\includegraphics{figure}"
    Path("paper.tex").write_text("\n\n".join([opening, *tables, r"\end{document}"]), encoding="utf-8")
    shutil.copy(out / "figures/beeswarm.pdf", "figure.pdf")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper"], capture_output=True, stdin=subprocess.DEVNULL, check=False
    )
    assert done.returncode == 0, done.stdout[-800:]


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
        "beeswarm",
        "dependence",
        "search",
    }


def test_the_report_is_logged_and_can_be_made_again(result, out, store):
    with Store.at(store).client() as client:
        assert {"report.html", "figures", "tables"} < {
            one.path for one in client.list_artifacts(result.run_id)
        }
    assert (
        gazeload.report(result.run_id[:8], "again.html", store=store).read_bytes()
        == (out / "report.html").read_bytes()
    )


def test_the_methods_say_what_ran_and_the_papers_tree_is_shown(out, store, browser_page):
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
    outline = visit(browser_page, "paper/report.html").locator("#tree-outline li").all_text_contents()
    assert outline[0].endswith("50% positive")
    assert outline[1].startswith("pupil__size__mean ≤")
    assert "pupil__size__mean" in browser_page.get_attribute("#figure-tree svg", "aria-label")
    assert_is_fit_to_share(browser_page)


def test_a_trial_has_its_reasons_and_public_data_its_authors(fse, store, browser_page):
    search = gazeload.Search(models=["ridge"], trials=1)
    gazeload.tune(fse, "rating", out="out", store=store, **QUICK | {"search": search})
    page = visit(browser_page, "out/report.html", "#participant=P201")
    assert re.fullmatch(
        r"Score of the whole trial: [\d.]+ Decision: \d\. Label: \d\.", page.inner_text("#whole")
    )
    assert "Why this trial gets its score" in page.inner_text("#why")
    assert "The data set was 'Alakmeh, Reich" in page.inner_text("#methods + p")
    assert page.inner_text("li:has-text('10.1145/3660795')").endswith("(for the data)")
    assert_is_fit_to_share(page)


def test_scores_are_written_as_json_and_as_a_page(browser_page, result, study, store):
    scores = gazeload.predict("hostile", study, out="scores.json", store=store)
    assert_frame_equal(pd.DataFrame(json.loads(Path("scores.json").read_text())), scores)
    gazeload.predict("hostile", study, out="scores.html", store=store)
    browser_page.goto(Path("scores.html").resolve().as_uri())
    browser_page.select_option("#task", label="a_b & 50%")
    assert COMMENT in browser_page.inner_text("#listing")
    assert f"{len(scores)} of these {len(scores)} scores are not held out" in browser_page.inner_text(
        "#held-out"
    )


def test_another_studys_readers_of_the_same_names_are_new(browser_page, result):
    new = gazeload.simulate("new", participants=3, tasks=2, seed=5)
    gazeload.predict(result.model, new, out="scores.html", shap=True)
    page = visit(browser_page, "scores.html")
    assert "none of these trials" in page.inner_text("#held-out")
    assert "Label" not in page.locator("#listing th").all_inner_texts()
    page.locator("#listing button").first.click()
    assert "as a mean of 3 readers" in page.inner_text("#why")
    assert_is_fit_to_share(page)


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
