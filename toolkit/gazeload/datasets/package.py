"""The files of an authors' repository at a pinned commit: downloaded, or from a folder, and verified."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import requests

from gazeload.io.table_reading import PathArg
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import notice
from gazeload_base.progress import Progress

_LARGEST_FILE_BYTES = 200 * 2**20


@dataclass(frozen=True)
class Package:
    """An authors' repository at one commit.

    `checksums` are the files' git blob ids at the commit. The files in `optional` may be absent.
    """

    repository: str
    commit: str
    checksums: Mapping[str, str]
    optional: Collection[str] = ()

    def fetch(self, source: PathArg | None, progress: Progress | None = None) -> dict[str, bytes]:
        """Get the content of each of the files, by its path.

        `source` is a folder or the URL of a mirror. The default is GitHub.
        """
        if not source:
            source = f"https://raw.githubusercontent.com/{self.repository}/{self.commit}"
        elif not isinstance(source, str):
            source = Path(source)
        is_url = str(source).startswith(("http://", "https://"))

        files = {}
        for done, path in enumerate(self.checksums, 1):
            content = self._download(str(source), path) if is_url else self._read(Path(source), path)
            if content is not None:
                files[path] = content
            elif path not in self.optional:
                raise InputError(
                    f"{source} lacks {path}. "
                    f"Give {argument('source')} a copy of github.com/{self.repository}."
                )
            if progress and is_url:
                progress("Downloading", done, len(self.checksums))
        return files

    def _read(self, folder: Path, path: str) -> bytes | None:
        """Read a file from a folder, or give None if it is absent.

        A folder is the user's own to change, so a file that differs only gets a notice.
        """
        file = folder / path
        if not file.is_file():
            return None
        content = file.read_bytes()
        # git on Windows rewrites line ends at checkout.
        with_unix_line_ends = content.replace(b"\r\n", b"\n")
        if self.checksums[path] not in (_git_blob_id(content), _git_blob_id(with_unix_line_ends)):
            notice(f"{file} differs from the file at commit {self.commit[:7]}, and is used as it is.")
        return content

    def _download(self, base_url: str, path: str) -> bytes | None:
        """Download a file and verify it, or give None if the server does not have it."""
        url = f"{base_url.rstrip('/')}/{quote(path)}"
        content = bytearray()
        try:
            with requests.get(url, stream=True, timeout=30) as response:
                if response.status_code == requests.codes.not_found:
                    return None
                response.raise_for_status()
                for chunk in response.iter_content(2**20):
                    content += chunk
                    if len(content) > _LARGEST_FILE_BYTES:
                        # An endless answer must not fill the memory. It fails its checksum below.
                        break
        except requests.RequestException as error:
            raise InputError(
                f"Can't download {url} ({type(error).__name__}). Check the connection, "
                f"or give {argument('source')} a copy of github.com/{self.repository}."
            ) from error
        if _git_blob_id(content) != self.checksums[path]:
            raise InputError(
                f"{url} does not match its checksum, so nothing was written. Try again, or use "
                f"{argument('source')}."
            )
        return bytes(content)


def _git_blob_id(content: bytes | bytearray) -> str:
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
