"""Why a row got its score: the measures that moved it most, for a page to show."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gazeload.pages.wording import NO_VALUE

if TYPE_CHECKING:
    from gazeload_pipelines.explain.feature_shap import ShapValues

_MOST_PARTS, _MOST_IN_WORDS = 6, 3


class Reasons:
    """`measures` gives each feature's measure in plain words. Rows go by their position among the scores."""

    def __init__(self, shap: "ShapValues", measures: Mapping[str, str]) -> None:
        shap = shap.reported()
        self._place = {row: at for at, row in enumerate(shap.features.index)}
        self._features, self._values, self._base = shap.features, shap.values[..., 0], shap.base[:, 0]
        self._cells = shap.features.to_numpy(dtype=object)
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
            feature = np.argmax(np.abs(values) * (self._measure_of == at))
            detail = self._described(places[0], int(feature)) if len(places) == 1 else ""
            parts.append([self._names[at], round(pooled[at], 4), detail])
        rest = round(np.delete(pooled, leaders).sum(), 4)
        return {
            "base": round(self._base[places].mean(), 4),
            "parts": parts,
            "rest": rest,
            "rows": len(places),
        }

    def in_words(self, row: int) -> str:
        found = self.of([row]) or {"parts": []}
        return (
            ", ".join(f"{name} {value:+z.2f}" for name, value, _ in found["parts"][:_MOST_IN_WORDS])
            or NO_VALUE
        )

    def _described(self, place: int, feature: int) -> str:
        cell = self._cells[place, feature]
        if isinstance(cell, str):
            return cell if cell.isprintable() else ""
        shown = "missing" if pd.isna(cell) else f"{cell:,.0f}" if abs(cell) >= 1000 else f"{cell:z.3g}"
        return f"{self._features.columns[feature]} is {shown}"
