"""An ensemble as data: its part of a stored model's manifest, and a file for each fitted estimator.

No class of ours is pickled. Boosters are in their libraries' own formats, other estimators of scikit-learn in
skops files, and our own in JSON or plain arrays. The manifest calls each such file a member.
"""

import hashlib
import io
import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor

from gazeload_base.errors import StoreError
from gazeload_pipelines.ensemble import UndersamplingEnsemble
from gazeload_pipelines.models.averaging import AveragingEnsemble, CalibratedModel, History, pipeline_of
from gazeload_pipelines.models.boosters import (
    NativeBooster,
    NativeBoosterClassifier,
    NativeBoosterRegressor,
    lightgbm,
    native_booster,
    xgboost,
)
from gazeload_pipelines.models.encoding import (
    NormalScoreEncoder,
    RepeatKeepingEncoder,
    TableEncoder,
    ZeroFillingEncoder,
)
from gazeload_pipelines.models.estimators import (
    StandardizedTargetRegressor,
    StepwiseClassifier,
    constant_estimator,
    output_of,
)
from gazeload_pipelines.models.gaussian_process import (
    AdditiveGaussianProcess,
    AdditiveGaussianProcessClassifier,
    AdditiveGaussianProcessRegressor,
    RbfBasis,
)
from gazeload_pipelines.models.selection import ForwardSelection, MostCorrelated
from gazeload_pipelines.models.sequence.architecture import Architecture
from gazeload_pipelines.models.sequence.estimators import (
    Network,
    NetworkClassifier,
    NetworkEstimator,
    NetworkRegressor,
)
from gazeload_pipelines.models.skops_files import from_skops, to_skops
from gazeload_pipelines.targets.target_kind import TargetKind

Stored = dict[str, Any]
# These names belong to the format.
_ENCODERS: dict[str, type[TableEncoder]] = {
    "table": TableEncoder,
    "repeat-keeping": RepeatKeepingEncoder,
    "zero-filling": ZeroFillingEncoder,
    "normal-scores": NormalScoreEncoder,
}
_SELECTORS: dict[str, type[MostCorrelated]] = {"correlation": MostCorrelated, "forward": ForwardSelection}
_LIGHTGBM, _XGBOOST, _SKOPS, _GAUSSIAN_PROCESS, _NETWORK = ".txt", ".ubj", ".skops", ".json", ".npz"


@dataclass(frozen=True)
class _Files:
    """The files of one pipeline. The names of new ones begin with `stem`."""

    folder: Path
    stem: str = ""

    def write(self, ending: str, content: bytes) -> Stored:
        # Python writes the bytes, because the boosters' own file access fails on some non-ASCII paths.
        name = f"{self.stem}-{ending}"
        (self.folder / name).write_bytes(content)
        return {"file": name, "sha256": hashlib.sha256(content).hexdigest()}

    def read(self, entry: Stored) -> bytes:
        path = self.folder / Path(entry["file"]).name
        content = path.read_bytes()
        # A booster's parser can crash the process on a file that was cut short.
        if hashlib.sha256(content).hexdigest() != entry["sha256"]:
            raise OSError(f"{path.name} does not match its checksum")
        return content


def save_ensemble(ensemble: AveragingEnsemble, folder: Path) -> Stored:
    components = [
        _save_model(model, _Files(folder, f"learner-{number}"))
        for number, model in enumerate(ensemble.models)
    ]
    return {"threshold": None, "levels": None, **asdict(ensemble.decision), "components": components}


def load_ensemble(stored: Stored, folder: Path, kind: TargetKind) -> AveragingEnsemble:
    models = [_load_model(component, _Files(folder), kind) for component in stored["components"]]
    decision = kind.decision(**{field.name: stored[field.name] for field in fields(kind.decision)})
    return AveragingEnsemble(models, decision)


