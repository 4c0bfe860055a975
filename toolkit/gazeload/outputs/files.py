"""Writing a model's scores in the form that a file's suffix asks for."""

from pathlib import Path

from gazeload.errors import InputError
from gazeload.model.model import Scored
from gazeload.outputs.listings import listings
from gazeload.outputs.sarif import sarif_log
from gazeload.pages import render
from gazeload.tables.writing import check_file_destination, staged_folder, write_json, write_table

_SUFFIXES = (".csv", ".parquet", ".json", ".html", ".sarif")


def check_scores_destination(path: Path, *sources: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES or path.is_dir():
        raise InputError(f"Can't write scores to {path}. Name a file that ends in {', '.join(_SUFFIXES)}.")
    check_file_destination(path, *sources)


def save_scores(scored: Scored, reference: str, path: Path) -> None:
    scores, target, level = scored.table, scored.model.target, scored.model.level
    with staged_folder(path.parent) as scratch:
        if path.name.lower().endswith((".sarif", ".sarif.json")):
            write_json(sarif_log(scores, scored.lines, target, level, scored.warnings), scratch / path.name)
        elif path.suffix.lower() == ".json":
            write_json(scores.to_dict("records"), scratch / path.name)
        elif path.suffix.lower() == ".html":
            shown = listings(scores.loc[:, :"score"], level, scored.lines)
            page = render(
                "scores.html",
                reference=reference,
                target=target,
                warnings=scored.warnings,
                listings=shown,
                is_binary=target.kind == "binary",
            )
            (scratch / path.name).write_text(page, encoding="utf-8")
        else:
            write_table(scores, scratch / path.name)
