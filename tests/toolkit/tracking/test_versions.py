"""Listing versions, and moving aliases."""

import pytest
from pandas.testing import assert_frame_equal

import gazeload
from final_models import register_ladder
from support import feature_table


@pytest.fixture(scope="module")
def versions(store):
    return register_ladder(store)


def test_an_alias_moves_only_when_asked_and_can_go_back(versions, store, run):
    def models(*words):
        status, output, notes = run("models", *words, "--store", store)
        assert status == 0, notes
        return output + notes

    listed = gazeload.list_models("ladder", store=store)
    assert ["champion" in aliases for aliases in listed["aliases"]] == [True, False, False]
    assert list(listed["score"]) == sorted(result.metrics["average_precision"] for result in versions)
    assert [result.reference for result in versions] == ["ladder", "ladder@2", "ladder@3"]
    moved = models("promote", "ladder", "--best")
    assert "now version 2" in moved
    assert "Not compared" in moved
    table = feature_table()
    assert_frame_equal(gazeload.predict("ladder", table, store=store), versions[1].model.predict(table))
    assert "now version 3" in models("promote", "ladder", "3")
    assert [gazeload.promote("ladder", rollback=True, store=store).version for _ in range(2)] == [2, 1]
    gazeload.promote("ladder", 3, alias="trial", store=store)
    listing = models("list")
    assert all(words in listing for words in ("trial", "hard (line)", "fixations (onset_ms"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"version": 9}, "no version 9"),
        ({"alias": "v2"}, "can't be an alias"),
        ({"alias": "new", "rollback": True}, "has had no other version"),
    ],
)
def test_a_move_that_cannot_be_made_is_named(versions, store, options, message):
    with pytest.raises(gazeload.GazeloadError, match=message):
        gazeload.promote("ladder", store=store, **options)