def _save_model(model: CalibratedModel, files: _Files) -> Stored:
    selector = None
    if model.selector:
        selector = {
            "type": _name_of(model.selector, _SELECTORS),
            "params": model.selector.get_params(),
            "columns": model.selected.tolist(),
        }
    return {
        "encoder": {"type": _name_of(model.encoder, _ENCODERS), **model.encoder.save()},
        "selector": selector,
        **_save_estimator(model.estimator, files),
        "history": model.history and asdict(model.history),
        "calibration": model.calibration and asdict(model.calibration),
        "weight": model.weight,
        "of_class": model.of_class,
    }


def _load_model(stored: Stored, files: _Files, kind: TargetKind) -> CalibratedModel:
    encoder = _ENCODERS[stored["encoder"]["type"]].load(stored["encoder"])
    selector = None
    if stored["selector"]:
        selector = _SELECTORS[stored["selector"]["type"]](**stored["selector"]["params"])
        selector.ranking_ = np.array(stored["selector"]["columns"])
        selector.n_features_in_ = len(encoder.sources)
    estimator = _load_estimator(stored, files, kind.estimator_type == "classifier")
    return CalibratedModel(
        pipeline_of(encoder, selector, estimator),
        stored["history"] and History(**stored["history"]),
        stored["calibration"] and kind.calibration(**stored["calibration"]),
        stored["weight"],
        stored["of_class"],
    )


def _name_of(step: Any, names: dict[str, Any]) -> str:
    return next(name for name, step_type in names.items() if type(step) is step_type)


def _save_estimator(estimator: Any, files: _Files) -> Stored:
    if isinstance(estimator, StandardizedTargetRegressor):
        return _save_estimator(estimator.regressor_, files) | {
            "label_scale": [estimator.mean_, estimator.scale_]
        }
    if isinstance(estimator, DummyClassifier | DummyRegressor):
        return {"constant": float(output_of(estimator, np.zeros((1, 1)))[0]), "members": []}
    if isinstance(estimator, StepwiseClassifier):
        return {"by_step": True, "members": [_save_member(estimator.estimator_, 0, files)]}
    if isinstance(estimator, NetworkEstimator):
        networks = enumerate(estimator.networks_)
        return {
            "members": [files.write(f"{number}{_NETWORK}", _network_bytes(net)) for number, net in networks]
        }
    if type(estimator) is not UndersamplingEnsemble:
        return {"members": [_save_member(estimator, 0, files)]}
    members = [
        _save_member(member, number, files) | {"columns": estimator.estimators_features_[number].tolist()}
        for number, member in enumerate(estimator.estimators_)
    ]
    settings = {name: getattr(estimator, name) for name in ("k_features", "voting", "random_state")}
    return {"undersampling": settings, "members": members}


def _load_estimator(stored: Stored, files: _Files, is_classifier: bool) -> Any:
    members = [_load_member(entry, files, is_classifier) for entry in stored["members"]]
    if not members:
        return constant_estimator(stored["constant"], is_classifier)
    estimator = members[0]
    if isinstance(estimator, Network):
        network_type = NetworkClassifier if is_classifier else NetworkRegressor
        estimator = network_type(members[0].architecture, members[0].series)
        estimator.networks_ = members
    elif stored.get("by_step"):
        estimator = StepwiseClassifier(clone(members[0]))
        estimator.estimator_ = members[0]
    elif "undersampling" in stored:
        estimator = UndersamplingEnsemble(
            clone(members[0]), n_estimators=len(members), **stored["undersampling"]
        )
        estimator.classes_ = np.arange(2)
        estimator.estimators_ = members
        estimator.estimators_features_ = [np.array(entry["columns"]) for entry in stored["members"]]
    elif "label_scale" in stored:
        estimator = StandardizedTargetRegressor(clone(members[0]))
        estimator.regressor_ = members[0]
        estimator.mean_, estimator.scale_ = stored["label_scale"]
    return estimator


