"""The page of `check`, which draws each trial's fixations over its code."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from gazeload.analysis.treatment import study_facts
from gazeload.io.display import Table
from gazeload.reports.page import render
from gazeload.reports.treatment_text import treatment_of
from gazeload.study.config import CONFIG_FILE, toml_entry
from gazeload.study.folder import Study
from gazeload.study.screenshots import Box, screenshot_of
from gazeload.study.sources import Place, Source
from gazeload.study.trial_measures import harm_by_trial
from gazeload_base.findings import SEVERITIES
from gazeload_base.wording import NO_VALUE, in_natural_order, natural
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.screen.boxes import EDGES, line_pitch

_MOST_DOTS, _MOST_DOTS_A_TRIAL, _MOST_FILES, _MOST_LINES = 200_000, 1500, 3, 400
_CHARACTER, _LINE = 9, 18
_FIGURES = {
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
_REMEDIES = {
    "offset": "To move it by the offset that was found",
    "uncorrected": "To keep it as it was recorded",
    "exclude": "To exclude it from all results",
}


@dataclass
class Backdrop:
    """The code or the screenshot that fixations are drawn on.

    `texts` have a box and the text in it, which is empty where only the box is known.
    """

    id: str
    texts: list[tuple[Box, str]] = field(default_factory=list)
    picture: tuple[Box, str] | None = None
    pitch: float = _LINE

    @property
    def character(self) -> float:
        """A character's width. Word boxes have a margin, so the tighter ones tell."""
        widths = [(right - left) / len(text) for (left, _, right, _), text in self.texts if text]
        return min(float(np.quantile(widths, 0.2)), 0.55 * self.pitch) if widths else 0


@dataclass(frozen=True)
class Drawing:
    """One trial's fixations as dots on a backdrop.

    `view` is left, top, width and height. The page's script draws the `dots`, which have a comma between
    them. Each has x, y and a radius, then 1 if it is off the code, 2 if a correction changed its line and
    otherwise 0, and last how far below it was recorded.
    """

    caption: str
    backdrop: Backdrop
    view: Box
    dots: str
    on_code: int
    off_code: int


