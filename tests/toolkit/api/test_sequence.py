"""The sequence model and the reference methods, through tuning, explaining, registering and serving."""

from math import prod
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
from optuna.distributions import CategoricalDistribution
from pandas.testing import assert_frame_equal

import gazeload
from browsing import assert_is_fit_to_share, visit
from gazeload import InputError, Search, Validation
from gazeload_pipelines.search.options import searched_families
from simulated_words import word_study
from support import BINARY, feature_table, served

STUDY = word_study()
NEW = word_study(participants=6, tasks=2, seed=1, prefix="new")


@pytest.fixture(scope="module")
def tune(encoder, store):
    def tune(models, study=STUDY, target="understood", trials=1, encoders=encoder, report=False, **options):
        search = Search(models=models, trials=trials, encoders=encoders)
        validation = Validation(scheme="task", folds=2)
        return gazeload.tune(
            study, target, validation=validation, search=search, store=store, jobs=1, report=report, **options
        )

    return tune


@pytest.fixture(scope="module")
def bimodal(tune):
    return tune("sequence", register="words", report=True)


def write_study(tables, folder):
    """Write a study folder whose code is in files, with Windows line ends."""
    folder = Path(folder)
    folder.mkdir()
    tables["fixations"].to_csv(folder / "fixations.csv", index=False)
    for task, text in tables["sources"].itertuples(index=False):
        (folder / f"{task}.py").write_bytes(text.replace("\n", "\r\n").encode())
    tasks = tables["sources"]["task"]
    pd.DataFrame({"task": tasks, "source": tasks + ".py"}).to_csv(folder / "tasks.csv", index=False)
    return folder


def test_it_learns_an_effect_that_lies_only_in_which_words_are_fixated(bimodal):
    assert bimodal.metrics["auc"] > 0.9
    assert all(baseline["beaten"] for baseline in bimodal.metrics["baselines"].values())
    assert bimodal.importance["group"][0] == "code"
    assert set(bimodal.importance["group"]) == {"code", "position", "duration", "length"}


def test_the_telling_word_gets_the_attribution(bimodal):
    for trial in NEW["trials"][:4].itertuples():
        words = bimodal.model.explain(NEW, participant=trial.participant, task=trial.task)
        by_word = words.groupby("word")["attribution"].sum()
        if trial.understood:
            assert by_word.idxmax() == "alpha"
        else:
            assert by_word.idxmin() == "beta"
        assert (words.loc[words["fixations"] == 0, "attribution"] == 0).all()
    with pytest.raises(InputError, match="2 trials"):
        bimodal.model.explain(NEW, participant="p0")


def test_it_has_no_shap_values(bimodal):
    assert bimodal.shap is None
    with pytest.raises(InputError, match="no SHAP values"):
        bimodal.model.predict(NEW, shap=True)


def test_the_registered_model_scores_new_code_from_files(bimodal, store, monkeypatch):
    expected = bimodal.model.predict(NEW)
    assert expected.merge(NEW["trials"]).eval("predicted == understood").mean() > 0.8
    monkeypatch.setenv("GAZELOAD_CACHE", "empty")
    scores = gazeload.predict("words", write_study(NEW, "new"), store=store)
    assert_frame_equal(scores, expected, atol=1e-6)


def test_a_request_may_bring_its_code_but_may_not_name_the_servers_files(bimodal):
    bimodal.model.save("model")
    fixations = NEW["fixations"].to_dict("records")
    folder = write_study(NEW, "new").resolve()
    paths = [{"task": task, "source": str(folder / f"{task}.py")} for task in NEW["sources"]["task"]]
    with served(gazeload.Model.load("model")) as url:

        def post(**body):
            return requests.post(url, json=body, timeout=120)

        with_code = post(inputs={"fixations": fixations, "sources": NEW["sources"].to_dict("records")})
        on_known_code = post(dataframe_records=STUDY["fixations"].to_dict("records"))
        with_paths = post(inputs={"fixations": fixations, "tasks": paths})

    for response, study in [(with_code, NEW), (on_known_code, STUDY)]:
        scores = pd.DataFrame(response.json()["predictions"])
        assert_frame_equal(scores, bimodal.model.predict(study), atol=1e-6)
    assert with_paths.status_code == 400
    assert "lack the code" in with_paths.json()["message"]


