"""The page of `check`, which draws each trial's fixations over its code."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gazeload.analysis.check import CheckedStudy
from gazeload.analysis.treatment import study_facts
from gazeload.io.display import Table
from gazeload.reports.page import render
from gazeload.reports.treatment_text import treatment_of
from gazeload.study.config import CONFIG_FILE, toml_entry
from gazeload.study.folder import Study
from gazeload.study.screenshots import Box, screenshot_of
from gazeload.study.sources import Place, Source
from gazeload.study.trial_measures import harm_by_trial
from gazeload_base.findings import SEVERITIES, Trial
from gazeload_base.wording import NO_VALUE, in_natural_order, natural_key
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.screen.boxes import EDGES, line_pitch

_Record = dict[str, Any]

_MOST_DOTS = 200_000
_MOST_DOTS_A_TRIAL = 1500
_MOST_FILES = 3
_MOST_LINES = 400
_MOST_CHARACTERS = 200
# The size of a character in a listing, in the units of a drawing.
_CHARACTER_WIDTH = 9
_LINE_HEIGHT = 18
# The kinds of dot, as the page's script numbers them.
_ON_CODE, _OFF_CODE, _CHANGED_LINE = range(3)
_DRAWN_COLUMNS = [
    "onset_ms",
    "duration_ms",
    "x",
    "y",
    "line",
    "column",
    "file",
    "recorded_y",
    "recorded_line",
]
# The title and the format of each column of the table of participants.
_QUALITY_COLUMNS = {
    "trials": ("trials", ","),
    "fixations": ("fixations", ","),
    "rate_hz": ("rate, Hz", ".0f"),
    "gaze_loss": ("gaze lost", ".0%"),
    "pupil_loss": ("pupil lost", ".0%"),
    "off_code": ("off the code", ".0%"),
    "implausible": ("odd durations", ".0%"),
    "errors": ("errors", ","),
    "warnings": ("warnings", ","),
}
# The same for the measures of a trial. The first two are amounts, and the others shares.
_TRIAL_MEASURES = {
    "seconds": ("seconds", ",.0f"),
    "fixations": ("fixations", ",.0f"),
    **{name: _QUALITY_COLUMNS[name] for name in ("off_code", "gaze_loss", "pupil_loss", "implausible")},
    "changed": ("lines changed", ".0%"),
}
# A modified z-score above this marks an outlier, by Iglewicz and Hoaglin.
_OUTLIER = 3.5
# What each kind of entry in study.toml does to a trial.
_REMEDIES = {
    "offset": "To move it by the offset that was found",
    "uncorrected": "To keep it as it was recorded",
    "exclude": "To exclude it from all results",
}


@dataclass(frozen=True)
class _Backdrop:
    """The code or the screenshot that fixations are drawn on.

    `texts` have a box and the text in it, which is empty where only the box is known. `pitch` is the
    distance between lines.
    """

    id: str
    texts: list[tuple[Box, str]] = field(default_factory=list)
    picture: tuple[Box, str] | None = None
    pitch: float = _LINE_HEIGHT

    @property
    def character_width(self) -> float:
        """A character's width. Word boxes have a margin, so the tighter ones tell."""
        widths = [(right - left) / len(text) for (left, _, right, _), text in self.texts if text]
        if not widths:
            return 0
        return min(float(np.quantile(widths, 0.2)), 0.55 * self.pitch)


@dataclass(frozen=True)
class _Drawing:
    """One trial's fixations as dots on a backdrop.

    `view` is left, top, width and height. The page's script draws the `dots`, which have a comma between
    them. Each has x, y, its radius, its kind, and how far below it was recorded.
    """

    caption: str
    backdrop: _Backdrop
    view: Box
    dots: str
    on_code: int
    off_code: int


