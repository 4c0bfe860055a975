"""The commands that make and use runs: tune, demo, importance and report."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import gazeload
from gazeload.cli.console import command_line, print_cells, print_table, progress_bars, say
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
    StoreOption,
    column_options,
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
    storage: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Keep Optuna's studies in this database, such as postgresql://..."),
    ] = None,
) -> None:
    """Tune and score a model under nested validation. After an interruption, it carries on."""
    _start_workers(context, 1 if scheduler else jobs)
    validation = gazeload.Validation(
        scheme=scheme, folds=_folds(folds), repeats=repeats, permutations=permutations, seed=seed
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
        )
    _print_next_steps(result, data, out, store, report)
    print_result(result)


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
    _start_workers(context, jobs)
    with progress_bars() as progress:
        result = gazeload.demo(folder, store=store, jobs=jobs, progress=progress)
    _print_next_steps(result, folder / "study", folder / "results", store, has_report=True)
    print_result(result)


def _folds(given: str | None) -> Any:
    return int(given) if given and given.isdecimal() else given


def _start_workers(context: typer.Context, jobs: int | None) -> None:
    from gazeload_pipelines.execution.parallel import Runner

    context.with_resource(Runner(jobs).started_early(_load_libraries))


def _load_libraries() -> None:
    import gazeload_pipelines.validation.evaluation  # noqa: F401


def _print_next_steps(
    result: "gazeload.TuneResult", data: Path, out: Path | None, store: str | None, has_report: bool
) -> None:
    where = ""
    if out:
        where = f" Results are in {out}; open report.html." if has_report else f" Results are in {out}."
    say(f"\nLogged as run {result.run_id}.{where}")
    steps: list[list[object]] = [["importance", result.run_id[:8]], ["ui"]]
    if not (out and has_report):
        steps.append(["report", result.run_id[:8]])
    if result.reference is None:
        say("Nothing was registered; --register NAME does that.")
    else:
        stays = ", and the champion stays as it was" if "@" in result.reference else "@champion"
        say(f"Registered as {result.reference}{stays}.")
        steps += [["models", "list"]] if "@" in result.reference else []
        scores = (out or Path()) / "scores.csv"
        steps = [["predict", result.reference, data, "--out", scores], ["serve", result.reference], *steps]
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
    print_comparison(comparison)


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


def say_where(what: str, run_id: str, out: Path | None) -> None:
    say(f"\nLogged {what} as run {run_id}." + (f" They are also in {out}." if out else ""))


def print_result(result: "TuneResult") -> None:
    """One short table, and the sentences that the report opens with."""
    from gazeload.analysis.result_tables import (
        PAPER_GROUPS_NOTE,
        PAPER_GROUPS_TITLE,
        paper_group_table,
        scores_title,
    )
    from gazeload.analysis.three_answers import claims, for_whom, what_was_predicted
    from gazeload_pipelines.validation.baselines.baseline_registry import tested_baselines

    metrics, study = result.metrics, result.metrics["study"]
    names = list(dict.fromkeys([metrics["verdict_metric"], metrics["primary_metric"]]))
    print_table(
        scores_title(study, len(result.folds)),
        ["", *(f"{metric_title(name)} [95% interval]" for name in names)],
        [
            [one["title"], *(with_interval(one[name], *one["intervals"][name]) for name in names)]
            for one in (metrics | {"title": "model"}, *tested_baselines(metrics["baselines"]).values())
        ],
        f"Code encoder: {' or '.join(study['encoders'])}." if study["encoders"] else "",
    )
    if paper_groups := paper_group_table(metrics):
        print_cells(PAPER_GROUPS_TITLE, paper_groups.cells, PAPER_GROUPS_NOTE)
    if chosen := metrics.get("search_metric"):
        say(f"Held-out {chosen['name']}, which the search aimed at: {chosen['value']:.3f}.")
    if test := metrics.get("permutation"):
        say(f"Permutation test: p = {test['p_value']:.3f}, from {len(test['null_scores'])} shuffled studies.")
    say(f"\n{what_was_predicted(study)} {for_whom(study)}")
    for one in metrics["answers"].values():
        say(f"\n{one['question']} {one['answer'].capitalize()}.", "bold")
        say(one["sentence"])
    if allowed := claims(metrics):
        say("\n" + "\n".join(f"{opening} {text}" for opening, text in allowed.items()))


def print_comparison(comparison: "GroupComparison") -> None:
    from gazeload.analysis.result_tables import USE_NOTE, comparison_note, group_cells

    for run, groups in comparison.groups.groupby("run", sort=False):
        about = groups.iloc[0]
        cells = group_cells(groups, about["gain_metric"], about["metric"])
        print_cells(f"{about['study']} (run {run[:8]})", cells, comparison_note(set(groups["group"])))
    say(f"\n{USE_NOTE}\n\n{comparison.answer}")
