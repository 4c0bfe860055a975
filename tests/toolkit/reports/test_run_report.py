"""The report and the other forms of scores, mostly on a simulated study with awkward names."""

import json
import os
import re
import shutil
from pathlib import Path

import jsonschema
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import gazeload
from browsing import (
    assert_answers_at_a_glance,
    assert_is_fit_to_share,
    assert_saves_its_tables_as_shown,
    offered_files,
    open_all,
    saved_view,
    text_of_svg,
    visit,
)
from gazeload import Search, Target
from gazeload.io.latex import latex_table
from gazeload.io.table_reading import read_table
from gazeload.io.writing import write_table
from gazeload.study.config import EXCLUSION_NOTE
from gazeload.tables.feature_titles import feature_title
from gazeload.tracking.store import Store
from gazeload_base.wording import with_interval
from support import QUICK, feature_table
from typesetting import overfull_lines, run_tex

NAMES = {"P01": "</script>", "P02": "=1+1", "T01": "a_b & 50%"}
COMMENT = "# </script><img src=x> $x^2$ {0}"
WITH_REPORT = QUICK | {"report": True}


@pytest.fixture(scope="module")
def study(simulated, tmp_path_factory):
    """The simulated study, with markup and a formula in its names and its code."""
    folder = shutil.copytree(simulated, tmp_path_factory.mktemp("awkward") / "study")
    for path in folder.glob("*.csv"):
        write_table(pd.read_csv(path, dtype=str).replace(NAMES), path)
    source = folder / "code/T01.py"
    source.write_text(source.read_text().replace("\n", f"  {COMMENT}\n", 1))
    return folder


@pytest.fixture(scope="module")
def result(study, store):
    return gazeload.tune(
        study, "demanding", register="awkward", out=study.parent / "out", store=store, **WITH_REPORT
    )


@pytest.fixture
def out(result, study):
    return study.parent / "out"


@pytest.fixture
def report(browser_page, out):
    return open_all(visit(browser_page, out / "report.html"))


def test_the_first_screen_answers_with_every_baseline_and_the_rest_is_a_click_away(browser_page, result, out):
    page = visit(browser_page, out / "report.html")
    assert_answers_at_a_glance(page)
    answers = result.metrics["answers"].values()
    assert (
        page.inner_text("#answer") == f"Simulated data. {result.metrics['answers']['predicts']['sentence']}"
    )
    assert re.search("'demanding'. It means: .* readers whom", page.inner_text("#opening"))
    for shown, answer in zip(page.locator("#verdict p").all_inner_texts(), answers, strict=True):
        assert shown.startswith(f"{answer['question']} {answer['answer'].capitalize()}.")
    first_picture = page.locator("#figure-scores")
    assert first_picture.bounding_box()["y"] + first_picture.bounding_box()["height"] < 800
    assert {"demanding (simulated)", "code alone", "context"} <= set(
        first_picture.locator("text").all_text_contents()
    )

    page.click("#claims > summary")
    assert all(answer["sentence"] in page.inner_text("#claims") for answer in answers)
    assert "real readers" in page.inner_text("#claims")
    assert "AUC" in page.locator("#terms dfn").all_text_contents()


def test_a_sorted_table_is_saved_in_its_order(report):
    heading = report.locator("#table-participants th button", has_text="Positive")
    heading.click()
    heading.click()
    shares = report.locator("#table-participants td[data-name=positive]").all_inner_texts()
    assert (
        shares
        == sorted(shares, key=lambda share: -int(share[:-1]))
        != sorted(shares, key=lambda share: int(share[:-1]))
    )
    assert_saves_its_tables_as_shown(report)
    latex = offered_files(report)["demanding (simulated) participants.tex"].decode()
    assert [f"{share}%" for share in re.findall(r"(?m)^.*? & \d+ & (\d+)\\%", latex)] == shares


def test_no_file_gives_away_a_direction_that_the_page_withholds(out):
    measures = pd.read_csv(out / "tables/telling_measures.csv")
    not_shown = measures[measures["p"] > 0.05]
    assert len(not_shown) > 0
    assert not_shown[["direction", "statistic", "correlation", "feature"]].isna().all(axis=None)


