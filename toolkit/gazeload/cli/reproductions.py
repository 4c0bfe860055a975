"""The command `reproduce`, which prints our figures beside a paper's."""

import math
from typing import TYPE_CHECKING, Annotated, Any

import typer

import gazeload
from gazeload.cli.console import print_table, progress_bars, say, say_where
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
from gazeload_base.wording import metric_title, number

if TYPE_CHECKING:
    import pandas as pd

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
    if name == "icpc2022":
        print_icpc2022(reproduction)
    else:
        print_fse2024(reproduction)
    say_where("the tables", reproduction.run_id, out)


def print_icpc2022(reproduction: "Reproduction") -> None:
    """Print the ICPC paper's Tables 3 and 4, for each level that its package has."""
    for level, scores in reproduction.scores.groupby("level", sort=False):
        missing = scores.loc[~scores["available"], "labels"].unique().tolist()
        if missing:
            say(f"\n{level.capitalize()} rows ({', '.join(missing)}): unavailable; the package lacks them.")
        available = scores[scores["available"]].to_dict("records")
        if available:
            _print_balanced_scores(level, available)
            _print_plain_scores(level, available)
            _print_impurity(level, reproduction.importance.query("level == @level and available"))


def _print_balanced_scores(level: str, settings: list[dict[str, Any]]) -> None:
    """Print the scores on undersampled test sets, as the paper has them."""
    from gazeload.analysis.result_tables import BALANCED_NOTE

    metrics = ["f1", "recall", "accuracy", "precision"]
    headers = ["labels", "new", *(f"balanced {metric_title(name)}" for name in metrics)]
    rows = []
    for setting in settings:
        cells = [_beside(setting[f"balanced_{name}"], setting[f"published_{name}"], 4) for name in metrics]
        rows.append([setting["labels"], setting["scheme"], *cells])
    print_table(
        f"Table 3, {level}s: our balanced figures (and the published ones)", headers, rows, BALANCED_NOTE
    )


def _print_plain_scores(level: str, settings: list[dict[str, Any]]) -> None:
    """Print the scores on all rows, which the paper lacks."""
    metrics = ["f1", "precision", "auc", "average_precision"]
    rows = []
    for setting in settings:
        cells = [number(setting[name]) for name in metrics]
        rows.append([setting["labels"], setting["scheme"], *cells])
    print_table(
        f"The same predictions on all {level} rows", ["labels", "new", *map(metric_title, metrics)], rows
    )


def _print_impurity(level: str, shares: "pd.DataFrame") -> None:
    """Print each feature group's share of the decrease in impurity."""
    rows = []
    for (labels, scheme), groups in shares.groupby(["labels", "scheme"], sort=False):
        cells = map(_beside, groups["impurity_share"], groups["published"])
        rows.append([labels, scheme, *cells])
    headers = ["labels", "new", *shares["group"].unique()]
    print_table(f"Table 4, {level}s: our impurity importance (and the published one)", headers, rows)


def _beside(ours: float, published: float, digits: int = 3) -> str:
    return f"{number(ours, digits)} ({number(published, digits)})"


def print_fse2024(reproduction: "Reproduction") -> None:
    """Print the FSE paper's Table 3, with our own search and baselines added."""
    scores = reproduction.scores
    headers = ["model", "our AUC", "published", "p above chance", "p against best", "our encoder"]
    for (target, scheme), models in scores.groupby(["target", "scheme"], sort=False):
        unit = "snippet" if scheme == "task" else scheme
        print_table(f"Table 3: {target}, new {unit}", headers, map(_model_cells, models.itertuples()))
    say(
        "\nEach figure is the mean of the folds' AUCs, with its standard error. The authors' folds can't be "
        f"rebuilt, so ours are means over random groupings ({scores['groupings'].iloc[0]} here). "
        "As in the paper, * is better than chance by a one-tailed t-test of the folds, and † is worse than "
        "the best of its six models by a two-tailed one. These tests are not corrected for their number. "
        "The bimodal network is `sequence`; theirs used CodeBERT or GraphCodeBERT.",
        "dim",
    )


def _model_cells(row: Any) -> list[str]:
    """Write out one model's row of the FSE scores."""
    return [
        _OUR_ROWS.get(row.model, row.model),
        _with_error(row.auc, row.standard_error) + row.marks,
        _with_error(row.published_auc, row.published_standard_error) + row.published_marks,
        number(row.p_above_chance),
        number(row.p_against_best),
        row.encoder,
    ]


def _with_error(auc: float, standard_error: float) -> str:
    if math.isnan(auc):
        return ""
    return f"{number(auc)} +/- {number(standard_error)}"
