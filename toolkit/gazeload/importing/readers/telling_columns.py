"""The columns of a plain table that nobody has named, and that still change what its rows mean."""

import re
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from gazeload.importing.readers.export import ExportFile
from gazeload.importing.readers.reading_options import EYES, SIGNALS
from gazeload.importing.readers.vendor_table import VendorTable, squashed
from gazeload_base.errors import argument

_ID = "(id|name|index|number|nr|no)?"
_TRIAL_HEADER = f"trial{_ID}"
_KEY_HEADERS = {
    "participant": [f"(participant|subject|respondent){_ID}"],
    "task": [f"(task|stimulus|stimuli|stim|snippet|image|media)({_ID}|file)", _TRIAL_HEADER],
}

_FIXATION_EVENT = r"(e?fix|fixation|visual intake)s?([ _-]?(l|r|left|right))?"
_OTHER_EVENT = r"e?(sacc|saccade|blink)s?([ _-]?\w+)?"
_SAMPLE_KIND = r"smp|samples?|gaze|eye|et|eye ?tracker"
_LOST_KIND = r"blinks?|lost|missing|invalid"
_KIND_HEADER = r".*(type|kind|event|group|source|sensor)"
_MESSAGE_HEADER = r"(event|message|msg|marker|trigger)s?"

_EYE_WORDS = {"l": "left", "left": "left", "r": "right", "right": "right"}
_PUPIL_CORE_EYES = {"0": "right", "1": "left"}
_PUPIL_CORE_HEADERS = {"onsurf", "gazetimestamp", "worldtimestamp", "worldindex"}

# Pupil Labs' own software discards the samples below this.
_LEAST_CONFIDENCE = 0.6
_TRUTH = {"true": "1", "valid": "1", "yes": "1", "false": "0", "invalid": "0", "no": "0"}
_QUALITY_HEADER = re.compile(r"(?:gaze|is)*(confidence|validity|valid|tracked|worn|blink)")


def with_unnamed_keys(file: ExportFile, table: VendorTable) -> VendorTable:
    """Take a column as the participant or the task if it is named like one, and has several values."""
    for ours, patterns in _KEY_HEADERS.items():
        headers = [header for pattern in patterns for header in _headers_like(table, pattern)]
        header = next((header for header in headers if _changes_within_trials(table, header)), None)
        if header and ours not in table:
            option = argument("Reading.columns", {ours: "NAME"})
            file.note("assumed", f"The column '{header}' names the {ours}. {option} chooses another.")
            variables = [name for name in table.variables if name != header]
            table = replace(table, headers=table.headers | {ours: header}, variables=variables)
    return table


def showing_header(table: VendorTable) -> str | None:
    """Find a column of trials that tells the repeats of a task apart."""
    headers = _headers_like(table, _TRIAL_HEADER)
    return next((header for header in headers if _changes_within_trials(table, header)), None)


def _headers_like(table: VendorTable, pattern: str) -> Iterator[str]:
    return (header for header in table.variables if re.fullmatch(pattern, squashed(header)))


def _changes_within_trials(table: VendorTable, header: str) -> bool:
    keys = [table.text(name).fillna("") for name in ("participant", "task")]
    return bool((table.raw.text(header).groupby(keys).nunique() > 1).any())


def counts_from_bottom(table: VendorTable) -> bool:
    """Tell the places of Pupil Labs' Core, in its camera or on a surface, by their headers."""
    x_header = squashed(table.headers.get("x", ""))
    is_pupil_core = not _PUPIL_CORE_HEADERS.isdisjoint(map(squashed, table.all_headers))
    return x_header == "normposx" or (is_pupil_core and x_header in ("xnorm", "xscaled"))


def eye_of_rows(table: VendorTable) -> pd.Series | None:
    """Find each row's eye, where a column names both. It may do so as in "Fixation L"."""
    for header in table.variables:
        words = table.raw.text(header).str.casefold()
        if "eye" not in header.casefold():
            events = words.where(words.str.fullmatch(_FIXATION_EVENT))
            words = events.str.extract(r"[ _-](\w+)$")[0]
        eyes = words.map(_PUPIL_CORE_EYES if squashed(header) == "eyeid" else _EYE_WORDS)
        if eyes.nunique() == len(EYES):
            return eyes
    return None


