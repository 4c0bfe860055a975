"""Why a row got its score: the measures that moved it most, in words."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gazeload.tables.feature_titles import base_feature, statistic_title, unit_of
from gazeload_base.wording import NO_VALUE, figure_text
from gazeload_features.core.relative import Z_SCORE

if TYPE_CHECKING:
    from gazeload_pipelines.explain.feature_shap import ShapValues

_MOST_PARTS, _MOST_IN_WORDS = 6, 3
# A value is usual if it lies in the middle fifth, which in a normal distribution is this many SDs wide.
_USUAL_RANK, _USUAL_Z, _FEWEST_ROWS = 0.1, 0.25, 10
_COMPARATIVES = {"ms": ("longer", "shorter"), "count": ("more", "fewer")}


class Reasons:
    """`measures` gives each feature's measure in plain words. Rows go by their position among the scores."""

    def __init__(self, shap: "ShapValues", measures: Mapping[str, str]) -> None:
        shap = shap.reported()
        self._place = {row: at for at, row in enumerate(shap.features.index)}
        self._features, self._values, self._base = shap.features, shap.values[..., 0], shap.base[:, 0]
        self._cells = shap.features.to_numpy(dtype=object)
        numbers = shap.numbers()
        self._ranks = ((numbers.rank() - 0.5) / numbers.count()).to_numpy()
        self._column = {name: at for at, name in enumerate(shap.features.columns)}
        self._measure_of, self._names = pd.factorize(shap.features.columns.map(measures))

    def of(self, rows: Iterable[int]) -> dict[str, Any] | None:
        """The mean over those rows that are explained. `base`, `parts` and `rest` add up to the score."""
        if not (places := [self._place[row] for row in rows if row in self._place]):
            return None
        values = self._values[places].mean(axis=0)
        pooled = np.bincount(self._measure_of, values)
        leaders = [at for at in np.argsort(-np.abs(pooled), kind="stable")[:_MOST_PARTS] if pooled[at]]
        parts = []
        for at in leaders:
            # The feature that is named must push the way that its measure does.
            feature = np.argmax(np.sign(pooled[at]) * values * (self._measure_of == at))
            parts.append([self._names[at], round(pooled[at], 4), self._described(places, int(feature))])
        rest = round(np.delete(pooled, leaders).sum(), 4)
        return {
            "base": round(self._base[places].mean(), 4),
            "parts": parts,
            "rest": rest,
            "rows": len(places),
        }

    def in_words(self, row: int) -> str:
        parts = (self.of([row]) or {"parts": []})["parts"][:_MOST_IN_WORDS]
        return "; ".join(f"{detail or name} ({value:+z.2f})" for name, value, detail in parts) or NO_VALUE

    def _described(self, places: list[int], feature: int) -> str:
        """A form relative to the trial is told by its plain value, beside the rest of that trial."""
        name = self._features.columns[feature]
        base = base_feature(name) if base_feature(name) in self._column else name
        cells, title = self._cells[places, self._column[base]], statistic_title(base)
        if any(isinstance(cell, str) for cell in cells):
            return f"{title} is {cells[0]}" if len(set(cells)) == 1 and cells[0].isprintable() else ""
        if not len(known := cells[~pd.isna(cells)].astype(float)):
            return f"{title} is missing"
        value, unit = known.mean(), unit_of(base)
        text = f"{title} {f'{value:,.0f}' if value % 1 == 0 else figure_text(value)}"
        text += f" {unit}" * (unit in ("ms", "characters", "bits"))
        if base != name and base + Z_SCORE in self._column:
            z_scores = self._cells[places, self._column[base + Z_SCORE]].astype(float)
            distance = np.nan_to_num(z_scores).mean() / _USUAL_Z
            among = f"for {'this reader' if len(places) == 1 else 'these readers'} on this task"
        elif len(self._cells) >= _FEWEST_ROWS:
            distance, among = (
                (np.nanmean(self._ranks[places, self._column[base]]) - 0.5) / _USUAL_RANK,
                "in these data",
            )
        else:
            return text
        more, less = _COMPARATIVES.get(unit, ("higher", "lower"))
        how = "about as" if abs(distance) < 1 else f"{more if distance > 0 else less} than"
        return f"{text}, {how} usual {among}"
