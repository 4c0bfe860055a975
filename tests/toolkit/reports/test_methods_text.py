"""The methods text and the pages state what was really left out, assumed and chosen."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

import gazeload
from gazeload import Columns, Search, Target
from gazeload.api import tune_storing as storing
from gazeload.reports.run_report import write_report
from support import QUICK, feature_table


@pytest.fixture
def methods(store, monkeypatch):
    monkeypatch.setattr(storing, "write_report", write_report)

    def tuned(data, target, **options):
        result = gazeload.tune(data, target, out="out", store=store, **QUICK | options)
        return result, Path("out/methods.md").read_text(encoding="utf-8").replace("\\", "")

    return tuned


def about_the_data(path):
    return re.search(r'(?s)<div id="data">(.*?)</div>', Path(path).read_text(encoding="utf-8"))[1]


def test_the_methods_count_all_that_a_study_lost_or_kept_despite_doubts(methods, simulated):
    shutil.copytree(simulated, "study", ignore=shutil.ignore_patterns("samples.*"))
    fixations, trials = (pd.read_csv(f"study/{name}.csv") for name in ("fixations", "trials"))
    # One trial is nine tenths off the code, which is an error.
    is_spoilt = (
        (fixations["participant"] == "P01") & (fixations["task"] == "T01") & (fixations.index % 10 > 0)
    )
    fixations.loc[is_spoilt, "line"] = None
    fixations.query("participant != 'P02' or task != 'T02'").to_csv("study/fixations.csv", index=False)
    trials["rating"] = (trials.index % 5 + 1).where(trials["participant"] != "P06", -99)
    trials.to_csv("study/trials.csv", index=False)
    _, text = methods("study", Target("rating", cut=2, missing=[-99]), despite_errors=True)
    lines = pd.read_csv("study/fixations.csv")["line"]
    facts = [
        "for 14 trials, from simulated data of 5 participants",
        "kept 1 trial despite errors",
        f"Of the {len(lines):,} fixations, the features left out {lines.isna().sum():,} (",
        "-99 counted as no answer",
        "3 of 17 trials for lack of a label",
        "1 participant altogether: P06",
        "1 trial with a label but without usable gaze",
    ]
    assert [fact for fact in facts if fact not in text] == []
    assert "despite errors" in about_the_data("out/report.html")


def test_the_methods_name_the_pruned_trials_and_the_chosen_models(methods):
    table = feature_table().rename(columns={"line": "window"})
    options = {"columns": Columns(keys=["window"]), "search": Search(models="logistic", trials=8)}
    result, text = methods(table, "hard", **options)
    states = result.trials.dropna(subset="fold")["state"]
    assert f"{len(states)} trials, {(states == 'pruned').sum()} were pruned" in text
    assert f"chose logistic in {len(result.folds)}." in text
    assert "on all rows chose logistic" in text
    assert f"for {len(table)} rows" in text
    # The table's columns have our names, but nothing says that they were measured in our way.
    assert "Abbad" not in text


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
    said = about_the_data("check/check.html")
    assert "1 trial uncorrected for drift: P02/T01" in said
    assert re.search("The import left out any task named .+T02", said)
    page = Path("check/check.html").read_text(encoding="utf-8").replace("&#34;", '"')
    assert set(re.findall('reason = "(.*?)"', page)) == {""}


def test_nothing_is_said_to_be_left_out_only_where_nothing_was():
    rows = {"participant": "P1", "task": "a", "onset_ms": range(0, 3600, 300), "duration_ms": 200}
    for lines, words in {(1, 2, 3): "Nothing was excluded", (1, 2, None): "left out 4 (33%)"}.items():
        gazeload.check({"fixations": pd.DataFrame(rows | {"line": lines * 4})}, out="check")
        assert words in about_the_data("check/check.html")
