"""Screenshots of code as a study would show it, with the true place of every word."""

from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFont

from gazeload_features.syntax.words import Words

FOLDER = Path(matplotlib.get_data_path(), "fonts/ttf")
# The fit knows none of these: two of fixed width, and one that is proportional.
FONTS = {"typewriter": FOLDER / "cmtt10.ttf", "bold": FOLDER / "DejaVuSansMono-Bold.ttf", "sans": None}
THEMES = {
    "light": ["#ffffff", "#eceff3", "#8a8f98", "#1f2328", "#0550ae", "#cf222e", "#6e7781"],
    "dark": ["#1e1e1e", "#2d2d30", "#858585", "#d4d4d4", "#569cd6", "#ce9178", "#6a9955"],
}
JAVA = """\
public class Stack {
    private int[] items = new int[16];
    private int size = 0;

    // Doubles the array when it is full.
    public void push(int item) {
        if (size == items.length) {
            items = Arrays.copyOf(items, 2 * size);
        }
        items[size++] = item;
    }

    public int pop() {
        if (size == 0) {
            throw new IllegalStateException("empty");
        }
        return items[--size];
    }
}"""
QUESTION = [
    "Which of these statements about",
    "the program is true, and what",
    "does it print when it is run?",
]


def font_of(path, size):
    return ImageFont.truetype(path, size) if path else ImageFont.load_default(size)


def render(text, font="bold", theme="light", size=18, clutter=True, uneven=False, seed=0):
    """Draw a picture of 1600 by 1000 pixels. Also return each word's line, column and middle."""
    rng = np.random.default_rng(seed)
    paper, panel, faint, *inks = THEMES[theme]
    picture = Image.new("RGB", (1600, 1000), paper)
    draw = ImageDraw.Draw(picture)
    code = font_of(FONTS.get(font, font), size)
    prose = font_of(FOLDER / "DejaVuSerif.ttf", 17)
    left = int(rng.integers(90, 200))
    pitch = size * rng.uniform(1.3, 1.55)
    y = 90.0
    rows = []
    if clutter:
        draw.rectangle((0, 0, 1600, 44), panel)
        draw.text((left, 12), "Task 3 of 8: read the program below", inks[0], prose)
        draw.rectangle((1100, 60, 1580, 980), panel, faint)
        draw.multiline_text((1130, 110), "\n".join(QUESTION * 2), inks[0], prose, spacing=9)
        for number, name in enumerate(["Back", "Not sure", "Submit"]):
            draw.rounded_rectangle((1130 + 140 * number, 330, 1250 + 140 * number, 372), 6, inks[1])
            draw.text((1150 + 140 * number, 341), name, paper, prose)
        draw.line((left - 12, 80, left - 12, 980), faint)
    for number, line in enumerate(text.split("\n"), 1):
        if clutter:
            draw.rectangle((left - 10, y - 2, 1080, y + pitch - 3), panel if number == 3 else paper)
            draw.text((left - 24, y), str(number), faint, code, anchor="ra")
        words = Words.of(line)
        for start, word in zip(words.starts, words.spelled(), strict=True):
            x = left + code.getlength(line[:start].expandtabs(4))
            draw.text((x, y), word, inks[len(word) % 4], code)
            rows.append((number, start + 1, word, x + code.getlength(word) / 2, y + 0.6 * size))
        y += pitch * (rng.choice([1, 1, 1.3]) if uneven else 1)
    return picture, pd.DataFrame(rows, columns=["true_line", "true_column", "true_word", "x", "y"])
