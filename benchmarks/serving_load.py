"""Latency and steadiness of `gazeload serve`, with the default search's model of a simulated study."""

import json
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import requests

import gazeload
from measuring import GAZELOAD, measure

_FIXATIONS, _REQUESTS, _CLIENTS = 600, 2000, 8


def long_trial(study: Path) -> list[dict]:
    rows = pd.read_csv(study / "fixations.csv").query("task == 'T01'").head(_FIXATIONS)
    rows = rows.assign(participant="new", onset_ms=(rows["duration_ms"] + 30).cumsum())
    return json.loads(rows.to_json(orient="records"))


def malformed(rows: list[dict]) -> list[bytes]:
    changes = [{"duration_ms": -1}, {"line": "x"}, {"task": []}, {"onset_ms": None}, {"line": 1e300}]
    bodies = [{"dataframe_records": [*rows[:-1], rows[-1] | change]} for change in changes]
    bodies += [{"dataframe_records": rows * 2}, {"inputs": {"gaze": rows}}, [1]]
    return [*(json.dumps(body).encode() for body in bodies), json.dumps(rows).encode()[:999], b"\xff\xfe"]


def load(url: str, server: psutil.Process, rows: list[dict]) -> None:
    good, bad = json.dumps({"dataframe_records": rows}).encode(), malformed(rows)

    def post(body: bytes) -> tuple[int, float, float]:
        start = time.perf_counter()
        status = requests.post(
            url, body, headers={"Content-Type": "application/json"}, timeout=60
        ).status_code
        return status, 1000 * (time.perf_counter() - start), server.memory_info().rss / 1e6

    statuses, times, _ = zip(*[post(good) for _ in range(220)][20:], strict=True)
    print(f"{len(rows)} fixations, one client: median and p95 {np.quantile(times, [0.5, 0.95]).round()} ms")
    bodies = [bad[number // 10 % len(bad)] if number % 10 == 0 else good for number in range(_REQUESTS)]
    with ThreadPoolExecutor(_CLIENTS) as clients:
        start, answers = time.perf_counter(), list(clients.map(post, bodies))
    counts = Counter(status for status, _, _ in answers)
    print(f"{_CLIENTS} clients: {dict(counts)} in {time.perf_counter() - start:.0f} s")
    quarters = np.array([memory for *_, memory in answers]).reshape(4, -1).max(axis=1)
    print(f"The server's memory, in MB by quarter: {quarters.round(1)}")
    if set(statuses) != {200} or counts != {200: 0.9 * _REQUESTS, 400: 0.1 * _REQUESTS}:
        sys.exit("Some requests got the wrong status.")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        study = gazeload.simulate(folder / "study")
        (study / "samples.csv").unlink()
        measure("tune", study, "--target", "demanding", "--folds", 3, "--register", "demand", folder=folder)
        words = [*GAZELOAD, "serve", "demand", "--port", "0"]
        with psutil.Popen(
            words, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as server:
            try:
                load(re.findall(r"http\S+", server.stdout.readline())[0], server, long_trial(study))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
