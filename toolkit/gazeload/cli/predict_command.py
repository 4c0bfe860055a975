"""The command `predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gazeload.cli.console import print_table, say
from gazeload.cli.flags import DespiteErrorsOption, ReferenceArgument, StoreOption
from gazeload.cli.import_flags import with_import_options
from gazeload_base.wording import label_text, number

if TYPE_CHECKING:
    from gazeload.model.scoring import ScoredRows

_SHOWN_LINES, _SHOWN_CHARACTERS = 4, 90


@with_import_options
def predict(
    reference: ReferenceArgument,
    data: Annotated[
        list[Path],
        typer.Argument(
            metavar="STUDY|TABLE|EXPORT...", help="A study, fixations, a feature table, or exports."
        ),
    ],
    importing: dict[str, Any],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The scores to write: .csv, .parquet, .json, .html or .sarif."),
    ] = None,
    top: Annotated[
        int, typer.Option(min=0, help="How many of the highest lines or fragments to print.")
    ] = 10,
    contributions: Annotated[
        bool, typer.Option("--contributions", help="Add each feature group's part in each score.")
    ] = False,
    shap: Annotated[
        bool, typer.Option("--shap", help="Add each feature's SHAP value for each score.")
    ] = False,
    despite_errors: DespiteErrorsOption = False,
    whole_trials: Annotated[
        bool,
        typer.Option("--whole-trials", help="Vouch that a table has all the rows of its trials."),
    ] = False,
    repository: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For SARIF, the repository that holds the code.")
    ] = None,
    store: StoreOption = None,
) -> None:
    """Score new data with a registered model."""
    from gazeload.api.predict import score
    from gazeload.model.scoring import ScoringOptions

    asked = ScoringOptions(None, contributions, shap, despite_errors, whole_trials)
    scored = score(reference, data, store, asked, out, importing, repository)
    if top and len(scored.given):
        _print_scores(scored, top)
    if out is not None:
        say(f"Wrote {len(scored.given):,} scores to {out}.")
    if without := len(scored.table) - len(scored.given):
        say(f"{without:,} of {len(scored.table):,} rows get no score. The warnings say why.")


def _print_scores(scored: "ScoredRows", top: int) -> None:
    table, level, target = scored.given, scored.model.level, scored.model.target
    keys, parts = list(table.loc[:, :"score"].columns[:-1]), list(table.filter(like="contribution__"))
    is_whole = level in ("trial", "participant")
    has_code = not is_whole and len(scored.lines) > 0
    rows = [
        [
            *(str(row[key]) for key in keys),
            number(row["score"], 2),
            label_text(row["predicted"], scored.kind.marks_rows),
            *(f"{row[name]:+.2f}" for name in parts),
            *([_source(row, scored)] if has_code else []),
        ]
        for row in (table if is_whole else table.nlargest(top, "score")).to_dict("records")
    ]
    title = (
        f"'{target.name}' in each {level}"
        if is_whole
        else f"The {level}s that score highest for '{target.name}'"
    )
    groups = [name.removeprefix("contribution__") for name in parts]
    print_table(title, [*keys, "score", "predicted", *groups, *["source"] * has_code], rows)


def _source(row: dict[str, Any], scored: "ScoredRows") -> str:
    from gazeload.study.code import lines_of

    texts = [
        text.strip().expandtabs(1)[:_SHOWN_CHARACTERS]
        for text in lines_of(row, scored.lines, scored.model.level)["text"]
    ]
    # A control character in the code could steer the terminal.
    texts = ["".join(letter if letter.isprintable() else " " for letter in text) for text in texts]
    return "\n".join(texts[:_SHOWN_LINES] + ["..."] * (len(texts) > _SHOWN_LINES))
