"""From a study or a table to its labelled rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from gazeload.features.feature_tables import settings_of, study_table
from gazeload.features.given_tables import (
    KEY_COLUMNS,
    Columns,
    open_ready_made,
    targets_among,
    typed_feature_table,
    with_one_task,
)
from gazeload.features.pooling import one_label_each
from gazeload.features.table_origins import settings_behind
from gazeload.io.raw_table import normal_name
from gazeload.io.table_reading import PathArg, read_table
from gazeload.modelling.inputs import Inputs
from gazeload.modelling.target import Target, labels_of
from gazeload.study.config import Settings
from gazeload.study.folder import DataArg, Study, StudyArg, as_study, is_table
from gazeload.study.ids import lookalike_findings
from gazeload.study.labels import as_raw, participant_labels, targets_by_level
from gazeload.study.quality_gate import admitted
from gazeload.study.schema import has_whole_participants
from gazeload.training.covariates import Covariates, covariates_of
from gazeload.training.doubtful_labels import leak_findings
from gazeload.training.input_choice import DWELL, choose_inputs, named_features, plain_inputs
from gazeload.training.missing_codes import feature_code_findings, settled
from gazeload.training.plain_rows import is_plain, plain_table
from gazeload.training.used_columns import GivenColumns, tell_of_idle_columns, with_whole_names
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import Finding, heed, listening, notice
from gazeload_base.wording import some
from gazeload_features.core.extraction import Spread
from gazeload_features.core.levels import PARTICIPANT, ROW, TRIAL_KEYS, check_level, level_of, measured_level
from gazeload_features.core.settings import FeatureSettings
from gazeload_pipelines.search.options import Search
from gazeload_pipelines.targets.target_kind import TargetKind


@dataclass(frozen=True)
class LabelledRows:
    """`table` has the keys and the features as read, from a `study` with these `settings` or from a table.

    `labels` is NaN in unlabelled rows. At the level of participants, the rows are still their trials.
    `findings` has all that was told as they were made. `made_with` are the settings behind the features, as
    far as a table tells them.
    """

    table: pd.DataFrame
    labels: pd.Series
    kind: TargetKind
    inputs: Inputs
    study: Study | None
    settings: FeatureSettings | None
    covariates: Covariates
    findings: Sequence[Finding] = ()
    made_with: FeatureSettings | None = None


def load_rows(
    data: DataArg,
    target: Target,
    level: str | None,
    columns: Columns,
    search: Search,
    settings: Settings | None,
    spread: Spread | None = None,
    scheme: str = "participant",
    covariates: Sequence[str] = (),
    despite_errors: bool = False,
) -> LabelledRows:
    covariates = [covariates] if isinstance(covariates, str) else covariates
    with listening() as heard:
        if level is not None:
            check_level(level)
        if is_table(data):
            table, given, level = _own_table(data, level, columns, settings, [target.name, *covariates])
            study = None
        else:
            table, study, level = _study_table(target, data, level, columns, settings, spread, despite_errors)
            given = _given_in_study(study, level)
        rows = _labelled(table, given, study, target, level, columns, search, scheme, covariates)
    used = study.config.feature_settings(settings) if study else None
    made_with = settings_of(study, measured_level(level), settings) if study else settings_behind(data)
    return replace(rows, settings=used, findings=tuple(heard), made_with=made_with)


def _study_table(
    target: Target,
    data: StudyArg,
    level: str | None,
    columns: Columns,
    settings: Settings | None,
    spread: Spread | None,
    despite_errors: bool,
) -> tuple[pd.DataFrame, Study, str]:
    """Give the feature table that has the target, its study, and the level at which it is modelled."""
    if columns.aliases != Columns().aliases or columns.keys:
        raise InputError(
            "A study's own column names belong under [columns] in its study.toml. Move them there."
        )
    level = _level_with_target(study := as_study(data), target.name, level)
    study = admitted(study, despite_errors)
    table = study_table(study, measured_level(level), settings, spread)
    if level == PARTICIPANT:
        own = participant_labels(study, table)
        alike = [name for name in table if normal_name(name) in map(normal_name, own)]
        table = pd.concat([table.drop(columns=alike), own], axis=1)
    return table, study, level


def _given_in_study(study: Study, level: str) -> GivenColumns:
    """Find the tables that a study's labels at this level come from."""
    sources = []
    if level == PARTICIPANT and study.participants is not None:
        sources.append(as_raw(study.participants))
    if measured_level(level) in study.ready_made:
        sources.append(open_ready_made(study, measured_level(level)))
    elif measured_level(level) == "trial" and study.trials is not None:
        sources.append(as_raw(study.trials))
    return GivenColumns(sources)