def _save_member(estimator: Any, number: int, files: _Files) -> Stored:
    if isinstance(estimator, AdditiveGaussianProcess):
        return files.write(f"{number}{_GAUSSIAN_PROCESS}", _gaussian_process_bytes(estimator))
    booster = native_booster(estimator)
    if booster is None:
        return files.write(f"{number}{_SKOPS}", to_skops(estimator))
    if isinstance(booster, lightgbm.Booster):
        entry = files.write(f"{number}{_LIGHTGBM}", booster.model_to_string().encode())
    else:
        entry = files.write(f"{number}{_XGBOOST}", bytes(booster.save_raw("ubj")))
    unfitted = estimator.estimator if isinstance(estimator, NativeBooster) else clone(estimator)
    return entry | {"settings": files.write(f"{number}-settings{_SKOPS}", to_skops(unfitted))}


def _load_member(entry: Stored, files: _Files, is_classifier: bool) -> Any:
    suffix, content = Path(entry["file"]).suffix, files.read(entry)
    if suffix == _SKOPS:
        return from_skops(content)
    if suffix == _GAUSSIAN_PROCESS:
        return _load_gaussian_process(content, is_classifier)
    if suffix == _NETWORK:
        return _load_network(content)
    booster: Any
    unfitted: Any
    if suffix == _LIGHTGBM:
        booster = lightgbm.Booster(model_str=content.decode())
        unfitted = lightgbm.LGBMClassifier() if is_classifier else lightgbm.LGBMRegressor()
    elif suffix == _XGBOOST:
        booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(content))
        unfitted = xgboost.XGBClassifier() if is_classifier else xgboost.XGBRegressor()
    else:
        raise StoreError("The model has a kind of estimator that this gazeload lacks. Upgrade gazeload.")
    if "settings" in entry:
        unfitted = from_skops(files.read(entry["settings"]))
    estimator = NativeBoosterClassifier(unfitted) if is_classifier else NativeBoosterRegressor(unfitted)
    estimator.booster_ = booster
    return estimator


def _gaussian_process_bytes(process: AdditiveGaussianProcess) -> bytes:
    learned = {
        "params": process.get_params(),
        "intercept": process.intercept_,
        "slopes": process.slopes_,
        "bumps": [[basis.columns, basis.scales, basis.centers, weights] for basis, weights in process.bases_],
        "identities": process.identities_,
        "effects": process.effects_,
    }
    return json.dumps(learned, default=np.ndarray.tolist).encode()


def _load_gaussian_process(content: bytes, is_classifier: bool) -> AdditiveGaussianProcess:
    learned = json.loads(content)
    process_type = AdditiveGaussianProcessClassifier if is_classifier else AdditiveGaussianProcessRegressor
    process = process_type(**learned.get("params", {}))
    process.intercept_ = learned["intercept"]
    process.slopes_ = np.array(learned["slopes"])
    process.bases_ = [
        (RbfBasis(*map(np.array, basis)), np.array(weights)) for *basis, weights in learned["bumps"]
    ]
    process.identities_ = np.array(learned["identities"], dtype=int)
    process.effects_ = list(map(np.array, learned["effects"]))
    return process


def _network_bytes(network: Network) -> bytes:
    """Write plain arrays, which outlive Keras's own formats and open without TensorFlow."""
    about = {"architecture": asdict(network.architecture), "series": network.series}
    scales: dict[str, Any] = {f"scale_{name}": scale for name, scale in network.scales.items()}
    buffer = io.BytesIO()
    np.savez(buffer, *network.weights, about=json.dumps(about), **scales)
    return buffer.getvalue()


def _load_network(content: bytes) -> Network:
    arrays = dict(np.load(io.BytesIO(content), allow_pickle=False))
    about = json.loads(str(arrays["about"]))
    scales = {
        name.removeprefix("scale_"): array for name, array in arrays.items() if name.startswith("scale_")
    }
    weights = [arrays[f"arr_{number}"] for number in range(len(arrays) - len(scales) - 1)]
    return Network(Architecture(**about["architecture"]), about["series"], scales, weights)
