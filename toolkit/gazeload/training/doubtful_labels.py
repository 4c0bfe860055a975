"""Finding a copy of the label among the features."""

from collections.abc import Collection, Iterator

import pandas as pd
from scipy import stats

from gazeload.modelling.inputs import Inputs
from gazeload_base.errors import argument
from gazeload_base.findings import Finding
from gazeload_base.wording import some

# Text with more values than this, such as an id, could match any labels.
_MOST_CATEGORIES = 11
_ALL_BUT_EQUAL, _BEYOND_CHANCE = 0.99, 0.001


def leak_findings(
    table: pd.DataFrame, labels: pd.Series, inputs: Inputs, named: Collection[str]
) -> Iterator[Finding]:
    """Find the features that give the target away.

    Such a column stops the command, unless its name has a `<group>__` or the user has `named` it a feature.
    """
    rows, labels = table[labels.notna()], labels.dropna()
    unsure = [name for name in inputs.groups if "__" not in name and name not in named]
    if copies := [name for name in unsure if _determines(rows[name], labels, name in inputs.text)]:
        yield Finding(
            "error",
            "leak",
            f"These columns all but determine the target, as a copy of it would: {some(map(repr, copies))}.",
            f"Leave out a label with {argument('Columns.exclude', copies)}. If such a column is a true "
            f"feature, put it into a group with {argument('Columns.groups', {'NAME': copies[0]})}.",
        )
    complete = rows[[name for name in inputs.groups if name not in inputs.text]].dropna(axis=1)
    correlation = complete.loc[:, complete.max() > complete.min()].corrwith(labels).abs()
    if equal := list(correlation.index[correlation > _ALL_BUT_EQUAL]):
        remedy = f"If they are labels, use {argument('Columns.exclude')}."
        yield Finding("warning", "leak", f"These features all but equal the target: {some(equal)}.", remedy)


def _determines(cells: pd.Series, labels: pd.Series, is_text: bool) -> bool:
    """Tell whether a column ranks the rows as the labels do, as a rating does with its own cut."""
    cells = cells.dropna()
    labels = labels[cells.index]
    if is_text and cells.nunique() > _MOST_CATEGORIES:
        return False
    values = labels.groupby(cells).transform("mean") if is_text else cells
    if min(values.nunique(), labels.nunique()) < 2:
        return False
    ranked = stats.spearmanr(values, labels)
    p = ranked.pvalue
    if is_text:
        # The categories were ranked by these very labels, which flatters their correlation.
        p = stats.kruskal(*(group for _, group in labels.groupby(cells))).pvalue
    if not p < _BEYOND_CHANCE:
        return False
    # Ties keep the ranks of a rating and of its cut from being equal, so the best that they allow counts.
    closest = stats.spearmanr(values.sort_values(ascending=ranked.statistic > 0), labels.sort_values())
    return bool(ranked.statistic / closest.statistic > _ALL_BUT_EQUAL)
