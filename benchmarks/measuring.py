"""What the benchmarks share: the public studies, and running a command while measuring all its processes."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

import gazeload

GAZELOAD = (sys.executable, "-m", "gazeload")


@dataclass(frozen=True)
class Cost:
    """CPU time and peak resident memory are summed over the command and its workers."""

    seconds: float
    cpu_seconds: float
    gigabytes: float


def add_source_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--from", dest="source", help="a copy of the authors' repository; default: download")


def icpc_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add_source_option(parser)
    parser.add_argument("--seeds", type=int, default=3, help="how many seeds to run")
    return parser


@contextmanager
def public_study(name: str, source: str | None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch:
        yield gazeload.get_dataset(name, Path(scratch, name), source=source)


def measure(*words: object, folder: Path) -> Cost:
    """Run `gazeload WORDS` in a folder, which also has the store and the cache."""
    return measure_program(*GAZELOAD, *words, folder=folder)


def own_cache(folder: Path) -> dict[str, str]:
    return os.environ | {"GAZELOAD_CACHE": str(folder / "cache")}


def measure_program(*words: object, folder: Path) -> Cost:
    start, peak, cpu = time.perf_counter(), 0, {}
    command = list(map(str, words))
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen(
            command, cwd=folder, env=own_cache(folder), stdout=log, stderr=subprocess.STDOUT
        )
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                members = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in members))
                cpu |= {member.pid: sum(member.cpu_times()[:2]) for member in members}
            with suppress(psutil.TimeoutExpired):
                process.wait(0.1)
        if process.returncode:
            log.seek(0)
            sys.exit(log.read())
    return Cost(time.perf_counter() - start, sum(cpu.values()), peak / 1e9)


def tune(study: Path, *options: object) -> tuple[dict[str, Any], Cost, Path]:
    """A study's metrics, its cost, and the folder of its results."""
    out = Path(tempfile.mkdtemp(dir=study.parent))
    cost = measure("tune", study, "--out", out, *options, folder=out)
    return json.loads((out / "metrics.json").read_text(encoding="utf-8")), cost, out
