"""The outcome of the test, as sentences that could stand in a paper."""

from collections.abc import Mapping
from typing import Any

from gazeload.pages.wording import listed, p_text
from gazeload_pipelines.independence.sign_flips import LEVEL

_TOO_SMALL = "The study is too small to tell: the test would not find an effect of any plausible size."


def statement(found: Mapping[str, Any]) -> str:
    """`found` has the entries of evidence.json."""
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
    return " ".join(sentences)


def _what_tells(found: Mapping[str, Any]) -> str:
    groups = [f"{name} (adjusted {p_text(p)})" for name, p in found["groups"].items() if p <= LEVEL]
    if not groups:
        return "The evidence is spread over many features, and no single group is shown to tell."
    named = f"It is shown for the group{'s' * (len(groups) > 1)} {listed(groups)}"
    leader = found["measures"][0]
    if leader["p"] > LEVEL:
        return f"{named}, though for no single measure."
    mixed = f", though other statistics of {leader['measure']} go the other way" * (not leader["agrees"])
    return f"{named}; most clearly, the {leader['statistic']} is {leader['direction']}{mixed}."


def _what_could_be_found(found: Mapping[str, Any]) -> str:
    if not found["features"]:
        return "No gaze feature varies beyond what is adjusted for, so there was nothing to test."
    if found["label_is_explained"]:
        return "The label does not vary beyond what is adjusted for, so this study cannot tell."
    if found["detectable"] is None:
        return _TOO_SMALL
    return (
        "Four times in five, the test would find one feature with an effect of "
        f"{found['detectable']:.2g} {found['detectable_unit']} for each of its standard deviations."
    )
