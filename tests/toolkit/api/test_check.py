import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import gazeload
import made_up_exports as made
from browsing import assert_is_fit_to_share, visit
from gazeload import Editor, Reading, Stimuli
from made_up_exports import imported, saved
from support import command, fixations


@pytest.fixture
def tables(simulated):
    return {path.stem: pd.read_csv(path) for path in simulated.glob("*.csv")}


def problems(study, **options):
    found = gazeload.check(study, **options).findings.query("severity != 'note'").fillna("")
    assert (found["remedy"] != "").all()
    return set(map(tuple, found[["severity", "code", "participant", "task"]].to_numpy()))


def test_a_sound_study_has_no_problem(simulated):
    result = gazeload.check(simulated)
    assert not problems(simulated)
    assert result.trials["rate_hz"].tolist() == pytest.approx([60] * 18, abs=0.1)
    assert result.balance.query("target == 'understood'")["rows"].sum() == 18


FAULTS = {
    ("error", "data_loss"): (
        "samples",
        lambda rows: rows.assign(x=np.where(rows.index % 3 == 0, 500, np.nan)),
    ),
    ("warning", "data_loss"): ("samples", lambda rows: rows[rows.index % 400 < 280]),
    ("warning", "sampling_rate"): ("samples", lambda rows: rows[::2]),
    ("warning", "no_samples"): ("samples", lambda rows: rows[:0]),
    ("warning", "clocks"): ("samples", lambda rows: rows.assign(time_ms=rows["time_ms"] + 1e6)),
    ("warning", "off_code"): (
        "fixations",
        lambda rows: rows.assign(line=rows["line"].where(rows.index % 2 == 0)),
    ),
    ("error", "durations"): ("fixations", lambda rows: rows.assign(duration_ms=20)),
    ("warning", "overlap"): ("fixations", lambda rows: rows.assign(duration_ms=rows["duration_ms"] + 200)),
    ("warning", "few_fixations"): ("fixations", lambda rows: rows[:5]),
    ("warning", "missing_labels"): ("trials", lambda rows: rows[:0]),
}


@pytest.mark.parametrize("fault", FAULTS, ids="-".join)
def test_a_fault_is_found_in_its_trial_alone(tables, fault):
    name, spoil = FAULTS[fault]
    chosen = (tables[name]["participant"] == "P03") & (tables[name]["task"] == "T02")
    tables["samples"]["x"] = 500
    tables[name] = pd.concat([tables[name][~chosen], spoil(tables[name][chosen])])
    assert problems(tables) == {(*fault, "P03", "T02")}


def test_orphaned_and_unbalanced_labels(tables):
    tables["trials"] = pd.concat([tables["trials"], tables["trials"][:1].assign(participant="P99")])
    tables["trials"]["rare"] = np.arange(19) == 3
    tables["highlights"] = tables["highlights"].query("participant != 'P01'")
    orphan = ("warning", "orphaned_labels", "P99", "T01")
    assert problems(tables) == {
        orphan,
        ("warning", "class_balance", "", ""),
        ("warning", "missing_labels", "P01", ""),
    }
    assert problems(tables, target="understood") == {orphan}


def test_a_remedy_can_be_pasted_into_study_toml(lab):
    stimuli = Stimuli(editor=Editor(100, 100, 11, 30))
    folder = imported(lab, reading=Reading(columns={"task": "snippet"}), stimuli=stimuli).folder
    samples = pd.read_parquet(folder / "samples.parquet")
    samples.loc[(samples["participant"] == "P01") & (samples["time_ms"] < 4000), "pupil"] = np.nan
    samples.loc[samples["participant"] == "P03", "x"] = np.nan
    samples.to_parquet(folder / "samples.parquet")
    findings = gazeload.check(folder, target="demanding").findings.query("severity != 'note'")
    expected = {("P01", "lost_baseline"), ("P02", "offset"), ("P03", "data_loss")}
    assert set(zip(findings["participant"], findings["code"], strict=True)) == expected
    with (folder / "study.toml").open("a") as config:
        config.write("\n".join(["", *findings["toml"]]))
    assert {code for _, code, *_ in problems(folder, target="demanding")} == {"lost_baseline"}
    assert gazeload.read_study(folder).config.exclude[0].reason == "100% data loss"


def test_the_command_changes_nothing_and_is_strict_on_request(simulated):
    shutil.copytree(simulated, "study")
    Path("study/code/T01.py").unlink()
    before = sorted(Path("study").rglob("*"))
    lenient, strict = (
        subprocess.run(command("check", "study", *flag), capture_output=True, text=True)
        for flag in ([], ["--strict"])
    )
    assert (lenient.returncode, strict.returncode, sorted(Path("study").rglob("*"))) == (0, 1, before)
    assert "T01.py is not a file" in lenient.stdout
    assert Path("study-check/check.html").is_file()


def test_a_study_of_ready_made_features_has_its_balance(icpc):
    balance = gazeload.check(icpc, target="revised", out="check").balance
    assert balance.groupby("value")["rows"].sum().to_dict() == {"0": 632, "1": 190}


def test_a_trial_far_down_the_page_is_drawn_as_it_comes_near(browser_page):
    trials = pd.concat(fixations([1, 2, 1], participant=f"p{n}") for n in range(90))
    gazeload.check({"fixations": trials}, out="check")
    browser_page.goto(Path("check/check.html").resolve().as_uri())
    last = browser_page.locator("figure").last
    assert last.locator("circle").count() == 0
    last.scroll_into_view_if_needed()
    last.locator("circle").first.wait_for()
    assert last.locator("circle").count() == 3


