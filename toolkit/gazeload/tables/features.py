"""Feature tables of a study: computed, taken from the cache, or kept in its `features/`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gazeload.io.cache import cached, key_of, library_versions, own_code, table_digest
from gazeload.io.raw_table import normal_name
from gazeload.io.runners import open_runner
from gazeload.study.code import full_recording
from gazeload.study.config import Settings
from gazeload.study.families import family_column
from gazeload.study.folder import Study, StudyArg, as_study
from gazeload.study.labels import by_trial, label_columns, participant_labels
from gazeload.study.quality_gate import admitted
from gazeload.study.trial_order import ORDER, ORDER_NAMES, known_order, order_columns, order_findings
from gazeload.tables.given_tables import (
    SETTINGS,
    in_key_order,
    open_ready_made,
    ready_made_rows,
    settings_behind,
    typed_feature_table,
    without_relative,
)
from gazeload.tables.pooling import TaskNorms
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import Finding, for_result, handle_findings, listening, notice, warn
from gazeload_base.wording import some
from gazeload_features.core.extraction import Spread, extract
from gazeload_features.core.levels import (
    PARTICIPANT,
    TRIAL_KEYS,
    check_level,
    key_columns,
    level_of,
    measured_level,
)
from gazeload_features.core.recording import Recording
from gazeload_features.core.registry import MEASURES, measure_key, registered_measures
from gazeload_features.core.relative import (
    RELATIVE_FORMS,
    TRIAL_ROWS,
    relative_features,
    relative_names,
    with_trial_rows,
)
from gazeload_features.core.settings import FeatureSettings
from gazeload_features.core.trial_runs import in_trials


def cached_features(
    recording: Recording, level: str, settings: FeatureSettings, spread: Spread | None = None
) -> pd.DataFrame:
    """The table that `extract` gives, and its findings, from the cache where they are in it."""
    # A user's measure may depend on anything.
    if not all(one.is_built_in for one in registered_measures()):
        return extract(recording, level, settings, spread=spread)
    key = key_of(recording_digest(recording), level, settings.model_dump(), own_code(), library_versions())

    def compute() -> tuple[pd.DataFrame, list[Finding]]:
        with listening(quiet=True) as heard:
            return extract(recording, level, settings, spread=spread), list(heard)

    table, findings = cached("features", key, compute)
    handle_findings(findings)
    return table


def recording_digest(recording: Recording) -> list[str | None]:
    return list(map(table_digest, [recording.fixations, recording.samples, *vars(recording.code).values()]))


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


def extract_features(
    study: StudyArg,
    level: str,
    *,
    settings: Settings | None = None,
    relative: bool = False,
    scheduler: str | None = None,
    despite_errors: bool = False,
) -> pd.DataFrame:
    """Compute the feature table of a study.

    Args:
        study: A study folder, a `Study`, or a dict of a study's tables.
        level: What gets a row: "fixation", "line", "fragment", "trial" or "participant". A participant's
            features are the means over their trials, corrected for which tasks those were.
        settings: Feature settings that replace the study's own, such as `{"pupil": {"window_start_ms":
            300}}`.
        relative: Whether to add each feature's share, z-score and rank within its trial. `tune` derives these
            by itself.
        scheduler: The address of a Dask cluster to compute on.
        despite_errors: Whether to keep the trials in which `check` finds an error.

    Returns:
        A table with the level's key, the study's targets, the `trial_order` where it is known, and
        features named `<group>__<measure>__<statistic>`. Lines and fragments also have `trial_rows`, the
        number of rows in their trial, by which a model tells a whole trial from a part. Its `attrs` have the
        `warnings`, the trials that were `left_out`, and the `feature_settings`.

    Examples:
        >>> study = gazeload.simulate("pair", participants=2, tasks=1)
        >>> table = gazeload.extract_features(study, "trial")
        >>> list(table)[:4]
        ['participant', 'task', 'understood', 'fixation__duration__mean']
    """
    check_level(level)
    if relative and measured_level(level) == "trial":
        raise InputError(
            f"A {level} has one row, so nothing can be relative to it. Leave out {argument('relative')}."
        )
    with listening() as heard, open_runner(1, scheduler, None) as runner:
        study = admitted(as_study(study), despite_errors)
        table = study_table(study, measured_level(level), settings, runner.spread)
        table = _with_order(table, study) if level != PARTICIPANT else table
        table = _in_final_form(table, study, level, relative)
    if level in ("line", "fragment"):
        table = with_trial_rows(table)
    used = settings_of(study, measured_level(level), settings)
    table.attrs = for_result(list(heard)) | {SETTINGS: used and used.model_dump()}
    return table


def _with_order(table: pd.DataFrame, study: Study) -> pd.DataFrame:
    """Put the order of the trials before the features, so that the table gives the study's answers."""
    order = known_order(study, table, table, relied_on=False)
    if study.config.order_from:
        table = table.drop(columns=order_columns(table))
    for finding in order_findings(study):
        # A gap travels with the table, and stops what relies on it. A clash would be lost on the way.
        handle_findings([finding if order is None else replace(finding, severity="warning")])
    if order is None:
        return table
    # A label of that name, such as the group of a counterbalancing, stays as it is.
    labels = {normal_name(name) for name in table.columns.drop(order_columns(table))}
    column = next(name for name in ORDER_NAMES if name not in labels)
    table = table.drop(columns=[name for name in table if normal_name(name) == column])
    features = [name for name in table if "__" in name]
    places = by_trial(order, ORDER, table).rename(column)
    return pd.concat([table.drop(columns=features), places, table[features]], axis=1)


def _in_final_form(table: pd.DataFrame, study: Study, level: str, relative: bool) -> pd.DataFrame:
    if level == PARTICIPANT:
        features = [name for name in table if "__" in name]
        norms = TaskNorms.of(table, features)
        if norms.fixes:
            notice(
                "The participants read different tasks. These features would give away which, so they are "
                f"left empty: {some(norms.fixes)}."
            )
        table = norms.pooled(table, features).drop(columns="task")
        return pd.concat(
            [table[[level]], participant_labels(study, table), table.drop(columns=level)], axis=1
        )
    if not relative:
        return table
    features = [name for name in without_relative(list(table.select_dtypes("number"))) if "__" in name]
    derived = relative_features(table, features)
    return pd.concat([table.drop(columns=derived.columns, errors="ignore"), derived], axis=1)


def list_features() -> pd.DataFrame:
    """List every registered measure, and then the forms relative to the trial, which apply to every feature.

    Returns:
        A table with each measure's group, name, levels, inputs, unit, source and description.

    Examples:
        >>> gazeload.list_features().loc[0, ["group", "measure", "unit"]].tolist()
        ['fixation', 'duration', 'ms']
    """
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


def settings_of(study: Study, level: str, settings: Settings | None = None) -> FeatureSettings | None:
    """Those behind the study's features, which for a ready-made table may be unknown."""
    if level in study.ready_made and study.fixations is None:
        return settings_behind(study.ready_made[level])
    return study.config.feature_settings(settings)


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
        table = in_step_with(study, level, ready_made_rows(table, study))
        added = [] if "family" in table else [family_column(study, table)]
    else:
        recording = full_recording(study, level)
        table = cached_features(recording, level, study.config.feature_settings(settings), spread)
        added = [family_column(study, table), label_columns(study, recording, table, level)]
    keys = key_columns(level, table.columns)
    return pd.concat([table[keys], *added, table.drop(columns=keys)], axis=1)
