"""Readers of what eye trackers and their software export."""

from importlib import import_module

# Importing a module registers its reader. The plain table comes first, so that it is asked last.
for _module in (
    "plain_table",
    "tobii",
    "smi",
    "imotions",
    "gazepoint",
    "dataviewer",
    "asc",
    "itrace_xml",
    "itrace_database",
):
    import_module(f"gazeload.importing.readers.{_module}")
