"""Tables in, feature tables out. The supported interface is what the `gazeload` package exports."""

from importlib import import_module

# Importing a group registers its measures, and this order is the order of a feature table's columns.
for _group in (
    "fixation",
    "saccade",
    "pupil",
    "scanpath",
    "cluster",
    "reading",
    "whole_trial",
    "reading_order",
    "code",
    "area",
):
    import_module(f"gazeload_features.groups.{_group}")
