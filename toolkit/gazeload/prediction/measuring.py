"""The settings behind a model's features, which a table that it scores must share."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import pandas as pd

from gazeload.features.table_origins import differing
from gazeload_base.findings import Finding
from gazeload_base.wording import trials_in
from gazeload_features.core.settings import FeatureSettings


@dataclass(frozen=True)
class Measuring:
    """`settings` is None where they are unknown. `chosen` are those that were set or tuned for the model."""

    settings: FeatureSettings | None = None
    chosen: Sequence[str] = ()

    def to_json(self) -> dict[str, Any]:
        return {"settings": self.settings and self.settings.model_dump(), "chosen": list(self.chosen)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Measuring":
        settings = stored["settings"] and FeatureSettings.model_validate(stored["settings"])
        return cls(settings, stored["chosen"])

    def errors(self, table: pd.DataFrame, made_with: FeatureSettings | None) -> list[Finding]:
        """A table of unknown origin will hardly have settings that were chosen for this model alone."""
        if self.settings is None:
            return []
        needed = self.chosen if made_with is None else differing(self.settings, made_with)
        has_samples = any(name.startswith(("pupil__size", "pupil__peak")) for name in table)
        of_pupil = "pupil.window" if self.settings.pupil.cleaned else "pupil."
        matters = [
            not one.startswith("pupil.") or (has_samples and one.startswith(of_pupil)) for one in needed
        ]
        if not (needed := list(compress(needed, matters))):
            return []
        doubt = "does not say that it was" if made_with is None else "was not"
        message = (
            f"The table {doubt} made with the model's settings: {', '.join(needed)}. Give the study itself, "
            "or make the table with those."
        )
        return [Finding("error", "settings", message, "", *trial) for trial in trials_in(table)]
