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
# The suffix of a member's file tells what it holds.
_LIGHTGBM = ".txt"
_XGBOOST = ".ubj"
_SKOPS = ".skops"
_GAUSSIAN_PROCESS = ".json"
_NETWORK = ".npz"


def save_ensemble(ensemble: AveragingEnsemble, folder: Path) -> Stored:
    """Write the members' files into the folder, and return the ensemble's part of the manifest."""
    # The format has both keys, whichever of them the decision uses.
    stored: Stored = {"threshold": None, "levels": None}
    stored.update(asdict(ensemble.decision))
    stored["components"] = [
        _save_model(model, _MemberFiles(folder, f"learner-{number}"))
        for number, model in enumerate(ensemble.models)
    ]
    return stored


def load_ensemble(stored: Stored, folder: Path, kind: TargetKind) -> AveragingEnsemble:
    """Rebuild an ensemble from its part of the manifest and the members' files."""
    models = [_load_model(component, _MemberFiles(folder), kind) for component in stored["components"]]
    decision_fields = {field.name: stored[field.name] for field in fields(kind.decision)}
    return AveragingEnsemble(models, kind.decision(**decision_fields))


@dataclass(frozen=True)
class _MemberFiles:
    """The files of one pipeline's members. The names of new ones begin with `stem`."""

    folder: Path
    stem: str = ""

    def write(self, ending: str, content: bytes) -> Stored:
        """Write a file, and return its entry for the manifest."""
        name = f"{self.stem}-{ending}"
        # Python writes the bytes, because the boosters' own file access fails on some non-ASCII paths.
        (self.folder / name).write_bytes(content)
        return {"file": name, "sha256": hashlib.sha256(content).hexdigest()}

    def read(self, entry: Stored) -> bytes:
        """Read an entry's file, which must lie in the folder and match its checksum."""
        path = self.folder / Path(entry["file"]).name
        content = path.read_bytes()
        # A booster's parser can crash the process on a file that was cut short.
        if hashlib.sha256(content).hexdigest() != entry["sha256"]:
            raise OSError(f"{path.name} does not match its checksum")
        return content


def _save_model(model: CalibratedModel, files: _MemberFiles) -> Stored:
    """Describe a calibrated model, which the manifest calls a component."""
    return {
        "encoder": {"type": _type_name(model.encoder, _ENCODERS), **model.encoder.save()},
        "selector": model.selector and _save_selector(model.selector),
        **_save_estimator(model.estimator, files),
        "history": model.history and asdict(model.history),
        "calibration": model.calibration and asdict(model.calibration),
        "weight": model.weight,
        "of_class": model.of_class,
    }


def _load_model(stored: Stored, files: _MemberFiles, kind: TargetKind) -> CalibratedModel:
    """Rebuild a calibrated model. Its selector, history and calibration may each be None."""
    encoder_type = _ENCODERS[stored["encoder"]["type"]]
    encoder = encoder_type.load(stored["encoder"])
    selector = stored["selector"] and _load_selector(stored["selector"], len(encoder.sources))
    estimator = _load_estimator(stored, files, is_classifier=kind.estimator_type == "classifier")
    return CalibratedModel(
        pipeline=pipeline_of(encoder, selector, estimator),
        history=stored["history"] and History(**stored["history"]),
        calibration=stored["calibration"] and kind.calibration(**stored["calibration"]),
        weight=stored["weight"],
        of_class=stored["of_class"],
    )


def _type_name(step: Any, types: dict[str, Any]) -> str:
    return next(name for name, step_type in types.items() if type(step) is step_type)


def _save_selector(selector: MostCorrelated) -> Stored:
    return {
        "type": _type_name(selector, _SELECTORS),
        "params": selector.get_params(),
        "columns": selector.columns_.tolist(),
    }


def _load_selector(stored: Stored, width: int) -> MostCorrelated:
    selector = _SELECTORS[stored["type"]](**stored["params"])
    selector.ranking_ = np.array(stored["columns"])
    selector.n_features_in_ = width
    return selector


