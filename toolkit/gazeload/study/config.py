"""study.toml: settings, exclusions, offsets and the user's own column names."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

import pandas as pd
import tomlkit
from pydantic import BaseModel, PositiveInt, ValidationError, model_validator

from gazeload.io.raw_table import normal_name
from gazeload.io.table_reading import decode
from gazeload_base.errors import InputError
from gazeload_base.findings import notice
from gazeload_base.wording import some
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.core.settings import FeatureSettings, Section

CONFIG_FILE = "study.toml"
Settings = Mapping[str, Mapping[str, Any]]
Validated = TypeVar("Validated", bound=BaseModel)


class Selection(Section):
    """A participant, a task, or with both one trial."""

    participant: str | None = None
    task: str | None = None

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if self.participant is None and self.task is None:
            raise ValueError("it needs a participant, a task or both")
        return self

    @property
    def ids(self) -> dict[str, str]:
        return self.model_dump(include=set(TRIAL_KEYS), exclude_none=True)

    @property
    def who(self) -> str:
        return " on ".join(f"{column} {value}" for column, value in self.ids.items())

    def matches(self, table: pd.DataFrame) -> pd.Series:
        return table[list(self.ids)].eq(pd.Series(self.ids)).all(axis=1)


class Exclusion(Selection):
    reason: str = ""


class Offset(Selection):
    """The pixels to add to the fixations' `y`."""

    y: float


class Setup(Section):
    screen: tuple[PositiveInt, PositiveInt] | None = None
    pupil_unit: str | None = None
    placement: Literal["centre", "top-left", "fit", "stretch"] | None = None
    # It completes the sentence "Fixations were ..." of the methods text.
    fixations: str = ""


class LabelValues(Section):
    """What a label means, and whether a value such as -99 stands for no answer or is a true one."""

    description: str = ""
    missing: tuple[float, ...] = ()
    valid: tuple[float, ...] = ()


class StudyConfig(FeatureSettings):
    format: Literal[1] = 1
    title: str = ""
    citation: str = ""
    simulated: bool = False
    columns: dict[str, str] = {}  # noqa: RUF012 (pydantic copies defaults)
    setup: Setup = Setup()
    exclude: tuple[Exclusion, ...] = ()
    offset: tuple[Offset, ...] = ()
    uncorrected: tuple[Exclusion, ...] = ()
    distinct_ids: bool = False
    all_annotated: bool = False
    order_from: str = ""
    labels: dict[str, LabelValues] = {}  # noqa: RUF012
    code_checksums: dict[str, str] = {}  # noqa: RUF012

    def values_of(self, label: str) -> LabelValues:
        stated = {normal_name(name): values for name, values in self.labels.items()}
        return stated.get(normal_name(label), LabelValues())

    def feature_settings(self, overrides: Settings | None = None) -> FeatureSettings:
        stated = self.model_dump(include=set(FeatureSettings.model_fields))
        return with_overrides(FeatureSettings.model_validate(stated), overrides)


_ENTRIES: dict[str, type[Section]] = {"offset": Offset, "labels": LabelValues}


def read_config(path: Path) -> StudyConfig:
    if not path.is_file():
        return StudyConfig()
    try:
        content = tomllib.loads(decode(path.read_bytes(), str(path)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that line.") from error
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be read. Correct it.") from None
    if content.get("format", 1) != 1:
        raise InputError(
            f"{path} has format {content['format']}, and this gazeload reads 1. Upgrade gazeload."
        )
    return _validated(StudyConfig, content, str(path))


def toml_entry(table: str, **values: str | float | None) -> str:
    """One more entry of a list such as `exclude`, as lines that can be pasted into study.toml."""
    return tomlkit.dumps({table: [{name: one for name, one in values.items() if one is not None}]}).strip()


def with_overrides(settings: FeatureSettings, overrides: Settings | None) -> FeatureSettings:
    merged = settings.model_dump()
    for section, values in (overrides or {}).items():
        merged[section] = {**merged.get(section, {}), **values} if isinstance(values, Mapping) else values
    return _validated(FeatureSettings, merged, "The settings")


def _validated(model: type[Validated], content: Any, place: str) -> Validated:
    try:
        return model.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(str(part) for part in first["loc"])
        if first["type"] == "extra_forbidden":
            section = model.model_fields[str(first["loc"][0])].default if len(first["loc"]) == 2 else None
            listed = _ENTRIES.get(str(first["loc"][0]), Exclusion)
            owner = listed if len(first["loc"]) > 2 else model if section is None else type(section)
            raise InputError(
                f"{place}: '{key}' is unknown. Use any of: {', '.join(owner.model_fields)}."
            ) from None
        quotes = " Put it in quotes." if first["type"] == "string_type" else ""
        raise InputError(f"{place}: '{key}': {first['msg'].removeprefix('Value error, ')}.{quotes}") from None


EXCLUSION_NOTE = f"Excluded by {CONFIG_FILE}"


def without_excluded(table: pd.DataFrame, config: StudyConfig, tell: bool = True) -> pd.DataFrame:
    """A table of tasks or of code stays whole."""
    applied = []
    for exclusion in config.exclude if "participant" in table else ():
        if exclusion.ids.keys() <= set(table) and (excluded := exclusion.matches(table)).any():
            applied.append(exclusion.who + f" ({exclusion.reason})" * bool(exclusion.reason))
            table = table[~excluded]
    if tell and table.empty:
        raise InputError(f"{CONFIG_FILE} excludes every row. Remove some of its exclusions.")
    if tell and applied:
        notice(f"{EXCLUSION_NOTE}: {some(applied)}.")
    return table
