"""Comparing the feature groups of stored runs."""

from pathlib import Path

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import gazeload
from browsing import (
    assert_answers_at_a_glance,
    assert_is_fit_to_share,
    offered_files,
    open_all,
    text_of_svg,
    visit,
)
from gazeload import Columns, Search, StoreError, Validation
from gazeload.tracking.store import Store
from support import QUICK, feature_table


@pytest.fixture(scope="module")
def results(store):
    """Pupil size tells `hard`. The saccade sum only repeats reading time, which tells `slow`."""
    table = feature_table(participants=9)
    table["slow"] = (table["fixation__duration__sum"] > 450).astype(int)
    table["saccade__horizontal__sum"] = table["fixation__duration__sum"] / 250 + table["line"] / 100
    table["code__nesting__value"] = table["line"] % 3
    by_task = QUICK | {"validation": Validation(scheme="task", folds=2)}
    return [
        gazeload.tune(table, "hard", store=store, **QUICK),
        gazeload.tune(table, "slow", store=store, **QUICK),
        gazeload.tune(table, "hard", store=store, **by_task),
    ]


@pytest.fixture(scope="module")
def runs(results):
    return [result.run_id for result in results]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("out")


@pytest.fixture(scope="module")
def comparison(results, out):
    return gazeload.importance(*results, out=out, jobs=1)


def test_every_figure_points_to_the_telling_group(comparison, runs):
    groups = comparison.groups.set_index(["run", "group"]).loc[runs[0]]
    for figure in ("gain", "share", "alone", "loss_when_dropped"):
        assert groups.loc["pupil", f"{figure}_low"] > groups[f"{figure}_high"].drop("pupil").max()
    assert groups.loc["pupil", "p"] <= 0.05 < groups.loc["saccade", "p"]
    assert comparison.top_features["feature"][0].startswith("pupil__size__mean")


def test_a_sum_that_repeats_reading_time_counts_as_time(comparison, runs):
    groups = comparison.groups.set_index(["run", "group"]).loc[runs[1]]
    assert groups.loc["time", "alone"] > 0.95 > 0.6 > groups.loc["saccade", "alone"]
    assert groups.loc["time", "share"] > 0.8
    assert not (groups["p"] <= 0.05).any()


def test_a_group_alone_scores_as_the_baseline_of_the_same_inputs(comparison, results):
    result = results[0]
    alone = comparison.groups.set_index(["run", "group"]).loc[result.run_id, "alone"]
    baselines = result.metrics["baselines"]
    assert alone["code"] == pytest.approx(baselines["no_gaze"]["average_precision"])
    assert comparison.top_features["feature"][0] == result.feature_importance["feature"][0]


def test_a_group_is_dropped_with_the_same_features_as_it_is_credited_with(store):
    """Only a total tells, and it is under `time`. So its measure's group neither gains nor loses."""
    table = feature_table(participants=8, effect=0)
    table["saccade__amplitude__sum"] = table["fixation__duration__sum"] + 250 * table["hard"]
    result = gazeload.tune(table, "hard", store=store, **QUICK)
    groups = gazeload.importance(result, jobs=1).groups.set_index("group")
    for figure, most in (("gain", 0.02), ("loss_when_dropped", 0.02), ("alone", 0.5)):
        assert groups.loc["saccade", figure] < most < groups.loc["time", f"{figure}_low"]
    assert groups.loc["saccade", "p"] > 0.05 >= result.metrics["evidence"]["p"]
    assert "total saccade amplitude is higher" in result.metrics["evidence"]["sentence"]


def test_groups_with_other_features_are_not_compared_and_their_names_stay_text(runs, store, browser_page):
    table = feature_table(participants=9).assign(saccade__horizontal__sum=lambda rows: rows["line"])
    table["skin__level__mean"] = table["line"] % 2
    name = r"$\cost$ <b>"
    columns = Columns(groups={"saccade": "saccade__*", name: "skin__*"})
    regrouped = gazeload.tune(table, "hard", columns=columns, store=store, **QUICK)
    both = gazeload.importance(runs[0], regrouped.run_id, out="out", store=store, jobs=1)
    assert both.differences["group"].tolist() == ["pupil"]
    labels = both.groups.groupby("group")["label"].nunique()
    assert labels[["pupil", "saccade", "time"]].tolist() == [1, 2, 2]
    assert "saccade and time" in both.answer.splitlines()[-1]

    assert r"$\cost$ &lt;b&gt;" in Path("out/groups.svg").read_text(encoding="utf-8")
    page = visit(browser_page, "out/importance.html")
    assert name in page.locator(".exhibit td").all_text_contents()
    assert_is_fit_to_share(page)


