"""From programmers' eye movements to honestly scored, servable models.

The names here are the whole public API. They are imported on first use, which keeps start-up quick.
"""

import os
from importlib import import_module
from typing import Any

__version__ = "0.4.0"
# MLflow reads this when it is imported, and otherwise reports its use to its makers.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")

_NAMES_BY_MODULE = {
    "gazeload.checking.checker": ["CheckResult", "check"],
    "gazeload.datasets.catalogue": ["get_dataset"],
    "gazeload.datasets.demonstration": ["demo"],
    "gazeload.datasets.papers.reproduction": ["Reproduction", "reproduce"],
    "gazeload.datasets.simulation.simulator": ["simulate"],
    "gazeload.describing.describer": ["Description", "describe"],
    "gazeload.estimators": ["GazeClassifier", "GazeRegressor", "as_estimator"],
    "gazeload.features.feature_tables": ["extract_features", "list_features"],
    "gazeload.features.given_tables": ["Columns"],
    "gazeload.importing.import_options": ["Stimuli", "Trials"],
    "gazeload.importing.importer": ["ImportResult", "import_study"],
    "gazeload.importing.readers.export": ["Export", "ExportFile"],
    "gazeload.importing.readers.reader_registry": ["reader"],
    "gazeload.importing.readers.reading_options": ["Reading"],
    "gazeload.inference.gaze_evidence": ["Evidence", "evidence"],
    "gazeload.prediction.model": ["Model"],
    "gazeload.modelling.target": ["Target"],
    "gazeload.reporting.report": ["report"],
    "gazeload.serving.prediction": ["predict"],
    "gazeload.serving.server": ["serve"],
    "gazeload.store.mlflow_models": ["export_model"],
    "gazeload.store.registered_models": ["load_model"],
    "gazeload.store.ui": ["ui"],
    "gazeload.store.versions": ["Promotion", "list_models", "promote"],
    "gazeload.study.folder": ["Study", "read_study"],
    "gazeload.tuning.comparison": ["GroupComparison", "importance"],
    "gazeload.tuning.result": ["TuneResult"],
    "gazeload.tuning.tuner": ["tune"],
    "gazeload_base.errors": ["GazeloadError", "InputError", "StoreError"],
    "gazeload_features.core.gaze": ["Gaze"],
    "gazeload_features.core.registry": ["measure"],
    "gazeload_features.screen.boxes": ["Editor"],
    "gazeload_features.signals.detection": ["Detection"],
    "gazeload_pipelines.data.schemes": [
        "ParticipantSplit",
        "ParticipantTaskSplit",
        "TaskSplit",
        "register_scheme",
    ],
    "gazeload_pipelines.ensemble": ["UndersamplingEnsemble"],
    "gazeload_pipelines.families.family_registry": ["register_model"],
    "gazeload_pipelines.search.options": ["Search", "Validation"],
    "gazeload_pipelines.validation.baselines.baseline_registry": ["baseline"],
}
_HOMES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gazeload' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
