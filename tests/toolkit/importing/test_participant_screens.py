"""Participants' screens. One that no file states is asked for where the result depends on it."""

import numpy as np
import pandas as pd
import pytest

import gazeload
import made_up_exports as made
from gazeload import Editor, InputError, Reading, Stimuli
from made_up_exports import imported, imported_case, saved, warnings_of

ASKED = r"Give `Reading\(screen"


def sweeps(step):
    """Make 60 rests of 200 ms, `step` pixels apart, at 100 Hz."""
    rests = np.repeat(np.arange(60), 20)
    gaze = {"time_ms": 10 * np.arange(len(rests)), "x": 300 + step * (rests % 5), "y": 400}
    pd.DataFrame(gaze).to_csv("gaze.csv", index=False)
    return "gaze.csv"


def test_lines_from_fractions_of_an_unknown_screen_are_not_guessed():
    export = saved("p.csv", made.gazepoint())
    stimuli = Stimuli(code=saved("loop.py", f"{'x' * 90}\n" * 9), editor=Editor(100, 100, 10, 20))
    with pytest.raises(InputError, match=ASKED):
        imported(export, stimuli=stimuli)
    for screen, lines in {(1920, 1080): [1, 2, 4, 3], (1920, 1200): [2, 3, 5, 4]}.items():
        study = imported(export, stimuli=stimuli, reading=Reading(screen=screen))
        assert study.fixations["line"].tolist() == lines
    assert "one of 1920x1080 pixels" in gazeload.read_study(imported(export).folder).config.setup.fixations


def test_the_screen_is_asked_for_only_if_another_one_gives_other_fixations():
    with pytest.raises(InputError, match=ASKED):
        imported(sweeps(30))
    assert len(imported(sweeps(30), reading=Reading(screen=(1280, 720))).fixations) == 60
    clear = imported(sweeps(150))
    assert len(clear.fixations) == 60
    stated = gazeload.read_study(clear.folder).config.setup.fixations
    assert all(fact in stated for fact in ("assumed", "1920 pixels", "531 mm", "650 mm"))


def test_a_screen_is_asked_for_where_the_gaze_does_not_fit_the_picture():
    code = ["T01.png", "T01.py"]
    with pytest.raises(InputError, match=r"2 times as large.*Give `Reading\(screen"):
        imported_case("screens/retina/gaze1.csv", code=code)
    known = imported_case("screens/retina/gaze1.csv", code=code, screen=(1920, 1080))
    fractions = imported_case("screens/retina/gazepoint.csv", code=code)
    assert known.fixations["line"].notna().mean() > 0.95
    assert (known.fixations["line"].fillna(0) == fractions.fixations["line"].fillna(0)).mean() > 0.99


@pytest.mark.parametrize(
    ("name", "options", "readers"),
    [
        ("commonest", {"code": ["loop.py", "loop.png"], "placement": "fit"}, "ABC"),
        ("one_each", {"code": ["loop.py", "shots"]}, "AB"),
    ],
)
def test_readers_with_different_screens_get_the_same_lines(name, options, readers):
    study = imported_case(f"screens/{name}/fix.csv", labels=["people.csv"], **options)
    lines = study.fixations.groupby("participant")["line"]
    assert lines.count().to_dict() == dict.fromkeys(readers, 12)
    assert lines.agg(tuple).nunique() == 1


def test_a_screen_that_is_not_known_is_named_and_a_placement_that_is_not_is_asked_for():
    options = {"code": ["loop.py", "loop.png"], "labels": ["people.csv"], "screen": (800, 600)}
    assert "that of C is not known" in warnings_of(
        imported_case("screens/not_in_sheet/fix.csv", placement="fit", **options)
    )
    with pytest.raises(InputError, match=r"another screen or display scaling: B.*placement"):
        imported_case("screens/not_in_sheet/fix.csv", **options)


def people(*rows):
    columns = ["participant", "screen_width", "screen_height", "display_scaling"]
    return pd.DataFrame(rows, columns=columns)


@pytest.mark.parametrize("entry", [("B", 2880, 1800, 1), ("B", 1920, 1200, 1.5)])
def test_the_same_eyes_on_two_screens_have_the_same_fixations(entry):
    rng = np.random.default_rng(0)
    points = np.repeat(500 + rng.uniform(0, 500, (60, 2)), 20, 0) + rng.normal(0, 8, (1200, 2))
    recordings = [
        pd.DataFrame({"participant": name, "time_ms": np.arange(1200) * 1000 / 60, "x": x, "y": y})
        for name, (x, y) in {"A": points.T, "B": 1.5 * points.T + 5}.items()
    ]
    labels = people(("A", 1920, 1200, 1), entry)
    gaze = saved("gaze.csv", made.table(pd.concat(recordings)))
    study = imported(gaze, labels=labels, stimuli=Stimuli(placement="fit"))
    assert study.fixations.groupby("participant")["duration_ms"].agg(tuple).nunique() == 1


def test_fractions_are_of_the_screen_in_the_sheet():
    stimuli = Stimuli(code=saved("loop.py", f"{'x' * 90}\n" * 9), editor=Editor(100, 100, 10, 20))
    study = imported(saved("p.csv", made.gazepoint()), stimuli=stimuli, labels=people(("p", 1920, 1200, 1)))
    assert study.fixations["line"].tolist() == [2, 3, 5, 4]


def test_a_scaled_display_may_be_stated_in_either_pixels():
    folder = made.INPUTS / "screens/one_each"
    fixations = pd.read_csv(folder / "fix.csv")
    sheet = pd.read_csv(folder / "people.csv").set_index("participant")
    width, height = sheet.loc["B", ["screen_width", "screen_height"]]
    scaled = fixations.query("participant == 'B'")
    copies = [
        scaled.assign(participant=name, x=scaled["x"] * factor, y=scaled["y"] * factor, duration_ms=duration)
        for name, factor, duration in [("physical", 1.5, 201), ("logical", 1.5, 202), ("unaware", 1, 203)]
    ]
    labels = people(
        ("A", *sheet.loc["A", ["screen_width", "screen_height"]], 1),
        ("B", width, height, 1),
        ("physical", 1.5 * width, 1.5 * height, 1.5),
        ("logical", width, height, 1.5),
        ("unaware", 1.5 * width, 1.5 * height, 1.5),
    )
    study = imported(
        saved("fix.csv", made.table(pd.concat([fixations, *copies]))),
        labels=labels,
        stimuli=Stimuli(code=[folder / "loop.py", folder / "shots"]),
        reading=Reading(screen=tuple(sheet.loc["A", ["screen_width", "screen_height"]].tolist())),
    )
    lines = study.fixations.groupby("participant")["line"]
    assert lines.count().tolist() == [12] * 5
    assert lines.agg(tuple).nunique() == 1


def test_screenshots_of_several_screens_ask_who_had_which():
    with pytest.raises(InputError, match=r"a screenshot for each of several screens.*screen_width"):
        imported_case("screens/one_each/fix.csv", code=["loop.py", "shots"])


def test_missing_screenshots_are_named_before_any_is_searched():
    with pytest.raises(InputError, match=r"screenshots are missing: loop at \d+x\d+.*placement"):
        imported_case("screens/commonest/fix.csv", code=["loop.py", "loop.png"], labels=["people.csv"])
