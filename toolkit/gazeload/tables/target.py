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
        object.__setattr__(self, "missing", _as_codes(self.missing, "Target.missing"))
        object.__setattr__(self, "valid", _as_codes(self.valid, "Target.valid"))
        if self.kind is not None:
            # This refuses an unknown name.
            kind_named(self.kind)
        object.__setattr__(self, "order", _as_class_names(self.order))
        _check_definition(self)


def labels_of(
    target: Target, cells: pd.Series, threshold: str | float = BALANCED
) -> tuple[pd.Series, TargetKind]:
    """Turn a target's cells into numbers, and find its kind.

    Unlabelled rows are NaN, binary labels are 0 and 1, and named classes count from 1.
    """
    named_values = list(target.order)
    if target.positive:
        named_values.append(target.positive)
    cells = known_labels(cells, named_values)

    classes = _class_names(target, cells)
    labels = _class_positions(target, cells, classes) if classes else _numeric_labels(target, cells)
    if target.cut is not None:
        labels = _binary_labels(labels > target.cut, labels)
    values = sorted(labels.dropna().unique())
    _check_two_classes(target, values, classes)

    kind = _kind_of(target, values, classes)
    if threshold != BALANCED and not kind.marks_rows:
        raise InputError(
            f"{argument('Search.threshold')} is for a binary target, and '{target.name}' is {kind.name}. "
            "Leave it out."
        )
    labels = kind.coded(labels, target.name)
    if not target.kind and not target.order:
        _notice_guessed_kind(target, kind, values)
    return labels, replace(kind, threshold=threshold)


def kind_is_open(target: Target) -> bool:
    """Tell whether the user has said nothing that decides the target's kind."""
    return target.kind is None and target.cut is None and target.positive is None and not target.order


def _as_codes(values: Sequence[float], option: str) -> tuple[float, ...]:
    """Take one number or several."""
    try:
        return tuple(np.ravel(values).astype(float).tolist())
    except (TypeError, ValueError):
        raise InputError(f"{argument(option)} takes numbers, such as -99.") from None


def _as_class_names(order: Sequence[object] | None) -> tuple[str, ...]:
    """Take the classes as a list of words or numbers, or as one text with commas."""
    if isinstance(order, str):
        order = order.split(",")
    names = []
    for value in order or ():
        names.append(class_key(value) if isinstance(value, float) else str(value).strip())
    return tuple(names)


def _check_definition(target: Target) -> None:
    """Refuse the options that contradict each other, and an order that is none."""
    is_not_binary = target.kind not in (None, "binary") or bool(target.order)
    definitions = [target.cut is not None, target.positive is not None, is_not_binary]
    if sum(definitions) > 1:
        raise InputError(
            f"{argument('Target.cut')} and {argument('Target.positive')} each make a binary target. "
            f"Give one of them, and no {argument('Target.order')} or other {argument('Target.kind')}."
        )
    if not target.order:
        return
    if target.kind not in (None, "ordinal", "nominal"):
        raise InputError(f"A {target.kind} target has no {argument('Target.order')}. Leave out one of them.")
    distinct_names = {class_key(name) for name in target.order} - {""}
    if len(target.order) < 2 or len(distinct_names) < len(target.order):
        raise InputError(
            f"{argument('Target.order')} needs two or more values from the lowest to the highest, each "
            f"once. It has: {some(map(repr, target.order))}."
        )


def _class_names(target: Target, cells: pd.Series) -> tuple[str, ...]:
    """List the target's classes, or none where its labels are numbers or binary."""
    if target.order:
        return tuple(target.order)
    is_nominal = target.kind == "nominal"
    labels = cells.dropna()
    if pd.api.types.is_numeric_dtype(labels):
        if not is_nominal:
            return ()
        return tuple(class_key(value) for value in sorted(labels.unique()))

    spellings = {class_key(name): name for name in in_one_spelling(labels).unique()}
    is_yes_or_no = spellings.keys() <= YES_OR_NO.keys()
    seems_nominal = kind_is_open(target) and len(spellings) > 2 and not is_yes_or_no
    if seems_nominal:
        _check_mostly_words(target, labels)
    if not is_nominal and not seems_nominal:
        return ()
    return tuple(spellings[key] for key in sorted(spellings))


