"""What a feature table was made from: its settings, and the study's tables."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from gazeload.files.receipts import checksum, origin_of
from gazeload.study.folder import Study, find_tables
from gazeload_base.findings import Finding
from gazeload_base.listing import some
from gazeload_features.core.settings import FeatureSettings

SETTINGS, _TABLES = "feature_settings", "tables"
# These are joined to a ready-made table as it is read.
_JOINED_LATER = ("participants", "trial_order")


def origin_for(table: pd.DataFrame, study: Path, out: Path) -> dict[str, Any]:
    """The study's tables matter only for a table that will stand in for them."""
    is_within = out.resolve().parent.parent == study.resolve()
    return {SETTINGS: table.attrs.get(SETTINGS), **({_TABLES: _checksums(study)} if is_within else {})}


def settings_behind(table: object) -> FeatureSettings | None:
    """Those of a DataFrame from `extract_features`, or of a file from `gazeload features`."""
    origin = origin_of(Path(table)) if isinstance(table, str | PathLike) else getattr(table, "attrs", {})
    return FeatureSettings.model_validate(origin[SETTINGS]) if origin.get(SETTINGS) else None


def stale_table(study: Study, level: str) -> Iterator[Finding]:
    path = study.ready_made[level]
    if study.folder is None or not (then := origin_of(path).get(_TABLES)):
        return
    now = _checksums(study.folder)
    if changed := sorted(name for name in now | then if now.get(name) != then.get(name)):
        yield Finding(
            "error",
            "stale_table",
            f"{path} stands in for the recordings, but these tables have changed since it was made: "
            f"{some(changed)}.",
            "Delete it, and the features are computed anew.",
        )


def differing(own: FeatureSettings, other: FeatureSettings) -> list[str]:
    """Each setting of `own` that `other` does not have. Whether samples came cleaned is no choice."""
    theirs = other.model_dump()
    return [
        f"{section}.{name}={value:g}" if isinstance(value, float) else f"{section}.{name}={value}"
        for section, values in own.model_dump().items()
        for name, value in values.items()
        if value != theirs[section][name] and name != "cleaned"
    ]


def _checksums(folder: Path) -> dict[str, str]:
    return {name: checksum(path) for name, path in find_tables(folder).items() if name not in _JOINED_LATER}
