import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import gazeload
from gazeload import InputError
from gazeload.datasets.package import Package

# What `git hash-object` gives for these bytes.
CONTENT = b"hello\n"
CHECKSUM = "ce013625030ba8dba906f756967f9e9ca394464a"
PACKAGE = Package(
    "some/where", "0" * 40, {"a b/one.csv": CHECKSUM, "two.csv": CHECKSUM}, optional=["two.csv"]
)


@pytest.fixture
def mirror(tmp_path):
    """A folder, and the address of a local server that serves it."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "mirror")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield tmp_path / "mirror", f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_download_is_verified(mirror):
    folder, url = mirror
    with pytest.raises(InputError, match=r"lacks a b/one\.csv"):
        PACKAGE.fetch(url)
    (folder / "a b").mkdir(parents=True)
    (folder / "a b/one.csv").write_bytes(CONTENT)
    assert PACKAGE.fetch(url) == {"a b/one.csv": CONTENT}
    (folder / "two.csv").write_bytes(CONTENT[:-1])
    with pytest.raises(InputError, match=r"two\.csv does not match its checksum"):
        PACKAGE.fetch(url)


def test_the_downloaded_study_equals_the_copied_one_and_a_bad_download_leaves_nothing(
    mirror, icpc_package, icpc
):
    folder, url = mirror
    shutil.copytree(icpc_package, folder, copy_function=shutil.copyfile)
    study = gazeload.get_dataset("icpc2022", "study", source=url)
    assert (study / "features/fragment.csv").read_bytes() == (icpc / "features/fragment.csv").read_bytes()
    (folder / "processingPipeline/data/sample/pupilLog.csv").write_text("cut")
    with pytest.raises(InputError, match="checksum"):
        gazeload.get_dataset("icpc2022", "other", source=url)
    assert not Path("other").exists()
