"""Kill `gazeload tune` at random moments, and a Dask worker mid-fold, on a simulated study."""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import gazeload
from measuring import GAZELOAD, measure, own_cache

sys.path.append(str(Path(__file__).parents[1] / "tests" / "helpers"))
journals, servers, support = map(import_module, ["journals", "servers", "support"])

_WORDS = ["tune", "../study", "--target", "demanding", "--folds", "4", "--register", "demand", "--out", "out"]


def start(folder: Path, *options: object) -> subprocess.Popen:
    words = [*GAZELOAD, *_WORDS, *map(str, options)]
    with (folder / "log").open("a") as log:
        return subprocess.Popen(
            words, cwd=folder, env=own_cache(folder), stdout=log, stderr=log, start_new_session=True
        )


def kept(folder: Path) -> list:
    return journals.kept_trials(folder / "mlruns")


def verify(folder: Path, status: int, seen: set, undisturbed: Path) -> None:
    assert status == 0, (folder / "log").read_text()
    assert seen <= set(kept(folder)), "a finished trial was lost"
    assert len(kept(folder)) == len(kept(undisturbed)), "a finished trial was repeated"
    for name in ("predictions.csv", "trials.csv", "importance.csv"):
        assert (folder / "out" / name).read_bytes() == (undisturbed / "out" / name).read_bytes(), name
    journals.assert_one_whole_study(folder / "mlruns", "demand")


def kill_until_done(folder: Path, undisturbed: Path, seconds: float, rng: random.Random) -> int:
    """Half the kills take the workers too, and --jobs changes from start to start."""
    kills, seen = 0, set()
    while True:
        process, left = start(folder, "--jobs", rng.choice([1, 2])), 1 - len(seen) / len(kept(undisturbed))
        try:
            status = process.wait(moment := rng.uniform(0, seconds * (0.5 + left / 2)))
        except subprocess.TimeoutExpired:
            rng.choice([os.kill, os.killpg])(process.pid, signal.SIGKILL)
            status, kills = process.wait(), kills + 1
            seen |= set(kept(folder))
            print(f"killed after {moment:.1f} s, with {len(seen)} trials finished", flush=True)
        # A kill that comes after the last step leaves nothing to carry on.
        if status != -signal.SIGKILL or "Held-out scores" in (folder / "log").read_text():
            verify(folder, max(status, 0), seen, undisturbed)
            return kills


def kill_a_worker(folder: Path, undisturbed: Path) -> None:
    with servers.dask_cluster() as (address, workers):
        process = start(folder, "--scheduler", address)
        support.wait_for(lambda: len(kept(folder)) >= 8)
        workers[0].kill()
        seen = set(kept(folder))
        verify(folder, process.wait(), seen, undisturbed)
    print(f"A Dask worker was killed with {len(seen)} trials finished: none lost, the same predictions.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    arguments, kills, studies = parser.parse_args(), 0, 0
    with tempfile.TemporaryDirectory() as scratch:
        gazeload.simulate(Path(scratch, "study"), participants=8, tasks=4)
        undisturbed, rng = Path(tempfile.mkdtemp(dir=scratch)), random.Random(arguments.seed)
        seconds = measure(*_WORDS, folder=undisturbed).seconds
        while kills < arguments.kills:
            kills += kill_until_done(Path(tempfile.mkdtemp(dir=scratch)), undisturbed, seconds, rng)
            studies += 1
        print(f"{kills} kills in {studies} studies: no trial lost or repeated, and the same predictions.")
        kill_a_worker(Path(tempfile.mkdtemp(dir=scratch)), undisturbed)


if __name__ == "__main__":
    main()