def _save_estimator(estimator: Any, files: _MemberFiles) -> Stored:
    """Write the estimator's members, and describe any wrapper of ours that holds them."""
    if isinstance(estimator, StandardizedTargetRegressor):
        stored = _save_estimator(estimator.regressor_, files)
        stored["label_scale"] = [estimator.mean_, estimator.scale_]
        return stored
    if isinstance(estimator, DummyClassifier | DummyRegressor):
        (constant,) = output_of(estimator, np.zeros((1, 1)))
        return {"constant": float(constant), "members": []}
    if isinstance(estimator, StepwiseClassifier):
        return {"by_step": True, "members": [_save_member(estimator.estimator_, 0, files)]}
    if isinstance(estimator, NetworkEstimator):
        networks = enumerate(estimator.networks_)
        return {"members": [_save_member(network, number, files) for number, network in networks]}
    # A user's subclass may hold more than we know of, and so goes into a skops file.
    if type(estimator) is UndersamplingEnsemble:
        return _save_undersampling(estimator, files)
    return {"members": [_save_member(estimator, 0, files)]}


def _load_estimator(stored: Stored, files: _MemberFiles, is_classifier: bool) -> Any:
    """Load the estimator's members, and put any wrapper of ours around them."""
    members = [_load_member(entry, files, is_classifier) for entry in stored["members"]]
    if not members:
        return constant_estimator(stored["constant"], is_classifier)
    first = members[0]
    if isinstance(first, Network):
        network_type = NetworkClassifier if is_classifier else NetworkRegressor
        networks = network_type(first.architecture, first.series)
        networks.networks_ = members
        return networks
    if stored.get("by_step"):
        stepwise = StepwiseClassifier(clone(first))
        stepwise.estimator_ = first
        return stepwise
    if "undersampling" in stored:
        return _load_undersampling(stored, members)
    if "label_scale" in stored:
        standardized = StandardizedTargetRegressor(clone(first))
        standardized.regressor_ = first
        standardized.mean_, standardized.scale_ = stored["label_scale"]
        return standardized
    return first


def _save_undersampling(ensemble: UndersamplingEnsemble, files: _MemberFiles) -> Stored:
    entries = []
    for number, member in enumerate(ensemble.estimators_):
        entry = _save_member(member, number, files)
        entry["columns"] = ensemble.estimators_features_[number].tolist()
        entries.append(entry)
    settings = {name: getattr(ensemble, name) for name in ("k_features", "voting", "random_state")}
    return {"undersampling": settings, "members": entries}


def _load_undersampling(stored: Stored, members: list[Any]) -> UndersamplingEnsemble:
    ensemble = UndersamplingEnsemble(clone(members[0]), n_estimators=len(members), **stored["undersampling"])
    ensemble.classes_ = np.arange(2)
    ensemble.estimators_ = members
    ensemble.estimators_features_ = [np.array(entry["columns"]) for entry in stored["members"]]
    return ensemble


def _save_member(member: Any, number: int, files: _MemberFiles) -> Stored:
    """Write one fitted estimator or network in the format that suits it, and return its entry."""
    if isinstance(member, Network):
        return files.write(f"{number}{_NETWORK}", _network_bytes(member))
    if isinstance(member, AdditiveGaussianProcess):
        return files.write(f"{number}{_GAUSSIAN_PROCESS}", _gaussian_process_bytes(member))
    if native_booster(member) is not None:
        return _save_booster(member, number, files)
    return files.write(f"{number}{_SKOPS}", to_skops(member))


def _load_member(entry: Stored, files: _MemberFiles, is_classifier: bool) -> Any:
    """Load one fitted estimator or network, by its file's suffix."""
    content = files.read(entry)
    suffix = Path(entry["file"]).suffix
    if suffix == _NETWORK:
        return _load_network(content)
    if suffix == _GAUSSIAN_PROCESS:
        return _load_gaussian_process(content, is_classifier)
    if suffix in (_LIGHTGBM, _XGBOOST):
        booster, unfitted = _load_booster(content, suffix, is_classifier)
        # Older formats have no settings, and get the library's defaults.
        if "settings" in entry:
            unfitted = from_skops(files.read(entry["settings"]))
        estimator = NativeBoosterClassifier(unfitted) if is_classifier else NativeBoosterRegressor(unfitted)
        estimator.booster_ = booster
        return estimator
    if suffix == _SKOPS:
        return from_skops(content)
    raise StoreError("The model has a kind of estimator that this gazeload lacks. Upgrade gazeload.")