def test_the_menus_switch_participant_and_task(report, result):
    for task, participant in (("T02", "P03"), ("a_b & 50%", "</script>"), ("a_b & 50%", "=1+1")):
        report.select_option("#task", label=task)
        report.select_option("#participant", label=participant)
        rows = result.predictions.query("task == @task and participant == @participant")
        scores = set(report.locator("#listing .score").all_inner_texts())
        assert sorted(map(float, scores)) == pytest.approx(sorted(set(rows["score"].round(2))), abs=0.011)
        labels = report.locator("#listing .truth").all_inner_texts()
        assert ("yes" in labels) == rows["label"].any()
    assert COMMENT in report.inner_text("#listing")
    assert report.locator("img").count() == 0
    report.select_option("#participant", "all")
    assert any(text.endswith("of 6") for text in report.locator("#listing .truth").all_inner_texts())


def test_a_link_leads_to_a_reader_whose_decision_and_reasons_are_shown(browser_page, result, out):
    page = visit(browser_page, out / "report.html", "#task=T02&participant=%3D1%2B1")
    assert page.locator("#choice").bounding_box()["y"] == pytest.approx(0, abs=2)
    assert page.locator("#listing th").all_inner_texts()[:4] == ["Line", "Score", "Decision", "Label"]
    rows = result.predictions.query("task == 'T02' and participant == '=1+1' and fragment == 'opening'")
    row = rows.iloc[0]
    threshold = result.folds["threshold"][row["fold"]]
    assert f"{threshold:.2f}" in page.inner_text("#threshold")
    first_line = page.locator("#listing .explained").first
    words = ("no", "yes")
    assert first_line.locator("td").all_inner_texts()[2:4] == [words[row["predicted"]], words[row["label"]]]

    first_line.locator("button").click()
    base, *parts, total = map(float, page.locator("#why .number:visible").all_inner_texts())
    assert total == pytest.approx(row["score"], abs=0.005)
    assert base + sum(parts) == pytest.approx(row["score"], abs=0.005)
    by_feature = pd.Series(result.shap.values[row.name], result.shap.feature_names)
    titles = result.feature_importance.set_index("feature")
    leading_group = by_feature.groupby(titles["group"]).sum().abs().idxmax()
    group = page.locator("#why details").first
    assert group.inner_text().startswith(leading_group)
    group.locator("summary").click()
    by_measure = by_feature[titles["group"] == leading_group].groupby(titles["measure"]).sum()
    leading_part = group.locator("div.part").first.inner_text()
    assert leading_part.startswith(by_measure.abs().idxmax())
    assert re.search(r"\d.*, (\w+ than|about as) usual ", leading_part)
    for group in page.locator("#why details").all():
        total, first, *others = map(float, group.locator(".number").all_text_contents())
        assert first + sum(others) == pytest.approx(total, abs=0.005)
        assert all(abs(other) <= abs(first) for other in others), "the rest is never the longest bar"

    name, svg = saved_view(page, "#scored")
    assert name == "demanding (simulated), task T02, participant =1+1.svg"
    assert all(text in text_of_svg(svg) for text in (name[:-4], "Why opening", by_measure.abs().idxmax()))
    assert_is_fit_to_share(page)

    page.click("#table-tasks a >> text=a_b & 50%")
    assert COMMENT in page.inner_text("#listing")
    assert page.get_attribute("#link", "href") == "#task=a_b+%26+50%25"


def shown_view(page):
    return {
        "menus": [page.locator(f"#{name} :checked").inner_text() for name in ("task", "participant")],
        "address": page.url.partition("#")[2],
        "scores": page.locator("#listing .score").all_inner_texts(),
    }


def test_menus_address_and_scores_agree_after_back_and_after_a_reload(report, out):
    opening = shown_view(report)
    report.select_option("#task", label="T02")
    report.select_option("#participant", label="P04")
    chosen = shown_view(report)
    assert chosen["menus"] == ["T02", "P04"]
    assert chosen["address"] == "task=T02&participant=P04"
    assert chosen["scores"] != opening["scores"]
    visit(report, out / "figures/roc.svg").go_back()
    assert shown_view(report) == chosen
    report.reload()
    assert shown_view(report) == chosen
    open_all(report).click("#table-tasks a >> text=T03")
    report.go_back()
    report.wait_for_function("document.querySelector('#task :checked').text === 'T02'")
    assert shown_view(report) == chosen


