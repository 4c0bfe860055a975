"""Whichever move fails, a folder is the old one or the new one, and the command can be run again."""

import errno
import os
import shutil
import subprocess
import sys
from itertools import count, product
from pathlib import Path

import pytest

import gazeload
from gazeload import InputError, Reading
from gazeload.io import staging
from support import QUICK, feature_table


class Killed(BaseException):
    """From the move at which this is raised, no other works, as if the process were gone."""


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    found = {path.relative_to(folder).as_posix(): path for path in files}
    return {name: path.read_bytes() for name, path in found.items() if ".gazeload-" not in name}


def commands(name, lab, tuned, store):
    """What makes the old folder `out`, and what changes it."""
    if name == "import":
        options = {"reading": Reading(columns={"task": "snippet"}), "overwrite": True}
        return (
            lambda: gazeload.import_study(lab / "exports/P01.asc", "out", **options),
            lambda: gazeload.import_study(lab, "out", **options),
        )
    if name == "export":
        return Path("out").mkdir, lambda: gazeload.export_model(tuned.model, "out")
    return (
        lambda: gazeload.tune(feature_table(), "hard", out="out", store=store, **QUICK),
        lambda: gazeload.tune(feature_table(seed=1), "hard", out="out", store=store, **QUICK),
    )


def failing(patch, number, error):
    """Make that move fail. A PermissionError is what Windows gives for a file that is open in Excel."""
    calls = count()

    def guarded(move):
        def attempt(*paths):
            if (call := next(calls)) == number or (call > number and error is Killed):
                raise error(errno.EACCES, "It is in use")
            return move(*paths)

        return attempt

    patch.setattr(os, "replace", guarded(os.replace))
    patch.setattr(staging, "_swap", guarded(staging._swap))
    return calls


def moving_again(command, monkeypatch):
    """Run the command, and return a way to repeat only its last step, which spares all of its work."""
    given = []

    def spy(files, folder, *others):
        if folder.name == "out":
            given.extend([shutil.copytree(files, "written"), others])
        move_in(files, folder, *others)

    move_in = staging.move_in
    with monkeypatch.context() as patch:
        for module in ("files.staging", "files.destination", "importing.importer"):
            patch.setattr(f"gazeload.{module}.move_in", spy)
        command()

    def again():
        with staging.scratch_for(Path("out")) as files:
            shutil.copytree(given[0], files, dirs_exist_ok=True, copy_function=os.link)
            move_in(files, Path("out"), *given[1])

    return again


@pytest.mark.parametrize("name", ["import", "export", "tune"])
def test_a_failure_at_any_move_leaves_a_whole_folder(name, lab, tuned, store, monkeypatch):
    first, command = commands(name, lab, tuned, store)
    first()
    shutil.copytree("out", "old")
    again = moving_again(command, monkeypatch)
    old, new, failures = contents("old"), contents("out"), 0
    for can_swap, error in product([True, False], [PermissionError, Killed]):
        monkeypatch.setattr(staging, "_MOST_LINKS", 10_000 * can_swap)
        for number in count():
            shutil.rmtree("out")
            shutil.copytree("old", "out", copy_function=os.link)
            with monkeypatch.context() as patch:
                calls = failing(patch, number, error)
                try:
                    again()
                except (InputError, Killed):
                    failures += 1
                else:
                    assert contents("out") == new
                    if next(calls) <= number:
                        break
                    continue
            if error is Killed and not (can_swap and sys.platform == "linux" and old):
                staging.check_folder_destination(Path("out"))
            assert contents("out") == old, (error, can_swap, number)
            again()
            assert contents("out") == new
            assert not list(Path("out").glob(".gazeload-????????????"))
    assert failures > 20


@pytest.mark.parametrize(
    ("name", "can_swap"), [("import", True), ("import", False), ("export", False), ("tune", True)]
)
def test_the_same_command_succeeds_after_a_kill_among_its_moves(
    name, can_swap, lab, tuned, store, monkeypatch
):
    first, command = commands(name, lab, tuned, store)
    first()
    old, carry_out = contents("out"), staging._carry_out
    with monkeypatch.context() as patch:
        patch.setattr(staging, "_MOST_LINKS", 10_000 * can_swap)
        patch.setattr(staging, "_carry_out", lambda *given: (failing(patch, 3, Killed), carry_out(*given)))
        with pytest.raises(Killed):
            command()
    if name == "import" and not can_swap:
        with pytest.raises(InputError, match="has not finished"):
            gazeload.read_study("out")
    command()
    assert contents("out") != old
    assert name != "import" or contents("out/replaced-1") == old


KILLED_AT_A_MOVE = """
import itertools, os, sys, gazeload
calls, replace = itertools.count(), os.replace
os.replace = lambda *paths: os._exit(9) if next(calls) == 6 else replace(*paths)
reading = gazeload.Reading(columns={"task": "snippet"})
gazeload.import_study(sys.argv[1], "out", reading=reading, overwrite=True)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux swaps two folders in one step")
def test_a_true_kill_leaves_the_old_study_and_the_rerun_clears_up(lab):
    first, command = commands("import", lab, None, None)
    first()
    old = contents("out")
    assert subprocess.run([sys.executable, "-c", KILLED_AT_A_MOVE, lab], check=False).returncode == 9
    assert contents("out") == old
    identity = Path("out").stat().st_ino
    command()
    assert (Path("out").stat().st_ino, os.listdir()) == (identity, ["out"])  # noqa: PTH208
