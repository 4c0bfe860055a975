"""The commands that tune: `tune` and `demo`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import gazeload
from gazeload.cli.console import command_line, progress_bars, say
from gazeload.cli.flags import (
    DespiteErrorsOption,
    EncoderOption,
    JobsOption,
    SchedulerOption,
    SeedOption,
    SettingsOption,
    SpaceOption,
    StoreOption,
    parse_settings,
    store_words,
)
from gazeload.cli.results import print_result
from gazeload.cli.row_flags import (
    CovariateOption,
    CutOption,
    DataArgument,
    DwellOption,
    ExcludeOption,
    FamilyOption,
    GroupOption,
    KeyOption,
    KindOption,
    LevelOption,
    MissingOption,
    OrderOption,
    ParticipantOption,
    PositiveOption,
    TargetOption,
    TaskOption,
    ValidOption,
    columns_of,
)


def tune(
    context: typer.Context,
    data: DataArgument,
    target: TargetOption,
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
    cut: CutOption = None,
    positive: PositiveOption = None,
    kind: KindOption = None,
    order: OrderOption = None,
    missing: MissingOption = None,
    valid: ValidOption = None,
    threshold: Annotated[
        str,
        typer.Option(
            metavar="RULE|NUMBER",
            help="Above which score a row is predicted positive: balanced, f1, accuracy, or a number. "
            "Default: balanced, unless --metric is an F1 or the accuracy.",
            show_default=False,
        ),
    ] = "auto",
    participant: ParticipantOption = "participant",
    task: TaskOption = "task",
    family: FamilyOption = "family",
    key: KeyOption = None,
    group: GroupOption = None,
    exclude: ExcludeOption = None,
    dwell: DwellOption = None,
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
    columns = columns_of(participant, task, family, key, group, exclude, dwell)
    with progress_bars() as progress:
        result = gazeload.tune(
            data,
            gazeload.Target(target, cut, positive, kind, order or (), missing or (), valid or ()),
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
