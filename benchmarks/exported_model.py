"""An exported model in `mlflow models serve`, in an environment that MLflow builds from a package index.

It needs `uv` on the PATH.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import requests

import gazeload
from measuring import measure


def first_answer(url: str, body: dict, server: subprocess.Popen) -> dict:
    while server.poll() is None:
        with suppress(requests.ConnectionError):
            return requests.post(url, json=body, timeout=300).json()
        time.sleep(1)
    sys.exit("MLflow's server has ended.")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, socket.create_server(("127.0.0.1", 0)) as probe:
        folder, port = Path(scratch), probe.getsockname()[1]
        probe.close()
        study = gazeload.simulate(folder / "study", participants=6, tasks=3)
        measure("tune", study, "--target", "demanding", "--folds", 2, "--register", "demand", folder=folder)
        measure("models", "export", "demand", "exported", folder=folder)
        tables = {name: pd.read_csv(study / f"{name}.csv") for name in ("fixations", "samples")}
        body = {
            "inputs": {name: json.loads(table.to_json(orient="records")) for name, table in tables.items()}
        }
        expected = gazeload.predict("demand", study, store=folder / "mlruns")["score"]
        words = ["models", "serve", "-m", "exported", "--env-manager", "uv", "--port", str(port)]
        settings = os.environ | {"MLFLOW_ENV_ROOT": str(folder / "environments"), "PYTHONPATH": ""}
        start = time.perf_counter()
        with psutil.Popen([sys.executable, "-m", "mlflow", *words], cwd=folder, env=settings) as server:
            try:
                answer = first_answer(f"http://127.0.0.1:{port}/invocations", body, server)
            finally:
                for process in (*server.children(recursive=True), server):
                    process.kill()
        gap = (pd.DataFrame(answer["predictions"])["score"] - expected).abs().max(skipna=False)
        installed = {info.name.partition("-")[0] for info in (folder / "environments").rglob("*.dist-info")}
    print(f"The first answer came after {time.perf_counter() - start:.0f} s, with {len(installed)} packages.")
    print(f"The largest gap to predict's {len(expected)} scores is {gap:.1e}.")
    if not gap < 1e-9 or "gazeload" in installed or "mlflow" not in installed:
        sys.exit("The scores differ, or the environment is not a fresh one.")


if __name__ == "__main__":
    main()