def test_the_page_draws_each_trial_and_keeps_text_as_text(browser_page):
    ids = ["</script><img src=x onerror=alert(1)>", 'a" & 50%']
    study = {
        "fixations": pd.concat(
            fixations([1, 2, 1], participant=name, task=task) for name in ids for task in "ab"
        ),
        "sources": pd.DataFrame({"task": ["a", "b"], "text": "</text><script>alert(1)</script>\nx = 1"}),
    }
    gazeload.check(study, out="check")
    browser_page.goto(Path("check/check.html").resolve().as_uri())
    assert browser_page.locator("figure circle").count() == 12
    assert "</text><script>alert(1)</script>" in browser_page.locator("defs text").all_text_contents()
    browser_page.select_option("#participant", ids[0])
    browser_page.select_option("#task", "b")
    assert browser_page.locator("figure:visible figcaption b").all_text_contents() == [f"{ids[0]} / b"]


def test_a_screenshot_lies_under_the_fixations():
    Image.new("RGB", (800, 600), "white").save("loop.png")
    study = imported(saved("p.asc", made.asc()), "loop.png", reading=Reading(screen=(1000, 600)))
    gazeload.check(study.folder, out="check")
    assert '<image x="100.0" y="0.0" width="800.0" height="600.0"' in Path("check/check.html").read_text()


@pytest.mark.parametrize("places", [{"x": np.arange(20) * 40, "y": 100}, {}])
def test_fixations_off_the_code_are_drawn_and_the_worst_trial_comes_first(browser_page, places):
    trials = [
        fixations([1] * (20 - off) + [None] * off, participant=who, task=task, **places)
        for who, task, off in [
            ("a", "t", 0),
            ("b", "t", 9),
            ("c", "t", 12),
            ("d", "t", 17),
            ("a", "cross", 20),
        ]
    ]
    checked = gazeload.check({"fixations": pd.concat(trials)}, out="out")
    assert checked.participants["off_code"].tolist() == [0, 0.45, 0.6, 0.85]
    assert checked.findings["participant"].dropna().tolist() == ["d", "c", "b"]
    page = visit(browser_page, "out/check.html")
    cards = page.locator("#trials figure").all()[:3]
    assert [(one.get_attribute("data-participant"), one.locator("circle.off").count()) for one in cards] == [
        ("d", 17),
        ("c", 12),
        ("b", 9),
    ]
    assert_is_fit_to_share(page)
    visit(page, "out/check.html", "#participant=c&task=t").wait_for_selector("#trial-4", state="hidden")
    assert page.locator("#trials figure:visible").count() == 1


@pytest.fixture(scope="module")
def corrected(lab, tmp_path_factory):
    """The simulated tracker of P02 is off by a line, which the import corrects."""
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
    assert [one.get_attribute("data-participant") for one in cards] == ["P02", "P02"]
    assert float(cards[0].get_attribute("data-changed")) >= float(cards[1].get_attribute("data-changed")) > 0
    assert (cards[0].locator("svg").count(), cards[0].locator(".trails").count()) == (1, 1)
    assert cards[0].locator("circle.changed").count() > 10
    assert re.match(r"Corrected by \d\d pixels", cards[0].locator(".moved").inner_text())
    assert "orrect" not in page.text_content("#trials figure[data-participant=P01]")
    assert "moved the fixations of 2 of 6 trials" in page.inner_text("#data")


def test_the_lines_beside_a_drawing_do_what_they_say(browser_page, corrected):
    page = visit(browser_page, corrected / "check/check.html")
    card = page.locator("#trials figure[data-participant=P02][data-task=T01]")
    assert card.locator("summary").text_content() == "Lines for study.toml"
    keep = card.locator("p:has-text('keep it as it was recorded') + pre").text_content()
    drop = page.text_content("[data-participant=P03][data-task=T02] p:has-text('from all results') + pre")
    with (shutil.copytree(corrected / "study", Path("study")) / "study.toml").open("a") as config:
        config.write(f"\n{keep}\n{drop}\n")
    gazeload.check("study", out="again")
    visit(page, "again/check.html")
    assert (page.locator("#trials figure").count(), page.locator("#trials .moved").count()) == (5, 1)


@pytest.mark.parametrize("width", [1280, 390])
def test_an_enlarged_drawing_grows_and_stays_in_view(browser_page, corrected, width):
    browser_page.set_viewport_size({"width": width, "height": 800})
    small = visit(browser_page, corrected / "check/check.html").locator("#trials svg").last
    small.click()
    large = browser_page.locator("#large svg").bounding_box()
    assert large["width"] > 2 * small.bounding_box()["width"]
    assert 0 <= large["y"] < 400


def test_ids_sort_as_numbers(browser_page):
    trials = [fixations([1, 2, 1] * 5, participant=name) for name in ("P10", "P2", "P1")]
    gazeload.check({"fixations": pd.concat(trials)}, out="out")
    page = visit(browser_page, "out/check.html")
    assert page.locator("#participant option").all_inner_texts() == ["all", "P1", "P2", "P10"]
    assert page.locator("#trials figcaption b").all_text_contents() == ["P1 / t", "P2 / t", "P10 / t"]


def test_it_counts_what_a_study_has(icpc, formats):
    gazeload.check(icpc, out="icpc")
    assert "15 participants and 135 trials." in Path("icpc/check.html").read_text(encoding="utf-8")
    gazeload.import_study(
        [formats / "eyelink/reading1000.asc", formats / "eyelink/reading1000_IA_1.ias"], "study"
    )
    checked = gazeload.check("study", target="condition")
    assert checked.balance["rows"].tolist() == [8, 8]
    assert "only 1 of its 16 trials" in checked.findings.set_index("code").loc["class_balance", "message"]