def test_only_a_group_that_is_shown_to_gain_is_named_and_every_figure_has_its_metric(run, runs, store):
    status, output, _ = run("importance", runs[0], "--store", store, "--jobs", 1, "--out", "out")
    groups = pd.read_csv("out/groups.csv").set_index("group")
    assert (status, groups.index[groups["gain_low"] > 0].tolist()) == (0, ["pupil"])
    assert groups.loc["saccade", "share"] > 0
    answer = next(line for line in output.splitlines() if line.startswith("In run"))
    assert [group for group in groups.index if group in answer] == ["pupil"]
    assert groups.loc["pupil", ["gain_metric", "metric"]].tolist() == ["log loss", "average_precision"]
    assert "log loss" in output
    assert "average precision" in output


def test_only_runs_with_the_same_folds_are_paired(comparison, runs):
    differences = comparison.differences.query("group == 'pupil' and against == @runs[0]").set_index("run")
    assert differences.loc[runs[1:], "paired"].tolist() == [True, False]
    assert differences.loc[runs[1], "high"] < 0
    assert differences.loc[runs[2], ["low", "high"]].isna().all()


def test_the_tables_and_the_plot_are_logged(comparison, store):
    with Store.at(store).client() as client:
        files = {artifact.path for artifact in client.list_artifacts(comparison.run_id)}
        description = client.get_run(comparison.run_id).data.tags["mlflow.note.content"]
    assert "pupil" in description
    assert files == {
        "importance.html",
        "groups.csv",
        "top_features.csv",
        "differences.csv",
        "groups.png",
        "groups.svg",
    }


def test_the_page_opens_with_its_answers(comparison, results, out, browser_page):
    page = visit(browser_page, out / "importance.html")
    assert_answers_at_a_glance(page)
    assert "pupil and time" in page.inner_text("#answer")
    assert '"time" has the reading time' in page.inner_text("#figure-gain")
    names = page.locator("#table-runs td[data-name=run]").all_inner_texts()
    assert len(set(names)) == 3
    assert all("logistic" in name for name in names)
    scores = page.locator("#table-runs td[data-name='held-out score']").all_inner_texts()
    assert [score.split()[1] for score in scores] == [f"{result.metrics['auc']:.3f}" for result in results]
    four_panels = text_of_svg(offered_files(page)["hard and slow groups.svg"])
    assert all(title in four_panels for title in ("group gains", "moves the", "group alone", "group dropped"))
    open_all(page)
    row = comparison.differences.query("group == 'pupil'").iloc[0]
    assert f"{row['low']:.3f}, {row['high']:.3f}]" in page.inner_text(
        "#table-differences tr:has-text('pupil')"
    )
    assert "raises" in page.text_content("#table-features_1 tbody tr")
    assert_is_fit_to_share(page)


class Counted(LogisticRegression):
    fits = 0
    interrupts = False

    def fit(self, X, y):
        if Counted.interrupts:
            Counted.interrupts = False
            raise KeyboardInterrupt
        Counted.fits += 1
        return super().fit(X, y)


def test_after_an_interruption_only_the_other_folds_are_trained(store):
    def interrupt_within_the_second_fold(stage, done, total):
        Counted.interrupts = done == 1

    gazeload.register_model("counted", Counted(solver="liblinear"))
    search = Search(models="counted", trials=1)
    result = gazeload.tune(feature_table(seed=3), "hard", store=store, **QUICK | {"search": search})
    Counted.fits = 0
    with pytest.raises(KeyboardInterrupt):
        gazeload.importance(result, jobs=1, progress=interrupt_within_the_second_fold)
    in_one_fold = Counted.fits
    groups = gazeload.importance(result.run_id[:8].upper(), store=store, jobs=1).groups
    assert Counted.fits == 2 * in_one_fold > 0
    assert groups["gain"].tolist() == pytest.approx(result.importance["gain"].tolist())
    assert groups["alone"].notna().all()
    reading_time = result.metrics["baselines"]["reading_time"]["average_precision"]
    assert groups.set_index("group").loc["time", "alone"] == pytest.approx(reading_time)


def test_what_is_not_a_study_is_named(comparison, store):
    with pytest.raises(StoreError, match="has no run 'abcdef012'"):
        gazeload.importance("abcdef012", store=store)
    with pytest.raises(StoreError, match="not a finished study"):
        gazeload.importance(comparison.run_id, store=store)


def test_a_short_id_that_several_runs_share_is_refused():
    location = Store.at("many")
    experiment = location.ensure()
    with location.client() as client:
        starts = [client.create_run(experiment).info.run_id[0] for _ in range(17)]
    with pytest.raises(StoreError, match="several runs begin with"):
        gazeload.report(max(starts, key=starts.count), store="many")
