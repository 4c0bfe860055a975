"""`gazeload serve` under load: while its alias moves, beside a large request, and with one worker or two."""

import json
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import requests

import gazeload
from measuring import GAZELOAD, measure

_FIXATIONS, _REQUESTS, _CLIENTS, _MOVES, _LARGE_BYTES = 600, 2000, 8, 5, 48e6


def long_trial(study: Path) -> pd.DataFrame:
    rows = pd.read_csv(study / "fixations.csv").query("task == 'T01'").head(_FIXATIONS)
    return rows.assign(participant="new", onset_ms=(rows["duration_ms"] + 30).cumsum())


def body_of(rows: pd.DataFrame) -> bytes:
    return f'{{"dataframe_records": {rows.to_json(orient="records")}}}'.encode()


def post(url: str, body: bytes) -> tuple[dict, float]:
    """The answer, and the milliseconds that it took."""
    start = time.perf_counter()
    answer = requests.post(url, body, headers={"Content-Type": "application/json"}, timeout=600)
    answer.raise_for_status()
    return json.loads(answer.content), 1000 * (time.perf_counter() - start)


@contextmanager
def server(folder: Path, workers: int) -> Iterator[str]:
    words = [*GAZELOAD, "serve", "demand", "--port", "0", "--workers", str(workers)]
    with subprocess.Popen(words, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.findall(r"http\S+", process.stdout.readline())[0]
        finally:
            process.terminate()


def while_the_alias_moves(url: str, rows: pd.DataFrame, store: Path) -> None:
    expected = {
        version: list(gazeload.predict(f"demand@{version}", rows, store=store)["score"]) for version in (1, 2)
    }
    with ThreadPoolExecutor(_CLIENTS) as clients:
        asked = [clients.submit(post, url, body) for body in [body_of(rows)] * _REQUESTS]
        for move in range(1, _MOVES + 1):
            asked[move * _REQUESTS // (_MOVES + 1)].result()
            gazeload.promote("demand", 1 + move % 2, store=store)
    answers = [request.result()[0] for request in asked]
    wrong = sum(
        [row["score"] for row in answer["predictions"]] != expected[answer["version"]] for answer in answers
    )
    versions = dict(Counter(answer["version"] for answer in answers))
    print(f"{_REQUESTS} requests and {_MOVES} moves: none failed, {wrong} differ from predict's; {versions}")
    if wrong or expected[1] == expected[2] or len(versions) < 2:
        sys.exit("The answers do not follow the alias.")


def beside_a_large_request(url: str, rows: pd.DataFrame) -> None:
    small = body_of(rows)
    alone = [post(url, small)[1] for _ in range(100)]
    print(f"Alone: median and p95 {np.quantile(alone, [0.5, 0.95]).round()} ms")
    copies = range(int(_LARGE_BYTES / len(small)) + 1)
    large, times = body_of(pd.concat(rows.assign(participant=f"{copy:03}") for copy in copies)), []
    with ThreadPoolExecutor(1) as client:
        for _ in range(3):
            asked = client.submit(post, url, large)
            while not asked.done():
                times.append(post(url, small)[1])
    print(
        f"Beside {len(large) / 1e6:.0f} MB, which take {asked.result()[1] / 1000:.1f} s: median and p95 of "
        f"{len(times)} small requests {np.quantile(times, [0.5, 0.95]).round()} ms"
    )


def throughput(urls: dict[int, str], rows: pd.DataFrame) -> None:
    """In turns, as a machine's speed drifts."""
    seconds, body = Counter(), body_of(rows)
    for workers in (1, 2, 2, 1, 1, 2):
        with ThreadPoolExecutor(_CLIENTS) as clients:
            start = time.perf_counter()
            list(clients.map(post, [urls[workers]] * 100, [body] * 100))
            seconds[workers] += time.perf_counter() - start
    print(f"Two workers: {300 / seconds[2]:.1f} requests a second, {seconds[1] / seconds[2]:.2f} times one's")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        study = gazeload.simulate(folder / "study")
        (study / "samples.csv").unlink()
        for seed in (0, 1):
            words = ["--target", "demanding", "--folds", 3, "--seed", seed, "--register", "demand"]
            measure("tune", study, *words, folder=folder)
        rows = long_trial(study)
        with server(folder, 1) as single, server(folder, 2) as double:
            throughput({1: single, 2: double}, rows)
            beside_a_large_request(double, rows)
            while_the_alias_moves(double, rows, folder / "mlruns")


if __name__ == "__main__":
    main()
