"""From a study or a user's table to its labelled rows, with which `tune` and `evidence` begin.

`load_rows` gets the feature table, reads its target and its covariates, chooses its features and checks them.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from gazeload.io.raw_table import RawTable, normal_name
from gazeload.io.table_reading import PathArg, read_table
from gazeload.study.config import Settings
from gazeload.study.folder import DataArg, Study, StudyArg, as_study, is_table
from gazeload.study.ids import lookalike_findings
from gazeload.study.labels import as_raw, participant_labels, targets_by_level
from gazeload.study.quality_gate import admit_study
from gazeload.study.schema import has_whole_participants
from gazeload.tables.covariates import Covariates, covariates_of
from gazeload.tables.feature_checks import feature_code_findings, leak_findings, notice_idle_columns
from gazeload.tables.features import settings_of, study_table
from gazeload.tables.given_tables import (
    KEY_COLUMNS,
    Columns,
    open_ready_made,
    settings_behind,
    targets_among,
    typed_feature_table,
    with_one_task,
    with_typed_columns,
)
from gazeload.tables.input_choice import (
    DWELL,
    choose_inputs,
    declared_features,
    is_about_gaze,
    plain_inputs,
    with_whole_names,
)
from gazeload.tables.inputs import Inputs
from gazeload.tables.plain_tables import row_keys, with_few_codes_as_categories
from gazeload.tables.pooling import participant_label_cells
from gazeload.tables.target import Target, labels_of
from gazeload.tables.used_columns import SourceTables, without_missing_codes
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import Finding, handle_findings, listening, notice
from gazeload_base.wording import some
from gazeload_features.core.extraction import Spread
from gazeload_features.core.levels import PARTICIPANT, ROW, TRIAL_KEYS, check_level, level_of, measured_level
from gazeload_features.core.settings import FeatureSettings
from gazeload_pipelines.search.options import Search
from gazeload_pipelines.targets.target_kind import TargetKind

_PERSON_COLUMN = re.compile(r"(participant|subject|subj|user|patient|person|reader|respondent)_?(id)?|p?id")


@dataclass(frozen=True)
class LabelledRows:
    """A feature table with its labels. At the level of participants, the rows are still their trials.

    Attributes:
        table: The keys, and the features as they were read.
        labels: Each row's label as a number, and NaN in unlabelled rows.
        kind: The kind of the target.
        inputs: Which of the table's columns are features, and what is derived from them.
        study: The study that the rows come from, or None for a user's table.
        settings: That study's feature settings.
        covariates: Each row's covariates.
        findings: All that was told while the rows were loaded.
        made_with: The settings behind the features, where the study or the table tells them.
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


@dataclass(frozen=True)
class Counterpart:
    """The training data that test data are read like.

    Attributes:
        target: The training data's target, with the kind and the classes that it turned out to have.
        recode: Turns the test data's label into the training data's values.
        inputs: The training data's inputs.
    """

    target: Target
    recode: Callable[[pd.Series], pd.Series]
    inputs: Inputs


@dataclass(frozen=True)
class _FeatureTable:
    """A leniently typed table, with the level at which it is modelled and with where it comes from."""

    table: pd.DataFrame
    level: str
    sources: SourceTables
    study: Study | None = None
    settings: FeatureSettings | None = None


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
    like: Counterpart | None = None,
) -> LabelledRows:
    """Load the features, labels and covariates of a study or of a user's table.

    Args:
        data: A study, or a feature table.
        target: What to predict.
        level: What gets a row. None leaves that to the target of a study, or to the key of a table.
        columns: How the table's columns are read.
        search: Says whether there are relative features and a history, and gives the threshold.
        settings: Feature settings that replace a study's own.
        spread: What spreads the computing of features over workers.
        scheme: The name of the validation scheme, which decides whose earlier labels may be recalled.
        covariates: The names of the columns to adjust for.
        despite_errors: Whether to keep a study's trials that have an error.
        like: For test data, what gives their coding and their features in place of `target` and `columns`.
    """
    if isinstance(covariates, str):
        covariates = [covariates]
    if level is not None:
        check_level(level)

    with listening() as findings:
        if is_table(data):
            loaded = _load_user_table(data, target.name, covariates, level, columns, settings)
        else:
            loaded = _load_study(data, target.name, level, columns, settings, spread, despite_errors)
        rows = _label_rows(loaded, target, covariates, columns, search, scheme, like)

    if loaded.study is None:
        made_with = settings_behind(data)
    else:
        made_with = settings_of(loaded.study, measured_level(loaded.level), settings)
    return replace(rows, findings=tuple(findings), made_with=made_with)


