"""A score belongs to its row: through every interface, it is the same in any company, or there is none."""

import json
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
import requests
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict

import gazeload
from final_models import final_model
from gazeload import Columns, GazeClassifier, InputError, Model
from gazeload.tracking.mlflow_models import write_mlflow_model
from support import feature_table, records, served


@pytest.fixture(scope="module")
def newcomers(tmp_path_factory):
    """Other readers, of other code."""
    folder = gazeload.simulate(tmp_path_factory.mktemp("new") / "study", participants=3, tasks=2, seed=1)
    (folder / "samples.csv").unlink()
    return folder


def pieces(table, seed):
    """Shuffle the table, give it an index with repeats, and cut it twice: anywhere, and between readers."""
    rng = np.random.default_rng(seed)
    table = table.assign(position=range(len(table))).iloc[rng.permutation(len(table))]
    table = table.set_axis([f"row {number}" for number in rng.integers(0, len(table), len(table))])
    cut = rng.integers(1, len(table))
    is_first = table["participant"] == table["participant"].iloc[0]
    for piece in (table, table[:cut], table[cut:], table[:1], table[is_first]):
        yield piece.drop(columns="position"), piece["position"].to_numpy()


def scores_due(piece, scores, level):
    """Blank the scores of the lines or fragments whose trial the piece has cut."""
    if level not in ("line", "fragment"):
        return scores
    rows_present = piece.groupby(["participant", "task"])["task"].transform("size")
    return np.where(rows_present == piece["trial_rows"], scores, np.nan)


def assert_scores(answer, piece, due):
    """Check that the answer has the piece's rows in their order, and a reason for each missing score."""
    assert answer["participant"].tolist() == piece["participant"].tolist()
    np.testing.assert_allclose(answer["score"].to_numpy(dtype=float), due, atol=1e-9)
    if np.isnan(due).any():
        assert answer["warning"][np.isnan(due)].notna().all()


@pytest.mark.parametrize(
    ("level", "target"),
    [("line", "demanding"), ("fragment", "demanding"), ("trial", "understood"), ("participant", "expert")],
)
def test_a_row_gets_the_same_score_or_none_in_python_in_mlflow_and_over_http(
    level, target, gaze_study, newcomers
):
    model = final_model(gaze_study, target, level=level)
    estimator = gazeload.as_estimator(model)
    write_mlflow_model(model, Path("stored"))
    stock = mlflow.pyfunc.load_model("stored")
    table = gazeload.extract_features(newcomers, level)
    expected = model.predict(table)["score"].to_numpy()
    assert np.isfinite(expected).all()
    assert np.ptp(expected) > 1e-6

    all_pieces = list(pieces(table, seed=len(level)))
    for piece, positions in all_pieces:
        due = scores_due(piece, expected[positions], level)
        answer = model.predict(piece)
        assert answer.index.equals(piece.index)
        assert_scores(answer, piece, due)
        np.testing.assert_allclose(estimator.predict_proba(piece)[:, 1], due, atol=1e-9)

    # The servers only carry a table to `Model.predict`, so the whole table and one cut of it will do.
    with served(model) as url:
        for piece, positions in all_pieces[:2]:
            due = scores_due(piece, expected[positions], level)
            answer = stock.predict(piece)
            assert answer.index.equals(piece.index)
            assert_scores(answer, piece, due)
            reply = requests.post(url, json={"dataframe_records": records(piece)}, timeout=60).json()
            assert_scores(pd.DataFrame(reply["predictions"]), piece, due)


def test_a_row_gets_the_same_score_or_none_on_the_command_line(tuned, simulated, store, run):
    table = gazeload.extract_features(simulated, "fragment")
    expected = tuned.model.predict(table)["score"].to_numpy()
    piece = table.sample(frac=0.9, random_state=0)
    due = scores_due(piece, expected[piece.index], "fragment")
    assert 0 < np.isnan(due).sum() < len(due)
    piece.to_csv("piece.csv", index=False)
    assert run("predict", "fragments", "piece.csv", "--store", store, "--out", "scores.csv")[0] == 0
    assert_scores(pd.read_csv("scores.csv"), piece, due)


