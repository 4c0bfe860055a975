"""A model family, a baseline or a reader is one new file, whether it is the user's or gazeload's."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gazeload
from support import QUICK, ROOT, feature_table, restored_registries

PACKAGES = ("features", "pipelines", "toolkit")
USE_THEM = """
import gazeload
from gazeload_pipelines.validation.baselines.baseline_registry import registered_baselines
from support import dataset, feature_table

table = feature_table()
classifier = gazeload.GazeClassifier(models=["neighbours"], trials=2).fit(table, table["hard"])
open("P1.txt", "w").write("OtherTracker\\nonset_ms,duration_ms\\n0,210\\n250,180")
print(classifier.recipes_[0]["model"], registered_baselines()[-1].inputs(dataset(table)))
print(gazeload.import_study("P1.txt", "study").notes["note"][0])
"""


def test_the_manuals_three_new_files_need_no_other_edit():
    for package in PACKAGES:
        shutil.copytree(ROOT / package, package)
    page = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
    files = re.findall(r"```py\n# (\S+\.py)\n(.*?)```", page, re.S)
    assert len(files) == 3
    for path, text in files:
        assert not Path(path).exists()
        Path(path).write_text(text)
    paths = os.pathsep.join([*PACKAGES, str(ROOT / "tests" / "helpers")])
    output = subprocess.check_output(
        [sys.executable, "-c", USE_THEM], env=os.environ | {"PYTHONPATH": paths}, text=True
    )
    assert output.splitlines() == ["neighbours ['line']", "Format othertracker: 2 fixations."]


def test_a_users_baseline_reaches_the_scores_and_the_report(store, caplog):
    seen = []
    table = feature_table(effect=0)
    table["hard"] = (table["line"] > 4).astype(int)
    table["pupil__size__mean"] += 3 * table["hard"]
    with restored_registries():

        @gazeload.baseline("position", title="the line's <number>")
        def position(rows):
            seen.append(rows)
            return rows["line"]

        gazeload.baseline("room")(lambda rows: rows.get("room"))
        result = gazeload.tune(table, "hard", store=store, **QUICK)
    assert {"hard" in rows for rows in seen} == {False}
    assert result.metrics["baselines"]["position"]["auc"] == 1
    assert not result.metrics["baselines"]["position"]["beaten"]
    assert "'room' is left out" in caplog.text
    assert "the line&#39;s &lt;number&gt;" in gazeload.report(result).read_text(encoding="utf-8")


def test_a_wrong_baseline_is_refused_before_anything_is_fitted(store):
    for name, message in (
        ("chance", "already registered"),
        ("model", "already registered"),
        ("A b", "can't name"),
    ):
        with pytest.raises(gazeload.InputError, match=message):
            gazeload.baseline(name)(len)
    gazeload.baseline("short")(lambda rows: np.zeros(3))
    with pytest.raises(gazeload.InputError, match="with the index of the rows"):
        gazeload.tune(feature_table(), "hard", store=store, progress=pytest.fail, **QUICK)
