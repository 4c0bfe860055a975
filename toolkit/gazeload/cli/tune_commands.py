"""The commands that make and use runs: tune, demo, importance and report."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import gazeload
from gazeload.cli.console import command_line, print_cells, print_table, progress_bars, say, say_where
from gazeload.cli.flags import (
    CovariateOption,
    DataArgument,
    DespiteErrorsOption,
    EncoderOption,
    FolderOption,
    JobsOption,
    LevelOption,
    SchedulerOption,
    SeedOption,
    SettingsOption,
    SpaceOption,
    StorageOption,
    StoreOption,
    column_options,
    parse_label_map,
    parse_settings,
    store_words,
    target_options,
    with_options,
)
from gazeload_base.wording import metric_title, with_interval

if TYPE_CHECKING:
    from gazeload import GroupComparison, TuneResult


@with_options(target=target_options, columns=column_options)
def tune(
    context: typer.Context,
    data: DataArgument,
    target: "gazeload.Target",
    level: LevelOption = None,
    covariate: CovariateOption = None,
    scheme: Annotated[
        str, typer.Option(help="What is new at test time: participant, task or participant-task.")
    ] = "participant",
    folds: Annotated[
        str | None,
        typer.Option(
            metavar="NUMBER|all",
            help="Hold out this many groups, or with all, each one alone. Default: all for up to 40, and 10 "
            "for more.",
        ),
    ] = None,
    repeats: Annotated[int, typer.Option(help="Average over this many groupings; needs --folds.")] = 1,
    permutations: Annotated[
        int, typer.Option(help="Rerun the study this often on shuffled labels, for a p-value.")
    ] = 0,
    model: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A family to search; repeat for more. Default: gaussian-process, lightgbm, lasso, "
            "composite, kernel, extra-trees, splines, xgboost, logistic (ridge for a number) and mlp, which "
            "together are tabular. Also: time-and-code, random-forest, tree, paper, "
            "and for trials sequence, sequence-fixations, sequence-code, "
            "sequence-features, fritz, al-madi, harada.",
        ),
    ] = None,
    encoder: EncoderOption = None,
    space: SpaceOption = "compact",
    trials: Annotated[int | None, typer.Option(help="Optuna trials in each fold. Default: 12.")] = None,
    seconds: Annotated[
        float | None, typer.Option(help="Start no further trial in a fold after this long.")
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(
            metavar="SCORER",
            help="The scikit-learn scorer that judges trials, such as roc_auc. Default: the log loss, or "
            "for a number the squared error.",
        ),
    ] = None,
    tune_features: Annotated[
        bool,
        typer.Option("--tune-features", help="Also choose the features' windows and limits in each fold."),
    ] = False,
    history: Annotated[
        bool, typer.Option("--history", help="Use the training labels of the same code, or the same reader.")
    ] = False,
    relative: Annotated[
        bool, typer.Option(help="Add each feature's share, z-score and rank within its trial.")
    ] = True,
    features: Annotated[
        str,
        typer.Option(
            metavar="CHOICE",
            help='The feature groups that the model may read: all, or as in "only pupil" or "without time".',
        ),
    ] = "all",
    test: Annotated[
        Path | None,
        typer.Option(metavar="STUDY|TABLE", help="Train on all rows, and score these other data."),
    ] = None,
    test_target: Annotated[
        str | None, typer.Option(metavar="NAME", help="The label's name in the test data, if it is another.")
    ] = None,
    test_map: Annotated[
        list[str] | None,
        typer.Option(
            metavar="THEIRS=OURS,...",
            help="What the test data's values mean, such as 1=0,2=0,3=,4=1,5=1. An empty one is left out.",
        ),
    ] = None,
    threshold: Annotated[
        str,
        typer.Option(
            metavar="RULE|NUMBER",
            help="Above which score a row is predicted positive: balanced, f1, accuracy, or a number. "
            "Default: balanced, unless --metric is an F1 or the accuracy.",
            show_default=False,
        ),
    ] = "auto",
    *,
    columns: "gazeload.Columns",
    settings: SettingsOption = None,
    despite_errors: DespiteErrorsOption = False,
    seed: SeedOption = 0,
    jobs: JobsOption = None,
    register: Annotated[
        str | None, typer.Option(metavar="NAME", help="Register the model under this name.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write the results to this folder.")
    ] = None,
    report: Annotated[
        bool, typer.Option(help="Write the report now. Without it, `gazeload report` can do so later.")
    ] = True,
    store: StoreOption = None,
    scheduler: SchedulerOption = None,
    storage: StorageOption = None,
) -> None:
    """Tune and score a model under nested validation. After an interruption, it carries on."""
    # With test data, there is one search and so one job.
    start_workers(context, 1 if scheduler or test else jobs)
    validation = gazeload.Validation(
        scheme=scheme, folds=_parse_folds(folds), repeats=repeats, permutations=permutations, seed=seed
    )
    search = gazeload.Search(
        models=model or (),
        trials=trials,
        seconds=seconds,
        relative=relative,
        history=history,
        space=space,
        encoders=encoder or (),
        threshold=threshold,
        tune_features=tune_features,
        metric=metric,
        features=features,
    )
    with progress_bars() as progress:
        result = gazeload.tune(
            data,
            target,
            level=level,
            covariates=covariate or (),
            validation=validation,
            search=search,
            columns=columns,
            settings=parse_settings(settings),
            register=register,
            out=out,
            store=store,
            jobs=jobs,
            progress=progress,
            scheduler=scheduler,
            storage=storage,
            despite_errors=despite_errors,
            report=report,
            test=test,
            test_target=test_target,
            test_map=parse_label_map(test_map),
        )
    _print_next_steps(result, test or data, out, store, report)
    _print_scores(result)
    _print_answers(result.metrics)


def demo(
    context: typer.Context,
    folder: Annotated[Path, typer.Option("--dir", help="Where the study and the results go.")] = Path(
        "gazeload-demo"
    ),
    jobs: JobsOption = None,
    store: StoreOption = None,
) -> None:
    """Run the whole job on a simulated study, with no download."""
    say("Simulating programmers whose pupils widen on demanding code, and tuning a model on them.")
    start_workers(context, jobs)
    with progress_bars() as progress:
        result = gazeload.demo(folder, store=store, jobs=jobs, progress=progress)
    _print_next_steps(result, folder / "study", folder / "results", store, has_report=True)
    _print_scores(result)
    _print_answers(result.metrics)


def _parse_folds(text: str | None) -> Any:
    """Read a number of folds. Any other word is left for `Validation` to judge."""
    if text and text.isdecimal():
        return int(text)
    return text


def start_workers(context: typer.Context, jobs: int | None) -> None:
    """Have the workers load their libraries while this process loads its own."""
    from gazeload_pipelines.execution.parallel import Runner

    context.with_resource(Runner(jobs).started_early(_load_libraries))


def _load_libraries() -> None:
    import gazeload_pipelines.validation.evaluation  # noqa: F401


def say_registered(reference: str) -> None:
    if "@" in reference:
        say(f"Registered as {reference}, and the champion stays as it was.")
    else:
        say(f"Registered as {reference}@champion.")


def _print_next_steps(
    result: "TuneResult", data: Path, out: Path | None, store: str | None, has_report: bool
) -> None:
    """Say where the results are, and print the commands that can follow."""
    logged = f"\nLogged as run {result.run_id}."
    if out and has_report:
        logged += f" Results are in {out}; open report.html."
    elif out:
        logged += f" Results are in {out}."
    say(logged)

    reference = result.reference
    is_challenger = reference is not None and "@" in reference
    if reference is None:
        say("Nothing was registered; --register NAME or `models register` does that.")
    else:
        say_registered(reference)

    steps: list[list[object]] = []
    if reference is not None:
        scores = (out or Path()) / "scores.csv"
        steps.append(["predict", reference, data, "--out", scores])
        steps.append(["serve", reference])
    steps.append(["importance", result.run_id[:8]])
    steps.append(["ui"])
    if not (out and has_report):
        steps.append(["report", result.run_id[:8]])
    if is_challenger:
        steps.append(["models", "list"])
    say("\nNext:", "bold")
    for words in steps:
        say(f"  {command_line(*words, *store_words(store))}")


def importance(
    runs: Annotated[
        list[str], typer.Argument(metavar="RUN...", help="The run ids that `tune` printed, or their starts.")
    ],
    out: FolderOption = None,
    jobs: JobsOption = None,
    store: StoreOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Compare feature groups within and across runs."""
    with progress_bars() as progress:
        comparison = gazeload.importance(
            *runs, out=out, store=store, jobs=jobs, progress=progress, scheduler=scheduler
        )
    say_where("importance.html, the tables and the plot", comparison.run_id, out)
    _print_comparison(comparison)


