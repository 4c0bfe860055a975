"""A model in MLflow's format: as a run stores it, and as a folder that needs no gazeload."""

import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import fields
from importlib.metadata import packages_distributions, requires
from importlib.resources import files
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import numpy as np
import pandas as pd
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType
from packaging.requirements import Requirement

from gazeload.io.cache import PACKAGES, library_versions
from gazeload.io.plugins import loaded_plugins
from gazeload.io.staging import check_folder_destination, staged_folder
from gazeload.io.table_reading import PathArg
from gazeload.model.model import Model
from gazeload.model.scoring import ScoringOptions
from gazeload.study.schema import SCHEMAS
from gazeload.tracking.names import BUNDLE, PLUGINS
from gazeload.tracking.readiness import check_ready, modules_by_measure, plugins_by_measure
from gazeload.tracking.registry import as_model
from gazeload.tracking.store import quiet_mlflow
from gazeload_base.errors import InputError
from gazeload_base.findings import notice
from gazeload_base.wording import some
from gazeload_features.core.levels import ROW
from gazeload_pipelines.models.skops_files import foreign_types
from gazeload_pipelines.targets.metrics import Predictions

_ENTRY = Path(__file__).with_name("mlflow_entry.py")
_ID_COLUMNS = ("participant", "task", "family", "file", "fragment")
_TYPE_BY_DTYPE_KIND = {"f": "double", "i": "long"}
# The entry point has the same constant, but can't be imported from.
_WHOLE_INPUT = "gazeload_input"
# Loading an exported folder puts its own copy of gazeload first on the path.
_CHECK_EXPORT_SCRIPT = """
import sys
import mlflow.pyfunc

folder, bundle, *measures = sys.argv[1:]
mlflow.pyfunc.load_model(folder)

import gazeload
from gazeload.tracking.readiness import require_measures, score_once

require_measures(dict.fromkeys(measures, ""))
score_once(gazeload.Model.load(bundle))
"""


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
    folder = Path(folder)
    check_folder_destination(folder, empty=True)
    model = as_model(reference, store)
    check_ready(model)

    plugin_files = {plugin.__name__: str(plugin.__file__) for plugin in loaded_plugins}
    measure_modules = modules_by_measure(model)
    foreign = _foreign_types(model)
    measures_left_behind = [key for key, module in measure_modules.items() if module not in plugin_files]
    if measures_left_behind:
        raise _not_exportable(measures_left_behind)
    if foreign and not plugin_files:
        raise _not_exportable(foreign)
    encoders = model.trained.inputs.encoders
    if encoders:
        notice(
            f"The folder does not hold the encoder {some(encoders)}. It must be found where the "
            "folder is served."
        )

    with staged_folder(folder) as scratch:
        package_folders = [str(files(package)) for package in PACKAGES]
        write_mlflow_model(
            model,
            scratch,
            _pinned_requirements(model, _distributions_of(foreign)),
            code_paths=[*package_folders, *plugin_files.values()],
            model_config={"plugins": list(plugin_files)},
        )
        if plugin_files:
            _check_export(scratch, measure_modules)
        for compiled in list(scratch.rglob("__pycache__")):
            shutil.rmtree(compiled)
    return folder


def write_mlflow_model(model: Model, folder: Path, requirements: Sequence[str] = (), **options: Any) -> None:
    """Write a model in MLflow's format. The `options` are those of `mlflow.pyfunc.save_model`."""
    if not requirements:
        # gazeload itself is not listed: it is in no package index, where its name could be anyone's.
        requirements = [f"{name}=={version}" for name, version in model.trained.libraries.items()]
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(), quiet_mlflow():
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        bundle = Path(scratch, BUNDLE)
        model.save(bundle)
        mlflow.pyfunc.save_model(
            path=str(folder),
            python_model=str(_ENTRY),
            artifacts={BUNDLE: str(bundle)},
            signature=_signature(model),
            pip_requirements=list(requirements),
            metadata={
                "description": model.trained.description,
                "target": model.target.name,
                "level": model.level,
                PLUGINS: plugins_by_measure(model),
            },
            **options,
        )
    _make_paths_relative(folder)


def _make_paths_relative(folder: Path) -> None:
    """Take MLflow's absolute paths out of a model. They tell of this machine, and Windows' fail on Linux."""
    description = mlflow.models.Model.load(str(folder))
    flavor = description.flavors["python_function"]
    bundle = f"artifacts/{BUNDLE}"
    flavor["model_code_path"] = _ENTRY.name
    flavor["artifacts"] = {BUNDLE: {"path": bundle, "uri": bundle}}
    description.save(str(folder / "MLmodel"))


