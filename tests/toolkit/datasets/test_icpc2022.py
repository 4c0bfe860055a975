import shutil
from pathlib import Path

import pandas as pd
import pytest

import gazeload
from gazeload.datasets.icpc2022_paper import cross_validate
from gazeload.tracking.store import Store
from gazeload_pipelines.execution.parallel import Runner
from support import QUICK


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


def test_the_papers_model_comes_near_table_3(icpc):
    row = "fragment", "revised", "participant"
    scores, _ = cross_validate(gazeload.read_study(icpc), [row], 0, Runner(1))[row]
    assert scores["balanced_f1"] == pytest.approx(0.8565, abs=0.04)
    assert scores["precision"] < scores["balanced_precision"]


def test_the_reproduction_fills_the_rows_for_which_the_package_has_a_table(icpc_package, store):
    """The authors' line tables are not at hand. Copies of the sample trial make small tables instead."""
    package = shutil.copytree(icpc_package, Path("package"), copy_function=shutil.copyfile)
    for labels, file in [("initial", "Fragments"), ("revised", "Fragments"), ("revised", "Lines")]:
        sample = pd.read_csv(package / f"processingPipeline/out/sampleMLData{file}.csv").copy()
        trials = [
            sample.assign(participant=participant, task=task)
            for participant in ("20.01", "20.02", "20.03")
            for task in ("t (C_1.java)", "t (C_2.java)", "t (C_3.java)")
        ]
        pd.concat(trials).to_csv(package / f"ML/datasets/{labels}/MLData{file}.csv")

    reproduction = gazeload.reproduce("icpc2022", source=package, out="out", store=store, jobs=1)

    scores = reproduction.scores.set_index(["level", "labels", "scheme"]).sort_index()
    assert scores.loc[("fragment", "revised", "participant"), "published_f1"] == 0.8565
    assert scores["available"].tolist() == [True] * 6 + [False] * 3 + [True] * 3
    assert scores["balanced_f1"].notna().tolist() == scores["available"].tolist()
    assert len(reproduction.importance) == 5 * len(scores)
    assert len(pd.read_csv("out/scores.csv")) == len(scores)
