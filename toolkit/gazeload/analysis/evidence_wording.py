"""The outcome of `evidence` as people read it: in sentences, and in tables."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from gazeload_base.wording import (
    NO_VALUE,
    NOT_SHOWN,
    SIGNIFICANCE_LEVEL,
    YES,
    counted,
    listed,
    p_number,
    p_text,
    some,
)

TEST_NOTE = (
    "Each p is adjusted for all features that were tested. A direction belongs to the named statistic, after "
    "the adjustment, and is given only if that statistic is itself shown to tell."
)
DISAGREE = "; its statistics disagree"
MOST_SHOWN_MEASURES = 12


def statement(evidence: Mapping[str, Any]) -> str:
    """Put the entries of evidence.json into words."""
    if not evidence["has_gaze"]:
        return _nothing_to_test(evidence)
    if evidence["tells"]:
        claim, details = "tells", _what_tells(evidence)
    else:
        claim, details = "was not shown to tell", _what_could_be_found(evidence)
    beyond = f" beyond {listed(evidence['adjusted_for'])}" if evidence["adjusted_for"] else ""
    test = (
        f"sign-flip test of {counted(evidence['features'], 'feature')} in "
        f"{evidence['clusters']:,} {evidence['cluster_unit']}, {p_text(evidence['p'])}"
    )
    sentences = [f"Gaze {claim} '{evidence['target']}'{beyond} ({test}).", details]
    if "reading time" not in evidence["adjusted_for"]:
        sentences.append("The data have no reading time that varies, so that was not adjusted for.")
    if evidence["not_gaze"]:
        names = some(evidence["not_gaze"])
        sentences.append(f"Columns that were not named as gaze were not tested: {names}.")
    return " ".join(sentences)


def _nothing_to_test(evidence: Mapping[str, Any]) -> str:
    sentence = f"Gaze was not shown to tell '{evidence['target']}', as there was no gaze feature to test."
    if evidence["not_gaze"]:
        sentence += f" If any of {some(evidence['not_gaze'])} is gaze, put it into a group named gaze."
    return sentence


def _what_tells(evidence: Mapping[str, Any]) -> str:
    """Name the groups that are shown to tell, and the clearest statistic if that is shown too."""
    groups = [
        f"{name} (adjusted {p_text(p)})" for name, p in evidence["groups"].items() if p <= SIGNIFICANCE_LEVEL
    ]
    directed_measures = [measure for measure in evidence["measures"] if measure["direction"]]
    if groups:
        noun = "groups" if len(groups) > 1 else "group"
        opening = f"It is shown for the {noun} {listed(groups)}"
    elif directed_measures:
        opening = "It is shown for no single group"
    else:
        return "The evidence is spread over many features, and no single group is shown to tell."

    if not directed_measures:
        return f"{opening}, though for no single statistic."
    clearest = directed_measures[0]
    sentence = f"{opening}; most clearly, the {clearest['statistic']} is {clearest['direction']}"
    if not clearest["agrees"]:
        sentence += f", though other statistics of {clearest['measure']} go the other way"
    return f"{sentence}."


def _what_could_be_found(evidence: Mapping[str, Any]) -> str:
    """Give the effect that the test would find, or say why it could find none."""
    if not evidence["features"]:
        return "No gaze feature varies beyond what is adjusted for, so there was nothing to test."
    if evidence["label_is_explained"]:
        return "The label does not vary beyond what is adjusted for, so this study cannot tell."
    if evidence["detectable"] is None:
        return "The study is too small to tell: the test would not find an effect of any plausible size."
    return (
        "About three times in four, the test would find one feature with an effect of "
        f"{evidence['detectable']:.2g} {evidence['detectable_unit']} for each of its standard deviations."
    )


def group_answers(groups: Mapping[str, float], directions: Mapping[str, Mapping[str, str]]) -> pd.DataFrame:
    """Join each group's p with its clearest statistic and direction, where it has them."""
    rows = [{"group": name, "p": p, **directions.get(name, {})} for name, p in groups.items()]
    return pd.DataFrame(rows, columns=["group", "p", "statistic", "direction"])


def telling_groups(groups: Mapping[str, float], directions: Mapping[str, Mapping[str, str]]) -> pd.DataFrame:
    """Write out the test's answer for each feature group."""
    return _answer_cells(group_answers(groups, directions), ["group"])


def telling_measures(measures: pd.DataFrame) -> pd.DataFrame:
    """Write out the test's answer for the measures that come nearest to telling."""
    leaders = measures.head(MOST_SHOWN_MEASURES)
    directions = leaders["direction"].astype("string")
    directions = directions.where(leaders["agrees"].astype(bool), directions + DISAGREE)
    return _answer_cells(leaders.assign(direction=directions), ["measure", "group"])


def _answer_cells(answers: pd.DataFrame, name_columns: list[str]) -> pd.DataFrame:
    has_direction = answers["direction"].notna()
    cells = answers[name_columns].copy()
    cells["tells"] = (answers["p"] <= SIGNIFICANCE_LEVEL).map({True: YES, False: NOT_SHOWN})
    cells["adjusted p"] = answers["p"].map(p_number)
    cells["clearest statistic"] = answers["statistic"].astype(object).where(has_direction, NO_VALUE)
    cells["direction"] = answers["direction"].astype(object).where(has_direction, NO_VALUE)
    return cells
