"""Feature tables of a study: computed, taken from the cache, or kept in its `features/`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gazeload.io.cache import cached, key_of, library_versions, own_code_digest, table_digest
from gazeload.io.raw_table import normal_name
from gazeload.io.runners import open_runner
from gazeload.study.code import full_recording
from gazeload.study.config import Settings
from gazeload.study.families import family_column
from gazeload.study.folder import Study, StudyArg, as_study
from gazeload.study.labels import label_columns, participant_labels, sheet_column_for_rows
from gazeload.study.quality_gate import admit_study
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
from gazeload_base.wording import some, trials_in
from gazeload_features.core.extraction import Spread, extract
from gazeload_features.core.levels import PARTICIPANT, check_level, key_columns, level_of, measured_level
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

# A ready-made table may have been saved with fewer digits.
_RELATIVE_TOLERANCE = 1e-4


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
    with listening() as findings, open_runner(1, scheduler, None) as runner:
        study = admit_study(as_study(study), despite_errors)
        table = study_table(study, measured_level(level), settings, runner.spread)
        if level == PARTICIPANT:
            table = _pool_participants(table, study)
        else:
            table = _with_trial_order(table, study)
            if relative:
                table = _with_relative_features(table)
    if level in ("line", "fragment"):
        table = with_trial_rows(table)

    made_with = settings_of(study, measured_level(level), settings)
    table.attrs = for_result(list(findings))
    table.attrs[SETTINGS] = None if made_with is None else made_with.model_dump()
    return table


def list_features() -> pd.DataFrame:
    """List every registered measure, and then the forms relative to the trial, which apply to every feature.

    Returns:
        A table with each measure's group, name, levels, inputs, unit, source and description.

    Examples:
        >>> gazeload.list_features().loc[0, ["group", "measure", "unit"]].tolist()
        ['fixation', 'duration', 'ms']
    """
    rows = [
        {
            "group": measure.group,
            "measure": measure.name,
            "levels": ", ".join(measure.levels),
            "inputs": ", ".join(measure.inputs),
            "unit": measure.unit,
            "source": measure.source,
            "description": measure.description,
        }
        for measure in registered_measures()
    ]
    rows += [
        {
            "group": "(each)",
            "measure": f"*{form.suffix}",
            "levels": "line, fragment",
            "inputs": "any feature",
            "unit": "ratio",
            "source": "gazeload",
            "description": form.description,
        }
        for form in RELATIVE_FORMS
    ]
    return pd.DataFrame(rows)


def study_table(
    study: Study, level: str, settings: Settings | None = None, spread: Spread | None = None
) -> pd.DataFrame:
    """Make a study's table of keys, task family, targets and features, or read its ready-made one."""
    if level in study.ready_made:
        table = _read_ready_made(study, level, settings)
        added_columns = [] if "family" in table else [family_column(study, table)]
    else:
        recording = full_recording(study, level)
        table = _cached_features(recording, level, study.config.feature_settings(settings), spread)
        added_columns = [family_column(study, table), label_columns(study, recording, table, level)]
    keys = key_columns(level, table.columns)
    return pd.concat([table[keys], *added_columns, table.drop(columns=keys)], axis=1)


def settings_of(study: Study, level: str, settings: Settings | None = None) -> FeatureSettings | None:
    """Find the settings behind a study's features. Those of a ready-made table may be unknown."""
    if level in study.ready_made and study.fixations is None:
        return settings_behind(study.ready_made[level])
    return study.config.feature_settings(settings)


def recording_digest(recording: Recording) -> list[str | None]:
    """Compute a checksum of each table that features are made from."""
    code_tables = vars(recording.code).values()
    return [table_digest(table) for table in (recording.fixations, recording.samples, *code_tables)]


def _cached_features(
    recording: Recording, level: str, settings: FeatureSettings, spread: Spread | None = None
) -> pd.DataFrame:
    """Extract the features, or take them from the cache. Their findings are told either way."""
    # A user's measure may depend on anything, so no key could tell when it is stale.
    if not all(measure.is_built_in for measure in registered_measures()):
        return extract(recording, level, settings, spread=spread)

    def compute() -> tuple[pd.DataFrame, list[Finding]]:
        with listening(quiet=True) as findings:
            table = extract(recording, level, settings, spread=spread)
        return table, list(findings)

    key = key_of(
        recording_digest(recording), level, settings.model_dump(), own_code_digest(), library_versions()
    )
    table, findings = cached("features", key, compute)
    handle_findings(findings)
    return table


# Ready-made tables


def _read_ready_made(study: Study, level: str, settings: Settings | None) -> pd.DataFrame:
    """Read the table in the study's `features/`, and bring it up to date."""
    path = study.ready_made[level]
    if settings:
        raise InputError(f"{path} is ready-made, so settings can't change it. Leave them out.")
    table = typed_feature_table(open_ready_made(study, level))
    if level_of(table.columns) != level:
        raise InputError(f"{path} lacks the key of the {level} level. Add it, or rename the file.")
    return refresh_ready_made(study, level, ready_made_rows(table, study))