def fixation_rows(file: ExportFile, table: VendorTable) -> tuple[VendorTable, pd.Series | None]:
    """Tell which rows belong to fixations, where some column tells them from saccades and blinks.

    Each eye may have such a column, and an index. The table that is returned has the chosen eye's index.
    """
    candidates = {}
    for header in table.variables:
        words = table.raw.text(header).str.casefold()
        kinds = pd.Series(words.dropna().unique(), dtype="str")
        if kinds.str.fullmatch(_FIXATION_EVENT).any() and kinds.str.fullmatch(_OTHER_EVENT).any():
            candidates[header] = words.str.fullmatch(_FIXATION_EVENT)
    if not candidates:
        return table, None

    def merit(header: str) -> tuple[bool, bool, int]:
        """Prefer the user's eye, then both eyes together, and then the eye that was tracked better."""
        eye = _eye_in(header)
        return eye == file.options.eye, eye is None, candidates[header].sum() if eye else 0

    header = max(candidates, key=merit)
    is_fixation = candidates[header]
    file.pass_over((~is_fixation).sum(), f"Rows that by the column '{header}' are not of fixations")
    eye = _eye_in(header)
    if eye and "fixation" in table:
        index = re.sub("left|right|binocular", eye, squashed(table.headers["fixation"]))
        for index_header in _headers_like(table, re.escape(index)):
            table = replace(table, headers=table.headers | {"fixation": index_header})
    return table, is_fixation


def _eye_in(header: str) -> str | None:
    return next((eye for eye in EYES if eye in header.casefold()), None)


def event_rows(table: VendorTable, rows: pd.DataFrame) -> pd.Series:
    """Tell the rows among samples that are something else, such as a message or a click of the mouse."""
    is_event = pd.Series(False, rows.index)
    for header in _headers_like(table, _KIND_HEADER):
        kinds = table.raw.text(header).str.casefold()
        is_sample = kinds.str.fullmatch(_SAMPLE_KIND)
        if is_sample.mean() > 0.5:
            is_event |= kinds.notna() & ~is_sample & ~kinds.str.fullmatch(_LOST_KIND)

    # A column whose texts never stand beside gaze has rows of its own, and those are no lost samples.
    has_gaze = rows.filter(regex="^(x|y|pupil|line)").notna().any(axis=1)
    other_messages = map(table.raw.text, _headers_like(table, _MESSAGE_HEADER))
    for texts in (table.text("message"), *other_messages):
        has_text = texts.notna() & ~texts.str.casefold().str.fullmatch(_LOST_KIND)
        if not (has_text & has_gaze).any():
            is_event |= has_text

    # Pupil Core has a row for each of its two detectors, and only the 3D one measures in mm.
    for header in _headers_like(table, "method"):
        methods = table.raw.text(header)
        if methods.str.contains("3d").any():
            is_event |= methods.str.startswith("2d")
    return is_event


def without_doubtful_samples(file: ExportFile, table: VendorTable, rows: pd.DataFrame) -> pd.DataFrame:
    """Blank the samples that a column of confidence or validity marks as lost, for one eye or for both."""
    rows = rows.copy(deep=False)
    for header in table.variables:
        quality = _QUALITY_HEADER.fullmatch(re.sub("left|right|eye", "", squashed(header)))
        # A rating of the participant's own confidence has one value in a trial.
        if quality is None or not _changes_within_trials(table, header):
            continue
        cells = table.raw.text(header).str.casefold().replace(_TRUTH).str.replace(",", ".")
        is_lost = _is_lost(quality[1], pd.to_numeric(cells, errors="coerce"))
        eye = _eye_in(header)
        suffixes = [f"_{eye}"] if eye else ["", *(f"_{eye}" for eye in EYES)]
        columns = rows.columns.intersection([signal + suffix for signal in SIGNALS for suffix in suffixes])
        if len(columns):
            rows[columns] = rows[columns].mask(is_lost, axis=0)
            file.count("assumed", f"Samples that are lost by the column '{header}'", is_lost.sum())
    return rows


def _is_lost(quality: str, values: pd.Series) -> pd.Series:
    """Read a column of this kind of quality. One whose values fit no known scale marks nothing."""
    highest = values.max()
    if quality == "blink":
        return values > 0
    if quality == "confidence" and highest <= 1:
        return values < _LEAST_CONFIDENCE
    if quality == "confidence":
        is_percentage = 10 < highest <= 100
        return (values < 100 * _LEAST_CONFIDENCE) & is_percentage
    # Tobii's codes go from 0, which is certain, to 4.
    if quality == "validity" and (highest > 1 or values.mean() < 0.5):
        return values > 1
    return values == 0
