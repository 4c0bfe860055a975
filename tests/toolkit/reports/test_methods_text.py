"""The methods text and the pages state what was really left out, assumed and chosen."""

import re
from pathlib import Path

import pandas as pd
import pytest

import gazeload
from gazeload import Columns, Search
from gazeload.analysis.treatment import finding_facts, study_facts
from gazeload.reports.methods_text import Methods
from gazeload.reports.report_data import read_report_data
from gazeload.reports.run_methods import methods_of
from gazeload.reports.treatment_text import data_sentences
from gazeload.tracking.store import Store
from gazeload_base.findings import listening
from support import QUICK, feature_table, fixations


def about_the_data(path):
    return re.search(r'(?s)<div id="data">(.*?)</div>', Path(path).read_text(encoding="utf-8"))[1]


def test_the_methods_name_the_pruned_trials_and_the_chosen_models(store):
    table = feature_table(5).rename(columns={"line": "window"})
    options = QUICK | {"columns": Columns(keys=["window"]), "search": Search(models="logistic", trials=8)}
    result = gazeload.tune(table, "hard", store=store, **options)
    with Store.at(store).client() as client:
        run_folder = Path(client.download_artifacts(result.run_id, ""))
    text = methods_of(read_report_data(run_folder)).text

    states = result.trials.dropna(subset="fold")["state"]
    assert re.search(f"{len(states)} trials, {(states == 'pruned').sum()} (was|were) pruned", text)
    assert f"chose logistic in {len(result.folds)}." in text
    assert "on all rows chose logistic" in text
    assert f"for {len(table)} rows" in text
    # The table's columns have our names, but nothing says that they were measured in our way.
    assert "Abbad" not in text


def test_public_data_are_cited_with_their_authors(fse):
    methods = Methods.of(data_sentences(study_facts(gazeload.read_study(fse)), left_out=[]))
    assert "(Alakmeh et al. 2024)" in methods.text
    assert methods.references[0].doi == "10.1145/3660795"


def test_trials_without_pupil_features_are_counted_whatever_the_cause(simulated):
    """`finding_facts` knows these findings by their words, so this fails if one is reworded."""
    tables = {
        name: pd.read_csv(simulated / f"{name}.csv").query("task == 'T01'")
        for name in ("fixations", "samples")
    }
    samples = tables["samples"]
    elapsed_ms = samples["time_ms"] - samples.groupby("participant")["time_ms"].transform("min")
    samples.loc[(samples["participant"] == "P01") & (elapsed_ms < 4000), "pupil"] = None
    samples.loc[(samples["participant"] == "P02") & (elapsed_ms > 2000), "pupil"] = None
    with listening() as findings:
        gazeload.extract_features(tables, "trial", settings={"pupil": {"baseline_ms": 500}})
    assert {"lost_baseline", "data_loss"} <= {finding.code for finding in findings}
    assert finding_facts(findings) == {"despite_errors": 0, "without_pupil": 2}


def test_a_comparison_says_that_it_kept_a_trial_with_an_error(simulated):
    gaze = pd.read_csv(simulated / "fixations.csv")
    gaze.loc[(gaze["participant"] == "P01") & (gaze["task"] == "T01"), "duration_ms"] = 20
    people = pd.DataFrame({"participant": gaze["participant"].unique(), "group": ["a", "b"] * 3})
    study = {"fixations": gaze, "participants": people}
    gazeload.describe(study, by="group", measures="reading_seconds", despite_errors=True, out="out")
    assert "kept 1 trial despite errors" in Path("out/methods.md").read_text(encoding="utf-8")


def test_a_page_states_assumptions_and_uncorrected_trials_and_offers_no_reason_of_its_own(lab):
    gazeload.import_study(
        lab / "exports",
        "study",
        reading=gazeload.Reading(columns={"task": "snippet"}),
        trials=gazeload.Trials(skip="T02"),
        stimuli=gazeload.Stimuli(
            code=lab / "code", editor=gazeload.Editor(100, 100, 11, 30), correct_offset=True
        ),
    )
    with Path("study/study.toml").open("a") as config:
        config.write('\n[[uncorrected]]\nparticipant = "P02"\n')
    gazeload.check("study", out="check")
    statement = about_the_data("check/check.html")
    assert "1 trial uncorrected for drift: P02/T01" in statement
    assert re.search("The import left out any task named .+T02", statement)
    page = Path("check/check.html").read_text(encoding="utf-8").replace("&#34;", '"')
    assert set(re.findall('reason = "(.*?)"', page)) == {""}


@pytest.mark.parametrize(
    ("lines", "words"), [([1, 2, 3], "Nothing was excluded"), ([1, 2, None], "left out 4 (33%)")]
)
def test_nothing_is_said_to_be_left_out_only_where_nothing_was(lines, words):
    gazeload.check({"fixations": fixations(lines * 4)}, out="check")
    assert words in about_the_data("check/check.html")
