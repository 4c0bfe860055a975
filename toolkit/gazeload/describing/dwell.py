"""How long each reader dwelt on each line and each token, and on each kind of token."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from gazeload.study.folder import Study
from gazeload.study.sources import Place, Source
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.syntax.tokens import TOKEN_KINDS, tokens_of

_FIXATION_COLUMNS = [*TRIAL_KEYS, "onset_ms", "duration_ms", "file", "line", "column", "word", "x", "y"]
_TOKEN_COLUMNS = {"task": "str", "file": "str", "line": int, "column": int, "token": "str", "kind": "str"}
# Where nearly all fixations lie on their word's first character, only the word was recorded.
_ONLY_WORDS = 0.9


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