def check_page(checked: CheckedStudy) -> str:
    """Make the page: how the trials are spread, a card for each, the findings and the class balance."""
    study, result = checked.study, checked.result
    drawings = _draw_trials(study, checked.sources)
    backdrops = {drawing.backdrop.id: drawing.backdrop for drawing in chain(*drawings.values())}
    cards = _trial_cards(study, result.trials, result.findings, drawings)
    participants = in_natural_order(result.participants, "participant")
    participants = participants.sort_values(["errors", "warnings"], ascending=False, kind="stable")
    trials = _known_trials(checked)
    title = study.config.title or Path(study.name).name
    if study.config.simulated and "imulated" not in title:
        title += " (simulated data)"
    ranked = pd.DataFrame(cards, columns=[*result.trials, "changed"])
    measures = {name: entry for name, entry in _TRIAL_MEASURES.items() if ranked[name].nunique() > 1}
    tables = {"quality": Table(participants, quality_cells(participants)), "trials": _trial_table(ranked)}
    return render(
        "check.html",
        subject=title,
        measures=measures,
        treatment=treatment_of(study_facts(study)),
        config_file=CONFIG_FILE,
        ids={key: sorted(set(result.trials[key]), key=natural_key) for key in TRIAL_KEYS},
        counts=result.findings["severity"].value_counts().to_dict(),
        findings_by_cause=_findings_by_cause(result.findings, cards),
        participant_count=trials["participant"].nunique(),
        trial_count=int((trials["task"] != "").sum()),
        tables=tables,
        balance=_balance_by_target(result.balance),
        cards=cards,
        backdrops=backdrops.values(),
    )


def quality_cells(participants: pd.DataFrame) -> pd.DataFrame:
    """Write out a `CheckResult`'s table of participants."""
    cells = participants[["participant"]].copy()
    for name, (title, style) in _QUALITY_COLUMNS.items():
        cells[title] = [NO_VALUE if pd.isna(value) else format(value, style) for value in participants[name]]
    return cells


def _trial_table(trials: pd.DataFrame) -> Table:
    cells = trials[TRIAL_KEYS].copy()
    for name, (title, style) in _TRIAL_MEASURES.items():
        cells[title] = [NO_VALUE if pd.isna(value) else format(value, style) for value in trials[name]]
    cells["unusual"] = trials["unusual"].map("{:.1f}".format)
    cells["in"] = [_TRIAL_MEASURES.get(name, [NO_VALUE])[0] for name in trials["unusual_in"]]
    return Table(trials, cells)


def _oddity(card: _Record, trials: pd.DataFrame) -> str:
    """Say in which measure a trial is an outlier, if it is one."""
    if card["unusual"] < _OUTLIER:
        return ""
    name = card["unusual_in"]
    title, style = _TRIAL_MEASURES[name]
    median = trials.loc[trials["task"] == card["task"], name].median()
    return f"{title.capitalize()}: {card[name]:{style}}, where the task's median is {median:{style}}."


def _known_trials(checked: CheckedStudy) -> pd.DataFrame:
    """List the recorded trials. A study of ready-made features has none, so its labels name them."""
    tables = [checked.result.trials]
    if checked.result.trials.empty:
        tables += checked.labels.values()
    return pd.concat([table[TRIAL_KEYS] for table in tables]).drop_duplicates()


def _findings_by_cause(findings: pd.DataFrame, cards: list[_Record]) -> list[list[_Record]]:
    """Group the findings, and give each the `number` of its trial's card if there is one."""
    numbers = {(card["participant"], card["task"]): card["number"] for card in cards}
    findings = findings.fillna({"participant": "", "task": ""})
    causes = []
    for _, rows in findings.groupby(["severity", "code", "remedy"], sort=False):
        records = rows.to_dict("records")
        for record in records:
            record["number"] = numbers.get((record["participant"], record["task"]))
        causes.append(records)
    return causes


def _balance_by_target(balance: pd.DataFrame) -> list[tuple[str, str, list[_Record]]]:
    totals = balance.groupby(["target", "level", "value"], sort=False)["rows"].sum().reset_index()
    by_target = totals.groupby(["target", "level"], sort=False)
    return [(target, level, rows.to_dict("records")) for (target, level), rows in by_target]


