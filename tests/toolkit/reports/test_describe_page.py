"""The page of `describe` in a browser, beside the numbers that it shows."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from browsing import (
    assert_answers_at_a_glance,
    assert_is_fit_to_share,
    open_all,
    saved_view,
    text_of_svg,
    visit,
)
from gazeload import describe
from support import fixations, real_data
from typesetting import overfull_lines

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
    assert_answers_at_a_glance(visit(browser_page, "out/describe.html"))
    assert_is_fit_to_share(browser_page)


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
    assert "pace: <b>Slow against $quick$" in output
    assert max(len(line.split()) for line in output.splitlines()) < 40
    tests = pd.read_csv("study-describe/tables/differences.csv").set_index("measure")
    assert "mean_fixation_ms" in set(tests.index[tests["differs"]]) <= {"mean_fixation_ms", "reading_seconds"}
    assert tests.loc["mean_fixation_ms", "difference"] == pytest.approx(250, abs=5)
    if shutil.which("bibtex"):
        assert overfull_lines("study-describe", "booktabs", "table*") == []

    page = open_all(visit(browser_page, "study-describe/describe.html"))
    assert "higher where pace is <b>Slow than where it is $quick$ (ratio 2.0" in page.inner_text("#sentences")
    assert page.locator("#paths svg").count() == 6
    by_group = page.locator(".by-group:visible svg").text_content()
    assert "pace:" in by_group
    assert "minus" not in by_group, "three readers a group are too few"
    page.select_option("#participant", label="pace: $quick$ (3), pooled")
    assert page.locator("#paths figcaption").all_inner_texts() == [
        f"Scan path, task T01, participant P0{number}" for number in (4, 5, 6)
    ]

    visit(page, "study-describe/describe.html", "#task=T02&participant=P04")
    page.wait_for_selector("#paths figure:only-child")
    trial = "participant == 'P04' and task == 'T02'"
    line_ms = pd.read_csv("study/fixations.csv").query(trial).groupby("line")["duration_ms"].sum()
    bars = [float(text) for text in page.locator("#dwell .time").all_inner_texts() if text]
    assert bars == pytest.approx((line_ms / 1000).tolist(), abs=0.051)
    token_ms = pd.read_csv("study-describe/tables/tokens.csv").query(trial)["dwell_ms"]
    tooltips = page.locator("#dwell .source span").evaluate_all("spans => spans.map(span => span.title)")
    token_seconds = [float(tooltip.split()[1]) for tooltip in tooltips]
    assert list(filter(None, token_seconds)) == pytest.approx((token_ms / 1000).tolist(), abs=0.006)
    source = (slow_readers / "code/T02.py").read_text()
    assert page.locator("#dwell .source").all_text_contents() == source.splitlines()
    name, svg = saved_view(page, "#lines")
    assert name == "Dwell, task T02, participant P04.svg"
    assert name[:-4] in text_of_svg(svg)
    assert "".join(source.split()[:2]) in "".join(text_of_svg(svg).split())
    assert svg.count(b"rgb(230,159,0)") == len(token_ms), "each token that was read has its colour"

    seconds = pd.read_csv("study-describe/tables/trials.csv").query("participant == 'P05'")["reading_seconds"]
    page.click("#table-participants a >> text=P05")
    followed = page.locator("#follow tbody td:nth-child(2)").all_inner_texts()
    assert list(map(float, followed)) == pytest.approx(list(seconds), abs=0.06)
    page.click("#follow a >> text=T03")
    assert page.inner_text("#lines figcaption") == "Dwell, task T03, participant P05"
    assert_is_fit_to_share(page)


def test_every_pair_is_drawn_whatever_its_result(browser_page):
    trials = [fixations([1, 2] * (5 + number * 7 % 9), participant=f"P{number}") for number in range(15)]
    people = pd.DataFrame({"participant": [f"P{number}" for number in range(15)], "team": list("abcde") * 3})
    describe(
        {"fixations": pd.concat(trials), "participants": people}, by="team", measures="fixations", out="out"
    )
    page = visit(browser_page, "out/describe.html")
    rows = [
        text for text in page.locator("#figure-differences text").all_text_contents() if " against " in text
    ]
    assert len(set(rows)) == 10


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
    status, _, _ = run("describe", "study", "--by", "version", "--within", "family", "--out", "out")
    assert status == 0
    page = visit(browser_page, "out/describe.html")
    assert_answers_at_a_glance(page)
    assert "dwell in 'atom'" in page.inner_text("#answer")
    first_row = page.locator("#table-leading tbody tr").first.inner_text()
    assert re.fullmatch(
        r"dwell in 'atom'\s+[\d.]+ \[[\d.]+, [\d.]+\]\s+[\d.]+\s+.* on these tasks", first_row
    )

    open_all(visit(page, "out/describe.html", "#task=41A"))
    assert "no test" not in page.inner_text("#groups")
    page.wait_for_selector("#heat figcaption:has-text('41A (version: obfuscated')")
    assert page.locator("#dwell .area").all_inner_texts()[:3] == ["", "atom", ""]
    by_group = page.locator(".by-group:visible")
    assert {"obfuscated minus", "atom"} <= set(by_group.locator("text").all_text_contents())
    assert by_group.locator("#intervals").count() == 1
    name, png = saved_view(page, "#heat", "PNG")
    assert "41A" in name
    assert png.startswith(b"\x89PNG")
    assert page.locator("#dwell canvas").count() == 6
    assert 0.2 < page.evaluate(_REDDEST_PLACE) < 0.33, "the atom is the second line"
    assert_is_fit_to_share(page)
