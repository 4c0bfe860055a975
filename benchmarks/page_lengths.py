"""Measure every kind of page on the four public studies, as it opens in a browser at 1280 by 800.

Pages that are already in the folder are measured as they are.
"""

import argparse
import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

import gazeload

sys.path.append(str(Path(__file__).parents[1] / "tests/helpers"))
from browsing import first_impression, visit

# Each study's target, and the comparison that it was made for.
STUDIES = {
    "icpc": ("revised", {}),
    "fse": ("comprehension", {"by": "comprehension", "measures": ["reading_seconds", "mean_fixation_ms"]}),
    "emip": ("correct", {"by": "expertise"}),
    "atoms": ("solved", {"by": "version", "within": "family"}),
}
PAGES = {
    "check": "check.html",
    "describe": "describe.html",
    "report": "report.html",
    "importance": "importance.html",
    "predict": "scores.html",
}


def get_study(name: str, data: Path, folder: Path) -> Path:
    """Make the study's folder from the public files."""
    if name in ("icpc", "fse"):
        title = {"icpc": "icpc2022", "fse": "fse2024"}[name]
        return gazeload.get_dataset(title, folder / name, source=data / title)
    source = data / name
    sheets = [source / f"{sheet}.csv" for sheet in ("participants", "tasks", "trials", "areas")]
    imported = gazeload.import_study(
        source / "fixations.csv",
        folder / name,
        stimuli=gazeload.Stimuli(code=source / "screens"),
        labels=[sheet for sheet in sheets if sheet.exists()],
    )
    return imported.folder


def make_pages(name: str, data: Path, folder: Path) -> None:
    """Run each command that writes a page."""
    target, comparison = STUDIES[name]
    study = get_study(name, data, folder)
    gazeload.check(study, out=folder / f"{name}-check")
    gazeload.describe(study, out=folder / f"{name}-describe", **comparison)
    result = gazeload.tune(study, target, validation=gazeload.Validation(folds=3), store=folder / "mlruns")
    gazeload.report(result, folder / f"{name}-report")
    gazeload.importance(result, out=folder / f"{name}-importance")
    gazeload.predict(result.model, study, out=folder / f"{name}-predict/scores.html")


def main() -> None:
    """Make any missing pages, and print a table of their measures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with icpc2022, fse2024, emip and atoms")
    parser.add_argument("folder", type=Path, help="a folder for the studies and their pages")
    arguments = parser.parse_args()
    for name in STUDIES:
        if not (arguments.folder / f"{name}-predict").exists():
            make_pages(name, arguments.data, arguments.folder)

    print("Each cell is the first picture's offset in pixels, the visible words, and the screens.\n")
    print(f"| Page | {' | '.join(STUDIES)} |\n|---|{'---|' * len(STUDIES)}")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for kind, file in PAGES.items():
            cells = []
            for name in STUDIES:
                visit(page, arguments.folder / f"{name}-{kind}" / file)
                cells.append("{picture:.0f}; {words}; {screens:.1f}".format(**first_impression(page)))
            print(f"| `{kind}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
