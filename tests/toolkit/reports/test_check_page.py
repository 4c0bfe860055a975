"""The page of `check`, in a browser."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import gazeload
from browsing import assert_answers_at_a_glance, assert_is_fit_to_share, saved_view, text_of_svg, visit
from gazeload import Editor, Reading, Stimuli
from made_up_exports import asc, imported, saved
from support import fixations


def participants_of(cards):
    return [card.get_attribute("data-participant") for card in cards]


def test_ids_sort_as_numbers_and_a_trial_far_down_is_drawn_as_it_comes_near(browser_page):
    names = [f"P{number}" for number in range(1, 71)]
    trials = [fixations([1, 2, 1], participant=name) for name in reversed(names)]
    gazeload.check({"fixations": pd.concat(trials)}, out="check")
    page = visit(browser_page, "check/check.html")
    assert page.locator("#participant option").all_inner_texts() == ["all", *names]
    assert page.locator("#trials figcaption b").all_text_contents() == [f"{name} / t" for name in names]

    assert_answers_at_a_glance(page)
    page.click("#all-trials")
    last = page.locator("#trials figure").last
    assert last.locator("circle").count() == 0
    last.scroll_into_view_if_needed()
    last.locator("circle").first.wait_for()
    assert last.locator("circle").count() == 3


def test_without_findings_the_most_unusual_trial_is_first_and_every_link_opens_its_trial(browser_page):
    counts = {f"P{number}": 100 + 3 * number for number in range(1, 10)} | {"P10": 12}
    trials = [fixations([1, 2] * count, participant=name) for name, count in counts.items()]
    trials.append(fixations([1, 2] * 110, participant="P1", task="u"))
    result = gazeload.check({"fixations": pd.concat(trials)}, out="check")
    assert result.findings["participant"].dropna().empty
    page = visit(browser_page, "check/check.html")
    cards = page.locator("#trials figure:visible")
    assert participants_of(cards.all())[0] == "P10"
    assert "unusual" in cards.first.inner_text()
    page.select_option("#sort", label="fixations: most")
    assert participants_of(cards.all())[:3] == ["P9", "P8", "P7"]

    page.locator("#spread [data-measure=seconds] a", has_text="P10 / t").click()
    assert page.locator(".chosen b").inner_text() == "P10 / t"
    page.click("#each > summary")
    for row in page.locator("#table-trials tbody tr").all()[-2:]:
        row.locator("a").click()
        assert cards.locator("b").all_inner_texts() == [" / ".join(row.locator("td").all_inner_texts()[:2])]

    visit(page, "check/check.html", "#participant=P2&task=u").wait_for_selector("#no-match")
    page.click("#no-match a")
    assert cards.count() == 6


def test_the_page_draws_each_trial_and_keeps_text_as_text(browser_page):
    names = ["</script><img src=x onerror=alert(1)>", 'a" & 50%']
    markup = "</text><script>alert(1)</script>"
    trials = [fixations([1, 2, 1], participant=name, task=task) for name in names for task in "ab"]
    sources = pd.DataFrame({"task": ["a", "b"], "text": f"{markup}\nx = 1"})
    gazeload.check({"fixations": pd.concat(trials), "sources": sources}, out="check")
    page = visit(browser_page, "check/check.html")
    assert page.locator("#trials circle").count() == 12
    assert markup in page.locator("defs text").all_text_contents()
    page.select_option("#participant", names[0])
    page.select_option("#task", "b")
    assert page.locator("#trials figure:visible b").all_text_contents() == [f"{names[0]} / b"]


def test_a_screenshot_lies_under_the_fixations():
    Image.new("RGB", (800, 600), "white").save("loop.png")
    study = imported(saved("p.asc", asc()), "loop.png", reading=Reading(screen=(1000, 600)))
    gazeload.check(study.folder, out="check")
    page = Path("check/check.html").read_text(encoding="utf-8")
    assert '<image x="100.0" y="0.0" width="800.0" height="600.0"' in page


@pytest.mark.parametrize("pixels", [{"x": np.arange(20) * 40, "y": 100}, {}], ids=["pixels", "lines only"])
def test_fixations_off_the_code_are_drawn_and_the_worst_trial_comes_first(browser_page, pixels):
    off_code = {("a", "t"): 0, ("b", "t"): 9, ("c", "t"): 12, ("d", "t"): 17, ("a", "cross"): 20}
    trials = [
        fixations([1] * (20 - count) + [None] * count, participant=participant, task=task, **pixels)
        for (participant, task), count in off_code.items()
    ]
    result = gazeload.check({"fixations": pd.concat(trials)}, out="out")
    assert result.participants["off_code"].tolist() == [0, 0.45, 0.6, 0.85]
    assert result.findings["participant"].dropna().tolist() == ["d", "c", "b"]

    page = visit(browser_page, "out/check.html")
    cards = page.locator("#trials figure").all()[:3]
    assert participants_of(cards) == ["d", "c", "b"]
    assert [card.locator("circle.off").count() for card in cards] == [17, 12, 9]
    cards[0].locator(".enlarge").press("Enter")
    assert "85% of the fixations" in page.inner_text("#large")
    name, svg = saved_view(page, "#enlarged")
    assert name == "Fixations of d t.svg"
    assert "85% of the fixations" in text_of_svg(svg)
    assert svg.count(b'class="off"') >= 17
    page.keyboard.press("Escape")
    assert_is_fit_to_share(page)
    visit(page, "out/check.html", "#participant=c&task=t").wait_for_selector("#trial-4", state="hidden")
    assert page.locator("#trials figure:visible").count() == 1


@pytest.fixture(scope="module")
def corrected(lab, tmp_path_factory):
    """A folder with a study and its page. The tracker of P02 is off by a line, which the import corrects."""
    folder = tmp_path_factory.mktemp("corrected")
    gazeload.import_study(
        lab / "exports",
        folder / "study",
        reading=Reading(columns={"task": "snippet"}),
        stimuli=Stimuli(code=lab / "code", editor=Editor(100, 100, 11, 30), correct_drift=True),
    )
    gazeload.check(folder / "study", out=folder / "check")
    return folder


def test_corrected_trials_can_be_picked_out_and_show_what_moved(browser_page, corrected):
    page = visit(browser_page, corrected / "check/check.html")
    page.check("#corrected")
    page.reload()
    cards = page.locator("#trials figure:visible").all()
    assert participants_of(cards) == ["P02", "P02"]
    first, second = cards
    changed = [json.loads(card.get_attribute("data-values"))["changed"] for card in (first, second)]
    assert changed[0] >= changed[1] > 0
    assert first.locator("svg").count() == first.locator(".trails").count() == 1
    assert first.locator("circle.changed").count() > 10
    assert re.search(r"\b\d\d pixels", first.locator(".moved").inner_text())
    assert page.locator("#trials figure[data-participant=P01] .moved").count() == 0
    assert "2 of 6 trials" in page.text_content("#data")


def test_the_lines_beside_a_drawing_do_what_they_say(browser_page, corrected, caplog):
    page = visit(browser_page, corrected / "check/check.html")
    keep = page.text_content("[data-participant=P02][data-task=T01] p:has-text('as it was recorded') + pre")
    drop = page.text_content("[data-participant=P03][data-task=T02] p:has-text('exclude') + pre")
    shutil.copytree(corrected / "study", "study")
    with Path("study/study.toml").open("a") as config:
        config.write(f"\n{keep}\n{drop}\n")
    with caplog.at_level("INFO"):
        gazeload.check("study", out="again", correct_drift=True)
    visit(page, "again/check.html")
    assert page.locator("#trials figure").count() == 5
    assert page.locator("#trials .moved").count() == 1
    assert "corrected in 1 of 5 trials" in caplog.text
    assert page.locator("#trials figure:has(.uncorrected) b").all_text_contents() == ["P02 / T01"]


def test_an_enlarged_drawing_grows_and_stays_in_view_on_a_desk_and_on_a_phone(browser_page, corrected):
    page = visit(browser_page, corrected / "check/check.html")
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        small = page.locator("#trials svg").last
        small.click()
        large = page.locator("#large svg").bounding_box()
        assert large["width"] > 2 * small.bounding_box()["width"]
        assert 0 <= large["y"] < 400
        page.click("#large form button")
