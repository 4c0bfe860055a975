"""An experiment's file: its keys are the options of `tune`, and its lists are the axes of a grid."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from gazeload.api.tune_request import TuneRequest, data_name
from gazeload.io.table_reading import PathArg
from gazeload.study.folder import Study
from gazeload.tables.given_tables import Columns
from gazeload.tables.target import Target
from gazeload_base.errors import InputError
from gazeload_base.findings import notice
from gazeload_features.core.levels import check_level
from gazeload_pipelines.families.family_registry import DEFAULT_SEARCH, FAMILIES
from gazeload_pipelines.search.options import ALL_FEATURES, ONLY, WITHOUT, Search, Validation

# Each option's value by its key.
Options = dict[str, Any]
# These values of `features` stand for one cell for each group, with the rule that those cells have.
FOR_EACH_GROUP = {"each alone": ONLY, "each left out": WITHOUT}
# Its tables each add options to the others, for what has to vary together.
_CASES = "cases"
_MOST_CELLS = 500


class _Kind(NamedTuple):
    """What a key takes: the `types` of one entry, their `name` in a message, and whether `several`."""

    types: tuple[type, ...]
    name: str
    several: bool = False


_TEXT = _Kind((str,), "text in quotes")
_TEXTS = _Kind(_TEXT.types, _TEXT.name, several=True)
_WHOLE = _Kind((int,), "a whole number")
_NUMBER = _Kind((int, float), "a number")
_FLAG = _Kind((bool,), "true or false")
_PATH = _Kind((str, PathLike), "a path in quotes")
_DATA = _Kind((str, PathLike, pd.DataFrame, Study, Mapping), "a path in quotes")
_PAIRS = _Kind((str, Mapping), 'a table, or text such as "name=value"', several=True)
_CELL_KEYS = {
    **dict.fromkeys(["data", "test"], _DATA),
    **dict.fromkeys(["target", "kind", "level", "scheme", "space", "metric", "features"], _TEXT),
    **dict.fromkeys(["participant", "task", "family", "dwell", "test_target"], _TEXT),
    **dict.fromkeys(["model", "covariate", "exclude", "key"], _TEXTS),
    **dict.fromkeys(["repeats", "permutations", "seed", "trials"], _WHOLE),
    **dict.fromkeys(["cut", "seconds"], _NUMBER),
    **dict.fromkeys(["missing", "valid"], _Kind(_NUMBER.types, _NUMBER.name, several=True)),
    **dict.fromkeys(["tune_features", "history", "relative", "despite_errors"], _FLAG),
    **dict.fromkeys(["set", "group", "test_map"], _PAIRS),
    "encoder": _Kind(_PATH.types, _PATH.name, several=True),
    "folds": _Kind((int, str), 'a whole number or "all"'),
    "threshold": _Kind((str, float), "a rule in quotes, or a number"),
    "positive": _Kind((str, int, float, bool), "one of the label's values"),
    "order": _Kind((str, int, float), "the label's values", several=True),
}
# These say where and how the whole experiment runs, and are no axes.
_RUN_KEYS = {
    **dict.fromkeys(["out", "store"], _PATH),
    **dict.fromkeys(["scheduler", "storage", "register"], _TEXT),
    "jobs": _WHOLE,
    "report": _FLAG,
}
# One of these values alone would be a fragment, so here only a list of lists is an axis.
_WHOLE_LISTS = ("order", "missing", "valid", "key", "group")
# A list of these is an axis like any other, though its writer may mean them all at once.
_OFTEN_TOGETHER = ("exclude", "covariate", "set", "test_map")
# The arguments whose key is not simply their own name.
_RENAMED = {
    "Search.models": "model",
    "Search.encoders": "encoder",
    "Columns.groups": "group",
    "Columns.keys": "key",
    "covariates": "covariate",
    "settings": "set",
}


@dataclass(frozen=True)
class Grid:
    """An experiment as its file gives it.

    Attributes:
        name: The file's name without its suffix, or "experiment" for a dict.
        path: The file, if there is one.
        axes: The keys that have a list, or that a case sets.
        cells: Each cell's options. `features` may still stand for several cells.
        run_options: The options of the experiment as a whole, such as `store`.
    """

    name: str
    path: Path | None
    axes: list[str]
    cells: list[Options]
    run_options: Options


def read_grid(source: PathArg | Mapping[str, Any]) -> Grid:
    """Read an experiment's file or dict, check all its keys and values, and list its cells."""
    if isinstance(source, Mapping):
        path = None
        options = _with_known_keys(source, [*_CELL_KEYS, *_RUN_KEYS, _CASES])
    else:
        path = Path(source)
        options = _with_known_keys(_read_toml(path), [*_CELL_KEYS, *_RUN_KEYS, _CASES])
    folder = path.parent if path else Path()

    run_options = {key: options.pop(key) for key in _RUN_KEYS if key in options}
    for key, value in run_options.items():
        _check_value(key, value, _RUN_KEYS[key])
        if key in ("out", "store") and path and ":/" not in value:
            run_options[key] = folder / Path(value).expanduser()

    cases = _cases_of(options.pop(_CASES, [{}]))
    axes = [key for key, value in options.items() if _is_axis(key, value)]
    cells = []
    for case in cases:
        axes += [key for key in case if key not in axes]
        cells += _cells_of(options | case, folder)
    if len(cells) > _MOST_CELLS:
        raise InputError(f"The grid has {len(cells):,} cells. Shorten its lists to at most {_MOST_CELLS}.")
    for cell in cells:
        request_of(cell)
    return Grid(path.stem if path else "experiment", path, axes, cells, run_options)


