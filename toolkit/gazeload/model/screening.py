"""Withholding the scores that would be wrong, and giving the reason for each."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from gazeload.model.training_ranges import FEWEST_VALUES, TrainingRanges, in_other_unit
from gazeload.model.whole_trials import is_shown_whole, states_its_count
from gazeload.study.label_values import class_key
from gazeload.tables.inputs import Inputs
from gazeload_base.arrays import Bools, Floats
from gazeload_base.errors import argument
from gazeload_base.findings import Finding, in_words
from gazeload_base.wording import some
from gazeload_features.core.levels import PARTICIPANT, ROW, TRIAL_KEYS
from gazeload_features.core.relative import TRIAL_ROWS
from gazeload_pipelines.data.dataset import CODE_GROUP
from gazeload_pipelines.models.averaging import AveragingEnsemble

# Features matter to a model if they account for this share of the variance of its scores.
_NOTABLE_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Doubt:
    """What is wrong with some rows. Unless it `withholds` their scores, it is a warning."""

    rows: Bools
    reason: str
    withholds: bool = True

    def as_warning(self) -> "Doubt":
        return replace(self, withholds=False)

    def __str__(self) -> str:
        fate = "No score" if self.withholds else "A doubtful score"
        return f"{fate} for {self.rows.sum():,} of {len(self.rows):,} rows. {self.reason}"


@dataclass(frozen=True, eq=False)
class Screening:
    """What a model knows of its training rows, against which it screens new ones.

    `references` are typical training rows. `gaps` flags the missing features in some training rows, as the
    model has learned what those mean. `whole_marks` is None for a model that was stored without them.
    """

    inputs: Inputs
    ensemble: AveragingEnsemble
    familiar: TrainingRanges | None
    whole_marks: Collection[str] | None
    references: pd.DataFrame | None
    gaps: pd.DataFrame

    @cached_property
    def sources(self) -> set[str]:
        """The features that reach a learner."""
        return {name for component in self.ensemble.models for name in component.sources}

    def usual_values(self) -> dict[str, float | str]:
        """Make up a value for each feature that is within what the model knows."""
        ranges = self.familiar.ranges if self.familiar else {}
        middles = {name: float(f"{np.mean(span):.3g}") for name, span in ranges.items()}
        categories = {name: min(self._categories(name), default="text") for name in self.inputs.text}
        return dict.fromkeys(self.inputs.groups, 1.0) | middles | categories

    def with_known_categories(self, table: pd.DataFrame) -> tuple[pd.DataFrame, list[Doubt]]:
        """Spell each category as in training. One that the model did not learn counts as missing."""
        doubts = []
        for column in self.sources.intersection(self.inputs.text):
            known = self._categories(column)
            spellings = {class_key(name): name for name in known}
            cells = table[column]
            respelled = cells.map(class_key, na_action="ignore").map(spellings)
            matched = cells.where(cells.isin(known), respelled)
            is_unknown = cells.notna() & matched.isna()
            # New code is free to have kinds of lines that the training code lacked.
            if is_unknown.any() and self.inputs.groups[column] != CODE_GROUP:
                unknown = some(map(repr, cells[is_unknown].unique()))
                reason = (
                    f"The column '{column}' has values that the model did not learn, which count as missing: "
                    f"{unknown}. It knows {some(map(repr, known), 12)}."
                )
                doubts.append(Doubt(is_unknown.to_numpy(), reason, withholds=False))
            table = table.assign(**{column: matched})
        return table, doubts

    def parts(self, table: pd.DataFrame) -> Iterator[Doubt]:
        """Find the rows whose features would be made from a mere part of their trial or participant."""
        if self.inputs.level == PARTICIPANT:
            return self._parts_of_participants(table)
        return self._parts_of_trials(table)

    def _parts_of_trials(self, table: pd.DataFrame) -> Iterator[Doubt]:
        if self.sources.isdisjoint(self.inputs.derived):
            return
        remedy = f"Send all its rows, or make the table of features with {argument('relative')}."
        lead = "The model sets each row against the others of its trial"
        is_open = ~self.inputs.carries_derived(table) & ~is_shown_whole(table, self.inputs, self._marks)
        is_counted = states_its_count(table)
        reason = f"{lead}, which does not have the number of rows that '{TRIAL_ROWS}' gives. {remedy}"
        yield Doubt(is_open & is_counted, reason)
        is_open &= ~is_counted
        if self.whole_marks is None:
            is_alone = (table.groupby(TRIAL_KEYS)["task"].transform("size") == 1).to_numpy()
            yield Doubt(is_open & is_alone, f"{lead}, and this row came alone. {remedy}")
            reason = f"{lead}, which is taken to be whole. To have that checked, add '{TRIAL_ROWS}'."
            yield Doubt(is_open & ~is_alone, reason, withholds=False)
            return
        yield Doubt(
            is_open,
            f"{lead}, and can't tell that this trial is whole. If it is, add a column '{TRIAL_ROWS}' with "
            f"the number of its rows, or give {argument('whole_trials')}.",
        )

    def _parts_of_participants(self, trials: pd.DataFrame) -> Iterator[Doubt]:
        """Flag participants, in the order in which they first appear."""
        if self.whole_marks is None:
            return
        is_whole = pd.Series(is_shown_whole(trials, self.inputs, self._marks))
        yield Doubt(
            ~is_whole.groupby(trials[PARTICIPANT].to_numpy(), sort=False).all().to_numpy(),
            "The model pools a participant's trials, and this one has not as many as those in training. If "
            f"these are all their trials, give {argument('whole_trials')}.",
        )

    def other_units(self, table: pd.DataFrame, features: pd.DataFrame) -> Iterator[Doubt]:
        """Find the rows with a feature in another unit. They keep their score if that hardly moves it."""
        if self.familiar is None:
            return
        ranges = {name: span for name, span in self.familiar.ranges.items() if name in self.sources}
        flagged = in_other_unit(table, ranges, self.familiar.typical_sizes)
        names = list(flagged.columns[flagged.any()])
        if not names:
            return
        example = table.loc[flagged[names[0]], names[0]].median()
        least, greatest = ranges[names[0]]
        reason = (
            f"These features are unlike anything in training, so their unit may differ: {some(names)}. The "
            f"first is about {example:.4g}, and was {least:.4g} to {greatest:.4g}."
        )
        is_flagged = flagged.any(axis=1).to_numpy()
        # Nothing is known of what a plain table measures, so a few far values may well be right.
        if self.inputs.level == ROW and is_flagged.sum() < max(FEWEST_VALUES, len(table) / 2):
            yield Doubt(is_flagged, reason, withholds=False)
            return
        matters = is_flagged.copy()
        matters[is_flagged] = self._moves_score(features[is_flagged], flagged.loc[is_flagged, names])
        yield Doubt(matters, f"{reason} Convert them, or give {argument('despite_errors')}.")
        yield Doubt(is_flagged & ~matters, f"{reason} They hardly move the score.", withholds=False)

    def missing_features(self, features: pd.DataFrame) -> Iterator[Doubt]:
        """Find the rows that lack all that the model relies on."""
        names = self._relied_on()
        if not names or self.inputs.series:
            return
        is_missing, gaps = features[names].isna(), self.gaps.reindex(columns=names, fill_value=False)
        is_empty = is_missing.all(axis=1).to_numpy() & ~gaps.all(axis=1).any()
        unusual = is_missing.loc[:, is_missing.any() & ~gaps.any()]
        patterns, pattern_of_row = np.unique(unusual.to_numpy(dtype=bool), axis=0, return_inverse=True)
        is_vital = np.array([self._is_vital(unusual.columns[pattern]) for pattern in patterns])
        is_lacking = is_empty | is_vital[pattern_of_row]
        lacking = some(is_missing.columns[is_missing[is_lacking].any()])
        yield Doubt(is_lacking, f"The row has none of what the model relies on. It lacks {lacking}.")

    @property
    def _marks(self) -> Collection[str]:
        return set(self.whole_marks or ())

    def _categories(self, column: str) -> list[str]:
        encoders = [component.encoder for component in self.ensemble.models]
        return sorted({name for encoder in encoders for name in encoder.categories_.get(column, ())})

    def _relied_on(self) -> list[str]:
        """List the table's columns that reach a learner in any form. Facts about code say nothing of gaze."""
        inputs = self.inputs
        read = [name for name in inputs.groups if self.sources.intersection(inputs.with_derived([name]))]
        return [name for name in read if inputs.groups[name] != CODE_GROUP] or read

    def _is_vital(self, columns: pd.Index) -> bool:
        """Tell whether the references' scores hardly vary without these columns."""
        if self.references is None or columns.empty:
            return False
        is_blanked = self.references.columns.isin(self.inputs.with_derived(list(columns)))
        blanked = self.references.mask(np.broadcast_to(is_blanked, self.references.shape))
        variance_left = self._scores(blanked).var(axis=0).sum()
        return bool(variance_left < _NOTABLE_SHARE * self._variance)

    def _moves_score(self, features: pd.DataFrame, cells: pd.DataFrame) -> Bools:
        """Flag the rows whose score changes notably when these cells take the references' values."""
        if self.references is None:
            return np.ones(len(features), dtype=bool)
        scores, squared_changes = self._scores(features), []
        for _, reference in self.references[cells.columns].iterrows():
            variant = features.copy()
            variant[cells.columns] = np.where(cells, reference, features[cells.columns])
            squared_changes.append(np.square(self._scores(variant) - scores).sum(axis=1))
        return np.mean(squared_changes, axis=0) > _NOTABLE_SHARE * self._variance

    @cached_property
    def _variance(self) -> float:
        return float(self._scores(self.references).var(axis=0).sum())

    def _scores(self, features: pd.DataFrame) -> Floats:
        """Score the rows. The result has the shape (rows, outputs)."""
        return self.ensemble.score(features).reshape(len(features), -1)


