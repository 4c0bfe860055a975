"""The names by which MLflow and the pages tell runs apart."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from gazeload.analysis.three_answers import new_unit
from gazeload_base.wording import counted
from gazeload_features.core.levels import ROW
from gazeload_pipelines.families.family_registry import DEFAULT_SEARCH
from gazeload_pipelines.search.options import DEFAULT_TRIALS
from gazeload_pipelines.targets.target_kind import BALANCED

# What a run's metrics.json has under `study`. Earlier formats lack some of it.
Facts = Mapping[str, Any]


def run_name(facts: Facts) -> str:
    """Name a run by its target, scheme and model, and then by its data and all that is not a default.

    An example is "revised, new participant, lasso, fragment, icpc, 3 folds".
    """
    return _name(facts, _details(facts))


def distinct_run_names(studies: Sequence[Facts]) -> list[str]:
    """Name runs that are shown together, leaving out the details that all of them share.

    Only runs that would still have the same name also get the start of their id.
    """
    details = [_details(facts) for facts in studies]
    names = []
    for facts, own_details in zip(studies, details, strict=True):
        differing = [detail for detail in own_details if any(detail not in other for other in details)]
        names.append(_name(facts, differing))

    uses = Counter(names)
    return [
        name if uses[name] == 1 else f"{name} [{facts['run_id'][:8]}]"
        for name, facts in zip(names, studies, strict=True)
    ]


def _name(facts: Facts, details: Iterable[str]) -> str:
    models = " + ".join(facts["search"]["models"]) or DEFAULT_SEARCH
    scheme = f"tested on {facts['test_data']}" if facts.get("test_data") else f"new {new_unit(facts)}"
    name = ", ".join([facts["target"], scheme, models, *details])
    return f"{name} (simulated)" if facts["simulated"] else name


def _details(facts: Facts) -> list[str]:
    """List all else that may set a run apart, beginning with what is most often compared."""
    details = _data_details(facts)
    details += _validation_details(facts)
    details += _search_details(facts["search"])
    return [detail for detail in details if detail]


def _data_details(facts: Facts) -> list[str]:
    """Say which features and rows a run had, and how it read its label. What is unknown is empty."""
    details = [facts.get("group_choice", "")]
    if facts["level"] != ROW:
        details.append(facts["level"])
    details.append(facts.get("data", ""))
    if facts["cut"] is not None:
        details.append(f"above {facts['cut']:g}")
    if facts["positive"]:
        details.append(f"positive {facts['positive']}")
    if facts.get("covariates"):
        details.append(f"beyond {' + '.join(facts['covariates'])}")
    return details


def _validation_details(facts: Facts) -> list[str]:
    details = []
    if facts["folds"] not in (None, "all"):
        details.append(counted(facts["folds"], "fold"))
    if facts["repeats"] > 1:
        details.append(counted(facts["repeats"], "repeat"))
    if facts["seed"]:
        details.append(f"seed {facts['seed']}")
    return details


def _search_details(search: Facts) -> list[str]:
    """List the options of the search that differ from their defaults."""
    details = []
    if search["trials"] not in (None, DEFAULT_TRIALS):
        details.append(counted(search["trials"], "trial"))
    if search["seconds"]:
        details.append(f"{search['seconds']:g} s")
    if search["history"]:
        details.append("with history")
    if not search["relative"]:
        details.append("not relative")
    if search.get("tune_features"):
        details.append("tuned features")
    if search["space"] == "paper":
        details.append("paper's space")
    if search.get("metric"):
        details.append(f"by {search['metric']}")
    if search.get("threshold") not in (None, BALANCED):
        details.append(f"threshold {search['threshold']}")
    return details