# A study


def _load_study(
    data: StudyArg,
    target_name: str,
    level: str | None,
    columns: Columns,
    settings: Settings | None,
    spread: Spread | None,
    despite_errors: bool,
) -> _FeatureTable:
    """Put a study through the quality gate, and make its feature table at the target's level."""
    if columns.aliases != Columns().aliases or columns.keys:
        raise InputError(
            "A study's own column names belong under [columns] in its study.toml. Move them there."
        )
    study = as_study(data)
    level = _level_of_target(study, target_name, level)
    study = admit_study(study, despite_errors)
    table = study_table(study, measured_level(level), settings, spread)
    if level == PARTICIPANT:
        # A label of participants.csv replaces a trial's label of the same name.
        labels = participant_labels(study, table)
        label_names = set(map(normal_name, labels))
        replaced = [name for name in table if normal_name(name) in label_names]
        table = pd.concat([table.drop(columns=replaced), labels], axis=1)
    return _FeatureTable(
        table=table,
        level=level,
        sources=_source_tables(study, level),
        study=study,
        settings=study.config.feature_settings(settings),
    )


def _level_of_target(study: Study, target_name: str, level: str | None) -> str:
    """Check that the study has the target at this level, or choose the level if none is given."""
    offered = _offered_targets(study)
    levels = [
        candidate
        for candidate, names in offered.items()
        if normal_name(target_name) in map(normal_name, names)
    ]
    if not levels:
        raise _unknown_target(study, target_name, offered)

    if level is None:
        # Highlights are modelled per fragment only where the user has given the fragments.
        has_own_fragments = study.fragments is not None or "fragment" in study.ready_made
        if "line" in levels and not has_own_fragments:
            return "line"
        return levels[0]
    if level not in levels and measured_level(level) not in levels:
        options = " or ".join(argument("level", candidate) for candidate in levels)
        raise InputError(f"{study.name} has no '{target_name}' at the {level} level. Use {options}.")
    return level


def _offered_targets(study: Study) -> dict[str, list[str]]:
    """List a study's targets at each level. A ready-made table's columns replace those of the sheets."""
    in_sheets = targets_by_level(study)
    offered = {level: [] for level in in_sheets} if study.fixations is None else dict(in_sheets)
    offered[PARTICIPANT] = in_sheets[PARTICIPANT]
    for level in study.ready_made:
        names = targets_among(list(open_ready_made(study, level).frame))
        if level in offered:
            offered[level] = names
    return offered


def _unknown_target(study: Study, target_name: str, offered: dict[str, list[str]]) -> InputError:
    by_level = [f"{some(names, 12)} ({level} level)" for level, names in offered.items() if names]
    if by_level:
        hint = f"{study.name} has: {'; '.join(by_level)}."
    else:
        hint = "Add labels in highlights.csv, trials.csv or participants.csv."
    return InputError(f"Unknown target '{target_name}'. {hint}")


def _source_tables(study: Study, level: str) -> SourceTables:
    """Find the tables that a study's labels at this level come from."""
    tables = []
    if level == PARTICIPANT and study.participants is not None:
        tables.append(as_raw(study.participants))
    table_level = measured_level(level)
    if table_level in study.ready_made:
        tables.append(open_ready_made(study, table_level))
    elif table_level == "trial" and study.trials is not None:
        tables.append(as_raw(study.trials))
    return SourceTables(tables)


