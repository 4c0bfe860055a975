"""Stored models, and what they take at prediction time."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from optuna.distributions import IntDistribution
from pandas.testing import assert_frame_equal
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gazeload
from final_models import final_model
from gazeload import InputError, Model, Search, StoreError
from gazeload_pipelines.families.family import Configuration
from gazeload_pipelines.families.family_registry import FAMILIES, families_named
from gazeload_pipelines.models.storage import load_ensemble, save_ensemble
from gazeload_pipelines.search.inner import InnerValidation
from gazeload_pipelines.targets.target_kind import kind_named
from support import BINARY, QUICK, dataset, feature_table, restored_registries

BUILT_IN = {f"{name}-{role}": family for (name, role), family in FAMILIES.items() if not family.series}


def check_contract(configuration):
    """Check that it learns, its seed decides it, and it is the same ordinary pipeline after being stored."""
    table = feature_table(effect=3)
    table["note__kind"] = np.where(table["line"] > 2, "loop", "call")
    table.loc[::9, "saccade__amplitude__mean"] = np.nan
    if configuration.family.name == "time-and-code":
        table["fixation__duration__sum"] = np.exp(table["pupil__size__mean"])
    kind = "binary" if is_classifier(configuration.family.estimator) else "continuous"
    first, again = (
        InnerValidation(dataset(table[:96], kind=kind), gazeload.ParticipantSplit, 0).fit(configuration)
        for _ in range(2)
    )
    scores = first.score(table[96:])
    assert np.corrcoef(scores, table["hard"][96:])[0, 1] > 0.6
    np.testing.assert_array_equal(again.score(table[96:]), scores)
    stored = json.loads(json.dumps(save_ensemble(first, Path())))
    loaded = load_ensemble(stored, Path(), kind_named(kind))
    np.testing.assert_array_equal(loaded.score(table[96:]), scores)
    for ensemble in (first, loaded):
        pipeline = ensemble.models[0].pipeline
        assert (is_classifier(pipeline), is_regressor(pipeline)) == (kind == "binary", kind != "binary")
        for fitted in (pipeline, clone(pipeline).fit(table[:96], table["hard"][:96])):
            check_predictions(fitted, table[96:])


def check_predictions(pipeline, table):
    predicted = pipeline.predict(table)
    if is_regressor(pipeline):
        assert np.corrcoef(predicted, table["hard"])[0, 1] > 0.3
        return
    probabilities = pipeline.predict_proba(table)
    assert np.corrcoef(probabilities[:, 1], table["hard"])[0, 1] > 0.6
    np.testing.assert_array_equal(predicted, probabilities.argmax(axis=1))


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_family(name):
    check_contract(Configuration(BUILT_IN[name]))


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "logistic", "composite"])
def test_a_family_undersampled(name):
    (family,) = families_named([name], BINARY)
    check_contract(Configuration(family, {}, k_features=2, undersample=True))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        GaussianNB(),
        HistGradientBoostingClassifier(max_iter=20, min_samples_leaf=5),
        make_pipeline(StandardScaler(), KNeighborsClassifier()),
        make_pipeline(StandardScaler(), MLPClassifier(max_iter=100)),
    ],
    ids=["bayes", "boosting", "neighbours", "network"],
)
def test_a_users_scikit_learn_model(estimator):
    gazeload.register_model("mine", estimator)
    check_contract(Configuration(*families_named(["mine"], BINARY)))


def test_a_users_pipeline_with_a_sampler_is_tuned_as_it_was_given_and_loads_without_its_plugin(store):
    table = feature_table()
    table = table.join(
        pd.DataFrame(np.random.default_rng(0).normal(size=(len(table), 40))).add_prefix("eda__")
    )
    steps = [StandardScaler(), SelectKBest(k=34), SMOTE(), LogisticRegression()]
    space = {"selectkbest__k": IntDistribution(30, 43), "smote__k_neighbors": IntDistribution(1, 5)}
    options = QUICK | {"search": Search(models="smote", trials=4, relative=False)}
    with restored_registries():
        gazeload.register_model("smote", make_sampling_pipeline(*steps), space)
        result = gazeload.tune(table, "hard", store=store, register="sampled", **options)
    assert "fail" not in set(result.trials["state"])
    assert not result.trials["undersample"].any()
    assert json.loads(result.trials["params"][0]) == {"selectkbest__k": 34, "smote__k_neighbors": 5}
    loaded = gazeload.load_model("sampled", store=store)
    assert_frame_equal(loaded.predict(table), result.model.predict(table))
    pipeline = gazeload.as_estimator(loaded).pipelines_[0]
    assert list(pipeline.named_steps) == ["encode", "learn"]
    assert [type(step) for _, step in pipeline["learn"].steps] == list(map(type, steps))
    assert pipeline["learn"].n_features_in_ == 43


def test_a_wrong_registration_is_refused():
    with pytest.raises(ValueError, match="already registered"):
        gazeload.register_model("logistic", GaussianNB())
    with pytest.raises(ValueError, match="which 'depth' does not"):
        gazeload.register_model("mine", GaussianNB(), {"depth": IntDistribution(1, 2)})


def test_a_study_its_tables_and_its_features_give_the_same_scores(tuned, simulated, store):
    expected = tuned.model.predict(simulated)
    study = gazeload.read_study(simulated)
    assert list(expected) == ["participant", "task", "fragment", "score", "predicted"]
    # The fragments and ignored lines come from the model here.
    tables = {"fixations": study.fixations, "samples": study.samples}
    for data in (simulated, tables, gazeload.extract_features(simulated, "fragment")):
        assert_frame_equal(gazeload.predict("fragments", data, store=store), expected)


def test_exports_are_scored_as_their_imported_study_is(lab, store, run):
    reading = gazeload.Reading(columns={"task": "snippet"})
    stimuli = gazeload.Stimuli(code=lab / "code", editor=gazeload.Editor(100, 100, 11, 30))
    gazeload.import_study(lab / "exports", "study", labels=lab / "labels", reading=reading, stimuli=stimuli)
    options = QUICK | {"validation": gazeload.Validation(folds=3)}
    model = gazeload.tune("study", "demanding", register="lab", store=store, **options).model
    # The model knows the screens and the code of its training tasks.
    scores = gazeload.predict("lab", lab / "exports", reading=reading, store=store)
    assert_frame_equal(scores, model.predict("study"))
    with pytest.raises(InputError, match="apply to exports"):
        gazeload.predict(model, "study", reading=reading)

    export = min((lab / "exports").iterdir())
    _, printed, _ = run("predict", "lab", export, "--task", "snippet", "--top", 200, "--store", store)
    assert (lab / "code/T01.py").read_text().splitlines()[0] in printed


def test_a_model_refuses_data_without_an_input_it_was_trained_on(tuned, simulated):
    with pytest.raises(InputError, match="lack the column 'pupil' of samples"):
        tuned.model.predict(simulated / "fixations.csv")
    table = gazeload.extract_features(simulated, "fragment")
    with pytest.raises(InputError, match="lacks the column 'fixation__count__sum'"):
        tuned.model.predict(table.drop(columns="fixation__count__sum"))
    with pytest.raises(InputError, match="at the line level, but the model scores fragments"):
        tuned.model.predict(table.drop(columns="fragment").assign(line=table.index + 1))


def test_a_fragment_model_refuses_a_task_whose_fragments_it_does_not_know(tuned, simulated):
    study = gazeload.read_study(simulated)
    tables = {
        name: getattr(study, name).replace({"task": {"T03": "new"}}) for name in ("fixations", "samples")
    }
    with pytest.raises(InputError, match="knows none for the task new"):
        tuned.model.predict(tables)


def test_a_model_of_a_table_refuses_bare_fixations(table_model, simulated):
    with pytest.raises(InputError, match="trained on a feature table"):
        table_model.predict(pd.read_csv(simulated / "fixations.csv"))


def test_a_damaged_or_newer_model_is_named(tuned):
    tuned.model.save("model")
    manifest = Path("model/manifest.json")
    learner = next(Path("model").glob("learner*"))
    learner.write_bytes(learner.read_bytes()[:100])
    with pytest.raises(StoreError, match="not a whole gazeload model"):
        Model.load("model")
    manifest.write_text(json.dumps({"format": 99}))
    with pytest.raises(StoreError, match="Upgrade gazeload"):
        Model.load("model")


def test_the_paper_model_is_a_plain_vote_of_ten_trees():
    model = final_model(feature_table(), "hard", search=Search(models="paper"))
    scores = model.predict(feature_table(seed=1))
    votes = scores["score"] * 10
    assert votes.nunique() > 2
    np.testing.assert_allclose(votes, votes.round())
    assert scores["predicted"].tolist() == (votes > 5.5).tolist()