def test_rows_that_carry_their_derived_features_score_alike_in_any_company(tuned, simulated):
    table = gazeload.extract_features(simulated, "fragment", relative=True)
    expected = tuned.model.predict(simulated)["score"].to_numpy()
    for piece, positions in pieces(table, seed=0):
        np.testing.assert_allclose(tuned.model.predict(piece)["score"], expected[positions], atol=1e-12)


def test_a_trial_of_fixations_scores_alike_in_any_company(tuned, simulated):
    study = gazeload.read_study(simulated)
    expected = tuned.model.predict(simulated)
    trial = "participant == 'P02' and task == 'T03'"
    alone = {name: getattr(study, name).query(trial) for name in ("fixations", "samples")}
    np.testing.assert_allclose(tuned.model.predict(alone)["score"], expected.query(trial)["score"])


def test_icpcs_table_keeps_its_order_and_a_single_row_has_no_score(icpc):
    model = final_model(icpc, "revised")
    table = pd.read_csv(icpc / "features/fragment.csv", dtype={"participant": str})
    table = table[table["participant"] != "20.13"].sample(frac=1, random_state=0)
    assert roc_auc_score(table["revised"], model.predict(table)["score"].to_numpy()) > 0.95
    for row in (table[:1], table[:1].drop(columns="trial_rows")):
        assert model.predict(row)["score"].isna().all()


def test_a_bare_trial_is_whole_if_it_has_all_the_rows_that_its_task_had(table_model):
    table = feature_table(participants=2, seed=1).replace({"participant": {"p0": "new", "p1": "newer"}})
    expected = table_model.predict(table)["score"]
    assert expected.notna().all()
    scores = table_model.predict(table.drop(index=2))
    assert scores["score"].isna().tolist() == [True] * 5 + [False] * 42
    assert "trial_rows" in scores["warning"][0]
    assert scores["warning"][6:].isna().all()
    np.testing.assert_allclose(scores["score"].loc[6:], expected.loc[6:])


def test_a_bare_trial_of_a_new_task_is_scored_once_somebody_vouches_for_it(table_model):
    table = feature_table(participants=1, tasks=1)
    expected, new = table_model.predict(table)["score"], table.assign(task="new")
    assert table_model.predict(new)["score"].isna().all()
    assert table_model.predict(new, whole_trials=True)["score"].equals(expected)
    assert table_model.predict(new.assign(trial_rows=6))["score"].equals(expected)
    with pytest.raises(InputError, match="No score for 6 of 6 rows"):
        gazeload.as_estimator(table_model).predict(new)
    with pytest.raises(InputError, match="No score for 6 of 6 rows"):
        table_model.shap(new)


def test_an_empty_row_keeps_its_place(table_model):
    table = feature_table(participants=1, tasks=1).reindex([0, 1, 2, 99, 3, 4, 5])
    assert table_model.predict(table)["score"].isna().tolist() == [False] * 3 + [True] + [False] * 3


def test_a_row_that_is_drawn_twice_counts_once_in_its_trial(table_model):
    table, estimator = feature_table(participants=1, tasks=1), gazeload.as_estimator(table_model)
    drawn = [0, 0, 0, 1, 2, 3, 4, 5]
    expected = estimator.predict_proba(table)[drawn]
    np.testing.assert_array_equal(estimator.predict_proba(table.iloc[drawn]), expected)


