"""A predictor as data: its part of a stored model's manifest, and its learners' files."""

from dataclasses import asdict, fields
from pathlib import Path

from gazeload_base.errors import StoreError
from gazeload_pipelines.models.encoding import TableEncoder
from gazeload_pipelines.models.history import History
from gazeload_pipelines.models.learners.learner import LEARNERS, LearnerFiles, Stored
from gazeload_pipelines.models.normal_scores import NormalScoreEncoder
from gazeload_pipelines.models.predictor import Component, Predictor
from gazeload_pipelines.targets.target_kind import TargetKind


def save_predictor(predictor: Predictor, folder: Path) -> Stored:
    components = [
        _save_component(part, LearnerFiles(folder, f"learner-{number}"))
        for number, part in enumerate(predictor.components)
    ]
    return {"threshold": None, "levels": None, **asdict(predictor.decision), "components": components}


def load_predictor(stored: Stored, folder: Path, kind: TargetKind) -> Predictor:
    components = [_load_component(part, LearnerFiles(folder), kind) for part in stored["components"]]
    return Predictor(
        components, kind.decision(**{one.name: stored[one.name] for one in fields(kind.decision)})
    )


def _save_component(part: Component, files: LearnerFiles) -> Stored:
    learned = part.learner.save(files)
    # The selector is stored as the members' columns, which so count among all of the encoder's.
    for entry in learned["members"]:
        entry["columns"] = part.selected[entry["columns"]].tolist()
    return {
        "encoder": part.encoder.save() | {"history": part.history and asdict(part.history)},
        "constant": 0.0,
        "weight": part.weight,
        "of_class": part.of_class,
        "calibration": part.calibration and asdict(part.calibration),
        **learned,
    }


def _load_component(stored: Stored, files: LearnerFiles, kind: TargetKind) -> Component:
    learner = next((one for one in LEARNERS if one.wrote(stored)), None)
    if learner is None:
        raise StoreError("The model has a kind of learner that this gazeload lacks. Upgrade gazeload.")
    history, calibration = stored["encoder"]["history"], stored["calibration"]
    encoder = NormalScoreEncoder if "knots" in stored["encoder"] else TableEncoder
    return Component(
        encoder.load(stored["encoder"]),
        None,
        learner.load(stored, files),
        history and History(**history),
        calibration and kind.calibration(**calibration),
        stored["weight"],
        stored["of_class"],
    )
