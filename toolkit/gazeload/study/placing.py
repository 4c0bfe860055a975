"""Placing fixations on the code by its boxes, after any offsets and drift correction."""

from collections.abc import Iterator, Sequence

import pandas as pd

from gazeload.study.config import Offset
from gazeload.study.corrections import DRIFT_TABLE
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import Finding
from gazeload_base.wording import some_trials, trials_in
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.core.trial_runs import in_trials
from gazeload_features.screen.boxes import locate

# A spreadsheet may save a place with fewer digits.
_ROUNDING_PX = 0.5


def place_fixations(
    fixations: pd.DataFrame,
    boxes: pd.DataFrame | None,
    offsets: Sequence[Offset],
    drift: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Apply the offsets and the drift correction, and place the fixations that moved or have no lines.

    Where any is moved, `recorded_y` and `recorded_line` tell where each was before.
    """
    if boxes is None or not {"x", "y"} <= set(fixations):
        if offsets or drift is not None:
            correction = "An offset" if offsets else "A drift correction"
            raise InputError(
                f"{correction} needs x and y in the fixations, and boxes.csv. Add them, or remove it."
            )
        return fixations

    shifts = offset_shifts(fixations, offsets)
    if drift is not None:
        shifts += _drift_shifts(fixations, offsets, drift).reindex(fixations.index).fillna(0)
    if "line" not in fixations:
        fixations = with_places(fixations, boxes, pd.Series(True, fixations.index))
    if not shifts.any():
        return fixations

    # Fixations that were moved before keep the place at which they were first recorded.
    moved = fixations.assign(
        y=fixations["y"] + shifts,
        recorded_y=fixations.get("recorded_y", fixations["y"]),
        recorded_line=fixations.get("recorded_line", fixations.get("line")),
    )
    return with_places(moved, boxes, shifts != 0)


def with_places(fixations: pd.DataFrame, boxes: pd.DataFrame, chosen: pd.Series) -> pd.DataFrame:
    """Find the line, the column and the word of the `chosen` fixations anew, where their task has boxes."""
    chosen = chosen & fixations["task"].isin(boxes["task"].unique())
    if not chosen.any():
        return fixations
    places_by_task = []
    for task, rows in fixations[chosen].groupby("task"):
        x, y = rows[["x", "y"]].to_numpy(dtype=float).T
        task_boxes = boxes[boxes["task"] == task]
        places_by_task.append(locate(task_boxes, x, y).set_axis(rows.index))
    places = pd.concat(places_by_task).reindex(fixations.index)

    columns = {}
    for name in places:
        cells = places[name].where(chosen, fixations.get(name))
        if name in fixations or cells.notna().any():
            columns[name] = cells
    return fixations.assign(**columns)


def offset_shifts(rows: pd.DataFrame, offsets: Sequence[Offset]) -> pd.Series:
    """Find the pixels that study.toml adds to each row's `y`. The last entry that fits counts."""
    trials = rows[TRIAL_KEYS].drop_duplicates().assign(shift=0.0)
    for offset in offsets:
        trials.loc[offset.matches(trials), "shift"] = offset.y
    return rows[TRIAL_KEYS].merge(trials, how="left")["shift"].set_axis(rows.index)


def stale_drift_findings(
    fixations: pd.DataFrame, offsets: Sequence[Offset], drift: pd.DataFrame
) -> Iterator[Finding]:
    """Find the trials that have changed since their drift was estimated, and that it would now misplace."""
    if "y" not in fixations:
        return
    shifts = _drift_shifts(fixations, offsets, drift)
    unshifted = fixations.loc[shifts.index[shifts.isna()], TRIAL_KEYS]
    stale = unshifted[in_trials(unshifted, set(trials_in(drift)))]
    if len(stale):
        yield Finding(
            "error",
            "stale_drift",
            "The fixations or offsets of these trials have changed since their drift was estimated: "
            f"{some_trials(stale)}.",
            f"Run `check` with {argument('correct_drift')} again, or delete {DRIFT_TABLE}.csv.",
        )


def _drift_shifts(fixations: pd.DataFrame, offsets: Sequence[Offset], drift: pd.DataFrame) -> pd.Series:
    """Look up the shift of each fixation that has a `y`. It is NaN in a trial that the table does not fit.

    A fixation is known by its onset or, as a clock may have been moved since, by its place in the order.
    """
    current_y = fixations["y"] + offset_shifts(fixations, offsets)
    rows = fixations[[*TRIAL_KEYS, "onset_ms"]].assign(current_y=current_y).dropna(subset="current_y")
    # Tables of the first release have no `y`.
    drift = drift.reindex(columns=[*TRIAL_KEYS, "onset_ms", "y", "shift_y"])
    shifts = _matched_shifts(rows, drift, ["onset_ms"])
    if shifts.hasnans:
        by_rank = _matched_shifts(_with_ranks(rows), _with_ranks(drift), ["rank", "size"])
        shifts = shifts.fillna(by_rank)
    return shifts


def _matched_shifts(rows: pd.DataFrame, drift: pd.DataFrame, keys: list[str]) -> pd.Series:
    """Join the shifts by these keys, and keep them in the trials in which every fixation finds its own."""
    matched = rows.merge(drift, how="left", on=[*TRIAL_KEYS, *keys]).set_axis(rows.index)
    has_moved = (matched["y"] - matched["current_y"]).abs() > _ROUNDING_PX
    fits = matched["shift_y"].notna() & ~has_moved
    trial_fits = fits.groupby([rows[key] for key in TRIAL_KEYS]).transform("all")
    return matched["shift_y"].where(trial_fits)


def _with_ranks(table: pd.DataFrame) -> pd.DataFrame:
    """Add each fixation's `rank` in its trial, and the trial's `size`."""
    onsets = table.groupby(TRIAL_KEYS)["onset_ms"]
    return table.assign(rank=onsets.rank(), size=onsets.transform("size"))