def _labelled(
    table: pd.DataFrame,
    given: GivenColumns,
    study: Study | None,
    target: Target,
    level: str,
    columns: Columns,
    search: Search,
    scheme: str,
    covariates: Sequence[str],
) -> LabelledRows:
    columns = with_whole_names(columns, list(table))
    keys = TRIAL_KEYS if level == ROW else KEY_COLUMNS
    offered = targets_among(list(table)) if study else [name for name in table if name not in keys]
    if study:
        columns = replace(columns, exclude=[*columns.exclude, *_other_targets(offered, target, columns)])
    if level == ROW and search.history:
        raise InputError(f"The table has no tasks to recall. Leave out {argument('Search.history')}.")
    if level != ROW and level_of(table.columns) == "fixation":
        raise InputError(
            "Models are tuned on lines, fragments or trials, not on fixations. Use a study with "
            f"{argument('level')}."
        )
    name = next((name for name in offered if normal_name(name) == normal_name(target.name)), None)
    if name is None:
        raise InputError(f"Unknown target '{target.name}'. Use one of: {some(targets_among(offered), 12)}.")
    if f"{name} (2)" in table:
        raise InputError(f"Several columns are named '{name}'. Rename all but the one that is the target.")
    cells, target = given.target(table[name], target)
    if not target.order or target.missing:
        cells = settled(cells, target.name, target, study)
    table = table.assign(**{name: cells})
    cells = one_label_each(table, name) if level == PARTICIPANT else table[name]
    labels, kind = labels_of(target, cells, search.threshold)
    if labels.isna().any():
        notice(
            f"{labels.isna().sum():,} of {len(labels):,} rows have no label for '{name}' and are not scored."
        )
    kept = _keys_and_dwell(columns)
    adjusted_for = set(map(normal_name, covariates)) - kept - {normal_name(name)}
    table = table.assign(
        **{own: given.label(table[own]) for own in table if normal_name(own) in adjusted_for}
    )
    known = covariates_of(table[TRIAL_KEYS] if level == ROW else table, study, covariates, target)
    no_features = [one for one in known.in_table if normal_name(one) not in kept]
    columns = replace(columns, exclude=[*columns.exclude, *no_features])
    table, inputs = _with_features(table, given, name, level, columns, search, scheme)
    if study is None:
        features = table[list(inputs.groups)]
        heed(feature_code_findings(features, target))
        tell_of_idle_columns(given.sources[0], features)
    if level == PARTICIPANT:
        labels = table[PARTICIPANT].map(labels.set_axis(sorted(table[PARTICIPANT].unique())))
        inputs = replace(inputs, level=level, relative=False)
    heed(leak_findings(table, labels, inputs, named_features(list(inputs.groups), columns)))
    return LabelledRows(table, labels, kind, inputs, study, None, known)


def _keys_and_dwell(columns: Columns) -> set[str]:
    """Name the columns that keep their part where they are covariates too."""
    return {normal_name(name) for name in (*KEY_COLUMNS, *columns.keys, columns.dwell or DWELL)}


def _with_features(
    table: pd.DataFrame,
    given: GivenColumns,
    target: str,
    level: str,
    columns: Columns,
    search: Search,
    scheme: str,
) -> tuple[pd.DataFrame, Inputs]:
    """Choose the features, and read each from its source."""
    # The choice goes by the columns' types, and would only say of a faulty reading time that it is text.
    early = [name for name in table if columns.dwell and normal_name(name) == normal_name(columns.dwell)]
    table = table.assign(**{name: given.feature(table[name]) for name in early})
    if level == ROW:
        inputs = plain_inputs(table, target, columns)
    else:
        inputs = choose_inputs(table, target, columns, search, scheme)
    later = [name for name in inputs.groups if name not in early and "__" not in name]
    table = table.assign(**{name: given.feature(table[name]) for name in later})
    # A sheet's durations were text until now.
    text = [name for name in inputs.text if not pd.api.types.is_numeric_dtype(table[name])]
    return table, replace(inputs, text=text)


def _own_table(
    data: PathArg | pd.DataFrame,
    level: str | None,
    columns: Columns,
    settings: Settings | None,
    labels: Sequence[str],
) -> tuple[pd.DataFrame, GivenColumns, str]:
    if settings:
        raise InputError(
            "Settings change how features are computed, and a table's already are. Leave them out."
        )
    raw = read_table(data, [*KEY_COLUMNS, *columns.keys], columns.aliases)
    if level is None and is_plain(raw, columns):
        return plain_table(raw, columns, labels), GivenColumns([raw]), ROW
    own = PARTICIPANT if has_whole_participants(raw) else level_of(raw.frame.columns)
    wanted = set(map(normal_name, labels)) - _keys_and_dwell(columns)
    labels = [name for name in raw.frame if normal_name(name) in wanted]
    table = typed_feature_table(with_one_task(raw), columns.keys, labels)
    if level is not None and own not in (level, measured_level(level)):
        raise InputError(f"By its key, {raw.name} is at the {own} level. Leave out {argument('level')}.")
    heed(lookalike_findings(table, None))
    return table, GivenColumns([raw]), level or own


def _level_with_target(study: Study, target: str, level: str | None) -> str:
    """Without a level, highlights are modelled per fragment where the user gave fragments, else per line."""
    own = targets_by_level(study)
    offered = own if study.fixations is not None else {}
    ready_made = {one: targets_among(list(open_ready_made(study, one).frame)) for one in study.ready_made}
    offered = {one: (offered | ready_made).get(one, []) for one in ("fragment", "line", "trial")}
    offered[PARTICIPANT] = own[PARTICIPANT]
    levels = [one for one, names in offered.items() if normal_name(target) in map(normal_name, names)]
    if not levels:
        known = [f"{some(names, 12)} ({one} level)" for one, names in offered.items() if names]
        raise InputError(
            f"Unknown target '{target}'. "
            + (
                f"{study.name} has: {'; '.join(known)}."
                if known
                else "Add labels in highlights.csv, trials.csv or participants.csv."
            )
        )
    if level is not None and not {level, measured_level(level)} & set(levels):
        raise InputError(
            f"{study.name} has no '{target}' at the {level} level. Use "
            f"{' or '.join(argument('level', one) for one in levels)}."
        )
    are_derived = study.fragments is None and "fragment" not in study.ready_made
    return level or ("line" if are_derived and "line" in levels else levels[0])


def _other_targets(offered: list[str], target: Target, columns: Columns) -> list[str]:
    """A study's other targets are never features, unless a group names them outright."""
    wanted = {normal_name(name) for names in columns.groups.values() for name in names} | {
        normal_name(target.name)
    }
    return [name for name in offered if normal_name(name) not in wanted]
