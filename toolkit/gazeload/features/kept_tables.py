"""Keeping a table in a study's `features/` in step with the recordings and labels beside it."""

import numpy as np
import pandas as pd

from gazeload.features.feature_cache import cached_features
from gazeload.features.given_tables import in_key_order
from gazeload.study.code import full_recording
from gazeload.study.folder import Study
from gazeload.study.labels import label_columns
from gazeload_base.findings import warn
from gazeload_base.wording import some
from gazeload_features.core.levels import TRIAL_KEYS, key_columns
from gazeload_features.core.registry import MEASURES, measure_key
from gazeload_features.core.relative import TRIAL_ROWS, relative_names
from gazeload_features.core.trial_runs import in_trials

# A table may have been saved with fewer digits.
_TOLERANCE = 1e-4


def in_step_with(study: Study, level: str, table: pd.DataFrame) -> pd.DataFrame:
    """Give the recorded trials the features and labels that the study has now.

    Offsets, exclusions, settings and labels may have changed since the table was made. Its other columns and
    its trials without a recording stay, and so does a table that has none of gazeload's measures.
    """
    table = table[~in_trials(table, study.left_out)].reset_index(drop=True)
    if study.fixations is None or not any(measure_key(name) in MEASURES for name in table):
        return table
    recording = full_recording(study, level)
    computed = cached_features(recording, level, study.config.feature_settings(), None)
    keys = key_columns(level, computed.columns)
    if keys != key_columns(level, table.columns):
        return table
    labels = label_columns(study, recording, computed, level)
    computed = pd.concat([computed, labels], axis=1)
    shared = [name for name in table if name in computed and name not in keys]

    recorded = set(recording.fixations[TRIAL_KEYS].itertuples(index=False, name=None))
    is_recorded = in_trials(table, recorded)
    kept = computed[keys].merge(table, "left").set_axis(computed.index)
    changed = [name for name in shared if not _agree(kept[name], computed[name])]
    if not changed and len(computed) == is_recorded.sum():
        return table
    warn(
        "stale_table",
        f"{study.ready_made[level]} no longer agrees with the study in {some(changed, 3) or 'its rows'}, "
        "so the study's own features and labels are used.",
        "Delete it. To use it as it is, name that file in place of the study.",
    )
    renewed = pd.concat([kept.drop(columns=shared), computed[shared]], axis=1)
    if "family" in table:
        families = table.groupby("task")["family"].first()
        renewed["family"] = renewed["task"].map(families).fillna(renewed["task"])
    outdated = [TRIAL_ROWS, *(derived for name in shared for derived in relative_names(name))]
    renewed = pd.concat([renewed[table.columns], table[~is_recorded]])
    return in_key_order(renewed.drop(columns=outdated, errors="ignore"), keys)


def _agree(kept: pd.Series, computed: pd.Series) -> bool:
    if pd.api.types.is_numeric_dtype(kept) and pd.api.types.is_numeric_dtype(computed):
        return np.allclose(kept.astype(float), computed.astype(float), _TOLERANCE, equal_nan=True)
    return bool(kept.astype("str").equals(computed.astype("str")))