def test_a_model_without_marks_of_whole_trials_scores_a_bare_trial_but_not_a_row_alone(table_model):
    table_model.save("model")
    manifest = Path("model/manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"whole_marks": None}))
    old, table = Model.load("model"), feature_table(participants=1, tasks=1)
    assert old.predict(table.assign(task="new"))["score"].equals(table_model.predict(table)["score"])
    assert old.predict(table[:1])["score"].isna().all()
    assert old.predict(table[:4].assign(trial_rows=6))["score"].isna().all()


def test_a_participant_with_a_part_of_their_trials_has_no_score(participant_model, gaze_study):
    expected = participant_model.predict(gaze_study)["score"]
    trials = gazeload.extract_features(gaze_study, "trial")
    scores = participant_model.predict(trials[1:])["score"]
    assert scores.isna().tolist() == [True] + [False] * 5
    np.testing.assert_allclose(scores[1:], expected[1:])


@pytest.mark.parametrize("counted", [False, True])
def test_an_estimator_that_is_fitted_on_cut_trials_scores_each_row_by_itself(counted):
    table = feature_table()
    if counted:
        table["trial_rows"] = 6
    classifier = GazeClassifier(models=["logistic"], trials=1)
    folds = KFold(3, shuffle=True, random_state=0)
    scores = cross_val_predict(classifier, table, table["hard"], cv=folds, method="predict_proba")
    assert roc_auc_score(table["hard"], scores[:, 1]) > 0.85


def trial_table(seed):
    """A table of trials in which `fix_mean` and, less so, `scan_style` tell the target."""
    rng = np.random.default_rng(seed)
    table = feature_table(participants=12, tasks=10, lines=1)[["participant", "task"]]
    effort, is_jumpy = rng.normal(size=120), rng.random(120) < 0.5
    return table.assign(
        time=rng.lognormal(3, 0.3, 120),
        fix_mean=250 + 20 * effort,
        pupil_mean=rng.normal(3, 0.2, 120),
        scan_style=np.where(is_jumpy, "jumpy", "linear"),
        hard=(effort + 0.4 * (is_jumpy - 0.5) + rng.normal(0, 0.3, 120) > 0).astype(int),
    )


@pytest.fixture(scope="module")
def trial_model():
    return final_model(trial_table(0), "hard", columns=Columns(dwell="time"))


@pytest.mark.parametrize("factor", [1e-3, 0.1, 10])
def test_a_feature_in_another_unit_is_named_and_gets_no_score(trial_model, factor):
    table = trial_table(1)
    assert "warning" not in trial_model.predict(table)
    other = table.assign(fix_mean=table["fix_mean"] * factor)
    for rows in (other, other[:1]):
        scores = trial_model.predict(rows)
        assert scores["score"].isna().all()
        assert scores["warning"].str.contains("fix_mean").all()
    assert np.isnan(gazeload.as_estimator(trial_model).predict_proba(other)).all()
    assert trial_model.predict(other, despite_errors=True)["score"].notna().all()


def test_a_unit_that_hides_within_a_wide_range_is_found_by_the_other_rows():
    centred = trial_table(0).assign(fix_mean=lambda rows: rows["fix_mean"] - 250)
    model = final_model(centred, "hard", columns=Columns(dwell="time"))
    assert model.predict(centred.assign(fix_mean=centred["fix_mean"] / 1000))["score"].isna().all()


def test_a_row_without_what_the_model_relies_on_has_no_score(trial_model):
    table = trial_table(1)[:4].copy()
    table.loc[0, ["time", "fix_mean", "pupil_mean", "scan_style"]] = np.nan
    table.loc[1, ["fix_mean", "scan_style"]] = np.nan
    table.loc[2, "pupil_mean"] = np.nan
    scores = trial_model.predict(table)
    assert scores["score"].isna().tolist() == [True, True, False, False]
    assert "fix_mean" in scores["warning"][1]


def test_a_category_is_one_in_any_spelling_and_an_unknown_one_is_named(trial_model):
    row = trial_table(1)[:1].assign(fix_mean=250)
    styles = ["jumpy", "Jumpy", " JUMPY", "linear", "spiral"]
    table = pd.concat(row.assign(task=task, scan_style=style) for task, style in enumerate(styles))
    scores = trial_model.predict(table)
    jumpy, *respelled, linear, _ = scores["score"]
    assert respelled == pytest.approx([jumpy, jumpy])
    assert jumpy > linear + 0.05
    assert scores["warning"].notna().tolist() == [False] * 4 + [True]
    assert "'scan_style'" in scores["warning"].iloc[4]
    assert "'spiral'" in scores["warning"].iloc[4]
