import shutil
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

import gazeload
from gazeload.cli.reproductions import print_fse2024
from gazeload.datasets import fse2024_paper as fse2024
from gazeload.datasets.fse2024_paper import PUBLISHED, significance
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
    assert "lacks the source of 22 snippets" in caplog.text
    assert "no onsets" in caplog.text


def test_the_reproduction_fills_table_3_and_carries_on_after_an_interruption(
    encoder, monkeypatch, caplog, capsys
):
    """One column of the table, on simulated trials and two folds, as the whole takes too long for a test."""
    tables = word_study(participants=4, tasks=4)
    tables["trials"] = tables["trials"].eval("comprehension = understood\ndifficulty = 1 - understood")
    monkeypatch.setattr(fse2024, "FOLDS", {"task": 2})
    monkeypatch.setattr(fse2024, "PUBLISHED", {("difficulty", "task"): PUBLISHED["difficulty", "task"]})
    arguments = (
        gazeload.read_study(tables),
        gazeload.Search(encoders=encoder, trials=1),
        gazeload.Validation(),
    )

    def interrupt(stage, done, total):
        if stage.startswith("Folds") and done == total - 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fse2024.compare(*arguments, Runner(1, interrupt), Store.at("first"))
    kept = kept_trials("first")
    scores = fse2024.compare(*arguments, Runner(1), Store.at("first"))["scores"]
    assert "was begun before" in caplog.text
    assert set() < set(kept) < set(kept_trials("first"))
    assert len({trial[:3] for trial in kept_trials("first")}) == len(kept_trials("first"))
    assert (scores["auc"].count(), scores["published_auc"].count()) == (10, 6)
    assert_frame_equal(fse2024.compare(*arguments, Runner(1), Store.at("second"))["scores"], scores)
    print_fse2024(gazeload.Reproduction(run_id="", scores=scores, importance=pd.DataFrame()))
    assert "0.743 +/- 0.058*" in capsys.readouterr().out


def test_the_papers_significance_tests():
    best = pd.Series([0.7, 0.8, 0.75, 0.78])
    aucs = {
        ("difficulty", "task", name): [best - 0.25 + [0, 0.01, 0, 0]]
        for name in PUBLISHED["difficulty", "task"]
    }
    aucs |= {
        ("difficulty", "task", "harada"): [best],
        ("difficulty", "task", "tabular"): [best + [0.1, 0.11] * 2],
    }
    found = {model: significance((*setting, model), aucs) for *setting, model in aucs}
    assert [found[name]["marks"] for name in ("harada", "fritz", "tabular")] == ["*", "†", "*"]
    assert found["harada"]["p_above_chance"] == pytest.approx(stats.ttest_1samp(best, 0.5).pvalue / 2)
    paired = stats.ttest_rel(aucs["difficulty", "task", "fritz"][0], best)
    assert found["fritz"]["p_against_best"] == pytest.approx(paired.pvalue)
