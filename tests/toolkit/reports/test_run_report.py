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
from gazeload.io.latex import latex_table
from gazeload.io.table_reading import read_table
from gazeload.io.writing import write_table
from gazeload.tables.feature_titles import feature_title
from gazeload.tracking.store import Store
from gazeload_base.wording import with_interval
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
    assert browser_page.inner_text("#opening").startswith("Simulated data.")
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
    leading = page.locator("#why > div").nth(1).inner_text()
    assert leading.startswith(measures.abs().idxmax())
    assert re.search(r"\d.*, (\w+ than|about as) usual ", leading)
    assert "together they give this score" in page.inner_text("#why")
    assert_is_fit_to_share(page)
    page.click("#table-tasks a >> text=a_b & 50%")
    assert COMMENT in page.inner_text("#listing")
    assert page.get_attribute("#link", "href") == "#task=a_b+%26+50%25"


def shown_view(page):
    menus = [page.locator(f"#{name} :checked").inner_text() for name in ("task", "participant")]
    return menus, page.url.partition("#")[2], page.locator("#listing .score").all_inner_texts()


def test_menus_address_and_scores_agree_after_back_and_after_a_reload(browser_page, out):
    page = visit(browser_page, out / "report.html")
    opening = shown_view(page)
    page.select_option("#task", label="T02")
    page.select_option("#participant", label="P04")
    chosen = shown_view(page)
    assert chosen[:2] == (["T02", "P04"], "task=T02&participant=P04")
    assert chosen[2] != opening[2]
    visit(page, out / "figures/roc.svg").go_back()
    assert shown_view(page) == chosen
    page.reload()
    assert shown_view(page) == chosen
    page.click("#table-tasks a >> text=T03")
    page.go_back()
    page.wait_for_function("document.querySelector('#task :checked').text === 'T02'")
    assert shown_view(page) == chosen


def test_the_first_screen_answers_and_explains_its_terms(browser_page, out):
    page = visit(browser_page, out / "report.html")
    assert "'demanding'. It means: " in page.inner_text("#opening")
    assert "readers whom the model had not seen" in page.inner_text("#opening")
    assert "anything about real readers" in page.inner_text("#claims")
    assert page.locator("#claims").bounding_box()["y"] < 620
    assert "AUC is the chance that" in page.inner_text("body").partition("Which kinds of gaze tell")[0]


def test_a_long_fragment_name_leaves_the_code_lines_equally_high(browser_page, result, simulated):
    shutil.copytree(simulated, "study")
    fragments = pd.read_csv("study/fragments.csv")
    fragments.assign(fragment=fragments["fragment"] + " of many words" * 9).to_csv(
        "study/fragments.csv", index=False
    )
    gazeload.predict(result.model, "study", out="scores.html")
    page = visit(browser_page, "scores.html")
    assert "of many words" in page.inner_text("#listing")
    heights = [row.bounding_box()["height"] for row in page.locator("#listing tbody tr").all()]
    assert max(heights) < 1.3 * pd.Series(heights).median()


def test_code_without_line_numbers_has_no_such_column_and_the_methods_name_no_code(icpc, store, browser_page):
    gazeload.tune(icpc, "revised", out="out", store=store, **QUICK)
    page = visit(browser_page, "out/report.html")
    assert page.locator("#listing th").all_inner_texts()[:2] == ["Score", "Decision"]
    assert "'revised'. It means: " in page.inner_text("#opening")
    groups = re.search(r"in the groups (.*?)\.", Path("out/methods.md").read_text(encoding="utf-8"))[1]
    assert "saccade" in groups
    assert "code" not in groups
    assert_is_fit_to_share(page)


@pytest.mark.parametrize(
    ("ends", "text"), [((-0.0002, 0.024), "[-0.0002, 0.024]"), ((0.00004, 0.024), "[0.00004, 0.024]")]
)
def test_an_interval_shows_on_which_side_of_zero_it_ends(ends, text):
    assert with_interval(0.01, *ends) == f"0.010 {text}"


