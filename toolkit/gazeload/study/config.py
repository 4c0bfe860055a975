"""study.toml: settings, exclusions, offsets and the user's own column names."""

import tomllib
from collections.abc import Mapping, Sequence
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
EXCLUSION_NOTE = f"Excluded by {CONFIG_FILE}"
# Feature settings by section, such as `{"fixation": {"long_ms": 300}}`.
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
        """The ids that it names, by their column."""
        return self.model_dump(include=set(TRIAL_KEYS), exclude_none=True)

    @property
    def who(self) -> str:
        """Its ids in words, as in "participant P01 on task T02"."""
        return " on ".join(f"{column} {value}" for column, value in self.ids.items())

    def matches(self, table: pd.DataFrame) -> pd.Series:
        """Flag the rows that have all its ids."""
        return table[list(self.ids)].eq(pd.Series(self.ids)).all(axis=1)


class Exclusion(Selection):
    """What is left out of the study, or of its drift correction, and why."""

    reason: str = ""


class Offset(Selection):
    """The pixels to add to the fixations' `y`."""

    y: float


class Setup(Section):
    """How the study was recorded."""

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
    """The contents of study.toml, in which the sections of the feature settings stand beside these."""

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
        """Look up what `[labels]` says of a label, in any spelling of its name."""
        by_name = {normal_name(name): values for name, values in self.labels.items()}
        return by_name.get(normal_name(label), LabelValues())

    def feature_settings(self, overrides: Settings | None = None) -> FeatureSettings:
        """Take the study's feature settings, with any `overrides` in their place."""
        sections = self.model_dump(include=set(FeatureSettings.model_fields))
        for name, values in (overrides or {}).items():
            # Anything but a mapping is left for the validation to refuse.
            if isinstance(values, Mapping):
                values = {**sections.get(name, {}), **values}
            sections[name] = values
        return _validated(FeatureSettings, sections, "The settings")


def read_config(path: Path) -> StudyConfig:
    """Read and validate a study.toml. A study that has none gets the defaults."""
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
    """Write one more entry of a list such as `exclude`, as lines that can be pasted into study.toml."""
    entry = {name: value for name, value in values.items() if value is not None}
    return tomlkit.dumps({table: [entry]}).strip()


def without_excluded(table: pd.DataFrame, config: StudyConfig, tell: bool = True) -> pd.DataFrame:
    """Drop the excluded rows from a table that has a participant column. One of tasks or code stays whole.

    With `tell`, the exclusions that apply are named, and it is an error if no row is left.
    """
    exclusions = config.exclude if "participant" in table else ()
    applied = []
    for exclusion in exclusions:
        if not exclusion.ids.keys() <= set(table):
            continue
        is_excluded = exclusion.matches(table)
        if is_excluded.any():
            table = table[~is_excluded]
            applied.append(f"{exclusion.who} ({exclusion.reason})" if exclusion.reason else exclusion.who)
    if tell and table.empty:
        raise InputError(f"{CONFIG_FILE} excludes every row. Remove some of its exclusions.")
    if tell and applied:
        notice(f"{EXCLUSION_NOTE}: {some(applied)}.")
    return table


def _validated(model: type[Validated], content: Any, place: str) -> Validated:
    """Validate some settings, and turn pydantic's first complaint into a message with a remedy."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        fault = error.errors()[0]
    location = [str(part) for part in fault["loc"]]
    key = ".".join(location)
    if fault["type"] == "extra_forbidden":
        known_keys = _section_at(model, location[:-1]).model_fields
        raise InputError(f"{place}: '{key}' is unknown. Use any of: {', '.join(known_keys)}.")
    message = f"{place}: '{key}': {fault['msg'].removeprefix('Value error, ')}."
    if fault["type"] == "string_type":
        message += " Put it in quotes."
    raise InputError(message)


def _section_at(model: type[BaseModel], location: Sequence[str]) -> type[BaseModel]:
    """Find the class of the top level, of a section such as `pupil`, or of an entry such as `offset.0`."""
    if not location:
        return model
    name = location[0]
    if len(location) == 1:
        return type(model.model_fields[name].default)
    entry_classes: dict[str, type[BaseModel]] = {"offset": Offset, "labels": LabelValues}
    return entry_classes.get(name, Exclusion)
