"""Which feature groups a model may read: all of them, only some, or all but some."""

from gazeload.tables.inputs import Inputs
from gazeload.tables.labelled_rows import LabelledRows
from gazeload_base.errors import InputError, argument
from gazeload_features.core.levels import PARTICIPANT
from gazeload_pipelines.data.dataset import CODE_GROUP
from gazeload_pipelines.search.options import ALL_FEATURES, ONLY, Search, group_choice, searched_families


def offered_groups(inputs: Inputs) -> list[str]:
    """List the groups to choose from, as the results show them."""
    group_of = inputs.all_groups()
    groups = list(dict.fromkeys(group_of[name] for name in inputs.groups))
    if inputs.level == PARTICIPANT:
        # A model of whole participants never reads the code.
        return [group for group in groups if group != CODE_GROUP]
    return groups


def chosen_groups(inputs: Inputs, features: str) -> list[str]:
    """List the groups that a `Search.features` leaves."""
    offered = offered_groups(inputs)
    rule, named = group_choice(features)
    spellings = {group.casefold(): group for group in offered}
    for name in named:
        if name.casefold() not in spellings:
            raise InputError(f"Unknown feature group '{name}'. Use any of: {', '.join(offered)}.")
    named_groups = {spellings[name.casefold()] for name in named}
    return [group for group in offered if (group in named_groups) == (rule == ONLY)]


def with_chosen_groups(rows: LabelledRows, search: Search) -> Inputs:
    """Narrow the rows' inputs to the groups that the search may read."""
    inputs = rows.inputs
    if search.features == ALL_FEATURES:
        return inputs
    for family in searched_families(search, rows.kind):
        if family.series:
            raise InputError(
                f"The model '{family.name}' reads series, which have no groups to choose from. Leave out "
                f"{argument('Search.features')}."
            )
    groups = chosen_groups(inputs, search.features)
    if not groups:
        raise InputError(f"{argument('Search.features', search.features)} leaves no feature. Keep a group.")
    group_of = inputs.all_groups()
    return inputs.narrowed([name for name in inputs.groups if group_of[name] in groups])
