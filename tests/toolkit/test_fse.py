import shutil
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import gazeload
from gazeload.cli.reproductions import print_fse2024
from gazeload.datasets.fse2024_files import SOURCE
from gazeload.datasets.papers import fse2024
from gazeload.datasets.papers.fse2024_published import PUBLISHED
from gazeload.store.location import Store
from gazeload_features.syntax.words import Words
from gazeload_pipelines.execution.parallel import Runner
from simulated_words import word_study


def test_the_study_has_the_papers_trials(fse):
    study = gazeload.read_study(fse)
    assert (len(study.trials), study.trials["participant"].nunique()) == (234, 27)
    assert (len(study.tasks), study.tasks["family"].nunique()) == (23, 16)
    on_code = study.fixations.dropna(subset="line")
    assert (len(on_code), on_code.groupby(["participant", "task"]).size().max()) == (104_059, 1126)
    assert study.trials[["comprehension", "difficulty"]].sum().tolist() == [136, 141]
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
    """On simulated trials and two folds, as the real study takes too long for a test."""
    tables = word_study(participants=4, tasks=4)
    tables["trials"] = tables["trials"].eval("comprehension = understood\ndifficulty = 1 - understood")
    monkeypatch.setattr(fse2024, "FOLDS", {"participant": 2, "task": 2})
    monkeypatch.setattr(fse2024, "_OURS", fse2024._OURS[1:])
    arguments = (
        gazeload.read_study(tables),
        gazeload.Search(encoders=encoder, trials=1),
        gazeload.Validation(),
    )
    run_fold, ran = fse2024._run_fold, []

    def counted(cell, fold, logbook):
        ran.append(cell.key(fold))
        if len(ran) == 31:
            raise KeyboardInterrupt
        return run_fold(cell, fold, logbook)

    monkeypatch.setattr(fse2024, "_run_fold", counted)
    with pytest.raises(KeyboardInterrupt):
        fse2024.compare(*arguments, Runner(1), Store.at("first"))
    scores = fse2024.compare(*arguments, Runner(1), Store.at("first"))["scores"]
    assert "was begun before" in caplog.text
    assert (len(ran), len(set(ran))) == (73, 72)
    cells = scores.dropna(subset="published_auc")
    assert len(cells) == cells["auc"].count() == 24

    monkeypatch.setattr(fse2024, "PUBLISHED", dict([next(iter(PUBLISHED.items()))]))
    undisturbed = fse2024.compare(*arguments, Runner(1), Store.at("second"))["scores"]
    assert_frame_equal(undisturbed, scores[: len(undisturbed)])
    print_fse2024(gazeload.Reproduction(run_id="", scores=scores, importance=pd.DataFrame()))
    assert capsys.readouterr().out.count("0.746 +/- 0.0") == 2
