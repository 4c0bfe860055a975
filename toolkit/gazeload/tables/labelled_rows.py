"""From a study or a table to its labelled rows."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd
from scipy import stats

from gazeload.io.raw_table import RawTable, normal_name
from gazeload.io.table_reading import PathArg, read_table
from gazeload.study.config import Settings
from gazeload.study.folder import DataArg, Study, StudyArg, as_study, is_table
from gazeload.study.ids import lookalike_findings
from gazeload.study.labels import as_raw, participant_labels, targets_by_level
from gazeload.study.quality_gate import admitted
from gazeload.study.schema import has_whole_participants
from gazeload.tables.covariates import Covariates, covariates_of
from gazeload.tables.features import settings_of, study_table
from gazeload.tables.given_tables import (
    KEY_COLUMNS,
    Columns,
    open_ready_made,
    settings_behind,
    targets_among,
    typed_beside,
    typed_feature_table,
    with_one_task,
)
from gazeload.tables.input_choice import DWELL, choose_inputs, is_about_gaze, named_features, plain_inputs
from gazeload.tables.inputs import Inputs
from gazeload.tables.plain_tables import row_keys, with_few_codes_as_categories
from gazeload.tables.pooling import one_label_each
from gazeload.tables.target import Target, labels_of
from gazeload.tables.used_columns import (
    GivenColumns,
    feature_code_findings,
    settled,
    tell_of_idle_columns,
    with_whole_names,
)
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import Finding, handle_findings, listening, notice
from gazeload_base.wording import some
from gazeload_features.core.extraction import Spread
from gazeload_features.core.levels import PARTICIPANT, ROW, TRIAL_KEYS, check_level, level_of, measured_level
from gazeload_features.core.settings import FeatureSettings
from gazeload_pipelines.search.options import Search
from gazeload_pipelines.targets.target_kind import TargetKind

# Text with more values than this, such as an id, could match any labels.
_MOST_CATEGORIES = 11
_ALL_BUT_EQUAL, _BEYOND_CHANCE = 0.99, 0.001


def leak_findings(
    table: pd.DataFrame, labels: pd.Series, inputs: Inputs, named: Collection[str]
) -> Iterator[Finding]:
    """Find the features that give the target away.

    Such a column stops the command, unless its name has a `<group>__` or the user has `named` it a feature.
    """
    rows, labels = table[labels.notna()], labels.dropna()
    unsure = [name for name in inputs.groups if "__" not in name and name not in named]
    if copies := [name for name in unsure if _determines(rows[name], labels, name in inputs.text)]:
        yield Finding(
            "error",
            "leak",
            f"These columns all but determine the target, as a copy of it would: {some(map(repr, copies))}.",
            f"Leave out a label with {argument('Columns.exclude', copies)}. If such a column is a true "
            f"feature, put it into a group with {argument('Columns.groups', {'NAME': copies[0]})}.",
        )
    complete = rows[[name for name in inputs.groups if name not in inputs.text]].dropna(axis=1)
    correlation = complete.loc[:, complete.max() > complete.min()].corrwith(labels).abs()
    if equal := list(correlation.index[correlation > _ALL_BUT_EQUAL]):
        remedy = f"If they are labels, use {argument('Columns.exclude')}."
        yield Finding("warning", "leak", f"These features all but equal the target: {some(equal)}.", remedy)


def _determines(cells: pd.Series, labels: pd.Series, is_text: bool) -> bool:
    """Tell whether a column ranks the rows as the labels do, as a rating does with its own cut."""
    cells = cells.dropna()
    labels = labels[cells.index]
    if is_text and cells.nunique() > _MOST_CATEGORIES:
        return False
    values = labels.groupby(cells).transform("mean") if is_text else cells
    if min(values.nunique(), labels.nunique()) < 2:
        return False
    ranked = stats.spearmanr(values, labels)
    p = ranked.pvalue
    if is_text:
        # The categories were ranked by these very labels, which flatters their correlation.
        p = stats.kruskal(*(group for _, group in labels.groupby(cells))).pvalue
    if not p < _BEYOND_CHANCE:
        return False
    # Ties keep the ranks of a rating and of its cut from being equal, so the best that they allow counts.
    closest = stats.spearmanr(values.sort_values(ascending=ranked.statistic > 0), labels.sort_values())
    return bool(ranked.statistic / closest.statistic > _ALL_BUT_EQUAL)


_PERSON = re.compile(r"(participant|subject|subj|user|patient|person|reader|respondent)_?(id)?|p?id")


def is_plain(raw: RawTable, columns: Columns) -> bool:
    """Tell whether a table has no trials, no whole participants and no gaze."""
    has_trials = "task" in raw or columns.task != Columns().task or bool(columns.keys)
    return not (has_trials or has_whole_participants(raw) or is_about_gaze(list(raw.frame), columns))


def plain_table(raw: RawTable, columns: Columns, labels: Sequence[str]) -> pd.DataFrame:
    """Type the table and give it keys. `labels` names the target, and after it any covariates."""
    if len(labels) > 1:
        raise InputError(f"{raw.name} has no gaze to adjust. Leave out {argument('covariates')}.")
    targets = [name for name in raw.frame if normal_name(name) == normal_name(labels[0])]
    groups = None
    if PARTICIPANT in raw or columns.participant != PARTICIPANT:
        raw.require([PARTICIPANT], f"It is meant to be '{columns.participant}'. Check that name.")
        groups = raw.text(PARTICIPANT)
        raw.reject(
            groups.isna(), PARTICIPANT, "is empty, but it says which rows belong together. Fill it in."
        )
    else:
        _check_independent(raw, [*targets, *named_features(list(raw.frame), columns), *columns.exclude])
    raw = with_few_codes_as_categories(raw, [*targets, PARTICIPANT])
    return typed_beside(row_keys(raw, groups), raw, targets).reset_index(drop=True)


def _check_independent(raw: RawTable, settled_columns: Sequence[str]) -> None:
    """Refuse to split a table by its rows where a column seems to name the people behind several."""
    known = set(map(normal_name, settled_columns))
    for name in raw.frame:
        if _PERSON.fullmatch(normal_name(name)) and normal_name(name) not in known:
            ids = raw.text(name).dropna()
            if not ids.is_unique:
                raise InputError(
                    f"Several rows of {raw.name} have the same '{name}'. To hold those out together, give "
                    f"{argument('Columns.participant', name)}. If they are independent, give "
                    f"{argument('Columns.exclude', [name])}."
                )
    notice(
        "The rows are taken to be independent. If some belong together, name the column that says so with "
        f"{argument('Columns.participant')}."
    )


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
        handle_findings(feature_code_findings(features, target))
        tell_of_idle_columns(given.sources[0], features)
    if level == PARTICIPANT:
        labels = table[PARTICIPANT].map(labels.set_axis(sorted(table[PARTICIPANT].unique())))
        inputs = replace(inputs, level=level, relative=False)
    handle_findings(leak_findings(table, labels, inputs, named_features(list(inputs.groups), columns)))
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
    handle_findings(lookalike_findings(table, None))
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
