"""Findings about where gaze and labels lie on the code: offsets, drift, and lines that do not exist."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd

from gazeload.io.cache import cached, key_of, library_versions, own_code_digest, table_digest
from gazeload.study.config import CONFIG_FILE, toml_entry
from gazeload.study.corrections import (
    DRIFT_TABLE,
    LEAST_CERTAINTY,
    correctable_fixations,
    drift_by_trial,
    trial_layouts,
)
from gazeload.study.file_matching import executed_lines, ignored_lines, in_same_files
from gazeload.study.folder import Study
from gazeload.study.placing import offset_shifts, with_places
from gazeload.study.sources import Place, known_sources
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import Finding, listening
from gazeload_base.wording import some, trials_in
from gazeload_features.core.levels import PARTICIPANT, TRIAL_KEYS
from gazeload_features.core.trial_runs import in_trials

# An offset is told of from this many lines on, if its estimate has this certainty.
_LEAST_OFFSET_LINES = 0.3
_CLEAR_CERTAINTY = 0.95
# From this offset on, most fixations get another line than their own.
_WRONG_LINE_OFFSET = 0.5
# With this share of its lines as the boxes give them, a trial's lines come from its pixels.
_PLACED_SHARE = 0.9
_MEASURE_COLUMNS = [*TRIAL_KEYS, "offset_px", "offset_lines", "scale", "is_placed"]


# How the gaze fits the boxes


def placement_measures(study: Study) -> pd.DataFrame:
    """Measure how the gaze fits the boxes, in each trial that has both.

    `offset_px` and `offset_lines` are what to add to `y`, and 0 unless that is clear and matters. `scale` is
    the factor by which the participant's pixels fit far better, or 1. `is_placed` tells whether the trial's
    lines come from its pixels, and not from an editor or from the user.
    """
    if study.fixations is None or study.boxes is None:
        return pd.DataFrame(columns=_MEASURE_COLUMNS)
    fixations = correctable_fixations(study.fixations, study.boxes).filter(
        [*TRIAL_KEYS, "onset_ms", "x", "y", "line"]
    )
    if fixations.empty:
        return pd.DataFrame(columns=_MEASURE_COLUMNS)
    # Tables without a folder, such as a request's, seldom come twice.
    if study.folder is None:
        return _measure_placement(fixations, study.boxes)
    key = key_of(table_digest(fixations), table_digest(study.boxes), own_code_digest(), library_versions())
    return cached("placement", key, partial(_measure_placement, fixations, study.boxes))


def placement_findings(study: Study, measures: pd.DataFrame) -> Iterator[Finding]:
    """Judge the table of `placement_measures`."""
    if measures.empty:
        return
    is_scaled = measures["is_placed"] & (measures["scale"] != 1)
    yield from _other_screen_findings(study, measures[is_scaled])
    # No offset mends the pixels of another screen.
    measures = measures[~is_scaled]
    yield from _study_offset_findings(study, measures)
    yield from _trial_offset_findings(study, measures)


def _measure_placement(fixations: pd.DataFrame, boxes: pd.DataFrame) -> pd.DataFrame:
    """Estimate each trial's offset and each participant's scale."""
    # It loads parts of SciPy that a study without boxes does not need.
    from gazeload_features.screen.drift import study_offsets
    from gazeload_features.screen.trial_layout import fitting_scale

    layouts = trial_layouts(fixations.sort_values([*TRIAL_KEYS, "onset_ms"]), boxes)
    trials = pd.DataFrame(list(layouts), columns=TRIAL_KEYS)
    shifts, certainties = study_offsets(list(layouts.values()), list(trials[PARTICIPANT]))
    pitches = np.array([layout.pitch for layout in layouts.values()])
    is_large = np.abs(shifts) >= _LEAST_OFFSET_LINES * pitches
    offsets = np.where(is_large & (certainties >= _CLEAR_CERTAINTY), shifts.round(1), 0.0)

    scales = {participant: fitting_scale(rows, boxes) for participant, rows in fixations.groupby(PARTICIPANT)}
    return trials.assign(
        offset_px=offsets,
        offset_lines=offsets / pitches,
        scale=trials[PARTICIPANT].map(scales),
        is_placed=_placed_shares(fixations, boxes).to_numpy() >= _PLACED_SHARE,
    )


def _placed_shares(fixations: pd.DataFrame, boxes: pd.DataFrame) -> pd.Series:
    """Find each trial's share of fixations whose line is the one that the boxes give."""
    placed_anew = with_places(fixations, boxes, pd.Series(True, fixations.index))
    agrees = _lines_or_zero(fixations) == _lines_or_zero(placed_anew)
    return agrees.groupby([fixations[key] for key in TRIAL_KEYS]).mean()