# A user's table


def _load_user_table(
    data: PathArg | pd.DataFrame,
    target_name: str,
    covariates: Sequence[str],
    level: str | None,
    columns: Columns,
    settings: Settings | None,
) -> _FeatureTable:
    """Read a user's table, and find its level by its key."""
    if settings:
        raise InputError(
            "Settings change how features are computed, and a table's already are. Leave them out."
        )
    raw = read_table(data, [*KEY_COLUMNS, *columns.keys], columns.aliases)
    sources = SourceTables([raw])
    if level is None and _is_plain(raw, columns):
        if covariates:
            raise InputError(f"{raw.name} has no gaze to adjust. Leave out {argument('covariates')}.")
        return _FeatureTable(_typed_plain_table(raw, target_name, columns), ROW, sources)

    key_level = PARTICIPANT if has_whole_participants(raw) else level_of(raw.frame.columns)
    label_names = set(map(normal_name, [target_name, *covariates])) - _keys_and_dwell(columns)
    label_columns = [name for name in raw.frame if normal_name(name) in label_names]
    table = typed_feature_table(with_one_task(raw), columns.keys, label_columns)
    if level is not None and key_level not in (level, measured_level(level)):
        raise InputError(
            f"By its key, {raw.name} is at the {key_level} level. Leave out {argument('level')}."
        )
    handle_findings(lookalike_findings(table, None))
    return _FeatureTable(table, level or key_level, sources)


def _is_plain(raw: RawTable, columns: Columns) -> bool:
    """Tell whether a table has no trials, no whole participants and no gaze."""
    has_trials = "task" in raw or columns.task != Columns().task or bool(columns.keys)
    return not (has_trials or has_whole_participants(raw) or is_about_gaze(list(raw.frame), columns))


def _typed_plain_table(raw: RawTable, target_name: str, columns: Columns) -> pd.DataFrame:
    """Type a table that has no trials, and give it keys."""
    target_columns = [name for name in raw.frame if normal_name(name) == normal_name(target_name)]
    if PARTICIPANT in raw or columns.participant != PARTICIPANT:
        raw.require([PARTICIPANT], f"It is meant to be '{columns.participant}'. Check that name.")
        groups = raw.text(PARTICIPANT)
        raw.reject(
            groups.isna(), PARTICIPANT, "is empty, but it says which rows belong together. Fill it in."
        )
    else:
        groups = None
        declared = declared_features(list(raw.frame), columns)
        _check_independent_rows(raw, explained_columns=[*target_columns, *declared, *columns.exclude])
    raw = with_few_codes_as_categories(raw, [*target_columns, PARTICIPANT])
    keys = row_keys(raw, groups)
    return with_typed_columns(keys, raw, target_columns).reset_index(drop=True)


def _check_independent_rows(raw: RawTable, explained_columns: Sequence[str]) -> None:
    """Refuse to split a table by its rows where a column seems to name the people behind several."""
    explained = set(map(normal_name, explained_columns))
    for name in raw.frame:
        may_name_people = _PERSON_COLUMN.fullmatch(normal_name(name)) and normal_name(name) not in explained
        if may_name_people and not raw.text(name).dropna().is_unique:
            raise InputError(
                f"Several rows of {raw.name} have the same '{name}'. To hold those out together, give "
                f"{argument('Columns.participant', name)}. If they are independent, give "
                f"{argument('Columns.exclude', [name])}."
            )
    notice(
        "The rows are taken to be independent. If some belong together, name the column that says so with "
        f"{argument('Columns.participant')}."
    )


# The target, the covariates and the features of either


