"""A target's definition, and its column as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gazeload.study.label_values import YES_OR_NO, class_key, in_one_spelling, known_labels
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import notice
from gazeload_base.wording import some
from gazeload_pipelines.targets.target_kind import BALANCED, TargetKind, kind_named, kind_suiting


@dataclass(frozen=True)
class Target:
    """What to predict, and how its values are read.

    Args:
        name: A highlight label, or a column of trials.csv, of participants.csv or of a feature table. Rows
            without a value are not scored.
        cut: Makes a number binary: values above the cut are positive.
        positive: Makes any column binary: this value is positive, and all others are negative.
        kind: "binary", "ordinal", "continuous" or "nominal". By default, two values are binary, up to 11
            whole numbers are ordinal, other numbers are continuous, and three or more words are nominal.
        order: The values from the lowest to the highest, such as `["low", "medium", "high"]`. This makes text
            ordinal. For a nominal target, it only sets the order in which the classes are listed.
        missing: The numbers that stand for no answer, such as -99.
        valid: The numbers that look like such a code, but are true values. One that is neither `missing`
            nor `valid` stops the command. Both also hold for the covariates, and `valid` for a
            table's features.
        description: What the label means, in a sentence for the pages. By default, it is the `description`
            under `[labels.NAME]` in study.toml.
    """

    name: str
    cut: float | None = None
    positive: str | None = None
    kind: str | None = None
    order: Sequence[str] = ()
    missing: Sequence[float] = ()
    valid: Sequence[float] = ()
    description: str = ""

    def __post_init__(self) -> None:
        for name in ("missing", "valid"):
            try:
                object.__setattr__(self, name, tuple(np.ravel(getattr(self, name)).astype(float).tolist()))
            except (TypeError, ValueError):
                raise InputError(f"{argument(f'Target.{name}')} takes numbers, such as -99.") from None
        if self.kind is not None:
            kind_named(self.kind)
        names = self.order.split(",") if isinstance(self.order, str) else self.order or ()
        object.__setattr__(
            self,
            "order",
            tuple(class_key(one) if isinstance(one, float) else str(one).strip() for one in names),
        )
        is_cut = (self.cut is not None) + (self.positive is not None)
        if is_cut + (self.kind not in (None, "binary") or bool(self.order)) > 1:
            raise InputError(
                f"{argument('Target.cut')} and {argument('Target.positive')} each make a binary target. "
                f"Give one of them, and no {argument('Target.order')} or other {argument('Target.kind')}."
            )
        if self.order and self.kind not in (None, "ordinal", "nominal"):
            raise InputError(
                f"A {self.kind} target has no {argument('Target.order')}. Leave out one of them."
            )
        keys = {class_key(name) for name in self.order} - {""}
        if self.order and not 1 < len(keys) == len(self.order):
            raise InputError(
                f"{argument('Target.order')} needs two or more values from the lowest to the highest, each "
                f"once. It has: {some(map(repr, self.order))}."
            )


def labels_of(
    target: Target, cells: pd.Series, threshold: str | float = BALANCED
) -> tuple[pd.Series, TargetKind]:
    """A target's labels as numbers, and its kind.

    Unlabelled rows are NaN, binary labels are 0 and 1, and named classes count from 1.
    """
    cells = known_labels(cells, [*target.order, *filter(None, [target.positive])])
    classes = _classes(target, cells)
    labels = _positions(target, cells, classes) if classes else _numbers(target, cells)
    if target.cut is not None:
        labels = (labels > target.cut).astype(float).where(labels.notna())
    values = sorted(labels.dropna().unique())
    if not values:
        raise InputError(f"No row has a label for '{target.name}'. Check that its ids match the recordings'.")
    if len(values) == 1:
        source = "the labels"
        if target.cut is not None or target.positive:
            source = argument("Target.positive") if target.positive else argument("Target.cut")
        only = classes[int(values[0]) - 1] if classes else f"{values[0]:g}"
        raise InputError(
            f"The target '{target.name}' has only one class: every labelled row is {only}. "
            f"A model needs rows of at least two. Check {source}."
        )
    named = target.kind or ("ordinal" if target.order else "nominal" if classes else None)
    kind = kind_named(named, classes) if named else kind_suiting(values)
    if threshold != BALANCED and not kind.marks_rows:
        raise InputError(
            f"{argument('Search.threshold')} is for a binary target, and '{target.name}' is {kind.name}. "
            "Leave it out."
        )
    labels = kind.coded(labels, target.name)
    if not (target.kind or target.order):
        _tell_of_guess(target, kind, values)
    return labels, replace(kind, threshold=threshold)


def _classes(target: Target, cells: pd.Series) -> tuple[str, ...]:
    """The names of the classes, or none where the labels are numbers or binary."""
    is_text, known = not pd.api.types.is_numeric_dtype(cells), cells.dropna()
    if target.order:
        return tuple(target.order)
    if not is_text:
        return tuple(map(class_key, sorted(known.unique()))) if target.kind == "nominal" else ()
    names = {class_key(name): name for name in in_one_spelling(known).unique()}
    is_open = target.kind is None and target.cut is None and target.positive is None
    is_guessed = is_open and len(names) > 2 and not names.keys() <= YES_OR_NO.keys()
    words = known[pd.to_numeric(known.str.replace(",", "."), errors="coerce").isna()]
    if is_guessed and 0 < len(words) < len(known) / 2:
        raise InputError(
            f"The target '{target.name}' mixes numbers with the text {some(map(repr, words.unique()))}. "
            f"Correct those cells, or list all its values with {argument('Target.order')}."
        )
    if is_guessed and words.empty:
        raise InputError(
            f"The target '{target.name}' has values such as {known.max()!r}, which may or may not be "
            f"numbers. Write numbers with a decimal point alone, or use {argument('Target.kind', 'nominal')}."
        )
    return tuple(names[key] for key in sorted(names)) if is_guessed or target.kind == "nominal" else ()


def _positions(target: Target, cells: pd.Series, classes: Sequence[str]) -> pd.Series:
    positions = {class_key(name): float(position) for position, name in enumerate(classes, 1)}
    labels = cells.map(class_key, na_action="ignore").map(positions).astype(float)
    if len(others := cells[cells.notna() & labels.isna()]):
        raise InputError(
            f"The target '{target.name}' has values that {argument('Target.order')} lacks: "
            f"{some(repr(class_key(one)) for one in sorted(others.unique()))}. "
            "Add them, or empty those cells."
        )
    return labels


def _numbers(target: Target, cells: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(cells):
        if target.positive is None:
            return cells.astype(float)
        wanted = YES_OR_NO.get(
            str(target.positive).casefold(), pd.to_numeric(target.positive, errors="coerce")
        )
        return (cells == wanted).astype(float).where(cells.notna())
    words = cells.map(class_key, na_action="ignore")
    if target.positive is not None:
        return (words == class_key(target.positive)).astype(float).where(words.notna())
    if not words.dropna().isin(YES_OR_NO).all():
        raise InputError(
            f"The target '{target.name}' holds the text {some(map(repr, sorted(cells.dropna().unique())))}. "
            f"Name the positive value with {argument('Target.positive')}, list the values from the lowest "
            f"with {argument('Target.order')}, or write yes/no, 0/1 or numbers."
        )
    return words.map(YES_OR_NO).astype(float)


def _tell_of_guess(target: Target, kind: TargetKind, values: Sequence[float]) -> None:
    if kind.classes:
        notice(
            f"The target '{target.name}' is taken as nominal, with the classes "
            f"{some(map(repr, kind.classes), 12)}. If they have an order, give {argument('Target.order')}."
        )
    elif kind.name == "ordinal":
        notice(
            f"The target '{target.name}': the values {some(map(class_key, values), 12)} are taken as "
            f"ordered. If they only name classes, use {argument('Target.kind', 'nominal')}."
        )
