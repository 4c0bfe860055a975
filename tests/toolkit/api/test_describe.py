import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score
from typer.testing import CliRunner

import gazeload
from browsing import assert_is_fit_to_share, visit
from gazeload import InputError, describe
from gazeload.cli import app
from support import fixations


def test_fse_has_the_counts_of_its_files_and_the_papers_correlation(fse, browser_page):
    found = describe(fse, out="out")
    assert found.summary.set_index("figure")["value"].round(3).to_dict() == {
        **{"participants": 27, "tasks": 23, "families": 16, "trials": 234, "all_fixations": 134_385},
        **{"fixations_on_code": 104_059, "most_in_a_trial": 1126, "mean rating": 2.855},
        **{"trials where comprehension is 1": 136, "trials where difficulty is 1": 93},
    }
    # The first row of the paper's Table 1.
    row = found.tasks.set_index("task").loc["142-929-V2", ["readers", "rating", "fixations", "fixations_sd"]]
    assert row.tolist() == pytest.approx([6, 4.67, 124.5, 33.53], abs=0.005)
    of_tasks = found.correlations.set_index(["first", "second"])["r_of_tasks"]
    assert of_tasks["comprehension", "rating"] == pytest.approx(0.76, abs=0.03)
    assert found.tokens["dwell_ms"].sum() == pytest.approx(found.lines["dwell_ms"].sum())
    assert Path("out/describe.html").stat().st_size < 10e6
    assert_is_fit_to_share(visit(browser_page, "out/describe.html"))


def test_icpcs_two_kinds_of_highlight_agree(icpc):
    found, table = describe(icpc), gazeload.extract_features(icpc, "fragment")
    agreement = found.agreement.set_index("level")
    assert agreement.loc["fragment", "kappa"] == pytest.approx(
        cohen_kappa_score(table["initial"], table["revised"])
    )
    assert agreement.loc["fragment", ["both", "only_second"]].sum() == 190
    assert agreement.loc["line", "overlap"] > 0.5
    assert np.isnan(agreement.loc["line", "kappa"])
    assert found.tasks["readers"].tolist() == [15] * 9


@pytest.mark.parametrize(
    ("places", "expected"),
    [
        ({"columns": [3, 7, 40]}, {"print": 100, "2": 300, ")": 600}),
        (
            {"columns": [1, 6, 6], "word": ["print", "(2,", "(2,"]},
            {"print": 100, "(": 300, "2": 300, ",": 300},
        ),
    ],
)
def test_dwell_goes_to_the_token_or_is_shared_within_a_word(places, expected):
    sources = pd.DataFrame({"task": ["t"], "text": "print(2, total)\n"})
    found = describe({"fixations": fixations([1, 1, 1], [100, 300, 600], **places), "sources": sources})
    assert found.tokens.set_index("token")["dwell_ms"].to_dict() == pytest.approx(expected)
    assert found.token_kinds.set_index("kind").loc["literal", "dwell_share"] == pytest.approx(0.3)


def test_a_study_without_lines_or_labels_has_its_times():
    found = describe({"fixations": fixations([None] * 3)}, out="out")
    assert found.trials[["seconds", "fixations"]].to_numpy().tolist() == [[2.2, 3]]
    assert "fixations_on_code" not in set(found.summary["figure"])


@pytest.fixture
def slow_readers(simulated):
    """Half of the simulated readers get fixations that are twice as long."""
    folder = shutil.copytree(simulated, Path("study"), ignore=shutil.ignore_patterns("samples.*"))
    table, names = pd.read_csv(folder / "fixations.csv"), [f"P0{n}" for n in range(1, 7)]
    table["duration_ms"] *= 250 / table.groupby("participant")["duration_ms"].transform("mean")
    table.loc[table["participant"].isin(names[:3]), ["onset_ms", "duration_ms"]] *= 2
    table.to_csv(folder / "fixations.csv", index=False)
    groups = ["<b>Slow", "<b>slow", "<b>Slow", "$quick$", "$quick$", "$quick$"]
    pd.DataFrame({"participant": names, "Pace": groups, "site": "here"}).to_csv(
        folder / "participants.csv", index=False
    )
    pd.read_csv(folder / "tasks.csv").assign(font=["a", "b", "b"]).to_csv(folder / "tasks.csv", index=False)
    return folder


