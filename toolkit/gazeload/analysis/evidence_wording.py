"""The test's outcome as people read it: in sentences, and in tables."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from gazeload_base.wording import NO_VALUE, NOT_SHOWN, SIGNIFICANCE_LEVEL, YES, listed, p_number, p_text, some

_TOO_SMALL = "The study is too small to tell: the test would not find an effect of any plausible size."
TEST_NOTE = (
    "Each p is adjusted for all features that were tested. A direction belongs to the named statistic, after "
    "the adjustment, and is given only if that statistic is itself shown to tell."
)
DISAGREE = "; its statistics disagree"
MOST_LEADERS = 12


def statement(found: Mapping[str, Any]) -> str:
    """Put the entries of evidence.json into words."""
    if not found["has_gaze"]:
        return _nothing_to_test(found)
    claim = "tells" if found["tells"] else "was not shown to tell"
    beyond = f" beyond {listed(found['adjusted_for'])}" if found["adjusted_for"] else ""
    test = (
        f"sign-flip test of {found['features']:,} feature{'s' * (found['features'] != 1)} in "
        f"{found['clusters']:,} {found['cluster_unit']}, {p_text(found['p'])}"
    )
    sentences = [
        f"Gaze {claim} '{found['target']}'{beyond} ({test}).",
        _what_tells(found) if found["tells"] else _what_could_be_found(found),
    ]
    if "reading time" not in found["adjusted_for"]:
        sentences.append("The data have no reading time that varies, so that was not adjusted for.")
    if found["not_gaze"]:
        sentences.append(f"Columns that were not named as gaze were not tested: {some(found['not_gaze'])}.")
    return " ".join(sentences)


def _nothing_to_test(found: Mapping[str, Any]) -> str:
    sentence = f"Gaze was not shown to tell '{found['target']}', as there was no gaze feature to test."
    if found["not_gaze"]:
        sentence += f" If any of {some(found['not_gaze'])} is gaze, put it into a group named gaze."
    return sentence


def _what_tells(found: Mapping[str, Any]) -> str:
    """Name the groups that are shown to tell, and the clearest statistic if that is shown too."""
    groups = [
        f"{name} (adjusted {p_text(p)})" for name, p in found["groups"].items() if p <= SIGNIFICANCE_LEVEL
    ]
    directed = [measure for measure in found["measures"] if measure["direction"]]
    if groups:
        named = f"It is shown for the group{'s' * (len(groups) > 1)} {listed(groups)}"
    elif directed:
        named = "It is shown for no single group"
    else:
        return "The evidence is spread over many features, and no single group is shown to tell."
    if not directed:
        return f"{named}, though for no single statistic."
    leader = directed[0]
    sentence = f"{named}; most clearly, the {leader['statistic']} is {leader['direction']}"
    if not leader["agrees"]:
        sentence += f", though other statistics of {leader['measure']} go the other way"
    return f"{sentence}."


def _what_could_be_found(found: Mapping[str, Any]) -> str:
    if not found["features"]:
        return "No gaze feature varies beyond what is adjusted for, so there was nothing to test."
    if found["label_is_explained"]:
        return "The label does not vary beyond what is adjusted for, so this study cannot tell."
    if found["detectable"] is None:
        return _TOO_SMALL
    return (
        "About three times in four, the test would find one feature with an effect of "
        f"{found['detectable']:.2g} {found['detectable_unit']} for each of its standard deviations."
    )


def group_answers(groups: Mapping[str, float], directions: Mapping[str, Mapping[str, str]]) -> pd.DataFrame:
    """Join each group's p with its clearest statistic and direction, where it has them."""
    rows = [{"group": name, "p": p, **directions.get(name, {})} for name, p in groups.items()]
    return pd.DataFrame(rows, columns=["group", "p", "statistic", "direction"])


def telling_groups(groups: Mapping[str, float], directions: Mapping[str, Mapping[str, str]]) -> pd.DataFrame:
    """Write out the test's answer for each feature group."""
    return _test_cells(group_answers(groups, directions), ["group"])


def telling_measures(measures: pd.DataFrame) -> pd.DataFrame:
    """The same for the measures that come nearest to telling."""
    leaders = measures.head(MOST_LEADERS)
    directions = leaders["direction"].astype("string")
    directions = directions.where(leaders["agrees"].astype(bool), directions + DISAGREE)
    return _test_cells(leaders.assign(direction=directions), ["measure", "group"])


def _test_cells(rows: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    tells, is_directed = rows["p"] <= SIGNIFICANCE_LEVEL, rows["direction"].notna()
    return rows[names].assign(
        **{
            "tells": tells.map({True: YES, False: NOT_SHOWN}),
            "adjusted p": rows["p"].map(p_number),
            "clearest statistic": rows["statistic"].astype(object).where(is_directed, NO_VALUE),
            "direction": rows["direction"].astype(object).where(is_directed, NO_VALUE),
        }
    )
