"""`tune`: search for a model under nested validation, score it on held-out rows, and store it all."""

from collections.abc import Sequence
from pathlib import Path

from gazeload.analysis.tune_result import TuneResult
from gazeload.api.tune_preparing import Preparer, with_conclusions
from gazeload.api.tune_request import TuneRequest
from gazeload.io.destination import Destination
from gazeload.io.runners import open_runner
from gazeload.io.table_reading import PathArg
from gazeload.reports.report_data import REPORT_FILES
from gazeload.study.config import Settings
from gazeload.study.folder import DataArg
from gazeload.tables.given_tables import Columns
from gazeload.tables.label_matching import LabelMap
from gazeload.tables.target import Target
from gazeload.tracking.journals import open_journal, reach_storage
from gazeload.tracking.names import ALL_TABLES, SHAP_FILE, check_model_name
from gazeload.tracking.store import Store
from gazeload_base.progress import Progress
from gazeload_pipelines.search.options import Search, Validation
from gazeload_pipelines.validation.evaluation import evaluate

_RESULT_FILES = (*(f"{name}.csv" for name in ALL_TABLES), SHAP_FILE, "metrics.json", *REPORT_FILES)


def tune(
    data: DataArg,
    target: str | Target,
    *,
    level: str | None = None,
    covariates: Sequence[str] = (),
    validation: Validation | None = None,
    search: Search | None = None,
    columns: Columns | None = None,
    settings: Settings | None = None,
    register: str | None = None,
    out: PathArg | None = None,
    store: PathArg | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    scheduler: str | None = None,
    storage: str | None = None,
    despite_errors: bool = False,
    report: bool = True,
    test: DataArg | None = None,
    test_target: str | None = None,
    test_map: LabelMap | None = None,
) -> TuneResult:
    """Tune a model under nested validation, score it on held-out rows, and log it all to a store.

    Each outer fold runs the whole search on its own training rows, and its held-out rows are scored once. The
    same search then runs on all rows, to make the model that is returned. Nothing is written until all input
    is checked. After an interruption, the same call carries on where it stopped.

    Args:
        data: A study (its folder, a `Study`, or a dict of its tables), or a feature table (a CSV or Parquet
            file, or a DataFrame). A table without tasks or gaze is tuned by its rows.
        target: The name of the label to predict, or a `Target` that also says how to read it.
        level: "line", "fragment", "trial" or "participant". By default, it is the level at which the study
            has the target.
        covariates: Columns that the gaze has to go beyond, as in `evidence`. The model never reads them.
        validation: What is held out, and in which folds. By default, each participant is left out in turn,
            and a large study is dealt into 10 folds.
        search: Which models are tried in each fold, and for how long.
        columns: How to read a feature table that gazeload did not make.
        settings: Feature settings that replace the study's own, such as `{"fixation": {"long_ms": 300}}`.
        register: A name under which to register the model, for `predict` and `serve`.
        out: A folder for the result files and the report. An earlier result in it is replaced.
        store: The MLflow store, as a folder or a URI. The default is `$MLFLOW_TRACKING_URI`, or else
            `mlruns`.
        jobs: The number of worker processes, which never changes a result. The default is one for each core,
            as far as the free memory allows.
        progress: A function that is called with the stage's name, its finished jobs and their total number.
        scheduler: The address of a Dask cluster to work on, in place of this machine's cores.
        storage: The URL of a database that keeps the search's trials, in place of files in the store.
        despite_errors: Whether to keep the trials in which `check` finds an error.
        report: Whether to write the report, which takes a few seconds. `gazeload.report` can do that later.
        test: Another study or table to score in place of folds. The model is trained on all of `data`, with
            the features that both have. The answers, scores, baselines and predictions are then all of
            `test`, and the scheme only says what the inner folds hold out and what the intervals resample.
        test_target: The label's name in `test`, where it has another.
        test_map: Each value of that label, with the value of `data` that means the same, such as
            `{1: 0, 2: 0, 3: None, 4: 1, 5: 1}`. None leaves those rows out. A label with other values than
            in `data` is refused without it.

    Returns:
        A `TuneResult`, with the three answers, the held-out scores and the model.

    Examples:
        >>> study = gazeload.simulate("study", participants=6, tasks=3)
        >>> result = gazeload.tune(
        ...     study,
        ...     "demanding",
        ...     validation=gazeload.Validation(folds=2),
        ...     search=gazeload.Search(models=["logistic"], trials=1),
        ...     register="demand",
        ...     jobs=1,
        ... )
        >>> list(result.predictions)
        ['participant', 'task', 'fragment', 'fold', 'label', 'score', 'predicted']
        >>> result.metrics["auc"] > 0.7
        True
        >>> len(result.shap) == len(result.predictions)
        True
    """
    request = TuneRequest(
        data,
        Target(target) if isinstance(target, str) else target,
        level=level,
        covariates=covariates,
        validation=validation or Validation(),
        search=search or Search(),
        columns=columns or Columns(),
        settings=settings,
        despite_errors=despite_errors,
        test=test,
        test_target=test_target,
        test_map=test_map,
    )
    if register is not None:
        check_model_name(register)
    destination = None if out is None else Destination(Path(out), _RESULT_FILES, request.input_files)

    with open_runner(jobs, scheduler, progress) as runner:
        # 1. Measure the features, give each row its label, and plan the folds.
        preparer = Preparer(runner)
        study = preparer.prepare(request)

        # 2. Test whether the gaze tells anything about the label. This needs no model.
        evidence = preparer.evidence(study)

        # 3. Open the journal, from which an interrupted call carries on.
        location = Store.at(store)
        database_url = reach_storage(storage) if storage else None
        with open_journal(location, study.work_digest, study.code_digest, database_url) as journal:
            # A store that can't be used fails now, and not after the work.
            location.ensure()

            # 4. Search and score in each outer fold, and search once more on all rows.
            evaluation = evaluate(study.plan, request.search, runner, journal)
            evaluation = with_conclusions(evaluation, study, evidence)

            # 5. Store the run. The import loads MLflow and matplotlib, for which the folds need not wait.
            from gazeload.api.tune_storing import store_study

            return store_study(
                location,
                journal,
                study,
                evaluation,
                register=register,
                destination=destination,
                with_report=report,
            )
