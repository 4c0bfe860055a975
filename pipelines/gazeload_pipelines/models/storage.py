"""A predictor as data: JSON, native booster files, skops and arrays. Nothing here is pickled."""

import hashlib
import io
import json
import sys
from dataclasses import asdict, fields
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import xgboost

from gazeload_base.errors import StoreError
from gazeload_pipelines.families.family_registry import registered_families
from gazeload_pipelines.models.encoding import Encoder
from gazeload_pipelines.models.history import History
from gazeload_pipelines.models.predictor import Component, Member, Predictor
from gazeload_pipelines.models.sequence.architecture import Architecture
from gazeload_pipelines.models.sequence.network_training import Network
from gazeload_pipelines.targets.target_kind import TargetKind

# Parts of scikit-learn's own estimators that skops does not trust by itself.
_TRUSTED = {
    "numpy.dtype",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.tree._tree.Tree",
}


def save_predictor(predictor: Predictor, folder: Path) -> dict[str, Any]:
    """Write the learners into `folder`, and return the part of the manifest that describes all the rest."""
    components = [
        {
            "encoder": asdict(part.encoder),
            "constant": part.constant,
            "weight": part.weight,
            "calibration": part.calibration and asdict(part.calibration),
            "members": [
                {
                    **_save_learner(member.learner, folder / f"learner-{number}-{index}"),
                    "columns": member.columns.tolist(),
                    "votes": member.votes,
                    "by_step": member.by_step,
                }
                for index, member in enumerate(part.members)
            ],
        }
        for number, part in enumerate(predictor.components)
    ]
    return {"threshold": None, "levels": None, **asdict(predictor.decision), "components": components}


def load_predictor(stored: dict[str, Any], folder: Path, kind: TargetKind) -> Predictor:
    components = []
    for part in stored["components"]:
        history = part["encoder"]["history"]
        members = [
            Member(
                _load_learner(member, folder), np.array(member["columns"]), member["votes"], member["by_step"]
            )
            for member in part["members"]
        ]
        encoder = Encoder(**{**part["encoder"], "history": history and History(**history)})
        calibration = part["calibration"] and kind.calibration(**part["calibration"])
        components.append(Component(encoder, members, part["constant"], calibration, part["weight"]))
    return Predictor(
        components, kind.decision(**{one.name: stored[one.name] for one in fields(kind.decision)})
    )


def _save_learner(learner: Any, stem: Path) -> dict[str, str]:
    # Python writes the bytes, because the boosters' own file access fails on some non-ASCII paths.
    if isinstance(learner, lightgbm.Booster):
        suffix, content = ".txt", learner.model_to_string().encode()
    elif isinstance(learner, xgboost.Booster):
        suffix, content = ".ubj", bytes(learner.save_raw("ubj"))
    elif isinstance(learner, Network):
        suffix, content = ".npz", _network_bytes(learner)
    else:
        suffix, content = ".skops", import_skops().dumps(learner)
    stem.with_suffix(suffix).write_bytes(content)
    return {"file": stem.name + suffix, "sha256": hashlib.sha256(content).hexdigest()}


def _load_learner(member: dict[str, Any], folder: Path) -> Any:
    path = folder / Path(member["file"]).name
    content = path.read_bytes()
    # A booster's parser can crash the process on a file that was cut short.
    if hashlib.sha256(content).hexdigest() != member["sha256"]:
        raise OSError(f"{path.name} does not match its checksum")
    if path.suffix == ".txt":
        return lightgbm.Booster(model_str=content.decode())
    if path.suffix == ".ubj":
        return xgboost.Booster({"nthread": 1}, model_file=bytearray(content))
    if path.suffix == ".npz":
        return _network_from(content)
    needed = import_skops().get_untrusted_types(data=content)
    declared = {name for family in registered_families() for name in family.trusted_types}
    if refused := [name for name in needed if name not in declared and name not in _TRUSTED]:
        raise StoreError(
            f"The model holds types that are not trusted: {', '.join(refused)}. Load the code that registers "
            "its estimator, as a plugin or by importing it, and list them there in `trusted_types`."
        )
    return import_skops().loads(content, trusted=needed)


@cache
def import_skops() -> Any:
    """skops walks all of scikit-learn, whose array adapters would load PyTorch and Dask for seconds."""
    adapters = {f"sklearn.externals.array_api_compat.{name}" for name in ("torch", "dask")} - set(sys.modules)
    blocked: dict[str, Any] = dict.fromkeys(adapters)
    sys.modules.update(blocked)
    try:
        return import_module("skops.io")
    finally:
        for name in adapters:
            del sys.modules[name]


def _network_bytes(network: Network) -> bytes:
    """Plain arrays outlive Keras's own formats, and open without TensorFlow."""
    about = {"architecture": asdict(network.architecture), "series": network.series}
    scales: dict[str, Any] = {f"scale_{name}": scale for name, scale in network.scales.items()}
    np.savez(buffer := io.BytesIO(), *network.weights, about=json.dumps(about), **scales)
    return buffer.getvalue()


def _network_from(content: bytes) -> Network:
    arrays = dict(np.load(io.BytesIO(content), allow_pickle=False))
    about = json.loads(str(arrays["about"]))
    scales = {name.removeprefix("scale_"): one for name, one in arrays.items() if name.startswith("scale_")}
    weights = [arrays[f"arr_{index}"] for index in range(len(arrays) - len(scales) - 1)]
    return Network(Architecture(**about["architecture"]), about["series"], scales, weights)
