"""A target's definition, and its column as numbers."""

from dataclasses import dataclass, replace

import pandas as pd

from gazeload_base.arguments import argument
from gazeload_base.errors import InputError
from gazeload_base.notices import some
from gazeload_pipelines.targets.target_kind import BALANCED, TargetKind, kind_named, kind_suiting

_WORDS = {"yes": 1.0, "y": 1.0, "true": 1.0, "1": 1.0, "no": 0.0, "n": 0.0, "false": 0.0, "0": 0.0}
_UNLABELLED = ["na", "n/a", "nan", "null"]


@dataclass(frozen=True)
class Target:
    """What to predict, and how its values are read.

    Args:
        name: A highlight label, a column of trials.csv, or a column of a feature table. Rows with an empty
            cell are not scored.
        cut: Makes a number binary: values above the cut are positive.
        positive: Makes any column binary: this value is positive, and all others are negative.
        kind: "binary", "ordinal" or "continuous". By default, two values are binary, up to 11 whole numbers
            are ordinal, and other numbers are continuous.
    """

    name: str
    cut: float | None = None
    positive: str | None = None
    kind: str | None = None

    def __post_init__(self) -> None:
        if self.kind is not None:
            kind_named(self.kind)
        if (self.cut is not None) + (self.positive is not None) + (self.kind not in (None, "binary")) > 1:
            raise InputError(
                f"{argument('Target.cut')} and {argument('Target.positive')} each make a binary target. "
                f"Give one of them, and no other {argument('Target.kind')}."
            )


def labels_of(
    target: Target, cells: pd.Series, threshold: str | float = BALANCED
) -> tuple[pd.Series, TargetKind]:
    """A target's labels as numbers, and its kind. Unlabelled rows are NaN, and binary labels are 0 and 1."""
    labels = _numbers(target, cells)
    if target.cut is not None:
        labels = (labels > target.cut).astype(float).where(labels.notna())
    values = sorted(labels.dropna().unique())
    if not values:
        raise InputError(f"No row has a label for '{target.name}'. Check that its ids match the recordings'.")
    if len(values) == 1:
        source = "the labels"
        if target.cut is not None or target.positive:
            source = argument("Target.positive") if target.positive else argument("Target.cut")
        raise InputError(
            f"The target '{target.name}' has only one class: every labelled row is {values[0]:g}. "
            f"A model needs rows of at least two. Check {source}."
        )
    kind = kind_named(target.kind) if target.kind else kind_suiting(values)
    if threshold != BALANCED and not kind.marks_rows:
        raise InputError(
            f"{argument('Search.threshold')} is for a binary target, and '{target.name}' is {kind.name}. "
            "Leave it out."
        )
    return kind.coded(labels, target.name), replace(kind, threshold=threshold)


def _numbers(target: Target, cells: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(cells):
        if target.positive is None:
            return cells.astype(float)
        wanted = _WORDS.get(str(target.positive).casefold(), pd.to_numeric(target.positive, errors="coerce"))
        return (cells == wanted).astype(float).where(cells.notna())
    words = cells.str.casefold()
    words = words.where(~words.isin(_UNLABELLED))
    if target.positive is not None:
        return (words == str(target.positive).casefold()).astype(float).where(words.notna())
    if not words.dropna().isin(_WORDS).all():
        raise InputError(
            f"The target '{target.name}' holds the text {some(map(repr, sorted(cells.dropna().unique())))}. "
            f"Name the positive value with {argument('Target.positive')}, or write yes/no, 0/1 or numbers."
        )
    return words.map(_WORDS).astype(float)
