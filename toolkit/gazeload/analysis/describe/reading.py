"""How each trial was read: its few leading measures, and the dwell on each line and token."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from gazeload.study.folder import Study
from gazeload.study.sources import Place, Source
from gazeload.study.trial_measures import trial_seconds
from gazeload.tables.features import study_table
from gazeload_base.findings import listening
from gazeload_features.core.extraction import extract
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.core.recording import Recording
from gazeload_features.core.registry import MEASURES, measure_key
from gazeload_features.syntax.tokens import TOKEN_KINDS, tokens_of

READING_TIME = "reading_seconds"
FIXATIONS = "fixations"
COMPLEXITY = "complexity"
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
# The feature behind each column of the table of trials.
_FEATURES = {
    **{name: f"scanpath__{name}__mean" for name in READING_ORDER},
    "saccade_length": "saccade__amplitude__mean",
    COMPLEXITY: "code__branches__value",
}
_FIXATION_COLUMNS = [*TRIAL_KEYS, "onset_ms", "duration_ms", "file", "line", "column", "word", "x", "y"]
_TOKEN_COLUMNS = {"task": "str", "file": "str", "line": int, "column": int, "token": "str", "kind": "str"}
# Where more than this share of the fixations lie on their word's first character, only words were recorded.
_MOST_AT_WORD_START = 0.9


def placed_fixations(study: Study) -> pd.DataFrame:
    """Return the fixations with every column that a description reads, whether the study has it or not."""
    table = pd.DataFrame() if study.fixations is None else study.fixations
    table = table.reindex(columns=_FIXATION_COLUMNS)
    return table.astype({"file": "str", "word": "str", "line": float, "column": float}).fillna({"file": ""})


def recorded_trials(recording: Recording, on_code: pd.DataFrame) -> pd.DataFrame:
    """Measure each trial. The reading time and the count of fixations are those of `on_code`."""
    trials = recording.fixations.groupby(TRIAL_KEYS)
    durations = on_code.groupby(TRIAL_KEYS)["duration_ms"]
    table = pd.DataFrame(
        {
            "seconds": trial_seconds(recording.fixations),
            "all_fixations": trials.size(),
            READING_TIME: durations.sum() / 1000,
            FIXATIONS: durations.size(),
            "mean_fixation_ms": durations.mean(),
        }
    )
    if "line" in recording.inputs():
        table = table.join(_order_and_complexity(recording))
    return table.reset_index().dropna(axis=1, how="all")


def _order_and_complexity(recording: Recording) -> pd.DataFrame:
    """Compute those measures of reading order and of the code that the recording has the inputs for."""
    inputs = recording.inputs()
    features = {
        name: feature
        for name, feature in _FEATURES.items()
        if inputs.issuperset(MEASURES[measure_key(feature)].inputs)
    }
    # The findings would say which fixations a model leaves out, and here is no model.
    with listening(quiet=True):
        table = extract(recording, "trial", required={measure_key(feature) for feature in features.values()})
    table = table.set_index(TRIAL_KEYS)[list(features.values())].set_axis(list(features), axis=1)
    if COMPLEXITY in table:
        # McCabe's cyclomatic complexity is one more than the number of branches.
        table[COMPLEXITY] += 1
    return table


def ready_made_trials(study: Study) -> pd.DataFrame:
    """Measure each trial's reading time and fixations, as far as the coarsest ready-made table tells."""
    level = next(name for name in ("trial", "fragment", "line", "fixation") if name in study.ready_made)
    sums = {"fixation__duration__sum": READING_TIME, "fixation__count__sum": FIXATIONS}
    rows = study_table(study, level).reindex(columns=[*TRIAL_KEYS, *sums]).rename(columns=sums)
    table = rows.groupby(TRIAL_KEYS).sum(min_count=1)
    table["mean_fixation_ms"] = table[READING_TIME] / table[FIXATIONS].where(table[FIXATIONS] > 0)
    table[READING_TIME] /= 1000
    return table.reset_index().dropna(axis=1, how="all")


def line_dwell(on_code: pd.DataFrame) -> pd.DataFrame:
    """Count each trial's fixations and dwell on each line."""
    by_line = on_code.groupby([*TRIAL_KEYS, "file", "line"])["duration_ms"]
    return by_line.agg(fixations="size", dwell_ms="sum").reset_index()


def study_tokens(sources: Mapping[Place, Source]) -> pd.DataFrame:
    """List the tokens of all tasks' code, each with its place and its kind."""
    tables = [
        tokens_of(source.text, source.language).assign(task=task, file=file)
        for (task, file), source in sources.items()
    ]
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
    return table.reindex(columns=list(_TOKEN_COLUMNS)).astype(_TOKEN_COLUMNS)


