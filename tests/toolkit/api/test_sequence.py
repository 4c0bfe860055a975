"""The sequence model and the reference methods, through tuning, explaining, registering and serving."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

import gazeload
from browsing import assert_is_fit_to_share, visit
from gazeload import InputError, Search, Validation
from gazeload.cli import app
from gazeload_pipelines.search.options import searched_families
from simulated_words import word_study
from support import BINARY, command, feature_table, running

STUDY, NEW = word_study(), word_study(participants=6, tasks=2, seed=1, prefix="new")


@pytest.fixture(scope="module")
def tune(encoder, store):
    def run(models, target="understood", study=STUDY, trials=1, register=None, **search):
        search = Search(models=models, trials=trials, **{"encoders": encoder, **search})
        validation = Validation(scheme="task", folds=2)
        return gazeload.tune(
            study, target, validation=validation, search=search, register=register, store=store, jobs=1
        )

    return run


@pytest.fixture(scope="module")
def bimodal(tune):
    return tune("sequence", register="words")


def write(tables, folder):
    """As a study folder whose code is in files."""
    (folder := Path(folder)).mkdir()
    tables["fixations"].to_csv(folder / "fixations.csv", index=False)
    for task, text in tables["sources"].itertuples(index=False):
        (folder / f"{task}.py").write_bytes(text.replace("\n", "\r\n").encode())
    tasks = tables["sources"]["task"]
    pd.DataFrame({"task": tasks, "source": tasks + ".py"}).to_csv(folder / "tasks.csv", index=False)
    return folder


def test_only_the_bimodal_mode_learns_an_effect_that_lies_in_which_words_are_fixated(bimodal, tune):
    assert bimodal.metrics["auc"] > 0.9
    assert all(one["beaten"] for one in bimodal.metrics["baselines"].values())
    assert bimodal.importance["group"][0] == "code"
    assert set(bimodal.importance["group"]) == {"code", "position", "duration", "length"}
    assert tune("sequence-fixations", encoders="never/loaded").metrics["auc"] < 0.65
    by_task = tune("sequence-code").predictions.groupby("task")["score"]
    assert by_task.std().max() < 1e-6


def test_the_telling_word_gets_the_attribution(bimodal):
    for participant, task, understood, _ in NEW["trials"][:4].itertuples(index=False):
        words = bimodal.model.explain(NEW, participant=participant, task=task)
        by_word = words.groupby("word")["attribution"].sum()
        assert (by_word.idxmax() if understood else by_word.idxmin()) == ("alpha" if understood else "beta")
        assert (words.loc[words["fixations"] == 0, "attribution"] == 0).all()
    with pytest.raises(InputError, match="2 trials of the given tables match"):
        bimodal.model.explain(NEW, participant="p0")


def test_a_registered_model_scores_new_code_from_files_and_in_a_fresh_server(bimodal, store, monkeypatch):
    expected = bimodal.model.predict(NEW)
    assert (expected.merge(NEW["trials"]).eval("predicted == understood")).mean() > 0.8
    assert_frame_equal(gazeload.predict("words", write(NEW, "new"), store=store), expected, atol=1e-6)
    monkeypatch.setenv("GAZELOAD_CACHE", "empty")
    with running(command("serve", "words", "--port", 0, "--workers", 1, "--store", store)) as (_, address):

        def post(**body):
            return requests.post(f"{address}/invocations", json=body, timeout=120)

        tables = {name: NEW[name].to_dict("records") for name in ("fixations", "sources")}
        assert_frame_equal(pd.DataFrame(post(inputs=tables).json()["predictions"]), expected, atol=1e-6)
        known = post(dataframe_records=STUDY["fixations"].to_dict("records")).json()["predictions"]
        assert_frame_equal(pd.DataFrame(known), bimodal.model.predict(STUDY), atol=1e-6)
        # A request may not name the server's files, though these exist.
        paths = [
            {"task": task, "source": str(Path(f"new/{task}.py").resolve())} for task in NEW["sources"]["task"]
        ]
        refused = post(inputs={"fixations": tables["fixations"], "tasks": paths})
        assert refused.status_code == 400
        assert "lack the code" in refused.json()["message"]


def test_the_command_lists_the_words_on_a_page(bimodal, store, browser_page):
    words = ["explain", bimodal.reference, write(NEW, "study"), "--participant", "p0", "--task", "new0"]
    done = CliRunner().invoke(app, list(map(str, [*words, "--out", "words.html", "--store", store])))
    assert done.exit_code == 0, done.exception
    page = visit(browser_page, "words.html")
    assert page.locator("#listing .source").all_text_contents() == NEW["sources"]["text"][0].splitlines()
    assert_is_fit_to_share(page)
    assert bimodal.shap is None
    with pytest.raises(gazeload.InputError, match="has no SHAP values"):
        bimodal.model.predict(NEW, shap=True)


def test_a_task_may_span_files(bimodal):
    one = NEW["fixations"].query("task == 'new0' and participant == 'p0'")
    lines = NEW["sources"]["text"][0].splitlines()
    split = one.assign(file=np.where(one["line"] > 2, "b.py", "a.py"), line=(one["line"] - 1) % 2 + 1)
    Path("study/code").mkdir(parents=True)
    split.to_csv("study/fixations.csv", index=False)
    Path("study/tasks.csv").write_text("task,source\nnew0,code\n")
    Path("study/code/a.py").write_text("\n".join(lines[:2]))
    Path("study/code/b.py").write_text("\n".join(lines[2:]))
    words, whole = bimodal.model.explain("study"), bimodal.model.explain({**NEW, "fixations": one})
    assert words["file"].unique().tolist() == ["a.py", "b.py"]
    assert_frame_equal(words[["word", "fixations"]], whole[["word", "fixations"]])


def test_the_network_takes_trial_features_beside_the_words_and_predicts_a_rating(tune):
    """The words tell whether the rating is high, and a ready-made feature tells the rest."""
    folder, trials = write(STUDY, "study"), STUDY["trials"]
    (folder / "features").mkdir()
    table = trials.assign(lab__hint__value=trials["rating"] - 2 * trials["understood"])
    table.to_csv(folder / "features/trial.csv", index=False)
    result = tune(["sequence-features", "ridge"], "rating", study=folder, trials=2)
    assert set(result.trials["model"]) == {"sequence-features", "ridge"}
    assert result.metrics["spearman"] > 0.8
    assert set(result.importance["group"][:2]) == {"code", "lab"}
    assert set(result.predictions["predicted"]) <= {1, 2, 3, 4, 5}


@pytest.mark.parametrize("name", ["fritz", "al-madi", "harada"])
def test_a_reference_method_learns_longer_fixations_and_is_stored(name, tune, store):
    slow = STUDY["fixations"].merge(STUDY["trials"]).eval("duration_ms * (1 + understood)")
    study = {**STUDY, "fixations": STUDY["fixations"].assign(duration_ms=slow)}
    result = tune(name, study=study, trials=None, register=name)
    assert result.metrics["auc"] > 0.8
    assert result.importance["group"][0] == "fixation"
    assert_frame_equal(gazeload.predict(name, NEW, store=store), result.model.predict(NEW))
    if name == "fritz":
        groups = gazeload.importance(result, jobs=1).groups.set_index("group")
        assert groups["alone"].idxmax() == groups["loss_when_dropped"].idxmax() == "fixation"
        with pytest.raises(InputError, match="trained with the column 'pupil'"):
            result.model.predict({**NEW, "fixations": NEW["fixations"].drop(columns="pupil")})


def test_the_papers_space_is_table_2():
    (family,) = searched_families(Search(models="sequence", space="paper"), BINARY)
    sizes = {
        name: len(getattr(one, "choices", ())) or one.high - one.low + 1 for name, one in family.space.items()
    }
    assert np.prod(list(sizes.values())) == 2 * 2 * 2 * 5 * 7 * 2 * 3 * 3 * 5 * 5


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({**STUDY, "sources": STUDY["sources"][1:]}, "there is none for task t0"),
        ({**STUDY, "sources": STUDY["sources"].assign(text="one line")}, "lie past its last line, 1"),
        ({**STUDY, "sources": STUDY["sources"].assign(text=" \n")}, "code of task t0 is empty"),
        ({**STUDY, "sources": STUDY["sources"].assign(text="a\n" * 100_001)}, "limit of 200,000 characters"),
        ({**STUDY, "fixations": STUDY["fixations"].drop(columns="column")}, "needs the column 'column'"),
        (feature_table().rename(columns={"hard": "understood"}), "scores whole trials"),
    ],
)
def test_what_the_model_cannot_read(study, message, tune):
    with pytest.raises(InputError, match=message):
        tune("sequence", study=study)
