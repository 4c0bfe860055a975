"""From programmers' eye movements to honestly scored, servable models.

The names here are the whole public API. They are imported on first use, which keeps start-up quick.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# MLflow reads this when it is imported, and otherwise reports its use to its makers.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")

if TYPE_CHECKING:
    from gazeload.checking.checker import CheckResult, check
    from gazeload.datasets.catalogue import get_dataset
    from gazeload.datasets.demonstration import demo
    from gazeload.datasets.papers.reproduction import Reproduction, reproduce
    from gazeload.datasets.simulation.simulator import simulate
    from gazeload.estimators import GazeClassifier, GazeRegressor
    from gazeload.features.feature_tables import extract_features, list_features
    from gazeload.features.given_tables import Columns
    from gazeload.importing.import_options import Stimuli, Trials
    from gazeload.importing.importer import ImportResult, import_study
    from gazeload.importing.readers.export import Export, ExportFile
    from gazeload.importing.readers.reader_registry import reader
    from gazeload.importing.readers.reading_options import Reading
    from gazeload.modelling.model.model import Model
    from gazeload.modelling.target import Target
    from gazeload.reporting.report import report
    from gazeload.serving.prediction import predict
    from gazeload.serving.server import serve
    from gazeload.store.registered_models import load_model
    from gazeload.store.ui import ui
    from gazeload.store.versions import Promotion, list_models, promote
    from gazeload.study.folder import Study, read_study
    from gazeload.tuning.comparison import GroupComparison, importance
    from gazeload.tuning.result import TuneResult
    from gazeload.tuning.tuner import tune
    from gazeload_base.errors import GazeloadError, InputError, StoreError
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
    "gazeload.checking.checker": ["CheckResult", "check"],
    "gazeload.tuning.comparison": ["GroupComparison", "importance"],
    "gazeload.datasets.catalogue": ["get_dataset"],
    "gazeload.datasets.demonstration": ["demo"],
    "gazeload_base.errors": ["GazeloadError", "InputError", "StoreError"],
    "gazeload.estimators": ["GazeClassifier", "GazeRegressor"],
    "gazeload.features.given_tables": ["Columns"],
    "gazeload.features.feature_tables": ["extract_features", "list_features"],
    "gazeload.importing.import_options": ["Stimuli", "Trials"],
    "gazeload.importing.importer": ["ImportResult", "import_study"],
    "gazeload.modelling.model.model": ["Model"],
    "gazeload.serving.prediction": ["predict"],
    "gazeload.importing.readers.export": ["Export", "ExportFile"],
    "gazeload.importing.readers.reading_options": ["Reading"],
    "gazeload.importing.readers.reader_registry": ["reader"],
    "gazeload.reporting.report": ["report"],
    "gazeload.datasets.papers.reproduction": ["Reproduction", "reproduce"],
    "gazeload.serving.server": ["serve"],
    "gazeload.datasets.simulation.simulator": ["simulate"],
    "gazeload.store.registered_models": ["load_model"],
    "gazeload.store.ui": ["ui"],
    "gazeload.store.versions": ["Promotion", "list_models", "promote"],
    "gazeload.study.folder": ["Study", "read_study"],
    "gazeload.modelling.target": ["Target"],
    "gazeload.tuning.result": ["TuneResult"],
    "gazeload.tuning.tuner": ["tune"],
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
