"""The settings that a feature table was made with."""

from os import PathLike
from pathlib import Path

from gazeload.io.destination import origin_of
from gazeload_features.core.settings import FeatureSettings

SETTINGS = "feature_settings"


def settings_behind(table: object) -> FeatureSettings | None:
    """Those of a DataFrame from `extract_features`, or of a file from `gazeload features`."""
    origin = origin_of(Path(table)) if isinstance(table, str | PathLike) else getattr(table, "attrs", {})
    return FeatureSettings.model_validate(origin[SETTINGS]) if origin.get(SETTINGS) else None


def differing(own: FeatureSettings, other: FeatureSettings) -> list[str]:
    """Each setting of `own` that `other` does not have. Whether samples came cleaned is no choice."""
    theirs = other.model_dump()
    return [
        f"{section}.{name}={value:g}" if isinstance(value, float) else f"{section}.{name}={value}"
        for section, values in own.model_dump().items()
        for name, value in values.items()
        if value != theirs[section][name] and name != "cleaned"
    ]
