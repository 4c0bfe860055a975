"""Make the tutorial's pictures. Follow the tutorial in some folder, and run this script there.

The pictures show results only, as the recordings and the code of the study are not ours to publish.
"""

import io
import shutil
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

WIDTH = 1200
# Each picture's page, the element at which it begins, and the one before which it ends.
PICTURES = {
    "check": ("fse-check/check.html", "h1", "#drawings"),
    "describe": ("fse-describe/describe.html", "h1", "#code"),
    "answers": ("results/report.html", "h1", "#evidence"),
    "ladder": ("results/report.html", "#evidence", "#groups"),
    "groups": ("results/report.html", "#groups", "#claims"),
    "reasons": ("scores.html", "h1", "#code"),
}

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    for name, (path, *ends) in PICTURES.items():
        page = browser.new_page(viewport={"width": WIDTH, "height": 900})
        page.goto(Path(path).resolve().as_uri())
        top, bottom = (page.locator(selector).first.bounding_box()["y"] - 4 for selector in ends)
        shot = page.screenshot(
            full_page=True, clip={"x": 0, "y": top, "width": WIDTH, "height": bottom - top}
        )
        Image.open(io.BytesIO(shot)).convert("RGB").quantize(256, dither=Image.Dither.NONE).save(
            Path(__file__).with_name("pictures") / f"{name}.png", optimize=True
        )
