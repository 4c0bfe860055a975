"""Writing the report of a run: one page, with its figures and tables as files beside it."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

from markupsafe import Markup

from gazeload.files.destination import Destination
from gazeload.files.table_reading import PathArg
from gazeload.files.writing import write_table
from gazeload.pages.latex import latex_table
from gazeload.pages.listings import has_listing, listings, score_cells
from gazeload.pages.rendering import render
from gazeload.pages.wording import BALANCED_NOTE, CONTEXT_NOTE
from gazeload.reporting.figures import report_figures
from gazeload.reporting.file_names import PAGE_FILE, REPORT_FILES
from gazeload.reporting.material import Material, read_material
from gazeload.reporting.methods import citations, methods_paragraph
from gazeload.reporting.tables import report_tables
from gazeload.store.names import MODEL_FOLDER
from gazeload.store.runs import StoredRun, finished_run, located


def report(run: str | StoredRun, out: PathArg | None = None, *, store: PathArg | None = None) -> Path:
    """Write the report of a tuning study, from its run alone. A run that has no report yet also gets this
    one.

    Args:
        run: The result of `tune`, or the id of its run.
        out: A folder for the page, its figures and its tables, or a name that ends in .html for the page
            alone. The default is `report-` and the start of the run's id.
        store: The MLflow store, as in `tune`. A result knows its own, so this is needed only with an id.

    Returns:
        The path of the page.

    Examples:
        >>> # `result` is from the example of `tune`.
        >>> gazeload.report(result, "paper").as_posix()
        'paper/report.html'
    """
    run, location = located(run, store)
    place = Path(out or f"report-{run[:8]}")
    page = place if place.suffix.lower() == ".html" else place / PAGE_FILE
    destination = Destination(page.parent, [page.name] if page == place else REPORT_FILES)
    with (
        location.client() as client,
        tempfile.TemporaryDirectory() as fetched,
        tempfile.TemporaryDirectory() as made,
    ):
        finished_run(location, client, run)
        files = {one.path for one in client.list_artifacts(run)}
        for name in files - {MODEL_FOLDER, *(name.partition("/")[0] for name in REPORT_FILES)}:
            client.download_artifacts(run, name, fetched)
        write_report(read_material(Path(fetched)), Path(made))
        if PAGE_FILE not in files:
            client.log_artifacts(run, made)
        with destination.replaced() as scratch:
            if page == place:
                shutil.copy(Path(made, PAGE_FILE), scratch / page.name)
            else:
                shutil.copytree(made, scratch, dirs_exist_ok=True)
    return page


def write_report(material: Material, folder: Path) -> None:
    figures, tables = report_figures(material), report_tables(material)
    for name in ("figures", "tables"):
        (folder / name).mkdir()
    for name, text in figures.items():
        (folder / "figures" / f"{name}.svg").write_text(text, encoding="utf-8")
    for name, table in tables.items():
        write_table(table.numbers, folder / "tables" / f"{name}.csv")
        (folder / "tables" / f"{name}.tex").write_text(latex_table(table.cells), encoding="utf-8")
    known = {
        name: table.to_dict("records")
        for name, table in material.tables.items()
        if name in ("participants", "unseen")
    }
    findings = material.tables.get("findings")
    page = render(
        "report.html",
        metrics=material.metrics,
        study=material.study,
        about=material.about,
        is_binary=material.kind.marks_rows,
        has_code=len(material.tables["lines"]) > 0,
        # matplotlib has escaped the text in them.
        figures={name: Markup(text) for name, text in figures.items()},
        tables={name: table.cells for name, table in tables.items()},
        participants=known.get("participants"),
        unseen=known.get("unseen", []),
        findings=None
        if findings is None
        else [
            rows.fillna("").to_dict("records")
            for _, rows in findings.groupby(["severity", "code"], sort=False)
        ],
        **_scored_rows(material),
        context_note=CONTEXT_NOTE,
        balanced_note=BALANCED_NOTE,
        methods=methods_paragraph(material),
        citations=citations(material),
    )
    (folder / PAGE_FILE).write_text(page, encoding="utf-8")


def _scored_rows(material: Material) -> dict[str, Any]:
    """The held-out scores on the code or, where they have no place there, as a table."""
    predictions, kind, level = material.tables["predictions"], material.kind, material.study["level"]
    if not has_listing(level, kind):
        first = predictions[predictions.get("repeat", 0 * predictions["fold"]) == 0]
        rows = first.drop(columns=["repeat", "fold"], errors="ignore")
        return {"listings": None, "scored": score_cells(rows, kind), "scored_rows": len(rows)}
    keys = [name for name in predictions if name not in ("repeat", "fold", "label", "score", "predicted")]
    scores = (
        predictions.assign(label=material.labels).groupby(keys, as_index=False)[["score", "label"]].mean()
    )
    return {"listings": listings(scores, level, material.tables["lines"], material.tables.get("highlights"))}