def _lines_or_zero(fixations: pd.DataFrame) -> pd.Series:
    return fixations.reindex(columns=["line"])["line"].fillna(0)


def _other_screen_findings(study: Study, scaled: pd.DataFrame) -> Iterator[Finding]:
    """Tell of the trials that fit at another scale. That is an error while the screen is unknown."""
    for trial in scaled.itertuples():
        message = f"The gaze fits the code far better if its pixels are {trial.scale:.3g} times as large."
        if study.config.setup.screen is None:
            message += f" The screen is unknown, so import with {argument('Reading.screen')}."
            remedy = "Or convert x and y to the pixels of boxes.csv."
            yield Finding("error", "screen", message, remedy, trial.participant, trial.task)
        else:
            remedy = "Check the participant's screen and its scaling, and the drawings of `check`."
            yield Finding("warning", "screen", message, remedy, trial.participant, trial.task)


def _study_offset_findings(study: Study, measures: pd.DataFrame) -> Iterator[Finding]:
    """Stop where most trials are on wrong lines, unless the user has already decided about them."""
    is_off = measures["is_placed"] & (measures["offset_lines"].abs() >= _WRONG_LINE_OFFSET)
    remedy = f"run `check` with {argument('correct_drift')}, or add"
    if study.drift_correction is not None:
        # A correction decides nothing about the trials that it leaves as they were recorded.
        is_off &= ~in_trials(measures, set(trials_in(study.drift_correction.query("shift_y != 0"))))
        remedy = "add"
    for selection in (*study.config.offset, *study.config.uncorrected):
        is_off &= ~selection.matches(measures)
    off_trials = measures[is_off]
    if len(off_trials) < 2 or len(off_trials) <= len(measures) / 2:
        return

    typical_offset = off_trials["offset_px"].quantile(interpolation="lower")
    offsets = off_trials.groupby(PARTICIPANT)["offset_px"].median().round(1)
    entries = [toml_entry("offset", participant=name, y=float(y)) for name, y in offsets.items()]
    yield Finding(
        "error",
        "offset",
        f"In {len(off_trials):,} of {len(measures):,} trials the fixations have an offset that puts them on "
        f"wrong lines. They typically lie {_offset_in_words(typical_offset)} the code.",
        f"If the code's place on the screen was misstated, import again. Else {remedy} these lines to "
        f"{CONFIG_FILE}. If the drawings of `check` show no offset, add them with y = 0.",
        toml="\n".join(entries),
    )


def _trial_offset_findings(study: Study, measures: pd.DataFrame) -> Iterator[Finding]:
    """Warn of each trial that has an offset, with the entry for study.toml that would remove it."""
    measures = measures.assign(applied_px=offset_shifts(measures, study.config.offset))
    for trial in measures[measures["offset_px"] != 0].itertuples():
        # A new entry replaces the one that is applied now.
        total_px = round(float(trial.applied_px + trial.offset_px), 1)
        yield Finding(
            "warning",
            "offset",
            f"The fixations seem to lie {_offset_in_words(trial.offset_px)} the code.",
            f"If its drawing in `check` shows that too, add the offset to {CONFIG_FILE}.",
            trial.participant,
            trial.task,
            toml=toml_entry("offset", participant=trial.participant, task=trial.task, y=total_px),
        )


def _offset_in_words(offset_px: float) -> str:
    direction = "above" if offset_px > 0 else "below"
    return f"{abs(offset_px):.0f} pixels {direction}"


# A correction of drift


