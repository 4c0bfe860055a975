"""What every page owes its reader, checked in the browser."""

import base64
import io
import re
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd

from gazeload.tables.feature_titles import feature_title

_SCROLLING = """[document.documentElement, ...document.querySelectorAll("div, figure:not(.wide)")]
    .filter(one => one.clientWidth && one.scrollWidth > one.clientWidth + 1).map(one => one.id ||
    one.tagName)"""
_COLUMNS = """[...document.querySelectorAll(".exhibit table")].flatMap(table => [...table.rows[0].cells].map(
    (_, at) => [...table.tBodies[0]?.rows ?? []].map(row => row.cells[at].textContent)))"""
_OFFERS = """[...document.querySelectorAll(".exhibit")].map(one => [one.tagName,
    [...one.querySelectorAll("a[download]")].map(link => [link.download, link.href.split(",")[1]])])"""
_SMALLEST_TEXT = """Math.min(99, ...[...document.querySelectorAll("figure.exhibit text")].filter(
    one => one.checkVisibility()).map(one => parseFloat(getComputedStyle(one).fontSize)
    * Math.hypot(one.getScreenCTM().a, one.getScreenCTM().b)))"""
_PROSE = """[...document.querySelectorAll("p, li, summary, figcaption, #data")].map(one => one.innerText)"""
_LINES = """[...document.querySelectorAll("p, li, tr, figure text, #why > div")].map(
    one => one.innerText ?? one.textContent)"""
_RAW_NAME = r"\b[a-z]+__\w+__\w+"


def visit(page, path, place=""):
    page.goto(Path(path).resolve().as_uri() + place)
    return page


def offered_files(page):
    """What each figure and table offers to save, which is both of its forms."""
    files = {}
    for tag, links in page.evaluate(_OFFERS):
        assert [Path(name).suffix for name, _ in links] == (
            [".svg", ".pdf"] if tag == "FIGURE" else [".csv", ".tex"]
        )
        files |= {name: base64.b64decode(content) for name, content in links}
    return files


def assert_is_fit_to_share(page):
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    assert [column for column in page.evaluate(_COLUMNS) if set(column) == {"-"}] == []
    assert page.locator("svg:not([aria-hidden]):not([role=img][aria-label*=' '])").count() == 0
    assert page.evaluate("getComputedStyle(document.querySelector('td')).printColorAdjust") == "exact"
    assert [text for text in page.evaluate(_PROSE) if re.search(r"[a-z\d)]\.[A-Z][a-z]+[ :]", text)] == []
    for line in page.evaluate(_LINES):
        assert all(feature_title(name).lower() in line.lower() for name in re.findall(_RAW_NAME, line)), line
    for name, content in offered_files(page).items():
        if name.endswith(".svg"):
            assert ElementTree.fromstring(content).tag == "{http://www.w3.org/2000/svg}svg"
        elif name.endswith(".pdf"):
            assert content.startswith(b"%PDF")
            assert b"/Type3" not in content
        elif name.endswith(".csv"):
            assert pd.read_csv(io.BytesIO(content)).shape[1] > 1
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate(_SCROLLING) == []
    assert page.evaluate(_SMALLEST_TEXT) >= 7.5
    page.set_viewport_size({"width": 1280, "height": 720})
