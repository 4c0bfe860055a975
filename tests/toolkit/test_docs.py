"""The manual's code runs, and its tables keep up with the product."""

import re
from pathlib import Path

import pytest

from gazeload_features.settings import FeatureSettings
from gazeload_pipelines.families import registered_families

ROOT = Path(__file__).parents[2]
PAGES = {
    page: page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in PAGES[page]], ids=lambda page: page.name
)
def test_the_python_examples_run(page, store, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", str(store))
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGES[page], re.S)), {"__name__": "example"})


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / path).resolve() if path else page
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_every_setting_and_model_is_listed():
    for section, values in FeatureSettings().model_dump().items():
        for name, default in values.items():
            assert f"| `{section}.{name}` | {str(default).lower()} |" in PAGES[ROOT / "docs/features.md"]
    assert all(f"`{family.name}`" in PAGES[ROOT / "docs/tuning.md"] for family in registered_families())
