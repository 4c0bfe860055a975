"""What `tune` returns."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from gazeload.modelling.model.model import Model
from gazeload.study.unseen import unseen_lines


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TuneResult:
    """The outcome of `tune`."""

    run_id: str
    metrics: dict[str, Any]
    predictions: pd.DataFrame
    importance: pd.DataFrame
    folds: pd.DataFrame
    trials: pd.DataFrame
    model: Model
    reference: str | None
    unseen: pd.DataFrame = field(default_factory=lambda: unseen_lines(None))
    store: str | None = None

    def __repr__(self) -> str:
        return f"TuneResult(run_id={self.run_id!r}, verdict={self.metrics['verdict']!r})"