def _label_rows(
    loaded: _FeatureTable,
    target: Target,
    covariate_names: Sequence[str],
    columns: Columns,
    search: Search,
    scheme: str,
    like: Counterpart | None,
) -> LabelledRows:
    """Read a feature table's target, covariates and features strictly, and check them."""
    _check_level_suits_search(loaded, search)
    columns = with_whole_names(columns, list(loaded.table))
    if loaded.study is not None:
        columns = _excluding(columns, _other_targets(loaded.table, target, columns))

    target_column = _find_target_column(loaded, target)
    table, target = _read_target(loaded, target_column, target)
    if like:
        table = table.assign(**{target_column: like.recode(table[target_column])})
        target = replace(like.target, name=target.name)
    labels, kind = _read_labels(table, target_column, target, loaded.level, search)

    table, covariates = _read_covariates(table, loaded, covariate_names, target, columns)
    keys_and_dwell = _keys_and_dwell(columns)
    covariates_only = [name for name in covariates.in_table if normal_name(name) not in keys_and_dwell]
    columns = _excluding(columns, covariates_only)

    if like:
        table, inputs = _read_shared_features(table, loaded, target_column, like.inputs)
    else:
        table, inputs = _read_features(table, loaded, target_column, columns, search, scheme)
    if loaded.study is None:
        features = table[list(inputs.groups)]
        handle_findings(feature_code_findings(features, target))
        notice_idle_columns(loaded.sources.tables[0], features)
    declared = declared_features(list(inputs.groups), columns)
    handle_findings(leak_findings(table, labels, inputs, declared))

    return LabelledRows(
        table=table,
        labels=labels,
        kind=kind,
        inputs=inputs,
        study=loaded.study,
        settings=loaded.settings,
        covariates=covariates,
    )


def _check_level_suits_search(loaded: _FeatureTable, search: Search) -> None:
    """Refuse a table of fixations, and a history for a table that has no tasks."""
    if loaded.level == ROW and search.history:
        raise InputError(f"The table has no tasks to recall. Leave out {argument('Search.history')}.")
    if loaded.level != ROW and level_of(loaded.table.columns) == "fixation":
        raise InputError(
            "Models are tuned on lines, fragments or trials, not on fixations. Use a study with "
            f"{argument('level')}."
        )


def _other_targets(table: pd.DataFrame, target: Target, columns: Columns) -> list[str]:
    """List a study's other targets, which are no features unless a group names them outright."""
    in_use = {normal_name(name) for names in columns.groups.values() for name in names}
    in_use.add(normal_name(target.name))
    return [name for name in targets_among(list(table)) if normal_name(name) not in in_use]


def _find_target_column(loaded: _FeatureTable, target: Target) -> str:
    """Find the table's own spelling of the target's name."""
    if loaded.study is not None:
        candidates = targets_among(list(loaded.table))
    else:
        keys = TRIAL_KEYS if loaded.level == ROW else KEY_COLUMNS
        candidates = [name for name in loaded.table if name not in keys]

    matches = [name for name in candidates if normal_name(name) == normal_name(target.name)]
    if not matches:
        listed = some(targets_among(candidates), 12)
        raise InputError(f"Unknown target '{target.name}'. Use one of: {listed}.")
    name = matches[0]
    # A raw table numbers the columns that repeat a name.
    if f"{name} (2)" in loaded.table:
        raise InputError(f"Several columns are named '{name}'. Rename all but the one that is the target.")
    return name


def _read_target(loaded: _FeatureTable, column: str, target: Target) -> tuple[pd.DataFrame, Target]:
    """Read the target's column into the table. The column's type may add to the target's definition."""
    cells, target = loaded.sources.read_target(loaded.table[column], target)
    # An order names every value, so none of them can be an unknown code.
    if not target.order or target.missing:
        cells = without_missing_codes(cells, target.name, target, loaded.study)
    return loaded.table.assign(**{column: cells}), target


