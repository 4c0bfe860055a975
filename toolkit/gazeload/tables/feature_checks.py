"""Checks of the chosen features: copies of the target, codes for no answer, and columns that tell nothing."""

from collections.abc import Collection, Iterator

import pandas as pd
from scipy import stats

from gazeload.io.raw_table import RawTable
from gazeload.study.label_values import as_written, placeholders_among, placeholders_in_words
from gazeload.tables.inputs import Inputs
from gazeload.tables.target import Target
from gazeload_base.errors import argument
from gazeload_base.findings import Finding, notice
from gazeload_base.wording import some

# Text with more values than this, such as an id, could match any labels.
_MOST_CATEGORIES = 11
_LEAK_CORRELATION = 0.99
_LEAK_P_VALUE = 0.001
_MISSING_CODES = (-99_999, -9999, -999, -99, -88, -77, -66, -9, -1, 999, 9999, 99_999)


def leak_findings(
    table: pd.DataFrame, labels: pd.Series, inputs: Inputs, declared: Collection[str]
) -> Iterator[Finding]:
    """Find the features that give the target away.

    Such a column stops the command, unless its name has a `<group>__` or the user has `declared` it a
    feature.
    """
    rows = table[labels.notna()]
    labels = labels.dropna()

    undeclared = [name for name in inputs.groups if "__" not in name and name not in declared]
    copies = [name for name in undeclared if _determines_labels(rows[name], labels, name in inputs.text)]
    if copies:
        yield Finding(
            "error",
            "leak",
            f"These columns all but determine the target, as a copy of it would: {some(map(repr, copies))}.",
            f"Leave out a label with {argument('Columns.exclude', copies)}. If such a column is a true "
            f"feature, put it into a group with {argument('Columns.groups', {'NAME': copies[0]})}.",
        )

    numeric = [name for name in inputs.groups if name not in inputs.text]
    complete = rows[numeric].dropna(axis=1)
    varying = complete.loc[:, complete.max() > complete.min()]
    correlations = varying.corrwith(labels).abs()
    near_copies = list(correlations.index[correlations > _LEAK_CORRELATION])
    if near_copies:
        yield Finding(
            "warning",
            "leak",
            f"These features all but equal the target: {some(near_copies)}.",
            f"If they are labels, use {argument('Columns.exclude')}.",
        )


def feature_code_findings(features: pd.DataFrame, target: Target) -> Iterator[Finding]:
    """Find the codes for no answer among a user's features.

    `Target.missing` does not settle these, as the tables that are scored later would have them too.
    """
    for name, cells in features.select_dtypes("number").items():
        codes = _missing_codes_in(cells, str(name), target.valid)
        if codes:
            valid_option = argument("Target.valid", as_written(codes))
            remedy = f"If it is, empty those cells. If it is a true value, give {valid_option}."
            yield Finding("error", "odd_labels", placeholders_in_words(cells, str(name), codes), remedy)


def notice_idle_columns(raw: RawTable, features: pd.DataFrame) -> None:
    """Tell of the columns of a user's table that no model can learn from: constant ones and unnamed ones."""
    constant = [name for name, cells in features.items() if cells.nunique(dropna=False) < 2]
    if constant:
        notice(
            f"These features have one value or none in {raw.name}, so they tell nothing: {some(constant)}."
        )

    # pandas and R write their row numbers into a first column without a name.
    unnamed = raw.unnamed.drop(columns=1, errors="ignore")
    unnamed = unnamed.astype("str").replace(r"^\s*$", None, regex=True)
    positions = list(unnamed.columns[unnamed.notna().any()])
    if positions:
        notice(
            f"{raw.name}: the columns at these positions have no name, and are not used: {some(positions)}."
        )


def _determines_labels(cells: pd.Series, labels: pd.Series, is_text: bool) -> bool:
    """Tell whether a column ranks the rows as the labels do, as a rating does with its own cut."""
    cells = cells.dropna()
    labels = labels[cells.index]
    if is_text and cells.nunique() > _MOST_CATEGORIES:
        return False
    # A category stands for its mean label.
    values = labels.groupby(cells).transform("mean") if is_text else cells
    if values.nunique() < 2 or labels.nunique() < 2:
        return False

    spearman = stats.spearmanr(values, labels)
    p_value = spearman.pvalue
    if is_text:
        # The categories were ranked by these very labels, which flatters their correlation.
        labels_by_category = [group for _, group in labels.groupby(cells)]
        p_value = stats.kruskal(*labels_by_category).pvalue
    if not p_value < _LEAK_P_VALUE:
        return False

    # Ties keep the ranks of a rating and of its cut from being equal, so the best that they allow counts.
    sorted_values = values.sort_values(ascending=spearman.statistic > 0)
    best_possible = stats.spearmanr(sorted_values, labels.sort_values())
    return bool(spearman.statistic / best_possible.statistic > _LEAK_CORRELATION)


def _missing_codes_in(cells: pd.Series, name: str, valid: Collection[float]) -> list[float]:
    """List the values of a feature that look like codes for no answer, and that are not called `valid`.

    Among hundreds of features, some count will happen to end at 88, and some difference at -1. So only a
    -99 or the like counts by itself, and a -1 or a 999 where it recurs.
    """
    true_values = list(valid)
    if "__" in name:
        # A measure that gazeload computes may well be -1, and is never a code.
        true_values.append(-1)
    counts = cells[cells.isin(_MISSING_CODES)].value_counts()
    is_suspect = (counts > 1) | (counts.index < -1)
    suspects = counts.index[is_suspect].difference(true_values)
    if suspects.empty:
        return []
    return [code for code in placeholders_among(cells) if code in suspects]
