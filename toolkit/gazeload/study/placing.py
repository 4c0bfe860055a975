"""Placing fixations on the code by its boxes, after the offsets of study.toml."""

from collections.abc import Sequence

import pandas as pd

from gazeload.study.config import Offset
from gazeload_base.errors import InputError
from gazeload_base.notices import notice
from gazeload_features.screen.boxes import locate


def placed(fixations: pd.DataFrame, boxes: pd.DataFrame | None, offsets: Sequence[Offset]) -> pd.DataFrame:
    """Fixations without lines are placed, and so are those with an offset. The files are never changed."""
    has_points = {"x", "y"} <= set(fixations)
    if boxes is None or not has_points:
        if offsets:
            raise InputError(
                "An offset needs x and y in the fixations, and boxes.csv. Add them, or remove it."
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
    moved = fixations.assign(y=fixations["y"] + shifts)
    return with_places(moved, boxes, (shifts != 0) | ("line" not in fixations))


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