def drawings(study: Study, sources: Mapping[Place, Source]) -> dict[tuple[str, str], list[Drawing]]:
    """Draw each trial: in pixels where the code's place on the screen is known, else by line and column."""
    found: dict[tuple[str, str], list[Drawing]] = {}
    if study.fixations is None:
        return found
    everything = study.fixations.reindex(
        columns=[
            *TRIAL_KEYS,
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
    )
    most = min(_MOST_DOTS_A_TRIAL, _MOST_DOTS // len(everything[TRIAL_KEYS].drop_duplicates()) + 1)
    for number, (task, rows) in enumerate(
        everything.astype({"file": "str"}).fillna({"file": ""}).groupby("task")
    ):
        screen = _screen(study, task, f"t{number}")
        if rows["x"].notna().any() and (screen.texts or screen.picture or rows["line"].isna().all()):
            view = _view(screen, rows.dropna(subset=["x", "y"]))
            for participant, own in rows.groupby("participant"):
                found[participant, task] = [_drawing("", own, screen, view, most)]
            continue
        on_code = rows.dropna(subset="line")
        for index, file in enumerate(on_code["file"].value_counts().index[:_MOST_FILES]):
            lines = on_code[on_code["file"] == file]
            # Fixations on one character would hide each other, so they are spread within its cell.
            spread = (np.arange(len(lines)) * 0.618 % 1 - 0.5) * 0.4
            lines = lines.assign(
                x=(lines["column"].fillna(1) - 0.5) * _CHARACTER, y=(lines["line"] - 0.5 + spread) * _LINE
            )
            listing = _listing(sources.get((task, file)), lines["line"], f"t{number}f{index}")
            view = _view(listing, lines)
            for participant, own in lines.groupby("participant"):
                drawing = _drawing(
                    f"{file} by line and column".strip(), own.assign(recorded_y=np.nan), listing, view, most
                )
                found.setdefault((participant, task), []).append(drawing)
        for participant, drawing in _off_the_code(rows, screen, most):
            found.setdefault((participant, task), []).append(drawing)
    return found


def _off_the_code(fixations: pd.DataFrame, blank: Backdrop, most: int) -> Iterator[tuple[str, Drawing]]:
    """A listing has no place for these, so they are drawn among the others, on the screen or else in time."""
    caption, is_off = "On the screen", fixations["line"].isna()
    if not is_off.any():
        return
    if fixations.loc[is_off, "x"].isna().all():
        place = fixations.groupby("participant")["onset_ms"].rank(pct=True)
        caption, fixations = (
            "From first to last",
            fixations.assign(x=place * 40 * _LINE, y=is_off * 2.0 * _LINE),
        )
    view = _view(blank, fixations.dropna(subset=["x", "y"]))
    for participant, own in fixations.groupby("participant"):
        if own["line"].isna().any():
            yield participant, _drawing(caption, own.assign(recorded_y=np.nan), blank, view, most // 3 + 1)


def _screen(study: Study, task: str, name: str) -> Backdrop:
    shot = screenshot_of(study, task)
    backdrop = Backdrop(name, picture=(shot.edges, shot.webp) if shot else None)
    if study.boxes is not None and len(boxes := study.boxes[study.boxes["task"] == task]):
        texts = boxes["text"].fillna("") if "text" in boxes and not backdrop.picture else [""] * len(boxes)
        # Hand-drawn boxes vary in height, though their words stand on one line.
        level = boxes[EDGES].assign(**boxes.groupby("line")[["top", "bottom"]].transform("median"))
        backdrop.texts = list(zip(map(tuple, level.to_numpy()), texts, strict=True))
        backdrop.pitch = line_pitch(boxes)
    return backdrop


def _listing(source: Source | None, lines: pd.Series, name: str) -> Backdrop:
    written = dict(enumerate(source.text.replace("\t", " ").split("\n"), 1)) if source else {}
    first = max(1, int(lines.quantile(0.01)) - 3, int(lines.median()) - _MOST_LINES // 2)
    texts: list[tuple[Box, str]] = []
    for number in range(first, min(int(lines.quantile(0.99)) + 4, first + _MOST_LINES)):
        line, top = written.get(number, "")[:200].rstrip(), (number - 1) * _LINE
        if number in written or (not written and number <= lines.max()):
            texts.append(
                ((-(len(str(number)) + 2) * _CHARACTER, top, -2 * _CHARACTER, top + _LINE), str(number))
            )
        if line:
            left = (len(line) - len(line.lstrip())) * _CHARACTER
            texts.append(((left, top, len(line) * _CHARACTER, top + _LINE), line.lstrip()))
    return Backdrop(name, texts)


def _view(backdrop: Backdrop, fixations: pd.DataFrame) -> Box:
    """The code, or where that is unknown most of the fixations. It is the same for every participant."""
    boxes = [box for box, _ in backdrop.texts] or ([backdrop.picture[0]] if backdrop.picture else [])
    if len(fixations) and not any(text and not text.isdigit() for _, text in backdrop.texts):
        boxes.append(tuple(fixations[["x", "y"]].quantile([0.02, 0.98]).to_numpy().ravel()))
    corners = np.array(boxes or [(0, 0, 1, 1)])
    (left, top), (right, bottom) = corners[:, :2].min(axis=0), corners[:, 2:].max(axis=0)
    margin = 2.5 * backdrop.pitch
    return left - margin, top - margin, right - left + 2 * margin, bottom - top + 2 * margin


def _drawing(caption: str, fixations: pd.DataFrame, backdrop: Backdrop, view: Box, most: int) -> Drawing:
    """A dot's area follows its duration. Those outside the view stand on its edge."""
    shown = fixations.dropna(subset=["x", "y"]).iloc[:: len(fixations) // most + 1]
    inset = backdrop.pitch / 2
    x, y, before = (
        shown[axis].to_numpy(dtype=float).clip(view[n] + inset, view[n] + view[n + 2] - inset).round()
        for n, axis in ((0, "x"), (1, "y"), (1, "recorded_y"))
    )
    radii = 0.2 * backdrop.pitch * np.sqrt(shown["duration_ms"].to_numpy(dtype=float).clip(50, 1500) / 250)
    kinds = np.select([shown["line"].isna(), _changed_line(shown)], [1, 2], 0)
    dots = np.column_stack([x, y, radii.round(1), kinds, np.nan_to_num(before - y)]).tolist()
    text, off = ",".join(" ".join(f"{one:g}" for one in dot) for dot in dots), int((kinds == 1).sum())
    return Drawing(caption, backdrop, view, text, len(dots) - off, off)


def corrections(study: Study) -> pd.DataFrame:
    """Each moved trial's mean `shift`, its `size` and its `most`, and the share that `changed` its line."""
    fixations = (pd.DataFrame() if study.fixations is None else study.fixations).reindex(
        columns=[*TRIAL_KEYS, "y", "line", "recorded_y", "recorded_line"]
    )
    shifts = fixations["y"] - fixations["recorded_y"]
    trials = fixations.assign(shift=shifts, size=shifts.abs(), changed=_changed_line(fixations)).groupby(
        TRIAL_KEYS
    )
    table = trials[["shift", "size", "changed"]].mean().assign(most=trials["size"].max())
    return table[table["most"] >= 1]


def _changed_line(fixations: pd.DataFrame) -> pd.Series:
    return fixations["recorded_y"].notna() & (
        fixations["line"].fillna(0) != fixations["recorded_line"].fillna(0)
    )


def quality_cells(participants: pd.DataFrame) -> pd.DataFrame:
    """The table of `by_participant`, as people read it."""
    cells = participants[["participant"]].copy()
    for name, (title, style) in _FIGURES.items():
        cells[title] = [NO_VALUE if pd.isna(value) else format(value, style) for value in participants[name]]
    return cells


def check_page(
    study: Study,
    tables: dict[str, pd.DataFrame],
    labelled: dict[tuple[str, str], pd.DataFrame],
    drawings: dict[tuple[str, str], list[Drawing]],
) -> str:
    findings, trials = tables["findings"], tables["trials"]
    of_trials = {trial: rows.to_dict("records") for trial, rows in findings.groupby(TRIAL_KEYS)}
    moved, harm = corrections(study).to_dict("index"), harm_by_trial(trials)
    cards: list[dict[str, Any]] = [
        {**row, "number": number, "findings": of_trials.get(key, []), "drawings": drawings.get(key, [])}
        | {"moved": moved.get(key), "remedies": _remedies(study, key, of_trials.get(key, []), key in moved)}
        | {"harm": max(harm[key], moved[key]["changed"] if key in moved else 0)}
        for number, row in enumerate(trials.to_dict("records"))
        if (key := (row["participant"], row["task"]))
    ]
    cards.sort(key=lambda card: (natural(card["participant"]), natural(card["task"])))
    cards.sort(key=lambda card: (_worst_severity(card["findings"]), -card["harm"]))
    participants = in_natural_order(tables["participants"], "participant")
    participants = participants.sort_values(["errors", "warnings"], ascending=False, kind="stable")
    # A study of ready-made features has no recordings, so its trials are known by their labels.
    known = pd.concat(
        [one[TRIAL_KEYS] for one in ([trials] if len(trials) else [trials, *labelled.values()])]
    )
    numbers = {(card["participant"], card["task"]): card["number"] for card in cards}
    listed = findings.fillna({"participant": "", "task": ""})
    balance = tables["balance"].groupby(["target", "level", "value"], sort=False)["rows"].sum().reset_index()
    return render(
        "check.html",
        title=study.config.title or study.name,
        treatment=treatment_of(study_facts(study)),
        config_file=CONFIG_FILE,
        ids={key: sorted(set(trials[key]), key=natural) for key in TRIAL_KEYS},
        counts=findings["severity"].value_counts().to_dict(),
        kinds=[
            [
                {**row, "number": numbers.get((row["participant"], row["task"]))}
                for row in rows.to_dict("records")
            ]
            for _, rows in listed.groupby(["severity", "code", "remedy"], sort=False)
        ],
        participant_count=known["participant"].nunique(),
        trial_count=len(known[known["task"] != ""].drop_duplicates()),
        tables={"quality": Table(participants, quality_cells(participants))},
        balance=[
            (*key, rows.to_dict("records")) for key, rows in balance.groupby(["target", "level"], sort=False)
        ],
        cards=cards,
        backdrops={one.backdrop.id: one.backdrop for found in drawings.values() for one in found}.values(),
    )


def _remedies(
    study: Study, trial: tuple[str, str], findings: list[dict[str, Any]], is_moved: bool
) -> dict[str, str]:
    """What can be done with a trial, and the lines of study.toml that do it."""
    ids = dict(zip(TRIAL_KEYS, trial, strict=True))
    # The reason goes into the methods text, so it is a finding's or else the user's own.
    offered = {"exclude": toml_entry("exclude", **ids, reason="")}
    if is_moved and study.drift_correction is not None:
        offered["uncorrected"] = toml_entry("uncorrected", **ids)
    # The worst finding's own lines come last, and so count.
    offered |= {
        kind: one["toml"]
        for one in findings[::-1]
        for kind in _REMEDIES
        if one["toml"].startswith(f"[[{kind}]]")
    }
    texts = dict(_REMEDIES)
    if offered["exclude"].endswith('reason = ""'):
        texts["exclude"] += ", with your own reason between the quotes"
    return {text: offered[kind] for kind, text in texts.items() if kind in offered}


def _worst_severity(findings: list[dict[str, Any]]) -> int:
    return min(SEVERITIES.index(severity) for severity in ["note", *(one["severity"] for one in findings)])
