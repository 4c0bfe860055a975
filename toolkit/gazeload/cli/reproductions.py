"""The command `reproduce`, which prints our figures beside a paper's."""

import math
from typing import TYPE_CHECKING, Annotated, Any

import typer

import gazeload
from gazeload.cli.console import print_table, progress_bars, say
from gazeload.cli.flags import (
    EncoderOption,
    FolderOption,
    JobsOption,
    SchedulerOption,
    SeedOption,
    SourceOption,
    SpaceOption,
    StoreOption,
)
from gazeload.cli.tune_commands import say_where
from gazeload_base.wording import metric_title, number

if TYPE_CHECKING:
    from gazeload import Reproduction

_OUR_ROWS = {
    "tabular": "our default search",
    "reading_time": "baseline: reading time alone",
    "no_gaze": "baseline: the code alone",
    "history": "baseline: others' labels on the snippet",
}


def reproduce(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The paper: icpc2022 or fse2024.")],
    source: SourceOption = None,
    seed: SeedOption = 0,
    encoder: EncoderOption = None,
    space: SpaceOption = "compact",
    trials: Annotated[
        int | None, typer.Option(help="fse2024: a network's trials in each fold. Default: 1.")
    ] = None,
    repeats: Annotated[
        int | None, typer.Option(help="fse2024: groupings to average over. Default: 3.")
    ] = None,
    jobs: JobsOption = None,
    out: FolderOption = None,
    store: StoreOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Rerun a paper, and print our figures beside its own."""
    with progress_bars() as progress:
        reproduction = gazeload.reproduce(
            name,
            source=source,
            seed=seed,
            encoders=encoder or (),
            space=space,
            trials=trials,
            repeats=repeats,
            out=out,
            store=store,
            jobs=jobs,
            progress=progress,
            scheduler=scheduler,
        )
    (print_icpc2022 if name == "icpc2022" else print_fse2024)(reproduction)
    say_where("the tables", reproduction.run_id, out)


def print_icpc2022(reproduction: "Reproduction") -> None:
    from gazeload.analysis.result_tables import BALANCED_NOTE

    def setting(row: dict[str, Any]) -> list[str]:
        return [row["labels"], row["scheme"]]

    def beside(ours: float, published: float, digits: int = 3) -> str:
        return f"{number(ours, digits)} ({number(published, digits)})"

    for level, table in reproduction.scores.groupby("level", sort=False):
        available = table[table["available"]].to_dict("records")
        if missing := table.loc[~table["available"], "labels"].unique().tolist():
            say(f"\n{level.capitalize()} rows ({', '.join(missing)}): unavailable; the package lacks them.")
        if not available:
            continue
        balanced, plain = (
            ["f1", "recall", "accuracy", "precision"],
            ["f1", "precision", "auc", "average_precision"],
        )
        print_table(
            f"Table 3, {level}s: our balanced figures (and the published ones)",
            ["labels", "new", *(f"balanced {metric_title(name)}" for name in balanced)],
            [
                setting(row) + [beside(row[f"balanced_{n}"], row[f"published_{n}"], 4) for n in balanced]
                for row in available
            ],
            BALANCED_NOTE,
        )
        print_table(
            f"The same predictions on all {level} rows",
            ["labels", "new", *map(metric_title, plain)],
            [setting(row) + [number(row[name]) for name in plain] for row in available],
        )
        shares = reproduction.importance.query("level == @level and available")
        print_table(
            f"Table 4, {level}s: our impurity importance (and the published one)",
            ["labels", "new", *shares["group"].unique()],
            [
                [*names, *map(beside, groups["impurity_share"], groups["published"])]
                for names, groups in shares.groupby(["labels", "scheme"], sort=False)
            ],
        )


def print_fse2024(reproduction: "Reproduction") -> None:
    def with_error(auc: float, error: float) -> str:
        return "" if math.isnan(auc) else f"{number(auc)} +/- {number(error)}"

    scores = reproduction.scores
    for (target, scheme), rows in scores.groupby(["target", "scheme"], sort=False):
        print_table(
            f"Table 3: {target}, new {'snippet' if scheme == 'task' else scheme}",
            ["model", "our AUC", "published", "p above chance", "p against best", "our encoder"],
            [
                [
                    _OUR_ROWS.get(row.model, row.model),
                    with_error(row.auc, row.standard_error) + row.marks,
                    with_error(row.published_auc, row.published_standard_error) + row.published_marks,
                    number(row.p_above_chance),
                    number(row.p_against_best),
                    row.encoder,
                ]
                for row in rows.itertuples()
            ],
        )
    say(
        "\nEach figure is the mean of the folds' AUCs, with its standard error. The authors' folds can't be "
        f"rebuilt, so ours are means over random groupings ({scores['groupings'].iloc[0]} here). "
        "As in the paper, * is better than chance by a one-tailed t-test of the folds, and † is worse than "
        "the best of its six models by a two-tailed one. These tests are not corrected for their number. "
        "The bimodal network is `sequence`; theirs used CodeBERT or GraphCodeBERT.",
        "dim",
    )
