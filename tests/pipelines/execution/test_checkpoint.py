"""What a checkpoint keeps, and what it does after a kill."""

import numpy as np
import pytest

from gazeload import ParticipantSplit, Search
from gazeload_pipelines.execution.checkpoint import StoredCheckpoint, pack, unpack
from gazeload_pipelines.search.choice import search_models
from gazeload_pipelines.search.options import families_for
from support import dataset, feature_table


def test_a_result_is_computed_once_and_again_if_its_file_is_cut_short(tmp_path):
    def result(compute):
        return StoredCheckpoint("run/job", tmp_path).result("name", compute)

    assert result(lambda: {"value": 1}) == {"value": 1}
    assert result(pytest.fail) == {"value": 1}
    (path,) = tmp_path.rglob("*.json")
    path.write_bytes(path.read_bytes()[:-1])
    assert result(lambda: {"value": 2}) == {"value": 2}


def test_a_search_carries_on_after_a_torn_line_as_if_it_had_not_stopped(tmp_path):
    data = dataset(feature_table())

    def searched(trials, folder):
        search = Search(models=["logistic"], trials=trials)
        checkpoint = StoredCheckpoint("run/job", tmp_path / folder)
        return search_models(data, ParticipantSplit, families_for(search, data), search, 0, checkpoint).trials

    searched(3, "stopped")
    (journal_file,) = tmp_path.rglob("*.log")
    journal_file.write_bytes(journal_file.read_bytes()[:-20])
    assert searched(6, "stopped") == searched(6, "straight")


def test_packing_keeps_every_bit():
    array = np.array([[0.1 + 0.2, -0.0], [np.nan, 5e-324]])
    unpacked = unpack(pack(array))
    assert unpacked.shape == array.shape
    assert unpacked.tobytes() == array.tobytes()
