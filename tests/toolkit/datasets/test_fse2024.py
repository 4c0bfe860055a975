import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

import gazeload
from gazeload.cli.reproductions import print_fse2024
from gazeload.datasets.fse2024_paper import PAPER_MODELS, score_columns, significance
from gazeload.datasets.fse2024_study import SOURCE
from gazeload.tracking.store import Store
from gazeload_features.syntax.words import Words
from gazeload_pipelines.execution.parallel import Runner
from journals import kept_trials
from simulated_words import word_study


def test_the_study_has_the_papers_trials(fse):
    study = gazeload.read_study(fse)
    assert (len(study.trials), study.trials["participant"].nunique()) == (234, 27)
    assert (len(study.tasks), study.tasks["family"].nunique()) == (23, 16)
    on_code = study.fixations.dropna(subset="line")
    assert (len(on_code), on_code.groupby(["participant", "task"]).size().max()) == (104_059, 1126)
    assert study.trials[["comprehension", "difficulty"]].sum().tolist() == [136, 93]
    assert set(study.trials.query("difficulty == 1")["rating"]) == {1, 2}
    assert study.trials["rating"].mean() == pytest.approx(2.855, abs=5e-4)
    for task, places in on_code.drop_duplicates(["task", "line", "column"]).groupby("task"):
        lines = (fse / f"code/{task}.py").read_text(encoding="utf-8").splitlines()
        for place in places.itertuples():
            assert lines[int(place.line) - 1][int(place.column) - 1 :].startswith(place.word)


def test_words_are_aligned_with_the_source_where_the_package_has_it(fse_package, fse, caplog):
    package = shutil.copytree(fse_package, Path("package"), copy_function=shutil.copyfile)
    source = package / SOURCE.format("49-510-V2")
    source.parent.mkdir(parents=True)
    source.write_text("\n\n" + (fse / "code/49-510-V2.py").read_text(encoding="utf-8"))
    study = gazeload.get_dataset("fse2024", "study", source=package)
    fixations = pd.read_csv(study / "fixations.csv").query("task == '49-510-V2'")
    assert set(fixations["line"].dropna()) == set(Words.of(source.read_text()).lines) == {3, 4}
    assert "22 snippets" in caplog.text
    assert "no onsets" in caplog.text


def test_a_column_of_table_3_is_filled_and_carries_on_after_an_interruption(encoder, caplog, capsys):
    tables = word_study(participants=4, tasks=4)
    understood = tables["trials"]["understood"]
    tables["trials"] = tables["trials"].assign(comprehension=understood, difficulty=1 - understood)
    study = gazeload.read_study(tables)

    def score_column(progress=None):
        search = gazeload.Search(encoders=encoder, trials=1)
        runner = Runner(1, progress)
        return score_columns(
            [("difficulty", "task", 2)], study, search, gazeload.Validation(), runner, Store.at("store")
        )

    def interrupt(stage, done, total):
        if stage.startswith("Folds") and done == total - 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        score_column(interrupt)
    trials_before = kept_trials("store")
    scores = score_column()
    trials_after = kept_trials("store")

    assert "begun before" in caplog.text
    assert set() < set(trials_before) < set(trials_after)
    assert len({trial[:3] for trial in trials_after}) == len(trials_after), "a search trial ran twice"
    # A third call takes every fold from the journal.
    assert_frame_equal(score_column(), scores)
    assert kept_trials("store") == trials_after
    assert (scores["auc"].count(), scores["published_auc"].count()) == (10, 6)
    print_fse2024(gazeload.Reproduction(run_id="", scores=scores, importance=pd.DataFrame()))
    assert "0.743 +/- 0.058*" in capsys.readouterr().out


def test_the_papers_significance_tests():
    best = pd.Series([0.7, 0.8, 0.75, 0.78])
    poor = best - [0.25, 0.24, 0.25, 0.25]
    fold_aucs = dict.fromkeys(PAPER_MODELS, poor)
    fold_aucs["harada"] = best
    # Our own model is better still, but the best is chosen among the paper's.
    fold_aucs["tabular"] = best + np.array([0.1, 0.11, 0.1, 0.11])
    aucs = {("difficulty", "task", model): [folds] for model, folds in fold_aucs.items()}

    harada, fritz, tabular = (
        significance(("difficulty", "task", model), aucs) for model in ("harada", "fritz", "tabular")
    )
    assert (harada["marks"], fritz["marks"], tabular["marks"]) == ("*", "†", "*")
    assert harada["p_above_chance"] == pytest.approx(stats.ttest_1samp(best, 0.5).pvalue / 2)
    assert fritz["p_against_best"] == pytest.approx(stats.ttest_rel(poor, best).pvalue)
