"""The baseline that knows only how long a line, fragment or trial was looked at."""

from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.validation.baselines.baseline_registry import (
    READING_TIME,
    Baseline,
    register_baseline,
)


class ReadingTime(Baseline):
    def inputs(self, data: Dataset) -> list[str] | None:
        return list(data.dwell) or None


register_baseline(ReadingTime(READING_TIME, "reading time", "reading time alone", place=10))
