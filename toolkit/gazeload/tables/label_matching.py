"""Reading a test study's label in the coding of the training study, or refusing to guess at it."""

from collections.abc import Mapping

import pandas as pd

from gazeload.study.label_values import YES_OR_NO, class_key, known_labels
from gazeload_base.errors import InputError, argument
from gazeload_base.wording import natural_key, some

# Each value of the test study's label, with the training study's value for it. None leaves its rows out.
LabelMap = Mapping[object, object]
# A label with more values than this is a measurement, and no coding.
_MOST_CODES = 12


def in_training_coding(
    cells: pd.Series, training_cells: pd.Series, label_map: LabelMap | None, is_nominal: bool
) -> pd.Series:
    """Give each cell of the test study's label as the training study would have written it.

    Without a `label_map`, both must have the same values, but for inner steps or classes that the test lacks.
    """
    training_cells = known_labels(training_cells, _named(label_map)).dropna()
    cells = known_labels(cells, _named(label_map))
    spellings = {_key(value): value for value in training_cells.unique()}
    keys = cells.map(_key, na_action="ignore")
    is_measurement = len(spellings) > _MOST_CODES and pd.api.types.is_numeric_dtype(training_cells)

    if label_map:
        keys = _mapped(keys, label_map, str(cells.name))
    if is_measurement:
        return _as_measurements(keys, training_cells, is_mapped=bool(label_map))

    found = set(keys.dropna())
    if label_map and not found <= spellings.keys():
        raise InputError(
            f"{argument('test_map')} gives {_listed(found - spellings.keys())}, which the training data's "
            f"label never is. Use its values: {_listed(set(spellings))}."
        )
    if not label_map and not _is_same_coding(found, set(spellings), is_nominal):
        raise _coding_error(cells, found, set(spellings))
    return keys.map(spellings)


def _named(label_map: LabelMap | None) -> list[str]:
    """List the values that the user has named, which therefore do not mean "missing"."""
    pairs = (label_map or {}).items()
    return [str(value) for pair in pairs for value in pair if value is not None]


def _key(value: object) -> str:
    """Spell a value for comparing, with yes and no as 1 and 0."""
    key = class_key(value)
    return class_key(YES_OR_NO.get(key, key))


def _listed(keys: set[str]) -> str:
    return some(sorted(keys, key=natural_key), _MOST_CODES)


def _mapped(keys: pd.Series, label_map: LabelMap, name: str) -> pd.Series:
    """Apply the map, which has to name every value: one that stayed as it is could be the wrong way round."""
    new_keys = {_key(old): None if new in (None, "") else _key(new) for old, new in label_map.items()}
    unmapped = set(keys.dropna()) - new_keys.keys()
    if unmapped:
        raise InputError(
            f"{argument('test_map')} lacks these values of the test data's '{name}': {_listed(unmapped)}. "
            "Map each of them, or map it to nothing to leave its rows out."
        )
    return keys.map(new_keys)


def _is_same_coding(found: set[str], trained: set[str], is_nominal: bool) -> bool:
    """Tell whether the test's values are the training's. A scale with other ends is another scale."""
    if not found <= trained:
        return False
    numbers = pd.to_numeric(pd.Series(sorted(trained), index=sorted(trained)), errors="coerce")
    if is_nominal or numbers.isna().any():
        return True
    return {numbers.idxmin(), numbers.idxmax()} <= found


def _coding_error(cells: pd.Series, found: set[str], trained: set[str]) -> InputError:
    example = dict.fromkeys(sorted(found, key=natural_key)[:_MOST_CODES], "?")
    return InputError(
        f"The test data's '{cells.name}' has the values {_listed(found)}, and the training data's label has "
        f"{_listed(trained)}. Say what each means in the training data's values, with "
        f"{argument('test_map', example)}."
    )


def _as_measurements(keys: pd.Series, training_cells: pd.Series, is_mapped: bool) -> pd.Series:
    """Read the cells as numbers, unless they seem to be codes or to have another unit."""
    numbers = pd.to_numeric(keys, errors="coerce").astype(float)
    if numbers.count() < keys.count():
        words = set(keys[numbers.isna()].dropna())
        raise InputError(
            f"The training data's label is a number, and the test data's has {_listed(words)}. Give each a "
            f"number with {argument('test_map')}."
        )
    medians_fit = _holds(training_cells, numbers.median()) and _holds(numbers, training_cells.median())
    if numbers.count() and not is_mapped and not medians_fit:
        raise InputError(
            f"The test data's '{keys.name}' runs from {numbers.min():g} to {numbers.max():g}, and the "
            f"training data's label from {training_cells.min():g} to {training_cells.max():g}. Convert it "
            f"to the same unit, or map its values with {argument('test_map')}."
        )
    return numbers


def _holds(values: pd.Series, value: float) -> bool:
    return bool(values.min() <= value <= values.max())
