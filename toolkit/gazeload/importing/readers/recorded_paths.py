"""Paths as a recording computer wrote them."""

from collections.abc import Iterable
from pathlib import PurePosixPath


def short_paths(paths: Iterable[str]) -> dict[str, str]:
    """Each path's file name, with as many of its folders as tell it from the others."""
    parts = {path: parts_of(path) or ("_",) for path in paths}
    short = {}
    for path, own in parts.items():
        others = [other for other in set(parts.values()) - {own} if other[-1] == own[-1]]
        length = next(
            (n for n in range(1, len(own)) if all(other[-n:] != own[-n:] for other in others)), len(own)
        )
        short[path] = "/".join(own[-length:])
    return short


def parts_of(path: str) -> tuple[str, ...]:
    """The parts of a path without any drive or `..`, so that they can't lead out of a folder."""
    parts = PurePosixPath(path.replace("\\", "/")).parts
    return tuple(part for part in parts if part.strip("./") and ":" not in part)
