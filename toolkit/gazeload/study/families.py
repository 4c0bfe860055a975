"""Task families: the tasks that are variants of one another, and must never be on both sides of a fold."""

import hashlib
from collections.abc import Collection, Iterable
from contextlib import suppress

import pandas as pd

from gazeload.study.folder import Study
from gazeload.study.sources import known_sources
from gazeload_base.findings import notice
from gazeload_base.wording import some
from gazeload_features.syntax.tokens import clone_pairs

Pair = tuple[str, str]


def family_column(study: Study, rows: pd.DataFrame) -> pd.DataFrame:
    """Give each row its task's family, as a table that has no column if the study has no families.

    A family is stated in tasks.csv, or else found from the code. A task without one is its own.
    """
    stated = {}
    if study.tasks is not None and "family" in study.tasks:
        stated = study.tasks.set_index("task")["family"].dropna().to_dict()
    families = stated | _inferred_families(study, stated)
    if not families:
        return pd.DataFrame(index=rows.index)
    return rows["task"].map(families).fillna(rows["task"]).to_frame("family")


def _inferred_families(study: Study, stated: dict[str, str]) -> dict[str, str]:
    """Join each task without a stated family to those that show the same code."""
    pairs = _alike_pairs(study, stated)
    variants = _connected_components(pair for pair in pairs if not set(pair) <= stated.keys())
    if variants:
        listed = sorted({" and ".join(sorted(tasks)) for tasks in variants.values()})
        notice(
            "These tasks show the same or nearly the same code, so they count as one family: "
            f"{some(listed)}. To say otherwise, give each its `family` in tasks.csv."
        )

    families = {}
    for task, tasks in variants.items():
        if task not in stated:
            # The family takes the name that any member has been given, or else that of its first task.
            stated_names = [stated[member] for member in tasks if member in stated]
            families[task] = min(stated_names or tasks)
    return families


def _alike_pairs(study: Study, stated: Collection[str]) -> list[Pair]:
    """Find the pairs of tasks whose code is a clone, or that have no code and the same screenshot."""
    code: dict[str, list[tuple[str, str | None]]] = {}
    for (task, _), source in known_sources(study).items():
        code.setdefault(task, []).append((source.text, source.language))
    pairs = []
    if any(task not in stated for task in code):
        pairs += clone_pairs(code)

    first_with_picture: dict[bytes, str] = {}
    for task, checksum in _screenshot_checksums(study).items():
        if task not in code:
            first_task = first_with_picture.setdefault(checksum, task)
            if first_task != task:
                pairs.append((first_task, task))
    return pairs


def _connected_components(pairs: Iterable[Pair]) -> dict[str, set[str]]:
    """Map each task of these pairs to all the tasks that a chain of pairs joins it to."""
    components: dict[str, set[str]] = {}
    for first, second in pairs:
        merged = components.get(first, {first}) | components.get(second, {second})
        for task in merged:
            components[task] = merged
    return components


def _screenshot_checksums(study: Study) -> dict[str, bytes]:
    """Hash the picture of each task that has one."""
    if study.folder is None or study.tasks is None or "image" not in study.tasks:
        return {}
    checksums = {}
    for task, name in study.tasks[["task", "image"]].dropna().to_numpy():
        path = study.folder / name.replace("\\", "/")
        # A picture that can't be read is told of where it is drawn.
        with suppress(OSError):
            if path.is_file():
                checksums[task] = hashlib.sha256(path.read_bytes()).digest()
    return checksums