def drift_findings(study: Study) -> Iterator[Finding]:
    """Find the trials that a correction of drift lacks, and those in which it is doubtful."""
    if study.fixations is None or study.drift_correction is None:
        return
    corrections = drift_by_trial(study.drift_correction)
    certainties = corrections["certainty"].to_dict()
    is_moved = (corrections["drift_px"] > 0).to_dict()
    trials = correctable_fixations(study.fixations, study.boxes)[TRIAL_KEYS].drop_duplicates()
    for selection in study.config.uncorrected:
        trials = trials[~selection.matches(trials)]

    for participant, task in trials_in(trials):
        certainty = certainties.get((participant, task))
        if certainty is None:
            message = f"{DRIFT_TABLE}.csv lacks it, so it is not corrected as the other trials are."
            remedy = f"To correct it too, run `check` with {argument('correct_drift')} again."
            yield Finding("warning", "drift", message, remedy, participant, task)
        elif certainty < LEAST_CERTAINTY:
            if is_moved[participant, task]:
                message = f"Its correction is doubtful, with a certainty of {certainty:.0%}."
                choices = "Keep it uncorrected if that fits the code better, and exclude it if neither fits."
            else:
                message = "Its gaze fits the lines in more than one way, so it is left as it was recorded."
                choices = "Keep it uncorrected if it fits the code. Else give it an offset, or exclude it."
            remedy = f"Look at its drawing in `check`. {choices}"
            toml = toml_entry("uncorrected", participant=participant, task=task)
            yield Finding("warning", "drift", message, remedy, participant, task, toml=toml)


# Lines beyond the end of the code


def structure_findings(study: Study) -> Iterator[Finding]:
    """Name the fragments, the ignored lines and the executed lines that lie beyond their code."""
    tables = {
        "fragments": study.fragments,
        "ignored lines": ignored_lines(study.tasks),
        "lines of the execution order": executed_lines(study.tasks),
    }
    return _beyond_code_findings(study, tables)


def marking_findings(study: Study) -> Iterator[Finding]:
    """Name the areas and the highlights that lie beyond their code."""
    return _beyond_code_findings(study, {"areas": study.areas, "highlighted lines": study.highlights})


def _beyond_code_findings(study: Study, tables: dict[str, pd.DataFrame | None]) -> Iterator[Finding]:
    """Compare tables of lines or of ranges, each under its title, with the length of each file."""
    present_tables = {title: table for title, table in tables.items() if table is not None}
    if not present_tables or study.fixations is None or "line" not in study.fixations:
        return
    last_lines = _last_lines(study, study.fixations)
    for title, table in present_tables.items():
        # A table that does not say which file it means is refused where it is used.
        with suppress(InputError):
            yield from _table_beyond_code(title, in_same_files(table, study.fixations), last_lines)


def _table_beyond_code(title: str, table: pd.DataFrame, last_lines: dict[Place, int]) -> Iterator[Finding]:
    """Warn of each file in which a table has entries after the last line."""
    if "file" not in table:
        table = table.assign(file="")
    for (task, file), rows in table.groupby(["task", "file"]):
        last_line = last_lines.get((task, file))
        if last_line is None:
            continue
        entries = _entries_after(rows, last_line)
        if entries:
            yield Finding(
                "warning",
                "beyond_code",
                f"{file or 'Its code'} ends at line {last_line}, but these {title} go further: "
                f"{some(entries)}.",
                f"Check that the {title} count the lines of the code that was shown, from 1.",
                task=task,
            )


def _entries_after(rows: pd.DataFrame, last_line: int) -> list[object]:
    """List the lines, or else the named ranges, that go further than this line."""
    if "line" in rows:
        return sorted(set(rows.loc[rows["line"] > last_line, "line"]))
    name_column = "area" if "area" in rows else "fragment"
    ranges = rows.loc[rows["last_line"] > last_line, [name_column, "first_line", "last_line"]]
    return [f"'{name}' ({first} to {last})" for name, first, last in ranges.itertuples(index=False)]


def _last_lines(study: Study, fixations: pd.DataFrame) -> dict[Place, int]:
    """Find the last line of each task's code, by its text or else by its boxes."""
    last_lines = {}
    if study.boxes is not None and "file" not in fixations:
        # Boxes may cover only a part of the code, where an editor has told the lines.
        shown_lines = pd.concat([study.boxes[["task", "line"]], fixations[["task", "line"]]])
        last_shown = shown_lines.groupby("task")["line"].max()
        for task in study.boxes["task"].unique():
            last_lines[task, ""] = int(last_shown[task])

    # Code that can't be used is told of where it is needed.
    with listening(quiet=True):
        sources = known_sources(study)
    for place, source in sources.items():
        last_lines[place] = source.text.removesuffix("\n").count("\n") + 1
    return last_lines