def _save_booster(estimator: Any, number: int, files: _MemberFiles) -> Stored:
    """Write the trees in their library's own format, and the unfitted estimator's settings beside them."""
    booster = native_booster(estimator)
    if isinstance(booster, lightgbm.Booster):
        entry = files.write(f"{number}{_LIGHTGBM}", booster.model_to_string().encode())
    else:
        entry = files.write(f"{number}{_XGBOOST}", bytes(booster.save_raw("ubj")))
    unfitted = estimator.estimator if isinstance(estimator, NativeBooster) else clone(estimator)
    entry["settings"] = files.write(f"{number}-settings{_SKOPS}", to_skops(unfitted))
    return entry


def _load_booster(content: bytes, suffix: str, is_classifier: bool) -> tuple[Any, Any]:
    """Return the library's booster, and an unfitted estimator of that library."""
    estimator_type: Any
    if suffix == _LIGHTGBM:
        estimator_type = lightgbm.LGBMClassifier if is_classifier else lightgbm.LGBMRegressor
        return lightgbm.Booster(model_str=content.decode()), estimator_type()
    estimator_type = xgboost.XGBClassifier if is_classifier else xgboost.XGBRegressor
    return xgboost.Booster({"nthread": 1}, model_file=bytearray(content)), estimator_type()


def _gaussian_process_bytes(process: AdditiveGaussianProcess) -> bytes:
    """Write the process as JSON. The format calls the RBF bases "bumps"."""
    stored = {
        "params": process.get_params(),
        "intercept": process.intercept_,
        "slopes": process.slopes_,
        "bumps": [[basis.columns, basis.scales, basis.centers, weights] for basis, weights in process.bases_],
        "identities": process.identities_,
        "effects": process.effects_,
    }
    return json.dumps(stored, default=np.ndarray.tolist).encode()


def _load_gaussian_process(content: bytes, is_classifier: bool) -> AdditiveGaussianProcess:
    """Rebuild a fitted process from its JSON."""
    stored = json.loads(content)
    process_type = AdditiveGaussianProcessClassifier if is_classifier else AdditiveGaussianProcessRegressor
    process = process_type(**stored.get("params", {}))
    process.intercept_ = stored["intercept"]
    process.slopes_ = np.array(stored["slopes"])
    process.bases_ = []
    for columns, scales, centers, weights in stored["bumps"]:
        basis = RbfBasis(np.array(columns), np.array(scales), np.array(centers))
        process.bases_.append((basis, np.array(weights)))
    process.identities_ = np.array(stored["identities"], dtype=int)
    process.effects_ = [np.array(effects) for effects in stored["effects"]]
    return process


def _network_bytes(network: Network) -> bytes:
    """Write the network as plain arrays, which outlive Keras's own formats and open without TensorFlow."""
    about = {"architecture": asdict(network.architecture), "series": network.series}
    scales: dict[str, Any] = {f"scale_{name}": scale for name, scale in network.scales.items()}
    buffer = io.BytesIO()
    np.savez(buffer, *network.weights, about=json.dumps(about), **scales)
    return buffer.getvalue()


def _load_network(content: bytes) -> Network:
    """Rebuild a trained network from its arrays."""
    arrays = dict(np.load(io.BytesIO(content), allow_pickle=False))
    about = json.loads(str(arrays.pop("about")))
    scale_keys = [key for key in arrays if key.startswith("scale_")]
    scales = {key.removeprefix("scale_"): arrays.pop(key) for key in scale_keys}
    # What is left are the weights, which NumPy has numbered.
    weights = [arrays[f"arr_{number}"] for number in range(len(arrays))]
    return Network(Architecture(**about["architecture"]), about["series"], scales, weights)
