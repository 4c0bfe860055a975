"""Findings about where gaze and labels lie on the code: offsets, drift, and lines that do not exist."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import pandas as pd

from gazeload.io.cache import cached, key_of, library_versions, own_code, table_digest
from gazeload.study.config import CONFIG_FILE, toml_entry
from gazeload.study.corrections import (
    DRIFT_TABLE,
    LEAST_CERTAINTY,
    correctable,
    drift_by_trial,
    estimated_correction,
)
from gazeload.study.file_matching import executed_lines, ignored_lines, in_same_files
from gazeload.study.folder import Study
from gazeload.study.placing import offset_shifts, with_places
from gazeload.study.sources import Place, known_sources
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import Finding, listening
from gazeload_base.wording import some, trials_in
from gazeload_features.core.levels import PARTICIPANT, TRIAL_KEYS
from gazeload_features.screen.boxes import line_pitch

# In lines. From the second on, most fixations get another line than their own.
_LEAST_OFFSET, _OTHER_LINE = 0.3, 0.5
_CLEAR_CERTAINTY = 0.95
# With this share of its lines as the boxes give them, a trial's lines come from its pixels.
_PLACED_SHARE = 0.9
_COLUMNS = [*TRIAL_KEYS, "offset_px", "offset_lines", "scale", "is_placed"]


def placement_measures(study: Study) -> pd.DataFrame:
    """Measure how the gaze fits the boxes, in each trial that has both.

    `offset_px` and `offset_lines` are what to add to `y`, and 0 unless that is clear and matters. `scale` is
    the factor by which the participant's pixels fit far better, or 1. `is_placed` tells whether the trial's
    lines come from its pixels, and not from an editor or from the user.
    """
    if study.fixations is None or study.boxes is None:
        return pd.DataFrame(columns=_COLUMNS)
    fixations = correctable(study.fixations, study.boxes).filter([*TRIAL_KEYS, "onset_ms", "x", "y", "line"])
    if fixations.empty:
        return pd.DataFrame(columns=_COLUMNS)
    measure = partial(_measured, fixations, study.boxes)
    # Tables without a folder, such as a request's, seldom come twice.
    if study.folder is None:
        return measure()
    key = key_of(table_digest(fixations), table_digest(study.boxes), own_code(), library_versions())
    return cached("placement", key, measure)


def placement_findings(study: Study, measures: pd.DataFrame) -> Iterator[Finding]:
    """Judge the table of `placement_measures`."""
    if measures.empty:
        return
    is_scaled = measures["is_placed"] & (measures["scale"] != 1)
    yield from _other_screens(study, measures[is_scaled])
    # No offset mends the pixels of another screen.
    measures = measures[~is_scaled]
    yield from _whole_study_off(study, measures)
    measures = measures.assign(applied=offset_shifts(measures, study.config.offset))
    for trial in measures[measures["offset_px"] != 0].itertuples():
        ids = {"participant": trial.participant, "task": trial.task}
        yield Finding(
            "warning",
            "offset",
            f"The fixations seem to lie {_distance(trial.offset_px)} the code.",
            f"If its drawing in `check` shows that too, add the offset to {CONFIG_FILE}.",
            **ids,
            toml=toml_entry("offset", **ids, y=round(float(trial.applied + trial.offset_px), 1)),
        )


def _measured(fixations: pd.DataFrame, boxes: pd.DataFrame) -> pd.DataFrame:
    # It loads parts of SciPy that a study without boxes does not need.
    from gazeload_features.screen.trial_layout import fitting_scale

    estimates = estimated_correction("offset", fixations, boxes)
    trials = estimates.groupby(TRIAL_KEYS)[["shift_y", "certainty"]].first().reset_index()
    pitches = trials["task"].map({task: line_pitch(own) for task, own in boxes.groupby("task")})
    is_clear = (trials["shift_y"].abs() >= _LEAST_OFFSET * pitches) & (
        trials["certainty"] >= _CLEAR_CERTAINTY
    )
    offsets = trials["shift_y"].where(is_clear, 0.0)
    scales = {participant: fitting_scale(own, boxes) for participant, own in fixations.groupby(PARTICIPANT)}
    return trials[TRIAL_KEYS].assign(
        offset_px=offsets,
        offset_lines=offsets / pitches,
        scale=trials[PARTICIPANT].map(scales),
        is_placed=_placed_shares(fixations, boxes).to_numpy() >= _PLACED_SHARE,
    )


def _placed_shares(fixations: pd.DataFrame, boxes: pd.DataFrame) -> pd.Series:
    """Find each trial's share of fixations whose line is the one that the boxes give."""
    placed = with_places(fixations, boxes, pd.Series(True, fixations.index))
    given_lines, placed_lines = (table.reindex(columns=["line"])["line"] for table in (fixations, placed))
    agrees = given_lines.fillna(0) == placed_lines.fillna(0)
    return agrees.groupby([fixations[key] for key in TRIAL_KEYS]).mean()


def _other_screens(study: Study, scaled: pd.DataFrame) -> Iterator[Finding]:
    is_stated = study.config.setup.screen is not None
    for trial, scale in zip(trials_in(scaled), scaled["scale"], strict=True):
        message = f"The gaze fits the code far better if its pixels are {scale:.3g} times as large."
        if is_stated:
            remedy = "Check the participant's screen and its scaling, and the drawings of `check`."
            yield Finding("warning", "screen", message, remedy, *trial)
        else:
            message += f" The screen is unknown, so import with {argument('Reading.screen')}."
            remedy = "Or convert x and y to the pixels of boxes.csv."
            yield Finding("error", "screen", message, remedy, *trial)


