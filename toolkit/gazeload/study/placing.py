"""Placing fixations on the code by its boxes, after any offsets and drift correction."""

from collections.abc import Sequence

import pandas as pd

from gazeload.study.config import Offset
from gazeload_base.errors import InputError
from gazeload_base.policy import notice
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.screen.boxes import locate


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
    shifts = pd.Series(0.0, fixations.index)
    for offset in offsets:
        chosen = offset.matches(fixations)
        if not chosen.any():
            notice(
                f"study.toml has an offset for {offset.who}, but no fixation has that id. Check its spelling."
            )
        shifts[chosen] = offset.y
    if drift is not None:
        shifts += drift_of(fixations, drift)["shift_y"].fillna(0)
    recorded = with_places(fixations, boxes, pd.Series("line" not in fixations, fixations.index))
    if not shifts.any():
        return recorded
    before = {
        f"recorded_{name}": recorded.get(f"recorded_{name}", recorded.get(name)) for name in ("y", "line")
    }
    return with_places(recorded.assign(y=recorded["y"] + shifts, **before), boxes, shifts != 0)


def drift_of(fixations: pd.DataFrame, drift: pd.DataFrame) -> pd.DataFrame:
    """Each fixation's row of a drift correction, which is empty where it has none."""
    keys = [*TRIAL_KEYS, "onset_ms"]
    return fixations[keys].merge(drift, "left", keys).set_axis(fixations.index)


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
