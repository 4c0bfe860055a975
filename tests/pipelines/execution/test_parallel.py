import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from gazeload_pipelines.execution.parallel import Runner


def test_our_workers_and_joblibs_can_be_used_in_turn():
    script = """
import os, joblib, numpy
from gazeload_pipelines.execution.parallel import Runner
for _ in range(2):
    assert os.getpid() not in Runner(2).run("jobs", [os.getpid] * 2)
    assert joblib.Parallel(2)(joblib.delayed(numpy.sum)(numpy.ones(10**6)) for _ in range(2)) == [10**6] * 2
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert (process.returncode, process.stderr) == (0, "")


@pytest.mark.parametrize(
    ("jobs", "job_bytes", "has_workers"), [(None, 0, True), (None, 1e9, False), (2, 1e9, True)]
)
def test_only_the_default_number_of_workers_is_limited_by_the_free_memory(
    monkeypatch, jobs, job_bytes, has_workers
):
    monkeypatch.setattr("gazeload_pipelines.execution.parallel.cpu_count", lambda: 2)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=2 * 10**9))
    runner = Runner(jobs)
    runner.fit_memory(int(job_bytes))
    assert (os.getpid() not in runner.run("jobs", [os.getpid] * 2)) == has_workers