def _whole_study_off(study: Study, measures: pd.DataFrame) -> Iterator[Finding]:
    """Stop where most trials are on wrong lines, unless the user has already decided about them."""
    is_off = measures["is_placed"] & (measures["offset_lines"].abs() >= _OTHER_LINE)
    for entry in (*study.config.offset, *study.config.uncorrected):
        is_off &= ~entry.matches(measures)
    off = measures[is_off]
    if study.drift_correction is not None or len(off) < 2 or len(off) <= len(measures) / 2:
        return
    offsets = off.groupby(PARTICIPANT)["offset_px"].median().round(1)
    yield Finding(
        "error",
        "offset",
        f"In {len(off):,} of {len(measures):,} trials the fixations have an offset that puts them on wrong "
        f"lines. They typically lie {_distance(off['offset_px'].quantile(interpolation='lower'))} the code.",
        f"If the code's place on the screen was misstated, import again. Else run `check` with "
        f"{argument('correct_drift')}, or add these lines to {CONFIG_FILE}. If the drawings of `check` show "
        "no offset, add them with y = 0.",
        toml="\n".join(toml_entry("offset", participant=name, y=float(y)) for name, y in offsets.items()),
    )


def _distance(offset_px: float) -> str:
    return f"{abs(offset_px):.0f} pixels {'above' if offset_px > 0 else 'below'}"


def drift_findings(study: Study) -> Iterator[Finding]:
    if study.fixations is None or study.drift_correction is None:
        return
    certainties = drift_by_trial(study.drift_correction)["certainty"].to_dict()
    trials = correctable(study.fixations, study.boxes)[TRIAL_KEYS].drop_duplicates()
    for kept_as_is in study.config.uncorrected:
        trials = trials[~kept_as_is.matches(trials)]
    for participant, task in trials_in(trials):
        if (certainty := certainties.get((participant, task))) is None:
            message = f"{DRIFT_TABLE}.csv lacks it, so it is not corrected as the other trials are."
            remedy = f"To correct it too, run `check` with {argument('correct_drift')} again."
            yield Finding("warning", "drift", message, remedy, participant, task)
        elif certainty < LEAST_CERTAINTY:
            yield Finding(
                "warning",
                "drift",
                f"Its correction is doubtful, with a certainty of {certainty:.0%}.",
                "Look at its drawing in `check`. Keep it uncorrected if that fits the code better, and "
                "exclude it if neither fits.",
                participant,
                task,
                toml_entry("uncorrected", participant=participant, task=task),
            )


def structure_findings(study: Study) -> Iterator[Finding]:
    """Name the fragments, the ignored lines and the executed lines that lie beyond their code."""
    tables = {
        "fragments": study.fragments,
        "ignored lines": ignored_lines(study.tasks),
        "lines of the execution order": executed_lines(study.tasks),
    }
    return _beyond_the_code(study, tables)


def marking_findings(study: Study) -> Iterator[Finding]:
    """Name the areas and the highlights that lie beyond their code."""
    return _beyond_the_code(study, {"areas": study.areas, "highlighted lines": study.highlights})


def _beyond_the_code(study: Study, tables: dict[str, pd.DataFrame | None]) -> Iterator[Finding]:
    given = {title: table for title, table in tables.items() if table is not None}
    if not given or study.fixations is None or "line" not in study.fixations:
        return
    last_lines = _last_lines(study, study.fixations)
    for title, table in given.items():
        # A table that does not say which file it means is refused where it is used.
        with suppress(InputError):
            rows = in_same_files(table, study.fixations)
            rows = rows if "file" in rows else rows.assign(file="")
            for (task, file), own in rows.groupby(["task", "file"]):
                if (task, file) in last_lines:
                    yield from _of_file(title, own, (task, file), last_lines[task, file])


def _of_file(title: str, rows: pd.DataFrame, place: Place, last_line: int) -> Iterator[Finding]:
    task, file = place
    if "line" in rows:
        beyond = sorted(set(rows.loc[rows["line"] > last_line, "line"]))
    else:
        ranges = rows.loc[rows["last_line"] > last_line]
        names = ranges["area" if "area" in rows else "fragment"]
        limits = zip(names, ranges["first_line"], ranges["last_line"], strict=True)
        beyond = [f"'{name}' ({first} to {last})" for name, first, last in limits]
    if beyond:
        yield Finding(
            "warning",
            "beyond_code",
            f"{file or 'Its code'} ends at line {last_line}, but these {title} go further: {some(beyond)}.",
            f"Check that the {title} count the lines of the code that was shown, from 1.",
            task=task,
        )


def _last_lines(study: Study, fixations: pd.DataFrame) -> dict[Place, int]:
    """Find the last line of each task's code, by its text or else by its boxes."""
    # Code that can't be used is told of where it is needed.
    with listening(quiet=True):
        sources = known_sources(study)
    last_lines = {place: source.text.removesuffix("\n").count("\n") + 1 for place, source in sources.items()}
    if study.boxes is None or "file" in fixations:
        return last_lines
    # Boxes may cover only a part of the code, where an editor has told the lines.
    shown = (
        pd.concat([study.boxes[["task", "line"]], fixations[["task", "line"]]]).groupby("task")["line"].max()
    )
    return {(task, ""): int(shown[task]) for task in study.boxes["task"].unique()} | last_lines
