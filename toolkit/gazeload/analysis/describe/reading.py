"""How each trial was read: its few leading measures, and the dwell on each line and token."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from gazeload.study.folder import Study
from gazeload.study.sources import Place, Source
from gazeload.tables.features import study_table
from gazeload_base.findings import listening
from gazeload_features.core.extraction import extract
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.core.recording import Recording
from gazeload_features.core.registry import MEASURES, measure_key
from gazeload_features.syntax.tokens import TOKEN_KINDS, tokens_of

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
_FIXATION_COLUMNS = [*TRIAL_KEYS, "onset_ms", "duration_ms", "file", "line", "column", "word", "x", "y"]
_TOKEN_COLUMNS = {"task": "str", "file": "str", "line": int, "column": int, "token": "str", "kind": "str"}
# Where nearly all fixations lie on their word's first character, only the word was recorded.
_ONLY_WORDS = 0.9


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


def placed_fixations(study: Study) -> pd.DataFrame:
    """With every column that a description reads, whether the study has it or not."""
    table = (pd.DataFrame() if study.fixations is None else study.fixations).reindex(
        columns=_FIXATION_COLUMNS
    )
    return table.astype({"file": "str", "word": "str", "line": float, "column": float}).fillna({"file": ""})


def line_dwell(on_code: pd.DataFrame) -> pd.DataFrame:
    by_line = on_code.groupby([*TRIAL_KEYS, "file", "line"])["duration_ms"]
    return by_line.agg(fixations="size", dwell_ms="sum").reset_index()


def study_tokens(sources: Mapping[Place, Source]) -> pd.DataFrame:
    tables = [
        tokens_of(source.text, source.language).assign(task=task, file=file)
        for (task, file), source in sources.items()
    ]
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
    return table.reindex(columns=list(_TOKEN_COLUMNS)).astype(_TOKEN_COLUMNS)


def token_dwell(on_code: pd.DataFrame, tokens: pd.DataFrame, sources: Mapping[Place, Source]) -> pd.DataFrame:
    """A row for each token that a participant fixated."""
    files, parts = dict(iter(tokens.groupby(["task", "file"]))), []
    for place, own in on_code.dropna(subset="column").groupby(["task", "file"]):
        if place in files:
            places = own[["line", "column", "word"]].drop_duplicates()
            shares = _shares(places, files[place], _is_by_word(own, sources[place].text))
            parts.append(own.merge(shares).eval("dwell_ms = duration_ms * share"))
    if not parts:
        return tokens.head(0).reindex(columns=["participant", *tokens, "dwell_ms"])
    dwell = pd.concat(parts).groupby(["participant", "at"])["dwell_ms"].sum().reset_index("participant")
    return dwell.join(tokens)[["participant", *tokens, "dwell_ms"]].reset_index(drop=True)


def kind_shares(dwell: pd.DataFrame) -> pd.DataFrame:
    """For each trial, the share of its dwell on tokens that each kind got."""
    by_kind = dwell.groupby([*TRIAL_KEYS, "kind"])["dwell_ms"].sum().unstack(fill_value=0)
    return by_kind.div(by_kind.sum(axis=1), axis=0).filter(TOKEN_KINDS)


def token_kinds(dwell: pd.DataFrame, tokens: pd.DataFrame) -> pd.DataFrame:
    """Each kind's share of the dwell beside its share of the characters, as means over the trials."""
    sizes = tokens.assign(characters=tokens["token"].str.replace(r"\s", "", regex=True).str.len())
    shown = (
        dwell[[*TRIAL_KEYS, "file"]]
        .drop_duplicates()
        .merge(sizes.groupby(["task", "file", "kind"], as_index=False)["characters"].sum())
    )
    table = pd.DataFrame(
        {
            "tokens": tokens["kind"].value_counts(),
            "dwell_ms": dwell.groupby("kind")["dwell_ms"].sum(),
            "dwell_share": kind_shares(dwell).mean(),
            "character_share": kind_shares(shown.rename(columns={"characters": "dwell_ms"})).mean(),
        }
    )
    table = table.dropna(subset="character_share").fillna(0).sort_values("dwell_share", ascending=False)
    return table.eval("dwell_per_character = dwell_share / character_share").rename_axis("kind").reset_index()


def _is_by_word(fixations: pd.DataFrame, text: str) -> bool:
    lines = dict(enumerate(text.split("\n"), 1))
    counts = fixations[["line", "column", "word"]].dropna().value_counts()
    counts = counts[[len(word) > 1 for *_, word in counts.index]]
    at_start = [
        lines.get(line, "").startswith(word[:2], int(column) - 1) for line, column, word in counts.index
    ]
    return bool(len(counts)) and counts[at_start].sum() > _ONLY_WORDS * counts.sum()


def _shares(places: pd.DataFrame, tokens: pd.DataFrame, is_by_word: bool) -> pd.DataFrame:
    """For each place, the tokens that its fixations count for.

    That is the nearest one on its line. Where only the word is known, they share it by their characters.
    """
    lines = {
        line: (
            own.index.to_numpy(),
            own["column"].to_numpy(),
            (own["column"] + own["token"].str.len()).to_numpy(),
        )
        for line, own in tokens.groupby("line")
    }
    rows = []
    for line, column, word in places[places["line"].isin(list(lines))].itertuples(index=False):
        numbers, starts, stops = lines[line]
        width = len(word) if is_by_word and isinstance(word, str) else 1
        overlap = np.minimum(stops, column + width) - np.maximum(starts, column)
        weights = overlap.clip(0) if overlap.max() > 0 else np.arange(len(overlap)) == overlap.argmax()
        rows += [
            (line, column, word, numbers[at], weights[at] / weights.sum()) for at in np.flatnonzero(weights)
        ]
    return pd.DataFrame(rows, columns=[*places, "at", "share"]).astype(
        {**places.dtypes, "at": int, "share": float}
    )
