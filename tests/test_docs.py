"""The manual's code runs, and its tables keep up with the product."""

import json
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from gazeload.cli import app
from gazeload.importing.readers.reader_registry import registered_readers
from gazeload_features.core.settings import FeatureSettings
from gazeload_pipelines.families.family_registry import FAMILIES
from support import ROOT, served

PAGES = {
    page: page.read_text(encoding="utf-8")
    for page in [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in PAGES[page]], ids=lambda page: page.name
)
def test_the_python_examples_run(page, store, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", str(store))
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGES[page], re.S)), {"__name__": "example"})


def test_the_tutorial_runs(store, fse):
    """The download and the server have tests of their own."""
    shutil.copytree(fse, "fse")
    page, said = PAGES[ROOT / "docs/tutorial.md"], {}
    for _, *words in map(shlex.split, "".join(re.findall(r"```sh\n(.*?)```", page, re.S)).splitlines()):
        if words[0] not in ("datasets", "serve"):
            words += ["--jobs", "1", "--trials", "1"] * (words[0] == "tune")
            environment = {"MLFLOW_TRACKING_URI": str(store)}
            done = CliRunner().invoke(app, words, env=environment, catch_exceptions=False)
            assert done.exit_code == 0, done.output
            said.setdefault(words[0], []).append(" ".join(done.output.split()))
    assert "Errors: 0. Warnings: 28." in said["check"][0]
    assert "0 of 2 tests show a difference" in said["describe"][0]
    metrics = json.loads(Path("results/metrics.json").read_text(encoding="utf-8"))
    assert [answer["answer"] for answer in metrics["answers"].values()] == ["yes", "yes", "not shown"]
    assert pd.read_csv("results/importance.csv")["group"][:2].tolist() == ["code", "time"]
    assert "are not held out" in Path("scores.html").read_text(encoding="utf-8")
    assert "Errors: 0. Warnings: 0." in said["check"][1]


def test_the_reference_is_the_registrys(capsys):
    runpy.run_path(ROOT / "docs/make_reference.py")
    assert capsys.readouterr().out == PAGES[ROOT / "docs/reference.md"]


def test_the_python_client_runs(tuned, simulated):
    (client,) = re.findall(r"```py\n(.*?)```", PAGES[ROOT / "docs/serving.md"], re.S)
    Path("new-study").mkdir()
    for name in ("fixations.csv", "samples.csv"):
        pd.read_csv(simulated / name).query("participant == 'P01'").to_csv(f"new-study/{name}", index=False)
    with served(tuned.model) as url:
        exec(client.replace("http://127.0.0.1:5001/invocations", url), names := {})
    scores = pd.DataFrame(names["answer"].json()["predictions"])["score"]
    assert list(scores) == pytest.approx(list(tuned.model.predict("new-study")["score"]))


def test_every_format_is_listed():
    page = PAGES[ROOT / "docs/importing.md"]
    assert all(f"| `{reader.name}` |" in page for reader in registered_readers())


def anchors_of(headings):
    """As GitHub makes them, with a number for a heading that recurs."""
    names = [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]
    return {*names, *(f"{name}-1" for name in names if names.count(name) > 1)}


def test_the_manual_stays_short():
    pages = [page for page in ROOT.glob("docs/*.md") if page.name not in ("api.md", "reference.md")]
    assert sum(len(PAGES[page].split()) for page in pages) <= 20_000


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / path).resolve() if path else page
            headings = re.findall(r"^#+ (.*)", target.read_bytes().decode(errors="replace"), re.M)
            assert not anchor or anchor in anchors_of(headings), (page.name, path, anchor)


def test_every_setting_and_model_is_listed():
    for section, values in FeatureSettings().model_dump().items():
        for name, default in values.items():
            assert f"| `{section}.{name}` | {str(default).lower()} |" in PAGES[ROOT / "docs/features.md"]
    assert all(f"`{family.name}`" in PAGES[ROOT / "docs/tuning.md"] for family in FAMILIES.values())