def token_dwell(on_code: pd.DataFrame, tokens: pd.DataFrame, sources: Mapping[Place, Source]) -> pd.DataFrame:
    """Sum each participant's dwell on each token that they fixated."""
    columns = ["participant", *tokens, "dwell_ms"]
    tokens_by_file = dict(iter(tokens.groupby(["task", "file"])))
    parts = []
    for file, fixations in on_code.dropna(subset="column").groupby(["task", "file"]):
        if file in tokens_by_file:
            places = fixations[["line", "column", "word"]].drop_duplicates()
            is_by_word = _is_recorded_by_word(fixations, sources[file].text)
            shares = _token_shares(places, tokens_by_file[file], is_by_word)
            parts.append(fixations.merge(shares).eval("dwell_ms = duration_ms * share"))
    if not parts:
        return tokens.head(0).reindex(columns=columns)
    dwell = pd.concat(parts).groupby(["participant", "token_index"])["dwell_ms"].sum()
    return dwell.reset_index("participant").join(tokens)[columns].reset_index(drop=True)


def _is_recorded_by_word(fixations: pd.DataFrame, text: str) -> bool:
    """Tell whether the fixations' columns only say on which word they lay."""
    lines = dict(enumerate(text.split("\n"), 1))
    total = at_start = 0
    for (line, column, word), count in fixations[["line", "column", "word"]].dropna().value_counts().items():
        # A fixation on a word of one character is always at its start.
        if len(word) > 1:
            total += count
            if lines.get(line, "").startswith(word[:2], int(column) - 1):
                at_start += count
    return at_start > _MOST_AT_WORD_START * total


def _token_shares(places: pd.DataFrame, tokens: pd.DataFrame, is_by_word: bool) -> pd.DataFrame:
    """Find the tokens that the fixations at each place count for, and the share of each.

    That is the nearest token on the line. Where only the word is known, its tokens share by their characters.
    """
    spans_by_line = {}
    for line, on_line in tokens.groupby("line"):
        starts = on_line["column"].to_numpy()
        stops = starts + on_line["token"].str.len().to_numpy()
        spans_by_line[line] = on_line.index.to_numpy(), starts, stops

    rows = []
    for line, column, word in places[places["line"].isin(list(spans_by_line))].itertuples(index=False):
        indexes, starts, stops = spans_by_line[line]
        width = len(word) if is_by_word and isinstance(word, str) else 1
        # A negative overlap is the distance to the token.
        overlap = np.minimum(stops, column + width) - np.maximum(starts, column)
        weights = overlap.clip(0)
        if not weights.any():
            weights[overlap.argmax()] = 1
        for position in np.flatnonzero(weights):
            rows.append((line, column, word, indexes[position], weights[position] / weights.sum()))
    dtypes = {**places.dtypes, "token_index": int, "share": float}
    return pd.DataFrame(rows, columns=list(dtypes)).astype(dtypes)


def kind_shares(by_token: pd.DataFrame, amount: str = "dwell_ms") -> pd.DataFrame:
    """Compute each kind of token's share of a column's sum, for each trial."""
    by_kind = by_token.groupby([*TRIAL_KEYS, "kind"])[amount].sum().unstack(fill_value=0)
    return by_kind.div(by_kind.sum(axis=1), axis=0).filter(TOKEN_KINDS)


def token_kinds(dwell: pd.DataFrame, tokens: pd.DataFrame) -> pd.DataFrame:
    """Set each kind's share of the dwell beside its share of the characters, as means over the trials."""
    sized = tokens.assign(characters=tokens["token"].str.replace(r"\s", "", regex=True).str.len())
    by_file = sized.groupby(["task", "file", "kind"], as_index=False)["characters"].sum()
    in_seen_files = dwell[[*TRIAL_KEYS, "file"]].drop_duplicates().merge(by_file)
    table = pd.DataFrame(
        {
            "tokens": tokens["kind"].value_counts(),
            "dwell_ms": dwell.groupby("kind")["dwell_ms"].sum(),
            "dwell_share": kind_shares(dwell).mean(),
            "character_share": kind_shares(in_seen_files, "characters").mean(),
        }
    )
    table = table.dropna(subset="character_share").fillna(0).sort_values("dwell_share", ascending=False)
    table["dwell_per_character"] = table["dwell_share"] / table["character_share"]
    return table.rename_axis("kind").reset_index()
