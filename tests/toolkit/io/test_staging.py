"""Whichever move fails, a folder is the old one or the new one, and the command can be run again."""

import errno
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest

import gazeload
from gazeload import InputError, Reading
from gazeload.io.destination import Destination
from gazeload.io.staging import check_folder_destination, move_in, scratch_for, staged_folder

OLD_RESULT = {"scores.csv": "old scores", "outdated.csv": "old table", "figures/roc.svg": "old figure"}
NEW_RESULT = {"scores.csv": "new scores", "figures/roc.svg": "new figure", "tables/fit.csv": "new table"}
USERS_FILES = {"notes.txt": "my notes", "figures/mine.svg": "my figure"}


class Killed(BaseException):
    """From the move at which this is raised, no other works, as if the process were gone."""


@contextmanager
def failing_move(number, error):
    """Make one move fail. A PermissionError is what Windows gives for a file that is open in Excel."""
    calls = count()
    replace = os.replace

    def attempt(*paths):
        call = next(calls)
        if call == number or (call > number and error is Killed):
            raise error(errno.EACCES, "It is in use")
        return replace(*paths)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "replace", attempt)
        yield


def contents(folder):
    """Read the files that a user sees."""
    files = [path for path in Path(folder).rglob("*") if path.is_file() and ".gazeload-" not in str(path)]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def write_files(folder, files):
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)


def replace_result(files):
    with Destination(Path("out"), list(OLD_RESULT | NEW_RESULT)).replaced() as scratch:
        write_files(scratch, files)


def replace_and_keep_a_backup(files):
    with scratch_for(Path("out")) as scratch:
        write_files(scratch, files)
        move_in(scratch, Path("out"), ["scores.csv", "outdated.csv"], kept_in="backup")


@pytest.mark.parametrize("error", [PermissionError, Killed])
@pytest.mark.parametrize("change", [replace_result, replace_and_keep_a_backup])
def test_a_failure_at_any_move_loses_nothing_and_mixes_no_results(change, error):
    replace_result(OLD_RESULT)
    write_files("out", USERS_FILES)
    shutil.copytree("out", "old")
    change(NEW_RESULT)
    old = contents("old")
    new = contents("out")
    assert {name: new[name].decode() for name in NEW_RESULT | USERS_FILES} == NEW_RESULT | USERS_FILES
    assert "outdated.csv" not in new

    for number in count():
        shutil.rmtree("out")
        shutil.copytree("old", "out")
        try:
            with failing_move(number, error):
                change(NEW_RESULT)
            break
        except InputError as refusal:
            message = str(refusal)
        except Killed:
            left = contents("out").items()
            assert left <= old.items() or left <= new.items()
            check_folder_destination(Path("out"))
        if error is PermissionError:
            assert "Close any program" in message
        assert contents("out") == old
        change(NEW_RESULT)
        assert contents("out") == new
        assert not list(Path("out").glob(".gazeload-????????????*"))
    assert number >= 8, "each file is moved in a step of its own"


def test_a_full_disk_leaves_nothing():
    def write_half():
        with staged_folder(Path("new/out")) as folder:
            (folder / "first.csv").write_text("1")
            raise OSError("No space left on device")

    with pytest.raises(InputError, match="No space left"):
        write_half()
    assert not list(Path().iterdir())


def test_a_folder_that_has_to_be_empty_is_so_again_after_a_kill():
    Path("out").mkdir()
    with pytest.raises(Killed), failing_move(2, Killed), staged_folder(Path("out")) as folder:
        write_files(folder, NEW_RESULT)
    assert contents("out")
    check_folder_destination(Path("out"), empty=True)
    assert not list(Path("out").iterdir())


KILLED_AT_A_MOVE = """
import itertools, os, sys, gazeload
calls, replace = itertools.count(), os.replace
os.replace = lambda *paths: os._exit(9) if next(calls) == 4 else replace(*paths)
reading = gazeload.Reading(columns={"task": "snippet"})
gazeload.import_study(sys.argv[1], "out", reading=reading, overwrite=True)
"""


def test_a_study_does_not_open_after_a_true_kill_until_the_import_is_repeated(lab):
    options = {"reading": Reading(columns={"task": "snippet"}), "overwrite": True}
    gazeload.import_study(lab / "exports/P01.asc", "out", **options)
    old = contents("out")
    assert subprocess.run([sys.executable, "-c", KILLED_AT_A_MOVE, lab], check=False).returncode == 9
    with pytest.raises(InputError, match="has not finished"):
        gazeload.read_study("out")

    gazeload.import_study(lab, "out", **options)
    assert gazeload.read_study("out").fixations["participant"].nunique() == 3
    assert contents("out/replaced-1") == old
    assert not list(Path().rglob(".gazeload-????????????*"))


@pytest.mark.parametrize("is_there", [False, True])
def test_what_a_kill_leaves_while_files_are_written_is_cleared_by_the_next_command(is_there):
    if is_there:
        Path("out").mkdir()
    script = """
import os, pathlib
from gazeload.io.staging import staged_folder
with staged_folder(pathlib.Path("out")) as folder:
    (folder / "half.csv").write_text("1")
    os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 9
    assert list(Path().rglob(".gazeload-*"))
    with staged_folder(Path("out")) as folder:
        (folder / "whole.csv").write_text("1")
    assert sorted(path.name for path in Path().rglob("*")) == ["out", "whole.csv"]
