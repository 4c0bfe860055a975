"""The few figures by which a trial's reading is described and compared."""

import pandas as pd

from gazeload.study.folder import Study
from gazeload.tables.features import study_table
from gazeload_base.findings import listening
from gazeload_features.core.extraction import extract
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.core.recording import Recording
from gazeload_features.core.registry import MEASURES, measure_key

READING_TIME, FIXATIONS, COMPLEXITY = "reading_seconds", "fixations", "complexity"
READING_ORDER = (
    "vertical_next",
    "vertical_later",
    "down_to_next_line",
    "down_to_later_line",
    "horizontal_later",
    "regression_rate",
    "line_regression_rate",
    "saccade_length",
    "element_coverage",
    "story_order",
    "repeated_story_order",
    "execution_order",
    "repeated_execution_order",
)
_FEATURES = {
    **{name: f"scanpath__{name}__mean" for name in READING_ORDER},
    "saccade_length": "saccade__amplitude__mean",
    COMPLEXITY: "code__branches__value",
}


def recorded_trials(recording: Recording, on_code: pd.DataFrame) -> pd.DataFrame:
    """A row for each trial. `on_code` has the fixations that the reading time and the counts are of."""
    everything = recording.fixations.eval("end_ms = onset_ms + duration_ms").groupby(TRIAL_KEYS)
    durations = on_code.groupby(TRIAL_KEYS)["duration_ms"]
    table = pd.DataFrame(
        {
            "seconds": (everything["end_ms"].max() - everything["onset_ms"].min()) / 1000,
            "all_fixations": everything.size(),
            READING_TIME: durations.sum() / 1000,
            FIXATIONS: durations.size(),
            "mean_fixation_ms": durations.mean(),
        }
    )
    table = table.join(_features(recording)) if "line" in recording.inputs() else table
    return table.reset_index().dropna(axis=1, how="all")


def ready_made_trials(study: Study) -> pd.DataFrame:
    """The same, as far as the coarsest ready-made table tells."""
    level = next(one for one in ("trial", "fragment", "line", "fixation") if one in study.ready_made)
    sums = {"fixation__duration__sum": READING_TIME, "fixation__count__sum": FIXATIONS}
    rows = study_table(study, level).reindex(columns=[*TRIAL_KEYS, *sums]).rename(columns=sums)
    table = rows.groupby(TRIAL_KEYS).sum(min_count=1)
    table["mean_fixation_ms"] = table[READING_TIME] / table[FIXATIONS].where(table[FIXATIONS] > 0)
    table[READING_TIME] /= 1000
    return table.reset_index().dropna(axis=1, how="all")


def _features(recording: Recording) -> pd.DataFrame:
    inputs = recording.inputs()
    possible = {
        name: one for name, one in _FEATURES.items() if inputs >= set(MEASURES[measure_key(one)].inputs)
    }
    # They would say which fixations a model leaves out, and here is no model.
    with listening(quiet=True):
        found = extract(recording, "trial", required=set(map(measure_key, possible.values())))
    table = found.set_index(TRIAL_KEYS)[list(possible.values())].set_axis(list(possible), axis=1)
    return table.assign(**{COMPLEXITY: table[COMPLEXITY] + 1}) if COMPLEXITY in table else table
