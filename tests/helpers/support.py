"""Builders of small made-up inputs, and a way to run the product's servers."""

import ast
import json
import re
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest
import uvicorn

from gazeload import Search, Validation
from gazeload.importing.readers.reader_registry import READERS
from gazeload.serving.ports import listen
from gazeload_features.core.registry import MEASURES
from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.data.schemes import SCHEMES
from gazeload_pipelines.families.family_registry import FAMILIES
from gazeload_pipelines.models.skops_files import TRUSTED_TYPES
from gazeload_pipelines.targets.target_kind import kind_named
from gazeload_pipelines.validation.baselines.baseline_registry import BASELINES

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
BINARY = kind_named("binary")
QUICK = {
    "validation": Validation(folds=2),
    "search": Search(models=["logistic"], trials=1),
    "jobs": 1,
    "report": False,
}
QUICK_FLAGS = ["--folds", 2, "--model", "logistic", "--trials", 1, "--jobs", 1, "--no-report"]


@contextmanager
def restored_registries():
    """Forget, afterwards, all that was registered within."""
    before = [
        (registry, registry.copy())
        for registry in (MEASURES, READERS, FAMILIES, SCHEMES, BASELINES, TRUSTED_TYPES)
    ]
    try:
        yield
    finally:
        for registry, entries in before:
            registry.clear()
            registry.update(entries)


def real_data(name):
    folder = ROOT.parent / "shared" / "data" / name
    if not folder.is_dir():
        pytest.skip(f"the public files are not in ../shared/data/{name}")
    return folder


@cache
def source_trees():
    """The syntax tree of every module of the product, by the module's name."""
    return {
        ".".join(path.relative_to(ROOT).with_suffix("").parts[1:]): ast.parse(path.read_bytes())
        for folder in ("features", "pipelines", "toolkit")
        for path in sorted((ROOT / folder).rglob("*.py"))
    }


def fixations(lines, durations=200, columns=1, onsets=None, participant="p", task="t", **others):
    onsets = np.arange(len(lines)) * 1000.0 if onsets is None else onsets
    return pd.DataFrame(
        {
            "participant": participant,
            "task": task,
            "onset_ms": onsets,
            "duration_ms": durations,
            "line": lines,
            "column": columns,
            **others,
        }
    )


def feature_table(participants=6, tasks=4, lines=6, effect=2.0, seed=0):
    """A simulated table in which `pupil__size__mean` alone tells the target `hard`."""
    rng = np.random.default_rng(seed)
    keys = [[f"p{n}" for n in range(participants)], [f"t{n}" for n in range(tasks)], range(1, lines + 1)]
    table = pd.MultiIndex.from_product(keys, names=["participant", "task", "line"]).to_frame(index=False)
    table["hard"] = (rng.random(len(table)) < 0.35).astype(int)
    table["fixation__duration__sum"] = rng.lognormal(6, 0.5, len(table))
    table["saccade__amplitude__mean"] = rng.normal(size=len(table))
    table["pupil__size__mean"] = rng.normal(size=len(table)) + effect * table["hard"]
    return table


def dataset(table, target="hard", kind="binary"):
    features = table.filter(like="__")
    return Dataset(
        keys=table.filter(["participant", "task", "family", "line"]),
        features=features,
        labels=table[target].to_numpy(dtype=float),
        kind=kind_named(kind),
        groups={name: name.partition("__")[0] for name in features},
        dwell=("fixation__duration__sum",),
    )


def records(table):
    return json.loads(table.to_json(orient="records", double_precision=15))


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.05)
    return found


def free_port():
    with listen("127.0.0.1", 0) as socket:
        return socket.getsockname()[1]


@contextmanager
def served(model):
    """The product's server on a thread and without workers, which spares the processes' start."""
    from gazeload.serving.request_bodies import answer
    from gazeload.serving.server import offer_of, scoring_app

    offer = offer_of(model)
    pool = SimpleNamespace(offer=offer, answer=lambda body: answer(model, body, offer.named))
    server = uvicorn.Server(uvicorn.Config(scoring_app(pool, ["127.0.0.1"]), log_config=None))
    with listen("127.0.0.1", 0) as socket:
        thread = threading.Thread(target=server.run, args=([socket],))
        url = f"http://127.0.0.1:{socket.getsockname()[1]}/invocations"
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def started(*words, **options):
    with subprocess.Popen(list(map(str, words)), **options) as process:
        try:
            yield process
        finally:
            end(process)


def command(*words):
    return [sys.executable, "-m", "gazeload", *map(str, words)]


@contextmanager
def running(words, path=""):
    """Start a server, and yield its process and the address that it prints, as far as `path` matches."""
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, encoding="utf-8") as process:
        try:
            announcement = process.stdout.readline()
            address = re.search(r"http://127\.0\.0\.1:\d+" + path, announcement)
            assert address, announcement
            yield process, address[0]
        finally:
            end(process)


def end(process):
    if process.poll() is None:
        for member in [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