def report(
    run: Annotated[str, typer.Argument(metavar="RUN", help="The run id that `tune` printed, or its start.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR|FILE", help="A folder, or for the page alone a name that ends in .html."),
    ] = None,
    store: StoreOption = None,
) -> None:
    """Write a run's report, with its figures and tables."""
    say(f"Wrote {gazeload.report(run, out, store=store)}")


def _print_scores(result: "TuneResult") -> None:
    """Print the model's held-out scores beside the baselines', in one short table."""
    from gazeload.analysis.result_tables import (
        PAPER_GROUPS_NOTE,
        PAPER_GROUPS_TITLE,
        main_metric_names,
        paper_group_table,
        scores_title,
    )
    from gazeload_pipelines.validation.baselines.baseline_registry import tested_baselines

    metrics = result.metrics
    study = metrics["study"]
    metric_names = main_metric_names(metrics)
    headers = ["", *(f"{metric_title(name)} [95% interval]" for name in metric_names)]
    model = metrics | {"title": "model"}
    rows = []
    for method in (model, *tested_baselines(metrics["baselines"]).values()):
        cells = [with_interval(method[name], *method["intervals"][name]) for name in metric_names]
        rows.append([method["title"], *cells])
    caption = f"Code encoder: {' or '.join(study['encoders'])}." if study["encoders"] else ""
    print_table(scores_title(study, len(result.folds)), headers, rows, caption)

    _print_families(result)
    paper_groups = paper_group_table(metrics)
    if paper_groups:
        print_cells(PAPER_GROUPS_TITLE, paper_groups.cells, PAPER_GROUPS_NOTE)
    aim = metrics.get("search_metric")
    if aim:
        say(f"Held-out {aim['name']}, which the search aimed at: {aim['value']:.3f}.")
    test = metrics.get("permutation")
    if test:
        say(f"Permutation test: p = {test['p_value']:.3f}, from {len(test['null_scores'])} shuffled studies.")


