"""The HDF5 files of ioHub and Titta. Titta's is made up, and was written by pandas' own `to_hdf`."""

import gzip
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gazeload import InputError, Reading, Trials
from made_up_exports import INPUTS, imported, saved

h5py = pytest.importorskip("h5py")

TRACKER = "data_collection/events/eyetracker"
TIMES = 10 + np.arange(180) / 60


def iohub(tables):
    with h5py.File("session.hdf5", "w") as store:
        for name, columns in tables.items():
            frame = pd.DataFrame(columns)
            texts = dict.fromkeys(frame.select_dtypes(exclude="number"), "S64")
            store[name] = frame.to_records(index=False, column_dtypes=texts)
    return "session.hdf5"


def titta():
    return saved("P1.h5", gzip.decompress((INPUTS / "hdf5/P1.h5.gz").read_bytes()))


def test_iohub_counts_from_the_centre_and_has_a_status_for_each_eye():
    status = np.zeros(180, dtype="u1")
    status[:3] = 20, 2, 22
    samples = {"time": TIMES, "status": status}
    for eye, x in (("left", -500.0), ("right", -490.0)):
        samples |= {f"{eye}_gaze_x": x, f"{eye}_gaze_y": 200.0, f"{eye}_pupil_measure1": 3.2}
    study = imported(iohub({f"{TRACKER}/BinocularEyeSampleEvent": samples}))
    assert (len(study.samples), study.samples["pupil"].median()) == (180, 3.2)
    assert study.samples["x"].fillna(0).tolist()[:4] == [470, 460, 0, 465]
    assert set(study.samples["y"].dropna()) == {340}


def test_iohubs_sessions_messages_fixations_and_units():
    ids = {"session_id": [1, 2]}
    samples = {"session_id": np.repeat([1, 2], 180), "time": np.tile(TIMES, 2), "gaze_x": 0.2, "gaze_y": 0.1}
    fixations = ids | {"time": 11.0, "duration": 0.25, "average_gaze_x": [0.21, 0.19], "average_gaze_y": 0.1}
    path = iohub(
        {
            f"{TRACKER}/MonocularEyeSampleEvent": samples,
            f"{TRACKER}/FixationEndEvent": fixations,
            "data_collection/events/experiment/MessageEvent": ids | {"time": 10.0, "text": ["go a", "go b"]},
            "data_collection/session_meta_data": ids
            | {"code": ["S1", "S2"], "user_variables": ['{"participant": "007"}', "{}"]},
        }
    )
    with pytest.raises(InputError, match="gaze_unit='height'"):
        imported(path)
    for unit, expected in {"height": [[1210, 400], [1190, 400]], "norm": [[1210, 450], [1190, 450]]}.items():
        study = imported(
            path, reading=Reading(gaze_unit=unit, screen=(2000, 1000)), trials=Trials(start="go (.)")
        )
        assert study.fixations[["x", "y"]].to_numpy().tolist() == expected
    times = study.fixations[["participant", "task", "onset_ms", "duration_ms"]]
    assert times.to_numpy().tolist() == [["007", "a", 10750, 250], ["S2", "b", 10750, 250]]


@pytest.mark.parametrize("is_packed", [False, True])
def test_titta_has_its_gaze_and_its_messages_in_one_file(is_packed):
    path = INPUTS / "hdf5/P1.h5.gz" if is_packed else titta()
    study = imported(path, trials=Trials(start="onset_(.+)", end="offset"))
    assert study.samples["task"].value_counts().to_dict() == {"loop": 60, "größe": 60}
    assert study.fixations["x"].tolist() == [480, 960, 1440, 960]
    assert (study.samples["x"].isna().sum(), set(study.samples["pupil"])) == (1, {3.25})


def test_a_pickle_in_the_messages_is_not_run():
    class Marker:
        def __reduce__(self):
            return Path.touch, (Path("unpickled"),)

    path = titta()
    with h5py.File(path, "r+") as store:
        name = next(name for name, node in store["msg"].items() if node.dtype == object)
        store["msg"][name][0] = np.frombuffer(pickle.dumps(np.array([Marker()] * 5)), "u1")
    with pytest.raises(InputError, match="other objects than texts and numbers"):
        imported(path)
    assert not Path("unpickled").exists()


def test_a_cut_file_and_a_missing_library_are_named(monkeypatch):
    with pytest.raises(InputError, match=r"cut\.h5 can't be read as HDF5"):
        imported(saved("cut.h5", titta().read_bytes()[:20_000]))
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(InputError, match=r"needs h5py.*\[hdf5\]"):
        imported(titta())
