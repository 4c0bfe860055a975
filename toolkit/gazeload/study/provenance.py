"""Whether the code is still that on which the import counted the lines."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import tomlkit

from gazeload.files.table_reading import decode
from gazeload.study.config import CONFIG_FILE, StudyConfig
from gazeload_base.errors import InputError
from gazeload_base.findings import Finding
from gazeload_base.listing import some
from gazeload_features.syntax.words import with_unix_line_ends


def shown_lines(text: str) -> list[str]:
    """The lines as a reader sees them, which other line ends and trailing spaces do not change."""
    return [line.rstrip() for line in with_unix_line_ends(text).rstrip().split("\n")]


def code_checksum(text: str) -> str:
    return hashlib.sha256("\n".join(shown_lines(text)).encode()).hexdigest()[:16]


def changed_code(folder: Path, config: StudyConfig) -> Iterator[Finding]:
    changed = {}
    for name, stated in config.code_checksums.items():
        # Code that can't be read is told where it is needed.
        with suppress(OSError, InputError):
            path = folder / name
            if path.is_file() and (found := code_checksum(decode(path.read_bytes(), name))) != stated:
                changed[name] = found
    if changed:
        yield Finding(
            "error",
            "changed_code",
            f"This code has changed since the import, so the lines of the fixations and highlights may no "
            f"longer fit it: {some(changed)}.",
            "Restore the code that was shown, or import again. If no line or word has moved, change its "
            f"entry in {CONFIG_FILE} to:",
            toml=tomlkit.dumps({"code_checksums": changed}).strip(),
        )