def _print_families(result: "TuneResult") -> None:
    """Print each family's held-out score beside that of their average, where several were tried."""
    families = result.families
    if families is None or len(families) <= 2:
        return
    metric = result.metrics["verdict_metric"]
    headers = ["", f"{metric_title(metric)} [95% interval]", "lead over the average", "weight"]
    rows = []
    for family in families.to_dict("records"):
        cells = [
            with_interval(family.get(name), family.get(f"{name}_low"), family.get(f"{name}_high"))
            for name in (metric, "difference")
        ]
        rows.append([family["family"], *cells, f"{family['weight']:.0%}"])
    caption = "The model is the average. To pick a family by these scores would flatter it."
    print_table("Each family alone, on the same held-out rows", headers, rows, caption)


def _print_answers(metrics: dict[str, Any]) -> None:
    """Print the sentences that the report opens with."""
    from gazeload.analysis.three_answers import claims, for_whom, what_was_predicted

    study = metrics["study"]
    say(f"\n{what_was_predicted(study)} {for_whom(study)}")
    for answer in metrics["answers"].values():
        say(f"\n{answer['question']} {answer['answer'].capitalize()}.", "bold")
        say(answer["sentence"])
    lines = [f"{opening} {text}" for opening, text in claims(metrics).items()]
    if lines:
        say("\n" + "\n".join(lines))


def _print_comparison(comparison: "GroupComparison") -> None:
    """Print each run's feature groups, and the answer across the runs."""
    from gazeload.analysis.result_tables import USE_NOTE, comparison_note, group_cells

    for _, groups in comparison.groups.groupby("run", sort=False):
        about = groups.iloc[0]
        cells = group_cells(groups, about["gain_metric"], about["metric"])
        print_cells(about["study"], cells, comparison_note(set(groups["group"])))
    say(f"\n{USE_NOTE}\n\n{comparison.answer}")
