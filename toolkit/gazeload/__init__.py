"""From programmers' eye movements to honestly scored, servable models.

The names here are the whole public API. They are imported on first use, which keeps start-up quick.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# MLflow reads this when it is imported, and otherwise reports its use to its makers.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")

if TYPE_CHECKING:
    from gazeload.checking.study import CheckResult, check
    from gazeload.comparison import GroupComparison, importance
    from gazeload.datasets.catalogue import get_dataset
    from gazeload.demonstration import demo
    from gazeload.errors import GazeloadError, InputError, StoreError
    from gazeload.estimators import GazeClassifier, GazeRegressor
    from gazeload.feature_tables import Columns, extract_features, list_features
    from gazeload.importing.options import Stimuli, Trials
    from gazeload.importing.study import ImportResult, import_study
    from gazeload.model.model import Model
    from gazeload.prediction import predict
    from gazeload.readers.export import Export, ExportFile
    from gazeload.readers.options import Reading
    from gazeload.readers.registry import reader
    from gazeload.reporting.report import report
    from gazeload.reproduction import Reproduction, reproduce
    from gazeload.serving import serve
    from gazeload.simulation.study import simulate
    from gazeload.store.registry import load_model
    from gazeload.store.ui import ui
    from gazeload.store.versions import Promotion, list_models, promote
    from gazeload.study.folder import Study, read_study
    from gazeload.targets import Target
    from gazeload.tuning import TuneResult, tune
    from gazeload_features.core.gaze import Gaze
    from gazeload_features.core.registry import measure
    from gazeload_features.screen.boxes import Editor
    from gazeload_features.signals.detection import Detection
    from gazeload_pipelines.data.schemes import (
        ParticipantSplit,
        ParticipantTaskSplit,
        TaskSplit,
        register_scheme,
    )
    from gazeload_pipelines.ensemble import UndersamplingEnsemble
    from gazeload_pipelines.families.family_registry import register_model
    from gazeload_pipelines.search.options import Search, Validation

_HOMES = {
    "gazeload.checking.study": ["CheckResult", "check"],
    "gazeload.comparison": ["GroupComparison", "importance"],
    "gazeload.datasets.catalogue": ["get_dataset"],
    "gazeload.demonstration": ["demo"],
    "gazeload.errors": ["GazeloadError", "InputError", "StoreError"],
    "gazeload.estimators": ["GazeClassifier", "GazeRegressor"],
    "gazeload.feature_tables": ["Columns", "extract_features", "list_features"],
    "gazeload.importing.options": ["Stimuli", "Trials"],
    "gazeload.importing.study": ["ImportResult", "import_study"],
    "gazeload.model.model": ["Model"],
    "gazeload.prediction": ["predict"],
    "gazeload.readers.export": ["Export", "ExportFile"],
    "gazeload.readers.options": ["Reading"],
    "gazeload.readers.registry": ["reader"],
    "gazeload.reporting.report": ["report"],
    "gazeload.reproduction": ["Reproduction", "reproduce"],
    "gazeload.serving": ["serve"],
    "gazeload.simulation.study": ["simulate"],
    "gazeload.store.registry": ["load_model"],
    "gazeload.store.ui": ["ui"],
    "gazeload.store.versions": ["Promotion", "list_models", "promote"],
    "gazeload.study.folder": ["Study", "read_study"],
    "gazeload.targets": ["Target"],
    "gazeload.tuning": ["TuneResult", "tune"],
    "gazeload_features.core.gaze": ["Gaze"],
    "gazeload_features.core.registry": ["measure"],
    "gazeload_features.screen.boxes": ["Editor"],
    "gazeload_features.signals.detection": ["Detection"],
    "gazeload_pipelines.ensemble": ["UndersamplingEnsemble"],
    "gazeload_pipelines.families.family_registry": ["register_model"],
    "gazeload_pipelines.search.options": ["Search", "Validation"],
    "gazeload_pipelines.data.schemes": [
        "ParticipantSplit",
        "ParticipantTaskSplit",
        "TaskSplit",
        "register_scheme",
    ],
}
__all__ = [
    "CheckResult",
    "Columns",
    "Detection",
    "Editor",
    "Export",
    "ExportFile",
    "Gaze",
    "GazeClassifier",
    "GazeRegressor",
    "GazeloadError",
    "GroupComparison",
    "ImportResult",
    "InputError",
    "Model",
    "ParticipantSplit",
    "ParticipantTaskSplit",
    "Promotion",
    "Reading",
    "Reproduction",
    "Search",
    "Stimuli",
    "StoreError",
    "Study",
    "Target",
    "TaskSplit",
    "Trials",
    "TuneResult",
    "UndersamplingEnsemble",
    "Validation",
    "check",
    "demo",
    "extract_features",
    "get_dataset",
    "import_study",
    "importance",
    "list_features",
    "list_models",
    "load_model",
    "measure",
    "predict",
    "promote",
    "read_study",
    "reader",
    "register_model",
    "register_scheme",
    "report",
    "reproduce",
    "serve",
    "simulate",
    "tune",
    "ui",
]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'gazeload' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
