"""Screening new rows against a model's training rows, to find those whose score would be wrong."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from gazeload.model.training_ranges import FEWEST_VALUES, TrainingRanges, flag_other_units
from gazeload.model.whole_trials import is_shown_whole, states_its_count
from gazeload.study.label_values import class_key
from gazeload.tables.inputs import Inputs
from gazeload_base.arrays import Bools, Floats
from gazeload_base.errors import argument
from gazeload_base.wording import some
from gazeload_features.core.levels import PARTICIPANT, ROW, TRIAL_KEYS
from gazeload_features.core.relative import TRIAL_ROWS
from gazeload_pipelines.data.dataset import CODE_GROUP
from gazeload_pipelines.models.averaging import AveragingEnsemble

# Features matter to a model if they account for this share of the variance of its scores.
_NOTABLE_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Doubt:
    """What is wrong with the flagged `rows`. Unless it `withholds` their scores, it is a warning."""

    rows: Bools
    reason: str
    withholds: bool = True

    def as_warning(self) -> "Doubt":
        return replace(self, withholds=False)

    def __str__(self) -> str:
        fate = "No score" if self.withholds else "A doubtful score"
        return f"{fate} for {self.rows.sum():,} of {len(self.rows):,} rows. {self.reason}"


def is_withheld(doubts: Sequence[Doubt], row_count: int) -> Bools:
    """Flag the rows that some doubt leaves without a score."""
    flags = np.zeros(row_count, dtype=bool)
    for doubt in doubts:
        if doubt.withholds:
            flags |= doubt.rows
    return flags


@dataclass(frozen=True, eq=False)
class Screening:
    """What a model knows of its training rows, with the checks that set new rows against that.

    A model of an earlier format may have no `training_ranges`, `whole_hashes` or `references`.

    Attributes:
        inputs: The columns that the model takes.
        ensemble: Its fitted estimators.
        training_ranges: The range of each feature in training.
        whole_hashes: The hashes by which whole trials are recognised.
        references: Typical training rows.
        training_gaps: Flags of the missing features in some training rows. The model knows what those mean.
    """

    inputs: Inputs
    ensemble: AveragingEnsemble
    training_ranges: TrainingRanges | None
    whole_hashes: Collection[str] | None
    references: pd.DataFrame | None
    training_gaps: pd.DataFrame

    def usual_values(self) -> dict[str, float | str]:
        """Make up a value for each feature that is within what the model knows."""
        values: dict[str, float | str] = dict.fromkeys(self.inputs.groups, 1.0)
        if self.training_ranges:
            for name, ends in self.training_ranges.ranges.items():
                values[name] = float(f"{np.mean(ends):.3g}")
        for name in self.inputs.text:
            values[name] = min(self._known_categories(name), default="text")
        return values

    def with_known_categories(self, table: pd.DataFrame) -> tuple[pd.DataFrame, list[Doubt]]:
        """Spell each category as in training. One that the model did not learn counts as missing."""
        doubts = []
        for column in self._used_features.intersection(self.inputs.text):
            known = self._known_categories(column)
            spellings = {class_key(category): category for category in known}
            cells = table[column]
            respelled = cells.map(class_key, na_action="ignore").map(spellings)
            matched = cells.where(cells.isin(known), respelled)
            table = table.assign(**{column: matched})

            is_unknown = cells.notna() & matched.isna()
            # New code is free to have kinds of lines that the training code lacked.
            if is_unknown.any() and self.inputs.groups[column] != CODE_GROUP:
                unknown = cells[is_unknown].unique()
                reason = (
                    f"The column '{column}' has values that the model did not learn, which count as missing: "
                    f"{some(map(repr, unknown))}. It knows {some(map(repr, known), 12)}."
                )
                doubts.append(Doubt(is_unknown.to_numpy(), reason, withholds=False))
        return table, doubts

    def parts(self, table: pd.DataFrame) -> Iterator[Doubt]:
        """Find the rows whose features would be made from a mere part of their trial or participant."""
        if self.inputs.level == PARTICIPANT:
            return self._partial_participants(table)
        return self._partial_trials(table)

    def other_units(self, table: pd.DataFrame, features: pd.DataFrame) -> Iterator[Doubt]:
        """Find the rows with a feature in another unit. They keep their score if that hardly moves it."""
        if self.training_ranges is None:
            return
        all_ranges = self.training_ranges.ranges
        ranges = {name: ends for name, ends in all_ranges.items() if name in self._used_features}
        flagged_cells = flag_other_units(table, ranges, self.training_ranges.typical_sizes)
        names = list(flagged_cells.columns[flagged_cells.any()])
        if not names:
            return

        first_name = names[0]
        example = table.loc[flagged_cells[first_name], first_name].median()
        least, greatest = ranges[first_name]
        reason = (
            f"These features are unlike anything in training, so their unit may differ: {some(names)}. The "
            f"first is about {example:.4g}, and was {least:.4g} to {greatest:.4g}."
        )
        is_flagged = flagged_cells.any(axis=1).to_numpy()
        # Nothing is known of what a plain table measures, so a few far values may well be right.
        are_few = is_flagged.sum() < max(FEWEST_VALUES, len(table) / 2)
        if self.inputs.level == ROW and are_few:
            yield Doubt(is_flagged, reason, withholds=False)
            return

        matters = is_flagged.copy()
        matters[is_flagged] = self._moves_score(features[is_flagged], flagged_cells.loc[is_flagged, names])
        yield Doubt(matters, f"{reason} Convert them, or give {argument('despite_errors')}.")
        yield Doubt(is_flagged & ~matters, f"{reason} They hardly move the score.", withholds=False)

    def missing_features(self, features: pd.DataFrame) -> Iterator[Doubt]:
        """Find the rows that lack all that the model relies on. Gaps that training had too do not count."""
        names = self._relied_on_columns()
        if not names or self.inputs.series:
            return
        is_missing = features[names].isna()
        training_gaps = self.training_gaps.reindex(columns=names, fill_value=False)

        had_empty_rows = training_gaps.all(axis=1).any()
        is_empty = is_missing.all(axis=1).to_numpy() & ~had_empty_rows

        # Rows share few patterns of gaps, so each pattern is tried once.
        new_gaps = is_missing.loc[:, is_missing.any() & ~training_gaps.any()]
        patterns, pattern_of_row = np.unique(new_gaps.to_numpy(dtype=bool), axis=0, return_inverse=True)
        is_vital = np.array([self._are_vital(new_gaps.columns[pattern]) for pattern in patterns])

        is_lacking = is_empty | is_vital[pattern_of_row]
        lacking_names = is_missing.columns[is_missing[is_lacking].any()]
        reason = f"The row has none of what the model relies on. It lacks {some(lacking_names)}."
        yield Doubt(is_lacking, reason)

    def _partial_trials(self, table: pd.DataFrame) -> Iterator[Doubt]:
        """Flag the rows that need the rest of their trial, where that is not shown to be there."""
        if self._used_features.isdisjoint(self.inputs.derived):
            return
        lead = "The model sets each row against the others of its trial"
        remedy = f"Send all its rows, or make the table of features with {argument('relative')}."
        needs_its_trial = ~self.inputs.carries_derived(table)
        is_unproven = needs_its_trial & ~is_shown_whole(table, self.inputs, self.whole_hashes or ())
        is_counted = states_its_count(table)

        reason = f"{lead}, which does not have the number of rows that '{TRIAL_ROWS}' gives. {remedy}"
        yield Doubt(is_unproven & is_counted, reason)

        is_uncounted = is_unproven & ~is_counted
        if self.whole_hashes is not None:
            reason = (
                f"{lead}, and can't tell that this trial is whole. If it is, add a column '{TRIAL_ROWS}' "
                f"with the number of its rows, or give {argument('whole_trials')}."
            )
            yield Doubt(is_uncounted, reason)
            return

        # A model of an earlier format can't recognise a whole trial, so it refuses only a lone row.
        trial_sizes = table.groupby(TRIAL_KEYS)["task"].transform("size").to_numpy()
        is_alone = trial_sizes == 1
        yield Doubt(is_uncounted & is_alone, f"{lead}, and this row came alone. {remedy}")
        reason = f"{lead}, which is taken to be whole. To have that checked, add '{TRIAL_ROWS}'."
        yield Doubt(is_uncounted & ~is_alone, reason, withholds=False)

    def _partial_participants(self, trials: pd.DataFrame) -> Iterator[Doubt]:
        """Flag the participants who may lack trials, in the order in which they first appear."""
        if self.whole_hashes is None:
            return
        trial_flags = pd.Series(is_shown_whole(trials, self.inputs, self.whole_hashes))
        is_whole = trial_flags.groupby(trials[PARTICIPANT].to_numpy(), sort=False).all()
        reason = (
            "The model pools a participant's trials, and this one has not as many as those in training. If "
            f"these are all their trials, give {argument('whole_trials')}."
        )
        yield Doubt(~is_whole.to_numpy(), reason)

    @cached_property
    def _used_features(self) -> set[str]:
        """The features that reach an estimator."""
        return {name for model in self.ensemble.models for name in model.sources}

    def _known_categories(self, column: str) -> list[str]:
        categories: set[str] = set()
        for model in self.ensemble.models:
            categories.update(model.encoder.categories_.get(column, ()))
        return sorted(categories)

    def _relied_on_columns(self) -> list[str]:
        """List the table's columns that reach an estimator, as they are or relative to their trial.

        Facts about the code say nothing of the gaze, so they count only if the model uses nothing else.
        """
        used_columns = []
        for column in self.inputs.groups:
            if self._used_features.intersection(self.inputs.with_derived([column])):
                used_columns.append(column)
        gaze_columns = [column for column in used_columns if self.inputs.groups[column] != CODE_GROUP]
        return gaze_columns or used_columns

    def _are_vital(self, columns: pd.Index) -> bool:
        """Tell whether the references' scores hardly vary without these columns."""
        if self.references is None or columns.empty:
            return False
        is_blanked = self.references.columns.isin(self.inputs.with_derived(list(columns)))
        blanked = self.references.mask(np.broadcast_to(is_blanked, self.references.shape))
        return self._score_variance(blanked) < self._notable_variance

    def _moves_score(self, features: pd.DataFrame, flagged_cells: pd.DataFrame) -> Bools:
        """Flag the rows whose score changes notably when the flagged cells take the references' values."""
        if self.references is None:
            return np.ones(len(features), dtype=bool)
        names = flagged_cells.columns
        scores = self._scores(features)
        squared_changes = []
        for _, reference in self.references[names].iterrows():
            variant = features.copy()
            variant[names] = np.where(flagged_cells, reference, features[names])
            changes = self._scores(variant) - scores
            squared_changes.append(np.square(changes).sum(axis=1))
        return np.mean(squared_changes, axis=0) > self._notable_variance

    @cached_property
    def _notable_variance(self) -> float:
        return _NOTABLE_SHARE * self._score_variance(self.references)

    def _score_variance(self, features: pd.DataFrame) -> float:
        """Compute the variance of the rows' scores, summed over the outputs."""
        return float(self._scores(features).var(axis=0).sum())

    def _scores(self, features: pd.DataFrame) -> Floats:
        """Score the rows. The result has the shape (rows, outputs)."""
        return self.ensemble.score(features).reshape(len(features), -1)
