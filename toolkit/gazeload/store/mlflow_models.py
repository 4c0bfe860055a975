"""A model in MLflow's format: as a run stores it, and as a folder that needs no gazeload."""

import shutil
import tempfile
import warnings
from collections.abc import Sequence
from dataclasses import fields
from importlib.metadata import requires
from importlib.resources import files
from pathlib import Path
from typing import Any

import mlflow.pyfunc
from mlflow.models import ModelSignature
from mlflow.types import ParamSchema, ParamSpec
from packaging.requirements import Requirement

from gazeload.files.staging import check_folder_destination, staged_folder
from gazeload.files.table_reading import PathArg
from gazeload.prediction.model import Model
from gazeload.prediction.scoring import Asked
from gazeload.runtime.code_identity import PACKAGES, library_versions
from gazeload.runtime.plugins import loaded_plugins
from gazeload.store.names import BUNDLE
from gazeload.store.registered_models import as_model
from gazeload_base.errors import InputError
from gazeload_base.listing import some
from gazeload_base.policy import notice
from gazeload_features.core.registry import MEASURES, measure_key

_ENTRY = Path(__file__).with_name("mlflow_entry.py")


def write_mlflow_model(model: Model, folder: Path, requirements: Sequence[str] = (), **options: Any) -> None:
    # MLflow drops the params of a model without a signature. One for the inputs would coerce ids and numbers.
    params = ParamSchema([ParamSpec(one.name, "boolean", one.default) for one in fields(Asked)])
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        model.save(Path(scratch, BUNDLE))
        mlflow.pyfunc.save_model(
            path=str(folder),
            python_model=str(_ENTRY),
            artifacts={BUNDLE: str(Path(scratch, BUNDLE))},
            signature=ModelSignature(params=params),
            # gazeload itself is not listed: it is in no package index, where its name could be anyone's.
            pip_requirements=list(requirements)
            or [f"{name}=={number}" for name, number in model.trained.libraries.items()],
            metadata={"target": model.target.name, "level": model.level},
            **options,
        )
    # MLflow records where the files were. That tells of this machine, and a Windows path fails on Linux.
    described = mlflow.models.Model.load(str(folder))
    flavor = described.flavors["python_function"]
    flavor["model_code_path"] = _ENTRY.name
    flavor["artifacts"] = {BUNDLE: dict.fromkeys(["path", "uri"], f"artifacts/{BUNDLE}")}
    described.save(str(folder / "MLmodel"))


def export_model(reference: str | Model, folder: PathArg, *, store: PathArg | None = None) -> Path:
    """Write a model as a folder that stock MLflow serves on a machine without gazeload.

    The folder has a copy of gazeload's code and of any plugins that are loaded, and pins the other libraries.

    Args:
        reference: A `Model`, or the name of a registered one: `NAME`, `NAME@ALIAS` or `NAME@VERSION`.
        folder: A new or empty folder.
        store: The MLflow store, as a folder or a URI. The default is `$MLFLOW_TRACKING_URI`, or else
            `mlruns`.

    Returns:
        The folder.

    Examples:
        >>> # The example of `tune` has registered this model.
        >>> (gazeload.export_model("demand", "exported") / "MLmodel").exists()
        True
    """
    check_folder_destination(Path(folder), empty=True)
    model, plugins = as_model(reference, store), {one.__name__: str(one.__file__) for one in loaded_plugins}
    inputs = model.trained.inputs
    measures = [MEASURES[key] for key in dict.fromkeys(map(measure_key, inputs.groups)) if key in MEASURES]
    if own := [one.key for one in measures if not one.is_built_in and one.compute.__module__ not in plugins]:
        raise InputError(
            f"The model uses {some(own)}, whose code can't be exported from here. Put it into a file, and "
            "export on the command line with that file as a plugin."
        )
    if inputs.encoders:
        notice(
            f"The folder does not hold the encoder {some(inputs.encoders)}. It must be found where the "
            "folder is served."
        )
    with staged_folder(Path(folder)) as scratch:
        code = [*(str(files(package)) for package in PACKAGES), *plugins.values()]
        write_mlflow_model(
            model, scratch, _requirements(model), code_paths=code, model_config={"plugins": [*plugins]}
        )
        for compiled in list(scratch.rglob("__pycache__")):
            shutil.rmtree(compiled)
    return Path(folder)


def _requirements(model: Model) -> list[str]:
    """All that gazeload and this model need, at the versions that are installed here."""
    needed = [one for one in map(Requirement, requires("gazeload") or []) if "extra" not in str(one.marker)]
    versions = library_versions([*(one.name for one in needed), *model.trained.libraries])
    # Each system has XGBoost under one of two names, and a model must be read by the version that wrote it.
    versions |= dict.fromkeys(["xgboost", "xgboost-cpu"], versions.get("xgboost") or versions["xgboost-cpu"])
    markers = {one.name: f"; {one.marker}" for one in needed if one.marker}
    return [f"{name}=={number}{markers.get(name, '')}" for name, number in versions.items()]
