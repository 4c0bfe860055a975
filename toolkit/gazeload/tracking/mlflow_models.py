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
from gazeload.tracking.registry import as_model, check_ready, own_measures, plugins_by_measure
from gazeload.tracking.store import quiet_mlflow
from gazeload_base.errors import InputError
from gazeload_base.findings import notice
from gazeload_base.wording import some
from gazeload_features.core.levels import ROW
from gazeload_pipelines.models.skops_files import foreign_types

_ENTRY = Path(__file__).with_name("mlflow_entry.py")
_IDS = ("participant", "task", "family", "file", "fragment")
# The entry point, which can't be imported from, has the same name.
_WHOLE_INPUT = "gazeload_input"
# Run with an exported folder's path. Loading it puts the folder's own copy of gazeload first on the path.
_TRY_EXPORT = """
import sys, mlflow.pyfunc
mlflow.pyfunc.load_model(sys.argv[1])
import gazeload, gazeload.tracking.registry as readiness
readiness.require_measures(dict.fromkeys(sys.argv[3:], ""))
readiness.score_once(gazeload.Model.load(sys.argv[2]))
"""


def _signature(model: Model) -> ModelSignature:
    """Declare the ids and the other text as strings, which MLflow's server would otherwise read as numbers.

    Each column is optional, as a model takes either features or fixations. Numbers may have any type: as
    `long`, a line 1.7 would become 1, and as `double`, integers would be refused.
    """
    trained = model.trained
    # Headers are matched in any case, and under the names that the training data had.
    text = [spelling for name in _IDS for spelling in (name, name.title(), name.upper())]
    text = [] if model.level == ROW else [*text, "word"]
    text += [*trained.inputs.extra_keys, *trained.inputs.text]
    for aliases in (trained.inputs.aliases, trained.study_memory.aliases if trained.study_memory else {}):
        text += [theirs for ours, theirs in aliases.items() if ours in text]
    types: dict[str, Any] = dict.fromkeys(text, "string")
    of_fixations = () if model.level == ROW else SCHEMAS["fixations"].columns
    for name in (*of_fixations, *trained.inputs.groups, _WHOLE_INPUT):
        types.setdefault(name, AnyType())
    return ModelSignature(
        inputs=Schema([ColSpec(kind, name, required=False) for name, kind in types.items()]),
        params=ParamSchema(
            [ParamSpec(option.name, "boolean", option.default) for option in fields(ScoringOptions)]
        ),
    )


def write_mlflow_model(model: Model, folder: Path, requirements: Sequence[str] = (), **options: Any) -> None:
    """Write a model in MLflow's format. The `options` are those of `mlflow.pyfunc.save_model`."""
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(), quiet_mlflow():
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        model.save(Path(scratch, BUNDLE))
        mlflow.pyfunc.save_model(
            path=str(folder),
            python_model=str(_ENTRY),
            artifacts={BUNDLE: str(Path(scratch, BUNDLE))},
            signature=_signature(model),
            # gazeload itself is not listed: it is in no package index, where its name could be anyone's.
            pip_requirements=list(requirements)
            or [f"{name}=={number}" for name, number in model.trained.libraries.items()],
            metadata={"target": model.target.name, "level": model.level, PLUGINS: plugins_by_measure(model)},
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
    model = as_model(reference, store)
    check_ready(model)
    plugins = {plugin.__name__: str(plugin.__file__) for plugin in loaded_plugins}
    measures, types = own_measures(model), _own_types(model)
    if unreachable := [key for key, module in measures.items() if module not in plugins]:
        raise _not_exportable(unreachable)
    if types and not plugins:
        raise _not_exportable(types)
    if encoders := model.trained.inputs.encoders:
        notice(
            f"The folder does not hold the encoder {some(encoders)}. It must be found where the "
            "folder is served."
        )
    with staged_folder(Path(folder)) as scratch:
        code = [*(str(files(package)) for package in PACKAGES), *plugins.values()]
        requirements = _requirements(model, _libraries_behind(types))
        write_mlflow_model(
            model, scratch, requirements, code_paths=code, model_config={"plugins": [*plugins]}
        )
        if plugins:
            _try_by_itself(scratch, measures)
        for compiled in list(scratch.rglob("__pycache__")):
            shutil.rmtree(compiled)
    return Path(folder)


def _own_types(model: Model) -> list[str]:
    """List the classes and functions in the model that only the user's own code makes loadable."""
    with tempfile.TemporaryDirectory() as scratch:
        model.save(Path(scratch, BUNDLE))
        stored = [path.read_bytes() for path in Path(scratch).rglob("*.skops")]
    return sorted({name for content in stored for name in foreign_types(content)})


def _not_exportable(names: Sequence[str]) -> InputError:
    return InputError(
        f"The model uses {some(names)}, whose code can't be exported from here. Put it into a file, and "
        "export on the command line with that file as a plugin."
    )


def _try_by_itself(folder: Path, measures: Iterable[str]) -> None:
    """Load an exported folder and make it score, in a process that has no other code of the user's."""
    # These flags keep PYTHONPATH and the working folder off the path.
    python = [sys.executable, "-E", "-P"]
    command = [*python, "-c", _TRY_EXPORT, str(folder), str(folder / "artifacts" / BUNDLE), *measures]
    tried = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if tried.returncode:
        cause = tried.stderr.strip().rpartition("\n")[2]
        raise InputError(
            f"The exported model could not score by itself, so nothing is written ({cause}). Give every file "
            "of your own that it needs as a plugin, each before those that import it."
        )


def _libraries_behind(types: Sequence[str]) -> list[str]:
    """Name the installed distributions that these types come from."""
    if not types:
        return []
    distributions = packages_distributions()
    packages = {name.partition(".")[0] for name in types} - set(PACKAGES)
    return sorted(name for package in packages for name in distributions.get(package, []))


def _requirements(model: Model, others: Sequence[str]) -> list[str]:
    """Pin all that gazeload and this model need, and these `others`, at the versions that are installed."""
    needed = [one for one in map(Requirement, requires("gazeload") or []) if "extra" not in str(one.marker)]
    versions = library_versions([*(one.name for one in needed), *model.trained.libraries, *others])
    # Each system has XGBoost under one of two names, and a model must be read by the version that wrote it.
    versions |= dict.fromkeys(["xgboost", "xgboost-cpu"], versions.get("xgboost") or versions["xgboost-cpu"])
    markers = {one.name: f"; {one.marker}" for one in needed if one.marker}
    return [f"{name}=={number}{markers.get(name, '')}" for name, number in versions.items()]
