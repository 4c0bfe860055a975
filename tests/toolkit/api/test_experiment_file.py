import inspect
import re
import tomllib
from pathlib import Path

import pytest

import gazeload
from gazeload.api.experiment_file import read_grid, request_of
from gazeload.cli import tune_commands
from support import ROOT

START = 'data = "study"\ntarget = "hard"\n'


def grid_of(text):
    Path("lab/study").mkdir(parents=True, exist_ok=True)
    Path("lab/grid.toml").write_text(text, encoding="utf-8-sig")
    return read_grid("lab/grid.toml")


def test_a_list_is_an_axis_and_a_list_in_it_is_one_value():
    grid = grid_of(
        START
        + """
        model = ["lasso", ["mlp", "kernel"]]
        order = ["low", "high"]
        tune-features = true
        set.fixation.long_ms = 300
        group = "skin=eda_*,gsr"
        store = "runs"
        cases = [{scheme = "participant", folds = 4}, {scheme = "task", folds = 7}]
        """
    )
    requests = [request_of(cell) for cell in grid.cells]
    assert grid.axes == ["model", "scheme", "folds"]
    assert [request.validation.folds for request in requests] == [4, 4, 7, 7]
    assert [request.search.models for request in requests[:2]] == [("lasso",), ("mlp", "kernel")]
    last = requests[-1]
    assert (last.data, grid.run_options["store"]) == (Path("lab/study"), Path("lab/runs"))
    assert (last.target.order, last.search.tune_features) == (("low", "high"), True)
    assert (last.settings, last.columns.groups) == (
        {"fixation": {"long_ms": 300}},
        {"skin": ("eda_*", "gsr")},
    )


def test_every_option_of_the_command_is_a_key():
    for option in inspect.signature(tune_commands.tune).parameters.keys() - {"context"}:
        key = "set" if option == "settings" else option
        with pytest.raises(gazeload.InputError, match=f"'{key}' takes"):
            read_grid({"data": ".", "target": "hard", key: object()})


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('modle = "lasso"', "Unknown key 'modle'. Did you mean 'model'"),
        ("cases = [{jobs = 2}]", "Unknown key 'jobs'"),
        ('model = ["lasso", "laso"]', "Unknown model 'laso'"),
        ('model = ["lasso", "lasso"]', "twice"),
        ("model = []", "is empty"),
        ("folds = [3, 1]", "`folds` must be a whole number from 2"),
        ("trials = true", "'trials' takes a whole number"),
        ('scheme = ["task", "tasks"]', "Unknown scheme 'tasks'"),
        ('features = "pupil"', "only pupil"),
        ('test = "nowhere"', "There is no"),
        ("jobs = [1, 2]", "'jobs' takes"),
        ("model = lasso", "is not TOML"),
    ],
)
def test_a_fault_in_the_file_is_named(line, words):
    Path("study").mkdir()
    Path("grid.toml").write_text(START + line)
    with pytest.raises(gazeload.InputError, match=words):
        gazeload.run("grid.toml", out="out")
    assert sorted(path.name for path in Path().iterdir()) == ["grid.toml", "study"]


def test_the_manuals_files_are_read():
    Path("icpc").mkdir()
    Path("fse").mkdir()
    texts = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/experiments.md").read_text(encoding="utf-8"), re.S)
    assert [len(read_grid(tomllib.loads(text)).cells) for text in texts] == [6, 6, 24]