def _read_toml(path: Path) -> dict[str, Any]:
    """Read the file, or say why it is no TOML."""
    try:
        # Notepad begins a file with a byte order mark.
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}. Name an experiment's TOML file.") from error
    except ValueError as error:
        raise InputError(
            f"{path} is not TOML in UTF-8: {error}. Put text in quotes, and write paths with /."
        ) from error


def _with_known_keys(given: Mapping[str, Any], known: Sequence[str]) -> Options:
    """Spell the keys with underscores, and refuse any that is no option."""
    options = {}
    for written, value in given.items():
        key = str(written).replace("-", "_")
        if key not in known:
            nearest = get_close_matches(key, known, n=1)
            remedy = (
                f"Did you mean '{nearest[0]}'?" if nearest else f"Use any of: {', '.join(sorted(known))}."
            )
            raise InputError(f"Unknown key '{written}'. {remedy}")
        if key in options:
            raise InputError(f"The key '{key}' is given twice. Keep one.")
        options[key] = value
    return options


def _cases_of(cases: object) -> list[Options]:
    if not (isinstance(cases, list | tuple) and cases and all(isinstance(case, Mapping) for case in cases)):
        raise InputError(f'{_CASES} takes a list of tables, such as [{{scheme = "task", folds = 7}}].')
    return [_with_known_keys(case, list(_CELL_KEYS)) for case in cases]


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple)


def _is_axis(key: str, value: Any) -> bool:
    if key == "features" and isinstance(value, str):
        return value in FOR_EACH_GROUP
    if key in _WHOLE_LISTS and _is_list(value):
        return any(map(_is_list, value))
    return _is_list(value)


def _cells_of(options: Options, folder: Path) -> list[Options]:
    """Check the values, and make every combination of those of the axes."""
    for key in ("data", "target"):
        if key not in options:
            raise InputError(f"The experiment has no '{key}'. Add a line such as {key} = \"name\".")
    choices = []
    for key, given in options.items():
        values = list(given) if _is_list(given) and _is_axis(key, given) else [given]
        _check_axis(key, values)
        if key in ("data", "test"):
            values = [_found(key, value, folder) for value in values]
        choices.append(values)
    return [dict(zip(options, values, strict=True)) for values in product(*choices)]


def _check_axis(key: str, values: list[Any]) -> None:
    """Refuse a list that is empty, or has a wrong or a repeated value."""
    if not values:
        raise InputError(f"The list of '{key}' is empty. Give it a value, or remove the key.")
    for value in values:
        _check_value(key, value, _CELL_KEYS[key])
    if key not in ("data", "test") and len(set(map(repr, values))) < len(values):
        raise InputError(f"The list of '{key}' has a value twice. Keep one.")
    is_flat_list = len(values) > 1 and not any(map(_is_list, values))
    if is_flat_list and key in _OFTEN_TOGETHER:
        notice(f"Each '{key}' gets cells of its own. To have them together, write {key} = [[...]].")


def _check_value(key: str, value: Any, kind: _Kind) -> None:
    entries = value if kind.several and _is_list(value) else [value]
    for entry in entries:
        # To Python, true is a whole number.
        is_stray_flag = isinstance(entry, bool) and bool not in kind.types
        if is_stray_flag or not isinstance(entry, kind.types):
            raise InputError(f"'{key}' takes {kind.name}, not {entry!r}.")


