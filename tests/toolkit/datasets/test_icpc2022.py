import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gazeload
from gazeload import InputError
from gazeload.datasets import icpc2022_paper as icpc2022
from gazeload.datasets.package import Package
from gazeload.tracking.store import Store
from support import QUICK

# What `git hash-object` gives for these bytes.
CONTENT, CHECKSUM = b"hello\n", "ce013625030ba8dba906f756967f9e9ca394464a"
PACKAGE = Package(
    "some/where", "0" * 40, {"a b/one.csv": CHECKSUM, "two.csv": CHECKSUM}, optional=["two.csv"]
)


@pytest.fixture
def mirror(tmp_path):
    """A folder, and the address of a local server that serves it."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "mirror")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield tmp_path / "mirror", f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_download_is_verified(mirror):
    folder, url = mirror
    with pytest.raises(InputError, match=r"lacks a b/one\.csv"):
        PACKAGE.fetch(url)
    (folder / "a b").mkdir(parents=True)
    (folder / "a b/one.csv").write_bytes(CONTENT)
    assert PACKAGE.fetch(url) == {"a b/one.csv": CONTENT}
    (folder / "two.csv").write_bytes(CONTENT[:-1])
    with pytest.raises(InputError, match=r"two\.csv does not match its checksum"):
        PACKAGE.fetch(url)


def test_the_downloaded_study_equals_the_copied_one_and_a_bad_download_leaves_nothing(
    mirror, icpc_package, icpc
):
    folder, url = mirror
    shutil.copytree(icpc_package, folder, copy_function=shutil.copyfile)
    study = gazeload.get_dataset("icpc2022", "study", source=url)
    assert (study / "features/fragment.csv").read_bytes() == (icpc / "features/fragment.csv").read_bytes()
    (folder / "processingPipeline/data/sample/pupilLog.csv").write_text("cut")
    with pytest.raises(InputError, match="checksum"):
        gazeload.get_dataset("icpc2022", "other", source=url)
    assert not Path("other").exists()


def test_the_icpc_study_has_the_papers_rows(icpc):
    table = gazeload.extract_features(icpc, "fragment")
    assert (len(table), table["revised"].sum(), table.filter(like="__").shape[1]) == (822, 190, 182)
    assert table[["participant", "task"]].nunique().tolist() == [15, 9]
    assert "20.02" in set(table["participant"])


def test_tuning_on_it_logs_importances_and_registers_a_model_that_takes_raw_gaze(icpc, store):
    search = gazeload.Search(models=["lasso"], trials=1)
    result = gazeload.tune(icpc, "revised", register="icpc", store=store, **QUICK | {"search": search})
    with Store.at(store).client() as client:
        logged = client.get_run(result.run_id).data.metrics
    assert sum(logged[f"importance.{group}"] for group in result.importance["group"]) == pytest.approx(1)
    assert logged["average_precision"] > logged["baselines.reading_time.average_precision"]
    scores = gazeload.predict("icpc", icpc / "sample", store=store).set_index("fragment")["score"]
    assert scores.idxmax() in ("while loop", "next function")


def test_reproduction_is_near_table_3_and_runs_line_rows_where_there_is_a_table(
    icpc_package, store, monkeypatch
):
    """The authors' line table is not at hand, so copies of the sample trial stand in for one label set."""
    package = shutil.copytree(icpc_package, Path("package"), copy_function=shutil.copyfile)
    sample = pd.read_csv(package / "processingPipeline/out/sampleMLDataLines.csv")
    trials = [
        {"participant": f"20.0{one}", "task": f"t (C_{task}.java)"} for one in (1, 2, 3) for task in (1, 2, 3)
    ]
    pd.concat([sample.assign(**trial) for trial in trials]).to_csv(
        package / "ML/datasets/revised/MLDataLines.csv"
    )
    # With both new, the fragments take 135 folds, which is too long for a test.
    quick = {
        key: row for key, row in icpc2022.PUBLISHED.items() if key[::2] != ("fragment", "participant-task")
    }
    monkeypatch.setattr(icpc2022, "PUBLISHED", quick)
    scores = gazeload.reproduce("icpc2022", source=package, store=store, jobs=1).scores.set_index(
        ["level", "labels"]
    )
    fragments = scores.loc["fragment"]
    assert len(fragments) == 4
    np.testing.assert_allclose(fragments["balanced_f1"], fragments["published_f1"], atol=0.04)
    assert (fragments["precision"] < fragments["balanced_precision"]).all()
    lines = scores.loc["line"]
    assert lines["available"].tolist() == lines["balanced_f1"].notna().tolist() == [False] * 3 + [True] * 3


def test_simulation_follows_its_seed_and_overwrites_nothing():
    def fixations(folder, seed):
        return (gazeload.simulate(folder, participants=1, tasks=1, seed=seed) / "fixations.csv").read_bytes()

    assert fixations("a", 1) == fixations("b", 1) != fixations("c", 2)
    assert Path("a", pd.read_csv("a/tasks.csv")["source"][0]).is_file()
    with pytest.raises(InputError, match="already holds files"):
        fixations("a", 1)