def test_all_that_lies_beside_the_page_can_be_saved_from_it(browser_page, out):
    figures = "ladder scores roc precision_recall calibration groups beeswarm dependence search"
    assert {path.stem for path in out.glob("figures/*")} == set(figures.split())
    page = visit(browser_page, shutil.copy(out / "report.html", "alone.html"))
    exhibits = [*out.glob("figures/*"), *out.glob("tables/*")]
    offered = {
        name.removeprefix("demanding (simulated) "): content for name, content in offered_files(page).items()
    }
    assert set(offered) == {path.name for path in exhibits}
    assert all(offered[path.name] == path.read_bytes() for path in exhibits if path.suffix != ".csv")
    with page.expect_download() as download:
        open_all(page).click("#figure-beeswarm a >> text=PDF")
    assert download.value.path().read_bytes() == (out / "figures/beeswarm.pdf").read_bytes()


def test_the_zero_line_lies_above_the_grid(out):
    svg = (out / "figures/groups.svg").read_text(encoding="utf-8")
    assert svg.index('id="zero"') > svg.rindex('id="xtick')


def test_names_stay_text_in_latex_and_spreadsheets(result, out):
    assert r"a\_b \& 50\% &" in (out / "tables/tasks.tex").read_text()
    assert r"\textless{}/script\textgreater{} &" in (out / "tables/participants.tex").read_text()
    for name in ("tables/participants.csv", "predictions.csv"):
        assert "\n'=1+1," in (out / name).read_text()
        participants = read_table(out / name, ["participant"]).text("participant")
        assert set(participants) == set(result.predictions["participant"])


@pytest.mark.skipif(not shutil.which("bibtex"), reason="there is no bibtex on the PATH")
@pytest.mark.parametrize(("packages", "float_name"), [("booktabs", "table*"), ("booktabs,graphicx", "table")])
def test_tables_methods_and_references_fit_a_paper_of_two_columns(out, packages, float_name):
    """Without graphicx a table must fit the page, and with it even one column."""
    odd_texts = [
        "*",
        "Größe Łódź",
        "中文 ą Ð \N{GREEK SMALL LETTER ALPHA} ≥ İ Ÿ",
        "\\input{a}\t~^\n",
        "".join(map(chr, range(32, 400))),
    ]
    parts = [latex_table(pd.DataFrame({"[x] R²": odd_texts}), [False])]
    if "graphicx" in packages:
        shutil.copy(out / "figures/beeswarm.pdf", "figure.pdf")
        parts.append(r"\includegraphics[width=\linewidth]{figure}")
    assert overfull_lines(out, packages, float_name, parts) == []


@pytest.mark.skipif(not shutil.which("bibtex"), reason="there is no bibtex on the PATH")
def test_the_methods_compile_alone_with_their_references(out):
    for name in ("methods.tex", "references.bib"):
        shutil.copy(out / name, name)
    for program in ("pdflatex", "bibtex", "pdflatex"):
        run_tex(program, "methods")
    assert b"undefined" not in run_tex("pdflatex", "methods")
    entries = Path("references.bib").read_text(encoding="utf-8").count("\n  title")
    assert Path("methods.bbl").read_text(encoding="utf-8").count(r"\bibitem") == entries > 3


def test_the_methods_say_what_ran(out):
    methods = (out / "methods.md").read_text(encoding="utf-8")
    for fact in ("simulated data of 6 participants", "2 outer folds", "1 trial of logistic"):
        assert fact in methods


def test_the_report_is_logged_and_can_be_made_again(result, out, store):
    with Store.at(store).client() as client:
        artifacts = {artifact.path for artifact in client.list_artifacts(result.run_id)}
        experiment = client.get_run(result.run_id).info.experiment_id
        (model,) = client.search_logged_models([experiment], f"source_run_id = '{result.run_id}'")
    assert {"report.html", "figures", "tables"} < artifacts
    assert (model.name, model.status) == ("awkward", "READY")
    again = gazeload.report(result.run_id[:8], "again.html", store=store)
    assert again.read_bytes() == (out / "report.html").read_bytes()


