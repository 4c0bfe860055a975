"""The test's answers for groups and measures, as people read them."""

from collections.abc import Mapping

import pandas as pd

from gazeload_base.wording import LEVEL, NO_VALUE, NOT_SHOWN, YES, p_number

TEST_NOTE = (
    "Each p is adjusted for all features that were tested. A direction belongs to the named statistic, after "
    "the adjustment, and is given only if that statistic is itself shown to tell."
)
DISAGREE = "; its statistics disagree"
MOST_LEADERS = 12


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
    tells, is_directed = rows["p"] <= LEVEL, rows["direction"].notna()
    return rows[names].assign(
        **{
            "tells": tells.map({True: YES, False: NOT_SHOWN}),
            "adjusted p": rows["p"].map(p_number),
            "clearest statistic": rows["statistic"].astype(object).where(is_directed, NO_VALUE),
            "direction": rows["direction"].astype(object).where(is_directed, NO_VALUE),
        }
    )