def _read_labels(
    table: pd.DataFrame, column: str, target: Target, level: str, search: Search
) -> tuple[pd.Series, TargetKind]:
    """Turn the target's column into a number for each row, and find the target's kind."""
    cells = participant_label_cells(table, column) if level == PARTICIPANT else table[column]
    labels, kind = labels_of(target, cells, search.threshold)
    unlabelled = labels.isna().sum()
    if unlabelled:
        notice(f"{unlabelled:,} of {len(labels):,} rows have no label for '{column}' and are not scored.")
    if level == PARTICIPANT:
        participants = table[PARTICIPANT]
        label_by_participant = labels.set_axis(sorted(participants.unique()))
        labels = participants.map(label_by_participant)
    return labels, kind


def _read_covariates(
    table: pd.DataFrame, loaded: _FeatureTable, names: Sequence[str], target: Target, columns: Columns
) -> tuple[pd.DataFrame, Covariates]:
    """Read the table's own covariates into it, and collect them with those of the study."""
    to_read = set(map(normal_name, names)) - _keys_and_dwell(columns) - {normal_name(target.name)}
    covariate_columns = [name for name in table if normal_name(name) in to_read]
    table = table.assign(**{name: loaded.sources.read_label(table[name]) for name in covariate_columns})
    # In a plain table, a column such as `order` is a feature like any other.
    searched_table = table[TRIAL_KEYS] if loaded.level == ROW else table
    return table, covariates_of(searched_table, loaded.study, names, target)


def _read_features(
    table: pd.DataFrame,
    loaded: _FeatureTable,
    target_column: str,
    columns: Columns,
    search: Search,
    scheme: str,
) -> tuple[pd.DataFrame, Inputs]:
    """Choose the features, and read into the table those that were typed leniently."""
    # Reading time comes first, as the choice would only say of a faulty one that it is text.
    dwell_columns = []
    if columns.dwell:
        dwell_columns = [name for name in table if normal_name(name) == normal_name(columns.dwell)]
    table = table.assign(**{name: loaded.sources.read_feature(table[name]) for name in dwell_columns})

    if loaded.level == ROW:
        inputs = plain_inputs(table, target_column, columns)
    else:
        inputs = choose_inputs(table, target_column, columns, search, scheme)
    if loaded.level == PARTICIPANT:
        inputs = replace(inputs, level=PARTICIPANT, relative=False)

    unread = [name for name in inputs.groups if name not in dwell_columns and "__" not in name]
    table = table.assign(**{name: loaded.sources.read_feature(table[name]) for name in unread})
    # A sheet's durations were text until now.
    text = [name for name in inputs.text if not pd.api.types.is_numeric_dtype(table[name])]
    return table, replace(inputs, text=text)


def _read_shared_features(
    table: pd.DataFrame, loaded: _FeatureTable, target_column: str, trained: Inputs
) -> tuple[pd.DataFrame, Inputs]:
    """Read those of the training data's features for which the test data have values."""
    if loaded.level != trained.level:
        raise InputError("The training data are a plain table, and the test data have trials. Give the like.")
    present = [name for name in trained.groups if name in table and name != target_column]
    unread = [name for name in present if "__" not in name]
    table = table.assign(**{name: loaded.sources.read_feature(table[name]) for name in unread})
    shared = [name for name in present if table[name].notna().any()]
    if not shared:
        raise InputError(f"The test data have none of the training data's features: {some(trained.groups)}.")

    for name in shared:
        if pd.api.types.is_numeric_dtype(table[name]) == (name in trained.text):
            raise InputError(
                f"'{name}' holds text in only one of the training and the test data. Write it alike in both, "
                f"or give {argument('Columns.exclude', [name])}."
            )
    return table, trained.narrowed(shared)


def _keys_and_dwell(columns: Columns) -> set[str]:
    """Name the columns that keep their role where they are covariates too."""
    return {normal_name(name) for name in (*KEY_COLUMNS, *columns.keys, columns.dwell or DWELL)}


def _excluding(columns: Columns, names: Sequence[str]) -> Columns:
    return replace(columns, exclude=[*columns.exclude, *names])
