"""The main job: tune under nested validation, track the study, and register the model."""

import hashlib
import shutil
import tempfile
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from gazeload.errors import InputError, as_input_errors
from gazeload.feature_tables import Columns
from gazeload.model.background import Background
from gazeload.model.extraction import Extraction
from gazeload.model.familiar import Familiar
from gazeload.model.model import Model
from gazeload.model.needs import needed_inputs
from gazeload.notices import notice
from gazeload.reporting.material import read_material, write_material
from gazeload.reporting.report import write_report
from gazeload.store import registry
from gazeload.store.location import Store
from gazeload.store.record import RECORD_FOLDER, format_tags, write_record
from gazeload.store.runs import log_study, open_run
from gazeload.study.config import Settings
from gazeload.study.unseen import unseen_lines
from gazeload.tables.reading import PathArg
from gazeload.tables.writing import check_folder_destination, staged_folder, write_json, write_table
from gazeload.targets import Target
from gazeload.training import DataArg, load_training_table
from gazeload.training_series import with_series_for
from gazeload_features.notices import some
from gazeload_pipelines.evaluation import evaluate
from gazeload_pipelines.families import families_for
from gazeload_pipelines.options import Search, Validation
from gazeload_pipelines.parallel import Progress, Runner
from gazeload_pipelines.permutation import null_scores
from gazeload_pipelines.plan import Plan, make_plan
from gazeload_pipelines.summary import Summary, summarise


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TuneResult:
    """Every figure is from held-out rows. `model` is refitted on all rows.

    `reference` loads the registered version (`NAME`, or `NAME@VERSION` where another is the champion), and
    is None when nothing was registered. `unseen` lists the lines that nobody looked at.
    """

    run_id: str
    metrics: dict[str, Any]
    predictions: pd.DataFrame
    importance: pd.DataFrame
    folds: pd.DataFrame
    trials: pd.DataFrame
    model: Model
    reference: str | None
    unseen: pd.DataFrame = field(default_factory=lambda: unseen_lines(None))

    def __repr__(self) -> str:
        return f"TuneResult(run_id={self.run_id!r}, verdict={self.metrics['verdict']!r})"