def test_a_rating_of_trials_has_its_own_report_which_counts_all_that_was_lost(simulated, store, browser_page):
    shutil.copytree(simulated, "study", ignore=shutil.ignore_patterns("samples.*"))
    gaze = pd.read_csv("study/fixations.csv").query("participant != 'P02' or task != 'T02'")
    # One trial is nine tenths off the code, which is an error.
    is_spoilt = (gaze["participant"] == "P01") & (gaze["task"] == "T01") & (gaze.index % 10 > 0)
    gaze.loc[is_spoilt, "line"] = None
    gaze.to_csv("study/fixations.csv", index=False)
    trials = pd.read_csv("study/trials.csv")
    trials["rating"] = (trials.index % 5 + 1).where(trials["participant"] != "P06", -99)
    trials.to_csv("study/trials.csv", index=False)
    options = WITH_REPORT | {"search": Search(models="ridge", trials=1)}
    result = gazeload.tune(
        "study", Target("rating", missing=[-99]), despite_errors=True, out="out", store=store, **options
    )

    page = visit(browser_page, "out/report.html", "#participant=P03")
    methods = page.text_content("#methods p")
    for fact in (
        "14 trials, from simulated data of 5 participants",
        "kept 1 trial despite errors",
        f"{len(gaze):,} fixations, the features left out {gaze['line'].isna().sum():,} (",
        "-99 counted as no answer",
        "3 of 17 trials for lack of a label",
        "altogether: P06",
        "1 trial with a label but without usable gaze",
    ):
        assert fact in methods
    assert "threshold" not in methods
    assert "despite errors" in page.text_content("#data")
    assert page.locator("#verdict p").count() == 3
    assert "Spearman correlation" in page.locator("dfn").all_text_contents()
    assert (page.locator("#figure-fit").count(), page.locator("#figure-roc").count()) == (1, 0)
    assert re.search(r"[\d.]+ Decision: \d\. Label: \d\.$", page.inner_text("#whole"))
    assert "this trial" in page.inner_text("#why")

    # P02 did not do T02, and is followed all the same.
    page.select_option("#participant", label="P02")
    assert page.locator("#follow tbody a").all_inner_texts() == ["T01", "T03"]
    scores = pd.read_csv("out/predictions.csv").query("participant == 'P02'")["score"]
    followed = page.locator("#follow tbody td:nth-child(2)").all_inner_texts()
    assert list(map(float, followed)) == pytest.approx(list(scores), abs=0.006)
    page.select_option("#task", label="T02")
    assert page.inner_text("#absent").startswith("P02 has no trial of T02")
    assert page.inner_text("#scored figcaption").endswith("pooled")
    page.select_option("#task", label="T03")
    assert page.inner_text("#scored figcaption").endswith("task T03, participant P02")
    assert page.locator("#absent").is_hidden()

    scores = gazeload.predict(result.model, "study", out="scores.html", despite_errors=True)
    visit(page, "scores.html")
    highest = scores.nlargest(5, "score").itertuples()
    for link, trial in zip(page.locator("#table-highest td a").all(), highest, strict=True):
        link.click()
        assert page.inner_text("#scored figcaption").endswith(
            f"{trial.task}, participant {trial.participant}"
        )
        assert float(page.locator("#why .number").last.inner_text()) == pytest.approx(trial.score, abs=0.002)
    visit(page, "out/report.html")
    assert_is_fit_to_share(page)


def test_the_report_names_the_other_study_and_shows_each_family(store, browser_page):
    feature_table(6).to_csv("first.csv", index=False)
    feature_table(5, seed=1).to_csv("second.csv", index=False)
    options = WITH_REPORT | {"search": Search(models=["logistic", "lasso"], trials=2), "validation": None}
    gazeload.tune("first.csv", "hard", test="second.csv", out="out", store=store, **options)
    page = open_all(visit(browser_page, "out/report.html"))
    families = pd.read_csv("out/families.csv")
    drawn = page.locator("#figure-families text").all_text_contents()
    assert {*families["family"], *families["auc"].map("{:.2f}".format)} <= set(drawn)
    assert "tested on second" in page.text_content("#figure-scores svg")
    assert "in folds" not in page.inner_text("#tuning")


