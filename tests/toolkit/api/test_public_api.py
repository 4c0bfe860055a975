"""The public API: it keeps its promise, explains itself, and suits a notebook."""

import ast
import doctest
import inspect
import json
import re
import runpy
from importlib.metadata import version
from pathlib import Path

import pytest
import typer
from pandas.testing import assert_frame_equal

import gazeload
from gazeload.cli import app
from released_api import api_of
from support import QUICK, ROOT, feature_table, restored_registries

# These download, never end or take a minute, and have tests of their own.
WITHOUT_EXAMPLE = {"demo", "get_dataset", "reproduce", "ui"}


@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/fixtures/api-*.json")), ids=lambda path: path.name)
def test_all_that_the_released_docs_show_is_still_there(path):
    today = api_of(gazeload, typer.main.get_command(app))
    # Nobody makes a model by calling its class, so what the docs show of it are attributes.
    today["Model"] += ["0 target"] * ("Model.target" in today)
    # Without a metric, the threshold "auto" is the "balanced" that was the default.
    today = {
        name: [part.replace("threshold='auto'", "threshold='balanced'") for part in parts]
        for name, parts in today.items()
    }
    for name, parts in json.loads(path.read_text()).items():
        assert set(parts) <= set(today[name]), name


def test_type_checkers_see_the_same_names():
    stub = ast.parse(Path(gazeload.__file__).with_suffix(".pyi").read_bytes())
    imports = [statement for statement in stub.body if isinstance(statement, ast.ImportFrom)]
    homes = {alias.name: statement.module for statement in imports for alias in statement.names}
    assert homes == {name: getattr(gazeload, name).__module__ for name in gazeload.__all__}
    assert gazeload.__version__ == version("gazeload")


@pytest.mark.parametrize("name", gazeload.__all__)
def test_a_public_name_explains_each_of_its_parameters(name):
    thing = getattr(gazeload, name)
    explained = set(re.findall(r"^    (\w+): ", inspect.getdoc(thing), re.M))
    assert thing.__doc__.split("\n\n")[0].endswith(".")
    if thing is not gazeload.Gaze and not (inspect.isclass(thing) and issubclass(thing, Exception)):
        assert {name for name in inspect.signature(thing).parameters if not name.startswith("_")} <= explained
    if inspect.isfunction(thing):
        assert (">>> " in thing.__doc__) != (name in WITHOUT_EXAMPLE)


def test_the_examples_run():
    runner, shared = doctest.DocTestRunner(), {"gazeload": gazeload, "__name__": "example"}
    for name in sorted(gazeload.__all__, key=lambda name: name != "tune"):
        example = doctest.DocTestParser().get_doctest(
            getattr(gazeload, name).__doc__, shared, name, None, None
        )
        with restored_registries():
            runner.run(example, clear_globs=False)
        shared.setdefault("result", example.globs["result"])
    assert (runner.failures, runner.tries > 50) == (0, True)


def test_the_reference_is_the_docstrings(capsys):
    topics = runpy.run_path(ROOT / "docs/make_api.py", run_name="__main__")["TOPICS"]
    assert sorted(" ".join(topics.values()).split()) == gazeload.__all__
    assert capsys.readouterr().out == (ROOT / "docs/api.md").read_text(encoding="utf-8")


def test_a_result_and_a_model_stand_in_for_their_ids(tuned, simulated, store):
    assert (
        gazeload.report(tuned, "a.html").read_bytes()
        == gazeload.report(tuned.run_id, "b.html", store=store).read_bytes()
    )
    assert_frame_equal(
        gazeload.predict(tuned.model, simulated), gazeload.predict("fragments", simulated, store=store)
    )
    assert not Path("mlruns").exists()
    with pytest.raises(gazeload.InputError, match="A TuneResult is not a model"):
        gazeload.predict(tuned, simulated)
    with pytest.raises(gazeload.InputError, match="A Model is not a run"):
        gazeload.report(tuned.model)


def test_results_show_themselves_and_names_stay_text(browser_page, simulated, lab, store):
    name = "<img src=x> $a$"
    result = gazeload.tune(
        feature_table().rename(columns={"hard": name}),
        name,
        columns=gazeload.Columns(groups={name: "pupil*"}),
        store=store,
        **QUICK,
    )
    shown = {
        result: [result.metrics["verdict"], "average precision", "reading time", name],
        result.model: [name, "fixation"],
        gazeload.importance(result, jobs=1): ["loss_when_dropped", name],
        gazeload.evidence(feature_table(9).rename(columns={"hard": name}), name): [f"Gaze tells '{name}'"],
        gazeload.read_study(simulated): ["simulated", "highlights"],
        gazeload.check(simulated): ["Errors: 0.", "P06"],
        gazeload.import_study(lab / "exports", "study"): ["6 trials", "Format eyelink"],
        gazeload.Reproduction(run_id="", scores=result.folds, importance=result.importance): [name],
    }
    for thing, texts in shown.items():
        browser_page.set_content(thing._repr_html_())
        assert all(text in browser_page.inner_text("body") for text in texts), thing
        assert browser_page.locator("img").count() == isinstance(thing, gazeload.GroupComparison)
