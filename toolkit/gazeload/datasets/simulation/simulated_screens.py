"""A simulated program as its readers saw it, with line numbers and a question beside the code."""

from pathlib import Path

from PIL import Image, ImageDraw

from gazeload.datasets.simulation.programs import Program
from gazeload.datasets.simulation.simulated_reader import CHARACTER_PX, LINE_PX, MARGIN_PX
from gazeload.importing.stimuli.source_fit import FONTS, loaded_font

_SCREEN = (1920, 1080)
_QUESTION = "Simulated task\n\nWhat does this program print?\nMark the lines that you found demanding."


def write_screen(program: Program, path: Path) -> None:
    draw = ImageDraw.Draw(picture := Image.new("L", _SCREEN, "white"))
    code, prose = (loaded_font(font).font_variant(size=18) for font in FONTS[:2])
    for number, line in enumerate(program.text, 1):
        middle = MARGIN_PX + (number - 0.5) * LINE_PX
        draw.text((MARGIN_PX - 2 * CHARACTER_PX, middle), str(number), "grey", code, "rm")
        for column, letter in enumerate(line):
            draw.text((MARGIN_PX + column * CHARACTER_PX, middle), letter, "black", code, "lm")
    draw.multiline_text((1300, MARGIN_PX), _QUESTION, "black", prose, spacing=10)
    picture.save(path, compress_level=1)