def is_withheld(doubts: Sequence[Doubt], rows: int) -> Bools:
    """Flag the rows that some doubt leaves without a score."""
    flags = np.zeros(rows, dtype=bool)
    for doubt in doubts:
        flags |= doubt.rows & doubt.withholds
    return flags


def withheld(table: pd.DataFrame, keys: Sequence[str], is_useless: Bools) -> pd.DataFrame:
    """Empty those rows, but for their key."""
    if not is_useless.any():
        return table
    figures = table.drop(columns=keys)
    figures = figures.astype(dict.fromkeys(figures.select_dtypes("integer"), "Int64"))
    return table[list(keys)].join(figures[~is_useless])


def with_warnings(table: pd.DataFrame, findings: Sequence[Finding], doubts: Sequence[Doubt]) -> pd.DataFrame:
    """Add the column `warning` if any row has one, as a file of scores has no other place for them."""
    keys = list(table.filter(TRIAL_KEYS))
    told: dict[tuple[str | None, ...], list[str]] = {}
    for finding in findings:
        if finding.severity != "note":
            ids = (finding.participant, finding.task)[: len(keys)]
            told.setdefault(ids, []).append(in_words([finding]))
    texts = []
    for row, ids in enumerate(table[keys].itertuples(index=False, name=None)):
        # A finding that names no participant, or no task, is about all of them.
        scopes = product(*((name, None) for name in ids))
        own = [text for scope in scopes for text in told.get(scope, ())]
        own += [doubt.reason for doubt in doubts if doubt.rows[row]]
        texts.append(" ".join(own) or None)
    if not any(texts):
        return table
    return table.assign(warning=pd.Series(texts, table.index, "str"))
