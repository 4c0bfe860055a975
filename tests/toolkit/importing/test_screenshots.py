"""Lines, columns and words from a screenshot."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import gazeload
from gazeload import Editor, Reading, Stimuli
from gazeload.datasets.simulated_reading import make_program
from rendered_screens import JAVA, render
from support import real_data

SHORT_JAVA = "\n".join(JAVA.split("\n")[:8])


def program(seed):
    return "\n".join(make_program(np.random.default_rng(seed)).text)


def small_screenshot():
    """Draw a picture of 800 by 500 pixels that has only the code, which is quick to fit."""
    picture, words = render(SHORT_JAVA, clutter=False)
    return picture.crop((0, 0, 800, 500)), words


def imported(picture, words, text=None, name="task.png", screen=None, labels=(), **stimuli):
    """Import a fixation on each word. Return the words with the places that those get, and the notes."""
    Path("lab").mkdir()
    picture.save(f"lab/{name}")
    if text:
        Path("lab/task.txt").write_text(text)
    gaze = words.filter(["participant", "x", "y"]).assign(
        task="task", onset_ms=words.index * 250, duration_ms=200
    )
    gaze.to_csv("gaze.csv", index=False)
    options = {"stimuli": Stimuli(code="lab", **stimuli), "reading": Reading(screen=screen), "labels": labels}
    notes = gazeload.import_study("gaze.csv", "study", **options).notes
    fixations = gazeload.read_study("study").fixations.sort_values("onset_ms").reset_index(drop=True)
    return words.join(fixations.reindex(columns=["line", "column", "word"])), " ".join(notes["note"])


def share_right(rows):
    in_word = (rows["column"] - rows["true_column"]).between(0, rows["true_word"].str.len() - 1)
    return ((rows["line"] == rows["true_line"]) & in_word & (rows["word"] == rows["true_word"])).mean()


@pytest.mark.parametrize(
    ("font", "theme", "text"),
    [("typewriter", "light", program(7)), ("bold", "dark", JAVA), ("sans", "dark", JAVA)],
    ids=["typewriter", "bold", "sans"],
)
def test_words_get_their_line_and_column_despite_clutter(font, theme, text):
    rows, notes = imported(*render(text, font, theme, size=17, uneven=theme == "dark", seed=len(font)), text)
    assert share_right(rows) >= 0.99
    assert "The code fits it" in notes


@pytest.mark.parametrize(("font", "theme"), [("bold", "dark"), ("sans", "light")])
def test_without_the_source_the_rows_of_ink_are_the_lines(font, theme):
    rows, _ = imported(*render(JAVA, font, theme, uneven=True))
    assert (rows["line"] == rows["true_line"]).all()


def test_a_jpeg_with_tabs_and_a_part_of_the_source_fits():
    picture, words = render(JAVA.replace("    ", "\t"), seed=3)
    rows, notes = imported(
        picture,
        words,
        "import java.util.*;\n\n" + JAVA.replace("    ", "\t") + "\n" * 40 + JAVA[:20],
        "task.jpg",
    )
    assert share_right(rows.assign(line=rows["line"] - 2)) >= 0.99
    assert "from line 3 to 21" in notes


@pytest.mark.parametrize("other", [program(2), "x = 1"], ids=["like program", "one line"])
def test_a_source_that_does_not_fit_gives_no_lines_and_says_so(other):
    rows, notes = imported(*render(program(1)), other)
    assert rows["line"].isna().all()
    assert "No line is taken from this screenshot. Only" in notes


@pytest.mark.parametrize(
    ("content", "text"),
    [("blank", None), ("noise", None), ("noise", JAVA), ("tiny", JAVA)],
    ids=["blank", "noise", "noise with source", "tiny with source"],
)
def test_a_picture_without_text_gives_no_lines(content, text):
    pixels = np.random.default_rng(0).integers(0, 256, (1, 1) if content == "tiny" else (300, 400), np.uint8)
    rows, notes = imported(
        Image.fromarray(pixels * (content != "blank")), pd.DataFrame({"x": [1], "y": 1}), text
    )
    assert rows["line"].isna().all()
    assert "No line is taken" in notes


@pytest.mark.parametrize(
    ("screen", "placement", "factor", "shift"),
    [
        ((960, 540), None, 1, (80, 20)),
        ((400, 250), None, 0.5, (0, 0)),
        ((960, 540), "top-left", 1, (0, 0)),
        ((960, 540), "fit", 1.08, (48, 0)),
        ((1200, 750), "stretch", 1.5, (0, 0)),
    ],
)
def test_a_screenshot_of_another_size_than_the_screen(screen, placement, factor, shift):
    picture, words = small_screenshot()
    words[["x", "y"]] = words[["x", "y"]] * factor + list(shift)
    assert share_right(imported(picture, words, SHORT_JAVA, screen=screen, placement=placement)[0]) == 1


def test_a_smaller_screenshot_of_the_screens_shape_is_not_guessed_at():
    rows, notes = imported(*small_screenshot(), SHORT_JAVA, screen=(1200, 750))
    assert rows["line"].isna().all()
    assert "Say how it was shown" in notes


def test_a_sheet_gives_each_participants_screen_and_scaling():
    picture, words = small_screenshot()
    large = words.assign(
        participant="b", x=(words["x"] - 400) * 1.25 + 640, y=(words["y"] - 250) * 1.25 + 360
    )
    Path("people.csv").write_text(
        "participant,Screen width,Screen height,Display scaling\na,,,\nb,1280,720,125%\n"
    )
    both = pd.concat([words.assign(participant="a"), large], ignore_index=True)
    rows, _ = imported(picture, both, SHORT_JAVA, screen=(800, 500), labels="people.csv", placement="centre")
    assert share_right(rows) == 1


@pytest.mark.parametrize(
    ("across", "down", "misses"), [(0, 0, False), (0, 0.5, True), (0, 1, True), (70, 0, True)]
)
def test_given_boxes_that_miss_the_ink_are_pointed_out(across, down, misses):
    picture, words = render(JAVA)
    first, pitch = words.iloc[0], (words["y"].max() - words["y"].min()) / 18
    width = (words["x"][1] - first["x"]) / 6.5
    editor = Editor(first["x"] - 3 * width + across, first["y"] + (down - 0.5) * pitch, width, pitch)
    assert ("The boxes miss" in imported(picture, words, JAVA, editor=editor)[1]) == misses


def test_the_lines_of_emips_screens_agree_with_its_own_boxes():
    folder = real_data("emip")
    pd.read_csv(folder / "fixations.csv").groupby("task").head(20).to_csv("gaze.csv", index=False)
    gazeload.import_study("gaze.csv", "study", stimuli=Stimuli(code=folder / "screens"))
    boxes = gazeload.read_study("study").boxes
    assert boxes.groupby("task")["line"].nunique().tolist() == [18, 18, 13, 22, 22, 14]
    for task in ("rectangle_java2", "vehicle_java2"):
        theirs = pd.read_csv(real_data("formats") / f"smi/{task}.csv").query("level == 'line'")
        words = boxes[boxes["task"] == task].groupby("line")
        ours = words.agg({"left": "min", "top": "min", "right": "max", "bottom": "max"})
        np.testing.assert_allclose(ours, theirs[["x1", "y1", "x2", "y2"]], atol=10)