@pytest.fixture(scope="module")
def paper(icpc, store, tmp_path_factory):
    """The published ensemble on ICPC's fragments, which have no line numbers, and its folder of results."""
    folder = tmp_path_factory.mktemp("paper")
    options = WITH_REPORT | {"search": Search(models="paper")}
    return gazeload.tune(icpc, "revised", out=folder, store=store, **options), folder


def test_on_icpc_the_papers_model_leans_on_time_which_the_paper_calls_saccades(paper):
    result, _ = paper
    shares = result.importance.set_index("group")["share"]
    assert shares["time"] > 0.9 > 0.05 > shares["saccade"]
    assert result.metrics["paper_groups"]["saccade"] > 0.5
    assert set(result.metrics["paper_groups"]) == {"fixation", "saccade", "pupil", "scanpath", "cluster"}


def test_the_papers_report_shows_a_tree_and_no_search_lines_or_code(paper, browser_page):
    _, folder = paper
    page = open_all(visit(browser_page, folder / "report.html"))
    assert "'revised'. It means: " in page.inner_text("#opening")
    assert page.locator("#listing th").all_inner_texts()[:2] == ["Score", "Decision"]

    methods = page.inner_text("#methods p")
    assert "nothing tuned" in methods
    assert "Optuna" not in methods
    assert "10.1145/3524610.3527890" in page.inner_text("#references")
    groups = re.search(r"in the groups (.*?)\.", methods)[1]
    assert "saccade" in groups
    assert "code" not in groups

    root, first_split, *_ = page.locator("#tree-outline li").all_text_contents()
    assert root.endswith("50% positive")
    condition = re.match(r"[^_]+ ≤ [^:]+", first_split)[0]
    assert condition in page.get_attribute("#figure-tree svg", "aria-label")
    assert_is_fit_to_share(page)


def test_many_exclusions_are_one_sentence_on_every_page(result, simulated):
    shutil.copytree(simulated, "study")
    with Path("study/study.toml").open("a") as config:
        for number in range(1, 5):
            config.write(f'\n[[exclude]]\nparticipant = "P0{number}"\ntask = "T01"\nreason = "dozed"\n')
        config.write('\n[[exclude]]\nparticipant = "nobody"\n')
    study = gazeload.read_study("study")
    gazeload.check(study, out="check")
    gazeload.describe(study, out="describe")
    gazeload.predict(result.model, "study", out="scores.html")
    for path in ("check/check.html", "describe/describe.html", "scores.html"):
        page = Path(path).read_text(encoding="utf-8")
        statement = re.search(r'(?s)<div id="data">(.*?)</div>', page)[1]
        assert "simulated" in statement
        assert re.search(r"excluded 4 trials.* dozed \(4\)", statement)
        assert "nobody" not in statement
        assert EXCLUSION_NOTE not in page


def test_scores_are_written_as_json_and_as_a_page(browser_page, result, study):
    scores = gazeload.predict(result.model, study, out="scores.json")
    assert_frame_equal(pd.DataFrame(json.loads(Path("scores.json").read_text())), scores)
    gazeload.predict(result.model, study, out="scores.html")
    page = open_all(visit(browser_page, "scores.html"))
    page.select_option("#task", label="a_b & 50%")
    assert COMMENT in page.inner_text("#listing")
    assert f"{len(scores)} of these {len(scores)} scores are not held out" in page.inner_text("#held-out")