def _found(key: str, data: Any, folder: Path) -> Any:
    """Find a study or a table beside the file, or else from the working folder."""
    if not isinstance(data, str | PathLike):
        return data
    path = Path(data).expanduser()
    for candidate in (folder / path, path):
        if candidate.exists():
            return candidate
    raise InputError(f"There is no {folder / path}. Correct '{key}'.")


def request_of(cell: Options) -> TuneRequest:
    """Turn a cell's options into the arguments of `tune`, which check themselves."""

    def given(*keys: str) -> Options:
        return {key: cell[key] for key in keys if key in cell}

    def entries(key: str) -> list[Any]:
        value = cell.get(key, [])
        return list(value) if _is_list(value) else [value]

    _check_model_names(entries("model"))
    if "level" in cell:
        check_level(cell["level"])
    features = cell.get("features", ALL_FEATURES)
    search = Search(
        models=entries("model"),
        encoders=entries("encoder"),
        features=ALL_FEATURES if features in FOR_EACH_GROUP else features,
        **given("trials", "seconds", "relative", "history", "space", "threshold", "tune_features", "metric"),
    )
    target = Target(
        cell["target"],
        cut=float(cell["cut"]) if "cut" in cell else None,
        positive=str(cell["positive"]) if "positive" in cell else None,
        **given("kind", "order", "missing", "valid"),
    )
    columns = Columns(
        keys=entries("key"),
        groups=_groups_of(entries("group")),
        exclude=entries("exclude"),
        **given("participant", "task", "family", "dwell"),
    )
    label_map = _pairs("test_map", entries("test_map"))
    return TuneRequest(
        cell["data"],
        target,
        covariates=entries("covariate"),
        validation=Validation(**given("scheme", "folds", "repeats", "permutations", "seed")),
        search=search,
        columns=columns,
        settings=_settings_of(entries("set")),
        test_map={old: None if new == "" else new for old, new in label_map},
        **given("level", "despite_errors", "test", "test_target"),
    )


def _check_model_names(names: Sequence[str]) -> None:
    known = sorted({DEFAULT_SEARCH, *(family.name for family in FAMILIES.values())})
    for name in names:
        if name not in known:
            raise InputError(f"Unknown model '{name}'. Use any of: {', '.join(known)}.")


def _pairs(key: str, entries: Sequence[Any]) -> list[tuple[Any, Any]]:
    """List the names and values of tables, and of texts as the command line takes them."""
    pairs: list[tuple[Any, Any]] = []
    for entry in entries:
        if isinstance(entry, Mapping):
            pairs += entry.items()
            continue
        for text in entry.split(",") if entry.count("=") > 1 else [entry]:
            name, sign, value = (part.strip() for part in text.partition("="))
            if not name or not sign:
                raise InputError(f"'{key}' takes {_PAIRS.name}, not {entry!r}.")
            pairs.append((name, value))
    return pairs


def _groups_of(entries: Sequence[Any]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name, patterns in _pairs("group", entries):
        _check_value("group", patterns, _TEXTS)
        groups.setdefault(name, []).extend(patterns.split(",") if isinstance(patterns, str) else patterns)
    return groups


def _settings_of(entries: Sequence[Any]) -> dict[str, dict[str, Any]]:
    settings: dict[str, dict[str, Any]] = {}
    for name, value in _pairs("set", entries):
        section, _, setting = name.partition(".")
        settings.setdefault(section, {}).update(value if isinstance(value, Mapping) else {setting: value})
    return settings


def shown_value(key: str, value: Any) -> Any:
    """Give an option's value as a cell of the leaderboard: a number, a flag or text."""
    if key in ("data", "test"):
        return data_name(value) or "in memory"
    if _is_list(value):
        return " + ".join(str(shown_value(key, entry)) for entry in value) or "none"
    if isinstance(value, Mapping):
        return " ".join(f"{name}={shown_value(key, entry)}" for name, entry in value.items()) or "none"
    return str(value) if isinstance(value, PathLike) else value


def as_key(name: str, value: object) -> str:
    """Spell an argument of the Python API as a line of the file, for a message."""
    key = _RENAMED.get(name, name.rpartition(".")[2])
    if value is None:
        return f"`{key}`"
    return f"`{key} = {_as_toml(value)}`"


def _as_toml(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f'"{name}" = {_as_toml(entry)}' for name, entry in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_as_toml, value)) + "]"
    return f'"{value}"' if isinstance(value, str) else str(value).lower()
