"""The names of the things in a store, and what a registered model may be called."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sqlalchemy import URL

from gazeload_base.errors import InputError

EXPERIMENT = "gazeload"

# The format of a stored run, and the tag that gives it.
FORMAT = 4
FORMAT_TAG = "gazeload.format"

# Folders among a run's files.
MODEL_FOLDER = "model"
RECORD_FOLDER = "record"

# In a model of MLflow's format: the artifact that `Model.save` wrote, and the metadata on its plugins.
BUNDLE = "bundle"
PLUGINS = "plugins"

RESULT_TABLES = ("predictions", "importance", "folds", "trials", "unseen")
# Only a model of a feature table has these.
SHAP_TABLES = ("feature_importance", "measure_importance")
SHAP_FILE = "shap_values.parquet"
# Only a search that varied such settings has these.
SEARCH_TABLES = ("feature_trials", "setting_importance")
# A run of an earlier release lacks this one.
FAMILY_TABLE = "families"
ALL_TABLES = (*RESULT_TABLES, *SHAP_TABLES, *SEARCH_TABLES, FAMILY_TABLE)

_MODEL_NAME = re.compile(r"\w[\w .-]{0,199}")


def check_model_name(name: str) -> None:
    if not _MODEL_NAME.fullmatch(name):
        raise InputError(
            f"'{name}' can't name a model. Use up to 200 letters, digits, spaces, '.', '_' and '-'."
        )


def sqlite_uri(database: Path, options: Mapping[str, Any] | None = None) -> str:
    url = URL.create("sqlite", database=database.as_posix(), query=options or {})
    return url.render_as_string()
