"""Feature tables: computed from a study, or read ready-made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gazeload.features.feature_cache import cached_features
from gazeload.files.raw_table import RawTable
from gazeload.files.table_reading import PathArg, read_table
from gazeload.runtime.cluster import open_runner
from gazeload.study.config import Settings
from gazeload.study.derived import full_recording
from gazeload.study.folder import Study, read_study, without_excluded
from gazeload.study.labels import family_column, label_columns
from gazeload.study.schema import typed_column
from gazeload_base.arguments import argument
from gazeload_base.errors import InputError
from gazeload_base.notices import notice, some
from gazeload_features.core.extraction import Spread
from gazeload_features.core.levels import TRIAL_KEYS, check_level, key_columns, level_of
from gazeload_features.core.registry import registered_measures
from gazeload_features.core.relative import RELATIVE_FORMS, relative_features, relative_names

StudyArg = Study | PathArg | Mapping[str, pd.DataFrame]
KEY_COLUMNS = (*TRIAL_KEYS, "family", "onset_ms", "file", "line", "fragment")


@dataclass(frozen=True, kw_only=True)
class Columns:
    """How to read a table that gazeload did not make.

    participant, task, family: the table's own names for these columns.
    keys: columns that tell a trial's rows apart, where that is not `line` or `fragment`.
    groups: the features of each group, as names or patterns such as `eda_*`. Other features are grouped by
        the start of their name, up to the first underscore.
    exclude: columns, or patterns, that are not features; name any other targets here.
    dwell: the column that holds reading time, for the baseline.
    """

    participant: str = "participant"
    task: str = "task"
    family: str = "family"
    keys: Sequence[str] = ()
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    exclude: Sequence[str] = ()
    dwell: str | None = None

    def __post_init__(self) -> None:
        for name in ("keys", "exclude"):
            object.__setattr__(self, name, _listed(getattr(self, name)))
        object.__setattr__(self, "groups", {group: _listed(names) for group, names in self.groups.items()})

    @property
    def aliases(self) -> dict[str, str]:
        return {"participant": self.participant, "task": self.task, "family": self.family}


def extract_features(
    study: StudyArg,
    level: str,
    *,
    settings: Settings | None = None,
    relative: bool = False,
    scheduler: str | None = None,
) -> pd.DataFrame:
    """The feature table of a study at the `fixation`, `line`, `fragment` or `trial` level, with its targets.

    `settings` overrides study.toml, as in `{"pupil": {"window_start_ms": 300}}`. `relative` adds each
    feature's share, z-score and rank within its trial, which `tune` otherwise derives by itself.
    `scheduler` is the address of a Dask cluster to compute on.
    """
    check_level(level)
    if relative and level == "trial":
        raise InputError(
            f"A trial has one row, so nothing can be relative to it. Leave out {argument('relative')}."
        )
    with open_runner(1, scheduler, None) as runner:
        table = study_table(as_study(study), level, settings, runner.spread)
    if not relative:
        return table
    features = [name for name in without_relative(list(table.select_dtypes("number"))) if "__" in name]
    derived = relative_features(table, features)
    return pd.concat([table.drop(columns=derived.columns, errors="ignore"), derived], axis=1)


def list_features() -> pd.DataFrame:
    """Every registered measure, then the forms relative to the trial, which apply to every feature."""
    measures = [
        (m.group, m.name, m.levels, m.inputs, m.unit, m.source, m.description) for m in registered_measures()
    ]
    forms = [
        (
            "(each)",
            f"*{form.suffix}",
            ("line", "fragment"),
            ("any feature",),
            "ratio",
            "gazeload",
            form.description,
        )
        for form in RELATIVE_FORMS
    ]
    columns = ["group", "measure", "levels", "inputs", "unit", "source", "description"]
    table = pd.DataFrame([*measures, *forms], columns=columns)
    return table.assign(levels=table["levels"].str.join(", "), inputs=table["inputs"].str.join(", "))


def as_study(study: StudyArg) -> Study:
    return study if isinstance(study, Study) else read_study(study)


def study_table(
    study: Study, level: str, settings: Settings | None = None, spread: Spread | None = None
) -> pd.DataFrame:
    """Keys, family, targets and features. A ready-made table of the level replaces the fixations."""
    if level in study.ready_made:
        if settings:
            raise InputError(
                f"{study.ready_made[level]} is ready-made, so settings can't change it. Leave them out."
            )
        table = typed_feature_table(open_ready_made(study, level))
        if level_of(table.columns) != level:
            raise InputError(
                f"{study.ready_made[level]} lacks the key of the {level} level. Add it, or rename the file."
            )
        table = without_excluded(table, study.config).reset_index(drop=True)
        added = [] if "family" in table else [family_column(study, table)]
    else:
        recording = full_recording(study, level)
        table = cached_features(recording, level, study.config.feature_settings(settings), spread)
        added = [family_column(study, table), label_columns(study, recording, table, level)]
    keys = key_columns(level, table.columns)
    return pd.concat([table[keys], *added, table.drop(columns=keys)], axis=1)


def open_ready_made(study: Study, level: str) -> RawTable:
    return read_table(study.ready_made[level], KEY_COLUMNS, study.config.columns)


def typed_feature_table(raw: RawTable, extra_keys: Sequence[str] = ()) -> pd.DataFrame:
    keys = typed_keys(raw, extra_keys)
    others = {column: feature_column(raw, column) for column in raw.frame if column not in keys}
    return in_key_order(pd.concat([keys, pd.DataFrame(others, index=keys.index)], axis=1), list(keys))


def typed_keys(raw: RawTable, extra_keys: Sequence[str] = ()) -> pd.DataFrame:
    """The key and, where present, the family. No key may be empty or repeated."""
    raw.require(
        [*TRIAL_KEYS, *extra_keys],
        f"Add it, or name your own with {argument('Columns.participant')}, {argument('Columns.task')} or "
        f"{argument('Columns.keys')}.",
    )
    if raw.frame.empty:
        raise InputError(f"{raw.name} has a header but no rows. Add them.")
    names = key_columns(level_of(raw.frame.columns), raw.frame.columns)
    keys = pd.DataFrame({name: typed_column(raw, name) for name in names})
    keys = keys.assign(**{name: raw.text(name) for name in extra_keys if name not in keys})
    keys = keys.fillna({"file": ""})
    for name in keys:
        raw.reject(
            keys[name].isna(), name, "is empty, but it is part of the key. Fill it in or remove the row."
        )
    keys = keys.astype({"line": "int64"} if "line" in keys else {})
    raw.reject_duplicates(
        keys, f"Remove one of them, or name the column that tells them apart with {argument('Columns.keys')}."
    )
    if "family" in raw:
        named = raw.text("family")
        keys["family"] = named.groupby(keys["task"]).transform("first").fillna(keys["task"])
        raw.reject(
            named.notna() & (named != keys["family"]), "family", "is a second family for its task. Keep one."
        )
    return keys


def feature_column(raw: RawTable, column: str, numeric: bool | None = None) -> pd.Series:
    """Numbers or text, as `numeric` says or else as the cells do. An infinite value counts as missing."""
    read = raw.numbers_or_text if numeric is None else raw.numbers if numeric else raw.text
    cells = read(column)
    if pd.api.types.is_numeric_dtype(cells) and np.isinf(cells).any():
        rows = some(cells.index[np.isinf(cells)])
        notice(f"{raw.name}, column '{column}': infinite values count as missing, rows {rows}.")
        return cells.where(np.isfinite(cells))
    return cells


def in_key_order(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """So that the order of a file's rows never changes a result."""
    return table.sort_values(keys, ignore_index=True)


def without_relative(columns: Sequence[str]) -> list[str]:
    derived = {name for column in columns for name in relative_names(column)}
    return [column for column in columns if column not in derived]


def _listed(names: Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