def test_the_command_finds_a_planted_difference_and_draws_each_reader(slow_readers, browser_page):
    printed = CliRunner().invoke(app, ["describe", "study", "--by", "pace"], catch_exceptions=False).output
    assert (
        "The mean fixation duration is higher where pace is <b>Slow than where it is $quick$ (ratio 2.0"
        in printed
    )
    tests = pd.read_csv("study-describe/tables/differences.csv").set_index("measure")
    assert "mean_fixation_ms" in set(tests.index[tests["differs"]]) <= {"mean_fixation_ms", "reading_seconds"}
    assert tests.loc["mean_fixation_ms", "difference"] == pytest.approx(250, abs=5)
    page = visit(browser_page, "study-describe/describe.html")
    assert page.locator("#paths svg").count() == 6
    assert "<b>Slow minus" in page.locator(".by-group:visible").text_content()
    page.select_option("#participant", label="pace: $quick$ (3), pooled")
    assert page.locator("#paths figcaption").all_inner_texts() == ["P04", "P05", "P06"]
    visit(page, "study-describe/describe.html", "#task=T02&participant=P04").wait_for_selector(
        "#paths figure:only-child"
    )
    own = pd.read_csv(slow_readers / "fixations.csv").query("participant == 'P04' and task == 'T02'")
    shown = [float(text) for text in page.locator("#dwell .bar").all_inner_texts() if text]
    assert shown == pytest.approx((own.groupby("line")["duration_ms"].sum() / 1000).tolist(), abs=0.051)
    on_tokens = pd.read_csv("study-describe/tables/tokens.csv").query(
        "participant == 'P04' and task == 'T02'"
    )
    titles = page.locator("#dwell .source span").evaluate_all("all => all.map(one => one.title)")
    drawn = [seconds for one in titles if (seconds := float(one.split()[1]))]
    assert drawn == pytest.approx((on_tokens["dwell_ms"] / 1000).tolist(), abs=0.006)
    source = (slow_readers / pd.read_csv(slow_readers / "tasks.csv")["source"][1]).read_text()
    assert page.locator("#dwell .source").all_text_contents() == source.splitlines()
    assert_is_fit_to_share(page)


def test_a_group_of_one_task_is_tested_for_that_task_only_and_a_wrong_column_is_named(slow_readers):
    tests = describe(slow_readers, by="font", measures="reading_seconds").differences
    assert tests["p"].isna().all()
    assert tests["these_tasks_p"].notna().all()
    with pytest.raises(InputError, match=r"names 'age'.*Pace, site, understood.*font"):
        describe(slow_readers, by="age")
    with pytest.raises(InputError, match="'site' has 1 different values"):
        describe(slow_readers, by="site")


def test_participants_are_summed_up_by_person_with_every_column():
    read = [(who, task) for who in "ABCDEFG" for task in "1234"[: 4 if who < "D" else 1]]
    rng, people = np.random.default_rng(0), pd.DataFrame({"participant": list("ABCDEFG")})
    people = people.assign(
        age=[40] * 3 + [19] * 4, job=list("abcdefg"), **{f"q{n}": rng.random(7) for n in range(25)}
    )
    gaze = [
        fixations([1, 2], rng.uniform(100, 400, 2)).assign(participant=who, task=task) for who, task in read
    ]
    found = describe({"fixations": pd.concat(gaze), "participants": people})
    figures = found.summary.set_index("figure")["value"]
    assert (figures["mean age"], figures["different values of job"]) == (28, 7)
    assert set(found.correlations["second"]) == {"reading_seconds"}
    expected = stats.pearsonr(people["q24"], found.participants["reading_seconds"])
    last = found.correlations.set_index("first").loc["q24", ["r_of_participants", "p_of_participants"]]
    assert last.tolist() == pytest.approx(list(expected))


def test_the_table_of_trials_has_every_condition(slow_readers):
    trials = describe(slow_readers).trials.set_index(["participant", "task"])
    assert trials.loc[("P04", "T02"), ["Pace", "site", "font", "family"]].tolist() == [
        "$quick$",
        "here",
        "b",
        "T02",
    ]


def test_a_scan_path_has_a_gap_where_the_gaze_was_lost(browser_page):
    gaze = fixations([1, 1, 1, 2], 200).assign(onset_ms=[0, 250, 5000, 5250])
    describe({"fixations": gaze}, out="out")
    drawn = visit(browser_page, "out/describe.html").locator("#paths svg path")
    lost, _, read, _ = (one.get_attribute("d") for one in drawn.all())
    assert (lost.count("M"), read.count("M"), read.count("L")) == (1, 2, 1)
