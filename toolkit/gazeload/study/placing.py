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


def placed(
    fixations: pd.DataFrame,
    boxes: pd.DataFrame | None,
    offsets: Sequence[Offset],
    drift: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Fixations without lines are placed, and so are those that are moved. The files are never changed.

    Where any is moved, `recorded_y` and `recorded_line` tell where each was before.
    """
    if boxes is None or not {"x", "y"} <= set(fixations):
        if offsets or drift is not None:
            raise InputError(
                f"{'An offset' if offsets else 'A drift correction'} needs x and y in the fixations, and "
                "boxes.csv. Add them, or remove it."
            )
        return fixations
    shifts = offset_shifts(fixations, offsets)
    if drift is not None:
        shifts += _drift_of(fixations, offsets, drift)["shift_y"].fillna(0)
    recorded = with_places(fixations, boxes, pd.Series("line" not in fixations, fixations.index))
    if not shifts.any():
        return recorded
    before = {
        f"recorded_{name}": recorded.get(f"recorded_{name}", recorded.get(name)) for name in ("y", "line")
    }
    return with_places(recorded.assign(y=recorded["y"] + shifts, **before), boxes, shifts != 0)


def offset_shifts(rows: pd.DataFrame, offsets: Sequence[Offset]) -> pd.Series:
    """The pixels that study.toml adds to each row's `y`. The last entry that fits counts."""
    trials = rows[TRIAL_KEYS].drop_duplicates().assign(shift=0.0)
    for offset in offsets:
        trials.loc[offset.matches(trials), "shift"] = offset.y
    return rows[TRIAL_KEYS].merge(trials, "left")["shift"].set_axis(rows.index)


def stale_drift(fixations: pd.DataFrame, offsets: Sequence[Offset], drift: pd.DataFrame) -> Iterator[Finding]:
    """A correction is of certain fixations at certain places, and would misplace any others."""
    if "y" in fixations and (is_stale := _drift_of(fixations, offsets, drift)["is_stale"]).any():
        yield Finding(
            "error",
            "stale_drift",
            f"The fixations or offsets of these trials have changed since their drift was estimated: "
            f"{some_trials(fixations[is_stale])}.",
            f"Run `check` with {argument('correct_drift')} again, or delete {DRIFT_TABLE}.csv.",
        )


def _drift_of(fixations: pd.DataFrame, offsets: Sequence[Offset], drift: pd.DataFrame) -> pd.DataFrame:
    """Each fixation's `shift_y`, and whether its trial's correction `is_stale`. Then it has no shift.

    A fixation is known by its onset or, as a clock may have been moved since, by its place in the order.
    """
    rows = fixations[[*TRIAL_KEYS, "onset_ms"]].assign(now=fixations["y"] + offset_shifts(fixations, offsets))
    rows, drift = rows.dropna(subset="now"), drift.reindex(columns=[*TRIAL_KEYS, "onset_ms", "y", "shift_y"])
    trials = [rows[key] for key in TRIAL_KEYS]

    def matched(own: pd.DataFrame, stored: pd.DataFrame, keys: list[str]) -> pd.Series:
        found = own.merge(stored, "left", [*TRIAL_KEYS, *keys]).set_axis(own.index)
        fits = found["shift_y"].notna() & ~((found["y"] - found["now"]).abs() > _ROUNDING_PX)
        return found["shift_y"].where(fits.groupby(trials).transform("all"))

    def ranked(table: pd.DataFrame) -> pd.DataFrame:
        onsets = table.groupby(TRIAL_KEYS)["onset_ms"]
        return table.assign(rank=onsets.rank(), size=onsets.transform("size"))

    shifts = matched(rows, drift, ["onset_ms"])
    if shifts.hasnans:
        shifts = shifts.fillna(matched(ranked(rows), ranked(drift), ["rank", "size"]))
    is_stale = shifts.isna() & in_trials(rows, set(trials_in(drift)))
    return pd.DataFrame({"shift_y": shifts, "is_stale": is_stale.reindex(fixations.index, fill_value=False)})


def with_places(fixations: pd.DataFrame, boxes: pd.DataFrame, chosen: pd.Series) -> pd.DataFrame:
    """The chosen fixations get their line, column and word anew, if their task has boxes."""
    chosen = chosen & fixations["task"].isin(boxes["task"].unique())
    if not chosen.any():
        return fixations
    places = pd.concat(
        locate(boxes[boxes["task"] == task], *rows[["x", "y"]].to_numpy(dtype=float).T).set_axis(rows.index)
        for task, rows in fixations[chosen].groupby("task")
    ).reindex(fixations.index)
    columns = {name: places[name].where(chosen, fixations.get(name)) for name in places}
    return fixations.assign(
        **{name: cells for name, cells in columns.items() if name in fixations or cells.notna().any()}
    )
