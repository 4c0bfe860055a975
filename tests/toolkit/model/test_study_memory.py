"""What a model remembers of its study: the code, the order in which that runs, and the settings."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import gazeload
from final_models import final_model, without_samples
from support import QUICK

SETTINGS = {"fixation": {"long_ms": 320}}


@pytest.fixture(scope="module")
def study(simulated, tmp_path_factory):
    """Its code is all that describes its tasks, and nobody looks at line 2 of T01."""
    folder = without_samples(simulated, tmp_path_factory.mktemp("code") / "study")
    (folder / "fragments.csv").unlink()
    pd.read_csv(folder / "tasks.csv")[["task", "source"]].to_csv(folder / "tasks.csv", index=False)
    looked = pd.read_csv(folder / "fixations.csv").query("not (task == 'T01' and line == 2)")
    looked.to_csv(folder / "fixations.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def result(study, store):
    options = {"settings": SETTINGS, "store": store, "out": study.parent / "out"}
    return gazeload.tune(study, "demanding", level="fragment", **options, **QUICK)


def stored_and_loaded(model):
    model.save("model")
    return gazeload.Model.load("model")


def test_the_baseline_without_gaze_has_the_code_and_nothing_else(result):
    inputs = result.metrics["baselines"]["no_gaze"]["inputs"]
    assert "code__nesting__value" in inputs
    assert all(name.startswith("code__") and name.endswith("__value") for name in inputs)
    assert "code" in set(result.importance["group"])


def test_lines_that_nobody_looked_at_are_listed(study, result):
    marks = pd.read_csv(study / "highlights.csv").query("task == 'T01' and line == 2")
    assert result.unseen.to_numpy().tolist() == [["T01", 2, "result = values[0] + values[-1]", len(marks)]]
    assert len(pd.read_csv(study.parent / "out/unseen.csv")) == result.metrics["study"]["unseen_lines"] == 1


def test_a_model_remembers_its_code_and_asks_for_new_code(study, result):
    looked = pd.read_csv(study / "fixations.csv").query("task == 'T02'")
    expected = result.model.predict(study).query("task == 'T02'").reset_index(drop=True)
    assert_frame_equal(result.model.predict(looked), expected)
    with pytest.raises(gazeload.InputError, match="or give the code"):
        result.model.predict(looked.assign(task="new"))
    sources = pd.DataFrame({"task": ["new"], "text": (study / "code/T02.py").read_text()})
    scores = result.model.predict({"fixations": looked.assign(task="new"), "sources": sources})
    assert_frame_equal(scores.assign(task="T02"), expected)


def test_a_model_remembers_its_feature_settings(study, result):
    model = stored_and_loaded(result.model)
    scores = model.predict(study)
    assert_frame_equal(model.predict(gazeload.extract_features(study, "fragment", settings=SETTINGS)), scores)
    with_defaults = gazeload.extract_features(study, "fragment")
    refused = model.predict(with_defaults)
    assert refused["score"].isna().all()
    assert refused["warning"].str.contains("long_ms").all()
    assert not np.allclose(model.predict(with_defaults, despite_errors=True)["score"], scores["score"])


def test_a_model_remembers_the_order_in_which_its_code_runs(study):
    folder = shutil.copytree(study, Path("study"))
    tasks = pd.read_csv(folder / "tasks.csv").assign(execution_order="3-12 5-9")
    tasks.to_csv(folder / "tasks.csv", index=False)
    model = stored_and_loaded(final_model(folder, "understood"))
    looked = pd.read_csv(folder / "fixations.csv")
    assert_frame_equal(model.predict(looked), model.predict(folder))
    sources = pd.DataFrame({"task": ["new"], "text": "x = 1\n" * 40})
    with pytest.raises(gazeload.InputError, match="`execution_order` in tasks"):
        model.predict({"fixations": looked.query("task == 'T02'").assign(task="new"), "sources": sources})


def test_a_model_stored_before_structure_was_derived_derives_none(study):
    looked = pd.read_csv(study / "fixations.csv")
    tables = {"fixations": looked, "highlights": pd.read_csv(study / "highlights.csv")}
    final_model(tables, "demanding").save("model")
    manifest = json.loads(Path("model/manifest.json").read_text())
    manifest["extraction"]["derives"] = False
    Path("model/manifest.json").write_text(json.dumps(manifest))
    on_blank = looked.query("task == 'T01'").assign(line=lambda rows: rows["line"].replace(1, 5))
    sources = pd.DataFrame({"task": ["T01"], "text": (study / "code/T01.py").read_text()})
    scores = gazeload.Model.load("model").predict({"fixations": on_blank, "sources": sources})
    assert 5 in set(scores["line"])