def test_another_studys_readers_of_the_same_names_are_new(browser_page, result):
    gazeload.simulate("new", participants=3, tasks=2, seed=5)
    fragments = pd.read_csv("new/fragments.csv")
    fragments["fragment"] += " of many words" * 9
    fragments.to_csv("new/fragments.csv", index=False)
    scores = gazeload.predict(result.model, "new", out="scores.html", contributions=True)
    assert not list(scores.filter(like="shap__"))
    page = visit(browser_page, "scores.html")
    assert_answers_at_a_glance(page)
    pooled = scores.drop(columns="participant").groupby(["task", "fragment"]).mean()
    highest = pooled.nlargest(5, "score")
    assert page.locator("#table-highest td").all_inner_texts()[:3] == [
        *highest.index[0],
        f"{highest['score'].max():.2f}",
    ]
    links = page.locator("#table-highest td a").all()
    for link, ((task, fragment), row) in zip(links, highest.iterrows(), strict=True):
        link.click()
        assert page.inner_text("#task :checked") == task
        assert page.inner_text("#why b").startswith(f"Why {fragment} gets")
        group, part = page.locator("#why .group").first.locator(":scope > span").all_inner_texts()[:2]
        assert float(part) == pytest.approx(row[f"contribution__{group}"], abs=0.001)
    page.locator("#listing .chosen").first.click()
    assert "none of these trials" in page.inner_text("#held-out")
    assert "Label" not in page.locator("#listing th").all_inner_texts()

    # A fragment's long name must not make its first line higher than the others.
    assert "of many words" in page.inner_text("#listing")
    heights = page.locator("#listing tbody tr").evaluate_all("rows => rows.map(row => row.offsetHeight)")
    assert max(heights) < 1.3 * pd.Series(heights).median()

    page.locator("#listing button").first.click()
    assert "mean of 3 readers" in page.inner_text("#why")
    assert_is_fit_to_share(page)


@pytest.fixture(scope="module")
def sarif(result, study):
    """The scores of the study, and the text of their SARIF file."""
    path = study.parent / "scores.sarif"
    scores = gazeload.predict(result.model, study, out=path)
    return scores, path.read_text(encoding="utf-8")


def test_sarif_marks_the_predicted_fragments(sarif, study):
    scores, text = sarif
    notes = json.loads(text)["runs"][0]["results"]
    fragments = pd.read_csv(study / "fragments.csv").set_index(["task", "fragment"])
    assert len(notes) == scores["predicted"].sum() > 0
    for note in notes:
        first, last = fragments.loc[(note["properties"]["task"], note["properties"]["fragment"])]
        place = note["locations"][0]["physicalLocation"]
        assert first <= place["region"]["startLine"] <= place["region"]["endLine"] <= last
        assert place["artifactLocation"]["uri"].endswith(".py")


@pytest.mark.skipif("GAZELOAD_SARIF_SCHEMA" not in os.environ, reason="GAZELOAD_SARIF_SCHEMA names no schema")
def test_sarif_validates(sarif):
    _, text = sarif
    log = json.loads(text)
    schema = json.loads(Path(os.environ["GAZELOAD_SARIF_SCHEMA"]).read_bytes())
    validator = jsonschema.validators.validator_for(schema)(schema)
    validator.validate(log)
    log["runs"][0]["results"][0]["level"] = "loud"
    assert not validator.is_valid(log)


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        (lambda samples: samples, None),
        (lambda samples: samples.assign(pupil=samples["pupil"] * 300), "its unit may differ"),
        (lambda samples: samples[::3], "P03 is 20 Hz"),
    ],
    ids=["alike", "unit", "rate"],
)
def test_a_recording_unlike_the_training_data_is_told(result, simulated, caplog, change, warning):
    trial = "participant == 'P03' and task == 'T02'"
    gaze = pd.read_csv(simulated / "fixations.csv").query(trial)
    samples = pd.read_csv(simulated / "samples.csv").query(trial)
    result.model.predict({"fixations": gaze, "samples": change(samples)})
    if warning:
        assert warning in caplog.text
    else:
        assert "Unlike" not in caplog.text


@pytest.mark.parametrize(
    ("ends", "text"), [((-0.0002, 0.024), "[-0.0002, 0.024]"), ((0.00004, 0.024), "[0.00004, 0.024]")]
)
def test_an_interval_shows_on_which_side_of_zero_it_ends(ends, text):
    assert with_interval(0.01, *ends) == f"0.010 {text}"


def test_a_value_does_not_seem_to_lie_outside_its_interval():
    assert with_interval(0.00021, 0.00007, 0.00046) == "0.00021 [0.00007, 0.0005]"


def test_every_built_in_feature_has_a_plain_name_of_its_own(simulated):
    for level in ("line", "trial"):
        names = list(gazeload.extract_features(simulated, level).filter(like="__"))
        titles = set(map(feature_title, names))
        assert len(titles) == len(names)
        assert not [title for title in titles if "_" in title]
