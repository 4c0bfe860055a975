"""The page of `describe` in a browser, beside the numbers that it shows."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from browsing import assert_is_fit_to_share, visit
from gazeload import describe
from support import fixations, real_data

# How far down the heat map its reddest pixel lies, as a share.
_REDDEST_PLACE = """() => {
    const canvas = document.querySelector("#heat canvas");
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const redness = pixel => data[pixel] - data[pixel + 1];
    let reddest = 0;
    for (let pixel = 0; pixel < data.length; pixel += 4)
        if (redness(pixel) > redness(reddest)) reddest = pixel;
    return reddest / data.length;
}"""


def test_fse_has_the_counts_of_its_files_and_the_papers_correlation(fse, browser_page):
    description = describe(fse, out="out")
    assert description.summary.set_index("figure")["value"].round(3).to_dict() == {
        "participants": 27,
        "tasks": 23,
        "families": 16,
        "trials": 234,
        "all_fixations": 134_385,
        "fixations_on_code": 104_059,
        "most_in_a_trial": 1126,
        "mean rating": 2.855,
        "trials where comprehension is 1": 136,
        "trials where difficulty is 1": 93,
    }
    # The first row of the paper's Table 1.
    task = description.tasks.set_index("task").loc["142-929-V2"]
    figures = task[["readers", "rating", "fixations", "fixations_sd"]].tolist()
    assert figures == pytest.approx([6, 4.67, 124.5, 33.53], abs=0.005)
    of_tasks = description.correlations.set_index(["first", "second"])["r_of_tasks"]
    assert of_tasks["comprehension", "rating"] == pytest.approx(0.76, abs=0.03)
    assert description.tokens["dwell_ms"].sum() == pytest.approx(description.lines["dwell_ms"].sum())
    assert Path("out/describe.html").stat().st_size < 10e6
    assert_is_fit_to_share(visit(browser_page, "out/describe.html"))


@pytest.fixture
def slow_readers(simulated):
    """The simulated study, in which half of the readers get fixations that are twice as long."""
    folder = shutil.copytree(simulated, Path("study"), ignore=shutil.ignore_patterns("samples.*"))
    names = [f"P0{number}" for number in range(1, 7)]
    gaze = pd.read_csv(folder / "fixations.csv")
    gaze["duration_ms"] *= 250 / gaze.groupby("participant")["duration_ms"].transform("mean")
    gaze.loc[gaze["participant"].isin(names[:3]), ["onset_ms", "duration_ms"]] *= 2
    gaze.to_csv(folder / "fixations.csv", index=False)
    groups = ["<b>Slow", "<b>slow", "<b>Slow", "$quick$", "$quick$", "$quick$"]
    pd.DataFrame({"participant": names, "Pace": groups}).to_csv(folder / "participants.csv", index=False)
    return folder


def test_the_command_finds_a_planted_difference_and_draws_each_reader(run, slow_readers, browser_page):
    _, output, _ = run("describe", "study", "--by", "pace")
    claim = "higher where pace is <b>Slow than where it is $quick$ (ratio 2.0"
    assert claim in " ".join(output.split())
    tests = pd.read_csv("study-describe/tables/differences.csv").set_index("measure")
    assert "mean_fixation_ms" in set(tests.index[tests["differs"]]) <= {"mean_fixation_ms", "reading_seconds"}
    assert tests.loc["mean_fixation_ms", "difference"] == pytest.approx(250, abs=5)

    page = visit(browser_page, "study-describe/describe.html")
    assert page.locator("#paths svg").count() == 6
    assert "<b>Slow minus" in page.locator(".by-group:visible").text_content()
    page.select_option("#participant", label="pace: $quick$ (3), pooled")
    assert page.locator("#paths figcaption").all_inner_texts() == ["P04", "P05", "P06"]

    visit(page, "study-describe/describe.html", "#task=T02&participant=P04")
    page.wait_for_selector("#paths figure:only-child")
    trial = "participant == 'P04' and task == 'T02'"
    line_ms = pd.read_csv("study/fixations.csv").query(trial).groupby("line")["duration_ms"].sum()
    bars = [float(text) for text in page.locator("#dwell .bar").all_inner_texts() if text]
    assert bars == pytest.approx((line_ms / 1000).tolist(), abs=0.051)
    token_ms = pd.read_csv("study-describe/tables/tokens.csv").query(trial)["dwell_ms"]
    tooltips = page.locator("#dwell .source span").evaluate_all("spans => spans.map(span => span.title)")
    token_seconds = [float(tooltip.split()[1]) for tooltip in tooltips]
    assert list(filter(None, token_seconds)) == pytest.approx((token_ms / 1000).tolist(), abs=0.006)
    source = (slow_readers / "code/T02.py").read_text()
    assert page.locator("#dwell .source").all_text_contents() == source.splitlines()
    assert_is_fit_to_share(page)


def test_a_scan_path_has_a_gap_where_the_gaze_was_lost(browser_page):
    describe({"fixations": fixations([1, 1, 1, 2], onsets=[0, 250, 5000, 5250])}, out="out")
    paths = visit(browser_page, "out/describe.html").locator("#paths svg path").all()
    lost, _, read, _ = (path.get_attribute("d") for path in paths)
    assert lost.count("M") == 1
    assert (read.count("M"), read.count("L")) == (2, 1)


def test_the_atoms_are_measured_as_their_authors_did_and_shown_on_their_screenshots(run, browser_page):
    folder = real_data("atoms")
    labels = ["--labels", folder / "tasks.csv", "--labels", folder / "areas.csv"]
    status, _, _ = run(
        "import", folder / "fixations.csv", "--code", folder / "screens", *labels, "--out", "study"
    )
    assert status == 0
    description = describe("study", by="version", within="atom", measures="dwell_ms")
    both = description.areas.merge(pd.read_csv(folder / "published.csv", dtype={"participant": str}))
    assert len(both) == 383
    assert both["fixations"].corr(both["num_of_fixations_in_aoi"]) > 0.99
    assert both["dwell_ms"].corr(both["fixation_duration_in_aoi_secs"]) > 0.99
    assert both["entries"].corr(both["num_of_entries_in_aoi"]) > 0.98
    # lmer gives 1.395 [0.856, 2.274] in benchmarks/mixed_models.py, with 4.8 degrees of freedom for our 6.
    ratio = description.differences.set_index("within").loc["atom3", ["ratio", "ratio_low", "ratio_high"]]
    assert ratio.tolist() == pytest.approx([1.395, 0.856, 2.274], rel=0.04)

    # Each pair of variants has its own figure, and one pair is enough.
    families = description.trials.groupby("task")["family"].first()
    with Path("study/study.toml").open("a") as config:
        for task in families.index[families != families["41A"]]:
            config.write(f'\n[[exclude]]\ntask = "{task}"\n')
    options = ["--by", "version", "--within", "atom", "--measure", "dwell_ms"]
    status, _, _ = run("describe", "study", *options, "--out", "out")
    assert status == 0
    page = visit(browser_page, "out/describe.html", "#task=41A")
    page.wait_for_selector("#heat a[download*='41A']")
    assert "obfuscated minus" in page.locator(".by-group:visible").text_content()
    assert page.locator("#dwell canvas").count() == 6
    assert 0.2 < page.evaluate(_REDDEST_PLACE) < 0.33, "the atom is the second line"
    assert_is_fit_to_share(page)