@as_input_errors()
def tune(
    data: DataArg,
    target: str | Target,
    *,
    level: str | None = None,
    validation: Validation | None = None,
    search: Search | None = None,
    columns: Columns | None = None,
    settings: Settings | None = None,
    register: str | None = None,
    out: PathArg | None = None,
    store: PathArg | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> TuneResult:
    """Tune a model on a study or a feature table (CSV, Parquet or a DataFrame), and log it to `store`.

    `settings` overrides the study's feature settings. `register` names the model in the registry, and `out`
    is a folder for the result files. `jobs` defaults to all cores and never changes a result. `progress`
    hears the stage, its finished jobs and their number. Nothing is written until all input is checked.
    """
    target = Target(target) if isinstance(target, str) else target
    validation, search, runner = validation or Validation(), search or Search(), Runner(jobs, progress)
    if register is not None:
        registry.check_model_name(register)
    if out is not None:
        check_folder_destination(Path(out))
    training, study = load_training_table(data, target, level, columns or Columns(), search, settings)
    plan = make_plan(training.dataset(), validation)
    _check_search(plan, search)
    training = with_series_for(training, study, search, progress)
    if training.inputs.series:
        plan = replace(plan, data=training.dataset())
    location = Store.at(store)
    experiment = location.ensure()

    evaluation = evaluate(plan, search, runner)
    summary = summarise(evaluation, null_scores(plan, search, runner))
    _tell_of_one_class_folds(summary)
    extraction = Extraction.of(study, study.config.feature_settings(settings)) if study else None
    unseen = unseen_lines(study)
    familiar, background = (
        Familiar.of(training.gaze_features(), study),
        Background.of(plan.data, validation.seed),
    )
    predictor = evaluation.final.predictor
    model = Model(
        replace(target, kind=training.kind), training.inputs, predictor, extraction, familiar, background
    )
    facts = {
        "target": target.name,
        "kind": training.kind,
        "level": model.level,
        **asdict(validation),
        "rows": len(plan.data),
        "participants": plan.data.keys["participant"].nunique(),
        "tasks": plan.data.keys["task"].nunique(),
        "unseen_lines": len(unseen),
        "encoders": list(training.inputs.encoders),
        "simulated": bool(study and study.config.simulated),
        "data_fingerprint": training.fingerprint(),
        "folds_fingerprint": plan.fingerprint(),
        "labels_fingerprint": hashlib.sha256(plan.data.labels.tobytes()).hexdigest()[:16],
        "inputs": needed_inputs(training.inputs, study is None or model.level in study.ready_made),
    }
    chosen = {
        "cut": target.cut,
        "positive": target.positive,
        "search": asdict(search) | {"encoders": facts["encoders"]},
        "features": extraction and extraction.settings.model_dump(),
        "final": {f"recipe_{rank}": recipe for rank, recipe in enumerate(evaluation.final.recipes, 1)},
    }
    name = f"{target.name}, {model.level}, new {validation.scheme}" + " (simulated)" * facts["simulated"]
    tags = {**format_tags(), "mlflow.note.content": summary.metrics["verdict"]}
    reference = None
    with location.client() as client, tempfile.TemporaryDirectory() as scratch:
        with open_run(client, experiment, name, tags) as run_id:
            metrics = {**summary.metrics, "study": {"run_id": run_id, **facts, **chosen}}
            _write_results(summary, unseen, metrics, Path(scratch))
            write_record(training, plan, search, summary, Path(scratch))
            libraries = registry.library_versions(model)
            write_material(study, target.name, model.level, libraries, Path(scratch))
            write_report(read_material(Path(scratch)), Path(scratch))
            registry.write_mlflow_model(model, Path(scratch, registry.MODEL_FOLDER))
            log_study(client, run_id, facts | chosen, libraries, summary, Path(scratch))
        if out is not None:
            with staged_folder(Path(out)) as folder:
                shutil.copytree(
                    scratch,
                    folder,
                    dirs_exist_ok=True,
                    ignore=shutil.ignore_patterns(RECORD_FOLDER, registry.MODEL_FOLDER),
                )
        if register is not None:
            version, is_champion = registry.register(client, register, run_id, _version_tags(facts, metrics))
            reference = register if is_champion else f"{register}@{version}"
    return TuneResult(
        run_id=run_id,
        metrics=metrics,
        predictions=summary.predictions,
        importance=summary.importance,
        folds=summary.folds,
        trials=summary.trials,
        model=model,
        reference=reference,
        unseen=unseen,
    )


def _check_search(plan: Plan, search: Search) -> None:
    families = families_for(search, plan.data)
    if search.trials is not None and search.trials < len(families):
        untried = [family.name for family in families[search.trials :]]
        notice(f"Each model's defaults take one trial, so {search.trials} leave out {some(untried)}.")
    if search.encoders != Search().encoders and not any(family.reads_code for family in families):
        notice("No model here reads the code, so no encoder is used. --model sequence does.")
    if search.history and "family" in plan.scheme.held_out:
        notice("A new task has no history, so --history adds nothing under this scheme.")
    if clashing := {"fold", "repeat", "label", "score", "predicted", "baseline"} & set(plan.data.keys):
        raise InputError(f"The key '{min(clashing)}' is also a column of the results. Rename it.")


def _tell_of_one_class_folds(summary: Summary) -> None:
    one_class = summary.metrics["one_class_folds"]
    if one_class["train"]:
        notice(f"Without {some(one_class['train'])}, all training rows have one label, and it is predicted.")
    if one_class["test"]:
        notice(
            f"In {len(one_class['test'])} of {len(summary.folds)} folds the held-out labels are all alike. "
            "They count in the pooled scores, but have no ranking score of their own."
        )


def _write_results(summary: Summary, unseen: pd.DataFrame, metrics: dict[str, Any], folder: Path) -> None:
    for name in ("predictions", "importance", "folds", "trials"):
        write_table(getattr(summary, name), folder / f"{name}.csv")
    write_table(unseen, folder / "unseen.csv")
    write_json(metrics, folder / "metrics.json")


def _version_tags(facts: dict[str, Any], metrics: dict[str, Any]) -> dict[str, str]:
    shown = {
        name: facts[name]
        for name in (
            "target",
            "level",
            "scheme",
            "simulated",
            "inputs",
            "folds_fingerprint",
            "labels_fingerprint",
        )
    }
    shown |= {name: metrics[name] for name in (metrics["primary_metric"], "beats_baselines")}
    return {name: str(value) for name, value in shown.items()}
