"""What only Windows refuses to write is refused before the work."""

import string
import sys
from pathlib import Path

import pytest

from gazeload import InputError
from gazeload.io.destination import Destination

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="other systems allow all of this")


@pytest.mark.parametrize(
    "path", ["why?/scores.csv", 'my study"/scores.csv', "at 12:30.csv", "aux/scores.csv"]
)
def test_a_name_that_windows_forbids(path):
    with pytest.raises(InputError, match="Windows does not allow the name"):
        Destination.of_file(Path(path), [".csv"])
    assert list(Path().iterdir()) == []


def test_a_drive_that_is_not_there():
    drive = next(f"{letter}:" for letter in string.ascii_uppercase[3:] if not Path(f"{letter}:/").exists())
    with pytest.raises(InputError, match=f"there is no drive {drive}"):
        Destination(Path(drive, "/results"), ["scores.csv"])


def test_an_earlier_result_that_is_open():
    path = Path("scores.csv").absolute()
    with Destination.of_file(path, [".csv"]).replaced() as scratch:
        (scratch / path.name).write_text("old")
    with path.open(), pytest.raises(InputError, match="is open in another program"):
        Destination.of_file(path, [".csv"])
    with Destination.of_file(path, [".csv"]).replaced() as scratch:
        (scratch / path.name).write_text("new")
    assert path.read_text() == "new"