def _trial_cards(
    study: Study, trials: pd.DataFrame, findings: pd.DataFrame, drawings: Mapping[Trial, list[_Drawing]]
) -> list[_Record]:
    """Gather all that the page shows of each trial, by its worst finding and then the most unusual first."""
    findings_by_trial = {trial: rows.to_dict("records") for trial, rows in findings.groupby(TRIAL_KEYS)}
    corrections = _corrections(study).to_dict("index")
    harm = harm_by_trial(trials)
    is_uncorrected = np.zeros(len(trials), dtype=bool)
    for entry in study.config.uncorrected if study.drift_correction is not None else ():
        is_uncorrected |= np.asarray(entry.matches(trials))
    cards: list[_Record] = trials.to_dict("records")
    for number, card in enumerate(cards):
        trial = card["participant"], card["task"]
        card["number"] = number
        card["findings"] = findings_by_trial.get(trial, [])
        card["drawings"] = drawings.get(trial, [])
        card["moved"] = corrections.get(trial)
        card["remedies"] = _remedies(study, trial, card["findings"], is_moved=trial in corrections)
        card["changed"] = corrections[trial]["changed"] if trial in corrections else np.nan
        card["is_uncorrected"] = is_uncorrected[number]
        card["oddity"] = _oddity(card, trials)
        card["harm"] = harm[trial]
        card["values"] = {name: card[name] for name in _TRIAL_MEASURES if pd.notna(card[name])}
    cards.sort(key=lambda card: (natural_key(card["participant"]), natural_key(card["task"])))
    cards.sort(key=lambda card: (_worst_severity(card["findings"]), -card["unusual"], -card["harm"]))
    return cards


def _worst_severity(findings: list[_Record]) -> int:
    ranks = [SEVERITIES.index(finding["severity"]) for finding in findings]
    return min(ranks, default=SEVERITIES.index("note"))


def _remedies(study: Study, trial: Trial, findings: list[_Record], is_moved: bool) -> dict[str, str]:
    """Say what can be done with a trial, each with the lines of study.toml that do it."""
    ids = dict(zip(TRIAL_KEYS, trial, strict=True))
    # The reason goes into the methods text, so it is a finding's or else the user's own.
    entries = {"exclude": toml_entry("exclude", **ids, reason="")}
    if is_moved and study.drift_correction is not None:
        entries["uncorrected"] = toml_entry("uncorrected", **ids)
    # The worst finding comes last, so its lines replace the others.
    for finding in reversed(findings):
        for kind in _REMEDIES:
            if finding["toml"].startswith(f"[[{kind}]]"):
                entries[kind] = finding["toml"]
    purposes = dict(_REMEDIES)
    if entries["exclude"].endswith('reason = ""'):
        purposes["exclude"] += ", with your own reason between the quotes"
    return {purpose: entries[kind] for kind, purpose in purposes.items() if kind in entries}


def _corrections(study: Study) -> pd.DataFrame:
    """Measure how far each corrected trial was moved.

    `shift` is the mean in pixels, `size` and `most` are the mean and the largest without the sign, and
    `changed` is the share of the fixations that got another line.
    """
    fixations = pd.DataFrame() if study.fixations is None else study.fixations
    fixations = fixations.reindex(columns=[*TRIAL_KEYS, "y", "line", "recorded_y", "recorded_line"])
    shifts = fixations["y"] - fixations["recorded_y"]
    fixations = fixations.assign(shift=shifts, size=shifts.abs(), changed=_has_changed_line(fixations))
    trials = fixations.groupby(TRIAL_KEYS)
    table = trials[["shift", "size", "changed"]].mean().assign(most=trials["size"].max())
    return table[table["most"] > 0]


def _has_changed_line(fixations: pd.DataFrame) -> pd.Series:
    has_other_line = fixations["line"].fillna(0) != fixations["recorded_line"].fillna(0)
    return fixations["recorded_y"].notna() & has_other_line


