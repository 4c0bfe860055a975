"""What every page owes its reader, checked in the browser."""

import base64
import csv
import io
import re
from pathlib import Path
from xml.etree import ElementTree

from gazeload.tables.feature_titles import feature_title

_SIDEWAYS_SCROLLERS = """[document.documentElement, ...document.querySelectorAll("div, figure:not(.wide)")]
    .filter(box => box.clientWidth && box.scrollWidth > box.clientWidth + 1)
    .map(box => box.id || box.tagName)"""
_TABLE_COLUMNS = """[...document.querySelectorAll(".exhibit table")].flatMap(
    table => [...table.rows[0].cells].map(
        (_, column) => [...table.tBodies[0]?.rows ?? []].map(row => row.cells[column].textContent)))"""
_DOWNLOADS = """[...document.querySelectorAll(".exhibit")].map(exhibit => [
    exhibit.tagName,
    [...exhibit.querySelectorAll("a[download]")].map(link => [link.download, link.href.split(",")[1]])])"""
_SMALLEST_TEXT = """Math.min(99, ...[...document.querySelectorAll("figure.exhibit text")]
    .filter(text => text.checkVisibility())
    .map(text => parseFloat(getComputedStyle(text).fontSize)
        * Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b)))"""
_PROSE = """[...document.querySelectorAll("p, li, summary, figcaption, #data")]
    .map(element => element.innerText)"""
_LINES = """[...document.querySelectorAll("p, li, tr, figure text, #why .part")]
    .map(element => element.innerText ?? element.textContent)"""
_FIRST_IMPRESSION = """({
    picture: Math.min(1e6, ...[...document.querySelectorAll("svg[role=img], canvas")]
        .filter(picture => picture.checkVisibility())
        .map(picture => picture.getBoundingClientRect().top + scrollY)),
    words: document.body.innerText.split(/\\s+/).filter(Boolean).length,
    screens: document.documentElement.scrollHeight / 800})"""
_TABLES = """[...document.querySelectorAll("div.exhibit")].map(exhibit => [
    [...exhibit.querySelector("tbody").rows].map(row => [...row.cells].map(cell => cell.textContent)),
    exhibit.querySelector("a[download$=csv]").href.split(",")[1]])"""
_RAW_FEATURE_NAME = r"\b[a-z]+__\w+__\w+"
_SENTENCES_WITHOUT_A_SPACE = r"[a-z\d)]\.[A-Z][a-z]+[ :]"


def visit(page, path, place=""):
    page.goto(Path(path).resolve().as_uri() + place)
    return page


def open_all(page):
    """Open every fold, and show every row of every table."""
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    page.evaluate("document.querySelectorAll('.exhibit .more').forEach(button => button.click())")
    return page


def first_impression(page):
    """Measure a page as it opens at 1280 by 800: its first picture's offset, its words and its screens."""
    page.set_viewport_size({"width": 1280, "height": 800})
    # What the browser has put off drawing is visible all the same.
    page.add_style_tag(content="figure { content-visibility: visible !important; }")
    return page.evaluate(_FIRST_IMPRESSION)


def assert_answers_at_a_glance(page):
    impression = first_impression(page)
    assert impression["picture"] <= 650
    assert impression["words"] <= 1200
    assert impression["screens"] <= 6


def saved_view(page, view, form="SVG"):
    """Save a view with its button, and return the file's name and its content."""
    with page.expect_download() as download:
        page.locator(view).first.locator(f":scope > .save >> text={form}").click()
    return download.value.suggested_filename, download.value.path().read_bytes()


def text_of_svg(content):
    return " ".join(ElementTree.fromstring(content).itertext())


def offered_files(page):
    """Collect what each figure and table offers to save, which must be both of its forms."""
    files = {}
    for tag, links in page.evaluate(_DOWNLOADS):
        suffixes = [Path(name).suffix for name, _ in links]
        assert suffixes == ([".svg", ".pdf"] if tag == "FIGURE" else [".csv", ".tex"])
        for name, content in links:
            files[name] = base64.b64decode(content)
    return files


def assert_is_fit_to_share(page):
    """Check that a page reads well, prints, can be saved in parts, and fits a phone."""
    open_all(page)
    assert_saves_its_tables_as_shown(page)
    _assert_reads_well(page)
    assert page.evaluate("getComputedStyle(document.body).printColorAdjust") == "exact"
    _assert_offers_sound_files(page)
    _assert_fits_a_phone(page)


def assert_saves_its_tables_as_shown(page):
    for shown_rows, content in page.evaluate(_TABLES):
        _, *saved_rows = csv.reader(io.StringIO(base64.b64decode(content).decode()))
        # An apostrophe keeps a spreadsheet from running a cell.
        assert _without_apostrophes(saved_rows) == _without_apostrophes(shown_rows)


def _without_apostrophes(rows):
    return [[cell.lstrip("'") for cell in row] for row in rows]


def _assert_reads_well(page):
    empty_columns = [column for column in page.evaluate(_TABLE_COLUMNS) if set(column) == {"-"}]
    assert empty_columns == []
    unlabelled_figures = page.locator("svg:not([aria-hidden]):not([role=img][aria-label*=' '])")
    assert unlabelled_figures.count() == 0
    assert [text for text in page.evaluate(_PROSE) if re.search(_SENTENCES_WITHOUT_A_SPACE, text)] == []
    for line in page.evaluate(_LINES):
        for name in re.findall(_RAW_FEATURE_NAME, line):
            assert feature_title(name).lower() in line.lower()


def _assert_offers_sound_files(page):
    for name, content in offered_files(page).items():
        if name.endswith(".svg"):
            assert ElementTree.fromstring(content).tag == "{http://www.w3.org/2000/svg}svg"
        elif name.endswith(".pdf"):
            assert content.startswith(b"%PDF")
            assert b"/Type3" not in content


def _assert_fits_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate(_SIDEWAYS_SCROLLERS) == []
    assert page.evaluate(_SMALLEST_TEXT) >= 7.5
    page.set_viewport_size({"width": 1280, "height": 720})
