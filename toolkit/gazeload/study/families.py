"""Which tasks are variants of one another, and so must never be on both sides of a fold."""

import hashlib
from contextlib import suppress

import pandas as pd

from gazeload.study.folder import Study
from gazeload.study.sources import known_sources
from gazeload_base.findings import notice
from gazeload_base.wording import some
from gazeload_features.syntax.tokens import clone_pairs


def family_column(study: Study, rows: pd.DataFrame) -> pd.DataFrame:
    """Each row's task family, or no column if the study has none. A task without one is its own."""
    has_own = study.tasks is not None and "family" in study.tasks
    stated = study.tasks.set_index("task")["family"].dropna().to_dict() if has_own else {}  # type: ignore[union-attr]
    if not (families := stated | _found_families(study, stated)):
        return pd.DataFrame(index=rows.index)
    return rows["task"].map(families).fillna(rows["task"]).to_frame("family")


def _found_families(study: Study, stated: dict[str, str]) -> dict[str, str]:
    """A task without a stated family joins those with the same code, or without code the same picture."""
    code: dict[str, list[tuple[str, str | None]]] = {}
    for (task, _), source in known_sources(study).items():
        code.setdefault(task, []).append((source.text, source.language))
    pairs = clone_pairs(code) if code.keys() - stated.keys() else []
    pictures = {task: mark for task, mark in _pictures(study).items() if task not in code}
    firsts = {mark: task for task, mark in reversed(pictures.items())}
    pairs += [(firsts[mark], task) for task, mark in pictures.items() if firsts[mark] != task]
    sets: dict[str, set[str]] = {}
    for first, second in (pair for pair in pairs if not set(pair) <= stated.keys()):
        joined = sets.get(first, {first}) | sets.get(second, {second})
        sets |= dict.fromkeys(joined, joined)
    if sets:
        listed = sorted({" and ".join(sorted(own)) for own in sets.values()})
        notice(
            f"These tasks show the same or nearly the same code, so they count as one family: "
            f"{some(listed)}. To say otherwise, give each its `family` in tasks.csv."
        )
    return {
        task: min([stated[one] for one in own if one in stated] or own)
        for task, own in sets.items()
        if task not in stated
    }


def _pictures(study: Study) -> dict[str, bytes]:
    found = {}
    if study.folder is not None and study.tasks is not None and "image" in study.tasks:
        for task, name in study.tasks[["task", "image"]].dropna().to_numpy():
            # A picture that can't be read is told where it is drawn.
            with suppress(OSError):
                if (path := study.folder / name.replace("\\", "/")).is_file():
                    found[task] = hashlib.sha256(path.read_bytes()).digest()
    return found