def _signature(model: Model) -> ModelSignature:
    """Declare the ids and the other text as strings, which MLflow's server would otherwise read as numbers.

    Each column is optional, as a model takes either features or fixations. Numbers may have any type: as
    `long`, a line 1.7 would become 1, and as `double`, integers would be refused.
    """
    other_columns: list[str] = []
    if model.level != ROW:
        other_columns += SCHEMAS["fixations"].columns
    other_columns += [*model.trained.inputs.groups, _WHOLE_INPUT]

    types: dict[str, Any] = dict.fromkeys(_text_columns(model), "string")
    for name in other_columns:
        types.setdefault(name, AnyType())
    columns = [ColSpec(column_type, name, required=False) for name, column_type in types.items()]
    params = [ParamSpec(option.name, "boolean", option.default) for option in fields(ScoringOptions)]
    return ModelSignature(inputs=Schema(columns), outputs=_output_schema(model), params=ParamSchema(params))


def _output_schema(model: Model) -> Schema:
    """Declare the columns of `Model.predict`, without the explanations that its options add."""
    trained = model.trained
    columns = []
    # `file` is a key only where the data name their files.
    for key in trained.inputs.result_keys(pd.DataFrame(columns=["file", "line", "fragment"])):
        key_type = "long" if key in ("line", ROW) else "string"
        columns.append(ColSpec(key_type, key, required=key != "file"))

    kind = trained.kind
    scores = np.ones((1, len(kind.outputs))) if kind.outputs else np.ones(1)
    for name, values in kind.columns(Predictions(scores, predicted=np.ones(1))).items():
        columns.append(ColSpec(_TYPE_BY_DTYPE_KIND.get(values.dtype.kind, "string"), name))
    columns.append(ColSpec("string", "warning", required=False))
    return Schema(columns)


def _text_columns(model: Model) -> list[str]:
    """List the headers under which a model takes text: in the usual letter cases, and as in training."""
    inputs = model.trained.inputs
    columns = []
    if model.level != ROW:
        for name in _ID_COLUMNS:
            columns += [name, name.title(), name.upper()]
        columns.append("word")
    columns += [*inputs.extra_keys, *inputs.text]

    alias_maps = [inputs.aliases]
    if model.trained.study_memory:
        alias_maps.append(model.trained.study_memory.aliases)
    for aliases in alias_maps:
        columns += [users_name for our_name, users_name in aliases.items() if our_name in columns]
    return columns


def _foreign_types(model: Model) -> list[str]:
    """List the classes and functions in the model that only the user's own code makes loadable."""
    names: set[str] = set()
    with tempfile.TemporaryDirectory() as scratch:
        model.save(Path(scratch, BUNDLE))
        for path in Path(scratch).rglob("*.skops"):
            names.update(foreign_types(path.read_bytes()))
    return sorted(names)


def _not_exportable(names: Sequence[str]) -> InputError:
    return InputError(
        f"The model uses {some(names)}, whose code can't be exported from here. Put it into a file, and "
        "export on the command line with that file as a plugin."
    )


def _check_export(folder: Path, measures: Iterable[str]) -> None:
    """Load an exported folder and make it score, in a process that has no other code of the user's."""
    bundle = folder / "artifacts" / BUNDLE
    # These flags keep PYTHONPATH and the working folder off the path.
    python = [sys.executable, "-E", "-P"]
    command = [*python, "-c", _CHECK_EXPORT_SCRIPT, str(folder), str(bundle), *measures]
    process = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if process.returncode:
        last_line = process.stderr.strip().rpartition("\n")[2]
        raise InputError(
            f"The exported model could not score by itself, so nothing is written ({last_line}). Give every "
            "file of your own that it needs as a plugin, each before those that import it."
        )


def _distributions_of(type_names: Sequence[str]) -> list[str]:
    """Name the installed distributions that these types come from."""
    if not type_names:
        # Listing all distributions is slow.
        return []
    distributions = packages_distributions()
    packages = {name.partition(".")[0] for name in type_names} - set(PACKAGES)
    return sorted(name for package in packages for name in distributions.get(package, []))


def _pinned_requirements(model: Model, others: Sequence[str]) -> list[str]:
    """Pin all that gazeload and this model need, and these `others`, at the versions that are installed."""
    declared = [Requirement(line) for line in requires("gazeload") or []]
    needed = [requirement for requirement in declared if "extra" not in str(requirement.marker)]
    needed_names = [requirement.name for requirement in needed]
    versions = library_versions([*needed_names, *model.trained.libraries, *others])

    # Each system has XGBoost under one of two names, and a model must be read by the version that wrote it.
    xgboost_version = versions.get("xgboost") or versions["xgboost-cpu"]
    versions["xgboost"] = xgboost_version
    versions["xgboost-cpu"] = xgboost_version

    pins = {name: f"{name}=={version}" for name, version in versions.items()}
    for requirement in needed:
        if requirement.marker and requirement.name in pins:
            pins[requirement.name] += f"; {requirement.marker}"
    return list(pins.values())
