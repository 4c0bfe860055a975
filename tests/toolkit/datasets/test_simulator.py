from pathlib import Path

import pandas as pd
import pytest

import gazeload
from gazeload import InputError


def test_simulation_follows_its_seed_and_overwrites_nothing():
    def fixations(folder, seed):
        return (gazeload.simulate(folder, participants=1, tasks=1, seed=seed) / "fixations.csv").read_bytes()

    assert fixations("a", 1) == fixations("b", 1) != fixations("c", 2)
    assert Path("a", pd.read_csv("a/tasks.csv")["source"][0]).is_file()
    with pytest.raises(InputError, match="already holds files"):
        fixations("a", 1)