def _draw_trials(study: Study, sources: Mapping[Place, Source]) -> dict[Trial, list[_Drawing]]:
    """Draw each trial: in pixels where the code's place on the screen is known, else by line and column."""
    if study.fixations is None:
        return {}
    all_fixations = study.fixations.reindex(columns=[*TRIAL_KEYS, *_DRAWN_COLUMNS])
    all_fixations = all_fixations.astype({"file": "str"}).fillna({"file": ""})
    trial_count = len(all_fixations[TRIAL_KEYS].drop_duplicates())
    most_dots = min(_MOST_DOTS_A_TRIAL, _MOST_DOTS // trial_count + 1)

    drawings = defaultdict(list)
    for number, (task, fixations) in enumerate(all_fixations.groupby("task")):
        screen = _screen_backdrop(study, task, f"t{number}")
        is_code_placed = bool(screen.texts or screen.picture)
        task_drawings: Iterator[tuple[str, _Drawing]]
        if fixations["x"].notna().any() and (is_code_placed or fixations["line"].isna().all()):
            task_drawings = _draw_on_screen(fixations, screen, most_dots)
        else:
            task_drawings = chain(
                _draw_on_listings(fixations, task, sources, screen.id, most_dots),
                _draw_off_the_code(fixations, screen, most_dots),
            )
        for participant, drawing in task_drawings:
            drawings[participant, task].append(drawing)
    return drawings


def _draw_on_screen(
    fixations: pd.DataFrame, screen: _Backdrop, most_dots: int
) -> Iterator[tuple[str, _Drawing]]:
    """Draw each participant's fixations of one task where they lay on the screen."""
    view = _view(screen, fixations.dropna(subset=["x", "y"]))
    for participant, trial in fixations.groupby("participant"):
        yield participant, _drawing("", trial, screen, view, most_dots)


def _draw_on_listings(
    fixations: pd.DataFrame, task: str, sources: Mapping[Place, Source], id_prefix: str, most_dots: int
) -> Iterator[tuple[str, _Drawing]]:
    """Draw each participant's fixations by line and column, on the files of the task that were read most."""
    on_code = fixations.dropna(subset="line")
    for number, file in enumerate(on_code["file"].value_counts().index[:_MOST_FILES]):
        in_file = on_code[on_code["file"] == file]
        # Fixations on one character would hide each other. Steps of the golden ratio spread them evenly.
        jitter = (np.arange(len(in_file)) * 0.618 % 1 - 0.5) * 0.4
        in_file = in_file.assign(
            x=(in_file["column"].fillna(1) - 0.5) * _CHARACTER_WIDTH,
            y=(in_file["line"] - 0.5 + jitter) * _LINE_HEIGHT,
            recorded_y=np.nan,
        )
        listing = _listing_backdrop(sources.get((task, file)), in_file["line"], f"{id_prefix}f{number}")
        view = _view(listing, in_file)
        caption = f"{file} by line and column".strip()
        for participant, trial in in_file.groupby("participant"):
            yield participant, _drawing(caption, trial, listing, view, most_dots)


def _draw_off_the_code(
    fixations: pd.DataFrame, screen: _Backdrop, most_dots: int
) -> Iterator[tuple[str, _Drawing]]:
    """Draw the fixations that have no place on a listing among the others: on the screen, or else in time."""
    is_off = fixations["line"].isna()
    if not is_off.any():
        return
    caption = "On the screen"
    fixations = fixations.assign(recorded_y=np.nan)
    if fixations.loc[is_off, "x"].isna().all():
        caption = "From first to last"
        progress = fixations.groupby("participant")["onset_ms"].rank(pct=True)
        fixations = fixations.assign(x=progress * 40 * _LINE_HEIGHT, y=is_off * 2.0 * _LINE_HEIGHT)
    view = _view(screen, fixations.dropna(subset=["x", "y"]))
    for participant, trial in fixations.groupby("participant"):
        if trial["line"].isna().any():
            yield participant, _drawing(caption, trial, screen, view, most_dots // 3 + 1)


def _screen_backdrop(study: Study, task: str, name: str) -> _Backdrop:
    """Lay out a task's screenshot and its boxes, as far as the study has them."""
    screenshot = screenshot_of(study, task)
    picture = (screenshot.edges, screenshot.webp) if screenshot else None
    boxes = None if study.boxes is None else study.boxes[study.boxes["task"] == task]
    if boxes is None or boxes.empty:
        return _Backdrop(name, picture=picture)
    # A screenshot shows the text itself.
    words = boxes["text"].fillna("") if "text" in boxes and not picture else [""] * len(boxes)
    # Hand-drawn boxes vary in height, though their words stand on one line.
    line_edges = boxes.groupby("line")[["top", "bottom"]].transform("median")
    edges = boxes[EDGES].assign(top=line_edges["top"], bottom=line_edges["bottom"])
    texts = list(zip(map(tuple, edges.to_numpy()), words, strict=True))
    return _Backdrop(name, texts, picture, line_pitch(boxes))


def _listing_backdrop(source: Source | None, fixated_lines: pd.Series, name: str) -> _Backdrop:
    """Lay out the numbered lines around those that were fixated. Without a source, there are only numbers."""
    code = dict(enumerate(source.text.replace("\t", " ").split("\n"), 1)) if source else {}
    lowest, highest = fixated_lines.quantile([0.01, 0.99]).astype(int).tolist()
    middle = int(fixated_lines.median())
    first = max(1, lowest - 3, middle - _MOST_LINES // 2)
    stop = min(highest + 4, first + _MOST_LINES)
    last_numbered = len(code) or fixated_lines.max()
    texts: list[tuple[Box, str]] = []
    for number in range(first, stop):
        top = (number - 1) * _LINE_HEIGHT
        bottom = top + _LINE_HEIGHT
        if number <= last_numbered:
            left = -(len(str(number)) + 2) * _CHARACTER_WIDTH
            texts.append(((left, top, -2 * _CHARACTER_WIDTH, bottom), str(number)))
        line = code.get(number, "")[:_MOST_CHARACTERS].rstrip()
        if line:
            indent = len(line) - len(line.lstrip())
            box = (indent * _CHARACTER_WIDTH, top, len(line) * _CHARACTER_WIDTH, bottom)
            texts.append((box, line.lstrip()))
    return _Backdrop(name, texts)


def _view(backdrop: _Backdrop, fixations: pd.DataFrame) -> Box:
    """Frame the code, and where its text is unknown most of the fixations too, for all participants alike."""
    boxes = [box for box, _ in backdrop.texts]
    if not boxes and backdrop.picture:
        boxes = [backdrop.picture[0]]
    has_text = any(text and not text.isdigit() for _, text in backdrop.texts)
    if len(fixations) and not has_text:
        corners = fixations[["x", "y"]].quantile([0.02, 0.98])
        boxes.append(tuple(corners.to_numpy().ravel()))
    edges = np.array(boxes or [(0, 0, 1, 1)])
    left, top = edges[:, :2].min(axis=0)
    right, bottom = edges[:, 2:].max(axis=0)
    margin = 2.5 * backdrop.pitch
    return left - margin, top - margin, right - left + 2 * margin, bottom - top + 2 * margin


def _drawing(
    caption: str, fixations: pd.DataFrame, backdrop: _Backdrop, view: Box, most_dots: int
) -> _Drawing:
    """Turn a trial's fixations into dots. A dot's area follows its duration."""
    step = len(fixations) // most_dots + 1
    shown = fixations.dropna(subset=["x", "y"]).iloc[::step]
    inset = backdrop.pitch / 2

    def within_view(column: str, start: float, size: float) -> np.ndarray:
        """Put the dots that lie outside the view on its edge."""
        return shown[column].to_numpy(dtype=float).clip(start + inset, start + size - inset).round()

    left, top, width, height = view
    x = within_view("x", left, width)
    y = within_view("y", top, height)
    recorded_below = np.nan_to_num(within_view("recorded_y", top, height) - y)
    durations = shown["duration_ms"].to_numpy(dtype=float).clip(50, 1500)
    radii = 0.2 * backdrop.pitch * np.sqrt(durations / 250)
    kinds = np.select([shown["line"].isna(), _has_changed_line(shown)], [_OFF_CODE, _CHANGED_LINE], _ON_CODE)

    dots = np.column_stack([x, y, radii.round(1), kinds, recorded_below]).tolist()
    text = ",".join(" ".join(f"{value:g}" for value in dot) for dot in dots)
    off_code = int((kinds == _OFF_CODE).sum())
    return _Drawing(caption, backdrop, view, text, len(dots) - off_code, off_code)
