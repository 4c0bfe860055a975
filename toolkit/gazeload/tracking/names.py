"""The names of the things in a store, and what a registered model may be called."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sqlalchemy import URL

from gazeload_base.errors import InputError

EXPERIMENT = "gazeload"
FORMAT, FORMAT_TAG = 4, "gazeload.format"
# Among a run's files.
MODEL_FOLDER, RECORD_FOLDER, BUNDLE = "model", "record", "bundle"
# Among the metadata of a model in MLflow's format.
PLUGINS = "plugins"
RESULT_TABLES = ("predictions", "importance", "folds", "trials", "unseen")
# Only a model of a feature table has these.
SHAP_TABLES, SHAP_FILE = ("feature_importance", "measure_importance"), "shap_values.parquet"
# Only a search that varied such settings has these.
SEARCH_TABLES = ("feature_trials", "setting_importance")
ALL_TABLES = (*RESULT_TABLES, *SHAP_TABLES, *SEARCH_TABLES)
_NAME = re.compile(r"\w[\w .-]{0,199}")


def check_model_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"'{name}' can't name a model. Use up to 200 letters, digits, spaces, '.', '_' and '-'."
        )


def sqlite_uri(database: Path, options: Mapping[str, Any] | None = None) -> str:
    return URL.create("sqlite", database=database.as_posix(), query=options or {}).render_as_string()