def _check_mostly_words(target: Target, labels: pd.Series) -> None:
    """Refuse to guess that text names classes where most of it looks like numbers."""
    numbers = pd.to_numeric(labels.str.replace(",", "."), errors="coerce")
    words = labels[numbers.isna()]
    if words.empty:
        raise InputError(
            f"The target '{target.name}' has values such as {labels.max()!r}, which may or may not be "
            f"numbers. Write numbers with a decimal point alone, or use {argument('Target.kind', 'nominal')}."
        )
    if len(words) < len(labels) / 2:
        raise InputError(
            f"The target '{target.name}' mixes numbers with the text {some(map(repr, words.unique()))}. "
            f"Correct those cells, or list all its values with {argument('Target.order')}."
        )


def _class_positions(target: Target, cells: pd.Series, classes: Sequence[str]) -> pd.Series:
    """Number each cell by the position of its class, from 1."""
    positions = {class_key(name): float(position) for position, name in enumerate(classes, 1)}
    labels = cells.map(class_key, na_action="ignore").map(positions).astype(float)
    unlisted = cells[cells.notna() & labels.isna()]
    if len(unlisted):
        names = [repr(class_key(value)) for value in sorted(unlisted.unique())]
        raise InputError(
            f"The target '{target.name}' has values that {argument('Target.order')} lacks: {some(names)}. "
            "Add them, or empty those cells."
        )
    return labels


def _numeric_labels(target: Target, cells: pd.Series) -> pd.Series:
    """Read cells that name no classes: numbers, yes and no, or any values of which one is `positive`."""
    if pd.api.types.is_numeric_dtype(cells):
        if target.positive is None:
            return cells.astype(float)
        positive = YES_OR_NO.get(str(target.positive).casefold())
        if positive is None:
            positive = pd.to_numeric(target.positive, errors="coerce")
        return _binary_labels(cells == positive, cells)

    words = cells.map(class_key, na_action="ignore")
    if target.positive is not None:
        return _binary_labels(words == class_key(target.positive), words)
    if not words.dropna().isin(YES_OR_NO).all():
        texts = sorted(cells.dropna().unique())
        raise InputError(
            f"The target '{target.name}' holds the text {some(map(repr, texts))}. "
            f"Name the positive value with {argument('Target.positive')}, list the values from the lowest "
            f"with {argument('Target.order')}, or write yes/no, 0/1 or numbers."
        )
    return words.map(YES_OR_NO).astype(float)


def _binary_labels(is_positive: pd.Series, cells: pd.Series) -> pd.Series:
    """Make labels of 0 and 1, which are missing where the cells are."""
    return is_positive.astype(float).where(cells.notna())


def _check_two_classes(target: Target, values: Sequence[float], classes: Sequence[str]) -> None:
    """Refuse labels that have fewer than two distinct `values`."""
    if not values:
        raise InputError(f"No row has a label for '{target.name}'. Check that its ids match the recordings'.")
    if len(values) > 1:
        return
    if target.positive:
        likely_cause = argument("Target.positive")
    elif target.cut is not None:
        likely_cause = argument("Target.cut")
    else:
        likely_cause = "the labels"
    only_class = classes[int(values[0]) - 1] if classes else f"{values[0]:g}"
    raise InputError(
        f"The target '{target.name}' has only one class: every labelled row is {only_class}. "
        f"A model needs rows of at least two. Check {likely_cause}."
    )


def _kind_of(target: Target, values: Sequence[float], classes: tuple[str, ...]) -> TargetKind:
    """Take the kind that the user has named or implied, or else guess it from the labels."""
    if target.kind:
        return kind_named(target.kind, classes)
    if target.order:
        return kind_named("ordinal", classes)
    if classes:
        return kind_named("nominal", classes)
    return kind_suiting(values)


def _notice_guessed_kind(target: Target, kind: TargetKind, values: Sequence[float]) -> None:
    """Tell of a guess between nominal and ordinal, which only the user can be sure of."""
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