def refresh_ready_made(study: Study, level: str, table: pd.DataFrame) -> pd.DataFrame:
    """Give a ready-made table's recorded trials the features and labels that the study has now.

    Offsets, exclusions, settings and labels may have changed since the table was made. Its other columns and
    its trials without a recording stay, and so does a table that has none of gazeload's measures.
    """
    table = table[~in_trials(table, study.left_out)].reset_index(drop=True)
    has_our_measures = any(measure_key(name) in MEASURES for name in table)
    if study.fixations is None or not has_our_measures:
        return table

    recording = full_recording(study, level)
    computed = _cached_features(recording, level, study.config.feature_settings())
    keys = key_columns(level, computed.columns)
    if keys != key_columns(level, table.columns):
        return table
    labels = label_columns(study, recording, computed, level)
    computed = pd.concat([computed, labels], axis=1)

    # The table's values, in the rows that the study has now.
    stored = computed[keys].merge(table, how="left").set_axis(computed.index)
    shared_columns = [name for name in table if name in computed and name not in keys]
    changed_columns = [name for name in shared_columns if not _columns_agree(stored[name], computed[name])]
    is_recorded = in_trials(table, set(trials_in(recording.fixations)))
    if not changed_columns and len(computed) == is_recorded.sum():
        return table

    difference = some(changed_columns, 3) or "its rows"
    warn(
        "stale_table",
        f"{study.ready_made[level]} no longer agrees with the study in {difference}, "
        "so the study's own features and labels are used.",
        "Delete it. To use it as it is, name that file in place of the study.",
    )
    renewed = pd.concat([stored.drop(columns=shared_columns), computed[shared_columns]], axis=1)
    if "family" in table:
        family_by_task = table.groupby("task")["family"].first()
        renewed["family"] = renewed["task"].map(family_by_task).fillna(renewed["task"])
    renewed = pd.concat([renewed[table.columns], table[~is_recorded]])
    # What was derived from the old rows and values no longer holds.
    derived_columns = [derived for name in shared_columns for derived in relative_names(name)]
    renewed = renewed.drop(columns=[TRIAL_ROWS, *derived_columns], errors="ignore")
    return in_key_order(renewed, keys)


def _columns_agree(stored: pd.Series, computed: pd.Series) -> bool:
    if pd.api.types.is_numeric_dtype(stored) and pd.api.types.is_numeric_dtype(computed):
        return np.allclose(
            stored.astype(float), computed.astype(float), rtol=_RELATIVE_TOLERANCE, equal_nan=True
        )
    return bool(stored.astype("str").equals(computed.astype("str")))


# What `extract_features` adds to a study's table


def _with_trial_order(table: pd.DataFrame, study: Study) -> pd.DataFrame:
    """Put the order of the trials before the features, so that the table gives the study's answers."""
    order = known_order(study, trials=table, table=table, relied_on=False)
    if study.config.order_from:
        table = table.drop(columns=order_columns(table))
    for finding in order_findings(study):
        # A gap travels with the table, and stops what relies on it. A clash would be lost on the way.
        if order is not None:
            finding = replace(finding, severity="warning")
        handle_findings([finding])
    if order is None:
        return table

    # A label that has one of the order's names, such as the group of a counterbalancing, stays as it is.
    taken_names = {normal_name(name) for name in table.columns.drop(order_columns(table))}
    order_name = next(name for name in ORDER_NAMES if name not in taken_names)
    table = table.drop(columns=[name for name in table if normal_name(name) == order_name])
    places = sheet_column_for_rows(order, ORDER, table).rename(order_name)
    features = [name for name in table if "__" in name]
    return pd.concat([table.drop(columns=features), places, table[features]], axis=1)


def _pool_participants(trials: pd.DataFrame, study: Study) -> pd.DataFrame:
    """Make a row for each participant, with their labels and their pooled features."""
    features = [name for name in trials if "__" in name]
    norms = TaskNorms.of(trials, features)
    if norms.fixes:
        notice(
            "The participants read different tasks. These features would give away which, so they are "
            f"left empty: {some(norms.fixes)}."
        )
    pooled = norms.pooled(trials, features)
    labels = participant_labels(study, pooled)
    return pd.concat([pooled[[PARTICIPANT]], labels, pooled[features]], axis=1)


def _with_relative_features(table: pd.DataFrame) -> pd.DataFrame:
    """Add each numeric feature's forms relative to its trial, in place of any that the table had."""
    numeric = without_relative(list(table.select_dtypes("number")))
    derived = relative_features(table, [name for name in numeric if "__" in name])
    return pd.concat([table.drop(columns=derived.columns, errors="ignore"), derived], axis=1)