def test_the_zero_line_lies_above_the_grid(browser_page, out):
    page = visit(browser_page, out / "report.html")
    order = page.evaluate("[...document.querySelectorAll('#figure-groups g[id]')].map(one => one.id)")
    ticks = [at for at, name in enumerate(order) if "xtick" in name]
    assert next(at for at, name in enumerate(order) if "zero" in name) > ticks[0]


def test_every_built_in_feature_has_a_plain_name_of_its_own(simulated):
    for level in ("line", "trial"):
        names = list(gazeload.extract_features(simulated, level).filter(like="__"))
        titles = set(map(feature_title, names))
        assert len(titles) == len(names)
        assert not [title for title in titles if "_" in title]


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


@pytest.mark.skipif(not shutil.which("bibtex"), reason="there is no bibtex on the PATH")
@pytest.mark.parametrize("document", ["methods", "paper"])
def test_the_methods_compile_with_their_references_alone_and_in_a_paper(out, document):
    for name in ("methods.tex", "references.bib"):
        shutil.copy(out / name, name)
    Path("paper.tex").write_text(
        r"\documentclass{article}\begin{document}\input{methods}"
        r"\bibliographystyle{plain}\bibliography{references}\end{document}"
    )
    for program in ("pdflatex", "bibtex", "pdflatex", "pdflatex"):
        done = subprocess.run([program, document], capture_output=True, stdin=subprocess.DEVNULL, check=False)
        assert done.returncode == 0, done.stdout[-800:]
    assert b"undefined" not in done.stdout
    entries = Path("references.bib").read_text(encoding="utf-8").count("\n  title")
    assert Path(f"{document}.bbl").read_text(encoding="utf-8").count(r"\bibitem") == entries > 3


def test_many_exclusions_are_one_sentence_on_every_page(result, simulated, browser_page):
    shutil.copytree(simulated, "study")
    with Path("study/study.toml").open("a") as config:
        for number in range(1, 5):
            config.write(f'\n[[exclude]]\nparticipant = "P0{number}"\ntask = "T01"\nreason = "dozed"\n')
        config.write('\n[[exclude]]\nparticipant = "nobody"\n')
    gazeload.check("study", out="check")
    gazeload.describe("study", out="describe")
    gazeload.predict(result.model, "study", out="scores.html")
    for path in ("check/check.html", "describe/describe.html", "scores.html"):
        said = visit(browser_page, path).text_content("#data")
        assert "The data are simulated." in said
        assert "We excluded 4 trials; the reasons were dozed (4)." in said
        assert "nobody" not in said
        assert "Excluded by" not in browser_page.inner_text("body")


def test_a_continuous_target_has_its_own_report(store, browser_page):
    table = feature_table().drop(columns="hard")
    table["effort"] = table["pupil__size__mean"] + table["line"] / 7
    search = gazeload.Search(models=["ridge"], trials=1)
    gazeload.tune(table, "effort", out="out", store=store, **QUICK | {"search": search})
    page = visit(browser_page, "out/report.html")
    assert page.locator("#verdict p").count() == 3
    assert "Spearman correlation is how well" in page.inner_text("body")
    assert (page.locator("#figure-fit").count(), page.locator("#figure-roc").count()) == (1, 0)
    assert "threshold" not in page.inner_text("#methods + p")
    assert_is_fit_to_share(page)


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
        experiment = client.get_run(result.run_id).info.experiment_id
        (logged,) = client.search_logged_models([experiment], f"source_run_id = '{result.run_id}'")
        assert (logged.name, logged.status) == ("hostile", "READY")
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
    assert outline[1].startswith("mean pupil size ≤")
    assert "mean pupil size" in browser_page.get_attribute("#figure-tree svg", "aria-label")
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
    assert "10.1145/3660795" in page.inner_text("#references")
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
    scores = gazeload.predict(result.model, new, out="scores.html", shap=True)
    page = visit(browser_page, "scores.html")
    pooled = scores.groupby(["task", "fragment"])["score"].mean()
    assert page.locator("#answer td").all_inner_texts()[:3] == [*pooled.idxmax(), f"{pooled.max():.2f}"]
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
