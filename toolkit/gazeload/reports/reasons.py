"""The reasons for a score: each feature group's part in it, and within that each measure's."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gazeload.tables.feature_titles import base_feature, statistic_title, unit_of
from gazeload_base.arrays import Floats
from gazeload_base.wording import NO_VALUE, figure_text
from gazeload_features.core.relative import Z_SCORE

if TYPE_CHECKING:
    from gazeload_pipelines.explain.feature_shap import ShapValues

CONTRIBUTION = "contribution__"
_FEWEST_MEASURES = 3
_MOST_DESCRIBED = 5
_MOST_GROUPS_IN_WORDS = 3
# A value is usual in the middle fifth: this far from the median in rank, or in SDs of a normal distribution.
_USUAL_RANK = 0.1
_USUAL_Z_SCORE = 0.25
_FEWEST_ROWS_TO_RANK = 10
_COMPARATIVES = {"ms": ("longer", "shorter"), "count": ("more", "fewer")}
_NAMED_UNITS = ("ms", "characters", "bits")


class Reasons:
    """Explains scores by feature group. Rows go by their position among the scores.

    A group's part is its column of `contributions`, where those are given with their `base`. Otherwise it is
    the sum of its measures' SHAP values.
    """

    def __init__(self, measures: "MeasureParts | None", contributions: pd.DataFrame | None = None) -> None:
        self._measures = measures
        self._contributions = contributions
        self.has_both_kinds = measures is not None and contributions is not None

    def of(self, rows: Iterable[int]) -> dict[str, Any] | None:
        """Explain the mean score of some rows, if they were all explained.

        `base` and the `groups` add up to that score. Each group has its name, its part and its measures.
        """
        rows = list(rows)
        base, groups = self._measures.by_group(rows) if self._measures else (np.nan, {})
        if self._contributions is not None and all(row in self._contributions.index for row in rows):
            means = self._contributions.loc[rows].mean()
            base = means["base"]
            parts = means.drop("base").rename(lambda name: name.removeprefix(CONTRIBUTION))
            groups = {name: (part, groups.get(name, (0, []))[1]) for name, part in parts.items()}
        if not groups:
            return None
        entries: list[list[Any]] = [[name, round(part, 4), within] for name, (part, within) in groups.items()]
        entries = [entry for entry in entries if entry[1] or entry[2]]
        entries.sort(key=lambda entry: -abs(entry[1]))
        return {"base": round(base, 4), "groups": entries, "rows": len(rows)}

    def in_words(self, rows: Iterable[int]) -> str:
        """Name the groups that move the score most, for a cell of a table. The first gets its measure too."""
        reason = self.of(rows)
        texts: list[str] = []
        for name, part, measures in reason["groups"][:_MOST_GROUPS_IN_WORDS] if reason else []:
            same_way = [description or title for title, value, description in measures if value * part > 0]
            detail = f" ({same_way[0]})" if same_way and not texts and same_way[0] != name else ""
            texts.append(f"{name} {part:+z.2f}{detail}")
        return ", ".join(texts) or NO_VALUE


class MeasureParts:
    """SHAP values, pooled by measure and put into words.

    `measures` gives each feature's measure in plain words, and `groups` its group. `peers` are the rows
    among which a value is usual or not, if they are more than the explained ones.
    """

    def __init__(
        self,
        shap: "ShapValues",
        measures: Mapping[str, str],
        groups: Mapping[str, str],
        peers: pd.DataFrame | None = None,
    ) -> None:
        shap = shap.reported()
        self._features = shap.features.columns
        self._column_of = {feature: column for column, feature in enumerate(self._features)}
        self._position_of = {row: position for position, row in enumerate(shap.features.index)}
        pairs = pd.Series([(groups[feature], measures[feature]) for feature in self._features])
        self._measure_of_column, self._measures = pd.factorize(pairs)
        self._base = shap.base[:, 0]
        # These three have the shape (explained rows, features).
        self._shap = shap.values[..., 0]
        self._cells = shap.features.to_numpy(dtype=object)
        numbers = (shap.features if peers is None else peers).select_dtypes("number")
        ranks = (numbers.rank() - 0.5) / numbers.count()
        self._ranks = ranks.reindex(index=shap.features.index, columns=self._features).to_numpy()
        self._has_peers = len(numbers) >= _FEWEST_ROWS_TO_RANK

    def by_group(self, rows: list[int]) -> tuple[float, dict[str, tuple[float, list[list[Any]]]]]:
        """Return the rows' mean base, and each group's sum with its measures. Unexplained rows give nothing.

        A measure is its title, its sum of SHAP values, and for the leading ones a description.
        """
        positions = [self._position_of[row] for row in rows if row in self._position_of]
        # The mean of some of the rows would not add up to the score that is shown.
        if len(positions) < len(rows):
            return np.nan, {}
        by_feature = self._shap[positions].mean(axis=0)
        by_measure = np.bincount(self._measure_of_column, by_feature)
        members: dict[str, list[list[Any]]] = {}
        for rank, measure in enumerate(np.argsort(-np.abs(by_measure), kind="stable").tolist()):
            value = by_measure[measure].item()
            if not value:
                break
            group, title = self._measures[measure]
            description = ""
            if rank < _MOST_DESCRIBED:
                description = self._describe(positions, self._leading_feature(measure, by_feature))
            members.setdefault(group, []).append([title, value, description])
        groups = {
            group: (sum(value for _, value, _ in measures), _with_rest(measures))
            for group, measures in members.items()
        }
        return self._base[positions].mean(), groups

    def _leading_feature(self, measure: int, by_feature: Floats) -> str:
        """Find the measure's feature that pushes furthest the way that the measure does."""
        own_values = by_feature * (self._measure_of_column == measure)
        return self._features[np.argmax(np.sign(own_values.sum()) * own_values)]

    def _describe(self, positions: list[int], feature: str) -> str:
        """Give a feature's mean value in these rows. A form relative to the trial gives its plain value."""
        plain = base_feature(feature) if base_feature(feature) in self._column_of else feature
        title, unit = statistic_title(plain), unit_of(plain)
        cells = self._cells[positions, self._column_of[plain]]
        if any(isinstance(cell, str) for cell in cells):
            has_one_name = len(set(cells)) == 1 and cells[0].isprintable()
            return f"{title} is {cells[0]}" if has_one_name else ""
        values = cells[~pd.isna(cells)].astype(float)
        if not len(values):
            return f"{title} is missing"

        mean = values.mean()
        text = f"{title} {mean:,.0f}" if mean % 1 == 0 else f"{title} {figure_text(mean)}"
        if unit in _NAMED_UNITS:
            text += f" {unit}"
        if plain != feature and plain + Z_SCORE in self._column_of:
            z_scores = self._cells[positions, self._column_of[plain + Z_SCORE]].astype(float)
            distance = np.nan_to_num(z_scores).mean() / _USUAL_Z_SCORE
            readers = "this reader" if len(positions) == 1 else "these readers"
            return f"{text}, {_beside_usual(distance, unit)} for {readers} on this task"
        if self._has_peers:
            rank = np.nanmean(self._ranks[positions, self._column_of[plain]])
            distance = (rank - 0.5) / _USUAL_RANK
            return f"{text}, {_beside_usual(distance, unit)} in these data"
        return text


def _with_rest(measures: list[list[Any]]) -> list[list[Any]]:
    """Name the largest of a group's measures, and more of them until the rest is less than the first."""
    values = [value for _, value, _ in measures]
    count = max(_FEWEST_MEASURES, sum(bool(description) for _, _, description in measures))
    while count < len(values) and abs(sum(values[count:])) >= abs(values[0]):
        count += 1
    if count < len(values) - 1:
        measures = [*measures[:count], [f"{len(values) - count} other measures", sum(values[count:]), ""]]
    return [[title, round(value, 4), description] for title, value, description in measures]


def _beside_usual(distance: float, unit: str) -> str:
    """Compare a value with the usual ones, which have a `distance` between -1 and 1."""
    if abs(distance) < 1:
        return "about as usual"
    more, less = _COMPARATIVES.get(unit, ("higher", "lower"))
    return f"{more if distance > 0 else less} than usual"
