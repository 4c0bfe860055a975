"""Finding a second label among the features."""

import re
from collections.abc import Collection, Iterator

import pandas as pd
from scipy import stats

from gazeload.modelling.inputs import Inputs
from gazeload_base.arguments import argument
from gazeload_base.findings import Finding
from gazeload_base.listing import some
from gazeload_features.core.levels import PARTICIPANT
from gazeload_pipelines.data.identities import is_constant_within

# A rating scale has at most this many steps, as from 0 to 10.
_MOST_STEPS = 11
_ALL_BUT_EQUAL, _BEYOND_CHANCE = 0.99, 0.001
_NAMES_GAZE = re.compile(r"(?i)gaze|fix|sacc|pupil|blink|dwell|scan|regress|visit|glance|look")


def leak_findings(
    table: pd.DataFrame, labels: pd.Series, inputs: Inputs, named: Collection[str]
) -> Iterator[Finding]:
    """A column is surely a feature if its name has a `<group>__`, or if the user has `named` it as one."""
    rows, labels = table[labels.notna()], labels.dropna()
    unsure = [name for name in inputs.groups if "__" not in name and name not in named]
    if suspects := [name for name in unsure if _may_be_a_label(rows, name, labels, inputs)]:
        yield Finding(
            "error",
            "leak",
            f"These columns go with the target as another label would, and would count as gaze: "
            f"{some(map(repr, suspects))}.",
            f"Leave out a label with {argument('Columns.exclude', suspects)}. If such a column is a true "
            f"feature, put it into a group with {argument('Columns.groups', {'NAME': suspects[0]})}.",
        )
    complete = rows[[name for name in inputs.groups if name not in inputs.text]].dropna(axis=1)
    correlation = complete.loc[:, complete.max() > complete.min()].corrwith(labels).abs()
    if equal := list(correlation.index[correlation > _ALL_BUT_EQUAL]):
        remedy = f"If they are labels, use {argument('Columns.exclude')}."
        yield Finding("warning", "leak", f"These features all but equal the target: {some(equal)}.", remedy)


def _may_be_a_label(rows: pd.DataFrame, name: str, labels: pd.Series, inputs: Inputs) -> bool:
    """It all but settles the target, or it looks like a rating, stands alone and goes with the target."""
    rows = rows[rows[name].notna()]
    cells, labels, is_text = rows[name], labels[rows.index], name in inputs.text
    if min(cells.nunique(), labels.nunique()) < 2 or (is_text and cells.nunique() > _MOST_STEPS):
        return False
    is_rating = is_text or (cells.nunique() <= _MOST_STEPS and (cells % 1 == 0).all())
    if is_rating:
        p = stats.kruskal(*(own for _, own in labels.groupby(cells))).pvalue
    values = labels.groupby(cells).transform("mean") if is_text else cells
    if values.nunique() < 2:
        return False
    ranked = stats.spearmanr(values, labels)
    if not min(p if is_text else ranked.pvalue, p if is_rating else 1) < _BEYOND_CHANCE:
        return False
    # Ties keep the ranks of a rating and of its cut from being equal, so the best that they allow counts.
    closest = stats.spearmanr(values.sort_values(ascending=ranked.statistic > 0), labels.sort_values())
    if ranked.statistic / closest.statistic > _ALL_BUT_EQUAL:
        return True
    places = (
        rows[[key for key in inputs.keys(rows) if key != PARTICIPANT] or ["task"]].astype(str).sum(axis=1)
    )
    is_alone = list(inputs.groups.values()).count(inputs.groups[name]) == 1
    is_of_code = is_constant_within(pd.factorize(cells)[0], places)
    return is_rating and is_alone and not is_of_code and not _NAMES_GAZE.search(name)