def test_the_command_lists_the_words_on_a_page(bimodal, store, run, browser_page):
    study = write_study(NEW, "study")
    trial = ["--participant", "p0", "--task", "new0"]
    status, _, errors = run("explain", bimodal.reference, study, *trial, "--out", "a.html", "--store", store)
    assert not status, errors
    page = visit(browser_page, "a.html")
    assert page.locator("#listing .source").all_text_contents() == NEW["sources"]["text"][0].splitlines()
    assert_is_fit_to_share(page)


def test_a_task_may_span_files(bimodal):
    fixations = NEW["fixations"].query("task == 'new0' and participant == 'p0'")
    lines = NEW["sources"]["text"][0].splitlines()
    Path("study/code").mkdir(parents=True)
    Path("study/code/a.py").write_text("\n".join(lines[:2]))
    Path("study/code/b.py").write_text("\n".join(lines[2:]))
    Path("study/tasks.csv").write_text("task,source\nnew0,code\n")
    files = np.where(fixations["line"] > 2, "b.py", "a.py")
    lines_in_file = (fixations["line"] - 1) % 2 + 1
    fixations.assign(file=files, line=lines_in_file).to_csv("study/fixations.csv", index=False)

    in_two_files = bimodal.model.explain("study")
    in_one_file = bimodal.model.explain({**NEW, "fixations": fixations})
    assert in_two_files["file"].unique().tolist() == ["a.py", "b.py"]
    assert_frame_equal(in_two_files[["word", "fixations"]], in_one_file[["word", "fixations"]])


def test_the_network_takes_trial_features_beside_the_words_and_predicts_a_rating(tune):
    """A ready-made feature tells the rating. test_network.py shows that both sources are learned together."""
    study = word_study(participants=16, tasks=4)
    folder = write_study(study, "study")
    table = study["trials"].eval("lab__hint__value = 10 * rating")
    (folder / "features").mkdir()
    table.to_csv(folder / "features/trial.csv", index=False)
    result = tune(["sequence-features", "ridge"], folder, "rating", trials=2)
    assert set(result.trials["model"]) == {"sequence-features", "ridge"}
    assert result.metrics["spearman"] > 0.8
    assert result.importance["group"][0] == "lab"
    assert "code" in set(result.importance["group"])
    assert set(result.predictions["predicted"]) <= {1, 2, 3, 4, 5}


@pytest.mark.parametrize("name", ["fritz", "al-madi", "harada"])
def test_a_reference_method_learns_longer_fixations_without_an_encoder_and_is_stored(name, tune):
    study = word_study(participants=8, tasks=4)
    labelled = study["fixations"].merge(study["trials"])
    study["fixations"]["duration_ms"] *= 1 + labelled["understood"]
    result = tune(name, study, trials=None, encoders="never/loaded")
    assert result.metrics["auc"] > 0.8
    assert result.importance["group"][0] == "fixation"
    result.model.save("model")
    assert_frame_equal(gazeload.Model.load("model").predict(NEW), result.model.predict(NEW))

    # Only this method reads the pupil.
    if name == "fritz":
        groups = gazeload.importance(result, jobs=1).groups.set_index("group")
        assert groups["alone"].idxmax() == groups["loss_when_dropped"].idxmax() == "fixation"
        with pytest.raises(InputError, match="column 'pupil'"):
            result.model.predict({**NEW, "fixations": NEW["fixations"].drop(columns="pupil")})


def test_the_papers_space_is_its_table_2():
    (family,) = searched_families(Search(models="sequence", space="paper"), BINARY)
    sizes = []
    for distribution in family.space.values():
        if isinstance(distribution, CategoricalDistribution):
            sizes.append(len(distribution.choices))
        else:
            sizes.append(distribution.high - distribution.low + 1)
    assert prod(sizes) == 2 * 2 * 2 * 5 * 7 * 2 * 3 * 3 * 5 * 5


SMALL = word_study(participants=3, tasks=4)


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({**SMALL, "sources": SMALL["sources"][1:]}, "none for task t0"),
        ({**SMALL, "sources": SMALL["sources"].assign(text="one line")}, "past its last line, 1"),
        ({**SMALL, "sources": SMALL["sources"].assign(text=" \n")}, "t0 is empty"),
        ({**SMALL, "sources": SMALL["sources"].assign(text="a\n" * 100_001)}, "200,000 characters"),
        ({**SMALL, "fixations": SMALL["fixations"].drop(columns="column")}, "column 'column'"),
        (feature_table().rename(columns={"hard": "understood"}), "whole trials"),
    ],
)
def test_what_the_model_cannot_read(study, message, tune):
    with pytest.raises(InputError, match=message):
        tune("sequence", study)
